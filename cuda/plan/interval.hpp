// What is known of a value when its operands are known only roughly.
//
// Ends are rounded outwards, so they hold whatever type PostgreSQL computes in.  An infinite end
// is an unknown one, and the upper includes NaN.  Truth values are 0 and 1.
#pragma once

#include "expr/expression.hpp"

namespace GPUEXT_DEVICE {

constexpr double kEndless = __builtin_huge_val();

struct Interval {
    double lowest; // of the values that are not null
    double highest;
    bool may_be_null;

    GPUEXT_SHARED static Interval any(bool may_be_null = true) { return {-kEndless, kEndless, may_be_null}; }
    GPUEXT_SHARED static Interval null() { return {kEndless, -kEndless, true}; }
    GPUEXT_SHARED static Interval nothing() { return {kEndless, -kEndless, false}; }
    GPUEXT_SHARED static Interval truth(bool may_fail, bool may_hold, bool may_be_null) {
        return {may_fail ? 0.0 : 1.0, may_hold ? 1.0 : 0.0, may_be_null};
    }

    // From ends that were computed as doubles.
    GPUEXT_SHARED static Interval of(double lowest, double highest, uint8_t type, bool may_be_null) {
        constexpr double kLargest = 1e15;
        if (!(lowest >= -kLargest && highest <= kLargest))
            return any(may_be_null);
        const double error = is_integral(type) ? 0 : type == ENGINE_FLOAT32 ? 1e-6 : 1e-13;
        const double tiny = is_integral(type) ? 0 : 1e-30;
        return {lowest - fabs(lowest) * error - tiny, highest + fabs(highest) * error + tiny, may_be_null};
    }

    GPUEXT_SHARED static Interval of(const Value &value, uint8_t type) {
        if (!value.present() || is_string(type))
            return value.is_null() ? null() : any(value.is_undecided());
        const double number = is_real(type) ? value.real : static_cast<double>(value.integer);
        if (type != ENGINE_NUMERIC)
            return of(number, number, type, false);
        const Numeric numeric = Numeric::unpack(value.integer);
        auto scaled = static_cast<double>(numeric.digits);
        for (int i = 0; i < numeric.scale; ++i)
            scaled /= 10;
        return of(scaled, scaled, type, false);
    }

    GPUEXT_SHARED bool has_values() const { return lowest <= highest; }
    GPUEXT_SHARED bool is_bounded() const { return lowest > -kEndless && highest < kEndless; }
    GPUEXT_SHARED bool may_hold() const { return has_values() && highest > 0; }
    GPUEXT_SHARED bool may_fail() const { return has_values() && lowest < 1; }

    GPUEXT_SHARED Interval only_if(bool condition) const { return condition ? *this : nothing(); }
    GPUEXT_SHARED Interval with_null(bool condition) const { return {lowest, highest, condition}; }
    GPUEXT_SHARED Interval hull(const Interval &other) const {
        if (!has_values() || !other.has_values())
            return (has_values() ? *this : other).with_null(may_be_null || other.may_be_null);
        return {min(lowest, other.lowest), max(highest, other.highest), may_be_null || other.may_be_null};
    }
};

GPUEXT_SHARED inline Interval compared(uint8_t op, const Interval &a, const Interval &b, bool may_be_null) {
    const bool below = a.lowest < b.highest;
    const bool above = a.highest > b.lowest;
    const bool equal = a.lowest <= b.highest && a.highest >= b.lowest;
    const auto may_give = [&](bool truth) {
        return (below && satisfies(op, -1) == truth) || (equal && satisfies(op, 0) == truth) ||
               (above && satisfies(op, 1) == truth);
    };
    return Interval::truth(may_give(false), may_give(true), may_be_null);
}

// Each of the four is extreme at a corner.
GPUEXT_SHARED inline Interval calculated(const Operation &node, const Interval &a, const Interval &b,
                                         bool may_be_null) {
    if (!a.is_bounded() || !b.is_bounded() || (node.op == ENGINE_OP_DIVIDE && b.lowest <= 0 && b.highest >= 0))
        return Interval::any(may_be_null);
    double lowest = kEndless;
    double highest = -kEndless;
    for (int corner = 0; corner < 4; ++corner) {
        const double x = corner & 1 ? a.highest : a.lowest;
        const double y = corner & 2 ? b.highest : b.lowest;
        const double result = node.op == ENGINE_OP_ADD        ? x + y
                              : node.op == ENGINE_OP_SUBTRACT ? x - y
                              : node.op == ENGINE_OP_MULTIPLY ? x * y
                              : is_integral(node.type)        ? trunc(x / y)
                                                              : x / y;
        lowest = min(lowest, result);
        highest = max(highest, result);
    }
    return Interval::of(lowest, highest, node.type, may_be_null);
}

GPUEXT_SHARED inline Interval rounded(const Interval &a, double places, uint8_t type, bool may_be_null) {
    double scale = 1;
    for (int i = 0; i < places; ++i)
        scale *= 10;
    const Interval scaled = Interval::of(a.lowest * scale, a.highest * scale, ENGINE_FLOAT64, false);
    return Interval::of(floor(scaled.lowest) / scale, ceil(scaled.highest) / scale, type, may_be_null);
}

// Both pass over a null.
GPUEXT_SHARED inline Interval extreme(uint8_t op, const Interval &a, const Interval &b) {
    const Interval both = op == ENGINE_OP_GREATEST
                              ? Interval{max(a.lowest, b.lowest), max(a.highest, b.highest), false}
                              : Interval{min(a.lowest, b.lowest), min(a.highest, b.highest), false};
    return both.only_if(a.has_values() && b.has_values())
        .hull(a.only_if(b.may_be_null))
        .hull(b.only_if(a.may_be_null))
        .with_null(a.may_be_null && b.may_be_null);
}

GPUEXT_SHARED inline Interval apply_strict(const Operation &node, const Interval &a, const Interval &b) {
    const bool may_be_null = a.may_be_null || b.may_be_null;
    if (!a.has_values() || !b.has_values())
        return Interval::null();
    switch (node.op) {
    case ENGINE_OP_NOT:
        return Interval::truth(a.may_hold(), a.may_fail(), may_be_null);
    case ENGINE_OP_CAST:
        return is_integral(node.type) ? Interval::of(floor(a.lowest), ceil(a.highest), node.type, may_be_null)
                                      : Interval::of(a.lowest, a.highest, node.type, may_be_null);
    case ENGINE_OP_NEGATE:
        return Interval::of(-a.highest, -a.lowest, node.type, may_be_null);
    case ENGINE_OP_ABS:
        return {max(0.0, max(a.lowest, -a.highest)), max(a.highest, -a.lowest), may_be_null};
    case ENGINE_OP_UNLESS_NEAR_ZERO:
        return a.hull(Interval{-b.highest, b.highest, false}.only_if(a.lowest <= b.highest && a.highest >= -b.highest));
    case ENGINE_OP_ROUND:
    case ENGINE_OP_TRUNCATE:
    case ENGINE_OP_FLOOR:
    case ENGINE_OP_CEILING:
        return rounded(a, node.type == ENGINE_NUMERIC ? min<double>(b.lowest, ENGINE_MAX_SCALE) : 0, node.type,
                       may_be_null);
    case ENGINE_OP_ADD:
    case ENGINE_OP_SUBTRACT:
    case ENGINE_OP_MULTIPLY:
    case ENGINE_OP_DIVIDE:
        return calculated(node, a, b, may_be_null);
    default:
        return engine_op_is(node.op, ENGINE_COMPARISON) ? compared(node.op, a, b, may_be_null) : Interval::any();
    }
}

// Any node but a column, a scalar or a filter.  It says nothing of the errors that PostgreSQL might raise.
GPUEXT_SHARED inline Interval apply(const Operation &node, const Interval *known) {
    const Interval &a = known[node.args[0]];
    const Interval &b = !has_arg(node, 1) ? a : known[node.args[1]];
    switch (node.op) {
    case ENGINE_OP_AND:
        return Interval::truth(a.may_fail() || b.may_fail(), a.may_hold() && b.may_hold(),
                               a.may_be_null || b.may_be_null);
    case ENGINE_OP_OR:
        return Interval::truth(a.may_fail() && b.may_fail(), a.may_hold() || b.may_hold(),
                               a.may_be_null || b.may_be_null);
    case ENGINE_OP_GREATEST:
    case ENGINE_OP_LEAST:
        return extreme(node.op, a, b);
    case ENGINE_OP_IS_NULL:
        return Interval::truth(a.has_values(), a.may_be_null, false);
    case ENGINE_OP_COALESCE:
        return a.with_null(false).hull(b.only_if(a.may_be_null));
    case ENGINE_OP_IF: {
        const Interval otherwise = !has_arg(node, 2) ? Interval::null() : known[node.args[2]];
        return b.only_if(a.may_hold()).hull(otherwise.only_if(a.may_fail() || a.may_be_null));
    }
    default:
        return engine_op_is(node.op, ENGINE_STRICT) ? apply_strict(node, a, b) : Interval::any();
    }
}

// Of a sort key.  Lower is better, and a null is at either end.
GPUEXT_SHARED inline Interval badness(const Interval &key, const EngineKey &order) {
    const Interval values = order.descending ? Interval{-key.highest, -key.lowest, false} : key.with_null(false);
    const double end = order.nulls_first ? -kEndless : kEndless;
    return values.hull(Interval{end, end, false}.only_if(key.may_be_null));
}

} // namespace GPUEXT_DEVICE
