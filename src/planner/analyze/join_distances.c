/*
 * join_distances.c
 *		What a finished plan's estimates miss of the distances in and above its joins.
 *
 * Those of a scan have been repriced while planning.  Here it is too late to change
 * PostgreSQL's choices, but the plan is compared with its rewritten forms at its true cost.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "utils/selfuncs.h"

#include "expr/functions.h"
#include "planner/analyze/join_distances.h"
#include "planner/analyze/notes.h"
#include "planner/cost/estimate.h"
#include "planner/cost/model.h"
#include "planner/cost/trigram_estimate.h"

/* Each row of the smaller side is taken to match at least so many, where PostgreSQL takes a third of all. */
#define MATCHES_PER_ROW 20.0
#define LIMIT_MARGIN 4.0
#define QUICK_MATCH_SHARE 0.2

bool
is_join(const Plan *plan)
{
	return IsA(plan, NestLoop) || IsA(plan, HashJoin) || IsA(plan, MergeJoin);
}

static List *
join_quals(const Plan *plan)
{
	return is_join(plan) ? ((const Join *) plan)->joinqual : NIL;
}

bool
joins_by_distance(const Plan *plan)
{
	return find_distances(join_quals(plan), false) != NIL;
}

bool
computes_distance(const Plan *plan)
{
	return find_all_distances(list_make3(plan->targetlist, plan->qual, join_quals(plan))) != NIL;
}

/* The pairs that reach a join's own quals. */
double
join_pairs(const Plan *plan)
{
	double all = plan->lefttree->plan_rows * plan->righttree->plan_rows;

	if (IsA(plan, NestLoop))
		return all;
	if (((const Join *) plan)->jointype != JOIN_INNER)
		return Max(all / DEFAULT_NUM_DISTINCT, plan->plan_rows);
	return Min(all, plan->plan_rows / pow(DEFAULT_INEQ_SEL, list_length(join_quals(plan))));
}

/* Is it a semi or anti loop whose one condition is so wide that each row matches within a few pairs? */
bool
matches_at_once(const List *tables, const Plan *plan)
{
	JoinType type = ((const Join *) plan)->jointype;

	return IsA(plan, NestLoop) && (type == JOIN_SEMI || type == JOIN_ANTI) &&
		   list_length(join_quals(plan)) == 1 && share_of_pairs(tables, plan) >= QUICK_MATCH_SHARE;
}

/* The rows that it gives. */
double
join_rows(const List *tables, const Plan *plan)
{
	JoinType type = ((const Join *) plan)->jointype;
	double outer = plan->lefttree->plan_rows;
	double inner = plan->righttree->plan_rows;
	double kept = type == JOIN_INNER   ? 0
				  : type == JOIN_LEFT  ? outer
				  : type == JOIN_RIGHT ? inner
									   : plan->plan_rows;

	if (!joins_by_distance(plan))
		return plan->plan_rows;
	return Min(plan->plan_rows, kept + Max(MATCHES_PER_ROW * Min(outer, inner),
										   join_pairs(plan) * share_of_pairs(tables, plan)));
}

/*
 * By how much PostgreSQL is sure to overestimate a node's rows, and so takes too small a share of them to
 * satisfy a LIMIT.  If in doubt, PostgreSQL keeps the query: it may be done before a device has read its
 * inputs.
 */
double
rows_overestimate(const List *tables, const Plan *plan)
{
	if (is_join(plan) && joins_by_distance(plan))
		return share_of_pairs(tables, plan) < 0
				   ? 1
				   : Max(plan->plan_rows / join_rows(tables, plan) / LIMIT_MARGIN, 1);
	return plan->lefttree && !reads_all_first(plan) ? rows_overestimate(tables, plan->lefttree) : 1;
}

/* What one run of a scan spends on searching pg_trgm's indexes. */
static double
index_search_seconds(const PlannedStmt *statement, const Plan *plan)
{
	double seconds = 0;
	ListCell *cell;

	foreach(cell, IsA(plan, BitmapOr) ? ((const BitmapOr *) plan)->bitmapplans : NIL)
		seconds += index_search_seconds(statement, lfirst(cell));
	if ((IsA(plan, IndexScan) || IsA(plan, BitmapIndexScan)) &&
		find_distances(IsA(plan, IndexScan) ? node_exprs(plan)
											: (Node *) ((const BitmapIndexScan *) plan)->indexqualorig,
					   false) != NIL)
		seconds = trigram_scan_seconds(statement->rtable, plan,
									   table_size(statement, ((const Scan *) plan)->scanrelid).tuples);
	return seconds;
}

/* The time for one run of a subplan, or of the inner side of a loop. */
static double
rescan_seconds(const PlannedStmt *statement, const Plan *plan)
{
	double seconds = 0;

	for (; plan && !is_join(plan) && !IsA(plan, CustomScan); plan = plan->lefttree)
	{
		List *tested = find_distances(plan->qual, false);
		const Plan *input = IsA(plan, Agg) ? plan->lefttree : plan;

		if (IsA(input, CustomScan))
			break;
		seconds += index_search_seconds(statement, plan) +
				   plan->plan_rows / DEFAULT_INEQ_SEL * distance_seconds(statement->rtable, plan, tested) +
				   input->plan_rows *
					   distance_seconds(statement->rtable, plan, find_all_distances(plan->targetlist));
	}
	return seconds;
}

/* What one node spends on distances beyond its cost. */
Cost
hidden_cost(const PlannedStmt *statement, const Plan *plan)
{
	const List *tables = statement->rtable;
	double rows = IsA(plan, Agg)  ? plan->lefttree->plan_rows
				  : is_join(plan) ? join_rows(tables, plan)
								  : plan->plan_rows;
	double seconds = 0;
	ListCell *cell;

	if (IsA(plan, IndexScan) || IsA(plan, BitmapHeapScan))
		seconds += index_search_seconds(statement, IsA(plan, IndexScan) ? plan : plan->lefttree);
	if (plan->lefttree)
		seconds += rows * distance_seconds(tables, plan,
										   find_all_distances(list_make2(plan->targetlist, plan->qual)));
	if (is_join(plan))
		seconds += join_pairs(plan) * distance_seconds(tables, plan, find_distances(join_quals(plan), false));
	if (IsA(plan, NestLoop) && ((const NestLoop *) plan)->nestParams != NIL)
		seconds += plan->lefttree->plan_rows * rescan_seconds(statement, plan->righttree);

	foreach(cell, statement->subplans != NIL ? subplans_in(plan->targetlist) : NIL)
	{
		const SubPlan *subplan = lfirst(cell);

		if (subplan->parParam != NIL)
			seconds += rows * rescan_seconds(statement, list_nth(statement->subplans, subplan->plan_id - 1));
	}
	return seconds_to_cost(seconds);
}
