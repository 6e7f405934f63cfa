/*
 * subquery.c
 *		Adds to a device plan the nodes that only rename, filter or cut their child's rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "planner/translate/translate.h"

/* A Gpu node whose only child is in the device plan.  The caller adds its operators. */
GpuNode
gpu_node_of_kind(const PlanBuilder *builder, GpuNodeKind kind)
{
	return (GpuNode){.kind = kind,
					 .first_op = builder->spec.noperators,
					 .main_op = NO_OPERATOR,
					 .table = NO_INPUT,
					 .outer = NO_INPUT,
					 .inner = NO_INPUT};
}

/* EXPLAIN can name a field of a record only under PostgreSQL's own scan node. */
bool
reads_named_columns(const PlanBuilder *builder, const Scan *scan)
{
	const RangeTblEntry *entry = rt_fetch(scan->scanrelid, builder->rewriting->stock->rtable);
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) list_make2(scan->plan.targetlist, scan->plan.qual), 0))
	{
		const Var *var = lfirst(cell);

		if (var->varattno <= 0 || var->vartype == RECORDOID)
			return false;
	}
	return !entry->security_barrier;
}

/* A scan may pass on its subquery's junk columns, which EXPLAIN can name only as those of the node's child.
 */
static List *
shown_targets(const PlanBuilder *builder, const Scan *scan)
{
	int named = list_length(rt_fetch(scan->scanrelid, builder->rewriting->stock->rtable)->eref->colnames);
	List *targets = copyObject(scan->plan.targetlist);
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) targets, 0))
	{
		Var *var = lfirst(cell);

		if (var->varattno > named)
			*var = *makeVar(OUTER_VAR, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
	}
	return targets;
}

/* Gives a side the conditions and targets of a node above the rows that it has so far. */
void
apply_scan(PlanBuilder *builder, const Plan *plan, GpuNode gpu_node, Side *side)
{
	Side child = *side;

	side->op = add_filter(builder, child.op, flatten(plan->qual, &child, NULL),
						  Min(plan->plan_rows, builder->rows[child.op]));
	side->targets = flatten(target_exprs(plan), &child, NULL);
	side->plan = make_gpu_node(builder, plan, gpu_node, NIL, NIL);
	side->plan->lefttree = child.plan;
	if (IsA(plan, Result))
		return;
	side->plan->targetlist = shown_targets(builder, (const Scan *) plan);
	((CustomScan *) side->plan)->custom_relids = bms_make_singleton((int) ((const Scan *) plan)->scanrelid);
}

/* Takes a SubqueryScan, or a Result that projects. */
bool
translate_subquery(PlanBuilder *builder, const Choice *choice, Consumer consumer, Side *side)
{
	const Plan *plan = choice->stock;
	const Choice *child = IsA(plan, Result) ? outer_choice(choice) : linitial(other_choices(choice));
	GpuNode gpu_node = gpu_node_of_kind(builder, GPU_NODE_SUBQUERY);

	if (IsA(plan, Result) ? !child || ((const Result *) plan)->resconstantqual
						  : !reads_named_columns(builder, (const Scan *) plan))
		return false;

	/* A node without an origin cannot be an input, so its child may. */
	if (origin_id(plan) == NO_ORIGIN && consumer == BY_PROJECTION
			? !translate_side(builder, child, NIL, consumer, side)
			: !translate_node(builder, child, consumer, side))
		return false;

	/* A target may be copied, and two instances of a subplan would share its state. */
	if (contain_subplans((Node *) side->targets))
		return false;
	gpu_node.outer = side->input;
	side->input = NO_INPUT;
	apply_scan(builder, plan, gpu_node, side);
	return true;
}

/* Takes a constant LIMIT of sorted rows.  PostgreSQL's choice among unsorted ones could not be made again. */
bool
translate_limit(PlanBuilder *builder, const Choice *choice, Side *side)
{
	const Limit *limit = (const Limit *) choice->stock;
	const Choice *child = outer_choice(choice);
	OrderSource order = order_source(builder->rewriting->observation, child->stock, &child->demand);
	uint64 end = constant_limit(limit->limitCount, limit->limitOffset);
	uint64 count = constant_limit(limit->limitCount, NULL);
	OperatorSpec op = {.kind = ENGINE_OPERATOR_LIMIT, .limit = {end - count, count}};
	GpuNode gpu_node = gpu_node_of_kind(builder, GPU_NODE_LIMIT);
	Plan *below;

	if (end == 0 || end > PG_INT32_MAX || limit->limitOption == LIMIT_OPTION_WITH_TIES ||
		!(IsA(child->stock, Sort) || order == ORDER_GROUPED) ||
		(builder->must_agree && order == ORDER_OF_PLAN) ||
		!translate_node(builder, child, BY_PROJECTION, side))
		return false;
	if (IsA(child->stock, Sort))
		builder->spec.operators[side->op].sort.top = end;

	op.source = side->op;
	side->op = add_operator(builder, op, Max(Min(builder->rows[op.source], (double) count), 1));
	below = side->plan;
	side->plan = make_gpu_node(builder, &limit->plan, gpu_node, NIL, NIL);
	side->plan->lefttree = below;
	return true;
}
