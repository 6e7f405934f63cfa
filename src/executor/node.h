/*
 * node.h
 *		The state of the nodes of a device plan.
 */
#ifndef GPUEXT_NODE_H
#define GPUEXT_NODE_H

#include "executor/executor.h"

#include "executor/run.h"

typedef enum GpuNodePhase
{
	PHASE_START,
	PHASE_DEVICE,
	PHASE_STOCK,
	PHASE_END
} GpuNodePhase;

typedef struct RowMaker
{
	RecordReader *reader;
	ProjectionInfo *projection; /* NULL if the reader makes the result itself */
} RowMaker;

typedef struct GpuNodeState
{
	CustomScanState css;
	const GpuNode *gpu_node;
	struct GpuNodeState *top;
	List *relations; /* of a scan */
	List *gpu_nodes; /* the children that are in the device plan */

	/* The rest is the top's alone. */
	const DevicePlanSpec *spec;
	Compiled *compiled;
	Run *run; /* NULL if the plan is only explained */
	int eflags;
	RowMaker quick;
	RowMaker thorough; /* for a record with a computed value that is undecided */

	GpuNodePhase phase;
	uint64 position; /* rows up to the last one returned; past the end, one more than there are */
	uint64 mark;
	bool has_run;
	PlanState *stock;
	const char *fallback;
} GpuNodeState;

/* That of the next row, going forward. */
static inline bool
has_record_at_hand(const GpuNodeState *top)
{
	return top->phase == PHASE_DEVICE && top->position - top->run->first < top->run->end - top->run->first;
}

/* Frees what the last row used, and says how to make this one, whose record is at hand. */
static inline const RowMaker *
begin_row(const GpuNodeState *top, uint64 row)
{
	ExprContext *context = top->css.ss.ps.ps_ExprContext;
	const Compiled *compiled = top->compiled;

	if (!context->ecxt_per_tuple_memory->isReset)
		ResetExprContext(context);
	if (compiled->undecided_bits)
	{
		const uint64 *record = record_at(&compiled->result, top->run->records, row - top->run->first);

		for (uint32 i = 0; i < engine_state_words(compiled->result.nfields); i++)
			if (record[i] & compiled->undecided_bits[i])
				return &top->thorough;
	}
	return &top->quick;
}

/* node.c */
extern bool gives_clusters(const PlanState *node);

/* fallback.c */
extern PlanState *start_fallback(const Run *run, int eflags);
extern void rescan_fallback(const Run *run, PlanState *stock, Bitmapset *changed);
extern TupleTableSlot *pass_row_on(PlanState *source, TupleTableSlot *result);

/* printer.c */
extern void note_device_plan_begun(const GpuNodeState *top);

/* repeat.c */
extern void raise_plan_lost(const GpuNodeState *top) __attribute__((noreturn));

/* node_explain.c */
extern void gpu_node_explain(CustomScanState *node, List *ancestors, ExplainState *es);
extern void gpu_node_count_run(GpuNodeState *state, const PlanCounters *counters);

#endif /* GPUEXT_NODE_H */
