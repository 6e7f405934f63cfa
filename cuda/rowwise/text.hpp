// Strings as the devices see them, and the edit distance of one pair.
#pragma once

#include "rowwise/basics.hpp"

namespace GPUEXT_DEVICE {

// A cursor over the characters of a string.  As in core, the first byte gives
// a character's width, and two characters are equal if their bytes are.
struct Text {
    const uint8_t *bytes;
    uint32_t size;
    bool utf8;

    GPUEXT_SHARED bool empty() const { return size == 0; }

    // Removes the first character and returns its bytes as one number.
    GPUEXT_SHARED uint32_t next() {
        uint32_t character = *bytes++;
        --size;
        if (!utf8 || character < 0xC0 || character >= 0xF8)
            return character;
        for (int more = character < 0xE0 ? 1 : character < 0xF0 ? 2 : 3; more > 0 && size > 0; --more, --size)
            character = character << 8 | *bytes++;
        return character;
    }

    // Removes the first character and returns a one-byte stand-in for it.
    // ASCII stays itself, and an alphabet of 128 code points stays distinct.
    // Other characters may collide, which can only lower a distance.
    GPUEXT_SHARED uint8_t next_symbol() {
        const uint32_t character = next();
        return character < 0x100 ? character : 0x80 | (character & 0x3F) | (character >> 2 & 0x40);
    }

    GPUEXT_SHARED uint32_t length() const {
        if (!utf8)
            return size;
        uint32_t count = 0;
        for (Text rest = *this; !rest.empty(); rest.next())
            ++count;
        return count;
    }
};

// The pattern must not end in an escape.  Only the last % is ever tried again, with one more character.
GPUEXT_RARE bool is_like(Text text, Text pattern) {
    Text retry_text{};
    Text retry_pattern{};
    for (;;) {
        if (!pattern.empty() && *pattern.bytes == '%') {
            pattern.next();
            if (pattern.empty())
                return true;
            retry_text = text;
            retry_pattern = pattern;
            continue;
        }
        if (text.empty())
            return pattern.empty();
        if (!pattern.empty()) {
            const uint32_t wanted = pattern.next();
            const uint32_t character = text.next();
            if (wanted == '_' || (wanted == '\\' ? pattern.next() : wanted) == character)
                continue;
        }
        if (retry_pattern.empty())
            return false;
        retry_text.next();
        text = retry_text;
        pattern = retry_pattern;
    }
}

GPUEXT_SHARED inline bool ends_in_escape(const Text &pattern) {
    uint32_t escapes = 0;
    while (escapes < pattern.size && pattern.bytes[pattern.size - 1 - escapes] == '\\')
        ++escapes;
    return escapes % 2 == 1;
}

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
    // Larger costs could overflow an int, where core's result depends on its release.
    static constexpr int64_t kLargest = 1000000;

    int64_t insert = 1;
    int64_t remove = 1;
    int64_t substitute = 1;

    GPUEXT_SHARED int64_t least() const { return lesser(insert, lesser(remove, substitute)); }
    GPUEXT_SHARED int64_t most() const { return greater(insert, greater(remove, substitute)); }
    GPUEXT_SHARED bool usable() const { return least() >= 0 && most() <= kLargest; }
    GPUEXT_SHARED bool uniform() const { return least() == most(); }
};

// Counts edits, 32 characters of the source at a time.  Both strings have at
// most ENGINE_MAX_CHARS characters.
GPUEXT_SHARED inline int count_edits(Text source, Text target) {
    constexpr int kStrip = 32;
    constexpr uint8_t kPlus = 1;
    uint8_t carries[ENGINE_MAX_CHARS];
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
            previous = cells[i] = lesser(replaced, lesser(diagonal + insert, previous + remove));
        }
    }
    return cells[length];
}

// levenshtein_less_equal's result.  Core ignores a negative bound, and any
// bound when a string is empty.
GPUEXT_SHARED inline int64_t apply_bound(int64_t distance, int64_t bound, bool either_empty) {
    return bound < 0 || either_empty ? distance : lesser(distance, bound + 1);
}

} // namespace GPUEXT_DEVICE
