// Plans the kernels that fold a grouping's rows into tables.
#pragma once

#include "operators/aggregate/float_formats.hpp"
#include "operators/fused/fusable.hpp"
#include "operators/fused/kernel_plan.hpp"

namespace GPUEXT_DEVICE {

// What one table is for.
struct GroupJob {
    std::vector<int> columns;   // of the made input
    int distinct = ENGINE_NONE; // a node that is one more key, so that a slot stands for one of its values in a group
    bool keeps_rows = false;    // the grouping's rows come from this table
};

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

// Its signature is that of a hashed table, until is_dense is set.
struct GroupPlan : KernelPlan {
    GroupJob job;
    std::vector<AggregateCells> cells; // for each of the job's columns
    std::vector<int> float_nodes;      // for each format
    uint32_t dense_slots = 0;          // that the keys would take, or 0 if they have too many values
};

// The source's inputs have been supplied.  A count of distinct values is planned as a plain count.
class GroupPlanner {
  public:
    GroupPlanner(Context &context, int index, const FloatFormats &formats);

    // The kernel does the work of the operators too, which start with a scan, or else it takes the source's rows.
    // Nothing if that is too much for a kernel, or if only sorting can tell the groups' values.
    std::optional<GroupPlan> plan(const GroupJob &job, const OperatorRun &operators) const;

    // Shares a job's columns out among as many kernels as they need.  None if only sorting will do.
    std::vector<GroupPlan> plan_shares(GroupJob job) const;

    // True if a dense table has the groups in the order that the grouping asks for.
    bool is_sorted_if_dense() const;

  private:
    bool build(GroupPlan &plan, const OperatorRun &operators, int most_cells) const;
    InputSet kept_inputs(const GroupJob &job) const;

    Context &context_;
    const EngineOperator &op_;
    const int index_;
    const FloatFormats &formats_;
    const std::vector<Facts> facts_;
};

} // namespace GPUEXT_DEVICE
