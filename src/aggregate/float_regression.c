/*
 * float_regression.c
 *		Final functions of the exact aggregates of two floats.
 *
 * The sums, and those of the deviations' squares and products, are exact and then rounded to nearest even.
 * PostgreSQL's own formulas make the results of them.
 */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"
#include "utils/float.h"

#include "aggregate/float_state.h"

typedef struct Moments
{
	float8 n;
	float8 x;
	float8 y;
	float8 xx;
	float8 yy;
	float8 xy;
	float8 mean_x;
	float8 mean_y;
} Moments;

static Moments
moments_of(const PairState *state)
{
	int64 count = state->x->count;
	FixedPoint x;
	FixedPoint y;
	FixedPoint products;
	FixedPoint numerator;

	get_sum(state->x, &x);
	get_sum(state->y, &y);
	get_squares(state->products, &products);
	covariance_numerator(&numerator, count, &x, &y, &products);
	return (Moments){(float8) count,
					 round_quotient(&x, 1, 0),
					 round_quotient(&y, 1, 0),
					 float_deviations(state->x),
					 float_deviations(state->y),
					 state->x->special != 0 || state->y->special != 0 ? get_float8_nan()
																	  : round_quotient(&numerator, count, 0),
					 float_average(state->x),
					 float_average(state->y)};
}

#define FINAL_FUNCTION(name, is_null, result)                                                                \
	PG_FUNCTION_INFO_V1(gpuext_float_##name);                                                                \
	Datum gpuext_float_##name(PG_FUNCTION_ARGS)                                                              \
	{                                                                                                        \
		Moments s = moments_of((PairState *) PG_GETARG_POINTER(0));                                          \
                                                                                                             \
		fcinfo->isnull = (is_null);                                                                          \
		PG_RETURN_FLOAT8(result);                                                                            \
	}                                                                                                        \
	extern int no_such_variable

/* clang-format off */
FINAL_FUNCTION(regr_avgx,      false,                  s.mean_x);
FINAL_FUNCTION(regr_avgy,      false,                  s.mean_y);
FINAL_FUNCTION(regr_sxx,       false,                  s.xx);
FINAL_FUNCTION(regr_syy,       false,                  s.yy);
FINAL_FUNCTION(regr_sxy,       false,                  s.xy);
FINAL_FUNCTION(covar_pop,      false,                  s.xy / s.n);
FINAL_FUNCTION(covar_samp,     s.n < 2,                s.xy / (s.n - 1));
FINAL_FUNCTION(corr,           s.xx == 0 || s.yy == 0, s.xy / sqrt(s.xx * s.yy));
FINAL_FUNCTION(regr_r2,        s.xx == 0,              s.yy == 0 ? 1 : s.xy * s.xy / (s.xx * s.yy));
FINAL_FUNCTION(regr_slope,     s.xx == 0,              s.xy / s.xx);
FINAL_FUNCTION(regr_intercept, s.xx == 0,              (s.y - s.x * s.xy / s.xx) / s.n);
/* clang-format on */
