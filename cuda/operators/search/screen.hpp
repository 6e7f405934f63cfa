// Evaluates a search's conditions and keys on its candidates, one to a thread.
#pragma once

#include "operators/search/candidates.hpp"
#include "operators/search/threshold.hpp"
#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// Consecutive candidates of one search.
struct CandidateSlice {
    TilesView tiles;
    CandidatesView candidates;
    uint32_t first;
    uint32_t count;
};

// The input that a search reads.
inline uint16_t searched_input(const Context &context, int index) {
    return context.op(context.op(index).source).scan.input;
}

// The nodes of the columns that a distance is computed from, and in which the input has undecided strings.
// PostgreSQL may raise an error for such a string, so its row is kept whatever its keys or other distances are.
std::vector<int> undecided_measured_columns(const Context &context, int index);

// Adds the keys of the slice's rows that are sure to pass.
void rank_candidates(Context &context, int index, const CandidateSlice &slice, BestKeys &best);

struct Screened {
    Rows rows;
    Flags outcomes;
};

// Gives each candidate a outcome.  One that holds no live row, or that the threshold rules out, is rejected.
Screened screen_candidates(Context &context, int index, const CandidateSlice &slice, const SortKey &threshold);

// The rows that are not rejected, with the slot Rows::kRecheck.
Rows mark_open_rows(Stream &stream, const Screened &screened, uint16_t input);

} // namespace GPUEXT_DEVICE
