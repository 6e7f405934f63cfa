/*
 * table.h
 *		The segments that serve one reading of a table.
 */
#ifndef GPUEXT_SERVICE_TABLE_H
#define GPUEXT_SERVICE_TABLE_H

#include "service/cache.h"

typedef struct Range
{
	RangeVisibility seen;
	RangeAnswer answer;
	Layer layers[LAYER_COUNT];
	bool in_doubt[LAYER_COUNT];
	BlockSet fresh;			 /* blocks that were loaded for this reading */
	bool given[LAYER_COUNT]; /* to a pipeline */
} Range;

typedef struct Table
{
	RelationKey relation;
	ColumnKey keys[ENGINE_MAX_COLUMNS];
	EngineProgram program;
	LoadPolicy policy;
	bool strict;
	uint64_t position;
	uint32_t nblocks;
	Range *ranges;
	uint32_t nranges;
	bool merges; /* so much has changed that patches go into their bases */
	Pin loading;
} Table;

/* Sets reply->complete, or else answers for each range. */
extern bool table_open(Table *table, const OpenRequest *request, void *output, Reply *reply);

/* Takes VERIFY, RESOLVE, LOAD, COMMIT and REPIN. */
extern bool table_serve(Table *table, RequestKind kind, const void *body, void *output, Reply *reply);
extern bool table_piece(const Table *table, uint32_t index, LayerKind kind, uint32_t first_block,
						uint32_t end_block, EnginePiece *piece, Reply *reply);
extern void table_close(Table *table);

/* table_load.c */
extern void table_choose_loads(Table *table);
extern bool table_load(Table *table, const void *body);
extern bool table_commit(Table *table, const CommitRequest *request, Reply *reply);

static inline BlockSet
range_served(const Range *range)
{
	return block_set_union(range->layers[LAYER_BASE].served, &range->layers[LAYER_PATCH].served);
}

/* Of blocks that the reading has found unwritten, or has loaded. */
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

#endif /* GPUEXT_SERVICE_TABLE_H */
