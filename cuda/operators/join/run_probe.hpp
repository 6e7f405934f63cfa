// Deals out the pairs of rows that each have a run of consecutive entries in some tables.
#pragma once

#include "fused/join_table.hpp"
#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// A probe and an entry are each a hash above a label.  The tables are called parts.
class RunProbe {
  public:
    RunProbe(const RunProbe &) = delete;
    virtual ~RunProbe() = default;

    // Before the first pair.  A row then has at most so many with each part.
    void limit_runs(uint32_t pairs) { longest_run_ = pairs; }

    // Up to "most" pairs of labels, as Rows::kLeft and Rows::kRight.  With "settled", each row's
    // pairs come in growing rounds, and stop once the caller has set its flag.
    std::optional<Rows> next(uint32_t most, const uint8_t *settled);

    // How many pairs next() would give in all, without "settled".  It must not have been called.
    uint64_t count_all();

  protected:
    RunProbe(Stream &stream, Words probes, size_t nparts)
        : stream_(stream), probes_(std::move(probes)), nparts_(nparts) {}

    // Sets each probe's run in a part, and returns that part's entries.  A run of one entry is given by its label,
    // which saves reading it again.
    virtual const uint64_t *find_runs(size_t part, uint32_t *firsts, uint32_t *sizes) = 0;

    // The part that the last pairs came from.
    size_t part() const { return next_part_ - 1; }

    Stream &stream_;
    Words probes_;

  private:
    void enter_part(size_t part);
    bool start_round(const uint8_t *settled);

    const size_t nparts_;
    size_t next_part_ = 0;
    const uint64_t *entries_ = nullptr;

    // By probe: its run in the part, and the pairs up to it in this round.
    Numbers run_firsts_;
    Numbers run_sizes_;
    Words ends_;

    uint64_t longest_run_ = uint64_t{1} << 32;
    uint64_t skipped_ = 0; // of each run, in earlier rounds
    uint64_t taken_ = 0;   // of each run, in this round; 0 before a part's first
    uint64_t pairs_ = 0;
    uint64_t given_ = 0;
};

} // namespace GPUEXT_DEVICE
