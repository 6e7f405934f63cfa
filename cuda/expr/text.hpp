// Strings as the devices see them.
#pragma once

#include "expr/basics.hpp"

namespace GPUEXT_DEVICE {

constexpr uint64_t kLowBits = 0x0101010101010101;
constexpr uint64_t kHighBits = 0x8080808080808080;

// A cursor over the characters of a string.  As in PostgreSQL, the first byte gives
// a character's width, and two characters are equal if their bytes are.
// Backends send no text that is malformed or has a zero byte: it is undecided.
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

    // Removes all before the first place that has some byte and after it another, or everything.  The second may be 0,
    // which stands for any.  It tries seven places at once.
    GPUEXT_SHARED void skip_to(uint8_t first, uint8_t second) {
        constexpr uint32_t kPlaces = 7;
        const uint64_t of_second = second ? ~uint64_t{0} : 0;
        while (size > 0) {
            const uint64_t word = engine_load_word(bytes, size);
            const uint64_t misses = (word ^ first * kLowBits) | ((word >> 8 ^ second * kLowBits) & of_second);
            const uint64_t hits = (misses - kLowBits) & ~misses & kHighBits >> 8;
            const uint32_t skipped = min(hits ? first_byte(hits) : kPlaces, size);
            bytes += skipped;
            size -= skipped;
            if (hits)
                return;
        }
    }

    GPUEXT_SHARED bool is_bytewise() const {
        uint64_t bits = 0;
        for (uint32_t i = 0; utf8 && i < size; i += sizeof(bits))
            bits |= engine_load_word(bytes + i, size - i);
        return (bits & kHighBits) == 0;
    }

    GPUEXT_SHARED uint32_t length() const {
        uint32_t count = size;
        for (uint32_t i = 0; utf8 && i < size; i += sizeof(uint64_t)) {
            const uint64_t word = engine_load_word(bytes + i, size - i);
            count -= ((word & ~(word << 1) & kHighBits) >> 7) * kLowBits >> 56;
        }
        return count;
    }

    GPUEXT_SHARED bool is_overlong() const {
        return size > ENGINE_MAX_CHARS && (size > ENGINE_SHORT_STRING_BYTES || length() > ENGINE_MAX_CHARS);
    }
};

GPUEXT_SHARED inline bool is_literal(uint8_t byte) { return byte != '%' && byte != '_' && byte != '\\'; }

// After a %, the rest of a pattern can match only where its first two bytes are.
GPUEXT_SHARED inline void skip_to_start(Text &text, const Text &pattern) {
    const uint8_t first = *pattern.bytes;
    if (is_literal(first))
        text.skip_to(first, pattern.size > 1 && is_literal(pattern.bytes[1]) ? pattern.bytes[1] : 0);
    else if (first == '\\')
        text.skip_to(pattern.bytes[1], 0);
}

// The pattern must not end in an escape.  Only the last % is ever tried again, with one more character.
GPUEXT_RARE bool is_like(Text text, Text pattern) {
    Text retry_text{};
    Text retry_pattern{};
    for (;;) {
        if (!pattern.empty() && *pattern.bytes == '%') {
            pattern.next();
            if (pattern.empty())
                return true;
            skip_to_start(text, pattern);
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
        skip_to_start(retry_text, retry_pattern);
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

} // namespace GPUEXT_DEVICE
