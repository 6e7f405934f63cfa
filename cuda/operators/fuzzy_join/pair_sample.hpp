// Some pairs of a fuzzy join's rows, which show how many pairs each comparison would find.
#pragma once

#include <map>

#include "operators/fuzzy_join/limits.hpp"
#include "operators/join/pair_source.hpp"

namespace GPUEXT_DEVICE {

class PairSample {
  public:
    // 0 for a join that is too small to pay for one.
    static uint32_t size_for(const JoinTask &task);

    explicit PairSample(const JoinTask &task);

    // The guess decides where the sample has no such pair.  Pairs that are just beyond the limits count in part, as
    // an index has to read many of them.
    double share_within(const DistanceLimits &limits, double guess);

    double share_equal(EngineField left, EngineField right) const;

  private:
    // So many pairs have these lengths and this distance.
    struct Tally {
        LimitsView::Pair pair;
        int apart;
        uint32_t count;
    };

    std::vector<Tally> measure(const Compared &columns) const;

    const JoinTask &task_;
    Rows left_;
    Rows right_;
    std::map<std::tuple<uint16_t, uint16_t, DistanceKind>, std::vector<Tally>> tallies_;
};

} // namespace GPUEXT_DEVICE
