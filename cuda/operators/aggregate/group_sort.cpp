// Grouping, by sorting.  That takes any type of key and any number of groups, and
// being stable it keeps the row that PostgreSQL would show for a group: its first.
#include "operators/aggregate/aggregates.hpp"
#include "operators/aggregate/group.hpp"
#include "operators/aggregate/wide_sums.hpp"
#include "operators/sort/sort_keys.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A flag at each place whose parts differ from those before.
Flags find_heads(Stream &stream, const PartsView &view, const Numbers &order) {
    const uint32_t *rows = order.data();
    return tabulate<uint8_t>(stream, order.size(), size_t{8} * view.count + 1,
                             [=] GPUEXT_SHARED(uint32_t i) { return i == 0 || view.differ(rows[i - 1], rows[i]); });
}

Words number_groups(Stream &stream, const Flags &flags) {
    const uint8_t *heads = flags.data();
    Words groups = tabulate<uint64_t>(stream, flags.size(), 1, [=] GPUEXT_SHARED(uint32_t i) { return heads[i]; });
    running_sum(stream, groups);
    return groups;
}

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
        const Words groups = number_groups(stream_, heads);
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

    // Sorting by the argument too leaves each group at its places.
    Buffer<Partial> count_distinct(const Rows &rows, std::vector<KeyPart> &parts, Grouping grouping, int node,
                                   const Buffer<Value> &values) {
        const uint8_t type = op_.program.nodes[node].type;
        const size_t of_keys = parts.size();
        for (KeyPart &part : plain_parts(stream_, copy_of(stream_, values.data(), rows.count, Lifetime::Scratch), type))
            parts.push_back(std::move(part));
        const Numbers order = sorted_order(stream_, parts, rows.count);
        const Flags heads = find_heads(stream_, {parts, 0, parts.size()}, order);
        parts.resize(of_keys);
        grouping.order = order.data();
        return reduce_groups(stream_, grouping, ENGINE_AGGREGATE_COUNT, values.data(), type, heads.data());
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
        if (next.node != last.node || (next.collation && argument_.has_odd)) {
            argument_ = {};
            if (next.node != ENGINE_NONE)
                argument_ = decide_key(context_, index_, rows, next.node, next.collation);
            has_odd_ |= argument_.has_odd;
        }
        const Buffer<Value> &values = argument_.values;
        const bool is_exact = type == ENGINE_NUMERIC && result == ENGINE_NUMERIC;
        if (is_string(result) || (is_exact && argument_.has_odd && engine_aggregate_is(next.kind, ENGINE_EXTREME)))
            return extreme_bytes(rows, grouping, next, values);

        const bool shares = next.node == last.node && next.kind == ENGINE_AGGREGATE_SUM_LOW &&
                            last.kind == ENGINE_AGGREGATE_SUM_HIGH && partials_.size() + wide_sums_.size() > 0;
        const bool may_widen = is_exact && engine_aggregate_is(next.kind, ENGINE_SUMMING);
        if (!shares) {
            wide_sums_ = {};
            partials_ = may_widen && argument_.has_odd ? Buffer<Partial>()
                        : next.kind == ENGINE_AGGREGATE_COUNT_DISTINCT
                            ? count_distinct(rows, parts, grouping, next.node, values)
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
    EngineAggregate last_{0, ENGINE_NONE, ENGINE_AGGREGATE_KIND_COUNT};
    DecidedValues argument_;
    Buffer<Partial> partials_;
    Buffer<WideSum> wide_sums_;
};

} // namespace

Groups group_by_sorting(Context &context, int index, const Rows &rows) {
    return SortedGrouping(context, index).run(rows);
}

} // namespace GPUEXT_DEVICE
