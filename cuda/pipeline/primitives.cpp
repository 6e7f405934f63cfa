// The primitives that rest on Thrust's algorithms.
#include "pipeline/primitives.hpp"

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
    GPUEXT_SHARED uint32_t operator()(uint32_t a, uint32_t b) const { return greater(a, b); }
};

} // namespace

Numbers sequence(Stream &stream, uint32_t count) {
    return tabulate<uint32_t>(stream, count, 1, [] GPUEXT_SHARED(uint32_t i) { return i; });
}

Flags filled(Stream &stream, size_t count, uint8_t flag) {
    Flags flags(stream, count);
    if (count)
        stream.fill(flags.data(), flag, count);
    return flags;
}

Numbers select(Stream &stream, const Flags &flags, uint8_t lowest, uint8_t highest) {
    Numbers kept(stream, flags.size());
    const thrust::counting_iterator<uint32_t> first(0);
    const auto count = static_cast<uint32_t>(flags.size());
    if (count > 0)
        kept.shorten(thrust::copy_if(serial_policy(stream), first, first + count, kept.data(),
                                     Between{flags.data(), lowest, highest}) -
                     kept.data());
    return kept;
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

void running_sum(Stream &stream, Words &words) {
    thrust::inclusive_scan(serial_policy(stream), words.data(), words.end(), words.data());
}

void running_max(Stream &stream, Numbers &numbers) {
    thrust::inclusive_scan(serial_policy(stream), numbers.data(), numbers.end(), numbers.data(), Larger{});
}

} // namespace GPUEXT_DEVICE
