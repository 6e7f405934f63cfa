// The two ways to group.  Both give a row of each group, and the aggregates' columns.
#pragma once

#include "pipeline/context.hpp"

namespace GPUEXT_DEVICE {

struct Groups {
    Rows rows;
    std::vector<MadeColumn> columns;
};

// Nothing if the groups are too many, or have values or aggregates that need sorting.
std::optional<Groups> group_by_hashing(Context &context, int step);

Groups group_by_sorting(Context &context, int step);

} // namespace GPUEXT_DEVICE
