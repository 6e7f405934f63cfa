// The index of a string measure, which finds the right rows within some distance of each probe.
//
// expr/measures.hpp has the rest of a measure.  An index gives candidates, and the join's program verifies them.
#pragma once

#include "operators/fuzzy_join/candidates.hpp"

namespace GPUEXT_DEVICE {

constexpr int kMostDistance = (1 << kApartBits) - 1;

// A condition such as a.id < b.id.
struct OrderCondition {
    EngineField left;
    EngineField right;
    bool right_is_greater;
    bool is_strict;
};

// The right rows that such a condition allows a probe, as sortable() has their column.
struct OrderRange {
    uint64_t lowest = 0;
    uint64_t highest = UINT64_MAX;

    GPUEXT_SHARED bool has(const Value &value, uint8_t type) const {
        return value.present() && sortable(value, type) >= lowest && sortable(value, type) <= highest;
    }
};

// Keys that are equal in each pair that is searched for.  Any further ones are only compared afterwards.
struct BlockingKeys {
    static constexpr uint32_t kMost = 4;

    uint32_t count = 0;
    EngineField left[kMost] = {};
    EngineField right[kMost] = {};
    uint32_t fanout = 0; // the right rows that a probe's keys are expected to leave
};

// In each pair that is needed, neither string is null, and they are within this limit of edits, swaps or letters.
struct SecondField {
    EngineField left;
    EngineField right;
    int limit;
};

// What is to be indexed.  An index may leave out the pairs that the order, the keys or the second field rule out.
struct IndexSubject {
    const JoinTask &task;
    DistanceKind distance;
    EngineField left_text;
    EngineField right_text;
    std::optional<OrderCondition> order;
    BlockingKeys keys;
    int prefix; // the leading characters that the strings must have in common, at most four
    std::optional<SecondField> second;
};

// The greatest distance at which any pair is needed, or -1.
struct LimitTable {
    const int16_t *limits; // on the device: by the probe's length, then the right string's
    std::vector<int16_t> on_host;
    int widest;
    int longest_left;
    bool wants_nearest; // the first searches will want only a few pairs of each probe
};

struct IndexQuery {
    const Rows &probes;

    // On the device, each probe's own limit.  It is -1 for those without a string, or with a null key or order.
    //
    // If "want" is not 0, a search may lower a cut to one within which it has found so many pairs.  In a join that
    // needs only one match it may lower it to -1 then.
    int *cuts;
    uint32_t want;
    bool is_capped; // no cut is above MeasureIndex::cap()
};

// Where a search puts its pairs, as pair_word() makes them.
struct PairSpace {
    Words pairs;
    uint64_t used = 0;
};

// Its constructor builds or recalls what does not depend on the limits, with JoinSide::derive().
class MeasureIndex {
  public:
    MeasureIndex() = default;
    MeasureIndex(const MeasureIndex &) = delete;
    virtual ~MeasureIndex() = default;

    // The length of the longest right string.
    virtual int longest() const = 0;

    // Is called once, before any search.  The table's array outlives the searches.
    virtual void prepare(const LimitTable &table) = 0;

    // Adds at least the pairs of two present strings that are within their probe's final cut and the table's limit.
    // Returns the share of the work that it did: less than 1 if the space overflowed.
    virtual double search(const IndexQuery &query, PairSpace &space) = 0;

    // A search is much quicker if no cut is above this.
    virtual int cap() const { return kMostDistance; }

    // True if the distance in a pair's word is as a rule the true one.
    virtual bool counts_exactly() const { return false; }
};

struct IndexMethod {
    std::unique_ptr<MeasureIndex> (*make)(const IndexSubject &subject);

    // The share of unrelated strings of one length that are within a limit, roughly.
    double (*share_within)(int length, int limit);
};

// The file of a measure's index defines its overload.
#define GPUEXT_ROW(code, Measure) IndexMethod index_method_of(Measure);
GPUEXT_MEASURES(GPUEXT_ROW)
#undef GPUEXT_ROW

inline IndexMethod index_method(uint8_t measure) {
#define GPUEXT_ROW(code, Measure)                                                                                      \
    if (measure == (code))                                                                                             \
        return index_method_of(Measure());
    GPUEXT_MEASURES(GPUEXT_ROW)
#undef GPUEXT_ROW
    GPUEXT_UNREACHABLE();
}

// Limits do not depend on the length of trigrams, which counts as 0.
GPUEXT_SHARED inline int length_of(const FieldView &field, const Value &value, bool utf8) {
    return field.type == ENGINE_TEXT ? static_cast<int>(value.text(utf8).length()) : 0;
}

// What is read of a probe.
struct ProbeView {
    FieldView text;
    FieldView order; // the text again if there is none
    KeysView blocks;
    bool utf8;
    bool has_order;
    OrderCondition condition;

    ProbeView(const IndexSubject &subject, const Rows &probes)
        : text(subject.task.context.measured_view(probes, subject.left_text)),
          order(subject.order ? subject.task.context.view(probes, subject.order->left) : text),
          blocks(subject.task.context, probes, subject.keys.left, subject.keys.count),
          utf8(subject.task.op().program.utf8 != 0), has_order(subject.order.has_value()),
          condition(subject.order.value_or(OrderCondition{})) {}

    GPUEXT_SHARED OrderRange orders_of(uint32_t row) const {
        if (!has_order)
            return {};
        const uint64_t key = sortable(order.load(row), order.type);
        return condition.right_is_greater ? OrderRange{key + (condition.is_strict && key < UINT64_MAX), UINT64_MAX}
                                          : OrderRange{0, key - (condition.is_strict && key > 0)};
    }
};

} // namespace GPUEXT_DEVICE
