/*
 * cache_store.c
 *		Lists and frees segments and their columns, and keeps the board in step with them.
 *
 * One lock covers everything.  Columns are copied to a device, and freed there, outside it.
 */
#include <pthread.h>
#include <stdlib.h>

#include "service/cache/cache_store.h"

/* What a device is to free once the lock is released. */
typedef struct Litter
{
	const EngineDevice *engine;
	EngineColumn *column;
	EngineIndex *cached;
} Litter;

CacheState cache;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Litter *litter;
static uint32_t nlitter;
static uint32_t litter_capacity;
static Board *board;
static int board_descriptor;

bool
cache_start(void)
{
	board = make_shared_memory("gpuext board", sizeof(Board), sizeof(Board), &board_descriptor);
	return board != NULL;
}

int
cache_board_descriptor(void)
{
	return board_descriptor;
}

Board *
cache_board(void)
{
	return board;
}

void
cache_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void
destroy(const Litter *item)
{
	if (item->column)
		item->engine->column_destroy(item->column);
	if (item->cached)
		item->engine->index_destroy(item->cached);
	cache.gpu_objects -= item->engine == device_engine(DEVICE_CUDA);
}

/* Freeing on a GPU can take milliseconds, for which no other scan should wait. */
void
cache_unlock(void)
{
	Litter *items = litter;
	uint32_t count = nlitter;

	litter = NULL;
	nlitter = litter_capacity = 0;
	pthread_mutex_unlock(&lock);
	for (uint32_t i = 0; i < count; i++)
		destroy(&items[i]);
	free(items);
}

static void
discard(Litter item)
{
	if (grow((void **) &litter, &litter_capacity, nlitter + 1, sizeof(Litter)))
		litter[nlitter++] = item;
	else
		destroy(&item);
}

/* There is room for it. */
void
cache_add_copy(const Segment *segment, SegmentColumn *column, MemoryTier tier, DeviceCopy copy)
{
	if (column != segment->row_ids)
	{
		copy.cell = &board->cells[board_cell(&segment->relation, &column->key)];
		copy.blocks = block_set_size(&segment->blocks);
		copy.cell->copied[tier_device(tier)] += copy.blocks;
		copy.cell->mapped_bytes += tier == TIER_MAPPED ? copy.bytes : 0;
	}
	column->copies[tier] = copy;
	cache.gpu_objects += tier_device(tier) == DEVICE_CUDA;
}

void
cache_free_copy(DeviceCopy *copy, MemoryTier tier)
{
	if (copy->column)
		discard((Litter){.engine = device_engine(tier_device(tier)), .column = copy->column});
	if (copy->cell)
	{
		copy->cell->copied[tier_device(tier)] -= copy->blocks;
		copy->cell->mapped_bytes -= tier == TIER_MAPPED ? copy->bytes : 0;
	}
	cache.used[tier_budget(tier)] -= copy->bytes;
	*copy = (DeviceCopy){0};
}

void
cache_drop_copy(SegmentColumn *column, MemoryTier tier)
{
	cache_free_copy(&column->copies[tier], tier);
}

void
cache_drop_index(CachedIndex *cached)
{
	discard((Litter){.engine = device_engine(cached->key.device), .cached = cached->object});
	cache.used[tier_budget(cached->tier)] -= cached->bytes;
	index_free(cached);
}

static void
free_column(const Segment *segment, SegmentColumn *column)
{
	for (CachedIndex *cached; (cached = index_using(column)) != NULL;)
		cache_drop_index(cached);
	for (int tier = 0; tier < TIER_COUNT; tier++)
		cache_drop_copy(column, tier);
	if (segment->charged)
		cache.used[DEVICE_CPU] -= column_host_bytes(column);
	column_free(column);
}

static void
free_segment_if_unused(Segment *segment)
{
	if (segment->listed || segment->pins > 0)
		return;
	if (segment->row_ids)
		free_column(segment, segment->row_ids);
	if (segment->charged)
		cache.used[DEVICE_CPU] -= sizeof(Segment);
	charge_clear_locked(&segment->own);
	free(segment->columns);
	free(segment);
}

void
link_segment(Segment *segment)
{
	Segment **bucket = cache_bucket(&segment->relation, segment->range);

	segment->next = *bucket;
	segment->listed = true;
	*bucket = segment;
}

void
unlink_segment(Segment *segment)
{
	Segment **link = cache_bucket(&segment->relation, segment->range);

	while (*link != segment)
		link = &(*link)->next;
	*link = segment->next;
	segment->listed = false;
}

/* What the board has of each of a segment's columns. */
typedef struct Posting
{
	uint32_t blocks;
	uint32_t unmapped;
} Posting;

static Posting
posting_of(const Proof *proof)
{
	BlockSet unmapped = block_set_without(proof->intact, &proof->map.all_visible);

	return (Posting){block_set_size(&proof->intact), block_set_size(&unmapped)};
}

static void
repost(const ListedColumn *column, Posting before, Posting after)
{
	BoardCell *cell = &board->cells[column->hash % BOARD_CELLS];

	cell->blocks += after.blocks - before.blocks;
	cell->unmapped += after.unmapped - before.unmapped;
}

bool
reserve_columns(Segment *segment, int more)
{
	return grow((void **) &segment->columns, &segment->columns_capacity, segment->ncolumns + more,
				sizeof(ListedColumn));
}

/* Its place has been reserved. */
void
list_column(Segment *segment, SegmentColumn *column)
{
	ListedColumn *place = &segment->columns[segment->ncolumns++];

	*place = (ListedColumn){column_hash(&segment->relation, &column->key), column};
	column->listed = true;
	if (column->data.type == ENGINE_TEXT)
		column->is_searched = &board->cells[place->hash % BOARD_CELLS].is_searched;
	repost(place, (Posting){0}, posting_of(&segment->proof));
}

/* Hides a column from new scans.  Its segment goes with its last column. */
void
unlist_column(Segment *segment, SegmentColumn *column)
{
	ListedColumn *place = segment->columns;

	readings_end(&segment->relation);
	while (place->column != column)
		place++;
	repost(place, posting_of(&segment->proof), (Posting){0});
	segment->ncolumns--;
	memmove(place, place + 1, (segment->columns + segment->ncolumns - place) * sizeof(ListedColumn));
	column->listed = false;
	if (column->pins == 0)
		free_column(segment, column);
	if (segment->ncolumns > 0)
		return;
	unlink_segment(segment);
	free_segment_if_unused(segment);
}

void
unlist_segment(Segment *segment)
{
	for (int i = segment->ncolumns - 1; i >= 0; i--)
		unlist_column(segment, listed_column(segment, i));
}

void
set_proof(Segment *segment, const Proof *proof)
{
	Posting before = posting_of(&segment->proof);
	Posting after = posting_of(proof);

	segment->proof = *proof;
	for (int i = 0; i < segment->ncolumns && memcmp(&before, &after, sizeof(Posting)) != 0; i++)
		repost(&segment->columns[i], before, after);
}

void
unpin(Pin *pin)
{
	for (int i = 0; i < pin->ncolumns; i++)
		if (--pin->columns[i]->pins == 0 && !pin->columns[i]->listed)
			free_column(pin->segment, pin->columns[i]);
	pin->segment->pins--;
	free_segment_if_unused(pin->segment);
	free(pin->columns);
	*pin = (Pin){0};
}
