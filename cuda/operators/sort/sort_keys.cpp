// Normalises sort keys: strings become ranks, numerics get one scale, and every
// key is cut down to the range that its values span.
#include "operators/sort/sort_keys.hpp"

#include <thrust/transform_reduce.h>

#include "operators/sort/column_ranks.hpp"
#include "operators/sort/string_ranks.hpp"
#include "primitives/radix.hpp"
#include "runtime/policy.hpp"

namespace GPUEXT_DEVICE {
namespace {

struct Summary {
    uint64_t lowest = UINT64_MAX; // of the present values, as sortable() gives them
    uint64_t highest = 0;
    uint8_t scale = 0; // the largest, of numerics
    uint8_t least_scale = ENGINE_MAX_SCALE;
    uint8_t states = 0; // a bit for each that occurs
    bool has_wide = false;

    bool has(EngineState state) const { return states >> state & 1; }
};

struct Summarise {
    uint8_t type;

    GPUEXT_SHARED Summary operator()(const Value &value) const {
        const auto states = static_cast<uint8_t>(1U << value.state);
        if (!value.present() || is_string(type))
            return {UINT64_MAX, 0, 0, ENGINE_MAX_SCALE, states, false};
        const uint64_t word = sortable(value, type);
        const auto scale = static_cast<uint8_t>(type == ENGINE_NUMERIC ? Numeric::unpack(value.integer).scale : 0);
        return {word, word, scale, scale, states, value.size > 0};
    }
};

struct Combine {
    GPUEXT_SHARED Summary operator()(const Summary &a, const Summary &b) const {
        return {min(a.lowest, b.lowest),
                max(a.highest, b.highest),
                max(a.scale, b.scale),
                min(a.least_scale, b.least_scale),
                static_cast<uint8_t>(a.states | b.states),
                a.has_wide || b.has_wide};
    }
};

Summary summarise(Stream &stream, const Buffer<Value> &values, uint8_t type) {
    return thrust::transform_reduce(policy(stream, values.size() * 4), values.data(), values.end(), Summarise{type},
                                    Summary{}, Combine{});
}

// Can the digits of narrow numerics all be given one scale?  The summary has their words.
bool fit_one_scale(const Summary &summary) {
    const auto fits = [&](uint64_t word) {
        const Int128 digits =
            Numeric{Numeric::unpack(from_sortable(word, ENGINE_NUMERIC).integer).digits, summary.least_scale}.digits_at(
                summary.scale);
        return digits == static_cast<int64_t>(digits);
    };
    return fits(summary.lowest) && fits(summary.highest);
}

void rescale(Stream &stream, Buffer<Value> &numerics, int scale) {
    Value *values = numerics.data();
    for_each_index(stream, numerics.size(), 4, [=] GPUEXT_SHARED(uint32_t i) {
        if (values[i].present())
            values[i].integer = static_cast<int64_t>(Numeric::unpack(values[i].integer).digits_at(scale));
    });
}

void replace_by_ranks(Stream &stream, Buffer<Value> &strings, const uint32_t *ranks) {
    Value *values = strings.data();
    for_each_index(stream, strings.size(), 4, [=] GPUEXT_SHARED(uint32_t i) {
        if (values[i].present())
            values[i] = Value::of_integer(ranks[i]);
    });
}

void rank_numerics(Stream &stream, Buffer<Value> &numerics) {
    const Buffer<WideBytes> bytes = as_ordered_bytes(stream, numerics);
    replace_by_ranks(stream, numerics, rank_by_bytes(stream, numerics).ranks.data());
}

KeyPart null_part(Stream &stream, const Buffer<Value> &keys, bool nulls_first) {
    const Value *values = keys.data();
    return {tabulate<uint64_t>(stream, keys.size(), 1,
                               [=] GPUEXT_SHARED(uint32_t i) { return values[i].is_null() != nulls_first; }),
            1};
}

KeyPart value_part(Stream &stream, const Buffer<Value> &keys, uint8_t type, const Summary &summary, bool descending) {
    const Value *values = keys.data();
    return {tabulate<uint64_t>(stream, keys.size(), 2,
                               [=] GPUEXT_SHARED(uint32_t i) -> uint64_t {
                                   if (!values[i].present())
                                       return 0;
                                   const uint64_t word = sortable(values[i], type);
                                   return descending ? summary.highest - word : word - summary.lowest;
                               }),
            bit_width(summary.highest - summary.lowest)};
}

// For each place in the order, the first place with the same parts.
Numbers run_starts(Stream &stream, const PartsView &view, const Numbers &order) {
    const uint32_t *rows = order.data();
    Numbers starts = tabulate<uint32_t>(stream, order.size(), size_t{8} * view.count, [=] GPUEXT_SHARED(uint32_t i) {
        return i > 0 && view.differ(rows[i - 1], rows[i]) ? i : 0;
    });
    running_max(stream, starts);
    return starts;
}

Flags within_rank(Stream &stream, const Numbers &group_starts, const Numbers &rank_starts, uint64_t per_group) {
    const uint32_t *group = group_starts.data();
    const uint32_t *rank = rank_starts.data();
    return tabulate<uint8_t>(stream, group_starts.size(), 1,
                             [=] GPUEXT_SHARED(uint32_t i) { return (rank ? rank[i] : i) - group[i] < per_group; });
}

// A fuzzy join gives its pairs in this order.
KeyPart left_row_part(Stream &stream, const Rows &rows) {
    const uint32_t *left = rows.slots[Rows::kLeft].data();
    return {tabulate<uint64_t>(stream, rows.count, 1, [=] GPUEXT_SHARED(uint32_t i) { return left[i]; }),
            max(bit_width(read_back(stream, left + rows.count - 1)), 1)};
}

// rank(values) replaces strings by ranks, and says whether those are to be reversed.
template <typename Rank>
std::vector<KeyPart> parts_of(Stream &stream, Buffer<Value> values, uint8_t type, const EngineKey &order, Rank rank) {
    bool descending = order.descending;
    Summary summary = summarise(stream, values, type);
    if (!summary.has(ENGINE_PRESENT))
        return {};
    if (is_string(type) || type == ENGINE_NUMERIC) {
        if (is_string(type))
            descending = rank(values);
        else if (!summary.has_wide && fit_one_scale(summary))
            rescale(stream, values, summary.scale);
        else
            rank_numerics(stream, values);
        type = ENGINE_INT64;
        summary = summarise(stream, values, type);
    }

    std::vector<KeyPart> parts;
    if (summary.has(ENGINE_NULL))
        parts.push_back(null_part(stream, values, order.nulls_first));
    if (summary.lowest < summary.highest)
        parts.push_back(value_part(stream, values, type, summary, descending));
    return parts;
}

// A column of a much smaller input has its strings ranked once, and not for each row that a join has made of them.
std::optional<Buffer<Value>> ranks_in_input(Context &context, int index, const EngineKey &order, const Rows &rows) {
    constexpr uint64_t kLeastRepeats = 4;
    const EngineProgram &program = context.op(index).program;
    const EngineNode &node = program.nodes[order.node];
    if (order.collation || node.op != ENGINE_OP_COLUMN || !is_string(node.type))
        return std::nullopt;
    const EngineField field = program.columns[node.args[0]];
    const Input &input = context.inputs[field.input];
    if (input.rows == 0 || input.rows * kLeastRepeats > rows.count || context.may_be_undecided(field))
        return std::nullopt;

    Stream &stream = context.stream;
    Buffer<Value> all = load_values(stream, context.view(input.rows_from(stream, 0, input.rows), field), input.rows);
    replace_by_ranks(stream, all, rank_by_bytes(stream, all).ranks.data());
    const Value *ranks = all.data();
    const FieldView column = context.view(rows, field);
    const InputView numbers = input.view();
    return tabulate<Value>(stream, rows.count, 8, [=] GPUEXT_SHARED(uint32_t i) {
        return column.position(i) == kNoPosition ? Value::null() : ranks[numbers.number(column.position(i))];
    });
}

} // namespace

DecidedValues decide_key(Context &context, int index, const Rows &rows, int node, uint32_t collation) {
    DecidedValues decided = decide_node(context, index, rows, node);
    if (decided.has_odd && collation)
        throw Failure(ENGINE_DECLINED, "a string that a device cannot hold is to be collated");
    return decided;
}

bool rank_strings(Context &context, int index, const EngineKey &order, const EngineCollation &collation,
                  const Rows &rows, Buffer<Value> &values) {
    Stream &stream = context.stream;
    const EngineOperator &op = context.op(index);
    if (!collation.collation) {
        replace_by_ranks(stream, values, rank_by_bytes(stream, values).ranks.data());
        return order.descending;
    }

    const EngineField field = op.program.columns[op.program.nodes[order.node].args[0]];
    if (rank_by_column(context, index, field, collation.collation, rows, values))
        return order.descending;
    context.counters[index].built++;
    replace_by_ranks(stream, values, rank_by_host(context, index, rows, field, collation).data());
    return false;
}

std::vector<KeyPart> key_parts(Context &context, int index, const EngineKey &order, const Rows &rows, uint64_t top) {
    const EngineOperator &op = context.op(index);
    if (std::optional<Buffer<Value>> ranks = ranks_in_input(context, index, order, rows))
        return parts_of(context.stream, std::move(*ranks), ENGINE_INT64, order, [](Buffer<Value> &) { return false; });

    // A null stands in as an empty string, and may take one place of the top.
    const EngineCollation collation{order.collation, order.descending,
                                    top > 0 && top < rows.count ? static_cast<uint32_t>(top) + 1 : 0};
    DecidedValues decided = decide_key(context, index, rows, order.node, order.collation);
    return parts_of(
        context.stream, std::move(decided.values), op.program.nodes[order.node].type, order,
        [&](Buffer<Value> &strings) { return rank_strings(context, index, order, collation, rows, strings); });
}

std::vector<KeyPart> plain_parts(Stream &stream, Buffer<Value> values, uint8_t type) {
    return parts_of(stream, std::move(values), type, {}, [&](Buffer<Value> &strings) {
        replace_by_ranks(stream, strings, rank_by_bytes(stream, strings).ranks.data());
        return false;
    });
}

KeyParts all_key_parts(Context &context, int index, const Rows &rows) {
    const EngineOperator &op = context.op(index);
    KeyParts keys;
    if (op.kind == ENGINE_OPERATOR_JOIN || (op.kind == ENGINE_OPERATOR_SORT && op.sort.by_left_row)) {
        keys.parts.push_back(left_row_part(context.stream, rows));
        keys.before[0] = 1;
    }
    for (int key = 0; key < op.order.nkeys; ++key) {
        check_interrupt(context.stream);
        for (KeyPart &part : key_parts(context, index, op.order.keys[key], rows, key == 0 ? top_of(op) : 0))
            keys.parts.push_back(std::move(part));
        keys.before.push_back(keys.parts.size());
    }
    return keys;
}

Flags find_heads(Stream &stream, const PartsView &view, const Numbers &order) {
    const uint32_t *rows = order.data();
    return tabulate<uint8_t>(stream, order.size(), size_t{8} * view.count + 1,
                             [=] GPUEXT_SHARED(uint32_t i) { return i == 0 || view.differ(rows[i - 1], rows[i]); });
}

Words number_runs(Stream &stream, const Flags &flags) {
    const uint8_t *heads = flags.data();
    Words groups = tabulate<uint64_t>(stream, flags.size(), 1, [=] GPUEXT_SHARED(uint32_t i) { return heads[i]; });
    running_sum(stream, groups);
    return groups;
}

Numbers first_of_groups(Stream &stream, const KeyParts &keys, const Numbers &order, int group_keys, int rank_keys,
                        uint64_t count) {
    const auto starts = [&](int leading) { return run_starts(stream, keys.leading(leading), order); };
    const Flags kept = within_rank(stream, starts(group_keys), rank_keys ? starts(rank_keys) : Numbers(), count);
    return gather(stream, order, select(stream, kept, 1));
}

Numbers sorted_order(Stream &stream, const std::vector<KeyPart> &parts, uint32_t count) {
    Numbers order = sequence(stream, count);
    for (size_t end = parts.size(), first = end; end > 0; end = first) {
        int bits = 0;
        while (first > 0 && bits + parts[first - 1].bits <= kWordBits)
            bits += parts[--first].bits;
        const PartsView view(parts, first, end);
        const uint32_t *rows = order.data();
        Words words = tabulate<uint64_t>(stream, count, size_t{4} * view.count,
                                         [=] GPUEXT_SHARED(uint32_t i) { return view.packed(rows[i]); });
        check_interrupt(stream);
        radix_sort(stream, words, &order, 0, bits);
    }
    return order;
}

} // namespace GPUEXT_DEVICE
