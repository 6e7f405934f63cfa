/*
 * fallback.c
 *		Runs a device plan's stock nodes, when the device has declined or failed.
 *
 * They are started only then.  Nothing else is started twice, as a second instance
 * would share an initplan's or a work table's state with the first: an input that
 * PostgreSQL executes is rescanned, and a replay node passes its rows on.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"

#include "executor/node.h"

typedef struct ReplayState
{
	CustomScanState css;
	PlanState *input;
} ReplayState;

/* The device plan whose stock nodes are being started. */
static const Run *starting;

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
rescan_replay(CustomScanState *node)
{
	ExecReScan(((ReplayState *) node)->input);
}

static void
begin_replay(CustomScanState *node, EState *estate, int eflags)
{
	int input = intVal(linitial(((CustomScan *) node->ss.ps.plan)->custom_private));

	((ReplayState *) node)->input = starting->inputs[input]->plan;
	rescan_replay(node);
}

static TupleTableSlot *
exec_replay(CustomScanState *node)
{
	return pass_row_on(((ReplayState *) node)->input, node->ss.ps.ps_ResultTupleSlot);
}

/* The input is the Gpu node's child, and ends with it. */
static void
end_replay(CustomScanState *node)
{
}

static const CustomExecMethods replay_methods = {.CustomName = "GpuReplay",
												 .BeginCustomScan = begin_replay,
												 .ExecCustomScan = exec_replay,
												 .EndCustomScan = end_replay,
												 .ReScanCustomScan = rescan_replay};

static Node *
create_replay(CustomScan *plan)
{
	ReplayState *state = (ReplayState *) newNode(sizeof(ReplayState), T_CustomScanState);

	state->css.methods = &replay_methods;
	return (Node *) state;
}

static const CustomScanMethods replay_plan_methods = {"GpuReplay", create_replay};

/* The target list of a node that returns its outer child's rows as they are. */
List *
pass_through_targets(const Plan *child)
{
	List *targets = NIL;
	ListCell *cell;

	foreach(cell, child->targetlist)
	{
		TargetEntry *target = flatCopyTargetEntry(lfirst(cell));

		target->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, target);
		targets = lappend(targets, target);
	}
	return targets;
}

/* The input's plan is its child only so that EXPLAIN can name the columns. */
Plan *
make_replay(Plan *input_plan, int input)
{
	CustomScan *node = makeNode(CustomScan);
	Plan *plan = &node->scan.plan;

	*plan = (Plan){.type = T_CustomScan,
				   .targetlist = pass_through_targets(input_plan),
				   .plan_rows = input_plan->plan_rows,
				   .plan_width = input_plan->plan_width,
				   .lefttree = input_plan,
				   .extParam = input_plan->extParam,
				   .allParam = input_plan->allParam};
	node->custom_private = list_make1(makeInteger(input));
	node->methods = &replay_plan_methods;
	return plan;
}

PlanState *
start_fallback(const Run *run, int eflags)
{
	starting = run;
	return ExecInitNode(run->spec->stock, run->estate, eflags);
}

static void
change_all_params(PlanState *node)
{
	if (!node)
		return;
	UpdateChangedParamSet(node, node->plan->allParam);
	change_all_params(outerPlanState(node));
	change_all_params(innerPlanState(node));
	if (IsA(node, SubqueryScanState))
		change_all_params(((SubqueryScanState *) node)->subplan);
	for (int i = 0; IsA(node, AppendState) && i < ((AppendState *) node)->as_nplans; i++)
		change_all_params(((AppendState *) node)->appendplans[i]);
}

/* These nodes have no initplans to tell them which parameters have changed. */
void
rescan_fallback(PlanState *stock, bool changed)
{
	if (changed)
		change_all_params(stock);
	ExecReScan(stock);
}
