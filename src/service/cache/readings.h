/*
 * readings.h
 *		Readings of whole tables that have ended, and that the next one may take over.
 */
#ifndef GPUEXT_SERVICE_READINGS_H
#define GPUEXT_SERVICE_READINGS_H

#include "service/cache/leases.h"
#include "service/cache/ranges.h"

/* The pieces of one supply.  Cached ones come first. */
typedef struct PieceGroup
{
	EnginePiece *pieces;
	uint32_t npieces;
	uint32_t capacity;
	uint32_t ncached;
	const Pin **pins; /* of the cached pieces */
	uint32_t pins_capacity;
	Leases leases;
	EngineDescription *description; /* of the pieces, if the device has left one */
} PieceGroup;

typedef struct Reading
{
	DeviceKind device;
	Table table;
	PieceGroup group; /* has each of the table's ranges */
	uint64_t rows;
	bool is_all_visible;
	RangeVisibility *seen; /* by range, side by side */
} Reading;

extern uint64_t readings_generation(void);
extern bool reading_make(Reading *reading);
extern void reading_park(const Reading *reading, uint64_t since);
extern bool reading_take(Reading *reading, const RangeVisibility *seen);

#endif /* GPUEXT_SERVICE_READINGS_H */
