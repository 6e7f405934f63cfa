/*
 * variants.c
 *		Chooses among the stock plan and rewritten ones.
 *
 * Only hash joins, loops around a distance, sorts and sequential scans can become a pipeline, and only
 * outside a Gather.  Core may have preferred others, so a costly query is planned
 * up to twice more: serially, and flat, with nothing but those.  One with hopping
 * windows is also planned by slices, and one with best matches in subqueries by joins.  Each plan is
 *rewritten and priced as a whole. If none wins, the stock plan is untouched.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "executor/executor.h"
#include "jit/jit.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "client/channel.h"
#include "planner/rewrite.h"

/* Under gpuext.mode = always, the flat plan may cost this many times more, or a second. */
#define ALWAYS_TOLERANCE 10.0
#define ALWAYS_SECONDS 1.0

/* What is in a plan. */
typedef struct Survey
{
	int workers;
	bool has_index;
	bool has_loop;
	bool has_distance;
	bool could_flatten; /* apart from its loops */
} Survey;

typedef struct Variant
{
	PlannedStmt *plan;
	Cost cost;
	Cost surplus; /* of the plan before it was rewritten */
	Cost hidden;
	int lateral_joins;
	int links;
	List *decisions;
} Variant;

static bool
filters_or_computes(const Query *query)
{
	ListCell *cell;

	if (query->rtable == NIL || query->limitCount)
		return false;
	foreach(cell, query->targetList)
		if (!IsA(lfirst_node(TargetEntry, cell)->expr, Var))
			return true;
	return query->jointree->quals != NULL;
}

static bool
pipeline_walker(Node *node, void *context)
{
	const Query *query = (Query *) node;

	if (node == NULL)
		return false;
	if (IsA(node, ScalarArrayOpExpr) || IsA(node, SubLink))
		return true;
	if (!IsA(node, Query))
		return expression_tree_walker(node, pipeline_walker, context);
	return query->sortClause != NIL || query->groupClause != NIL || query->distinctClause != NIL ||
		   query->hasWindowFuncs || query->hasAggs || list_length(query->rtable) > 1 ||
		   filters_or_computes(query) || query_tree_walker((Query *) node, pipeline_walker, context, 0);
}

/* A quick look, since every query pays for it. */
bool
may_have_pipeline(Query *query)
{
	return (query->commandType == CMD_SELECT ||
			(query->commandType == CMD_INSERT && query->jointree->fromlist != NIL)) &&
		   pipeline_walker((Node *) query, NULL);
}

/* As against reading all of it, for its order. */
static bool
searches_index(const Plan *plan)
{
	if (IsA(plan, IndexScan))
		return ((const IndexScan *) plan)->indexqual != NIL;
	return !IsA(plan, IndexOnlyScan) || ((const IndexOnlyScan *) plan)->indexqual != NIL;
}

static void survey_plans(const List *plans, Survey *survey);

static void
survey_plan(const Plan *plan, Survey *survey)
{
	if (plan == NULL)
		return;
	survey->has_distance |= computes_distance(plan);
	switch (nodeTag(plan))
	{
		case T_Gather:
			survey->workers = Max(survey->workers, ((const Gather *) plan)->num_workers);
			break;
		case T_GatherMerge:
			survey->workers = Max(survey->workers, ((const GatherMerge *) plan)->num_workers);
			break;
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapHeapScan:
			survey->has_index |= searches_index(plan);
			survey->could_flatten = true;
			break;
		case T_Agg:
			survey->could_flatten |= ((const Agg *) plan)->aggsplit != AGGSPLIT_SIMPLE;
			break;
		case T_NestLoop:
			survey->has_loop = true;
			break;
		case T_MergeJoin:
		case T_IncrementalSort:
			survey->could_flatten = true;
			break;
		default:
			survey_plans(other_children(plan), survey);
			break;
	}
	survey_plan(plan->lefttree, survey);
	survey_plan(plan->righttree, survey);
}

static void
survey_plans(const List *plans, Survey *survey)
{
	ListCell *cell;

	foreach(cell, plans)
		survey_plan(lfirst(cell), survey);
}

static Survey
survey_of(const PlannedStmt *plan)
{
	Survey survey = {0};

	survey_plan(plan->planTree, &survey);
	survey_plans(plan->subplans, &survey);
	return survey;
}

/* A join on a distance can only be a loop. */
static bool
keeps_loops(Survey survey)
{
	return survey.has_loop && survey.has_distance;
}

static bool
could_flatten(Survey survey)
{
	return survey.could_flatten || (survey.has_loop && !keeps_loops(survey));
}

/* Compiling would take longer than what is left for core to do. */
static int
reduced_jit_flags(int flags, Cost core_cost)
{
	if (core_cost <= jit_above_cost)
		return PGJIT_NONE;
	return flags & ~(core_cost <= jit_optimize_above_cost ? PGJIT_OPT3 : 0) &
		   ~(core_cost <= jit_inline_above_cost ? PGJIT_INLINE : 0);
}

/* "now" leaves no loading for later executions to pay. */
static Variant
rewrite_statement(Rewriting rewriting, PlannedStmt *stock, int options, bool now)
{
	PlannedStmt *plan = memcpy(palloc(sizeof(PlannedStmt)), stock, sizeof(PlannedStmt));
	Demand demand = statement_demand(stock, options);
	const Choice *top;
	Variant variant = {.plan = plan, .cost = cost_at(stock->planTree, demand.fraction)};
	Cost device_cost;
	ListCell *cell;

	rewriting.stock = stock;
	rewriting.subqueries = palloc0(list_length(stock->subplans) * sizeof(Choice *));
	top = choose_plan(&rewriting, stock->planTree, demand);
	plan->planTree = top->best;
	variant.cost += (now ? top->loading : 0) - top->saving;
	variant.surplus = top->surplus;
	variant.hidden = top->hidden;
	variant.links = top->links;
	device_cost = top->device_cost + top->saving;

	/* Nothing says how much of a subplan is read.  One that workers may run must stay as it is. */
	plan->subplans = list_copy(stock->subplans);
	foreach(cell, plan->subplans)
	{
		Plan *subplan = lfirst(cell);
		const Choice *choice;

		if (!subplan || (stock->parallelModeNeeded && subplan->parallel_safe))
			continue;
		choice = choose_plan(&rewriting, subplan,
							 (Demand){.partial = true, .rescanned = !bms_is_empty(subplan->extParam)});
		lfirst(cell) = choice->best;
		variant.cost += (now ? choice->loading : 0) - choice->saving;
		variant.surplus += choice->surplus;
		variant.hidden += choice->hidden;
		variant.links += choice->links;
		device_cost += choice->device_cost + choice->saving;
	}
	plan->jitFlags = reduced_jit_flags(stock->jitFlags, stock->planTree->total_cost - device_cost);
	variant.cost += variant.hidden;
	variant.lateral_joins = rewriting.lateral_joins;
	variant.decisions = rewriting.decisions;
	return variant;
}

/* A kind of node that the user has switched off stays off, and then the plan may need the others. */
static PlannedStmt *
plan_flat(PlanVariant plan_again, void *arg, int options, bool with_loops)
{
	bool *const switches[] = {&enable_nestloop,
							  &enable_mergejoin,
							  &enable_indexscan,
							  &enable_indexonlyscan,
							  &enable_bitmapscan,
							  &enable_incremental_sort,
							  &enable_partitionwise_aggregate};
	bool saved[lengthof(switches)];
	PlannedStmt *plan;

	if (!enable_hashjoin || !enable_seqscan || !enable_sort)
		return NULL;
	for (size_t i = 0; i < lengthof(switches); i++)
	{
		saved[i] = *switches[i];
		*switches[i] &= with_loops && switches[i] == &enable_nestloop;
	}
	PG_TRY();
	{
		plan = plan_again(arg, NULL, false, options);
	}
	PG_FINALLY();
	{
		for (size_t i = 0; i < lengthof(switches); i++)
			*switches[i] = saved[i];
	}
	PG_END_TRY();
	return could_flatten(survey_of(plan)) ? NULL : plan;
}

static bool
may_skip_errors(const PlannedStmt *plan, Demand demand)
{
	ListCell *cell;

	foreach(cell, plan->subplans)
		if (lfirst(cell) && plan_may_skip_errors(lfirst(cell), (Demand){.partial = true}))
			return true;
	return plan_may_skip_errors(plan->planTree, demand);
}

static void
consider(Variant *best, Variant other, bool always, bool is_flat)
{
	bool better = other.links > 0 && other.cost < best->cost;

	if (always)
		better = other.links > 0 && (!is_flat || other.cost < best->cost * ALWAYS_TOLERANCE ||
									 other.cost < seconds_to_cost(ALWAYS_SECONDS));
	if (better)
		*best = other;
}

static bool
reads_catalog(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_RELATION &&
			IsCatalogRelationOid(lfirst_node(RangeTblEntry, cell)->relid))
			return true;
	return false;
}

static bool
has_barrier(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->rtable)
		if (lfirst_node(RangeTblEntry, cell)->security_barrier)
			return true;
	return false;
}

/* Row security policies of subqueries and views are not flagged on the top query. */
static bool
row_security_walker(Node *node, void *context)
{
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, row_security_walker, context);
	return ((Query *) node)->hasRowSecurity ||
		   query_tree_walker((Query *) node, row_security_walker, context, 0);
}

static PlannedStmt *
keep_stock(Planning *planning, PlannedStmt *stock, const char *why)
{
	if (!planning->reason.text && planning->decisions == NIL)
		planning->reason.text = why;
	return stock;
}

/* The reasons of a variant that lost. */
static List *
as_outdone(List *decisions)
{
	ListCell *cell;

	foreach(cell, decisions)
	{
		Decision *decision = lfirst(cell);

		if (decision->offloaded)
			decision->reason.text = "the stock plan is predicted to cost less, with its workers or indexes";
		decision->offloaded = false;
	}
	return decisions;
}

PlannedStmt *
choose_variant(Planning *planning, Query *query, PlannedStmt *stock, int options, PlanVariant plan_again,
			   void *arg)
{
	Rewriting rewriting = {.always = gpuext_mode == MODE_ALWAYS && !reads_catalog(stock),
						   .explaining = planning->explaining};
	Demand demand = statement_demand(stock, options);
	Variant best = {.plan = stock, .cost = cost_at(stock->planTree, demand.fraction)};
	Variant other;
	PlannedStmt *serial = stock;
	PlannedStmt *flat;
	Query *sliced;
	Query *lifted;
	const Hello *service;
	Survey survey;

	if (!rewriting.always &&
		cost_to_seconds(best.cost) * rows_overestimate(stock->rtable, stock->planTree) < WORTH_ASKING_SECONDS)
		return keep_stock(planning, stock, "the query is too small to gain from a device");
	if (stock->rowMarks != NIL || stock->hasModifyingCTE)
		return keep_stock(planning, stock, "the query updates, deletes or locks rows");
	if (!extension_is_usable(&planning->reason))
		return stock;
	rewriting.is_volatile = contain_volatile_functions((Node *) query);
	rewriting.hides_rows = has_barrier(stock) || row_security_walker((Node *) query, NULL);

	survey = survey_of(stock);
	service = survey.workers > 0 ? service_hello(false, &(Reason){0}) : NULL;
	options &= ~CURSOR_OPT_PARALLEL_OK;
	if (survey.workers > 0)
		serial = plan_again(arg, NULL, false, options);
	other = rewrite_statement(rewriting, serial, options, false);
	best.cost += other.surplus / (1 + survey.workers);
	best.cost *= service ? parallel_power_factor(service, survey.workers) : 1;
	consider(&best, other, rewriting.always, false);

	/* An index gives way only to a plan that is quicker now, not once the cache is loaded. */
	survey = survey_of(serial);
	flat = could_flatten(survey) && !demand.in_cursor && !may_skip_errors(serial, demand)
			   ? plan_flat(plan_again, arg, options, keeps_loops(survey))
			   : NULL;
	if (flat)
	{
		other = rewrite_statement(rewriting, flat, options, survey.has_index);
		other.cost /= survey.has_index && !rewriting.always ? INDEX_COST_SHARE : 1;
		consider(&best, other, rewriting.always, true);
	}

	sliced = rewriting.is_volatile ? NULL : slice_windows(query);
	if (sliced)
	{
		other = rewrite_statement(rewriting, plan_again(arg, sliced, true, options), options, false);
		other.plan->dependsOnRole = true;
		consider(&best, other, rewriting.always, false);
	}

	lifted =
		survey.has_distance && !rewriting.is_volatile && !demand.partial ? lift_best_matches(query) : NULL;
	if (lifted)
	{
		Variant joined =
			rewrite_statement(rewriting, plan_again(arg, lifted, false, options), options, false);

		joined.plan->dependsOnRole = true;
		if (joined.lateral_joins > 0)
			consider(&best, joined, rewriting.always, false);
	}

	planning->decisions =
		list_concat(planning->decisions, best.plan == stock ? as_outdone(other.decisions) : best.decisions);
	return best.plan;
}
