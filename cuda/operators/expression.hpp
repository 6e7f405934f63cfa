// The meaning of each EngineOp, and the evaluator of a program.
//
// Nodes are evaluated eagerly and nothing raises an error.  A value is
// undecided where core might raise one, and AND, OR, COALESCE and IF pass that
// on only from arguments that core would have evaluated.
#pragma once

#include <cfloat>
#include <cstring>

#include "operators/numeric.hpp"
#include "operators/text.hpp"

namespace GPUEXT_DEVICE {

struct Value {
    union {
        int64_t integer;
        double real;
        const uint8_t *bytes;
    };
    uint32_t size;
    uint32_t state;

    GPUEXT_SHARED static Value absent(uint32_t state) { return {{0}, 0, state}; }
    GPUEXT_SHARED static Value null() { return absent(ENGINE_NULL); }
    GPUEXT_SHARED static Value undecided() { return absent(ENGINE_UNDECIDED); }
    GPUEXT_SHARED static Value of_integer(int64_t integer) { return {{integer}, 0, ENGINE_PRESENT}; }
    GPUEXT_SHARED static Value of_real(double real) {
        Value value = of_integer(0);
        value.real = real;
        return value;
    }
    GPUEXT_SHARED static Value of_text(const uint8_t *bytes, uint32_t size) {
        Value value = {{0}, size, ENGINE_PRESENT};
        value.bytes = bytes;
        return value;
    }

    GPUEXT_SHARED bool present() const { return state == ENGINE_PRESENT; }
    GPUEXT_SHARED bool is_null() const { return state == ENGINE_NULL; }
    GPUEXT_SHARED bool is_undecided() const { return state == ENGINE_UNDECIDED; }
    GPUEXT_SHARED bool is(bool truth) const { return present() && (integer != 0) == truth; }
    GPUEXT_SHARED Text text(bool utf8) const { return {bytes, size, utf8}; }
};

GPUEXT_SHARED inline bool is_real(uint8_t type) { return type == ENGINE_FLOAT32 || type == ENGINE_FLOAT64; }

GPUEXT_SHARED inline bool is_string(uint8_t type) { return type == ENGINE_TEXT || type == ENGINE_BYTES; }

GPUEXT_SHARED inline Value scalar_value(const EngineScalar &scalar, uint8_t type, const uint8_t *text) {
    if (scalar.state != ENGINE_PRESENT)
        return Value::absent(scalar.state);
    return is_string(type) ? Value::of_text(text + scalar.bits, scalar.size) : Value::of_integer(scalar.bits);
}

// An unsigned number that sorts as the value does.  NaNs are equal and above
// everything, and -0 equals 0.  Of a string only the first eight bytes count.
// Numerics must have one scale.
GPUEXT_SHARED inline uint64_t sortable(const Value &value, uint8_t type) {
    constexpr uint64_t kSign = uint64_t{1} << 63;
    const auto bits = static_cast<uint64_t>(value.integer);
    if (is_string(type)) {
        uint64_t prefix = 0;
        for (uint32_t i = 0; i < sizeof(prefix); ++i)
            prefix = prefix << 8 | (i < value.size ? value.bytes[i] : 0);
        return prefix;
    }
    if (!is_real(type))
        return bits ^ kSign;
    if (value.real != value.real)
        return ~uint64_t{0};
    return value.real < 0 ? ~bits : bits | kSign;
}

GPUEXT_SHARED inline int compare(const Value &a, const Value &b, uint8_t type) {
    if (is_string(type)) {
        for (uint32_t i = 0; i < lesser(a.size, b.size); ++i)
            if (a.bytes[i] != b.bytes[i])
                return a.bytes[i] - b.bytes[i];
        return static_cast<int>(a.size) - static_cast<int>(b.size);
    }
    if (type == ENGINE_NUMERIC)
        return Numeric::unpack(a.integer).compare(Numeric::unpack(b.integer));
    const uint64_t left = sortable(a, type);
    const uint64_t right = sortable(b, type);
    return left < right ? -1 : left > right;
}

GPUEXT_SHARED inline bool satisfies(uint8_t op, int order) {
    switch (op) {
    case ENGINE_OP_EQUAL:
        return order == 0;
    case ENGINE_OP_NOT_EQUAL:
        return order != 0;
    case ENGINE_OP_LESS:
        return order < 0;
    case ENGINE_OP_LESS_EQUAL:
        return order <= 0;
    case ENGINE_OP_GREATER:
        return order > 0;
    default:
        return order >= 0;
    }
}

template <typename Number> GPUEXT_SHARED Number arithmetic(uint8_t op, Number a, Number b) {
    return op == ENGINE_OP_ADD ? a + b : op == ENGINE_OP_SUBTRACT ? a - b : op == ENGINE_OP_MULTIPLY ? a * b : a / b;
}

GPUEXT_SHARED inline Value integer_arithmetic(uint8_t op, int64_t a, int64_t b, uint8_t type) {
    // Operands this small cannot overflow 64 bits; larger ones are core's.
    const int64_t safe = int64_t{1} << (op == ENGINE_OP_MULTIPLY ? 31 : 61);
    if (a > safe || a < -safe || b > safe || b < -safe || (op >= ENGINE_OP_DIVIDE && b == 0))
        return Value::undecided();
    const int64_t result = op == ENGINE_OP_MODULO ? a % b : arithmetic(op, a, b);
    const int64_t largest = type == ENGINE_INT16 ? INT16_MAX : type == ENGINE_INT32 ? INT32_MAX : INT64_MAX;
    return result > largest || result < -largest - 1 ? Value::undecided() : Value::of_integer(result);
}

GPUEXT_SHARED inline Value real_arithmetic(uint8_t op, double a, double b) {
    const double result = arithmetic(op, a, b);
    const bool finite = result >= -DBL_MAX && result <= DBL_MAX;
    const bool underflow = (op == ENGINE_OP_MULTIPLY || op == ENGINE_OP_DIVIDE) && result == 0 && a != 0 && b != 0;
    return finite && !underflow ? Value::of_real(result) : Value::undecided();
}

GPUEXT_SHARED inline Value numeric_value(const Numeric &number) {
    return number.fits() ? Value::of_integer(number.pack()) : Value::undecided();
}

GPUEXT_SHARED inline Value numeric_arithmetic(uint8_t op, const Numeric &a, const Numeric &b) {
    if (op == ENGINE_OP_MULTIPLY)
        return numeric_value({a.digits * b.digits, a.scale + b.scale});
    if (op != ENGINE_OP_ADD && op != ENGINE_OP_SUBTRACT)
        return Value::undecided();
    const int scale = greater(a.scale, b.scale);
    return numeric_value({a.digits_at(scale) + (op == ENGINE_OP_ADD ? 1 : -1) * b.digits_at(scale), scale});
}

// Dates count days from 2000.  Infinite and remote ones are core's.
GPUEXT_SHARED inline Value add_days(int64_t date, int64_t days) {
    constexpr int64_t kNear = 2000000;
    const bool near = date > -kNear && date < kNear && days > -kNear - date && days < kNear - date;
    return near ? Value::of_integer(date + days) : Value::undecided();
}

// The start of the bin that a timestamp is in.  Infinite and remote ones are core's.
GPUEXT_SHARED inline Value bin_start(int64_t time, int64_t stride, int64_t origin) {
    constexpr int64_t kNear = 90000000000000000;
    if (time < -kNear || time > kNear || origin < -kNear || origin > kNear || stride <= 0 || stride > kNear)
        return Value::undecided();
    const int64_t past = (time - origin) % stride;
    return Value::of_integer(time - past - (past < 0 ? stride : 0));
}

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

GPUEXT_SHARED inline Costs costs_of(const EngineNode &node, const Value *values) {
    if (node.args[ENGINE_ARG_INSERT] == ENGINE_NO_ARG)
        return {};
    return {values[node.args[ENGINE_ARG_INSERT]].integer, values[node.args[ENGINE_ARG_DELETE]].integer,
            values[node.args[ENGINE_ARG_SUBSTITUTE]].integer};
}

GPUEXT_SHARED inline int64_t bound_of(const EngineNode &node, const Value *values) {
    return node.args[ENGINE_ARG_BOUND] == ENGINE_NO_ARG ? -1 : values[node.args[ENGINE_ARG_BOUND]].integer;
}

constexpr int kUncounted = -1;

// "edits" is the number of edits if a kernel has counted them.
GPUEXT_SHARED inline Value distance(const EngineNode &node, const Value *values, bool utf8, int edits) {
    const Text source = values[node.args[ENGINE_ARG_SOURCE]].text(utf8);
    const Text target = values[node.args[ENGINE_ARG_TARGET]].text(utf8);
    const Costs costs = costs_of(node, values);
    if (!costs.usable())
        return Value::undecided();
    const int64_t whole = edits == kUncounted ? edit_distance(source, target, costs) : edits * costs.insert;
    return Value::of_integer(apply_bound(whole, bound_of(node, values), source.empty() || target.empty()));
}

// Any node but a column, a scalar or a filter, given the values before it.
GPUEXT_SHARED inline __attribute__((always_inline)) Value apply(const EngineProgram &program, const EngineNode &node,
                                                                const Value *values, int edits) {
    const Value &a = values[node.args[0]];
    const Value &b = node.args[1] == ENGINE_NO_ARG ? a : values[node.args[1]];
    switch (node.op) {
    case ENGINE_OP_AND:
    case ENGINE_OP_OR:
        return connective(a, b, node.op == ENGINE_OP_OR);
    case ENGINE_OP_GREATEST:
    case ENGINE_OP_LEAST:
        return extreme(node.op, a, b, node.type);
    case ENGINE_OP_IS_NULL:
        return a.is_undecided() ? a : Value::of_integer(a.is_null());
    case ENGINE_OP_COALESCE:
        return a.is_null() ? b : a;
    case ENGINE_OP_IF:
        if (a.is_undecided() || a.is(true))
            return a.is_undecided() ? a : b;
        return node.args[2] == ENGINE_NO_ARG ? Value::null() : values[node.args[2]];
    default:
        break;
    }

    // The rest are strict.  Undecided outranks null.
    uint32_t state = greater(a.state, b.state);
    if (node.op == ENGINE_OP_DISTANCE || node.op == ENGINE_OP_BIN)
        for (int i = 2; i < ENGINE_MAX_ARGS; ++i)
            if (node.args[i] != ENGINE_NO_ARG)
                state = greater(state, values[node.args[i]].state);
    if (state != ENGINE_PRESENT)
        return Value::absent(state);

    switch (node.op) {
    case ENGINE_OP_DISTANCE:
        return distance(node, values, program.utf8, edits);
    case ENGINE_OP_LENGTH:
        return Value::of_integer(a.text(program.utf8).length());
    case ENGINE_OP_TO_FLOAT:
        return Value::of_real(static_cast<double>(a.integer));
    case ENGINE_OP_TO_NUMERIC:
        return numeric_value({a.integer, 0});
    case ENGINE_OP_BIN:
        return bin_start(a.integer, b.integer, values[node.args[2]].integer);
    case ENGINE_OP_ADD_DAYS:
        return add_days(a.integer, b.integer);
    case ENGINE_OP_SUBTRACT_DAYS:
        return add_days(a.integer, -b.integer);
    case ENGINE_OP_NOT:
        return Value::of_integer(a.integer == 0);
    case ENGINE_OP_ADD:
    case ENGINE_OP_SUBTRACT:
    case ENGINE_OP_MULTIPLY:
    case ENGINE_OP_DIVIDE:
    case ENGINE_OP_MODULO:
        if (node.type == ENGINE_NUMERIC)
            return numeric_arithmetic(node.op, Numeric::unpack(a.integer), Numeric::unpack(b.integer));
        return is_real(node.type) ? real_arithmetic(node.op, a.real, b.real)
                                  : integer_arithmetic(node.op, a.integer, b.integer, node.type);
    default:
        return Value::of_integer(satisfies(node.op, compare(a, b, program.nodes[node.args[0]].type)));
    }
}

enum class Verdict { Reject, Pass, Undecided };

// Fills "values" up to the first filter that does not pass.  A Row has
// column(node), scalar(node) and edits(index).  "wanted" has a bit for each node.
template <typename Row>
GPUEXT_SHARED Verdict evaluate(const EngineProgram &program, const Row &row, Value *values,
                               uint64_t wanted = ~uint64_t{0}) {
    for (int i = 0; i < program.nnodes; ++i) {
        if (!(wanted >> i & 1))
            continue;
        const EngineNode node = program.nodes[i];
        if (node.op == ENGINE_OP_COLUMN) {
            values[i] = row.column(node);
        } else if (node.op == ENGINE_OP_SCALAR) {
            values[i] = row.scalar(node);
        } else if (node.op != ENGINE_OP_FILTER) {
            values[i] = apply(program, node, values, node.op == ENGINE_OP_DISTANCE ? row.edits(i) : kUncounted);
        } else if (const Value &condition = values[node.args[0]]; !condition.is(true)) {
            return condition.is_undecided() ? Verdict::Undecided : Verdict::Reject;
        }
    }
    return Verdict::Pass;
}

} // namespace GPUEXT_DEVICE
