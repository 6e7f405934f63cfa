// The values of a breaker's key or argument, of which none may stay undecided.
#pragma once

#include "plan/wide.hpp"

namespace GPUEXT_DEVICE {

struct DecidedValues {
    Buffer<Value> values;

    // Some were undecided at first.  So numerics may be wide, and the node's Facts need not hold.
    bool has_odd = false;

    // What the values point to.
    Buffer<WideBytes> wide{};
    std::vector<Buffer<uint8_t>> supplied{};
};

Numbers undecided_in(Stream &stream, const Buffer<Value> &values);

// Tries narrow numerics, wide ones and the host in turn.  Declines if a value is undecided even then.
DecidedValues decide_node(Context &context, int index, const Rows &rows, int node);

// The value of a node that reads no column.  Declines if it is undecided.
Value decide_scalar(Context &context, int index, int node);

// Takes some of the values that were decided, in any order.
MadeColumn make_column(Stream &stream, const Buffer<Value> &values, uint8_t type, const DecidedValues &origin);

} // namespace GPUEXT_DEVICE
