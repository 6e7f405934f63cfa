/*
 * float_final.c
 *		Final functions of the exact float aggregates.
 *
 * The results are defined by the values alone, so a device gives the same bits:
 *
 *	sum			the exact sum, rounded to nearest even
 *	avg			that sum, divided by the count
 *	variance	the exact sum of squared deviations from the mean, rounded to
 *				nearest even, and divided by the count or by one less
 *	stddev		the square root of that variance
 *
 * An overflow on the way to a finite result is avoided.  An error is
 * raised only where PostgreSQL raises one in every order of the rows.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "fmgr.h"
#include "utils/float.h"

#include "aggregate/float_state.h"

/* Any sum of squares that overflows is a normal float8 once it is divided by 2 to this power. */
#define OVERFLOW_SCALE 1200

PG_FUNCTION_INFO_V1(gpuext_float_sum);
PG_FUNCTION_INFO_V1(gpuext_float_avg);
PG_FUNCTION_INFO_V1(gpuext_float_var_pop);
PG_FUNCTION_INFO_V1(gpuext_float_var_samp);
PG_FUNCTION_INFO_V1(gpuext_float_stddev_pop);
PG_FUNCTION_INFO_V1(gpuext_float_stddev_samp);

static float8
special_result(const FloatState *state)
{
	return isnan(state->special) ? get_float8_nan() : state->special;
}

/* Whether the rounding errors of PostgreSQL's additions could keep a sum finite that is just too large. */
static bool
may_round_to_finite(const FixedPoint *sum, int64 count)
{
	float8 excess = fabs(round_quotient(sum, 2, 0)) - ldexp(1, DBL_MAX_EXP - 1);

	return excess < ldexp((float8) (count - 2), DBL_MAX_EXP - DBL_MANT_DIG - 1);
}

Datum
gpuext_float_sum(PG_FUNCTION_ARGS)
{
	const FloatState *state = (FloatState *) PG_GETARG_POINTER(0);
	FixedPoint sum;
	float8 result;

	if (state->special != 0)
		PG_RETURN_FLOAT8(special_result(state));
	if (state->has_only_negative_zeros)
		PG_RETURN_FLOAT8(-0.0);
	get_sum(state, &sum);
	result = round_quotient(&sum, 1, 0);
	if (isinf(result) && !may_round_to_finite(&sum, state->count))
		float_overflow_error();
	PG_RETURN_FLOAT8(isinf(result) ? copysign(DBL_MAX, result) : result);
}

float8
float_average(const FloatState *state)
{
	FixedPoint sum;
	float8 rounded;

	if (state->special != 0)
		return special_result(state);
	get_sum(state, &sum);
	rounded = round_quotient(&sum, 1, 0);
	return isinf(rounded) ? round_quotient(&sum, state->count, 0) : rounded / (float8) state->count;
}

Datum
gpuext_float_avg(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(float_average((FloatState *) PG_GETARG_POINTER(0)));
}

/* Whether the deviations are so small beside the values that PostgreSQL's roundings could lose them. */
static bool
may_cancel(const FixedPoint *numerator, const FixedPoint *squares, int64 count)
{
	float8 noise = 16 * DBL_EPSILON * (float8) count;

	return round_quotient(numerator, count, -OVERFLOW_SCALE) <
		   round_quotient(squares, 1, -OVERFLOW_SCALE) * noise * noise;
}

/* The sum of the squared deviations. */
float8
float_deviations(const FloatState *state)
{
	FixedPoint sum;
	FixedPoint squares;
	FixedPoint numerator;
	float8 result;

	if (state->special != 0)
		return get_float8_nan();
	get_sum(state, &sum);
	get_squares(state, &squares);
	covariance_numerator(&numerator, state->count, &sum, &sum, &squares);
	result = round_quotient(&numerator, state->count, 0);
	if (isinf(result) && !may_cancel(&numerator, &squares, state->count))
		float_overflow_error();
	return result;
}

static Datum
variance(FunctionCallInfo fcinfo, bool of_sample, bool root)
{
	const FloatState *state = (FloatState *) PG_GETARG_POINTER(0);
	float8 degrees = (float8) (state->count - of_sample);
	FixedPoint sum;
	FixedPoint squares;
	FixedPoint numerator;
	float8 result;

	if (degrees == 0)
		PG_RETURN_NULL();
	if (state->special != 0)
		PG_RETURN_FLOAT8(get_float8_nan());
	get_sum(state, &sum);
	get_squares(state, &squares);
	covariance_numerator(&numerator, state->count, &sum, &sum, &squares);
	result = round_quotient(&numerator, state->count, 0) / degrees;
	if (!isinf(result))
		PG_RETURN_FLOAT8(root ? sqrt(result) : result);

	result = round_quotient(&numerator, state->count, -OVERFLOW_SCALE) / degrees;
	result = root ? ldexp(sqrt(result), OVERFLOW_SCALE / 2) : ldexp(result, OVERFLOW_SCALE);
	if (isinf(result) && !may_cancel(&numerator, &squares, state->count))
		float_overflow_error();
	PG_RETURN_FLOAT8(result);
}

Datum
gpuext_float_var_pop(PG_FUNCTION_ARGS)
{
	return variance(fcinfo, false, false);
}

Datum
gpuext_float_var_samp(PG_FUNCTION_ARGS)
{
	return variance(fcinfo, true, false);
}

Datum
gpuext_float_stddev_pop(PG_FUNCTION_ARGS)
{
	return variance(fcinfo, false, true);
}

Datum
gpuext_float_stddev_samp(PG_FUNCTION_ARGS)
{
	return variance(fcinfo, true, true);
}
