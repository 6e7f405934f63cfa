// Finds runs of fusable operators, and runs them without a kernel.
#include "operators/fused/fusable.hpp"

#include "operators/join/join_side.hpp"
#include "plan/fusion.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A kernel would defer nearly every row that such a join matches, and with it the work of the joins above.
bool meets_several_rows(const EnginePlan &plan, const EngineOperator &op) {
    const EngineJoin &join = op.join;
    return join.fuzzy.fanout > 1 && (engine_join_gives_pairs(join.kind) || op.program.nnodes > 0 ||
                                     (join.indexed && plan.operators[join.right].kind != ENGINE_OPERATOR_SCAN));
}

bool is_fusable(const EnginePlan &plan, const EngineOperator &op) {
    if (op.kind != ENGINE_OPERATOR_JOIN)
        return op.kind == ENGINE_OPERATOR_FILTER && !op.host_conditions;
    const EngineJoin &join = op.join;
    return engine_join_is(join.kind, ENGINE_BY_LEFT_ROW) && !join.fuzzy.enabled && join.nranges == 0 &&
           join.nkeys > 0 && join.nkeys <= kMaxProbeKeys && !meets_several_rows(plan, op) &&
           (join.method == ENGINE_METHOD_AUTO || join.method == ENGINE_METHOD_HASH) && !op.host_conditions &&
           !(join.indexed && plan.operators[join.right].host_conditions);
}

// The join may look for a row again, so this look is not counted.
bool has_right_rows(Context &context, int index) {
    const EngineJoin &join = context.op(index).join;
    const Context::Turn turn(context, index);
    JoinSide &side = side_of(context, index);
    const int scan = side.filter() ? context.op(join.right).source : join.right;
    const EngineCounters counters[] = {context.counters[scan], context.counters[join.right]};
    const bool has_rows = side.has_keyed_row();
    context.counters[scan] = counters[0];
    context.counters[join.right] = counters[1];
    return has_rows;
}

class Replay final : public Operator {
  public:
    Replay(Context &context, int index, Rows rows, std::unique_ptr<Operator> rest)
        : Operator(context, index, true), first_(std::move(rows)), rest_(std::move(rest)) {}

    std::optional<Rows> produce() override {
        std::optional<Rows> rows = first_ || !rest_ ? std::exchange(first_, {}) : rest_->next();
        counters_.rows -= rows ? rows->count : 0;
        return rows;
    }

    bool is_drained() const override { return !first_ && (!rest_ || rest_->is_drained()); }

  private:
    std::optional<Rows> first_;
    std::unique_ptr<Operator> rest_;
};

} // namespace

OperatorRun fusable_run(const EnginePlan &plan, int top) {
    OperatorRun run;
    for (int index = top; is_fusable(plan, plan.operators[index]); index = plan.operators[index].source)
        run.push_back(index);
    std::reverse(run.begin(), run.end());
    return run;
}

bool spares_left_rows(Context &context, const OperatorRun &run) {
    return std::any_of(run.rbegin(), run.rend(), [&](int index) {
        const EngineOperator &op = context.op(index);
        return op.kind == ENGINE_OPERATOR_JOIN && op.join.right_first &&
               !engine_join_is(op.join.kind, ENGINE_KEEPS_LEFT) && !has_right_rows(context, index);
    });
}

std::unique_ptr<Operator> make_replay(Context &context, int index, Rows rows, std::unique_ptr<Operator> rest) {
    return std::make_unique<Replay>(context, index, std::move(rows), std::move(rest));
}

std::unique_ptr<Operator> make_unfused(Context &context, const OperatorRun &run, bool whole,
                                       std::unique_ptr<Operator> source) {
    for (const int index : run)
        source = make_over(context, index, whole, std::move(source));
    return source;
}

} // namespace GPUEXT_DEVICE
