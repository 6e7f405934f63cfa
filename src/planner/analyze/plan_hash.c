/*
 * plan_hash.c
 *		Hashes a part of the stock plan, to know it again in a later statement.
 */
#include "postgres.h"

#include "access/table.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/datum.h"

#include "compat.h"
#include "plan/scan_spec.h"
#include "planner/analyze/plan_hash.h"
#include "planner/analyze/plans.h"
#include "settings.h"

static void
add_to_shape(HistoryKeys *keys, uint32 value)
{
	keys->shape = hash_combine64(keys->shape, murmurhash32(value));
}

static bool
note_function(Oid function, void *keys)
{
	add_to_shape(keys, function);
	return false;
}

static bool
hashing_walker(Node *node, HistoryKeys *keys)
{
	const Const *known = (const Const *) node;

	if (node == NULL)
		return false;
	add_to_shape(keys, IsA(node, Var) ? ((Var *) node)->varattno : nodeTag(node));
	(void) check_functions_in_node(node, note_function, keys);
	if (IsA(node, Const) && !known->constisnull)
		keys->exact = hash_combine64(keys->exact,
									 datum_image_hash(known->constvalue, known->constbyval, known->constlen));
	return expression_tree_walker(node, hashing_walker, keys);
}

/* A table that has been rewritten or truncated starts afresh. */
static void
hash_plan(const PlannedStmt *statement, const Plan *plan, HistoryKeys *keys)
{
	Index index =
		IsA(plan, SeqScan) || reads_index(plan) || is_fuzzy_scan(plan) ? ((const Scan *) plan)->scanrelid : 0;
	Relation relation = index > 0 ? table_open(rt_fetch(index, statement->rtable)->relid, NoLock) : NULL;
	ListCell *cell;

	check_stack_depth();
	add_to_shape(keys, relation ? RelationFileNumber(relation) : nodeTag(plan));
	if (relation)
		table_close(relation, NoLock);
	hashing_walker(node_exprs(plan), keys);
	for (int i = 0; IsA(plan, Sort) && i < ((const Sort *) plan)->numCols; i++)
		add_to_shape(keys, ((const Sort *) plan)->sortColIdx[i]);
	foreach(cell, all_children(plan))
		if (lfirst(cell))
			hash_plan(statement, lfirst(cell), keys);
}

static bool
has_history(void)
{
	return gpuext_mode == MODE_AUTO && gpuext_feedback;
}

/* What all parts of a statement share.  Any may depend on a subplan.  Roles learn nothing from each other's
 * rows. */
HistoryKeys
statement_keys(const PlannedStmt *statement)
{
	HistoryKeys keys = {0};
	ListCell *cell;

	add_to_shape(&keys, MyDatabaseId);
	add_to_shape(&keys, GetUserId());
	add_to_shape(&keys, gpuext_device);
	foreach(cell, has_history() ? statement->subplans : NIL)
		if (lfirst(cell))
			hash_plan(statement, lfirst(cell), &keys);
	return keys;
}

/* Adds a part to the statement's keys.  The Limit is the one above that plan, or NULL. */
HistoryKeys
history_keys(const PlannedStmt *statement, HistoryKeys keys, const Plan *plan, const Limit *limit)
{
	if (!has_history())
		return (HistoryKeys){0};
	hashing_walker(limit ? node_conditions(&limit->plan) : NULL, &keys);
	hash_plan(statement, plan, &keys);
	keys.exact = hash_combine64(keys.shape, keys.exact);
	return keys;
}
