// Matches a regular expression, which the backend has made an EngineAutomaton.
#pragma once

#include "expr/value.hpp"

namespace GPUEXT_DEVICE {

// Removes a character of more than one byte, and returns its colour.
GPUEXT_SHARED inline uint32_t next_wide_color(Text &text, const EngineAutomaton &automaton) {
    const uint32_t character = text.next();
    if (character <= 0xFFFF)
        return automaton.colors[(character >> 2 & 0x7C0) | (character & 0x3F)];
    const auto *ranges = reinterpret_cast<const EngineColorRange *>(&automaton + 1);
    const uint32_t after =
        find_owner([=](uint32_t range) { return ranges[range].first; }, 1, automaton.nranges, character);
    return ranges[after - 1].color;
}

// The service does not look into an automaton, so nothing is read beyond its size.
GPUEXT_RARE Value match(Text text, Value scalar) {
    const auto *automaton = reinterpret_cast<const EngineAutomaton *>(scalar.bytes);
    if (scalar.size < sizeof(EngineAutomaton) || automaton->nranges == 0 ||
        automaton->nranges > (scalar.size - sizeof(EngineAutomaton)) / sizeof(EngineColorRange))
        return Value::undecided();
    const uint32_t offset = sizeof(EngineAutomaton) + automaton->nranges * sizeof(EngineColorRange);
    const auto *table = reinterpret_cast<const uint16_t *>(scalar.bytes + offset);
    const uint32_t entries = (scalar.size - offset) / sizeof(uint16_t);
    const auto follow = [=](uint32_t state, uint32_t color) -> uint32_t {
        const uint32_t entry = state - ENGINE_FIRST_STATE + color;
        return entry < entries ? table[entry] : uint32_t{ENGINE_MATCH_UNDECIDED};
    };

    uint32_t state = automaton->start;
    while (state >= ENGINE_FIRST_STATE && !text.empty()) {
        uint64_t word = engine_load_word(text.bytes, text.size);
        const uint64_t wide = text.utf8 ? word & word << 1 & kHighBits : 0;
        const uint32_t narrow = wide ? first_byte(wide) : min<uint32_t>(text.size, sizeof(word));
        for (uint32_t i = 0; i < narrow && state >= ENGINE_FIRST_STATE; ++i, word >>= 8)
            state = follow(state, automaton->colors[word & 0xFF]);
        text.bytes += narrow;
        text.size -= narrow;
        while (wide && state >= ENGINE_FIRST_STATE && !text.empty() && *text.bytes >= 0xC0)
            state = follow(state, next_wide_color(text, *automaton));
    }
    if (state >= ENGINE_FIRST_STATE)
        state = follow(state, automaton->end_color);
    return state >= ENGINE_MATCH_UNDECIDED ? Value::undecided() : Value::of_integer(state == ENGINE_MATCH_FOUND);
}

} // namespace GPUEXT_DEVICE
