/*
 * translate.c
 *		Puts a device plan together from a stock subtree.
 *
 * A child joins the device plan if it can.  Otherwise it is an input: PostgreSQL executes it,
 * and computes whatever keys it must have.  Either way the parent gets the child's
 * targets as expressions over the inputs.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "expr/lower.h"
#include "planner/translate/rewrite.h"
#include "planner/translate/translate.h"
#include "planner/translate/error_safety.h"

/* Operators evaluate expressions in batches, some more than once.  Subplans may hide volatile calls. */
bool
can_repeat(PlanBuilder *builder, void *expr)
{
	return !builder->rewriting->is_volatile ||
		   (!contain_volatile_functions(expr) && !contain_subplans(expr)) ||
		   give_reason(&builder->reason, "one of its expressions is volatile", NULL);
}

/* An empty program for the next operator. */
Program *
next_program(const PlanBuilder *builder)
{
	return operator_program(&builder->spec, builder->nullable);
}

int
new_input(PlanBuilder *builder, InputKind kind, InputFacts facts)
{
	int input = builder->spec.ninputs++;

	RESERVE_ONE(builder->spec.inputs, input);
	RESERVE_ONE(builder->inputs, input);
	builder->spec.inputs[input] = (InputSpec){.kind = kind};
	builder->inputs[input] = facts;
	return input;
}

int
add_scan(PlanBuilder *builder, int input)
{
	return add_operator(builder, (OperatorSpec){.kind = ENGINE_OPERATOR_SCAN, .source = input},
						builder->inputs[input].rows);
}

/* Also adds the input's scan, which is then the last operator. */
int
add_input(PlanBuilder *builder, InputKind kind, InputFacts facts)
{
	int input = new_input(builder, kind, facts);

	add_scan(builder, input);
	return input;
}

/* This may move the device plan's arrays. */
int
add_operator(PlanBuilder *builder, OperatorSpec op, double rows)
{
	int index;

	store_initplans(builder, op.quals);
	op.nullable = builder->nullable;
	if (op.kind == ENGINE_OPERATOR_JOIN)
		order_join_sides(builder, &op);
	index = builder->spec.noperators++;
	RESERVE_ONE(builder->spec.operators, index);
	RESERVE_ONE(builder->rows, index);
	RESERVE_ONE(builder->pairs, index);
	RESERVE_ONE(builder->risks, index);
	builder->risks[index] = assess_operator(builder, &op);
	builder->spec.operators[index] = op;
	builder->rows[index] = rows;
	return index;
}

/* Takes back all that was added since the copy was made, but keeps the reason why. */
void
rewind_builder(PlanBuilder *builder, const PlanBuilder *before)
{
	PlanBuilder now = *builder;

	*builder = *before;
	builder->spec.inputs = now.spec.inputs;
	builder->spec.operators = now.spec.operators;
	builder->inputs = now.inputs;
	builder->rows = now.rows;
	builder->pairs = now.pairs;
	builder->risks = now.risks;
	builder->reason = now.reason;
}

int
add_filter(PlanBuilder *builder, int source, List *quals, double rows)
{
	return quals == NIL
			   ? source
			   : add_operator(
					 builder,
					 (OperatorSpec){.kind = ENGINE_OPERATOR_FILTER, .source = source, .quals = quals}, rows);
}

static Bitmapset *
inputs_of(const PlanBuilder *builder, int index)
{
	const OperatorSpec *op = &builder->spec.operators[index];

	if (op->kind == ENGINE_OPERATOR_SCAN)
		return bms_make_singleton(op->source);
	if (op->kind == ENGINE_OPERATOR_JOIN)
		return bms_join(inputs_of(builder, op->source), inputs_of(builder, op->right));
	return op->arguments != NIL ? bms_add_member(inputs_of(builder, op->source), op->made)
								: inputs_of(builder, op->source);
}

/* True if the expressions read only the rows of an operator. */
bool
is_of_operator(const PlanBuilder *builder, List *exprs, int op)
{
	const Bitmapset *inputs = inputs_of(builder, op);
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) exprs, 0))
		if (!bms_is_member((int) lfirst_node(Var, cell)->varno - 1, inputs))
			return false;
	return true;
}

static Node *
flatten_mutator(Node *node, const Side **sides)
{
	const Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, flatten_mutator, sides);
	return copyObject(list_nth(sides[var->varno == INNER_VAR]->targets, var->varattno - 1));
}

/* Replaces references to a node's children by what those compute. */
void *
flatten(void *expr, const Side *outer, const Side *inner)
{
	return flatten_mutator(expr, (const Side *[]){outer, inner});
}

/* A custom scan may have no aggregates or sets among its targets, so they describe the scan tuple instead. */
void
hide_targets(CustomScan *node)
{
	Plan *plan = &node->scan.plan;
	ListCell *cell;

	node->custom_scan_tlist = plan->targetlist;
	plan->targetlist = plan->qual = NIL;
	foreach(cell, node->custom_scan_tlist)
	{
		TargetEntry *target = flatCopyTargetEntry(lfirst(cell));

		target->expr = (Expr *) makeVarFromTargetEntry(INDEX_VAR, target);
		plan->targetlist = lappend(plan->targetlist, target);
	}
}

/* The caller gives the node its children. */
Plan *
make_gpu_node(PlanBuilder *builder, const Plan *stock, GpuNode gpu_node, List *keys, List *join_quals)
{
	CustomScan *node = makeNode(CustomScan);
	Plan *plan = &node->scan.plan;

	*plan = *stock;
	plan->type = T_CustomScan;
	plan->parallel_safe = false;
	plan->lefttree = plan->righttree = NULL;
	node->custom_exprs = list_make2(keys, join_quals);
	node->custom_plans = builder->initplans;
	for (; builder->initplans != NIL; builder->initplans = list_copy_tail(builder->initplans, 1))
		gpu_node.others = lappend_int(gpu_node.others, NO_INPUT);
	gpu_node.last_op = builder->spec.noperators - 1;
	gpu_node_store(&gpu_node, node);
	builder->gpu_nodes++;
	return plan;
}

/* A window does, unless it stands for a set operation.  The sort below that is not PostgreSQL's. */
static bool
leaves_order_to_child(const Choice *choice)
{
	const Choice *origin;

	if (!IsA(choice->stock, WindowAgg))
		return false;
	origin = is_made_node(choice->stock) ? origin_choice(choice) : NULL;
	return !origin || !IsA(origin->stock, SetOp);
}

/* True if only PostgreSQL can give the order that is observed of a node's rows. */
bool
needs_stock_order(const PlanBuilder *builder, const Choice *choice)
{
	return choice->demand.observers.see_order && !leaves_order_to_child(choice) &&
		   order_source(builder->rewriting->observation, choice->stock, &choice->demand) == ORDER_OF_PLAN;
}

/*
 * True if a node may feed an operator other than the device plan's last grouping and sort.  Unlike the top
 * of a device plan, it cannot be made to keep an order that is observed.
 */
bool
begin_nesting(PlanBuilder *builder, const Choice *choice)
{
	if (!builder->may_nest || needs_stock_order(builder, choice))
		return false;
	builder->is_nested = true;
	return true;
}

bool
translate_node(PlanBuilder *builder, const Choice *choice, Consumer consumer, Side *side)
{
	const Plan *plan = choice->stock;
	bool is_top = consumer == BY_BACKEND;
	List *members;

	check_stack_depth();
	*side = (Side){.input = NO_INPUT};
	allow_other_ties(builder, choice);
	switch (nodeTag(plan))
	{
		case T_SeqScan:
			return translate_tables(builder, (const Scan *) plan, NIL, consumer != BY_JOIN, side);
		case T_CustomScan:
			/* On its own, a fuzzy scan keeps the rows that it has streamed for its next run. */
			return !builder->is_rescanned && is_searchable(builder, plan) && begin_nesting(builder, choice) &&
				   translate_tables(builder, (const Scan *) plan, NIL, consumer != BY_JOIN, side);
		case T_Append:
			members = partition_members(builder, (const Append *) plan);
			return members != NIL ? translate_partitions(builder, choice, members, consumer != BY_JOIN, side)
								  : begin_nesting(builder, choice) && translate_union(builder, choice, side);
		case T_HashJoin:
			return translate_join(builder, choice, consumer == BY_SORT, side);
		case T_ProjectSet:
			return begin_nesting(builder, choice) && translate_unnest(builder, choice, side);
		case T_NestLoop:
			if (is_unnesting(plan))
				return begin_nesting(builder, choice) && translate_unnest(builder, choice, side);
			return is_fuzzy_loop(plan, &choice->demand) || is_plain_loop(plan)
					   ? translate_join(builder, choice, consumer == BY_SORT, side)
					   : is_lateral_top(plan) && (is_top || begin_nesting(builder, choice)) &&
							 translate_lateral(builder, choice, side);
		case T_Agg:
		case T_Unique:
			if (has_grouping_sets(plan))
				return begin_nesting(builder, choice) && translate_grouping_sets(builder, choice, side);
			return is_grouping(plan) &&
				   (is_top || (consumer == BY_SORT && !builder->has_group) ||
					begin_nesting(builder, choice)) &&
				   translate_group(builder, choice, side);
		case T_Sort:
			return (is_top || begin_nesting(builder, choice)) &&
				   translate_sort(builder, choice, is_top, side);
		case T_WindowAgg:
			return begin_nesting(builder, choice) && translate_window(builder, choice, side);
		case T_Limit:
			return begin_nesting(builder, choice) && translate_limit(builder, choice, side);
		case T_SubqueryScan:
		case T_Result:
			return begin_nesting(builder, choice) && translate_subquery(builder, choice, consumer, side);
		case T_CteScan:
			return begin_nesting(builder, choice) && translate_cte(builder, choice, side);
		default:
			return false;
	}
}

/* A sort cannot wait for scalars.  Only columns can be collated. */
static Expr *
computed_key(Program *program, Expr *key, bool is_collated)
{
	Expr *value = as_device_value(key);
	int node = value && !executor_params(value) ? program_add_key(program, value) : NO_NODE;

	return node != NO_NODE && (!is_collated || program->code.nodes[node].op == ENGINE_OP_COLUMN) ? value
																								 : NULL;
}

/* False unless a sort, a grouping or a projection can compute its keys from a child that is in the device
 * plan. */
bool
find_computed_keys(PlanBuilder *builder, List *keys, const Bitmapset *collated, Side *side)
{
	Program *program = next_program(builder);
	ListCell *cell;

	if (!can_repeat(builder, side->targets))
		return false;
	foreach(cell, keys)
	{
		Expr *key = flatten(lfirst(cell), side, side);
		Expr *column = key_column(builder, key);

		if (!column || program_add_key(program, column) == NO_NODE)
			column = computed_key(program, key, bms_is_member(foreach_current_index(cell), collated));
		if (!column)
			return false;
		side->keys = lappend(side->keys, column);
	}
	return true;
}

/* PostgreSQL 18 keeps the state of such a node outside it, where the fallback's instance would upset it. */
static bool
prunes_at_run_time(const Plan *plan)
{
	return prunes_partitions(plan) && !bms_is_empty(plan->extParam);
}

/* The best plan for the stock node with these rows, or NULL with the reason. */
static const Choice *
choose_input(PlanBuilder *builder, const Choice *choice)
{
	Choice *origin = origin_choice(choice);

	if (builder->reason.text && !builder->obstacle.text)
		builder->obstacle = builder->reason;
	if (builder->rewriting->is_volatile)
		give_reason(&builder->reason,
					"the query is volatile, so an input that is not a table could not be read again", NULL);
	else if (origin && any_node(origin->stock, prunes_at_run_time))
		give_reason(&builder->reason, "an input chooses partitions as it runs", NULL);
	else if (origin)
		return settle_choice(origin);
	else if (!builder->reason.text)
		give_reason(&builder->reason, "a device cannot do a part of it that PostgreSQL has no node for",
					NULL);
	return NULL;
}

/* Has PostgreSQL execute a node. */
bool
add_plan_input(PlanBuilder *builder, const Choice *choice, List *keys, Side *side)
{
	ListCell *cell;

	choice = choose_input(builder, choice);
	if (!choice)
		return false;
	*side = (Side){.plan = choice->best, .op = builder->spec.noperators};
	side->input = add_input(
		builder, INPUT_PLAN,
		(InputFacts){.rows = choice->stock->plan_rows, .width = choice->stock->plan_width, .choice = choice});
	side->inputs = bms_make_singleton(side->input);
	foreach(cell, choice->stock->targetlist)
		side->targets = lappend(side->targets, makeVarFromTargetEntry(side->input + 1, lfirst(cell)));

	foreach(cell, keys)
	{
		Expr *key = as_device_value(flatten(lfirst(cell), side, side));

		if (!key || contain_subplans((Node *) key) || only_varno(key) == 0)
			return give_reason(&builder->reason, "a key is a subquery, or its type is not supported", NULL);
		side->keys = lappend(side->keys, key);
	}
	return true;
}

/* A subplan as it is translated: restated, if the device plan may be. */
const Choice *
normal_subplan(PlanBuilder *builder, const Choice *choice)
{
	return builder->may_normalize ? normal_choice(choice, builder->may_reorder, &builder->changes) : choice;
}

/* The keys refer to the child as its parent does. */
bool
translate_side(PlanBuilder *builder, const Choice *choice, List *keys, Consumer consumer, Side *side)
{
	const Bitmapset *collated = builder->collated;
	List *initplans = builder->initplans;
	PlanBuilder before;
	bool is_added;

	builder->collated = NULL;
	builder->initplans = NIL;
	before = *builder;
	is_added = translate_node(builder, choice, consumer, side) &&
			   (consumer == BY_JOIN ? prepare_join_side(builder, choice, keys, side)
									: find_computed_keys(builder, keys, collated, side));
	if (!is_added)
		rewind_builder(builder, &before);
	builder->initplans = initplans;
	return is_added || add_plan_input(builder, choice, keys, side);
}
