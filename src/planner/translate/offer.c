/*
 * offer.c
 *		Builds and prices one device plan for a part of the stock plan.
 *
 * A hash join and a sequential scan promise no order, and a sort only its own.  A nested loop
 * may promise that of its outer rows, and a fuzzy join then keeps it.  hazards.c refuses
 * a device plan where a node above depends on more than that promise.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/tlist.h"

#include "client/channel.h"
#include "energy/rates_shared.h"
#include "executor/guard.h"
#include "plan/scan_spec.h"
#include "planner/analyze/serial.h"
#include "planner/safety/row_security.h"
#include "planner/translate/hazards.h"
#include "planner/translate/inputs.h"
#include "planner/translate/offer.h"
#include "planner/translate/plan_cost.h"
#include "planner/translate/translate.h"

/* A plan without its indexes must win by this factor, since it reads whole tables on the word of estimates.
 */
#define INDEX_MARGIN 2.0

/* Under gpuext.mode = always, a plan with other scans or joins may cost this many times more, or a second. */
#define ALWAYS_TOLERANCE 10.0
#define ALWAYS_SECONDS 1.0

/* True if a node's only input is a scan with a top-k, which leaves it next to nothing to do. */
static bool
reads_top_rows(const Plan *plan)
{
	while (plan->lefttree && !plan->righttree)
		plan = plan->lefttree;
	return scan_has_top(plan);
}

/* True if a node is of a kind that a device plan can have at its top. */
bool
is_offloadable(const Choice *choice)
{
	const Plan *plan = choice->stock;
	const Demand *demand = &choice->demand;

	/* Cached rows come first, which must not change which rows a query has, or their values. */
	if (IsA(plan, SeqScan))
		return scan_has_lookup(plan) || demand->is_clustered ||
			   (!demand->partial && !demand->is_aggregated && !demand->rescanned &&
				scan_has_work(plan, choice->rewriting->hides_rows));
	if (IsA(plan, NestLoop))
		return is_fuzzy_loop(plan, demand) || is_plain_loop(plan) || is_lateral_top(plan) ||
			   is_unnesting(plan);
	if (IsA(plan, Sort))
		return !scan_has_top(plan->lefttree);
	if (IsA(plan, Result))
		return is_made_node(plan) && is_offloadable(outer_choice(choice));
	if (IsA(plan, SubqueryScan))
		return filters_window(plan);
	return IsA(plan, HashJoin) || IsA(plan, WindowAgg) || has_grouping_sets(plan) ||
		   (is_grouping(plan) && !reads_top_rows(plan));
}

/* Leaves out the columns that nobody reads, if that skips no error. */
static List *
wanted_targets(const PlanBuilder *builder, const Demand *demand, List *targets)
{
	const OperatorSpec *top = &builder->spec.operators[builder->spec.noperators - 1];
	ListCell *cell;

	targets = list_copy(targets);
	foreach(cell, targets)
		if (demand->some_columns && !bms_is_member(foreach_current_index(cell) + 1, demand->columns) &&
			(IsA(lfirst(cell), Var) ||
			 (top->kind == ENGINE_OPERATOR_SORT && list_member(top->keys, lfirst(cell)))))
			lfirst(cell) = NULL;
	return targets;
}

static bool
has_plan_input(const PlanBuilder *builder)
{
	for (int i = 0; i < builder->spec.ninputs; i++)
		if (builder->inputs[i].choice)
			return true;
	return false;
}

static Cost
hidden_in_inputs(const PlanBuilder *builder)
{
	Cost hidden = 0;

	for (int i = 0; i < builder->spec.ninputs; i++)
		hidden += builder->inputs[i].choice ? builder->inputs[i].choice->hidden : 0;
	return hidden;
}

/* What the stock node would cost over its children's best.  A rescanned one keeps what it has built. */
static Cost
cost_to_beat(const Choice *choice, const PlanBuilder *builder)
{
	const Plan *stock = choice->stock;
	Cost kept = bms_is_empty(stock->extParam) ? Max(stock->startup_cost, builder->kept) : builder->kept;

	return !choice->demand.rescanned ? choice_cost(choice)
		   : has_plan_input(builder) ? 0
									 : choice_cost(choice) - kept;
}

/* What PostgreSQL would spend on some subplans. */
static Cost
subplans_cost(Rewriting *rewriting, const Bitmapset *ids)
{
	Cost cost = 0;

	for (int id = -1; (id = bms_next_member(ids, id)) >= 0;)
	{
		price_choice(subplan_choice(rewriting, id));
		cost += subplan_choice(rewriting, id)->fallback_cost;
	}
	return cost;
}

/* The subplans that PostgreSQL is spared by a device plan, and by the device plans within its inputs. */
static Bitmapset *
all_spared(const PlanBuilder *builder)
{
	Bitmapset *ids = spared_subplans(builder);

	for (const InputFacts *input = builder->inputs; input < builder->inputs + builder->spec.ninputs; input++)
		if (input->choice)
			ids = bms_add_members(ids, input->choice->offloads.spared);
	return ids;
}

/* PostgreSQL charges a node for the subqueries that it runs once.  The device plan's nodes still run them. */
static Cost
subquery_cost(const Plan *plan)
{
	const CustomScan *node = (const CustomScan *) plan;
	QualCost cost;
	ListCell *cell;

	cost_qual_eval_node(&cost, (Node *) list_make3(plan->targetlist, plan->qual, node->custom_exprs), NULL);
	foreach(cell, gpu_children(node))
		cost.startup += subquery_cost(lfirst(cell));
	return initplan_cost(plan) + cost.startup;
}

/* The nodes below the top show what they are part of, not what PostgreSQL would have spent. */
static void
clear_inner_costs(const Plan *plan)
{
	ListCell *cell;

	foreach(cell, gpu_children((const CustomScan *) plan))
	{
		Plan *child = lfirst(cell);

		child->startup_cost = child->total_cost = 0;
		clear_inner_costs(child);
	}
}

/* True if PostgreSQL would recheck the rows of a stored input.  It might have added a column to a supplied
 * one.
 */
static bool
rechecks_stored_rows(const PlanBuilder *builder, const Compiled *compiled)
{
	ListCell *cell;

	for (int i = 0; i < builder->spec.noperators; i++)
		foreach(cell,
				pull_var_clause((Node *) host_quals(&builder->spec.operators[i], compiled->operators[i]), 0))
			if (builder->spec.inputs[lfirst_node(Var, cell)->varno - 1].kind == INPUT_STORED)
				return true;
	return false;
}

/* A merge join, or a cursor, may go back to a row of a sort or of an index. */
static bool
keeps_random_access(const Choice *choice, const Plan *normal)
{
	const Plan *reader = choice->demand.reader;

	return IsA(normal, Sort) ||
		   !(IsA(choice->stock, Sort) || (reader && IsA(reader, MergeJoin) && reads_index(choice->stock)));
}

/* Adds the hazards of a normal plan.  False if it cannot be used. */
static bool
allow_changes(const Choice *choice, const Choice *normal, PlanBuilder *builder)
{
	const Changes *changes = &builder->changes;

	if (changes->may_add_errors)
		builder->hazards |= HAZARD_ERROR;
	if (normal != choice && choice->demand.observers.include_client && !reads_all_first(choice->stock))
		builder->hazards |= HAZARD_PARTIAL_READ;
	if (changes->drops_index || changes->unnested ||
		(changes->is_reshaped && any_node(choice->stock, reads_index)))
		builder->hazards |= HAZARD_TABLE_LOCK;
	return !((builder->hazards & HAZARD_TABLE_LOCK) && takes_predicate_locks()) ||
		   give_reason(&builder->reason, TABLE_LOCK_REASON, NULL);
}

static const Compiled *
build_device_plan(const Choice *choice, Offer *offer)
{
	PlanBuilder *builder = &offer->builder;
	const Rewriting *rewriting = builder->rewriting;
	const Compiled *compiled;
	Side top = {0};

	if (choice->demand.in_cursor && IsA(offer->normal->stock, SeqScan))
		give_reason(&builder->reason, "a cursor may need the scan's current row", NULL);
	else if (keeps_random_access(choice, offer->normal->stock) &&
			 translate_node(builder, offer->normal, BY_BACKEND, &top) &&
			 allow_changes(choice, offer->normal, builder) &&
			 find_hazards(builder, offer->normal, top.targets))
		offer->service = service_for_work(&builder->reason);
	if (!offer->service)
		return NULL;

	rates_refresh(offer->service);
	if (choice->demand.is_clustered)
		add_clustering(builder, offer->normal->stock, &top);
	offer->top = top.plan;
	builder->spec.targets = wanted_targets(builder, &choice->demand, top.targets);
	builder->spec.stock = choice->fallback;
	builder->spec.hides_rows = rewriting->hides_rows;
	builder->spec.is_volatile = rewriting->is_volatile;
	if (!keep_toasted(builder, &choice->demand))
		return NULL;
	choose_shipped(builder, offer->service);
	compiled = compile_device_plan(&builder->spec, &builder->reason);
	for (int i = 0; compiled && i < builder->spec.noperators; i++)
		offer->precomputes_condition |= compiled->operators[i]->precomputes_condition;
	return compiled && !rechecks_stored_rows(builder, compiled) &&
				   (!rewriting->hides_rows || keeps_rows_hidden(&builder->spec, compiled, &builder->reason))
			   ? compiled
			   : NULL;
}

/* The offer has its normal plan and an empty builder.  False if there is no device plan. */
bool
make_offer(const Choice *choice, Offer *offer)
{
	PlanBuilder *builder = &offer->builder;
	Rewriting *rewriting = builder->rewriting;
	Offer in_waves = *offer;
	const Compiled *compiled = build_device_plan(choice, offer);
	const DeviceCost *device_cost = &offer->device_cost;
	double fraction = choice->demand.fraction;
	Plan *top = offer->top;
	PlanPrediction prediction;
	Cost subqueries;

	if (!compiled)
		return false;
	if (!predict_device_plan(builder, compiled, offer->service, fraction, &prediction))
	{
		in_waves.builder.saves_memory = true;
		if (builder->may_nest && !builder->saves_memory && make_offer(choice, &in_waves))
		{
			*offer = in_waves;
			return true;
		}
		if (!rewriting->always || builder->is_nested || builder->changes.unnested)
			return false;
	}
	offer->device_cost = prediction.device_cost;
	subqueries = rewriting->stock->subplans != NIL ? subquery_cost(top) : 0;
	top->startup_cost = subqueries + price_at(offer->service, device_cost, 0) + prediction.inputs_startup;
	top->total_cost = subqueries + price_at(offer->service, device_cost, 1) + prediction.inputs_total;
	offer->cost =
		cost_at(top, fraction) + hidden_in_inputs(builder) - subplans_cost(rewriting, all_spared(builder));

	/* The backend is spared hashing both ids of each pair, and sorting them. */
	if (builder->spec.operators[builder->spec.noperators - 1].kind == ENGINE_OPERATOR_COMPONENTS)
		offer->cost -=
			seconds_to_cost(choice->stock->plan_rows * 2 *
							(rates.postgres.build + rates.postgres.group + rates.postgres.miss / 2));

	/* An index gives way only to a plan that is quicker now, not once the cache is loaded. */
	if (builder->changes.drops_index)
		offer->caution = (price_at(offer->service, device_cost, fraction) +
						  seconds_to_cost(device_cost->setup - device_cost->charged)) *
							 INDEX_MARGIN -
						 price_at(offer->service, device_cost, fraction);
	if (is_worth_warming(device_cost) && offer->cost +
												 (price_at(offer->service, device_cost, fraction) -
												  fraction * seconds_to_cost(device_cost->charged)) *
													 PREWARM_GAIN -
												 price_at(offer->service, device_cost, fraction) <
											 cost_to_beat(choice, builder))
		request_inputs_prewarm(builder, compiled);
	return true;
}

/* Against the best plan so far. */
bool
offer_wins(const Choice *choice, Offer *offer)
{
	PlanBuilder *builder = &offer->builder;
	const Demand *demand = &choice->demand;
	Cost rival = cost_to_beat(choice, builder);

	/* The best so far may have given up its indexes too. */
	if (rival > 0)
		rival += choice->offloads.caution;
	if (builder->rewriting->always
			? !builder->changes.is_reshaped ||
				  offer->cost < Max(rival * ALWAYS_TOLERANCE, seconds_to_cost(ALWAYS_SECONDS))
			: offer->cost + offer->caution < rival)
		return true;
	if (!builder->rewriting->explaining)
		return false;
	if (builder->obstacle.text && has_plan_input(builder))
		builder->reason =
			(Reason){psprintf("PostgreSQL would have to supply its rows, as %s", builder->obstacle.text),
					 builder->obstacle.hint};
	else
		builder->reason = explain_loss(offer->service, &offer->device_cost,
									   rival > 0 ? (offer->cost + offer->caution - rival) /
													   (builder->changes.drops_index ? INDEX_MARGIN : 1)
												 : 0,
									   demand->rescanned			  ? "it is run many times"
									   : demand->fraction < 1		  ? "it can stop early"
									   : builder->changes.drops_index ? "it has an index"
									   : has_plan_input(builder) ? "PostgreSQL would have to supply its rows"
																 : "it has too few rows");
	return false;
}

/* A copy of a node whose columns have the names, and the uses, of these. */
Plan *
with_labels(const Plan *plan, const List *targets)
{
	Plan *copy = copy_plan_node(plan);
	ListCell *cell;

	copy->targetlist = list_copy(plan->targetlist);
	foreach(cell, copy->targetlist)
		lfirst(cell) = flatCopyTargetEntry(lfirst(cell));
	apply_tlist_labeling(copy->targetlist, unconstify(List *, targets));
	return copy;
}

static bool
stops_index_scan(const Plan *plan)
{
	return window_stops_early(plan) && reads_index(plan->lefttree);
}

static bool
may_read_little(const Plan *plan)
{
	return searches_index(plan) || stops_index_scan(plan);
}

/* The cost of the other scans. */
static Cost
fixed_cost(const Plan *plan)
{
	Cost cost = 0;
	ListCell *cell;

	if (!plan || may_read_little(plan))
		return 0;
	check_stack_depth();
	foreach(cell, all_children(plan))
		cost += fixed_cost(lfirst(cell));
	return plan->lefttree || other_children(plan) != NIL ? cost : plan->total_cost;
}

/* PostgreSQL has only guessed at a LIMIT or a bound of an index that is no constant, and not at where a
 * window stops. */
static void
note_least_rival(const Choice *choice, DevicePlanSpec *spec)
{
	const Plan *stock = choice->fallback;
	const Limit *limit = choice->demand.limit;
	Cost total = Max(stock->total_cost, cpu_tuple_cost);
	double seconds = spec->estimate.rival.seconds;
	double fixed_share = any_node(stock, may_read_little) ? Min(fixed_cost(stock) / total, 1) : 1;

	if (limit && limit->limitCount && !IsA(limit->limitCount, Const))
		seconds *= stock->startup_cost / total;
	spec->rival_fixed_seconds = seconds * fixed_share;
	spec->rival_row_seconds =
		any_node(stock, stops_index_scan) ? 0 : seconds * (1 - fixed_share) / Max(spec->rows_made, 1);
}

void
adopt_offer(Choice *choice, Offer *offer)
{
	PlanBuilder *builder = &offer->builder;
	double fraction = choice->demand.fraction;

	builder->spec.estimate.rival.seconds =
		cost_to_seconds(choice->fallback_cost + subplans_cost(builder->rewriting, all_spared(builder)));
	note_least_rival(choice, &builder->spec);
	builder->spec.history =
		(HistoryKeys){choice->history.shape, choice->demand.rescanned ? 0 : choice->history.exact};
	builder->spec.is_reshaped = builder->changes.is_reshaped;
	builder->spec.spared = spared_subplans(builder);
	clear_inner_costs(offer->top);
	spec_store(&builder->spec, (CustomScan *) offer->top);

	choice->best = with_labels(offer->top, choice->stock->targetlist);

	/* A hash table above is sized by these, which shows in its order. */
	if (choice->demand.observers.see_widths)
	{
		choice->best->plan_rows = choice->stock->plan_rows;
		choice->best->plan_width = choice->stock->plan_width;
	}
	choice->best->extParam = bms_union(choice->best->extParam, choice->stock->extParam);
	choice->best->allParam = bms_union(choice->best->allParam, choice->stock->allParam);
	choice->hidden = hidden_in_inputs(builder);
	choice->saving = cost_at(choice->stock, fraction) + choice->hidden - offer->cost;
	choice->offloads = (Offloads){builder->gpu_nodes,
								  builder->lateral_joins,
								  price_at(offer->service, &offer->device_cost, fraction),
								  builder->spec.estimate.run,
								  builder->hazards,
								  all_spared(builder),
								  builder->changes.unnested,
								  offer->caution,
								  builder->tables};
	choice->decisions = NIL;
	for (const InputFacts *input = builder->inputs; input < builder->inputs + builder->spec.ninputs; input++)
	{
		if (!input->choice)
			continue;
		add_offloads(&choice->offloads, &input->choice->offloads);
		choice->decisions = list_concat(choice->decisions, input->choice->decisions);
	}
	builder->reason = (Reason){psprintf("runs on %s", device_name(builder->spec.estimate.device)), NULL};
}
