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
	Pin pin;
	Pin old;	   /* while the range is loaded again */
	BlockSet kept; /* the blocks that the old segment gives to the new one */
	bool given;	   /* to a pipeline */
	bool loaded_here;
	bool unstored; /* the cache had no room for what was loaded */
} Range;

typedef struct Table
{
	RelationKey relation;
	ColumnKey keys[ENGINE_MAX_COLUMNS];
	EngineProgram program;
	uint32_t nblocks;
	Range *ranges;
	uint32_t nranges;
	Pin loading;
} Table;

/* Sets reply->complete, or else answers for each range. */
extern bool table_open(Table *table, const OpenRequest *request, void *output, Reply *reply);

/* Takes VERIFY, LOAD and COMMIT. */
extern bool table_serve(Table *table, RequestKind kind, const void *body, void *output, Reply *reply);
extern bool table_piece(const Table *table, uint32_t index, uint32_t first_block, uint32_t end_block,
						EnginePiece *piece, Reply *reply);
extern void table_close(Table *table);

#endif /* GPUEXT_SERVICE_TABLE_H */
