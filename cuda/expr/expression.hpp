// The meaning of each EngineOp.
//
// Nodes are evaluated eagerly and nothing raises an error.  A value is
// undecided where PostgreSQL might raise one, and AND, OR, COALESCE and IF pass that
// on only from arguments that PostgreSQL would have evaluated.
#pragma once

#include "expr/arithmetic.hpp"
#include "expr/automaton.hpp"
#include "expr/calendar.hpp"
#include "expr/measures.hpp"
#include "expr/set.hpp"

namespace GPUEXT_DEVICE {

// AND if "decisive" is false, OR if it is true.
GPUEXT_SHARED inline Value connective(const Value &a, const Value &b, bool decisive) {
    if (a.is_undecided() || a.is(decisive))
        return a;
    return b.is_undecided() || b.is(decisive) || a.present() ? b : a;
}

GPUEXT_SHARED inline Value extreme(uint8_t op, const Value &a, const Value &b, uint8_t type) {
    if (a.is_undecided() || b.is_null())
        return a;
    if (!a.present() || !b.present())
        return b;
    return satisfies(op == ENGINE_OP_GREATEST ? ENGINE_OP_LESS : ENGINE_OP_GREATER, compare(a, b, type)) ? b : a;
}

constexpr uint8_t kAnyOp = 0xFF;

// Any node but a column, a scalar or a filter, given the values before it.  "given" is its first argument's type.
// Where the operation is known, naming it spares the compiler all the others.
template <uint8_t kOp = kAnyOp, typename Node>
GPUEXT_INLINE Value apply(const Node &node, uint8_t given, bool utf8, const Value *values, int edits) {
    const uint8_t op = kOp == kAnyOp ? node.op : kOp;
    const Value &a = values[node.args[0]];
    const Value &b = !has_arg(node, 1) ? a : values[node.args[1]];
    const Value &c = !has_arg(node, 2) ? a : values[node.args[2]];
    if (engine_op_is(op, ENGINE_STRICT)) {
        uint32_t state = max(max(a.state, b.state), c.state);
        if (engine_op_is(op, ENGINE_MEASURE))
            for (int i = ENGINE_ARG_DELETE; i < ENGINE_MAX_ARGS; ++i)
                if (has_arg(node, i))
                    state = max(state, values[node.args[i]].state);
        if (state != ENGINE_PRESENT)
            return Value::absent(state);
    }

    switch (static_cast<EngineOp>(op)) {
    case ENGINE_OP_AND:
    case ENGINE_OP_OR:
        return connective(a, b, op == ENGINE_OP_OR);
    case ENGINE_OP_GREATEST:
    case ENGINE_OP_LEAST:
        return extreme(op, a, b, node.type);
    case ENGINE_OP_IS_NULL:
        return a.is_undecided() ? a : Value::of_integer(a.is_null());
    case ENGINE_OP_COALESCE:
        return a.is_null() ? b : a;
    case ENGINE_OP_IF:
        if (a.is_undecided() || a.is(true))
            return a.is_undecided() ? a : b;
        return !has_arg(node, 2) ? Value::null() : c;
#define GPUEXT_ROW(code, Measure)                                                                                      \
    case code:                                                                                                         \
        return !is_by_trigrams(Measure::kDistance) && (a.text(utf8).is_overlong() || b.text(utf8).is_overlong())       \
                   ? Measure::long_value(a.text(utf8), b.text(utf8))                                                   \
                   : Measure::value(node, values, utf8, edits);
        GPUEXT_MEASURES(GPUEXT_ROW)
#undef GPUEXT_ROW
    case ENGINE_OP_UNLESS_NEAR_ZERO:
        return a.real > b.real || a.real < -b.real ? a : Value::undecided();
    case ENGINE_OP_LENGTH:
        return Value::of_integer(a.text(utf8).length());
    case ENGINE_OP_LIKE:
        return ends_in_escape(b.text(utf8)) ? Value::undecided()
                                            : Value::of_integer(is_like(a.text(utf8), b.text(utf8)));
    case ENGINE_OP_MATCH:
        return match(a.text(utf8), b);
    case ENGINE_OP_IN_SET:
        return in_set(a, b, given);
    case ENGINE_OP_RANK:
        return rank_in_set(a, b, given);
    case ENGINE_OP_NOT:
        return Value::of_integer(a.integer == 0);
    case ENGINE_OP_CAST:
        return cast(a, given, node.type);
    case ENGINE_OP_NEGATE:
    case ENGINE_OP_ABS:
        return change_sign(op, a, node.type);
    case ENGINE_OP_SQRT:
        return node.type == ENGINE_NUMERIC ? Value::undecided() : real_value(sqrt(a.real), node.type, true);
    case ENGINE_OP_ROUND:
    case ENGINE_OP_TRUNCATE:
    case ENGINE_OP_FLOOR:
    case ENGINE_OP_CEILING:
        return is_real(node.type) ? round_real(op, a.real)
                                  : round_numeric(op, a.integer, b.integer, !has_arg(node, 2) ? 0 : c.integer);
    case ENGINE_OP_ADD:
    case ENGINE_OP_SUBTRACT:
    case ENGINE_OP_MULTIPLY:
    case ENGINE_OP_DIVIDE:
    case ENGINE_OP_MODULO:
        if (node.type == ENGINE_NUMERIC)
            return numeric_arithmetic(op, Numeric::unpack(a.integer), Numeric::unpack(b.integer));
        return is_real(node.type) ? real_arithmetic(op, a.real, b.real, node.type)
                                  : integer_arithmetic(op, a.integer, b.integer, node.type);
    case ENGINE_OP_ADD_DAYS:
        return add_days(a.integer, b.integer);
    case ENGINE_OP_SUBTRACT_DAYS:
        return add_days(a.integer, -b.integer);
    case ENGINE_OP_MIDNIGHT:
        return midnight_of(a.integer);
    case ENGINE_OP_ADD_TIME:
        return add_time(a.integer, b.integer);
    case ENGINE_OP_ADD_MONTHS:
        return add_months(a.integer, b.integer);
    case ENGINE_OP_BIN:
        return bin_start(a.integer, b.integer, c.integer);
    case ENGINE_OP_BIN_MONTHS:
        return month_bin_start(a.integer, b.integer);
    case ENGINE_OP_FIELD:
        return field_of(a.integer, b.integer);
    case ENGINE_OP_TO_LOCAL:
        return to_local(a.integer, Zone(b));
    case ENGINE_OP_FROM_LOCAL:
        return from_local(a.integer, Zone(b));
    case ENGINE_OP_EQUAL:
    case ENGINE_OP_NOT_EQUAL:
    case ENGINE_OP_LESS:
    case ENGINE_OP_LESS_EQUAL:
    case ENGINE_OP_GREATER:
    case ENGINE_OP_GREATER_EQUAL:
        return Value::of_integer(satisfies(op, compare(a, b, given)));
    case ENGINE_OP_COLUMN:
    case ENGINE_OP_SCALAR:
    case ENGINE_OP_FILTER:
        break;
    }
    GPUEXT_UNREACHABLE();
}

GPUEXT_INLINE Value apply(const EngineProgram &program, const EngineNode &node, const Value *values, int edits) {
    return apply(node, program.nodes[node.args[0]].type, program.utf8, values, edits);
}

// Operators rely on the table's word for which results can be null or undecided.
template <typename Node> GPUEXT_SHARED bool has_its_traits(const Node &node, const Value *values, const Value &result) {
    uint32_t state = ENGINE_PRESENT;
    for (int i = 0; i < ENGINE_MAX_ARGS; ++i)
        state = has_arg(node, i) ? max(state, values[node.args[i]].state) : state;
    if (result.is_undecided())
        return state == ENGINE_UNDECIDED || !engine_op_is(node.op, ENGINE_TOTAL);
    return result.state == state || !engine_op_is(node.op, ENGINE_STRICT);
}

enum class Outcome { Reject, Pass, Undecided };

} // namespace GPUEXT_DEVICE
