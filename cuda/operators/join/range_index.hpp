// The right side of a join, sorted for its ranges, and the search for pairs in it.
//
// A bound becomes a word that never falls as its value rises.  For each range, the rows are sorted by the hash of their
// keys and then by their low bounds, beside the highest high bound so far.  Both of those ascend, so two binary
// searches give a left row's run.  That is exact for a band around points, and has some further rows for intervals.
#pragma once

#include "operators/join/pair_source.hpp"

namespace GPUEXT_DEVICE {

// The bounds of some rows, for one range.
struct RowBounds {
    Words lows;
    Words highs;
    Flags states; // EngineState.  An undecided bound is the widest, and a null row's are of no use.
};

struct RangeIndex {
    // Rows with an undecided bound would lengthen the runs of all that follow, and so have a table of their own.
    struct Table {
        size_t range;
        Words entries; // a row's hash above its number
        Words lows;
        Words highest;
    };

    explicit RangeIndex(const JoinTask &task);

    std::vector<RowBounds> bounds; // by range
    std::vector<Table> tables;
};

// Finds the pairs between some left rows and the whole right side that have equal hashes and may be within a range.
class RangeProbe final : public RunProbe {
  public:
    RangeProbe(const JoinTask &task, const Rows &rows);

    // As next(), but each pair comes once, whatever the ranges that it is within.  There may be none.
    std::optional<Rows> next_distinct(uint32_t most, const uint8_t *settled);

  private:
    const uint64_t *find_runs(size_t part, uint32_t *firsts, uint32_t *sizes) override;

    JoinSide &right_;
    const RangeIndex &index_;
    std::vector<RowBounds> bounds_;
};

} // namespace GPUEXT_DEVICE
