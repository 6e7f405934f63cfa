// Sums numerics of which some are wide.
#pragma once

#include "operators/aggregate/aggregates.hpp"

namespace GPUEXT_DEVICE {

// The digits of a sum are high * ENGINE_SUM_UNIT + low.
struct WideSum {
    Int128 high;
    int64_t low; // its size is below the unit
    int16_t scale;
    uint8_t kinds; // a bit for each EngineWideKind among the values
    bool is_undecided;
};

// There must be a place.
Buffer<WideSum> sum_wide(Stream &stream, const Grouping &grouping, const Value *numerics);

// Declines if a value or a sum has too many digits.
MadeColumn finish_wide_sums(Stream &stream, const Buffer<WideSum> &sums, uint8_t kind);

} // namespace GPUEXT_DEVICE
