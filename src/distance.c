/*
 * distance.c
 *		The SQL functions that compare strings.
 *
 * Unlike a device's, these take long strings.  They need linear memory and can be
 * cancelled.
 */
#include "postgres.h"

#include "fmgr.h"
#include "lib/qunique.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"

#include "compat.h"

#define MAX_CHARACTERS 1000000
#define STRIP 64

/*
 * Winkler adds this share of what a similarity lacks for each common leading character, if it is
 * high enough.
 */
#define PREFIX_WEIGHT 0.1
#define LONGEST_PREFIX 4
#define BOOST_THRESHOLD 0.7

/* Open addressing for the characters of one strip. */
#define TABLE_BITS 7
#define TABLE_SIZE (1 << TABLE_BITS)

/* The horizontal difference between two cells under a strip. */
#define CARRY_PLUS 1
#define CARRY_MINUS 2

typedef struct Characters
{
	uint32 *at;
	int length;
} Characters;

/* Each character's bytes as one number: like levenshtein(), we compare bytes. */
static Characters
split_characters(const text *value)
{
	const unsigned char *bytes = (const unsigned char *) VARDATA_ANY(value);
	int size = VARSIZE_ANY_EXHDR(value);
	int encoding = GetDatabaseEncoding();
	Characters result = {palloc(Min(size, MAX_CHARACTERS) * sizeof(uint32)), 0};

	for (int i = 0; i < size;)
	{
		int end = i + (IS_HIGHBIT_SET(bytes[i]) ? pg_encoding_mblen(encoding, (const char *) bytes + i) : 1);
		uint32 character = 0;

		if (result.length == MAX_CHARACTERS)
			ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
							errmsg("edit distance argument exceeds maximum length of %d characters",
								   MAX_CHARACTERS)));
		while (i < Min(end, size))
			character = character << 8 | bytes[i++];
		result.at[result.length++] = character;
	}
	return result;
}

static inline int
find_cell(const uint32 *keys, const uint64 *rows, uint32 character)
{
	uint32 cell = (character * 2654435761U) >> (32 - TABLE_BITS);

	while (rows[cell] != 0 && keys[cell] != character)
		cell = (cell + 1) % TABLE_SIZE;
	return (int) cell;
}

/* Returns what the strip's rows add to the distance in the last column. */
static int
work_strip(const uint32 *strip, int height, Characters across, uint8 *carries)
{
	uint32 keys[TABLE_SIZE] = {0};
	uint64 rows[TABLE_SIZE] = {0};
	uint64 used = ~UINT64CONST(0) >> (STRIP - height);
	uint64 plus = ~UINT64CONST(0);
	uint64 minus = 0;

	for (int i = 0; i < height; i++)
	{
		int cell = find_cell(keys, rows, strip[i]);

		keys[cell] = strip[i];
		rows[cell] |= UINT64CONST(1) << i;
	}
	for (int i = 0; i < across.length; i++)
	{
		uint64 carry_minus = carries[i] == CARRY_MINUS;
		uint64 matches = rows[find_cell(keys, rows, across.at[i])] | carry_minus;
		uint64 same = (((matches & plus) + plus) ^ plus) | matches | minus;
		uint64 rises = minus | ~(same | plus);
		uint64 falls = same & plus;
		uint64 rises_above = rises << 1 | (carries[i] == CARRY_PLUS);

		carries[i] = (rises >> (STRIP - 1)) * CARRY_PLUS | (falls >> (STRIP - 1)) * CARRY_MINUS;
		plus = (falls << 1 | carry_minus) | ~(same | rises_above);
		minus = rises_above & same;
	}
	return pg_popcount64(plus & used) - pg_popcount64(minus & used);
}

PG_FUNCTION_INFO_V1(gpuext_edit_distance);

/* Myers's bit-parallel algorithm, 64 characters of the shorter string at a time. */
Datum
gpuext_edit_distance(PG_FUNCTION_ARGS)
{
	Characters a = split_characters(PG_GETARG_TEXT_PP(0));
	Characters b = split_characters(PG_GETARG_TEXT_PP(1));
	Characters down = a.length < b.length ? a : b;
	Characters across = a.length < b.length ? b : a;
	uint8 *carries = palloc(across.length);
	int distance = across.length;

	memset(carries, CARRY_PLUS, across.length);
	for (int first = 0; first < down.length; first += STRIP)
	{
		CHECK_FOR_INTERRUPTS();
		distance += work_strip(down.at + first, Min(STRIP, down.length - first), across, carries);
	}
	PG_RETURN_INT32(distance);
}

PG_FUNCTION_INFO_V1(gpuext_damerau_levenshtein);

/*
 * Further edits may fall between two characters that change places.  That only pays if they are
 * neighbours in one of the strings (Zhao and Sahni 2019), so three rows of the matrix are enough.
 */
Datum
gpuext_damerau_levenshtein(PG_FUNCTION_ARGS)
{
	Characters a = split_characters(PG_GETARG_TEXT_PP(0));
	Characters b = split_characters(PG_GETARG_TEXT_PP(1));
	const int far = 4 * MAX_CHARACTERS;
	size_t width = b.length + 1;
	int *rows = palloc0(3 * width * sizeof(int));

	/* The cost of a swap that ends in each column, less the row that it ends in. */
	int *down = palloc(width * sizeof(int));

	for (int j = 0; j <= b.length; j++)
	{
		rows[j] = j;
		down[j] = far;
	}
	for (int i = 1; i <= a.length; i++)
	{
		int *row = rows + i % 3 * width;
		const int *above = rows + (i + 2) % 3 * width;
		const int *two_above = rows + (i + 1) % 3 * width;
		int across = far; /* the same for one that ends in this row */

		CHECK_FOR_INTERRUPTS();
		row[0] = i;
		for (int j = 1; j <= b.length; j++)
		{
			bool same = a.at[i - 1] == b.at[j - 1];

			row[j] = Min(above[j - 1] + !same, Min(above[j], row[j - 1]) + 1);
			if (j > 1 && a.at[i - 1] == b.at[j - 2])
				row[j] = Min(row[j], down[j] + i);
			if (i > 1 && a.at[i - 2] == b.at[j - 1])
				row[j] = Min(row[j], across + j);
			if (same && j > 1)
				down[j] = above[j - 2] - i;
			if (same)
				across = two_above[j - 1] - j;
		}
	}
	PG_RETURN_INT32(rows[a.length % 3 * width + b.length]);
}

/*
 * Pairs each character of a with the first equal one of b that is near and free, and keeps just
 * those, in place.
 */
static int
keep_matches(Characters a, Characters b)
{
	int reach = Max(Max(a.length, b.length) / 2 - 1, 0);
	bool *taken = palloc0(b.length);
	int matches = 0;

	for (int i = 0; i < a.length; i++)
	{
		int end = Min(i + reach + 1, b.length);
		int j = Max(i - reach, 0);

		CHECK_FOR_INTERRUPTS();
		while (j < end && (taken[j] || a.at[i] != b.at[j]))
			j++;
		if (j >= end)
			continue;
		taken[j] = true;
		a.at[matches++] = a.at[i];
	}
	for (int j = 0, kept = 0; j < b.length; j++)
		if (taken[j])
			b.at[kept++] = b.at[j];
	return matches;
}

/* The devices do the same arithmetic in the same order. */
static double
jaro_winkler(Characters a, Characters b, int longest_prefix)
{
	int prefix = 0;
	int misplaced = 0;
	int transpositions;
	double matches;
	double jaro;

	while (prefix < Min(longest_prefix, Min(a.length, b.length)) && a.at[prefix] == b.at[prefix])
		prefix++;
	matches = keep_matches(a, b);
	if (matches == 0)
		return a.length + b.length == 0;
	for (int i = 0; i < matches; i++)
		misplaced += a.at[i] != b.at[i];
	transpositions = misplaced / 2;
	jaro = (matches / a.length + matches / b.length + (matches - transpositions) / matches) / 3;
	return jaro > BOOST_THRESHOLD ? jaro + prefix * PREFIX_WEIGHT * (1 - jaro) : jaro;
}

PG_FUNCTION_INFO_V1(gpuext_jaro_winkler_similarity);

Datum
gpuext_jaro_winkler_similarity(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(jaro_winkler(split_characters(PG_GETARG_TEXT_PP(0)),
								  split_characters(PG_GETARG_TEXT_PP(1)), LONGEST_PREFIX));
}

PG_FUNCTION_INFO_V1(gpuext_jaro_similarity);

Datum
gpuext_jaro_similarity(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(
		jaro_winkler(split_characters(PG_GETARG_TEXT_PP(0)), split_characters(PG_GETARG_TEXT_PP(1)), 0));
}

/* An OID is any unsigned number of 32 bits. */
static Characters
character_set(const text *value)
{
	Characters set = split_characters(value);

	qsort(set.at, set.length, sizeof(uint32), oid_cmp);
	set.length = (int) qunique(set.at, set.length, sizeof(uint32), oid_cmp);
	return set;
}

PG_FUNCTION_INFO_V1(gpuext_jaccard);

Datum
gpuext_jaccard(PG_FUNCTION_ARGS)
{
	Characters a = character_set(PG_GETARG_TEXT_PP(0));
	Characters b = character_set(PG_GETARG_TEXT_PP(1));
	int common = 0;

	for (int i = 0; i < a.length; i++)
		common += bsearch(a.at + i, b.at, b.length, sizeof(uint32), oid_cmp) != NULL;
	PG_RETURN_FLOAT8(a.length + b.length == 0 ? 1 : (double) common / (a.length + b.length - common));
}
