// The grouping.  It hashes if it can, and otherwise takes its rows again and sorts.
#include "operators/aggregate/group.hpp"

#include "operators/sort/sort_runs.hpp"
#include "plan/facts.hpp"
#include "plan/operators.hpp"

namespace GPUEXT_DEVICE {
namespace {

class GroupRows final : public Operator {
  public:
    GroupRows(Context &context, int index) : Operator(context, index, true) {}

    std::optional<Rows> produce() override {
        if (std::exchange(grouped_, true))
            return std::nullopt;
        Groups groups = group();
        Rows &rows = groups.rows;
        const uint16_t input = op_.group.input;
        context_.inputs[input] = {stream_, input, context_.plan.inputs[input],
                                  MadeTable{rows.count, std::move(groups.columns)}};
        if (rows.count == 0)
            return std::nullopt;
        if (!groups.has_odd)
            narrow_facts(context_.inputs[input].facts);
        rows.slots[input] = std::move(context_.inputs[input].rows_from(stream_, 0, rows.count).slots[input]);
        if (groups.are_sorted || !op_.group.sorted)
            return std::move(rows);
        return rows.take(stream_, order_by_keys(context_, index_, rows));
    }

    bool is_drained() const override { return grouped_; }

  private:
    Groups group() {
        GroupSource source(context_, index_);
        std::optional<Groups> hashed = group_by_hashing(context_, index_, source);
        return hashed ? std::move(*hashed) : group_in_partitions(context_, index_, source.all());
    }

    // What is known of the arguments tells much about the aggregates.  A kernel above needs a numeric's scale.
    void narrow_facts(std::vector<ColumnFacts> &columns) const {
        const std::vector<Facts> known = facts_of(context_, index_, presence_in(context_.plan, op_.source).nullable);
        for (int i = 0; i < op_.group.naggregates; ++i) {
            const EngineAggregate &aggregate = op_.group.aggregates[i];
            if (engine_aggregate_is(aggregate.kind, ENGINE_COUNTING)) {
                columns[i].has_nulls = false;
                continue;
            }
            if (!engine_aggregate_is(aggregate.kind, ENGINE_HASHABLE))
                continue;
            const Facts &argument = known[aggregate.node];
            const uint8_t type = context_.plan.inputs[op_.group.input].column_types[i];
            columns[i].has_nulls = argument.may_be_null || op_.order.group_keys == 0;
            if (type == ENGINE_NUMERIC)
                columns[i].range =
                    op_.program.nodes[aggregate.node].type == ENGINE_NUMERIC ? argument.scales : ValueRange{0, 0};
            else if (is_integral(type) && engine_aggregate_is(aggregate.kind, ENGINE_EXTREME))
                columns[i].range = argument.values;
        }
    }

    bool grouped_ = false;
};

} // namespace

std::unique_ptr<Operator> make_group(Context &context, int index) {
    return std::make_unique<GroupRows>(context, index);
}

} // namespace GPUEXT_DEVICE
