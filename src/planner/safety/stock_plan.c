/*
 * stock_plan.c
 *		Whether the outcome of another planning may stand in for the stock plan.
 *
 * A plan with other scans or joins gives the same rows, but it may give them in another
 * order, evaluate a condition for rows that an index or a join had spared, and lock a whole
 * table where an index locks a page.  It is refused where the order shows.  The rest are
 * hazards, which executor/guard.c watches as the statement runs.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parsetree.h"

#include "plan/scan_spec.h"
#include "expr/functions.h"
#include "executor/guard.h"
#include "planner/analyze/join_distances.h"
#include "planner/analyze/statement_estimate.h"
#include "planner/safety/raising.h"
#include "planner/safety/stock_plan.h"

/* Rows that may never be read are stored for this share of the stock plan's time, or else this long. */
#define WASTED_SHARE 0.001
#define WASTED_SECONDS 0.02
#define STORED_ROW_SECONDS 2e-7

/* The rows for which a plan evaluates conditions that could raise an error. */
typedef enum Exposure
{
	EXPOSES_RESULT,		 /* those of the whole result, as any plan must */
	EXPOSES_TABLE,		 /* all of a table's */
	EXPOSES_KEYED_PAIRS, /* all pairs of two tables that have equal keys */
	EXPOSES_ALL_PAIRS,
	EXPOSES_SOME /* which depends on the plan */
} Exposure;

/* What two plans must have in common, besides their nodes. */
typedef enum Likeness
{
	SAME_NODES,
	SAME_FIRST_READS, /* each hash join starts with the same side, and so may skip the other; and subqueries
						 are tested in the same order */
	SAME_ORDER		  /* estimates and parallelism, which shape hash tables and sorts */
} Likeness;

typedef struct Comparison
{
	const PlannedStmt *stock;
	const PlannedStmt *other;
	Likeness likeness;
} Comparison;

StockPlan
describe_stock_plan(PlannedStmt *plan)
{
	bool is_volatile = statement_is_volatile(plan);

	return (StockPlan){plan, is_volatile,
					   !is_volatile && plan->commandType == CMD_SELECT && plan->rowMarks == NIL &&
						   !plan->hasModifyingCTE};
}

static bool
is_sequential(const Plan *plan)
{
	return IsA(plan, SeqScan) || is_fuzzy_scan(plan);
}

static Oid
index_of(const Plan *plan)
{
	return IsA(plan, IndexScan)			? ((const IndexScan *) plan)->indexid
		   : IsA(plan, IndexOnlyScan)	? ((const IndexOnlyScan *) plan)->indexid
		   : IsA(plan, BitmapIndexScan) ? ((const BitmapIndexScan *) plan)->indexid
										: InvalidOid;
}

/* Such a scan reads, and locks, only a part of its table. */
static bool
is_selective_scan(const Plan *plan)
{
	return OidIsValid(index_of(plan)) || IsA(plan, BitmapHeapScan) || IsA(plan, TidScan);
}

static const RangeTblEntry *
scanned_entry(const PlannedStmt *statement, const Plan *plan)
{
	bool is_scan = is_sequential(plan) || is_selective_scan(plan) || IsA(plan, FunctionScan) ||
				   IsA(plan, ValuesScan) || IsA(plan, CteScan) || IsA(plan, ForeignScan);
	Index index = is_scan ? ((const Scan *) plan)->scanrelid : 0;

	return index > 0 ? rt_fetch(index, statement->rtable) : NULL;
}

/* Conditions are sorted by their costs, and another planning may give a subquery another.  A 0 ends each. */
static List *
subplans_in_order(const Plan *plan)
{
	List *ids = NIL;
	ListCell *cell;
	ListCell *subplan;

	foreach(cell, is_join(plan) ? list_concat_copy(((const Join *) plan)->joinqual, plan->qual) : plan->qual)
	{
		foreach(subplan, subplans_in(lfirst(cell)))
			ids = lappend_int(ids, lfirst_node(SubPlan, subplan)->plan_id);
		ids = lappend_int(ids, 0);
	}
	return ids;
}

/* What decides where a hash table or a sort spills. */
static bool
same_size(const Plan *a, const Plan *b)
{
	return a->plan_rows == b->plan_rows && a->plan_width == b->plan_width &&
		   (!IsA(a, Sort) || list_length(a->targetlist) == list_length(b->targetlist));
}

static bool
same_node(const Comparison *comparison, const Plan *a, const Plan *b)
{
	const RangeTblEntry *first = scanned_entry(comparison->stock, a);
	const RangeTblEntry *second = scanned_entry(comparison->other, b);

	if ((nodeTag(a) != nodeTag(b) && !(is_sequential(a) && is_sequential(b))) || index_of(a) != index_of(b) ||
		list_length(a->qual) != list_length(b->qual) || !first != !second ||
		(first && (first->relid != second->relid || !equal(first->eref, second->eref))))
		return false;
	if ((comparison->likeness == SAME_ORDER && (!same_size(a, b) || scan_has_top(b))) ||
		(comparison->likeness == SAME_FIRST_READS && (tries_outer_first(a) != tries_outer_first(b) ||
													  !equal(subplans_in_order(a), subplans_in_order(b)))))
		return false;
	if (is_join(a))
		return ((const Join *) a)->jointype == ((const Join *) b)->jointype &&
			   list_length(((const Join *) a)->joinqual) == list_length(((const Join *) b)->joinqual);
	return !IsA(a, Agg) || (((const Agg *) a)->aggstrategy == ((const Agg *) b)->aggstrategy &&
							((const Agg *) a)->aggsplit == ((const Agg *) b)->aggsplit);
}

static const Plan *
skip_transport(const Comparison *comparison, const Plan *plan)
{
	while (plan && (IsA(plan, Material) || (IsA(plan, Gather) && comparison->likeness != SAME_ORDER)))
		plan = plan->lefttree;
	return plan;
}

static bool
same_shapes(const Comparison *comparison, const List *stock, const List *other)
{
	ListCell *first;
	ListCell *second;

	check_stack_depth();
	if (list_length(stock) != list_length(other))
		return false;
	forboth(first, stock, second, other)
	{
		const Plan *a = skip_transport(comparison, lfirst(first));
		const Plan *b = skip_transport(comparison, lfirst(second));

		if (a && b
				? !same_node(comparison, a, b) || !same_shapes(comparison, all_children(a), all_children(b))
				: a != b)
			return false;
	}
	return true;
}

/* Two plans of one query that have the same nodes have the same expressions in them too. */
static bool
same_shape(const PlannedStmt *stock, const PlannedStmt *other, Likeness likeness)
{
	Comparison comparison = {stock, other, likeness};

	return same_shapes(&comparison, list_make1(stock->planTree), list_make1(other->planTree)) &&
		   same_shapes(&comparison, stock->subplans, other->subplans);
}

static Exposure
join_exposure(const Join *join, bool is_partial)
{
	const Plan *plan = &join->plan;
	bool is_loop = IsA(plan, NestLoop);

	/* A key is computed for rows that have no partner too. */
	if (any_node(plan->lefttree, node_may_raise) || any_node(plan->righttree, node_may_raise) ||
		(IsA(plan, HashJoin) && may_raise_itself(((const HashJoin *) plan)->hashclauses)) ||
		(IsA(plan, MergeJoin) && may_raise_itself(((const MergeJoin *) plan)->mergeclauses)))
		return EXPOSES_SOME;
	if (!may_raise_itself(node_conditions(plan)))
		return EXPOSES_RESULT;
	if (is_partial || any_node(plan->lefttree, is_join) || any_node(plan->righttree, is_join) ||
		!(join->jointype == JOIN_INNER || join->jointype == JOIN_LEFT || join->jointype == JOIN_RIGHT) ||
		(is_loop && (join->inner_unique || ((const NestLoop *) plan)->nestParams != NIL)))
		return EXPOSES_SOME;
	return is_loop ? EXPOSES_ALL_PAIRS : EXPOSES_KEYED_PAIRS;
}

static Exposure
plan_exposure(const Plan *plan, Demand demand)
{
	Exposure exposure = EXPOSES_RESULT;
	ListCell *cell;

	check_stack_depth();
	if (runs_scalar_subquery(plan) ||
		(contain_subplans(node_conditions(plan)) && may_raise_itself(node_conditions(plan))))
		return EXPOSES_SOME;
	if (is_sequential(plan))
		return may_raise_itself(demand.partial ? node_exprs(plan) : node_conditions(plan)) ? EXPOSES_TABLE
																						   : EXPOSES_RESULT;
	if (demand.partial && node_may_raise(plan))
		return EXPOSES_SOME;
	if (is_join(plan))
		return join_exposure((const Join *) plan, demand.partial);
	if (is_selective_scan(plan))
		return may_raise_itself(node_conditions(plan)) ? EXPOSES_SOME : EXPOSES_RESULT;
	foreach(cell, all_children(plan))
	{
		Exposure below = lfirst(cell) ? plan_exposure(lfirst(cell), child_demand(plan, lfirst(cell), &demand))
									  : EXPOSES_RESULT;

		if (below != EXPOSES_RESULT)
			exposure = exposure == EXPOSES_RESULT || exposure == below ? below : EXPOSES_SOME;
	}
	return exposure;
}

static Exposure
exposure_of(const PlannedStmt *statement)
{
	return any_subplan_node(statement, node_may_raise)
			   ? EXPOSES_SOME
			   : plan_exposure(statement->planTree, statement_demand(statement, 0));
}

static bool
may_add_errors(const PlannedStmt *stock, const PlannedStmt *other)
{
	Exposure before = exposure_of(stock);
	Exposure after = exposure_of(other);

	return before == EXPOSES_SOME || !(after == before || after == EXPOSES_RESULT ||
									   (before == EXPOSES_ALL_PAIRS && after == EXPOSES_KEYED_PAIRS));
}

static Node *
without_aggregates(Node *node, void *context)
{
	return node != NULL && IsA(node, Aggref) ? (Node *) makeNullConst(exprType(node), -1, InvalidOid)
											 : expression_tree_mutator(node, without_aggregates, context);
}

/* What a plan still evaluates after its first row.  Sets *scans if it still reads a table then. */
static List *
later_exprs(const PlannedStmt *statement, const Plan *plan, bool *scans, Bitmapset **ctes_seen)
{
	List *exprs;
	ListCell *cell;

	check_stack_depth();
	if (IsA(plan, Agg) && ((const Agg *) plan)->aggstrategy == AGG_PLAIN)
		return NIL;
	if (reads_all_first(plan))
		return list_make1(without_aggregates(node_exprs(plan), NULL));
	exprs = list_make1(node_exprs(plan));
	*scans |= scanned_entry(statement, plan) != NULL;
	foreach(cell, row_sources(statement, plan, ctes_seen))
		if (lfirst(cell))
			exprs = list_concat(exprs, later_exprs(statement, lfirst(cell), scans, ctes_seen));
	return exprs;
}

/* True if a caller could tell the plans apart by stopping early, or by changing a setting between fetches. */
static bool
differs_in_part(const PlannedStmt *stock, const PlannedStmt *other)
{
	bool scans = false;
	List *exprs = list_make2(later_exprs(stock, stock->planTree, &scans, &(Bitmapset *){NULL}),
							 later_exprs(other, other->planTree, &(bool){false}, &(Bitmapset *){NULL}));

	return may_raise_itself(exprs) || reads_settings(exprs) ||
		   (scans && any_statement_node(stock, is_selective_scan));
}

static bool
keeps_order(const Observation *before, const Observation *after)
{
	return before->order == ORDER_FREE || after->order == ORDER_SORTED ||
		   (after->order == ORDER_GROUPED && before->order == ORDER_GROUPED &&
			equal(before->group_keys, after->group_keys));
}

/* Where rows are hidden, a fuzzy scan computes its scalars without waiting for a row that needs them. */
bool
computes_scalars_early(const Plan *plan)
{
	GpuScanPlan scan = {0};
	const Program *program;

	if (is_fuzzy_scan(plan))
		gpuscan_load_plan((const CustomScan *) plan, &scan);
	program =
		scan.hides_rows ? program_compile(plan->qual, plan->targetlist, scan.keys, scan.precomputing) : NULL;
	for (int i = 0; program && i < program->nscalars; i++)
		if (program->scalars[i].stage >= 0)
			return true;
	return false;
}

/* With "keeps_errors", the caller knows that the other plan evaluates no more than the stock plan does. */
bool
may_replace(const StockPlan *stock, const PlannedStmt *other, bool exact_floats, bool keeps_errors,
			Replacement *replacement, Reason *reason)
{
	int *hazards = &replacement->hazards;
	Observation before;
	Observation after;

	*replacement = (Replacement){.hazards = stock->hazards};
	if (other == stock->plan)
		return true;
	before = observe_statement(stock->plan, stock->is_volatile, exact_floats, false);
	after = observe_statement(other, stock->is_volatile, exact_floats, false);
	replacement->any_order = before.order == ORDER_FREE;
	if (!keeps_order(&before, &after) && !same_shape(stock->plan, other, SAME_ORDER))
		return give_reason(reason, ORDER_REASON, ORDER_HINT);
	*hazards |= any_statement_node(other, computes_scalars_early) ? HAZARD_ERROR : 0;
	if (!keeps_errors && !same_shape(stock->plan, other, SAME_FIRST_READS))
		*hazards |= may_add_errors(stock->plan, other) ? HAZARD_ERROR : 0;
	if (after.has_risky_ties && !same_shape(stock->plan, other, SAME_ORDER))
		*hazards |= HAZARD_ERROR;
	if (!same_shape(stock->plan, other, SAME_NODES))
	{
		*hazards |= differs_in_part(stock->plan, other) ? HAZARD_PARTIAL_READ : 0;
		*hazards |= any_statement_node(stock->plan, is_selective_scan) ? HAZARD_TABLE_LOCK : 0;
	}
	if ((*hazards & HAZARD_ERROR) && !stock->can_restart)
		return give_reason(reason, ERROR_REASON, NULL);

	/* Once started, such a query has a place in the queue of triggers, which a second start would upset. */
	if ((*hazards & HAZARD_PARTIAL_READ) && other->commandType == CMD_SELECT && other->hasModifyingCTE)
		return give_reason(reason, ERROR_REASON, NULL);
	return !((*hazards & HAZARD_TABLE_LOCK) && takes_predicate_locks()) ||
		   give_reason(reason, TABLE_LOCK_REASON, NULL);
}

/*
 * Lets the plan of one table represent a stock plan that uses an index, and assumes the hazards of that.
 * This holds if both read all their rows first.  It saves a planning, which for pg_trgm takes as long as
 * a device's search.
 */
bool
defer_stock_plan(StockPlan *stock, Query *query)
{
	bool scans = false;
	List *later = later_exprs(stock->plan, stock->plan->planTree, &scans, &(Bitmapset *){NULL});

	if (!stock->can_restart || scans || reads_settings(later) || may_raise_itself(later) ||
		takes_predicate_locks())
		return false;
	stock->query = query;
	stock->hazards = HAZARD_TABLE_LOCK | (any_statement_node(stock->plan, node_may_raise) ? HAZARD_ERROR : 0);
	return true;
}

/*
 * Making all rows at the first fetch costs no more than stock's own first row if that needs the whole input.
 * If stock computes distances, it can still save much.  A cursor on one table may be asked for its current
 * row.
 */
static void
allow_running_ahead(const StockPlan *stock, const PlannedStmt *chosen, int options, Guard *guard)
{
	const PlannedStmt *plan = stock->plan;
	bool scans = false;

	if (!stock->can_restart ||
		reads_settings(later_exprs(plan, plan->planTree, &scans, &(Bitmapset *){NULL})))
		return;
	if (!scans)
		guard->most_rows_ahead = INT_MAX;
	else if (any_statement_node(plan, computes_distance) &&
			 (!statement_demand(plan, options).in_cursor || any_statement_node(plan, is_join)))
	{
		double seconds = predict_statement(plan).seconds;

		guard->most_rows_ahead =
			Min(Max(seconds * WASTED_SHARE, WASTED_SECONDS) / STORED_ROW_SECONDS, INT_MAX);
		guard->least_share = gpuext_mode == MODE_ALWAYS ? 0 : predict_statement(chosen).seconds / seconds;
	}
}

/* Gives the chosen plan what the executor needs to go back to the stock plan. */
void
guard_plan(const StockPlan *stock, PlannedStmt *chosen, int hazards, int options)
{
	Guard guard = {stock->query ? NULL : stock->plan, hazards, .query = stock->query, .options = options};

	/* Any other statement is run to its end at once. */
	if (chosen->commandType != CMD_SELECT)
		guard.hazards &= ~(HAZARD_PARTIAL_READ | HAZARD_LONG_STRING);
	if (guard.hazards == 0)
		return;
	allow_running_ahead(stock, chosen, options, &guard);
	guard_attach(chosen, guard);
}
