/*
 * fuzzy_scan.h
 *		The state of a GpuScan that searches a table and returns its rows in heap order.
 */
#ifndef GPUEXT_FUZZY_SCAN_H
#define GPUEXT_FUZZY_SCAN_H

#include "plan/scan_spec.h"
#include "executor/run.h"

/* A record has the row id, and then each of the program's outputs. */
#define ROW_ID_FIELD 0
#define FIRST_OUTPUT_FIELD 1

/* The plan's quals and targets, rewritten to take the device's distances. */
typedef struct ScanExprs
{
	ExprState **quals;
	bool has_own_quals; /* some are not the device's */
	ProjectionInfo *projection;
	TupleTableSlot *outputs;
	bool needs_row; /* even a row that the device decided must be read from the heap */
} ScanExprs;

typedef enum ScanPhase
{
	PHASE_START,
	PHASE_PRIMING, /* PostgreSQL takes the first rows, so that pending scalars get values */
	PHASE_DEVICE,
	PHASE_STOCK, /* PostgreSQL takes the rest */
	PHASE_END
} ScanPhase;

typedef struct GpuScanState
{
	CustomScanState css;
	GpuScanPlan plan;
	Program *program;
	Binder *binder;
	ScanExprs exprs;
	Run *run; /* NULL if the plan is only explained */
	InputTable *table;

	ScanPhase phase;
	uint64 position;	/* the id of the last row looked at */
	uint64 next_record; /* of the run */
	int pending;		/* scalars, when the device started */
	int primed;			/* rows */
	HeapReader *walker;
	BlockNumber nblocks;
	HeapTupleData tuple;

	/* For pg_stat_user_tables. */
	uint64 rows_walked;
	uint64 rows_read;

	/* For EXPLAIN ANALYZE. */
	uint64 rows_returned; /* by this scan */
	uint64 rows_rechecked;
	const char *fallback;
} GpuScanState;

/* fuzzy_scan_plan.c */
extern Run *make_search_run(GpuScanState *state, bool is_rescanned);

/* fuzzy_scan_rows.c */
extern void prepare_scan_exprs(GpuScanState *state);
extern bool load_outputs(GpuScanState *state, const uint64 *record);
extern TupleTableSlot *make_scan_row(GpuScanState *state, bool is_decided);

/* fuzzy_scan_explain.c */
extern void gpuscan_explain(CustomScanState *node, List *ancestors, ExplainState *es);

#endif /* GPUEXT_FUZZY_SCAN_H */
