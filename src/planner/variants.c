/*
 * variants.c
 *		Chooses among the stock plan and rewritten ones.
 *
 * PostgreSQL plans a query once, and rewrite.c offloads parts of that plan.  Only a query that can be put
 * in other words is planned again: one with hopping windows by slices, and one with best matches in
 * subqueries by joins.  Each such plan is checked against the stock plan, rewritten and priced as a
 * whole.  If none wins, the stock plan stands.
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
#include "planner/analyze/notes.h"
#include "planner/analyze/plan_hash.h"
#include "planner/analyze/serial.h"
#include "planner/analyze/stock_model.h"
#include "planner/analyze/statement_estimate.h"
#include "planner/optimize/best_matches.h"
#include "planner/optimize/idle_subplans.h"
#include "planner/optimize/shards.h"
#include "planner/optimize/slices.h"
#include "planner/precheck.h"
#include "planner/safety/float_aggregates.h"
#include "planner/safety/writes.h"
#include "planner/translate/error_safety.h"
#include "planner/translate/rewrite.h"
#include "planner/variants.h"

/* Planning for a device may take this long, and this share of the stock plan's time more. */
#define LEAST_BUDGET 0.0005
#define BUDGET_SHARE 0.1

/* One that searches an index seldom gains, so it must take this many times longer to be looked at. */
#define INDEXED_LEAST_FACTOR 4

/* PostgreSQL's cost is never less than such a part of the time, unless there is a distance. */
#define MOST_UNDERSTATED 4.0

typedef struct Variant
{
	PlannedStmt *plan;
	Cost cost;
	Cost saving; /* on PostgreSQL's estimate */
	Offloads offloads;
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
add_choice(Variant *variant, const Choice *choice)
{
	variant->cost += choice->hidden - choice->saving;
	variant->saving += choice->saving;
	variant->decisions = list_concat(variant->decisions, choice->decisions);
	add_offloads(&variant->offloads, &choice->offloads);
}

/*
 * A subplan stays with PostgreSQL if workers may run it, or if a device plan has taken its work over.  One
 * that is run many times is part of the cost of the node that calls it.
 */
static void
rewrite_subplan(Variant *variant, Rewriting *rewriting, int id)
{
	Demand demand = rewriting->subplan_demands[id - 1];
	ListCell *cell = list_nth_cell(variant->plan->subplans, id - 1);
	bool is_unnested = bms_is_member(id, variant->offloads.unnested);
	bool is_idle = is_unnested || bms_is_member(id, variant->offloads.spared);
	Choice *choice;

	if (is_idle)
		lfirst(cell) = with_small_tables(lfirst(cell));
	if (is_unnested)
		return;
	demand.observers = rewriting->observation->subplans[id - 1];
	choice = top_choice(rewriting, id, demand);
	price_choice(choice);
	if (demand.rescanned)
		variant->cost -= choice->hidden;
	if (!demand.in_worker && !is_idle)
		lfirst(cell) = settle_choice(choice)->best;
	add_choice(variant, choice);
}

/* A worker starts every subplan that is marked safe, and would miss one of that one's that has a device plan.
 */
static void
keep_subplans_from_workers(PlannedStmt *plan, const Demand *demands)
{
	ListCell *cell;

	foreach(cell, plan->subplans)
	{
		if (!lfirst(cell) || !((Plan *) lfirst(cell))->parallel_safe ||
			demands[foreach_current_index(cell)].in_worker)
			continue;
		lfirst(cell) = copy_plan_node(lfirst(cell));
		((Plan *) lfirst(cell))->parallel_safe = false;
	}
}

static void
use_exact_floats(PlannedStmt *plan, const PlannedStmt *planned)
{
	ListCell *cell;

	plan->planTree = copyObject(plan->planTree);
	plan->subplans = copyObject(plan->subplans);
	foreach(cell, lcons(plan->planTree, list_copy(plan->subplans)))
		make_all_floats_exact(lfirst(cell));
	depend_on_float_aggregates(plan, planned);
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

	if (!may_replace(stock, planned, exact_floats, keeps_errors, &replacement, &variant.refusal))
		return variant;
	observation = observe_statement(planned, stock->is_volatile, exact_floats, replacement.any_order);
	rewriting.original = planned;
	rewriting.stock = serial_statement(planned);
	rewriting.keys = statement_keys(rewriting.stock);
	rewriting.observation = &observation;
	rewriting.subqueries = palloc0(list_length(planned->subplans) * sizeof(Choice *));
	rewriting.subplan_demands = subplan_demands(planned, demand);
	choice = settle_choice(top_choice(&rewriting, 0, demand));

	variant.plan = plan = memcpy(palloc(sizeof(PlannedStmt)), planned, sizeof(PlannedStmt));
	variant.offloads.hazards = replacement.hazards;
	plan->planTree = choice->best;
	add_choice(&variant, choice);

	/* A subplan is used only by those that were planned after it. */
	plan->subplans = list_copy(planned->subplans);
	for (int id = list_length(plan->subplans); id > 0; id--)
		if (list_nth(plan->subplans, id - 1))
			rewrite_subplan(&variant, &rewriting, id);
	keep_from_pruning(plan, variant.offloads.tables);
	if (plan->parallelModeNeeded)
		keep_subplans_from_workers(plan, rewriting.subplan_demands);
	if (exact_floats && variant.offloads.gpu_nodes > 0)
		use_exact_floats(plan, planned);
	plan->jitFlags = reduced_jit_flags(planned->jitFlags, planned->planTree->total_cost - variant.saving -
															  variant.offloads.cost);
	return variant;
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

	Rewriting rewriting;
	Demand demand;
	Score score; /* of the first plan */
	Variant best;
	Reason refusal; /* of the last plan that could not stand in for the stock plan */
} Search;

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
			least_plan_seconds() * (any_statement_node(stock, searches_index) ? INDEXED_LEAST_FACTOR : 1))
		return keep_stock(planning, too_small, FORCING_HINT);
	search->rewriting.budget = LEAST_BUDGET + cost_to_seconds(search->score.cost) * BUDGET_SHARE;
	if (!search->rewriting.always &&
		count_nodes(stock->planTree) * NODE_PLANNING_SECONDS > search->rewriting.budget)
		return keep_stock(planning, "planning the query for a device would take too long", FORCING_HINT);
	if (locks_rows(stock))
		return keep_stock(planning, "the query locks rows", NULL);
	if (!writes_only_tables(stock))
		return keep_stock(planning, "the query updates or deletes the rows of a view or a foreign table",
						  NULL);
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

/* The first variant's decisions stand even if it has no device plan, as they say why. */
static void
consider(Search *search, Variant other)
{
	if (other.plan && other.offloads.gpu_nodes > 0 &&
		(search->rewriting.always || other.cost < search->best.cost))
		search->best = other;
	else if (search->best.plan == search->first && search->best.decisions == NIL)
		search->best.decisions =
			as_outdone(other.decisions, "the stock plan is predicted to cost less as a whole");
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

static bool
is_more_than_scan(const Plan *plan)
{
	return is_join(plan) || reads_index(plan);
}

/* Another query with the same answer, if there is one. */
static void
try_query(Search *search, Query *other, Planning planning)
{
	/* A lifted subquery runs for the same rows as before, if both of its tables are simply scanned. */
	bool keeps_errors = !planning.is_sliced && !any_statement_node(search->stock.plan, is_more_than_scan);
	Variant variant;

	if (!other)
		return;
	variant = make_variant(
		search, search->plan_again(search->arg, other, planning, search->options & ~CURSOR_OPT_PARALLEL_OK),
		keeps_errors);
	if (!variant.plan)
		return;

	/* It may lack some of the query's aggregates, whose privileges have been checked only now. */
	variant.plan->dependsOnRole = true;
	aggregate_dependency_walker((Node *) search->query, variant.plan);
	if (planning.is_sliced || variant.offloads.lateral_joins > 0)
		consider(search, variant);
}

/* Has the foreign tables' servers do all joins, if they can. */
static bool
try_shards(Search *search)
{
	PlannedStmt *pushed =
		search->plan_again(search->arg, search->query, (Planning){.is_for_shards = true}, search->options);
	Variant variant =
		any_statement_node(pushed, is_join) ? (Variant){0} : make_variant(search, pushed, false);

	search->best = variant.plan ? variant : search->best;
	return variant.plan != NULL;
}

static void
search_variants(Search *search)
{
	Rewriting *rewriting = &search->rewriting;
	PlannedStmt *first = search->first;

	if (!search->stock.plan)
		search->stock = describe_stock_plan(first);
	rewriting->is_volatile = search->stock.is_volatile;
	rewriting->can_restart = search->stock.can_restart;
	rewriting->hides_rows = hides_rows(search->query, first);
	rewriting->has_distance = search->planning->has_distance && any_statement_node(first, computes_distance);

	await_starting_service(cost_to_seconds(search->score.cost));
	rewriting->service = service_hello(rewriting->always ? LONGEST_WAIT_MS : NO_WAIT, &(Reason){0});
	rates_refresh(rewriting->service);
	search->score = score_plan(rewriting->service, first, search->demand);
	search->best.cost = search->score.cost;
	if (joins_shards_by_distance(first) && try_shards(search))
		return;

	consider(search, make_variant(search, first, false));
	if (rewriting->is_volatile)
		return;
	try_query(search, slice_windows(search->query), (Planning){.is_sliced = true});
	if (rewriting->has_distance && !search->demand.partial)
		try_query(search, lift_best_matches(search->query), (Planning){.has_distance = true});
}

/*
 * PostgreSQL keeps a generic plan for good once that costs less than the custom ones have.  A device
 * plan's cost hardly depends on the parameters, so it must not hide that an index could serve some.
 */
static void
keep_custom_plans(PlannedStmt *plan, const PlannedStmt *stock)
{
	if (gpuext_mode != MODE_AUTO || !may_search_by_parameter())
		return;
	plan->planTree = copy_plan_node(plan->planTree);
	plan->planTree->total_cost = Max(plan->planTree->total_cost, stock->planTree->total_cost);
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
		search_variants(&search);
	planning->decisions = list_concat(planning->decisions, best->decisions);
	if (best->plan == first)
	{
		if (search.refusal.text && !planning->offloaded)
			planning->reason = search.refusal;
		if (planning->offloaded && search.rewriting.service)
			note_statement_estimate(first, *statement);
		else if (planning->offloaded)
			note_scans_estimate(first, options);
		guard_plan(&stock, first, hazards, options);
		return first;
	}
	statement->chosen =
		add_predictions(best->offloads.run,
						predict_energy(search.rewriting.service,
									   cost_to_seconds(Max(best->cost - best->offloads.cost, 0)), 0),
						1);
	note_statement_estimate(best->plan, *statement);
	keep_custom_plans(best->plan, first);
	guard_plan(&search.stock, best->plan, best->offloads.hazards, options);
	return best->plan;
}
