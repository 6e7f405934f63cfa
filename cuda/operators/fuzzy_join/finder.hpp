// Searches the right side of a fuzzy join by one comparison.
#pragma once

#include "operators/fuzzy_join/bound.hpp"
#include "operators/fuzzy_join/segments.hpp"
#include "operators/join/join_side.hpp"

namespace GPUEXT_DEVICE {

// A condition such as a.id < b.id.  A lexicon is sorted by its right column, so a probe skips what that rules out.
struct OrderCondition {
    EngineField left;
    EngineField right;
    bool right_is_greater;
    bool is_strict;
};

// Where searches put their pairs.
struct PairSpace {
    Words pairs;
    uint64_t used = 0;
};

class Finder {
  public:
    // If the nearest pairs are wanted and the limits are wider, an index serves just the limits up to this.
    static constexpr int kFirstCap = 2;

    // Works out the limits for all of the left rows, and builds or recalls what it will search.
    Finder(Context &context, int index, JoinSide &right, const Rows &left, const Comparison &comparison);

    const Bounder &bounder() const { return bounder_; }
    bool has_capped_index() const { return is_capped_ && has_segments_; }
    const Numbers &null_labels() const { return null_labels_; }

    // Rows that are flagged need everything.  Both arrays may be null.
    Buffer<Need> needs(const Rows &probes, const double *thresholds, const uint8_t *flagged);

    // Adds the pairs within each probe's cut, and may lower that as PairSearch says.  Returns the share of the work
    // that it did: less than 1 if the space overflowed.
    double search(const Rows &probes, int *cuts, uint32_t want, bool is_capped, PairSpace &space);

  private:
    struct Part {
        JoinSide::Part rows;
        const Derived *lexicon;
        std::vector<LengthClass> classes;
        Buffer<LengthClass> stored_classes{};
        std::optional<SegmentPlan> segments{};
        LexiconView view{};
    };

    void add_part(const JoinSide::Part &rows);
    void relate_lengths(const Rows &left);
    std::vector<int> find_limits(const Rows &left);
    void index_part(Part &part, IndexDemand demand);
    EngineRecipe recipe_for(EngineDerivedKind kind) const;
    uint32_t shares_for(const Part &part, uint32_t probes, bool is_capped, size_t &work) const;

    Context &context_;
    Stream &stream_;
    const int index_;
    const EngineOperator &op_;
    JoinSide &right_;
    Bounder bounder_;
    const EngineField left_text_;
    const EngineField right_text_;
    const std::optional<OrderCondition> order_;
    const uint32_t block_keys_;

    std::vector<Part> parts_;
    Numbers null_labels_;
    int longest_left_ = 0;
    int longest_right_ = 0;
    Buffer<int16_t> limits_;
    int widest_ = -1;
    bool is_capped_ = false;
    bool has_segments_ = false;
};

// A flag for each row: 1 if one of the columns is in that state.
Flags find_state(Context &context, const Rows &rows, const std::vector<EngineField> &columns, EngineState state);

} // namespace GPUEXT_DEVICE
