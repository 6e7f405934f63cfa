/*
 * plans.c
 *		What can be read off a node of a finished plan.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"

#include "planner/analyze/plans.h"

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
	if (IsA(plan, CustomScan))
		return ((const CustomScan *) plan)->custom_plans;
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

/* May be NULL.  Where the planner narrows a frame that no function reads, it leaves the old offsets. */
Expr *
frame_offset(const WindowAgg *window, bool of_end)
{
	if (!(window->frameOptions & (of_end ? FRAMEOPTION_END_OFFSET : FRAMEOPTION_START_OFFSET)))
		return NULL;
	return (Expr *) (of_end ? window->endOffset : window->startOffset);
}

/* The conditions and arguments that a node has beside its filter and its target list. */
static List *
own_exprs(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_IndexScan:
			return list_make2(((const IndexScan *) plan)->indexqualorig,
							  ((const IndexScan *) plan)->indexorderbyorig);
		case T_IndexOnlyScan:
			return list_make2(((const IndexOnlyScan *) plan)->indexqual,
							  ((const IndexOnlyScan *) plan)->indexorderby);
		case T_BitmapHeapScan:
			return ((const BitmapHeapScan *) plan)->bitmapqualorig;
		case T_TidScan:
			return ((const TidScan *) plan)->tidquals;
		case T_TidRangeScan:
			return ((const TidRangeScan *) plan)->tidrangequals;
		case T_SampleScan:
			return list_make1(((const SampleScan *) plan)->tablesample);
		case T_FunctionScan:
			return ((const FunctionScan *) plan)->functions;
		case T_TableFuncScan:
			return list_make1(((const TableFuncScan *) plan)->tablefunc);
		case T_ValuesScan:
			return ((const ValuesScan *) plan)->values_lists;
		case T_ForeignScan:
			return ((const ForeignScan *) plan)->fdw_exprs;
		case T_CustomScan:
			return ((const CustomScan *) plan)->custom_exprs;
		case T_NestLoop:
			return ((const Join *) plan)->joinqual;
		case T_MergeJoin:
			return list_make2(((const Join *) plan)->joinqual, ((const MergeJoin *) plan)->mergeclauses);
		case T_HashJoin:
			return list_make2(((const Join *) plan)->joinqual, ((const HashJoin *) plan)->hashclauses);
		case T_Result:
			return list_make1(((const Result *) plan)->resconstantqual);
		case T_Limit:
			return list_make2(((const Limit *) plan)->limitOffset, ((const Limit *) plan)->limitCount);
		case T_WindowAgg:
			return list_make2(frame_offset((const WindowAgg *) plan, false),
							  frame_offset((const WindowAgg *) plan, true));
		case T_ModifyTable:
			return list_make4(((const ModifyTable *) plan)->mergeActionLists,
							  ((const ModifyTable *) plan)->returningLists,
							  ((const ModifyTable *) plan)->onConflictSet,
							  ((const ModifyTable *) plan)->withCheckOptionLists);
		default:
			return NIL;
	}
}

/* All that a node evaluates but its target list, as one tree for an expression walker. */
Node *
node_conditions(const Plan *plan)
{
	return (Node *) list_make2(plan->qual, own_exprs(plan));
}

/* All that a node evaluates. */
Node *
node_exprs(const Plan *plan)
{
	return (Node *) list_make3(plan->targetlist, plan->qual, own_exprs(plan));
}

static bool
subplan_walker(Node *node, List **subplans)
{
	if (node != NULL && IsA(node, SubPlan))
		*subplans = list_append_unique_ptr(*subplans, node);
	return expression_tree_walker(node, subplan_walker, subplans);
}

/* The SubPlan nodes of an expression, in their order there. */
List *
subplans_in(const void *expr)
{
	List *subplans = NIL;

	(void) subplan_walker((Node *) expr, &subplans);
	return subplans;
}

/*
 * A node's children, some of which may be NULL, or the plan of the CTE that it scans.  A walk gets each CTE
 * once, however often that is read.
 */
List *
row_sources(const PlannedStmt *statement, const Plan *plan, Bitmapset **ctes_seen)
{
	int cte = IsA(plan, CteScan) ? ((const CteScan *) plan)->ctePlanId : 0;

	if (cte == 0)
		return all_children(plan);
	if (bms_is_member(cte, *ctes_seen))
		return NIL;
	*ctes_seen = bms_add_member(*ctes_seen, cte);
	return list_make1(list_nth(statement->subplans, cte - 1));
}

/* True if the join gives at most one row for each outer row, in the order of those. */
bool
follows_outer_rows(const Join *join)
{
	return join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI ||
		   (join->inner_unique && (join->jointype == JOIN_INNER || join->jointype == JOIN_LEFT));
}

/* By these costs an inner hash join fetches an outer row first, and builds no table if there is none. */
bool
tries_outer_first(const Plan *plan)
{
	return IsA(plan, HashJoin) && plan->lefttree->startup_cost < plan->righttree->total_cost;
}

/* True if the test holds for the node or for one below it.  The plan may be NULL. */
bool
any_node(const Plan *plan, NodeTest test)
{
	ListCell *cell;

	check_stack_depth();
	if (plan == NULL)
		return false;
	if (test(plan) || any_node(plan->lefttree, test) || any_node(plan->righttree, test))
		return true;
	foreach(cell, other_children(plan))
		if (any_node(lfirst(cell), test))
			return true;
	return false;
}

bool
any_subplan_node(const PlannedStmt *statement, NodeTest test)
{
	ListCell *cell;

	foreach(cell, statement->subplans)
		if (any_node(lfirst(cell), test))
			return true;
	return false;
}

bool
any_statement_node(const PlannedStmt *statement, NodeTest test)
{
	return any_node(statement->planTree, test) || any_subplan_node(statement, test);
}

/* Has a kept plan made again when a function changes.  PostgreSQL records none of its own. */
void
depend_on_function(PlannedStmt *statement, Oid function)
{
	PlanInvalItem *item = makeNode(PlanInvalItem);

	item->cacheId = PROCOID;
	item->hashValue = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function));
	statement->invalItems = lappend(list_copy(statement->invalItems), item);
}

/* Once its run condition fails.  PostgreSQL's costs take no notice of that. */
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

bool
has_grouping_sets(const Plan *plan)
{
	return IsA(plan, Agg) && ((const Agg *) plan)->groupingSets != NIL;
}

/* Only such grouping sets promise an order. */
bool
is_sorted_rollup(const Plan *plan)
{
	return has_grouping_sets(plan) && ((const Agg *) plan)->aggstrategy == AGG_SORTED &&
		   ((const Agg *) plan)->chain == NIL;
}

/* True for the scan that applies a condition to the results of window functions. */
bool
filters_window(const Plan *plan)
{
	return IsA(plan, SubqueryScan) && plan->qual != NIL &&
		   IsA(((const SubqueryScan *) plan)->subplan, WindowAgg);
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

static List *
add_nodes(List *nodes, Plan *plan)
{
	ListCell *cell;

	if (!plan)
		return nodes;
	check_stack_depth();
	nodes = lappend(nodes, plan);
	foreach(cell, all_children(plan))
		nodes = add_nodes(nodes, lfirst(cell));
	return nodes;
}

/* All nodes of a statement and of its subplans. */
List *
statement_nodes(const PlannedStmt *statement)
{
	List *nodes = add_nodes(NIL, statement->planTree);
	ListCell *cell;

	foreach(cell, statement->subplans)
		nodes = add_nodes(nodes, lfirst(cell));
	return nodes;
}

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

/* All conditions that a node's rows meet, unless it is an outer join. */
List *
node_conjuncts(const Plan *plan)
{
	List *quals = plan->qual;

	if (IsA(plan, NestLoop) || IsA(plan, HashJoin) || IsA(plan, MergeJoin))
		quals = list_concat_copy(quals, ((const Join *) plan)->joinqual);
	return list_concat_copy(quals, IsA(plan, IndexScan)		  ? ((const IndexScan *) plan)->indexqualorig
								   : IsA(plan, IndexOnlyScan) ? ((const IndexOnlyScan *) plan)->recheckqual
								   : IsA(plan, BitmapHeapScan)
									   ? ((const BitmapHeapScan *) plan)->bitmapqualorig
								   : IsA(plan, HashJoin)  ? ((const HashJoin *) plan)->hashclauses
								   : IsA(plan, MergeJoin) ? ((const MergeJoin *) plan)->mergeclauses
														  : NIL);
}

bool
reads_index(const Plan *plan)
{
	return IsA(plan, IndexScan) || IsA(plan, IndexOnlyScan) || IsA(plan, BitmapHeapScan) ||
		   IsA(plan, BitmapIndexScan);
}

/* As against reading all of it, for its order. */
bool
searches_index(const Plan *plan)
{
	if (IsA(plan, IndexScan))
		return ((const IndexScan *) plan)->indexqual != NIL;
	return IsA(plan, IndexOnlyScan) ? ((const IndexOnlyScan *) plan)->indexqual != NIL : reads_index(plan);
}

bool
is_gather(const Plan *plan)
{
	return IsA(plan, Gather) || IsA(plan, GatherMerge);
}

/* True for the union of a table's partitions or children, as against a UNION ALL. */
bool
appends_partitions(const PlannedStmt *statement, const Plan *plan)
{
	const Bitmapset *parents = IsA(plan, Append)		? ((const Append *) plan)->apprelids
							   : IsA(plan, MergeAppend) ? ((const MergeAppend *) plan)->apprelids
														: NULL;
	int parent;

	return bms_get_singleton_member(parents, &parent) &&
		   rt_fetch(parent, statement->rtable)->rtekind == RTE_RELATION;
}

bool
prunes_partitions(const Plan *plan)
{
	return (IsA(plan, Append) && append_prunes((const Append *) plan)) ||
		   (IsA(plan, MergeAppend) && append_prunes((const MergeAppend *) plan));
}

/* The plan may be NULL. */
int
count_nodes(const Plan *plan)
{
	int count = 1;
	ListCell *cell;

	if (!plan)
		return 0;
	check_stack_depth();
	foreach(cell, other_children(plan))
		count += count_nodes(lfirst(cell));
	return count + count_nodes(plan->lefttree) + count_nodes(plan->righttree);
}
