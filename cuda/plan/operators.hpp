// The kinds of operator.  make_operator() picks among them.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

std::unique_ptr<Operator> make_scan(Context &context, int index, bool whole);
std::unique_ptr<Operator> make_filter(Context &context, int index, bool whole);
std::unique_ptr<Operator> make_search(Context &context, int index, bool whole);
std::unique_ptr<Operator> make_join(Context &context, int index, bool whole);
std::unique_ptr<Operator> make_limit(Context &context, int index, bool whole);

// These give all their rows in one chunk.
std::unique_ptr<Operator> make_sort(Context &context, int index);
std::unique_ptr<Operator> make_group(Context &context, int index);
std::unique_ptr<Operator> make_project(Context &context, int index);
std::unique_ptr<Operator> make_unnest(Context &context, int index);
std::unique_ptr<Operator> make_window(Context &context, int index);
std::unique_ptr<Operator> make_components(Context &context, int index);

// For each position, kRejected if a write has replaced its cached row, and otherwise "outcome".
Flags outcomes_of_live(Stream &stream, const Input &input, const Numbers &positions, uint8_t outcome);

} // namespace GPUEXT_DEVICE
