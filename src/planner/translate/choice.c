/*
 * choice.c
 *		The parts of a plan that is being rewritten, and what they cost without a device.
 *
 * Most statements are settled at their top, so a part's Choice is made only when it is asked for.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/planmain.h"

#include "planner/analyze/join_distances.h"
#include "planner/analyze/stock_model.h"
#include "planner/translate/choice.h"

static Choice *
new_choice(Rewriting *rewriting, Plan *stock, Demand demand)
{
	Choice *choice = palloc(sizeof(Choice));

	observe_node(rewriting->observation, stock, &demand);
	*choice = (Choice){rewriting, stock, demand,
					   palloc0((2 + list_length(other_children(stock))) * sizeof(Choice *))};
	return choice;
}

static Plan *
top_of(const PlannedStmt *statement, int subplan)
{
	return subplan == 0 ? statement->planTree : list_nth(statement->subplans, subplan - 1);
}

/* For a subplan by its id, or with 0 for the main plan. */
Choice *
top_choice(Rewriting *rewriting, int subplan, Demand demand)
{
	Choice *choice = new_choice(rewriting, top_of(rewriting->stock, subplan), demand);

	choice->original = top_of(rewriting->original, subplan);
	return choice;
}

/* For a subplan that a device plan reads whole, and once. */
Choice *
subplan_choice(Rewriting *rewriting, int id)
{
	Demand demand = {.fraction = 1,
					 .needs_order = rewriting->subplan_demands[id - 1].needs_order,
					 .observers.see_order = rewriting->observation->subplans[id - 1].see_order};

	if (!rewriting->subqueries[id - 1])
		rewriting->subqueries[id - 1] = top_choice(rewriting, id, demand);
	return rewriting->subqueries[id - 1];
}

static Plan *
nth_child(const Plan *plan, int index)
{
	return index == 0	? plan->lefttree
		   : index == 1 ? plan->righttree
						: list_nth(other_children(plan), index - 2);
}

/* By its place in all_children().  NULL if that has none. */
Choice *
child_choice(const Choice *choice, int index)
{
	Rewriting *rewriting = choice->rewriting;
	Plan *stock = nth_child(choice->stock, index);
	Demand demand;
	Choice *child;

	if (!stock || choice->children[index])
		return choice->children[index];
	demand = likely_demand(rewriting->stock, choice->stock, stock, &choice->demand);
	demand.observers = child_observers(rewriting->observation, choice->stock, stock, &choice->demand);
	child = choice->children[index] = new_choice(rewriting, stock, demand);
	child->scope = choice->scope;
	if (!choice->scope)
	{
		child->original = nth_child(choice->original, index);
		child->gather = is_gather(choice->original) ? choice->original : choice->gather;
	}
	return child;
}

/* Those of other_children(). */
List *
other_choices(const Choice *choice)
{
	List *children = NIL;

	for (int i = 0; i < list_length(other_children(choice->stock)); i++)
		children = lappend(children, child_choice(choice, 2 + i));
	return children;
}

/* In a volatile statement, a subplan may have any call in it. */
static bool
may_be_volatile(const Plan *plan)
{
	return contain_volatile_functions(node_exprs(plan)) || contain_subplans(node_exprs(plan));
}

/*
 * A cursor keeps a plan that has its first rows at once, unless that joins by a distance and has the
 * rest hours later.
 */
static bool
suits_cursor(const Plan *plan)
{
	return !IsA(plan, Sort) && !IsA(plan, Agg) &&
		   !(any_node(plan, is_join) && any_node(plan, computes_distance));
}

/* Why a part must keep the stock plan's scans and joins, or NULL. */
const char *
why_kept(const Choice *choice)
{
	const Rewriting *rewriting = choice->rewriting;
	const Demand *demand = &choice->demand;

	/* It owes its speed to its parameters, or to what it keeps between the runs. */
	if (demand->rescanned)
		return "it is run many times";
	if (demand->in_cursor && suits_cursor(choice->stock))
		return "a cursor wants its first rows soon";
	if (demand->observers.see_order &&
		order_source(rewriting->observation, choice->stock, demand) == ORDER_OF_PLAN)
		return ORDER_REASON;
	return rewriting->is_volatile && any_node(choice->stock, may_be_volatile)
			   ? "one of its expressions is volatile"
			   : NULL;
}

/*
 * Restates a part of the serial plan, and adds to the changes.  Returns the part itself if nothing is
 * changed. The first rows of a scan are the table's, which they would not be after a join with its
 * subqueries.
 */
const Choice *
normal_choice(const Choice *choice, bool may_reorder, Changes *changes)
{
	Rewriting *rewriting = choice->rewriting;
	const Demand *demand = &choice->demand;
	NormalizeOptions options = {rewriting->stock,
								rewriting->service,
								.has_distance = rewriting->has_distance,
								.keeps_cheap_indexes = !rewriting->always,
								.may_reorder = may_reorder && join_collapse_limit > 1 &&
											   !(demand->partial && !choice->stock->lefttree),
								.may_add_errors = rewriting->can_restart && !rewriting->hides_rows,
								.is_partial = demand->partial};
	bool needs_order = demand->needs_order || demand->observers.see_order || IsA(choice->stock, Sort);
	Plan *plan = rewriting->service && !why_kept(choice)
					 ? normalize_plan(&options, choice->stock, needs_order, changes)
					 : choice->stock;
	Choice *normal;

	if (plan == choice->stock)
		return choice;
	normal = new_choice(rewriting, plan, *demand);
	normal->scope = choice;
	return normal;
}

/* The same part, for a reader that makes sure that its order does not show. */
const Choice *
unobserved_choice(const Choice *choice)
{
	Demand demand = choice->demand;
	Choice *other;

	demand.observers.see_order = false;
	other = new_choice(choice->rewriting, choice->stock, demand);
	other->scope = choice->scope ? choice->scope : choice;
	return other;
}

static bool
has_node(const Plan *plan, int id)
{
	ListCell *cell;

	if (!plan || plan->plan_node_id == id)
		return plan != NULL;
	check_stack_depth();
	foreach(cell, other_children(plan))
		if (has_node(lfirst(cell), id))
			return true;
	return has_node(plan->lefttree, id) || has_node(plan->righttree, id);
}

/* The part of the serial plan that has the same rows and columns, or NULL.  It cannot be an input of itself.
 */
Choice *
origin_choice(const Choice *choice)
{
	int id = origin_id(choice->stock);
	Choice *origin = unconstify(Choice *, choice->scope ? choice->scope : choice);

	if (!has_node(origin->stock, id))
		return NULL;
	while (origin->stock->plan_node_id != id)
	{
		int index = 0;

		while (!has_node(nth_child(origin->stock, index), id))
			index++;
		origin = child_choice(origin, index);
	}
	return origin->is_settling ? NULL : origin;
}

/* True if the workers of the Gather above could as well hand over this node's rows. */
static bool
may_gather(const Choice *choice)
{
	const Gather *gather = (const Gather *) choice->gather;
	const GatherMerge *merge = (const GatherMerge *) choice->gather;
	const Plan *plan = choice->original;
	Bitmapset *known = bms_copy(IsA(gather, Gather) ? gather->initParam : merge->initParam);
	int rescan_param = IsA(gather, Gather) ? gather->rescan_param : merge->rescan_param;

	return plan != choice->stock && !choice->demand.needs_order && !choice->demand.rescanned &&
		   (is_join(plan) || IsA(plan, SeqScan) || IsA(plan, Append) || reads_index(plan)) &&
		   rescan_param >= 0 && bms_is_subset(plan->extParam, bms_add_member(known, rescan_param));
}

static Plan *
gather_rows(const Choice *choice)
{
	const Plan *like = choice->gather;
	Plan *child = choice->original;
	Gather *gather = makeNode(Gather);

	gather->plan = (Plan){.type = T_Gather,
						  .startup_cost = child->startup_cost + parallel_setup_cost,
						  .total_cost = child->total_cost + parallel_setup_cost +
										choice->stock->plan_rows * parallel_tuple_cost,
						  .plan_rows = choice->stock->plan_rows,
						  .plan_width = child->plan_width,
						  .plan_node_id = like->plan_node_id,
						  .targetlist = pass_through_targets(child),
						  .lefttree = child,
						  .extParam = child->extParam,
						  .allParam = child->allParam};
	gather->num_workers = planned_workers(like);
	gather->rescan_param = IsA(like, Gather) ? ((const Gather *) like)->rescan_param
											 : ((const GatherMerge *) like)->rescan_param;
	gather->initParam =
		IsA(like, Gather) ? ((const Gather *) like)->initParam : ((const GatherMerge *) like)->initParam;
	return &gather->plan;
}

static void
offer_fallback(Choice *choice, Plan *plan)
{
	const Rewriting *rewriting = choice->rewriting;
	Cost cost = subtree_cost(rewriting->service, rewriting->original, plan, choice->demand);

	if (choice->fallback && choice->fallback_cost <= cost)
		return;
	choice->best = choice->fallback = plan;
	choice->fallback_cost = cost;
	choice->hidden = cost - cost_at(plan, choice->demand.fraction);
	choice->saving = cost_at(choice->stock, choice->demand.fraction) - cost_at(plan, choice->demand.fraction);
}

/* Finds the plan without a device.  Below a Gather that is the serial one, or has a Gather of its own. */
void
price_choice(Choice *choice)
{
	Assert(!choice->scope);
	if (choice->fallback)
		return;
	offer_fallback(choice, choice->gather ? choice->stock : choice->original);
	if (choice->gather && may_gather(choice))
		offer_fallback(choice, gather_rows(choice));
}

/* That of the best plan so far. */
Cost
choice_cost(const Choice *choice)
{
	return cost_at(choice->stock, choice->demand.fraction) + choice->hidden - choice->saving;
}

void
add_offloads(Offloads *sum, const Offloads *more)
{
	sum->gpu_nodes += more->gpu_nodes;
	sum->lateral_joins += more->lateral_joins;
	sum->hazards |= more->hazards;
	sum->spared = bms_union(sum->spared, more->spared);
	sum->unnested = bms_union(sum->unnested, more->unnested);
	sum->tables = bms_union(sum->tables, more->tables);
	sum->cost += more->cost;
	sum->caution += more->caution;
	sum->run = add_predictions(sum->run, more->run, 1);
}
