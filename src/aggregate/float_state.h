/*
 * float_state.h
 *		The transition state of the exact float aggregates.
 */
#ifndef GPUEXT_FLOAT_STATE_H
#define GPUEXT_FLOAT_STATE_H

#include "aggregate/fixed_point.h"

/* The sums have only the places that their values have needed so far. */
typedef struct FloatState
{
	int64 count;
	float4 special; /* the sum of the infinities and NaNs, or 0 */
	bool has_only_negative_zeros;
	Places sum;
	Places squares;
	int64 digits[FLEXIBLE_ARRAY_MEMBER]; /* the sum's, then those of the sum of squares */
} FloatState;

static inline void
get_sum(const FloatState *state, FixedPoint *result)
{
	make_fixed_point(result, state->sum, state->digits);
}

static inline void
get_squares(const FloatState *state, FixedPoint *result)
{
	make_fixed_point(result, state->squares, state->digits + state->sum.count);
}

/* The state of two arguments.  Their products stand in the place of the third state's squares. */
typedef struct PairState
{
	FloatState *y;
	FloatState *x;
	FloatState *products;
} PairState;

extern float8 float_average(const FloatState *state);
extern float8 float_deviations(const FloatState *state);

#endif /* GPUEXT_FLOAT_STATE_H */
