// The hot kernel: edits between one pattern and every string of a column.
// Each device has its own.
#pragma once

#include "column/tiles.hpp"

namespace GPUEXT_DEVICE {

constexpr int kLengths = ENGINE_MAX_CHARS + 1;
constexpr int kUnlimited = ENGINE_MAX_CHARS;

struct Pattern {
    uint8_t symbols[kLengths];
    int length;
    uint32_t letters;
};

struct Probe {
    Pattern pattern;

    // By length, the most edits that a row may have; -1 if none will do.
    int16_t limits[kLengths];
    int shortest; // no row outside these lengths is within its limit
    int longest;

    // If not 0, rows beyond the nearest so many may be dropped as well.
    uint32_t want;

    GPUEXT_SHARED bool rules_out(const Group &group, int cut) const {
        return group.longest < max(shortest, pattern.length - cut) ||
               group.shortest > min(longest, pattern.length + cut);
    }

    // A letter that one string has and the other lacks costs a substitution or
    // a deletion from it.  What the other is longer by costs insertions besides.
    GPUEXT_SHARED int fewest_edits(int length, uint32_t letters) const {
        return max(count_bits(pattern.letters & ~letters) + max(length - pattern.length, 0),
                   count_bits(letters & ~pattern.letters) + max(pattern.length - length, 0));
    }
};

// The fewest edits within which "want" rows have been counted.
template <typename Counter> GPUEXT_SHARED int cut_for(const Counter *histogram, uint32_t want) {
    uint32_t seen = 0;
    for (int edits = 0; want > 0 && edits < kCodeSaturated - 1; ++edits)
        if ((seen += histogram[edits]) >= want)
            return edits;
    return kUnlimited;
}

// Writes a code for every place, which is forced in a piece without a search layout.  Edits are counted over symbols,
// so they are a lower bound where symbols collide.  Returns the cut: no row within its limit and within the cut was
// dropped.
int measure(Stream &stream, const TilesView &tiles, const Probe &probe, uint8_t *codes);

} // namespace GPUEXT_DEVICE
