/*
 * bins.c
 *		Estimates the groups of date_bin, date_trunc and to_char from their column's range.
 *
 * PostgreSQL takes them to be as many as the column has values.
 */
#include "postgres.h"

#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/timestamp.h"

#include "expr/lower.h"
#include "planner/cost/bins.h"

/* In microseconds, the finest field that a format may have.  0 if that is a second or less. */
static double
format_width(const char *format)
{
	static const struct
	{
		const char *pattern;
		double days;
	} fields[] = {{"S", 0},
				  {"F", 0},
				  {"MI", 1.0 / (HOURS_PER_DAY * MINS_PER_HOUR)},
				  {"H", 1.0 / HOURS_PER_DAY},
				  {"D", 1},
				  {"J", 1},
				  {"W", 7},
				  {"M", DAYS_PER_MONTH},
				  {"Q", 3 * DAYS_PER_MONTH},
				  {"Y", DAYS_PER_YEAR}};
	const char *upper = asc_toupper(format, strlen(format));

	for (size_t i = 0; i < lengthof(fields); i++)
		if (strstr(upper, fields[i].pattern))
			return fields[i].days * USECS_PER_DAY;
	return 0;
}

/* In microseconds, the time in which a key stays the same, or 0.  Sets its operand that is the time. */
double
span_of_key(const Expr *key, Node **time)
{
	const FuncExpr *call = (const FuncExpr *) key;
	const Const *format;

	if (!IsA(key, FuncExpr) || list_length(call->args) < 2)
		return 0;
	*time = lsecond(call->args);
	if (call->funcid != F_TO_CHAR_TIMESTAMPTZ_TEXT && call->funcid != F_TO_CHAR_TIMESTAMP_TEXT)
		return bin_width(key);
	*time = linitial(call->args);
	format = lsecond(call->args);
	return IsA(format, Const) && !format->constisnull ? format_width(TextDatumGetCString(format->constvalue))
													  : 0;
}

/* The statistics are those of the call's time.  0 if they do not tell. */
double
count_bins(const Expr *call, HeapTuple statistics)
{
	double width = span_of_key(call, &(Node *){0});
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
	Node *operand = NULL;
	double bins;

	if (span_of_key(key, &operand) == 0)
		return 0;
	examine_variable(root, operand, 0, &time);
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
