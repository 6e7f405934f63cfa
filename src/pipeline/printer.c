/*
 * printer.c
 *		Sends a statement's rows to its client as text.
 *
 * Core takes several times as long to send a row as a device does to find it, much of
 * that in allocating, measuring and copying each value's string.  So the common types
 * are written straight into the message.  A row with any other value goes to core's
 * receiver, which also raises any error.
 */
#include "postgres.h"

#include "access/printtup.h"
#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/float.h"

#include "expr/values.h"
#include "pipeline/printer.h"

#define DATA_ROW 'D'
#define MESSAGE_BYTES 8192

/* Any value but a string fits. */
#define VALUE_BYTES (MAXDATELEN + 1)

/* A row that is left to core has been begun in vain.  So the printer gives up if one in so many is. */
#define REFUSAL_COST 4
#define FULL_CREDIT 64

/* Counted from 2000. */
#define DAY_OF_YEAR_1 (-730119)
#define DAY_OF_YEAR_10000 2921940

#define REFUSED (-1)

typedef struct Printer
{
	DestReceiver receiver;
	DestReceiver *core;
	int credit;
	StringInfoData message;
} Printer;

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
print_numeric(Datum value, char *text)
{
	char *end = text;
	char digits[MAXINT8LEN + 1];
	int64 word;
	int scale;
	int count;

	if (!plain_numeric_word(value, &word))
		return REFUSED;
	scale = (int) (word & ((1 << ENGINE_SCALE_BITS) - 1));
	count = pg_ulltoa_n(word < 0 ? -(word >> ENGINE_SCALE_BITS) : word >> ENGINE_SCALE_BITS, digits);
	if (word < 0)
		*end++ = '-';
	for (int place = Max(count - 1, scale); place >= 0; place--)
	{
		*end++ = (char) (place < count ? digits[count - 1 - place] : '0');
		if (place == scale && scale > 0)
			*end++ = '.';
	}
	return (int) (end - text);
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
print_value(Oid type, Datum value, char *text, size_t room)
{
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
			return print_numeric(value, text);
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
static int
print_row(TupleTableSlot *slot, char *message)
{
	TupleDesc row_type = slot->tts_tupleDescriptor;
	uint16 columns = pg_hton16(row_type->natts);
	int size = sizeof(columns);

	slot_getallattrs(slot);
	memcpy(message, &columns, sizeof(columns));
	for (int i = 0; i < row_type->natts; i++)
	{
		int start = size + (int) sizeof(uint32);
		int length = 0;
		uint32 header;

		if (start + VALUE_BYTES > MESSAGE_BYTES)
			return REFUSED;
		if (!slot->tts_isnull[i])
			length = print_value(TupleDescAttr(row_type, i)->atttypid, slot->tts_values[i], message + start,
								 MESSAGE_BYTES - start);
		if (length == REFUSED)
			return REFUSED;
		header = pg_hton32(slot->tts_isnull[i] ? PG_UINT32_MAX : (uint32) length);
		memcpy(message + size, &header, sizeof(header));
		size = start + length;
	}
	return size;
}

static bool
send_row(TupleTableSlot *slot, DestReceiver *self)
{
	Printer *printer = (Printer *) self;
	bool tries = printer->credit > 0 && pg_get_client_encoding() == GetDatabaseEncoding();
	int size;

	pq_beginmessage_reuse(&printer->message, DATA_ROW);
	size = tries ? print_row(slot, printer->message.data) : REFUSED;
	if (size == REFUSED)
	{
		printer->credit = Max(printer->credit - REFUSAL_COST, 0);
		return printer->core->receiveSlot(slot, printer->core);
	}
	printer->credit = Min(printer->credit + 1, FULL_CREDIT);
	printer->message.len = size;
	pq_endmessage_reuse(&printer->message);
	return true;
}

static void
start_printing(DestReceiver *self, int operation, TupleDesc row_type)
{
	((Printer *) self)->core->rStartup(((Printer *) self)->core, operation, row_type);
}

static void
end_printing(DestReceiver *self)
{
	((Printer *) self)->core->rShutdown(((Printer *) self)->core);
}

/* Another extension may have put a receiver of its own in the way. */
static bool
is_for_client_as_text(const QueryDesc *query)
{
	DestReceiver *model;
	bool is_text;

	if (!ActivePortal || ActivePortal->queryDesc != query)
		return false;
	model = printtup_create_DR(DestRemote);
	is_text = query->dest->receiveSlot == model->receiveSlot;
	model->rDestroy(model);
	for (int i = 0; is_text && ActivePortal->formats && i < query->tupDesc->natts; i++)
		is_text = ActivePortal->formats[i] == 0;
	return is_text;
}

/* A receiver to be used in place of the statement's own, or else that one.  It goes with the executor's
 * state. */
DestReceiver *
printer_for(const QueryDesc *query)
{
	MemoryContext caller;
	Printer *printer;

	if (!is_for_client_as_text(query))
		return query->dest;
	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	printer = palloc(sizeof(Printer));
	*printer = (Printer){
		{send_row, start_printing, end_printing, NULL, query->dest->mydest}, query->dest, FULL_CREDIT};
	initStringInfo(&printer->message);
	enlargeStringInfo(&printer->message, MESSAGE_BYTES);
	MemoryContextSwitchTo(caller);
	return &printer->receiver;
}
