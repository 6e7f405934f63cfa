/*
 * idle_subplans.c
 *		Makes a subplan cheap to start if it is not expected to run.
 *
 * PostgreSQL starts every subplan with the statement, also one whose work a device plan has taken over.  Its
 * nodes then clear hash tables of the estimated size, which can take longer than the device plan does.
 * Smaller ones grow if the subplan runs after all.
 */
#include "postgres.h"

#include "planner/analyze/plans.h"
#include "planner/optimize/idle_subplans.h"

#define FIRST_ENTRIES 4096

/* Grouping sets have a table each. */
static List *
groupings_of(const Plan *plan)
{
	return IsA(plan, Agg) ? lcons(unconstify(Plan *, plan), list_copy(((const Agg *) plan)->chain)) : NIL;
}

static bool
has_large_table(const Plan *plan)
{
	ListCell *cell;

	foreach(cell, groupings_of(plan))
		if (lfirst_node(Agg, cell)->numGroups > FIRST_ENTRIES)
			return true;
	return (IsA(plan, SetOp) && ((const SetOp *) plan)->numGroups > FIRST_ENTRIES) ||
		   (IsA(plan, Memoize) && ((const Memoize *) plan)->est_entries > FIRST_ENTRIES);
}

static bool
visit_to_shrink(const Plan *plan)
{
	SetOp *set_op = (SetOp *) unconstify(Plan *, plan);
	Memoize *memoize = (Memoize *) unconstify(Plan *, plan);
	ListCell *cell;

	foreach(cell, groupings_of(plan))
		lfirst_node(Agg, cell)->numGroups = Min(lfirst_node(Agg, cell)->numGroups, FIRST_ENTRIES);
	if (IsA(plan, SetOp))
		set_op->numGroups = Min(set_op->numGroups, FIRST_ENTRIES);
	if (IsA(plan, Memoize))
		memoize->est_entries = Min(memoize->est_entries, FIRST_ENTRIES);
	return false;
}

/* The stock plan shares the subplan, so this changes a copy. */
Plan *
with_small_tables(Plan *plan)
{
	if (!any_node(plan, has_large_table))
		return plan;
	plan = copyObject(plan);
	(void) any_node(plan, visit_to_shrink);
	return plan;
}
