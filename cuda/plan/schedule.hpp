// Orders the nodes of a program and gives them registers, so that one of any size runs in a thread's few.
#pragma once

#include <vector>

#include "expr/expression.hpp"

namespace GPUEXT_DEVICE {

using NodeSet = std::vector<bool>;

// The nodes of a program's conditions, in order.
std::vector<int> filters_of(const EngineProgram &program);

// The roots, and all that they are computed from.
NodeSet nodes_under(const EngineProgram &program, const std::vector<int> &roots);

struct Scheduled {
    Operation operation; // its arguments are registers
    uint8_t given;       // the type of the first argument
    uint8_t target;      // the register that gets its value, which may be an argument's
    uint16_t node;
};

// Computes the roots in their order, so the last statement is the last root.  A root's register is free again
// after its last use.  Declines if more than kRegisters shared values would be held at once.
std::vector<Scheduled> schedule(const EngineProgram &program, const std::vector<int> &roots);

// True if schedule() would not decline.
bool fits_registers(const EngineProgram &program, const std::vector<int> &roots);

} // namespace GPUEXT_DEVICE
