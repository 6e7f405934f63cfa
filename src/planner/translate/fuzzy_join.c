/*
 * fuzzy_join.c
 *		What a fuzzy join has beyond a hash join: when there is one, and how few of its pairs are wanted.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "expr/functions.h"
#include "expr/lower.h"
#include "planner/analyze/join_distances.h"
#include "planner/translate/translate.h"
#include "planner/translate/error_safety.h"

/* Laying a row out takes as long as so many probes take to pass over it. */
#define LAYOUT_PROBES 50.0

/* A row's nearest pairs tend to tie with so many times more. */
#define TIE_SURPLUS 2.0

/* A loop that pairs all rows, for a distance of its own or of a node above. */
bool
is_fuzzy_loop(const Plan *plan, const Demand *demand)
{
	return IsA(plan, NestLoop) && ((const NestLoop *) plan)->nestParams == NIL &&
		   (demand->has_distance || computes_distance(plan));
}

/* A nested loop keeps its outer rows' order, and the nodes above may rely on that. */
bool
may_be_ordered(const Plan *plan)
{
	if (IsA(plan, NestLoop) || IsA(plan, Material))
		return may_be_ordered(plan->lefttree);
	if (IsA(plan, FunctionScan))
		return ((const FunctionScan *) plan)->funcordinality;
	return !IsA(plan, SeqScan) && !IsA(plan, HashJoin) && !IsA(plan, BitmapHeapScan) &&
		   !IsA(plan, ValuesScan);
}

static Program *
program_of(const PlanBuilder *builder, const Bitmapset *nullable, List *quals)
{
	Program *program = operator_program(&builder->spec, nullable);

	program_add_quals(program, quals);
	return program;
}

/*
 * False if PostgreSQL would have to compute a distance for every pair all the same, or recheck pairs that
 * it must not see.
 */
bool
check_fuzzy_quals(PlanBuilder *builder, OperatorSpec *join, bool stops_at_match, const Demand *demand)
{
	const Program *program = program_of(builder, builder->nullable, join->quals);

	if (count_measures(program) == 0 && find_distances(join->quals, false) != NIL)
		return give_reason(
			&builder->reason, "a condition with an edit distance has a part that a device cannot evaluate",
			"Compute such a part for each row first, in a MATERIALIZED common table expression.");
	if (stops_at_match && !cannot_raise(host_quals(join, program)))
		return give_reason(&builder->reason,
						   "it stops at a row's first match, and a condition that a device cannot evaluate "
						   "could raise an error after that",
						   NULL);
	join->fuzzy.may_raise = !raises_only_for_length(join->quals, find_distances(join->quals, false));

	/* It would decline for a hidden row's string too. */
	join->may_be_cautious =
		!builder->rewriting->hides_rows && host_quals(join, program) == NIL && !join->fuzzy.may_raise;
	join->fuzzy.cautious = join->may_be_cautious && demand->partial;
	return true;
}

/* Should the cache keep the layout of an operator's table?  That has the rows that the operator drops too. */
bool
is_searched_side(const PlanBuilder *builder, int op, double probes)
{
	int scan = cached_table_scan(builder, op);

	return scan != NO_OPERATOR && (scan == op || (cannot_raise(builder->spec.operators[op].quals) &&
												  probes * (builder->rows[scan] - builder->rows[op]) <=
													  LAYOUT_PROBES * builder->rows[op]));
}

static void
swap_sides(PlanBuilder *builder, int index)
{
	OperatorSpec *join = &builder->spec.operators[index];
	OperatorSpec before = *join;

	join->source = before.right;
	join->right = before.source;
	join->keys = before.right_keys;
	join->right_keys = before.keys;
	join->join = before.join == ENGINE_JOIN_RIGHT ? ENGINE_JOIN_LEFT : before.join;
	join->stock_reads_left = false;
	join->stock_hashes_left = !before.stock_hashes_left && before.keys != NIL;
	order_join_sides(builder, join);
	join->fuzzy.fanout = (uint32) Min(builder->pairs[index] / builder->rows[join->source], PG_INT32_MAX);
}

/* The leading keys that the join can compute, if the first has a distance. */
static List *
nearest_keys(const PlanBuilder *builder, const OperatorSpec *join, List *keys)
{
	Program *program = program_of(builder, join->nullable, join->quals);
	List *taken = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		if (engine_is_string(device_type(exprType(lfirst(cell)))->storage) ||
			program_add_key(program, lfirst(cell)) == NO_NODE)
			break;
		taken = lappend(taken, lfirst(cell));
	}
	return taken != NIL && find_distances(linitial(taken), false) != NIL ? taken : NIL;
}

/*
 * If the side is a join, and each group is made of whole rows of one of its own sides, then a
 * group's first pairs are among the first of each such row.  The join need find only those.
 */
void
want_nearest(PlanBuilder *builder, const Side *side, Nearest nearest)
{
	OperatorSpec *join = &builder->spec.operators[side->op];
	bool by_left;
	List *keys;
	GpuNode gpu_node;

	if (join->kind != ENGINE_OPERATOR_JOIN || !engine_join_gives_pairs(join->join) ||
		join->join == ENGINE_JOIN_FULL || nearest.count == 0 || nearest.count > ENGINE_MAX_TOP)
		return;
	gpu_node = *gpu_node_load((CustomScan *) side->plan);
	keys = nearest_keys(builder, join, nearest.keys);
	by_left = join->join != ENGINE_JOIN_RIGHT && is_of_operator(builder, nearest.groups, join->source);
	if (keys == NIL || gpu_node.main_op != side->op ||
		!(by_left ||
		  (join->join != ENGINE_JOIN_LEFT && is_of_operator(builder, nearest.groups, join->right))))
		return;
	if (!by_left)
		swap_sides(builder, side->op);

	join->indexed = is_searched_side(builder, join->right, builder->rows[join->source]);
	join->nearest = keys;
	join->norders = list_length(keys);
	join->orders =
		memcpy(palloc(join->norders * sizeof(EngineKey)), nearest.orders, join->norders * sizeof(EngineKey));
	join->fuzzy.nearest = nearest.count;
	join->fuzzy.enabled = true;
	find_ranges(builder, join);
	join->fuzzy.keeps_ties = nearest.keeps_ties || list_length(keys) < list_length(nearest.keys);
	/* A left join would take a row whose pairs are all worse than another's to have none. */
	join->fuzzy.overall = nearest.groups == NIL && !nearest.by_left_row && join->join == ENGINE_JOIN_INNER;
	builder->rows[side->op] =
		Min(builder->rows[side->op], builder->rows[join->source] * (double) nearest.count * TIE_SURPLUS);
	side->plan->plan_rows = builder->rows[side->op];
	gpu_node.kind = GPU_NODE_FUZZY_JOIN;
	gpu_node_store(&gpu_node, (CustomScan *) side->plan);
}
