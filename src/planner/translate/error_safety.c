/*
 * error_safety.c
 *		Whether a pipeline may work on rows that its consumer might never ask for.
 *
 * Under a LIMIT or an EXISTS, core stops at the last row that is wanted.  A device
 * works a chunk at a time, so it could meet an error, or a costly function, that
 * core would not have.  It may go ahead only with expressions known to be neither.
 */
#include "postgres.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "planner/translate/error_safety.h"

static bool
plan_cannot_raise(const Plan *plan)
{
	ListCell *cell;

	if (!cannot_raise(plan->targetlist) || !cannot_raise(plan->qual))
		return false;
	if (reads_all_first(plan) || IsA(plan, FunctionScan) || IsA(plan, WorkTableScan) || IsA(plan, SeqScan) ||
		IsA(plan, IndexScan) || IsA(plan, IndexOnlyScan) || IsA(plan, BitmapHeapScan))
		return true;
	foreach(cell, other_children(plan))
		if (!plan_cannot_raise(lfirst(cell)))
			return false;
	return other_children(plan) != NIL;
}

/* "params" are the outer columns of the loops that the plan is within. */
static bool
skips_errors(const Plan *plan, Demand demand, const Bitmapset *params)
{
	Bitmapset *within = bms_copy(params);
	ListCell *cell;

	/* A distance to an outer row is a condition of the join in any plan, and gets the same pairs. */
	foreach(cell, demand.partial && !plan->lefttree ? plan->qual : NIL)
		if (!cannot_raise(lfirst(cell)) && !(bms_overlap(executor_params(lfirst(cell)), params) &&
											 find_distances(list_make1(lfirst(cell)), false) != NIL))
			return true;
	foreach(cell, IsA(plan, NestLoop) ? ((const NestLoop *) plan)->nestParams : NIL)
		within = bms_add_member(within, lfirst_node(NestLoopParam, cell)->paramno);
	foreach(cell, all_children(plan))
		if (lfirst(cell) && skips_errors(lfirst(cell), child_demand(plan, lfirst(cell), &demand), within))
			return true;
	return false;
}

/* Does the plan spare some rows of a table a condition that could raise an error?  Another plan might not. */
bool
plan_may_skip_errors(const Plan *plan, Demand demand)
{
	return skips_errors(plan, demand, NULL);
}

/* The steps whose rows a step takes.  Those of a scan are the projections that its input stores. */
static List *
steps_below(const PipelineSpec *spec, const StepSpec *step)
{
	if (step->kind == ENGINE_OPERATOR_SCAN)
		return spec->inputs[step->source].projections;
	return step->kind == ENGINE_OPERATOR_JOIN ? list_make2_int(step->source, step->right)
											  : list_make1_int(step->source);
}

/* The node that PostgreSQL executes for a scan, or NULL. */
static const Plan *
scanned_plan(const Chain *chain, const StepSpec *step)
{
	const Choice *choice = step->kind == ENGINE_OPERATOR_SCAN ? chain->inputs[step->source].choice : NULL;

	return choice ? choice->stock : NULL;
}

/* What PostgreSQL may have to evaluate for a step, besides its quals. */
static List *
other_host_exprs(const Chain *chain, const StepSpec *step)
{
	if (step->kind == ENGINE_OPERATOR_SCAN)
		return list_make1(chain->spec.inputs[step->source].array);
	return step->key_quals;
}

/* Notes whether a new step, or any below it, may raise an error.  This looks into the nodes that are inputs.
 */
StepRisk
assess_step(const Chain *chain, const StepSpec *step)
{
	const Plan *plan = scanned_plan(chain, step);
	StepRisk risk = {plan ? subtree_may_raise(chain->rewriting->stock, plan)
						  : !cannot_raise(list_make2(step->quals, other_host_exprs(chain, step))),
					 plan != NULL};
	ListCell *cell;

	foreach(cell, steps_below(&chain->spec, step))
	{
		risk.may_raise |= chain->risks[lfirst_int(cell)].may_raise;
		risk.runs_node |= chain->risks[lfirst_int(cell)].runs_node;
	}
	return risk;
}

bool
left_side_may_raise(const Chain *chain, const StepSpec *join)
{
	return chain->risks[join->source].may_raise || !cannot_raise(join->keys);
}

/* Settles which side of a join the device reads first. */
void
order_join_sides(const Chain *chain, StepSpec *join)
{
	join->harmless = !chain->risks[join->right].may_raise && !chain->risks[join->right].runs_node;
	join->right_first = join->harmless && !join->stock_reads_left && left_side_may_raise(chain, join);
}

/*
 * A loop reads its inner side only as far as it needs to.  To read all of it first, a step
 * that could raise an error must leave the whole chain to core if it cannot decide a row.
 */
bool
read_whole_safely(Chain *chain, int top)
{
	StepSpec *step = &chain->spec.steps[top];
	Program *program = step_program(&chain->spec, step->nullable);
	ListCell *cell;

	if (scanned_plan(chain, step))
		return plan_cannot_raise(scanned_plan(chain, step));
	program_add_quals(program, step->quals);
	step->declines = !cannot_raise(step->quals);

	/* Declining would tell that some hidden row has passed the quals before the policy. */
	if (step->declines && (chain->rewriting->hides_rows || host_quals(step, program) != NIL ||
						   executor_params((Expr *) step->quals)))
		return false;
	foreach(cell, steps_below(&chain->spec, step))
		if (!read_whole_safely(chain, lfirst_int(cell)))
			return false;
	return cannot_raise(other_host_exprs(chain, step));
}

/*
 * A sort or a grouping reads all rows, in PostgreSQL too.  "at_run_time", fuzzy joins can still
 * turn cautious.
 */
bool
may_read_ahead(const Chain *chain, bool at_run_time)
{
	const PipelineSpec *spec = &chain->spec;
	const StepSpec *step = &spec->steps[spec->nsteps - 1];
	const Choice *leftmost;

	if (step->kind == ENGINE_OPERATOR_SORT || step->kind == ENGINE_OPERATOR_GROUP)
		return true;
	if (step->kind == ENGINE_OPERATOR_FILTER && spec->steps[step->source].kind == ENGINE_OPERATOR_GROUP)
		return cannot_raise(step->quals);
	while (step->kind != ENGINE_OPERATOR_SCAN)
		step = &spec->steps[step->source];
	if (spec->inputs[step->source].kind == INPUT_STORED && chain->risks[step - spec->steps].may_raise)
		return false;
	leftmost = chain->inputs[step->source].choice;

	for (step = spec->steps; step < spec->steps + spec->nsteps; step++)
		if (!((at_run_time ? step->may_be_cautious : step->fuzzy.cautious) || cannot_raise(step->quals)) ||
			!cannot_raise(step->key_quals))
			return false;
	return !leftmost || plan_cannot_raise(leftmost->stock);
}
