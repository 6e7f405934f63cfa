/*
 * float_state.c
 *		Transition functions that add floats, and their squares, without rounding.
 *
 * As in PostgreSQL, avg and the variances have one transition function and sum has
 * another.  So Aggrefs that share a state in a stock plan can share one of these.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "fmgr.h"

#include "aggregate/float_state.h"

#define FRACTION_BITS (DBL_MANT_DIG - 1)
#define EXPONENT_BIAS (DBL_MAX_EXP - 1)

/* The places that a mantissa, or its square, can reach at any shift. */
#define VALUE_DIGITS 3
#define SQUARE_DIGITS 5

/* Digits carry once in so many rows. */
#define CARRY_ROWS 65536

PG_FUNCTION_INFO_V1(gpuext_float8_add);
PG_FUNCTION_INFO_V1(gpuext_float8_accum);
PG_FUNCTION_INFO_V1(gpuext_float4_accum);
PG_FUNCTION_INFO_V1(gpuext_float8_regr_accum);

static inline bool
covers(Places places, Places wanted)
{
	return wanted.count == 0 ||
		   (wanted.first >= places.first && wanted.first + wanted.count <= places.first + places.count);
}

static Places
unite(Places a, Places b)
{
	int first = Min(a.first, b.first);

	if (a.count == 0 || b.count == 0)
		return a.count == 0 ? b : a;
	return (Places){(int16) first, (int16) (Max(a.first + a.count, b.first + b.count) - first)};
}

static void
copy_digits(int64 *target, Places to, const int64 *source, Places from)
{
	if (from.count > 0)
		memcpy(target + (from.first - to.first), source, from.count * sizeof(int64));
}

static void *
allocate_state(FunctionCallInfo fcinfo, Size size)
{
	MemoryContext context;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "aggregate function called in non-aggregate context");
	return MemoryContextAllocZero(context, size);
}

/* Replaces a state, which may be NULL, by one that has the given places too. */
static pg_noinline FloatState *
widen_state(FunctionCallInfo fcinfo, FloatState *old, Places sum, Places squares)
{
	FloatState *state;

	if (old)
	{
		sum = unite(old->sum, sum);
		squares = unite(old->squares, squares);
	}
	state = allocate_state(fcinfo, sizeof(FloatState) + (sum.count + squares.count) * sizeof(int64));
	state->has_only_negative_zeros = true;
	if (old)
	{
		memcpy(state, old, sizeof(FloatState));
		copy_digits(state->digits, sum, old->digits, old->sum);
		copy_digits(state->digits + sum.count, squares, old->digits + old->sum.count, old->squares);
		pfree(old);
	}
	state->sum = sum;
	state->squares = squares;
	return state;
}

/* The place into which the highest digit must carry, if it is too large for its own. */
static Places
place_for_carry(Places places, const int64 *digits)
{
	return (Places){(int16) (places.first + places.count),
					(int16) (places.count > 0 && labs(digits[places.count - 1]) > DIGIT_MASK)};
}

static pg_noinline FloatState *
carry_state(FunctionCallInfo fcinfo, FloatState *state)
{
	state = widen_state(fcinfo, state, place_for_carry(state->sum, state->digits),
						place_for_carry(state->squares, state->digits + state->sum.count));
	carry_digits(state->digits, state->sum.count);
	carry_digits(state->digits + state->sum.count, state->squares.count);
	return state;
}

/* Adds sign * bits * 2^shift to so many digits.  The shift is less than a digit. */
static pg_attribute_always_inline void
add_bits(int64 *digits, int count, int64 sign, uint128 bits, int shift)
{
	uint64 carried = 0;

	for (int i = 0; i < count; i++, bits >>= DIGIT_BITS)
	{
		carried = carried >> DIGIT_BITS | (uint64) (bits & DIGIT_MASK) << shift;
		digits[i] += sign * (int64) (carried & DIGIT_MASK);
	}
}

/* Returns the mantissa of a float's size, which is that times 2^exponent. */
static inline uint64
split_float(float8 value, int *exponent)
{
	uint64 bits;
	int biased;

	memcpy(&bits, &value, sizeof(bits));
	biased = (int) (bits << 1 >> DBL_MANT_DIG);
	*exponent = Max(biased, 1) - EXPONENT_BIAS - FRACTION_BITS;
	return (bits & ((UINT64CONST(1) << FRACTION_BITS) - 1)) | (uint64) (biased > 0) << FRACTION_BITS;
}

/* The state may be NULL. */
static pg_attribute_always_inline FloatState *
add_float(FunctionCallInfo fcinfo, FloatState *state, float8 value, bool with_square)
{
	int exponent;
	uint64 mantissa = split_float(value, &exponent);

	if (mantissa != 0 && isfinite(value))
	{
		/* These shifts divide by DIGIT_BITS, and round down. */
		Places sum = {(int16) (exponent >> 5), VALUE_DIGITS};
		Places squares = {(int16) (2 * exponent >> 5), with_square ? SQUARE_DIGITS : 0};

		if (unlikely(!state || !covers(state->sum, sum) || !covers(state->squares, squares)))
			state = widen_state(fcinfo, state, sum, squares);
		add_bits(state->digits + (sum.first - state->sum.first), VALUE_DIGITS, value < 0 ? -1 : 1, mantissa,
				 exponent & (DIGIT_BITS - 1));
		if (with_square)
			add_bits(state->digits + state->sum.count + (squares.first - state->squares.first), SQUARE_DIGITS,
					 1, (uint128) mantissa * mantissa, 2 * exponent & (DIGIT_BITS - 1));
		state->has_only_negative_zeros = false;
	}
	else
	{
		if (!state)
			state = widen_state(fcinfo, NULL, (Places){0, 0}, (Places){0, 0});
		state->special += (float4) value;
		state->has_only_negative_zeros &= value == 0 && signbit(value);
	}
	return unlikely(++state->count % CARRY_ROWS == 0) ? carry_state(fcinfo, state) : state;
}

static FloatState *
add_product(FunctionCallInfo fcinfo, FloatState *state, float8 x, float8 y)
{
	int exponents[2];
	uint128 product = (uint128) split_float(x, &exponents[0]) * split_float(y, &exponents[1]);
	int exponent = exponents[0] + exponents[1];
	Places places = {(int16) (exponent >> 5), product != 0 && isfinite(x) && isfinite(y) ? SQUARE_DIGITS : 0};

	if (!state || !covers(state->squares, places))
		state = widen_state(fcinfo, state, (Places){0, 0}, places);
	if (places.count > 0)
		add_bits(state->digits + (places.first - state->squares.first), SQUARE_DIGITS,
				 (x < 0) != (y < 0) ? -1 : 1, product, exponent & (DIGIT_BITS - 1));
	return ++state->count % CARRY_ROWS == 0 ? carry_state(fcinfo, state) : state;
}

static pg_attribute_always_inline Datum
accumulate(FunctionCallInfo fcinfo, float8 value, bool with_square)
{
	PG_RETURN_POINTER(
		add_float(fcinfo, PG_ARGISNULL(0) ? NULL : (FloatState *) PG_GETARG_POINTER(0), value, with_square));
}

/* A null changes nothing, so the state is null until there is a value. */
static inline Datum
keep_state(FunctionCallInfo fcinfo)
{
	fcinfo->isnull = PG_ARGISNULL(0);
	return PG_GETARG_DATUM(0);
}

Datum
gpuext_float8_add(PG_FUNCTION_ARGS)
{
	return PG_ARGISNULL(1) ? keep_state(fcinfo) : accumulate(fcinfo, PG_GETARG_FLOAT8(1), false);
}

Datum
gpuext_float8_accum(PG_FUNCTION_ARGS)
{
	return PG_ARGISNULL(1) ? keep_state(fcinfo) : accumulate(fcinfo, PG_GETARG_FLOAT8(1), true);
}

Datum
gpuext_float4_accum(PG_FUNCTION_ARGS)
{
	return PG_ARGISNULL(1) ? keep_state(fcinfo) : accumulate(fcinfo, PG_GETARG_FLOAT4(1), true);
}

Datum
gpuext_float8_regr_accum(PG_FUNCTION_ARGS)
{
	PairState *state;

	if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return keep_state(fcinfo);
	state = PG_ARGISNULL(0) ? allocate_state(fcinfo, sizeof(PairState)) : PG_GETARG_POINTER(0);
	state->y = add_float(fcinfo, state->y, PG_GETARG_FLOAT8(1), true);
	state->x = add_float(fcinfo, state->x, PG_GETARG_FLOAT8(2), true);
	state->products = add_product(fcinfo, state->products, PG_GETARG_FLOAT8(1), PG_GETARG_FLOAT8(2));
	PG_RETURN_POINTER(state);
}
