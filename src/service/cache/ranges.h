/*
 * ranges.h
 *		What one reading of a table has of each range of its blocks.
 */
#ifndef GPUEXT_SERVICE_RANGES_H
#define GPUEXT_SERVICE_RANGES_H

#include "service/cache/cache.h"

typedef struct Range
{
	RangeVisibility seen;
	RangeAnswer answer;
	Layer layers[LAYER_COUNT];
	bool in_doubt[LAYER_COUNT];
	BlockSet fresh;			 /* blocks that were loaded for this reading */
	bool given[LAYER_COUNT]; /* to a device plan */
} Range;

typedef struct Table
{
	RelationKey relation;
	RowType row_type;
	ColumnKey *keys; /* one block has these, their hashes and the types */
	uint32_t *hashes;
	LoadPolicy policy;
	bool strict;
	uint64_t position;
	uint32_t nblocks;
	Range *ranges;
	uint32_t nranges;
	bool merges; /* so much has changed that patches go into their bases */
	Pin loading;
	uint64_t rows_read; /* by a device plan */

	/* A reading that no query depends on drops the rows that there is no memory for. */
	bool only_loads;
	uint64_t rows_dropped; /* of the range that is being loaded */
} Table;

static inline BlockSet
range_served(const Range *range)
{
	return block_set_union(range->layers[LAYER_BASE].served, &range->layers[LAYER_PATCH].served);
}

/* The proof for blocks that the reading has found unwritten, or has loaded. */
static inline Proof
range_proof(const Table *table, const Range *range, const BlockSet *blocks)
{
	return (Proof){
		*blocks, table->position, {range->seen.map_lsn, block_set_common(*blocks, &range->seen.all_visible)}};
}

/* The cache had no room for it, and it is the reading's own. */
static inline bool
layer_is_unstored(const Layer *layer)
{
	return layer->pin.segment && !layer->pin.segment->charged;
}

static inline void
layer_drop(Layer *layer)
{
	cache_unpin(&layer->pin);
	*layer = (Layer){0};
}

#endif /* GPUEXT_SERVICE_RANGES_H */
