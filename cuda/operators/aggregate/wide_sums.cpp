// A segmented reduction, in which a sum has the two parts of its result from the start.
#include "operators/aggregate/wide_sums.hpp"

#include <thrust/functional.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/reduce.h>

#include "expr/wide.hpp"
#include "runtime/policy.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Ten times such a high part, and as much again, does not overflow.
GPUEXT_SHARED bool is_moderate(Int128 high) {
    constexpr auto kLimit = static_cast<Int128>(kWideLimit / 100);
    return high > -kLimit && high < kLimit;
}

GPUEXT_SHARED void carry(WideSum &sum) {
    sum.high += sum.low / ENGINE_SUM_UNIT;
    sum.low %= ENGINE_SUM_UNIT;
}

struct Start {
    const uint32_t *order;
    const Value *values;

    GPUEXT_SHARED WideSum operator()(uint32_t place) const {
        const Value value = values[order[place]];
        if (!value.present())
            return {};
        const Wide number = Wide::of(value);
        const Int128 high = number.digits < ENGINE_SUM_UNIT ? 0 : number.signed_digits() / ENGINE_SUM_UNIT;
        return {high, static_cast<int64_t>(number.signed_digits() - high * ENGINE_SUM_UNIT), number.scale,
                static_cast<uint8_t>(1U << number.rank()), number.kind == Wide::kUndecided};
    }
};

struct Merge {
    GPUEXT_SHARED WideSum operator()(const WideSum &a, const WideSum &b) const {
        WideSum sum = a.scale < b.scale ? a : b;
        const WideSum &finer = a.scale < b.scale ? b : a;
        for (; sum.scale < finer.scale && is_moderate(sum.high); ++sum.scale) {
            sum.high *= 10;
            sum.low *= 10;
            carry(sum);
        }
        sum.kinds = a.kinds | b.kinds;
        sum.is_undecided = a.is_undecided || b.is_undecided || !is_moderate(sum.high) || !is_moderate(finer.high);
        sum.high = sum.is_undecided ? 0 : sum.high + finer.high;
        sum.low += finer.low;
        carry(sum);
        return sum;
    }
};

// The high part has a NaN or an infinity.
GPUEXT_SHARED Wide part_of(const WideSum &sum, bool is_high) {
    const auto has = [&](EngineWideKind kind) { return (sum.kinds >> kind & 1) != 0; };
    if (!has(ENGINE_NAN) && !has(ENGINE_INFINITY) && !has(ENGINE_MINUS_INFINITY))
        return sum.is_undecided ? Wide{} : Wide::of(is_high ? sum.high : Int128{sum.low}, sum.scale);
    if (!is_high)
        return Wide::of(Int128{0}, 0);
    const bool is_nan = has(ENGINE_NAN) || (has(ENGINE_INFINITY) && has(ENGINE_MINUS_INFINITY));
    return Wide::special(is_nan ? Wide::kNaN : Wide::kInfinite, !is_nan && has(ENGINE_MINUS_INFINITY));
}

} // namespace

Buffer<WideSum> sum_wide(Stream &stream, const Grouping &grouping, const Value *numerics) {
    Buffer<WideSum> sums(stream, grouping.count);
    const auto starts =
        thrust::make_transform_iterator(thrust::counting_iterator<uint32_t>(0), Start{grouping.order, numerics});
    thrust::reduce_by_key(serial_policy(stream), grouping.groups, grouping.groups + grouping.places, starts,
                          thrust::make_discard_iterator(), sums.data(), thrust::equal_to<uint64_t>(), Merge{});
    return sums;
}

MadeColumn finish_wide_sums(Stream &stream, const Buffer<WideSum> &sums, uint8_t kind) {
    const Buffer<WideBytes> bytes(stream, sums.size());
    const Flags failure = filled(stream, 1, 0);
    const WideSum *sum = sums.data();
    WideBytes *room = bytes.data();
    uint8_t *has_failed = failure.data();
    const Buffer<Value> parts = tabulate<Value>(stream, sums.size(), 256, [=] GPUEXT_SHARED(uint32_t i) {
        const Value part =
            sum[i].kinds ? part_of(sum[i], kind == ENGINE_AGGREGATE_SUM_HIGH).value(room[i]) : Value::null();
        if (part.is_undecided())
            raise_flag(has_failed);
        return part;
    });
    if (read_back(stream, has_failed))
        throw Failure(ENGINE_DECLINED, "a sum has too many digits for a device");
    return make_wide_column(stream, parts);
}

} // namespace GPUEXT_DEVICE
