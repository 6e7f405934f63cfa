/*
 * row_text.c
 *		Writes a row of the common types as the protocol's text.
 *
 * The bytes are those of the types' output functions.  Nothing is allocated, and nothing
 * raises an error.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/float.h"

#include "expr/values.h"
#include "executor/row_text.h"

/* Any value but a string fits. */
#define VALUE_BYTES (MAXDATELEN + 1)

/* A sign, a zero, a point and the decimals. */
#define NUMERIC_BYTES (3 + (1 << ENGINE_SCALE_BITS))

/* Counted from 2000. */
#define DAY_OF_YEAR_1 (-730119)
#define DAY_OF_YEAR_10000 2921940

/* These return the length of the text, or REFUSED. */
static int
print_string(Datum value, char *text, size_t room)
{
	const struct varlena *string = (struct varlena *) DatumGetPointer(value);

	if (VARATT_IS_EXTERNAL(string) || VARATT_IS_COMPRESSED(string) || VARSIZE_ANY_EXHDR(string) > room)
		return REFUSED;
	memcpy(text, VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
	return (int) strnlen(text, VARSIZE_ANY_EXHDR(string));
}

static int
print_numeric(int64 word, char *text)
{
	int scale = (int) (word & ((1 << ENGINE_SCALE_BITS) - 1));
	uint64 rest = word < 0 ? -(word >> ENGINE_SCALE_BITS) : word >> ENGINE_SCALE_BITS;
	char space[NUMERIC_BYTES];
	char *start = space + NUMERIC_BYTES;

	for (int place = 0; rest > 0 || place <= scale; place++, rest /= 10)
	{
		if (place == scale && scale > 0)
			*--start = '.';
		*--start = (char) ('0' + rest % 10);
	}
	if (word < 0)
		*--start = '-';
	memcpy(text, start, space + NUMERIC_BYTES - start);
	return (int) (space + NUMERIC_BYTES - start);
}

static char *
put_two_digits(char *text, unsigned number)
{
	*text++ = (char) ('0' + number / 10);
	*text++ = (char) ('0' + number % 10);
	return text;
}

/* Only in the default style, and with a year of four digits. */
static int
print_date(int64 days, char *text)
{
	int year;
	int month;
	int day;

	if (DateStyle != USE_ISO_DATES || days < DAY_OF_YEAR_1 || days >= DAY_OF_YEAR_10000)
		return REFUSED;
	j2date((int) days + POSTGRES_EPOCH_JDATE, &year, &month, &day);
	text = put_two_digits(put_two_digits(text, year / 100), year % 100);
	*text++ = '-';
	text = put_two_digits(text, month);
	*text++ = '-';
	put_two_digits(text, day);
	return sizeof("2000-01-01") - 1;
}

static int
print_timestamp(Timestamp moment, char *text)
{
	int64 days = moment / USECS_PER_DAY - (moment % USECS_PER_DAY < 0);
	int length = print_date(days, text);
	uint64 micros;
	unsigned seconds;
	char *end;

	if (length == REFUSED)
		return REFUSED;
	micros = moment - days * USECS_PER_DAY;
	seconds = micros / USECS_PER_SEC;
	end = text + length;
	*end++ = ' ';
	end = put_two_digits(end, seconds / SECS_PER_HOUR);
	*end++ = ':';
	end = put_two_digits(end, seconds / SECS_PER_MINUTE % MINS_PER_HOUR);
	*end++ = ':';
	end = put_two_digits(end, seconds % SECS_PER_MINUTE);
	if (micros % USECS_PER_SEC != 0)
	{
		*end++ = '.';
		end = pg_ultostr_zeropad(end, micros % USECS_PER_SEC, MAX_TIMESTAMP_PRECISION);
		while (end[-1] == '0')
			end--;
	}
	return (int) (end - text);
}

static int
print_zoned(TimestampTz moment, char *text)
{
	struct pg_tm fields;
	const char *zone;
	int offset;
	fsec_t fraction;

	if (TIMESTAMP_NOT_FINITE(moment) || timestamp2tm(moment, &offset, &fields, &fraction, &zone, NULL) != 0)
		return REFUSED;
	EncodeDateTime(&fields, fraction, true, offset, zone, DateStyle, text);
	return (int) strlen(text);
}

static int
print_value(Oid type, Datum value, bool is_word, char *text, size_t room)
{
	int64 word = DatumGetInt64(value);

	switch (type)
	{
		case BOOLOID:
			*text = DatumGetBool(value) ? 't' : 'f';
			return 1;
		case INT2OID:
			return pg_ltoa(DatumGetInt16(value), text);
		case INT4OID:
			return pg_ltoa(DatumGetInt32(value), text);
		case INT8OID:
			return pg_lltoa(DatumGetInt64(value), text);
		case FLOAT4OID:
			return extra_float_digits > 0 ? float_to_shortest_decimal_buf(DatumGetFloat4(value), text)
										  : REFUSED;
		case FLOAT8OID:
			return extra_float_digits > 0 ? double_to_shortest_decimal_buf(DatumGetFloat8(value), text)
										  : REFUSED;
		case NUMERICOID:
			return is_word || plain_numeric_word(value, &word) ? print_numeric(word, text) : REFUSED;
		case DATEOID:
			return print_date(DatumGetDateADT(value), text);
		case TIMESTAMPOID:
			return print_timestamp(DatumGetTimestamp(value), text);
		case TIMESTAMPTZOID:
			return print_zoned(DatumGetTimestampTz(value), text);
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return print_string(value, text, room);
		default:
			return REFUSED;
	}
}

/* The number of columns, and then each one's length and text. */
int
print_row(const PlainRow *row, char *message)
{
	uint16 columns = pg_hton16(row->type->natts);
	int size = sizeof(columns);

	memcpy(message, &columns, sizeof(columns));
	for (int i = 0; i < row->type->natts; i++)
	{
		int start = size + (int) sizeof(uint32);
		int length = 0;
		uint32 header;

		if (start + VALUE_BYTES > MESSAGE_BYTES)
			return REFUSED;
		if (!row->isnull[i])
			length = print_value(TupleDescAttr(row->type, i)->atttypid, row->values[i], row->has_words,
								 message + start, MESSAGE_BYTES - start);
		if (length == REFUSED)
			return REFUSED;
		header = pg_hton32(row->isnull[i] ? PG_UINT32_MAX : (uint32) length);
		memcpy(message + size, &header, sizeof(header));
		size = start + length;
	}
	return size;
}
