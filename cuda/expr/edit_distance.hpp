// The edits between two strings.  Both have at most ENGINE_MAX_CHARS characters, unless a function says otherwise.
#pragma once

#include "expr/text.hpp"

namespace GPUEXT_DEVICE {

// One word of a column of the distance matrix, as differences between vertical
// neighbours (Myers 1999, in the form Hyyrö 2003 gives it).
template <typename Word> struct Deltas {
    Word plus = static_cast<Word>(~Word{0});
    Word minus = 0;

    // Moves one character to the right.  "matches" marks the rows that hold that
    // character.  The carries are the horizontal difference, in at the top and
    // out at the bottom; above the first row it is +1.
    GPUEXT_SHARED void advance(Word matches, Word &carry_plus, Word &carry_minus) {
        constexpr int kLast = 8 * sizeof(Word) - 1;
        const Word free = matches | carry_minus;
        const Word same = (static_cast<Word>((free & plus) + plus) ^ plus) | free | minus;
        const Word rises = minus | static_cast<Word>(~(same | plus));
        const Word falls = same & plus;
        const Word rises_above = static_cast<Word>(rises + rises) | carry_plus;
        const Word falls_above = static_cast<Word>(falls + falls) | carry_minus;
        carry_plus = rises >> kLast;
        carry_minus = falls >> kLast;
        plus = falls_above | static_cast<Word>(~(same | rises_above));
        minus = rises_above & same;
    }

    // The change in distance down the first "rows" rows, which may be any number.
    GPUEXT_SHARED int total(int rows) const {
        using Wide = decltype(Word{} | 0U);
        const Wide mask = rows <= 0 ? 0 : rows >= static_cast<int>(8 * sizeof(Wide)) ? ~Wide{0} : (Wide{1} << rows) - 1;
        return count_bits(static_cast<Wide>(plus & mask)) - count_bits(static_cast<Wide>(minus & mask));
    }
};

struct Costs {
    // Larger costs could overflow an int, where PostgreSQL's result depends on its release.
    static constexpr int64_t kLargest = 1000000;

    int64_t insert = 1;
    int64_t remove = 1;
    int64_t substitute = 1;

    GPUEXT_SHARED int64_t least() const { return min(insert, min(remove, substitute)); }
    GPUEXT_SHARED int64_t most() const { return max(insert, max(remove, substitute)); }
    GPUEXT_SHARED bool usable() const { return least() >= 0 && most() <= kLargest; }
    GPUEXT_SHARED bool uniform() const { return least() == most(); }
};

// They change no edit distance.
GPUEXT_SHARED inline void drop_common_ends(Text &a, Text &b) {
    const auto continues = [](const Text &text, uint32_t i) {
        return text.utf8 && i < text.size && (text.bytes[i] & 0xC0) == 0x80;
    };
    uint32_t same = 0;
    while (same < min(a.size, b.size) && a.bytes[same] == b.bytes[same])
        ++same;
    while (same > 0 && continues(a, same))
        --same;
    a = {a.bytes + same, a.size - same, a.utf8};
    b = {b.bytes + same, b.size - same, b.utf8};

    same = 0;
    while (same < min(a.size, b.size) && a.bytes[a.size - 1 - same] == b.bytes[b.size - 1 - same])
        ++same;
    while (same > 0 && continues(a, a.size - same))
        --same;
    a.size -= same;
    b.size -= same;
}

// The places in a string of up to 32 bytes that hold some byte of another.
class ByteMatches {
  public:
#ifdef __CUDA_ARCH__
    // A table would be in a GPU thread's slow memory.  So each bit of the bytes has a register.
    __device__ ByteMatches(const Text &text, const Text & /* other */) {
        for (uint32_t i = 0; i < text.size; ++i) {
            const uint32_t byte = text.bytes[i];
#pragma unroll
            for (int bit = 0; bit < 8; ++bit)
                planes_[bit] |= (byte >> bit & 1) << i;
        }
    }

    __device__ uint32_t of(uint32_t byte) const {
        uint32_t differ = 0;
#pragma unroll
        for (int bit = 0; bit < 8; ++bit)
            differ |= planes_[bit] ^ static_cast<int32_t>(byte << (31 - bit)) >> 31;
        return ~differ;
    }

  private:
    uint32_t planes_[8] = {};
#else
    ByteMatches(const Text &text, const Text &other) {
        for (uint32_t i = 0; i < other.size; ++i)
            places_[other.bytes[i]] = 0;
        for (uint32_t i = 0; i < text.size; ++i)
            places_[text.bytes[i]] = 0;
        for (uint32_t i = 0; i < text.size; ++i)
            places_[text.bytes[i]] |= 1U << i;
    }

    uint32_t of(uint32_t byte) const { return places_[byte]; }

  private:
    uint32_t places_[256];
#endif
};

// Counts edits, 32 characters of the source at a time.  That may have any length, and the target up to kLongest.
template <int kLongest = ENGINE_MAX_CHARS> GPUEXT_SHARED int count_edits_in_strips(Text source, Text target) {
    constexpr int kStrip = 32;
    constexpr uint8_t kPlus = 1;
    uint8_t carries[kLongest];
    uint32_t strip[kStrip];

    const int length = static_cast<int>(target.length());
    int distance = length;
    for (bool first = true; !source.empty(); first = false) {
        int rows = 0;
        while (rows < kStrip && !source.empty())
            strip[rows++] = source.next();

        Deltas<uint32_t> deltas;
        Text rest = target;
        for (int column = 0; column < length; ++column) {
            const uint32_t character = rest.next();
            uint32_t matches = 0;
            for (int row = 0; row < rows; ++row)
                matches |= static_cast<uint32_t>(strip[row] == character) << row;
            const uint8_t carry = first ? kPlus : carries[column];
            uint32_t carry_plus = carry & kPlus;
            uint32_t carry_minus = carry >> 1;
            deltas.advance(matches, carry_plus, carry_minus);
            carries[column] = carry_plus | carry_minus << 1;
        }
        distance += deltas.total(rows);
    }
    return distance;
}

GPUEXT_SHARED inline int count_edits(Text source, Text target) {
    drop_common_ends(source, target);
    const Text down = source.size < target.size ? source : target;
    const Text across = source.size < target.size ? target : source;

    // A character of several bytes in the other string then matches none, and counts once.
    if (down.size > 32 || !down.is_bytewise())
        return count_edits_in_strips(down, across);
    const ByteMatches matches(down, across);
    Deltas<uint32_t> deltas;
    int length = 0;
    for (Text rest = across; !rest.empty(); rest.next(), ++length) {
        uint32_t carry_plus = 1;
        uint32_t carry_minus = 0;
        deltas.advance(matches.of(*rest.bytes), carry_plus, carry_minus);
    }
    return length + deltas.total(static_cast<int>(down.size));
}

// For strings of any length.  It gives -1 if they differ over too long a stretch for one thread.
GPUEXT_RARE int count_long_edits(Text source, Text target) {
    constexpr uint32_t kLongest = 1024;
    constexpr uint64_t kMostCells = uint64_t{1} << 22;
    drop_common_ends(source, target);
    const Text shorter = source.size < target.size ? source : target;
    const Text longer = source.size < target.size ? target : source;
    const uint32_t length = shorter.length();
    return length > kLongest || uint64_t{length} * longer.size > kMostCells
               ? -1
               : count_edits_in_strips<kLongest>(longer, shorter);
}

// The cheapest way to turn source into target, for usable costs.
GPUEXT_SHARED inline int64_t edit_distance(Text source, Text target, const Costs &costs) {
    if (costs.uniform())
        return costs.insert * count_edits(source, target);

    const auto insert = static_cast<int32_t>(costs.insert);
    const auto remove = static_cast<int32_t>(costs.remove);
    const auto substitute = static_cast<int32_t>(costs.substitute);
    const int length = static_cast<int>(source.length());
    int32_t cells[ENGINE_MAX_CHARS + 1];
    for (int i = 0; i <= length; ++i)
        cells[i] = i * remove;

    while (!target.empty()) {
        const uint32_t character = target.next();
        int32_t diagonal = cells[0];
        int32_t previous = cells[0] = diagonal + insert;
        Text rest = source;
        for (int i = 1; i <= length; ++i) {
            const int32_t replaced = diagonal + (rest.next() == character ? 0 : substitute);
            diagonal = cells[i];
            previous = cells[i] = min(replaced, min(diagonal + insert, previous + remove));
        }
    }
    return cells[length];
}

// levenshtein_less_equal's result.  PostgreSQL ignores a negative bound, and any
// bound when a string is empty.
GPUEXT_SHARED inline int64_t apply_bound(int64_t distance, int64_t bound, bool either_empty) {
    return bound < 0 || either_empty ? distance : min(distance, bound + 1);
}

// The unrestricted distance: further edits may fall between two characters that change places.  That
// only pays if they are neighbours in one of the strings (Zhao and Sahni 2019), so three rows are enough.
GPUEXT_RARE int damerau_distance(Text source, Text target) {
    constexpr int kFar = 4 * ENGINE_MAX_CHARS;
    drop_common_ends(source, target);
    const int length = static_cast<int>(target.length());
    uint8_t above[ENGINE_MAX_CHARS + 1];
    uint8_t two_above[ENGINE_MAX_CHARS + 1];
    int16_t down[ENGINE_MAX_CHARS + 1]; // the cost of a swap that ends in this column, less the row that it ends in
    for (int column = 0; column <= length; ++column) {
        above[column] = two_above[column] = column;
        down[column] = kFar;
    }

    uint32_t earlier = 0;
    for (int row = 1; !source.empty(); ++row) {
        const uint32_t character = source.next();
        int across = kFar; // the same for one that ends in this row
        int left = row;
        bool follows_match = false;
        Text rest = target;
        for (int column = 1; column <= length; ++column) {
            const uint32_t other = rest.next();
            const int diagonal = above[column - 1];
            int cell = min(diagonal + (character != other), min<int>(left, above[column]) + 1);
            if (follows_match)
                cell = min(cell, down[column] + row);
            if (row > 1 && earlier == other)
                cell = min(cell, across + column);
            follows_match = character == other;
            if (follows_match && column > 1)
                down[column] = static_cast<int16_t>(two_above[column - 2] - row);
            if (follows_match)
                across = two_above[column - 1] - column;

            // The column before is done with, and moves up.
            two_above[column - 1] = diagonal;
            above[column - 1] = left;
            left = cell;
        }
        two_above[length] = above[length];
        above[length] = left;
        earlier = character;
    }
    return above[length];
}

} // namespace GPUEXT_DEVICE
