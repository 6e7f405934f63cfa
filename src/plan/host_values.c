/*
 * host_values.c
 *		Lets a breaker ask PostgreSQL for the keys and arguments that are undecided.
 *
 * Such rows are rare, so their records have only the columns that an input has anyway.  The rest comes from
 * the input's row.  Another node's row is kept only if one of its own columns is undecided.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "plan/host_values.h"

static void
add_value(Compiled *compiled, int index, int node, Expr *expr, bool is_only_matched)
{
	const Program *program = compiled->operators[index];
	HostValue *value = expr ? find_host_value(compiled, index, node) : NULL;

	if (!expr || program->code.nodes[node].op == ENGINE_OP_RANK)
		return;
	if (!value)
	{
		value = palloc(sizeof(HostValue));
		*value = (HostValue){node, expr, true};
		compiled->host_values[index] = lappend(compiled->host_values[index], value);
	}
	value->is_only_matched &= is_only_matched;
}

static void
add_values(Compiled *compiled, const OperatorSpec *spec, int index)
{
	const EngineOperator *op = &compiled->plan.operators[index];
	bool is_group = op->kind == ENGINE_OPERATOR_GROUP;

	for (int i = 0; i < op->order.nkeys; i++)
		add_value(compiled, index, op->order.keys[i].node, list_nth(spec->keys, i),
				  is_group && !op->group.sorted && i < op->order.group_keys);
	for (int i = 0; i < list_length(spec->arguments); i++)
		add_value(compiled, index,
				  is_group							   ? op->group.aggregates[i].node
				  : op->kind == ENGINE_OPERATOR_WINDOW ? op->window.functions[i].node
				  : op->kind == ENGINE_OPERATOR_UNNEST ? op->unnest.node
													   : op->project.nodes[i],
				  list_nth(spec->arguments, i),
				  is_group && engine_aggregate_is(op->group.aggregates[i].kind, ENGINE_COUNTING));
	for (int i = 0; i < list_length(spec->operands); i++)
		add_value(compiled, index, list_nth_int(compiled->operand_nodes[index], i),
				  list_nth(spec->operands, i), false);
}

/* False if some Var could not be got. */
static bool
lay_out_values(Compiled *compiled, const DevicePlanSpec *spec, int index, Layout *layout,
			   EngineRecord *record)
{
	Bitmapset *supplied = NULL;
	ListCell *cell;

	foreach(cell, compiled->host_values[index])
		layout->vars =
			list_concat_unique(layout->vars, pull_var_clause((Node *) ((HostValue *) lfirst(cell))->expr, 0));
	if (list_length(layout->vars) > Min(ENGINE_MAX_FIELDS - spec->ninputs, MaxTupleAttributeNumber))
		return false;
	layout->fields = palloc(list_length(layout->vars) * sizeof(int));
	foreach(cell, layout->vars)
	{
		int input = lfirst_node(Var, cell)->varno - 1;
		Program *columns = compiled->inputs[input];
		Expr *column = restorable_column(lfirst(cell));
		bool is_gathered = column && has_column(columns, column);

		if (!is_gathered && spec->inputs[input].kind != INPUT_TABLE && !compiled->operators[index]->packed)
			return false;
		layout->fields[foreach_current_index(cell)] =
			is_gathered ? append_field(record, (EngineField){input, program_add_column(columns, column)})
						: NO_FIELD;
		supplied = is_supplied(&spec->inputs[input]) ? bms_add_member(supplied, input) : supplied;
	}
	layout->row_ids = palloc(spec->ninputs * sizeof(int));
	for (int input = 0; input < spec->ninputs; input++)
		layout->row_ids[input] = bms_is_member(input, supplied)
									 ? append_field(record, (EngineField){input, ENGINE_ROW_ID})
									 : NO_FIELD;
	layout->nfields = record->nfields;
	return true;
}

/* The inputs have all their columns. */
void
compile_host_values(Compiled *compiled, const DevicePlanSpec *spec, int index)
{
	EngineOperator *op = &compiled->plan.operators[index];
	EngineRecord record = {0};
	Layout layout = {0};

	if (!engine_operator_is(op->kind, ENGINE_BREAKER) || spec->operators[index].asks_no_values)
		return;
	add_values(compiled, &spec->operators[index], index);
	op->host_values = lay_out_values(compiled, spec, index, &layout, &record);
	if (!op->host_values)
		return;
	op->record = record;
	compiled->questions[index] = layout;
}
