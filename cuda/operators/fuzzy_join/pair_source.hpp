// The candidate pairs of a fuzzy join: a superset of those that it needs, each once.
//
// They are what its comparisons find, and all pairs of the rows that those cannot search by.
// A string that is too long for a device is one of these, so core gets to raise its error.
#pragma once

#include "operators/fuzzy_join/finder.hpp"

namespace GPUEXT_DEVICE {

// One attempt at some left rows.  Only the last is sure to give all that they need.
struct Round {
    uint32_t want; // as in PairSearch
    bool is_capped;
    bool is_last;
    uint32_t prefix = 0; // if not 0, it does not search, and takes so many of the first right rows with equal keys
};

struct CandidatePairs {
    Rows pairs;           // in order; Rows::kLeft numbers the probes
    Buffer<Need> covered; // by probe, if the round has a want
};

class PairSource {
  public:
    PairSource(Context &context, int index, JoinSide &right, const Rows &left);

    const std::vector<Round> &rounds() const { return rounds_; }

    // Nothing if there are several probes and too many pairs.  "fitting" is set to the number of probes to try next.
    std::optional<CandidatePairs> find(const Rows &probes, const double *thresholds, const Round &round,
                                       uint32_t &fitting);

    // Only if some round has a want.
    Buffer<Need> needs(const Rows &probes, const double *thresholds) {
        return needs(finders_.front(), probes, thresholds);
    }

  private:
    struct Attempt;

    // An operand of an OR.
    struct Equality {
        EngineField left;
        std::vector<const Derived *> tables;
    };

    bool takes_every_pair() const { return finders_.empty() && equalities_.empty(); }
    void plan_rounds();
    Buffer<Need> needs(Finder &finder, const Rows &probes, const double *thresholds);
    bool add_found(Attempt &attempt, const Numbers &probes);
    bool search(Attempt &attempt, Finder &finder);
    bool add_product(Attempt &attempt, const Numbers &probes, const Numbers &labels);
    bool add_every_pair(Attempt &attempt, const Numbers &probes);
    bool add_equal(Attempt &attempt, const Numbers &probes, const EngineField *keys, uint32_t nkeys,
                   const std::vector<const Derived *> &tables);

    Context &context_;
    Stream &stream_;
    const int index_;
    const EngineOperator &op_;
    JoinSide &right_;

    std::list<Finder> finders_;
    std::vector<Equality> equalities_;
    std::vector<Round> rounds_;
    std::vector<EngineField> undecided_left_; // the columns that are measured, and may be
    Numbers undecided_labels_;
    std::optional<Numbers> all_labels_;
    uint64_t capacity_ = 0; // that the last search had
};

} // namespace GPUEXT_DEVICE
