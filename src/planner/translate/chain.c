/*
 * chain.c
 *		Puts a pipeline together from a stock subtree.
 *
 * A child joins the chain if it can.  Otherwise it is an input: core executes it,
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
#include "planner/translate/chain.h"
#include "planner/translate/error_safety.h"

/* Steps evaluate expressions in batches, some more than once.  Subplans may hide volatile calls. */
bool
can_repeat(Chain *chain, void *expr)
{
	return !chain->rewriting->is_volatile || (!contain_volatile_functions(expr) && !contain_subplans(expr)) ||
		   give_reason(&chain->reason, "one of its expressions is volatile", NULL);
}

/* An empty program for the next step. */
Program *
chain_program(const Chain *chain)
{
	return step_program(&chain->spec, chain->nullable);
}

int
new_input(Chain *chain, InputKind kind, InputFacts facts)
{
	int input = chain->spec.ninputs++;

	RESERVE_ONE(chain->spec.inputs, input);
	RESERVE_ONE(chain->inputs, input);
	chain->spec.inputs[input] = (InputSpec){.kind = kind};
	chain->inputs[input] = facts;
	return input;
}

int
add_scan(Chain *chain, int input)
{
	return add_step(chain, (StepSpec){.kind = ENGINE_OPERATOR_SCAN, .source = input},
					chain->inputs[input].rows);
}

/* Also adds the input's scan, which is then the last step. */
int
add_input(Chain *chain, InputKind kind, InputFacts facts)
{
	int input = new_input(chain, kind, facts);

	add_scan(chain, input);
	return input;
}

/* This may move the chain's arrays. */
int
add_step(Chain *chain, StepSpec step, double rows)
{
	int index;

	store_initplans(chain, step.quals);
	step.nullable = chain->nullable;
	if (step.kind == ENGINE_OPERATOR_JOIN)
		order_join_sides(chain, &step);
	index = chain->spec.nsteps++;
	RESERVE_ONE(chain->spec.steps, index);
	RESERVE_ONE(chain->rows, index);
	RESERVE_ONE(chain->pairs, index);
	RESERVE_ONE(chain->risks, index);
	chain->risks[index] = assess_step(chain, &step);
	chain->spec.steps[index] = step;
	chain->rows[index] = rows;
	return index;
}

/* Takes back all that was added since the copy was made, but keeps the reason why. */
void
rewind_chain(Chain *chain, const Chain *before)
{
	Chain now = *chain;

	*chain = *before;
	chain->spec.inputs = now.spec.inputs;
	chain->spec.steps = now.spec.steps;
	chain->inputs = now.inputs;
	chain->rows = now.rows;
	chain->pairs = now.pairs;
	chain->risks = now.risks;
	chain->reason = now.reason;
}

int
add_filter(Chain *chain, int source, List *quals, double rows)
{
	return quals == NIL
			   ? source
			   : add_step(chain, (StepSpec){.kind = ENGINE_OPERATOR_FILTER, .source = source, .quals = quals},
						  rows);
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

/* A node for the plan to fall back on.  Its link has the initplans. */
Plan *
copy_stock(const Plan *stock, size_t size, Plan *outer, Plan *inner)
{
	Plan *copy = memcpy(palloc(size), stock, size);

	copy->initPlan = NIL;
	copy->lefttree = outer;
	copy->righttree = inner;
	return copy;
}

/* The caller gives the node its children. */
Plan *
make_link(Chain *chain, const Plan *stock, Link link, List *keys, List *join_quals)
{
	CustomScan *node = makeNode(CustomScan);
	Plan *plan = &node->scan.plan;

	*plan = *stock;
	plan->type = T_CustomScan;
	plan->parallel_safe = false;
	plan->lefttree = plan->righttree = NULL;
	node->custom_exprs = list_make2(keys, join_quals);
	node->custom_plans = chain->initplans;
	for (; chain->initplans != NIL; chain->initplans = list_copy_tail(chain->initplans, 1))
		link.others = lappend_int(link.others, NO_INPUT);
	link.last_step = chain->spec.nsteps - 1;
	link_store(&link, node);
	chain->links++;
	return plan;
}

/*
 * True if a node may feed an operator other than the chain's last grouping and sort.  Unlike the top
 * of a chain, it cannot be made to keep an order that is observed.
 */
bool
begin_nesting(Chain *chain, const Choice *choice)
{
	if (!chain->may_nest ||
		(choice->demand.observers.see_order &&
		 order_source(chain->rewriting->observation, choice->stock, &choice->demand) == ORDER_OF_PLAN))
		return false;
	chain->is_nested = true;
	return true;
}

bool
chain_node(Chain *chain, const Choice *choice, Consumer consumer, Side *side)
{
	const Plan *plan = choice->stock;
	bool is_top = consumer == BY_BACKEND;
	List *members;

	check_stack_depth();
	*side = (Side){.input = NO_INPUT};
	switch (nodeTag(plan))
	{
		case T_SeqScan:
			return chain_tables(chain, (const Scan *) plan, NIL, consumer != BY_JOIN, side);
		case T_CustomScan:
			/* On its own, a fuzzy scan keeps the rows that it has streamed for its next run. */
			return !chain->is_rescanned && is_searchable(plan) && begin_nesting(chain, choice) &&
				   chain_tables(chain, (const Scan *) plan, NIL, consumer != BY_JOIN, side);
		case T_Append:
			members = partition_members(chain, (const Append *) plan);
			return members != NIL ? chain_append(chain, choice, members, consumer != BY_JOIN, side)
								  : begin_nesting(chain, choice) && chain_union(chain, choice, side);
		case T_HashJoin:
			return chain_join(chain, choice, consumer == BY_SORT, side);
		case T_NestLoop:
			return is_fuzzy_loop(plan, &choice->demand)
					   ? chain_join(chain, choice, consumer == BY_SORT, side)
					   : is_lateral_top(plan) && (is_top || begin_nesting(chain, choice)) &&
							 chain_lateral(chain, choice, side);
		case T_Agg:
		case T_Unique:
			return is_grouping(plan) &&
				   (is_top || (consumer == BY_SORT && !chain->has_group) || begin_nesting(chain, choice)) &&
				   chain_group(chain, choice, side);
		case T_Sort:
			return (is_top || begin_nesting(chain, choice)) && chain_sort(chain, choice, is_top, side);
		case T_Limit:
			return begin_nesting(chain, choice) && chain_limit(chain, choice, side);
		case T_SubqueryScan:
		case T_Result:
			return begin_nesting(chain, choice) && chain_subquery(chain, choice, consumer, side);
		case T_CteScan:
			return begin_nesting(chain, choice) && chain_cte(chain, choice, side);
		default:
			return false;
	}
}

/* A sort cannot wait for scalars.  Only columns can be collated. */
static Expr *
computed_key(Program *program, Expr *key, bool is_collated)
{
	Expr *value = as_device_value(key);

	return value && !is_collated && !executor_params(value) && program_add_key(program, value) != NO_NODE
			   ? value
			   : NULL;
}

/* False unless a sort, a grouping or a projection can compute its keys from a child that is in the chain. */
bool
find_computed_keys(Chain *chain, List *keys, const Bitmapset *collated, Side *side)
{
	Program *program = chain_program(chain);
	ListCell *cell;

	if (!can_repeat(chain, side->targets))
		return false;
	foreach(cell, keys)
	{
		Expr *key = flatten(lfirst(cell), side, side);
		Expr *column = key_column(chain, key);

		if (!column || program_add_key(program, column) == NO_NODE)
			column = computed_key(program, key, bms_is_member(foreach_current_index(cell), collated));
		if (!column)
			return false;
		side->keys = lappend(side->keys, column);
	}
	return true;
}

static bool
add_plan_input(Chain *chain, const Choice *choice, List *keys, Side *side)
{
	ListCell *cell;

	if (chain->rewriting->is_volatile)
		return give_reason(&chain->reason,
						   "the query is volatile, so an input that is not a table could not be read again",
						   NULL);
	*side = (Side){.plan = choice->best, .step = chain->spec.nsteps};
	side->input = add_input(
		chain, INPUT_PLAN,
		(InputFacts){.rows = choice->stock->plan_rows, .width = choice->stock->plan_width, .choice = choice});
	side->stock = make_replay(choice->stock, side->input);
	side->inputs = bms_make_singleton(side->input);
	foreach(cell, choice->stock->targetlist)
		side->targets = lappend(side->targets, makeVarFromTargetEntry(side->input + 1, lfirst(cell)));
	foreach(cell, keys)
	{
		Expr *key = as_device_value(flatten(lfirst(cell), side, side));

		if (!key || contain_subplans((Node *) key) || only_varno(key) == 0)
			return give_reason(&chain->reason, "a key is a subquery, or its type is not supported", NULL);
		side->keys = lappend(side->keys, key);
	}
	return true;
}

/* The keys refer to the child as its parent does. */
bool
chain_side(Chain *chain, const Choice *choice, List *keys, Consumer consumer, Side *side)
{
	const Bitmapset *collated = chain->collated;
	List *initplans = chain->initplans;
	Chain before;
	bool is_added;

	chain->collated = NULL;
	chain->initplans = NIL;
	before = *chain;
	is_added = chain_node(chain, choice, consumer, side) &&
			   (consumer == BY_JOIN ? prepare_join_side(chain, choice, keys, side)
									: find_computed_keys(chain, keys, collated, side));
	if (!is_added)
		rewind_chain(chain, &before);
	chain->initplans = initplans;
	return is_added || add_plan_input(chain, choice, keys, side);
}
