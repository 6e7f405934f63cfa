// Rounds fixed-point sums to floats, once and to nearest even.  src/aggregate/ gives the same bits in a backend.
#pragma once

#include "expr/fixed_point.hpp"

namespace GPUEXT_DEVICE {

// A device leaves any larger value to PostgreSQL.  So no sum overflows, nor a sum of squares.
constexpr int kHighestSummedBit = 466;

// Every value that a device sums fits this format.
constexpr int kWidestDigits = divide_up(kHighestSummedBit - kLeastExponent, kDigitBits);

// A sum of up to kDigits digits, as a sign and digits that have carried.
template <int kDigits> class FixedSum {
  public:
    GPUEXT_SHARED FixedSum(const uint64_t *digits, int count) : count_(count + kCarryDigits) {
        int64_t carry = 0;
        for (int i = 0; i < count; ++i)
            carry = (carry + static_cast<int64_t>(digits[i])) >> kDigitBits;
        is_negative_ = carry < 0;
        carry = 0;
        for (int i = 0; i < count_; ++i, carry >>= kDigitBits) {
            carry += i < count ? static_cast<int64_t>(is_negative_ ? -digits[i] : digits[i]) : 0;
            digits_[i] = carry & kDigitMask;
        }
    }

    // The factor is at most 2^32.  A magnitude has room for this once.
    GPUEXT_SHARED void multiply(uint64_t factor) {
        uint64_t carry = 0;
        for (int i = 0; i < count_ + kCarryDigits; ++i, carry >>= kDigitBits) {
            carry += i < count_ ? digits_[i] * factor : 0;
            digits_[i] = carry & kDigitMask;
        }
        count_ += kCarryDigits;
    }

    template <int kOther> GPUEXT_SHARED void subtract_product(const FixedSum<kOther> &a, const FixedSum<kOther> &b) {
        const bool grows = (a.is_negative_ != b.is_negative_) != is_negative_;
        __int128 carry = 0;
        for (int i = 0; i < count_; ++i, carry >>= kDigitBits) {
            __int128 column = 0;
            for (int j = max(i - b.count_ + 1, 0); j <= i && j < a.count_; ++j)
                column += uint64_t{a.digits_[j]} * b.digits_[i - j];
            carry += digits_[i] + (grows ? column : -column);
            digits_[i] = carry & kDigitMask;
        }
        if (carry >= 0)
            return;
        is_negative_ = !is_negative_;
        int64_t borrow = 0;
        for (int i = 0; i < count_; ++i, borrow >>= kDigitBits) {
            borrow -= digits_[i];
            digits_[i] = borrow & kDigitMask;
        }
    }

    // The float nearest to this number * 2^exponent / divisor.  The divisor is at most 2^32.
    GPUEXT_INLINE double round(int exponent, uint64_t divisor) const {
        constexpr int kQuotientDigits = 4;
        int next = count_ - 1;
        while (next >= 0 && digits_[next] == 0)
            --next;
        if (next < 0)
            return 0;
        Unsigned128 quotient = 0;
        uint64_t rest = 0;
        for (int i = 0; i < kQuotientDigits; ++i, --next) {
            rest = rest << kDigitBits | (next >= 0 ? digits_[next] : 0);
            quotient = quotient << kDigitBits | rest / divisor;
            rest %= divisor;
        }
        for (int i = 0; i <= next; ++i)
            rest |= digits_[i];
        const double nearest = nearest_float(quotient, rest != 0, exponent + (next + 1) * kDigitBits);
        return is_negative_ ? -nearest : nearest;
    }

  private:
    template <int kOther> friend class FixedSum;
    static constexpr int kCarryDigits = 2;

    GPUEXT_SHARED static int width_of(Unsigned128 bits) {
        const auto high = static_cast<uint64_t>(bits >> 64);
        const uint64_t word = high ? high : static_cast<uint64_t>(bits);
#ifdef __CUDA_ARCH__
        return (high ? 128 : 64) - __clzll(word);
#else
        return (high ? 128 : 64) - __builtin_clzll(word);
#endif
    }

    // Rounds (bits + a fraction) * 2^exponent.  There are more bits than a mantissa has.
    GPUEXT_SHARED static double nearest_float(Unsigned128 bits, bool has_fraction, int exponent) {
        const int width = width_of(bits);
        const int dropped = max(width - kMantissaBits, kLeastExponent - exponent);
        if (dropped > width)
            return 0;
        auto halves = static_cast<int64_t>(bits >> (dropped - 1));
        halves += has_fraction || static_cast<Unsigned128>(halves) << (dropped - 1) != bits || (halves & 2);

        // The mantissa's leading bit, if it has one, adds 1 to the biased exponent.
        return Value::of_integer((int64_t{exponent + dropped - kLeastExponent} << (kMantissaBits - 1)) + (halves >> 1))
            .real;
    }

    uint32_t digits_[kDigits + 2 * kCarryDigits];
    int count_;
    bool is_negative_;
};

GPUEXT_SHARED inline double round_sum(const uint64_t *sum, FixedFormat format) {
    return FixedSum<kWidestDigits>(sum, format.digits).round(format.exponent, 1);
}

// The sum of the products of pairs' deviations from their means, which is (count * products - x * y) / count.
GPUEXT_SHARED inline double round_products(const uint64_t *x, const uint64_t *y, const uint64_t *products,
                                           FixedFormat format, uint64_t count) {
    FixedSum<2 * kWidestDigits> numerator(products, 2 * format.digits);
    numerator.multiply(count);
    numerator.subtract_product(FixedSum<kWidestDigits>(x, format.digits), FixedSum<kWidestDigits>(y, format.digits));
    return numerator.round(2 * format.exponent, count);
}

GPUEXT_SHARED inline double round_deviations(const uint64_t *sum, const uint64_t *squares, FixedFormat format,
                                             uint64_t count) {
    return round_products(sum, sum, squares, format, count);
}

} // namespace GPUEXT_DEVICE
