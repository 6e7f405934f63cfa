// measure() for the GPU: a block takes a tile, a warp a group, a thread a string.
#include "operators/search/measure.hpp"

#include "runtime/atomics_cuda.hpp"

namespace GPUEXT_DEVICE {
namespace {

// One thread for each symbol, length and histogram bin.
constexpr int kThreads = 256;
static_assert(kThreads == kLengths && kTileRows == kThreads * sizeof(uint4));

template <typename Word, int kWords> struct Matcher {
    static constexpr int kBits = 8 * sizeof(Word);
    Word matches[kWords][kThreads];

    __device__ void prepare(const Pattern &pattern, int symbol) {
        for (int word = 0; word < kWords; ++word) {
            Word found = 0;
            for (int i = word * kBits; i < min(pattern.length, (word + 1) * kBits); ++i)
                found |= static_cast<Word>(pattern.symbols[i] == symbol) << (i - word * kBits);
            matches[word][symbol] = found;
        }
    }

    __device__ void advance(Deltas<Word> (&deltas)[kWords], uint32_t symbol) const {
        Word carry_plus = 1;
        Word carry_minus = 0;
#pragma unroll
        for (int word = 0; word < kWords; ++word)
            deltas[word].advance(matches[word][symbol], carry_plus, carry_minus);
    }

    __device__ int edits(const uint32_t *steps, int length, int pattern_length) const {
        Deltas<Word> deltas[kWords];
        int left = length;
        uint32_t four = left > 0 ? *steps : 0;
        while (left >= 4) {
            // The next step is on its way while this one is worked.
            const uint32_t now = four;
            left -= 4;
            steps += kGroupRows;
            if (left > 0)
                four = *steps;
#pragma unroll
            for (int i = 0; i < 4; ++i)
                advance(deltas, now >> 8 * i & 0xFF);
        }
        for (; left > 0; --left, four >>= 8)
            advance(deltas, four & 0xFF);

        int total = length;
#pragma unroll
        for (int word = 0; word < kWords; ++word)
            total += deltas[word].total(pattern_length - word * kBits);
        return total;
    }
};

template <typename Word, int kWords>
__global__ __launch_bounds__(kThreads) void measure_tiles(TilesView tiles, const __grid_constant__ Probe probe,
                                                          uint32_t *histogram, uint8_t *codes) {
    __shared__ Matcher<Word, kWords> matcher;
    __shared__ uint4 tile_codes[kThreads];
    __shared__ Group groups[kTileRows / kGroupRows];
    __shared__ uint32_t counts[kThreads];
    __shared__ int16_t limits[kThreads];
    __shared__ int shared_cut;

    const uint32_t thread = threadIdx.x;
    const uint32_t place = blockIdx.x * kTileRows;
    const TiledPiece &piece = tiles.piece_at(place);
    const SearchLayout layout = piece.layout;
    const uint32_t first_slot = piece.row_at(place);
    const uint32_t slots = layout.slots > 0 ? min(kTileRows, layout.slots - first_slot) : 0;
    const uint32_t four_codes = 0x01010101U * (layout.slots > 0 ? kCodeDropped : kCodeForced);

    matcher.prepare(probe.pattern, static_cast<int>(thread));
    tile_codes[thread] = make_uint4(four_codes, four_codes, four_codes, four_codes);
    if (thread < slots / kGroupRows)
        groups[thread] = layout.groups[first_slot / kGroupRows + thread];
    // Other blocks are adding to it; any count that they have reached is a safe one.
    counts[thread] = probe.want ? __ldcg(histogram + thread) : 0;
    __syncthreads();
    if (thread == 0)
        shared_cut = cut_for(counts, probe.want);
    __syncthreads();
    const int cut = shared_cut;
    limits[thread] = min<int>(probe.limits[thread], cut);
    counts[thread] = 0;
    __syncthreads();

    for (uint32_t i = thread; i < slots; i += kThreads) {
        const Group group = groups[i / kGroupRows];
        if (probe.rules_out(group, cut))
            continue;
        const uint32_t slot = first_slot + i;
        const int length = layout.lengths[slot];
        const int limit = limits[length];
        if (probe.fewest_edits(length, layout.letters[slot]) > limit)
            continue;
        const uint16_t row = layout.rows[slot];
        const auto *steps = reinterpret_cast<const uint32_t *>(layout.symbols + size_t{group.first_step} * kStepBytes);
        const int edits = matcher.edits(steps + i % kGroupRows, length, probe.pattern.length);
        if (edits > limit || row == kEmptySlot)
            continue;
        reinterpret_cast<uint8_t *>(tile_codes)[row] = code_of(edits);
        if (probe.want)
            across_block(counts[edits]).fetch_add(1, kRelaxed);
    }
    __syncthreads();

    reinterpret_cast<uint4 *>(codes + place)[thread] = tile_codes[thread];
    if (counts[thread] > 0)
        across_device(histogram[thread]).fetch_add(counts[thread], kRelaxed);
}

} // namespace

int measure(Stream &stream, const TilesView &tiles, const Probe &probe, uint8_t *codes) {
    const Buffer<uint32_t> histogram(stream, probe.want ? kLengths : 0);
    if (probe.want)
        stream.fill(histogram.data(), 0, histogram.bytes());

    const int length = probe.pattern.length;
    const auto kernel = length <= 32    ? measure_tiles<uint32_t, 1>
                        : length <= 64  ? measure_tiles<uint64_t, 1>
                        : length <= 128 ? measure_tiles<uint64_t, 2>
                                        : measure_tiles<uint64_t, 4>;
    kernel<<<tiles.places / kTileRows, kThreads, 0, stream.handle()>>>(tiles, probe, histogram.data(), codes);
    check(cudaGetLastError());
    if (!probe.want)
        return kUnlimited;

    uint32_t counts[kLengths];
    stream.to_host(counts, histogram.data(), sizeof(counts));
    return cut_for(counts, probe.want);
}

} // namespace GPUEXT_DEVICE
