// Evaluates a program on a slice of candidates.
#pragma once

#include "operators/search/candidates.hpp"
#include "operators/search/top.hpp"
#include "plan/bound.hpp"

namespace GPUEXT_DEVICE {

// Terms whose codes can stand in for computing the distance.
constexpr int kMaxMeasured = 4;

struct RowSource {
    EngineScanPlan plan; // its arrays, and those of the bindings, are on the device
    EngineBindings bindings;
    TableView table;
    CandidatesView candidates;
    int nmeasured;
    int measured_nodes[kMaxMeasured];
    const uint8_t *measured_codes[kMaxMeasured];
    size_t weight; // simple steps that a row takes
};

struct Slice {
    uint32_t first;
    uint32_t count;
};

// Adds the keys of the slice's rows that are sure to pass.
void rank_rows(Stream &stream, const RowSource &source, Slice slice, Best &best);

// Returns the result rows, "width" words each, that pass or are undecided and
// that do not sort after the threshold.
Buffer<uint64_t> select_rows(Stream &stream, const RowSource &source, Slice slice, uint32_t width,
                             const std::optional<SortKey> &threshold);

} // namespace GPUEXT_DEVICE
