// Which inputs an operator's rows have positions in, and which of those are needed.
#pragma once

#include "column/input.hpp"

namespace GPUEXT_DEVICE {

struct Presence {
    InputSet inputs;
    InputSet nullable; // an outer join may have left a row without a position in these
};

Presence presence_in(const EnginePlan &plan, int index);

// The inputs whose columns or row ids may be read after an operator has given its rows.
InputSet inputs_read_after(const EnginePlan &plan, int index);

} // namespace GPUEXT_DEVICE
