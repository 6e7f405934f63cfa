/*
 * compile.c
 *		Turns a PipelineSpec into a device's plan.
 *
 * Keys and conditions decide the columns that an input must have.  What core
 * reads afterwards, to judge a row or to return it, is shipped as well where the
 * spec says so and there is room.  The rest comes from the input's row, by its id.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "expr/lower.h"
#include "pipeline/compile.h"
#include "pipeline/projection.h"

/* The inputs that hold aggregates. */
uint32
made_inputs(const PipelineSpec *spec)
{
	uint32 made = 0;

	for (int i = 0; i < spec->ninputs; i++)
		made |= (uint32) (spec->inputs[i].kind == INPUT_AGGREGATES) << i;
	return made;
}

/* The quals that the device does not evaluate. */
List *
host_quals(const StepSpec *step, const Program *program)
{
	List *quals = NIL;
	ListCell *cell;

	foreach(cell, step->quals)
		if (!bms_is_member(foreach_current_index(cell), program->device_quals))
			quals = lappend(quals, lfirst(cell));
	return quals;
}

static bool
add_field(Compiled *compiled, Expr *column, EngineField *field)
{
	int input = only_varno(column) - 1;
	int number = program_add_column(compiled->inputs[input], column);

	*field = (EngineField){input, number};
	return number != NO_NODE;
}

static bool
add_fields(Compiled *compiled, List *columns, EngineField *fields)
{
	ListCell *cell;

	foreach(cell, columns)
		if (!add_field(compiled, lfirst(cell), &fields[foreach_current_index(cell)]))
			return false;
	return true;
}

static bool
compile_sort(const StepSpec *spec, List *keys, Program *program, EngineStep *step)
{
	ListCell *cell;

	step->sort = spec->sort;
	foreach(cell, keys)
	{
		int node = program_add_key(program, lfirst(cell));

		if (node == NO_NODE)
			return false;
		step->sort.keys[foreach_current_index(cell)].node = node;
	}
	return true;
}

/* The input's columns are registered first, and so in the aggregates' order. */
static bool
compile_aggregates(Compiled *compiled, const StepSpec *spec, Program *program, EngineStep *step)
{
	ListCell *cell;

	step->group = spec->group;
	foreach(cell, spec->arguments)
	{
		int node = lfirst(cell) ? program_add_key(program, lfirst(cell)) : ENGINE_NO_ARG;

		if (node == NO_NODE)
			return false;
		step->group.aggregates[foreach_current_index(cell)].node = node;
		program_add_column(compiled->inputs[spec->group.input],
						   list_nth(spec->results, foreach_current_index(cell)));
	}
	return true;
}

static bool
compile_step(Compiled *compiled, const PipelineSpec *pipeline, int index)
{
	const StepSpec *spec = &pipeline->steps[index];
	const StepSpec *below = &pipeline->steps[spec->source];
	EngineStep *step = &compiled->plan.steps[index];
	Program *program = compiled->steps[index] = step_program(spec->nullable);

	program->made = made_inputs(pipeline);
	program->packed = spec->kind != ENGINE_STEP_JOIN && below->kind == ENGINE_STEP_SCAN &&
					  pipeline->inputs[below->source].kind == INPUT_PLAN;
	step->kind = spec->kind;
	step->source = spec->source;
	step->declines = spec->declines;
	step->nkeys = list_length(spec->keys);
	program_add_quals(program, spec->quals);
	step->host_conditions = bms_num_members(program->device_quals) < list_length(spec->quals);
	if ((spec->kind == ENGINE_STEP_SORT || spec->kind == ENGINE_STEP_GROUP) &&
		!(compile_sort(spec, spec->keys, program, step) && compile_aggregates(compiled, spec, program, step)))
		return false;
	if (spec->kind == ENGINE_STEP_JOIN)
	{
		step->join = (EngineJoin){.kind = spec->join,
								  .right = spec->right,
								  .indexed = spec->indexed,
								  .harmless = spec->harmless,
								  .right_first = spec->right_first,
								  .fuzzy = spec->fuzzy};
		step->join.fuzzy.nkeys = list_length(spec->nearest);
		if (!compile_sort(spec, spec->nearest, program, step) ||
			!add_fields(compiled, spec->keys, step->join.left_keys) ||
			!add_fields(compiled, spec->right_keys, step->join.right_keys))
			return false;
	}
	step->program = program->code;
	for (int i = 0; i < program->code.ncolumns; i++)
		if (!add_field(compiled, program->columns[i], &step->columns[i]))
			return false;
	return true;
}

/* The column from which a Var's value can be restored, or NULL.  Padding can only if its width is known. */
static Expr *
gathered_column(const Compiled *compiled, const PipelineSpec *spec, Var *var)
{
	const InputSpec *input = &spec->inputs[var->varno - 1];
	Expr *column = as_device_value((Expr *) var);

	if (!column || (column != (Expr *) var && (var->vartype != BPCHAROID || var->vartypmod < VARHDRSZ)))
		return NULL;
	return input->kind != INPUT_TABLE || list_member_int(input->shipped, var->varattno) ||
				   has_column(compiled->inputs[var->varno - 1], column)
			   ? column
			   : NULL;
}

static void
lay_out(Compiled *compiled, const PipelineSpec *spec, List *exprs, Layout *layout, EngineRecord *record)
{
	uint32 undecidable = 0;
	ListCell *cell;

	layout->vars = list_concat_unique(NIL, pull_var_clause((Node *) exprs, 0));
	layout->fields = palloc(list_length(layout->vars) * sizeof(int));
	foreach(cell, layout->vars)
	{
		Var *var = lfirst(cell);
		Expr *column = gathered_column(compiled, spec, var);
		const DeviceType *type = column ? device_type(exprType((Node *) column)) : NULL;
		bool gathered = column && record->nfields < ENGINE_MAX_FIELDS - spec->ninputs &&
						add_field(compiled, column, &record->fields[record->nfields]);

		layout->fields[foreach_current_index(cell)] = gathered ? record->nfields++ : NO_FIELD;
		if (!gathered)
			layout->fetched |= 1U << (var->varno - 1);
		else if (spec->inputs[var->varno - 1].kind != INPUT_AGGREGATES &&
				 (type->family == FAMILY_NUMERIC || type->family == FAMILY_TEXT ||
				  type->family == FAMILY_BYTEA))
			undecidable |= 1U << (var->varno - 1);
	}
	for (int input = 0; input < spec->ninputs; input++)
	{
		bool always = layout->fetched >> input & 1;

		layout->row_ids[input] = always || (undecidable >> input & 1) ? record->nfields++ : NO_FIELD;
		if (layout->row_ids[input] != NO_FIELD)
			record->fields[layout->row_ids[input]] =
				(EngineField){input, always ? ENGINE_ROW_ID : ENGINE_ROW_ID_IF_UNDECIDED};
	}
	layout->nfields = record->nfields;
}

/* NULL if the steps need more columns or operations than a device takes. */
Compiled *
pipeline_compile(const PipelineSpec *spec)
{
	Compiled *compiled = palloc0(sizeof(Compiled));
	EnginePlan *plan = &compiled->plan;

	plan->ninputs = spec->ninputs;
	plan->nsteps = spec->nsteps;
	for (int i = 0; i < spec->ninputs; i++)
		compiled->inputs[i] = program_create();
	for (int i = 0; i < spec->nsteps; i++)
		if (!compile_step(compiled, spec, i))
			return NULL;

	for (int i = 0; i < spec->nsteps; i++)
		lay_out(compiled, spec, list_concat_copy(spec->steps[i].key_quals, spec->steps[i].quals),
				&compiled->questions[i], &plan->steps[i].question);
	lay_out(compiled, spec, spec->targets, &compiled->result, &plan->result);

	compile_projection(compiled, spec);

	compiled->fetched = compiled->result.fetched;
	for (int i = 0; i < spec->nsteps; i++)
		compiled->fetched |= compiled->questions[i].fetched;

	for (int i = 0; i < spec->ninputs; i++)
	{
		const EngineProgram *code = &compiled->inputs[i]->code;

		if (code->ncolumns == 0 && spec->inputs[i].any_column &&
			spec->steps[spec->nsteps - 1].kind != ENGINE_STEP_SCAN)
			program_add_column(compiled->inputs[i], (Expr *) spec->inputs[i].any_column);
		if (code->ncolumns == 0 || (spec->inputs[i].kind == INPUT_AGGREGATES && (compiled->fetched >> i & 1)))
			return NULL;
		plan->inputs[i].ncolumns = code->ncolumns;
		memcpy(plan->inputs[i].column_types, code->column_types, sizeof(code->column_types));
	}
	return compiled;
}
