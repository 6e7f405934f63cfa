// The string measures: what each gives for two strings, and what it can give for strings that are known to be apart.
//
// An index does not compute a measure.  It counts a distance: a number from 0 to 255, which grows as strings differ.
// A measure is a struct with these members, and has a row in GPUEXT_MEASURES:
//
//   kDistance      the kind of distance that its index counts
//   kReadsLengths  whether bound() depends on the strings' lengths
//   kEditsPerUnit  0 unless its result is a count of edits, with optional costs and a bound.  Then the most plain
//                  edits that one of its own can stand for.  The search of a column serves such a measure too.
//   value()        its result, for arguments that are all present and not overlong
//   long_value()   its result if a string is overlong
//   bound()        a range that has its result for any strings which are as Apart says.  "known" has the lowest and
//                  the highest value of each further argument.  The range must not grow with the distance.
#pragma once

#include "expr/edit_distance.hpp"
#include "expr/jaccard.hpp"
#include "expr/jaro_winkler.hpp"
#include "expr/operation.hpp"
#include "expr/trigrams.hpp"

namespace GPUEXT_DEVICE {

enum class DistanceKind : uint8_t {
    Edits,
    Swaps,   // edits, with a swap of neighbours as one
    Letters, // characters of the longer string that the other has no counterpart for, wherever they stand

    // These are shares of some trigrams that are not common to both strings, in whole steps of 1 / kTrigramSteps.
    OfAllTrigrams,
    OfFirstTrigrams, // in a join, the first string is the left one
    OfSecondTrigrams
};

constexpr int kTrigramSteps = 250;

GPUEXT_SHARED constexpr bool is_by_trigrams(DistanceKind kind) {
    return kind == DistanceKind::OfAllTrigrams || kind == DistanceKind::OfFirstTrigrams ||
           kind == DistanceKind::OfSecondTrigrams;
}

// The same distance, with the strings exchanged.
GPUEXT_SHARED constexpr DistanceKind reversed(DistanceKind kind) {
    return kind == DistanceKind::OfFirstTrigrams    ? DistanceKind::OfSecondTrigrams
           : kind == DistanceKind::OfSecondTrigrams ? DistanceKind::OfFirstTrigrams
                                                    : kind;
}

// Between sets of two sizes.  It is the greatest if they have nothing in common, also if they are empty.
GPUEXT_INLINE int trigram_distance(DistanceKind kind, int first, int second, int common) {
    const int whole = kind == DistanceKind::OfAllTrigrams     ? first + second - common
                      : kind == DistanceKind::OfFirstTrigrams ? first
                                                              : second;
    return common == 0 ? kTrigramSteps : kTrigramSteps * (whole - common) / whole;
}

// Tells without dividing whether a second set is within some distance of a first.
class TrigramLimit {
  public:
    GPUEXT_INLINE TrigramLimit(DistanceKind kind, int first, int limit) {
        const int share = kTrigramSteps - 1 - limit;
        per_common_ = kTrigramSteps + (kind == DistanceKind::OfAllTrigrams ? share : 0);
        per_second_ = kind == DistanceKind::OfFirstTrigrams ? 0 : share;
        base_ = share < 0 ? -1 : kind == DistanceKind::OfSecondTrigrams ? 0 : share * first;
    }

    GPUEXT_INLINE bool admits(int second, int common) const {
        return common * per_common_ > base_ + second * per_second_;
    }

  private:
    int per_common_;
    int per_second_;
    int base_;
};

// The least distance of one kind between strings that have "distance" of another.
GPUEXT_SHARED inline int least_distance(DistanceKind wanted, DistanceKind known, int distance) {
    if (wanted == known || (known == DistanceKind::Letters && wanted == DistanceKind::Swaps))
        return distance;
    if (wanted == DistanceKind::Edits && (known == DistanceKind::Swaps || known == DistanceKind::Letters))
        return distance;
    return wanted == DistanceKind::Swaps && known == DistanceKind::Edits ? (distance + 1) / 2 : 0;
}

struct DistanceRange {
    int least;
    int most;
};

// The distances that strings of two lengths can have.  The second length is negative if it is not known.
GPUEXT_SHARED inline DistanceRange possible_distances(DistanceKind kind, int length, int other) {
    switch (kind) {
    case DistanceKind::Edits:
    case DistanceKind::Swaps:
    case DistanceKind::Letters:
        return other < 0 ? DistanceRange{0, ENGINE_MAX_CHARS}
                         : DistanceRange{max(length, other) - min(length, other), max(length, other)};
    case DistanceKind::OfAllTrigrams:
    case DistanceKind::OfFirstTrigrams:
    case DistanceKind::OfSecondTrigrams:
        return {0, kTrigramSteps};
    }
    GPUEXT_UNREACHABLE();
}

// What is known of a measure's two strings.
struct Apart {
    int distance;                  // at least, of the measure's own kind
    int left_length;               // negative if it is not known
    int right_length;              // likewise
    double longest;                // neither has more characters
    int prefix = ENGINE_MAX_CHARS; // they have no more leading characters in common
};

struct ResultRange {
    double lowest;
    double highest;
};

template <typename Node> GPUEXT_SHARED Costs costs_of(const Node &node, const Value *values) {
    if (!has_arg(node, ENGINE_ARG_INSERT))
        return {};
    return {values[node.args[ENGINE_ARG_INSERT]].integer, values[node.args[ENGINE_ARG_DELETE]].integer,
            values[node.args[ENGINE_ARG_SUBSTITUTE]].integer};
}

template <typename Node> GPUEXT_SHARED int64_t bound_of(const Node &node, const Value *values) {
    return !has_arg(node, ENGINE_ARG_BOUND) ? -1 : values[node.args[ENGINE_ARG_BOUND]].integer;
}

// In place of the distance that a kernel has counted.
constexpr int kUncounted = -1;

// PostgreSQL computes such a measure of overlong strings, or raises its error.
struct ShortMeasure {
    GPUEXT_SHARED static Value long_value(const Text & /* source */, const Text & /* target */) {
        return Value::undecided();
    }
};

struct Levenshtein : ShortMeasure {
    static constexpr DistanceKind kDistance = DistanceKind::Edits;
    static constexpr bool kReadsLengths = false;
    static constexpr int kEditsPerUnit = 1;

    template <typename Node>
    GPUEXT_SHARED static Value value(const Node &node, const Value *values, bool utf8, int counted) {
        const Text source = values[node.args[ENGINE_ARG_SOURCE]].text(utf8);
        const Text target = values[node.args[ENGINE_ARG_TARGET]].text(utf8);
        const Costs costs = costs_of(node, values);
        if (!costs.usable())
            return Value::undecided();
        const int64_t whole = counted == kUncounted ? edit_distance(source, target, costs) : counted * costs.insert;
        return Value::of_integer(apply_bound(whole, bound_of(node, values), source.empty() || target.empty()));
    }

    template <typename Known>
    GPUEXT_SHARED static ResultRange bound(const Operation &node, const Known *known, const Apart &apart) {
        constexpr double kAny = 1e300;
        ResultRange costs{1, 1};
        if (has_arg(node, ENGINE_ARG_INSERT)) {
            costs = {kAny, -kAny};
            for (int i = ENGINE_ARG_INSERT; i <= ENGINE_ARG_SUBSTITUTE; ++i)
                costs = {min(costs.lowest, known[node.args[i]].lowest),
                         max(costs.highest, known[node.args[i]].highest)};
        }
        if (costs.lowest < 0 || costs.highest > Costs::kLargest)
            return {-kAny, kAny};
        double lowest = apart.distance * costs.lowest;
        if (const uint8_t most = node.args[ENGINE_ARG_BOUND]; most != kNoArg && known[most].highest >= 0)
            lowest = min(lowest, max(known[most].lowest, 0.0) + 1);
        return {lowest, apart.longest * costs.highest};
    }
};

struct LongLevenshtein : Levenshtein {
    GPUEXT_SHARED static Value long_value(const Text &source, const Text &target) {
        const int edits = count_long_edits(source, target);
        return edits < 0 ? Value::undecided() : Value::of_integer(edits);
    }
};

struct Damerau : ShortMeasure {
    static constexpr DistanceKind kDistance = DistanceKind::Swaps;
    static constexpr bool kReadsLengths = false;
    static constexpr int kEditsPerUnit = 2;

    template <typename Node>
    GPUEXT_SHARED static Value value(const Node &node, const Value *values, bool utf8, int /* counted */) {
        return Value::of_integer(damerau_distance(values[node.args[0]].text(utf8), values[node.args[1]].text(utf8)));
    }

    template <typename Known>
    GPUEXT_SHARED static ResultRange bound(const Operation & /* node */, const Known * /* known */,
                                           const Apart &apart) {
        return {static_cast<double>(apart.distance), apart.longest};
    }
};

template <int kPrefix> struct JaroWithPrefix : ShortMeasure {
    static constexpr DistanceKind kDistance = DistanceKind::Letters;
    static constexpr bool kReadsLengths = true;
    static constexpr int kEditsPerUnit = 0;

    template <typename Node>
    GPUEXT_SHARED static Value value(const Node &node, const Value *values, bool utf8, int /* counted */) {
        return Value::of_real(jaro_winkler(values[node.args[0]].text(utf8), values[node.args[1]].text(utf8), kPrefix));
    }

    template <typename Known>
    GPUEXT_SHARED static ResultRange bound(const Operation & /* node */, const Known * /* known */,
                                           const Apart &apart) {
        const int shorter = min(apart.left_length, apart.right_length);
        if (shorter < 0)
            return {0, 1};
        const int matches = min(max(apart.left_length, apart.right_length) - apart.distance, shorter);
        return {0, jaro_winkler_score(apart.left_length, apart.right_length, matches, 0,
                                      min(matches, min(apart.prefix, kPrefix)))};
    }
};

using Jaro = JaroWithPrefix<0>;
using JaroWinkler = JaroWithPrefix<kWinklerPrefix>;

// A letter that is repeated does not lower it, so no distance bounds it.
struct Jaccard : ShortMeasure {
    static constexpr DistanceKind kDistance = DistanceKind::Letters;
    static constexpr bool kReadsLengths = false;
    static constexpr int kEditsPerUnit = 0;

    template <typename Node>
    GPUEXT_SHARED static Value value(const Node &node, const Value *values, bool utf8, int /* counted */) {
        return Value::of_real(jaccard(values[node.args[0]].text(utf8), values[node.args[1]].text(utf8)));
    }

    template <typename Known>
    GPUEXT_SHARED static ResultRange bound(const Operation & /* node */, const Known * /* known */,
                                           const Apart & /* apart */) {
        return {0, 1};
    }
};

// Its arguments are trigrams, so none is overlong.
struct TrigramMeasure : ShortMeasure {
    static constexpr bool kReadsLengths = false;
    static constexpr int kEditsPerUnit = 0;

    template <typename Known>
    GPUEXT_SHARED static ResultRange bound(const Operation & /* node */, const Known * /* known */,
                                           const Apart &apart) {
        return {0, max(1 - static_cast<double>(apart.distance) / kTrigramSteps, 0.0)};
    }
};

struct Similarity : TrigramMeasure {
    static constexpr DistanceKind kDistance = DistanceKind::OfAllTrigrams;

    template <typename Node>
    GPUEXT_SHARED static Value value(const Node &node, const Value *values, bool /* utf8 */, int /* counted */) {
        return trigram_similarity(Trigrams(values[node.args[0]]), Trigrams(values[node.args[1]]));
    }
};

// No window of the second string has more of the first one's trigrams than the whole has.
template <bool kIsStrict> struct WordSimilarity : TrigramMeasure {
    static constexpr DistanceKind kDistance = DistanceKind::OfFirstTrigrams;

    template <typename Node>
    GPUEXT_SHARED static Value value(const Node &node, const Value *values, bool /* utf8 */, int /* counted */) {
        return word_similarity(Trigrams(values[node.args[0]]), Trigrams(values[node.args[1]]), kIsStrict);
    }
};

// Each operation that has the trait ENGINE_MEASURE, with its struct.
#define GPUEXT_MEASURES(ROW)                                                                                           \
    ROW(ENGINE_OP_DISTANCE, Levenshtein)                                                                               \
    ROW(ENGINE_OP_LONG_DISTANCE, LongLevenshtein)                                                                      \
    ROW(ENGINE_OP_DAMERAU, Damerau)                                                                                    \
    ROW(ENGINE_OP_JARO_WINKLER, JaroWinkler)                                                                           \
    ROW(ENGINE_OP_JARO, Jaro)                                                                                          \
    ROW(ENGINE_OP_JACCARD, Jaccard)                                                                                    \
    ROW(ENGINE_OP_SIMILARITY, Similarity)                                                                              \
    ROW(ENGINE_OP_WORD_SIMILARITY, WordSimilarity<false>)                                                              \
    ROW(ENGINE_OP_STRICT_SIMILARITY, WordSimilarity<true>)

// Equal strings are found by this measure's index.
constexpr uint8_t kEqualityMeasure = ENGINE_OP_DISTANCE;

// The constants of a measure.
struct MeasureTraits {
    DistanceKind distance;
    bool reads_lengths;
};

GPUEXT_SHARED inline MeasureTraits traits_of_measure(uint8_t op) {
#define GPUEXT_ROW(code, Measure)                                                                                      \
    if (op == (code))                                                                                                  \
        return {Measure::kDistance, Measure::kReadsLengths};
    GPUEXT_MEASURES(GPUEXT_ROW)
#undef GPUEXT_ROW
    GPUEXT_UNREACHABLE();
}

// A measure's kEditsPerUnit, or 0 for any other operation.
GPUEXT_SHARED constexpr int edits_per_unit(uint8_t op) {
#define GPUEXT_ROW(code, Measure) op == (code) ? Measure::kEditsPerUnit:
    return GPUEXT_MEASURES(GPUEXT_ROW) 0;
#undef GPUEXT_ROW
}

template <typename Known>
GPUEXT_SHARED ResultRange bound_measure(const Operation &node, const Known *known, const Apart &apart) {
#define GPUEXT_ROW(code, Measure)                                                                                      \
    if (node.op == (code))                                                                                             \
        return Measure::bound(node, known, apart);
    GPUEXT_MEASURES(GPUEXT_ROW)
#undef GPUEXT_ROW
    GPUEXT_UNREACHABLE();
}

} // namespace GPUEXT_DEVICE
