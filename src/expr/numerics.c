/*
 * numerics.c
 *		Converts numerics to and from a device's two forms: a narrow one's word, and a wide one's bytes.
 *
 * PostgreSQL keeps the layout of a numeric to itself, but it is the format on disk and
 * so cannot change.  Going through PostgreSQL's functions would cost more than all the
 * rest of a row.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "engine_wide.h"
#include "expr/values.h"

/* After the varlena header: flags, a weight unless the form is short, and digits. */
#define FORM_MASK 0xC000
#define FORM_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000
#define FORM_INFINITY 0xD000
#define FORM_MINUS_INFINITY 0xF000
#define LONG_SCALE_MASK 0x3FFF
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_SCALE_MASK 0x3F
#define SHORT_WEIGHT_MASK 0x7F
#define SHORT_WEIGHT_SIGN 0x40

#define MAX_STORED_DIGITS 6 /* that a narrow numeric can span */

static const uint32 powers_of_ten[] = {1, 10, 100, 1000, ENGINE_DIGIT_BASE};

static uint16
read_half(const char **next)
{
	uint16 half;

	memcpy(&half, *next, sizeof(half));
	*next += sizeof(half);
	return half;
}

static uint16
short_header(bool is_negative, int scale, int weight)
{
	return FORM_SHORT | (is_negative ? SHORT_NEGATIVE : 0) | scale << SHORT_SCALE_SHIFT |
		   (weight & SHORT_WEIGHT_MASK);
}

/* Packs digits times ten to the exponent, at a scale that loses none of them. */
static bool
pack_numeric(uint128 digits, int exponent, int scale, bool negative, int64 *word)
{
	if (scale > ENGINE_MAX_SCALE || exponent + scale < 0)
		return false;
	for (int i = 0; i < exponent + scale && digits <= ENGINE_MAX_DIGITS; i++)
		digits *= 10;
	if (digits > ENGINE_MAX_DIGITS)
		return false;
	*word = (negative ? -(int64) digits : (int64) digits) * (1 << ENGINE_SCALE_BITS) + scale;
	return true;
}

/* Leaves "next" at the first digit. */
static inline EngineDigits
read_header(const struct varlena *stored, const char **next)
{
	const char *end = VARDATA_ANY(stored) + VARSIZE_ANY_EXHDR(stored);
	EngineDigits number;
	uint16 flags;
	bool is_short;

	*next = VARDATA_ANY(stored);
	flags = read_half(next);
	if (unlikely((flags & FORM_MASK) == FORM_SPECIAL))
		return (EngineDigits){flags == FORM_INFINITY		 ? ENGINE_INFINITY
							  : flags == FORM_MINUS_INFINITY ? ENGINE_MINUS_INFINITY
															 : ENGINE_NAN};
	is_short = (flags & FORM_MASK) == FORM_SHORT;
	number.scale = is_short ? flags >> SHORT_SCALE_SHIFT & SHORT_SCALE_MASK : flags & LONG_SCALE_MASK;
	number.weight = is_short ? ((flags & SHORT_WEIGHT_MASK) ^ SHORT_WEIGHT_SIGN) - SHORT_WEIGHT_SIGN
							 : (int16) read_half(next);
	number.count = (int) (end - *next) / 2;
	number.kind = number.count == 0										? ENGINE_ZERO
				  : flags & (is_short ? SHORT_NEGATIVE : FORM_NEGATIVE) ? ENGINE_NEGATIVE
																		: ENGINE_POSITIVE;
	return number;
}

static inline bool
is_special(EngineWideKind kind)
{
	return kind == ENGINE_NAN || kind == ENGINE_INFINITY || kind == ENGINE_MINUS_INFINITY;
}

/*
 * A numeric with a short header, at most a digit's places, and at most three digits before the point.
 * That is nearly every one in a table, and needs no care for overflow.
 */
static inline bool
read_usual(const struct varlena *stored, int64 *word)
{
	static const uint64 digit_values[] = {1, UINT64CONST(10000), UINT64CONST(100000000),
										  UINT64CONST(1000000000000)};
	const char *next = VARDATA_SHORT(stored);
	int count = (int) (VARSIZE_SHORT(stored) - VARHDRSZ_SHORT) / 2 - 1;
	uint16 flags = read_half(&next);
	int scale = flags >> SHORT_SCALE_SHIFT & SHORT_SCALE_MASK;
	int first = (flags + 1) & SHORT_WEIGHT_MASK; /* the first digit's place, where 0 follows the point */
	uint64 units = 0;							 /* of that place's digit */

	if ((flags & FORM_MASK) != FORM_SHORT || scale > ENGINE_DIGIT_PLACES || first >= lengthof(digit_values) ||
		count > first + 1)
		return false;
	for (int i = 0; i < count; i++)
		units += read_half(&next) * digit_values[first - i];
	units = units / ENGINE_DIGIT_BASE * powers_of_ten[scale] +
			units % ENGINE_DIGIT_BASE * powers_of_ten[scale] / ENGINE_DIGIT_BASE;
	*word = (flags & SHORT_NEGATIVE ? -(int64) units : (int64) units) * (1 << ENGINE_SCALE_BITS) + scale;
	return true;
}

static bool
read_narrow(const struct varlena *stored, int64 *word)
{
	const char *next;
	EngineDigits number = read_header(stored, &next);
	int exponent = number.count > 0 ? ENGINE_DIGIT_PLACES * (number.weight + 1) : 0;
	uint128 digits = 0;

	if (is_special(number.kind) || number.count > MAX_STORED_DIGITS)
		return false;
	for (int left = number.count; left > 0; left--)
	{
		uint32 digit = read_half(&next);
		int places = ENGINE_DIGIT_PLACES;

		for (; left == 1 && places > 1 && digit % 10 == 0; places--)
			digit /= 10;
		digits = digits * powers_of_ten[places] + digit;
		exponent -= places;
	}
	return pack_numeric(digits, exponent, number.scale, number.kind == ENGINE_NEGATIVE, word);
}

/* False if it is wide. */
bool
numeric_word(Datum value, int64 *word)
{
	const struct varlena *stored = (struct varlena *) DatumGetPointer(value);

	return likely(VARATT_IS_SHORT(stored) && !VARATT_IS_EXTERNAL(stored) && read_usual(stored, word)) ||
		   read_narrow(PG_DETOAST_DATUM_PACKED(value), word);
}

/* Writes at most ENGINE_MAX_WIDE_BYTES, and returns their number. */
uint32
numeric_bytes(Datum value, uint8 *bytes)
{
	struct varlena *aligned = PG_DETOAST_DATUM(value);
	const char *digits;
	EngineDigits number = read_header(aligned, &digits);
	uint32 size = engine_write_wide(&number, (const uint16 *) digits, bytes);

	if (PointerGetDatum(aligned) != value)
		pfree(aligned);
	return size;
}

/* The reverse, for bytes that have a value. */
Datum
bytes_numeric(const uint8 *bytes, uint32 size)
{
	EngineDigits number = engine_read_wide(bytes, size);
	struct varlena *stored = palloc(VARHDRSZ + size);
	uint16 *halves = (uint16 *) VARDATA(stored);
	bool is_negative = number.kind == ENGINE_NEGATIVE;

	if (number.count < 0)
		elog(ERROR, "the gpuext service sent a malformed numeric");
	if (is_special(number.kind))
		*halves++ = number.kind == ENGINE_NAN		 ? FORM_SPECIAL
					: number.kind == ENGINE_INFINITY ? FORM_INFINITY
													 : FORM_MINUS_INFINITY;
	else if (number.scale <= SHORT_SCALE_MASK && number.weight >= -SHORT_WEIGHT_SIGN &&
			 number.weight < SHORT_WEIGHT_SIGN)
		*halves++ = short_header(is_negative, number.scale, number.weight);
	else
	{
		*halves++ = (is_negative ? FORM_NEGATIVE : 0) | number.scale;
		*halves++ = number.weight;
	}
	for (int i = 0; i < number.count; i++)
		*halves++ = engine_wide_digit(bytes, &number, i);
	SET_VARSIZE(stored, (char *) halves - (char *) stored);
	return PointerGetDatum(stored);
}

/* The nearest narrow numeric on one side of the value. */
bool
rounded_numeric_word(Datum value, Rounding rounding, int64 *word)
{
	if (numeric_word(value, word))
		return true;
	for (int scale = ENGINE_MAX_SCALE; scale >= 0; scale--)
	{
		Datum cut = DirectFunctionCall2(numeric_trunc, value, Int32GetDatum(scale));
		int order = DatumGetInt32(DirectFunctionCall2(numeric_cmp, cut, value));
		int64 digits;

		if (!numeric_word(cut, word))
			continue;
		digits = *word >> ENGINE_SCALE_BITS;
		*word += (rounding == ROUND_UP ? order < 0 : -(order > 0)) * (INT64_C(1) << ENGINE_SCALE_BITS);

		/* Near the largest digits, a value with one more place could lie between. */
		return order == 0 || (llabs(digits) < ENGINE_MAX_DIGITS &&
							  (scale == ENGINE_MAX_SCALE || llabs(digits) > ENGINE_MAX_DIGITS / 10));
	}
	return false;
}

/* Like numeric_word(), but allocates nothing, and so is false for a toasted value too. */
bool
plain_numeric_word(Datum value, int64 *word)
{
	const struct varlena *stored = (struct varlena *) DatumGetPointer(value);

	return !is_toasted(value) && read_narrow(stored, word);
}

Datum
word_numeric(int64 word, NumericSpace *space)
{
	int scale = (int) (word & ((1 << ENGINE_SCALE_BITS) - 1));
	uint64 rest = word < 0 ? -(word >> ENGINE_SCALE_BITS) : word >> ENGINE_SCALE_BITS;
	int odd_places = scale % ENGINE_DIGIT_PLACES;
	uint16 *halves = (uint16 *) VARDATA(space);
	uint16 digits[MAX_STORED_DIGITS];
	int count = 0;
	int zeros = 0;
	int weight;

	if (rest > 0 && odd_places > 0)
	{
		digits[count++] = rest % powers_of_ten[odd_places] * powers_of_ten[ENGINE_DIGIT_PLACES - odd_places];
		rest /= powers_of_ten[odd_places];
	}
	for (; rest > 0; rest /= ENGINE_DIGIT_BASE)
		digits[count++] = rest % ENGINE_DIGIT_BASE;
	weight = count > 0 ? count - 1 - (scale + ENGINE_DIGIT_PLACES - 1) / ENGINE_DIGIT_PLACES : 0;
	while (zeros < count && digits[zeros] == 0)
		zeros++;

	*halves++ = short_header(word < 0, scale, weight);
	for (int i = count - 1; i >= zeros; i--)
		*halves++ = digits[i];
	SET_VARSIZE(space, (char *) halves - (char *) space);
	return PointerGetDatum(space);
}
