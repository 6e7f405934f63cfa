/*
 * chain_inputs.c
 *		What the cache has of a pipeline's tables, and which of their columns it should have.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "pipeline/members.h"
#include "planner/translate/chain_inputs.h"
#include "planner/translate/column_facts.h"

/* Wider columns are left in the heap. */
#define WIDEST_SHIPPED 128

/* Fetching a row that is not in memory takes as long as scanning so many pages. */
#define FAR_FETCH_PAGES 2

/* The average bytes of text in a row. */
double
text_bytes(const Chain *chain, const Program *program)
{
	double bytes = 0;

	for (int i = 0; i < program->code.ncolumns; i++)
		bytes += engine_is_string(program->column_types[i]) ? column_width(chain, program->columns[i]) : 0;
	return bytes;
}

static const Program *
table_program(const Chain *chain, int input, int table, const Program *program)
{
	List *members = chain->spec.inputs[input].members;

	return member_program(program, members != NIL ? list_nth(members, table) : NIL);
}

Residency
input_residency(const Chain *chain, int input, const Program *program, const Hello *service)
{
	const InputFacts *facts = &chain->inputs[input];
	double bytes = facts->rows * row_bytes(program, text_bytes(chain, program));
	Residency all = {0};
	ListCell *cell;

	foreach(cell, facts->tables)
	{
		const TableFacts *table = lfirst(cell);
		Relation relation = table_open(table->relation, NoLock);
		Residency residency =
			find_residency(relation, table_program(chain, input, foreach_current_index(cell), program),
						   service, table->pages, bytes);
		double share = table->pages / facts->pages;

		table_close(relation, NoLock);
		all.cached += residency.cached * share;
		for (int device = 0; device < DEVICE_COUNT; device++)
			all.copied[device] += residency.copied[device] * share;
		all.loadable += residency.loadable * share;
		all.visible += residency.visible * share;
		all.loads |= residency.loads;
		all.obstacle = all.obstacle.text ? all.obstacle : residency.obstacle;
	}
	return all;
}

void
wish_for_inputs(const Chain *chain, const Compiled *compiled)
{
	ListCell *cell;

	for (int input = 0; input < chain->spec.ninputs; input++)
	{
		foreach(cell, chain->inputs[input].tables)
		{
			const TableFacts *table = lfirst(cell);
			Relation relation = table_open(table->relation, NoLock);

			wish_for_program(
				relation, table_program(chain, input, foreach_current_index(cell), compiled->inputs[input]),
				table->pages, chain->spec.outlook.placement.device);
			table_close(relation, NoLock);
		}
	}
}

double
fetch_seconds(const InputFacts *input)
{
	bool is_far =
		OidIsValid(input->relation) ? input->pages > NBuffers : input->rows * input->width > work_mem * 512.0;

	return rates.core.fetch + is_far * FAR_FETCH_PAGES * rates.core.page;
}

/* The rows that the pipeline will be asked for, at most. */
double
rows_returned(const Chain *chain)
{
	uint64 limit = constant_limit((Node *) chain->spec.limit, (Node *) chain->spec.offset);
	double rows = chain->rows[chain->spec.nsteps - 1];

	return limit > 0 ? Min(rows, (double) limit) : rows;
}

/* Adds the attributes of an input's Vars, and the columns that they would be. */
static List *
add_shippable(const Chain *chain, int input, List *exprs, List *attributes, Program *program)
{
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) exprs, 0))
	{
		Var *var = lfirst(cell);
		Expr *column = (int) var->varno == input + 1 ? as_device_value((Expr *) var) : NULL;

		if (column && column_width(chain, column) <= WIDEST_SHIPPED &&
			program_add_column(program, column) >= 0)
			attributes = list_append_unique_int(attributes, var->varattno);
	}
	return attributes;
}

/* A table's other columns are cached too, unless fetching the result's rows from the heap costs less. */
void
choose_shipped(Chain *chain, const Hello *service)
{
	PipelineSpec *spec = &chain->spec;
	List *judged = NIL;

	for (const StepSpec *step = spec->steps; step < spec->steps + spec->nsteps; step++)
		judged = list_concat(judged, step->quals);
	for (int i = 0; i < spec->ninputs; i++)
	{
		const InputFacts *facts = &chain->inputs[i];
		Program *program;
		List *all;
		int needed;
		double packing = 0;
		Residency residency;

		if (spec->inputs[i].kind != INPUT_TABLE)
			continue;
		program = program_create();
		spec->inputs[i].shipped = add_shippable(chain, i, judged, NIL, program);
		needed = program->code.ncolumns;
		all = add_shippable(chain, i, spec->targets, list_copy(spec->inputs[i].shipped), program);
		residency = input_residency(chain, i, program, service);
		for (int column = needed; column < program->code.ncolumns; column++)
			packing += packing_seconds(program, column);
		if (lasting_heap_share(&residency) * facts->rows * packing <
			rows_returned(chain) * fetch_seconds(facts))
			spec->inputs[i].shipped = all;
	}
}
