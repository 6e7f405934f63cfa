// Evaluates a program again, with wide numerics, for the rows that narrow ones have left undecided.
#pragma once

#include "expr/wide.hpp"
#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// Could wide numerics decide more of these nodes?
bool has_numerics(const EngineProgram &program, const std::vector<int> &roots);

// Rejects or passes what it can of the open rows that are named, as apply_device_conditions() does.
void apply_wide_conditions(Context &context, int index, const Rows &rows, const Numbers &which, Flags &outcomes);

// Replaces the values of the rows that are named.  The result has the bytes of those that are wide.
Buffer<WideBytes> evaluate_wide(Context &context, int index, const Rows &rows, int node, const Numbers &which,
                                Buffer<Value> &values);

// Replaces numerics by strings that sort as they do.  The result has the bytes of those that were narrow.
Buffer<WideBytes> as_ordered_bytes(Stream &stream, Buffer<Value> &numerics);

} // namespace GPUEXT_DEVICE
