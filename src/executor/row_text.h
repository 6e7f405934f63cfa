/*
 * row_text.h
 *		Writes a row of the common types as the protocol's text.
 */
#ifndef GPUEXT_ROW_TEXT_H
#define GPUEXT_ROW_TEXT_H

#include "access/tupdesc.h"

#define MESSAGE_BYTES 8192

/* In place of a length, for what is left to PostgreSQL. */
#define REFUSED (-1)

typedef struct PlainRow
{
	TupleDesc type;
	Datum *values;
	bool *isnull;
	bool has_words; /* its numerics are as a device has them */
} PlainRow;

extern int print_row(const PlainRow *row, char *message);

#endif /* GPUEXT_ROW_TEXT_H */
