// The ranks of a column's strings in a collation, which the cache keeps for its bases.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// Replaces the strings of some rows by numbers that sort as they do.  False, and no change, if the
// column's ranks are neither there nor worth making.
bool rank_by_column(Context &context, int index, EngineField field, uint32_t collation, const Rows &rows,
                    Buffer<Value> &strings);

} // namespace GPUEXT_DEVICE
