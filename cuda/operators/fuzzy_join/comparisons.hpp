// Chooses the comparisons by which a fuzzy join finds its pairs.
#pragma once

#include "operators/fuzzy_join/limits.hpp"
#include "operators/join/pair_source.hpp"

namespace GPUEXT_DEVICE {

// Every pair that the join needs is within the limits of one of these.  None if it may need any pair.
std::vector<Comparison> choose_comparisons(const JoinTask &task);

} // namespace GPUEXT_DEVICE
