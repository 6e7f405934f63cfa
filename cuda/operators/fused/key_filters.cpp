// Takes each left row to refer to one row of the right keys' input, as by a foreign key.
#include "operators/fused/key_filters.hpp"

#include <algorithm>

#include "fused/signature.hpp"
#include "operators/join/join_side.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A filter probes a second time for the rows that it keeps.  So it keeps at most this share of them, and of what any
// join before it does.
constexpr double kLargestShare = 0.25;

double matching_share(Context &context, int index) {
    const EngineJoin &join = context.op(index).join;
    if (join.indexed || engine_join_is(join.kind, ENGINE_KEEPS_LEFT) || !(context.sides[index] || join.harmless))
        return 1;
    const Context::Turn turn(context, index);
    const double rows = side_of(context, index).whole().end;
    const EngineField key = join.right_keys[0];
    double values = context.inputs[key.input].rows;
    if (const uint64_t span = context.facts(key).range.span();
        join.nkeys == 1 && span > 0 && is_integral(context.plan.inputs[key.input].column_types[key.column]))
        values = min(values, static_cast<double>(span));
    return rows > 0 ? rows / values : 1;
}

} // namespace

std::vector<KeyFilter> choose_key_filters(Context &context, const OperatorRun &run, const InputSet &given) {
    std::vector<KeyFilter> filters;
    double least_before = 1;
    uint8_t place = 0;
    for (const int index : run) {
        if (context.op(index).kind != ENGINE_OPERATOR_JOIN || place == kMaxKernelJoins)
            continue;
        const EngineJoin &join = context.op(index).join;
        const double share = matching_share(context, index);
        if (place > 0 && share <= least_before * kLargestShare &&
            std::all_of(join.left_keys, join.left_keys + join.nkeys, [&](EngineField key) { return given[key.input]; }))
            filters.push_back({index, place});
        least_before = min(least_before, share);
        ++place;
    }
    std::reverse(filters.begin(), filters.end());
    return filters;
}

} // namespace GPUEXT_DEVICE
