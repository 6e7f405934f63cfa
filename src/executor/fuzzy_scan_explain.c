/*
 * fuzzy_scan_explain.c
 *		A fuzzy scan's lines in EXPLAIN.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"

#include "executor/explain.h"
#include "executor/fuzzy_scan.h"

static char *
deparse(const void *expr, List *context, const ExplainState *es)
{
	return deparse_expression((Node *) expr, context, es->verbose, false);
}

static void
explain_work(const GpuScanState *state, List *ancestors, ExplainState *es)
{
	const Program *program = state->program;
	Plan *plan = state->css.ss.ps.plan;
	List *context = set_deparse_context_plan(es->deparse_cxt, plan, ancestors);
	List *quals = NIL;
	List *outputs = NIL;
	List *keys = NIL;

	for (int i = -1; (i = bms_next_member(program->device_quals, i)) >= 0;)
		quals = lappend(quals, list_nth(plan->qual, i));
	for (int i = 0; i < program->noutputs; i++)
		outputs = lappend(outputs, deparse(program->outputs[i], context, es));
	for (int i = 0; i < program->nkeys; i++)
		keys = lappend(keys, describe_key(list_nth(state->plan.keys, i), context, es->verbose));

	if (quals != NIL)
		ExplainPropertyText("Device Filter", deparse(make_ands_explicit(quals), context, es), es);
	if (outputs != NIL)
		ExplainPropertyList("Device Output", outputs, es);
	if (keys != NIL)
		ExplainPropertyList("Device Top-K Key", keys, es);
}

static void
explain_counts(const GpuScanState *state, ExplainState *es)
{
	const RunTotals *totals = &state->run->totals;
	const InputCounters *input = totals->counters.inputs;

	ExplainPropertyUInteger("Rows Cached", NULL, input->rows_cached, es);
	ExplainPropertyUInteger("Rows Streamed", NULL, state->table->upload->totals.rows_streamed, es);
	explain_mapped_rows(input->rows_mapped, es);
	if (state->rows_rechecked > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Rows Left to Core", NULL, state->rows_rechecked, es);
	ExplainPropertyUInteger("Bytes to Device", NULL, input->bytes_to_device, es);
	ExplainPropertyUInteger("Bytes from Device", NULL, totals->bytes_from_device, es);
}

/* A device works on hidden rows too, so each of its counts can depend on their values. */
static void
explain_run(const GpuScanState *state, ExplainState *es)
{
	uint64 device_ns = state->run->totals.device_ns + state->table->upload->totals.device_ns;

	if (!state->plan.hides_rows)
		explain_counts(state, es);
	if (es->timing)
		ExplainPropertyFloat("Device Time", "ms", (double) device_ns / 1e6, 3, es);
	if (state->fallback)
		ExplainPropertyText("Fallback", state->fallback, es);
}

/* Under ANALYZE, where the scan really ran. */
static const char *
device_used(const GpuScanState *state, const ExplainState *es)
{
	if (!es->analyze || !state->run)
		return device_name(state->plan.estimate.device);
	if (state->run->totals.has_replies)
		return device_name(state->run->destination.device);
	return state->rows_rechecked > 0 || state->fallback ? "none" : device_name(state->plan.estimate.device);
}

void
gpuscan_explain(CustomScanState *node, List *ancestors, ExplainState *es)
{
	const GpuScanState *state = (GpuScanState *) node;

	ExplainPropertyText("Device", device_used(state, es), es);
	explain_work(state, ancestors, es);
	node_estimate_explain(&state->plan.estimate, es);
	if (es->analyze && state->run)
		explain_run(state, es);
	explain_cache(node->ss.ss_currentRelation, state->program, state->run ? state->table->upload : NULL, es);
}
