/*
 * projection.c
 *		Has the device compute what it can of a device plan's targets.
 *
 * Each such value is a further field of a record.  The record keeps the columns that
 * it was computed from, so where it is undecided PostgreSQL evaluates the original targets,
 * and raises any error when that row is read.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "expr/lower.h"
#include "plan/projection.h"

/* No input has it.  The attribute is the field's number plus one. */
#define COMPUTED_VARNO (ENGINE_MAX_INPUTS + 1)

/* NO_NODE unless the expression needs only columns that the device has anyway. */
static int
try_computing(Compiled *compiled, Expr *expr)
{
	Program *program = compiled->projection;
	ProgramMark before = program_mark(program);
	int node = program_add_key(program, expr);

	for (int i = before.ncolumns; node != NO_NODE && i < program->code.ncolumns; i++)
		if (!has_column(compiled->inputs[only_varno(program->columns[i]) - 1], program->columns[i]))
			node = NO_NODE;
	if (node == NO_NODE)
		program_rewind(program, before);
	return node;
}

/* The number of a node's field, which it gets if it has none. */
static int
field_for(EngineRecord *record, int node)
{
	for (int i = 0; i < record->nfields; i++)
		if (record->fields[i].input == ENGINE_COMPUTED && record->fields[i].column == node)
			return i;
	append_field(record, (EngineField){ENGINE_COMPUTED, node});
	return record->nfields - 1;
}

static Node *
computing_mutator(Node *node, Compiled *compiled)
{
	EngineRecord *record = &compiled->plan.operators[compiled->plan.noperators - 1].record;
	int computed = node != NULL && record->nfields < ENGINE_MAX_FIELDS && is_computable(node)
					   ? try_computing(compiled, (Expr *) node)
					   : NO_NODE;

	if (computed == NO_NODE)
		return expression_tree_mutator(node, computing_mutator, compiled);
	return (Node *) makeVar(COMPUTED_VARNO, (AttrNumber) (field_for(record, computed) + 1), exprType(node),
							exprTypmod(node), InvalidOid, 0);
}

/* Marks the states of the computed fields, which follow the first so many. */
static uint64 *
undecided_bits_after(int first, int nfields)
{
	uint64 *bits = first < nfields ? palloc0(engine_state_words(nfields) * sizeof(uint64)) : NULL;

	for (int i = first; i < nfields; i++)
		bits[i / ENGINE_STATES_PER_WORD] |= (uint64) ENGINE_UNDECIDED << 2 * (i % ENGINE_STATES_PER_WORD);
	return bits;
}

/* The result has been laid out. */
void
compile_projection(Compiled *compiled, const DevicePlanSpec *spec)
{
	EngineOperator *result = &compiled->plan.operators[spec->noperators];
	Program *program = compiled->projection =
		operator_program(spec, bms_add_range(NULL, 0, spec->ninputs - 1));
	Layout *quick = &compiled->quick;
	ListCell *cell;

	/* Where the targets need an initplan, PostgreSQL runs it. */
	program->stored_params = NULL;

	/* PostgreSQL divides about as quickly as it would read a wide quotient. */
	program->takes_wide = false;

	/* Two instances of a hashed subplan would not both hear that its parameters have changed. */
	compiled->quick_targets = contain_subplans((Node *) spec->targets)
								  ? spec->targets
								  : (List *) computing_mutator((Node *) spec->targets, compiled);
	attach_program(compiled, program, result);

	compiled->undecided_bits = undecided_bits_after(compiled->result.nfields, result->record.nfields);
	compiled->result.nfields = result->record.nfields;
	*quick = compiled->result;
	quick->vars = list_concat_unique(NIL, pull_var_clause((Node *) compiled->quick_targets, 0));
	quick->fields = palloc(list_length(quick->vars) * sizeof(int));
	foreach(cell, quick->vars)
	{
		const Var *var = lfirst(cell);

		quick->fields[foreach_current_index(cell)] =
			var->varno == COMPUTED_VARNO ? var->varattno - 1
										 : compiled->result.fields[layout_position(&compiled->result, var)];
	}
}
