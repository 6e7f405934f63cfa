/*
 * cache.h
 *		The column cache: segments in host memory, and copies on the devices.
 */
#ifndef GPUEXT_CACHE_H
#define GPUEXT_CACHE_H

#include "service/cache/cached_index.h"

/* A run's use of one column on one device. */
typedef struct Lease
{
	SegmentColumn *source; /* NULL if there was no room, and the copy is the run's own */
	MemoryTier tier;
	EngineColumn *column;
	Charge own; /* for a copy of the run's own in host memory */
	size_t own_on_gpu;
} Lease;

/* A segment to look for. */
typedef struct Wanted
{
	const RelationKey *relation;
	uint32_t range;
	LayerKind layer;
	const ColumnKey *keys;
	const uint32_t *hashes;	 /* of those */
	const RowType *row_type; /* whose columns they name */
	bool in_passing;		 /* this does not count as a use */
} Wanted;

/* A range that has a segment. */
typedef struct CachedRange
{
	RelationKey relation;
	uint32_t range;
	FileSpot spot;
} CachedRange;

extern uint64_t cache_tick(void);
extern bool cache_pin(const Wanted *wanted, Pin *pin, Proof *proof);
extern void cache_confirm(const Pin *pin, const Proof *proof);
extern bool cache_publish(Pin *pin);
extern void cache_unpin(Pin *pin);

extern void cache_note_search(uint32_t hash);
extern bool cache_lease(const DeviceStream *stream, const Segment *segment, SegmentColumn *source,
						uint64_t since, Lease *lease, uint64_t *bytes_moved);
extern void cache_return(const DeviceStream *stream, Lease *leases, uint32_t count);
extern bool cache_vacate_gpu(void);

extern CachedIndex *cache_recall(const IndexKey *key, uint64_t since);
extern EnginePlace cache_place(const IndexKey *key, size_t bytes, uint64_t since);
extern CachedIndex *cache_remember(const IndexKey *key, EngineIndex *object, size_t bytes, EnginePlace place,
								   uint64_t since);
extern void cache_let_go(CachedIndex *cached);

extern uint32_t cache_evict(uint32_t database, uint32_t relation);
extern CachedRange *cache_ranges(uint32_t *count);
extern void cache_drop_range(const CachedRange *range);
extern uint32_t cache_list(uint32_t database, CacheEntry *entries, uint32_t capacity);

#endif /* GPUEXT_CACHE_H */
