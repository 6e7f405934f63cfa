// Percentiles, modes and concatenations, read off the sorted places of each group.
#include "operators/aggregate/ordered.hpp"

#include <cmath>

#include "plan/routine.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr size_t kSearchWeight = 64;

// PostgreSQL raises the error.
Value fraction_of(Context &context, int index, const EngineAggregate &aggregate) {
    const Value fraction = decide_scalar(context, index, aggregate.parameter);
    if (fraction.present() && !(fraction.real >= 0 && fraction.real <= 1))
        throw Failure(ENGINE_DECLINED, "a percentile is not between 0 and 1");
    return fraction;
}

Buffer<Value> find_percentiles(Stream &stream, const Grouping &grouping, const Value *values, const Value &fraction,
                               bool interpolates) {
    return tabulate<Value>(stream, grouping.count, kSearchWeight, [=] GPUEXT_SHARED(uint32_t group) {
        const uint32_t *rows = grouping.order + grouping.starts[group];
        const uint32_t count = find_owner([=](uint32_t place) { return uint32_t{values[rows[place]].is_null()}; }, 0,
                                          grouping.end_of(group) - grouping.starts[group], 0U);
        if (count == 0 || !fraction.present())
            return Value::null();
        if (!interpolates)
            return values[rows[max(static_cast<uint32_t>(ceil(fraction.real * count)), 1U) - 1]];
        const double place = fraction.real * (count - 1);
        const double low = values[rows[static_cast<uint32_t>(floor(place))]].real;
        const double high = values[rows[static_cast<uint32_t>(ceil(place))]].real;
        return Value::of_real(floor(place) == place ? low : low + (place - floor(place)) * (high - low));
    });
}

// A run's first row gets a key of its length and its place, which is greatest for the first of the longest runs.
Buffer<Value> find_modes(Stream &stream, const Grouping &grouping, const Flags &heads, const Buffer<Value> &values) {
    const uint8_t *head = heads.data();
    Numbers starts =
        tabulate<uint32_t>(stream, heads.size(), 1, [=] GPUEXT_SHARED(uint32_t i) { return head[i] ? i : 0; });
    running_max(stream, starts);
    const Buffer<Value> keys(stream, values.size());
    const uint32_t *start = starts.data();
    const Value *value = values.data();
    Value *key = keys.data();
    for_each_index(stream, grouping.places, 8, [=] GPUEXT_SHARED(uint32_t place) {
        const uint32_t row = grouping.order[place];
        const bool is_last = place + 1 == grouping.places || head[place + 1];
        const uint32_t first = grouping.order[start[place]];
        if (row != first)
            key[row] = Value::null();
        if (is_last)
            key[first] =
                value[row].present() ? Value::of_integer(int64_t{place - start[place]} << 32 | ~place) : Value::null();
    });
    return pick_extremes(stream, grouping, ENGINE_AGGREGATE_MAX, keys, ENGINE_INT64, values);
}

// Every value is written after its delimiter, and a group's string starts after the first of those.
MadeColumn concatenate_groups(Stream &stream, const Grouping &grouping, const Value *values, const Value *delimiters) {
    Words marks = tabulate<uint64_t>(stream, grouping.places, 4, [=] GPUEXT_SHARED(uint32_t place) {
        return uint64_t{values[grouping.order[place]].present()};
    });
    Words ends = tabulate<uint64_t>(stream, grouping.places, 8, [=] GPUEXT_SHARED(uint32_t place) {
        const uint32_t row = grouping.order[place];
        return values[row].present() ? uint64_t{values[row].size} + delimiters[row].size : 0;
    });
    running_sum(stream, marks);
    running_sum(stream, ends);
    const uint64_t size = read_back(stream, ends.end() - 1);
    if (size > UINT32_MAX)
        throw Failure(ENGINE_DECLINED, "a subquery or an aggregate has more than 4 GB of long strings");

    const Buffer<uint8_t> bytes(stream, size);
    uint8_t *text = bytes.data();
    const uint64_t *end = ends.data();
    const uint64_t *mark = marks.data();
    for_each_sliced(stream, grouping.places, 16 + size / grouping.places, [=] GPUEXT_SHARED(uint32_t place) {
        const Value value = values[grouping.order[place]];
        const Value delimiter = delimiters[grouping.order[place]];
        if (value.present() && delimiter.size > 0)
            memcpy(text + end[place] - value.size - delimiter.size, delimiter.bytes, delimiter.size);
        if (value.size > 0)
            memcpy(text + end[place] - value.size, value.bytes, value.size);
    });
    return make_strings(
        stream, tabulate<Value>(stream, grouping.count, kSearchWeight, [=] GPUEXT_SHARED(uint32_t group) {
            const uint32_t start = grouping.starts[group];
            const uint32_t stop = grouping.end_of(group);
            const uint32_t first =
                find_owner([=](uint32_t place) { return mark[place]; }, start, stop, start ? mark[start - 1] : 0);
            if (first == stop)
                return Value::null();
            const uint64_t begin = end[first] - values[grouping.order[first]].size;
            return Value::of_text(text + begin, end[stop - 1] - begin);
        }));
}

} // namespace

GroupOrder::GroupOrder(Stream &stream, std::vector<KeyPart> &of_groups, std::vector<KeyPart> more, uint32_t rows) {
    const size_t before = of_groups.size();
    std::move(more.begin(), more.end(), std::back_inserter(of_groups));
    order = sorted_order(stream, of_groups, rows);
    heads = find_heads(stream, {of_groups, 0, of_groups.size()}, order);
    of_groups.resize(before);
}

// Which of two equal numerics PostgreSQL keeps is up to its sort, and their scales would show in the result.
void drop_repeats(Stream &stream, const GroupOrder &sorted, uint8_t type, Buffer<Value> &values) {
    const Flags doubt = filled(stream, 1, 0);
    const uint32_t *row = sorted.order.data();
    const uint8_t *head = sorted.heads.data();
    uint8_t *has_doubt = doubt.data();
    Value *value = values.data();
    for_each_index(stream, type == ENGINE_NUMERIC ? values.size() : 0, 16, [=] GPUEXT_SHARED(uint32_t place) {
        if (!head[place] && value[row[place]].present() &&
            Wide::of(value[row[place]]).scale != Wide::of(value[row[place - 1]]).scale)
            raise_flag(has_doubt);
    });
    if (read_back(stream, has_doubt))
        throw Failure(ENGINE_DECLINED, "equal numerics of different scales are to be summed once");
    for_each_index(stream, values.size(), 4, [=] GPUEXT_SHARED(uint32_t place) {
        if (!head[place])
            value[row[place]] = Value::null();
    });
}

MadeColumn aggregate_in_order(Context &context, int index, const Rows &rows, const EngineAggregate &aggregate,
                              const Grouping &grouping, const Flags &heads, const DecidedValues &argument,
                              uint8_t type) {
    Stream &stream = context.stream;
    if (aggregate.kind == ENGINE_AGGREGATE_CONCATENATION)
        return concatenate_groups(stream, grouping, argument.values.data(),
                                  decide_node(context, index, rows, aggregate.parameter).values.data());
    return make_column(stream,
                       aggregate.kind == ENGINE_AGGREGATE_MODE
                           ? find_modes(stream, grouping, heads, argument.values)
                           : find_percentiles(stream, grouping, argument.values.data(),
                                              fraction_of(context, index, aggregate),
                                              aggregate.kind == ENGINE_AGGREGATE_PERCENTILE_CONT),
                       type, argument);
}

MadeColumn aggregate_nothing(Context &context, int index, const EngineAggregate &aggregate, uint8_t type) {
    if (aggregate.kind == ENGINE_AGGREGATE_PERCENTILE_CONT || aggregate.kind == ENGINE_AGGREGATE_PERCENTILE_DISC)
        fraction_of(context, index, aggregate);
    const Value null = Value::null();
    return make_column(context.stream, {context.stream, &null, 1}, type);
}

} // namespace GPUEXT_DEVICE
