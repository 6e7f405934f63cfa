/*
 * heap_order.h
 *		Queues the cached and streamed rows of an ordered input by their row ids.
 */
#ifndef GPUEXT_SERVICE_HEAP_ORDER_H
#define GPUEXT_SERVICE_HEAP_ORDER_H

#include "service/cache/leases.h"
#include "service/cache/table.h"

/* With a pin, the columns of "rows" are leased when their turn comes. */
typedef struct QueuedPiece
{
	EnginePiece rows;
	const Pin *pin;
	uint32_t fresh_rows; /* that were read from the heap for this run */
} QueuedPiece;

typedef struct HeapOrder
{
	QueuedPiece *pieces;
	uint32_t npieces;
	uint32_t capacity;
	uint32_t next;		/* piece to supply */
	uint32_t end_block; /* the queue has had the rows before this */
	Leases batches;		/* of streamed rows */

	bool keeps;			/* pieces stay queued once they have been supplied */
	size_t kept_bytes;	/* of the batches, as the cache was charged for them */
	size_t fresh_bytes; /* that have arrived since the last supply, and that the cache does not have */
} HeapOrder;

/* Queues the cached rows up to the batch's end, and the batch's own. */
extern bool heap_order_add(HeapOrder *order, const DeviceStream *stream, const Table *table,
						   const BatchData *batch, Reply *reply);
extern void heap_order_note_range(HeapOrder *order, const Range *range);
extern bool heap_order_is_full(const HeapOrder *order);

/* The device has finished with the last supply. */
extern void heap_order_release(HeapOrder *order, const DeviceStream *stream, Table *table);
extern bool heap_order_rewind(HeapOrder *order);
extern void heap_order_end(HeapOrder *order, const DeviceStream *stream);

#endif /* GPUEXT_SERVICE_HEAP_ORDER_H */
