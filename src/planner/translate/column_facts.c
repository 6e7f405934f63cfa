/*
 * column_facts.c
 *		What statistics say of a device plan's columns, now that the planner is done.
 *
 * An expression counts as its first Var.  Only a table's columns have statistics.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "expr/lower.h"
#include "expr/values.h"
#include "planner/cost/bins.h"
#include "planner/translate/column_facts.h"

/* Any number of this precision is narrow. */
#define SAFE_PRECISION 17

static const Var *
first_var(const Expr *column)
{
	List *vars = pull_var_clause((Node *) column, 0);

	return vars != NIL ? linitial(vars) : NULL;
}

/* The caller releases it. */
static HeapTuple
search_statistics(const PlanBuilder *builder, const Var *var)
{
	Oid relation = var ? builder->inputs[var->varno - 1].relation : InvalidOid;

	return OidIsValid(relation) ? SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(relation),
												  Int16GetDatum(var->varattno), BoolGetDatum(false))
								: NULL;
}

/*
 * Statistics count only the pointer to a value that is out of line, and have no samples of long values.  A
 * column without any is taken to have all that the table keeps out of line.
 */
static double
toasted_width(const PlanBuilder *builder, const Var *var)
{
	const InputFacts *input = &builder->inputs[var->varno - 1];
	HeapTuple statistics =
		get_typlen(var->vartype) == -1 && var->vartypmod < 0 ? search_statistics(builder, var) : NULL;
	Relation relation;
	Oid toast;
	bool has_samples;
	double bytes;

	if (!statistics)
		return 0;
	has_samples = ((Form_pg_statistic) GETSTRUCT(statistics))->stakind1 != 0;
	ReleaseSysCache(statistics);
	if (has_samples)
		return 0;
	relation = table_open(input->relation, NoLock);
	toast = relation->rd_rel->reltoastrelid;
	table_close(relation, NoLock);
	if (!OidIsValid(toast))
		return 0;
	relation = table_open(toast, AccessShareLock);
	bytes = (double) RelationGetNumberOfBlocks(relation) * BLCKSZ * list_length(input->tables);
	table_close(relation, AccessShareLock);
	return Min(bytes / Max(input->rows, 1), ENGINE_MAX_STRING_BYTES);
}

double
column_width(const PlanBuilder *builder, const Expr *column)
{
	const Var *var = first_var(column);
	const InputFacts *input = var ? &builder->inputs[var->varno - 1] : NULL;
	int32 width = input && OidIsValid(input->relation) ? get_attavgwidth(input->relation, var->varattno) : 0;

	if (width > 0)
		return width + (IsA(column, Var) ? toasted_width(builder, var) : 0);
	width = get_typavgwidth(exprType((Node *) column), exprTypmod((Node *) column));
	return input && input->choice && get_typlen(var->vartype) < 0
			   ? Min(input->width, Max(width, input->width / 2))
			   : width;
}

/* Among so many of its rows. */
double
column_distinct(const PlanBuilder *builder, const Expr *column, double rows)
{
	const Var *var = first_var(column);
	HeapTuple statistics = search_statistics(builder, var);
	double bins = count_bins(column, statistics);
	double distinct;

	if (!statistics)
		return rows;
	distinct = ((Form_pg_statistic) GETSTRUCT(statistics))->stadistinct;
	ReleaseSysCache(statistics);
	if (distinct < 0)
		distinct *= -builder->inputs[var->varno - 1].rows;
	distinct = distinct > 0 ? Min(distinct, rows) : rows;
	return bins > 0 ? Min(bins, distinct) : distinct;
}

static bool
samples_fit(HeapTuple statistics, int kind, const DeviceType *type)
{
	AttStatsSlot slot;
	bool fit = true;

	if (!get_attstatsslot(&slot, statistics, kind, InvalidOid, ATTSTATSSLOT_VALUES))
		return true;
	for (int i = 0; fit && i < slot.nvalues; i++)
		fit = value_fits(type, slot.values[i]);
	free_attstatsslot(&slot);
	return fit;
}

/* Is some value likely to be a wide numeric? */
bool
column_may_be_wide(const PlanBuilder *builder, const Expr *column)
{
	const DeviceType *type = device_type(exprType((Node *) column));
	const Var *var = first_var(column);
	int32 modifier = exprTypmod((Node *) column);
	HeapTuple statistics;
	bool fit;

	if (var && !is_supplied(&builder->spec.inputs[var->varno - 1]))
		return false;
	if (type->family != FAMILY_NUMERIC ||
		(modifier >= VARHDRSZ && (modifier - VARHDRSZ) >> 16 <= SAFE_PRECISION))
		return false;
	if (!IsA(column, Var))
		return !is_likely_narrow(column) ||
			   (var && device_type(var->vartype) == type && column_may_be_wide(builder, (const Expr *) var));

	statistics = search_statistics(builder, var);
	if (!statistics)
		return true;

	/* The samples include hidden rows. */
	fit = builder->rewriting->hides_rows || (samples_fit(statistics, STATISTIC_KIND_MCV, type) &&
											 samples_fit(statistics, STATISTIC_KIND_HISTOGRAM, type));
	ReleaseSysCache(statistics);
	return !fit;
}
