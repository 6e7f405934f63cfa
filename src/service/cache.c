/*
 * cache.c
 *		The column cache: segments in host memory, and copies on the devices.
 *
 * storage/visibility.c says when a segment may be believed.  This file keeps
 * segments alive while they are pinned, and within the memory limits.
 *
 * There are two tiers, named for their devices.  DEVICE_CPU is host memory: the
 * segments and the cpu device's search layouts.  DEVICE_CUDA is GPU memory.
 * Each evicts its least recently used column, but never one that the asking
 * scan has used, so a table that does not fit keeps its first part cached.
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

#include "service/cache.h"

#define BUCKETS 4096

/* Declares "segment" and visits every listed one.  The body may unlist it. */
#define foreach_segment()                                                                                    \
	for (Segment **bucket_ = buckets; bucket_ < buckets + BUCKETS; bucket_++)                                \
		for (Segment *segment = *bucket_, *next_; segment && (next_ = segment->next, true); segment = next_)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Segment *buckets[BUCKETS]; /* newest first */
static uint64_t used[DEVICE_COUNT];
static uint64_t ticks;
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

static Segment **
bucket_of(const RelationKey *relation, uint32_t range)
{
	return &buckets[(relation->relation * 2654435761U + range) % BUCKETS];
}

static bool
is_of_range(const Segment *segment, const RelationKey *relation, uint32_t range)
{
	return segment->range == range && memcmp(&segment->relation, relation, sizeof(*relation)) == 0;
}

static SegmentColumn *
find_column(const Segment *segment, const ColumnKey *key)
{
	SegmentColumn *column = segment->columns;

	while (column && strcmp(column->key.text, key->text) != 0)
		column = column->next;
	return column;
}

static void
drop_copy(SegmentColumn *column, DeviceKind device)
{
	DeviceCopy *copy = &column->copies[device];

	if (copy->column)
		device_engine(device)->column_destroy(copy->column);
	used[device] -= copy->bytes;
	*copy = (DeviceCopy){0};
}

static void
drop_derived(Derived *derived)
{
	used[derived->key.device] -= derived->bytes;
	derived_free(derived);
}

static void
free_column(const Segment *segment, SegmentColumn *column)
{
	for (Derived *derived; (derived = derived_using(column)) != NULL;)
		drop_derived(derived);
	for (int device = 0; device < DEVICE_COUNT; device++)
		drop_copy(column, device);
	if (segment->charged)
		used[DEVICE_CPU] -= column_host_bytes(column);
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
		used[DEVICE_CPU] -= sizeof(Segment);
	free(segment);
}

static void
link_segment(Segment *segment)
{
	Segment **bucket = bucket_of(&segment->relation, segment->range);

	segment->next = *bucket;
	segment->listed = true;
	*bucket = segment;
}

static void
unlink_segment(Segment *segment)
{
	Segment **link = bucket_of(&segment->relation, segment->range);

	while (*link != segment)
		link = &(*link)->next;
	*link = segment->next;
	segment->listed = false;
}

/* Adds a column's blocks to the board, or with a sign of -1 takes them off. */
static void
post_column(const Segment *segment, const SegmentColumn *column, int sign)
{
	BoardCell *cell = &board->cells[board_cell(&segment->relation, &column->key)];
	BlockSet unmapped = block_set_without(segment->proof.intact, &segment->proof.map.all_visible);

	cell->blocks += sign * block_set_size(&segment->proof.intact);
	cell->unmapped += sign * block_set_size(&unmapped);
}

static void
list_column(Segment *segment, SegmentColumn *column)
{
	column->next = segment->columns;
	column->listed = true;
	segment->columns = column;
	post_column(segment, column, 1);
}

/* Hides a column from new scans.  Its segment goes with its last column. */
static void
unlist_column(Segment *segment, SegmentColumn *column)
{
	SegmentColumn **link = &segment->columns;

	while (*link != column)
		link = &(*link)->next;
	*link = column->next;
	column->listed = false;
	post_column(segment, column, -1);
	if (column->pins == 0)
		free_column(segment, column);
	if (segment->columns)
		return;
	unlink_segment(segment);
	free_segment_if_unused(segment);
}

static void
unlist_segment(Segment *segment)
{
	for (SegmentColumn *column = segment->columns, *next; column; column = next)
	{
		next = column->next;
		unlist_column(segment, column);
	}
}

static bool
is_evictable(const SegmentColumn *column, DeviceKind tier)
{
	return tier == DEVICE_CPU ? column->pins == 0
							  : column->copies[tier].column && column->copies[tier].users == 0;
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
		SegmentColumn *column = tier == DEVICE_CPU ? segment->columns : segment->row_ids;

		for (; column; column = column == segment->row_ids ? segment->columns : column->next)
			if (column->last_used < (victim ? victim->last_used : since) && is_evictable(column, tier))
			{
				owner = segment;
				victim = column;
			}
	}
	derived = derived_oldest(tier, victim ? victim->last_used + 1 : since);
	if (derived)
		drop_derived(derived);
	else if (!victim)
		return false;
	else if (tier == DEVICE_CPU)
		unlist_column(owner, victim);
	else
		drop_copy(victim, tier);
	device_count(tier, &(DeviceCounters){.evictions = 1});
	return true;
}

static bool
make_room(DeviceKind tier, size_t bytes, uint64_t since)
{
	uint64_t limit = devices_hello()->devices[tier].cache_limit;

	while (used[tier] + bytes > limit)
		if (bytes > limit || since == 0 || !evict_one(tier, since))
			return false;
	used[tier] += bytes;
	return true;
}

/* A time for "since": later than every use so far. */
uint64_t
cache_tick(void)
{
	uint64_t tick;

	pthread_mutex_lock(&lock);
	tick = ++ticks;
	pthread_mutex_unlock(&lock);
	return tick;
}

static bool
pin_columns(Segment *segment, const Wanted *wanted, Pin *pin)
{
	Pin found = {.segment = segment, .ncolumns = wanted->ncolumns};

	if (!is_of_range(segment, wanted->relation, wanted->range) || segment->layer != wanted->layer)
		return false;
	for (int i = 0; i < found.ncolumns; i++)
	{
		found.columns[i] = find_column(segment, &wanted->keys[i]);
		if (!found.columns[i])
			return false;
	}
	segment->pins++;
	for (int i = 0; i < found.ncolumns; i++)
	{
		found.columns[i]->pins++;
		if (!wanted->in_passing)
			found.columns[i]->last_used = segment->row_ids->last_used = ticks;
	}
	*pin = found;
	return true;
}

/* Pins the newest such segment that has all the columns. */
bool
cache_pin(const Wanted *wanted, Pin *pin, Proof *proof)
{
	Segment *segment;

	pthread_mutex_lock(&lock);
	segment = *bucket_of(wanted->relation, wanted->range);
	while (segment && !pin_columns(segment, wanted, pin))
		segment = segment->next;
	if (segment)
		*proof = segment->proof;
	pthread_mutex_unlock(&lock);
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
	for (const SegmentColumn *column = segment->columns; column; column = column->next)
		post_column(segment, column, -1);
	segment->proof = *proof;
	for (const SegmentColumn *column = segment->columns; column; column = column->next)
		post_column(segment, column, 1);
}

/* Shares what a scan has found out.  A block that any has found written is gone for good. */
void
cache_confirm(const Pin *pin, const Proof *proof)
{
	const Proof *known = &pin->segment->proof;

	pthread_mutex_lock(&lock);
	set_proof(pin->segment,
			  &(Proof){block_set_common(known->intact, &proof->intact),
					   greater(known->position, proof->position), later_map(&known->map, &proof->map)});
	pthread_mutex_unlock(&lock);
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
	pthread_mutex_lock(&lock);
	unpin(pin);
	pthread_mutex_unlock(&lock);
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
	for (const SegmentColumn *column = segment->columns; column; column = column->next)
	{
		int i = 0;

		while (i < pin->ncolumns && strcmp(column->key.text, pin->columns[i]->key.text) != 0)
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

	/* Its own columns must survive make_room(). */
	for (SegmentColumn *column = twin->columns; column; column = column->next)
		column->last_used = ticks;
	for (int i = 0; i < pin->ncolumns; i++)
		if (!find_column(twin, &pin->columns[i]->key))
			bytes += column_host_bytes(pin->columns[i]);
	if (!make_room(DEVICE_CPU, bytes, ticks))
		return false;

	for (int i = 0; i < pin->ncolumns; i++)
	{
		joined.columns[i] = find_column(twin, &pin->columns[i]->key);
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
	if (!make_room(DEVICE_CPU, bytes, UINT64_MAX))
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

	pthread_mutex_lock(&lock);
	ticks++;
	for (Segment *old = *bucket_of(&fresh->relation, fresh->range), *next; old; old = next)
	{
		bool rewritten;

		next = old->next;
		if (old->range != fresh->range || old->relation.relation != fresh->relation.relation ||
			old->relation.database != fresh->relation.database)
			continue;
		rewritten = !is_of_range(old, &fresh->relation, fresh->range);
		if (!rewritten && !twin && has_same_rows(old, fresh))
			twin = old;
		else if (rewritten || (old->layer >= fresh->layer && adds_no_column(old, pin)))
			unlist_segment(old);
	}
	published = twin ? join_segment(twin, pin) : list_segment(pin);
	for (int i = 0; i < pin->ncolumns; i++)
		pin->columns[i]->last_used = ticks;
	pthread_mutex_unlock(&lock);
	return published;
}

/* Under the lock. */
static bool
share_copy(DeviceKind device, SegmentColumn *source, Lease *lease)
{
	DeviceCopy *copy = &source->copies[device];

	source->last_used = ticks;
	if (!copy->column)
		return false;
	copy->users++;
	*lease = (Lease){.source = source, .column = copy->column};
	return true;
}

/* Brings a pinned column to the lane's device, unless it is there. */
bool
cache_lease(const Lane *lane, const Segment *segment, SegmentColumn *source, uint64_t since, Lease *lease,
			uint64_t *bytes_moved)
{
	const EngineDevice *engine = lane->engine;
	DeviceCopy fresh = {0};
	EngineStatus status;
	bool shared;

	pthread_mutex_lock(&lock);
	shared = share_copy(lane->kind, source, lease);
	pthread_mutex_unlock(&lock);
	if (shared)
		return true;

	status = engine->column_create(lane->stream, &source->data, true, &fresh.column);
	if (status == ENGINE_NO_MEMORY)
	{
		cache_shed(lane->kind);
		status = engine->column_create(lane->stream, &source->data, true, &fresh.column);
	}
	if (!engine_ok(engine, status))
		return false;
	fresh.bytes = engine->column_size(fresh.column);
	*bytes_moved += engine_data_size(&source->data);

	pthread_mutex_lock(&lock);
	if (!source->copies[lane->kind].column && segment->charged && make_room(lane->kind, fresh.bytes, since))
		source->copies[lane->kind] = fresh;
	if (!share_copy(lane->kind, source, lease))
		*lease = (Lease){.column = fresh.column};
	pthread_mutex_unlock(&lock);

	/* Another scan was quicker. */
	if (lease->column != fresh.column)
		engine->column_destroy(fresh.column);
	return true;
}

void
cache_return(const Lane *lane, Lease *lease)
{
	if (!lease->source)
	{
		lane->engine->column_destroy(lease->column);
		return;
	}
	pthread_mutex_lock(&lock);
	lease->source->copies[lane->kind].users--;
	pthread_mutex_unlock(&lock);
}

/* Counts memory that a scan keeps against a tier, if it fits without evicting. */
bool
cache_charge(DeviceKind device, size_t bytes)
{
	bool fits;

	pthread_mutex_lock(&lock);
	fits = make_room(device, bytes, 0);
	pthread_mutex_unlock(&lock);
	return fits;
}

void
cache_refund(DeviceKind device, size_t bytes)
{
	pthread_mutex_lock(&lock);
	used[device] -= bytes;
	pthread_mutex_unlock(&lock);
}

/* The key's columns must stay pinned until the result is let go. */
Derived *
cache_recall(const DerivedKey *key)
{
	Derived *derived;

	pthread_mutex_lock(&lock);
	derived = derived_find(key);
	if (derived)
	{
		derived->users++;
		derived->last_used = ticks;
	}
	pthread_mutex_unlock(&lock);
	return derived;
}

/* Takes the object, unless there is no room and the result is NULL. */
Derived *
cache_remember(const DerivedKey *key, EngineDerived *object, size_t bytes, uint64_t since)
{
	Derived *derived = NULL;

	pthread_mutex_lock(&lock);
	for (Derived *old; (old = derived_outdated_by(key)) != NULL;)
		drop_derived(old);
	if (make_room(key->device, bytes, since))
	{
		derived = derived_add(key, object, bytes, ticks);
		if (!derived)
			used[key->device] -= bytes;
	}
	pthread_mutex_unlock(&lock);
	return derived;
}

void
cache_let_go(Derived *derived)
{
	pthread_mutex_lock(&lock);
	derived->users--;
	pthread_mutex_unlock(&lock);
}

/* Halves a tier, as far as it is unused, after its device ran out of memory. */
void
cache_shed(DeviceKind device)
{
	uint64_t goal;

	pthread_mutex_lock(&lock);
	goal = used[device] / 2;
	while (used[device] > goal && evict_one(device, UINT64_MAX))
		continue;
	pthread_mutex_unlock(&lock);
}

/* Returns the number of blocks dropped. */
uint32_t
cache_evict(uint32_t database, uint32_t relation)
{
	uint32_t blocks = 0;

	pthread_mutex_lock(&lock);
	foreach_segment()
	{
		if (segment->relation.database == database && segment->relation.relation == relation)
		{
			blocks += block_set_size(&segment->proof.intact);
			unlist_segment(segment);
		}
	}
	pthread_mutex_unlock(&lock);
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
	pthread_mutex_lock(&lock);
	foreach_segment()
	{
		if (grow((void **) &ranges, &capacity, *count + 1, sizeof(CachedRange)))
			ranges[(*count)++] = (CachedRange){segment->relation, segment->range, segment->spot};
	}
	pthread_mutex_unlock(&lock);
	return ranges;
}

void
cache_drop_range(const CachedRange *range)
{
	pthread_mutex_lock(&lock);
	for (Segment *segment = *bucket_of(&range->relation, range->range), *next; segment; segment = next)
	{
		next = segment->next;
		if (is_of_range(segment, &range->relation, range->range))
			unlist_segment(segment);
	}
	pthread_mutex_unlock(&lock);
}

static bool
is_newest(const Segment *segment, const SegmentColumn *column)
{
	const Segment *newer = *bucket_of(&segment->relation, segment->range);

	while (newer != segment && !(is_of_range(newer, &segment->relation, segment->range) &&
								 newer->layer == segment->layer && find_column(newer, &column->key)))
		newer = newer->next;
	return newer == segment;
}

static void
add_bytes(CacheEntry *entry, const SegmentColumn *column)
{
	entry->host_bytes +=
		column_host_bytes(column) + column->copies[DEVICE_CPU].bytes + derived_bytes(column, DEVICE_CPU);
	entry->gpu_bytes += column->copies[DEVICE_CUDA].bytes + derived_bytes(column, DEVICE_CUDA);
}

/* Sums segments by table and column.  Row ids count with a segment's first column. */
uint32_t
cache_list(uint32_t database, CacheEntry *entries, uint32_t capacity)
{
	uint32_t count = 0;

	pthread_mutex_lock(&lock);
	foreach_segment()
	{
		for (SegmentColumn *column = segment->columns; column && segment->relation.database == database;
			 column = column->next)
		{
			CacheEntry *entry = entries;

			while (entry < entries + count && (entry->relation != segment->relation.relation ||
											   strcmp(entry->key.text, column->key.text) != 0))
				entry++;
			if (entry == entries + capacity)
				continue;
			if (entry == entries + count)
				entries[count++] = (CacheEntry){
					.relation = segment->relation.relation, .key = column->key, .label = column->label};
			add_bytes(entry, column);
			if (!column->next)
				add_bytes(entry, segment->row_ids);
			if (is_newest(segment, column))
			{
				entry->rows += segment_rows(segment, &segment->proof.intact, 0, RANGE_BLOCKS);
				entry->blocks += block_set_size(&segment->proof.intact);
			}
		}
	}
	pthread_mutex_unlock(&lock);
	return count;
}

uint64_t
cache_bytes(DeviceKind device)
{
	uint64_t bytes;

	pthread_mutex_lock(&lock);
	bytes = used[device];
	pthread_mutex_unlock(&lock);
	return bytes;
}
