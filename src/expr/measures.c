/*
 * measures.c
 *		The SQL functions that are string measures, and what the planner knows of each.
 *
 * cuda/expr/measures.hpp has what a device does with them.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/varlena.h"

#include "common.h"
#include "energy/rates.h"
#include "expr/measures.h"

/* Each further character that must agree leaves about this share of the rows. */
#define SHARE_PER_CHARACTER 0.25

/* A function that keeps to a band around the diagonal computes about this share of its matrix. */
#define BAND_SHARE 0.3

/* The length of the strings at which a bit-parallel function takes the calibrated time. */
#define BITWISE_LENGTH 10.0

static double
matrix_seconds(double cells)
{
	return rates.postgres.distance + cells * rates.postgres.cell;
}

static double
band_seconds(double cells)
{
	return matrix_seconds(cells * BAND_SHARE);
}

static double
bitwise_seconds(double cells)
{
	return rates.postgres.bitwise * (1 + sqrt(cells) / BITWISE_LENGTH) / 2;
}

static Selectivity
share_within_edits(double length, double edits)
{
	return Min(1.0, pow(SHARE_PER_CHARACTER, length - edits));
}

static bool
is_within_edits(const char *bytes, int size, const text *term, int edits)
{
	return varstr_levenshtein_less_equal(bytes, size, VARDATA_ANY(term), (int) VARSIZE_ANY_EXHDR(term), 1, 1,
										 1, edits, true) <= edits;
}

static const Nearness by_edits = {share_within_edits, is_within_edits};

static const DistanceForm distance_forms[] = {
	{"fuzzystrmatch", "levenshtein", ENGINE_OP_DISTANCE, INT4OID, matrix_seconds, &by_edits},
	{"fuzzystrmatch", "levenshtein_with_costs", ENGINE_OP_DISTANCE, INT4OID, matrix_seconds, &by_edits,
	 .has_costs = true},
	{"fuzzystrmatch", "levenshtein_less_equal", ENGINE_OP_DISTANCE, INT4OID, band_seconds, &by_edits,
	 .has_bound = true},
	{"fuzzystrmatch", "levenshtein_less_equal_with_costs", ENGINE_OP_DISTANCE, INT4OID, band_seconds,
	 &by_edits, .has_costs = true, .has_bound = true},
	{"gpuext", "gpuext_edit_distance", ENGINE_OP_LONG_DISTANCE, INT4OID, bitwise_seconds, &by_edits},
	{"gpuext", "gpuext_damerau_levenshtein", ENGINE_OP_DAMERAU, INT4OID, matrix_seconds, &by_edits},
	{"gpuext", "gpuext_jaro_winkler_similarity", ENGINE_OP_JARO_WINKLER, FLOAT8OID, band_seconds, NULL},
};

/* NULL unless a library's symbol is a measure. */
const DistanceForm *
find_distance_form(const char *library, const char *symbol)
{
	for (size_t i = 0; i < lengthof(distance_forms); i++)
		if (strcmp(distance_forms[i].library, library) == 0 && strcmp(distance_forms[i].symbol, symbol) == 0)
			return &distance_forms[i];
	return NULL;
}
