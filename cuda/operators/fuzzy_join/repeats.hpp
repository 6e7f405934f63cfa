// Spares a fuzzy join the search for a left row that agrees with an earlier one in all that the join reads.
//
// Only the first row of each kind is searched for.  The labels of its pairs are kept, and given for every row of
// that kind in its turn.
#pragma once

#include "operators/join/pair_source.hpp"

namespace GPUEXT_DEVICE {

class RepeatedRows {
  public:
    // Nothing if too few rows repeat, or if rows that a device finds alike might differ for PostgreSQL.
    static std::optional<RepeatedRows> find(const JoinTask &task);

    // The first row of each kind, ascending.
    const Numbers &firsts() const { return firsts_; }

    // Takes pairs of first rows that have passed.  They can be given after close().
    void keep(Rows pairs);

    // So many of the first rows now have all their pairs.
    void close(uint32_t searched);

    // The pairs of the next rows, or one pair for each.  There must be rows ready.
    Rows give(bool one_each);

    bool has_rows_ready() const { return given_ < ready_; }
    uint32_t given() const { return given_; } // the left row after those that have been

    // Then the remaining rows had better be searched for one by one.
    bool is_full() const;

  private:
    RepeatedRows(const JoinTask &task, Numbers firsts, Numbers kinds);
    void append(const Numbers &labels);

    const JoinTask &task_;
    Stream &stream_;
    Numbers firsts_;
    Numbers kinds_; // for each left row, the place of its first among firsts_
    std::vector<Rows> pending_;

    // The labels of the first closed_ kinds.  Those of one kind go from its start up to the next one's.
    Numbers labels_;
    Numbers starts_;
    uint32_t labels_used_ = 0;
    uint32_t closed_ = 0;

    uint32_t given_;
    uint32_t ready_;
};

} // namespace GPUEXT_DEVICE
