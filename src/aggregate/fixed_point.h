/*
 * fixed_point.h
 *		Binary fixed-point numbers, in which floats and their squares add exactly.
 */
#ifndef GPUEXT_FIXED_POINT_H
#define GPUEXT_FIXED_POINT_H

#define DIGIT_BITS 32
#define DIGIT_MASK INT64CONST(0xFFFFFFFF)

/*
 * The squares of all float8 values span 4,196 bits.  The rest is for carries, and for a product
 * with a count.
 */
#define MAX_DIGITS 144

/* The digit at place p has the weight 2^(DIGIT_BITS * p). */
typedef struct Places
{
	int16 first;
	int16 count;
} Places;

/*
 * Digits are signed and wider than their place, lowest first.  So an addition need
 * not carry, as long as there are fewer than 2^30 between two calls of carry_digits().
 */
typedef struct FixedPoint
{
	Places places;
	int64 digits[MAX_DIGITS];
} FixedPoint;

extern void carry_digits(int64 *digits, int count);
extern void make_fixed_point(FixedPoint *result, Places places, const int64 *digits);
extern void covariance_numerator(FixedPoint *result, int64 count, const FixedPoint *x, const FixedPoint *y,
								 const FixedPoint *products);
extern float8 round_quotient(const FixedPoint *dividend, int64 divisor, int scale);

#endif /* GPUEXT_FIXED_POINT_H */
