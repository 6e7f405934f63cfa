/*
 * table.h
 *		The segments that serve one reading of a table.
 */
#ifndef GPUEXT_SERVICE_TABLE_H
#define GPUEXT_SERVICE_TABLE_H

#include "service/cache/ranges.h"

static inline uint32_t
live_rows(const EnginePiece *piece)
{
	return piece->end_row - piece->first_row - piece->dead_rows;
}

extern bool table_begin(Table *table, const OpenRequest *request);

/* Sets reply->complete, or else answers for each range. */
extern bool table_open(Table *table, RangeLists *lists, Reply *reply);

/* Takes VERIFY, RESOLVE, LOAD, COMMIT and REPIN. */
extern bool table_serve(Table *table, RequestKind kind, const void *body, RangeLists *lists, Reply *reply);
extern bool table_piece(const Table *table, uint32_t index, LayerKind kind, uint32_t first_block,
						uint32_t end_block, EnginePiece *piece, uint32_t *fresh_rows);
extern void count_piece(const EnginePiece *piece, uint32_t fresh_rows, Reply *reply);
extern uint32_t table_missing_blocks(const Table *table);
extern void table_close(Table *table);

#endif /* GPUEXT_SERVICE_TABLE_H */
