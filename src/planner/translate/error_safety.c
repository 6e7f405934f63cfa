/*
 * error_safety.c
 *		Whether a device plan may work on rows that its consumer might never ask for.
 *
 * Under a LIMIT or an EXISTS, PostgreSQL stops at the last row that is wanted.  A device
 * works a chunk at a time, so it could meet an error, or a costly function, that
 * PostgreSQL would not have.  It may go ahead only with expressions known to be neither.
 */
#include "postgres.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "executor/guard.h"
#include "planner/translate/error_safety.h"
#include "planner/translate/translate.h"

/* A side with so many rows by its estimate may well have none. */
#define FEW_ROWS 100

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

/* The operators whose rows an operator takes.  Those of a scan are the projections that its input stores. */
static List *
operators_below(const DevicePlanSpec *spec, const OperatorSpec *op)
{
	if (op->kind == ENGINE_OPERATOR_SCAN)
		return spec->inputs[op->source].projections;
	return op->kind == ENGINE_OPERATOR_JOIN ? list_make2_int(op->source, op->right)
											: list_make1_int(op->source);
}

/* The node that PostgreSQL executes for a scan, or NULL. */
static const Plan *
scanned_plan(const PlanBuilder *builder, const OperatorSpec *op)
{
	const Choice *choice = op->kind == ENGINE_OPERATOR_SCAN ? builder->inputs[op->source].choice : NULL;

	return choice ? choice->stock : NULL;
}

/* What PostgreSQL may have to evaluate for an operator, besides its quals. */
static List *
other_host_exprs(const PlanBuilder *builder, const OperatorSpec *op)
{
	if (op->kind == ENGINE_OPERATOR_SCAN)
		return list_make1(builder->spec.inputs[op->source].array);
	return op->key_quals;
}

/* Notes whether a new operator, or any below it, may raise an error.  This looks into the nodes that are
 * inputs.
 */
OperatorRisk
assess_operator(const PlanBuilder *builder, const OperatorSpec *op)
{
	const Plan *plan = scanned_plan(builder, op);
	OperatorRisk risk = {plan ? subtree_may_raise(builder->rewriting->stock, plan)
							  : !cannot_raise(list_make2(op->quals, other_host_exprs(builder, op))),
						 plan != NULL};
	ListCell *cell;

	foreach(cell, operators_below(&builder->spec, op))
	{
		risk.may_raise |= builder->risks[lfirst_int(cell)].may_raise;
		risk.runs_node |= builder->risks[lfirst_int(cell)].runs_node;
	}
	return risk;
}

bool
left_side_may_raise(const PlanBuilder *builder, const OperatorSpec *join)
{
	return builder->risks[join->source].may_raise || !cannot_raise(join->keys);
}

/* True if an operator's first row waits for a breaker. */
static bool
starts_late(const DevicePlanSpec *spec, const OperatorSpec *op)
{
	while (op->kind != ENGINE_OPERATOR_SCAN && !engine_operator_is(op->kind, ENGINE_BREAKER))
		op = &spec->operators[op->source];
	return op->kind != ENGINE_OPERATOR_SCAN || spec->inputs[op->source].kind == INPUT_STORED;
}

/* Settles which side of a join the device reads first.  If that is empty, the other is spared. */
void
order_join_sides(const PlanBuilder *builder, OperatorSpec *join)
{
	join->harmless = !builder->risks[join->right].may_raise && !builder->risks[join->right].runs_node;
	join->right_first =
		join->harmless && (left_side_may_raise(builder, join)
							   ? !join->stock_reads_left
							   : builder->rows[join->right] <= FEW_ROWS &&
									 starts_late(&builder->spec, &builder->spec.operators[join->source]));
}

/*
 * A device orders a node's rows in its own way, so other ties may be kept, and raise an error that stock's do
 * not.  A statement that cannot start again is refused for that, unless it has a distance: a match of two
 * tables could then take hours.
 */
void
allow_other_ties(PlanBuilder *builder, const Choice *choice)
{
	if (choice->demand.observers.may_raise_for_ties && !needs_stock_order(builder, choice) &&
		(builder->rewriting->can_restart || !builder->rewriting->has_distance) &&
		order_source(builder->rewriting->observation, choice->stock, &choice->demand) == ORDER_OF_PLAN)
		builder->hazards |= HAZARD_ERROR;
}

/*
 * A loop reads its inner side only as far as it needs to.  To read all of it first, an operator
 * that could raise an error must leave the whole device plan to PostgreSQL if it cannot decide a row.
 */
bool
read_whole_safely(PlanBuilder *builder, int top)
{
	OperatorSpec *op = &builder->spec.operators[top];
	Program *program = operator_program(&builder->spec, op->nullable);
	ListCell *cell;

	if (scanned_plan(builder, op))
		return plan_cannot_raise(scanned_plan(builder, op));
	program_add_quals(program, op->quals);
	op->declines = !cannot_raise(op->quals);

	/* Declining would tell that some hidden row has passed the quals before the policy. */
	if (op->declines && (builder->rewriting->hides_rows || host_quals(op, program) != NIL ||
						 executor_params((Expr *) op->quals)))
		return false;
	foreach(cell, operators_below(&builder->spec, op))
		if (!read_whole_safely(builder, lfirst_int(cell)))
			return false;
	return cannot_raise(other_host_exprs(builder, op));
}

/*
 * A sort or a grouping reads all rows, in PostgreSQL too, unless it sorts the matches of each left row.
 * "at_run_time", fuzzy joins can still turn cautious.
 */
bool
may_read_ahead(const PlanBuilder *builder, bool at_run_time)
{
	const DevicePlanSpec *spec = &builder->spec;
	const OperatorSpec *op = &spec->operators[spec->noperators - 1];
	const Choice *leftmost;

	while (op->kind == ENGINE_OPERATOR_WINDOW || (op->kind == ENGINE_OPERATOR_SORT && op->sort.by_left_row) ||
		   (op->kind == ENGINE_OPERATOR_FILTER && cannot_raise(op->quals)))
		op = &spec->operators[op->source];
	if (op->kind == ENGINE_OPERATOR_SORT || op->kind == ENGINE_OPERATOR_GROUP ||
		(op->kind == ENGINE_OPERATOR_SCAN && builder->inputs[op->source].is_grouped))
		return true;
	while (op->kind != ENGINE_OPERATOR_SCAN)
		op = &spec->operators[op->source];
	if (spec->inputs[op->source].kind == INPUT_STORED && builder->risks[op - spec->operators].may_raise)
		return false;
	leftmost = builder->inputs[op->source].choice;

	for (op = spec->operators; op < spec->operators + spec->noperators; op++)
		if (!((at_run_time ? op->may_be_cautious : op->fuzzy.cautious) || cannot_raise(op->quals)) ||
			!cannot_raise(op->key_quals))
			return false;
	return !leftmost || plan_cannot_raise(leftmost->stock);
}
