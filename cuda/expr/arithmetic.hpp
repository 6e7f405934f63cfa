// Arithmetic, rounding and casts of numbers.  Whatever PostgreSQL would refuse is undecided.
#pragma once

#include "expr/value.hpp"

namespace GPUEXT_DEVICE {

constexpr double kLargestDouble = 1.7976931348623157e308;

GPUEXT_SHARED inline Value integer_value(Int128 number, uint8_t type) {
    const int64_t largest = type == ENGINE_INT16 ? INT16_MAX : type == ENGINE_INT32 ? INT32_MAX : INT64_MAX;
    return number > largest || number < -largest - 1 ? Value::undecided()
                                                     : Value::of_integer(static_cast<int64_t>(number));
}

// Rounds to the type.  A zero that should not be one has underflowed.
GPUEXT_SHARED inline Value real_value(double number, uint8_t type, bool may_be_zero) {
    const double result = type == ENGINE_FLOAT32 ? static_cast<float>(number) : number;
    const bool finite = result >= -kLargestDouble && result <= kLargestDouble;
    return finite && (result != 0 || may_be_zero) ? Value::of_real(result) : Value::undecided();
}

GPUEXT_SHARED inline Value numeric_value(const Numeric &number) {
    return number.fits() ? Value::of_integer(number.pack()) : Value::undecided();
}

GPUEXT_SHARED inline bool is_additive(uint8_t op) { return op == ENGINE_OP_ADD || op == ENGINE_OP_SUBTRACT; }

template <typename Number> GPUEXT_SHARED Number combine(uint8_t op, Number a, Number b) {
    GPUEXT_ASSERT(is_additive(op) || op == ENGINE_OP_MULTIPLY);
    return op == ENGINE_OP_ADD ? a + b : op == ENGINE_OP_SUBTRACT ? a - b : a * b;
}

GPUEXT_SHARED inline Value integer_arithmetic(uint8_t op, int64_t a, int64_t b, uint8_t type) {
    if (op != ENGINE_OP_DIVIDE && op != ENGINE_OP_MODULO)
        return integer_value(combine<Int128>(op, a, b), type);
    if (b == 0)
        return Value::undecided();
    if (b == -1)
        return integer_value(op == ENGINE_OP_MODULO ? 0 : -Int128{a}, type);
    return Value::of_integer(op == ENGINE_OP_MODULO ? a % b : a / b);
}

// A double has enough bits that rounding twice gives a float's own result.
GPUEXT_SHARED inline Value real_arithmetic(uint8_t op, double a, double b, uint8_t type) {
    return real_value(op == ENGINE_OP_DIVIDE || op == ENGINE_OP_MODULO ? a / b : combine(op, a, b), type,
                      is_additive(op) || a == 0 || b == 0);
}

// A quotient is wide.
GPUEXT_SHARED inline Value numeric_arithmetic(uint8_t op, const Numeric &a, const Numeric &b) {
    if (op == ENGINE_OP_MULTIPLY)
        return numeric_value({a.digits * b.digits, a.scale + b.scale});
    const int scale = max(a.scale, b.scale);
    const Int128 left = a.digits_at(scale);
    const Int128 right = b.digits_at(scale);
    if (is_additive(op))
        return numeric_value({op == ENGINE_OP_ADD ? left + right : left - right, scale});
    if (op == ENGINE_OP_DIVIDE || right == 0 || !Numeric{left, 0}.fits() || !Numeric{right, 0}.fits())
        return Value::undecided();
    return numeric_value({static_cast<int64_t>(left) % static_cast<int64_t>(right), scale});
}

GPUEXT_SHARED inline Value change_sign(uint8_t op, const Value &value, uint8_t type) {
    if (is_real(type))
        return Value::of_integer(op == ENGINE_OP_ABS ? value.integer & INT64_MAX : value.integer ^ (-INT64_MAX - 1));
    if (op == ENGINE_OP_ABS && value.integer >= 0)
        return value;
    const Numeric number = Numeric::unpack(value.integer);
    return type == ENGINE_NUMERIC ? numeric_value({-number.digits, number.scale})
                                  : integer_value(-Int128{value.integer}, type);
}

GPUEXT_SHARED inline Value round_real(uint8_t op, double number) {
    return Value::of_real(op == ENGINE_OP_ROUND      ? rint(number)
                          : op == ENGINE_OP_TRUNCATE ? trunc(number)
                          : op == ENGINE_OP_FLOOR    ? floor(number)
                                                     : ceil(number));
}

// Halves go away from zero.  The result may have "precision" digits, if that is not 0.
GPUEXT_RARE Value round_numeric(uint8_t op, int64_t word, int64_t places, int64_t precision) {
    if (places < 0 || places > ENGINE_MAX_SCALE)
        return Value::undecided();
    const Numeric number = Numeric::unpack(word);
    const bool negative = word < 0;
    auto rest = static_cast<int64_t>(negative ? -number.digits : number.digits);
    int64_t last_lost = 0;
    bool inexact = false;
    for (int scale = number.scale; scale > places; --scale, rest /= 10) {
        last_lost = rest % 10;
        inexact |= last_lost != 0;
    }
    rest += op == ENGINE_OP_ROUND ? last_lost >= 5 : inexact && op == (negative ? ENGINE_OP_FLOOR : ENGINE_OP_CEILING);

    const auto scale = static_cast<int>(places);
    const Int128 digits = Numeric{rest, number.scale}.digits_at(scale);
    if (precision > 0 && digits >= Numeric{1, 0}.digits_at(static_cast<int>(min<int64_t>(precision, ENGINE_MAX_SCALE))))
        return Value::undecided();
    return numeric_value({negative ? -digits : digits, scale});
}

// Both operands of the division are exact, so it rounds as PostgreSQL's reading of the digits does.
GPUEXT_SHARED inline Value numeric_to_double(const Numeric &number) {
    constexpr int64_t kExact = int64_t{1} << 53;
    const auto digits = static_cast<int64_t>(number.digits);
    double unit = 1;
    for (int i = 0; i < number.scale; ++i)
        unit *= 10;
    return digits > kExact || digits < -kExact ? Value::undecided()
                                               : Value::of_real(static_cast<double>(digits) / unit);
}

// Not from a float to a numeric, nor from a numeric to a float4: PostgreSQL goes through text for those.
GPUEXT_SHARED inline Value cast(const Value &value, uint8_t from, uint8_t to) {
    constexpr double kLargestWhole = 9e18;
    if (from == ENGINE_NUMERIC) {
        if (is_real(to))
            return numeric_to_double(Numeric::unpack(value.integer));
        const Value whole = round_numeric(ENGINE_OP_ROUND, value.integer, 0, 0);
        return whole.present() ? integer_value(Numeric::unpack(whole.integer).digits, to) : whole;
    }
    if (is_real(from)) {
        if (is_real(to))
            return real_value(value.real, to, value.real == 0);
        return value.real > -kLargestWhole && value.real < kLargestWhole
                   ? integer_value(static_cast<int64_t>(rint(value.real)), to)
                   : Value::undecided();
    }
    if (is_real(to))
        return Value::of_real(to == ENGINE_FLOAT32 ? static_cast<float>(value.integer)
                                                   : static_cast<double>(value.integer));
    return to == ENGINE_NUMERIC ? numeric_value({value.integer, 0}) : integer_value(value.integer, to);
}

} // namespace GPUEXT_DEVICE
