// Stores each distinct string of a column once, if they are few.
#pragma once

#include "column/column.hpp"

namespace GPUEXT_DEVICE {

// Replaces a column's values and text by a dictionary and codes, unless it has too many distinct strings.
void encode_dictionary(Stream &stream, Column &column, Lifetime lifetime);

} // namespace GPUEXT_DEVICE
