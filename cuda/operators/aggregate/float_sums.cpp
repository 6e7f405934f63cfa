// Sums each group's floats in a fixed-point format that is wide enough for any.
//
// Such a sum is too large to keep for each group.  So a group's thread sums its values up to the end of the tile in
// which it starts, and rounds at once.  What a group has in further tiles is its overhang, which those tiles' threads
// have summed before.  A tile has at most one group with an overhang, and no thread takes more than a tile's values.
#include "operators/aggregate/float_sums.hpp"

#include "fused/atomics.hpp"
#include "operators/aggregate/float_rounding.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kTile = 256;
constexpr size_t kValueWeight = 8;
constexpr size_t kRoundingWeight = 64;

// Only the digits from "first" to "end" are set, so that ordinary values touch little memory.
template <bool kWithSquares> class FloatSum {
  public:
    enum Counter { kValues, kNegativeZeros, kUndecided, kInfinities, kMinusInfinities, kCounters };
    static constexpr int kSquareWords = kWithSquares ? 2 * kWidestDigits : 0;
    static constexpr int kWords = kCounters + kWidestDigits + kSquareWords;

    GPUEXT_SHARED FloatSum(const Grouping &grouping, const Value *values, uint32_t begin, uint32_t end) {
        for (int i = 0; i < kCounters; ++i)
            words_[i] = 0;
        for (uint32_t place = begin; place < end; ++place) {
            // The next group follows on the same cpu thread.
            if (grouping.places - place > kPrefetchAhead)
                prefetch(values + grouping.order[place + kPrefetchAhead]);
            add(values[grouping.order[place]]);
        }
    }

    // An overhang has all the words of a sum, and starts as zeros.
    GPUEXT_SHARED void add_to(uint64_t *overhang) const {
        const auto add_words = [&](int first, int end) {
            for (int i = first; i < end; ++i)
                if (words_[i] != 0)
                    Atomic<false>::add(overhang + i, words_[i]);
        };
        add_words(0, kCounters);
        add_words(kSumAt + first_, kSumAt + end_);
        if (kWithSquares)
            add_words(kSquaresAt + 2 * first_, kSquaresAt + 2 * end_);
    }

    GPUEXT_SHARED void add_from(const uint64_t *overhang) {
        for (int i = 0; i < kWords; ++i) {
            if (overhang[i] == 0)
                continue;
            if (i >= kSumAt) {
                const int digit = i < kSquaresAt ? i - kSumAt : (i - kSquaresAt) / 2;
                cover(digit, digit + 1);
            }
            words_[i] += overhang[i];
        }
    }

    // The planner's expressions divide the result by the count.  That division raises an error if it underflows.
    GPUEXT_SHARED Partial result() const {
        const uint64_t count = words_[kValues];
        if (count == 0 || words_[kUndecided] > 0)
            return {0, 0, 0, words_[kUndecided] > 0};
        if (words_[kInfinities] + words_[kMinusInfinities] > 0)
            return {not_finite().integer, count, 0, false};
        const FixedFormat format{kLeastExponent + first_ * kDigitBits, end_ - first_};
        const uint64_t *sum = words_ + kSumAt + first_;
        double real = 0;
        if constexpr (kWithSquares)
            real = round_deviations(sum, words_ + kSquaresAt + 2 * first_, format, count);
        else
            real = words_[kNegativeZeros] == count ? -0.0 : round_sum(sum, format);
        return {Value::of_real(real).integer, count, 0, real != 0 && real / static_cast<double>(count) == 0};
    }

  private:
    static constexpr int kSumAt = kCounters;
    static constexpr int kSquaresAt = kSumAt + kWidestDigits;

    // A NaN counts as both infinities.
    GPUEXT_SHARED Value not_finite() const {
        const bool is_nan = kWithSquares || (words_[kInfinities] > 0 && words_[kMinusInfinities] > 0);
        return Value::of_real(is_nan ? __builtin_nan("") : words_[kInfinities] > 0 ? HUGE_VAL : -HUGE_VAL);
    }

    GPUEXT_SHARED void clear(int digit) {
        words_[kSumAt + digit] = 0;
        if constexpr (kWithSquares)
            words_[kSquaresAt + 2 * digit] = words_[kSquaresAt + 2 * digit + 1] = 0;
    }

    GPUEXT_SHARED void cover(int first, int end) {
        if (first_ == end_)
            first_ = end_ = first;
        while (first_ > first)
            clear(--first_);
        while (end_ < end)
            clear(end_++);
    }

    GPUEXT_SHARED void add(const Value &value) {
        constexpr FixedFormat kWidest{kLeastExponent, kWidestDigits};
        const FloatParts parts = FloatParts::of(value);
        if (value.present() && !(fabs(value.real) <= kLargestDouble)) {
            ++words_[kValues];
            words_[kInfinities] += !(value.real < 0);
            words_[kMinusInfinities] += !(value.real > 0);
            return;
        }
        if (!value.present() || parts.high() > kHighestSummedBit) {
            words_[kUndecided] += !value.is_null();
            return;
        }
        ++words_[kValues];
        if (parts.mantissa == 0) {
            words_[kNegativeZeros] += parts.sign < 0;
            return;
        }
        const int first = min((parts.exponent - kLeastExponent) / kDigitBits, kWidestDigits - kValueDigits);
        cover(first, first + kValueDigits);
        add_value(words_ + kSumAt, kWidest, parts);
        if constexpr (kWithSquares)
            add_square(words_ + kSquaresAt, kWidest, parts);
    }

    uint64_t words_[kWords];
    int first_ = 0;
    int end_ = 0;
};

template <bool kWithSquares> struct Tiles {
    using Sum = FloatSum<kWithSquares>;

    Grouping grouping;
    const Value *values;
    uint64_t *overhangs;

    // The end of a group's values within the tile that has one of its places.
    GPUEXT_SHARED uint32_t end_in_tile(uint32_t group, uint32_t place) const {
        return place + min(grouping.end_of(group) - place, kTile - place % kTile);
    }

    GPUEXT_SHARED uint64_t *overhang_of(uint32_t group) const {
        return overhangs + size_t{grouping.starts[group] / kTile} * Sum::kWords;
    }

    GPUEXT_SHARED void sum_overhang(uint32_t tile) const {
        const uint32_t place = tile * kTile;
        if (const uint32_t group = grouping.groups[place] - 1; grouping.starts[group] < place)
            Sum(grouping, values, place, end_in_tile(group, place)).add_to(overhang_of(group));
    }

    GPUEXT_SHARED Partial sum_group(uint32_t group) const {
        const uint32_t end = end_in_tile(group, grouping.starts[group]);
        Sum sum(grouping, values, grouping.starts[group], end);
        if (end < grouping.end_of(group))
            sum.add_from(overhang_of(group));
        return sum.result();
    }
};

template <bool kWithSquares> Buffer<Partial> sum_tiles(Stream &stream, const Grouping &grouping, const Value *values) {
    const auto count = static_cast<uint32_t>(divide_up<uint64_t>(grouping.places, kTile));
    const Words overhangs(stream, size_t{count} * FloatSum<kWithSquares>::kWords);
    stream.fill(overhangs.data(), 0, overhangs.bytes());
    const Tiles<kWithSquares> tiles{grouping, values, overhangs.data()};
    for_each_index(stream, count, kTile * kValueWeight, [=] GPUEXT_SHARED(uint32_t tile) { tiles.sum_overhang(tile); });
    return tabulate<Partial>(stream, grouping.count,
                             min(grouping.places / grouping.count, kTile) * kValueWeight + kRoundingWeight,
                             [=] GPUEXT_SHARED(uint32_t group) { return tiles.sum_group(group); });
}

} // namespace

Buffer<Partial> sum_floats(Stream &stream, const Grouping &grouping, uint8_t kind, const Value *values) {
    return kind == ENGINE_AGGREGATE_SQUARES ? sum_tiles<true>(stream, grouping, values)
                                            : sum_tiles<false>(stream, grouping, values);
}

} // namespace GPUEXT_DEVICE
