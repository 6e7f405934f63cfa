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

/* Making and sorting a character's trigram takes as long as so many cells, and so many times that for words.
 */
#define TRIGRAM_CELLS 40
#define WORD_FACTOR 1.5

static double
matrix_seconds(double first, double second)
{
	return rates.postgres.distance + first * second * rates.postgres.cell;
}

static double
band_seconds(double first, double second)
{
	return matrix_seconds(first * BAND_SHARE, second);
}

static double
bitwise_seconds(double first, double second)
{
	return rates.postgres.bitwise * (1 + sqrt(first * second) / BITWISE_LENGTH) / 2;
}

static double
trigram_seconds(double first, double second)
{
	return matrix_seconds(first + second, TRIGRAM_CELLS);
}

static double
word_seconds(double first, double second)
{
	return trigram_seconds(first, second) * WORD_FACTOR;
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

#define TRIGRAM_FORM(symbol, op, seconds, use, commuted)                                                     \
	{                                                                                                        \
		"pg_trgm", symbol, op, (use) == SCORE_TESTED ? BOOLOID : FLOAT4OID, seconds,                         \
			.score = (use), .is_commuted = (commuted)                                                        \
	}

#define WORD_FORMS(name, op)                                                                                 \
	TRIGRAM_FORM(name, op, word_seconds, SCORE_ITSELF, false),                                               \
		TRIGRAM_FORM(name "_op", op, word_seconds, SCORE_TESTED, false),                                     \
		TRIGRAM_FORM(name "_commutator_op", op, word_seconds, SCORE_TESTED, true),                           \
		TRIGRAM_FORM(name "_dist_op", op, word_seconds, SCORE_AS_DISTANCE, false),                           \
		TRIGRAM_FORM(name "_dist_commutator_op", op, word_seconds, SCORE_AS_DISTANCE, true)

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
	{"gpuext", "gpuext_jaro_similarity", ENGINE_OP_JARO, FLOAT8OID, band_seconds, NULL},
	{"gpuext", "gpuext_jaccard", ENGINE_OP_JACCARD, FLOAT8OID, band_seconds, NULL},
	TRIGRAM_FORM("similarity", ENGINE_OP_SIMILARITY, trigram_seconds, SCORE_ITSELF, false),
	TRIGRAM_FORM("similarity_op", ENGINE_OP_SIMILARITY, trigram_seconds, SCORE_TESTED, false),
	TRIGRAM_FORM("similarity_dist", ENGINE_OP_SIMILARITY, trigram_seconds, SCORE_AS_DISTANCE, false),
	WORD_FORMS("word_similarity", ENGINE_OP_WORD_SIMILARITY),
	WORD_FORMS("strict_word_similarity", ENGINE_OP_STRICT_SIMILARITY),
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
