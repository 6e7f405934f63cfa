/*
 * trigram_estimate.c
 *		The selectivity of pg_trgm's scores, and what a search of one of its indexes takes.
 *
 * PostgreSQL prices such a search by its matches.  A GIN index reads the list of each of the term's
 * trigrams, and has every row rechecked that could match by those, whatever else it has.  Both depend on
 * how common the term's words are, so this compares the term with the values in the column's statistics.
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "energy/rates.h"
#include "expr/columns.h"
#include "expr/pg_trgm.h"
#include "expr/types.h"
#include "planner/cost/estimate.h"
#include "planner/cost/trigram_estimate.h"
#include "trigrams.h"

/* For a threshold that is not known yet. */
#define DEFAULT_THRESHOLD 0.5

/* Unrelated strings reach a score with a chance of this power of what it lacks. */
#define SHARE_EXPONENT 12

#define UNSEEN_SHARE 0.001
#define MAX_SAMPLES 100
#define LONGEST_SAMPLE 1024
#define KNOWN_OVERLAPS 16

/* In tuples: an entry of a GIN list, and a row of a GiST index. */
#define GIN_ENTRY 1.0
#define GIST_ROW 12.0

/* GIN skips the longest lists.  It reads this power of the share of trigrams that a match may lack. */
#define GIN_SKIPPING 1.5

/* The nearest row to a term may be an equal one, which a GiST index finds in this share of the time. */
#define GIST_EQUAL_SHARE 0.02

/* A GiST index skips few pages, unless the threshold is high.  This is the threshold that halves them. */
#define GIST_HALVING 0.8

/* A condition that a score reaches a threshold.  An order by distance has the threshold 0. */
typedef struct ScoreTest
{
	const DistanceForm *form;
	Expr *first;
	Expr *second;
	double threshold;
} ScoreTest;

/* Of a term and the rows of a table. */
typedef struct Overlap
{
	double trigrams;		/* that a row has in common with it, on average */
	Selectivity candidates; /* the rows that have enough of its trigrams to match */
	Selectivity matches;
} Overlap;

static bool
as_score(const Expr *expr, ScoreTest *test)
{
	const DistanceForm *form = distance_form(expr);
	Call call;

	if (!form || form->score == SCORE_NONE || !as_call(expr, &call))
		return false;
	*test = (ScoreTest){form, list_nth(call.args, form->is_commuted), list_nth(call.args, !form->is_commuted),
						form->score == SCORE_TESTED ? trigram_threshold(form, call.function) : 0};
	return true;
}

static double
known_number(const Expr *expr)
{
	const Const *known = (const Const *) expr;

	if (!IsA(known, Const) || known->constisnull)
		return DEFAULT_THRESHOLD;
	return known->consttype == FLOAT4OID   ? DatumGetFloat4(known->constvalue)
		   : known->consttype == FLOAT8OID ? DatumGetFloat8(known->constvalue)
										   : DEFAULT_THRESHOLD;
}

static bool
as_test(const Expr *qual, ScoreTest *test)
{
	const OpExpr *op = (const OpExpr *) qual;

	if (as_score(qual, test))
		return test->form->score == SCORE_TESTED;
	for (int side = 0; IsA(op, OpExpr) && list_length(op->args) == 2 && side < 2; side++)
	{
		const Expr *bound = list_nth(op->args, 1 - side);
		bool is_distance;

		if (!as_score(list_nth(op->args, side), test) || test->form->score == SCORE_TESTED ||
			contain_var_clause((Node *) bound))
			continue;
		is_distance = test->form->score == SCORE_AS_DISTANCE;
		test->threshold = Min(Max(is_distance ? 1 - known_number(bound) : known_number(bound), 0), 1);
		return *get_opname(op->opno) == (is_distance == side ? '>' : '<') &&
			   strcmp(get_opname(op->opno), "<>") != 0;
	}
	return false;
}

/* NULL unless the user could read all of the column. */
static HeapTuple
visible_statistics(const List *tables, const Expr *string)
{
	List *vars = pull_var_clause((Node *) string,
								 PVC_RECURSE_PLACEHOLDERS | PVC_RECURSE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS);
	const Var *var = list_length(vars) == 1 ? linitial(vars) : NULL;
	const RangeTblEntry *entry = var && !IS_SPECIAL_VARNO(var->varno) ? rt_fetch(var->varno, tables) : NULL;
	const DeviceType *type = var ? device_type(var->vartype) : NULL;

	if (!entry || entry->rtekind != RTE_RELATION || !type || type->family != FAMILY_TEXT ||
		entry->securityQuals != NIL || check_enable_rls(entry->relid, InvalidOid, true) == RLS_ENABLED ||
		(pg_class_aclcheck(entry->relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
		 pg_attribute_aclcheck(entry->relid, var->varattno, GetUserId(), ACL_SELECT) != ACLCHECK_OK))
		return NULL;
	return SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(entry->relid), Int16GetDatum(var->varattno),
						   BoolGetDatum(false));
}

/* NULL unless it is a constant. */
static const Const *
known_term(const ScoreTest *test, bool term_is_first)
{
	const Const *term = (const Const *) strip_relabel(term_is_first ? test->first : test->second);

	return IsA(term, Const) && !term->constisnull ? term : NULL;
}

static const bytea *
short_trigrams(Datum string)
{
	return toast_raw_datum_size(string) <= LONGEST_SAMPLE ? make_trigrams(string, false) : NULL;
}

static void
add_sample(Overlap *overlap, const ScoreTest *test, bool term_is_first, const bytea *term, const bytea *value,
		   double share)
{
	double common = count_common_trigrams(term, value);
	double whole = test->form->op == ENGINE_OP_SIMILARITY
					   ? count_trigrams(term) + count_trigrams(value) - common
					   : count_trigrams(term_is_first ? term : value);

	overlap->trigrams += share * common;
	overlap->candidates += share * (common > 0 && common >= test->threshold * count_trigrams(term));
	overlap->matches += share * (common >= test->threshold * Max(whole, 1));
}

/* A term that is not known yet is taken to be like the column's values.  Returns the share of rows that it
 * added. */
static double
add_samples(Overlap *overlap, const ScoreTest *test, bool term_is_first, HeapTuple statistics, int kind,
			double rest)
{
	const Const *known = known_term(test, term_is_first);
	const bytea *term = known ? short_trigrams(known->constvalue) : NULL;
	bool is_common = kind == STATISTIC_KIND_MCV;
	double added = 0;
	AttStatsSlot slot;

	if (!get_attstatsslot(&slot, statistics, kind, InvalidOid,
						  ATTSTATSSLOT_VALUES | (is_common ? ATTSTATSSLOT_NUMBERS : 0)))
		return 0;
	for (int i = 0, step = 1 + slot.nvalues / (MAX_SAMPLES + 2); i < slot.nvalues; i += step)
	{
		const bytea *value = short_trigrams(slot.values[i]);
		double share = step * (is_common ? (double) slot.numbers[i] : rest / slot.nvalues);

		if (!known)
			term = short_trigrams(slot.values[(i + slot.nvalues / 2) % slot.nvalues]);
		if (term && value)
			add_sample(overlap, test, term_is_first, term, value, share);
		added += share;
	}
	free_attstatsslot(&slot);
	return added;
}

static Overlap
sample_overlap(const ScoreTest *test, bool term_is_first, HeapTuple statistics)
{
	Overlap overlap = {0};
	double present = 1 - ((Form_pg_statistic) GETSTRUCT(statistics))->stanullfrac;
	double common = add_samples(&overlap, test, term_is_first, statistics, STATISTIC_KIND_MCV, 0);

	add_samples(&overlap, test, term_is_first, statistics, STATISTIC_KIND_HISTOGRAM,
				Max(present - common, 0));

	/* The samples cannot tell of a smaller share. */
	overlap.matches = Max(overlap.matches, Min(pow(1 - test->threshold, SHARE_EXPONENT), UNSEEN_SHARE));
	return overlap;
}

/* Of all that sample_overlap() reads. */
static uint64
hash_sampling(const ScoreTest *test, bool term_is_first, HeapTuple statistics)
{
	const Const *term = known_term(test, term_is_first);
	const double parts[] = {test->threshold,
							test->form->op,
							term_is_first,
							HeapTupleHeaderGetRawXmin(statistics->t_data),
							ItemPointerGetBlockNumber(&statistics->t_self),
							ItemPointerGetOffsetNumber(&statistics->t_self)};

	return hash_bytes_extended((const uint8 *) parts, sizeof(parts),
							   term ? datum_image_hash(term->constvalue, false, -1) : 0);
}

/* Without statistics it takes the term's words to be rare, which favours an index. */
static Overlap
estimate_overlap(const List *tables, const ScoreTest *test)
{
	/* One planning asks the same many times. */
	static struct
	{
		uint64 hash;
		Overlap overlap;
	} known[KNOWN_OVERLAPS];

	bool term_is_first = !contain_var_clause((Node *) test->first);
	const Expr *term = term_is_first ? test->first : test->second;
	HeapTuple statistics = contain_var_clause((Node *) term)
							   ? NULL
							   : visible_statistics(tables, term_is_first ? test->second : test->first);
	uint64 hash;

	if (!statistics)
		return (Overlap){.matches = pow(1 - test->threshold, SHARE_EXPONENT)};
	hash = hash_sampling(test, term_is_first, statistics);
	if (known[hash % KNOWN_OVERLAPS].hash != hash)
		known[hash % KNOWN_OVERLAPS].overlap = sample_overlap(test, term_is_first, statistics);
	known[hash % KNOWN_OVERLAPS].hash = hash;
	ReleaseSysCache(statistics);
	return known[hash % KNOWN_OVERLAPS].overlap;
}

/* Negative unless the qual holds a score against a threshold. */
Selectivity
trigram_selectivity(const List *tables, const Expr *qual)
{
	ScoreTest test;

	return as_test(qual, &test) ? Min(estimate_overlap(tables, &test).matches, 1) : -1;
}

/* The highest that one of the quals holds a score against, or 0. */
double
highest_trigram_threshold(const List *quals)
{
	double highest = 0;
	ScoreTest test;
	ListCell *cell;

	foreach(cell, quals)
		if (as_test(lfirst(cell), &test))
			highest = Max(highest, test.threshold);
	return highest;
}

static Oid
access_method_of(Oid index)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
	Oid method = ((Form_pg_class) GETSTRUCT(row))->relam;

	ReleaseSysCache(row);
	return method;
}

/* The other clauses may leave the index fewer rows, so with several this takes the least. */
static double
search_seconds(const List *tables, const Plan *plan, Oid index, const List *clauses, double tuples)
{
	double least = -1;
	ListCell *cell;

	foreach(cell, clauses)
	{
		ScoreTest test;
		Overlap overlap;
		double each;

		if (!as_score(lfirst(cell), &test))
			return 0;
		overlap = estimate_overlap(tables, &test);
		if (access_method_of(index) == GIN_AM_OID)
			each =
				overlap.trigrams * pow(1 - test.threshold, GIN_SKIPPING) * GIN_ENTRY * rates.postgres.tuple +
				overlap.candidates *
					(rates.postgres.fetch + distance_seconds(tables, plan, list_make1(lfirst(cell))));
		else
			each = Min(overlap.trigrams, 1) * GIST_ROW * rates.postgres.tuple *
				   pow(2, -pow(test.threshold / GIST_HALVING, 4));
		least = least < 0 ? each : Min(least, each);
	}
	return tuples * Max(least, 0);
}

/* What a path's cost leaves out, before it has its first row. */
double
trigram_path_seconds(PlannerInfo *root, const Path *path)
{
	const IndexPath *index = (const IndexPath *) path;
	List *clauses = NIL;
	double seconds = 0;
	ListCell *cell;

	if (IsA(path, BitmapHeapPath))
		return trigram_path_seconds(root, ((const BitmapHeapPath *) path)->bitmapqual);
	foreach(cell, IsA(path, BitmapOrPath) ? ((const BitmapOrPath *) path)->bitmapquals : NIL)
		seconds += trigram_path_seconds(root, lfirst(cell));
	if (!IsA(path, IndexPath))
		return seconds;
	foreach(cell, index->indexclauses)
		clauses = lappend(clauses, lfirst_node(IndexClause, cell)->rinfo->clause);
	if (!path->param_info)
		seconds = search_seconds(root->parse->rtable, NULL, index->indexinfo->indexoid,
								 list_concat(clauses, index->indexorderbys), index->indexinfo->tuples);

	/* Of a subquery's many terms, some will have no equal row. */
	return index->indexorderbys != NIL && root->limit_tuples == 1 &&
				   !executor_params((Expr *) index->indexorderbys)
			   ? seconds * GIST_EQUAL_SHARE
			   : seconds;
}

/* The same for one run of a node of a finished plan, whose table has so many rows. */
double
trigram_scan_seconds(const List *tables, const Plan *plan, double tuples)
{
	const IndexScan *scan = (const IndexScan *) plan;
	const BitmapIndexScan *bitmap = (const BitmapIndexScan *) plan;

	if (IsA(plan, BitmapIndexScan))
		return search_seconds(tables, plan, bitmap->indexid, bitmap->indexqualorig, tuples);
	return IsA(plan, IndexScan)
			   ? search_seconds(tables, plan, scan->indexid,
								list_concat_copy(scan->indexqualorig, scan->indexorderbyorig), tuples)
			   : 0;
}
