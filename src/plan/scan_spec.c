/*
 * scan_spec.c
 *		Stores a GpuScanPlan in a CustomScan, which may hold only nodes.
 *
 * Expressions go in custom_exprs, where the planner finds their parameters and
 * fixes their references: the limit, the offset and then the keys.
 */
#include "postgres.h"

#include "nodes/value.h"

#include "plan/scan_spec.h"

enum
{
	PRIVATE_PRECOMPUTING,
	PRIVATE_HIDES_ROWS,
	PRIVATE_IS_VOLATILE,
	PRIVATE_KEY_FLAGS
};

enum
{
	EXPR_LIMIT,
	EXPR_OFFSET,
	EXPR_FIRST_KEY
};

#define KEY_DESCENDING 1
#define KEY_NULLS_FIRST 2

void
gpuscan_store_plan(const GpuScanPlan *plan, CustomScan *scan)
{
	List *flags = NIL;
	ListCell *cell;

	if (plan->keys != NIL)
		scan->custom_exprs = list_make2(plan->limit, plan->offset);
	foreach(cell, plan->keys)
	{
		const SortKeySpec *key = lfirst(cell);

		scan->custom_exprs = lappend(scan->custom_exprs, key->expr);
		flags = lappend_int(flags, key->descending * KEY_DESCENDING | key->nulls_first * KEY_NULLS_FIRST);
	}
	scan->custom_exprs = copyObject(scan->custom_exprs);
	scan->custom_private = list_make4(makeInteger(plan->precomputing), makeBoolean(plan->hides_rows),
									  makeBoolean(plan->is_volatile), flags);
	node_estimate_store(&plan->estimate, scan);
}

void
gpuscan_load_plan(const CustomScan *scan, GpuScanPlan *plan)
{
	const List *stored = scan->custom_private;
	ListCell *cell;

	*plan = (GpuScanPlan){.estimate = *node_estimate_of(scan),
						  .precomputing = intVal(list_nth(stored, PRIVATE_PRECOMPUTING)),
						  .hides_rows = boolVal(list_nth(stored, PRIVATE_HIDES_ROWS)),
						  .is_volatile = boolVal(list_nth(stored, PRIVATE_IS_VOLATILE))};
	foreach(cell, (List *) list_nth(stored, PRIVATE_KEY_FLAGS))
	{
		SortKeySpec *key = palloc(sizeof(SortKeySpec));

		key->expr = list_nth(scan->custom_exprs, EXPR_FIRST_KEY + foreach_current_index(cell));
		key->descending = (lfirst_int(cell) & KEY_DESCENDING) != 0;
		key->nulls_first = (lfirst_int(cell) & KEY_NULLS_FIRST) != 0;
		plan->keys = lappend(plan->keys, key);
	}
	if (plan->keys != NIL)
	{
		plan->limit = list_nth(scan->custom_exprs, EXPR_LIMIT);
		plan->offset = list_nth(scan->custom_exprs, EXPR_OFFSET);
	}
}

/* True for a fuzzy scan that drops the rows which cannot be among the first in some order. */
bool
scan_has_top(const Plan *plan)
{
	return is_fuzzy_scan(plan) &&
		   list_nth(((const CustomScan *) plan)->custom_private, PRIVATE_KEY_FLAGS) != NIL;
}
