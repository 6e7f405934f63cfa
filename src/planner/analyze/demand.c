/*
 * demand.c
 *		What the nodes of a finished plan want of their children.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planmain.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/values.h"
#include "planner/analyze/demand.h"
#include "planner/analyze/join_distances.h"
#include "planner/analyze/notes.h"

/* Columns that are there only for sorting are dropped on the way out. */
Demand
statement_demand(const PlannedStmt *statement, int options)
{
	Demand demand = {.fraction = options & CURSOR_OPT_FAST_PLAN ? cursor_tuple_fraction : 1,
					 .partial = options & CURSOR_OPT_FAST_PLAN,
					 .some_columns = true,
					 .needs_order = !current_notes || current_notes->has_order_by,
					 .in_cursor = options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL),
					 .is_clustered = options & CURSOR_OPT_CLUSTERED,
					 .observers.include_client = true};
	ListCell *cell;

	foreach(cell, statement->planTree->targetlist)
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			demand.columns = bms_add_member(demand.columns, lfirst_node(TargetEntry, cell)->resno);
	return demand;
}

static bool
outer_column_walker(Node *node, Bitmapset **columns)
{
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varno == OUTER_VAR)
		*columns = bms_add_member(*columns, ((Var *) node)->varattno);
	return expression_tree_walker(node, outer_column_walker, columns);
}

static void
want_columns(Demand *demand, const AttrNumber *columns, int count, List *exprs)
{
	demand->some_columns = true;
	for (int i = 0; i < count; i++)
		demand->columns = bms_add_member(demand->columns, columns[i]);
	outer_column_walker((Node *) exprs, &demand->columns);
}

/* A scan under these may have all of its table's columns as targets. */
static void
find_columns(const Plan *parent, const Demand *of_parent, Demand *demand)
{
	List *exprs = list_make2(parent->targetlist, parent->qual);
	ListCell *cell;

	if (IsA(parent, Limit) && of_parent->some_columns)
	{
		demand->columns = bms_copy(of_parent->columns);
		want_columns(demand, ((const Limit *) parent)->uniqColIdx, ((const Limit *) parent)->uniqNumCols,
					 NIL);
	}
	else if (IsA(parent, Agg) && ((const Agg *) parent)->groupingSets == NIL)
		want_columns(demand, ((const Agg *) parent)->grpColIdx, ((const Agg *) parent)->numCols, exprs);
	else if (IsA(parent, HashJoin))
		want_columns(
			demand, NULL, 0,
			list_make3(exprs, ((const Join *) parent)->joinqual, ((const HashJoin *) parent)->hashclauses));
	else if (IsA(parent, NestLoop))
	{
		foreach(cell, ((const NestLoop *) parent)->nestParams)
			exprs = lappend(exprs, lfirst_node(NestLoopParam, cell)->paramval);
		want_columns(demand, NULL, 0, list_make2(exprs, ((const Join *) parent)->joinqual));
	}
}

/* PostgreSQL has put its estimate into the Limit's cost. */
static double
limit_fraction(const Plan *limit, double fraction)
{
	const Plan *child = limit->lefttree;
	Cost run_cost = child->total_cost - child->startup_cost;

	return run_cost > 0 ? Max(Min((cost_at(limit, fraction) - child->startup_cost) / run_cost, 1), 0)
						: fraction;
}

static bool
presorted_walker(Node *node, void *context)
{
	return node != NULL && IsA(node, Aggref) ? aggregate_is_presorted((Aggref *) node)
											 : expression_tree_walker(node, presorted_walker, context);
}

static bool
needs_order_of(const Plan *parent, const Plan *child, const Demand *demand)
{
	switch (nodeTag(parent))
	{
		case T_Sort:
		case T_Hash:
		case T_HashJoin:
			return false;
		case T_Gather:
			return demand->needs_order && ((const Gather *) parent)->single_copy;
		case T_Agg:
			return ((const Agg *) parent)->aggstrategy == AGG_SORTED ||
				   ((const Agg *) parent)->aggstrategy == AGG_MIXED ||
				   presorted_walker((Node *) list_make2(parent->targetlist, parent->qual), NULL);
		case T_WindowAgg:
			return demand->needs_order ||
				   ((const WindowAgg *) parent)->partNumCols + ((const WindowAgg *) parent)->ordNumCols > 0;
		case T_NestLoop:
			return demand->needs_order && child == parent->lefttree;
		case T_Append:
		case T_Material:
		case T_Memoize:
		case T_ModifyTable:
		case T_ProjectSet:
		case T_Result:
		case T_SubqueryScan:
			return demand->needs_order;
		default:
			return true;
	}
}

/* As ExecSetTupleBound() does.  Only the nodes right below a Limit are known to keep its ties. */
static bool
passes_limit_on(const Plan *plan, const Limit *limit)
{
	if (IsA(plan, Append) || IsA(plan, SubqueryScan))
		return plan->qual == NIL && limit && limit->limitOption != LIMIT_OPTION_WITH_TIES;
	return (IsA(plan, Result) && plan->qual == NIL) || IsA(plan, MergeAppend) || IsA(plan, GatherMerge);
}

/* A merge join stops only between two keys, unless it is stopped itself or wants just a row's first match. */
static bool
reads_all_ties(const Plan *parent, const Plan *child, const Demand *demand)
{
	if (IsA(parent, Material))
		return demand->reads_all_ties;
	return IsA(parent, MergeJoin) && !demand->partial &&
		   (child == parent->lefttree || !follows_outer_rows((const Join *) parent));
}

Demand
child_demand(const Plan *parent, const Plan *child, const Demand *demand)
{
	bool is_projection = IsA(parent, Result) && parent->qual == NIL;
	bool is_loop = (IsA(parent, NestLoop) || IsA(parent, RecursiveUnion)) && child == parent->righttree;
	bool stops = IsA(parent, MergeJoin) || window_stops_early(parent) ||
				 (IsA(parent, NestLoop) && child == parent->righttree) ||
				 (IsA(parent, Limit) && ((const Limit *) parent)->limitCount);
	bool keeps_rows = IsA(parent, Material) || IsA(parent, Hash) || IsA(parent, Sort);
	Demand result = {.fraction = reads_all_first(parent)	  ? 1
								 : window_stops_early(parent) ? 0
								 : IsA(parent, Limit)		  ? limit_fraction(parent, demand->fraction)
															  : demand->fraction,
					 .partial = !reads_all_first(parent) && (stops || demand->partial),
					 .reads_all_ties = reads_all_ties(parent, child, demand),
					 .is_aggregated = IsA(parent, Agg) || IsA(parent, WindowAgg) ||
									  (demand->is_aggregated && !IsA(parent, Sort)),
					 .needs_order = needs_order_of(parent, child, demand),
					 .in_worker = demand->in_worker || is_gather(parent),
					 .rescanned =
						 is_loop || (demand->rescanned && !(keeps_rows && bms_is_empty(child->extParam))),
					 .in_cursor = demand->in_cursor && (is_projection || IsA(parent, Limit) ||
														IsA(parent, Append) || IsA(parent, SubqueryScan)),
					 .has_distance = demand->has_distance || computes_distance(parent),
					 .limit = IsA(parent, Limit)					   ? (const Limit *) parent
							  : passes_limit_on(parent, demand->limit) ? demand->limit
																	   : NULL,
					 .window = IsA(parent, WindowAgg) ? (const WindowAgg *) parent : NULL,
					 .reader = IsA(parent, Result) || IsA(parent, SubqueryScan) ? demand->reader : parent};

	if (child == parent->lefttree)
		find_columns(parent, demand, &result);
	return result;
}

/* Like child_demand(), but corrected where PostgreSQL is sure to expect too many rows below a LIMIT. */
Demand
likely_demand(const PlannedStmt *statement, const Plan *parent, const Plan *child, const Demand *demand)
{
	Demand result = child_demand(parent, child, demand);

	if (IsA(parent, Limit))
		result.fraction = Min(result.fraction * rows_overestimate(statement->rtable, child), 1);
	return result;
}

typedef struct SubplanUse
{
	const PlannedStmt *statement;
	Demand *demands;
	const Demand *of_node;
} SubplanUse;

/* PostgreSQL takes a search that is not hashed to stop halfway. */
static bool
subplan_use_walker(Node *node, const SubplanUse *use)
{
	const SubPlan *subplan = (const SubPlan *) node;
	const Plan *plan;
	Demand *demand;
	bool stops;

	if (node == NULL || !IsA(node, SubPlan))
		return expression_tree_walker(node, subplan_use_walker, unconstify(SubplanUse *, use));
	plan = list_nth(use->statement->subplans, subplan->plan_id - 1);
	demand = &use->demands[subplan->plan_id - 1];
	stops = subplan->subLinkType == EXISTS_SUBLINK ||
			(subplan->testexpr && subplan->subLinkType != ROWCOMPARE_SUBLINK && !subplan->useHashTable);

	demand->in_worker |= use->of_node->in_worker;
	demand->rescanned |=
		subplan->parParam != NIL || (use->of_node->rescanned && !bms_is_empty(plan->extParam));
	demand->needs_order |= subplan->subLinkType == ARRAY_SUBLINK;
	demand->partial |= stops;
	if (subplan->subLinkType != CTE_SUBLINK)
		demand->fraction = !stops ? 1 : subplan->testexpr ? 0.5 : 1 / Max(plan->plan_rows, 1);
	return expression_tree_walker(node, subplan_use_walker, unconstify(SubplanUse *, use));
}

static void
add_subplan_uses(const PlannedStmt *statement, const Plan *plan, Demand demand, Demand *demands)
{
	ListCell *cell;

	check_stack_depth();
	subplan_use_walker((Node *) list_make2(plan->initPlan, node_exprs(plan)),
					   &(SubplanUse){statement, demands, &demand});
	if (IsA(plan, CteScan))
	{
		Demand *cte = &demands[((const CteScan *) plan)->ctePlanId - 1];

		cte->fraction = Max(cte->fraction, demand.fraction);
		cte->partial |= demand.partial;
		cte->needs_order |= demand.needs_order;
		cte->is_aggregated |= demand.is_aggregated;
	}
	foreach(cell, all_children(plan))
		if (lfirst(cell))
			add_subplan_uses(statement, lfirst(cell), child_demand(plan, lfirst(cell), &demand), demands);
}

/* By plan id, less one, and without observers.  A subplan is used only by those that were planned after it.
 */
Demand *
subplan_demands(const PlannedStmt *statement, Demand demand)
{
	Demand *demands = palloc0(list_length(statement->subplans) * sizeof(Demand));

	if (statement->subplans != NIL)
		add_subplan_uses(statement, statement->planTree, demand, demands);
	for (int i = list_length(statement->subplans) - 1; i >= 0; i--)
		if (list_nth(statement->subplans, i))
			add_subplan_uses(statement, list_nth(statement->subplans, i), demands[i], demands);
	return demands;
}

/* True at a window function that looks at later rows. */
static bool
lookahead_walker(Node *node, void *context)
{
	Oid function = node != NULL && IsA(node, WindowFunc) ? ((WindowFunc *) node)->winfnoid : F_ROW_NUMBER;

	return (function != F_ROW_NUMBER && function != F_RANK_ && function != F_DENSE_RANK_) ||
		   expression_tree_walker(node, lookahead_walker, context);
}

/* The highest number that a condition lets its window function have, or 0. */
static uint64
highest_place(const OpExpr *condition, Oid *function)
{
	int side = IsA(linitial(condition->args), WindowFunc) ? 0 : 1;
	const WindowFunc *call = list_nth(condition->args, side);
	const Const *bound = list_nth(condition->args, 1 - side);
	const DeviceType *type = IsA(bound, Const) && !bound->constisnull ? device_type(bound->consttype) : NULL;
	const char *name = condition->opno < FirstGenbkiObjectId ? get_opname(condition->opno) : "";
	int64 place;

	if (!IsA(call, WindowFunc) || !type || type->family != FAMILY_INTEGER ||
		name[0] != (side == 0 ? '<' : '>') || (name[1] != '\0' && name[1] != '='))
		return 0;
	*function = call->winfnoid;
	value_word(type, bound->constvalue, &place);
	return place < 1 ? 0 : place - (name[1] == '\0');
}

/* PostgreSQL's estimate does not know that a window's run condition ends its rows. */
double
rows_before_stop(const Plan *plan)
{
	const Plan *window = IsA(plan, SubqueryScan) ? ((const SubqueryScan *) plan)->subplan : plan;
	double rows = plan->plan_rows;
	ListCell *cell;

	foreach(cell, window_stops_early(window) ? ((const WindowAgg *) window)->runConditionOrig : NIL)
	{
		Oid function = InvalidOid;
		uint64 place = IsA(lfirst(cell), OpExpr) ? highest_place(lfirst(cell), &function) : 0;

		rows = place > 0 && function != F_DENSE_RANK_ ? Min(rows, (double) place) : rows;
	}
	return rows;
}

/* How many leading keys of the sort are just these columns, or -1.  "from" keys are taken as matched. */
static int
keys_covering(const Sort *sort, int from, const AttrNumber *columns, int count)
{
	Bitmapset *missing = NULL;
	int keys = from;

	for (int i = 0; i < count; i++)
		missing = bms_add_member(missing, columns[i]);
	for (int i = 0; i < from; i++)
		missing = bms_del_member(missing, sort->sortColIdx[i]);
	for (; keys < sort->numCols && bms_is_member(sort->sortColIdx[keys], missing); keys++)
		missing = bms_del_member(missing, sort->sortColIdx[keys]);
	return bms_is_empty(missing) ? keys : -1;
}

/*
 * The top window drops a partition's rows once its run condition fails, so they need not be made.
 * Returns the number of keys that a partition agrees in, or 0.
 */
int
narrow_for_window(const WindowAgg *window, const Sort *sort, EngineSort *narrowed)
{
	int group_keys = keys_covering(sort, 0, window->partColIdx, window->partNumCols);
	int rank_keys =
		group_keys < 0 ? -1 : keys_covering(sort, group_keys, window->ordColIdx, window->ordNumCols);
	ListCell *cell;

	if (!window->topWindow || rank_keys < 0 ||
		lookahead_walker((Node *) list_make2(window->plan.targetlist, window->plan.qual), NULL))
		return 0;
	foreach(cell, window->runConditionOrig)
	{
		Oid function = InvalidOid;
		uint64 place = IsA(lfirst(cell), OpExpr) ? highest_place(lfirst(cell), &function) : 0;

		if (place > 0 && (function == F_ROW_NUMBER || (function == F_RANK_ && rank_keys > 0)))
		{
			narrowed->per_group = place;
			narrowed->rank_keys = function == F_RANK_ ? rank_keys : 0;
		}
	}
	return narrowed->per_group > 0 ? group_keys : 0;
}
