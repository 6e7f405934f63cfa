/*
 * cache_store.h
 *		The cache's lists, its lock and its board.
 */
#ifndef GPUEXT_CACHE_STORE_H
#define GPUEXT_CACHE_STORE_H

#include <string.h>

#include "service/cache/cache.h"

#define BUCKETS 4096

typedef struct CacheState
{
	Segment *buckets[BUCKETS]; /* newest first */
	uint64_t used[DEVICE_COUNT];
	uint64_t ticks;				  /* nanoseconds, and never the same twice */
	_Atomic uint64_t gpu_objects; /* copies and indexes, until they are destroyed */
} CacheState;

extern CacheState cache;

/* Declares "segment" and visits every listed one.  The body may unlist it. */
#define foreach_segment()                                                                                    \
	for (Segment **bucket_ = cache.buckets; bucket_ < cache.buckets + BUCKETS; bucket_++)                    \
		for (Segment *segment = *bucket_, *next_; segment && (next_ = segment->next, true); segment = next_)

extern bool cache_start(void);
extern int cache_board_descriptor(void);
extern Board *cache_board(void);

/* All that follows needs the lock. */
extern void cache_lock(void);
extern void cache_unlock(void);

extern void link_segment(Segment *segment);
extern void unlink_segment(Segment *segment);
extern bool reserve_columns(Segment *segment, int more);
extern void list_column(Segment *segment, SegmentColumn *column);
extern void unlist_column(Segment *segment, SegmentColumn *column);
extern void unlist_segment(Segment *segment);
extern void set_proof(Segment *segment, const Proof *proof);
extern void add_proof(Segment *segment, const Proof *proof);
extern void unpin(Pin *pin);
extern void cache_end_lease(const Lease *lease);

/* Ends the parked readings of a table, or with NULL those of all. */
extern void readings_end(const RelationKey *relation);

extern void cache_add_copy(const Segment *segment, SegmentColumn *column, MemoryTier tier, DeviceCopy copy);
extern void cache_free_copy(DeviceCopy *copy, MemoryTier tier);
extern void cache_drop_copy(SegmentColumn *column, MemoryTier tier);
extern void cache_drop_index(CachedIndex *cached);

static inline Segment **
cache_bucket(const RelationKey *relation, uint32_t range)
{
	return &cache.buckets[(relation->relation * 2654435761U + range) % BUCKETS];
}

static inline bool
segment_is_of(const Segment *segment, const RelationKey *relation, uint32_t range)
{
	return segment->range == range && memcmp(&segment->relation, relation, sizeof(*relation)) == 0;
}

/* A key implies a type and an encoding, but a column that was read as any other would be overrun. */
static inline SegmentColumn *
segment_column(const Segment *segment, const ColumnKey *key, uint32_t hash, EngineType type, bool utf8)
{
	for (const ListedColumn *each = segment->columns; each < segment->columns + segment->ncolumns; each++)
		if (each->hash == hash && each->column->data.type == type && each->column->data.utf8 == utf8 &&
			strcmp(each->column->key.text, key->text) == 0)
			return each->column;
	return NULL;
}

/* The segment's column with the key and type of another segment's. */
static inline SegmentColumn *
column_like(const Segment *segment, const SegmentColumn *other)
{
	return segment_column(segment, &other->key, column_hash(&segment->relation, &other->key),
						  other->data.type, other->data.utf8);
}

/* Column -1 is the row ids. */
static inline SegmentColumn *
listed_column(const Segment *segment, int i)
{
	return i < 0 ? segment->row_ids : segment->columns[i].column;
}

#endif /* GPUEXT_CACHE_STORE_H */
