/*
 * trigrams.c
 *		Makes the trigrams of a string as pg_trgm does, in the form of engine_trigrams.h.
 *
 * Which characters make words, and what their lower case is, is asked of the routines that pg_trgm asks.
 */
#include "postgres.h"

#include <endian.h>

#include "access/detoast.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/pg_crc.h"

#include "compat.h"
#include "engine_trigrams.h"
#include "trigrams.h"

/* A longer string is left to pg_trgm, which needs less memory for it. */
#define MOST_TEXT_BYTES (4 << 20)

#define ASCII_CHARACTERS 128
#define PLACE_BITS 32

/* An occurrence is a trigram, above its place in the text. */
#define ST_SORT sort_occurrences
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef struct Occurrences
{
	uint64 *items;
	bool *starts_word;
	int count;
	int capacity;
} Occurrences;

/* A database's locale never changes.  "lower" is 0 where that is no ASCII character, as for I in Turkish. */
static struct
{
	bool is_in_word;
	char lower;
} ascii[ASCII_CHARACTERS];

static void
learn_ascii(void)
{
	static bool is_known;

	for (int i = 1; !is_known && i < ASCII_CHARACTERS; i++)
	{
		char character[2] = {(char) i};
		const char *lower = lower_trigram_word(character, 1);

		ascii[i].is_in_word = is_trigram_character(character);
		ascii[i].lower = (char) (strlen(lower) == 1 && !IS_HIGHBIT_SET(*lower) ? *lower : 0);
	}
	is_known = true;
}

/* The text is valid. */
static inline int
character_size(const char *character)
{
	return IS_HIGHBIT_SET(*character) ? pg_encoding_mblen(GetDatabaseEncoding(), character) : 1;
}

static inline bool
is_in_word(const char *character)
{
	char copy[MAX_MULTIBYTE_CHAR_LEN + 1] = {0};

	if (!IS_HIGHBIT_SET(*character))
		return ascii[(uint8) *character].is_in_word;
	memcpy(copy, character, character_size(character));
	return is_trigram_character(copy);
}

/* Three characters that take more than three bytes are hashed. */
static inline uint32
trigram_of(const char *bytes, int size)
{
	const uint8 *kept = (const uint8 *) bytes;
	pg_crc32 hash;

	if (size != 3)
	{
		INIT_LEGACY_CRC32(hash);
		COMP_LEGACY_CRC32(hash, bytes, size);
		FIN_LEGACY_CRC32(hash);
		kept = (const uint8 *) &hash;
	}
	return kept[0] << 16 | kept[1] << 8 | kept[2];
}

/* The word in lower case, after two spaces and before one. */
static void
pad_word(StringInfo padded, const char *word, int size)
{
	bool is_plain = true;

	resetStringInfo(padded);
	appendStringInfoSpaces(padded, size + 3);
	for (int i = 0; i < size && is_plain; i++)
	{
		padded->data[i + 2] = IS_HIGHBIT_SET(word[i]) ? 0 : ascii[(uint8) word[i]].lower;
		is_plain = padded->data[i + 2] != 0;
	}
	if (!is_plain)
	{
		char *lower = lower_trigram_word(word, size);

		padded->len = 2;
		appendStringInfoString(padded, lower);
		appendStringInfoChar(padded, ' ');
		pfree(lower);
	}
}

static void
add_word(Occurrences *found, const StringInfoData *padded)
{
	const char *first = padded->data;
	const char *second = first + 1;
	const char *third = first + 2;

	if (found->count + padded->len > found->capacity)
	{
		found->capacity = 2 * (found->count + padded->len);
		found->items = repalloc(found->items, found->capacity * sizeof(uint64));
		found->starts_word = repalloc(found->starts_word, found->capacity);
	}
	while (third < padded->data + padded->len)
	{
		const char *end = third + character_size(third);

		found->starts_word[found->count] = first == padded->data;
		found->items[found->count] =
			(uint64) trigram_of(first, (int) (end - first)) << PLACE_BITS | found->count;
		found->count++;
		first = second;
		second = third;
		third = end;
	}
}

static Occurrences
find_occurrences(const char *text, int size)
{
	int capacity = size + 4;
	Occurrences found = {palloc(capacity * sizeof(uint64)), palloc(capacity), 0, capacity};
	const char *end = text + size;
	StringInfoData padded;

	learn_ascii();
	initStringInfo(&padded);
	while (text < end)
	{
		const char *word = text;

		CHECK_FOR_INTERRUPTS();
		while (text < end && is_in_word(text))
			text += character_size(text);
		if (text == word)
		{
			text += character_size(text);
			continue;
		}
		pad_word(&padded, word, (int) (text - word));
		add_word(&found, &padded);
	}
	pfree(padded.data);
	sort_occurrences(found.items, found.count);
	return found;
}

static inline bool
repeats_trigram(const Occurrences *sorted, int i)
{
	return i > 0 && i < sorted->count && sorted->items[i] >> PLACE_BITS == sorted->items[i - 1] >> PLACE_BITS;
}

static bytea *
make_words(int count)
{
	bytea *bytes = palloc0(VARHDRSZ + count * sizeof(uint32));

	SET_VARSIZE(bytes, VARHDRSZ + count * sizeof(uint32));
	return bytes;
}

static bytea *
write_trigrams(const Occurrences *sorted, bool with_sequence)
{
	int distinct = 0;
	bytea *bytes;
	uint32 *words;
	uint32 *set;

	for (int i = 0; i < sorted->count; i++)
		distinct += !repeats_trigram(sorted, i);
	bytes = make_words(ENGINE_TRIGRAM_HEADER_WORDS + distinct + with_sequence * sorted->count);
	words = (uint32 *) VARDATA(bytes);
	words[ENGINE_SIGNATURE_WORDS] = htole32(distinct);
	set = words + ENGINE_TRIGRAM_HEADER_WORDS;

	for (int i = 0, index = -1; i < sorted->count; i++)
	{
		uint32 trigram = sorted->items[i] >> PLACE_BITS;
		uint32 bit = engine_trigram_bit(trigram);
		uint32 place = (uint32) sorted->items[i];
		uint32 next = repeats_trigram(sorted, i + 1) ? (uint32) sorted->items[i + 1] : ENGINE_NO_NEXT;

		index += !repeats_trigram(sorted, i);
		set[index] = htole32(trigram);
		words[bit / 32] |= htole32(1U << bit % 32);
		if (with_sequence)
			set[distinct + place] =
				htole32(index | sorted->starts_word[place] * ENGINE_STARTS_WORD | next << ENGINE_NEXT_SHIFT);
	}
	return bytes;
}

/* It raises no error.  Text that is malformed or too long gives more bytes than a device takes. */
bytea *
make_trigrams(Datum string, bool with_sequence)
{
	const text *whole = toast_raw_datum_size(string) <= MOST_TEXT_BYTES ? DatumGetTextPP(string) : NULL;
	Occurrences sorted;
	bytea *bytes;

	if (!whole || !pg_verifymbstr(VARDATA_ANY(whole), (int) VARSIZE_ANY_EXHDR(whole), true))
		return make_words(ENGINE_MAX_STRING_BYTES / sizeof(uint32) + 1);
	sorted = find_occurrences(VARDATA_ANY(whole), (int) VARSIZE_ANY_EXHDR(whole));
	bytes = write_trigrams(&sorted, with_sequence);
	pfree(sorted.items);
	pfree(sorted.starts_word);
	return bytes;
}

int
count_trigrams(const bytea *trigrams)
{
	return (int) engine_load_half((const uint8 *) VARDATA(trigrams) +
								  ENGINE_SIGNATURE_WORDS * sizeof(uint32));
}

int
count_common_trigrams(const bytea *a, const bytea *b)
{
	const uint32 *left = (const uint32 *) VARDATA(a) + ENGINE_TRIGRAM_HEADER_WORDS;
	const uint32 *right = (const uint32 *) VARDATA(b) + ENGINE_TRIGRAM_HEADER_WORDS;
	const uint32 *left_end = left + count_trigrams(a);
	const uint32 *right_end = right + count_trigrams(b);
	int common = 0;

	while (left < left_end && right < right_end)
	{
		uint32 x = le32toh(*left);
		uint32 y = le32toh(*right);

		common += x == y;
		left += x <= y;
		right += y <= x;
	}
	return common;
}

PG_FUNCTION_INFO_V1(gpuext_trigrams);

Datum
gpuext_trigrams(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(make_trigrams(PG_GETARG_DATUM(0), false));
}

PG_FUNCTION_INFO_V1(gpuext_word_trigrams);

Datum
gpuext_word_trigrams(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(make_trigrams(PG_GETARG_DATUM(0), true));
}
