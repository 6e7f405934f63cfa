/*
 * compile.c
 *		Turns a DevicePlanSpec into a device's plan.
 *
 * Keys and conditions decide the columns that an input must have.  What PostgreSQL
 * reads afterwards, to recheck a row or to return it, is shipped as well where the
 * spec says so and there is room.  The rest comes from the input's row, by its id.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "expr/emit.h"
#include "plan/compile.h"
#include "plan/compile_calls.h"
#include "plan/host_values.h"
#include "plan/projection.h"

/* The quals that the device does not evaluate. */
List *
host_quals(const OperatorSpec *op, const Program *program)
{
	List *quals = NIL;
	ListCell *cell;

	foreach(cell, op->quals)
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
add_fields(Compiled *compiled, List *columns, EngineField **fields)
{
	ListCell *cell;

	*fields = palloc(list_length(columns) * sizeof(EngineField));
	foreach(cell, columns)
		if (!add_field(compiled, lfirst(cell), &(*fields)[foreach_current_index(cell)]))
			return false;
	return true;
}

static bool
compile_order(const OperatorSpec *spec, List *keys, Program *program, EngineOrder *order)
{
	ListCell *cell;

	*order =
		(EngineOrder){palloc0(list_length(keys) * sizeof(EngineKey)), list_length(keys), spec->group_keys};
	foreach(cell, keys)
	{
		int i = foreach_current_index(cell);
		bool is_ordered =
			spec->kind == ENGINE_OPERATOR_GROUP ? i < spec->norders : spec->kind != ENGINE_OPERATOR_WINDOW;
		int node = (is_ordered ? program_add_sort_key : program_add_key)(program, lfirst(cell));

		if (node == NO_NODE)
			return false;
		order->keys[i] = key_order(spec, i);
		order->keys[i].node = node;
	}
	return true;
}

/* Lowering leaves out a cast that only widens. */
static int
compile_as(Program *program, Expr *value, EngineType type)
{
	int node = compile_value(program, value);

	if (node == NO_NODE || program->code.nodes[node].type == type)
		return node;
	return engine_is_string(type) ? NO_NODE
								  : emit1(&(Lowering){.program = program}, ENGINE_OP_CAST, type, node);
}

static bool
compile_components(const Compiled *compiled, const OperatorSpec *spec, Program *program, EngineOperator *op)
{
	op->components.input = spec->made;
	op->order = (EngineOrder){palloc0(2 * sizeof(EngineKey)), 2};
	for (int i = 0; i < 2; i++)
	{
		int node =
			compile_as(program, list_nth(spec->keys, i), compiled->inputs[spec->made]->column_types[i]);

		if (node == NO_NODE)
			return false;
		op->order.keys[i].node = node;
	}
	return true;
}

static bool
compile_project(const Compiled *compiled, const OperatorSpec *spec, Program *program, EngineOperator *op)
{
	int count = list_length(spec->arguments);

	op->project = (EngineProject){palloc(count * sizeof(uint16)), count, spec->made, spec->wave_pieces};
	for (int i = 0; i < count; i++)
	{
		int node =
			compile_as(program, list_nth(spec->arguments, i), compiled->inputs[spec->made]->column_types[i]);

		if (node == NO_NODE)
			return false;
		op->project.nodes[i] = node;
	}
	return true;
}

static bool
compile_unnest(const OperatorSpec *spec, Program *program, EngineOperator *op)
{
	int node = program_add_key(program, linitial(spec->arguments));

	op->unnest = (EngineUnnest){node, spec->made, spec->keeps_empty};
	return node != NO_NODE;
}

static bool
compile_ranges(const OperatorSpec *spec, Program *program, EngineJoin *join)
{
	ListCell *range;
	ListCell *bound;

	join->ranges = palloc(list_length(spec->ranges) * sizeof(EngineRange));
	foreach(range, spec->ranges)
	{
		int nodes[4] = {0};

		foreach(bound, lfirst(range))
			if ((nodes[foreach_current_index(bound)] =
					 lfirst(bound) ? program_add_key(program, lfirst(bound)) : ENGINE_NONE) == NO_NODE)
				return false;
		join->ranges[join->nranges++] = (EngineRange){nodes[0], nodes[1], nodes[2], nodes[3]};
	}
	return true;
}

static bool
compile_join(Compiled *compiled, const OperatorSpec *spec, Program *program, EngineOperator *op)
{
	op->join = (EngineJoin){.nkeys = list_length(spec->keys),
							.right = spec->right,
							.kind = spec->join,
							.indexed = spec->indexed,
							.harmless = spec->harmless,
							.right_first = spec->right_first,
							.fuzzy = spec->fuzzy};
	return compile_order(spec, spec->nearest, program, &op->order) &&
		   compile_ranges(spec, program, &op->join) &&
		   add_fields(compiled, spec->keys, &op->join.left_keys) &&
		   add_fields(compiled, spec->right_keys, &op->join.right_keys);
}

/* Names the scalars that are the values of stored inputs. */
static void
add_subqueries(const DevicePlanSpec *spec, const Program *program, EngineProgram *code)
{
	for (int input = 0; input < spec->ninputs; input++)
	{
		for (int i = 0; spec->inputs[input].param && i < program->nscalars; i++)
		{
			if (program->scalars[i].form != SCALAR_VALUE ||
				!is_same_param(program->scalars[i].expr, spec->inputs[input].param))
				continue;
			RESERVE_ONE(code->subqueries, code->nsubqueries);
			code->subqueries[code->nsubqueries++] = (EngineSubquery){i, {input, 0}};
		}
	}
}

/* True if a filter's rows can be found by measuring a whole column.  An indexed side's is applied to pairs.
 */
static bool
is_search(const DevicePlanSpec *spec, int index, const Program *program)
{
	const OperatorSpec *below = &spec->operators[spec->operators[index].source];

	if (below->kind != ENGINE_OPERATOR_SCAN || spec->inputs[below->source].kind != INPUT_TABLE)
		return false;
	for (const OperatorSpec *op = spec->operators + index; op < spec->operators + spec->noperators; op++)
		if (op->indexed && op->right == index)
			return false;
	for (const EngineNode *node = program->code.nodes; node < program->code.nodes + program->code.nnodes;
		 node++)
	{
		EngineOp source;
		EngineOp target;

		if (!engine_op_is(node->op, ENGINE_MEASURE))
			continue;
		source = program->code.nodes[node->args[ENGINE_ARG_SOURCE]].op;
		target = program->code.nodes[node->args[ENGINE_ARG_TARGET]].op;
		if (source != target && engine_op_is(source, ENGINE_LEAF) && engine_op_is(target, ENGINE_LEAF))
			return true;
	}
	return false;
}

static bool
compile_kind(Compiled *compiled, const DevicePlanSpec *plan_spec, int index)
{
	const OperatorSpec *spec = &plan_spec->operators[index];
	EngineOperator *op = &compiled->plan.operators[index];
	Program *program = compiled->operators[index];

	switch (spec->kind)
	{
		case ENGINE_OPERATOR_SCAN:
			op->source = ENGINE_NONE;
			op->scan.input = spec->source;
			return true;
		case ENGINE_OPERATOR_FILTER:
			op->kind = is_search(plan_spec, index, program) ? ENGINE_OPERATOR_SEARCH : op->kind;
			return true;
		case ENGINE_OPERATOR_JOIN:
			return compile_join(compiled, spec, program, op);
		case ENGINE_OPERATOR_SORT:
			op->sort = spec->sort;
			return compile_order(spec, spec->keys, program, &op->order);
		case ENGINE_OPERATOR_GROUP:
		case ENGINE_OPERATOR_WINDOW:
			return compile_order(spec, spec->keys, program, &op->order) &&
				   compile_calls(compiled, spec, index);
		case ENGINE_OPERATOR_COMPONENTS:
			return compile_components(compiled, spec, program, op);
		case ENGINE_OPERATOR_PROJECT:
			return compile_project(compiled, spec, program, op);
		case ENGINE_OPERATOR_UNNEST:
			return compile_unnest(spec, program, op);
		case ENGINE_OPERATOR_LIMIT:
			op->limit = spec->limit;
			return true;
		case ENGINE_OPERATOR_SEARCH:
		case ENGINE_OPERATOR_RESULT:
			break;
	}
	elog(ERROR, "the planner makes no operator of kind %d", spec->kind);
}

static bool
reads_plan_input(const DevicePlanSpec *spec, const OperatorSpec *op)
{
	return op->kind != ENGINE_OPERATOR_SCAN && op->kind != ENGINE_OPERATOR_JOIN &&
		   spec->operators[op->source].kind == ENGINE_OPERATOR_SCAN &&
		   spec->inputs[spec->operators[op->source].source].kind == INPUT_PLAN;
}

static bool
compile_operator(Compiled *compiled, const DevicePlanSpec *plan_spec, int index)
{
	const OperatorSpec *spec = &plan_spec->operators[index];
	EngineOperator *op = &compiled->plan.operators[index];
	Program *program = compiled->operators[index] = operator_program(plan_spec, spec->nullable);

	program->packed = reads_plan_input(plan_spec, spec);
	program_add_quals(program, spec->quals);
	op->kind = spec->kind;
	op->source = spec->source;
	op->declines = spec->declines;
	op->host_conditions = bms_num_members(program->device_quals) < list_length(spec->quals);
	if (!compile_kind(compiled, plan_spec, index) || program->limit_met ||
		!attach_program(compiled, program, op))
		return false;
	add_subqueries(plan_spec, program, &op->program);
	return true;
}

/* The column from which a Var's value can be restored, or NULL. */
static Expr *
gathered_column(const Compiled *compiled, const DevicePlanSpec *spec, Var *var)
{
	const InputSpec *input = &spec->inputs[var->varno - 1];
	Expr *column = restorable_column(var);

	return column && (input->kind != INPUT_TABLE || list_member_int(input->shipped, var->varattno) ||
					  has_column(compiled->inputs[var->varno - 1], column))
			   ? column
			   : NULL;
}

/* The Vars in "toasted" are fetched, so that they come as they are stored. */
static void
lay_out(Compiled *compiled, const DevicePlanSpec *spec, List *exprs, List *toasted, Layout *layout,
		EngineRecord *record)
{
	Bitmapset *with_id = NULL;
	ListCell *cell;

	layout->vars = list_concat_unique(NIL, pull_var_clause((Node *) exprs, 0));
	if (layout->vars == NIL)
		return;
	layout->fields = palloc(list_length(layout->vars) * sizeof(int));
	layout->row_ids = palloc(spec->ninputs * sizeof(int));
	foreach(cell, layout->vars)
	{
		Var *var = lfirst(cell);
		int input = (int) var->varno - 1;
		Expr *column = list_member(toasted, var) ? NULL : gathered_column(compiled, spec, var);
		const DeviceType *type = column ? device_type(exprType((Node *) column)) : NULL;
		EngineField field;
		bool gathered = column && record->nfields < ENGINE_MAX_FIELDS - spec->ninputs &&
						add_field(compiled, column, &field);

		layout->fields[foreach_current_index(cell)] = gathered ? append_field(record, field) : NO_FIELD;
		if (!gathered)
			layout->fetched = bms_add_member(layout->fetched, input);
		if (!gathered ||
			(is_supplied(&spec->inputs[input]) &&
			 (type->family == FAMILY_NUMERIC || type->family == FAMILY_TEXT || type->family == FAMILY_BYTEA)))
			with_id = bms_add_member(with_id, input);
	}
	for (int input = 0; input < spec->ninputs; input++)
	{
		EngineField id = {input,
						  bms_is_member(input, layout->fetched) ? ENGINE_ROW_ID : ENGINE_ROW_ID_IF_UNDECIDED};

		layout->row_ids[input] = bms_is_member(input, with_id) ? append_field(record, id) : NO_FIELD;
	}
	layout->nfields = record->nfields;
	compiled->fetched = bms_add_members(compiled->fetched, layout->fetched);
}

/* An input that the device makes has its columns from the start, in order. */
static Program *
input_program(const InputSpec *input)
{
	Program *program = program_create();
	ListCell *cell;

	if (!is_supplied(input))
		program->most_columns = ENGINE_MAX_FIELDS;
	foreach(cell, input->columns)
		program_add_column(program, as_device_value(lfirst(cell)));
	return program;
}

static bool
describe_input(Compiled *compiled, const DevicePlanSpec *spec, int index)
{
	const InputSpec *input = &spec->inputs[index];
	Program *program = compiled->inputs[index];
	EngineInput *schema = &compiled->plan.inputs[index];
	ListCell *cell;

	if (program->code.ncolumns == 0 && input->any_column &&
		spec->operators[spec->noperators - 1].kind != ENGINE_OPERATOR_SCAN)
		program_add_column(program, (Expr *) input->any_column);
	schema->kind = is_supplied(input)		   ? ENGINE_INPUT_SUPPLIED
				   : input->kind == INPUT_MADE ? ENGINE_INPUT_MADE
											   : ENGINE_INPUT_STORED;
	schema->ncolumns = program->code.ncolumns;
	schema->column_types = program->column_types;
	foreach(cell, input->projections)
	{
		RESERVE_ONE(schema->projections, schema->nprojections);
		schema->projections[schema->nprojections++] = lfirst_int(cell);
	}
	return is_supplied(input)
			   ? schema->ncolumns > 0
			   : schema->ncolumns == list_length(input->columns) && !bms_is_member(index, compiled->fetched);
}

static Bitmapset *
add_columns_of(Bitmapset *columns, int input, const EngineField *fields, int count)
{
	for (int i = 0; i < count; i++)
		if (fields[i].input == input)
			columns = bms_add_member(columns, fields[i].column);
	return columns;
}

static void
note_tested_columns(Compiled *compiled, int input)
{
	Bitmapset *tested = NULL;
	Bitmapset *others = NULL;

	for (const EngineOperator *op = compiled->plan.operators;
		 op < compiled->plan.operators + compiled->plan.noperators; op++)
	{
		Bitmapset **columns = op->kind == ENGINE_OPERATOR_FILTER ? &tested : &others;

		*columns = add_columns_of(*columns, input, op->program.columns, op->program.ncolumns);
		if (op->kind == ENGINE_OPERATOR_JOIN)
			others = add_columns_of(add_columns_of(others, input, op->join.left_keys, op->join.nkeys), input,
									op->join.right_keys, op->join.nkeys);
	}
	compiled->inputs[input]->tested_only = bms_del_members(tested, others);
}

static bool
compile_plan(Compiled *compiled, const DevicePlanSpec *spec)
{
	EngineOperator *operators = compiled->plan.operators;

	for (int i = 0; i < spec->ninputs; i++)
		compiled->inputs[i] = input_program(&spec->inputs[i]);
	for (int i = 0; i < spec->noperators; i++)
		if (!compile_operator(compiled, spec, i))
			return false;
	for (int i = 0; i < spec->noperators; i++)
		lay_out(compiled, spec, list_concat_copy(spec->operators[i].key_quals, spec->operators[i].quals), NIL,
				&compiled->questions[i], &operators[i].record);

	operators[spec->noperators] =
		(EngineOperator){.kind = ENGINE_OPERATOR_RESULT, .source = spec->noperators - 1};
	lay_out(compiled, spec, spec->targets, spec->toasted, &compiled->result,
			&operators[spec->noperators].record);
	compile_projection(compiled, spec);
	for (int i = 0; i < spec->noperators; i++)
		compile_host_values(compiled, spec, i);
	for (int i = 0; i < spec->ninputs; i++)
	{
		if (!describe_input(compiled, spec, i))
			return false;
		note_tested_columns(compiled, i);
	}
	return true;
}

static const char *
limit_met(const Compiled *compiled, const DevicePlanSpec *spec)
{
	for (int i = 0; i < spec->noperators; i++)
		if (compiled->operators[i] && compiled->operators[i]->limit_met)
			return compiled->operators[i]->limit_met;
	for (int i = 0; i < spec->ninputs; i++)
		if (compiled->inputs[i]->limit_met)
			return compiled->inputs[i]->limit_met;
	return "a device cannot hold one of its columns, or it reads none";
}

/* NULL, with the reason, if the plan is past one of a device's limits. */
Compiled *
compile_device_plan(const DevicePlanSpec *spec, Reason *reason)
{
	Compiled *compiled;

	if (spec->ninputs > ENGINE_MAX_INPUTS || spec->noperators >= ENGINE_MAX_OPERATORS)
	{
		give_reason(reason,
					spec->ninputs > ENGINE_MAX_INPUTS
						? psprintf("it has more than %d inputs", ENGINE_MAX_INPUTS)
						: psprintf("it has more than %d operators", ENGINE_MAX_OPERATORS),
					NULL);
		return NULL;
	}
	compiled = palloc0(sizeof(Compiled));
	compiled->plan = (EnginePlan){.inputs = palloc0(spec->ninputs * sizeof(EngineInput)),
								  .operators = palloc0((spec->noperators + 1) * sizeof(EngineOperator)),
								  .ninputs = spec->ninputs,
								  .noperators = spec->noperators + 1};
	compiled->inputs = palloc0(spec->ninputs * sizeof(Program *));
	compiled->operators = palloc0(spec->noperators * sizeof(Program *));
	compiled->operand_nodes = palloc0(spec->noperators * sizeof(List *));
	compiled->host_values = palloc0(spec->noperators * sizeof(List *));
	compiled->questions = palloc0(spec->noperators * sizeof(Layout));
	if (compile_plan(compiled, spec))
		return compiled;
	give_reason(reason, limit_met(compiled, spec), NULL);
	return NULL;
}
