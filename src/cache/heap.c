/*
 * heap.c
 *		Reads a heap a page at a time.
 *
 * As in a sequential scan, visible lines are found under the page's lock, and
 * the pin alone then keeps their tuples in place.
 *
 * gpuext changes a page only through calls that PostgreSQL's own scans make, under
 * the same conditions.  These are all of them:
 *
 * - HeapTupleSatisfiesVisibility() sets hint bits, under an MVCC snapshot.
 * - heap_page_prune_opt() prunes, and does nothing in recovery.
 * - HeapCheckForSerializableConflictOut() sets hint bits.  A transaction that began in
 *   recovery is not serializable, even after a promotion.
 * - Reading the visibility map initializes a page of it that is all zeros.
 * - Detoasting scans a TOAST table, and only for a tuple that the snapshot sees.
 *
 * HeapTupleSatisfiesVacuum() must not be called.  A standby does not know the members
 * of a multixact as running, so that function would mark their row locks as released.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/predicate.h"

#include "cache/heap.h"

#define CACHE_LINE_BYTES 64

volatile Buffer heap_last_pinned = InvalidBuffer;

/* A bulk reader of a large table uses a ring, by PostgreSQL's rule, to spare shared buffers. */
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
	reader->buffer = heap_last_pinned = InvalidBuffer;
	reader->block = InvalidBlockNumber;
	reader->nlines = 0;
}

static void
pin_page(HeapReader *reader, BlockNumber block)
{
	release_page(reader);
	CHECK_FOR_INTERRUPTS();
	reader->buffer = ReadBufferExtended(reader->relation, MAIN_FORKNUM, block, RBM_NORMAL, reader->strategy);
	heap_last_pinned = reader->buffer;
	reader->block = block;
	reader->page = BufferGetPage(reader->buffer);
}

static XLogRecPtr
page_lsn(const HeapReader *reader)
{
	return PageIsEmpty(reader->page) ? EMPTY_PAGE_LSN : BufferGetLSNAtomic(reader->buffer);
}

static void
pin_page_uncounted(HeapReader *reader, BlockNumber block)
{
	PgStat_TableStatus *table =
		pgstat_should_count_relation(reader->relation) ? reader->relation->pgstat_info : NULL;
	PgStat_TableStatus counts = table ? *table : (PgStat_TableStatus){0};
	BufferUsage usage = pgBufferUsage;

	pin_page(reader, block);
	pgBufferUsage = usage;
	if (table)
		*table = counts;
}

/* Pins a page and notes its LSN, for a caller that knows which lines it wants. */
void
heap_reader_pin(HeapReader *reader, BlockNumber block)
{
	(reader->is_uncounted ? pin_page_uncounted : pin_page)(reader, block);

	/* This also waits for a prune that began before our pin. */
	LockBuffer(reader->buffer, BUFFER_LOCK_SHARE);
	TestForOldSnapshot(reader->snapshot, reader->relation, reader->page);
	reader->lsn = page_lsn(reader);
	LockBuffer(reader->buffer, BUFFER_LOCK_UNLOCK);
}

/*
 * A tuple that was inserted, committed and never changed is as visible as any other with its xmin
 * and flags.
 */
static inline bool
is_untouched(const HeapTupleHeaderData *header)
{
	const uint16 flags = HEAP_XMIN_COMMITTED | HEAP_XMAX_INVALID;

	return (header->t_infomask & flags) == flags;
}

static inline bool
is_like(const HeapTupleHeaderData *header, const HeapTupleHeaderData *untouched)
{
	return untouched && untouched->t_infomask == header->t_infomask &&
		   HeapTupleHeaderGetRawXmin(untouched) == HeapTupleHeaderGetRawXmin(header);
}

/* A page in shared buffers is seldom in the processor's caches, and its tuples are read against its order. */
static void
prefetch_tuples(Page page)
{
	const char *end = (const char *) page + BLCKSZ;

	for (const char *next = (const char *) page + ((PageHeader) page)->pd_upper; next < end;
		 next += CACHE_LINE_BYTES)
		__builtin_prefetch(next);
}

static void
find_visible_lines(HeapReader *reader, bool serializable)
{
	Page page = reader->page;
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	bool all_visible = reader->all_visible;
	const HeapTupleHeaderData *like = NULL;
	bool visible = true;
	int count = 0;

	prefetch_tuples(page);
	for (OffsetNumber line = FirstOffsetNumber; line <= last; line++)
	{
		ItemId item = PageGetItemId(page, line);
		const HeapTupleHeaderData *header = (HeapTupleHeader) ((char *) page + ItemIdGetOffset(item));
		HeapTupleData tuple;

		if (!ItemIdIsNormal(item))
			continue;
		if (!all_visible && !is_like(header, like))
		{
			heap_reader_tuple(reader, line, &tuple);
			visible = HeapTupleSatisfiesVisibility(&tuple, reader->snapshot, reader->buffer);
			if (serializable)
				HeapCheckForSerializableConflictOut(visible, reader->relation, &tuple, reader->buffer,
													reader->snapshot);
			like = !serializable && is_untouched(header) ? header : NULL;
		}
		reader->lines[count] = line;
		count += visible;
	}
	reader->nlines = count;
}

/*
 * Do all snapshots agree on whether the tuple is visible?  A transaction before the horizon has
 * ended for all of them, and one that aborted counts for none.
 */
static bool
tuple_is_settled(HeapTupleHeader header, TransactionId horizon)
{
	if (HeapTupleHeaderXminInvalid(header))
		return true;
	if (!TransactionIdPrecedes(HeapTupleHeaderGetXmin(header), horizon))
		return false;
	return (header->t_infomask & HEAP_XMAX_INVALID) || HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask) ||
		   TransactionIdPrecedes(HeapTupleHeaderGetUpdateXid(header), horizon);
}

/* This only reads the page.  find_visible_lines() has set the hint bits of aborted transactions. */
static bool
page_is_settled(const HeapReader *reader, TransactionId horizon)
{
	OffsetNumber last = PageGetMaxOffsetNumber(reader->page);
	const HeapTupleHeaderData *like = NULL;

	if (gpuext_test_cache == TEST_CACHE_LOAD_UNSETTLED)
		return true;
	for (OffsetNumber line = FirstOffsetNumber; line <= last; line++)
	{
		ItemId item = PageGetItemId(reader->page, line);
		HeapTupleHeader header = (HeapTupleHeader) ((char *) reader->page + ItemIdGetOffset(item));

		if (!ItemIdIsNormal(item) || is_like(header, like))
			continue;
		if (!tuple_is_settled(header, horizon))
			return false;
		like = is_untouched(header) ? header : NULL;
	}
	return true;
}

static void
pin_and_lock(HeapReader *reader, BlockNumber block)
{
	Relation relation = reader->relation;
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
	reader->lsn = page_lsn(reader);
}

void
heap_reader_read(HeapReader *reader, BlockNumber block)
{
	bool serializable = CheckForSerializableConflictOutNeeded(reader->relation, reader->snapshot);

	pin_and_lock(reader, block);
	find_visible_lines(reader, serializable);
	LockBuffer(reader->buffer, BUFFER_LOCK_UNLOCK);
}

/*
 * Finds no lines, and returns false, unless every snapshot sees the same ones.  None is older than
 * the horizon.
 */
bool
heap_reader_read_settled(HeapReader *reader, BlockNumber block, TransactionId horizon)
{
	bool settled;

	pin_and_lock(reader, block);
	find_visible_lines(reader, false);
	settled = reader->all_visible || page_is_settled(reader, horizon);
	if (!settled)
		reader->nlines = 0;
	LockBuffer(reader->buffer, BUFFER_LOCK_UNLOCK);
	return settled;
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
