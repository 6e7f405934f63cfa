// Which operators a fused kernel can do the work of, and how they are run when it does not.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// Operators of which each is the source of the next.
using OperatorRun = std::vector<int>;

// The longest run of filters and joins that ends with an operator, and that a kernel can do.  It may be empty.
OperatorRun fusable_run(const EnginePlan &plan, int top);

// True if an empty right side spares some join its left rows, and with them their errors.  Operators see to that.
bool spares_left_rows(Context &context, const OperatorRun &run);

// Stands in for the operator that gave some rows, and has counted them.  Goes on with "rest", which may be null.
std::unique_ptr<Operator> make_replay(Context &context, int index, Rows rows, std::unique_ptr<Operator> rest);

// The run as one operator after another.
std::unique_ptr<Operator> make_unfused(Context &context, const OperatorRun &run, bool whole,
                                       std::unique_ptr<Operator> source);

} // namespace GPUEXT_DEVICE
