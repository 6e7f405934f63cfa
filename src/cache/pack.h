/*
 * pack.h
 *		Packs rows into a batch of columns.
 */
#ifndef GPUEXT_PACK_H
#define GPUEXT_PACK_H

#include "nodes/execnodes.h"

#include "cache/elements.h"
#include "cache/heap.h"
#include "expr/program.h"

typedef struct BatchBuilder BatchBuilder;

extern BatchBuilder *builder_create(TupleDesc row_type, const Program *program, EState *estate,
									bool is_table);
extern bool builder_has_room(const BatchBuilder *builder, uint32 max_rows);
extern bool builder_add_slot(BatchBuilder *builder, TupleTableSlot *slot, uint64 row_id);
extern NullableDatum builder_add_elements(BatchBuilder *builder, Elements *source, uint32 max_rows,
										  uint64 row_id);
extern bool builder_add_lines(BatchBuilder *builder, const HeapReader *reader, int *next, uint32 max_rows);
extern bool builder_has_long_input(BatchBuilder *builder, const HeapReader *reader, size_t most_bytes);
extern void builder_set_streaming(BatchBuilder *builder, bool is_streaming);
extern void builder_release(BatchBuilder *builder);
extern uint32 builder_rows(const BatchBuilder *builder);
extern size_t builder_write(BatchBuilder *builder, BlockNumber end_block, void *slot);

#endif /* GPUEXT_PACK_H */
