/*
 * rewrite.c
 *		Puts device plans in the place of parts of a finished plan.
 *
 * From the top down, each node is tried as the top of the longest device plan that can hang from
 * it.  Unless that wins outright, it is compared with the stock node over the best of its children.
 * The stock plan is only read.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "parser/parsetree.h"

#include "planner/analyze/join_distances.h"
#include "planner/analyze/plan_hash.h"
#include "planner/analyze/planning.h"
#include "planner/analyze/serial.h"
#include "planner/analyze/stock_model.h"
#include "planner/translate/builder.h"
#include "planner/translate/offer.h"
#include "planner/translate/rewrite.h"
#include "planner/translate/translate.h"

/* The children are not looked at if a device plan costs at most this share of the stock plan. */
#define OUTRIGHT_SHARE 0.25

static bool
within_budget(const Choice *choice)
{
	Rewriting *rewriting = choice->rewriting;
	double seconds = count_nodes(choice->stock) * NODE_PLANNING_SECONDS;

	if (!rewriting->always && seconds > rewriting->budget)
		return false;
	rewriting->budget -= seconds;
	return true;
}

/* PostgreSQL may do better to evaluate a condition for the rows that are left, than to cache it for all. */
static bool
make_best_offer(const Choice *choice, Offer *offer)
{
	Offer plainer = *offer;
	bool is_made;

	offer->builder.spec.precomputing =
		choice->rewriting->hides_rows ? PRECOMPUTE_HARMLESS : PRECOMPUTE_CONDITIONS;
	is_made = make_offer(choice, offer);
	if (!offer->precomputes_condition || (is_made && choice->rewriting->always))
		return is_made;
	plainer.builder.spec.precomputing = PRECOMPUTE_OPERANDS;
	if (!make_offer(choice, &plainer) ||
		(is_made && plainer.cost + plainer.caution >= offer->cost + offer->caution))
		return is_made;
	*offer = plainer;
	return true;
}

/* If a nested plan fails or loses, its nested parts may still do as inputs. */
static bool
try_normal_plan(const Choice *choice, const Choice *normal, PlanBuilder empty, Offer *offer)
{
	if (!is_offloadable(normal))
		return false;
	for (int may_nest = !choice->rewriting->is_volatile && gpuext_test_nesting; may_nest >= 0; may_nest--)
	{
		Offer next = {empty, normal};
		bool wins;

		next.builder.may_nest = may_nest;
		if (within_budget(choice))
			wins = make_best_offer(choice, &next) && offer_wins(choice, &next);
		else
			wins = give_reason(&next.builder.reason, "planning it for a device would take too long",
							   FORCING_HINT);

		elog(DEBUG2, "gpuext %s a device plan for node %d: %s", wins ? "may take" : "rejects",
			 choice->stock->plan_node_id,
			 next.builder.reason.text ? next.builder.reason.text : "no objection");

		/* The longest plan that has a reason has the one that matters. */
		if (wins || !offer->builder.reason.text)
			*offer = next;
		if (wins || !next.builder.is_nested)
			return wins;
	}
	return false;
}

/* With a device's order of joins, then with the stock plan's, and then with the stock plan's nodes. */
static bool
find_offer(const Choice *choice, Offer *offer)
{
	PlanBuilder literal = {.rewriting = choice->rewriting, .is_rescanned = choice->demand.rescanned};
	bool is_literal = false;

	for (int may_reorder = true; may_reorder >= 0; may_reorder--)
	{
		PlanBuilder empty = literal;
		const Choice *normal = normal_choice(choice, may_reorder, &empty.changes);

		empty.may_normalize = true;
		empty.may_reorder = may_reorder;
		if (try_normal_plan(choice, normal, empty, offer))
			return true;
		is_literal = normal == choice;
		if (!empty.changes.is_reordered)
			break;
	}
	return (!is_literal || offer->builder.changes.is_reshaped) &&
		   try_normal_plan(choice, choice, literal, offer);
}

/* Any other node only passes on, or stores, what a device plan below it could make. */
static bool
may_be_top(const Choice *choice)
{
	const Plan *plan = choice->stock;

	return is_join(plan) || is_gather(plan) || IsA(plan, SeqScan) || reads_index(plan) || IsA(plan, Sort) ||
		   IsA(plan, IncrementalSort) || IsA(plan, Unique) || IsA(plan, Group) || IsA(plan, MergeAppend) ||
		   IsA(plan, WindowAgg) || IsA(plan, SetOp) || filters_window(plan) ||
		   ((IsA(plan, CteScan) || IsA(plan, SubqueryScan)) && contain_subplans(node_exprs(plan))) ||
		   (IsA(plan, Agg) && !DO_AGGSPLIT_SKIPFINAL(((const Agg *) plan)->aggsplit)) ||
		   (IsA(plan, Append) && choice->demand.needs_order &&
			appends_partitions(choice->rewriting->stock, plan));
}

static const char *
subject_of(const Plan *plan, const Demand *demand)
{
	if (IsA(plan, Result))
		return subject_of(plan->lefttree, demand);
	if (is_join(plan))
		return joins_by_distance(plan) || is_fuzzy_loop(plan, demand) || is_lateral_top(plan) ? "fuzzy join"
			   : IsA(plan, HashJoin)														  ? "hash join"
																							  : "join";
	return IsA(plan, SeqScan)							  ? (scan_has_lookup(plan) ? "look-up" : "scan")
		   : IsA(plan, Sort)							  ? "sort"
		   : IsA(plan, WindowAgg) || filters_window(plan) ? "window"
														  : "aggregate";
}

static void
note_decision(Choice *choice, const Plan *plan, bool offloaded, Reason reason)
{
	Decision *decision = palloc(sizeof(Decision));

	*decision =
		(Decision){.offloaded = offloaded, .subject = subject_of(plan, &choice->demand), .reason = reason};
	if (IsA(plan, SeqScan))
		decision->relation =
			rt_fetch(((const Scan *) plan)->scanrelid, choice->rewriting->stock->rtable)->relid;
	choice->decisions = lappend(choice->decisions, decision);
}

/* A scan may have no condition that a device can evaluate.  A distance has had its reason already. */
static void
explain_choice(Choice *choice, const Offer *offer, bool offloaded, bool is_small)
{
	const Plan *stock = choice->stock;
	Program *program = program_create();

	if (offer->builder.reason.text && (offloaded || !is_gather(stock)))
		note_decision(choice, offer->normal->stock, offloaded, offer->builder.reason);
	else if (is_small && is_offloadable(choice))
		note_decision(choice, stock, false,
					  (Reason){"it has too few rows to gain from a device", FORCING_HINT});
	else if (!is_small && is_join(stock))
		note_decision(choice, stock, false,
					  (Reason){why_kept(choice)
								   ? why_kept(choice)
								   : "its order may be relied on, or its loop cannot be made a join"});
	else if (IsA(stock, SeqScan) && stock->qual != NIL && !computes_distance(stock))
	{
		program->precomputing = choice->rewriting->hides_rows ? PRECOMPUTE_HARMLESS : PRECOMPUTE_CONDITIONS;
		program_add_quals(program, stock->qual);
		if (bms_is_empty(program->device_quals))
			note_decision(choice, stock, false, program_refusal(program));
	}
}

static bool
is_avoided(Choice *choice, uint64 key)
{
	const char *objection = history_objection(key);
	Decision *decision = objection ? palloc0(sizeof(Decision)) : NULL;

	if (!decision)
		return false;
	decision->reason =
		(Reason){psprintf("a device plan is avoided for a while: %s", objection), FORCING_HINT};
	choice->decisions = list_make1(decision);
	return true;
}

/* Lowers a node's costs by what a child saves. */
static void
pass_saving_on(Plan *plan, const Choice *parent, const Choice *child)
{
	plan->total_cost = Max(plan->total_cost - child->saving, child->best->startup_cost);
	plan->startup_cost -=
		child->demand.fraction > parent->demand.fraction || plan->startup_cost >= child->stock->total_cost
			? child->saving
			: child->stock->startup_cost - child->best->startup_cost;
	plan->startup_cost = Min(Max(plan->startup_cost, 0), plan->total_cost);
}

static bool
passes_columns_on(const Plan *plan)
{
	ListCell *cell;

	foreach(cell, target_exprs(plan))
		if (!IsA(lfirst(cell), Var) || lfirst_node(Var, cell)->varattno != foreach_current_index(cell) + 1)
			return false;
	return list_length(plan->targetlist) == list_length(plan->lefttree->targetlist) && plan->qual == NIL &&
		   plan->initPlan == NIL;
}

/* What is left of a Gather whose child one process runs. */
static Plan *
without_workers(const Plan *gather, Plan *child)
{
	Result *result = makeNode(Result);

	if (passes_columns_on(gather) && !IsA(child, Gather))
		return with_labels(child, gather->targetlist);
	result->plan = *gather;
	result->plan.type = T_Result;
	result->plan.lefttree = child;
	result->plan.startup_cost = child->startup_cost + initplan_cost(gather);
	result->plan.total_cost = child->total_cost + initplan_cost(gather);
	return &result->plan;
}

/* The stock node over its children's best. */
static Choice
combine_children(const Choice *choice, List *children)
{
	const Plan *stock = choice->stock;
	Choice combined = *choice;
	List *plans = NIL;
	Plan *plan;
	ListCell *cell;

	foreach(cell, children)
		plans = lappend(plans, lfirst(cell) ? ((const Choice *) lfirst(cell))->best : NULL);
	plan = is_gather(stock) ? without_workers(stock, linitial(plans)) : with_children(stock, plans);
	plan->parallel_safe = false;
	combined.best = plan;
	combined.hidden =
		is_gather(stock) ? 0 : node_surplus(choice->rewriting->original, stock, &choice->demand, 1);
	combined.saving = is_gather(stock)
						  ? cost_at(stock, choice->demand.fraction) -
								cost_at(stock->lefttree, choice->demand.fraction) - initplan_cost(stock)
						  : 0;
	foreach(cell, children)
	{
		const Choice *child = lfirst(cell);

		if (!child)
			continue;
		combined.hidden += child->hidden;
		combined.saving += child->saving;
		add_offloads(&combined.offloads, &child->offloads);
		if (!is_gather(stock) && child->saving != 0)
			pass_saving_on(plan, choice, child);
	}

	/* New costs must not change which side of a hash join is read first: the other could raise an error. */
	if (!is_gather(stock) && tries_outer_first(plan) != tries_outer_first(stock))
	{
		plan->righttree = copy_plan_node(plan->righttree);
		plan->righttree->total_cost =
			plan->lefttree->startup_cost + (tries_outer_first(stock) ? cpu_tuple_cost : 0);
	}
	return combined;
}

/* Only one process runs the nodes above a device plan, which may cost more than that saves. */
static void
settle_children(Choice *choice)
{
	const Plan *stock = choice->stock;
	List *children = NIL;
	int gpu_nodes = 0;
	Choice combined;

	if (IsA(stock, ForeignScan) || IsA(stock, CustomScan) || IsA(stock, BitmapHeapScan))
		return;
	for (int i = 0; i < 2 + list_length(other_children(stock)); i++)
	{
		Choice *child = child_choice(choice, i);

		children = lappend(children, child);
		if (!child)
			continue;
		gpu_nodes += settle_choice(child)->offloads.gpu_nodes;
		choice->decisions = list_concat(choice->decisions, child->decisions);
	}
	if (gpu_nodes == 0)
		return;
	combined = combine_children(choice, children);
	if (choice->rewriting->always || !is_gather(choice->fallback) ||
		choice_cost(&combined) < choice_cost(choice))
		*choice = combined;
	else
		choice->decisions =
			as_outdone(choice->decisions,
					   "the stock plan is predicted to cost less, as the rest of it would lose its workers");
}

/*
 * True if PostgreSQL would sort or group the rows of a device's join.  Their estimate can be far too low.
 * Keeping them on the device then costs little, and handing them over a lot.
 */
static bool
takes_joined_rows(const Plan *plan)
{
	bool has_work = false;

	while (IsA(plan, Sort) || IsA(plan, IncrementalSort) || IsA(plan, Agg) || IsA(plan, Unique) ||
		   IsA(plan, Group) || IsA(plan, WindowAgg) || IsA(plan, Result) || IsA(plan, SubqueryScan))
	{
		has_work |= !IsA(plan, Result) && !IsA(plan, SubqueryScan);
		plan = IsA(plan, SubqueryScan) ? ((const SubqueryScan *) plan)->subplan : plan->lefttree;
		if (!plan)
			return false;
	}
	if (!has_work || !is_device_plan_top(plan))
		return false;
	if (gpu_node_load((const CustomScan *) plan)->kind == GPU_NODE_SORT)
		plan = gpu_node_load((const CustomScan *) plan)->outer == NO_INPUT ? plan->lefttree : plan;
	return gpu_node_load((const CustomScan *) plan)->kind == GPU_NODE_JOIN;
}

/* Finds the best plan for a part of the serial plan, and returns the part. */
const Choice *
settle_choice(Choice *choice)
{
	const Rewriting *rewriting = choice->rewriting;
	Offer offer = {0};
	bool is_small;
	bool wins;

	if (choice->is_settled)
		return choice;
	choice->is_settled = true;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	price_choice(choice);
	is_small = !rewriting->always && cost_to_seconds(choice_cost(choice)) < least_plan_seconds();
	if (is_small && !rewriting->explaining)
		return choice;

	/* What has been slower as a whole is not tried in parts. */
	if (!is_small && may_be_top(choice))
		choice->history =
			history_keys(rewriting->stock, rewriting->keys, choice->stock, choice->demand.limit);
	if (is_avoided(choice, choice->history.exact))
		return choice;

	choice->is_settling = true;
	wins = !is_small && may_be_top(choice) && !is_avoided(choice, choice->history.shape) &&
		   find_offer(choice, &offer);
	if (!wins || !(rewriting->always || offer.cost <= choice_cost(choice) * OUTRIGHT_SHARE))
	{
		settle_children(choice);
		wins = wins && (takes_joined_rows(choice->best) || offer_wins(choice, &offer));
	}
	if (wins)
		adopt_offer(choice, &offer);
	if (rewriting->explaining)
		explain_choice(choice, &offer, wins, is_small);
	choice->is_settling = false;
	return choice;
}
