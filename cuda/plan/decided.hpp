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

// Tries narrow numerics, wide ones and the host in turn.  Declines if a value is undecided even then.
DecidedValues decide_node(Context &context, int index, const Rows &rows, int node);

} // namespace GPUEXT_DEVICE
