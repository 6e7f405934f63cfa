/*
 * calls.c
 *		Gives a grouping or a window its keys and calls, in terms of the inputs below it.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"

#include "expr/columns.h"
#include "expr/comparable.h"
#include "expr/lower.h"
#include "planner/safety/float_aggregates.h"
#include "planner/translate/translate.h"

/* Adds the keys by which rows are equal.  They refer to the node's child. */
bool
add_equal_keys(PlanBuilder *builder, const Plan *plan, KeyColumns columns, List **keys)
{
	if (list_length(*keys) + columns.count > ENGINE_MAX_KEYS)
		return give_reason(&builder->reason, psprintf("it has more than %d keys", ENGINE_MAX_KEYS), NULL);
	for (int i = 0; i < columns.count; i++)
	{
		Expr *key = (Expr *) makeVarFromTargetEntry(
			OUTER_VAR, list_nth(plan->lefttree->targetlist, columns.columns[i] - 1));

		*keys = lappend(*keys, as_comparable(key, columns.operators[i]));
		if (device_operator(columns.operators[i], columns.collations[i], &key, &(Expr *){key}) !=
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

/* False unless a device may make the calls that a node's expressions have been replaced by. */
bool
check_calls(PlanBuilder *builder, const Plan *plan, Aggregates *calls, List *quals)
{
	/* An input must have a column. */
	if (calls->results == NIL)
		count_rows(calls);
	if (calls->problem)
		return give_reason(&builder->reason, calls->problem, NULL);
	if (has_float_aggregates(plan) && !builder->rewriting->observation->exact_floats)
		return give_reason(&builder->reason,
						   "the statement's other float aggregates could not be made to agree",
						   "Run ALTER EXTENSION gpuext UPDATE, if gpuext_check() asks for it.");
	builder->spec.builds_array |= calls->builds_array;
	return can_repeat(builder, list_make3(calls->arguments, calls->operands, quals));
}

/* True for what has one value throughout a run, which is known at its start. */
bool
is_constant(const Expr *expr)
{
	return !contain_var_clause((Node *) expr) && !executor_params(expr) && !contain_subplans((Node *) expr) &&
		   !contain_volatile_functions((Node *) expr);
}

/* For a place among the arguments, and then the operands. */
static bool
is_collated(const Aggregates *calls, int place)
{
	int operand = place - calls->group.naggregates;

	for (int i = 0; i < calls->group.nkeys; i++)
		if (calls->group.keys[i].node == operand && OidIsValid(calls->group.keys[i].collation))
			return true;
	return operand < 0 && OidIsValid(calls->group.aggregates[place].collation);
}

static bool
comes_from_child(const Aggregates *calls, int place, const Expr *value)
{
	return value && (!is_constant(value) || is_collated(calls, place));
}

/* What the next translate_side() must compute: the keys, and then what the calls read. */
List *
values_of_calls(PlanBuilder *builder, List *keys, const Aggregates *calls)
{
	List *values = list_copy(keys);
	ListCell *cell;

	foreach(cell, list_concat_copy(calls->arguments, calls->operands))
	{
		if (is_collated(calls, foreach_current_index(cell)))
			builder->collated = with_member(builder->collated, list_length(values));
		if (comes_from_child(calls, foreach_current_index(cell), lfirst(cell)))
			values = lappend(values, lfirst(cell));
	}
	return values;
}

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

/* Takes expressions of the calls' results and of the child's targets. */
List *
place_results(List *exprs, const Side *child, const OperatorSpec *op)
{
	return (List *) placing_mutator((Node *) exprs, &(Placing){child, op->made});
}

/* The child has computed values_of_calls().  This adds the input of the results, but not the operator. */
void
place_calls(PlanBuilder *builder, OperatorSpec *op, int nkeys, const Aggregates *calls, const Side *child,
			double rows)
{
	int next = nkeys;
	ListCell *cell;

	op->source = child->op;
	op->group = calls->group;
	op->keys = list_truncate(list_copy(child->keys), nkeys);
	foreach(cell, list_concat_copy(calls->arguments, calls->operands))
	{
		int place = foreach_current_index(cell);
		List **values = place < calls->group.naggregates ? &op->arguments : &op->operands;

		*values =
			lappend(*values, comes_from_child(calls, place, lfirst(cell)) ? list_nth(child->keys, next++)
							 : lfirst(cell)								  ? as_device_value(lfirst(cell))
																		  : NULL);
	}
	op->made = new_input(builder, INPUT_MADE, (InputFacts){.rows = rows});
	builder->spec.inputs[op->made].columns = place_results(calls->results, child, op);
}
