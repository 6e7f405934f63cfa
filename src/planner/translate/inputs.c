/*
 * inputs.c
 *		What the cache has of a device plan's tables, and which of their columns it should have.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "plan/members.h"
#include "expr/pg_trgm.h"
#include "planner/translate/inputs.h"
#include "planner/translate/column_facts.h"

/* Wider columns are left in the heap. */
#define WIDEST_SHIPPED 128

/* Fetching a row that is not in memory takes as long as scanning so many pages. */
#define FAR_FETCH_PAGES 2

/* The average bytes of text in a row. */
double
text_bytes(const PlanBuilder *builder, const Program *program)
{
	double bytes = 0;

	for (int i = 0; i < program->code.ncolumns; i++)
		bytes += engine_is_string(program->column_types[i])
					 ? trigram_bytes(program->columns[i], column_width(builder, program->columns[i]))
					 : 0;
	return bytes;
}

static const Program *
table_program(const PlanBuilder *builder, int input, int table, const Program *program)
{
	List *members = builder->spec.inputs[input].members;

	return member_program(program, members != NIL ? list_nth(members, table) : NIL);
}

Residency
input_residency(const PlanBuilder *builder, int input, const Program *program, const Hello *service)
{
	const InputFacts *facts = &builder->inputs[input];
	double bytes = facts->rows * row_bytes(program, text_bytes(builder, program));
	Residency all = {0};
	ListCell *cell;

	foreach(cell, facts->tables)
	{
		const TableFacts *table = lfirst(cell);
		Relation relation = table_open(table->relation, NoLock);
		Residency residency =
			find_residency(relation, table_program(builder, input, foreach_current_index(cell), program),
						   service, table->pages, bytes);
		double share = table->pages / facts->pages;

		table_close(relation, NoLock);
		all.cached += residency.cached * share;
		for (int device = 0; device < DEVICE_COUNT; device++)
			all.copied[device] += residency.copied[device] * share;
		all.mapped_bytes += residency.mapped_bytes;
		all.loadable += residency.loadable * share;
		all.visible += residency.visible * share;
		all.reuse = all.reuse > 0 ? Min(all.reuse, residency.reuse) : residency.reuse;
		all.discount = all.discount > 0 ? Min(all.discount, residency.discount) : residency.discount;
		all.helped += residency.helped * share;
		all.loads |= residency.loads;
		all.obstacle = all.obstacle.text ? all.obstacle : residency.obstacle;
	}
	return all;
}

void
request_inputs_prewarm(const PlanBuilder *builder, const Compiled *compiled)
{
	ListCell *cell;

	for (int input = 0; input < builder->spec.ninputs; input++)
	{
		foreach(cell, builder->inputs[input].tables)
		{
			const TableFacts *table = lfirst(cell);
			Relation relation = table_open(table->relation, NoLock);

			request_prewarm(
				relation, table_program(builder, input, foreach_current_index(cell), compiled->inputs[input]),
				table->pages, builder->spec.estimate.placement.device);
			table_close(relation, NoLock);
		}
	}
}

double
fetch_seconds(const InputFacts *input)
{
	bool is_far =
		OidIsValid(input->relation) ? input->pages > NBuffers : input->rows * input->width > work_mem * 512.0;

	return rates.postgres.fetch + is_far * FAR_FETCH_PAGES * rates.postgres.page;
}

/* The rows that the device plan will be asked for, at most. */
double
rows_returned(const PlanBuilder *builder)
{
	uint64 limit = constant_limit((Node *) builder->spec.limit, (Node *) builder->spec.offset);
	double rows = builder->rows[builder->spec.noperators - 1];

	return limit > 0 ? Min(rows, (double) limit) : rows;
}

/* Adds the attributes of an input's Vars, and the columns that they would be. */
static List *
add_shippable(const PlanBuilder *builder, int input, List *exprs, List *attributes, Program *program)
{
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) exprs, 0))
	{
		Var *var = lfirst(cell);
		Expr *column = (int) var->varno == input + 1 ? restorable_column(var) : NULL;

		if (column && column_width(builder, column) <= WIDEST_SHIPPED &&
			program_add_column(program, column) >= 0)
			attributes = list_append_unique_int(attributes, var->varattno);
	}
	return attributes;
}

/* A table's other columns are cached too, unless fetching the result's rows from the heap costs less. */
void
choose_shipped(PlanBuilder *builder, const Hello *service)
{
	DevicePlanSpec *spec = &builder->spec;
	List *returned = list_difference(pull_var_clause((Node *) spec->targets, 0), spec->toasted);
	List *rechecked = NIL;

	for (const OperatorSpec *op = spec->operators; op < spec->operators + spec->noperators; op++)
		rechecked = list_concat(rechecked, op->quals);
	for (int i = 0; i < spec->ninputs; i++)
	{
		const InputFacts *facts = &builder->inputs[i];
		Program *program;
		List *all;
		int needed;
		double packing = 0;
		Residency residency;

		if (spec->inputs[i].kind != INPUT_TABLE)
			continue;
		program = program_create();
		spec->inputs[i].shipped = add_shippable(builder, i, rechecked, NIL, program);
		needed = program->code.ncolumns;
		all = add_shippable(builder, i, returned, list_copy(spec->inputs[i].shipped), program);
		residency = input_residency(builder, i, program, service);
		for (int column = needed; column < program->code.ncolumns; column++)
			packing += packing_seconds(program, column);
		if (lasting_heap_share(&residency) * facts->rows * packing <
			rows_returned(builder) * fetch_seconds(facts))
			spec->inputs[i].shipped = all;
	}
}
