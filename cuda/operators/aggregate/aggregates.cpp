// For grouping by sorting, one segmented reduction serves every aggregate but sums of floats.  It combines neighbours
// in registers and then in shared memory, so neither few groups nor many contend.
#include "operators/aggregate/aggregates.hpp"

#include <thrust/functional.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/reduce.h>

#include "operators/aggregate/float_sums.hpp"
#include "runtime/policy.hpp"

namespace GPUEXT_DEVICE {
namespace {

GPUEXT_SHARED bool is_sum(uint8_t kind) { return engine_aggregate_is(kind, ENGINE_SUMMING); }

// Such a sum can be given as its two parts, and ten times it does not overflow.
GPUEXT_SHARED bool is_moderate(Int128 digits) {
    const Int128 limit = Int128{ENGINE_MAX_DIGITS} * ENGINE_SUM_UNIT;
    return digits > -limit && digits < limit;
}

struct Start {
    const uint32_t *order;
    const Value *values;
    const uint8_t *counted;
    uint8_t kind;
    uint8_t type;

    GPUEXT_SHARED Partial operator()(uint32_t place) const {
        const Value value = values ? values[order[place]] : Value::of_integer(0);
        if (!value.present() || (counted && !counted[place]))
            return {0, 0, 0, value.is_undecided()};
        if (!is_sum(kind) || type != ENGINE_NUMERIC)
            return {value.integer, 1, 0, false};
        const Numeric number = Numeric::unpack(value.integer);
        return {number.digits, 1, static_cast<uint8_t>(number.scale), false};
    }
};

struct Merge {
    uint8_t kind;
    uint8_t type;

    GPUEXT_SHARED static Partial add_exactly(Partial a, Partial b) {
        if (a.scale < b.scale) {
            const Partial finer = b;
            b = a;
            a = finer;
        }
        for (; b.scale < a.scale && is_moderate(b.number); ++b.scale)
            b.number *= 10;
        a.number += b.number;
        a.undecided = b.scale < a.scale || !is_moderate(a.number);
        return a;
    }

    GPUEXT_SHARED Partial operator()(const Partial &a, const Partial &b) const {
        if (a.undecided || b.undecided)
            return {0, 0, 0, true};
        if (a.count == 0 || b.count == 0)
            return a.count ? a : b;
        Partial merged = b;
        if (is_sum(kind))
            merged = add_exactly(a, b);
        else if (engine_aggregate_is(kind, ENGINE_BITWISE))
            merged.number = kind == ENGINE_AGGREGATE_BIT_AND ? a.number & b.number : a.number | b.number;
        else if (engine_aggregate_is(kind, ENGINE_EXTREME) &&
                 satisfies(kind == ENGINE_AGGREGATE_MIN ? ENGINE_OP_LESS : ENGINE_OP_GREATER,
                           compare(value_in(a), value_in(b), type)))
            merged = a;
        merged.count = a.count + b.count;
        return merged;
    }
};

// Takes two rows.
struct PickRow {
    const Value *keys;
    uint8_t kind;
    uint8_t type;

    GPUEXT_SHARED uint32_t operator()(uint32_t a, uint32_t b) const {
        if (!keys[a].present() || !keys[b].present())
            return keys[b].present() ? b : a;
        return satisfies(kind == ENGINE_AGGREGATE_MIN ? ENGINE_OP_LESS : ENGINE_OP_GREATER,
                         compare(keys[a], keys[b], type))
                   ? a
                   : b;
    }
};

struct PartialResult {
    const Partial *partials;
    uint8_t kind;

    GPUEXT_SHARED Value operator()(uint32_t group) const { return result_of(partials[group], kind); }
};

} // namespace

Buffer<Partial> reduce_groups(Stream &stream, const Grouping &grouping, uint8_t kind, const Value *values, uint8_t type,
                              const uint8_t *counted) {
    if (is_sum(kind) && is_real(type) && grouping.places > 0)
        return sum_floats(stream, grouping, kind, values);
    Buffer<Partial> partials(stream, grouping.count);
    const auto starts = thrust::make_transform_iterator(thrust::counting_iterator<uint32_t>(0),
                                                        Start{grouping.order, values, counted, kind, type});
    if (grouping.places == 0)
        stream.fill(partials.data(), 0, partials.bytes());
    else
        thrust::reduce_by_key(serial_policy(stream), grouping.groups, grouping.groups + grouping.places, starts,
                              thrust::make_discard_iterator(), partials.data(), thrust::equal_to<uint64_t>(),
                              Merge{kind, type});
    return partials;
}

Buffer<Value> pick_extremes(Stream &stream, const Grouping &grouping, uint8_t kind, const Buffer<Value> &keys,
                            uint8_t key_type, const Buffer<Value> &values) {
    if (grouping.places == 0)
        return tabulate<Value>(stream, grouping.count, 1, [] GPUEXT_SHARED(uint32_t) { return Value::null(); });
    const Numbers rows(stream, grouping.count);
    thrust::reduce_by_key(serial_policy(stream), grouping.groups, grouping.groups + grouping.places, grouping.order,
                          thrust::make_discard_iterator(), rows.data(), thrust::equal_to<uint64_t>(),
                          PickRow{keys.data(), kind, key_type});
    return gather(stream, values, rows);
}

MadeColumn finish_groups(Stream &stream, const Buffer<Partial> &partials, uint8_t kind, uint8_t type) {
    return column_of(stream, partials.size(), type, 16, PartialResult{partials.data(), kind});
}

} // namespace GPUEXT_DEVICE
