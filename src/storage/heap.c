/*
 * heap.c
 *		Reads a heap a page at a time.
 *
 * As in a sequential scan, visible lines are found under the page's lock, and
 * the pin alone then keeps their tuples in place.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "storage/heap.h"

/* A bulk reader of a large table uses a ring, by core's rule, to spare shared buffers. */
HeapReader *
heap_reader_create(Relation relation, Snapshot snapshot, bool bulk)
{
	HeapReader *reader = palloc0(sizeof(HeapReader));

	reader->relation = relation;
	reader->snapshot = snapshot;
	reader->block = InvalidBlockNumber;
	if (bulk && !RelationUsesLocalBuffers(relation) &&
		RelationGetNumberOfBlocks(relation) > (BlockNumber) NBuffers / 4)
		reader->strategy = GetAccessStrategy(BAS_BULKREAD);
	return reader;
}

static void
release_page(HeapReader *reader)
{
	if (BufferIsValid(reader->buffer))
		ReleaseBuffer(reader->buffer);
	reader->buffer = InvalidBuffer;
	reader->block = InvalidBlockNumber;
	reader->nlines = 0;
}

static void
pin_page(HeapReader *reader, BlockNumber block)
{
	release_page(reader);
	CHECK_FOR_INTERRUPTS();
	reader->buffer = ReadBufferExtended(reader->relation, MAIN_FORKNUM, block, RBM_NORMAL, reader->strategy);
	reader->block = block;
	reader->page = BufferGetPage(reader->buffer);
}

/* Pins a page and notes its LSN, for a caller that knows which lines it wants. */
void
heap_reader_pin(HeapReader *reader, BlockNumber block)
{
	pin_page(reader, block);

	/* This also waits for a prune that began before our pin. */
	LockBuffer(reader->buffer, BUFFER_LOCK_SHARE);
	TestForOldSnapshot(reader->snapshot, reader->relation, reader->page);
	reader->lsn = BufferGetLSNAtomic(reader->buffer);
	LockBuffer(reader->buffer, BUFFER_LOCK_UNLOCK);
}

/* A tuple that was inserted, committed and never changed is as visible as any other with its xmin and flags.
 */
static void
find_visible_lines(HeapReader *reader, bool serializable)
{
	const uint16 settled = HEAP_XMIN_COMMITTED | HEAP_XMAX_INVALID;
	Page page = reader->page;
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	bool all_visible = reader->all_visible;
	const HeapTupleHeaderData *like = NULL;
	bool visible = true;
	int count = 0;

	for (OffsetNumber line = FirstOffsetNumber; line <= last; line++)
	{
		ItemId item = PageGetItemId(page, line);
		const HeapTupleHeaderData *header = (HeapTupleHeader) ((char *) page + ItemIdGetOffset(item));
		HeapTupleData tuple;

		if (!ItemIdIsNormal(item))
			continue;
		if (!all_visible && !(like && like->t_infomask == header->t_infomask &&
							  HeapTupleHeaderGetRawXmin(like) == HeapTupleHeaderGetRawXmin(header)))
		{
			heap_reader_tuple(reader, line, &tuple);
			visible = HeapTupleSatisfiesVisibility(&tuple, reader->snapshot, reader->buffer);
			if (serializable)
				HeapCheckForSerializableConflictOut(visible, reader->relation, &tuple, reader->buffer,
													reader->snapshot);
			like = !serializable && (header->t_infomask & settled) == settled ? header : NULL;
		}
		reader->lines[count] = line;
		count += visible;
	}
	reader->nlines = count;
}

void
heap_reader_read(HeapReader *reader, BlockNumber block)
{
	Relation relation = reader->relation;
	bool serializable = CheckForSerializableConflictOutNeeded(relation, reader->snapshot);
	bool in_map;

	pin_page(reader, block);
	heap_page_prune_opt(relation, reader->buffer);

	/* This pins the map page, so that asking again under the lock needs no I/O. */
	in_map = VM_ALL_VISIBLE(relation, block, &reader->map_buffer);
	LockBuffer(reader->buffer, BUFFER_LOCK_SHARE);
	TestForOldSnapshot(reader->snapshot, relation, reader->page);

	/* On a standby the page's flag can be ahead of the map, which waits for old snapshots. */
	reader->all_visible =
		in_map && PageIsAllVisible(reader->page) && VM_ALL_VISIBLE(relation, block, &reader->map_buffer);
	reader->lsn = BufferGetLSNAtomic(reader->buffer);

	find_visible_lines(reader, serializable);
	LockBuffer(reader->buffer, BUFFER_LOCK_UNLOCK);
}

/* Drops its pins.  The reader can be used again. */
void
heap_reader_release(HeapReader *reader)
{
	release_page(reader);
	if (BufferIsValid(reader->map_buffer))
		ReleaseBuffer(reader->map_buffer);
	reader->map_buffer = InvalidBuffer;
}
