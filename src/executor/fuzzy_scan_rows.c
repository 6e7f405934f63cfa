/*
 * fuzzy_scan_rows.c
 *		PostgreSQL's part of a fuzzy scan: the quals and targets around the device's distances.
 *
 * The plan keeps the expressions that a sequential scan would have.  Here each
 * distance that the device returns is replaced by
 *
 *		CASE WHEN undecided THEN the distance ELSE the device's value END
 *
 * with the record as the inner tuple, and the flag in place of its row id.
 *  For an undecided row PostgreSQL
 * therefore does just what it would have done alone, errors included.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "executor/common_exprs.h"
#include "executor/fuzzy_scan.h"

static Expr *
device_value_or(Expr *distance, int output)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = (Expr *) makeVar(INNER_VAR, ROW_ID_FIELD + 1, BOOLOID, -1, InvalidOid, 0);
	when->result = distance;
	choice->casetype = exprType((Node *) distance);
	choice->args = list_make1(when);
	choice->defresult = (Expr *) makeVar(INNER_VAR, (AttrNumber) (FIRST_OUTPUT_FIELD + output + 1),
										 choice->casetype, -1, InvalidOid, 0);
	return (Expr *) choice;
}

static Node *
output_mutator(Node *node, GpuScanState *state)
{
	if (node == NULL)
		return NULL;
	for (int i = 0; i < state->program->noutputs; i++)
		if (equal(node, state->program->outputs[i]))
			return (Node *) device_value_or((Expr *) node, i);
	if (IsA(node, Var) || IsA(node, SubPlan))
	{
		state->exprs.needs_row |= contain_var_clause(node);
		return node;
	}
	return expression_tree_mutator(node, output_mutator, state);
}

static TupleTableSlot *
make_outputs_slot(const Program *program, EState *estate)
{
	TupleDesc row_type = CreateTemplateTupleDesc(FIRST_OUTPUT_FIELD + program->noutputs);
	TupleTableSlot *slot;

	TupleDescInitEntry(row_type, ROW_ID_FIELD + 1, NULL, BOOLOID, -1, 0);
	for (int i = 0; i < program->noutputs; i++)
		TupleDescInitEntry(row_type, (AttrNumber) (FIRST_OUTPUT_FIELD + i + 1), NULL,
						   exprType((Node *) program->outputs[i]), -1, 0);
	slot = ExecStoreAllNullTuple(ExecInitExtraTupleSlot(estate, row_type, &TTSOpsVirtual));
	slot->tts_isnull[ROW_ID_FIELD] = false;
	return slot;
}

void
prepare_scan_exprs(GpuScanState *state)
{
	ScanState *node = &state->css.ss;
	const Plan *plan = node->ps.plan;
	ExprContext *context = node->ps.ps_ExprContext;
	ScanExprs *exprs = &state->exprs;
	ListCell *cell;

	context->ecxt_innertuple = exprs->outputs = make_outputs_slot(state->program, node->ps.state);
	context->ecxt_scantuple = node->ss_ScanTupleSlot;
	exprs->quals = palloc(list_length(plan->qual) * sizeof(ExprState *));
	foreach(cell, plan->qual)
	{
		bool is_own = !bms_is_member(foreach_current_index(cell), state->program->device_quals);
		Node *qual = is_own ? output_mutator(lfirst(cell), state) : lfirst(cell);

		exprs->has_own_quals |= is_own;
		exprs->quals[foreach_current_index(cell)] =
			share_in_condition(ExecInitQual(list_make1(qual), &node->ps), &node->ps);
	}
	exprs->projection = ExecBuildProjectionInfo((List *) output_mutator((Node *) plan->targetlist, state),
												context, node->ps.ps_ResultTupleSlot, &node->ps,
												node->ss_ScanTupleSlot->tts_tupleDescriptor);
	exprs->projection = share_in_projection(exprs->projection, &node->ps);
}

/* Takes a record's distances.  False if one of those is undecided, or the row itself is. */
bool
load_outputs(GpuScanState *state, const uint64 *record)
{
	TupleTableSlot *outputs = state->exprs.outputs;
	int nfields = FIRST_OUTPUT_FIELD + state->program->noutputs;
	const uint64 *words = record + engine_state_words(nfields);

	for (int field = FIRST_OUTPUT_FIELD; field < nfields; field++)
	{
		if (record_state(record, field) == ENGINE_UNDECIDED)
			return false;
		outputs->tts_values[field] = Int64GetDatum((int64) words[field]); /* or a double's bits */
		if (TupleDescAttr(outputs->tts_tupleDescriptor, field)->atttypid == FLOAT4OID)
			outputs->tts_values[field] = Float4GetDatum((float4) DatumGetFloat8(outputs->tts_values[field]));
		outputs->tts_isnull[field] = record_state(record, field) == ENGINE_NULL;
	}
	return record_state(record, ROW_ID_FIELD) == ENGINE_PRESENT;
}

/* Makes a row of the one in the scan slot.  Returns NULL if a qual drops it. */
TupleTableSlot *
make_scan_row(GpuScanState *state, bool is_decided)
{
	const ScanExprs *exprs = &state->exprs;
	ExprContext *context = state->css.ss.ps.ps_ExprContext;
	int nquals = list_length(state->css.ss.ps.plan->qual);
	int *stages_done = &state->binder->stages_done;

	ResetExprContext(context);
	state->rows_rechecked += !is_decided;
	exprs->outputs->tts_values[ROW_ID_FIELD] = BoolGetDatum(!is_decided);
	for (int i = 0; (!is_decided || exprs->has_own_quals) && i < nquals; i++)
	{
		*stages_done = Max(*stages_done, i + 1);
		if (!(is_decided && bms_is_member(i, state->program->device_quals)) &&
			!ExecQual(exprs->quals[i], context))
			return NULL;
	}
	*stages_done = nquals + 1;
	return ExecProject(exprs->projection);
}
