// The scan operator.
//
// A run narrows its table to candidates with measure(), finds the threshold of
// a top-k among them, and then evaluates them a slice at a time as rows are
// fetched.
#pragma once

#include "operators/search/rows.hpp"
#include "operators/search/term.hpp"

namespace GPUEXT_DEVICE {

struct Scan {
    Scan(Stream &stream, const EngineScanPlan &plan, const EngineBindings &bindings);
    Scan(const Scan &) = delete;

    Stream &stream;
    std::vector<EngineNode> nodes;
    std::vector<EngineScalar> scalars;
    std::vector<uint8_t> text;
    Buffer<EngineNode> device_nodes;
    Buffer<EngineScalar> device_scalars;
    Buffer<uint8_t> device_text;
    EngineScanPlan plan;
    EngineBindings bindings;
    std::vector<Term> terms;
    Best best;
    Reservation best_copies;
};

class Run {
  public:
    Run(Scan &scan, const EnginePiece *pieces, uint32_t npieces);

    Stream &stream() const { return scan_.stream; }
    uint32_t fetch(uint64_t *rows, uint32_t capacity);
    bool done() const { return evaluated_ == candidates_.count() && fetched_ == rows_.size(); }

  private:
    struct Measured {
        const Term *term;
        Buffer<uint8_t> codes;
    };

    Limits limits_of(const Term &term, const std::optional<SortKey> &threshold) const;
    void narrow(const Term &term, Limits limits);
    void force_undecided(uint8_t *codes);
    void measure_remaining_terms();
    Best rank_candidates() const;
    RowSource source() const;
    size_t row_weight() const;
    Slice slice_at(uint32_t first) const;

    Scan &scan_;
    Table table_;
    std::vector<Measured> measured_;
    Candidates candidates_;
    uint32_t evaluated_ = 0;
    Buffer<uint64_t> rows_; // of the last slice
    size_t fetched_ = 0;    // words of them
};

} // namespace GPUEXT_DEVICE
