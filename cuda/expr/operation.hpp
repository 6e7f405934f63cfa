// A node as kernels have it.
#pragma once

#include "expr/basics.hpp"

namespace GPUEXT_DEVICE {

// The values that a thread holds at once.
constexpr int kRegisters = 64;

// A node whose arguments are few enough to be numbered by bytes: registers, or a fused kernel's instructions.
struct Operation {
    uint8_t op;
    uint8_t type;
    uint8_t args[ENGINE_MAX_ARGS];
};

constexpr uint8_t kNoArg = 0xFF;

GPUEXT_SHARED constexpr bool has_arg(const Operation &node, int i) { return node.args[i] != kNoArg; }
GPUEXT_SHARED constexpr bool has_arg(const EngineNode &node, int i) { return node.args[i] != ENGINE_NONE; }

} // namespace GPUEXT_DEVICE
