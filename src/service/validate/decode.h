/*
 * decode.h
 *		Checks what a backend sent before a device sees it.
 */
#ifndef GPUEXT_DECODE_H
#define GPUEXT_DECODE_H

#include "service/common/service.h"

/* The columns of a table or a batch. */
typedef struct RowType
{
	const uint8_t *types; /* an EngineType for each */
	uint16_t ncolumns;
	bool utf8;
} RowType;

/* A Batch as pointers into its slot.  Only its row type's columns are set. */
typedef struct BatchData
{
	uint32_t end_block;
	double growth; /* how many times its rows so far a range is likely to get, or 0 */
	EngineColumnData row_ids;
	EngineColumnData columns[ENGINE_MAX_COLUMNS];
} BatchData;

static inline bool
is_value(const EngineProgram *program, int node)
{
	return node < program->nnodes && program->nodes[node].op != ENGINE_OP_FILTER;
}

extern bool types_are_sound(const uint8_t *types, int count);

/* The caller checks the types of the program's columns. */
extern bool check_program(const EngineProgram *program, const EngineBindings *bindings);
extern bool decode_values(const EngineProgram *program, int node, uint32_t asked, const Answer *answer,
						  EngineBindings *values, void **memory);
extern bool decode_batch(const RowType *row_type, const void *slot, BatchData *data);

/* These copy what they decode out of the slot.  The caller frees *memory, also after a failure. */
extern bool decode_bindings(const EngineOperator *op, const Answer *answer, EngineBindings *bindings,
							void **memory);
extern bool decode_plan(const PlanRequest *request, EnginePlan *plan, void **memory); /* in decode_plan.c */

#endif /* GPUEXT_DECODE_H */
