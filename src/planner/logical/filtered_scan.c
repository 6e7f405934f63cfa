/*
 * filtered_scan.c
 *		Takes the conditions off the scan of a CTE or of a subquery, where a subquery is to be unnested.
 *
 * Either they have that subquery, or the scan is part of it and they correlate it.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "planner/analyze/plans.h"
#include "planner/analyze/serial.h"
#include "planner/logical/logical.h"

/* The plan whose rows a node scans, or NULL. */
static const Plan *
scanned_plan(const Normalizer *normalizer, const Plan *plan)
{
	return IsA(plan, CteScan) || IsA(plan, SubqueryScan)
			   ? llast(row_sources(normalizer->options.statement, plan, &(Bitmapset *){NULL}))
			   : NULL;
}

bool
is_filtered_scan(const Normalizer *normalizer, const Plan *plan)
{
	const Plan *scanned = scanned_plan(normalizer, plan);

	return scanned && normalizer->options.may_reorder && !is_correlated(normalizer, scanned) &&
		   !rt_fetch(((const Scan *) plan)->scanrelid, normalizer->options.statement->rtable)
				->security_barrier &&
		   (is_correlated(normalizer, plan) || may_unnest((Node *) list_make2(plan->targetlist, plan->qual)));
}

/* Makes each of the scan's Vars refer to its place among them. */
static Node *
placing_mutator(Node *node, List *vars)
{
	ListCell *cell;

	foreach(cell, node != NULL && IsA(node, Var) ? vars : NIL)
		if (equal(lfirst(cell), node))
			return (Node *) makeVar(OUTER_VAR, (AttrNumber) (foreach_current_index(cell) + 1), exprType(node),
									exprTypmod(node), exprCollation(node), 0);
	return expression_tree_mutator(node, placing_mutator, vars);
}

bool
collect_filtered_scan(Normalizer *normalizer, Plan *plan, LogicalPart *part)
{
	List *exprs = list_make2(target_exprs(plan), plan->qual);
	List *vars = vars_of(exprs);
	Plan *bare = copy_plan_node(plan);
	List *columns;
	ListCell *cell;

	set_origin(bare, NULL);
	bare->targetlist = bare->qual = bare->initPlan = NIL;
	bare->plan_rows = scanned_plan(normalizer, plan)->plan_rows;
	foreach(cell, vars)
		bare->targetlist = lappend(
			bare->targetlist,
			makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	if (IsA(bare, SubqueryScan))
		((SubqueryScan *) bare)->subplan =
			normalize_node(normalizer, ((SubqueryScan *) plan)->subplan, false);

	*part = (LogicalPart){node_relation(normalizer, bare, &columns)};
	if (!to_logical(normalizer, placing_mutator((Node *) exprs, vars), columns, NIL, 0, &exprs))
		return false;
	part->targets = linitial(exprs);
	place_quals(lsecond(exprs), part->tree->relations, &part->tree->quals, &part->correlated);
	normalizer->changes.is_reordered = true;
	return true;
}
