/*
 * compiled.c
 *		Makes and searches the parts of a compiled plan.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "expr/columns.h"
#include "expr/lower.h"
#include "plan/compiled.h"

/* An empty program for one of the spec's operators. */
Program *
operator_program(const DevicePlanSpec *spec, const Bitmapset *nullable)
{
	Program *program = program_create();

	program->most_columns = ENGINE_MAX_FIELDS;
	program->joined = true;
	program->takes_wide = true;
	program->nullable = nullable;
	program->precomputing = spec->precomputing;
	for (int i = 0; i < spec->ninputs; i++)
	{
		if (spec->inputs[i].kind == INPUT_TABLE)
			program->tables = bms_add_member(program->tables, i);
		if (!is_supplied(&spec->inputs[i]))
			program->made = bms_add_member(program->made, i);
		if (spec->inputs[i].param)
			program->stored_params = bms_add_member(program->stored_params, spec->inputs[i].param->paramid);
	}
	return program;
}

/* Gives an operator its program, and the inputs the columns for that.  False if one has too many. */
bool
attach_program(Compiled *compiled, const Program *program, EngineOperator *op)
{
	op->program = program->code;
	op->program.columns = palloc(program->code.ncolumns * sizeof(EngineField));
	for (int i = 0; i < program->code.ncolumns; i++)
	{
		int input = only_varno(program->columns[i]) - 1;
		int column = program_add_column(compiled->inputs[input], program->columns[i]);

		if (column == NO_NODE)
			return false;
		op->program.columns[i] = (EngineField){input, column};
	}
	return true;
}

int
append_field(EngineRecord *record, EngineField field)
{
	RESERVE_ONE(record->fields, record->nfields);
	record->fields[record->nfields] = field;
	return record->nfields++;
}

/* The device's column from which a Var's value can be restored, or NULL.  Padding can only if its width is
 * known. */
Expr *
restorable_column(Var *var)
{
	Expr *column = as_device_value((Expr *) var);

	return column == (Expr *) var || (var->vartype == BPCHAROID && var->vartypmod >= VARHDRSZ) ? column
																							   : NULL;
}

bool
is_same_param(const Expr *expr, const Param *param)
{
	return expr && IsA(expr, Param) && ((const Param *) expr)->paramkind == PARAM_EXEC &&
		   ((const Param *) expr)->paramid == param->paramid;
}

bool
has_column(const Program *program, const Expr *column)
{
	for (int i = 0; i < program->code.ncolumns; i++)
		if (equal(program->columns[i], column))
			return true;
	return false;
}

int
layout_position(const Layout *layout, const Var *var)
{
	int position = 0;

	while (!equal(list_nth(layout->vars, position), var))
		position++;
	return position;
}

/* NULL if the node has none. */
HostValue *
find_host_value(const Compiled *compiled, uint32 op, uint32 node)
{
	ListCell *cell;

	foreach(cell, compiled->host_values[op])
		if (((HostValue *) lfirst(cell))->node == node)
			return lfirst(cell);
	return NULL;
}
