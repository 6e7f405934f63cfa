// The rows of a grouping's source, as often as the grouping has to start.
//
// Inputs are held whole, so scans, filters and joins can simply be run again.  The rows that come from a sort,
// a projection or another grouping are dearer, and are kept while they take little room.
#pragma once

#include <functional>

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

class GroupSource {
  public:
    GroupSource(Context &context, int group);

    // Gives each chunk from the first on, until "take" returns false.  True if it never did.
    bool for_each(const std::function<bool(const Rows &)> &take);

    // All the rows.  They are given for the last time.
    Rows all();

    // Resets the counters of the operators that are run again.  A join's right side is not.
    void forget_counts();

    // The leftmost scan.
    int scan() const { return scan_; }

  private:
    void rewind();

    Context &context_;
    const int index_;
    int scan_;
    bool keeps_chunks_ = false;
    std::unique_ptr<Operator> running_; // gives the chunks after those that are kept
    std::vector<Rows> kept_;
    uint64_t kept_bytes_ = 0;
};

} // namespace GPUEXT_DEVICE
