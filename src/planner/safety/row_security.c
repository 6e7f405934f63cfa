/*
 * row_security.c
 *		What a device must not do where a policy or a security barrier hides rows.
 *
 * It works on all rows, and applies any condition ahead of those that PostgreSQL evaluates.
 * That is safe as long as the user can neither measure its columns nor watch PostgreSQL's part.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/functions.h"
#include "planner/safety/row_security.h"

/* So that no concatenation comes near the longest string, whose error would have its length. */
#define MOST_LEAVES 16

/* The trigrams of name || 'abc' are fewer if the name has those of the constant. */
static bool
constant_walker(Node *node, void *context)
{
	return node != NULL && (IsA(node, Const) || expression_tree_walker(node, constant_walker, context));
}

static bool
measure_walker(Node *node, int *leaves)
{
	const Const *value = (Const *) node;
	Call call;

	if (node == NULL)
		return false;
	if (IsA(node, Param) || ((IsA(node, Var) || IsA(node, Const)) && ++*leaves > MOST_LEAVES))
		return true;
	if (IsA(node, Const) && value->constlen == -1 && !value->constisnull)
		return VARSIZE_ANY_EXHDR(DatumGetPointer(value->constvalue)) > ENGINE_MAX_CHARS;
	if (IsA(node, Const) && value->constlen == -2 && !value->constisnull)
		return strlen(DatumGetCString(value->constvalue)) > ENGINE_MAX_CHARS;
	if (IsA(node, FuncExpr) && makes_trigrams(((FuncExpr *) node)->funcid) && constant_walker(node, NULL))
		return true;
	if (as_call(node, &call) && list_length(call.args) > 1 && call.function != F_TEXTCAT &&
		call.function != F_CONCAT && call.function != F_CONCAT_WS)
		return true;
	return expression_tree_walker(node, measure_walker, leaves);
}

/* A column's size shows in the views.  That of ltrim(name, 'a') would tell how many names start so. */
bool
may_compute_for_hidden(const Expr *column, Reason *reason)
{
	if (!is_harmless(column, NULL))
		return give_reason(reason, "an expression would be computed for hidden rows",
						   "Use a generated column.");
	return !measure_walker((Node *) column, &(int){0}) ||
		   give_reason(reason, "an expression's size would tell of hidden rows",
					   "Use functions of one argument, or a generated column.");
}

static bool
may_compute_columns(const Program *program, Reason *reason)
{
	for (int i = 0; i < program->code.ncolumns; i++)
		if (!may_compute_for_hidden(program->columns[i], reason))
			return false;
	return true;
}

/* Calls of a user's function are counted.  One that reads a setting can be made to fail. */
static bool
is_watched_function(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId ||
		   (func_volatile(function) != PROVOLATILE_IMMUTABLE && !get_func_leakproof(function));
}

static bool
watched_walker(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
		   check_functions_in_node(node, is_watched_function, NULL) ||
		   expression_tree_walker(node, watched_walker, NULL);
}

/* Any of the quals may be the policy.  If "narrowed", they get only the rows that a join has matched. */
static bool
may_filter_ahead(const Program *program, const List *quals, bool narrowed, Reason *reason)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		int position = foreach_current_index(cell);

		if (!bms_is_member(position, program->device_quals) &&
			(narrowed || bms_next_member(program->device_quals, position) >= 0) &&
			watched_walker(lfirst(cell), NULL))
			return give_reason(
				reason,
				"the calls of a condition that is left to PostgreSQL would tell which hidden rows match",
				"Write the policy with operations that a device has.");
	}
	return true;
}

bool
scan_keeps_hidden(const Program *program, const List *quals, Reason *reason)
{
	return may_compute_columns(program, reason) && may_filter_ahead(program, quals, false, reason);
}

bool
keeps_rows_hidden(const DevicePlanSpec *spec, const Compiled *compiled, Reason *reason)
{
	for (int i = 0; i < spec->ninputs; i++)
		if (spec->inputs[i].kind == INPUT_TABLE && !may_compute_columns(compiled->inputs[i], reason))
			return false;
	for (int i = 0; i < spec->noperators; i++)
	{
		const OperatorSpec *op = &spec->operators[i];
		int filter = op->kind == ENGINE_OPERATOR_FILTER ? i : op->indexed ? op->right : NO_OPERATOR;

		if (filter != NO_OPERATOR && spec->operators[filter].kind == ENGINE_OPERATOR_FILTER &&
			!may_filter_ahead(compiled->operators[filter], spec->operators[filter].quals, op->indexed,
							  reason))
			return false;

		/* A lateral subquery's join can have its table's policy. */
		if (op->sort.by_left_row && !may_filter_ahead(compiled->operators[op->source],
													  spec->operators[op->source].quals, true, reason))
			return false;
	}
	return true;
}
