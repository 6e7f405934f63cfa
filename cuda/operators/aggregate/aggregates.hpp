// Reduces runs of values to aggregates.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// What is known of some consecutive values of one group.
struct Partial {
    Int128 number;  // an exact sum's digits, or else a value's word
    uint64_t count; // of values that are not null
    uint8_t scale;
    bool undecided;
};

GPUEXT_SHARED inline Value value_in(const Partial &partial) {
    return Value::of_integer(static_cast<int64_t>(partial.number));
}

GPUEXT_SHARED inline Value result_of(const Partial &partial, uint8_t kind) {
    if (partial.undecided)
        return Value::undecided();
    if (engine_aggregate_is(kind, ENGINE_COUNTING))
        return Value::of_integer(static_cast<int64_t>(partial.count));
    if (partial.count == 0)
        return Value::null();
    if (kind != ENGINE_AGGREGATE_SUM_HIGH && kind != ENGINE_AGGREGATE_SUM_LOW)
        return value_in(partial);

    // Dividing 128 bits is slow, and few sums need it.
    const bool is_small = partial.number > -ENGINE_SUM_UNIT && partial.number < ENGINE_SUM_UNIT;
    const Int128 high = is_small ? 0 : partial.number / ENGINE_SUM_UNIT;
    return numeric_value(
        {kind == ENGINE_AGGREGATE_SUM_HIGH ? high : partial.number - high * ENGINE_SUM_UNIT, partial.scale});
}

template <typename Result> struct StoreResult {
    Result result;
    uint8_t *states;
    void *values;
    uint8_t type;

    GPUEXT_SHARED void operator()(uint32_t group) const {
        const Value value = result(group);
        states[group] = value.state;
        store_value(values, group, type, value);
    }
};

// The column of result(group), for any type but a string.
template <typename Result>
MadeColumn column_of(Stream &stream, uint32_t groups, uint8_t type, size_t weight, Result result) {
    MadeColumn column{{stream, groups}, {stream, groups}, {}, {}};
    for_each_index(stream, groups, weight,
                   StoreResult<Result>{result, column.states.data(), column.values.data(), type});
    return column;
}

// Groups of rows that lie together in some order.
struct Grouping {
    const uint32_t *order;  // the row at each place
    const uint64_t *groups; // the group at each place, counted from 1
    const uint32_t *starts; // each group's first place
    uint32_t places;
    uint32_t count;

    GPUEXT_SHARED uint32_t end_of(uint32_t group) const { return group + 1 < count ? starts[group + 1] : places; }
};

struct GroupEnds {
    Grouping grouping;
    GPUEXT_SHARED uint32_t operator()(uint32_t group) const { return grouping.end_of(group); }
};

// Without values, it counts rows.  With "counted", only the places that have the flag.
Buffer<Partial> reduce_groups(Stream &stream, const Grouping &grouping, uint8_t kind, const Value *values, uint8_t type,
                              const uint8_t *counted);

MadeColumn finish_groups(Stream &stream, const Buffer<Partial> &partials, uint8_t kind, uint8_t type);

// Each group's value in the row that has its least or greatest key.
Buffer<Value> pick_extremes(Stream &stream, const Grouping &grouping, uint8_t kind, const Buffer<Value> &keys,
                            uint8_t key_type, const Buffer<Value> &values);

} // namespace GPUEXT_DEVICE
