// Places a format around the values that did not fit earlier ones.
#include "operators/aggregate/float_formats.hpp"

#include <utility>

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

FixedFormat FloatFormats::operator[](int node) const {
    const auto found = misfits_.find(node);
    if (found == misfits_.end())
        return kFirstFormat;
    const BitRange &range = found->second;
    const int high = min(range.high() + kSpareAbove, kHighestSummedBit);
    const int digits = max(divide_up(high - range.low() + kSpareBelow, kDigitBits), kFirstFormat.digits);
    return {high - digits * kDigitBits, digits};
}

void FloatFormats::note_misfits(int node, const BitRange &misfits) {
    if (misfits.empty())
        return;
    BitRange &range = misfits_[node];
    range = {max(range.below, misfits.below), max(range.above, misfits.above)};
    has_new_misfits_ = true;
}

bool FloatFormats::adapt() {
    if (!std::exchange(has_new_misfits_, false))
        return true;
    for (const auto &[node, range] : misfits_) {
        const FixedFormat format = (*this)[node];
        if (range.high() > kHighestSummedBit || format.digits > kMostDigits || format.exponent < kLowestBit)
            return false;
    }
    return ++adaptations_ <= kMostAdaptations;
}

} // namespace GPUEXT_DEVICE
