/*
 * cache_copies.c
 *		Decides where the devices' copies of columns, and what is derived from them, are kept.
 *
 * What a GPU has no room for stays in pinned host memory, which its kernels read
 * over the bus.  That is quicker than moving it, so nothing is evicted from a GPU
 * that was used in the last few seconds, and queries that take turns do not thrash.
 *
 * A search layout doubles a text column, so copies get one only once that column has been searched.
 */
#include "service/cache/cache.h"
#include "service/cache/cache_room.h"
#include "service/cache/cache_store.h"

#define RESIDENCE_NS (5 * NS_PER_SECOND)

/* After a search for room on a GPU has failed, what is mapped stays so for this long. */
#define RETRY_NS (NS_PER_SECOND / 4)

/*
 * A mapped column that takes another's place on a GPU costs about so long.  Queries spend at most such a
 * share of the time on that, and so much of it at once.
 */
#define MOVE_NS (2 * NS_PER_MS)
#define MOVING_SHARE 10
#define MOST_MOVING_NS (50 * NS_PER_MS)

/*
 * Kernels read small tables and indexes at random, which is slow over the bus, and
 * row ids hardly at all.  So those of a large table leave such a share of a GPU to the others.
 */
#define SMALL_TABLE_RANGES 2
#define SPARED_BY_COLUMNS 4
#define SPARED_BY_ROW_IDS 2

/* A smaller index is built again sooner than it is read from the host. */
#define LEAST_MAPPED_BYTES ((size_t) 1 << 20)

static uint64_t retry_at;
static uint64_t moves_paid_at;

static bool
has_room(DeviceKind budget, size_t bytes, uint64_t since)
{
	bool fits = cache_make_room(budget, bytes, since);

	cache.used[budget] -= fits ? bytes : 0;
	return fits;
}

static uint64_t
evictable_before(MemoryTier tier, uint64_t since)
{
	return tier == TIER_GPU ? since - min(since, RESIDENCE_NS) : since;
}

static MemoryTier
choose_tier(DeviceKind device, size_t bytes, size_t spared, bool is_mapped, uint64_t since)
{
	if (device == DEVICE_CPU)
		return TIER_CPU;
	if (is_mapped && cache.ticks < retry_at)
		return TIER_MAPPED;
	if (has_room(DEVICE_CUDA, bytes + spared, evictable_before(TIER_GPU, since)))
		return TIER_GPU;
	retry_at = cache.ticks + RETRY_NS;
	return is_mapped || has_room(DEVICE_CPU, bytes, since) ? TIER_MAPPED : NO_TIER;
}

/* The cpu device reads a segment where it is, even if it may not keep the search layout. */
static EnginePlace
place_of(MemoryTier tier, DeviceKind device)
{
	if (tier == NO_TIER && device == DEVICE_CUDA)
		return ENGINE_IN_WORK;
	return tier == TIER_MAPPED ? ENGINE_ON_HOST : ENGINE_ON_DEVICE;
}

/* A copy's search layout and its dictionary take no more than this. */
static size_t
layout_size(const EngineColumnData *data)
{
	return (data->type == ENGINE_TEXT ? data->text_size + data->rows * (size_t) 10 + 32768 : 0) +
		   (engine_is_string(data->type) ? data->text_size / 2 + data->rows * (size_t) 3 : 0);
}

/* A copy on a GPU takes no more than this. */
static size_t
copy_size(const EngineColumnData *data)
{
	return engine_data_size(data) + layout_size(data);
}

/* The column as a device is to get it.  It makes a search layout of text, and none of bytes. */
static EngineColumnData
data_to_copy(const SegmentColumn *source)
{
	EngineColumnData data = source->data;

	if (source->is_searched && !*source->is_searched)
		data.type = ENGINE_BYTES;
	return data;
}

static bool
will_do(const SegmentColumn *source, const DeviceCopy *copy)
{
	return copy->column && (copy->has_layout || !source->is_searched || !*source->is_searched);
}

static bool
has_copy(const SegmentColumn *source, MemoryTier tier)
{
	return will_do(source, &source->copies[tier]);
}

/* Makes way for a copy with a layout.  False if it cannot yet. */
static bool
retire_copy(SegmentColumn *source, MemoryTier tier)
{
	if (has_copy(source, tier) || (source->copies[tier].users > 0 && source->replaced.column))
		return false;
	if (source->copies[tier].users == 0)
	{
		cache_drop_copy(source, tier);
		return true;
	}
	source->replaced = source->copies[tier];
	source->copies[tier] = (DeviceCopy){0};
	return true;
}

/* Counts the move if it is allowed. */
static bool
may_displace(void)
{
	if (moves_paid_at >= cache.ticks + MOST_MOVING_NS * MOVING_SHARE)
		return false;
	moves_paid_at = max(moves_paid_at, cache.ticks) + MOVE_NS * MOVING_SHARE;
	return true;
}

static MemoryTier
tier_for_column(const DeviceStream *stream, const Segment *segment, SegmentColumn *source, uint64_t since)
{
	DeviceKind device = stream->kind;
	uint64_t limit = device_limits(DEVICE_CUDA)->cache;
	bool is_mapped = device == DEVICE_CUDA && has_copy(source, TIER_MAPPED);
	size_t spared = segment->range < SMALL_TABLE_RANGES
						? 0
						: limit / (source == segment->row_ids ? SPARED_BY_ROW_IDS : SPARED_BY_COLUMNS);
	EngineColumnData data;

	if (has_copy(source, (MemoryTier) device))
		return (MemoryTier) device;
	if (!segment->charged)
		return NO_TIER;
	(void) retire_copy(source, (MemoryTier) device);
	data = data_to_copy(source);
	if (is_mapped && !stream->only_loads && cache.used[DEVICE_CUDA] + copy_size(&data) + spared > limit &&
		(cache.ticks < retry_at || !may_displace()))
		return TIER_MAPPED;
	return choose_tier(device, copy_size(&data), spared, is_mapped, since);
}

static bool
share_copy(MemoryTier tier, SegmentColumn *source, Lease *lease)
{
	if (tier == NO_TIER || !has_copy(source, tier))
		return false;
	source->copies[tier].users++;
	*lease = (Lease){.source = source, .tier = tier, .column = source->copies[tier].column};
	if (tier == TIER_GPU && source->copies[TIER_MAPPED].users == 0)
		cache_drop_copy(source, TIER_MAPPED);
	return true;
}

/* Counts a copy before it is made.  A device counts one in its working memory itself. */
static bool
reserve_copy(MemoryTier tier, DeviceKind device, const EngineColumnData *data, Lease *lease)
{
	*lease = (Lease){.tier = NO_TIER};
	if (device == DEVICE_CPU || tier == TIER_MAPPED)
		return charge_add(&lease->own, device == DEVICE_CPU ? layout_size(data) : copy_size(data));
	if (tier == TIER_GPU)
	{
		lease->own_on_gpu = copy_size(data);
		cache_lock();
		cache.used[DEVICE_CUDA] += lease->own_on_gpu;
		cache_unlock();
	}
	return true;
}

/* Frees a copy that the cache has not taken, or what was counted for one. */
static void
drop_own_copy(const DeviceStream *stream, Lease *lease)
{
	if (lease->column)
		stream->engine->column_destroy(lease->column);
	charge_clear(&lease->own);
	if (lease->own_on_gpu > 0)
		cache_refund(DEVICE_CUDA, lease->own_on_gpu);
}

/* Offers the cache a new copy, for which it has the room that was reserved.  Needs the lock. */
static void
keep_copy(MemoryTier tier, const Segment *segment, SegmentColumn *source, uint64_t since, DeviceCopy copy,
		  Lease *own)
{
	bool fits;

	if (tier == NO_TIER || !will_do(source, &copy) || !retire_copy(source, tier))
		return;
	cache.used[tier_budget(tier)] -= own->own.cache + own->own_on_gpu;
	fits = cache_make_room(tier_budget(tier), copy.bytes, evictable_before(tier, since));
	cache.used[tier_budget(tier)] += own->own.cache + own->own_on_gpu;
	if (!fits)
		return;
	cache_add_copy(segment, source, tier, copy);
	charge_clear_locked(&own->own);
	cache.used[DEVICE_CUDA] -= own->own_on_gpu;
	*own = (Lease){.tier = NO_TIER};
}

static EngineStatus
lease_from(MemoryTier tier, const DeviceStream *stream, const Segment *segment, SegmentColumn *source,
		   uint64_t since, Lease *lease, uint64_t *bytes_moved)
{
	const EngineDevice *engine = stream->engine;
	EngineColumnData data = data_to_copy(source);
	EngineStatus status;
	DeviceCopy copy;
	Lease own;
	bool shared;

	if (!reserve_copy(tier, stream->kind, &data, &own))
		return ENGINE_HOST_FAILED;
	status = engine->column_create(stream->handle, &data, place_of(tier, stream->kind), &own.column);
	if (status != ENGINE_OK)
	{
		drop_own_copy(stream, &own);
		return status;
	}
	*bytes_moved += engine_data_size(&source->data);
	copy = (DeviceCopy){own.column, engine->column_size(own.column), .has_layout = data.type == ENGINE_TEXT};

	cache_lock();
	keep_copy(tier, segment, source, since, copy, &own);
	shared = share_copy(tier, source, lease);
	cache_unlock();

	/* The cache has this copy, or that of a scan which was quicker. */
	if (shared)
		drop_own_copy(stream, &own);
	else
		*lease = own;
	return ENGINE_OK;
}

/* Takes the hash of a column's key. */
void
cache_note_search(uint32_t hash)
{
	_Atomic bool *is_searched = &cache_board()->cells[hash % BOARD_CELLS].is_searched;

	if (*is_searched)
		return;
	cache_lock();
	*is_searched = true;
	readings_end(NULL);
	cache_unlock();
}

/* Brings a pinned column to the stream's device, unless it is there. */
bool
cache_lease(const DeviceStream *stream, const Segment *segment, SegmentColumn *source, uint64_t since,
			Lease *lease, uint64_t *bytes_moved)
{
	EngineStatus status;
	MemoryTier tier;
	bool shared;

	cache_lock();
	source->last_used = cache.ticks;
	tier = tier_for_column(stream, segment, source, since);
	shared = share_copy(tier, source, lease);
	cache_unlock();
	status = shared ? ENGINE_OK : lease_from(tier, stream, segment, source, since, lease, bytes_moved);
	if (status != ENGINE_NO_MEMORY || tier != TIER_GPU)
		return engine_ok(stream->engine, status);

	/* Other programs have the card's memory. */
	cache_lock();
	retry_at = cache.ticks + RESIDENCE_NS;
	shared = share_copy(TIER_MAPPED, source, lease);
	cache_unlock();
	return shared || engine_ok(stream->engine,
							   lease_from(TIER_MAPPED, stream, segment, source, since, lease, bytes_moved));
}

void
cache_end_lease(const Lease *lease)
{
	SegmentColumn *source = lease->source;

	if (lease->column == source->copies[lease->tier].column)
		source->copies[lease->tier].users--;
	else if (--source->replaced.users == 0)
		cache_free_copy(&source->replaced, lease->tier);
}

/* A large table has thousands.  Under one lock, the processor fetches many of their columns at once. */
void
cache_return(const DeviceStream *stream, Lease *leases, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (!leases[i].source)
			drop_own_copy(stream, &leases[i]);
	cache_lock();
	for (uint32_t i = 0; i < count; i++)
		if (leases[i].source)
			cache_end_lease(&leases[i]);
	cache_unlock();
}

/*
 * The key's columns must stay pinned until the result is let go.  What is mapped is built again
 * once a GPU has room.
 */
CachedIndex *
cache_recall(const IndexKey *key, uint64_t since)
{
	CachedIndex *cached;

	cache_lock();
	cached = index_find(key);
	if (cached)
	{
		cached->users++;
		cached->last_used = cache.ticks;
	}
	if (cached && cached->tier == TIER_MAPPED && cached->users == 1 &&
		choose_tier(key->device, cached->bytes, 0, true, since) == TIER_GPU)
	{
		cache_drop_index(cached);
		cached = NULL;
	}
	cache_unlock();
	return cached;
}

/* Where it would be kept.  Its earlier versions go first. */
EnginePlace
cache_place(const IndexKey *key, size_t bytes, uint64_t since)
{
	MemoryTier tier;

	cache_lock();
	for (CachedIndex *old; (old = index_outdated_by(key)) != NULL;)
		cache_drop_index(old);
	tier = choose_tier(key->device, bytes, 0, false, since);
	if ((tier == TIER_CPU && !has_room(DEVICE_CPU, bytes, since)) ||
		(tier == TIER_MAPPED && bytes < LEAST_MAPPED_BYTES))
		tier = NO_TIER;
	cache_unlock();
	return tier == NO_TIER ? ENGINE_IN_WORK : place_of(tier, key->device);
}

/* Takes the object, unless there is no room and the result is NULL. */
CachedIndex *
cache_remember(const IndexKey *key, EngineIndex *object, size_t bytes, EnginePlace place, uint64_t since)
{
	MemoryTier tier = place == ENGINE_ON_HOST ? TIER_MAPPED : (MemoryTier) key->device;
	CachedIndex *cached = NULL;

	cache_lock();
	if (cache_make_room(tier_budget(tier), bytes, evictable_before(tier, since)))
	{
		cached = index_add(key, object, tier, bytes, cache.ticks);
		if (!cached)
			cache.used[tier_budget(tier)] -= bytes;
	}
	cache.gpu_objects += cached && key->device == DEVICE_CUDA;
	cache_unlock();
	return cached;
}

void
cache_let_go(CachedIndex *cached)
{
	cache_lock();
	cached->users--;
	cache_unlock();
}

/* While nothing runs on the GPU.  False if a column that is no longer listed still has a copy. */
bool
cache_vacate_gpu(void)
{
	cache_lock();
	readings_end(NULL);
	for (CachedIndex *cached; (cached = index_of_device(DEVICE_CUDA)) != NULL;)
		cache_drop_index(cached);
	foreach_segment()
	{
		for (int i = -1; i < segment->ncolumns; i++)
		{
			cache_drop_copy(listed_column(segment, i), TIER_GPU);
			cache_drop_copy(listed_column(segment, i), TIER_MAPPED);
		}
	}
	cache_unlock();
	return cache.gpu_objects == 0;
}
