/*
 * feed_requests.c
 *		Walks a table in block order and prepares the requests that scan it.
 *
 * Blocks that the cache serves are skipped, and the others are streamed.  A range
 * that could be cached and is not is first loaded, so the first scan of a table
 * warms it, and only as far as that scan gets.
 */
#include "postgres.h"

#include "executor/feed.h"
#include "expr/columns.h"

/* Steps start small, for a LIMIT's sake. */
#define FIRST_STEP_ROWS 4096
#define STEP_GROWTH 4

/* Toasted text can make a range huge.  Its blocks beyond this are streamed. */
#define MAX_SEGMENT_BYTES ((size_t) 256 << 20)

static void
make_tools(Feed *feed)
{
	MemoryContext caller;

	if (feed->reader)
		return;
	caller = MemoryContextSwitchTo(feed->estate->es_query_cxt);
	feed->reader = heap_reader_create(feed->relation, feed->estate->es_snapshot, true);
	feed->packer = packer_create(RelationGetDescr(feed->relation), feed->program, feed->estate);
	MemoryContextSwitchTo(caller);
}

void
feed_release_tools(Feed *feed)
{
	if (!feed->reader)
		return;
	heap_reader_release(feed->reader);
	packer_release(feed->packer);
}

/* False if the range needs no verifying. */
bool
feed_prepare_verify(Feed *feed, uint32 range, VerifyRequest *request)
{
	if (feed->answers[range].state != RANGE_STALE)
		return false;
	make_tools(feed);
	request->range = range;
	for (uint32 i = 0; i < RANGE_BLOCKS; i++)
	{
		if (block_set_has(&feed->answers[range].served, i))
		{
			heap_reader_pin(feed->reader, range * RANGE_BLOCKS + i);
			request->page_lsns[i] = feed->reader->lsn;
		}
	}
	heap_reader_release(feed->reader);
	return true;
}

static void
read_block(Feed *feed, BlockNumber block)
{
	heap_reader_read(feed->reader, block);
	feed->next_line = 0;
}

static size_t
write_batch(Feed *feed, RequestKind kind, BlockNumber end_block)
{
	feed->prepared_kind = kind;
	feed->totals.rows_streamed += packer_rows(feed->packer);
	return packer_write(feed->packer, end_block, channel_slot(feed->channel, feed->slot));
}

static void
prepare_commit(Feed *feed)
{
	CommitRequest *commit = feed->loading;
	RangeAnswer *answer = &feed->answers[commit->range];

	for (int i = 0; i < feed->program->code.ncolumns; i++)
		column_label(feed->relation, feed->program->columns[i], &commit->labels[i]);
	memcpy(channel_slot(feed->channel, feed->slot), commit, sizeof(*commit));
	feed->prepared_kind = REQUEST_COMMIT;
	answer->state = RANGE_READY;
	for (int i = 0; i < RANGE_WORDS; i++)
		answer->served.words[i] |= commit->loaded.words[i];
	feed->next_block = commit->range * RANGE_BLOCKS;
	feed->loading = NULL;
	pfree(commit);
}

static void
prepare_load(Feed *feed)
{
	CommitRequest *commit = feed->loading;
	BlockNumber base = commit->range * RANGE_BLOCKS;

	while (packer_add_lines(feed->packer, feed->reader, &feed->next_line, gpuext_batch_rows) &&
		   feed->next_block < base + RANGE_BLOCKS && feed->loaded_bytes < MAX_SEGMENT_BYTES)
	{
		uint32 index = feed->next_block++ - base;

		if (!block_set_has(&feed->seen[commit->range].all_visible, index) ||
			block_set_has(&feed->answers[commit->range].served, index))
			continue;
		read_block(feed, base + index);

		/* It may have been written since the map was copied. */
		if (feed->reader->all_visible)
		{
			block_set_add(&commit->loaded, index);
			commit->page_lsns[index] = feed->reader->lsn;
		}
		else
			feed->next_line = feed->reader->nlines;
	}
	if (packer_rows(feed->packer) > 0)
		feed->loaded_bytes += write_batch(feed, REQUEST_LOAD, 0);
	else
		prepare_commit(feed);
}

/* Packs streamed rows, and returns the block before which the step ends. */
static BlockNumber
fill_step(Feed *feed)
{
	uint32 max_rows = Min(Max(feed->step_rows, FIRST_STEP_ROWS), (uint32) gpuext_batch_rows);

	while (packer_add_lines(feed->packer, feed->reader, &feed->next_line, max_rows))
	{
		BlockNumber block = feed->next_block;
		const RangeAnswer *answer = NULL;

		for (; block < feed->nblocks; block++)
		{
			answer = block / RANGE_BLOCKS < feed->nranges ? &feed->answers[block / RANGE_BLOCKS] : NULL;
			if (!answer || answer->state == RANGE_ABSENT ||
				!block_set_has(&answer->served, block % RANGE_BLOCKS))
				break;
		}
		feed->next_block = block;
		if (block == feed->nblocks || (answer && answer->state == RANGE_ABSENT))
			return block;
		read_block(feed, feed->next_block++);
	}
	feed->step_rows = Min(max_rows, PG_INT32_MAX / STEP_GROWTH) * STEP_GROWTH;
	return feed->reader->block;
}

/* Fills the free slot.  False if the whole table has been covered. */
bool
feed_prepare(Feed *feed)
{
	if (feed->finished)
		return false;
	make_tools(feed);

	if (!feed->loading)
	{
		BlockNumber end_block = fill_step(feed);

		feed->finished = end_block == feed->nblocks;

		if (feed->finished || end_block > feed->stepped_to || packer_rows(feed->packer) > 0)
		{
			write_batch(feed, REQUEST_STEP, end_block);
			feed->stepped_to = end_block;
			if (feed->finished)
				feed_release_tools(feed);
			return true;
		}
		feed->loading = MemoryContextAllocZero(feed->estate->es_query_cxt, sizeof(CommitRequest));
		feed->loading->range = end_block / RANGE_BLOCKS;
		feed->loaded_bytes = 0;
	}
	prepare_load(feed);
	return true;
}
