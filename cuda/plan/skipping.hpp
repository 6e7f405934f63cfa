// Skips the pieces of an input whose least and greatest values rule out a filter.
#pragma once

#include "column/row_span.hpp"
#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// The rows of a scan's present supply that are to be read, in order.  Its counters get the number of the others.
std::deque<RowSpan> spans_to_scan(Context &context, int scan);

} // namespace GPUEXT_DEVICE
