// Numerics of up to 38 digits, NaN and the infinities, with PostgreSQL's digits and scales.
//
// Where a Value may be wide, a numeric that has a size points to the bytes of engine_wide.h.
#pragma once

#include "engine_wide.h"
#include "expr/arithmetic.hpp"

namespace GPUEXT_DEVICE {

using Magnitude = unsigned __int128;

constexpr int kWideDigits = 38;
constexpr int kWidestScale = 100;
constexpr Magnitude kWideLimit = Magnitude{10000000000000000000U} * 10000000000000000000U;

// Room for the bytes of any Wide.
struct WideBytes {
    static constexpr int kMostDigits = (kWideDigits + 2 * (ENGINE_DIGIT_PLACES - 1)) / ENGINE_DIGIT_PLACES;
    uint8_t bytes[ENGINE_WIDE_DIGITS_AT + 2 * (kMostDigits + 1)];
};

// For an exponent up to 19.
GPUEXT_SHARED inline uint64_t small_power_of_ten(int exponent) {
    return uint64_t{exponent & 1 ? 10U : 1} * (exponent & 2 ? 100 : 1) * (exponent & 4 ? 10000 : 1) *
           (exponent & 8 ? 100000000 : 1) * (exponent & 16 ? 10000000000000000 : 1);
}

// For an exponent up to kWideDigits.  A negative one counts as 0.
GPUEXT_SHARED inline Magnitude power_of_ten(int exponent) {
    const int half = max(exponent, 0) / 2;
    return Magnitude{small_power_of_ten(half)} * small_power_of_ten(max(exponent, 0) - half);
}

// For a number below kWideLimit.  A bit is worth 1233 / 4096 of a digit.
GPUEXT_SHARED inline int count_digits(Magnitude number) {
    const auto high = static_cast<uint64_t>(number >> 64);
    const int least = (high ? 64 + bit_width(high) : bit_width(static_cast<uint64_t>(number))) * 1233 >> 12;
    return least + (number >= power_of_ten(least));
}

// Multiplies by a power of ten.  A product that has too many digits is at least kWideLimit.
GPUEXT_SHARED inline Magnitude shifted(Magnitude number, int places) {
    if (places <= 0 || number == 0)
        return number;
    return number < power_of_ten(kWideDigits - places) ? number * power_of_ten(places) : kWideLimit;
}

// Most numbers have 64 bits, and those divide sooner.
GPUEXT_SHARED inline Magnitude quotient_of(Magnitude a, Magnitude b) {
    return (a | b) >> 64 ? a / b : static_cast<uint64_t>(a) / static_cast<uint64_t>(b);
}

struct Wide {
    enum Kind : uint8_t { kUndecided, kFinite, kInfinite, kNaN };

    Magnitude digits;
    int16_t scale;
    bool is_negative; // never of zero
    Kind kind;

    GPUEXT_SHARED static Wide of(Magnitude digits, int scale, bool is_negative) {
        if (digits >= kWideLimit || scale > kWidestScale)
            return {};
        return {digits, static_cast<int16_t>(scale), is_negative && digits > 0, kFinite};
    }

    GPUEXT_SHARED static Wide of(Int128 digits, int scale) {
        return of(digits < 0 ? -static_cast<Magnitude>(digits) : static_cast<Magnitude>(digits), scale, digits < 0);
    }

    // Takes a present numeric.
    GPUEXT_SHARED static Wide of(const Value &value) {
        const Numeric narrow = Numeric::unpack(value.integer);
        return value.size > 0 ? read(value) : of(narrow.digits, narrow.scale);
    }

    GPUEXT_SHARED static Wide special(Kind kind, bool is_negative) { return {0, 0, is_negative, kind}; }

    GPUEXT_SHARED bool is_finite() const { return kind == kFinite; }
    GPUEXT_SHARED Int128 signed_digits() const { return static_cast<Int128>(is_negative ? -digits : digits); }
    GPUEXT_SHARED Numeric narrow() const { return {signed_digits(), scale}; }

    GPUEXT_SHARED EngineWideKind rank() const {
        if (kind == kNaN)
            return ENGINE_NAN;
        if (kind == kInfinite)
            return is_negative ? ENGINE_MINUS_INFINITY : ENGINE_INFINITY;
        return digits == 0 ? ENGINE_ZERO : is_negative ? ENGINE_NEGATIVE : ENGINE_POSITIVE;
    }

    // The exponent of its first decimal digit.
    GPUEXT_SHARED int exponent() const { return count_digits(digits) - scale - 1; }

    // The exponent of PostgreSQL's first digit, in its base.
    GPUEXT_SHARED int weight() const {
        const int places = digits == 0 ? 0 : exponent();
        return (places - (places < 0 ? ENGINE_DIGIT_PLACES - 1 : 0)) / ENGINE_DIGIT_PLACES;
    }

    GPUEXT_SHARED int first_digit() const {
        const int lost = scale + weight() * ENGINE_DIGIT_PLACES;
        return static_cast<int>(lost < 0 ? shifted(digits, -lost)
                                         : quotient_of(digits, power_of_ten(min(lost, kWideDigits))));
    }

    GPUEXT_SHARED Wide reduced() const {
        Wide result = *this;
        for (; result.scale > 0 && result.digits % 10 == 0; --result.scale)
            result.digits /= 10;
        return result;
    }

    GPUEXT_SHARED int compare(const Wide &other) const {
        if (rank() != other.rank() || !is_finite())
            return rank() - other.rank();
        const Magnitude left = shifted(digits, other.scale - scale);
        const Magnitude right = shifted(other.digits, scale - other.scale);
        return left == right ? 0 : (left < right) == is_negative ? 1 : -1;
    }

    GPUEXT_SHARED Value write(WideBytes &room) const;

    // It is narrow if it can be.
    GPUEXT_SHARED Value value(WideBytes &room) const {
        return kind == kUndecided               ? Value::undecided()
               : is_finite() && narrow().fits() ? Value::of_integer(narrow().pack())
                                                : write(room);
    }

  private:
    GPUEXT_SHARED static Wide read(const Value &value);
};

GPUEXT_RARE Wide Wide::read(const Value &value) {
    const EngineDigits number = engine_read_wide(value.bytes, value.size);
    if (number.count < 0)
        return {};
    if (number.kind == ENGINE_NAN || number.kind == ENGINE_INFINITY || number.kind == ENGINE_MINUS_INFINITY)
        return special(number.kind == ENGINE_NAN ? kNaN : kInfinite, number.kind == ENGINE_MINUS_INFINITY);

    // The last digit may have zeros beyond the scale.
    const int zeros = ENGINE_DIGIT_PLACES * (number.weight + 1 - number.count) + number.scale;
    const int beyond = min(max(-zeros, 0), ENGINE_DIGIT_PLACES);
    if (number.count == 0 || number.count > WideBytes::kMostDigits)
        return number.count == 0 ? of(0, number.scale, false) : Wide{};
    Magnitude digits = 0;
    for (int i = 0; i < number.count - 1 && digits < kWideLimit; ++i)
        digits = (digits < kWideLimit / ENGINE_DIGIT_BASE ? digits * ENGINE_DIGIT_BASE : kWideLimit) +
                 engine_wide_digit(value.bytes, &number, i);
    digits = shifted(digits, ENGINE_DIGIT_PLACES - beyond) + engine_wide_digit(value.bytes, &number, number.count - 1) /
                                                                 static_cast<uint32_t>(small_power_of_ten(beyond));
    return of(shifted(digits, zeros), number.scale, number.kind == ENGINE_NEGATIVE);
}

// Dividing 128 bits is slow, so one division serves four digits.
GPUEXT_RARE Value Wide::write(WideBytes &room) const {
    constexpr int kPartPlaces = 4 * ENGINE_DIGIT_PLACES;
    uint16_t all[WideBytes::kMostDigits] = {}; // the last first
    int count = 0;
    int padding = (ENGINE_DIGIT_PLACES - scale % ENGINE_DIGIT_PLACES) % ENGINE_DIGIT_PLACES;
    for (Magnitude rest = digits; rest > 0; padding = 0) {
        const uint64_t unit = small_power_of_ten(kPartPlaces - padding);
        const Magnitude upper = quotient_of(rest, unit);
        uint64_t part = static_cast<uint64_t>(rest - upper * unit) * small_power_of_ten(padding);
        rest = upper;
        for (int i = 0; i < 4 && (part > 0 || rest > 0); ++i, part /= ENGINE_DIGIT_BASE)
            all[count++] = part % ENGINE_DIGIT_BASE;
    }
    EngineDigits number{rank(), scale, weight(), 0};
    uint16_t leading[WideBytes::kMostDigits] = {};
    for (int i = 0; i < WideBytes::kMostDigits && i < count; ++i) {
        leading[i] = all[count - 1 - i];
        number.count = leading[i] > 0 ? i + 1 : number.count;
    }
    return Value::of_text(room.bytes, engine_write_wide(&number, leading, room.bytes));
}

GPUEXT_SHARED inline Wide negated(Wide number) {
    number.is_negative = !number.is_negative && number.kind != Wide::kNaN && number.rank() != ENGINE_ZERO;
    return number;
}

// The functions from here on take finite numbers.
GPUEXT_SHARED inline Wide added(const Wide &a, const Wide &b) {
    const int scale = max(a.scale, b.scale);
    const Magnitude left = shifted(a.digits, scale - a.scale);
    const Magnitude right = shifted(b.digits, scale - b.scale);
    if (max(left, right) >= kWideLimit)
        return {};
    if (a.is_negative == b.is_negative)
        return Wide::of(left + right, scale, a.is_negative);
    return Wide::of(max(left, right) - min(left, right), scale, left > right ? a.is_negative : b.is_negative);
}

GPUEXT_SHARED inline Wide multiplied(const Wide &a, const Wide &b) {
    const bool fits = (a.digits | b.digits) >> 64 == 0 || a.digits == 0 || b.digits <= kWideLimit / a.digits;
    return fits ? Wide::of(a.digits * b.digits, a.scale + b.scale, a.is_negative != b.is_negative) : Wide{};
}

// PostgreSQL gives a quotient and a root at least so many digits.
constexpr int kLeastDigits = 16;

GPUEXT_RARE Wide divided(const Wide &a, const Wide &b) {
    if (b.digits == 0 || b.digits >= kWideLimit / 10)
        return {};
    const int weight = a.weight() - b.weight() - (a.first_digit() <= b.first_digit());
    const int scale = max<int>(kLeastDigits - weight * ENGINE_DIGIT_PLACES, max(a.scale, b.scale));
    const int most_places = kWideDigits - count_digits(b.digits);
    Magnitude quotient = quotient_of(a.digits, b.digits);
    Magnitude rest = a.digits - quotient * b.digits;
    for (int left = scale - a.scale + b.scale; left > 0 && quotient < kWideLimit; left -= most_places) {
        const int places = min(left, most_places);
        rest *= power_of_ten(places);
        const Magnitude more = quotient_of(rest, b.digits);
        rest -= more * b.digits;
        quotient = shifted(quotient, places) + more;
    }
    return Wide::of(quotient + (2 * rest >= b.digits), scale, a.is_negative != b.is_negative);
}

GPUEXT_SHARED inline Wide remainder_of(const Wide &a, const Wide &b) {
    const int scale = max(a.scale, b.scale);
    const Magnitude left = shifted(a.digits, scale - a.scale);
    const Magnitude right = shifted(b.digits, scale - b.scale);
    return right == 0 || left >= kWideLimit ? Wide{} : Wide::of(left % right, scale, a.is_negative);
}

// It finds the root of the digits bit by bit, and then further places one by one.
GPUEXT_RARE Wide square_root(const Wide &a, bool keeps_scale) {
    const int scale = keeps_scale ? a.scale : max<int>(kLeastDigits - (2 * a.weight() + 1), a.scale);
    const int zeros = 2 * scale - a.scale;
    Magnitude rest = shifted(a.digits, zeros % 2);
    if (a.is_negative || rest >= kWideLimit)
        return {};
    Magnitude root = 0;
    for (Magnitude bit = Magnitude{1} << 126; bit > 0; bit >>= 2) {
        const bool has_bit = rest >= root + bit;
        rest -= has_bit ? root + bit : 0;
        root = (root >> 1) + (has_bit ? bit : 0);
    }
    for (int place = 0; place < zeros / 2; ++place) {
        if (root >= kWideLimit / 100)
            return {};
        for (rest *= 100, root *= 10; rest > 2 * root; ++root)
            rest -= 2 * root + 1;
    }
    return Wide::of(root + (rest > root), scale, false);
}

// As round_numeric() does.
GPUEXT_RARE Wide rounded(uint8_t op, const Wide &a, int64_t places, int64_t precision) {
    if (places < 0 || places > kWidestScale)
        return {};
    const int lost = a.scale - static_cast<int>(places);
    const Magnitude unit = power_of_ten(min(lost, kWideDigits));
    const Magnitude kept = quotient_of(a.digits, unit);
    const Magnitude rest = a.digits - kept * unit;
    const bool is_raised = op == ENGINE_OP_ROUND
                               ? 2 * rest >= unit && lost <= kWideDigits
                               : rest > 0 && op == (a.is_negative ? ENGINE_OP_FLOOR : ENGINE_OP_CEILING);
    const Magnitude digits = shifted(kept, -lost) + is_raised;
    return precision > 0 && precision < kWideDigits && digits >= power_of_ten(static_cast<int>(precision))
               ? Wide{}
               : Wide::of(digits, static_cast<int>(places), a.is_negative);
}

// Divides bit by bit.  The last bit says whether any further one is set, so that the conversion rounds only once.
GPUEXT_RARE Value to_double(const Wide &a) {
    if (a.scale > kWideDigits)
        return Value::undecided();
    constexpr Magnitude kFull = Magnitude{1} << 62;
    const Magnitude unit = power_of_ten(a.scale);
    Magnitude bits = a.digits / unit;
    Magnitude rest = a.digits - bits * unit;
    double factor = a.is_negative ? -1 : 1;
    for (; bits < kFull && a.digits > 0; factor /= 2) {
        rest *= 2;
        bits = 2 * bits + (rest >= unit);
        rest -= rest >= unit ? unit : 0;
    }
    for (; bits >= 2 * kFull; factor *= 2, bits >>= 1)
        rest |= bits & 1;
    return Value::of_real(static_cast<double>(static_cast<int64_t>(bits) | (rest > 0)) * factor);
}

} // namespace GPUEXT_DEVICE
