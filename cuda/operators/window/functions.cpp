// A rank is arithmetic on a row's runs.  A value is that of another row, and an aggregate is over the row's frame.
#include "operators/window/functions.hpp"

#include "operators/aggregate/aggregates.hpp"
#include "operators/aggregate/prefix_sums.hpp"
#include "operators/sort/sort_keys.hpp"

namespace GPUEXT_DEVICE {
namespace {

struct Rank {
    RunsView partitions;
    RunsView peers;
    Value tiles;
    uint8_t kind;

    // The first tiles have a row more than the others.
    GPUEXT_SHARED Value tile_of(int64_t place, int64_t rows) const {
        const int64_t size = rows / tiles.integer;
        const int64_t larger = rows % tiles.integer;
        return Value::of_integer(1 + (place < larger * (size + 1) ? place / (size + 1) : (place - larger) / size));
    }

    GPUEXT_SHARED Value operator()(uint32_t row) const {
        const auto [first, end] = partitions.around(row);
        switch (kind) {
        case ENGINE_AGGREGATE_RANK:
            return Value::of_integer(peers.around(row).first - first + 1);
        case ENGINE_AGGREGATE_DENSE_RANK:
            return Value::of_integer(peers.run_of(row) - peers.run_of(first) + 1);
        case ENGINE_AGGREGATE_PERCENT_RANK:
            return Value::of_real(static_cast<double>(peers.around(row).first - first) / max(end - first - 1, 1U));
        case ENGINE_AGGREGATE_CUME_DIST:
            return Value::of_real(static_cast<double>(peers.around(row).end - first) / (end - first));
        case ENGINE_AGGREGATE_NTILE:
            return tiles.present() ? tile_of(row - first, end - first) : tiles;
        default:
            return Value::of_integer(row - first + 1);
        }
    }
};

struct Navigate {
    RunsView partitions;
    Frames frames;
    const Value *values;
    const Value *steps;
    uint8_t kind;

    // Counts from 0, and from the frame's end if it is negative.
    GPUEXT_SHARED int64_t in_frame(uint32_t row, int64_t place) const {
        for (int i = 0; i < frames.spans(); ++i) {
            const auto [first, end] = frames.span(row, place < 0 ? frames.spans() - 1 - i : i);
            if (place < 0 ? end > first : place < end - first)
                return place + (place < 0 ? end : first);
            place -= end - first;
        }
        return -1;
    }

    GPUEXT_SHARED Value operator()(uint32_t row) const {
        const Value step = steps ? steps[row] : Value::of_integer(1);
        if (!step.present())
            return step;
        const int64_t count = static_cast<int32_t>(step.integer);
        if (kind == ENGINE_AGGREGATE_NTH_VALUE ? count <= 0 : count == INT32_MIN)
            return Value::undecided();
        const int64_t other = kind == ENGINE_AGGREGATE_LAG         ? row - count
                              : kind == ENGINE_AGGREGATE_LEAD      ? row + count
                              : kind == ENGINE_AGGREGATE_NTH_VALUE ? in_frame(row, count - 1)
                                                                   : in_frame(row, -1);
        const auto [first, end] = partitions.around(row);
        return other < first || other >= end ? Value::null() : values ? values[other] : Value::of_integer(1);
    }
};

struct Count {
    const uint64_t *counts;
    GPUEXT_SHARED Value operator()(uint32_t row) const { return Value::of_integer(static_cast<int64_t>(counts[row])); }
};

// A stable sort ranks the values, so the greatest rank in a frame is the last of its extreme values.
Buffer<Value> pick_in_frames(Stream &stream, const Frames &frames, const Numbers &order, const Buffer<Value> &values) {
    const Words ranks(stream, values.size());
    const uint32_t *row = order.data();
    const Value *value = values.data();
    uint64_t *rank = ranks.data();
    for_each_index(stream, values.size(), 8,
                   [=] GPUEXT_SHARED(uint32_t i) { rank[row[i]] = value[row[i]].present() ? i + 1 : 0; });
    const Words greatest = combine_frames(stream, frames, ranks, Combining::Greatest);
    const uint64_t *best = greatest.data();
    return tabulate<Value>(stream, frames.count, 8,
                           [=] GPUEXT_SHARED(uint32_t i) { return best[i] ? value[row[best[i] - 1]] : Value::null(); });
}

// The bits that all have are those that none lacks.
Buffer<Value> combine_bits(Stream &stream, const Frames &frames, const Buffer<Value> &values, bool of_all) {
    const uint64_t flip = of_all ? UINT64_MAX : 0;
    const Value *value = values.data();
    const Words counts = count_in_frames(stream, frames, values);
    const Words unions = combine_frames(
        stream, frames,
        tabulate<uint64_t>(stream, values.size(), 1,
                           [=] GPUEXT_SHARED(uint32_t i) { return value[i].present() ? value[i].integer ^ flip : 0; }),
        Combining::Union);
    const uint64_t *count = counts.data();
    const uint64_t *bits = unions.data();
    return tabulate<Value>(stream, frames.count, 2, [=] GPUEXT_SHARED(uint32_t i) {
        return count[i] ? Value::of_integer(static_cast<int64_t>(bits[i] ^ flip)) : Value::null();
    });
}

class WindowFunction {
  public:
    WindowFunction(Context &context, int index, const Rows &rows, Partitions &partitions, int column)
        : context_(context), stream_(context.stream), index_(index), rows_(rows), partitions_(partitions),
          call_(context.op(index).window.functions[column]),
          result_(context.plan.inputs[context.op(index).window.input].column_types[column]) {}

    MadeColumn compute() {
        if (engine_aggregate_is(call_.kind, ENGINE_RANKING))
            return rank();
        if (call_.node != ENGINE_NONE)
            argument_ = decide_key(context_, index_, rows_, call_.node, call_.collation);
        return engine_aggregate_is(call_.kind, ENGINE_NAVIGATING) ? navigate() : aggregate(partitions_.frames());
    }

  private:
    MadeColumn rank() {
        const bool has_tiles = call_.kind == ENGINE_AGGREGATE_NTILE;
        const Value tiles = has_tiles ? decide_scalar(context_, index_, call_.parameter) : Value::null();
        if (tiles.present() && tiles.integer <= 0)
            throw Failure(ENGINE_DECLINED, "the argument of ntile is not positive");
        const RunsView peers =
            has_tiles || call_.kind == ENGINE_AGGREGATE_ROW_NUMBER ? RunsView{} : partitions_.peers();
        return column_of(stream_, rows_.count, result_, 8, Rank{partitions_.partitions(), peers, tiles, call_.kind});
    }

    MadeColumn navigate() {
        const bool has_frame = !engine_aggregate_is(call_.kind, ENGINE_FRAMELESS);
        const DecidedValues steps =
            call_.parameter != ENGINE_NONE ? decide_node(context_, index_, rows_, call_.parameter) : DecidedValues{};
        const Buffer<Value> values =
            tabulate<Value>(stream_, rows_.count, 8,
                            Navigate{partitions_.partitions(), has_frame ? partitions_.frames() : Frames{},
                                     argument_.values.data(), steps.values.data(), call_.kind});
        if (call_.parameter != ENGINE_NONE && undecided_in(stream_, values).size() > 0)
            throw Failure(ENGINE_DECLINED, "a window function's offset is out of range");
        return make_column(stream_, values, result_, argument_);
    }

    MadeColumn aggregate(const Frames &frames) {
        const Buffer<Value> &values = argument_.values;
        if (call_.kind == ENGINE_AGGREGATE_COUNT)
            return column_of(stream_, rows_.count, result_, 2, Count{count_in_frames(stream_, frames, values).data()});
        if (call_.kind == ENGINE_AGGREGATE_PRODUCTS)
            return sum_products(stream_, frames, values, decide_node(context_, index_, rows_, call_.parameter).values);
        if (engine_aggregate_is(call_.kind, ENGINE_BITWISE))
            return make_column(stream_, combine_bits(stream_, frames, values, call_.kind == ENGINE_AGGREGATE_BIT_AND),
                               result_);
        if (engine_aggregate_is(call_.kind, ENGINE_EXTREME)) {
            const EngineKey key{call_.collation, call_.node, call_.kind == ENGINE_AGGREGATE_MIN, false};
            const Numbers order = sorted_order(stream_, key_parts(context_, index_, key, rows_, 0), rows_.count);
            return make_column(stream_, pick_in_frames(stream_, frames, order, values), result_, argument_);
        }
        const uint8_t type = context_.op(index_).program.nodes[call_.node].type;
        return is_real(type) ? sum_reals(stream_, frames, values, call_.kind)
                             : sum_exactly(stream_, frames, values, type, result_);
    }

    Context &context_;
    Stream &stream_;
    const int index_;
    const Rows &rows_;
    Partitions &partitions_;
    const EngineAggregate &call_;
    const uint8_t result_;
    DecidedValues argument_;
};

} // namespace

MadeColumn compute_function(Context &context, int index, const Rows &rows, Partitions &partitions, int column) {
    return WindowFunction(context, index, rows, partitions, column).compute();
}

} // namespace GPUEXT_DEVICE
