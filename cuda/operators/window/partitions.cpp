// Finds runs by comparing neighbours, and a frame's bounds by arithmetic or by bisection.
#include "operators/window/partitions.hpp"

#include "operators/sort/sort_keys.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr size_t kSearchWeight = 128;

// Values that compare() can take, even if numerics are wide.
struct Comparable {
    Comparable(Context &context, int index, const Rows &rows, int node)
        : decided(decide_node(context, index, rows, node)), type(context.op(index).program.nodes[node].type) {}

    bool may_be_wide() const { return decided.has_odd && type == ENGINE_NUMERIC; }

    void widen(Stream &stream) {
        bytes = as_ordered_bytes(stream, decided.values);
        type = ENGINE_BYTES;
    }

    DecidedValues decided;
    uint8_t type;
    Buffer<WideBytes> bytes;
};

void add_heads(Context &context, int index, const Rows &rows, int first_key, int end_key, Flags &heads) {
    for (int key = first_key; key < end_key; ++key) {
        Comparable keys(context, index, rows, context.op(index).order.keys[key].node);
        if (keys.may_be_wide())
            keys.widen(context.stream);
        const Value *value = keys.decided.values.data();
        const uint8_t type = keys.type;
        uint8_t *head = heads.data();
        for_each_index(context.stream, rows.count, 8, [=] GPUEXT_SHARED(uint32_t i) {
            head[i] = head[i] || value[i].state != value[i - 1].state ||
                      (value[i].present() && compare(value[i], value[i - 1], type) != 0);
        });
    }
}

// The rows, or the peer groups, from the current one to a bound.  No partition has more than 2^31.
int64_t steps_to(Context &context, int index, const EngineBound &bound) {
    if (!engine_has_offset(bound))
        return 0;
    const Value offset = decide_scalar(context, index, bound.node);
    if (!offset.present() || offset.integer < 0)
        throw Failure(ENGINE_DECLINED, "a frame's offset is null or negative");
    return min<int64_t>(offset.integer, UINT32_MAX) * (bound.kind == ENGINE_PRECEDING ? -1 : 1);
}

GPUEXT_SHARED uint32_t within(Span span, int64_t place) {
    return min<int64_t>(max<int64_t>(place, span.first), span.end);
}

Numbers bound_of_partitions(Stream &stream, RunsView partitions, bool is_end) {
    return tabulate<uint32_t>(stream, partitions.rows, 2, [=] GPUEXT_SHARED(uint32_t i) {
        return is_end ? partitions.around(i).end : partitions.around(i).first;
    });
}

Numbers bound_by_rows(Stream &stream, RunsView partitions, int64_t steps) {
    return tabulate<uint32_t>(stream, partitions.rows, 4,
                              [=] GPUEXT_SHARED(uint32_t i) { return within(partitions.around(i), i + steps); });
}

Numbers bound_by_groups(Stream &stream, RunsView partitions, RunsView peers, int64_t steps) {
    return tabulate<uint32_t>(stream, partitions.rows, 8, [=] GPUEXT_SHARED(uint32_t i) {
        return within(partitions.around(i), peers.start_of(within({0, peers.runs}, peers.run_of(i) + steps)));
    });
}

// Adding months does not keep the order of times.  PostgreSQL then moves a bound only forward.
Numbers bound_by_range(Context &context, int index, const Rows &rows, RunsView partitions, int node, bool is_end) {
    const EngineOperator &op = context.op(index);
    const EngineKey order = op.order.keys[op.order.group_keys];
    Comparable measures(context, index, rows, op.window.frame.measure);
    Comparable limits(context, index, rows, node);
    if (measures.may_be_wide() || limits.may_be_wide()) {
        measures.widen(context.stream);
        limits.widen(context.stream);
    }
    const Value *measure = measures.decided.values.data();
    const Value *limit = limits.decided.values.data();
    const uint8_t type = measures.type;
    Numbers bounds = tabulate<uint32_t>(context.stream, rows.count, kSearchWeight, [=] GPUEXT_SHARED(uint32_t i) {
        const auto is_past = [=](uint32_t other) -> uint32_t {
            const int nulls = int{measure[other].is_null()} - int{limit[i].is_null()};
            const int sign = nulls != 0 || limit[i].is_null()
                                 ? (order.nulls_first ? -nulls : nulls)
                                 : compare(measure[other], limit[i], type) * (order.descending ? -1 : 1);
            return sign >= int{is_end};
        };
        return find_owner(is_past, partitions.around(i).first, partitions.around(i).end, 0U);
    });
    running_max(context.stream, bounds);
    return bounds;
}

Buffer<Span> find_holes(Stream &stream, RunsView peers, uint32_t rows) {
    return tabulate<Span>(stream, rows, 2, [=] GPUEXT_SHARED(uint32_t i) {
        return peers.rows > 0 ? peers.around(i) : Span{i, i + 1};
    });
}

} // namespace

Flags find_partitions(Context &context, int index, const Rows &rows) {
    Flags heads = filled(context.stream, rows.count, 0);
    context.stream.fill(heads.data(), 1, 1);
    add_heads(context, index, rows, 0, context.op(index).order.group_keys, heads);
    return heads;
}

Partitions::Runs::Runs(Stream &stream, const Flags &heads)
    : numbers(number_runs(stream, heads)), starts(select(stream, heads, 1)) {}

Partitions::Partitions(Context &context, int index, const Rows &rows, Flags heads)
    : context_(context), index_(index), rows_(rows), heads_(std::move(heads)), partitions_(context.stream, heads_) {}

RunsView Partitions::peers() {
    const EngineOrder &order = context_.op(index_).order;
    if (!peers_) {
        add_heads(context_, index_, rows_, order.group_keys, order.nkeys, heads_);
        peers_.emplace(context_.stream, heads_);
    }
    return peers_->view();
}

Numbers Partitions::find_bound(const EngineBound &bound, bool is_end) {
    Stream &stream = context_.stream;
    const uint8_t mode = context_.op(index_).window.frame.mode;
    if (bound.kind == ENGINE_UNBOUNDED)
        return bound_of_partitions(stream, partitions(), is_end);
    if (mode == ENGINE_BY_RANGE && engine_has_offset(bound))
        return bound_by_range(context_, index_, rows_, partitions(), bound.node, is_end);
    const int64_t steps = steps_to(context_, index_, bound) + is_end;
    return mode == ENGINE_BY_ROWS ? bound_by_rows(stream, partitions(), steps)
                                  : bound_by_groups(stream, partitions(), peers(), steps);
}

Frames Partitions::frames() {
    const EngineFrame &frame = context_.op(index_).window.frame;
    if (firsts_.size() == 0) {
        firsts_ = find_bound(frame.start, false);
        ends_ = find_bound(frame.end, true);
        if (frame.exclusion != ENGINE_EXCLUDE_NOTHING)
            holes_ =
                find_holes(context_.stream, frame.exclusion == ENGINE_EXCLUDE_ROW ? RunsView{} : peers(), rows_.count);
    }
    return {firsts_.data(), ends_.data(), rows_.count, holes_.data(), frame.exclusion == ENGINE_EXCLUDE_TIES};
}

void check_frame(Context &context, int index) {
    const EngineFrame &frame = context.op(index).window.frame;
    if (frame.is_valid != ENGINE_NONE && !decide_scalar(context, index, frame.is_valid).is(true))
        throw Failure(ENGINE_DECLINED, "a frame's offset is null, negative or infinite");
    if (frame.mode == ENGINE_BY_RANGE)
        return;
    steps_to(context, index, frame.start);
    steps_to(context, index, frame.end);
}

} // namespace GPUEXT_DEVICE
