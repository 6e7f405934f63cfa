// The Jaccard similarity of the sets of two strings' characters.
#pragma once

#include "expr/text.hpp"

namespace GPUEXT_DEVICE {

GPUEXT_SHARED inline bool has_character(Text text, uint32_t character) {
    while (!text.empty())
        if (text.next() == character)
            return true;
    return false;
}

// A character counts at its last place.
GPUEXT_RARE double jaccard(Text source, Text target) {
    int common = 0;
    int all = 0;
    while (!source.empty()) {
        const uint32_t character = source.next();
        if (!has_character(source, character))
            (has_character(target, character) ? common : all)++;
    }
    while (!target.empty()) {
        const uint32_t character = target.next();
        all += !has_character(target, character);
    }
    return all == 0 ? 1 : static_cast<double>(common) / all;
}

} // namespace GPUEXT_DEVICE
