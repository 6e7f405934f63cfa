// Bit packing, for the columns that a GPU keeps.
#pragma once

#include <optional>
#include <vector>

#include "expr/views.hpp"
#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {

// What the present values of a column of integers, or of numerics' words, have in common.
struct Spread {
    int64_t lowest = INT64_MAX;
    int64_t highest = INT64_MIN;
    uint64_t varying = 0; // the bits in which some differ
};

Spread spread_of(const EngineColumnData &data);

// A view that lacks only its words, or nothing if the codes would save little.
std::optional<PackedView> choose_packing(const EngineColumnData &data, const Spread &spread);

// A row that is not present gets the code 0.
std::vector<uint32_t> pack_integers(const EngineColumnData &data, const PackedView &packing);

// Codes that stand for themselves.
inline PackedView plain_codes(uint32_t bits) {
    return {nullptr, 0, bits, static_cast<uint32_t>((uint64_t{1} << bits) - 1), 0, 0};
}

inline uint32_t packed_words(uint32_t rows, uint32_t bits) { return uint64_t{rows} * bits / 32 + 2; }

} // namespace GPUEXT_DEVICE
