/*
 * rewrite.c
 *		Puts device plans in the place of parts of a finished plan.
 *
 * From the leaves up, each join, sort, aggregate and scan is tried as the top of
 * the longest device plan that can hang from it, against the stock node over the best of its
 * children.  The stock plan is only read.
 *
 * A hash join and a sequential scan promise no order, and a sort only its own.  A nested loop
 * may promise that of its outer rows, and a fuzzy join then keeps it.  hazards.c refuses
 * a device plan where a node above depends on more than that promise.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "parser/parsetree.h"

#include "client/channel.h"
#include "energy/rates_shared.h"
#include "plan/scan_spec.h"
#include "planner/analyze/join_distances.h"
#include "planner/analyze/planning.h"
#include "planner/analyze/stock_model.h"
#include "planner/safety/float_aggregates.h"
#include "planner/safety/row_security.h"
#include "planner/translate/translate.h"
#include "planner/translate/hazards.h"
#include "planner/translate/inputs.h"
#include "planner/translate/plan_cost.h"
#include "planner/translate/rewrite.h"

/* True if a node's only input is a scan with a top-k, which leaves it next to nothing to do. */
static bool
reads_top_rows(const Plan *plan)
{
	while (plan->lefttree && !plan->righttree)
		plan = plan->lefttree;
	return scan_has_top(plan);
}

static bool
is_offloadable(const Plan *plan, const Demand *demand)
{
	/* Cached rows come first, which must not change which rows a query has, or their values. */
	if (IsA(plan, SeqScan))
		return scan_has_lookup(plan) ||
			   (!demand->partial && !demand->is_aggregated && !demand->rescanned && scan_has_work(plan));
	if (IsA(plan, NestLoop))
		return is_fuzzy_loop(plan, demand) || is_lateral_top(plan);
	if (IsA(plan, Sort))
		return !scan_has_top(plan->lefttree);
	return IsA(plan, HashJoin) || (is_grouping(plan) && !reads_top_rows(plan));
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

	return cost_at(stock, choice->demand.fraction) + choice->hidden - hidden_in_inputs(builder) -
		   choice->saving - (choice->demand.rescanned ? kept : 0);
}

void
add_offloads(Offloads *sum, const Offloads *more)
{
	sum->gpu_nodes += more->gpu_nodes;
	sum->hazards |= more->hazards;
	sum->spared = bms_union(sum->spared, more->spared);
	sum->cost += more->cost;
	sum->deferred += more->deferred;
	sum->run = add_predictions(sum->run, more->run, 1);
}

/* What PostgreSQL would spend on some subplans, at best. */
static Cost
subplans_cost(Rewriting *rewriting, const Bitmapset *ids)
{
	Cost cost = 0;

	for (int id = -1; (id = bms_next_member(ids, id)) >= 0;)
	{
		const Choice *choice = subplan_choice(rewriting, id);

		cost += Max(choice->stock->total_cost + choice->hidden - choice->saving, 0);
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

/* The top node has its costs. */
static void
adopt_device_plan(Choice *choice, PlanBuilder *builder, Plan *top, Cost own_cost,
				  const DeviceCost *device_cost)
{
	double fraction = choice->demand.fraction;

	choice->best = top;
	choice->offloads = (Offloads){builder->gpu_nodes,
								  own_cost,
								  seconds_to_cost(device_cost->setup - device_cost->charged),
								  builder->spec.estimate.run,
								  builder->hazards,
								  all_spared(builder)};
	choice->hidden = hidden_in_inputs(builder);
	choice->saving = cost_at(choice->stock, fraction) - cost_at(top, fraction) +
					 subplans_cost(builder->rewriting, choice->offloads.spared);
	for (const InputFacts *input = builder->inputs; input < builder->inputs + builder->spec.ninputs; input++)
		if (input->choice)
			add_offloads(&choice->offloads, &input->choice->offloads);
	if (builder->rewriting->observation->exact_floats)
	{
		builder->spec.stock = copyObject(builder->spec.stock);
		make_all_floats_exact(builder->spec.stock);
	}
	builder->spec.spared = spared_subplans(builder);
	spec_store(&builder->spec, (CustomScan *) top);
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

/* Returns the service, or NULL if the subtree cannot be a device plan. */
static const Hello *
build_device_plan(Choice *choice, PlanBuilder *builder, Side *top)
{
	const Demand *demand = &choice->demand;
	Reason *reason = &builder->reason;

	if (!builder->rewriting->always &&
		cost_to_seconds(cost_at(choice->stock, demand->fraction) + choice->hidden) < least_plan_seconds())
		give_reason(reason, "it has too few rows to gain from a device", FORCING_HINT);
	else if (demand->in_cursor && IsA(choice->stock, SeqScan))
		give_reason(reason, "a cursor may need the scan's current row", NULL);
	else if (translate_node(builder, choice, BY_BACKEND, top) && find_hazards(builder, choice, top->targets))
		return service_for_work(reason);
	return NULL;
}

/* Adopts the device plan if it wins. */
static bool
weigh_device_plan(Choice *choice, PlanBuilder *builder, const Compiled *compiled, Plan *top,
				  const Hello *service, DeviceCost *device_cost)
{
	Rewriting *rewriting = builder->rewriting;
	const Demand *demand = &choice->demand;
	PlanPrediction prediction;
	Cost cost;
	Cost rival;

	if (rewriting->hides_rows && !keeps_rows_hidden(&builder->spec, compiled, &builder->reason))
		return false;
	if (!predict_device_plan(builder, compiled, service, demand->fraction, &prediction) &&
		(!rewriting->always || builder->is_nested))
		return false;

	*device_cost = prediction.device_cost;
	cost = rewriting->stock->subplans != NIL ? subquery_cost(top) : 0;
	top->startup_cost = cost + price_at(service, device_cost, 0) + prediction.inputs_startup;
	top->total_cost = cost + price_at(service, device_cost, 1) + prediction.inputs_total;
	cost = cost_at(top, demand->fraction);
	rival = demand->rescanned && has_plan_input(builder)
				? 0
				: cost_to_beat(choice, builder) + subplans_cost(rewriting, all_spared(builder));
	if (is_worth_warming(device_cost) &&
		(cost - demand->fraction * seconds_to_cost(device_cost->charged)) * PREWARM_GAIN < rival)
		request_inputs_prewarm(builder, compiled);
	if (!rewriting->always && cost >= rival)
	{
		if (rewriting->explaining)
			builder->reason = explain_loss(service, device_cost, rival > 0 ? cost - rival : 0,
										   demand->rescanned	  ? "it is run many times"
										   : demand->fraction < 1 ? "it can stop early"
																  : "it has too few rows");
		return false;
	}

	builder->spec.estimate.rival.seconds = cost_to_seconds(Max(cost_to_beat(choice, builder), 0));
	rewriting->lateral_joins += is_lateral_top(choice->stock);
	clear_inner_costs(top);
	adopt_device_plan(choice, builder, top, price_at(service, device_cost, demand->fraction), device_cost);
	builder->reason = (Reason){psprintf("runs on %s", device_name(builder->spec.estimate.device)), NULL};
	return true;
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

static bool
try_device_plan(Rewriting *rewriting, Choice *choice, PlanBuilder *builder, DeviceCost *device_cost)
{
	Side top;
	const Hello *service = build_device_plan(choice, builder, &top);
	const Compiled *compiled;

	if (!service)
		return false;
	rates_refresh(service);
	builder->spec.targets = wanted_targets(builder, &choice->demand, top.targets);
	builder->spec.stock = top.stock;
	builder->spec.hides_rows = rewriting->hides_rows;
	builder->spec.is_volatile = rewriting->is_volatile;
	choose_shipped(builder, service);
	compiled = compile_device_plan(&builder->spec, &builder->reason);
	return compiled && !rechecks_stored_rows(builder, compiled) &&
		   weigh_device_plan(choice, builder, compiled, top.plan, service, device_cost);
}

/* Tries the longest device plan.  If that is nested and fails, the nested parts may still do as inputs. */
static bool
try_device_plans(Rewriting *rewriting, Choice *choice, PlanBuilder *builder, DeviceCost *device_cost)
{
	PlanBuilder empty = {.rewriting = rewriting, .is_rescanned = choice->demand.rescanned};

	*builder = empty;
	builder->may_nest = !rewriting->is_volatile && gpuext_test_nesting;
	if (try_device_plan(rewriting, choice, builder, device_cost))
		return true;
	if (!builder->is_nested)
		return false;
	*builder = empty;
	return try_device_plan(rewriting, choice, builder, device_cost);
}

static void
note_decision(Rewriting *rewriting, const Plan *stock, bool offloaded, Reason reason,
			  const DeviceCost *device_cost)
{
	Decision *decision = palloc0(sizeof(Decision));

	if (IsA(stock, SeqScan))
		decision->relation = rt_fetch(((const Scan *) stock)->scanrelid, rewriting->stock->rtable)->relid;
	decision->offloaded = offloaded;
	decision->reason = reason;
	decision->device_cost = *device_cost;
	decision->subject = is_grouping(stock)	  ? "aggregate"
						: IsA(stock, Sort)	  ? "sort"
						: IsA(stock, SeqScan) ? (scan_has_lookup(stock) ? "look-up" : "scan")
						: IsA(stock, NestLoop) || joins_by_distance(stock) ? "fuzzy join"
																		   : "hash join";
	rewriting->decisions = lappend(rewriting->decisions, decision);
}

/* Notes why a device has none of a scan's conditions.  A distance has had its reason already. */
static void
note_refusal(Rewriting *rewriting, const Plan *scan)
{
	Program *program = program_create();

	program_add_quals(program, scan->qual);
	if (scan->qual != NIL && bms_is_empty(program->device_quals) && !computes_distance(scan))
		note_decision(rewriting, scan, false, program_refusal(program), &(DeviceCost){0});
}

static Choice *choose_below(Rewriting *rewriting, Plan *stock, Plan *copy, Demand demand);

static Choice *
choose_child(Rewriting *rewriting, Choice *parent, Plan *stock, Plan *copy)
{
	Demand demand = likely_demand(rewriting->stock, parent->stock, stock, &parent->demand);
	Plan *plan = parent->best;
	Choice *child;

	demand.observers = child_observers(rewriting->observation, parent->stock, stock, &parent->demand);
	child = choose_below(rewriting, stock, copy, demand);
	parent->hidden += child->hidden;
	parent->saving += child->saving;
	add_offloads(&parent->offloads, &child->offloads);
	if (child->offloads.gpu_nodes > 0)
	{
		plan->total_cost = Max(plan->total_cost - child->saving, child->best->startup_cost);
		plan->startup_cost -=
			child->demand.fraction > parent->demand.fraction || plan->startup_cost >= stock->total_cost
				? child->saving
				: stock->startup_cost - child->best->startup_cost;
		plan->startup_cost = Min(Max(plan->startup_cost, 0), plan->total_cost);
	}
	return child;
}

static void
choose_children(Rewriting *rewriting, Choice *choice)
{
	Plan *stock = choice->stock;
	Plan *copy = choice->best;
	List *others = other_children(stock);
	List *copies = other_children(copy);
	ListCell *other;
	ListCell *other_copy;

	if (IsA(stock, Gather) || IsA(stock, GatherMerge) || IsA(stock, ForeignScan) || IsA(stock, CustomScan))
		return;
	if (stock->lefttree)
	{
		choice->outer = choose_child(rewriting, choice, stock->lefttree, copy->lefttree);
		copy->lefttree = choice->outer->best;
	}
	if (stock->righttree)
	{
		choice->inner = choose_child(rewriting, choice, stock->righttree, copy->righttree);
		copy->righttree = choice->inner->best;
	}
	forboth(other, others, other_copy, copies)
	{
		Choice *child = choose_child(rewriting, choice, lfirst(other), lfirst(other_copy));

		choice->others = lappend(choice->others, child);
		lfirst(other_copy) = child->best;
	}
	if (IsA(copy, SubqueryScan))
		((SubqueryScan *) copy)->subplan = linitial(copies);

	/* New costs must not change which side of a hash join is read first: the other could raise an error. */
	if (tries_outer_first(copy) != tries_outer_first(stock))
		copy->righttree->total_cost =
			copy->lefttree->startup_cost + (tries_outer_first(stock) ? cpu_tuple_cost : 0);
}

/* The copy is changed in place. */
static Choice *
choose_below(Rewriting *rewriting, Plan *stock, Plan *copy, Demand demand)
{
	Choice *choice = palloc(sizeof(Choice));
	int decided = list_length(rewriting->decisions);
	DeviceCost device_cost = {0};
	PlanBuilder builder;
	bool offloaded;

	check_stack_depth();
	observe_node(rewriting->observation, stock, &demand);
	if (rewriting->observation->exact_floats)
		make_floats_exact(copy);
	*choice = (Choice){.stock = stock, .best = copy, .demand = demand};
	choice->hidden = node_surplus(rewriting->stock, stock, &demand, 1);
	choose_children(rewriting, choice);
	if (!is_offloadable(stock, &demand))
	{
		if (rewriting->explaining && IsA(stock, SeqScan))
			note_refusal(rewriting, stock);
		return choice;
	}

	offloaded = try_device_plans(rewriting, choice, &builder, &device_cost);

	/* Nodes that lost by themselves are now in the device plan. */
	if (offloaded && !has_plan_input(&builder))
		rewriting->decisions = list_truncate(rewriting->decisions, decided);
	if (rewriting->explaining)
		note_decision(rewriting, stock, offloaded, builder.reason, &device_cost);
	return choice;
}

Choice *
choose_plan(Rewriting *rewriting, Plan *stock, Demand demand)
{
	return choose_below(rewriting, stock, copyObject(stock), demand);
}

/* The best for a subplan that is read whole, and once.  Its decisions are noted where the statement has it.
 */
const Choice *
subplan_choice(Rewriting *rewriting, int id)
{
	Demand demand = {.fraction = 1,
					 .observers.see_order = rewriting->observation->subplans[id - 1].see_order};
	int decided = list_length(rewriting->decisions);

	if (!rewriting->subqueries[id - 1])
		rewriting->subqueries[id - 1] =
			choose_plan(rewriting, list_nth(rewriting->stock->subplans, id - 1), demand);
	rewriting->decisions = list_truncate(rewriting->decisions, decided);
	return rewriting->subqueries[id - 1];
}
