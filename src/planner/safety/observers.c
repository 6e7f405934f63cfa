/*
 * observers.c
 *		What the nodes of a plan can notice of the way in which their rows are made.
 *
 * SQL promises no order without ORDER BY, but array_agg(), nextval() and their like make
 * values of whichever order they get.  Their input must come as the stock plan gives it.
 * Only what keeps the first rows of its own sort may choose others among those that tie:
 * LIMIT, DISTINCT ON, and a condition on row_number().
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "plan/scan_spec.h"
#include "planner/analyze/join_distances.h"
#include "planner/analyze/stock_order.h"
#include "planner/safety/float_aggregates.h"
#include "planner/safety/observers.h"
#include "planner/safety/raising.h"
#include "planner/safety/ties.h"
#include "planner/safety/writes.h"

/* What a node's volatile calls can do, from the least to the most. */
typedef enum Effect
{
	EFFECT_NONE,
	EFFECT_SEES_ORDER,
	EFFECT_CHANGES_SETTINGS
} Effect;

/* These volatile functions give nothing that a second run would repeat. */
static const char *const unrepeatable_functions[] = {
	"gen_random_uuid", "uuidv4", "uuidv7", "clock_timestamp", "timeofday", "pg_sleep", NULL};

/* These advance a sequence of values, and do nothing else. */
static const char *const generating_functions[] = {"nextval", "currval",	   "lastval",
												   "random",  "random_normal", NULL};

static const char *const commutative_aggregates[] = {"count",	"min",		  "max",	 "bool_and",
													 "bool_or", "every",	  "bit_and", "bit_or",
													 "bit_xor", "regr_count", NULL};

/* These are commutative where their arithmetic is exact. */
static const char *const summing_aggregates[] = {"sum",	   "avg",		  "variance",	"var_samp", "var_pop",
												 "stddev", "stddev_samp", "stddev_pop", NULL};

/* These give all peers one value. */
static const char *const ranking_functions[] = {"rank", "dense_rank", "percent_rank", "cume_dist", NULL};

static bool
is_builtin_among(Oid function, const char *const *names)
{
	const char *name = function < FirstGenbkiObjectId ? get_func_name(function) : NULL;

	for (; name && *names; names++)
		if (strcmp(name, *names) == 0)
			return true;
	return false;
}

static bool
note_function_effect(Oid function, void *context)
{
	Effect *effect = context;

	if (func_volatile(function) == PROVOLATILE_VOLATILE &&
		!is_builtin_among(function, unrepeatable_functions))
		*effect = Max(*effect, is_builtin_among(function, generating_functions) ? EFFECT_SEES_ORDER
																				: EFFECT_CHANGES_SETTINGS);
	return false;
}

/* In a volatile statement, a subplan may have any call in it. */
static bool
effect_walker(Node *node, Effect *effect)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan))
		*effect = EFFECT_CHANGES_SETTINGS;
	else if (IsA(node, NextValueExpr))
		*effect = Max(*effect, EFFECT_SEES_ORDER);
	(void) check_functions_in_node(node, note_function_effect, effect);
	return expression_tree_walker(node, effect_walker, effect);
}

static Effect
node_effect(const Observation *observation, const Plan *plan)
{
	const ModifyTable *write = IsA(plan, ModifyTable) ? (const ModifyTable *) plan : NULL;
	Effect effect =
		write && conflicts_depend_on_order(observation->statement, write) ? EFFECT_SEES_ORDER : EFFECT_NONE;

	if (write && has_row_triggers(observation->statement, write))
		return EFFECT_CHANGES_SETTINGS;
	if (observation->is_volatile)
		effect_walker(node_exprs(plan), &effect);
	return effect;
}

static bool
node_is_volatile(const Plan *plan)
{
	return contain_volatile_functions(node_exprs(plan));
}

/* Asks the finished plan, since the query does not yet have its default arguments or inlined functions. */
bool
statement_is_volatile(const PlannedStmt *statement)
{
	return any_statement_node(statement, node_is_volatile);
}

static bool
is_commutative(const Observation *observation, Oid aggregate, Oid result)
{
	return is_builtin_among(aggregate, commutative_aggregates) ||
		   ((result == INT8OID || result == NUMERICOID) && is_builtin_among(aggregate, summing_aggregates)) ||
		   (observation->exact_floats && is_float_aggregate(aggregate));
}

static bool
aggregate_order_walker(Node *node, const Observation *observation)
{
	const Aggref *aggref = (const Aggref *) node;
	const WindowFunc *call = (const WindowFunc *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Aggref))
		return aggref->aggorder == NIL && aggref->aggdistinct == NIL &&
			   !is_commutative(observation, aggref->aggfnoid, get_func_rettype(aggref->aggfnoid));
	if (IsA(node, WindowFunc))
		return call->winagg && !is_commutative(observation, call->winfnoid, call->wintype);
	return expression_tree_walker(node, aggregate_order_walker, unconstify(Observation *, observation));
}

/* True if a condition on this call only keeps the first rows of each partition. */
static bool
keeps_first_rows(const WindowAgg *window, const WindowFunc *call)
{
	ListCell *cell;

	foreach(cell, window->ordNumCols > 0 ? window->runConditionOrig : NIL)
	{
		ListCell *arg;

		foreach(arg, IsA(lfirst(cell), OpExpr) ? ((OpExpr *) lfirst(cell))->args : NIL)
			if (IsA(lfirst(arg), WindowFunc) && ((WindowFunc *) lfirst(arg))->winfnoid == call->winfnoid)
				return true;
	}
	return false;
}

/* True if a window function tells a row's place among its peers, other than to keep the first ones. */
static bool
position_walker(Node *node, const WindowAgg *window)
{
	const WindowFunc *call = (const WindowFunc *) node;

	if (node != NULL && IsA(node, WindowFunc))
		return call->winagg
				   ? (window->frameOptions & FRAMEOPTION_ROWS) != 0
				   : !is_builtin_among(call->winfnoid, ranking_functions) && !keeps_first_rows(window, call);
	return expression_tree_walker(node, position_walker, unconstify(WindowAgg *, window));
}

static bool
tells_peers_apart(const Plan *plan)
{
	return IsA(plan, WindowAgg) && position_walker(node_exprs(plan), (const WindowAgg *) plan);
}

static bool
aggregates_see_order(const Observation *observation, const Plan *plan)
{
	return (IsA(plan, Agg) || IsA(plan, WindowAgg)) &&
		   (aggregate_order_walker(node_exprs(plan), observation) || tells_peers_apart(plan));
}

/* What decides the order of a node's own rows.  ORDER_OF_PLAN leaves that to its children too. */
OrderSource
order_source(const Observation *observation, const Plan *plan, const Demand *demand)
{
	const Agg *agg = (const Agg *) plan;

	if (IsA(plan, Gather) || IsA(plan, GatherMerge) || (IsA(plan, Agg) && agg->aggstrategy == AGG_PLAIN))
		return ORDER_FREE;
	if (IsA(plan, Sort) || IsA(plan, IncrementalSort))
		return has_visible_ties(observation->statement, (const Sort *) plan, demand) ? ORDER_OF_PLAN
																					 : ORDER_SORTED;
	if (IsA(plan, Unique) || IsA(plan, Group) ||
		(IsA(plan, Agg) && agg->aggstrategy == AGG_SORTED && agg->groupingSets == NIL))
		return ORDER_GROUPED;
	return ORDER_OF_PLAN;
}

/* Adds a node's own volatile calls to the observers of its rows. */
void
observe_node(const Observation *observation, const Plan *plan, Demand *demand)
{
	Effect effect = node_effect(observation, plan);

	demand->observers.see_order |= effect >= EFFECT_SEES_ORDER && !observation->any_order;
	demand->observers.change_settings |= effect == EFFECT_CHANGES_SETTINGS;
}

/* A loop runs its inner side between two outer rows, and an Append one child after another. */
static Effect
subtree_effect(const Observation *observation, const Plan *plan)
{
	Effect effect = plan ? node_effect(observation, plan) : EFFECT_NONE;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, plan ? all_children(plan) : NIL)
	{
		Effect below = subtree_effect(observation, lfirst(cell));

		effect = Max(effect, below);
	}
	return effect;
}

/* Not so a hash join: the rows that come before it first spills decide on its buckets, and so its batches. */
static bool
ignores_inner_order(const Plan *parent, const Plan *child)
{
	return is_join(parent) && !IsA(parent, HashJoin) && child == parent->righttree &&
		   follows_outer_rows((const Join *) parent);
}

/* A LIMIT, a DISTINCT ON, or a condition on a window function. */
static bool
keeps_first_ties(const Plan *plan)
{
	return IsA(plan, Limit) || (IsA(plan, WindowAgg) && ((const WindowAgg *) plan)->runCondition != NIL) ||
		   (IsA(plan, Unique) && ((const Unique *) plan)->numCols < list_length(plan->targetlist));
}

/* A match of two tables by a distance could take PostgreSQL hours, so it may write other ties than stock's.
 */
static bool
may_refuse_rows(const Observation *observation, const Plan *plan)
{
	return IsA(plan, ModifyTable) &&
		   checks_written_rows(observation->statement, (const ModifyTable *) plan) &&
		   !any_statement_node(observation->statement, computes_distance);
}

/* True if an order that is observed changes with the row at which the node spills its child's rows. */
static bool
spills_observed(const Plan *parent, const Plan *child, bool above_sees_order, bool child_is_observed)
{
	const Agg *agg = (const Agg *) parent;

	if (IsA(parent, Agg))
		return (agg->aggstrategy == AGG_HASHED && above_sees_order) ||
			   (agg->groupingSets != NIL && child_is_observed);
	if (IsA(parent, HashJoin))
		return child == parent->righttree && above_sees_order;
	return (IsA(parent, Sort) || IsA(parent, IncrementalSort)) && child_is_observed;
}

/* observe_node() has seen the parent's demand. */
Observers
child_observers(const Observation *observation, const Plan *parent, const Plan *child, const Demand *demand)
{
	const Observers *above = &demand->observers;
	bool streams = !reads_all_first(parent) || IsA(parent, ModifyTable);
	Effect effect = node_effect(observation, parent);
	bool passes_order = (above->see_order || above->may_raise_for_ties) &&
						order_source(observation, parent, demand) == ORDER_OF_PLAN &&
						!ignores_inner_order(parent, child);
	bool may_raise = above->may_raise || node_may_raise(parent) || may_refuse_rows(observation, parent);
	bool see_order;

	if (observation->is_volatile && is_join(parent) && child == parent->lefttree)
	{
		Effect inner = subtree_effect(observation, parent->righttree);

		effect = Max(effect, inner);
	}
	see_order =
		!observation->any_order && ((passes_order && above->see_order) || effect >= EFFECT_SEES_ORDER ||
									aggregates_see_order(observation, parent));
	return (Observers){
		.see_order = see_order,
		.see_widths = above->see_widths || spills_observed(parent, child, above->see_order, see_order),
		.may_raise = may_raise,
		.may_raise_for_ties =
			(passes_order && above->may_raise_for_ties) || (may_raise && keeps_first_ties(parent)),
		.may_abandon =
			streams && (above->may_abandon || (IsA(parent, HashJoin) && child == parent->lefttree)),
		.change_settings = effect == EFFECT_CHANGES_SETTINGS || (streams && above->change_settings),
		.include_client = above->include_client && !reads_all_first(parent)};
}

static void
add_observers(Observers *sum, Observers more)
{
	sum->see_order |= more.see_order;
	sum->see_widths |= more.see_widths;
	sum->may_raise |= more.may_raise;
	sum->may_raise_for_ties |= more.may_raise_for_ties;
	sum->may_abandon |= more.may_abandon;
	sum->change_settings |= more.change_settings;
	sum->include_client |= more.include_client;
}

static void
observe_subplans(Observation *observation, const void *expr, bool may_raise)
{
	ListCell *cell;

	foreach(cell, subplans_in(expr))
	{
		const SubPlan *subplan = lfirst(cell);
		bool see_order = subplan->subLinkType == ARRAY_SUBLINK && !observation->any_order;

		if (subplan->subLinkType != CTE_SUBLINK)
			add_observers(&observation->subplans[subplan->plan_id - 1],
						  (Observers){.see_order = see_order,
									  .see_widths = observation->sees_widths,
									  .may_raise = may_raise});
	}
}

/* Whether such a node has a sort below it, and keeps that one's order, is the planner's choice. */
static bool
may_be_given_sort(const Plan *plan)
{
	return IsA(plan, Agg) || IsA(plan, SetOp) || IsA(plan, MergeAppend) || is_join(plan);
}

/* True if another plan may or may not sort the rows that this node observes, and so shuffle their ties. */
static bool
may_shuffle_observed(const Observation *observation, const Plan *plan, const Demand *demand)
{
	const WindowAgg *window = (const WindowAgg *) plan;
	Demand below;

	if (!aggregates_see_order(observation, plan))
		return false;
	if (IsA(plan, Agg))
		return ((const Agg *) plan)->aggstrategy != AGG_PLAIN;
	below = child_demand(plan, plan->lefttree, demand);
	return window->partNumCols + window->ordNumCols > 0 &&
		   order_source(observation, plan->lefttree, &below) == ORDER_OF_PLAN;
}

/* From PostgreSQL 17 on, a plan may put them in the order of an index. */
static List *
traced_group_keys(const PlannedStmt *statement, const Plan *plan)
{
	int count = IsA(plan, Agg)	   ? ((const Agg *) plan)->numCols
				: IsA(plan, Group) ? ((const Group *) plan)->numCols
								   : ((const Unique *) plan)->numCols;
	const AttrNumber *columns = IsA(plan, Agg)	   ? ((const Agg *) plan)->grpColIdx
								: IsA(plan, Group) ? ((const Group *) plan)->grpColIdx
												   : ((const Unique *) plan)->uniqColIdx;
	List *keys = NIL;

	for (int i = 0; i < count; i++)
		keys = lappend(keys, traced_target(statement, plan->lefttree, columns[i]));
	return keys;
}

static void
observe_subtree(Observation *observation, const Plan *plan, Demand demand)
{
	List *children = all_children(plan);
	OrderSource source;
	OrderSource elsewhere;
	ListCell *cell;

	check_stack_depth();
	observe_node(observation, plan, &demand);
	source = demand.observers.see_order ? order_source(observation, plan, &demand) : ORDER_FREE;

	if (source == ORDER_GROUPED)
		observation->group_keys =
			lappend(observation->group_keys, traced_group_keys(observation->statement, plan));
	observation->has_risky_ties |= (is_fuzzy_scan(plan) && demand.observers.may_raise_for_ties) ||
								   (scan_has_top(plan) && demand.observers.may_raise);

	/* The children of any other node, and a CTE's plan, have the last word. */
	if (source != ORDER_OF_PLAN || (!plan->lefttree && other_children(plan) == NIL && !IsA(plan, CteScan)))
		observation->order = Max(observation->order, source);
	if (IsA(plan, CteScan))
		add_observers(&observation->subplans[((const CteScan *) plan)->ctePlanId - 1], demand.observers);
	observation->sees_widths |= demand.observers.see_widths;

	elsewhere = observation->order;
	observation->order = ORDER_FREE;
	foreach(cell, IsA(plan, Gather) || IsA(plan, GatherMerge) ? NIL : children)
	{
		Demand below;

		if (!lfirst(cell))
			continue;
		below = child_demand(plan, lfirst(cell), &demand);
		below.observers = child_observers(observation, plan, lfirst(cell), &demand);
		observe_subtree(observation, lfirst(cell), below);
	}
	if (observation->order != ORDER_FREE && ((source == ORDER_OF_PLAN && may_be_given_sort(plan)) ||
											 may_shuffle_observed(observation, plan, &demand)))
		observation->order = ORDER_OF_PLAN;
	observation->order = Max(observation->order, elsewhere);

	if (observation->statement->subplans != NIL)
	{
		/* An initplan's value may be read by any node below. */
		observe_subplans(observation, plan->initPlan, true);
		observe_subplans(observation, node_exprs(plan), demand.observers.may_raise || node_may_raise(plan));
	}
}

Observation
observe_statement(const PlannedStmt *statement, bool is_volatile, bool exact_floats, bool any_order)
{
	int count = list_length(statement->subplans);
	Observation observation = {statement, is_volatile, exact_floats,
							   any_order, ORDER_FREE,  palloc0(count * sizeof(Observers))};

	observe_subtree(&observation, statement->planTree, statement_demand(statement, 0));

	/* A subplan is used only by those that were planned after it. */
	for (int i = count - 1; i >= 0; i--)
		if (list_nth(statement->subplans, i))
			observe_subtree(&observation, list_nth(statement->subplans, i),
							(Demand){.observers = observation.subplans[i]});
	return observation;
}
