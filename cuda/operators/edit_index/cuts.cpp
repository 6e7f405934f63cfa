// Measures the information at each place of the strings of a length, and cuts it into equal parts.
//
// A place tells little if two strings that agree just before it tend to agree there too.
#include "operators/edit_index/cuts.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Each of some threads compares so many pairs at one place, or one for each string if those are fewer.
constexpr uint32_t kSlices = 16;
constexpr uint32_t kSlicePairs = 256;

// Every place counts for this, which evens out the noise of a small sample.
constexpr float kLeastBits = 0.125F;

// Of the pairs of strings that were compared.
struct Agreement {
    uint32_t before; // those that agree at the place before, or all at the first
    uint32_t both;
};

GPUEXT_SHARED Agreement compare_at(const StringIndexView &view, int length, int place, uint32_t slice) {
    const LengthClass strings = view.classes[length];
    const uint32_t count = strings.end - strings.first;
    const auto drawn = [&](uint32_t number) {
        return reinterpret_cast<const uint8_t *>(
            view.string(strings, length, strings.first + scramble(number) % count));
    };
    Agreement agreement{0, 0};
    for (uint32_t pair = 0; strings.kept > 0 && place < length && pair < min(count, uint32_t{kSlicePairs}); ++pair) {
        const uint8_t *a = drawn(2 * (slice * kSlicePairs + pair));
        const uint8_t *b = drawn(2 * (slice * kSlicePairs + pair) + 1);
        const bool before = place == 0 || a[place - 1] == b[place - 1];
        agreement.before += before;
        agreement.both += before && a[place] == b[place];
    }
    return agreement;
}

GPUEXT_SHARED float bits_of(const Agreement *slices) {
    Agreement sum{2, 1};
    for (uint32_t slice = 0; slice < kSlices; ++slice)
        sum = {sum.before + slices[slice].before, sum.both + slices[slice].both};
    return log2f(static_cast<float>(sum.before) / static_cast<float>(sum.both)) + kLeastBits;
}

// No segment is empty.
GPUEXT_SHARED void cut_evenly(const float *bits, int length, int segments, uint8_t *cuts) {
    float left = 0;
    for (int place = 0; place < length; ++place)
        left += bits[place];
    int place = 0;
    for (int segment = 0; segment < segments; ++segment) {
        const int later = segments - segment - 1;
        const float share = left / static_cast<float>(later + 1);
        cuts[segment] = place;
        float taken = bits[place++];
        while (place < length - later && taken + bits[place] / 2 < share)
            taken += bits[place++];
        left -= taken;
    }
    cuts[segments] = length;
}

} // namespace

Flags choose_cuts(Stream &stream, const StringIndexView &view) {
    const uint32_t lengths = view.longest + 1;
    const Buffer<Agreement> agreements =
        tabulate<Agreement>(stream, size_t{lengths} * lengths * kSlices, kSlicePairs, [=] GPUEXT_SHARED(uint32_t i) {
            return compare_at(view, static_cast<int>(i / kSlices / lengths), static_cast<int>(i / kSlices % lengths),
                              i % kSlices);
        });
    const Agreement *slices = agreements.data();
    const Buffer<float> information =
        tabulate<float>(stream, size_t{lengths} * lengths, kSlices,
                        [=] GPUEXT_SHARED(uint32_t i) { return bits_of(slices + size_t{i} * kSlices); });

    Flags result = filled(stream, size_t{lengths} * kCutsPerLength, 0);
    const float *bits = information.data();
    uint8_t *cuts = result.data();
    for_each_index(stream, lengths, lengths, [=] GPUEXT_SHARED(uint32_t length) {
        const LengthClass strings = view.classes[length];
        if (strings.kept > 0)
            cut_evenly(bits + size_t{length} * lengths, static_cast<int>(length), strings.edits + strings.kept,
                       cuts + size_t{length} * kCutsPerLength);
    });
    return result;
}

} // namespace GPUEXT_DEVICE
