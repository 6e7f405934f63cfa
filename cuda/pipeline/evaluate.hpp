// Evaluates a step's program on rows.
#pragma once

#include "pipeline/context.hpp"

namespace GPUEXT_DEVICE {

// What is known of a row.
constexpr uint8_t kRejected = 0;
constexpr uint8_t kPassed = 1;
constexpr uint8_t kOpen = 2;
constexpr uint8_t kForHost = 3; // the device may reject it, but not pass it

// Turns the verdicts that are open or for the host into rejected or passed.
void judge(Context &context, int step, const Rows &rows, Flags &verdicts);

Buffer<Value> evaluate_node(Context &context, int step, const Rows &rows, int node);

} // namespace GPUEXT_DEVICE
