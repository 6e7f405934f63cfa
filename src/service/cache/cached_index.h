/*
 * cached_index.h
 *		Hash tables and ranks that a device built from cached columns.
 */
#ifndef GPUEXT_CACHED_INDEX_H
#define GPUEXT_CACHED_INDEX_H

#include "service/cache/segment.h"

typedef struct IndexKey
{
	DeviceKind device;
	RelationKey relation;
	EngineIndexKind kind;
	uint32_t variant;
	uint32_t width; /* columns of each segment */
	uint32_t count;
	SegmentColumn **columns; /* segment by segment */
} IndexKey;

typedef struct CachedIndex
{
	IndexKey key;
	EngineIndex *object;
	MemoryTier tier;
	size_t bytes;
	int users;
	uint64_t last_used;
	struct CachedIndex *next;
} CachedIndex;

/* All of these need the cache's lock. */
extern CachedIndex *index_add(const IndexKey *key, EngineIndex *object, MemoryTier tier, size_t bytes,
							  uint64_t tick);
extern void index_free(CachedIndex *cached); /* but not its object */
extern CachedIndex *index_find(const IndexKey *key);
extern CachedIndex *index_using(const SegmentColumn *column);
extern CachedIndex *index_outdated_by(const IndexKey *key);
extern CachedIndex *index_of_device(DeviceKind device);
extern CachedIndex *index_oldest(DeviceKind budget, uint64_t before);
extern size_t index_bytes(const SegmentColumn *column, DeviceKind budget);

#endif /* GPUEXT_CACHED_INDEX_H */
