/*
 * normalize.c
 *		Restates each node of a stock subtree, with the order that the nodes above need of it.
 *
 * Adjacent scans and joins are a block.  That goes through a logical plan, where an index, a merge
 * join or a loop no longer gives its rows in order.  So a sort is put on top if the order is needed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"

#include "planner/analyze/plans.h"
#include "planner/analyze/stock_order.h"
#include "planner/logical/logical.h"
#include "planner/safety/raising.h"

static Plan *
with_initplans(Plan *plan, List *initplans)
{
	Result *result;

	if (initplans != NIL && !is_made_node(plan))
	{
		result = makeNode(Result);
		result->plan = *plan;
		result->plan.type = T_Result;
		result->plan.targetlist = pass_through_targets(plan);
		result->plan.qual = result->plan.initPlan = NIL;
		result->plan.lefttree = plan;
		result->plan.righttree = NULL;
		plan = &result->plan;
		set_origin(plan, NULL);
	}
	if (initplans != NIL)
		plan->initPlan = list_concat_copy(plan->initPlan, initplans);
	return plan;
}

static Plan *
normalize_block(Normalizer *normalizer, Plan *plan, bool needs_order)
{
	Normalizer before = *normalizer;
	List *keys = NIL;
	LogicalPart part;
	Plan *normal;
	bool is_changed;

	normalizer->initplans = NIL;
	is_changed = collect_block(normalizer, plan, &part);
	if (is_changed)
	{
		Assert(part.correlated == NIL);
		part.tree = optimize_joins(normalizer, part.tree, &part.targets);
		is_changed = !part.tree->is_stock || part.tree->origin != plan;
	}
	if (!is_changed || (needs_order && !visible_order(normalizer->options.statement, plan, &keys)))
	{
		*normalizer = before;
		return plan;
	}

	normal = emit_logical(normalizer, part.tree, part.targets, plan);
	if (is_made_node(normal))
		set_origin(normal, plan);
	if (keys != NIL)
	{
		normal = emit_sort(normal, keys, plan);
		normalizer->changes.may_add_errors |=
			normalizer->options.is_partial && subtree_may_raise(normalizer->options.statement, normal);
	}
	normal = with_initplans(normal, normalizer->initplans);
	normalizer->initplans = before.initplans;
	return normal;
}

/* The node over another child, or the node itself if that is its own. */
static Plan *
with_child(Plan *plan, size_t size, Plan *child)
{
	Plan *copy = child != plan->lefttree ? copy_as_made(plan, size) : plan;

	copy->lefttree = child;
	return copy;
}

static Plan *
normalize_sort(Normalizer *normalizer, Plan *plan)
{
	bool was_partial = normalizer->options.is_partial;
	bool is_incremental = IsA(plan, IncrementalSort);
	Plan *child;
	Plan *sort;

	normalizer->options.is_partial = false;
	child = normalize_node(normalizer, plan->lefttree, false);
	normalizer->options.is_partial = was_partial;
	if (!is_incremental)
		return with_child(plan, sizeof(Sort), child);

	sort = copy_as_made(plan, sizeof(Sort));
	sort->type = T_Sort;
	sort->lefttree = child;
	normalizer->changes.is_reshaped = true;
	normalizer->changes.may_add_errors |=
		was_partial && subtree_may_raise(normalizer->options.statement, child);
	return sort;
}

static Plan *
normalize_limit(Normalizer *normalizer, Plan *plan)
{
	bool was_partial = normalizer->options.is_partial;
	Plan *child;

	normalizer->options.is_partial = true;
	child = normalize_node(normalizer, plan->lefttree, true);
	normalizer->options.is_partial = was_partial;
	return with_child(plan, sizeof(Limit), child);
}

static Plan *
normalize_window(Normalizer *normalizer, WindowAgg *window, bool needs_order)
{
	bool was_partial = normalizer->options.is_partial;
	Plan *child;

	normalizer->options.is_partial |= window_stops_early(&window->plan);
	child = normalize_node(normalizer, window->plan.lefttree,
						   needs_order || window->partNumCols + window->ordNumCols > 0);
	normalizer->options.is_partial = was_partial;
	return with_child(&window->plan, sizeof(WindowAgg), child);
}

/* A device needs no sorted input for these.  The Sort stays only to tell the order of a rollup. */
static Plan *
normalize_grouping_sets(Normalizer *normalizer, Plan *plan, bool needs_order)
{
	bool was_partial = normalizer->options.is_partial;
	Plan *child;

	normalizer->changes.may_add_errors |=
		was_partial && !reads_all_first(plan) && subtree_may_raise(normalizer->options.statement, plan);
	normalizer->options.is_partial = false;
	child = normalize_node(normalizer, plan->lefttree, needs_order && is_sorted_rollup(plan));
	normalizer->options.is_partial = was_partial;
	return with_child(plan, sizeof(Agg), child);
}

static Plan *
normalize_subquery(Normalizer *normalizer, SubqueryScan *scan, bool needs_order)
{
	Plan *child = normalize_node(normalizer, scan->subplan, needs_order);

	if (child != scan->subplan)
		scan = copy_as_made(&scan->scan.plan, sizeof(SubqueryScan));
	scan->subplan = child;
	return &scan->scan.plan;
}

/* A merge of sorted branches becomes a sort of their union. */
static Plan *
normalize_union(Normalizer *normalizer, Plan *plan, bool needs_order)
{
	bool merges = IsA(plan, MergeAppend);
	bool is_changed = merges;
	List *branches = NIL;
	List *keys = NIL;
	Append *append;
	ListCell *cell;

	if (prunes_partitions(plan) ||
		(merges && needs_order && !visible_order(normalizer->options.statement, plan, &keys)))
		return plan;
	foreach(cell, other_children(plan))
	{
		branches = lappend(branches, normalize_node(normalizer, lfirst(cell), needs_order && !merges));
		is_changed |= llast(branches) != lfirst(cell);
	}
	if (!is_changed)
		return plan;

	append = emit_append(plan, branches);
	append->apprelids = merges ? ((MergeAppend *) plan)->apprelids : ((Append *) plan)->apprelids;
	append->nasyncplans = merges ? 0 : ((Append *) plan)->nasyncplans;
	normalizer->changes.is_reshaped |= merges;
	normalizer->changes.may_add_errors |=
		merges && normalizer->options.is_partial && subtree_may_raise(normalizer->options.statement, plan);
	return keys != NIL ? emit_sort(&append->plan, keys, plan) : &append->plan;
}

/*
 * A loop over a subquery's best matches keeps its parameters, for the fuzzy join that can be made of it.
 * That gives the outer rows in the order that they come in.
 */
static Plan *
normalize_lateral(Normalizer *normalizer, Plan *plan, bool needs_order)
{
	Normalizer before = *normalizer;
	Plan *outer = normalize_node(normalizer, plan->lefttree, needs_order);
	Plan *inner;
	Plan *loop;

	normalizer->options.keeps_cheap_indexes = false;
	inner = normalize_node(normalizer,
						   IsA(plan->righttree, Memoize) ? plan->righttree->lefttree : plan->righttree, true);
	normalizer->options = before.options;
	if (!is_made_node(outer) && !is_made_node(inner))
		return plan;
	loop = copy_as_made(plan, sizeof(NestLoop));
	loop->lefttree = outer;
	loop->righttree = inner;
	return loop;
}

/* The result has the stock node's columns. */
Plan *
normalize_node(Normalizer *normalizer, Plan *plan, bool needs_order)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (needs_order && (IsA(plan, Sort) || IsA(plan, IncrementalSort)))
		return normalize_sort(normalizer, plan);
	if (is_block_node(normalizer, plan))
		return normalize_block(normalizer, plan, needs_order);

	switch (nodeTag(plan))
	{
		case T_Agg:
		case T_Group:
			return has_grouping_sets(plan) ? normalize_grouping_sets(normalizer, plan, needs_order)
										   : normalize_grouping(normalizer, plan, needs_order);
		case T_Unique:
			return with_child(plan, sizeof(Unique), normalize_node(normalizer, plan->lefttree, true));
		case T_WindowAgg:
			return normalize_window(normalizer, (WindowAgg *) plan, needs_order);
		case T_SetOp:
			return normalize_set_operation(normalizer, plan, needs_order);
		case T_Limit:
			return normalize_limit(normalizer, plan);
		case T_SubqueryScan:
			return normalize_subquery(normalizer, (SubqueryScan *) plan, needs_order);
		case T_Append:
		case T_MergeAppend:
			return normalize_union(normalizer, plan, needs_order);
		case T_NestLoop:
			return normalize_lateral(normalizer, plan, needs_order);
		default:
			return plan;
	}
}

/* Adds to the changes.  With "needs_order", the rows keep whatever order the stock plan promises. */
Plan *
normalize_plan(const NormalizeOptions *options, Plan *plan, bool needs_order, Changes *changes)
{
	Normalizer normalizer = {*options, *changes};
	Plan *normal = normalize_node(&normalizer, plan, needs_order);

	*changes = normalizer.changes;
	return normal;
}
