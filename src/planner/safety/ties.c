/*
 * ties.c
 *		Whether a sort's keys settle the order of all that is read of its rows.
 *
 * They do if nothing else is read, or if no two rows agree in them.  Primary keys and the
 * keys of a grouping prove the latter.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "plan/scan_spec.h"
#include "planner/analyze/join_distances.h"
#include "planner/safety/ties.h"

#define ANY_VARNO 0

/* The attributes of one child, or of the scanned table, that a node passes on as some of its columns. */
static Bitmapset *
source_columns(const Plan *plan, const Bitmapset *columns, int varno)
{
	Bitmapset *attributes = NULL;

	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
	{
		const Var *var = (const Var *) list_nth_node(TargetEntry, plan->targetlist, column - 1)->expr;

		if (IsA(var, Var) && var->varattno > 0 && (varno == ANY_VARNO || (int) var->varno == varno))
			attributes = bms_add_member(attributes, var->varattno);
	}
	return attributes;
}

static bool
covers_primary_key(const PlannedStmt *statement, const Scan *scan, const Bitmapset *attributes)
{
	Relation relation = table_open(rt_fetch(scan->scanrelid, statement->rtable)->relid, NoLock);
	Bitmapset *key = RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_PRIMARY_KEY);

	table_close(relation, NoLock);
	for (int i = -1; (i = bms_next_member(key, i)) >= 0;)
		if (!bms_is_member(i + FirstLowInvalidHeapAttributeNumber, attributes))
			return false;
	return key != NULL;
}

static bool
covers(const Bitmapset *columns, const AttrNumber *keys, int count)
{
	for (int i = 0; i < count; i++)
		if (!bms_is_member(keys[i], columns))
			return false;
	return true;
}

static bool is_unique(const PlannedStmt *statement, const Plan *plan, const Bitmapset *columns);

static bool
join_is_unique(const PlannedStmt *statement, const Join *join, const Bitmapset *columns)
{
	const Plan *plan = &join->plan;

	return is_unique(statement, plan->lefttree, source_columns(plan, columns, OUTER_VAR)) &&
		   (follows_outer_rows(join) ||
			is_unique(statement, plan->righttree, source_columns(plan, columns, INNER_VAR)));
}

/* True if no two of the node's rows agree in these columns. */
static bool
is_unique(const PlannedStmt *statement, const Plan *plan, const Bitmapset *columns)
{
	const Bitmapset *below = source_columns(plan, columns, ANY_VARNO);
	const Agg *agg = (const Agg *) plan;

	check_stack_depth();
	if (is_join(plan))
		return join_is_unique(statement, (const Join *) plan, columns);
	if (IsA(plan, SeqScan) || IsA(plan, IndexScan) || IsA(plan, BitmapHeapScan) || is_fuzzy_scan(plan))
		return covers_primary_key(statement, (const Scan *) plan, below);
	switch (nodeTag(plan))
	{
		case T_Agg:
			return agg->groupingSets == NIL && !DO_AGGSPLIT_SKIPFINAL(agg->aggsplit) &&
				   covers(below, agg->grpColIdx, agg->numCols);
		case T_Unique:
			return covers(below, ((const Unique *) plan)->uniqColIdx, ((const Unique *) plan)->numCols);
		case T_SubqueryScan:
			return is_unique(statement, ((const SubqueryScan *) plan)->subplan, below);
		case T_Result:
		case T_Sort:
		case T_IncrementalSort:
		case T_Limit:
		case T_Hash:
		case T_Material:
		case T_Memoize:
		case T_WindowAgg:
			return !plan->lefttree || is_unique(statement, plan->lefttree, below);
		default:
			return false;
	}
}

bool
has_visible_ties(const PlannedStmt *statement, const Sort *sort, const Demand *demand)
{
	Bitmapset *keys = NULL;

	for (int i = 0; i < sort->numCols; i++)
		if (!OidIsValid(sort->collations[i]) || get_collation_isdeterministic(sort->collations[i]))
			keys = bms_add_member(keys, sort->sortColIdx[i]);
	if (demand->some_columns ? bms_is_subset(demand->columns, keys)
							 : bms_num_members(keys) == list_length(sort->plan.targetlist))
		return false;
	return !is_unique(statement, sort->plan.lefttree, keys);
}
