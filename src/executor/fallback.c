/*
 * fallback.c
 *		Runs the stock plan's own nodes, when the device has declined or failed.
 *
 * They are started only then, with their workers, their indexes and their LIMIT.  Some may be running
 * already as the device plan's inputs, and their initplans always are.  A second instance shares the
 * state of an initplan or a work table with the first, which must not make it start over.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "executor/node.h"

/* Returns a node's next row in a virtual slot, which is what the nodes above a CustomScan expect. */
TupleTableSlot *
pass_row_on(PlanState *source, TupleTableSlot *result)
{
	int count = ExecClearTuple(result)->tts_tupleDescriptor->natts;
	TupleTableSlot *row = ExecProcNode(source);

	if (TupIsNull(row))
		return NULL;
	slot_getallattrs(row);
	memcpy(result->tts_values, row->tts_values, count * sizeof(Datum));
	memcpy(result->tts_isnull, row->tts_isnull, count * sizeof(bool));
	return ExecStoreVirtualTuple(result);
}

static void
pass_bound_on(const Run *run, PlanState *stock)
{
	uint64 wanted = run->spec->is_bounded ? run_rows_wanted(run) : 0;

	ExecSetTupleBound(wanted > 0 ? (int64) wanted : -1, stock);
}

PlanState *
start_fallback(const Run *run, int eflags)
{
	EState *estate = run->estate;
	int count = list_length(estate->es_plannedstmt->paramExecTypes);
	void **pending = palloc(count * sizeof(void *));
	PlanState *stock;

	/* This ends their workers, and rewinds a work table. */
	for (int i = 0; i < run->spec->ninputs; i++)
		if (run->inputs[i] && run->inputs[i]->plan)
			ExecReScan(run->inputs[i]->plan);

	/* Starting an initplan again would mark its value as unknown. */
	for (int i = 0; i < count; i++)
		pending[i] = estate->es_param_exec_vals[i].execPlan;

	/* A CTE that has rows refuses a new reader with any flag that its first, in a subplan, lacked. */
	stock = ExecInitNode(run->spec->stock, estate, eflags & ~EXEC_FLAG_SKIP_TRIGGERS);
	for (int i = 0; i < count; i++)
		estate->es_param_exec_vals[i].execPlan = pending[i];
	pfree(pending);

	pass_bound_on(run, stock);
	return stock;
}

void
rescan_fallback(const Run *run, PlanState *stock, Bitmapset *changed)
{
	if (changed)
		UpdateChangedParamSet(stock, changed);
	pass_bound_on(run, stock);
	ExecReScan(stock);
}
