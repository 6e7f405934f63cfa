// A value is cut into digits that are narrower than a word, as few as all the values need.  Each digit has a running
// sum of its own, so nothing carries until a frame's digits are put together.
#include "operators/aggregate/prefix_sums.hpp"

#include "expr/wide.hpp"
#include "fused/atomics.hpp"
#include "operators/aggregate/float_rounding.hpp"
#include "plan/routine.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr size_t kRoundingWeight = 256;
constexpr int kLimbBits = 32;

// Within these bits no result of a regression overflows or underflows.
constexpr int kModerateBit = 112;

// A place's first two digits have two counters each.  A NaN counts as both infinities.
enum Digit { kCounts, kInfinities, kFirstDigit };
constexpr uint64_t kValue = 1;
constexpr uint64_t kNegativeZero = uint64_t{1} << 32;
constexpr uint64_t kInfinity = 1;
constexpr uint64_t kMinusInfinity = uint64_t{1} << 32;

[[noreturn]] void decline() { throw Failure(ENGINE_DECLINED, "a sum is too large or too small for a device"); }

struct SumsView {
    uint64_t *sums;
    uint32_t places;
    Frames frames;

    GPUEXT_SHARED uint64_t &at(int digit, uint32_t place) const { return sums[size_t{places} * digit + place]; }
    GPUEXT_SHARED uint64_t before(int digit, uint32_t place) const { return place ? at(digit, place - 1) : 0; }

    GPUEXT_SHARED uint64_t over(uint32_t frame, int digit) const {
        uint64_t sum = 0;
        for (int i = 0; i < frames.spans(); ++i) {
            const Span span = frames.span(frame, i);
            sum += before(digit, span.end) - before(digit, span.first);
        }
        return sum;
    }
};

// The caller sets each digit of each place, and then accumulates.
class PrefixSums {
  public:
    PrefixSums(Stream &stream, const Frames &frames, uint32_t places, int digits)
        : sums_(stream, size_t{places} * digits), view_{sums_.data(), places, frames} {}

    const SumsView &view() const { return view_; }

    void accumulate(Stream &stream) {
        for (size_t first = 0; first < sums_.size(); first += view_.places) {
            check_interrupt(stream);
            running_sum(stream, sums_.data() + first, view_.places);
        }
    }

  private:
    Words sums_;
    SumsView view_;
};

// Some words that start as zeros, and that threads only raise.
template <typename Record> class Maxima {
  public:
    explicit Maxima(Stream &stream) : record_(stream, 1) { stream.fill(record_.data(), 0, sizeof(Record)); }
    Record *data() const { return record_.data(); }
    Record read(Stream &stream) const { return read_back(stream, record_.data()); }

  private:
    Buffer<Record> record_;
};

struct ExactRange {
    uint64_t scale;
    uint64_t below; // kWidestScale less the least scale
    uint64_t bits;  // at the greatest scale
    uint64_t has_special;
};

GPUEXT_SHARED Wide number_in(const Value &value, uint8_t type) {
    return type == ENGINE_NUMERIC ? Wide::of(value) : Wide::of(Int128{value.integer}, 0);
}

ExactRange survey_exact(Stream &stream, const Buffer<Value> &values, uint8_t type) {
    const Maxima<ExactRange> found(stream);
    ExactRange *range = found.data();
    const Value *value = values.data();
    for_each_index(stream, type == ENGINE_NUMERIC ? values.size() : 0, 8, [=] GPUEXT_SHARED(uint32_t i) {
        if (!value[i].present())
            return;
        const Wide number = Wide::of(value[i]);
        Atomic<false>::raise_to(&range->scale, number.scale);
        Atomic<false>::raise_to(&range->below, kWidestScale - number.scale);
        Atomic<false>::raise_to(&range->has_special, !number.is_finite());
    });
    for_each_index(stream, values.size(), 16, [=] GPUEXT_SHARED(uint32_t i) {
        if (!value[i].present())
            return;
        const Wide number = number_in(value[i], type);
        const Magnitude digits = number.kind == Wide::kUndecided
                                     ? kWideLimit
                                     : shifted(number.digits, static_cast<int>(range->scale) - number.scale);
        const auto high = static_cast<uint64_t>(digits >> 64);
        Atomic<false>::raise_to(&range->bits, high ? 64 + bit_width(high) : bit_width(static_cast<uint64_t>(digits)));
    });
    return found.read(stream);
}

void cut_into_limbs(Stream &stream, const SumsView &sums, const Value *values, uint8_t type, int scale, int limbs) {
    for_each_index(stream, sums.places, 16, [=] GPUEXT_SHARED(uint32_t i) {
        const Wide number = values[i].present() ? number_in(values[i], type) : Wide::of(Int128{0}, 0);
        const Magnitude size = shifted(number.digits, scale - number.scale);
        const auto digits = static_cast<Int128>(number.is_negative ? -size : size);
        sums.at(kCounts, i) = values[i].present();
        sums.at(kInfinities, i) = number.is_finite()          ? 0
                                  : number.kind == Wide::kNaN ? kInfinity + kMinusInfinity
                                  : number.is_negative        ? kMinusInfinity
                                                              : kInfinity;
        for (int limb = 0; limb < limbs; ++limb) {
            const auto rest = static_cast<uint64_t>(digits >> kLimbBits * limb);
            sums.at(kFirstDigit + limb, i) = limb + 1 < limbs ? static_cast<uint32_t>(rest) : rest;
        }
    });
}

// A sum has the greatest scale among its own values.
Words scales_in_frames(Stream &stream, const Frames &frames, const Buffer<Value> &numerics) {
    const Value *value = numerics.data();
    return combine_frames(
        stream, frames,
        tabulate<uint64_t>(stream, numerics.size(), 8,
                           [=] GPUEXT_SHARED(uint32_t i) { return value[i].present() ? Wide::of(value[i]).scale : 0; }),
        Combining::Greatest);
}

GPUEXT_SHARED Wide join_limbs(const SumsView &sums, uint32_t frame, int limbs, int scale) {
    if (const uint64_t infinities = sums.over(frame, kInfinities); infinities > 0) {
        const bool is_negative = infinities >= kMinusInfinity;
        return is_negative && infinities % kMinusInfinity > 0 ? Wide::special(Wide::kNaN, false)
                                                              : Wide::special(Wide::kInfinite, is_negative);
    }
    Int128 digits = 0;
    for (int limb = limbs - 1; limb >= 0; --limb)
        digits = digits * (Int128{1} << kLimbBits) + static_cast<int64_t>(sums.over(frame, kFirstDigit + limb));
    return Wide::of(digits, scale);
}

GPUEXT_SHARED bool is_finite(const Value &value) { return fabs(value.real) <= kLargestDouble; }

// A null, an infinity or a NaN counts as 0.
GPUEXT_SHARED FloatParts summed_parts(const Value &value) {
    return FloatParts::of(value.present() && is_finite(value) ? value : Value::of_real(0));
}

// With "all_finite", any other value has all the bits there are.
void widen_range(Stream &stream, const Buffer<Value> &values, bool all_finite, BitRange *range) {
    const Value *value = values.data();
    for_each_index(stream, values.size(), 8, [=] GPUEXT_SHARED(uint32_t i) {
        const FloatParts parts = all_finite && value[i].present() ? FloatParts::of(value[i]) : summed_parts(value[i]);
        if (parts.mantissa == 0)
            return;
        Atomic<false>::raise_to(&range->below, BitRange::kBias - parts.low());
        Atomic<false>::raise_to(&range->above, BitRange::kBias + parts.high());
    });
}

FixedFormat format_for(const BitRange &range, int lowest, int highest) {
    if (range.empty())
        return {0, 1};
    if (range.low() < lowest || range.high() > highest)
        decline();
    return {range.low(), divide_up(range.high() - range.low(), kDigitBits)};
}

// Where the digits of the three sums start.  Those of a second value may be the first's.
struct RealLayout {
    FixedFormat format;
    bool has_second;
    bool has_products;

    GPUEXT_SHARED int second() const { return kFirstDigit + has_second * format.digits; }
    GPUEXT_SHARED int products() const { return second() + format.digits; }
    GPUEXT_SHARED int end() const { return products() + has_products * 2 * format.digits; }

    GPUEXT_SHARED void cut(const SumsView &sums, uint32_t place, const Value &x, const Value &y) const {
        const FloatParts a = summed_parts(x);
        const FloatParts b = summed_parts(y);
        const bool is_special = x.present() && !is_finite(x);
        sums.at(kCounts, place) = !x.present() ? 0 : x.integer == INT64_MIN ? kValue + kNegativeZero : kValue;
        sums.at(kInfinities, place) = is_special ? !(x.real < 0) * kInfinity + !(x.real > 0) * kMinusInfinity : 0;
        for (int i = 0; i < format.digits; ++i) {
            sums.at(kFirstDigit + i, place) = value_digit(a, format, i);
            sums.at(second() + i, place) = value_digit(b, format, i);
        }
        for (int i = 0; products() + i < end(); ++i)
            sums.at(products() + i, place) =
                static_cast<int64_t>(a.sign) * b.sign *
                lowest_digit(Unsigned128{a.mantissa} * b.mantissa,
                             a.exponent + b.exponent - 2 * format.exponent - i * kDigitBits);
    }

    // The planner's expressions divide the result by the count.  That division raises an error if it underflows.
    GPUEXT_SHARED Value round(const SumsView &sums, uint32_t frame) const {
        const uint64_t counts = sums.over(frame, kCounts);
        const uint64_t count = counts % kNegativeZero;
        if (count == 0)
            return Value::null();
        if (const uint64_t infinities = sums.over(frame, kInfinities); infinities > 0) {
            const bool is_negative = infinities >= kMinusInfinity;
            const bool is_nan = has_products || (is_negative && infinities % kMinusInfinity > 0);
            return Value::of_real(is_nan ? __builtin_nan("") : is_negative ? -HUGE_VAL : HUGE_VAL);
        }
        uint64_t digits[kFirstDigit + 4 * kWidestDigits];
        for (int i = kFirstDigit; i < end(); ++i)
            digits[i] = sums.over(frame, i);
        const double real =
            has_products ? round_products(digits + kFirstDigit, digits + second(), digits + products(), format, count)
            : counts / kNegativeZero == count ? -0.0
                                              : round_sum(digits + kFirstDigit, format);
        return real != 0 && real / static_cast<double>(count) == 0 ? Value::undecided() : Value::of_real(real);
    }
};

MadeColumn sum_in_layout(Stream &stream, const Frames &frames, const RealLayout &layout, const Buffer<Value> &x,
                         const Buffer<Value> &y) {
    PrefixSums prefixes(stream, frames, x.size(), layout.end());
    const SumsView sums = prefixes.view();
    const Value *first = x.data();
    const Value *second = y.data();
    for_each_index(stream, sums.places, size_t{8} * layout.end(),
                   [=] GPUEXT_SHARED(uint32_t i) { layout.cut(sums, i, first[i], second[i]); });
    prefixes.accumulate(stream);
    const Buffer<Value> results(stream, frames.count);
    Value *result = results.data();
    for_each_sliced(stream, frames.count, kRoundingWeight + size_t{8} * layout.end() * layout.format.digits,
                    [=] GPUEXT_SHARED(uint32_t frame) { result[frame] = layout.round(sums, frame); });
    MadeColumn column = make_column(stream, results, ENGINE_FLOAT64);
    if (select_few(stream, column.states, ENGINE_UNDECIDED).size() > 0)
        decline();
    return column;
}

} // namespace

Words count_in_frames(Stream &stream, const Frames &frames, const Buffer<Value> &values) {
    PrefixSums prefixes(stream, frames, values.size(), 1);
    const SumsView sums = prefixes.view();
    const Value *value = values.data();
    for_each_index(stream, sums.places, 1, [=] GPUEXT_SHARED(uint32_t i) { sums.at(kCounts, i) = value[i].present(); });
    prefixes.accumulate(stream);
    return tabulate<uint64_t>(stream, frames.count, 4, [=] GPUEXT_SHARED(uint32_t frame) {
        uint64_t places = 0;
        for (int i = 0; i < frames.spans(); ++i)
            places += frames.span(frame, i).end - frames.span(frame, i).first;
        return sums.places > 0 ? sums.over(frame, kCounts) : places;
    });
}

MadeColumn sum_exactly(Stream &stream, const Frames &frames, const Buffer<Value> &values, uint8_t type,
                       uint8_t result) {
    constexpr int kMostBits = 126;
    const ExactRange range = survey_exact(stream, values, type);
    const int scale = static_cast<int>(range.scale);
    const int sum_bits = static_cast<int>(range.bits) + bit_width(values.size());
    if (sum_bits > (result == ENGINE_NUMERIC ? kMostBits : 63))
        decline();
    const int limbs = sum_bits <= 63 ? 1 : divide_up(static_cast<int>(range.bits) + 1, kLimbBits);
    PrefixSums prefixes(stream, frames, values.size(), kFirstDigit + limbs);
    const SumsView sums = prefixes.view();
    cut_into_limbs(stream, sums, values.data(), type, scale, limbs);
    prefixes.accumulate(stream);

    const bool may_be_wide = result == ENGINE_NUMERIC && (range.has_special || scale > ENGINE_MAX_SCALE ||
                                                          sum_bits >= bit_width(ENGINE_MAX_DIGITS));
    const Words scales = range.scale + range.below > kWidestScale ? scales_in_frames(stream, frames, values) : Words();
    const Buffer<WideBytes> bytes(stream, may_be_wide ? frames.count : 0);
    const uint64_t *own_scale = scales.data();
    WideBytes *room = bytes.data();
    const Buffer<Value> results =
        tabulate<Value>(stream, frames.count, may_be_wide ? kRoundingWeight : 16, [=] GPUEXT_SHARED(uint32_t frame) {
            if (sums.over(frame, kCounts) == 0)
                return Value::null();
            Wide sum = join_limbs(sums, frame, limbs, scale);
            if (own_scale && sum.is_finite()) {
                sum.scale = static_cast<int16_t>(own_scale[frame]);
                sum.digits = quotient_of(sum.digits, power_of_ten(min(scale - sum.scale, kWideDigits)));
            }
            return room ? sum.value(room[frame])
                        : Value::of_integer(result == ENGINE_NUMERIC ? sum.narrow().pack()
                                                                     : static_cast<int64_t>(sum.signed_digits()));
        });
    return may_be_wide ? make_wide_column(stream, results) : make_column(stream, results, result);
}

MadeColumn sum_reals(Stream &stream, const Frames &frames, const Buffer<Value> &values, uint8_t kind) {
    const Maxima<BitRange> range(stream);
    widen_range(stream, values, false, range.data());
    const FixedFormat format = format_for(range.read(stream), kLeastExponent, kHighestSummedBit);
    return sum_in_layout(stream, frames, {format, false, kind == ENGINE_AGGREGATE_SQUARES}, values, values);
}

MadeColumn sum_products(Stream &stream, const Frames &frames, const Buffer<Value> &x, const Buffer<Value> &y) {
    const Maxima<BitRange> range(stream);
    widen_range(stream, x, true, range.data());
    widen_range(stream, y, true, range.data());
    return sum_in_layout(stream, frames, {format_for(range.read(stream), -kModerateBit, kModerateBit), true, true}, x,
                         y);
}

} // namespace GPUEXT_DEVICE
