// Exact sums over frames, each as the difference of two running sums.  There is a value for each place, and a place.
#pragma once

#include "column/input.hpp"
#include "operators/aggregate/frames.hpp"

namespace GPUEXT_DEVICE {

// Counts the values that are not null.  Without any, it counts the places.
Words count_in_frames(Stream &stream, const Frames &frames, const Buffer<Value> &values);

// Takes integers, or numerics that may be wide.  The result is an int64 or a numeric.
MadeColumn sum_exactly(Stream &stream, const Frames &frames, const Buffer<Value> &values, uint8_t type, uint8_t result);

// As ENGINE_AGGREGATE_SUM or ENGINE_AGGREGATE_SQUARES.
MadeColumn sum_reals(Stream &stream, const Frames &frames, const Buffer<Value> &values, uint8_t kind);

// As ENGINE_AGGREGATE_PRODUCTS.  The two have their nulls at the same places.
MadeColumn sum_products(Stream &stream, const Frames &frames, const Buffer<Value> &x, const Buffer<Value> &y);

} // namespace GPUEXT_DEVICE
