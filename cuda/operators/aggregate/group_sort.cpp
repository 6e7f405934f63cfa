// Grouping, by sorting.  That takes any type of key and any number of groups, and
// being stable it keeps the row that PostgreSQL would show for a group: its first.
#include "operators/aggregate/aggregates.hpp"
#include "operators/aggregate/group.hpp"
#include "operators/sort/sort_keys.hpp"
#include "plan/evaluate.hpp"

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

void append_rows(Stream &stream, Buffer<Value> &ranks) {
    Value *values = ranks.data();
    for_each_index(stream, ranks.size(), 1,
                   [=] GPUEXT_SHARED(uint32_t i) { values[i].integer = values[i].integer << 32 | i; });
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
        std::vector<MadeColumn> columns =
            aggregate(rows, keys.parts, {order.data(), groups.data(), starts.data(), rows.count, firsts.count});
        for (const MadeColumn &column : columns)
            if (select(stream_, column.states, ENGINE_UNDECIDED).size() > 0)
                throw Failure(ENGINE_DECLINED, "an aggregate has a value that only PostgreSQL can compute");
        return {std::move(firsts), std::move(columns), true};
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

    // Strings are compared by their ranks, which carry their rows along.
    MadeColumn extreme_strings(const Rows &rows, const Grouping &grouping, const EngineAggregate &aggregate,
                               const Buffer<Value> &strings) {
        Buffer<Value> ranks = copy_of(stream_, strings.data(), rows.count, Lifetime::Scratch);
        if (rows.count > 0)
            rank_strings(context_, index_, {aggregate.collation, aggregate.node, false, false},
                         {aggregate.collation, false, 0}, rows, ranks);
        append_rows(stream_, ranks);
        return finish_strings(
            stream_, reduce_groups(stream_, grouping, aggregate.kind, ranks.data(), ENGINE_INT64, nullptr), strings);
    }

    // Neighbours with one argument share its values, and the parts of a sum their reduction.
    std::vector<MadeColumn> aggregate(const Rows &rows, std::vector<KeyPart> &parts, const Grouping &grouping) {
        const EngineInput &schema = context_.plan.inputs[op_.group.input];
        std::vector<MadeColumn> columns;
        Buffer<Value> values;
        Buffer<Partial> partials;
        EngineAggregate last{0, ENGINE_NONE, ENGINE_AGGREGATE_KIND_COUNT};
        for (int i = 0; i < schema.ncolumns; ++i) {
            check_interrupt(stream_);
            const EngineAggregate next = op_.group.aggregates[i];
            const bool has_argument = next.node != ENGINE_NONE;
            if (next.node != last.node)
                values = has_argument ? evaluate_node(context_, index_, rows, next.node) : Buffer<Value>();
            if (is_string(schema.column_types[i])) {
                columns.push_back(extreme_strings(rows, grouping, next, values));
                last = next;
                continue;
            }
            if (next.kind == ENGINE_AGGREGATE_COUNT_DISTINCT)
                partials = count_distinct(rows, parts, grouping, next.node, values);
            else if (next.node != last.node || next.kind != ENGINE_AGGREGATE_SUM_LOW ||
                     last.kind != ENGINE_AGGREGATE_SUM_HIGH)
                partials =
                    reduce_groups(stream_, grouping, next.kind, values.data(),
                                  has_argument ? op_.program.nodes[next.node].type : uint8_t{ENGINE_BOOL}, nullptr);
            columns.push_back(finish_groups(stream_, partials, next.kind, schema.column_types[i]));
            last = next;
        }
        return columns;
    }

    Context &context_;
    Stream &stream_;
    const EngineOperator &op_;
    const int index_;
};

} // namespace

Groups group_by_sorting(Context &context, int index, const Rows &rows) {
    return SortedGrouping(context, index).run(rows);
}

} // namespace GPUEXT_DEVICE
