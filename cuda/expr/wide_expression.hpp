// The meaning of each EngineOp for wide numerics.
//
// Each register has a Wide beside its Value.  A present numeric's Value is the number of its register, so the
// operations that only pass a value on need no code here.
#pragma once

#include "expr/expression.hpp"
#include "expr/wide.hpp"

namespace GPUEXT_DEVICE {

// Arithmetic on an infinity is left to PostgreSQL.
GPUEXT_SHARED inline Wide calculate_wide(const Operation &node, const Wide &a, const Wide &b, int64_t places,
                                         int64_t precision) {
    if (node.op == ENGINE_OP_NEGATE || node.op == ENGINE_OP_ABS)
        return node.op == ENGINE_OP_NEGATE || a.is_negative ? negated(a) : a;
    const bool has_two = engine_op_is(node.op, ENGINE_ARITHMETIC);
    if (a.kind == Wide::kNaN || (has_two && b.kind == Wide::kNaN))
        return Wide::special(Wide::kNaN, false);
    if (!a.is_finite() || (has_two && !b.is_finite()))
        return {};
    switch (node.op) {
    case ENGINE_OP_ADD:
        return added(a, b);
    case ENGINE_OP_SUBTRACT:
        return added(a, negated(b));
    case ENGINE_OP_MULTIPLY:
        return multiplied(a, b);
    case ENGINE_OP_DIVIDE:
        return divided(a, b);
    case ENGINE_OP_MODULO:
        return remainder_of(a, b);
    case ENGINE_OP_SQRT:
        return square_root(a, has_arg(node, 1));
    default:
        return engine_op_is(node.op, ENGINE_ROUNDING) ? rounded(node.op, a, places, precision) : Wide{};
    }
}

GPUEXT_SHARED inline Value cast_wide(const Wide &number, uint8_t type) {
    if (!number.is_finite())
        return Value::undecided();
    if (is_real(type))
        return to_double(number);
    const Wide whole = rounded(ENGINE_OP_ROUND, number, 0, 0);
    return whole.is_finite() ? integer_value(whole.signed_digits(), type) : Value::undecided();
}

// A set has only narrow members, and none has the lowest word.
GPUEXT_SHARED inline Value as_member(const Wide &number) {
    const Numeric narrow = number.reduced().narrow();
    return Value::of_integer(number.is_finite() && narrow.fits() ? narrow.pack() : -INT64_MAX - 1);
}

// Like apply().  If the result is a present numeric, "result" has it, or is undecided.
GPUEXT_SHARED inline Value apply_wide(const Operation &node, uint8_t given, bool utf8, const Value *values,
                                      const Wide *numbers, Wide &result) {
    const uint8_t first = node.args[0];
    const uint8_t second = has_arg(node, 1) ? node.args[1] : first;
    const uint8_t third = has_arg(node, 2) ? node.args[2] : first;
    const bool has_all = values[first].present() && values[second].present() && values[third].present();
    const bool reads = has_all && given == ENGINE_NUMERIC;
    const Wide &a = numbers[first];
    const Wide &b = numbers[second];

    if (reads && engine_op_is(node.op, ENGINE_COMPARISON))
        return Value::of_integer(satisfies(node.op, a.compare(b)));
    if (reads && node.op == ENGINE_OP_IN_SET)
        return in_set(as_member(a), values[second], given);
    if (reads && node.op == ENGINE_OP_CAST && node.type != ENGINE_NUMERIC)
        return cast_wide(a, node.type);
    if (node.type != ENGINE_NUMERIC)
        return apply(node, given, utf8, values, kUncounted);

    if (has_all && (node.op == ENGINE_OP_GREATEST || node.op == ENGINE_OP_LEAST)) {
        result = satisfies(node.op == ENGINE_OP_GREATEST ? ENGINE_OP_LESS : ENGINE_OP_GREATER, a.compare(b)) ? b : a;
    } else if (has_all && node.op == ENGINE_OP_CAST) {
        result = reads ? a : Wide::of(Int128{values[first].integer}, 0);
    } else if (has_all && engine_op_is(node.op, ENGINE_STRICT)) {
        result = calculate_wide(node, a, b, values[second].integer, has_arg(node, 2) ? values[third].integer : 0);
    } else {
        const Value passed = apply(node, given, utf8, values, kUncounted);
        if (!passed.present())
            return passed;
        result = numbers[static_cast<uint64_t>(passed.integer) % kRegisters];
    }
    return Value::of_integer(0);
}

} // namespace GPUEXT_DEVICE
