/*
 * values.h
 *		Converts between Datums and the forms that devices compute on.
 */
#ifndef GPUEXT_VALUES_H
#define GPUEXT_VALUES_H

#include "expr/types.h"

/* copy_strings() may write so far beyond the last string. */
#define STRING_STRIDE 48

/* Room for any narrow numeric. */
typedef struct NumericSpace
{
	int32 words[5];
} NumericSpace;

typedef enum Rounding
{
	ROUND_NEVER,
	ROUND_DOWN,
	ROUND_UP
} Rounding;

static inline bool
is_toasted(Datum value)
{
	return VARATT_IS_EXTERNAL(DatumGetPointer(value)) || VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

/* These are false for a value that is undecided on a device. */
extern bool string_bytes(const DeviceType *type, Datum value, const char **bytes, uint32 *size);
extern bool unpadded_bytes(Datum *value, const char **bytes, uint32 *size);
extern bool numeric_word(Datum value, int64 *word);
extern bool plain_numeric_word(Datum value, int64 *word);
extern bool rounded_numeric_word(Datum value, Rounding rounding, int64 *word);
extern bool value_word(const DeviceType *type, Datum value, int64 *word);
extern bool value_fits(const DeviceType *type, Datum value);

extern bool copy_strings(const DeviceType *type, bool is_padded, const char *page, const uint16 *offsets,
						 int count, char *text, uint32 start, uint32 *ends);

extern bool text_is_valid(Datum value);
extern uint64 string_digest(Datum value);
extern Datum word_numeric(int64 word, NumericSpace *space);
extern uint32 numeric_bytes(Datum value, uint8 *bytes);
extern Datum bytes_numeric(const uint8 *bytes, uint32 size);
extern Datum bytes_inet(const char *bytes, uint32 size);

#endif /* GPUEXT_VALUES_H */
