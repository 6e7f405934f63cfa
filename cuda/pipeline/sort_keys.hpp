// Turns a sort key of any type into few bits that sort as it does.
#pragma once

#include "pipeline/context.hpp"

namespace GPUEXT_DEVICE {

// A number for each row.  Lower sorts first, and all are below 2^bits.
struct KeyPart {
    Words words;
    int bits;
};

// The parts of one key, the most significant first: whether it is null, and its
// value.  A part that is the same for all rows is left out.
std::vector<KeyPart> key_parts(Context &context, int step, int key, const Rows &rows);

} // namespace GPUEXT_DEVICE
