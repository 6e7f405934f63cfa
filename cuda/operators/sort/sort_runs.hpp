// Orders more rows than there is room to sort at once.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// The most rows that a sort or a grouping by this operator's keys takes at once.
uint32_t sortable_rows(const Context &context, int index, const Rows &rows);

// A stable order by the operator's keys, in runs that are merged if need be.
Numbers order_by_keys(Context &context, int index, const Rows &rows);

} // namespace GPUEXT_DEVICE
