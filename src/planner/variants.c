/*
 * variants.c
 *		Chooses among the stock plan and rewritten ones.
 *
 * Only hash joins, loops around a distance, sorts and sequential scans can become a pipeline, and only
 * outside a Gather.  Core may have preferred others, so a costly query is planned
 * up to twice more: serially, and flat, with nothing but those.  One with hopping
 * windows is also planned by slices, and one with best matches in subqueries by joins.  Each plan is
 * rewritten and priced as a whole.  If none wins, the stock plan is untouched.
 *
 * A fuzzy join of shards is not weighed: their devices have the rows cached, and work side by side.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "executor/executor.h"
#include "jit/jit.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"

#include "client/retry.h"
#include "energy/rates_shared.h"
#include "planner/best_matches.h"
#include "planner/join_distances.h"
#include "planner/read_ahead.h"
#include "planner/rewrite.h"
#include "planner/screening.h"
#include "planner/shards.h"
#include "planner/slices.h"
#include "planner/stock_model.h"
#include "planner/survey.h"
#include "planner/variants.h"
#include "planner/verdict.h"

/* Under gpuext.mode = always, the flat plan may cost this many times more, or a second. */
#define ALWAYS_TOLERANCE 10.0
#define ALWAYS_SECONDS 1.0

/* A plan without its indexes must win by this factor, since it reads whole tables on the word of estimates.
 */
#define INDEX_MARGIN 2.0

/* A query is planned again only if it takes this long for each of its tables. */
#define REPLANNING_SECONDS 0.0005

/* One that searches an index seldom gains, so it must take this many times longer to be looked at. */
#define INDEXED_LEAST_FACTOR 4

/* Core's cost is never less than such a part of the time, unless there is a distance. */
#define MOST_UNDERSTATED 4.0

typedef struct Variant
{
	PlannedStmt *plan;
	Cost cost;
	Cost burden; /* the part of that which is caution */
	Pipelines pipelines;
	int lateral_joins;
	List *decisions;
} Variant;

/* Compiling would take longer than what is left for core to do. */
static int
reduced_jit_flags(int flags, Cost core_cost)
{
	if (core_cost <= jit_above_cost)
		return PGJIT_NONE;
	return flags & ~(core_cost <= jit_optimize_above_cost ? PGJIT_OPT3 : 0) &
		   ~(core_cost <= jit_inline_above_cost ? PGJIT_INLINE : 0);
}

static void
add_choice(Variant *variant, const Choice *choice, Cost *saving)
{
	variant->cost += choice->hidden - choice->saving;
	add_pipelines(&variant->pipelines, &choice->pipelines);
	*saving += choice->saving;
}

static Variant
rewrite_statement(Rewriting rewriting, PlannedStmt *stock, int options)
{
	PlannedStmt *plan = memcpy(palloc(sizeof(PlannedStmt)), stock, sizeof(PlannedStmt));
	Demand demand = statement_demand(stock, options);
	const Choice *choice;
	Variant variant = {.plan = plan, .cost = cost_at(stock->planTree, demand.fraction)};
	Cost saving = 0;
	ListCell *cell;

	rewriting.stock = stock;
	rewriting.subqueries = palloc0(list_length(stock->subplans) * sizeof(Choice *));
	choice = choose_plan(&rewriting, stock->planTree, demand);
	plan->planTree = choice->best;
	add_choice(&variant, choice, &saving);

	/* A subplan that workers may run must stay as it is. */
	plan->subplans = list_copy(stock->subplans);
	foreach(cell, plan->subplans)
	{
		Plan *subplan = lfirst(cell);

		if (!subplan || (stock->parallelModeNeeded && subplan->parallel_safe))
			continue;
		choice = choose_plan(&rewriting, subplan, subplan_demand(subplan));
		lfirst(cell) = choice->best;
		add_choice(&variant, choice, &saving);
	}
	plan->jitFlags =
		reduced_jit_flags(stock->jitFlags, stock->planTree->total_cost - saving - variant.pipelines.cost);
	variant.lateral_joins = rewriting.lateral_joins;
	variant.decisions = rewriting.decisions;
	return variant;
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

static bool
policy_walker(Node *node, void *context)
{
	if (node != NULL && IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->securityQuals != NIL;
	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, policy_walker, context, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, policy_walker, context);
}

/* The policies in an inlined function are not in the query, but they make its plan depend on the role. */
static bool
hides_rows(Query *query, const PlannedStmt *plan)
{
	return has_barrier(plan) || plan->dependsOnRole || policy_walker((Node *) query, NULL);
}

static bool
keep_stock(Planning *planning, const char *why, const char *hint)
{
	if (!planning->reason.text && planning->decisions == NIL)
		give_reason(&planning->reason, why, hint);
	return false;
}

/* The reasons of a variant that lost by so much. */
static List *
as_outdone(List *decisions, Cost excess)
{
	const Hello *service = decisions != NIL ? service_hello(NO_WAIT, &(Reason){0}) : NULL;
	ListCell *cell;

	foreach(cell, decisions)
	{
		Decision *decision = lfirst(cell);

		if (decision->offloaded && service)
			decision->reason =
				explain_loss(service, &decision->forecast, excess, "it has workers or indexes");
		decision->offloaded = false;
	}
	return decisions;
}

/* The search for the best plan of one query. */
typedef struct Search
{
	Planning *planning;
	Query *query;
	PlannedStmt *stock;
	int options;
	PlanVariant plan_again;
	void *arg;

	const Hello *service; /* NULL if it is not running */
	Rewriting rewriting;
	Demand demand;
	Score score; /* of the stock plan */
	Variant best;
	Variant closest; /* of those that lost */
} Search;

/* One of the planner's settings. */
typedef struct Switch
{
	bool *setting;
	bool value;
} Switch;

static void
flip(Switch *switches, size_t count)
{
	for (Switch *one = switches; one < switches + count; one++)
	{
		bool before = *one->setting;

		*one->setting = one->value;
		one->value = before;
	}
}

static PlannedStmt *
plan_with_switches(Search *search, Query *other, Switch *switches, size_t count)
{
	PlannedStmt *plan;

	flip(switches, count);
	PG_TRY();
	{
		plan = search->plan_again(search->arg, other, false, search->options);
	}
	PG_FINALLY();
	{
		flip(switches, count);
	}
	PG_END_TRY();
	return plan;
}

/* A kind of node that the user has switched off stays off, and then the plan may need the others. */
static PlannedStmt *
plan_flat(Search *search, Query *other, bool with_loops)
{
	Switch switches[] = {{&enable_nestloop, enable_nestloop && with_loops},
						 {&enable_mergejoin},
						 {&enable_indexscan},
						 {&enable_indexonlyscan},
						 {&enable_bitmapscan},
						 {&enable_incremental_sort},
						 {&enable_partitionwise_aggregate}};
	PlannedStmt *plan;

	if (!enable_hashjoin || !enable_seqscan || !enable_sort)
		return NULL;
	plan = plan_with_switches(search, other, switches, lengthof(switches));
	return could_flatten(survey_of(plan)) ? NULL : plan;
}

/* With every join done by the foreign tables' servers, or NULL. */
static PlannedStmt *
plan_for_shards(Search *search)
{
	Switch switches[] = {
		{&enable_nestloop}, {&enable_mergejoin}, {&enable_hashjoin}, {&enable_partitionwise_join, true}};
	PlannedStmt *plan = plan_with_switches(search, NULL, switches, lengthof(switches));

	return survey_of(plan).has_join ? NULL : plan;
}

static bool
is_worth_searching(Search *search)
{
	PlannedStmt *stock = search->stock;
	Planning *planning = search->planning;
	const char *too_small = "the query is too small to gain from a device";

	if (!search->rewriting.always && !planning->has_distance &&
		cost_to_seconds(stock->planTree->total_cost) * MOST_UNDERSTATED < least_pipeline_seconds())
		return keep_stock(planning, too_small, FORCING_HINT);
	search->demand = statement_demand(stock, search->options);
	search->score = score_plan(NULL, stock, search->demand);
	if (!search->rewriting.always &&
		cost_to_seconds(search->score.cost) * rows_overestimate(stock->rtable, stock->planTree) <
			least_pipeline_seconds() * (survey_of(stock).has_index ? INDEXED_LEAST_FACTOR : 1))
		return keep_stock(planning, too_small, FORCING_HINT);
	if (stock->rowMarks != NIL || stock->hasModifyingCTE)
		return keep_stock(planning, "the query updates, deletes or locks rows", NULL);
	return extension_is_usable(&planning->reason);
}

static void
consider(Search *search, Variant other, bool is_flat)
{
	Variant *best = &search->best;
	bool better = other.cost < best->cost;

	if (search->rewriting.always)
		better = !is_flat || other.cost < best->cost * ALWAYS_TOLERANCE ||
				 other.cost < seconds_to_cost(ALWAYS_SECONDS);
	if (better && other.pipelines.links > 0)
		*best = other;
	else
		search->closest = other;
}

/* Of the query, or else of another that has been made of it.  It has no plan if there is none to try. */
static Variant
flat_variant(Search *search, Query *other, const PlannedStmt *serial)
{
	Survey survey = survey_of(serial);
	bool is_cautious = survey.has_index && !search->rewriting.always;
	/* A subplan's index keeps core's cost, since nothing says how much of it is read, or how often. */
	double margin = survey.has_subplan_index ? 1 / INDEX_COST_SHARE : INDEX_MARGIN;
	PlannedStmt *flat;
	Variant variant;

	if (!could_flatten(survey) || (search->demand.in_cursor && suits_cursor(serial, survey)) ||
		may_skip_errors(serial, search->demand) ||
		(!search->rewriting.always &&
		 (survey.may_stop_early ||
		  cost_to_seconds(search->best.cost) < REPLANNING_SECONDS * list_length(serial->rtable))))
		return (Variant){0};
	flat = plan_flat(search, other, keeps_loops(survey));
	if (!flat)
		return (Variant){0};

	/* An index gives way only to a plan that is quicker now, not once the cache is loaded. */
	variant = rewrite_statement(search->rewriting, flat, search->options);
	variant.burden = is_cautious ? (variant.cost + variant.pipelines.deferred) * margin - variant.cost : 0;
	variant.cost += variant.burden;
	return variant;
}

/* Has a kept plan made again when EXECUTE on one of the aggregates changes.  Core follows none of its own. */
static bool
aggregate_dependency_walker(Node *node, PlannedStmt *plan)
{
	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, aggregate_dependency_walker, plan, 0);
	if (node != NULL && IsA(node, Aggref))
	{
		PlanInvalItem *item = makeNode(PlanInvalItem);

		item->cacheId = PROCOID;
		item->hashValue = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(((Aggref *) node)->aggfnoid));
		plan->invalItems = lappend(plan->invalItems, item);
	}
	return expression_tree_walker(node, aggregate_dependency_walker, plan);
}

/* Another query with the same answer, if there is one. */
static void
try_query(Search *search, Query *other, bool is_sliced)
{
	PlannedStmt *plan = other ? search->plan_again(search->arg, other, is_sliced, search->options) : NULL;
	Variant variant = plan ? rewrite_statement(search->rewriting, plan, search->options) : (Variant){0};

	if (plan && !is_sliced && variant.lateral_joins == 0)
		variant = flat_variant(search, other, plan);
	if (!variant.plan)
		return;

	/* It may lack some of the query's aggregates, whose privileges have been checked only now. */
	variant.plan->dependsOnRole = true;
	aggregate_dependency_walker((Node *) search->query, variant.plan);
	if (is_sliced || variant.lateral_joins > 0)
		consider(search, variant, false);
}

static void
search_variants(Search *search)
{
	Rewriting *rewriting = &search->rewriting;
	PlannedStmt *serial = search->stock;
	PlannedStmt *pushed;
	Variant flat;

	rewriting->is_volatile = contain_volatile_functions((Node *) search->query);
	rewriting->hides_rows = hides_rows(search->query, serial);
	await_starting_service(cost_to_seconds(search->score.cost));
	search->service = service_hello(NO_WAIT, &(Reason){0});
	rates_refresh(search->service);
	search->score = score_plan(search->service, serial, search->demand);
	search->best = (Variant){.plan = serial, .cost = search->score.cost};

	search->options &= ~CURSOR_OPT_PARALLEL_OK;
	if (joins_shards_by_distance(serial) && (pushed = plan_for_shards(search)) != NULL)
	{
		search->best = rewrite_statement(*rewriting, pushed, search->options);
		return;
	}
	if (survey_of(serial).workers > 0)
		serial = search->plan_again(search->arg, NULL, false, search->options);
	consider(search, rewrite_statement(*rewriting, serial, search->options), false);
	flat = flat_variant(search, NULL, serial);
	if (flat.plan)
		consider(search, flat, true);
	if (rewriting->is_volatile)
		return;
	try_query(search, slice_windows(search->query), true);
	if (survey_of(serial).has_distance && !search->demand.partial)
		try_query(search, lift_best_matches(search->query), false);
}

PlannedStmt *
choose_variant(Planning *planning, Query *query, PlannedStmt *stock, int options, PlanVariant plan_again,
			   void *arg)
{
	Search search = {planning,
					 query,
					 stock,
					 options,
					 plan_again,
					 arg,
					 .rewriting = {.always = gpuext_mode == MODE_ALWAYS && !reads_catalog(stock),
								   .explaining = planning->explaining},
					 .best.plan = stock};
	const Variant *best = &search.best;
	Verdict *verdict = &search.score.verdict;

	if (is_worth_searching(&search))
		search_variants(&search);
	if (best->plan == stock)
	{
		planning->decisions = list_concat(
			planning->decisions, as_outdone(search.closest.decisions, search.closest.cost - best->cost));
		if (planning->offloaded && search.service)
			note_verdict(stock, *verdict);
		else if (planning->offloaded)
			note_scans_verdict(stock, options);
		return stock;
	}
	planning->decisions = list_concat(planning->decisions, best->decisions);
	verdict->chosen = add_predictions(
		best->pipelines.run,
		predict_energy(search.service,
					   cost_to_seconds(Max(best->cost - best->burden - best->pipelines.cost, 0)), 0),
		1);
	note_verdict(best->plan, *verdict);
	return best->plan;
}
