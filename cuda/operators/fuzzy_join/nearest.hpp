// Keeps the best matches of each left row, if a join wants only those: see EngineFuzzy.nearest.
#pragma once

#include "plan/interval.hpp"
#include "operators/join/pair_source.hpp"

namespace GPUEXT_DEVICE {

// Finds a left row among some, whose numbers ascend.
struct ProbeNumbers {
    const uint32_t *numbers;
    uint32_t count;

    GPUEXT_SHARED uint32_t probe_of(uint32_t left_row) const {
        return find_owner([this](uint32_t i) { return numbers[i] + 1; }, 0, count, left_row);
    }
};

// Some left rows.
struct Probes {
    Numbers numbers;
    Buffer<double> thresholds; // if the nearest are wanted: the badness that a first key must not exceed

    ProbeNumbers view() const { return {numbers.data(), static_cast<uint32_t>(numbers.size())}; }
};

class NearestPairs {
  public:
    explicit NearestPairs(const JoinTask &task) : task_(task), wanted_(task.op().join.fuzzy.nearest) {}

    // The thresholds for rows that have no pair yet; none if all pairs are wanted.
    Buffer<double> first_thresholds(uint32_t count) const;

    // Drops the pairs after each probe's first ones, and lowers its threshold to the last of those.
    void keep(Rows &pairs, const Probes &probes);

  private:
    const JoinTask &task_;
    const uint32_t wanted_;
    double threshold_ = kEndless; // for all rows, with EngineFuzzy.overall
};

} // namespace GPUEXT_DEVICE
