/*
 * table.c
 *		The segments that serve one reading of a table.
 *
 * Segments are pinned when the table is opened, before the backend decides what
 * to stream, so that nothing another backend loads or evicts can change what the
 * cache serves to this one.
 */
#include <stdlib.h>
#include <string.h>

#include "service/table.h"

/* A backend stops loading a range at twice this, and adding to such a segment would let it grow without end.
 */
#define MAX_KEPT_BYTES ((size_t) 128 << 20)

/* Has the range loaded again, but for the blocks that are still served. */
static void
reload_range(Range *range)
{
	if (block_set_size(&range->answer.served) > 0 && pin_bytes(&range->pin) < MAX_KEPT_BYTES)
	{
		range->old = range->pin;
		range->pin = (Pin){0};
		range->kept = range->answer.served;
	}
	cache_unpin(&range->pin);
	range->answer = (RangeAnswer){.state = RANGE_ABSENT, .served = range->kept};
}

static void
pin_range(Table *table, uint32_t index)
{
	Range *range = &table->ranges[index];
	const BlockSet *visible = &range->seen.all_visible;
	RangeVisibility proven;
	uint64_t unproven = 0;

	if (block_set_size(visible) == 0)
		return;
	range->answer.state = RANGE_ABSENT;
	if (!cache_pin(&table->relation, index, table->keys, table->program.ncolumns, &range->pin, &proven))
		return;
	for (int i = 0; i < RANGE_WORDS; i++)
	{
		range->answer.served.words[i] = visible->words[i] & range->pin.segment->blocks.words[i];
		unproven |= range->answer.served.words[i] & ~proven.all_visible.words[i];
	}

	range->answer.state = proven.map_lsn == range->seen.map_lsn && unproven == 0 ? RANGE_READY : RANGE_STALE;
}

static bool
check_open(const OpenRequest *request)
{
	if (!check_program(&request->program))
		return false;
	for (int i = 0; request->nranges > 0 && i < request->program.ncolumns; i++)
		if (!memchr(request->columns[i].text, '\0', sizeof(ColumnKey)))
			return fail(REPLY_BAD_REQUEST, "malformed column key");
	return (request->program.ncolumns > 0 && request->nranges <= MAX_RANGES) ||
		   fail(REPLY_BAD_REQUEST, "no columns, or too many ranges");
}

static Range *
range_in_state(Table *table, uint32_t index, RangeState state)
{
	if (index < table->nranges && table->ranges[index].answer.state == state)
		return &table->ranges[index];
	fail(REPLY_BAD_REQUEST, "the range is in another state");
	return NULL;
}

static bool
verify(Table *table, const VerifyRequest *request, RangeAnswer *answer)
{
	Range *range = range_in_state(table, request->range, RANGE_STALE);

	if (!range)
		return false;
	range->answer.state = RANGE_READY;
	for (uint32_t block = 0; block < RANGE_BLOCKS; block++)
		if (block_set_has(&range->answer.served, block) &&
			request->page_lsns[block] != range->pin.segment->page_lsns[block])
			block_set_remove(&range->answer.served, block);
	cache_confirm(&range->pin, &(RangeVisibility){range->seen.map_lsn, range->answer.served});
	if (memcmp(&range->answer.served, &range->seen.all_visible, sizeof(BlockSet)) != 0)
		reload_range(range);
	*answer = range->answer;
	return true;
}

static bool
start_loading(Table *table)
{
	return table->loading.segment || segment_begin(&table->loading, &table->program, table->keys);
}

static bool
load(Table *table, const void *body)
{
	BatchData batch;

	return decode_batch(&table->program, body, &batch) && start_loading(table) &&
		   segment_append(&table->loading, &batch);
}

/* Adds the kept blocks to the segment that has been loaded. */
static bool
add_kept_blocks(Table *table, Range *range, const CommitRequest *request)
{
	Pin loaded = table->loading;
	bool ok;

	table->loading = (Pin){0};
	ok = start_loading(table) && segment_merge(&table->loading, &loaded, request, &range->old, &range->kept);
	cache_unpin(&loaded);
	cache_unpin(&range->old);
	return ok;
}

static bool
commit(Table *table, const CommitRequest *request, Reply *reply)
{
	Range *range = range_in_state(table, request->range, RANGE_ABSENT);
	uint32_t rows;

	if (!range || !start_loading(table) ||
		!segment_finish(&table->loading, &table->relation, request, range->seen.map_lsn))
		return false;
	rows = table->loading.segment->row_ids->data.rows;
	if (range->old.segment && !add_kept_blocks(table, range, request))
		return false;
	range->pin = table->loading;
	table->loading = (Pin){0};
	range->answer = (RangeAnswer){.state = RANGE_READY, .served = range->pin.segment->blocks};
	range->loaded_here = true;
	range->unstored = !cache_publish(&range->pin);
	*(range->unstored ? &reply->rows_unstored : &reply->rows_stored) = rows;
	return true;
}

bool
table_open(Table *table, const OpenRequest *request, void *output, Reply *reply)
{
	uint64_t served = 0;

	if (!check_open(request))
		return false;
	table->relation = request->relation;
	table->program = request->program;
	table->nblocks = request->nblocks;
	memcpy(table->keys, request->columns, table->program.ncolumns * sizeof(ColumnKey));
	table->ranges = allocate(request->nranges * sizeof(Range));
	if (!table->ranges)
		return false;

	table->nranges = request->nranges;
	for (uint32_t i = 0; i < table->nranges; i++)
	{
		table->ranges[i].seen = request->ranges[i];
		pin_range(table, i);
		if (table->ranges[i].answer.state == RANGE_READY)
			served += block_set_size(&table->ranges[i].answer.served);
	}
	reply->complete = served == table->nblocks;
	for (reply->count = 0; !reply->complete && reply->count < table->nranges; reply->count++)
		((RangeAnswer *) output)[reply->count] = table->ranges[reply->count].answer;
	return true;
}

bool
table_serve(Table *table, RequestKind kind, const void *body, void *output, Reply *reply)
{
	switch (kind)
	{
		case REQUEST_VERIFY:
			return verify(table, body, output);
		case REQUEST_LOAD:
			return load(table, body);
		case REQUEST_COMMIT:
			return commit(table, body, reply);
		default:
			return fail(REPLY_BAD_REQUEST, "unknown request");
	}
}

static uint64_t
rows_in(const Segment *segment, const BlockSet *blocks, uint32_t first, uint32_t end)
{
	uint64_t rows = 0;

	for (uint32_t block = first; block < end; block++)
		rows +=
			block_set_has(blocks, block) ? segment->first_rows[block + 1] - segment->first_rows[block] : 0;
	return rows;
}

/* Describes and counts the served rows of a range's segment between two blocks.  False if there are none. */
bool
table_piece(const Table *table, uint32_t index, uint32_t first_block, uint32_t end_block, EnginePiece *piece,
			Reply *reply)
{
	const Range *range = &table->ranges[index];
	const Segment *segment = range->pin.segment;
	uint32_t base = index * RANGE_BLOCKS;
	uint32_t first = greater(first_block, base) - base;
	uint32_t end = lesser(end_block - base, RANGE_BLOCKS);
	uint64_t rows = segment->first_rows[end] - segment->first_rows[first];

	*piece = (EnginePiece){.first_row = segment->first_rows[first], .end_row = segment->first_rows[end]};
	if (memcmp(&range->answer.served, &segment->blocks, sizeof(BlockSet)) != 0)
	{
		piece->live = range->answer.served.words;
		piece->live_words = RANGE_WORDS;
		piece->first_block = base;
		rows = rows_in(segment, &range->answer.served, first, end);
	}
	reply->rows_scanned += rows;
	reply->rows_cached += range->loaded_here ? rows_in(segment, &range->kept, first, end) : rows;
	return rows > 0;
}

void
table_close(Table *table)
{
	cache_unpin(&table->loading);
	for (uint32_t i = 0; i < table->nranges; i++)
	{
		cache_unpin(&table->ranges[i].pin);
		cache_unpin(&table->ranges[i].old);
	}
	free(table->ranges);
}
