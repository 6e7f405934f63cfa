/*
 * leases.h
 *		The device copies that a group of pieces uses.
 */
#ifndef GPUEXT_LEASES_H
#define GPUEXT_LEASES_H

#include "service/cache/cache.h"

/* What an EnginePiece points to. */
typedef struct PieceColumns
{
	struct PieceColumns *next;
	const EngineColumn *columns[];
} PieceColumns;

typedef struct Leases
{
	PieceColumns *pieces;
	Lease *items;
	uint32_t count;
	uint32_t capacity;
	size_t own_bytes; /* of copies that are not the cache's */
} Leases;

extern bool leases_take(Leases *leases, const DeviceStream *stream, const Pin *pin, uint64_t since,
						EnginePiece *piece, Reply *reply);
extern bool leases_copy(Leases *leases, const DeviceStream *stream, const BatchData *rows, int ncolumns,
						bool is_searched, EnginePiece *piece, uint64_t *bytes_moved);
extern void leases_return(Leases *leases, const DeviceStream *stream);
extern void leases_free(Leases *leases);

#endif /* GPUEXT_LEASES_H */
