/*
 * plans.c
 *		What can be read off a node of a finished plan.
 */
#include "postgres.h"

#include "planner/plans.h"

Cost
cost_at(const Plan *plan, double fraction)
{
	return plan->startup_cost + fraction * (plan->total_cost - plan->startup_cost);
}

Cost
initplan_cost(const Plan *plan)
{
	Cost cost = 0;
	ListCell *cell;

	foreach(cell, plan->initPlan)
		cost += lfirst_node(SubPlan, cell)->startup_cost + lfirst_node(SubPlan, cell)->per_call_cost;
	return cost;
}

/* The children besides the outer and the inner one. */
List *
other_children(const Plan *plan)
{
	if (IsA(plan, Append))
		return ((const Append *) plan)->appendplans;
	if (IsA(plan, MergeAppend))
		return ((const MergeAppend *) plan)->mergeplans;
	return IsA(plan, SubqueryScan) ? list_make1(((const SubqueryScan *) plan)->subplan) : NIL;
}

/* Some may be NULL. */
List *
all_children(const Plan *plan)
{
	return list_concat(list_make2(plan->lefttree, plan->righttree), other_children(plan));
}

List *
target_exprs(const Plan *plan)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, plan->targetlist)
		exprs = lappend(exprs, lfirst_node(TargetEntry, cell)->expr);
	return exprs;
}

/* Once its run condition fails.  Core's costs take no notice of that. */
bool
window_stops_early(const Plan *plan)
{
	return IsA(plan, WindowAgg) && ((const WindowAgg *) plan)->runCondition != NIL &&
		   ((const WindowAgg *) plan)->partNumCols == 0;
}

bool
reads_all_first(const Plan *plan)
{
	if (IsA(plan, Agg))
		return ((const Agg *) plan)->aggstrategy != AGG_SORTED;
	return IsA(plan, Sort) || IsA(plan, Hash) || IsA(plan, ModifyTable) ||
		   (IsA(plan, SetOp) && ((const SetOp *) plan)->strategy == SETOP_HASHED);
}

bool
is_grouping(const Plan *plan)
{
	const Agg *agg = (const Agg *) plan;

	if (IsA(plan, Agg))
		return agg->aggsplit == AGGSPLIT_SIMPLE && agg->groupingSets == NIL &&
			   (agg->numCols > 0 || agg->aggstrategy == AGG_PLAIN) &&
			   (agg->aggstrategy != AGG_SORTED || IsA(plan->lefttree, Sort));
	return IsA(plan, Unique) && ((const Unique *) plan)->numCols > 0 && IsA(plan->lefttree, Sort);
}

/* The rows that a LIMIT and an OFFSET read, or 0 if that is not known. */
uint64
constant_limit(const Node *limit, const Node *offset)
{
	const Const *count = (const Const *) limit;
	const Const *skipped = (const Const *) offset;

	if (!count || !IsA(count, Const) || count->constisnull || DatumGetInt64(count->constvalue) < 0 ||
		(skipped && (!IsA(skipped, Const) || skipped->constisnull || DatumGetInt64(skipped->constvalue) < 0)))
		return 0;
	return DatumGetUInt64(count->constvalue) + (skipped ? DatumGetUInt64(skipped->constvalue) : 0);
}

/* False if it keeps the rows that tie in fewer keys than the sort has, or that cannot be told. */
bool
limit_follows_sort(const Limit *limit, const Sort *sort)
{
	Bitmapset *columns = NULL;

	if (limit->limitOption != LIMIT_OPTION_WITH_TIES)
		return true;
	for (int i = 0; i < sort->numCols; i++)
		columns = bms_add_member(columns, sort->sortColIdx[i]);
	for (int i = 0; i < limit->uniqNumCols; i++)
		columns = bms_del_member(columns, limit->uniqColIdx[i]);
	return limit->plan.lefttree == &sort->plan && bms_is_empty(columns);
}
