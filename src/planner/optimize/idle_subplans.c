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

#define SHRINK(entries) ((entries) = Min(entries, FIRST_ENTRIES))

/* A NodeTest that holds for no node, and so visits all.  Grouping sets have a table each. */
static bool
shrink_tables(const Plan *visited)
{
	Plan *plan = unconstify(Plan *, visited);
	ListCell *cell;

	foreach(cell, IsA(plan, Agg) ? lcons(plan, list_copy(((Agg *) plan)->chain)) : NIL)
		SHRINK(lfirst_node(Agg, cell)->numGroups);
	if (IsA(plan, SetOp))
		SHRINK(((SetOp *) plan)->numGroups);
	if (IsA(plan, Memoize))
		SHRINK(((Memoize *) plan)->est_entries);
	return false;
}

/* The stock plan shares the subplan, so this changes a copy. */
Plan *
with_small_tables(Plan *plan)
{
	plan = copyObject(plan);
	(void) any_node(plan, shrink_tables);
	return plan;
}
