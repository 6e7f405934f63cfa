// Puts a group step, and the steps below it that can be fused with it, into one pass.
#pragma once

#include "operators/aggregate/float_formats.hpp"
#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// The cells that an aggregate is made from, or kNoArg.
struct AggregateCells {
    uint8_t value = kNoArg;
    uint8_t high = kNoArg;
    uint8_t count = kNoArg; // none if every row has a value
    uint8_t max_scale = kNoArg;
    uint8_t scale = 0; // of a sum's cells

    // For floats, "value" is the first digit of their sum.
    uint8_t squares = kNoArg;
    FixedFormat format{0, 0};
};

struct PassPlan {
    Shape shape{};
    PassArgs args{};
    size_t weight = 0;
    std::vector<int> steps;          // that are fused, from the scan up
    std::vector<int> inputs;         // the plan's number for each of the shape's
    std::vector<EngineField> fields; // of the shape
    std::vector<AggregateCells> aggregates;
    std::vector<std::pair<int, EngineNode>> scalars; // each one's step and node

    int scanned() const { return inputs[shape.scanned]; }

    // A step gets new scalars once PostgreSQL has needed them.
    void bind(const Context &context);
};

// The steps from the leftmost scan up to a group step's source.  None if a pass cannot do their work.
std::vector<int> fusable_steps(const EnginePlan &plan, int group);

// The inputs have been supplied, and the steps' joins have their sides.  Without steps, the pass takes the
// source's rows.  Nothing if the steps are too long, or if only sorting can tell the groups' values.
std::optional<PassPlan> plan_pass(Context &context, int group, const std::vector<int> &steps,
                                  const FloatFormats &formats);

} // namespace GPUEXT_DEVICE
