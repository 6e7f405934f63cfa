/*
 * cache.c
 *		The column cache: its segments, and the limits on its memory.
 *
 * storage/visibility.c says when a segment may be believed.  This file keeps
 * segments alive while they are pinned, and within the memory limits.
 *
 * There are two tiers, named for their devices.  DEVICE_CPU is host memory: the
 * segments, the cpu device's search layouts, and the copies that a GPU has no room
 * for.  DEVICE_CUDA is GPU memory.  Each evicts its least recently used column, but
 * never one that the asking scan has used, so a table that does not fit keeps its
 * first part cached.
 *
 * A range has a base and perhaps a patch.  It can have several of each, loaded
 * at different times for different columns.  Replacing one by the other would
 * let two queries on a busy table evict each other forever.
 *
 * One lock covers everything.  Columns are copied to a device outside it.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "service/cache_private.h"

/* What a device is to free once the lock is released. */
typedef struct Litter
{
	const EngineDevice *engine;
	EngineColumn *column;
	EngineDerived *derived;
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
	board = make_shared_memory("gpuext board", sizeof(Board), &board_descriptor);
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
	if (item->derived)
		item->engine->derived_destroy(item->derived);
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

static uint64_t
cache_advance(void)
{
	uint64_t now = now_ns();

	return cache.ticks = greater(cache.ticks + 1, now);
}

/* There is room for it. */
void
cache_add_copy(const Segment *segment, SegmentColumn *column, Shelf shelf, DeviceCopy copy)
{
	if (shelf != SHELF_MAPPED && column != segment->row_ids)
	{
		copy.posted = &board->cells[board_cell(&segment->relation, &column->key)].copied[shelf];
		copy.blocks = block_set_size(&segment->blocks);
		*copy.posted += copy.blocks;
	}
	column->copies[shelf] = copy;
	cache.gpu_objects += shelf_device(shelf) == DEVICE_CUDA;
}

void
cache_drop_copy(SegmentColumn *column, Shelf shelf)
{
	DeviceCopy *copy = &column->copies[shelf];

	if (copy->column)
		discard((Litter){.engine = device_engine(shelf_device(shelf)), .column = copy->column});
	if (copy->posted)
		*copy->posted -= copy->blocks;
	cache.used[shelf_tier(shelf)] -= copy->bytes;
	*copy = (DeviceCopy){0};
}

void
cache_drop_derived(Derived *derived)
{
	discard((Litter){.engine = device_engine(derived->key.device), .derived = derived->object});
	cache.used[shelf_tier(derived->shelf)] -= derived->bytes;
	derived_free(derived);
}

static void
free_column(const Segment *segment, SegmentColumn *column)
{
	for (Derived *derived; (derived = derived_using(column)) != NULL;)
		cache_drop_derived(derived);
	for (int shelf = 0; shelf < SHELF_COUNT; shelf++)
		cache_drop_copy(column, shelf);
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
	free(segment->columns);
	free(segment);
}

static void
link_segment(Segment *segment)
{
	Segment **bucket = cache_bucket(&segment->relation, segment->range);

	segment->next = *bucket;
	segment->listed = true;
	*bucket = segment;
}

static void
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

static bool
reserve_columns(Segment *segment, int more)
{
	return grow((void **) &segment->columns, &segment->columns_capacity, segment->ncolumns + more,
				sizeof(ListedColumn));
}

/* Its place has been reserved. */
static void
list_column(Segment *segment, SegmentColumn *column)
{
	ListedColumn *place = &segment->columns[segment->ncolumns++];

	*place = (ListedColumn){column_hash(&segment->relation, &column->key), column};
	column->listed = true;
	repost(place, (Posting){0}, posting_of(&segment->proof));
}

/* Hides a column from new scans.  Its segment goes with its last column. */
static void
unlist_column(Segment *segment, SegmentColumn *column)
{
	ListedColumn *place = segment->columns;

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

static void
unlist_segment(Segment *segment)
{
	for (int i = segment->ncolumns - 1; i >= 0; i--)
		unlist_column(segment, listed_column(segment, i));
}

static bool
is_evictable(const SegmentColumn *column, DeviceKind tier)
{
	return tier == DEVICE_CPU ? column->pins == 0
							  : column->copies[SHELF_GPU].column && column->copies[SHELF_GPU].users == 0;
}

/* Evicts what was least recently used, of all that has not been since a tick. */
static bool
evict_one(DeviceKind tier, uint64_t since)
{
	Segment *owner = NULL;
	SegmentColumn *victim = NULL;
	Derived *derived;

	foreach_segment()
	{
		/* In host memory row ids go with their segment. */
		for (int i = tier == DEVICE_CPU ? 0 : -1; i < segment->ncolumns; i++)
		{
			SegmentColumn *column = listed_column(segment, i);

			if (column->last_used < (victim ? victim->last_used : since) && is_evictable(column, tier))
			{
				owner = segment;
				victim = column;
			}
		}
	}
	derived = derived_oldest(tier, victim ? victim->last_used + 1 : since);
	if (derived)
		cache_drop_derived(derived);
	else if (!victim)
		return false;
	else if (tier == DEVICE_CPU)
		unlist_column(owner, victim);
	else
		cache_drop_copy(victim, SHELF_GPU);
	device_count(tier, &(DeviceCounters){.evictions = 1});
	return true;
}

/* Counts the bytes against the tier, if they fit once what was last used before "since" is evicted. */
bool
cache_make_room(DeviceKind tier, size_t bytes, uint64_t since)
{
	uint64_t limit = devices_hello()->devices[tier].cache_limit;

	while (cache.used[tier] + bytes > limit)
		if (bytes > limit || since == 0 || !evict_one(tier, since))
			return false;
	cache.used[tier] += bytes;
	return true;
}

/* A time for "since": later than every use so far. */
uint64_t
cache_tick(void)
{
	uint64_t tick;

	cache_lock();
	tick = cache_advance();
	cache_unlock();
	return tick;
}

static bool
pin_columns(Segment *segment, const Wanted *wanted, Pin *pin)
{
	Pin found = {.segment = segment, .ncolumns = wanted->program->ncolumns};

	if (!segment_is_of(segment, wanted->relation, wanted->range) || segment->layer != wanted->layer)
		return false;
	for (int i = 0; i < found.ncolumns; i++)
	{
		found.columns[i] =
			segment_column(segment, &wanted->keys[i], wanted->hashes[i], wanted->program->column_types[i]);
		if (!found.columns[i])
			return false;
	}
	segment->pins++;
	for (int i = 0; i < found.ncolumns; i++)
	{
		found.columns[i]->pins++;
		if (!wanted->in_passing)
			found.columns[i]->last_used = segment->row_ids->last_used = cache.ticks;
	}
	*pin = found;
	return true;
}

/* Pins the newest such segment that has all the columns. */
bool
cache_pin(const Wanted *wanted, Pin *pin, Proof *proof)
{
	Segment *segment;

	cache_lock();
	segment = *cache_bucket(wanted->relation, wanted->range);
	while (segment && !pin_columns(segment, wanted, pin))
		segment = segment->next;
	if (segment)
		*proof = segment->proof;
	cache_unlock();
	return segment != NULL;
}

/*
 * Clearing a bit may leave the LSN as it is.  So two copies of the map can have one
 * LSN and other bits, and what one has checked says nothing of the other's blocks.
 */
static RangeVisibility
later_map(const RangeVisibility *a, const RangeVisibility *b)
{
	if (a->map_lsn != b->map_lsn)
		return a->map_lsn > b->map_lsn ? *a : *b;
	return (RangeVisibility){a->map_lsn, block_set_union(a->all_visible, &b->all_visible)};
}

static void
set_proof(Segment *segment, const Proof *proof)
{
	Posting before = posting_of(&segment->proof);
	Posting after = posting_of(proof);

	segment->proof = *proof;
	for (int i = 0; i < segment->ncolumns && memcmp(&before, &after, sizeof(Posting)) != 0; i++)
		repost(&segment->columns[i], before, after);
}

/* Shares what a scan has found out.  A block that any has found written is gone for good. */
void
cache_confirm(const Pin *pin, const Proof *proof)
{
	const Proof *known = &pin->segment->proof;

	cache_lock();
	set_proof(pin->segment,
			  &(Proof){block_set_common(known->intact, &proof->intact),
					   greater(known->position, proof->position), later_map(&known->map, &proof->map)});
	cache_unlock();
}

static void
unpin(Pin *pin)
{
	for (int i = 0; i < pin->ncolumns; i++)
		if (--pin->columns[i]->pins == 0 && !pin->columns[i]->listed)
			free_column(pin->segment, pin->columns[i]);
	pin->segment->pins--;
	free_segment_if_unused(pin->segment);
	*pin = (Pin){0};
}

void
cache_unpin(Pin *pin)
{
	if (!pin->segment)
		return;
	cache_lock();
	unpin(pin);
	cache_unlock();
}

static bool
has_same_rows(const Segment *a, const Segment *b)
{
	return a->layer == b->layer && memcmp(&a->blocks, &b->blocks, sizeof(a->blocks)) == 0 &&
		   memcmp(a->page_lsns, b->page_lsns, sizeof(a->page_lsns)) == 0 &&
		   memcmp(a->first_rows, b->first_rows, sizeof(a->first_rows)) == 0;
}

static bool
adds_no_column(const Segment *segment, const Pin *pin)
{
	for (const ListedColumn *each = segment->columns; each < segment->columns + segment->ncolumns; each++)
	{
		int i = 0;

		while (i < pin->ncolumns && strcmp(each->column->key.text, pin->columns[i]->key.text) != 0)
			i++;
		if (i == pin->ncolumns)
			return false;
	}
	return true;
}

/* Moves the pin to a segment with the same rows, which takes the columns that it lacks. */
static bool
join_segment(Segment *twin, Pin *pin)
{
	Pin joined = {.segment = twin, .ncolumns = pin->ncolumns};
	Pin spare = {.segment = pin->segment};
	size_t bytes = 0;

	/* Its own columns must survive cache_make_room(). */
	for (int i = 0; i < twin->ncolumns; i++)
		listed_column(twin, i)->last_used = cache.ticks;
	for (int i = 0; i < pin->ncolumns; i++)
		if (!column_like(twin, pin->columns[i]))
			bytes += column_host_bytes(pin->columns[i]);
	if (!reserve_columns(twin, pin->ncolumns) || !cache_make_room(DEVICE_CPU, bytes, cache.ticks))
		return false;

	for (int i = 0; i < pin->ncolumns; i++)
	{
		joined.columns[i] = column_like(twin, pin->columns[i]);
		if (joined.columns[i])
		{
			joined.columns[i]->pins++;
			spare.columns[spare.ncolumns++] = pin->columns[i];
		}
		else
		{
			joined.columns[i] = pin->columns[i];
			list_column(twin, joined.columns[i]);
		}
	}
	unlink_segment(twin);
	link_segment(twin);
	twin->pins++;
	if (pin->segment->proof.position >= twin->proof.position)
		set_proof(twin, &pin->segment->proof);
	unpin(&spare);
	*pin = joined;
	return true;
}

static bool
list_segment(const Pin *pin)
{
	Segment *segment = pin->segment;
	size_t bytes = sizeof(Segment) + column_host_bytes(segment->row_ids);

	for (int i = 0; i < pin->ncolumns; i++)
		bytes += column_host_bytes(pin->columns[i]);
	if (!reserve_columns(segment, pin->ncolumns) || !cache_make_room(DEVICE_CPU, bytes, UINT64_MAX))
		return false;
	for (int i = 0; i < pin->ncolumns; i++)
		list_column(segment, pin->columns[i]);
	segment->charged = true;
	link_segment(segment);
	return true;
}

/* Shares a finished segment.  False if there is no room: it stays the scan's own. */
bool
cache_publish(Pin *pin)
{
	const Segment *fresh = pin->segment;
	Segment *twin = NULL;
	bool published;

	cache_lock();
	cache_advance();
	for (Segment *old = *cache_bucket(&fresh->relation, fresh->range), *next; old; old = next)
	{
		bool rewritten;

		next = old->next;
		if (old->range != fresh->range || old->relation.relation != fresh->relation.relation ||
			old->relation.database != fresh->relation.database)
			continue;
		rewritten = !segment_is_of(old, &fresh->relation, fresh->range);
		if (!rewritten && !twin && has_same_rows(old, fresh))
			twin = old;
		else if (rewritten || (old->layer >= fresh->layer && adds_no_column(old, pin)))
			unlist_segment(old);
	}
	published = twin ? join_segment(twin, pin) : list_segment(pin);
	for (int i = 0; i < pin->ncolumns; i++)
		pin->columns[i]->last_used = cache.ticks;
	cache_unlock();
	return published;
}

/* Counts memory that a scan keeps against a tier, if it fits without evicting. */
bool
cache_charge(DeviceKind device, size_t bytes)
{
	bool fits;

	cache_lock();
	fits = cache_make_room(device, bytes, 0);
	cache_unlock();
	return fits;
}

void
cache_refund(DeviceKind device, size_t bytes)
{
	cache_lock();
	cache.used[device] -= bytes;
	cache_unlock();
}

/* Halves a tier, as far as it is unused, after its device ran out of memory. */
void
cache_shed(DeviceKind device)
{
	uint64_t goal;

	cache_lock();
	goal = cache.used[device] / 2;
	while (cache.used[device] > goal && evict_one(device, UINT64_MAX))
		continue;
	cache_unlock();
}

/* Returns the number of blocks dropped. */
uint32_t
cache_evict(uint32_t database, uint32_t relation)
{
	uint32_t blocks = 0;

	cache_lock();
	foreach_segment()
	{
		if (segment->relation.database == database && segment->relation.relation == relation)
		{
			blocks += block_set_size(&segment->proof.intact);
			unlist_segment(segment);
		}
	}
	cache_unlock();
	return_free_memory();
	return blocks;
}

/* The caller frees the list.  It is NULL if there is none, or no memory for one. */
CachedRange *
cache_ranges(uint32_t *count)
{
	CachedRange *ranges = NULL;
	uint32_t capacity = 0;

	*count = 0;
	cache_lock();
	foreach_segment()
	{
		if (grow((void **) &ranges, &capacity, *count + 1, sizeof(CachedRange)))
			ranges[(*count)++] = (CachedRange){segment->relation, segment->range, segment->spot};
	}
	cache_unlock();
	return ranges;
}

void
cache_drop_range(const CachedRange *range)
{
	cache_lock();
	for (Segment *segment = *cache_bucket(&range->relation, range->range), *next; segment; segment = next)
	{
		next = segment->next;
		if (segment_is_of(segment, &range->relation, range->range))
			unlist_segment(segment);
	}
	cache_unlock();
}

uint64_t
cache_bytes(DeviceKind device)
{
	uint64_t bytes;

	cache_lock();
	bytes = cache.used[device];
	cache_unlock();
	return bytes;
}
