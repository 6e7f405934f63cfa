/*
 * compute.h
 *		Computes the columns that are expressions, for the row in a slot.
 */
#ifndef GPUEXT_COMPUTE_H
#define GPUEXT_COMPUTE_H

#include "nodes/execnodes.h"

#include "cache/watchdog.h"

typedef struct ComputedColumn
{
	Expr *expr;
	ExprState *state;
	ExprContext *context; /* its scan tuple is the row */
	List *inputs;		  /* the attributes that can be toasted */
	List *text_inputs;	  /* those of them that could make a harmless expression raise an error */
	bool is_tested_only;  /* see Program */

	/* Unless this is NULL, the caller computes it within attempt() and this watchdog. */
	MemoryContext state_context;
	Watchdog *watchdog;
	int overruns;
	int failures;	 /* in the page at hand */
	bool has_failed; /* for the row at hand */
} ComputedColumn;

extern ComputedColumn *computed_create(Expr *expr, ExprContext *context, Watchdog *watchdog,
									   bool is_tested_only);
extern bool computed_value(ComputedColumn *column, bool is_streaming, NullableDatum *result);
extern void computed_note_failure(ComputedColumn *column);
extern void computed_give_up(ComputedColumn *column);

#endif /* GPUEXT_COMPUTE_H */
