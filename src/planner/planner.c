/*
 * planner.c
 *		Where gpuext enters the planner.
 *
 * A query that may hold an edit distance is planned with device paths.  Where one
 * is added, PostgreSQL's paths for that table are repriced by the same model, so that
 * PostgreSQL's own search compares whole plans, with their LIMITs, loops and Gathers.
 * If the winner has no device node, the query is planned again from a copy, and
 * the user gets the stock plan untouched.  A winner that may have lost an index or changed
 * its joins is checked against that plan.  Where the outcome of that is known, as for a search that
 * is sorted afterwards, the stock plan is made only if the executor comes to need it.
 *
 * Joins, look-ups and sorts are offloaded after that, in the finished plan.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"

#include "cache/attempt.h"
#include "energy/rates_shared.h"
#include "executor/guard.h"
#include "planner/analyze/notes.h"
#include "planner/analyze/statement_estimate.h"
#include "planner/cost/bins.h"
#include "planner/cost/model.h"
#include "planner/optimize/shards.h"
#include "planner/optimize/wrappers.h"
#include "planner/planner.h"
#include "planner/precheck.h"
#include "planner/scan/scan_aggregates.h"
#include "planner/scan/scan_needs.h"
#include "planner/scan/scan_path.h"
#include "planner/variants.h"

static planner_hook_type next_planner_hook;
static set_rel_pathlist_hook_type next_pathlist_hook;
static create_upper_paths_hook_type next_upper_paths_hook;

/* For the next call, whose caller wants to hear the decisions. */
static Planning *requested;

static PlannedStmt *
plan_once(Planning *planning, Query *query, const char *text, int options, ParamListInfo params)
{
	Planning *outer = current_planning;
	planner_hook_type next = next_planner_hook ? next_planner_hook : standard_planner;
	PlannedStmt *plan;

	if (planning == outer)
		return next(query, text, options, params);
	current_planning = planning;
	PG_TRY();
	{
		plan = next(query, text, options, params);
	}
	PG_FINALLY();
	{
		current_planning = outer;
	}
	PG_END_TRY();
	return plan;
}

typedef struct Problem
{
	Query *query;
	const char *text;
	ParamListInfo params;
	Planning *planning;
	bool may_have_device_plan;
	bool was_planned;
} Problem;

static PlannedStmt *
plan_copy(Problem *problem, Planning *planning, const Query *query, int options)
{
	Query *copy = copyObject(unconstify(Query *, query));
	PlannedStmt *plan;

	/* Without an id, pg_stat_statements does not count it as a further planning. */
	copy->queryId = problem->was_planned ? 0 : query->queryId;
	problem->was_planned = true;
	plan = plan_once(planning, copy, problem->text, options, problem->params);
	plan->queryId = query->queryId;
	return plan;
}

static PlannedStmt *
plan_with_scans(Problem *problem, const Query *query, int options, Planning *planning)
{
	PlannedStmt *plan = planning->has_distance ? plan_copy(problem, planning, query, options) : NULL;

	return plan && (planning->offloaded || !planning->repriced) ? plan
																: plan_copy(problem, NULL, query, options);
}

/* Plans a query that has been made of the statement's. */
static PlannedStmt *
plan_again(void *arg, Query *other, Planning planning, int options)
{
	return planning.has_distance ? plan_with_scans(arg, other, options, &planning)
								 : plan_copy(arg, &planning, other, options);
}

/*
 * Returns a plan with fuzzy scans if it may stand in for the stock plan, which this finds.  Failing that, the
 * scans can still take the places of the stock plan's own sequential ones.
 */
static PlannedStmt *
check_against_stock(Problem *problem, PlannedStmt *plan, int options, StockPlan *stock, int *hazards)
{
	Planning *planning = problem->planning;
	Observation observation;
	Replacement replacement;
	Reason reason;

	*stock = describe_stock_plan(plan);
	observation = observe_statement(plan, stock->is_volatile, false, false);
	if (!planning->may_reshape && !any_statement_node(plan, computes_scalars_early) &&
		observation.order == ORDER_FREE && !observation.has_risky_ties &&
		(!planning->loses_index || defer_stock_plan(stock, problem->query)))
	{
		*hazards = stock->hazards;
		return plan;
	}
	*stock = describe_stock_plan(plan_copy(problem, NULL, problem->query, options));
	if (!may_replace(stock, plan, false, false, &replacement, &reason))
	{
		*planning = (Planning){.has_distance = true, .explaining = planning->explaining, .keeps_shape = true};
		plan = plan_copy(problem, planning, problem->query, options);
		if (!planning->offloaded || !may_replace(stock, plan, false, false, &replacement, &reason))
		{
			*planning =
				(Planning){.has_distance = true, .explaining = planning->explaining, .reason = reason};
			return stock->plan;
		}
	}
	*hazards = replacement.hazards;
	return plan;
}

static PlannedStmt *
finish_plan(Problem *problem, Query *query, PlannedStmt *plan, StockPlan stock, int hazards, int options)
{
	if (problem->may_have_device_plan)
		return choose_variant(problem->planning, query, plan, stock, hazards, options, plan_again, problem);
	if (problem->planning->offloaded)
		note_scans_estimate(plan, options);
	guard_plan(&stock, plan, hazards, options);
	return plan;
}

typedef struct Unwrapping
{
	Problem *problem;
	int options;
	Query *query;
	List *functions;
	PlannedStmt *plan;
} Unwrapping;

/* An AttemptFunction, as folding an inlined body's constants may raise an error. */
static void
plan_inlined(void *arg)
{
	Unwrapping *unwrapping = arg;
	Problem *problem = unwrapping->problem;

	unwrapping->query = inline_wrappers(problem->query, &unwrapping->functions);
	if (unwrapping->query)
		unwrapping->plan =
			plan_with_scans(problem, unwrapping->query, unwrapping->options, problem->planning);
}

/* NULL unless the query has distances within functions, and a plan without those may stand in for stock's. */
static PlannedStmt *
choose_unwrapped_plan(Problem *problem, int options)
{
	Unwrapping inlined = {problem, options};
	Replacement replacement;
	PlannedStmt *chosen;
	StockPlan stock;
	ListCell *cell;

	if (!may_have_wrapper(problem->query) || !can_start_subtransaction() || attempt(plan_inlined, &inlined) ||
		!inlined.plan)
		return NULL;
	stock = describe_stock_plan(plan_copy(problem, NULL, problem->query, options));
	stock.hazards = HAZARD_ERROR | HAZARD_PARTIAL_READ;

	/* An index may be on the function's result. */
	if (!may_replace(&stock, inlined.plan, false, false, &replacement, &(Reason){0}) ||
		(any_statement_node(stock.plan, reads_index) &&
		 stock.plan->planTree->total_cost < inlined.plan->planTree->total_cost))
		return NULL;
	chosen = finish_plan(problem, inlined.query, inlined.plan, stock, replacement.hazards, options);
	if (chosen == inlined.plan && !problem->planning->offloaded)
		return stock.plan;
	chosen->dependsOnRole = true;
	foreach(cell, inlined.functions)
		depend_on_function(chosen, lfirst_oid(cell));
	return chosen;
}

static PlannedStmt *
choose_plan(Problem *problem, int options)
{
	Planning *planning = problem->planning;
	Planning untried;
	StockPlan stock = {0};
	int hazards = 0;
	PlannedStmt *plan;

	forget_visible_shares();
	rates_refresh(NULL);
	planning->has_distance = planning->has_distance && extension_is_usable(&planning->reason);
	untried = *planning;
	plan = planning->has_distance ? choose_unwrapped_plan(problem, options) : NULL;
	if (plan)
		return plan;
	*planning = untried;
	plan = plan_with_scans(problem, problem->query, options, planning);
	if (planning->offloaded)
		plan = check_against_stock(problem, plan, options, &stock, &hazards);
	return finish_plan(problem, problem->query, plan, stock, hazards, options);
}

/* False if the query is for PostgreSQL alone. */
static bool
screen(Problem *problem, int options)
{
	Reason *reason = &problem->planning->reason;

	if (gpuext_mode == MODE_OFF)
		return give_reason(reason, "gpuext.mode is off", "Set gpuext.mode to auto.");
	if (gpuext_mode == MODE_AUTO && finds_one_row(problem->query))
		return give_reason(reason, "the query is too small to gain from a device", FORCING_HINT);
	problem->planning->has_distance = may_have_distance(problem->query);
	problem->may_have_device_plan = (options & CURSOR_OPT_CLUSTERED) || may_have_device_plan(problem->query);
	return problem->planning->has_distance || problem->may_have_device_plan ||
		   give_reason(reason, "the query has nothing that a device could do", NULL);
}

/* The notes are NULL unless gpuext looks at the plan. */
static PlannedStmt *
plan_with_notes(Problem *problem, int options, PlanNotes *notes)
{
	PlanNotes *outer_notes = current_notes;
	List *outer_requests = exchange_prewarm_requests(NIL);
	List *requests;
	PlannedStmt *plan;

	current_notes = notes;
	PG_TRY();
	{
		plan = notes ? choose_plan(problem, options)
					 : plan_once(NULL, problem->query, problem->text, options, problem->params);
	}
	PG_FINALLY();
	{
		current_notes = outer_notes;
		requests = exchange_prewarm_requests(outer_requests);
	}
	PG_END_TRY();
	attach_prewarm_requests(requests, plan);
	return plan;
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo params)
{
	Planning own = {0};
	Problem problem = {query, text, params, requested ? requested : &own};

	requested = NULL;
	if (screen(&problem, options))
		return plan_with_notes(&problem, options, &(PlanNotes){0});
	return current_notes ? plan_with_notes(&problem, options, NULL)
						 : plan_once(NULL, query, text, options, params);
}

/* Makes a stock plan that defer_stock_plan() has put off. */
PlannedStmt *
plan_deferred(const Query *query, const char *text, int options, ParamListInfo params)
{
	Problem problem = {copyObject(unconstify(Query *, query)), text, params};

	return plan_with_notes(&problem, options, NULL);
}

/* Plans as EXPLAIN would, and fills in what was decided. */
PlannedStmt *
plan_with_decisions(Query *query, const char *text, Planning *planning)
{
	PlannedStmt *plan;

	*planning = (Planning){.explaining = true};
	requested = planning;
	PG_TRY();
	{
		plan = planner(query, text, CURSOR_OPT_PARALLEL_OK, NULL);
	}
	PG_FINALLY();
	{
		requested = NULL;
	}
	PG_END_TRY();
	return plan;
}

/* The statement keeps its shape if it can only scan this table, in no order, and then sort or aggregate its
 * rows. */
static void
note_other_shapes(Planning *planning, const PlannerInfo *root, const RelOptInfo *rel)
{
	const Query *query = root->parse;
	ListCell *cell;

	/* The list is sorted by cost. */
	planning->loses_index = rel->pathlist != NIL && ((Path *) linitial(rel->pathlist))->pathtype != T_SeqScan;
	foreach(cell, list_concat_copy(rel->pathlist, rel->partial_pathlist))
		planning->may_reshape |= ((Path *) lfirst(cell))->pathkeys != NIL ||
								 (((Path *) lfirst(cell))->pathtype != T_SeqScan && !planning->loses_index);
	planning->may_reshape |= root->parent_root || root->glob->subplans != NIL || !is_only_table(root) ||
							 query->hasWindowFuncs || query->groupClause != NIL ||
							 query->groupingSets != NIL || query->distinctClause != NIL;
}

static void
add_table_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
	if (next_pathlist_hook)
		next_pathlist_hook(root, rel, index, entry);

	if (current_notes && entry->rtekind == RTE_RELATION && !entry->inh)
		note_table(root, rel, entry);
	if (current_planning && current_planning->is_for_shards && entry->relkind == RELKIND_FOREIGN_TABLE)
		discourage_fetching(rel);
	if (!current_planning || !current_planning->has_distance)
		return;
	note_other_shapes(current_planning, root, rel);

	/* A parent's partitions come here one by one. */
	if (entry->rtekind == RTE_RELATION && !entry->inh && !IS_DUMMY_REL(rel))
		add_scan_path(current_planning, root, rel, entry);
}

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
				void *extra)
{
	if (next_upper_paths_hook)
		next_upper_paths_hook(root, stage, input, output, extra);
	if (current_notes && stage == UPPERREL_ORDERED)
		current_notes->has_order_by = true;

	/* A partition's own aggregate comes here too, and has other columns than the query names. */
	if (!current_planning || stage != UPPERREL_GROUP_AGG || output->reloptkind != RELOPT_UPPER_REL)
		return;
	if (current_planning->is_sliced)
		estimate_binned_groups(root, input, output);
	else if (current_planning->has_distance)
		feed_distances_to_aggregates(root, output);
}

void
planner_install(void)
{
	precheck_install();
	next_planner_hook = planner_hook;
	planner_hook = plan_query;
	next_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_table_paths;
	next_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = add_upper_paths;
}
