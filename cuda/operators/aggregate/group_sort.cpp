// Grouping, by sorting.  That takes any type of key and any number of groups, and
// being stable it keeps the row that PostgreSQL would show for a group: its first.
#include "operators/aggregate/aggregates.hpp"
#include "operators/aggregate/group.hpp"
#include "operators/aggregate/ordered.hpp"
#include "operators/aggregate/prefix_sums.hpp"
#include "operators/aggregate/wide_sums.hpp"
#include "operators/sort/sort_keys.hpp"

namespace GPUEXT_DEVICE {
namespace {

bool has_undecided(Stream &stream, const MadeColumn &column) {
    return select_few(stream, column.states, ENGINE_UNDECIDED).size() > 0;
}

class SortedGrouping {
  public:
    SortedGrouping(Context &context, int index)
        : context_(context), stream_(context.stream), op_(context.op(index)), index_(index) {}

    Groups run(const Rows &rows) {
        if (rows.count == 0 && op_.order.group_keys > 0)
            return {};

        KeyParts keys = all_key_parts(context_, index_, rows);
        add_heap_order(rows, keys.parts);
        const Numbers order = sorted_order(stream_, keys.parts, rows.count);
        const Flags heads = find_heads(stream_, keys.leading(op_.order.group_keys), order);
        const Numbers starts = select(stream_, heads, 1);
        Rows firsts = rows.take(stream_, gather(stream_, order, starts));

        // Without keys there is a group even of no rows.
        firsts.count = max(firsts.count, 1U);
        keys.parts.resize(keys.before[op_.order.group_keys]);
        const Words groups = number_runs(stream_, heads);
        const Grouping grouping{order.data(), groups.data(), starts.data(), rows.count, firsts.count};
        std::vector<MadeColumn> columns;
        for (int column = 0; column < op_.group.naggregates; ++column) {
            check_interrupt(stream_);
            columns.push_back(aggregate(rows, keys.parts, grouping, column));
        }
        return {std::move(firsts), std::move(columns), true, has_odd_};
    }

  private:
    // The table whose order decides which of equal values is shown.  None if an operator below has ordered the rows.
    std::optional<uint16_t> input_in_heap_order() const {
        const EngineOperator *op = &context_.op(op_.source);
        for (; op->kind != ENGINE_OPERATOR_SCAN; op = &context_.op(op->source))
            if (op->kind == ENGINE_OPERATOR_SORT || op->kind == ENGINE_OPERATOR_GROUP)
                return std::nullopt;
        if (op_.program.ncolumns == 0)
            return std::nullopt;
        for (const uint16_t input : {op_.program.columns[0].input, op->scan.input})
            if (context_.plan.inputs[input].kind == ENGINE_INPUT_SUPPLIED)
                return input;
        return std::nullopt;
    }

    // Equal numerics, floats and padded strings can be told apart, and PostgreSQL shows a table's first or last.
    // Streamed rows come after cached ones, so with both the heap's order must be restored.
    void add_heap_order(const Rows &rows, std::vector<KeyPart> &parts) {
        const EngineProgram &program = op_.program;
        const auto is_ambiguous = [](const EngineNode &node) {
            return node.type == ENGINE_NUMERIC || is_real(node.type);
        };
        const std::optional<uint16_t> index = input_in_heap_order();
        if (!index)
            return;
        const Input &input = context_.inputs[*index];
        if (input.cached_rows == 0 || input.cached_rows == input.rows ||
            (!op_.group.first_row && std::none_of(program.nodes, program.nodes + program.nnodes, is_ambiguous)))
            return;
        Buffer<Value> ids = load_values(stream_, context_.view(rows, {*index, ENGINE_ROW_ID}), rows.count);
        for (KeyPart &part : plain_parts(stream_, std::move(ids), ENGINE_INT64))
            parts.push_back(std::move(part));
    }

    GroupOrder order_by_value(std::vector<KeyPart> &parts, const Buffer<Value> &values, uint8_t type) {
        return {stream_, parts,
                plain_parts(stream_, copy_of(stream_, values.data(), values.size(), Lifetime::Scratch), type),
                static_cast<uint32_t>(values.size())};
    }

    Buffer<Partial> count_distinct(std::vector<KeyPart> &parts, Grouping grouping, uint8_t type) {
        const GroupOrder sorted = order_by_value(parts, argument_.values, type);
        grouping.order = sorted.order.data();
        return reduce_groups(stream_, grouping, ENGINE_AGGREGATE_COUNT, argument_.values.data(), type,
                             sorted.heads.data());
    }

    MadeColumn in_order(const Rows &rows, std::vector<KeyPart> &parts, Grouping grouping,
                        const EngineAggregate &aggregate, const EngineAggregate &last, uint8_t result) {
        if (!sorted_ || aggregate.first_key != last.first_key || aggregate.nkeys != last.nkeys) {
            std::vector<KeyPart> own;
            sorted_.reset();
            for (int i = 0; i < aggregate.nkeys; ++i)
                for (KeyPart &part : key_parts(context_, index_, op_.group.keys[aggregate.first_key + i], rows, 0))
                    own.push_back(std::move(part));
            sorted_.emplace(stream_, parts, std::move(own), rows.count);
        }
        grouping.order = sorted_->order.data();
        return aggregate_in_order(context_, index_, rows, aggregate, grouping, sorted_->heads, argument_, result);
    }

    MadeColumn products(const Rows &rows, const Grouping &grouping, int parameter) {
        const Numbers ends = tabulate<uint32_t>(stream_, grouping.count, 1, GroupEnds{grouping});
        const auto placed = [&](const Buffer<Value> &values) {
            return gather(stream_, values.data(), grouping.order, rows.count);
        };
        return sum_products(stream_, {grouping.starts, ends.data(), grouping.count}, placed(argument_.values),
                            placed(decide_node(context_, index_, rows, parameter).values));
    }

    // Takes strings, or numerics that may be wide.
    MadeColumn extreme_bytes(const Rows &rows, const Grouping &grouping, const EngineAggregate &aggregate,
                             const Buffer<Value> &values) {
        const bool of_strings = is_string(op_.program.nodes[aggregate.node].type);
        if (of_strings && (!aggregate.collation || rows.count == 0))
            return make_strings(stream_,
                                pick_extremes(stream_, grouping, aggregate.kind, values, ENGINE_BYTES, values));
        Buffer<Value> keys = copy_of(stream_, values.data(), rows.count, Lifetime::Scratch);
        if (!of_strings) {
            const Buffer<WideBytes> bytes = as_ordered_bytes(stream_, keys);
            return make_wide_column(stream_,
                                    pick_extremes(stream_, grouping, aggregate.kind, keys, ENGINE_BYTES, values));
        }
        rank_strings(context_, index_, {aggregate.collation, aggregate.node, false, false},
                     {aggregate.collation, false, 0}, rows, keys);
        return make_strings(stream_, pick_extremes(stream_, grouping, aggregate.kind, keys, ENGINE_INT64, values));
    }

    // Neighbours with one argument share its values, and the parts of a sum their reduction.
    MadeColumn aggregate(const Rows &rows, std::vector<KeyPart> &parts, const Grouping &grouping, int column) {
        const EngineAggregate next = op_.group.aggregates[column];
        const EngineAggregate last = std::exchange(last_, next);
        const uint8_t result = context_.plan.inputs[op_.group.input].column_types[column];
        const uint8_t type = next.node != ENGINE_NONE ? op_.program.nodes[next.node].type : uint8_t{ENGINE_BOOL};
        const bool is_same = next.node == last.node && next.is_distinct == last.is_distinct;
        if (!is_same || (next.collation && argument_.has_odd)) {
            argument_ = {};
            if (next.node != ENGINE_NONE)
                argument_ = decide_key(context_, index_, rows, next.node, next.collation);
            has_odd_ |= argument_.has_odd;
            if (next.is_distinct)
                drop_repeats(stream_, order_by_value(parts, argument_.values, type), type, argument_.values);
        }
        if (engine_aggregate_is(next.kind, ENGINE_ORDERED) && rows.count > 0)
            return in_order(rows, parts, grouping, next, last, result);
        sorted_.reset();
        if (next.kind == ENGINE_AGGREGATE_PRODUCTS && rows.count > 0)
            return products(rows, grouping, next.parameter);
        if (next.parameter != ENGINE_NONE || engine_aggregate_is(next.kind, ENGINE_ORDERED))
            return aggregate_nothing(context_, index_, next, result);

        const Buffer<Value> &values = argument_.values;
        const bool is_exact = type == ENGINE_NUMERIC && result == ENGINE_NUMERIC;
        if (is_string(result) || (is_exact && argument_.has_odd && engine_aggregate_is(next.kind, ENGINE_EXTREME)))
            return extreme_bytes(rows, grouping, next, values);

        const bool shares = is_same && next.kind == ENGINE_AGGREGATE_SUM_LOW &&
                            last.kind == ENGINE_AGGREGATE_SUM_HIGH && partials_.size() + wide_sums_.size() > 0;
        const bool may_widen = is_exact && engine_aggregate_is(next.kind, ENGINE_SUMMING);
        if (!shares) {
            wide_sums_ = {};
            partials_ = may_widen && argument_.has_odd ? Buffer<Partial>()
                        : next.kind == ENGINE_AGGREGATE_COUNT_DISTINCT
                            ? count_distinct(parts, grouping, type)
                            : reduce_groups(stream_, grouping, next.kind, values.data(), type, nullptr);
        }
        if (partials_.size() > 0) {
            MadeColumn made = finish_groups(stream_, partials_, next.kind, result);
            if (!has_undecided(stream_, made))
                return made;
            if (!may_widen)
                throw Failure(ENGINE_DECLINED, "a sum is too large or too small for a device");
            partials_ = {};
            has_odd_ = true;
        }
        if (wide_sums_.size() == 0)
            wide_sums_ = sum_wide(stream_, grouping, values.data());
        return finish_wide_sums(stream_, wide_sums_, next.kind);
    }

    Context &context_;
    Stream &stream_;
    const EngineOperator &op_;
    const int index_;
    bool has_odd_ = false;

    // What the last aggregate has left.
    EngineAggregate last_{0, ENGINE_NONE, ENGINE_NONE, 0, 0, ENGINE_AGGREGATE_KIND_COUNT, false};
    DecidedValues argument_;
    Buffer<Partial> partials_;
    Buffer<WideSum> wide_sums_;
    std::optional<GroupOrder> sorted_;
};

} // namespace

Groups group_by_sorting(Context &context, int index, const Rows &rows) {
    return SortedGrouping(context, index).run(rows);
}

} // namespace GPUEXT_DEVICE
