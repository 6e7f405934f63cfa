/*
 * bindings.h
 *		Computes a program's scalars, no sooner than PostgreSQL would.
 */
#ifndef GPUEXT_BINDINGS_H
#define GPUEXT_BINDINGS_H

#include "nodes/execnodes.h"

#include "expr/program.h"

typedef struct Binder
{
	const Program *program;
	ExprContext *context;
	ExprState **scalars;
	Bitmapset **scalar_params;
	Bitmapset *column_params;
	ExprState *limit;
	ExprState *offset;
	int stages_done; /* that PostgreSQL has evaluated for some row of this scan */

	bool reads_settings;
	StringInfo remembered; /* the scalars, and then their text */
	uint64 checked_at;	   /* a value of executor_runs */
} Binder;

/* How often this backend has begun to run or to resume a statement. */
extern uint64 executor_runs;

extern Binder *binder_create(const Program *program, Expr *limit, Expr *offset, PlanState *parent);
extern int binder_pending_scalars(const Binder *binder);
extern bool binder_has_params(const Binder *binder, Expr *expr);
extern bool binder_columns_ready(const Binder *binder);
extern uint64 binder_rows_wanted(const Binder *binder);
extern EngineBindings binder_evaluate(Binder *binder);
extern void binder_remember(Binder *binder, const EngineBindings *values);
extern bool binder_is_stale(Binder *binder, bool is_volatile);
extern EngineScalar add_bytes(StringInfo strings, const void *bytes, uint32 size);
extern EngineScalar encode_value(StringInfo strings, const DeviceType *type, Datum value);
extern void free_bindings(EngineBindings *values);

#endif /* GPUEXT_BINDINGS_H */
