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
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "expr/columns.h"
#include "expr/comparable.h"
#include "expr/lower.h"
#include "planner/cost/bins.h"
#include "planner/safety/float_aggregates.h"
#include "planner/translate/aggregates.h"
#include "planner/translate/translate.h"
#include "planner/translate/column_facts.h"
#include "planner/translate/error_safety.h"

/* What an Agg and a Unique have in common. */
typedef struct GroupColumns
{
	int count;
	const AttrNumber *columns;
	const Oid *operators;
	const Oid *collations;
} GroupColumns;

static GroupColumns
columns_of(const Plan *plan)
{
	const Agg *agg = (const Agg *) plan;
	const Unique *unique = (const Unique *) plan;

	return IsA(plan, Agg)
			   ? (GroupColumns){agg->numCols, agg->grpColIdx, agg->grpOperators, agg->grpCollations}
			   : (GroupColumns){unique->numCols, unique->uniqColIdx, unique->uniqOperators,
								unique->uniqCollations};
}

static bool
find_group_keys(PlanBuilder *builder, const Plan *plan, List **keys)
{
	GroupColumns group = columns_of(plan);

	if (group.count > ENGINE_MAX_KEYS)
		return give_reason(&builder->reason, psprintf("it has more than %d keys", ENGINE_MAX_KEYS), NULL);
	for (int i = 0; i < group.count; i++)
	{
		Expr *key = (Expr *) makeVarFromTargetEntry(
			OUTER_VAR, list_nth(plan->lefttree->targetlist, group.columns[i] - 1));

		*keys = lappend(*keys, as_comparable(key, group.operators[i]));
		if (device_operator(group.operators[i], group.collations[i], &key, &(Expr *){key}) !=
				ENGINE_OP_EQUAL ||
			!equal(key, as_device_value(llast(*keys))))
			return give_reason(
				&builder->reason,
				psprintf("equality of type %s is not supported, or its collation is not deterministic",
						 format_type_be(exprType(llast(*keys)))),
				NULL);
	}
	return true;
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
	return aggregates.problem || aggregates.is_presorted || aggregates.shows_order;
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

/* The aggregates' Vars have been made with a varno that no plan has. */
#define UNPLACED_INPUT (ENGINE_MAX_INPUTS + 1)

typedef struct Placing
{
	const Side *child;
	int input;
} Placing;

static Node *
placing_mutator(Node *node, Placing *placing)
{
	Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, placing_mutator, placing);
	if (var->varno == OUTER_VAR)
		return flatten(var, placing->child, NULL);
	return (Node *) makeVar(placing->input + 1, var->varattno, var->vartype, var->vartypmod, var->varcollid,
							0);
}

/* The child computes the keys and then the arguments, which gives them their places here. */
static void
take_keys(OperatorSpec *op, const Aggregates *aggregates, const Side *child, int nkeys)
{
	int next = nkeys;
	ListCell *cell;

	op->keys = list_truncate(list_copy(child->keys), nkeys);
	foreach(cell, aggregates->arguments)
		op->arguments = lappend(op->arguments, lfirst(cell) ? list_nth(child->keys, next++) : NULL);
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

bool
translate_group(PlanBuilder *builder, const Choice *choice, Side *side)
{
	const Plan *plan = choice->stock;
	bool is_sorted = IsA(plan, Unique) || ((const Agg *) plan)->aggstrategy == AGG_SORTED;
	Aggregates aggregates = {.input = UNPLACED_INPUT};
	List *targets = (List *) replace_aggregates((Node *) target_exprs(plan), &aggregates);
	List *having = (List *) replace_aggregates((Node *) plan->qual, &aggregates);
	bool skips_presort = aggregates.is_presorted && !aggregates.shows_order;
	bool takes_sort = is_sorted || (skips_presort && IsA(plan->lefttree, Sort));
	OperatorSpec op = {.kind = ENGINE_OPERATOR_GROUP};
	GpuNode gpu_node = {.kind = GPU_NODE_AGGREGATE,
						.first_op = builder->spec.noperators,
						.table = NO_INPUT,
						.inner = NO_INPUT};
	bool has_aggregates = aggregates.results != NIL;
	List *keys = NIL;
	bool had_group = builder->has_group;
	bool keeps_order;
	double groups;
	List *computed;
	Placing placing;
	Side child;
	ListCell *cell;

	/* An input must have a column. */
	if (!has_aggregates)
		count_rows(&aggregates);
	if (aggregates.problem)
		return give_reason(&builder->reason, aggregates.problem, NULL);
	if (has_float_aggregates(plan) && !builder->rewriting->observation->exact_floats)
		return give_reason(&builder->reason,
						   "the statement's other float aggregates could not be made to agree",
						   "Run ALTER EXTENSION gpuext UPDATE, if gpuext_check() asks for it.");
	if (!find_group_keys(builder, plan, &keys) ||
		!can_repeat(builder, list_make2(aggregates.arguments, having)))
		return false;
	op.group_keys = is_sorted ? 0 : list_length(keys);
	if (is_sorted && !adopt_order(builder, (Sort *) plan->lefttree, skips_presort, &op, &keys))
		return false;
	keeps_order = is_sorted && order_matters(builder, &choice->demand);
	if (!keeps_order)
		drop_group_collations(builder, &op);

	computed = list_copy(keys);
	foreach(cell, aggregates.arguments)
	{
		if (OidIsValid(aggregates.group.aggregates[foreach_current_index(cell)].collation))
			builder->collated = with_member(builder->collated, list_length(computed));
		computed = lfirst(cell) ? lappend(computed, lfirst(cell)) : computed;
	}
	builder->has_group = true;
	if (!translate_side(builder, takes_sort ? outer_choice(outer_choice(choice)) : outer_choice(choice),
						computed, BY_SORT, &child))
		return false;
	builder->has_group = had_group;

	placing = (Placing){&child, new_input(builder, INPUT_MADE, (InputFacts){.rows = plan->plan_rows})};
	builder->spec.inputs[placing.input].columns =
		(List *) placing_mutator((Node *) aggregates.results, &placing);
	take_keys(&op, &aggregates, &child, list_length(keys));
	if (is_sorted && choice->demand.partial && child.input != NO_INPUT && !cannot_raise(op.arguments))
		return give_reason(&builder->reason,
						   "only some of its groups may be read, and the others could raise an error", NULL);
	groups = count_groups(builder, plan, &op);
	op.source = child.op;
	op.group = aggregates.group;
	op.made = placing.input;
	op.group.sorted = keeps_order;
	op.group.first_row = needs_first_row(plan, keys);
	if (op.group.first_row && builder->must_agree)
		return give_reason(&builder->reason, "PostgreSQL could pick other rows of its groups", NULL);
	op.group.estimate = (uint32) Min(groups, PG_INT32_MAX);
	pass_demand_on(builder, &op, has_aggregates, &child);
	groups = Min(groups, builder->rows[child.op]);
	gpu_node.main_op = add_operator(builder, op, groups);
	gpu_node.outer = child.input;

	side->op = add_filter(builder, gpu_node.main_op, (List *) placing_mutator((Node *) having, &placing),
						  Min(plan->plan_rows, groups));
	side->inputs = with_member(child.inputs, placing.input);
	side->targets = (List *) placing_mutator((Node *) targets, &placing);
	side->plan = make_gpu_node(builder, plan, gpu_node, list_truncate(keys, op.group_keys), plan->qual);
	side->plan->lefttree = child.plan;
	hide_targets((CustomScan *) side->plan);
	if (takes_sort)
		side->plan->initPlan = list_concat_copy(plan->initPlan, plan->lefttree->initPlan);
	return true;
}
