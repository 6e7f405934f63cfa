/*
 * generator.h
 *		The generators' random numbers, by SplitMix64, and their tables' sizes.
 */
#ifndef BENCH_GENERATOR_H
#define BENCH_GENERATOR_H

#include <stdint.h>

static uint64_t seed;
static double scale;

static inline unsigned
below(unsigned limit)
{
	uint64_t x = seed += 0x9E3779B97F4A7C15;

	x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
	x = (x ^ x >> 27) * 0x94D049BB133111EB;
	return (x ^ x >> 31) % limit;
}

static inline unsigned
scaled(unsigned rows)
{
	return rows * scale < 1 ? 1 : (unsigned) (rows * scale);
}

#endif
