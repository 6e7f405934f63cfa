/*
 * spared.c
 *		Keeps out of EXPLAIN the subplans whose work a device plan has taken over.
 *
 * Such a CTE or initplan shows among the device plan's nodes.  PostgreSQL keeps its own for the
 * fallback, and for rows that the device cannot decide, so that is shown only if it has run.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "executor/spared.h"
#include "plan/spec.h"

static ExecutorStart_hook_type next_start_hook;
static ExecutorFinish_hook_type next_finish_hook;

static bool
find_spared(PlanState *node, Bitmapset **ids)
{
	if (is_device_plan_top(node->plan))
		*ids = bms_add_members(*ids, spec_load((const CustomScan *) node->plan)->spared);
	return planstate_tree_walker(node, find_spared, ids);
}

/* The executor ends a subplan without looking at these lists. */
static bool
hide_spared(PlanState *node, Bitmapset *ids)
{
	ListCell *cell;

	foreach(cell, node->initPlan)
	{
		const SubPlanState *initplan = lfirst(cell);
		const Instrumentation *instrument = initplan->planstate->instrument;

		if (bms_is_member(initplan->subplan->plan_id, ids) &&
			!(instrument && (instrument->running || instrument->nloops > 0)))
			node->initPlan = foreach_delete_current(node->initPlan, cell);
	}
	return planstate_tree_walker(node, hide_spared, ids);
}

/* Nothing may be executed after this. */
static void
hide_spared_subplans(const QueryDesc *query)
{
	Bitmapset *ids = NULL;

	if (query->plannedstmt->subplans != NIL)
		find_spared(query->planstate, &ids);
	if (ids)
		hide_spared(query->planstate, ids);
	bms_free(ids);
}

static void
start_statement(QueryDesc *query, int eflags)
{
	(next_start_hook ? next_start_hook : standard_ExecutorStart)(query, eflags);
	if (eflags & EXEC_FLAG_EXPLAIN_ONLY)
		hide_spared_subplans(query);
}

static void
finish_statement(QueryDesc *query)
{
	(next_finish_hook ? next_finish_hook : standard_ExecutorFinish)(query);
	if (query->instrument_options != 0)
		hide_spared_subplans(query);
}

void
spared_install(void)
{
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_statement;
	next_finish_hook = ExecutorFinish_hook;
	ExecutorFinish_hook = finish_statement;
}
