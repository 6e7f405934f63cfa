// Chooses the comparisons by which a fuzzy join finds its pairs.
#pragma once

#include "operators/fuzzy_join/limits.hpp"

namespace GPUEXT_DEVICE {

// Every pair that the join needs is within the limits of one of these.  None if it may need any pair.
std::vector<Comparison> choose_comparisons(const Context &context, int index);

} // namespace GPUEXT_DEVICE
