/*
 * values.c
 *		Converts between Datums and the forms that devices compute on.
 *
 * PostgreSQL keeps the layout of a numeric to itself, but it is the format on disk and
 * so cannot change.  Going through PostgreSQL's functions would cost more than all the
 * rest of a row.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/inet.h"
#include "utils/uuid.h"

#include "expr/values.h"

/* A digest reads no more of a string than this. */
#define DIGEST_BYTES 65536

/* After the varlena header: flags, a weight unless the form is short, and digits. */
#define FORM_MASK 0xC000
#define FORM_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000
#define LONG_SCALE_MASK 0x3FFF
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_SCALE_MASK 0x3F
#define SHORT_WEIGHT_MASK 0x7F
#define SHORT_WEIGHT_SIGN 0x40

#define DIGIT_BASE 10000
#define DIGIT_PLACES 4
#define MAX_STORED_DIGITS 6 /* that a device's numeric can span */

static const uint32 powers_of_ten[] = {1, 10, 100, 1000, DIGIT_BASE};

/*
 * Is every byte between 1 and 127?  PostgreSQL's is_valid_ascii() takes only whole vectors, and
 * most strings are shorter than one.
 */
static inline bool
is_plain_ascii(const char *bytes, uint32 size)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	uint64 flags = 0;
	uint64 word = ones;

	if (size >= sizeof(uint64))
	{
		for (uint32 i = 0; i + sizeof(word) < size; i += sizeof(word))
		{
			memcpy(&word, bytes + i, sizeof(word));
			flags |= word | (word - ones);
		}
		memcpy(&word, bytes + size - sizeof(word), sizeof(word));
	}
	else if (size >= sizeof(uint32))
	{
		uint32 first;
		uint32 last;

		memcpy(&first, bytes, sizeof(first));
		memcpy(&last, bytes + size - sizeof(last), sizeof(last));
		word = (uint64) first << 32 | last;
	}
	else if (size > 0)
		word = ones << 24 | (uint8) bytes[0] << 16 | (uint8) bytes[size / 2] << 8 | (uint8) bytes[size - 1];

	/* Subtracting one sets the high bit of a zero byte. */
	return ((flags | word | (word - ones)) & ones << 7) == 0;
}

/* Malformed text is undecided, since each of PostgreSQL's functions treats it in a way of its own. */
static inline bool
is_well_formed(const char *bytes, uint32 size)
{
	return likely(is_plain_ascii(bytes, size)) || pg_verifymbstr(bytes, (int) size, true);
}

/* True if a string of any length is valid in the database's encoding, and has no zero byte. */
bool
text_is_valid(Datum value)
{
	const text *string = DatumGetTextPP(value);

	return is_well_formed(VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

/* Addresses sort by their family, their network, the length of its mask, and then all of their bits. */
static const char *
inet_bytes(Datum value, uint32 *size)
{
	const inet *address = DatumGetInetPP(value);
	const inet *network = DatumGetInetPP(DirectFunctionCall1(network_network, PointerGetDatum(address)));
	int length = ip_addrsize(address);
	char *bytes = palloc(*size = 2 * (1 + length));

	bytes[0] = (char) ip_family(address);
	memcpy(bytes + 1, ip_addr(network), length);
	bytes[1 + length] = (char) ip_bits(address);
	memcpy(bytes + 2 + length, ip_addr(address), length);
	return bytes;
}

Datum
bytes_inet(const char *bytes, uint32 size)
{
	inet *address = palloc0(sizeof(inet));

	ip_family(address) = bytes[0];
	ip_bits(address) = bytes[size / 2];
	memcpy(ip_addr(address), bytes + size / 2 + 1, ip_addrsize(address));
	SET_INET_VARSIZE(address);
	return InetPGetDatum(address);
}

/* Detoasts a string. */
bool
string_bytes(const DeviceType *type, Datum value, const char **bytes, uint32 *size)
{
	struct varlena *string = (struct varlena *) DatumGetPointer(value);

	if (type->family == FAMILY_UUID)
	{
		*bytes = DatumGetPointer(value);
		*size = UUID_LEN;
		return true;
	}
	if (type->family == FAMILY_INET)
	{
		*bytes = inet_bytes(value, size);
		return true;
	}
	if (unlikely(is_toasted(value)))
	{
		if (toast_raw_datum_size(value) > ENGINE_MAX_STRING_BYTES + VARHDRSZ)
			return false;
		string = detoast_attr(string);
	}
	*bytes = VARDATA_ANY(string);
	*size = VARSIZE_ANY_EXHDR(string);
	return *size <= ENGINE_MAX_STRING_BYTES &&
		   (type->family == FAMILY_BYTEA || is_well_formed(*bytes, *size));
}

/* Stands in for an undecided string.  Its bytes are ASCII, which keeps a column's search layout simple. */
uint64
string_digest(Datum value)
{
	struct varlena *start = detoast_attr_slice((struct varlena *) DatumGetPointer(value), 0, DIGEST_BYTES);
	uint64 digest = hash_bytes_extended((unsigned char *) VARDATA_ANY(start), (int) VARSIZE_ANY_EXHDR(start),
										toast_raw_datum_size(value));

	pfree(start);
	return digest & UINT64CONST(0x7F7F7F7F7F7F7F7F);
}

static uint16
read_half(const char **next)
{
	uint16 half;

	memcpy(&half, *next, sizeof(half));
	*next += sizeof(half);
	return half;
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

typedef enum Packing
{
	PACKED,
	PACKED_SHORTER, /* without its trailing zeros */
	NOT_PACKED
} Packing;

static inline Packing
read_numeric(const struct varlena *stored, int64 *word)
{
	const char *next = VARDATA_ANY(stored);
	const char *end = next + VARSIZE_ANY_EXHDR(stored);
	uint16 flags = read_half(&next);
	bool is_short = (flags & FORM_MASK) == FORM_SHORT;

	if ((flags & FORM_MASK) != FORM_SPECIAL && (end - next) / 2 - !is_short <= MAX_STORED_DIGITS)
	{
		bool negative = flags & (is_short ? SHORT_NEGATIVE : FORM_NEGATIVE);
		int scale = is_short ? flags >> SHORT_SCALE_SHIFT & SHORT_SCALE_MASK : flags & LONG_SCALE_MASK;
		int weight = is_short ? ((flags & SHORT_WEIGHT_MASK) ^ SHORT_WEIGHT_SIGN) - SHORT_WEIGHT_SIGN
							  : (int16) read_half(&next);
		int exponent = next < end ? DIGIT_PLACES * (weight + 1) : 0;
		uint128 digits = 0;

		while (next < end)
		{
			uint32 digit = read_half(&next);
			int places = DIGIT_PLACES;

			for (; next == end && places > 1 && digit % 10 == 0; places--)
				digit /= 10;
			digits = digits * powers_of_ten[places] + digit;
			exponent -= places;
		}
		if (pack_numeric(digits, exponent, scale, negative, word))
			return PACKED;
		if (pack_numeric(digits, exponent, Max(-exponent, 0), negative, word))
			return PACKED_SHORTER;
	}
	return NOT_PACKED;
}

/* An undecided numeric's word is that of any equal one without its trailing zeros, or else a hash. */
bool
numeric_word(Datum value, int64 *word)
{
	Packing packing = read_numeric(PG_DETOAST_DATUM_PACKED(value), word);

	if (packing == NOT_PACKED)
		*word = DatumGetInt32(DirectFunctionCall1(hash_numeric, value));
	return packing == PACKED;
}

/* The nearest numeric on one side of the value that a device holds.  No other that it holds lies between. */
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

	return !is_toasted(value) && read_numeric(stored, word) == PACKED;
}

Datum
word_numeric(int64 word, NumericSpace *space)
{
	int scale = (int) (word & ((1 << ENGINE_SCALE_BITS) - 1));
	uint64 rest = word < 0 ? -(word >> ENGINE_SCALE_BITS) : word >> ENGINE_SCALE_BITS;
	int odd_places = scale % DIGIT_PLACES;
	uint16 *halves = (uint16 *) VARDATA(space);
	uint16 digits[MAX_STORED_DIGITS];
	int count = 0;
	int zeros = 0;
	int weight;

	if (rest > 0 && odd_places > 0)
	{
		digits[count++] = rest % powers_of_ten[odd_places] * powers_of_ten[DIGIT_PLACES - odd_places];
		rest /= powers_of_ten[odd_places];
	}
	for (; rest > 0; rest /= DIGIT_BASE)
		digits[count++] = rest % DIGIT_BASE;
	weight = count > 0 ? count - 1 - (scale + DIGIT_PLACES - 1) / DIGIT_PLACES : 0;
	while (zeros < count && digits[zeros] == 0)
		zeros++;

	*halves++ = FORM_SHORT | (word < 0 ? SHORT_NEGATIVE : 0) | scale << SHORT_SCALE_SHIFT |
				(weight & SHORT_WEIGHT_MASK);
	for (int i = count - 1; i >= zeros; i--)
		*halves++ = digits[i];
	SET_VARSIZE(space, (char *) halves - (char *) space);
	return PointerGetDatum(space);
}

/* For any type but a string: the value as expressions have it. */
bool
value_word(const DeviceType *type, Datum value, int64 *word)
{
	switch (type->storage)
	{
		case ENGINE_NUMERIC:
			return numeric_word(value, word);
		case ENGINE_BOOL:
			*word = DatumGetBool(value);
			break;
		case ENGINE_INT16:
			*word = DatumGetInt16(value);
			break;
		case ENGINE_INT32:
			*word = DatumGetInt32(value);
			break;
		case ENGINE_FLOAT32:
			*word = DatumGetInt64(Float8GetDatum(DatumGetFloat4(value)));
			break;
		case ENGINE_INT64:
		case ENGINE_FLOAT64:
			*word = DatumGetInt64(value);
			break;
		case ENGINE_TEXT:
		case ENGINE_BYTES:
			elog(ERROR, "a string does not fit a word");
	}
	return true;
}

bool
value_fits(const DeviceType *type, Datum value)
{
	const char *bytes;
	uint32 size;
	int64 word;

	return engine_is_string(type->storage) ? string_bytes(type, value, &bytes, &size)
										   : value_word(type, value, &word);
}
