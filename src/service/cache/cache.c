/*
 * cache.c
 *		The column cache: finds, publishes and drops segments.
 *
 * cache/visibility.c says when a segment may be believed.  One stays alive while it is pinned.
 *
 * A range has a base and perhaps a patch.  It can have several of each, loaded
 * at different times for different columns.  Replacing one by the other would
 * let two queries on a busy table evict each other forever.
 */
#include <stdlib.h>
#include <string.h>

#include "service/cache/cache.h"
#include "service/cache/cache_room.h"
#include "service/cache/cache_store.h"

static uint64_t
cache_advance(void)
{
	uint64_t now = now_ns();

	return cache.ticks = max(cache.ticks + 1, now);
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
	const RowType *row_type = wanted->row_type;
	SegmentColumn *found[ENGINE_MAX_COLUMNS];
	SegmentColumn **columns;

	if (!segment_is_of(segment, wanted->relation, wanted->range) || segment->layer != wanted->layer)
		return false;
	for (int i = 0; i < row_type->ncolumns; i++)
	{
		found[i] =
			segment_column(segment, &wanted->keys[i], wanted->hashes[i], row_type->types[i], row_type->utf8);
		if (!found[i])
			return false;
	}
	columns = allocate(row_type->ncolumns * sizeof(SegmentColumn *));
	if (!columns)
		return false;
	segment->pins++;
	for (int i = 0; i < row_type->ncolumns; i++)
	{
		columns[i] = found[i];
		columns[i]->pins++;
		if (!wanted->in_passing)
			columns[i]->last_used = segment->row_ids->last_used = cache.ticks;
	}
	*pin = (Pin){segment, row_type->ncolumns, columns};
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

/* Shares what a scan has found out.  A block that any has found written is gone for good. */
void
add_proof(Segment *segment, const Proof *proof)
{
	const Proof *known = &segment->proof;

	set_proof(segment, &(Proof){block_set_common(known->intact, &proof->intact),
								max(known->position, proof->position), later_map(&known->map, &proof->map)});
}

void
cache_confirm(const Pin *pin, const Proof *proof)
{
	cache_lock();
	add_proof(pin->segment, proof);
	cache_unlock();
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
	Pin spare = {.segment = pin->segment, .columns = pin->columns};
	size_t bytes = 0;

	/* Its own columns must survive cache_make_room(). */
	for (int i = 0; i < twin->ncolumns; i++)
		listed_column(twin, i)->last_used = cache.ticks;
	for (int i = 0; i < pin->ncolumns; i++)
		if (!column_like(twin, pin->columns[i]))
			bytes += column_host_bytes(pin->columns[i]);
	joined.columns = allocate(pin->ncolumns * sizeof(SegmentColumn *));
	if (!joined.columns || !reserve_columns(twin, pin->ncolumns) ||
		!cache_make_room(DEVICE_CPU, bytes, cache.ticks))
	{
		free(joined.columns);
		return false;
	}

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
	Segment *fresh = pin->segment;
	Charge own = fresh->own;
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

	/* The room that the segment has borrowed from the cache is room for it. */
	cache.used[DEVICE_CPU] -= own.cache;
	fresh->own = (Charge){0};
	published = twin ? join_segment(twin, pin) : list_segment(pin);
	cache.used[DEVICE_CPU] += own.cache;
	if (published)
		charge_clear_locked(&own);
	else
		fresh->own = own;
	for (int i = 0; i < pin->ncolumns; i++)
		pin->columns[i]->last_used = cache.ticks;
	cache_unlock();
	return published;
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
	heap_trim();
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
