// The signature of a string: a word whose differences from another's bound their edit distance from below.
#pragma once

#include "expr/text.hpp"

namespace GPUEXT_DEVICE {

// For each of 32 classes of symbols, whether the string has one, and whether it has an even number then.  So one
// symbol more or fewer changes one bit, however long the string is.
GPUEXT_SHARED inline uint64_t with_symbol(uint64_t signature, uint8_t symbol) {
    const uint64_t bit = uint64_t{1} << (symbol & 31);
    return signature ^ (signature & bit ? bit << 32 : bit);
}

GPUEXT_SHARED inline uint64_t signature_of(Text text) {
    uint64_t signature = 0;
    while (!text.empty())
        signature = with_symbol(signature, text.next_symbol());
    return signature;
}

} // namespace GPUEXT_DEVICE
