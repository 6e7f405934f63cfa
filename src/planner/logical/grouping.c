/*
 * grouping.c
 *		Restates an aggregate as one node, which hashes its rows or has a sort right below it.
 *
 * PostgreSQL may have split it in two, for parallel workers or for partitions, or may read its rows in
 * the order of an index or a merge join.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"

#include "planner/analyze/plans.h"
#include "planner/analyze/serial.h"
#include "planner/analyze/stock_order.h"
#include "planner/logical/logical.h"
#include "planner/safety/raising.h"

/* The rows that are aggregated, and what the columns of the top aggregate's child are in terms of them. */
typedef struct GroupingInput
{
	Plan *plan;
	List *exprs;
} GroupingInput;

static Node *
substituting_mutator(Node *node, List *exprs)
{
	Aggref *aggref = (Aggref *) node;

	if (node != NULL && IsA(node, Var))
		return copyObject(list_nth(exprs, ((Var *) node)->varattno - 1));
	if (node != NULL && IsA(node, Aggref) && DO_AGGSPLIT_COMBINE(aggref->aggsplit))
	{
		Aggref *whole = castNode(
			Aggref, substituting_mutator((Node *) linitial_node(TargetEntry, aggref->args)->expr, exprs));

		whole->aggsplit = AGGSPLIT_SIMPLE;
		whole->aggtype = aggref->aggtype;
		return (Node *) whole;
	}
	return expression_tree_mutator(node, substituting_mutator, exprs);
}

static void *
substitute(void *expr, List *exprs)
{
	return substituting_mutator(expr, exprs);
}

/* Gives a partition's rows just the columns that are aggregated, in the order of their use. */
static GroupingInput
narrow_branch(GroupingInput branch)
{
	Result *result = makeNode(Result);
	List *places = target_exprs(branch.plan);
	ListCell *cell;

	result->plan = *branch.plan;
	result->plan.type = T_Result;
	result->plan.targetlist = result->plan.qual = result->plan.initPlan = NIL;
	result->plan.lefttree = branch.plan;
	result->plan.righttree = NULL;
	set_origin(&result->plan, NULL);
	foreach(cell, vars_of(branch.exprs))
	{
		TargetEntry *target =
			makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1), NULL, false);

		result->plan.targetlist = lappend(result->plan.targetlist, target);
		lfirst(list_nth_cell(places, lfirst_node(Var, cell)->varattno - 1)) =
			makeVarFromTargetEntry(OUTER_VAR, target);
	}
	return (GroupingInput){&result->plan, substitute(branch.exprs, places)};
}

static bool find_partial(Plan *plan, GroupingInput *input);

static bool
find_partials(Plan *plan, GroupingInput *input)
{
	List *branches = NIL;
	double rows = 0;
	Append *append;
	ListCell *cell;

	if (prunes_partitions(plan))
		return false;
	foreach(cell, other_children(plan))
	{
		GroupingInput branch = {0};

		if (!find_partial(lfirst(cell), &branch))
			return false;
		branch = narrow_branch(branch);
		if (branches != NIL && !equal(branch.exprs, input->exprs))
			return false;
		input->exprs = branch.exprs;
		branches = lappend(branches, branch.plan);
		rows += branch.plan->plan_rows;
	}
	append = emit_append(plan, branches);
	append->plan.targetlist = pass_through_targets(linitial(branches));
	append->plan.plan_rows = rows;
	input->plan = &append->plan;
	set_origin(input->plan, NULL);
	return true;
}

/* Looks below the nodes that bring partial aggregates together. */
static bool
find_partial(Plan *plan, GroupingInput *input)
{
	check_stack_depth();
	if (plan->qual != NIL || plan->initPlan != NIL)
		return false;
	switch (nodeTag(plan))
	{
		case T_Agg:
			*input = (GroupingInput){plan->lefttree, target_exprs(plan)};
			return ((Agg *) plan)->aggsplit == AGGSPLIT_INITIAL_SERIAL;
		case T_Append:
		case T_MergeAppend:
			return find_partials(plan, input);
		case T_Gather:
		case T_GatherMerge:
		case T_Sort:
		case T_IncrementalSort:
			if (!find_partial(plan->lefttree, input))
				return false;
			input->exprs = substitute(target_exprs(plan), input->exprs);
			return true;
		default:
			return false;
	}
}

static Agg *
copy_as_aggregate(const Plan *plan)
{
	const Group *group = (const Group *) plan;
	Agg *agg;

	if (IsA(plan, Agg))
		return copy_as_made(plan, sizeof(Agg));
	agg = makeNode(Agg);
	agg->plan = *plan;
	agg->plan.type = T_Agg;
	agg->aggstrategy = AGG_SORTED;
	agg->numCols = group->numCols;
	agg->grpColIdx = group->grpColIdx;
	agg->grpOperators = group->grpOperators;
	agg->grpCollations = group->grpCollations;
	agg->numGroups = (long) Min(plan->plan_rows, PG_INT32_MAX);
	set_origin(&agg->plan, plan);
	return agg;
}

/* 0 unless that column of the aggregate's child is one of the input's. */
static AttrNumber
input_column(const GroupingInput *input, AttrNumber column)
{
	const Var *var = list_nth(input->exprs, column - 1);

	return (AttrNumber) (IsA(var, Var) ? var->varattno : 0);
}

static bool
move_to_input(Agg *agg, const GroupingInput *input)
{
	AttrNumber *columns = palloc(agg->numCols * sizeof(AttrNumber));

	for (int i = 0; i < agg->numCols; i++)
		if ((columns[i] = input_column(input, agg->grpColIdx[i])) == 0)
			return false;
	agg->grpColIdx = columns;
	agg->aggsplit = AGGSPLIT_SIMPLE;
	agg->plan.targetlist = substitute(agg->plan.targetlist, input->exprs);
	agg->plan.qual = substitute(agg->plan.qual, input->exprs);
	return true;
}

/* The order of the groups, by columns of the input.  NIL if that cannot be told. */
static List *
order_of_groups(const PlannedStmt *statement, const Plan *stock, const Agg *agg, const GroupingInput *input)
{
	Bitmapset *missing = NULL;
	List *keys = NIL;
	ListCell *cell;

	for (int i = 0; i < agg->numCols; i++)
		missing = bms_add_member(missing, agg->grpColIdx[i]);
	if (!visible_order(statement, stock->lefttree, &keys))
		return NIL;
	foreach(cell, keys)
	{
		OrderKey *key = lfirst(cell);

		key->column = input_column(input, key->column);
		if (!bms_is_member(key->column, missing))
			return NIL;
		missing = bms_del_member(missing, key->column);
		if (bms_is_empty(missing))
			return list_truncate(keys, foreach_current_index(cell) + 1);
	}
	return NIL;
}

static bool
only_drops_repeats(const Plan *plan)
{
	return (IsA(plan, Group) ||
			(IsA(plan, Agg) && !has_grouping_sets(plan) && ((const Agg *) plan)->numCols > 0 &&
			 ((const Agg *) plan)->aggsplit == AGGSPLIT_SIMPLE)) &&
		   plan->qual == NIL && !contain_agg_clause((Node *) plan->targetlist);
}

/* The child of a node that drops repeats, without the one that drops those of each worker. */
static Plan *
with_workers_repeats(Plan *plan, bool in_worker)
{
	Plan *child;
	Plan *copy;

	if (in_worker && only_drops_repeats(plan) && plan->initPlan == NIL)
	{
		copy = (Plan *) makeNode(Result);
		*copy = *plan;
		copy->type = T_Result;
		copy->plan_rows = plan->lefttree->plan_rows;
		set_origin(copy, plan);
		return copy;
	}
	if (!IsA(plan, Sort) && !is_gather(plan))
		return plan;
	child = with_workers_repeats(plan->lefttree, in_worker || is_gather(plan));
	if (child == plan->lefttree)
		return plan;
	copy = copy_plan_node(plan);
	copy->lefttree = child;
	copy->plan_rows = child->plan_rows;
	set_origin(copy, plan);
	return copy;
}

Plan *
normalize_grouping(Normalizer *normalizer, Plan *plan, bool needs_order)
{
	Agg *agg = copy_as_aggregate(plan);
	bool is_split = agg->aggsplit == AGGSPLIT_FINAL_DESERIAL;
	bool has_sort = !is_split && IsA(plan->lefttree, Sort);
	bool streams = agg->aggstrategy == AGG_SORTED && !has_sort;
	bool was_partial = normalizer->options.is_partial;
	GroupingInput input = {plan->lefttree,
						   target_exprs(&(Plan){.targetlist = pass_through_targets(plan->lefttree)})};
	List *keys = NIL;

	if ((!is_split && agg->aggsplit != AGGSPLIT_SIMPLE) ||
		(is_split && !(find_partial(plan->lefttree, &input) && move_to_input(agg, &input))) ||
		(streams && needs_order &&
		 (keys = order_of_groups(normalizer->options.statement, plan, agg, &input)) == NIL))
		return plan;

	if (only_drops_repeats(plan))
		input.plan = with_workers_repeats(input.plan, false);
	normalizer->options.is_partial = false;
	agg->plan.lefttree = normalize_node(normalizer, input.plan, has_sort);
	normalizer->options.is_partial = was_partial;
	if (keys != NIL)
		agg->plan.lefttree = emit_sort(agg->plan.lefttree, keys, NULL);
	else if (streams)
		agg->aggstrategy = AGG_HASHED;
	normalizer->changes.may_add_errors |=
		streams && was_partial && subtree_may_raise(normalizer->options.statement, plan);
	return IsA(plan, Agg) && !streams && agg->plan.lefttree == plan->lefttree ? plan : &agg->plan;
}
