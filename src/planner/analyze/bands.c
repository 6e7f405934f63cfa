/*
 * bands.c
 *		Corrects the estimates of index searches between two values of an outer row.
 *
 * PostgreSQL takes a ninth of the table to be in such a band, where most have a few rows.  Its plan would
 * then seem worth replacing by any other.  If a band is wide after all, a device only gains more.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/columns.h"
#include "planner/analyze/bands.h"

#define ROWS_IN_BAND 10.0

static List *
index_quals_of(const Plan *plan)
{
	return IsA(plan, IndexScan)			? ((const IndexScan *) plan)->indexqualorig
		   : IsA(plan, IndexOnlyScan)	? ((const IndexOnlyScan *) plan)->recheckqual
		   : IsA(plan, BitmapIndexScan) ? ((const BitmapIndexScan *) plan)->indexqualorig
		   : IsA(plan, BitmapHeapScan)	? ((const BitmapHeapScan *) plan)->bitmapqualorig
										: NIL;
}

static bool
searches_band(const Plan *plan)
{
	int bounds = 0;
	ListCell *cell;

	foreach(cell, bms_is_empty(plan->extParam) ? NIL : index_quals_of(plan))
	{
		const OpExpr *qual = lfirst(cell);

		bounds +=
			IsA(qual, OpExpr) && executor_params((const Expr *) qual) && get_oprrest(qual->opno) != F_EQSEL;
	}
	return bounds >= 2;
}

/* The share of the estimated rows that a node is likely to work on. */
double
input_band_share(const Plan *plan)
{
	check_stack_depth();
	if (searches_band(plan))
		return Min(ROWS_IN_BAND / plan->plan_rows, 1);
	return (plan->lefttree ? band_share(plan->lefttree) : 1) *
		   (plan->righttree ? band_share(plan->righttree) : 1);
}

/* And of those that it gives. */
double
band_share(const Plan *plan)
{
	double share = IsA(plan, Agg) || IsA(plan, Limit) ? 1 : input_band_share(plan);

	return Max(share, 1 / Max(plan->plan_rows, 1));
}
