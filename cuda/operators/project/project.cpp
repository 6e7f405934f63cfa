// The projection: computes columns for all rows of its source, and leaves them on the device as a table.
#include "plan/decided.hpp"
#include "plan/facts.hpp"
#include "plan/operators.hpp"

namespace GPUEXT_DEVICE {
namespace {

class Project final : public Operator {
  public:
    Project(Context &context, int index) : Operator(context, index, true) {}

    std::optional<Rows> produce() override {
        if (std::exchange(has_run_, true))
            return std::nullopt;
        const uint16_t input = op_.project.input;
        Rows rows = make_operator(context_, op_.source, true)->all();
        MadeTable table{rows.count, {}};
        const std::vector<Facts> known =
            rows.count > 0 ? facts_of(context_, index_, presence_in(context_.plan, op_.source).nullable)
                           : std::vector<Facts>();
        for (int i = 0; rows.count > 0 && i < op_.project.nnodes; ++i)
            table.columns.push_back(compute(rows, op_.project.nodes[i], known[op_.project.nodes[i]]));
        context_.inputs[input] = {stream_, input, context_.plan.inputs[input], std::move(table)};
        rows.slots[input] = std::move(context_.inputs[input].rows_from(stream_, 0, rows.count).slots[input]);
        return rows;
    }

    bool is_drained() const override { return has_run_; }

  private:
    // A kernel above needs a numeric's scale, and gains from a key's range.
    MadeColumn compute(const Rows &rows, int node, const Facts &facts) {
        check_interrupt(stream_);
        const uint8_t type = op_.program.nodes[node].type;
        const DecidedValues decided = decide_node(context_, index_, rows, node);
        MadeColumn column = make_column(stream_, decided.values, type, decided);
        if (!decided.has_odd) {
            column.has_nulls = facts.may_be_null;
            column.range = type == ENGINE_NUMERIC ? facts.scales : facts.values;
        }
        return column;
    }

    bool has_run_ = false;
};

} // namespace

std::unique_ptr<Operator> make_project(Context &context, int index) {
    return std::make_unique<Project>(context, index);
}

} // namespace GPUEXT_DEVICE
