// Evaluates an operator's program on rows.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// What is known of a row.
constexpr uint8_t kRejected = 0;
constexpr uint8_t kPassed = 1;
constexpr uint8_t kOpen = 2;
constexpr uint8_t kForHost = 3; // the device may reject it, but not pass it

constexpr size_t kOperationWeight = 8;

// The simple steps that an operator's program takes for a row.
size_t weight_of(const Context &context, int index);

// True if no row leaves any of these nodes undecided.  There is a flag for each node.
bool is_always_decided(const Context &context, int index, const std::vector<bool> &nodes);

// Leaves as they are the outcomes that only the host can give.
void apply_device_conditions(Context &context, int index, const Rows &rows, Flags &outcomes);

// Turns the outcomes that are open or for the host into rejected or passed.
void apply_conditions(Context &context, int index, const Rows &rows, Flags &outcomes);

// A node's values for some consecutive rows, or for all.
Buffer<Value> evaluate_node(Context &context, int index, const Rows &rows, int node, uint32_t first, uint32_t count);

inline Buffer<Value> evaluate_node(Context &context, int index, const Rows &rows, int node) {
    return evaluate_node(context, index, rows, node, 0, rows.count);
}

// The values of some distinct nodes, one node's after another's.  What they have in common is computed once for a row.
Buffer<Value> evaluate_nodes(Context &context, int index, const Rows &rows, const std::vector<int> &nodes,
                             uint32_t first, uint32_t count);

} // namespace GPUEXT_DEVICE
