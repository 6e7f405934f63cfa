// The two ways to group.  Both give a row of each group, and the aggregates' columns.
#pragma once

#include "operators/aggregate/group_source.hpp"

namespace GPUEXT_DEVICE {

struct Groups {
    Rows rows;
    std::vector<MadeColumn> columns;
    bool are_sorted = false;
    bool has_odd = false; // as in DecidedValues, of any argument
};

// Nothing if there is no room for the groups, or if they have values or aggregates that need sorting.
std::optional<Groups> group_by_hashing(Context &context, int index, GroupSource &source);

// Groups some of the source's rows, among which every group must be whole.
Groups group_by_sorting(Context &context, int index, const Rows &rows);

// Sorts all of the source's rows, a partition at a time if there is no room for more.
Groups group_in_partitions(Context &context, int index, Rows rows);

} // namespace GPUEXT_DEVICE
