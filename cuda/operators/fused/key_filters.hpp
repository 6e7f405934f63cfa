// Lets the most selective joins of a fused run drop their rows first.
//
// The planner has ordered the joins by estimates.  Once their right sides are built, the true counts are known.
#pragma once

#include "operators/fused/fusable.hpp"

namespace GPUEXT_DEVICE {

struct KeyFilter {
    int join;
    uint8_t place; // among the run's joins
};

// The most selective comes first.  The keys are of the inputs in "given".  This builds the sides that are harmless.
std::vector<KeyFilter> choose_key_filters(Context &context, const OperatorRun &run, const InputSet &given);

} // namespace GPUEXT_DEVICE
