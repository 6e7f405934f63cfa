/*
 * set.h
 *		Writes an array, or an enum's labels, as an EngineSet.
 */
#ifndef GPUEXT_SET_H
#define GPUEXT_SET_H

#include "lib/stringinfo.h"

#include "expr/types.h"

/* The string is empty at first. */
extern void write_array_set(StringInfo bytes, Datum array);
extern void write_enum_set(StringInfo bytes, Oid type);

#endif /* GPUEXT_SET_H */
