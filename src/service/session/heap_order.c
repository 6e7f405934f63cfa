/*
 * heap_order.c
 *		Queues the cached and streamed rows of an ordered input by their row ids.
 *
 * Heap order makes a LIMIT stop, and an error arise, at the row where a sequential scan's would.
 * It also lets a backend carry on by itself from the last row that it got.
 *
 * A range's base, its patch and the rows streamed from it interleave, and the device merges what it
 * finds in those.  A batch is cut where cached ranges begin and end, so no more than that interleaves.
 *
 * A scan that will be run again keeps its queue, as long as the cache has room to spare for the batches.
 */
#include <stdlib.h>

#include "service/cache/cache_room.h"
#include "service/session/heap_order.h"

/* A supply that takes this much is long enough that asking for it costs little. */
#define SUPPLY_BYTES ((size_t) 8 << 20)

/* A batch on the device, and the row ids that it came with.  The rows before piece.first_row are queued. */
typedef struct Streamed
{
	EnginePiece piece;
	const uint64_t *row_ids;
} Streamed;

static bool
enqueue(HeapOrder *order, QueuedPiece piece)
{
	if (!grow((void **) &order->pieces, &order->capacity, order->npieces + 1, sizeof(QueuedPiece)))
		return false;
	order->pieces[order->npieces++] = piece;
	return true;
}

static bool
enqueue_streamed(HeapOrder *order, Streamed *batch, uint64_t end_block, bool interleaves)
{
	EnginePiece part = batch->piece;

	part.end_row = part.first_row;
	while (part.end_row < batch->piece.end_row &&
		   batch->row_ids[part.end_row] >> ENGINE_LINE_BITS < end_block)
		part.end_row++;
	part.interleaves = interleaves;
	batch->piece.first_row = part.end_row;
	return live_rows(&part) == 0 || enqueue(order, (QueuedPiece){part, NULL, live_rows(&part)});
}

static bool
enqueue_range(HeapOrder *order, const Table *table, uint32_t index, uint32_t end_block, Streamed *batch)
{
	uint64_t first_block = (uint64_t) index * RANGE_BLOCKS;
	bool has_cached = false;

	/* The layers of any other could still be replaced. */
	if (table->ranges[index].answer.state != RANGE_READY)
		return fail(REPLY_BAD_REQUEST, "a step has passed a range that is not ready");
	for (int kind = 0; kind < LAYER_COUNT; kind++)
	{
		QueuedPiece piece = {.pin = &table->ranges[index].layers[kind].pin};

		if (!table_piece(table, index, kind, order->end_block, end_block, &piece.rows, &piece.fresh_rows))
			continue;
		piece.rows.interleaves = has_cached;
		if (!enqueue_streamed(order, batch, first_block, false) || !enqueue(order, piece))
			return false;
		has_cached = true;
	}
	return !has_cached || enqueue_streamed(order, batch, first_block + RANGE_BLOCKS, true);
}

/* Copies a batch to the device, straight from the pinned slot. */
static bool
copy_batch(HeapOrder *order, const DeviceStream *stream, const RowType *row_type, const BatchData *batch,
		   EnginePiece *piece, Reply *reply)
{
	size_t before = order->batches.own_bytes;
	size_t bytes;

	if (!leases_copy(&order->batches, stream, batch, row_type->ncolumns, true, piece,
					 &reply->bytes_to_device))
		return false;
	bytes = order->batches.own_bytes - before;
	order->fresh_bytes += bytes;
	order->keeps = order->keeps && cache_charge(stream->kind, bytes);
	order->kept_bytes += order->keeps ? bytes : 0;
	return true;
}

bool
heap_order_add(HeapOrder *order, const DeviceStream *stream, const Table *table, const BatchData *batch,
			   Reply *reply)
{
	uint32_t rows = batch->row_ids.rows;
	Streamed streamed = {{.end_row = rows}, batch->row_ids.values};

	if (batch->end_block < order->end_block || batch->end_block > table->nblocks ||
		(rows > 0 && streamed.row_ids[rows - 1] >> ENGINE_LINE_BITS > batch->end_block))
		return fail(REPLY_BAD_REQUEST, "steps are out of order");
	if (rows > 0 && !copy_batch(order, stream, &table->row_type, batch, &streamed.piece, reply))
		return false;
	for (uint32_t i = order->end_block / RANGE_BLOCKS;
		 i < table->nranges && i * RANGE_BLOCKS < batch->end_block; i++)
		if (!enqueue_range(order, table, i, batch->end_block, &streamed))
			return false;
	order->end_block = batch->end_block;
	return enqueue_streamed(order, &streamed, UINT64_MAX, false);
}

/* For a range that has just been loaded.  What the cache has refused of it is held only until it is supplied.
 */
void
heap_order_note_range(HeapOrder *order, const Range *range)
{
	for (int kind = 0; kind < LAYER_COUNT; kind++)
	{
		if (!layer_is_unstored(&range->layers[kind]))
			continue;
		order->keeps = false;
		order->fresh_bytes += pin_bytes(&range->layers[kind].pin);
	}
}

bool
heap_order_is_full(const HeapOrder *order)
{
	return order->fresh_bytes >= charge_portion(SUPPLY_BYTES);
}

static void
drop_batches(HeapOrder *order, const DeviceStream *stream)
{
	leases_return(&order->batches, stream);
	if (order->kept_bytes > 0)
		cache_refund(stream->kind, order->kept_bytes);
	order->kept_bytes = 0;
}

void
heap_order_release(HeapOrder *order, const DeviceStream *stream, Table *table)
{
	order->fresh_bytes = 0;
	if (order->keeps || order->next < order->npieces)
		return;
	order->next = order->npieces = 0;
	drop_batches(order, stream);
	for (uint32_t i = 0; i < min(table->nranges, order->end_block / RANGE_BLOCKS); i++)
		for (int kind = 0; kind < LAYER_COUNT; kind++)
			if (layer_is_unstored(&table->ranges[i].layers[kind]))
				layer_drop(&table->ranges[i].layers[kind]);
}

bool
heap_order_rewind(HeapOrder *order)
{
	for (uint32_t i = 0; i < order->next; i++)
		order->pieces[i].fresh_rows = 0;
	order->next = 0;
	return order->keeps || fail(REPLY_BAD_REQUEST, "the input has not been kept");
}

void
heap_order_end(HeapOrder *order, const DeviceStream *stream)
{
	drop_batches(order, stream);
	free(order->pieces);
}
