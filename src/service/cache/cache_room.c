/*
 * cache_room.c
 *		Keeps the cache within its memory limits.
 *
 * There are two budgets, named for their devices.  DEVICE_CPU is host memory: the
 * segments, the cpu device's search layouts, and the copies that a GPU has no room
 * for.  DEVICE_CUDA is GPU memory.  Each evicts its least recently used column, but
 * never one that the asking scan has used, so a table that does not fit keeps its
 * first part cached.
 */
#include "service/cache/cache_room.h"
#include "service/cache/cache_store.h"

static bool
is_evictable(const SegmentColumn *column, DeviceKind budget)
{
	return budget == DEVICE_CPU ? column->pins == 0
								: column->copies[TIER_GPU].column && column->copies[TIER_GPU].users == 0;
}

/* Evicts what was least recently used, of all that has not been since a tick. */
static bool
evict_one(DeviceKind budget, uint64_t since)
{
	Segment *owner = NULL;
	SegmentColumn *victim = NULL;
	CachedIndex *cached;
	uint64_t used = cache.used[budget];

	readings_end(NULL);
	if (cache.used[budget] < used)
		return true;
	foreach_segment()
	{
		/* In host memory row ids go with their segment. */
		for (int i = budget == DEVICE_CPU ? 0 : -1; i < segment->ncolumns; i++)
		{
			SegmentColumn *column = listed_column(segment, i);

			if (column->last_used < (victim ? victim->last_used : since) && is_evictable(column, budget))
			{
				owner = segment;
				victim = column;
			}
		}
	}
	cached = index_oldest(budget, victim ? victim->last_used + 1 : since);
	if (cached)
		cache_drop_index(cached);
	else if (!victim)
		return false;
	else if (budget == DEVICE_CPU)
		unlist_column(owner, victim);
	else
		cache_drop_copy(victim, TIER_GPU);
	device_count(budget, &(DeviceCounters){.evictions = 1});
	return true;
}

/* Counts the bytes against the budget, if they fit once what was last used before "since" is evicted. */
bool
cache_make_room(DeviceKind budget, size_t bytes, uint64_t since)
{
	uint64_t limit = device_limits(budget)->cache;

	while (cache.used[budget] + bytes > limit)
		if (bytes > limit || since == 0 || !evict_one(budget, since))
			return false;
	cache.used[budget] += bytes;
	return true;
}

/* Counts memory that a scan keeps against a budget, if it fits without evicting. */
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

/* Halves a budget, as far as it is unused, after its device ran out of memory. */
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

/*
 * Called every so often.  After a reload has lowered a limit, this evicts the excess as it comes
 * out of use.
 */
void
cache_fit_limits(void)
{
	bool has_evicted = false;

	for (int budget = 0; budget < DEVICE_COUNT; budget++)
	{
		for (bool evicted = true; evicted; has_evicted |= evicted)
		{
			cache_lock();
			evicted = cache.used[budget] > device_limits(budget)->cache && evict_one(budget, UINT64_MAX);
			cache_unlock();
		}
	}
	if (has_evicted)
		heap_trim();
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
