/*
 * requests.c
 *		Walks a table in block order and prepares the requests that scan it.
 *
 * Blocks that the cache serves are skipped, and the others are streamed.  A range
 * that could be cached and is not is first loaded, so the first scan of a table
 * warms it, and only as far as that scan gets.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/inval.h"

#include "cache/attempt.h"
#include "cache/visibility.h"
#include "expr/definitions.h"
#include "upload/requests.h"
#include "expr/cacheable.h"
#include "expr/columns.h"

/* Steps start small, for a LIMIT's sake. */
#define FIRST_STEP_ROWS 4096
#define STEP_GROWTH 4

/* Toasted text can make a range huge.  Its blocks beyond this are streamed. */
#define MAX_SEGMENT_BYTES ((size_t) 256 << 20)

/* The slowest functions take some milliseconds for so many bytes. */
#define MAX_BACKGROUND_INPUT ((size_t) 128 << 10)

/* A range's search for settled blocks may find so many more that are not. */
#define UNSETTLED_CREDIT 16

/* A scan that may stop early shares so many times the ranges that it has loaded. */
#define SHARED_GROWTH 8

void
upload_make_tools(TableUpload *upload)
{
	MemoryContext caller;

	if (upload->reader)
		return;
	caller = MemoryContextSwitchTo(upload->estate->es_query_cxt);
	upload->reader = heap_reader_create(upload->relation, upload->estate->es_snapshot, true);
	upload->builder =
		builder_create(RelationGetDescr(upload->relation), upload->program, upload->estate, true);
	MemoryContextSwitchTo(caller);
}

void
upload_release_tools(TableUpload *upload)
{
	if (!upload->reader)
		return;
	heap_reader_release(upload->reader);
	builder_release(upload->builder);
}

static size_t
write_batch(TableUpload *upload, RequestKind kind, BlockNumber end_block)
{
	upload->prepared_kind = kind;
	upload->totals.rows_streamed += builder_rows(upload->builder);
	return builder_write(upload->builder, end_block, channel_slot(upload->channel, upload->slot));
}

static void
start_loading(TableUpload *upload, uint32 range)
{
	upload->loading = MemoryContextAllocZero(upload->estate->es_query_cxt, sizeof(Loading));
	upload->loading->commit.range = range;
	upload->loading->horizon = GetOldestNonRemovableTransactionId(upload->relation);
	upload->loading->credit = UNSETTLED_CREDIT;
	upload->loading->definitions = upload->traits & COLUMN_IS_PRIVATE ? definitions_version() : 0;
}

/* Of the columns' keys as they would be now. */
uint64
upload_hash_keys(const TableUpload *upload)
{
	uint64 hash = 0;

	for (int i = 0; i < upload->program->code.ncolumns; i++)
	{
		ColumnKey key = {0};

		(void) column_key(upload->relation, upload->program->columns[i], &key);
		hash = hash_bytes_extended((const unsigned char *) key.text, (int) strlen(key.text), hash);
	}
	return hash;
}

/* A setting, the role or a function may have changed since the table was opened. */
static bool
values_match_keys(const TableUpload *upload)
{
	if (upload->traits == 0)
		return true;
	AcceptInvalidationMessages();
	return can_start_subtransaction() && upload_hash_keys(upload) == upload->keys_hash &&
		   (!(upload->traits & COLUMN_IS_PRIVATE) || definitions_version() == upload->loading->definitions);
}

static void
prepare_commit(TableUpload *upload)
{
	CommitRequest *commit = &upload->loading->commit;
	RangeAnswer *answer = &upload->answers[commit->range];

	for (int i = 0; i < upload->program->code.ncolumns; i++)
		column_label(upload->relation, upload->program->columns[i], &commit->labels[i]);
	commit->is_abandoned |= !values_match_keys(upload);
	if (commit->is_abandoned)
		commit->loaded = (BlockSet){0};
	commit->spot = range_spot(upload->relation, commit->range);
	memcpy(channel_slot(upload->channel, upload->slot), commit, sizeof(*commit));
	upload->prepared_kind = REQUEST_COMMIT;
	upload->ranges_loaded += block_set_size(&commit->loaded) > RANGE_BLOCKS / 2;
	answer->state = RANGE_READY;
	answer->blocks = block_set_union(answer->blocks, &commit->loaded);
	pfree(upload->loading);
	upload->loading = NULL;
}

/*
 * A query reads an unsettled block again, to stream it.  So it soon gives up on a range that is
 * full of them.
 */
static void
load_block(TableUpload *upload, uint32 index)
{
	Loading *loading = upload->loading;
	uint32 range = loading->commit.range;

	if (block_set_has(&upload->answers[range].blocks, index) ||
		(loading->credit < 0 && !block_set_has(&upload->seen[range].all_visible, index)))
		return;
	upload->next_line = 0;
	if (!heap_reader_read_settled(upload->reader, range * RANGE_BLOCKS + index, loading->horizon))
	{
		loading->credit -= upload->policy == LOAD_WORTHWHILE;
		upload->totals.blocks_unsettled++;
		return;
	}

	/*
	 * A function such as unaccent() cannot be interrupted, so a worker that must give way leaves
	 * it no long input.
	 */
	if (upload->in_background &&
		builder_has_long_input(upload->builder, upload->reader, MAX_BACKGROUND_INPUT))
	{
		upload->next_line = upload->reader->nlines;
		return;
	}
	loading->credit += !upload->reader->all_visible;
	block_set_add(&loading->commit.loaded, index);
	loading->commit.page_lsns[index] = upload->reader->lsn;
}

static void
prepare_load(TableUpload *upload)
{
	Loading *loading = upload->loading;
	uint32 range = loading->commit.range;
	uint32 end = range_size(range, upload->nblocks);
	Batch *batch = channel_slot(upload->channel, upload->slot);

	builder_set_streaming(upload->builder, false);
	while (builder_add_lines(upload->builder, upload->reader, &upload->next_line, gpuext_batch_rows) &&
		   loading->next < end && loading->bytes < MAX_SEGMENT_BYTES && !upload_is_overdue(upload))
		load_block(upload, loading->next++);
	if (builder_rows(upload->builder) == 0)
	{
		prepare_commit(upload);
		return;
	}
	loading->bytes += write_batch(upload, REQUEST_LOAD, 0);
	batch->blocks_done = block_set_size(&loading->commit.loaded);
	batch->blocks_to_do =
		Min(end - loading->next, end - batch->blocks_done - block_set_size(&upload->answers[range].blocks));
}

/* Loads an absent range out of turn, while no request is outstanding or prepared. */
bool
upload_load_range(TableUpload *upload, uint32 range)
{
	upload_make_tools(upload);
	for (start_loading(upload, range); upload->loading;)
	{
		prepare_load(upload);
		if (!upload_send_prepared(upload))
			return false;
	}
	return upload_await(upload);
}

/* Has an absent range streamed instead. */
bool
upload_forgo_range(TableUpload *upload, uint32 range)
{
	start_loading(upload, range);
	upload->loading->commit.is_abandoned = true;
	prepare_commit(upload);
	return upload_send_prepared(upload);
}

/* True once the cache has been full, or the table has shown only unsettled blocks. */
bool
upload_loads_in_vain(const TableUpload *upload)
{
	return upload->totals.rows_unstored > 0 ||
		   (upload->ranges_loaded == 0 && upload->totals.blocks_unsettled > UNSETTLED_CREDIT);
}

/* Packs streamed rows, and returns the block before which the step ends. */
static BlockNumber
fill_step(TableUpload *upload)
{
	uint32 max_rows = Min(Max(upload->step_rows, FIRST_STEP_ROWS), (uint32) gpuext_batch_rows);

	builder_set_streaming(upload->builder, true);
	while (builder_add_lines(upload->builder, upload->reader, &upload->next_line, max_rows))
	{
		BlockNumber block = upload->next_block;
		const RangeAnswer *answer = NULL;

		for (; block < upload->nblocks; block++)
		{
			answer = block / RANGE_BLOCKS < upload->nranges ? &upload->answers[block / RANGE_BLOCKS] : NULL;
			if (!answer || answer->state == RANGE_ABSENT ||
				!block_set_has(&answer->blocks, block % RANGE_BLOCKS))
				break;
		}
		upload->next_block = block;
		if (block == upload->nblocks || (answer && answer->state == RANGE_ABSENT))
			return block;
		heap_reader_read(upload->reader, upload->next_block++);
		upload->next_line = 0;
	}
	upload->step_rows = Min(max_rows, PG_INT32_MAX / STEP_GROWTH) * STEP_GROWTH;
	return upload->reader->block;
}

/* The ranges from the walk's position on, as far as are to be shared now, that have much to load.
 * With no array they are only counted. */
uint32
upload_cold_ranges(const TableUpload *upload, uint16 *ranges)
{
	uint32 most = upload->is_whole ? MAX_RANGES : upload->ranges_loaded * SHARED_GROWTH;
	uint32 count = 0;

	for (uint32 i = upload->next_block / RANGE_BLOCKS; i < upload->nranges && count < most; i++)
	{
		if (upload->answers[i].state != RANGE_ABSENT ||
			block_set_size(&upload->answers[i].blocks) >= RANGE_BLOCKS * 3 / 4)
			continue;
		if (ranges)
			ranges[count] = i;
		count++;
	}
	return count;
}

bool
upload_wants_helpers(const TableUpload *upload)
{
	/* Where blocks have turned out to be unsettled, helpers would find no more. */
	return upload->max_helpers > 0 && !(upload->traits & COLUMN_IS_PRIVATE) && upload->has_room &&
		   upload->totals.rows_unstored == 0 &&
		   (upload->ranges_loaded > 0 || upload->totals.blocks_unsettled == 0) && IsUnderPostmaster &&
		   upload->next_block / RANGE_BLOCKS >= upload->shared_to &&
		   upload_cold_ranges(upload, NULL) > RANGES_PER_HELPER;
}

/* Fills the free slot.  False if the whole table has been covered, or it is the turn of helpers. */
bool
upload_prepare(TableUpload *upload)
{
	if (upload->finished)
		return false;
	upload_make_tools(upload);

	if (!upload->loading)
	{
		BlockNumber end_block = fill_step(upload);

		upload->finished = end_block == upload->nblocks;

		if (upload->finished || end_block > upload->stepped_to || builder_rows(upload->builder) > 0)
		{
			write_batch(upload, REQUEST_STEP, end_block);
			upload->stepped_to = end_block;
			if (upload->finished)
				upload_release_tools(upload);
			return true;
		}
		if (upload_wants_helpers(upload))
			return false;
		start_loading(upload, end_block / RANGE_BLOCKS);
	}
	prepare_load(upload);
	return true;
}
