// Replaces strings by small numbers that sort as they do.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

struct StringRanks {
    Numbers ranks;  // by row; equal strings share one, and they count from 0 without gaps
    Numbers firsts; // by rank: a row that has it
};

// In the order of their bytes.  An absent value counts as empty.
StringRanks rank_by_bytes(Stream &stream, const Buffer<Value> &strings);

// In a collation's order, which the host finds for the distinct strings.  Those
// beyond the collation's top share the last rank.
Numbers rank_by_host(Context &context, int index, const Rows &rows, EngineField field,
                     const EngineCollation &collation);

} // namespace GPUEXT_DEVICE
