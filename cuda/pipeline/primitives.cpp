// The primitives that rest on Thrust's algorithms.
#include "pipeline/primitives.hpp"

#include <thrust/copy.h>
#include <thrust/scan.h>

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
        kept.shorten(thrust::copy_if(stream.serial_policy(), first, first + count, kept.data(),
                                     Between{flags.data(), lowest, highest}) -
                     kept.data());
    return kept;
}

void running_sum(Stream &stream, Words &words) {
    thrust::inclusive_scan(stream.serial_policy(), words.data(), words.end(), words.data());
}

void running_max(Stream &stream, Numbers &numbers) {
    thrust::inclusive_scan(stream.serial_policy(), numbers.data(), numbers.end(), numbers.data(), Larger{});
}

} // namespace GPUEXT_DEVICE
