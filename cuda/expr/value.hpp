// A value of any type, and the order of values.
#pragma once

#include "expr/numeric.hpp"
#include "expr/text.hpp"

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

GPUEXT_SHARED inline bool is_real(uint8_t type) { return engine_type_is(type, ENGINE_FLOATING); }
GPUEXT_SHARED inline bool is_integral(uint8_t type) { return engine_type_is(type, ENGINE_INTEGRAL); }
GPUEXT_SHARED inline bool is_string(uint8_t type) { return engine_is_string(type); }

// True if the type is integral and has at most 32 bits.
GPUEXT_SHARED inline bool is_small_integral(uint8_t type) { return is_integral(type) && engine_type_width(type) <= 4; }

GPUEXT_SHARED inline Value scalar_value(const EngineScalar &scalar, uint8_t type, const uint8_t *text) {
    if (scalar.state != ENGINE_PRESENT)
        return Value::absent(scalar.state);
    return is_string(type) ? Value::of_text(text + scalar.bits, scalar.size) : Value::of_integer(scalar.bits);
}

// The part of a wide numeric's bytes that sorts as it does.
GPUEXT_SHARED inline Value ordered_bytes(const Value &wide) {
    return Value::of_text(wide.bytes + ENGINE_WIDE_ORDER_AT, wide.size - ENGINE_WIDE_ORDER_AT);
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

// For any type but a string.
GPUEXT_SHARED inline Value from_sortable(uint64_t word, uint8_t type) {
    constexpr uint64_t kSign = uint64_t{1} << 63;
    return Value::of_integer(static_cast<int64_t>(is_real(type) && !(word & kSign) ? ~word : word ^ kSign));
}

GPUEXT_SHARED inline int compare(const Value &a, const Value &b, uint8_t type) {
    if (is_string(type)) {
        const uint32_t common = min(a.size, b.size);
        for (uint32_t i = 0; i < common; i += sizeof(uint64_t)) {
            const uint64_t left = engine_load_word(a.bytes + i, common - i);
            const uint64_t right = engine_load_word(b.bytes + i, common - i);
            if (left != right)
                return static_cast<uint8_t>(left >> 8 * first_byte(left ^ right)) -
                       static_cast<uint8_t>(right >> 8 * first_byte(left ^ right));
        }
        return static_cast<int>(a.size) - static_cast<int>(b.size);
    }
    if (type == ENGINE_NUMERIC)
        return Numeric::unpack(a.integer).compare(Numeric::unpack(b.integer));
    const uint64_t left = sortable(a, type);
    const uint64_t right = sortable(b, type);
    return left < right ? -1 : left > right;
}

GPUEXT_SHARED inline bool satisfies(uint8_t op, int order) {
    GPUEXT_ASSERT(engine_op_is(op, ENGINE_COMPARISON));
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

} // namespace GPUEXT_DEVICE
