// The window functions.
#pragma once

#include "operators/window/partitions.hpp"

namespace GPUEXT_DEVICE {

// One of a window's columns, for the rows of some partitions.
MadeColumn compute_function(Context &context, int index, const Rows &rows, Partitions &partitions, int column);

} // namespace GPUEXT_DEVICE
