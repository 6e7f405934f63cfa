/*
 * group.c
 *		Puts an aggregate, or a DISTINCT, on top of a device plan.
 *
 * It also takes the place of a Sort below a sorted Agg or a Unique, and then
 * gives the groups in that order, if the nodes above could tell.  Keys that are there
 * only for an aggregate with DISTINCT are left out, unless another aggregate could tell.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "expr/columns.h"
#include "executor/guard.h"
#include "planner/cost/bins.h"
#include "planner/translate/translate.h"
#include "planner/translate/column_facts.h"
#include "planner/translate/error_safety.h"

/* On average.  A device declines if one group has eight times as many bytes. */
#define LONGEST_CONCATENATION (ENGINE_MAX_STRING_BYTES / 16.0)

static KeyColumns
columns_of(const Plan *plan)
{
	const Agg *agg = (const Agg *) plan;
	const Unique *unique = (const Unique *) plan;

	return IsA(plan, Agg) ? (KeyColumns){agg->numCols, agg->grpColIdx, agg->grpOperators, agg->grpCollations}
						  : (KeyColumns){unique->numCols, unique->uniqColIdx, unique->uniqOperators,
										 unique->uniqCollations};
}

/* Takes over a sort's keys.  The group's come first, less any that PostgreSQL knows to be constant. */
static bool
adopt_order(PlanBuilder *builder, const Sort *sort, bool only_groups, OperatorSpec *op, List **keys)
{
	List *sort_keys = NIL;

	if (!describe_sort(builder, sort, op, &sort_keys))
		return false;
	while (op->group_keys < sort->numCols && list_member(*keys, list_nth(sort_keys, op->group_keys)))
		op->group_keys++;
	if (list_difference(*keys, list_truncate(list_copy(sort_keys), op->group_keys)) != NIL)
		return give_reason(&builder->reason, "its input is not sorted by just its keys", NULL);
	*keys = only_groups ? list_truncate(sort_keys, op->group_keys) : sort_keys;
	return true;
}

/* Could the nodes above tell in which order the rows come, beyond their ties? */
static bool
order_matters(const PlanBuilder *builder, const Demand *demand)
{
	const Plan *reader = demand->reader;
	Aggregates aggregates = {0};

	if (!reader || demand->observers.see_order || builder->rewriting->is_volatile)
		return true;
	if (!is_grouping(reader) || IsA(reader, Unique) || ((const Agg *) reader)->aggstrategy == AGG_SORTED)
		return !IsA(reader, Sort) && (!IsA(reader, Hash) || demand->is_aggregated);
	replace_aggregates((Node *) list_make2(target_exprs(reader), reader->qual), &aggregates);
	return aggregates.problem || aggregates.is_presorted || aggregates.picks_value || aggregates.has_floats;
}

/* Equal strings have equal bytes, so only the groups' order needs PostgreSQL to collate them. */
static void
drop_group_collations(PlanBuilder *builder, OperatorSpec *op)
{
	for (int i = 0; i < Min(op->group_keys, op->norders); i++)
	{
		op->orders[i].collation = InvalidOid;
		builder->collated = bms_del_member(bms_copy(builder->collated), i);
	}
}

/* PostgreSQL's estimate, unless the keys' bins allow fewer. */
static double
count_groups(const PlanBuilder *builder, const Plan *plan, const OperatorSpec *op)
{
	double groups = IsA(plan, Agg) ? Max((double) ((const Agg *) plan)->numGroups, 1) : plan->plan_rows;
	double most = 1;
	bool has_bins = false;

	for (int i = 0; i < op->group_keys; i++)
	{
		has_bins |= span_of_key(list_nth(op->keys, i), &(Node *){0}) > 0;
		most *= column_distinct(builder, list_nth(op->keys, i), groups);
	}
	return has_bins ? Min(groups, most) : groups;
}

/* DISTINCT ON shows more than its keys.  A device lacks the padding of char(n), and the case of citext. */
static bool
needs_first_row(const Plan *plan, List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
		if (!IsA(lfirst(cell), Var) ||
			(getBaseType(exprType(lfirst(cell))) == BPCHAROID && exprTypmod(lfirst(cell)) < VARHDRSZ))
			return true;
	return IsA(plan, Unique) && ((const Unique *) plan)->numCols < list_length(plan->targetlist);
}

/* DISTINCT ON wants a group's first row, and so does an aggregate that has only one min or max. */
static void
pass_demand_on(PlanBuilder *builder, const OperatorSpec *op, bool has_aggregates, const Side *child)
{
	int group_keys = op->group_keys;
	EngineAggregateKind kind = op->group.aggregates[0].kind;
	EngineKey order = {.descending = kind == ENGINE_AGGREGATE_MAX};
	Nearest nearest = {.groups = list_truncate(list_copy(op->keys), group_keys),
					   .keys = list_copy_tail(op->keys, group_keys),
					   .orders = op->norders > 0 ? op->orders + group_keys : NULL,
					   .count = 1};

	if (has_aggregates)
	{
		if (nearest.keys != NIL || list_length(op->arguments) > 1 ||
			!engine_aggregate_is(kind, ENGINE_EXTREME))
			return;
		nearest.keys = op->arguments;
		nearest.orders = &order;

		/* PostgreSQL shows the last of equal numerics, which their scales can tell apart. */
		nearest.keeps_ties = exprType(linitial(op->arguments)) == NUMERICOID;
	}
	want_nearest(builder, child, nearest);
}

/* False if the ordered aggregates have too many keys, or their strings are likely to be too long. */
bool
can_order_groups(PlanBuilder *builder, const OperatorSpec *op, double groups)
{
	double bytes = 0;

	for (int i = 0; i < op->group.naggregates; i++)
	{
		if (op->group_keys + op->group.aggregates[i].nkeys > ENGINE_MAX_KEYS)
			return give_reason(&builder->reason, psprintf("it has more than %d keys", ENGINE_MAX_KEYS), NULL);
		if (op->group.aggregates[i].kind == ENGINE_AGGREGATE_CONCATENATION)
			bytes += column_width(builder, list_nth(op->arguments, i)) * builder->rows[op->source] / groups;
	}
	return bytes <= LONGEST_CONCATENATION ||
		   give_reason(&builder->reason, "its strings or arrays are likely to be too long for a device",
					   NULL);
}

/* A node's rows get their arguments as they are sent, where PostgreSQL computes them a group at a time. */
static bool
allow_early_arguments(PlanBuilder *builder, const Demand *demand, const OperatorSpec *op)
{
	if (cannot_raise(list_make2(op->arguments, op->operands)))
		return true;
	builder->hazards |= demand->observers.may_abandon ? HAZARD_ERROR : 0;
	builder->hazards |= demand->observers.include_client ? HAZARD_PARTIAL_READ : 0;
	return !demand->partial ||
		   give_reason(&builder->reason,
					   "only some of its groups may be read, and the others could raise an error", NULL);
}

bool
translate_group(PlanBuilder *builder, const Choice *choice, Side *side)
{
	const Plan *plan = choice->stock;
	bool is_sorted = IsA(plan, Unique) || ((const Agg *) plan)->aggstrategy == AGG_SORTED;
	Grouping grouping = {0};
	Aggregates *calls = &grouping.calls;
	List *exprs = (List *) replace_aggregates((Node *) list_make2(target_exprs(plan), plan->qual), calls);
	bool skips_presort = calls->is_presorted && !calls->picks_value;
	bool takes_sort = is_sorted || (skips_presort && IsA(plan->lefttree, Sort));
	OperatorSpec op = {.kind = ENGINE_OPERATOR_GROUP};
	GpuNode gpu_node = {.kind = GPU_NODE_AGGREGATE,
						.first_op = builder->spec.noperators,
						.table = NO_INPUT,
						.inner = NO_INPUT};
	bool has_aggregates = calls->results != NIL;
	List *keys = NIL;
	bool had_group = builder->has_group;
	bool keeps_order;
	double groups;
	Side child;

	if (!check_calls(builder, plan, calls, lsecond(exprs)) ||
		!add_equal_keys(builder, plan, columns_of(plan), &keys))
		return false;
	op.group_keys = is_sorted ? 0 : list_length(keys);
	if (is_sorted && !adopt_order(builder, (Sort *) plan->lefttree, skips_presort, &op, &keys))
		return false;
	if (is_sorted)
		allow_other_ties(builder, outer_choice(choice));
	keeps_order = is_sorted && order_matters(builder, &choice->demand);
	if (!keeps_order)
		drop_group_collations(builder, &op);

	builder->has_group = true;
	grouping.collated = builder->collated;
	if (!translate_side(builder, takes_sort ? outer_choice(outer_choice(choice)) : outer_choice(choice),
						values_of_calls(builder, keys, calls), BY_SORT, &child))
		return false;
	builder->has_group = had_group;

	op.keys = child.keys;
	groups = count_groups(builder, plan, &op);
	grouping.keys = keys;
	grouping.exprs = exprs;
	grouping.groups = groups;
	grouping.is_plain = list_length(keys) == op.group_keys && !needs_first_row(plan, keys);
	if (needs_waves(builder, &child))
		group_in_waves(builder, &grouping, &child);
	place_calls(builder, &op, list_length(keys), calls, &child, plan->plan_rows);
	if (is_sorted && child.input != NO_INPUT && !allow_early_arguments(builder, &choice->demand, &op))
		return false;
	if (!can_order_groups(builder, &op, groups))
		return false;
	op.group.sorted = keeps_order;
	op.group.first_row = needs_first_row(plan, keys);
	if (op.group.first_row && builder->must_agree)
		return give_reason(&builder->reason, "PostgreSQL could pick other rows of its groups", NULL);
	op.group.estimate = (uint32) Min(groups, PG_INT32_MAX);
	pass_demand_on(builder, &op, has_aggregates, &child);
	groups = Min(groups, builder->rows[child.op]);
	gpu_node.main_op = add_operator(builder, op, groups);
	gpu_node.outer = child.input;

	side->op = add_filter(builder, gpu_node.main_op, place_results(lsecond(grouping.exprs), &child, &op),
						  Min(plan->plan_rows, groups));
	side->inputs = with_member(child.inputs, op.made);
	side->targets = place_results(linitial(grouping.exprs), &child, &op);
	side->plan = make_gpu_node(builder, plan, gpu_node, list_truncate(keys, op.group_keys), plan->qual);
	side->plan->lefttree = child.plan;
	hide_targets((CustomScan *) side->plan);
	if (takes_sort)
		side->plan->initPlan = list_concat_copy(plan->initPlan, plan->lefttree->initPlan);
	return true;
}
