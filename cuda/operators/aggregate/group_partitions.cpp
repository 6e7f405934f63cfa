// Splits the rows of a grouping by the hash of their keys, and puts the partitions' groups together.
#include "fused/join_table.hpp"
#include "operators/aggregate/group.hpp"
#include "operators/sort/sort_runs.hpp"
#include "plan/decided.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kMostPartitions = 256;

// The aggregates need about as much again as the sort.
constexpr uint32_t kMargin = 2;

void add_to_hashes(Stream &stream, const Buffer<Value> &keys, uint8_t type, Numbers &hashes) {
    const Value *key = keys.data();
    uint32_t *hash = hashes.data();
    for_each_index(stream, keys.size(), 16, [=] GPUEXT_SHARED(uint32_t i) {
        if (key[i].present())
            hash[i] = hash_key(hash[i], key[i], type);
    });
}

Flags partition_rows(Context &context, int index, const Rows &rows, uint32_t partitions) {
    Stream &stream = context.stream;
    const EngineOperator &op = context.op(index);
    Flags result(stream, rows.count, Lifetime::Bulk);
    for (uint32_t first = 0, count = 0; first < rows.count; first += count) {
        check_interrupt(stream);
        count = min(chunk_rows(), rows.count - first);
        const Rows chunk = rows.take(
            stream, tabulate<uint32_t>(stream, count, 1, [=] GPUEXT_SHARED(uint32_t i) { return first + i; }));
        Numbers hashes(stream, count);
        stream.fill(hashes.data(), 0, hashes.bytes());
        for (const EngineKey *key = op.order.keys; key < op.order.keys + op.order.group_keys; ++key)
            add_to_hashes(stream, decide_node(context, index, chunk, key->node).values,
                          op.program.nodes[key->node].type, hashes);
        const uint32_t *hash = hashes.data();
        uint8_t *partition = result.data() + first;
        for_each_index(stream, count, 1,
                       [=] GPUEXT_SHARED(uint32_t i) { partition[i] = uint64_t{hash[i]} * partitions >> 32; });
    }
    return result;
}

// Takes strings, or numerics of which some are wide.
MadeColumn join_bytes(Stream &stream, const std::vector<Input> &parts, uint32_t groups, uint8_t type) {
    Buffer<Value> strings(stream, groups, Lifetime::Bulk);
    uint32_t done = 0;
    for (const Input &part : parts) {
        const Rows rows = part.rows_from(stream, 0, part.rows);
        const FieldView field{rows.slots[0].data(), part.column(0), nullptr, type};
        paste(stream, strings, done, load_wide_values(stream, field, part.rows).data(), part.rows);
        done += part.rows;
    }
    return is_string(type) ? make_strings(stream, strings) : make_wide_column(stream, strings);
}

MadeColumn join_values(Stream &stream, std::vector<Groups> &parts, uint32_t column, uint32_t groups, uint8_t type) {
    const size_t width = engine_type_width(static_cast<EngineType>(type));
    MadeColumn whole{{stream, groups, Lifetime::Bulk}, {stream, groups, Lifetime::Bulk}, {}, {}};
    uint32_t done = 0;
    for (Groups &part : parts) {
        const MadeColumn from = std::move(part.columns[column]);
        paste(stream, whole.states, done, from.states.data(), part.rows.count);
        stream.copy(reinterpret_cast<uint8_t *>(whole.values.data()) + done * width, from.values.data(),
                    part.rows.count * width);
        done += part.rows.count;
    }
    return whole;
}

Groups join_groups(Stream &stream, const EngineInput &schema, std::vector<Groups> parts) {
    Groups all;
    uint32_t groups = 0;
    for (const Groups &part : parts) {
        groups += part.rows.count;
        all.has_odd |= part.has_odd;
    }
    for (uint32_t column = 0; column < schema.ncolumns; ++column) {
        uint8_t type = schema.column_types[column];
        const auto has_bytes = [&](const Groups &part) { return part.columns[column].text.size() > 0; };
        if (!is_string(type) && std::none_of(parts.begin(), parts.end(), has_bytes)) {
            all.columns.push_back(join_values(stream, parts, column, groups, type));
            continue;
        }
        std::vector<Input> inputs;
        for (Groups &part : parts) {
            std::vector<MadeColumn> one;
            one.push_back(std::move(part.columns[column]));
            inputs.emplace_back(stream, 0, EngineInput{&type, nullptr, 1, 0, ENGINE_INPUT_MADE},
                                MadeTable{part.rows.count, std::move(one)});
        }
        all.columns.push_back(join_bytes(stream, inputs, groups, type));
    }
    std::vector<Rows> rows;
    rows.reserve(parts.size());
    for (Groups &part : parts)
        rows.push_back(std::move(part.rows));
    all.rows = concatenate(stream, std::move(rows));
    return all;
}

} // namespace

Groups group_in_partitions(Context &context, int index, Rows rows) {
    Stream &stream = context.stream;
    const EngineOperator &op = context.op(index);
    const uint32_t count = min(divide_up(rows.count, sortable_rows(context, index, rows) / kMargin), kMostPartitions);
    context.counters[index].kernel = ENGINE_KERNEL_SORTED;
    if (count < 2 || op.order.group_keys == 0)
        return group_by_sorting(context, index, rows);

    const Flags partitions = partition_rows(context, index, rows, count);
    std::vector<Groups> parts;
    for (uint32_t partition = 0; partition < count; ++partition)
        if (const Numbers which = select_few(stream, partitions, partition); which.size() > 0)
            parts.emplace_back(group_by_sorting(context, index, rows.take(stream, which))).rows.park(stream);
    context.counters[index].parts += count;
    rows = {};
    return join_groups(stream, context.plan.inputs[op.group.input], std::move(parts));
}

} // namespace GPUEXT_DEVICE
