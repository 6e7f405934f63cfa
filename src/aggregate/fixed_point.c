/*
 * fixed_point.c
 *		Multiplies fixed-point numbers, and rounds them to float8.
 *
 * A FixedPoint that these functions make is normal: all its digits have the
 * number's sign and fit their places, and the highest is not 0.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "port/pg_bitutils.h"

#include "aggregate/fixed_point.h"

/* The exponent of the smallest subnormal. */
#define LEAST_EXPONENT (DBL_MIN_EXP - DBL_MANT_DIG)

/* Brings each digit but the highest into the range from 0 to DIGIT_MASK. */
void
carry_digits(int64 *digits, int count)
{
	for (int i = 0; i < count - 1; i++)
	{
		digits[i + 1] += digits[i] >> DIGIT_BITS;
		digits[i] &= DIGIT_MASK;
	}
}

static void
negate_digits(int64 *digits, int count)
{
	for (int i = 0; i < count; i++)
		digits[i] = -digits[i];
}

static void
normalize(FixedPoint *number)
{
	int64 *digits = number->digits;
	int count = number->places.count;

	Assert(count < MAX_DIGITS);
	digits[count++] = 0;
	carry_digits(digits, count);
	if (digits[count - 1] < 0)
	{
		negate_digits(digits, count);
		carry_digits(digits, count);
		negate_digits(digits, count);
	}
	while (count > 0 && digits[count - 1] == 0)
		count--;
	number->places.count = (int16) count;
}

void
make_fixed_point(FixedPoint *result, Places places, const int64 *digits)
{
	result->places = places;
	memcpy(result->digits, digits, places.count * sizeof(int64));
	normalize(result);
}

static bool
is_negative(const FixedPoint *number)
{
	return number->places.count > 0 && number->digits[number->places.count - 1] < 0;
}

/* Adds sign * a * b to the result, whose places cover the product. */
static void
add_product(FixedPoint *result, int sign, const FixedPoint *a, const FixedPoint *b)
{
	int offset = a->places.first + b->places.first - result->places.first;

	if (is_negative(a) != is_negative(b))
		sign = -sign;
	for (int i = 0; i < a->places.count; i++)
		for (int j = 0; j < b->places.count; j++)
		{
			uint64 product = (uint64) labs(a->digits[i]) * (uint64) labs(b->digits[j]);

			result->digits[offset + i + j] += sign * (int64) (product & DIGIT_MASK);
			result->digits[offset + i + j + 1] += sign * (int64) (product >> DIGIT_BITS);
		}
}

/* Computes count * products - x * y, which is count times the sum of the products of the deviations. */
void
covariance_numerator(FixedPoint *result, int64 count, const FixedPoint *x, const FixedPoint *y,
					 const FixedPoint *products)
{
	FixedPoint factor;
	int first = Min(products->places.first, x->places.first + y->places.first);
	int end = Max(products->places.first + products->places.count + 2,
				  x->places.first + x->places.count + y->places.first + y->places.count);

	make_fixed_point(&factor, (Places){0, 1}, &count);
	result->places = (Places){(int16) first, (int16) (end - first)};
	memset(result->digits, 0, result->places.count * sizeof(int64));
	add_product(result, 1, &factor, products);
	add_product(result, -1, x, y);
	normalize(result);
}

/* The float8 nearest to (bits + a fraction) * 2^exponent.  There are more than 64 bits. */
static float8
round_bits(uint128 bits, bool has_fraction, int exponent)
{
	int length = 65 + pg_leftmost_one_pos64((uint64) (bits >> 64));
	int dropped = Max(length - DBL_MANT_DIG, LEAST_EXPONENT - exponent);
	uint64 halves;

	if (dropped > length)
		return 0;
	halves = (uint64) (bits >> (dropped - 1));
	has_fraction |= (uint128) halves << (dropped - 1) != bits;
	if (has_fraction || (halves & 2))
		halves++;
	return ldexp((float8) (halves >> 1), exponent + dropped);
}

/* The float8 nearest to dividend / divisor * 2^scale, with ties to even.  It may be infinite. */
float8
round_quotient(const FixedPoint *dividend, int64 divisor, int scale)
{
	const int64 *digits = dividend->digits;
	int next = dividend->places.count - 1;
	uint128 bits = 0;
	uint64 below;
	int spare;
	bool has_fraction;
	float8 result;

	if (next < 0)
		return 0;

	/* Take the highest 128 bits. */
	spare = DIGIT_BITS - 1 - pg_leftmost_one_pos64(labs(digits[next]));
	for (int i = 0; i < 128 / DIGIT_BITS; i++, next--)
		bits = bits << DIGIT_BITS | (next >= 0 ? labs(digits[next]) : 0);
	below = (uint64) (next >= 0 ? labs(digits[next]) : 0) << spare;
	bits = bits << spare | below >> DIGIT_BITS;
	has_fraction = (below & DIGIT_MASK) != 0 || bits % divisor != 0;
	for (int i = 0; i < next; i++)
		has_fraction |= digits[i] != 0;

	result = round_bits(bits / divisor, has_fraction,
						(dividend->places.first + next + 1) * DIGIT_BITS - spare + scale);
	return is_negative(dividend) ? -result : result;
}
