/*
 * stock_model.c
 *		Predicts the time and energy of a finished plan that has no device plan.
 *
 * PostgreSQL's costs rank its own plans, but are no times: they price a numeric as an
 * integer, a hash table as if it were in the processor's cache, and an index as if
 * it were on a disk.  So the commonest nodes are timed here from their rows, and the
 * others keep PostgreSQL's cost.  The difference for a node is its surplus.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "plan/scan_spec.h"
#include "expr/functions.h"
#include "planner/analyze/bands.h"
#include "planner/analyze/join_distances.h"
#include "planner/analyze/notes.h"
#include "planner/analyze/stock_model.h"
#include "planner/cost/estimate.h"

/* A hash table of more entries starts to miss the caches, and does so always after so many doublings. */
#define NEAR_ENTRIES 30000.0
#define FAR_DOUBLINGS 7.0

/* In operations on numbers. */
#define WIDE_COMPARISON 2.0
#define TRANSITION 1.5

/* A window stores each row and reads it back, which takes as long as passing on so many. */
#define SPOOLING 3

/* The cost of comparing a wide first key, and each further key, relative to a plain comparison. */
#define WIDE_KEY_FACTOR 1.5
#define FURTHER_KEY_SHARE 0.3

/* In tuples. */
#define SORTED_ROW 3.0
#define INDEXED_ROW 3.0
#define INDEX_DESCENT 30.0

/* The cache misses of a search of a large index, besides one for each row. */
#define DESCENT_MISSES 2.0

#define SAMPLED_PARTITIONS 16

/* What a walk over a plan adds up. */
typedef struct Sums
{
	Cost surplus;
	double joules;	   /* of workers */
	Prediction scans;  /* what the next execution of the fuzzy scans takes beyond their cost */
	Prediction rivals; /* the same, were PostgreSQL to do them */
	int workers;
	int rival_workers;
} Sums;

static bool
is_wide(const Node *expr)
{
	return !get_typbyval(exprType(expr));
}

/* Any other condition, such as LIKE, takes as long as a function. */
static bool
is_comparison(const Node *expr)
{
	const char *name =
		IsA(expr, OpExpr) && exprType(expr) == BOOLOID ? get_opname(((const OpExpr *) expr)->opno) : NULL;

	return name && strspn(name, "<=>") == strlen(name);
}

static bool
wide_call_walker(Node *node, double *seconds)
{
	Call call;

	if (node == NULL || IsA(node, Aggref))
		return false;
	if (as_call((Expr *) node, &call) && call.args != NIL && (is_wide(node) || is_wide(linitial(call.args))))
		*seconds +=
			is_comparison(node) ? WIDE_COMPARISON * rates.postgres.operation : call_seconds(call.function);
	return expression_tree_walker(node, wide_call_walker, seconds);
}

static Node *
without_subplans(Node *node, void *context)
{
	return node != NULL && IsA(node, SubPlan) ? (Node *) makeNullConst(exprType(node), -1, InvalidOid)
											  : expression_tree_mutator(node, without_subplans, context);
}

/* For a row, without aggregates, subqueries and the work within distances. */
double
expression_seconds(const void *expr)
{
	QualCost cost;
	double seconds;

	cost_qual_eval_node(
		&cost, contain_subplans((Node *) expr) ? without_subplans((Node *) expr, NULL) : (Node *) expr, NULL);
	seconds = cpu_operator_cost > 0 ? cost.per_tuple / cpu_operator_cost * rates.postgres.operation : 0;
	wide_call_walker((Node *) expr, &seconds);
	return seconds;
}

static double
miss_seconds(double entries)
{
	return rates.postgres.miss * Min(log2(Max(entries / NEAR_ENTRIES, 1)) / FAR_DOUBLINGS, 1);
}

/* With our estimate for a join on a distance. */
static double
input_rows(const PlannedStmt *statement, const Plan *plan)
{
	return joins_by_distance(plan->lefttree) ? join_rows(statement->rtable, plan->lefttree)
											 : rows_before_stop(plan->lefttree);
}

static double
output_seconds(const Plan *plan)
{
	return plan->plan_rows * expression_seconds(plan->targetlist);
}

/* Each condition is taken to keep the same share of the rows. */
static double
scan_seconds(const PlannedStmt *statement, const Plan *plan, double workers_divisor)
{
	TableSize size = table_size(statement, ((const Scan *) plan)->scanrelid);
	double divisor = plan->parallel_aware ? workers_divisor : 1;
	double rows = Max(size.tuples / divisor, 1);
	double kept = pow(Min(plan->plan_rows / rows, 1), 1.0 / Max(list_length(plan->qual), 1));
	double seconds =
		size.pages * rates.postgres.page / divisor + rows * rates.postgres.tuple + output_seconds(plan) +
		plan->plan_rows * distance_seconds(statement->rtable, plan, find_all_distances(plan->targetlist));
	ListCell *cell;

	foreach(cell, plan->qual)
	{
		seconds += rows * (expression_seconds(lfirst(cell)) +
						   matching_seconds(statement->rtable, plan, lfirst(cell)) +
						   distance_seconds(statement->rtable, plan, find_distances(lfirst(cell), false)));
		rows *= kept;
	}
	return seconds;
}

static double
hash_join_seconds(const HashJoin *join, double divisor, double fraction)
{
	const Plan *plan = &join->join.plan;
	double built = plan->righttree->plan_rows;
	double miss = miss_seconds(built * (plan->parallel_aware ? divisor : 1));
	double pairs = join->join.joinqual != NIL ? join_pairs(plan) : plan->plan_rows;
	double probing =
		plan->lefttree->plan_rows * (rates.postgres.probe + miss + expression_seconds(join->hashkeys)) +
		pairs * (rates.postgres.tuple +
				 expression_seconds(list_make3(join->hashclauses, join->join.joinqual, plan->qual)));

	return built * (rates.postgres.build + miss) + fraction * (probing + output_seconds(plan));
}

static double
comparison_seconds(const Node *key, Oid collation)
{
	if (OidIsValid(collation) && !lc_collate_is_c(collation))
		return rates.postgres.collate;
	return rates.postgres.compare * (is_wide(key) ? WIDE_KEY_FACTOR : 1);
}

/* A sort under a LIMIT compares most rows only once. */
static double
sort_seconds(const Sort *sort, double rows, const Demand *demand)
{
	const TargetEntry *key = get_tle_by_resno(sort->plan.targetlist, sort->sortColIdx[0]);
	double wanted =
		demand->limit ? (double) constant_limit(demand->limit->limitCount, demand->limit->limitOffset) : 0;
	double comparison = comparison_seconds((Node *) key->expr, sort->collations[0]) +
						(sort->numCols - 1) * FURTHER_KEY_SHARE * rates.postgres.compare;

	if (wanted > 0 && wanted * 2 < rows)
		return rows * (rates.postgres.tuple + comparison) +
			   wanted * log2(rows / wanted) * log2(2 * wanted) * comparison;
	return rows * (SORTED_ROW * rates.postgres.tuple + log2(Max(rows, 2)) * comparison);
}

/* The Agg is the node itself, or a further one of its grouping sets. */
static double
aggregate_seconds(const Plan *plan, const Agg *agg, double rows, double fraction)
{
	bool is_hashed = agg->aggstrategy == AGG_HASHED || agg->aggstrategy == AGG_MIXED;
	double groups = Max(Min((double) agg->numGroups, rows), 1);
	double each = agg->numCols * (is_hashed ? rates.postgres.group : rates.postgres.compare);
	double seconds;
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) list_make2(plan->targetlist, plan->qual), PVC_INCLUDE_AGGREGATES))
	{
		const Aggref *call = lfirst(cell);
		const Node *argument;

		if (!IsA(call, Aggref))
			continue;
		argument = call->args != NIL ? (Node *) linitial_node(TargetEntry, call->args)->expr : NULL;
		each += TRANSITION * rates.postgres.operation +
				expression_seconds(list_make2(call->args, call->aggfilter));
		if (argument && is_wide(argument))
			each += rates.postgres.function / 2;
		if (argument && (call->aggdistinct != NIL || call->aggorder != NIL))
			each += rates.postgres.tuple +
					log2(Max(rows / groups, 2)) * comparison_seconds(argument, call->inputcollid);
	}
	seconds = rows * each * Max(list_length(agg->groupingSets), 1) + groups * rates.postgres.tuple;
	if (&agg->plan == plan)
		seconds += output_seconds(plan);
	else if (agg->plan.lefttree)
		seconds += rows * (rates.postgres.tuple + log2(Max(rows, 2)) * agg->numCols * rates.postgres.compare);
	if (is_hashed)
		seconds += groups * rates.postgres.build + (rows + groups) * miss_seconds(groups);
	return agg->aggstrategy == AGG_SORTED ? seconds * fraction : seconds;
}

static double
grouping_seconds(const Agg *agg, double rows, double fraction)
{
	double seconds = aggregate_seconds(&agg->plan, agg, rows, fraction);
	ListCell *cell;

	foreach(cell, agg->chain)
		seconds += aggregate_seconds(&agg->plan, lfirst(cell), rows, fraction);
	return seconds;
}

/* It takes the rows of both sides. */
static double
set_operation_seconds(const SetOp *set_op, double fraction)
{
	const Plan *plan = &set_op->plan;
	double rows = plan->lefttree->plan_rows + (plan->righttree ? plan->righttree->plan_rows : 0);
	double groups = Min((double) set_op->numGroups, rows);

	if (set_op->strategy == SETOP_SORTED)
		return rows * (rates.postgres.tuple + set_op->numCols * rates.postgres.compare) * fraction;
	return rows * (rates.postgres.tuple + set_op->numCols * rates.postgres.group + miss_seconds(groups)) +
		   groups * rates.postgres.build;
}

/* The rows of a frame that moves, as far as its offsets tell. */
static double
frame_rows(const WindowAgg *window)
{
	const Const *start = (const Const *) frame_offset(window, false);
	const Const *end = (const Const *) frame_offset(window, true);
	double rows = 1;

	if (window->frameOptions & (FRAMEOPTION_RANGE | FRAMEOPTION_START_UNBOUNDED_PRECEDING))
		return 1;
	rows += start && IsA(start, Const) ? (double) DatumGetInt64(start->constvalue) : 0;
	rows += end && IsA(end, Const) ? (double) DatumGetInt64(end->constvalue) : 0;
	return Max(Min(rows, window->plan.plan_rows), 1);
}

/* An aggregate that cannot take a row back starts over for each frame. */
static double
window_seconds(const WindowAgg *window, double rows)
{
	double each =
		SPOOLING * rates.postgres.tuple + (window->partNumCols + window->ordNumCols) * rates.postgres.compare;
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) window->plan.targetlist, PVC_INCLUDE_WINDOWFUNCS))
	{
		const WindowFunc *call = lfirst(cell);
		bool is_invertible;

		if (!IsA(call, WindowFunc))
			continue;
		is_invertible = !call->winagg || call->wintype == INT8OID || call->wintype == NUMERICOID;
		each += (rates.postgres.tuple + expression_seconds(list_make2(call->args, call->aggfilter))) *
					(is_invertible ? 1 : frame_rows(window)) +
				(call->wintype == NUMERICOID) * 2 * rates.postgres.function;
	}
	return rows * each;
}

/* Such a loop's own cost is that of the searches. */
static bool
loops_over_index(const Plan *plan)
{
	const Plan *inner = plan->righttree;

	if (!IsA(plan, NestLoop) || ((const NestLoop *) plan)->nestParams == NIL)
		return false;
	return any_node(inner, reads_index);
}

/* PostgreSQL's cost of a node without its children and initplans. */
static Cost
own_cost(const Plan *plan, const Demand *demand)
{
	Cost cost = cost_at(plan, demand->fraction);
	double fraction = reads_all_first(plan) ? 1 : demand->fraction;

	/* A window that stops early is charged for its child's unread rows, so those count as its own. */
	cost -= plan->lefttree ? cost_at(plan->lefttree, IsA(plan, BitmapHeapScan)	? 1
													 : window_stops_early(plan) ? 0
																				: fraction)
						   : 0;
	cost -= plan->righttree ? cost_at(plan->righttree, fraction) : 0;
	return cost - initplan_cost(plan);
}

/* For the table that a loop or a subquery searches again and again.  Any other reading of an index is too
 * orderly to miss. */
static double
search_miss_seconds(const PlannedStmt *statement, const Plan *plan)
{
	while (plan && !reads_index(plan))
		plan = IsA(plan, NestLoop) ? plan->righttree : plan->lefttree;
	Assert(!plan || !IsA(plan, NestLoop));
	return plan && !bms_is_empty(plan->extParam)
			   ? miss_seconds(table_size(statement, ((const Scan *) plan)->scanrelid).tuples)
			   : 0;
}

static double
index_seconds(const PlannedStmt *statement, const Plan *plan, Cost cost, double fraction)
{
	double miss = search_miss_seconds(statement, plan);
	double row = IsA(plan, IndexOnlyScan) ? rates.postgres.tuple : INDEXED_ROW * rates.postgres.tuple + miss;
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a loop has an outer side */
	double searches = IsA(plan, NestLoop) ? plan->lefttree->plan_rows : 1;

	return cost_to_seconds(cost) * INDEX_COST_SHARE +
		   fraction * (plan->plan_rows * row +
					   searches * (INDEX_DESCENT * rates.postgres.tuple + DESCENT_MISSES * miss));
}

/* Negative for a node that keeps PostgreSQL's cost. */
static double
own_seconds(const PlannedStmt *statement, const Plan *plan, const Demand *demand, double divisor)
{
	double fraction = demand->fraction;

	if (reads_index(plan) || loops_over_index(plan))
		return index_seconds(statement, plan, Max(own_cost(plan, demand), 0), fraction);
	switch (nodeTag(plan))
	{
		case T_SeqScan:
			return scan_seconds(statement, plan, divisor) * fraction;
		case T_HashJoin:
			return hash_join_seconds((const HashJoin *) plan, divisor, fraction);
		case T_Sort:
			return sort_seconds((const Sort *) plan, input_rows(statement, plan), demand);
		case T_Agg:
			return grouping_seconds((const Agg *) plan, input_rows(statement, plan), fraction);
		case T_SetOp:
			return set_operation_seconds((const SetOp *) plan, fraction);
		case T_WindowAgg:
			return window_seconds((const WindowAgg *) plan, input_rows(statement, plan)) *
				   (window_stops_early(plan) ? 0 : fraction);
		case T_Gather:
		case T_GatherMerge:
			return rates.postgres.launch + fraction * plan->plan_rows * rates.postgres.gather;
		default:
			return -1;
	}
}

/* A scan's other conditions come first, though PostgreSQL charges it for a call on each row. */
static double
subquery_seconds(const PlannedStmt *statement, const Plan *plan, const Demand *demand, Cost *charged)
{
	Cost startup = 0;
	Cost each = 0;
	double seconds = 0;
	double calls;
	ListCell *cell;

	foreach(cell, statement->subplans != NIL ? subplans_in(node_exprs(plan)) : NIL)
	{
		const SubPlan *subplan = lfirst(cell);
		const Plan *called = list_nth(statement->subplans, subplan->plan_id - 1);

		startup += subplan->startup_cost;
		each += subplan->per_call_cost;
		seconds += subplan->parParam != NIL && called->total_cost > 0
					   ? subtree_seconds(statement, called) * subplan->per_call_cost / called->total_cost
					   : cost_to_seconds(subplan->per_call_cost);
	}
	if (each <= 0)
		return 0;
	*charged = Max(own_cost(plan, demand), 0);
	calls = Max(*charged - startup, 0) / each;
	if (IsA(plan, SeqScan) || reads_index(plan))
		calls =
			Min(calls, table_size(statement, ((const Scan *) plan)->scanrelid).plain_rows * demand->fraction);
	if (plan->lefttree)
		calls = Min(calls, Max(plan->lefttree->plan_rows, is_join(plan) ? join_pairs(plan) : 0));
	return cost_to_seconds(startup) + calls * seconds;
}

/*
 * What one node takes beyond its cost, for the rows that are demanded.  Workers divide a table by
 * "divisor".
 */
Cost
node_surplus(const PlannedStmt *statement, const Plan *plan, const Demand *demand, double divisor)
{
	Cost charged = 0;
	double in_subqueries = subquery_seconds(statement, plan, demand, &charged);
	double seconds = charged > 0 && (reads_index(plan) || loops_over_index(plan))
						 ? index_seconds(statement, plan, 0, demand->fraction)
						 : own_seconds(statement, plan, demand, divisor);
	double share = input_band_share(plan);

	if (share < 1)
		seconds =
			(seconds < 0 ? cost_to_seconds(Max(own_cost(plan, demand), 0)) : seconds) * share +
			(loops_over_index(plan)
				 ? index_seconds(
					   statement,
					   &(Plan){.type = T_NestLoop, .lefttree = plan->lefttree, .righttree = plan->righttree},
					   0, demand->fraction)
				 : 0);
	return hidden_cost(statement, plan) * (reads_all_first(plan) ? 1 : demand->fraction) * share +
		   (seconds < 0 && charged == 0
				? 0
				: seconds_to_cost(Max(seconds, 0) + in_subqueries) - own_cost(plan, demand));
}

int
planned_workers(const Plan *plan)
{
	return IsA(plan, Gather)		? ((const Gather *) plan)->num_workers
		   : IsA(plan, GatherMerge) ? ((const GatherMerge *) plan)->num_workers
									: 0;
}

static void
add_fuzzy_scan(const Hello *service, const Plan *plan, double fraction, Sums *sums)
{
	const NodeEstimate *estimate = node_estimate_of((const CustomScan *) plan);
	Prediction priced = predict_energy(service, cost_to_seconds(cost_at(plan, fraction)), 0);
	double share = plan->total_cost > 0 ? cost_at(plan, fraction) / plan->total_cost : 1;

	sums->scans = add_predictions(add_predictions(sums->scans, estimate->run, share), priced, -1);
	sums->rivals = add_predictions(add_predictions(sums->rivals, estimate->rival, fraction), priced, -1);
	sums->rival_workers = Max(sums->rival_workers, estimate->rival_workers);
}

static void add_up(const Hello *service, const PlannedStmt *statement, const Plan *plan, Demand demand,
				   double divisor, Sums *sums);

/* Of many partitions, some stand for all. */
static void
add_children(const Hello *service, const PlannedStmt *statement, const Plan *plan, const Demand *demand,
			 double divisor, Sums *sums)
{
	List *children = all_children(plan);
	bool is_sampled = list_length(children) > 2 * SAMPLED_PARTITIONS && appends_partitions(statement, plan) &&
					  !any_node(plan, is_fuzzy_scan);
	int step = is_sampled ? list_length(children) / SAMPLED_PARTITIONS : 1;
	Cost before = sums->surplus;
	Cost sampled = 0;
	Cost all = 0;
	ListCell *cell;

	foreach(cell, children)
	{
		const Plan *child = lfirst(cell);

		all += child ? child->total_cost : 0;
		if (!child || foreach_current_index(cell) % step != 0)
			continue;
		sampled += child->total_cost;
		add_up(service, statement, child, likely_demand(statement, plan, child, demand), divisor, sums);
	}
	if (is_sampled && sampled > 0)
		sums->surplus = before + (sums->surplus - before) * all / sampled;
}

static void
add_up(const Hello *service, const PlannedStmt *statement, const Plan *plan, Demand demand, double divisor,
	   Sums *sums)
{
	int workers = planned_workers(plan);
	Cost before;

	check_stack_depth();
	if (is_fuzzy_scan(plan))
		add_fuzzy_scan(service, plan, demand.fraction, sums);
	before = sums->surplus += node_surplus(statement, plan, &demand, divisor);
	add_children(service, statement, plan, &demand, workers > 0 ? parallel_divisor(workers) : divisor, sums);
	if (workers > 0)
	{
		double each =
			cost_to_seconds(Max(cost_at(plan->lefttree, demand.fraction) + sums->surplus - before, 0));
		Prediction all = predict_workers(service, workers, each);

		sums->surplus += seconds_to_cost(all.seconds - each);
		sums->joules += all.joules - predict_energy(service, all.seconds, 0).joules;
		sums->workers = Max(sums->workers, workers);
	}
}

static Prediction
predict_sums(const Hello *service, const Plan *plan, double fraction, const Sums *sums)
{
	return predict_energy(service, Max(cost_to_seconds(cost_at(plan, fraction) + sums->surplus), NANO),
						  sums->joules);
}

/* The price of a part of a statement, without what its initplans take beyond their costs. */
Cost
subtree_cost(const Hello *service, const PlannedStmt *statement, const Plan *plan, Demand demand)
{
	Sums sums = {0};

	add_up(service, statement, plan, demand, 1, &sums);
	return price(service, predict_sums(service, plan, demand.fraction, &sums));
}

/* The time for all of its rows. */
double
subtree_seconds(const PlannedStmt *statement, const Plan *plan)
{
	return cost_to_seconds(subtree_cost(NULL, statement, plan, (Demand){.fraction = 1}));
}

/* The service may be NULL.  A subplan that is run many times is part of the node that calls it. */
Score
score_plan(const Hello *service, const PlannedStmt *statement, Demand demand)
{
	const Demand *demands = subplan_demands(statement, demand);
	Sums sums = {0};
	Prediction priced;
	ListCell *cell;

	add_up(service, statement, statement->planTree, demand, 1, &sums);
	foreach(cell, statement->subplans)
		if (lfirst(cell) &&
			(!demands[foreach_current_index(cell)].rescanned || any_node(lfirst(cell), is_fuzzy_scan)))
			add_up(service, statement, lfirst(cell), demands[foreach_current_index(cell)], 1, &sums);

	priced = predict_sums(service, statement->planTree, demand.fraction, &sums);
	return (Score){price(service, priced),
				   {add_predictions(priced, sums.scans, 1), add_predictions(priced, sums.rivals, 1),
					Max(sums.workers, sums.rival_workers)}};
}
