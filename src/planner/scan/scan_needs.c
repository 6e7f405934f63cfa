/*
 * scan_needs.c
 *		What the rest of a query needs from the scan of one table.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"

#include "expr/functions.h"
#include "expr/program.h"
#include "planner/analyze/planning.h"
#include "planner/scan/scan_needs.h"

static bool
runs_before(const RestrictInfo *a, const RestrictInfo *b)
{
	Index a_level = a->leakproof && a->eval_cost.per_tuple < 10 * cpu_operator_cost ? 0 : a->security_level;
	Index b_level = b->leakproof && b->eval_cost.per_tuple < 10 * cpu_operator_cost ? 0 : b->security_level;

	return a_level != b_level ? a_level < b_level : a->eval_cost.per_tuple < b->eval_cost.per_tuple;
}

/* The table's quals in the order that the plan will give them: by security level, then cost. */
List *
ordered_quals(const RelOptInfo *rel)
{
	List *ordered = NIL;
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		RestrictInfo *qual = lfirst(cell);
		int position = list_length(ordered);

		if (qual->pseudoconstant)
			continue;
		while (position > 0 && runs_before(qual, list_nth(ordered, position - 1)))
			position--;
		ordered = list_insert_nth(ordered, position, qual);
	}
	foreach(cell, ordered)
		lfirst(cell) = ((RestrictInfo *) lfirst(cell))->clause;
	return ordered;
}

/* Only then does PostgreSQL evaluate the query's targets in the scan. */
bool
is_only_table(const PlannerInfo *root)
{
	return bms_membership(root->all_baserels) == BMS_SINGLETON;
}

static bool
is_grouped(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		   query->havingQual != NULL;
}

/* Rewrites an expression of the query for a partition or a child. */
static Node *
for_table(PlannerInfo *root, RelOptInfo *rel, Node *expr)
{
	RelOptInfo *parent = rel;

	while (root->append_rel_array && root->append_rel_array[parent->relid])
		parent = root->simple_rel_array[root->append_rel_array[parent->relid]->parent_relid];
	return parent == rel ? expr : adjust_for_child(root, expr, rel, parent);
}

static bool
is_repeatable(Node *expr)
{
	return !contain_volatile_functions(expr) && !contain_subplans(expr);
}

/* Sorted groups are aggregated as they are fetched, so the later ones may never be. */
bool
fetches_every_group(const PlannerInfo *root)
{
	return root->parent_root == NULL && root->tuple_fraction <= 0;
}

static bool
may_aggregate_every_row(const PlannerInfo *root)
{
	List *groups = root->parse->groupClause;

	return groups == NIL || fetches_every_group(root) ||
		   (enable_hashagg && root->numOrderedAggs == 0 && grouping_is_hashable(groups));
}

/* The distances that aggregates compute for every row that they get, and that a scan may compute for them. */
List *
aggregated_distances(const PlannerInfo *root)
{
	List *parts = list_make2(root->processed_tlist, root->parse->havingQual);
	List *distances = NIL;
	ListCell *cell;

	/* As further columns they would make a sort spill sooner, which shuffles its ties. */
	if (current_planning->keeps_shape && root->parse->groupClause != NIL)
		return NIL;
	foreach(cell, pull_var_clause((Node *) parts, PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
													  PVC_RECURSE_PLACEHOLDERS))
	{
		const Aggref *aggregate = lfirst(cell);

		if (IsA(aggregate, Aggref))
			distances = list_concat_unique(
				distances,
				find_distances(aggregate->aggfilter ? (void *) aggregate->aggfilter : aggregate->args, true));
	}
	foreach(cell, distances)
		if (!is_repeatable(lfirst(cell)))
			distances = foreach_delete_current(distances, cell);
	return distances;
}

/* The expressions that the scan will compute for each row that passes. */
List *
scan_targets(PlannerInfo *root, RelOptInfo *rel)
{
	const Query *query = root->parse;
	List *targets = NIL;
	ListCell *cell;

	if (!is_only_table(root))
		return NIL;
	foreach(cell, root->processed_tlist)
	{
		TargetEntry *target = lfirst(cell);
		Index reference = target->ressortgroupref;

		if (is_grouped(query)
				? reference && get_sortgroupref_clause_noerr(reference, query->groupClause)
				: !query->hasWindowFuncs || (reference && !contain_window_function((Node *) target->expr)))
			targets = lappend(targets, target->expr);
	}
	if (query->hasAggs && rel->reloptkind == RELOPT_BASEREL && query->groupingSets == NIL &&
		may_aggregate_every_row(root))
		targets = list_concat(targets, aggregated_distances(root));
	return (List *) for_table(root, rel, (Node *) targets);
}

/*
 * If the query is this table ORDER BY ... LIMIT, returns the leading keys that
 * sort in their type's usual order.  Rows behind the limit then affect nothing.
 */
List *
top_keys(PlannerInfo *root, RelOptInfo *rel)
{
	const Query *query = root->parse;
	List *keys = NIL;
	ListCell *cell;

	if (!query->limitCount || !is_only_table(root) || is_grouped(query) || query->hasWindowFuncs ||
		query->hasTargetSRFs || query->distinctClause != NIL || !is_repeatable(query->limitCount) ||
		!is_repeatable(query->limitOffset) || root->limit_tuples > ENGINE_MAX_TOP)
		return NIL;

	foreach(cell, query->sortClause)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *expr = get_sortgroupclause_expr(clause, root->processed_tlist);
		Node *own = for_table(root, rel, expr);
		SortKeySpec *key;
		bool is_descending;

		/* A branch of a UNION ALL can have a collation of its own. */
		if (!is_usual_order(clause->sortop, exprType(expr), &is_descending) ||
			exprCollation(own) != exprCollation(expr))
			break;
		key = palloc(sizeof(SortKeySpec));
		*key = (SortKeySpec){(Expr *) own, is_descending, clause->nulls_first};
		keys = lappend(keys, key);
	}
	return keys;
}
