// The primitives that rest on Thrust's algorithms.
#include "primitives/primitives.hpp"

#include <vector>

#include <thrust/copy.h>
#include <thrust/scan.h>

#include "runtime/policy.hpp"

namespace GPUEXT_DEVICE {
namespace {

struct Between {
    const uint8_t *flags;
    uint8_t lowest;
    uint8_t highest;
    GPUEXT_SHARED bool operator()(uint32_t i) const { return flags[i] >= lowest && flags[i] <= highest; }
};

struct Larger {
    template <typename T> GPUEXT_SHARED T operator()(T a, T b) const { return max(a, b); }
};

Numbers select_among(Stream &stream, Between wanted, uint32_t from, uint32_t count) {
    Numbers kept(stream, count);
    const thrust::counting_iterator<uint32_t> first(from);
    if (count > 0)
        kept.shorten(thrust::copy_if(serial_policy(stream), first, first + count, kept.data(), wanted) - kept.data());
    return kept;
}

} // namespace

Numbers sequence(Stream &stream, uint32_t count) { return sequence(stream, 0, count); }

Numbers sequence(Stream &stream, uint32_t first, uint32_t count) {
    return tabulate<uint32_t>(stream, count, 1, [=] GPUEXT_SHARED(uint32_t i) { return first + i; });
}

Flags filled(Stream &stream, size_t count, uint8_t flag) {
    Flags flags(stream, count);
    if (count)
        stream.fill(flags.data(), flag, count);
    return flags;
}

Numbers select(Stream &stream, const Flags &flags, uint8_t lowest, uint8_t highest) {
    return select_among(stream, {flags.data(), lowest, highest}, 0, flags.size());
}

Numbers select_few(Stream &stream, const Flags &flags, uint8_t flag) {
    std::vector<Numbers> parts;
    size_t total = 0;
    for (size_t first = 0, count = 0; first < flags.size(); first += count) {
        check_interrupt(stream);
        count = min<size_t>(flags.size() - first, Scratch::rows_that_fit(4 * sizeof(uint32_t)));
        const Numbers found = select_among(stream, {flags.data(), flag, flag}, first, count);
        total += parts.emplace_back(copy_of(stream, found.data(), found.size(), Lifetime::Scratch)).size();
    }
    Numbers all(stream, total);
    total = 0;
    for (const Numbers &part : parts)
        paste(stream, all, std::exchange(total, total + part.size()), part.data(), part.size());
    return all;
}

void raise_flags(Stream &stream, const Numbers &numbers, uint8_t *flags) {
    const uint32_t *which = numbers.data();
    for_each_index(stream, numbers.size(), 2, [=] GPUEXT_SHARED(uint32_t i) { raise_flag(flags + which[i]); });
}

Words without_repeats(Stream &stream, const Words &words, int first_bit) {
    const uint64_t *word = words.data();
    const Flags repeats = tabulate<uint8_t>(stream, words.size(), 1, [=] GPUEXT_SHARED(uint32_t i) {
        return i > 0 && (word[i] ^ word[i - 1]) >> first_bit == 0;
    });
    return gather(stream, words, select(stream, repeats, 0));
}

void running_sum(Stream &stream, uint64_t *words, size_t count) {
    thrust::inclusive_scan(serial_policy(stream), words, words + count, words);
}

void running_max(Stream &stream, Numbers &numbers) {
    thrust::inclusive_scan(serial_policy(stream), numbers.data(), numbers.end(), numbers.data(), Larger{});
}

void running_max(Stream &stream, const Numbers &keys, Words &words) {
    thrust::inclusive_scan_by_key(serial_policy(stream), keys.data(), keys.end(), words.data(), words.data(),
                                  thrust::equal_to<uint32_t>(), Larger{});
}

} // namespace GPUEXT_DEVICE
