/*
 * project.c
 *		Lets a join use a side whose targets or keys are expressions.
 *
 * Operators pass on positions, so a target stays an expression over the inputs until something reads
 * it.  That suits what is cheap and cannot fail.  Any other target is computed once for each row of
 * the side, by a projection, and so is a key, which a join reads as a column.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "expr/desugar.h"
#include "expr/functions.h"
#include "expr/lower.h"
#include "planner/translate/translate.h"

/* Vars for the columns of an input, each with the type of an expression. */
List *
columns_like(List *exprs, int input)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		columns = lappend(columns, makeVar(input + 1, (AttrNumber) (foreach_current_index(cell) + 1),
										   exprType(lfirst(cell)), exprTypmod(lfirst(cell)),
										   exprCollation(lfirst(cell)), 0));
	return columns;
}

/* True if a device can hold these values and give them back as they were. */
bool
can_store(List *exprs)
{
	ListCell *cell;

	foreach(cell, columns_like(exprs, 0))
		if (!restorable_column(lfirst(cell)))
			return false;
	return list_length(exprs) <= ENGINE_MAX_FIELDS;
}

/* Puts a projection on top of a side, and returns Vars for its values.  Those have the types of "like". */
List *
add_projection(PlanBuilder *builder, Side *side, List *values, List *like)
{
	double rows = builder->rows[side->op];
	int input = new_input(builder, INPUT_MADE, (InputFacts){.rows = rows});

	builder->spec.inputs[input].columns = columns_like(like, input);
	side->op = add_operator(
		builder,
		(OperatorSpec){
			.kind = ENGINE_OPERATOR_PROJECT, .source = side->op, .made = input, .arguments = values},
		rows);
	side->inputs = with_member(side->inputs, input);
	return builder->spec.inputs[input].columns;
}

static bool
is_user_function(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId;
}

/* True at anything but a built-in function of aggregates. */
static bool
costly_walker(Node *node, const PlanBuilder *builder)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return is_supplied(&builder->spec.inputs[((Var *) node)->varno - 1]);
	return IsA(node, SubPlan) || check_functions_in_node(node, is_user_function, NULL) ||
		   expression_tree_walker(node, costly_walker, unconstify(PlanBuilder *, builder));
}

/* True if it does not matter how often, or when, a target is evaluated. */
static bool
can_defer(const PlanBuilder *builder, Expr *target)
{
	return IsA(target, Var) || is_harmless(target, NULL) || !costly_walker((Node *) target, builder);
}

static bool
can_project(Program *program, Expr *expr)
{
	Expr *value = can_store(list_make1(expr)) ? as_device_value(expr) : NULL;

	return value && !executor_params(value) && program_add_key(program, value) != NO_NODE;
}

/* The key as a column of one input, or NULL. */
Expr *
key_column(const PlanBuilder *builder, Expr *key)
{
	Expr *column = as_device_value(key);

	if (!column || !is_harmless(column, NULL) || !is_input_column(column, builder->nullable))
		return NULL;
	return is_plain_column(column) || is_supplied(&builder->spec.inputs[only_varno(column) - 1]) ? column
																								 : NULL;
}

static List *
replace_members(List *exprs, List *from, List *to)
{
	List *replaced = list_copy(exprs);
	ListCell *cell;
	ListCell *old;
	ListCell *new;

	foreach(cell, replaced)
		forboth(old, from, new, to) if (equal(lfirst(cell), lfirst(old))) lfirst(cell) = lfirst(new);
	return replaced;
}

/* Finds a side's keys, which refer to it as the join does.  False if the side must be an input instead. */
bool
prepare_join_side(PlanBuilder *builder, const Choice *choice, List *keys, Side *side)
{
	Program *program = next_program(builder);
	List *computed = NIL;
	List *values = NIL;
	bool is_plain = true;
	ListCell *cell;

	keys = flatten(keys, side, side);
	foreach(cell, side->targets)
	{
		is_plain &= IsA(lfirst(cell), Var);
		if (!can_defer(builder, lfirst(cell)))
			computed = list_append_unique(computed, lfirst(cell));
	}
	foreach(cell, keys)
		if (!key_column(builder, lfirst(cell)))
			computed = list_append_unique(computed, lfirst(cell));
	if ((!is_plain || computed != NIL) && !begin_nesting(builder, choice))
		return false;

	/* A projection takes all rows at once, which a LIMIT above might have been spared. */
	if (computed != NIL && choice->demand.partial && !bms_overlap(side->inputs, program->made))
		return false;
	foreach(cell, computed)
	{
		if (!can_project(program, lfirst(cell)))
			return false;
		values = lappend(values, as_device_value(lfirst(cell)));
	}
	if (computed != NIL)
	{
		List *columns = add_projection(builder, side, values, computed);

		side->targets = replace_members(side->targets, computed, columns);
		keys = replace_members(keys, computed, columns);
	}
	foreach(cell, keys)
		side->keys = lappend(side->keys, key_column(builder, lfirst(cell)));
	return true;
}

static bool
is_null_without_row(Node *target)
{
	return IsA(target, Const) ? ((Const *) target)->constisnull
							  : contain_var_clause(target) && is_strict_expression(target);
}

/* Makes each target of an outer join's side null in the rows that the join makes up. */
void
make_side_nullable(PlanBuilder *builder, Side *side)
{
	Expr *has_row = NULL;
	ListCell *cell;

	side->targets = list_copy(side->targets);
	foreach(cell, side->targets)
	{
		Node *target = lfirst(cell);
		List *always = list_make1(makeBoolConst(true, false));

		if (is_null_without_row(target))
			continue;
		has_row = has_row ? has_row : linitial(add_projection(builder, side, always, always));
		lfirst(cell) = make_choice(has_row, (Expr *) target, NULL);
	}
}
