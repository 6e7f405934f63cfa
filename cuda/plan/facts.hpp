// What the columns' statistics and the scalars prove about a program's values.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

struct Facts {
    bool may_be_null = true;
    ValueRange scales{0, ENGINE_MAX_SCALE};  // of a numeric
    ValueRange values{INT64_MIN, INT64_MAX}; // of an integer that is present

    // Equal numerics are then identical, and compare as their words do.
    bool has_one_scale() const { return scales.lowest >= scales.highest; }
};

// For each node.  "nullable" has each input that may lack a row.
std::vector<Facts> facts_of(const Context &context, int index, const InputSet &nullable);

} // namespace GPUEXT_DEVICE
