/*
 * compile_calls.c
 *		Compiles the aggregates of a grouping, or the functions and frame of a window.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "expr/emit.h"
#include "plan/compile_calls.h"

/* A constant is a scalar, also where PostgreSQL computes the other values as it packs its rows. */
int
compile_value(Program *program, Expr *value)
{
	return contain_var_clause((Node *) value)
			   ? program_add_key(program, value)
			   : lower_expr(&(Lowering){.program = program}, value, STAGE_CONDITIONAL);
}

/* A constant one has no order. */
static bool
is_key(const OperatorSpec *spec, int operand)
{
	for (int i = 0; i < spec->group.nkeys; i++)
		if (spec->group.keys[i].node == operand)
			return contain_var_clause(list_nth(spec->operands, operand));
	return false;
}

static uint16
node_of(const List *nodes, uint16 operand)
{
	Assert(operand == ENGINE_NONE || nodes != NIL);
	return operand == ENGINE_NONE ? ENGINE_NONE : list_nth_int(nodes, operand);
}

static EngineFrame
compile_frame(EngineFrame frame, const List *nodes)
{
	frame.start.node = node_of(nodes, frame.start.node);
	frame.end.node = node_of(nodes, frame.end.node);
	frame.measure = node_of(nodes, frame.measure);
	frame.is_valid = node_of(nodes, frame.is_valid);
	return frame;
}

bool
compile_calls(Compiled *compiled, const OperatorSpec *spec, int index)
{
	EngineOperator *op = &compiled->plan.operators[index];
	Program *program = compiled->operators[index];
	EngineGroup group = spec->group;
	List *nodes = NIL;
	ListCell *cell;

	foreach(cell, spec->operands)
		nodes = lappend_int(nodes, (is_key(spec, foreach_current_index(cell))
										? program_add_sort_key
										: compile_value)(program, lfirst(cell)));
	if (list_member_int(nodes, NO_NODE))
		return false;
	compiled->operand_nodes[index] = nodes;

	group.input = spec->made;
	group.aggregates = palloc(group.naggregates * sizeof(EngineAggregate));
	group.keys = palloc(group.nkeys * sizeof(EngineKey));
	foreach(cell, spec->arguments)
	{
		int i = foreach_current_index(cell);
		int node = lfirst(cell) ? compile_value(program, lfirst(cell)) : ENGINE_NONE;

		if (node == NO_NODE)
			return false;
		group.aggregates[i] = spec->group.aggregates[i];
		group.aggregates[i].node = node;
		group.aggregates[i].parameter = node_of(nodes, group.aggregates[i].parameter);
	}
	for (int i = 0; i < group.nkeys; i++)
	{
		group.keys[i] = spec->group.keys[i];
		group.keys[i].node = node_of(nodes, group.keys[i].node);
	}
	if (spec->kind == ENGINE_OPERATOR_GROUP)
		op->group = group;
	else
		op->window = (EngineWindow){group.aggregates, group.naggregates, group.input,
									compile_frame(spec->frame, nodes), spec->refuses_peers};
	return true;
}
