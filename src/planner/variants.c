/*
 * variants.c
 *		Chooses among the stock plan and rewritten ones.
 *
 * Only hash joins, loops around a distance, sorts and sequential scans can become a device plan, and only
 * outside a Gather.  PostgreSQL may have preferred others, so a costly query is planned
 * up to twice more: serially, and flat, with nothing but those.  One with hopping
 * windows is also planned by slices, and one with best matches in subqueries by joins.  Each plan is
 * checked against the stock plan, rewritten and priced as a whole.  If none wins, the stock plan stands.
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
#include "utils/guc.h"

#include "client/retry.h"
#include "energy/rates_shared.h"
#include "planner/analyze/join_distances.h"
#include "planner/analyze/plan_features.h"
#include "planner/analyze/stock_model.h"
#include "planner/analyze/statement_estimate.h"
#include "planner/optimize/best_matches.h"
#include "planner/optimize/shards.h"
#include "planner/optimize/slices.h"
#include "planner/precheck.h"
#include "planner/safety/float_aggregates.h"
#include "planner/translate/error_safety.h"
#include "planner/translate/rewrite.h"
#include "planner/variants.h"

/* Under gpuext.mode = always, the flat plan may cost this many times more, or a second. */
#define ALWAYS_TOLERANCE 10.0
#define ALWAYS_SECONDS 1.0

/*
 * A plan without its indexes must win by this factor, since it reads whole tables on the word of
 * estimates.
 */
#define INDEX_MARGIN 2.0

/* A query is planned again only if it takes this long for each of its tables. */
#define REPLANNING_SECONDS 0.0005

/* One that searches an index seldom gains, so it must take this many times longer to be looked at. */
#define INDEXED_LEAST_FACTOR 4

/* PostgreSQL's cost is never less than such a part of the time, unless there is a distance. */
#define MOST_UNDERSTATED 4.0

typedef struct Variant
{
	PlannedStmt *plan;
	Cost cost;
	Cost burden; /* the part of that which is caution */
	Offloads offloads;
	int lateral_joins;
	List *decisions;
	Reason refusal; /* why it has no plan */
} Variant;

/* Compiling would take longer than what is left for PostgreSQL to do. */
static int
reduced_jit_flags(int flags, Cost stock_cost)
{
	if (stock_cost <= jit_above_cost)
		return PGJIT_NONE;
	return flags & ~(stock_cost <= jit_optimize_above_cost ? PGJIT_OPT3 : 0) &
		   ~(stock_cost <= jit_inline_above_cost ? PGJIT_INLINE : 0);
}

static void
add_choice(Variant *variant, const Choice *choice, Cost *saving)
{
	variant->cost += choice->hidden - choice->saving;
	add_offloads(&variant->offloads, &choice->offloads);
	*saving += choice->saving;
}

/* A device plan has taken a subplan's work over, and been credited with what "whole" would have cost. */
static void
add_spared(Variant *variant, const Choice *choice, const Choice *whole, Cost *saving)
{
	Choice unused = *whole;

	unused.offloads = (Offloads){.hazards = choice->offloads.hazards};
	add_choice(variant, &unused, saving);
}

/* The variant has no plan if "planned" may not stand in for the stock plan.  See may_replace(). */
static Variant
rewrite_statement(Rewriting rewriting, const StockPlan *stock, PlannedStmt *planned, int options,
				  bool keeps_errors)
{
	bool exact_floats = can_make_floats_exact(planned);
	Demand demand = statement_demand(planned, options);
	Variant variant = {.cost = cost_at(planned->planTree, demand.fraction)};
	Replacement replacement;
	Observation observation;
	const Choice *choice;
	PlannedStmt *plan;
	Cost saving = 0;
	ListCell *cell;

	if (!may_replace(stock, planned, exact_floats, keeps_errors, &replacement, &variant.refusal))
		return variant;
	variant.plan = plan = memcpy(palloc(sizeof(PlannedStmt)), planned, sizeof(PlannedStmt));
	variant.offloads.hazards = replacement.hazards;
	observation = observe_statement(planned, stock->is_volatile, exact_floats, replacement.any_order);
	if (exact_floats)
		depend_on_float_aggregates(plan, planned);

	rewriting.stock = planned;
	rewriting.observation = &observation;
	rewriting.subqueries = palloc0(list_length(planned->subplans) * sizeof(Choice *));
	choice = choose_plan(&rewriting, planned->planTree, demand);
	plan->planTree = choice->best;
	add_choice(&variant, choice, &saving);

	/* A subplan that workers may run must stay as it is. */
	plan->subplans = list_copy(planned->subplans);
	foreach(cell, plan->subplans)
	{
		Plan *subplan = lfirst(cell);

		if (!subplan || (planned->parallelModeNeeded && subplan->parallel_safe))
			continue;
		demand = subplan_demand(subplan);
		demand.observers = observation.subplans[foreach_current_index(cell)];
		choice = choose_plan(&rewriting, subplan, demand);
		lfirst(cell) = choice->best;
		if (bms_is_member(foreach_current_index(cell) + 1, variant.offloads.spared))
			add_spared(&variant, choice, subplan_choice(&rewriting, foreach_current_index(cell) + 1),
					   &saving);
		else
			add_choice(&variant, choice, &saving);
	}
	plan->jitFlags =
		reduced_jit_flags(planned->jitFlags, planned->planTree->total_cost - saving - variant.offloads.cost);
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
				explain_loss(service, &decision->device_cost, excess, "it has workers or indexes");
		decision->offloaded = false;
	}
	return decisions;
}

/* The search for the best plan of one query. */
typedef struct Search
{
	Planning *planning;
	Query *query;
	PlannedStmt *first; /* the stock plan, or else one with fuzzy scans that may stand in for it */
	StockPlan stock;
	int options;
	PlanVariant plan_again;
	void *arg;

	const Hello *service; /* NULL if it is not running */
	Rewriting rewriting;
	Demand demand;
	Score score; /* of the first plan */
	Variant best;
	Variant closest; /* of those that lost */
	Reason refusal;	 /* of the last plan that could not stand in for the stock plan */
} Search;

/* As by a function's SET clause: the end of the caller's nest level undoes it, and so does an error. */
static void
set_while_planning(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

static PlannedStmt *
plan_with_settings(Search *search, Query *other, const char *const *disabled, const char *enabled)
{
	int level = NewGUCNestLevel();
	PlannedStmt *plan;

	for (; *disabled; disabled++)
		set_while_planning(*disabled, "off");
	if (enabled)
		set_while_planning(enabled, "on");
	plan = search->plan_again(search->arg, other, false, search->options);
	AtEOXact_GUC(true, level);
	return plan;
}

/* A kind of node that the user has switched off stays off, and then the plan may need the others. */
static PlannedStmt *
plan_flat(Search *search, Query *other, bool with_loops)
{
	const char *const disabled[] = {"enable_mergejoin",
									"enable_indexscan",
									"enable_indexonlyscan",
									"enable_bitmapscan",
									"enable_incremental_sort",
									"enable_partitionwise_aggregate",
									with_loops ? NULL : "enable_nestloop",
									NULL};
	PlannedStmt *plan;

	if (!enable_hashjoin || !enable_seqscan || !enable_sort)
		return NULL;
	plan = plan_with_settings(search, other, disabled, NULL);
	return could_flatten(features_of(plan)) ? NULL : plan;
}

/* With every join done by the foreign tables' servers, or NULL. */
static PlannedStmt *
plan_for_shards(Search *search)
{
	const char *const disabled[] = {"enable_nestloop", "enable_mergejoin", "enable_hashjoin", NULL};
	PlannedStmt *plan = plan_with_settings(search, NULL, disabled, "enable_partitionwise_join");

	return features_of(plan).has_join ? NULL : plan;
}

static bool
is_worth_searching(Search *search)
{
	PlannedStmt *stock = search->first;
	Planning *planning = search->planning;
	const char *too_small = "the query is too small to gain from a device";

	if (!search->rewriting.always && !planning->has_distance &&
		cost_to_seconds(stock->planTree->total_cost) * MOST_UNDERSTATED < least_plan_seconds())
		return keep_stock(planning, too_small, FORCING_HINT);
	search->demand = statement_demand(stock, search->options);
	search->score = score_plan(NULL, stock, search->demand);
	if (!search->rewriting.always &&
		cost_to_seconds(search->score.cost) * rows_overestimate(stock->rtable, stock->planTree) <
			least_plan_seconds() * (features_of(stock).has_index ? INDEXED_LEAST_FACTOR : 1))
		return keep_stock(planning, too_small, FORCING_HINT);
	if (stock->rowMarks != NIL || stock->hasModifyingCTE)
		return keep_stock(planning, "the query updates, deletes or locks rows", NULL);
	return extension_is_usable(&planning->reason);
}

static Variant
make_variant(Search *search, PlannedStmt *planned, bool keeps_errors)
{
	Variant variant =
		rewrite_statement(search->rewriting, &search->stock, planned, search->options, keeps_errors);

	if (!variant.plan)
		search->refusal = variant.refusal;
	return variant;
}

static void
consider(Search *search, Variant other, bool is_flat)
{
	Variant *best = &search->best;
	bool better = other.cost < best->cost;

	if (!other.plan)
		return;
	if (search->rewriting.always)
		better = !is_flat || other.cost < best->cost * ALWAYS_TOLERANCE ||
				 other.cost < seconds_to_cost(ALWAYS_SECONDS);
	if (better && other.offloads.gpu_nodes > 0)
		*best = other;
	else
		search->closest = other;
}

/* The flat variant of the query, or else of "other".  It has no plan if there is none to try. */
static Variant
flat_variant(Search *search, Query *other, const PlannedStmt *serial, bool keeps_errors)
{
	PlanFeatures features = features_of(serial);
	bool is_cautious = features.has_index && !search->rewriting.always;
	/* A subplan's index keeps PostgreSQL's cost, since nothing says how much of it is read, or how often. */
	double margin = features.has_subplan_index ? 1 / INDEX_COST_SHARE : INDEX_MARGIN;
	PlannedStmt *flat;
	Variant variant;

	if (!could_flatten(features) || (search->demand.in_cursor && suits_cursor(serial, features)) ||
		may_skip_errors(serial, search->demand) ||
		(!search->rewriting.always &&
		 (features.may_stop_early ||
		  cost_to_seconds(search->best.cost) < REPLANNING_SECONDS * list_length(serial->rtable))))
		return (Variant){0};
	flat = plan_flat(search, other, keeps_loops(features));
	if (!flat)
		return (Variant){0};

	/* An index gives way only to a plan that is quicker now, not once the cache is loaded. */
	variant = make_variant(search, flat, keeps_errors);
	variant.burden = is_cautious ? (variant.cost + variant.offloads.deferred) * margin - variant.cost : 0;
	variant.cost += variant.burden;
	return variant;
}

/* Has a kept plan made again when EXECUTE on one of the aggregates changes.  PostgreSQL follows none of its
 * own. */
static bool
aggregate_dependency_walker(Node *node, PlannedStmt *plan)
{
	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, aggregate_dependency_walker, plan, 0);
	if (node != NULL && IsA(node, Aggref))
		depend_on_function(plan, ((Aggref *) node)->aggfnoid);
	return expression_tree_walker(node, aggregate_dependency_walker, plan);
}

/* Another query with the same answer, if there is one. */
static void
try_query(Search *search, Query *other, bool is_sliced)
{
	PlannedStmt *plan = other ? search->plan_again(search->arg, other, is_sliced, search->options) : NULL;
	PlanFeatures features = plan ? features_of(search->stock.plan) : (PlanFeatures){0};

	/* A lifted subquery runs for the same rows as before, if both of its tables are simply scanned. */
	bool keeps_errors = !is_sliced && !features.has_join && !features.could_flatten;
	Variant variant = plan ? make_variant(search, plan, keeps_errors) : (Variant){0};

	if (plan && !is_sliced && variant.lateral_joins == 0)
		variant = flat_variant(search, other, plan, keeps_errors);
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
	PlannedStmt *serial = search->first;
	PlannedStmt *pushed;
	Variant variant;

	if (!search->stock.plan)
		search->stock = describe_stock_plan(search->first);

	/* Where the order of sorted groups shows, a plan that hashes them could not stand in. */
	if (observe_statement(search->stock.plan, search->stock.is_volatile,
						  can_make_floats_exact(search->stock.plan), false)
			.order == ORDER_GROUPED)
		set_while_planning("enable_hashagg", "off");
	rewriting->is_volatile = search->stock.is_volatile;
	rewriting->can_restart = search->stock.can_restart;
	rewriting->hides_rows = hides_rows(search->query, serial);
	await_starting_service(cost_to_seconds(search->score.cost));
	search->service = service_hello(NO_WAIT, &(Reason){0});
	rates_refresh(search->service);
	search->score = score_plan(search->service, serial, search->demand);
	search->best = (Variant){.plan = serial, .cost = search->score.cost};

	search->options &= ~CURSOR_OPT_PARALLEL_OK;
	if (joins_shards_by_distance(serial) && (pushed = plan_for_shards(search)) != NULL &&
		(variant = make_variant(search, pushed, false)).plan)
	{
		search->best = variant;
		return;
	}
	if (features_of(serial).workers > 0)
		serial = search->plan_again(search->arg, NULL, false, search->options);
	variant = make_variant(search, serial, false);
	consider(search, variant.plan ? variant : make_variant(search, search->first, false), false);
	consider(search, flat_variant(search, NULL, serial, false), true);
	if (rewriting->is_volatile)
		return;
	try_query(search, slice_windows(search->query), true);
	if (features_of(serial).has_distance && !search->demand.partial)
		try_query(search, lift_best_matches(search->query), false);
}

/*
 * "first" is the plan to beat.  If that has fuzzy scans, "stock" is what it stands in for, with these
 * hazards. Otherwise "stock" has no plan.
 */
PlannedStmt *
choose_variant(Planning *planning, Query *query, PlannedStmt *first, StockPlan stock, int hazards,
			   int options, PlanVariant plan_again, void *arg)
{
	Search search = {planning,
					 query,
					 first,
					 stock,
					 options,
					 plan_again,
					 arg,
					 .rewriting = {.always = gpuext_mode == MODE_ALWAYS && !reads_catalog(first),
								   .explaining = planning->explaining},
					 .best.plan = first};
	const Variant *best = &search.best;
	StatementEstimate *statement = &search.score.statement;

	if (is_worth_searching(&search))
	{
		int level = NewGUCNestLevel();

		search_variants(&search);
		AtEOXact_GUC(true, level);
	}
	if (best->plan == first)
	{
		planning->decisions = list_concat(
			planning->decisions, as_outdone(search.closest.decisions, search.closest.cost - best->cost));
		if (search.refusal.text && !planning->offloaded)
			planning->reason = search.refusal;
		if (planning->offloaded && search.service)
			note_statement_estimate(first, *statement);
		else if (planning->offloaded)
			note_scans_estimate(first, options);
		guard_plan(&stock, first, hazards, options);
		return first;
	}
	planning->decisions = list_concat(planning->decisions, best->decisions);
	statement->chosen = add_predictions(
		best->offloads.run,
		predict_energy(search.service,
					   cost_to_seconds(Max(best->cost - best->burden - best->offloads.cost, 0)), 0),
		1);
	note_statement_estimate(best->plan, *statement);
	guard_plan(&search.stock, best->plan, best->offloads.hazards, options);
	return best->plan;
}
