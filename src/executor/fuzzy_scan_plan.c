/*
 * fuzzy_scan_plan.c
 *		The device plan of a fuzzy scan: a scan, an ordered search and a result.
 *
 * One program has the conditions, the keys and the distances that are returned, and its columns
 * are the input's.  The search must see all of it, to keep the rows for which any part may raise.
 */
#include "postgres.h"

#include "cache/visibility.h"
#include "executor/fuzzy_scan.h"

enum
{
	SCAN_OPERATOR,
	SEARCH_OPERATOR,
	RESULT_OPERATOR,
	OPERATOR_COUNT
};

static Compiled *
compile_search(Program *program)
{
	Compiled *compiled = palloc0(sizeof(Compiled));
	EngineInput *input = palloc(sizeof(EngineInput));
	EngineOperator *operators = palloc(OPERATOR_COUNT * sizeof(EngineOperator));
	EngineProgram code = program->code;
	EngineRecord record = {0};

	code.columns = palloc(code.ncolumns * sizeof(EngineField));
	for (int i = 0; i < code.ncolumns; i++)
		code.columns[i] = (EngineField){0, i};
	append_field(&record, (EngineField){0, ENGINE_ROW_ID});
	for (int i = 0; i < program->noutputs; i++)
		append_field(&record, (EngineField){ENGINE_COMPUTED, program->output_nodes[i]});

	*input = (EngineInput){
		.column_types = program->column_types, .ncolumns = code.ncolumns, .kind = ENGINE_INPUT_SUPPLIED};
	operators[SCAN_OPERATOR] = (EngineOperator){.kind = ENGINE_OPERATOR_SCAN, .source = ENGINE_NONE};
	operators[SEARCH_OPERATOR] = (EngineOperator){.kind = ENGINE_OPERATOR_SEARCH,
												  .source = SCAN_OPERATOR,
												  .program = code,
												  .order = {program->keys, program->nkeys},
												  .search.is_ordered = true};
	operators[RESULT_OPERATOR] =
		(EngineOperator){.kind = ENGINE_OPERATOR_RESULT,
						 .source = SEARCH_OPERATOR,
						 .program = program->noutputs > 0 ? code : (EngineProgram){0},
						 .record = record};
	compiled->plan =
		(EnginePlan){.inputs = input, .operators = operators, .ninputs = 1, .noperators = OPERATOR_COUNT};
	compiled->result.nfields = record.nfields;
	return compiled;
}

/* The scan has its program and its binder. */
Run *
make_search_run(GpuScanState *state, bool is_rescanned)
{
	Relation relation = state->css.ss.ss_currentRelation;
	DevicePlanSpec *spec = palloc(sizeof(DevicePlanSpec));
	PlanInput *source;
	Run *run;

	*spec = (DevicePlanSpec){.estimate = state->plan.estimate,
							 .hides_rows = state->plan.hides_rows,
							 .ninputs = 1,
							 .noperators = RESULT_OPERATOR,
							 .operators = palloc0(RESULT_OPERATOR * sizeof(OperatorSpec))};
	run = run_create(spec, compile_search(state->program), state->css.ss.ps.state);
	run->result_binder = state->binder;
	run->keeps_input = is_rescanned && relation_is_versioned(relation, &(Reason){0});

	source = run->inputs[0] =
		input_of_tables(list_make1(relation), NIL, state->program, run->channel, run->estate);
	source->is_ordered = true;
	source->tables->fetcher->is_uncounted = state->plan.hides_rows;
	source->tables->upload->is_whole = state->program->nkeys > 0;
	return run;
}
