/*
 * estimate.c
 *		The cost and selectivity of string measures, which PostgreSQL does not know.
 *
 * PostgreSQL prices a distance like an integer comparison, and takes a third of all
 * rows to be within any threshold.  The function's COST cannot mend that: it
 * would reorder quals, which changes the rows that raise errors.
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "expr/functions.h"
#include "expr/values.h"
#include "expr/pattern.h"
#include "planner/cost/estimate.h"
#include "planner/cost/model.h"
#include "planner/cost/trigram_estimate.h"

/* In plain calls: matching or formatting a string, finding the parts of a match, and a function that is not
 * in C. */
#define MATCH_CALLS 5
#define CAPTURE_CALLS 20
#define INTERPRETED_CALLS 12

/* Likewise making the trigrams of a name. */
#define TRIGRAM_CALLS 12

/* The time of a call includes matching so many bytes. */
#define BYTES_PER_CALL 24

/* For a parameter, or a column without statistics. */
#define DEFAULT_LENGTH 10.0
#define DEFAULT_THRESHOLD 2.0

/* A short term also meets the column's shorter strings. */
#define SHORT_STRINGS 0.7
#define SHORT_PAIRS 0.9

/* Values tried from each of a column's lists of statistics. */
#define MAX_SAMPLES 50

typedef struct LengthSum
{
	const List *tables;
	const Plan *plan;
	double length;
} LengthSum;

static double length_in(const List *tables, const Plan *plan, const Expr *text);

static double
var_length(const LengthSum *sum, const Var *var)
{
	const Plan *child = var->varno == OUTER_VAR	  ? sum->plan->lefttree
						: var->varno == INNER_VAR ? sum->plan->righttree
												  : NULL;
	int32 width = IS_SPECIAL_VARNO(var->varno)
					  ? 0
					  : get_attavgwidth(rt_fetch(var->varno, sum->tables)->relid, var->varattno);

	if (child)
		return length_in(sum->tables, child,
						 list_nth_node(TargetEntry, child->targetlist, var->varattno - 1)->expr);
	return width > 1 ? width - 1 : DEFAULT_LENGTH;
}

static bool
length_walker(Node *node, LengthSum *sum)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		sum->length += var_length(sum, (Var *) node);
	else if (IsA(node, Const))
	{
		const Const *value = (Const *) node;

		if (value->constlen == -1 && !value->constisnull)
			sum->length += (double) VARSIZE_ANY_EXHDR(DatumGetPointer(value->constvalue));
	}
	else if (IsA(node, Param))
		sum->length += get_typlen(exprType(node)) == -1 ? DEFAULT_LENGTH : 0;
	else if (IsA(node, FuncExpr) &&
			 (((FuncExpr *) node)->funcid == F_LEFT || ((FuncExpr *) node)->funcid == F_RIGHT))
	{
		const Const *count = lsecond(((FuncExpr *) node)->args);
		double whole = length_in(sum->tables, sum->plan, linitial(((FuncExpr *) node)->args));
		int32 kept = IsA(count, Const) && !count->constisnull ? DatumGetInt32(count->constvalue) : -1;

		sum->length += kept >= 0 ? Min(whole, kept) : whole;
	}
	else
		return expression_tree_walker(node, length_walker, sum);
	return false;
}

/*
 * The average length of a text expression: that of the strings in it.  With a plan, it is one of
 * that node's.
 */
static double
length_in(const List *tables, const Plan *plan, const Expr *text)
{
	LengthSum sum = {tables, plan, 0};

	length_walker((Node *) text, &sum);
	return Max(sum.length, 1);
}

double
estimate_length(PlannerInfo *root, const Expr *text)
{
	return length_in(root->parse->rtable, NULL, text);
}

/* Of one of a distance's two strings. */
static double
argument_length(const List *tables, const Plan *plan, const Expr *distance, int number)
{
	Call call;

	as_call(distance, &call);
	return length_in(tables, plan, list_nth(call.args, number));
}

/* The time of a call that works on strings or numerics.  PostgreSQL's own cost is the same for nearly all. */
double
call_seconds(Oid function)
{
	switch (function)
	{
		case F_TEXTREGEXEQ:
		case F_TEXTREGEXNE:
		case F_TEXTICREGEXEQ:
		case F_TEXTICREGEXNE:
		case F_TEXTICLIKE:
		case F_TEXTICNLIKE:
		case F_TO_CHAR_TIMESTAMPTZ_TEXT:
		case F_TO_CHAR_TIMESTAMP_TEXT:
			return MATCH_CALLS * rates.postgres.function;
		case F_REGEXP_REPLACE_TEXT_TEXT_TEXT:
		case F_REGEXP_REPLACE_TEXT_TEXT_TEXT_TEXT:
		case F_REGEXP_MATCH_TEXT_TEXT:
		case F_REGEXP_MATCH_TEXT_TEXT_TEXT:
		case F_REGEXP_SUBSTR_TEXT_TEXT:
		case F_SUBSTRING_TEXT_TEXT:
			return CAPTURE_CALLS * rates.postgres.function;
		default:
			return (is_interpreted(function)   ? INTERPRETED_CALLS
					: makes_trigrams(function) ? TRIGRAM_CALLS
											   : 1) *
				   rates.postgres.function;
	}
}

static bool
call_timer(Node *node, double *seconds)
{
	Call call;

	if (node == NULL)
		return false;
	if (as_call(node, &call))
		*seconds += call_seconds(call.function);
	else if (IsA(node, CoerceViaIO) || IsA(node, SubscriptingRef) || IsA(node, ScalarArrayOpExpr))
		*seconds += rates.postgres.function;
	return expression_tree_walker(node, call_timer, seconds);
}

double
calls_seconds(const Expr *expr)
{
	double seconds = 0;

	call_timer((Node *) expr, &seconds);
	return seconds;
}

typedef struct Matching
{
	const List *tables;
	const Plan *plan;
	double seconds;
} Matching;

static bool
matching_walker(Node *node, Matching *matching)
{
	Pattern pattern;
	Call call;

	if (node == NULL)
		return false;
	if (IsA(node, OpExpr) && as_call(node, &call) && as_pattern(&call, &pattern) && !is_anchored(&pattern))
		matching->seconds +=
			call_seconds(call.function) *
			Max(length_in(matching->tables, matching->plan, pattern.string) / BYTES_PER_CALL - 1, 0);
	return expression_tree_walker(node, matching_walker, matching);
}

/* What PostgreSQL spends on one of a node's expressions beyond its calls, as its patterns meet long strings.
 */
double
matching_seconds(const List *tables, const Plan *plan, const void *expr)
{
	Matching matching = {tables, plan, 0};

	matching_walker((Node *) expr, &matching);
	return matching.seconds;
}

/* What PostgreSQL spends on some distances, their arguments included. */
double
distance_seconds(const List *tables, const Plan *plan, const List *distances)
{
	double seconds = 0;
	ListCell *cell;

	foreach(cell, distances)
	{
		const DistanceForm *form = distance_form(lfirst(cell));

		seconds += form->call_seconds(argument_length(tables, plan, lfirst(cell), 0),
									  argument_length(tables, plan, lfirst(cell), 1)) +
				   calls_seconds(lfirst(cell)) - rates.postgres.function;
	}
	return seconds;
}

static bool
is_within(const Nearness *nearness, Datum value, const text *term, int edits)
{
	const char *bytes;
	uint32 size;

	return string_bytes(device_type(TEXTOID), value, &bytes, &size) &&
		   nearness->is_within(bytes, (int) size, term, edits);
}

/* The share of rows near the term, going by the values of one kind of statistics. */
static Selectivity
sampled_share(const Nearness *nearness, const VariableStatData *column, int kind, const text *term, int edits)
{
	bool common = kind == STATISTIC_KIND_MCV;
	Selectivity share = 0;
	AttStatsSlot slot;
	int step;

	if (!get_attstatsslot(&slot, column->statsTuple, kind, InvalidOid,
						  ATTSTATSSLOT_VALUES | (common ? ATTSTATSSLOT_NUMBERS : 0)))
		return 0;
	step = 1 + slot.nvalues / MAX_SAMPLES;
	for (int i = 0; i < slot.nvalues; i += step)
		if (is_within(nearness, slot.values[i], term, edits))
			share += step * (common ? (double) slot.numbers[i] : 1.0 / slot.nvalues);
	free_attstatsslot(&slot);
	return share;
}

/* A view may show only an expression of a column, and PostgreSQL has checked the privileges of its owner. */
static bool
may_see_values(const VariableStatData *column, const Expr *side)
{
	return column->acl_ok && HeapTupleIsValid(column->statsTuple) &&
		   (IsA(strip_relabel(side), Var) || !OidIsValid(column->rel->userid) ||
			has_privs_of_role(GetUserId(), column->rel->userid));
}

/*
 * What statistics say of the share of rows near the term, at least.  The column's
 * values stand in for those of an expression around it.
 */
static Selectivity
known_share(PlannerInfo *root, const Nearness *nearness, const Expr *side, Node *var, const Const *term,
			int edits)
{
	const DeviceType *type = device_type(exprType(var));
	VariableStatData column;
	Selectivity share;
	bool is_default;

	/* People search for what is there, so one value is near. */
	examine_variable(root, var, 0, &column);
	share = 1 / get_variable_numdistinct(&column, &is_default);
	if (may_see_values(&column, side) && type && type->family == FAMILY_TEXT && IsA(term, Const) &&
		!term->constisnull)
	{
		const text *string = DatumGetTextPP(term->constvalue);

		if (toast_raw_datum_size(term->constvalue) <= ENGINE_SHORT_STRING_BYTES &&
			value_fits(type, term->constvalue) && edits >= 0 && edits <= ENGINE_MAX_CHARS)
			share = Max(share, sampled_share(nearness, &column, STATISTIC_KIND_MCV, string, edits) +
								   sampled_share(nearness, &column, STATISTIC_KIND_HISTOGRAM, string, edits));
	}
	ReleaseVariableStats(column);
	return share;
}

/* The share of rows within so many edits. */
static Selectivity
share_within(PlannerInfo *root, const Expr *distance, double edits)
{
	const Nearness *nearness = distance_form(distance)->nearness;
	Selectivity known = 0;
	double length = 0;
	Call call;

	as_call(distance, &call);
	for (int i = 0; i < 2; i++)
	{
		const Expr *side = list_nth(call.args, i);
		List *columns = pull_var_clause((Node *) side, PVC_RECURSE_PLACEHOLDERS);

		length = Max(length, estimate_length(root, side) * (columns != NIL ? SHORT_STRINGS : 1));
		if (list_length(columns) == 1)
			known = known_share(root, nearness, side, linitial(columns), list_nth(call.args, 1 - i),
								(int) Max(edits, -1));
	}
	return Min(1.0, Max(nearness->share_within(length, edits), known));
}

/* If a qual is a distance within a threshold, returns that distance. */
static const Expr *
as_threshold(const Expr *qual, double *edits)
{
	const OpExpr *op = (const OpExpr *) qual;
	const Const *threshold;
	const Expr *distance;
	const char *name;
	int side;

	if (!IsA(op, OpExpr) || list_length(op->args) != 2)
		return NULL;
	side = distance_form(linitial(op->args)) ? 0 : 1;
	distance = list_nth(op->args, side);
	threshold = list_nth(op->args, 1 - side);
	if (!distance_form(distance) || !distance_form(distance)->nearness ||
		!contain_var_clause((Node *) distance) || contain_var_clause((Node *) threshold))
		return NULL;
	*edits = IsA(threshold, Const) && threshold->consttype == INT4OID && !threshold->constisnull
				 ? DatumGetInt32(threshold->constvalue)
				 : DEFAULT_THRESHOLD;

	name = get_opname(op->opno);
	if (strcmp(name, side == 0 ? "<" : ">") == 0)
		(*edits)--;
	else if (strcmp(name, side == 0 ? "<=" : ">=") != 0 && strcmp(name, "=") != 0)
		return NULL;
	return distance;
}

/* The share of a join's pairs within the narrowest threshold among its quals.  Negative if they have none. */
Selectivity
share_of_pairs(const List *tables, const Plan *join)
{
	Selectivity least = -1;
	ListCell *cell;

	foreach(cell, ((const Join *) join)->joinqual)
	{
		double edits;
		const Expr *distance = as_threshold(lfirst(cell), &edits);
		Selectivity share = trigram_selectivity(tables, lfirst(cell));

		if (!distance && share < 0)
			continue;
		if (distance)
			share = distance_form(distance)->nearness->share_within(
				SHORT_PAIRS * sqrt(argument_length(tables, join, distance, 0) *
								   argument_length(tables, join, distance, 1)),
				edits);
		least = least < 0 ? share : Min(least, share);
	}
	return least;
}

/* Negative for a qual that PostgreSQL estimates. */
static Selectivity
own_selectivity(PlannerInfo *root, RelOptInfo *rel, Expr *qual)
{
	Selectivity total = 0;
	double edits;
	const Expr *distance = as_threshold(qual, &edits);
	ListCell *cell;

	if (!is_orclause(qual) || find_distances(qual, false) == NIL)
		return distance ? share_within(root, distance, edits)
						: trigram_selectivity(root->parse->rtable, qual);
	foreach(cell, ((BoolExpr *) qual)->args)
	{
		Selectivity share = estimate_selectivity(root, rel, make_ands_implicit(lfirst(cell)));

		total += share - total * share;
	}
	return total;
}

/* Takes bare expressions. */
Selectivity
estimate_selectivity(PlannerInfo *root, RelOptInfo *rel, List *quals)
{
	Selectivity total = 1;
	List *others = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		Selectivity share = own_selectivity(root, rel, lfirst(cell));

		if (share >= 0)
			total *= share;
		else
			others = lappend(others, lfirst(cell));
	}
	return total * clauselist_selectivity(root, others, (int) rel->relid, JOIN_INNER, NULL);
}

/* The quals are in PostgreSQL's order. */
StockEstimate
estimate_stock(PlannerInfo *root, RelOptInfo *rel, List *quals, List *targets)
{
	StockEstimate stock = {.rel = rel,
						   .rows = clamp_row_est(rel->tuples * estimate_selectivity(root, rel, quals)),
						   .nquals = list_length(quals),
						   .qual_seconds = palloc(list_length(quals) * sizeof(double)),
						   .qual_rows = palloc0(list_length(quals) * sizeof(double)),
						   .target_seconds =
							   distance_seconds(root->parse->rtable, NULL, find_distances(targets, false))};

	for (int i = 0; i < stock.nquals; i++)
	{
		stock.qual_seconds[i] =
			distance_seconds(root->parse->rtable, NULL, find_distances(list_nth(quals, i), false));
		if (stock.qual_seconds[i] > 0)
			stock.qual_rows[i] =
				rel->tuples * estimate_selectivity(root, rel, list_truncate(list_copy(quals), i));
	}
	return stock;
}

/* The rows that a path reads from the heap, in each of its processes. */
static double
rows_fetched(const RelOptInfo *rel, const Path *path)
{
	Selectivity share = 1;
	Cost ignored;

	if (IsA(path, TidPath) || IsA(path, TidRangePath))
		return path->rows;
	if (IsA(path, IndexPath))
		share = ((const IndexPath *) path)->indexselectivity;
	else if (IsA(path, BitmapHeapPath))
		cost_bitmap_tree_node(((const BitmapHeapPath *) path)->bitmapqual, &ignored, &share);
	return share < 1 ? rel->tuples * share / (1 + path->parallel_workers) : rel->tuples;
}

/* What a path's cost leaves out for the distances, but for the search of an index.  Its rows must still be
 * PostgreSQL's estimate. */
double
missing_seconds(const StockEstimate *stock, const Path *path)
{
	double share = path->rows / stock->rel->rows;
	double fetched = rows_fetched(stock->rel, path);
	double seconds = stock->target_seconds * stock->rows * share;

	for (int i = 0; i < stock->nquals; i++)
		seconds += stock->qual_seconds[i] * Min(stock->qual_rows[i] * share, fetched);
	return seconds;
}
