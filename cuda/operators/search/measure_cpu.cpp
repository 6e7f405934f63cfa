// measure() for the host: a thread takes a tile, a SIMD register a group.
//
// A string has one byte-wide lane, and the pattern is worked eight symbols at
// a time, so a pattern of any length runs at the full width of the register.
#include "operators/search/measure.hpp"

#include <atomic>

#include <omp.h>

namespace GPUEXT_DEVICE {
namespace {

constexpr int kStrip = 8;

struct alignas(kGroupRows) Lanes {
    uint8_t at[kGroupRows];
};

bool any_within(const Probe &probe, const uint8_t *lengths, const uint32_t *letters, int limit) {
    int fewest = kLengths;
    for (uint32_t lane = 0; lane < kGroupRows; ++lane)
        fewest = min(fewest, probe.fewest_edits(lengths[lane], letters[lane]));
    return fewest <= limit;
}

uint8_t count_byte_bits(uint8_t byte) {
    byte -= byte >> 1 & 0x55;
    byte = (byte & 0x33) + (byte >> 2 & 0x33);
    return (byte + (byte >> 4)) & 0x0F;
}

// Works kRows symbols of the pattern across the group, and adds the change to "edits".
template <int kRows>
void work_strip(const uint8_t *strip, const uint8_t *symbols, const Lanes &lengths, int longest,
                Lanes *__restrict carry_plus, Lanes *__restrict carry_minus, Lanes &edits) {
    Lanes plus;
    Lanes minus = {};
    std::memset(plus.at, 0xFF, kGroupRows);
    for (int step = 0; step < longest; ++step, symbols += kStepBytes) {
#pragma omp simd
        for (uint32_t lane = 0; lane < kGroupRows; ++lane) {
            uint8_t matches = 0;
#pragma GCC unroll 8
            for (int row = 0; row < kRows; ++row)
                matches |= static_cast<uint8_t>(-static_cast<int>(symbols[lane] == strip[row])) & 1U << row;
            Deltas<uint8_t> deltas{plus.at[lane], minus.at[lane]};
            deltas.advance(matches, carry_plus[step].at[lane], carry_minus[step].at[lane]);
            // A string that has ended keeps its last column.
            const auto running = static_cast<uint8_t>(-static_cast<int>(static_cast<uint8_t>(step) < lengths.at[lane]));
            plus.at[lane] ^= (plus.at[lane] ^ deltas.plus) & running;
            minus.at[lane] ^= (minus.at[lane] ^ deltas.minus) & running;
        }
    }
    constexpr uint8_t kMask = (1U << kRows) - 1;
    for (uint32_t lane = 0; lane < kGroupRows; ++lane)
        edits.at[lane] += count_byte_bits(plus.at[lane] & kMask) - count_byte_bits(minus.at[lane] & kMask);
}

template <int kRows = kStrip, typename... Args> void work_strip_of(int rows, Args &&...args) {
    if (rows >= kRows)
        work_strip<kRows>(args...);
    else if constexpr (kRows > 1)
        work_strip_of<kRows - 1>(rows, args...);
}

Lanes count_group_edits(const Pattern &pattern, const uint8_t *symbols, const uint8_t *slot_lengths, int longest) {
    Lanes carry_plus[kLengths];
    Lanes carry_minus[kLengths];
    for (int step = 0; step < longest; ++step) {
        std::memset(carry_plus[step].at, 1, kGroupRows);
        carry_minus[step] = {};
    }
    Lanes lengths;
    std::memcpy(lengths.at, slot_lengths, kGroupRows);
    Lanes edits = lengths;
    for (int first = 0; first < pattern.length; first += kStrip)
        work_strip_of(pattern.length - first, pattern.symbols + first, symbols, lengths, longest, carry_plus,
                      carry_minus, edits);
    return edits;
}

GPUEXT_WIDEST void measure_tile(const Probe &probe, const SearchLayout &layout, uint32_t first_slot, int cut,
                                uint8_t *codes, uint32_t *counts) {
    std::memset(codes, layout.slots > 0 ? kCodeDropped : kCodeForced, kTileRows);
    for (uint32_t slot = first_slot; slot < min(first_slot + kTileRows, layout.slots); slot += kGroupRows) {
        const Group &group = layout.groups[slot / kGroupRows];
        if (probe.rules_out(group, cut))
            continue;
        int limit = -1;
        for (int length = group.shortest; length <= group.longest; ++length)
            limit = max(limit, min<int>(probe.limits[length], cut));
        const uint8_t *lengths = layout.lengths + slot;
        if (limit < kUnlimited && !any_within(probe, lengths, layout.letters + slot, limit))
            continue;

        const Lanes edits = count_group_edits(probe.pattern, layout.symbols + size_t{group.first_step} * kStepBytes,
                                              lengths, group.longest);
        uint8_t fewest = kUnlimited;
        for (const uint8_t count : edits.at)
            fewest = min(fewest, count);
        for (uint32_t lane = 0; fewest <= limit && lane < kGroupRows; ++lane) {
            const int count = edits.at[lane];
            if (count <= limit && count <= probe.limits[lengths[lane]] && layout.rows[slot + lane] != kEmptySlot) {
                codes[layout.rows[slot + lane]] = code_of(count);
                ++counts[count];
            }
        }
    }
}

} // namespace

int measure(Stream &stream, const TilesView &tiles, const Probe &probe, uint8_t *codes) {
    std::atomic<uint32_t> histogram[kLengths] = {};
    std::atomic<bool> cancelled{false};

    stream.choose_threads(size_t{tiles.places} * 2);
#pragma omp parallel for schedule(dynamic, 4)
    for (uint32_t place = 0; place < tiles.places; place += kTileRows) {
        if (omp_get_thread_num() == 0 && stream.interrupted())
            cancelled = true;
        if (cancelled)
            continue;
        const TiledPiece &piece = tiles.piece_at(place);
        uint32_t counts[kLengths] = {};
        measure_tile(probe, piece.layout, piece.row_at(place), cut_for(histogram, probe.want), codes + place, counts);
        for (int edits = 0; probe.want > 0 && edits < kLengths; ++edits)
            if (counts[edits] > 0)
                histogram[edits] += counts[edits];
    }
    if (cancelled)
        throw Cancelled();
    return cut_for(histogram, probe.want);
}

} // namespace GPUEXT_DEVICE
