// Puts a fused kernel in the place of some operators, and those operators back in the place of a kernel.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// Does the work of a filter or a join, and of those right below it.  Null if no kernel could.
std::unique_ptr<Operator> make_fused(Context &context, int index, bool whole);

// A filter or a join that is not fused, and takes its rows from the given source.
std::unique_ptr<Operator> make_over(Context &context, int index, bool whole, std::unique_ptr<Operator> source);

} // namespace GPUEXT_DEVICE
