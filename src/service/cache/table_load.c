/*
 * table_load.c
 *		Decides what a reading of a table loads, and makes segments of it.
 *
 * Blocks that were written go into their range's patch.  The bases, their copies
 * on a GPU and all that is derived from them stay as they are, so a write costs
 * the cache no more than its block.  Only when a good share of the whole table has
 * changed are patches merged into new bases.
 */
#include "service/cache/table_load.h"

/* A query streams fewer blocks of a range than this, unless they are such a share of it. */
#define FEWEST_LOADED 32
#define FEWEST_LOADED_SHARE 8

/* Patches merge once one block in so many has changed.  The background merges first, to spare queries. */
#define MERGED_SHARE 8
#define QUERY_MERGED_SHARE 4

/* Even then, a smaller share of a range stays a patch. */
#define SMALL_PATCH_SHARE 32

/*
 * A backend stops loading a range at twice this, and adding to such a segment would let it grow
 * without end.
 */
#define MAX_KEPT_BYTES ((size_t) 128 << 20)

static bool
is_full(const Layer *layer)
{
	return layer->pin.segment && pin_bytes(&layer->pin) >= MAX_KEPT_BYTES;
}

static bool
is_worn_out(const Layer *layer)
{
	return is_full(layer) && 2 * block_set_size(&layer->served) < block_set_size(&layer->pin.segment->blocks);
}

static bool
wants_loading(const Table *table, uint32_t index)
{
	const Range *range = &table->ranges[index];
	const Layer *patch = &range->layers[LAYER_PATCH];
	BlockSet all = block_set_of_range(index, table->nblocks);
	BlockSet missing = block_set_without(all, &range->answer.blocks);
	BlockSet vacuumed = block_set_common(missing, &range->seen.all_visible);
	uint32_t count = block_set_size(&missing);

	if (is_full(patch))
		return false;
	if (table->policy == LOAD_WORTHWHILE)
		return !block_set_is_empty(&vacuumed) || count >= FEWEST_LOADED ||
			   count * FEWEST_LOADED_SHARE > block_set_size(&all);

	/* A range that was evicted stays so.  One that follows a cached range may be new. */
	if (table->policy == LOAD_CHANGES && block_set_is_empty(&range->answer.blocks))
		return index > 0 && index == table->nranges - 1 && range[-1].layers[LAYER_BASE].pin.segment;
	return count > 0 || (table->merges && patch->pin.segment && !is_full(&range->layers[LAYER_BASE]));
}

/* Gives its state to each range that is not READY yet. */
void
table_choose_loads(Table *table)
{
	uint64_t blocks = 0;
	uint64_t changed = 0;

	for (uint32_t i = 0; i < table->nranges; i++)
	{
		Range *range = &table->ranges[i];
		const Layer *base = &range->layers[LAYER_BASE];
		uint32_t size = range_size(i, table->nblocks);
		uint32_t served = base->pin.segment ? block_set_size(&base->served) : 0;

		blocks += base->pin.segment ? size : 0;
		changed += base->pin.segment ? size - served : 0;

		/* The usual case, which leaves nothing to choose.  Only a short range can be worn out too. */
		if (served == RANGE_BLOCKS && range->answer.state != RANGE_READY)
		{
			range->answer.blocks = base->served;
			range->answer.state = RANGE_READY;
		}
	}
	table->merges |=
		table->policy == LOAD_COMPACT ||
		changed * (table->policy == LOAD_WORTHWHILE ? QUERY_MERGED_SHARE : MERGED_SHARE) > blocks;

	for (uint32_t i = 0; i < table->nranges; i++)
	{
		Range *range = &table->ranges[i];

		if (range->answer.state == RANGE_READY)
			continue;
		for (int kind = 0; kind < LAYER_COUNT; kind++)
			if (is_worn_out(&range->layers[kind]))
				layer_drop(&range->layers[kind]);
		range->answer.blocks = range_served(range);
		range->answer.state = wants_loading(table, i) ? RANGE_ABSENT : RANGE_READY;
	}
}

static bool
start_loading(Table *table)
{
	return table->loading.segment || segment_begin(&table->loading, &table->row_type, table->keys);
}

/* After a failure, gives up the range that is being loaded.  False if the whole reading has to fail. */
static bool
drop_range(Table *table, uint64_t rows)
{
	if (!table->only_loads || !was_declined())
		return false;
	table->rows_dropped = rows;
	cache_unpin(&table->loading);
	return true;
}

bool
table_load(Table *table, const void *body)
{
	BatchData batch;
	uint64_t rows;

	if (!decode_batch(&table->row_type, body, &batch))
		return false;
	if (table->rows_dropped > 0)
	{
		table->rows_dropped += batch.row_ids.rows;
		return true;
	}
	if (!start_loading(table))
		return false;
	rows = (uint64_t) table->loading.segment->row_ids->data.rows + batch.row_ids.rows;
	return segment_append(&table->loading, &batch) || drop_range(table, rows);
}

/* The layer that loaded blocks go to.  It takes in those above it. */
static LayerKind
choose_layer(const Table *table, const Range *range, const BlockSet *loaded)
{
	const Layer *base = &range->layers[LAYER_BASE];
	uint32_t patched = block_set_size(loaded) + block_set_size(&range->layers[LAYER_PATCH].served);

	if (!base->pin.segment)
		return LAYER_BASE;
	if (!table->merges || is_full(base) || patched == 0)
		return LAYER_PATCH;
	return table->policy != LOAD_WORTHWHILE || patched * SMALL_PATCH_SHARE > block_set_size(&base->served)
			   ? LAYER_BASE
			   : LAYER_PATCH;
}

/* Adds to the segment that has been loaded what the range's layers from this one up serve. */
static bool
add_kept_blocks(Table *table, Range *range, LayerKind kind, const CommitRequest *request)
{
	Layer sources[1 + LAYER_COUNT] = {{table->loading, request->loaded}};
	int count = 1;
	bool ok;

	for (int i = kind; i < LAYER_COUNT; i++)
	{
		if (range->layers[i].pin.segment)
			sources[count++] = range->layers[i];
		range->layers[i] = (Layer){0};
	}
	if (count == 1)
		return true;
	table->loading = (Pin){0};
	ok = start_loading(table) && segment_merge(&table->loading, request, sources, count);
	while (count > 0)
		cache_unpin(&sources[--count].pin);
	return ok;
}

static bool
publish(Table *table, Range *range, LayerKind kind)
{
	Segment *segment = table->loading.segment;

	segment->relation = table->relation;
	segment->layer = kind;
	segment->proof = range_proof(table, range, &segment->blocks);
	range->layers[kind] = (Layer){table->loading, segment->blocks};
	table->loading = (Pin){0};
	return cache_publish(&range->layers[kind].pin);
}

bool
table_commit(Table *table, const CommitRequest *request, Reply *reply)
{
	Range *range = request->range < table->nranges ? &table->ranges[request->range] : NULL;
	LayerKind kind;
	uint32_t rows;

	if (!range || range->answer.state != RANGE_ABSENT)
		return fail(REPLY_BAD_REQUEST, "the range is not being loaded");
	if (table->rows_dropped > 0 || request->is_abandoned)
	{
		cache_unpin(&table->loading);
		reply->rows_unstored = table->rows_dropped;
		table->rows_dropped = 0;
		range->answer.state = RANGE_READY;
		return true;
	}
	if (!start_loading(table) || !segment_finish(&table->loading, request))
		return false;
	rows = table->loading.segment->row_ids->data.rows;
	kind = choose_layer(table, range, &request->loaded);
	range->answer.state = RANGE_READY;
	range->answer.blocks = block_set_union(range->answer.blocks, &request->loaded);
	range->fresh = block_set_union(range->fresh, &request->loaded);

	if (block_set_is_empty(&request->loaded) &&
		(kind == LAYER_PATCH || !range->layers[LAYER_PATCH].pin.segment))
	{
		cache_unpin(&table->loading);
		return true;
	}
	if (!add_kept_blocks(table, range, kind, request))
	{
		/*
		 * A merge may have loaded no rows of its own, and the backend must still see that the
		 * cache is full.
		 */
		reply->rows_unstored = max(rows, 1);
		return drop_range(table, 0);
	}
	*(publish(table, range, kind) ? &reply->rows_stored : &reply->rows_unstored) = rows;
	return true;
}
