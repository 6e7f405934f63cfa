/*
 * bins.c
 *		Estimates the groups of date_bin and date_trunc from their column's range.
 *
 * PostgreSQL takes them to be as many as the column has values.
 */
#include "postgres.h"

#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/timestamp.h"

#include "expr/lower.h"
#include "planner/cost/bins.h"

/* The statistics are those of the call's time.  0 if they do not tell. */
double
count_bins(const Expr *call, HeapTuple statistics)
{
	double width = bin_width(call);
	double bins = 0;
	AttStatsSlot slot;

	if (width == 0 || !statistics ||
		!get_attstatsslot(&slot, statistics, STATISTIC_KIND_HISTOGRAM, InvalidOid, ATTSTATSSLOT_VALUES))
		return 0;
	if (slot.valuetype == TIMESTAMPOID || slot.valuetype == TIMESTAMPTZOID)
		bins = ((double) DatumGetTimestamp(slot.values[slot.nvalues - 1]) -
				(double) DatumGetTimestamp(slot.values[0])) /
				   width +
			   1;
	free_attstatsslot(&slot);
	return bins;
}

static double
bins_of_key(PlannerInfo *root, const Expr *key)
{
	VariableStatData time;
	double bins;

	if (bin_width(key) == 0)
		return 0;
	examine_variable(root, lsecond(((const FuncExpr *) key)->args), 0, &time);
	bins = count_bins(key, time.statsTuple);
	ReleaseVariableStats(time);
	return bins;
}

/* Lowers the rows of a grouping's paths.  Their costs stay. */
void
estimate_binned_groups(PlannerInfo *root, const RelOptInfo *input, RelOptInfo *grouped)
{
	List *others = NIL;
	double groups = 1;
	ListCell *cell;

	foreach(cell, get_sortgrouplist_exprs(root->parse->groupClause, root->processed_tlist))
	{
		double bins = bins_of_key(root, lfirst(cell));

		groups *= Max(bins, 1);
		others = bins > 0 ? others : lappend(others, lfirst(cell));
	}
	if (list_length(others) == list_length(root->parse->groupClause) || root->parse->groupingSets != NIL)
		return;
	groups = clamp_row_est(groups * estimate_num_groups(root, others, input->rows, NULL, NULL));
	foreach(cell, grouped->pathlist)
		((Path *) lfirst(cell))->rows = Min(((Path *) lfirst(cell))->rows, groups);
}
