// How far apart two strings of a pair can be, if the pair is to be of any use.
//
// The join's program is evaluated on intervals, supposing that the strings are at least
// some distance apart.  The greatest for which its condition may still hold is a safe limit,
// whatever the form of the condition.  A sort key that must reach a threshold is treated alike.
#pragma once

#include "operators/fuzzy_join/nearest.hpp"
#include "plan/schedule.hpp"

namespace GPUEXT_DEVICE {

// In place of a node.
constexpr uint16_t kAllFilters = ENGINE_NONE;

// A flag for each column of a program.
using ColumnSet = std::vector<bool>;

// A column of each side that some node compares.
struct Compared {
    uint16_t left; // columns of the program
    uint16_t right;
    uint8_t measure;  // the EngineOp by whose index they are searched
    bool is_reversed; // its first argument is the right column

    DistanceKind distance() const {
        const DistanceKind kind = traits_of_measure(measure).distance;
        return is_reversed ? reversed(kind) : kind;
    }

    // The limits that are tried where none follows from a condition: a few edits, or tenths of the trigrams.
    static constexpr int kGivenLevels = 9;
    int limit_at(int level) const { return is_by_trigrams(distance()) ? (level + 1) * kTrigramSteps / 10 : level; }
};

// Columns of the program that are equal wherever some condition holds.
struct EqualColumns {
    uint16_t left;
    uint16_t right;
    double share; // of all pairs
};

// Further columns of text, which have so many edits at most wherever some condition holds.
struct NearColumns {
    uint16_t left;
    uint16_t right;
    int limit;
};

// Two columns, and what limits how far apart they are.
struct Comparison : Compared {
    static constexpr int kMostOthers = 3;

    uint16_t condition;
    bool by_hash = false; // they are not text, and must be equal

    // Where no one comparison has a limit, some are given that of one level.  The last then takes the pairs that are
    // beyond it in those others.
    int16_t given_level = -1;
    uint8_t nothers = 0;
    Compared others[kMostOthers] = {};

    // It takes only the pairs that have so many leading characters in common.
    uint8_t least_prefix = 0;
    uint8_t most_prefix = ENGINE_MAX_CHARS;

    // Blocking keys that it has beyond the join's, as in one branch of an OR.
    std::vector<EqualColumns> blocks{};
    std::optional<NearColumns> second{};

    bool has_given_limit() const { return given_level >= 0 && nothers == 0; }
};

// How much longer another column is than its side's string, where that is present.
struct Slack {
    int least;
    int most; // beyond any length if it is not known
    bool may_be_null;
};

// A scheduled node, with what is known of it beforehand.
struct IntervalStatement {
    enum Role : uint8_t { kKnown, kString, kLeftColumn, kFilter, kLength, kMeasure, kEquality, kOther };

    Operation operation;
    uint8_t target;
    Role role;
    bool must_hold;
    bool is_key;

    bool is_left;          // the side of "column"
    bool is_ours;          // it is a measure or an equality of the comparison's columns
    uint8_t most_prefix;   // the comparison's
    int16_t apart;         // if not 0, it is one of another comparison's, which are at least so far apart
    DistanceKind distance; // the kind of distance that is known of its columns, in the order of its arguments
    uint16_t column;       // the column that it reads or takes the length of, or ENGINE_NONE

    Interval known;
    Slack slack;
    FieldView left;
};

// Evaluates statements on intervals, on the host or in a kernel.
struct LimitsView {
    static constexpr int kNull = -1;
    static constexpr int kAnyLength = -2;
    static constexpr uint32_t kAnyRow = UINT32_MAX;

    struct Pair {
        int left_length;
        int right_length;
        uint32_t left_row = kAnyRow;
        double threshold = kEndless; // the badness that its first key must not exceed
    };

    const IntervalStatement *statements;
    uint32_t count;
    int given_limit; // if it is not negative, it stands for the statements
    DistanceKind distance;
    EngineKey key;

    // The cost of limit(), in simple steps.
    size_t weight() const { return size_t{64} * max(count, 16U); }

    // The least badness that the pair's first key may have; NaN if the condition cannot hold.
    GPUEXT_SHARED double prospect(const Pair &pair, int apart) const;

    GPUEXT_SHARED bool may_need(const Pair &pair, int apart) const { return prospect(pair, apart) <= pair.threshold; }

    // The greatest distance at which a pair may be needed, or "known" if that is more.
    GPUEXT_SHARED int limit(const Pair &pair, int known = -1) const {
        const DistanceRange possible = possible_distances(distance, pair.left_length, pair.right_length);
        int low = max(possible.least, known + 1);
        if (low > possible.most || !may_need(pair, low))
            return known;
        for (int high = possible.most; low < high;) {
            const int middle = min(2 * low + 1, (low + high + 1) / 2);
            if (may_need(pair, middle))
                low = middle;
            else
                high = middle - 1;
        }
        return low;
    }

  private:
    static constexpr double kLongestText = 1 << 30;

    GPUEXT_SHARED static int length_of_side(const IntervalStatement &statement, const Pair &pair) {
        return statement.is_left ? pair.left_length : pair.right_length;
    }

    // How far apart a node's strings are at least, if they are present.
    GPUEXT_SHARED static int least_apart(const IntervalStatement &statement, int apart) {
        return statement.is_ours ? apart : statement.apart;
    }

    GPUEXT_SHARED static Interval length(const IntervalStatement &statement, const Interval &text, const Pair &pair) {
        if (!text.has_values())
            return Interval::null();
        const Slack &slack = statement.slack;
        const int own = statement.column == ENGINE_NONE ? kAnyLength : length_of_side(statement, pair);
        if (own < 0 || slack.most > ENGINE_MAX_CHARS)
            return {0, kLongestText, text.may_be_null};
        return {max<double>(own + slack.least, 0), static_cast<double>(own + slack.most), slack.may_be_null};
    }

    GPUEXT_SHARED static Interval measure(const IntervalStatement &statement, const Interval *known, const Pair &pair,
                                          int apart) {
        const Operation &node = statement.operation;
        bool may_be_null = false;
        for (const uint8_t arg : node.args) {
            if (arg != kNoArg && !known[arg].has_values())
                return Interval::null();
            may_be_null |= arg != kNoArg && known[arg].may_be_null;
        }
        Apart strings{
            least_distance(traits_of_measure(node.op).distance, statement.distance, least_apart(statement, apart)),
            kAnyLength, kAnyLength, kLongestText};
        if (statement.is_ours)
            strings = {strings.distance, pair.left_length, pair.right_length, ENGINE_MAX_CHARS, statement.most_prefix};
        const ResultRange result = bound_measure(node, known, strings);
        return Interval::of(result.lowest, result.highest, node.type, may_be_null);
    }

    GPUEXT_INLINE static Interval evaluate(const IntervalStatement &statement, const Interval *known, const Pair &pair,
                                           int apart) {
        const Operation &node = statement.operation;
        switch (statement.role) {
        case IntervalStatement::kKnown:
            return statement.known;
        case IntervalStatement::kString:
            return length_of_side(statement, pair) == kNull ? Interval::null() : Interval::any(false);
        case IntervalStatement::kLeftColumn:
            return pair.left_row == kAnyRow ? statement.known
                                            : Interval::of(statement.left.load(pair.left_row), node.type);
        case IntervalStatement::kFilter:
            return known[node.args[0]];
        case IntervalStatement::kLength:
            return length(statement, known[node.args[0]], pair);
        case IntervalStatement::kMeasure:
            return measure(statement, known, pair, apart);
        case IntervalStatement::kEquality:
            if (least_apart(statement, apart) > 0)
                return Interval::truth(true, false, known[node.args[0]].may_be_null || known[node.args[1]].may_be_null);
            break;
        case IntervalStatement::kOther:
            break;
        }
        return apply(node, known);
    }
};

GPUEXT_RARE double LimitsView::prospect(const Pair &pair, int apart) const {
    constexpr double kNever = __builtin_nan("");
    if (given_limit >= 0)
        return apart <= given_limit && pair.left_length != kNull && pair.right_length != kNull ? -kEndless : kNever;

    Interval known[kRegisters];
    double best = -kEndless;
    for (const IntervalStatement *statement = statements; statement < statements + count; ++statement) {
        const Interval value = evaluate(*statement, known, pair, apart);
        known[statement->target] = value;
        if (statement->must_hold && !value.may_hold())
            return kNever;
        if (statement->is_key)
            best = badness(value, key).lowest;
    }
    return best;
}

// Makes the statements for one comparison.
class DistanceLimits {
  public:
    // Both sides have been supplied.
    DistanceLimits(const Context &context, int index, const Comparison &comparison);

    const Comparison &comparison() const { return comparison_; }

    // A view lasts until the next call.
    LimitsView on_host() const { return view_of(statements_.data()); }
    LimitsView on_device(Stream &stream);

    // The columns whose lengths the program reads, as in length(name) beside a distance of lower(name).
    std::vector<uint16_t> other_measured_columns() const;
    void relate_length(uint16_t column, const Slack &slack);

    void look_at(const Context &context, const Rows &left_rows);

    // Could a left row's own limit be below that of its length?
    bool depends_on_left_row() const { return depends_on_left_row_; }
    bool depends_on_right_length() const;

    // Does a smaller distance allow a better first key?
    bool orders_pairs() const;

  private:
    uint16_t column_of(int node) const;
    bool compares(const EngineNode &node, const Compared &columns) const;
    DistanceKind distance_as_in(const EngineNode &node, const Compared &columns) const;
    IntervalStatement prepare(const Context &context, int index, const Scheduled &next) const;
    bool has_left_number_beside_measure(int condition) const;
    LimitsView view_of(const IntervalStatement *statements) const;

    const EngineProgram &program_;
    Comparison comparison_;
    EngineKey key_{0, ENGINE_NONE, 0, 0};
    ColumnSet is_left_;
    bool depends_on_left_row_ = false;
    std::vector<IntervalStatement> statements_;
    Buffer<IntervalStatement> stored_;
};

// The nodes that must hold if a condition does.
std::vector<int> roots_of(const EngineProgram &program, uint16_t condition);

// The columns of a join's program that are of its left side.
ColumnSet left_columns_of(const EnginePlan &plan, int index);

} // namespace GPUEXT_DEVICE
