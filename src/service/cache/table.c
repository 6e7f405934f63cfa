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

#include "service/cache/table.h"
#include "service/cache/table_load.h"

/* Pins a layer, and adds to the range's answer those of its blocks that are in doubt. */
static void
pin_layer(Table *table, uint32_t index, LayerKind kind)
{
	Range *range = &table->ranges[index];
	Layer *layer = &range->layers[kind];
	Wanted wanted = {.relation = &table->relation,
					 .range = index,
					 .layer = kind,
					 .keys = table->keys,
					 .hashes = table->hashes,
					 .row_type = &table->row_type,
					 .in_passing = table->policy == LOAD_CHANGES};
	BlockSet mapped = {0};
	BlockSet doubtful;
	Proof proof;

	if (!cache_pin(&wanted, &layer->pin, &proof))
		return;
	layer->served = block_set_common(block_set_of_range(index, table->nblocks), &proof.intact);
	if (proof.position >= table->position && !table->strict)
		return;
	if (proof.map.map_lsn == range->seen.map_lsn && !table->strict)
		mapped = block_set_common(proof.map.all_visible, &range->seen.all_visible);
	doubtful = block_set_without(layer->served, &mapped);
	if (block_set_is_empty(&doubtful))
	{
		proof = range_proof(table, range, &layer->served);
		cache_confirm(&layer->pin, &proof);
		return;
	}
	range->in_doubt[kind] = true;
	range->answer = (RangeAnswer){RANGE_STALE, min(range->answer.position, proof.position),
								  block_set_union(doubtful, &range->answer.blocks)};
}

static void
pin_range(Table *table, uint32_t index)
{
	Range *range = &table->ranges[index];

	range->answer = (RangeAnswer){.state = RANGE_ABSENT, .position = UINT64_MAX};
	for (int kind = 0; kind < LAYER_COUNT; kind++)
	{
		layer_drop(&range->layers[kind]);
		pin_layer(table, index, kind);
	}
}

/* Once nothing is in doubt.  No block is served twice, and a layer that serves none is let go. */
static void
tidy_layers(Range *range)
{
	Layer *patch = &range->layers[LAYER_PATCH];

	patch->served = block_set_without(patch->served, &range->layers[LAYER_BASE].served);
	for (int kind = 0; kind < LAYER_COUNT; kind++)
		if (block_set_is_empty(&range->layers[kind].served))
			layer_drop(&range->layers[kind]);
}

/* Returns whether the cache serves every block. */
static bool
decide(Table *table)
{
	uint64_t served = 0;

	for (uint32_t i = 0; i < table->nranges; i++)
		if (table->ranges[i].answer.state == RANGE_STALE)
			return false;
	for (uint32_t i = 0; i < table->nranges; i++)
		tidy_layers(&table->ranges[i]);
	table_choose_loads(table);
	for (uint32_t i = 0; i < table->nranges; i++)
		if (table->ranges[i].answer.state == RANGE_READY)
			served += block_set_size(&table->ranges[i].answer.blocks);
	return served == table->nblocks;
}

static void
give_answers(const Table *table, RangeAnswer *answers, Reply *reply)
{
	size_t bytes = 0;
	size_t largest = 0;

	for (uint32_t i = 0; i < table->nranges; i++)
	{
		const Pin *base = &table->ranges[i].layers[LAYER_BASE].pin;
		size_t size = base->segment ? pin_bytes(base) : 0;

		answers[i] = table->ranges[i].answer;
		bytes += size;
		largest = max(largest, size);
	}
	reply->has_room = CACHE_OVERHEAD * (bytes + largest) < device_limits(DEVICE_CPU)->cache;
}

static bool
check_open(const OpenRequest *request)
{
	if (request->ncolumns == 0 || request->ncolumns > ENGINE_MAX_COLUMNS ||
		!types_are_sound(request->types, request->ncolumns))
		return fail(REPLY_BAD_REQUEST, "malformed columns");
	for (int i = 0; request->nranges > 0 && i < request->ncolumns; i++)
		if (!memchr(request->columns[i].text, '\0', sizeof(ColumnKey)))
			return fail(REPLY_BAD_REQUEST, "malformed column key");
	return (request->nranges <= MAX_RANGES && request->policy < LOAD_POLICY_COUNT &&
			(uint64_t) request->nranges * RANGE_BLOCKS < (uint64_t) request->nblocks + RANGE_BLOCKS) ||
		   fail(REPLY_BAD_REQUEST, "malformed table");
}

static bool
verify(Table *table, const VerifyRequest *request)
{
	if (request->count > VERIFY_BLOCKS)
		return fail(REPLY_BAD_REQUEST, "too many blocks");
	for (uint32_t i = 0; i < request->count; i++)
	{
		uint32_t index = request->blocks[i] / RANGE_BLOCKS;
		uint32_t block = request->blocks[i] % RANGE_BLOCKS;

		if (index >= table->nranges)
			return fail(REPLY_BAD_REQUEST, "no such range");
		for (int kind = 0; kind < LAYER_COUNT; kind++)
		{
			Layer *layer = &table->ranges[index].layers[kind];

			if (table->ranges[index].in_doubt[kind] &&
				layer->pin.segment->page_lsns[block] != request->page_lsns[i])
				block_set_remove(&layer->served, block);
		}
	}
	return true;
}

static void
resolve(Table *table, const BlockSet *written)
{
	for (uint32_t i = 0; i < table->nranges; i++)
	{
		Range *range = &table->ranges[i];

		for (int kind = 0; kind < LAYER_COUNT; kind++)
		{
			Layer *layer = &range->layers[kind];
			Proof proof;

			if (!range->in_doubt[kind])
				continue;
			layer->served = block_set_without(layer->served, &written[i]);
			proof = range_proof(table, range, &layer->served);
			cache_confirm(&layer->pin, &proof);
			range->in_doubt[kind] = false;
			range->answer.state = RANGE_ABSENT;
		}
	}
}

/* What helpers have loaded for this reading does not count as having been cached. */
static void
repin(Table *table, Reply *reply)
{
	for (uint32_t i = 0; i < table->nranges; i++)
	{
		Range *range = &table->ranges[i];
		BlockSet before = range_served(range);

		if (range->answer.state != RANGE_ABSENT)
			continue;
		pin_range(table, i);
		for (const Layer *layer = range->layers; layer < range->layers + LAYER_COUNT; layer++)
		{
			BlockSet gained = block_set_without(layer->served, &before);

			if (layer->pin.segment)
				reply->rows_stored += segment_rows(layer->pin.segment, &gained, 0, RANGE_BLOCKS);
			range->fresh = block_set_union(gained, &range->fresh);
		}
	}
}

static bool
copy_columns(Table *table, const OpenRequest *request)
{
	uint16_t count = request->ncolumns;

	table->keys = allocate(count * (sizeof(ColumnKey) + sizeof(uint32_t) + sizeof(uint8_t)));
	if (!table->keys)
		return false;
	table->hashes = (uint32_t *) (table->keys + count);
	table->row_type = (RowType){memcpy(table->hashes + count, request->types, count), count, request->utf8};
	memcpy(table->keys, request->columns, count * sizeof(ColumnKey));
	for (int i = 0; request->nranges > 0 && i < count; i++)
		table->hashes[i] = column_hash(&request->relation, &table->keys[i]);
	return true;
}

/* The table has no ranges yet. */
bool
table_begin(Table *table, const OpenRequest *request)
{
	if (!check_open(request) || !copy_columns(table, request))
		return false;
	table->relation = request->relation;
	table->policy = request->policy;
	table->strict = request->strict;
	table->position = request->position;
	table->nblocks = request->nblocks;
	table->nranges = request->nranges;
	return true;
}

bool
table_open(Table *table, RangeLists *lists, Reply *reply)
{
	table->ranges = allocate(table->nranges * sizeof(Range));
	if (!table->ranges)
		return false;
	for (uint32_t i = 0; i < table->nranges; i++)
	{
		table->ranges[i].seen = lists->seen[i];
		pin_range(table, i);
	}
	reply->complete = decide(table);
	if (!reply->complete)
		give_answers(table, lists->answers, reply);
	return true;
}

bool
table_serve(Table *table, RequestKind kind, const void *body, RangeLists *lists, Reply *reply)
{
	switch (kind)
	{
		case REQUEST_VERIFY:
			return verify(table, body);
		case REQUEST_LOAD:
			return table_load(table, body);
		case REQUEST_COMMIT:
			return table_commit(table, body, reply);
		case REQUEST_RESOLVE:
			resolve(table, lists->written);
			break;
		case REQUEST_REPIN:
			repin(table, reply);
			break;
		default:
			return fail(REPLY_BAD_REQUEST, "unknown request");
	}
	decide(table);
	give_answers(table, lists->answers, reply);
	return true;
}

/*
 * Describes the rows that a layer of a range serves between two blocks, and counts those that were
 * loaded for this reading.  False if it serves none.
 */
bool
table_piece(const Table *table, uint32_t index, LayerKind kind, uint32_t first_block, uint32_t end_block,
			EnginePiece *piece, uint32_t *fresh_rows)
{
	const Range *range = &table->ranges[index];
	const Layer *layer = &range->layers[kind];
	const Segment *segment = layer->pin.segment;
	BlockSet old = block_set_without(layer->served, &range->fresh);
	uint32_t base = index * RANGE_BLOCKS;
	uint32_t first = max(first_block, base) - base;
	uint32_t end = min(end_block - base, RANGE_BLOCKS);
	uint64_t rows;

	if (!segment)
		return false;
	*piece = (EnginePiece){.first_row = segment->first_rows[first], .end_row = segment->first_rows[end]};
	rows = segment_rows(segment, &layer->served, first, end);
	piece->dead_rows = piece->end_row - piece->first_row - rows;
	if (piece->dead_rows > 0)
	{
		piece->live = layer->served.words;
		piece->live_words = RANGE_WORDS;
		piece->first_block = base;
	}
	*fresh_rows = block_set_is_empty(&range->fresh) ? 0 : rows - segment_rows(segment, &old, first, end);
	return rows > 0;
}

/* Fresh rows do not count as cached. */
void
count_piece(const EnginePiece *piece, uint32_t fresh_rows, Reply *reply)
{
	reply->rows_scanned += live_rows(piece);
	reply->rows_cached += live_rows(piece) - fresh_rows;
}

/* The blocks that the backend has to load or stream.  Those that are only in doubt do not count. */
uint32_t
table_missing_blocks(const Table *table)
{
	uint32_t missing = table->nblocks;

	for (uint32_t i = 0; i < table->nranges; i++)
	{
		BlockSet served = range_served(&table->ranges[i]);

		missing -= block_set_size(&served);
	}
	return missing;
}

void
table_close(Table *table)
{
	cache_unpin(&table->loading);
	for (uint32_t i = 0; table->ranges && i < table->nranges; i++)
		for (int kind = 0; kind < LAYER_COUNT; kind++)
			cache_unpin(&table->ranges[i].layers[kind].pin);
	free(table->ranges);
	free(table->keys);
}
