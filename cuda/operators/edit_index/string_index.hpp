// The right side's strings, laid out for search_pairs().
//
// A string index's outline has the first slot of each length, and then the number of slots.
#pragma once

#include "operators/edit_index/pairs.hpp"
#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// Writes a string's symbols, and returns its signature.
GPUEXT_SHARED inline uint64_t spell(Text text, uint64_t *words) {
    uint64_t signature = 0;
    while (!text.empty()) {
        uint64_t word = 0;
        for (int i = 0; i < 8 && !text.empty(); ++i) {
            const uint8_t symbol = text.next_symbol();
            word |= uint64_t{symbol} << 8 * i;
            signature = with_symbol(signature, symbol);
        }
        *words++ = word;
    }
    return signature;
}

// That of a string which is not present is 0.
Words sign_strings(Stream &stream, const FieldView &text, uint32_t rows, bool utf8);

// Leaves out the rows whose string or order key is not present.  Rows::kRight has the labels.
DeviceIndex build_string_index(Stream &stream, const Rows &rows, const FieldView &text, const FieldView *order,
                               bool utf8);

// Up to the longest that has a string, and without a segment index.
std::vector<LengthClass> classes_of(const DeviceIndex &string_index);

} // namespace GPUEXT_DEVICE
