// Gathers the candidate pairs of some left rows, the probes, as long as they fit.
#pragma once

#include "operators/join/pair_source.hpp"

namespace GPUEXT_DEVICE {

// A pair is a word: the probe's number, the right row's label, and a lower bound of their distance.
constexpr int kApartBits = 8;

GPUEXT_SHARED inline uint64_t pair_word(uint32_t probe, int label_bits, uint32_t label, int apart) {
    return (uint64_t{probe} << label_bits | label) << kApartBits | apart;
}

// The most pairs that are held at once, unless one probe has more.
uint64_t most_pairs();
constexpr uint64_t kFewestPairs = 1U << 12;

// The functions that add pairs return false once those are too many.  They take the numbers of some probes.
class CandidateSet {
  public:
    // With a prefix, a probe is paired by its keys with only so many of the first right rows.
    CandidateSet(const JoinTask &task, const Rows &probes, uint32_t prefix)
        : task_(task), stream_(task.context.stream), probes_(probes), prefix_(prefix) {}

    const Rows &probes() const { return probes_; }

    // This includes the pairs that were dropped, or that there was no room for.
    uint64_t counted() const { return counted_; }
    bool count(uint64_t more);

    // The pairs have been counted.
    void add(Words pairs);

    bool add_product(const Numbers &probes, const Numbers &labels);
    bool add_equal(const Numbers &probes, const EngineField *keys, uint32_t nkeys,
                   const std::vector<const DeviceIndex *> &tables);

    // Adds the pairs of all probes that have equal keys and are within a range.
    bool add_in_range();

    // Adds every pair of the probes that has equal keys.
    bool add_every_pair(const Numbers &probes);

    // The pairs in order, each once, as PairSource::next() gives them.  "numbers" has each probe's left row.
    Rows finish(const Numbers &numbers, bool is_in_order);

  private:
    const JoinTask &task_;
    Stream &stream_;
    const Rows &probes_;
    const uint32_t prefix_;
    std::vector<Words> parts_;
    uint64_t counted_ = 0;
};

} // namespace GPUEXT_DEVICE
