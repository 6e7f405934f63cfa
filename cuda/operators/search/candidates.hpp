// The places of some tiles that are still worth evaluating, in order.
#pragma once

#include "column/input.hpp"

namespace GPUEXT_DEVICE {

struct CandidatesView {
    const uint64_t *masks; // a bit a place; null if every place is a candidate
    const uint32_t *ends;  // candidates up to the end of each mask
    uint32_t nmasks;

    GPUEXT_SHARED uint32_t place(uint32_t rank) const {
        if (!masks)
            return rank;
        uint32_t low = 0;
        for (uint32_t high = nmasks - 1; low < high;) {
            const uint32_t middle = (low + high) / 2;
            if (ends[middle] > rank)
                high = middle;
            else
                low = middle + 1;
        }
        uint64_t mask = masks[low];
        for (uint32_t skip = rank - (low ? ends[low - 1] : 0); skip > 0; --skip)
            mask &= mask - 1;
        return low * 64 + count_bits(~mask & (mask - 1));
    }
};

class Candidates {
  public:
    explicit Candidates(uint32_t places) : count_(places) {}

    // The places from "first" on whose code is forced or within the cut.
    Candidates(Stream &stream, const Buffer<uint8_t> &codes, int cut, uint32_t first);

    uint32_t count() const { return count_; }
    bool are_narrowed() const { return masks_.size() > 0; }
    CandidatesView view() const { return {masks_.data(), ends_.data(), static_cast<uint32_t>(masks_.size())}; }

    // Counts the candidates before each of these places, which end tiles.
    std::vector<uint32_t> count_before(Stream &stream, std::vector<uint32_t> places) const;

  private:
    Buffer<uint64_t> masks_;
    Buffer<uint32_t> ends_;
    uint32_t count_;
};

// Forces the code of every row in which the column has this state.
void force_candidates(Stream &stream, const TilesView &tiles, const ValuesView *column, EngineState state,
                      uint8_t *codes);

} // namespace GPUEXT_DEVICE
