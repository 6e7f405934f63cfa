/*
 * finish.c
 *		Core's part of a scan: the quals and targets around the device's results.
 *
 * The plan keeps the expressions that a sequential scan would have.  Here each
 * distance that the device returns is replaced by
 *
 *		CASE WHEN undecided THEN the distance ELSE the device's value END
 *
 * with the flag and the values in the inner tuple.  For an undecided row core
 * therefore does just what it would have done alone, errors included.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "executor/finish.h"

/* The flag is the first attribute of the inner tuple. */
#define FIRST_OUTPUT 1

static Expr *
device_value_or(Expr *distance, int output)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = (Expr *) makeVar(INNER_VAR, 1, BOOLOID, -1, InvalidOid, 0);
	when->result = distance;
	choice->casetype = exprType((Node *) distance);
	choice->args = list_make1(when);
	choice->defresult = (Expr *) makeVar(INNER_VAR, (AttrNumber) (FIRST_OUTPUT + output + 1),
										 choice->casetype, -1, InvalidOid, 0);
	return (Expr *) choice;
}

static Node *
output_mutator(Node *node, Finisher *finisher)
{
	if (node == NULL)
		return NULL;
	for (int i = 0; i < finisher->program->noutputs; i++)
		if (equal(node, finisher->program->outputs[i]))
			return (Node *) device_value_or((Expr *) node, i);
	if (IsA(node, Var) || IsA(node, SubPlan))
	{
		finisher->needs_row |= contain_var_clause(node);
		return node;
	}
	return expression_tree_mutator(node, output_mutator, finisher);
}

Finisher *
finisher_create(ScanState *node, const Program *program)
{
	Finisher *finisher = palloc0(sizeof(Finisher));
	Plan *plan = node->ps.plan;
	TupleDesc outputs = CreateTemplateTupleDesc(FIRST_OUTPUT + program->noutputs);
	ListCell *cell;

	finisher->program = program;
	finisher->context = node->ps.ps_ExprContext;
	for (int i = 0; i < outputs->natts; i++)
		TupleDescInitEntry(outputs, (AttrNumber) (i + 1), NULL,
						   i < FIRST_OUTPUT ? BOOLOID : exprType((Node *) program->outputs[i - FIRST_OUTPUT]),
						   -1, 0);
	finisher->outputs =
		ExecStoreAllNullTuple(ExecInitExtraTupleSlot(node->ps.state, outputs, &TTSOpsVirtual));
	finisher->outputs->tts_isnull[0] = false;
	finisher->context->ecxt_innertuple = finisher->outputs;
	finisher->context->ecxt_scantuple = node->ss_ScanTupleSlot;

	finisher->quals = palloc(list_length(plan->qual) * sizeof(ExprState *));
	foreach(cell, plan->qual)
	{
		Node *qual = lfirst(cell);

		if (!bms_is_member(finisher->nquals, program->device_quals))
		{
			qual = output_mutator(qual, finisher);
			finisher->has_own_quals = true;
		}
		finisher->quals[finisher->nquals++] = ExecInitQual(list_make1(qual), &node->ps);
	}
	finisher->projection = ExecBuildProjectionInfo(
		(List *) output_mutator((Node *) plan->targetlist, finisher), finisher->context,
		node->ps.ps_ResultTupleSlot, &node->ps, node->ss_ScanTupleSlot->tts_tupleDescriptor);
	return finisher;
}

/*
 * Finishes the row in the scan slot, given the device's result row for it or
 * NULL if core must decide.  Returns NULL if a qual drops it.
 */
TupleTableSlot *
finish_row(Finisher *finisher, const uint64 *result, int *stages_done)
{
	const Program *program = finisher->program;
	TupleTableSlot *outputs = finisher->outputs;

	ResetExprContext(finisher->context);
	outputs->tts_values[0] = BoolGetDatum(result == NULL);
	for (int i = 0; result && i < program->noutputs; i++)
	{
		outputs->tts_values[FIRST_OUTPUT + i] = Int64GetDatum((int64) result[1 + i]); /* or a float's bits */
		outputs->tts_isnull[FIRST_OUTPUT + i] = (result[0] >> i) & 1;
	}

	for (int i = 0; (!result || finisher->has_own_quals) && i < finisher->nquals; i++)
	{
		*stages_done = Max(*stages_done, i + 1);
		if (!(result && bms_is_member(i, program->device_quals)) &&
			!ExecQual(finisher->quals[i], finisher->context))
			return NULL;
	}
	*stages_done = finisher->nquals + 1;
	return ExecProject(finisher->projection);
}
