/*
 * values.h
 *		Converts between Datums and the forms that devices compute on.
 */
#ifndef GPUEXT_VALUES_H
#define GPUEXT_VALUES_H

#include "expr/types.h"

/* Room for any numeric that a device holds. */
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

/* These are false for a value that is undecided on a device. */
extern bool string_bytes(const DeviceType *type, Datum value, const char **bytes, uint32 *size);
extern bool numeric_word(Datum value, int64 *word);
extern bool plain_numeric_word(Datum value, int64 *word);
extern bool rounded_numeric_word(Datum value, Rounding rounding, int64 *word);
extern bool value_word(const DeviceType *type, Datum value, int64 *word);
extern bool value_fits(const DeviceType *type, Datum value);

extern bool text_is_valid(Datum value);
extern uint64 string_digest(Datum value);
extern Datum word_numeric(int64 word, NumericSpace *space);

#endif /* GPUEXT_VALUES_H */
