// Scores of trigrams between columns and scalars, by which a search can narrow its rows.
//
// A row's distance is the least that it has in any of the scores.  How great that may be is found by
// evaluating the program on intervals, so several scores serve an OR or a greatest() together.
#pragma once

#include "column/input.hpp"
#include "operators/search/threshold.hpp"
#include "plan/bound.hpp"
#include "plan/schedule.hpp"

namespace GPUEXT_DEVICE {

// It has the members that Narrowing uses of a Term, and likewise must not outlast its scalars.
class TrigramTerm {
  public:
    struct Limits {
        int widest;
        bool narrows;
        bool keeps_nulls;
    };

    // Each score by itself, and then all together.
    static std::vector<TrigramTerm> find_all(const EngineOperator &op, const Bound &scalars, const Input &input);

    std::vector<uint32_t> columns() const;

    // A greater distance makes the first of the top's keys worse.
    bool orders_rows() const;

    Limits limits(const Stream &stream, const SortKey &threshold) const;

    // Like measure(), with distances for edits.  The cut is taken from a sample.
    int measure(Stream &stream, const TilesView &tiles, const Limits &limits, uint32_t want, uint8_t *codes) const;

    // One score, as a kernel has it.
    struct Score {
        const ValuesView *column;
        Value scalar;
        TrigramSignature signature; // the scalar's
        int size;
        DistanceKind kind; // with the scalar first
    };

  private:
    struct Found {
        uint16_t node;
        uint32_t column;
        Score score;
    };

    TrigramTerm(const EngineOperator &op, const Bound &scalars, std::vector<Found> found);

    double prospect(int distance, bool with_nulls) const;
    int widest_for(double badness) const;
    double badness_of(const SortKey &threshold) const;

    const EngineProgram *program_;
    const Bound *scalars_;
    TopKeys top_;
    std::vector<Found> found_;
    std::vector<Scheduled> statements_;
};

} // namespace GPUEXT_DEVICE
