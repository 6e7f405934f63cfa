// Gathers columns into the records that the host reads.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

struct Written {
    uint32_t records;
    uint32_t bytes;
};

// Writes an operator's records for the rows from "first" on to host memory: as many as fit, up to "most".
Written write_records(Context &context, int index, const Rows &rows, uint32_t first, uint32_t most, void *target,
                      size_t size);

// Writes other records than the operator's own.
Written write_records(Context &context, int index, const EngineRecord &record, const Rows &rows, uint32_t first,
                      uint32_t most, void *target, size_t size);

} // namespace GPUEXT_DEVICE
