/*
 * values.c
 *		Converts between Datums and the forms that devices compute on.
 */
#include "postgres.h"

#include <endian.h>

#include "access/detoast.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/inet.h"
#include "utils/uuid.h"

#include "expr/values.h"

/* A digest reads no more of a string than this. */
#define DIGEST_BYTES 65536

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

/* The same for a char(n) without its trailing spaces.  If that is undecided, the value becomes just that. */
bool
unpadded_bytes(Datum *value, const char **bytes, uint32 *size)
{
	const text *string = DatumGetTextPP(*value);
	const char *start = VARDATA_ANY(string);
	uint32 length = bpchartruelen(unconstify(char *, start), (int) VARSIZE_ANY_EXHDR(string));

	*bytes = start;
	*size = length;
	if (likely(length <= ENGINE_MAX_STRING_BYTES && is_well_formed(start, length)))
		return true;
	*value = PointerGetDatum(cstring_to_text_with_len(start, (int) length));
	return false;
}

/* It reads whole words that end in the string, so at least a word of its tuple must precede that. */
static inline uint32
unpadded_in_tuple(const char *start, int length)
{
	uint64 others = 0;

	for (; length > 0 && others == 0; length -= (int) sizeof(others))
	{
		memcpy(&others, start + length - sizeof(others), sizeof(others));
		others = le64toh(others) ^ UINT64CONST(0x0101010101010101) * ' ';
	}
	return others == 0 ? 0 : Max(length + pg_leftmost_one_pos64(others) / BITS_PER_BYTE + 1, 0);
}

/* Unlike memcpy(), this has no branch for each short size. */
static inline void
copy_strides(char *target, const char *source, uint32 size)
{
	uint32 done = 0;

	do
		memcpy(target + done, source + done, STRING_STRIDE);
	while ((done += STRING_STRIDE) < size);
}

/*
 * Copies the strings at some offsets of a page, of which none is toasted, to the text from "start" on, and
 * notes where each ends.  A null is empty.  False unless all are short and well formed, which is checked at
 * once.
 */
bool
copy_strings(const DeviceType *type, bool is_padded, const char *page, const uint16 *offsets, int count,
			 char *text, uint32 start, uint32 *ends)
{
	uint32 end = start;
	bool splits_character = false;

	if (type->family != FAMILY_TEXT && type->family != FAMILY_BYTEA)
		return false;
	for (int i = 0; i < count; i++)
	{
		const char *bytes = offsets[i] != 0 ? VARDATA_ANY(page + offsets[i]) : page;
		uint32 size = offsets[i] != 0 ? VARSIZE_ANY_EXHDR(page + offsets[i]) : 0;

		size = is_padded ? unpadded_in_tuple(bytes, (int) size) : size;
		if (unlikely(size > ENGINE_SHORT_STRING_BYTES))
			return false;
		if (likely(bytes + size + STRING_STRIDE <= page + BLCKSZ))
			copy_strides(text + end, bytes, size);
		else
			memcpy(text + end, bytes, size);
		splits_character |= size > 0 && (*bytes & 0xC0) == 0x80;
		ends[i] = end += size;
	}
	return type->family == FAMILY_BYTEA || (!splits_character && is_well_formed(text + start, end - start));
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
