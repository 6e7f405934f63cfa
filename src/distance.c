/*
 * distance.c
 *		The <~> operator: edit distance for long strings.
 *
 * This is Myers's bit-parallel algorithm, 64 characters of the shorter string
 * at a time.  It needs linear memory and can be cancelled.
 */
#include "postgres.h"

#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "compat.h"

#define MAX_CHARACTERS 1000000
#define STRIP 64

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
