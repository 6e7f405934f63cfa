// Places a format around the values that did not fit earlier ones.
#include "operators/aggregate/float_formats.hpp"

#include "operators/aggregate/float_rounding.hpp"

namespace GPUEXT_DEVICE {
namespace {

// The first format takes every value from 2e-11 to 1.7e10, and smaller ones that have fewer bits.
constexpr FixedFormat kFirstFormat{-90, 4};
constexpr int kMostDigits = 12;
constexpr int kMostAdaptations = 4;

// Bits that a format keeps spare for values that are yet to come.  Most data have a longer tail toward 0.
constexpr int kSpareAbove = 12;
constexpr int kSpareBelow = 20;

// With no lower bit, no average or variance underflows.  Sorting looks out for that.
constexpr int kLowestBit = -500;

} // namespace

FixedFormat FloatFormats::operator[](int argument) const {
    const BitRange &range = misfits_[argument];
    if (range.empty())
        return kFirstFormat;
    const int high = min(range.high() + kSpareAbove, kHighestSummedBit);
    const int digits = max(divide_up(high - range.low() + kSpareBelow, kDigitBits), kFirstFormat.digits);
    return {high - digits * kDigitBits, digits};
}

bool FloatFormats::adapt(const BitRange *misfits) {
    for (int i = 0; i < kMaxFormats; ++i) {
        BitRange &range = misfits_[i];
        range = {max(range.below, misfits[i].below), max(range.above, misfits[i].above)};
        const FixedFormat format = (*this)[i];
        if (range.high() > kHighestSummedBit || format.digits > kMostDigits || format.exponent < kLowestBit)
            return false;
    }
    return ++adaptations_ <= kMostAdaptations;
}

} // namespace GPUEXT_DEVICE
