/*
 * breaker_cost.c
 *		Predicts the work of the operators that take all their rows first: sorts, groupings, windows and
 * others.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"

#include "expr/columns.h"
#include "planner/translate/column_facts.h"
#include "planner/translate/inputs.h"
#include "planner/translate/plan_model.h"

/* Beside a window's exact sum: one of floats, and one of their squares or products. */
#define REAL_SUM_FACTOR 4
#define PRODUCTS_FACTOR 12

/* Threads have tables of their own for so many, and after so many doublings all rows go to the shared one. */
#define FEW_GROUPS 500.0
#define SCATTER_DOUBLINGS 5.0

/* A sort in runs holds this for each row, besides its positions, and does the work of so many sorts. */
#define SPLIT_ROW_BYTES 12.0
#define SPLIT_SORT_PASSES 2.5

/* The rows of a sort that will be asked for, at most. */
static double
rows_wanted(const PlanBuilder *builder, int index)
{
	uint64 top = builder->spec.operators[index].sort.top;

	return index == builder->spec.noperators - 1 ? rows_returned(builder)
		   : top > 0							 ? (double) top
												 : builder->rows[index];
}

/* PostgreSQL compares the distinct strings. */
static void
add_collation_work(Model *model, const Expr *key, bool is_first, double rows, double wanted)
{
	int input = only_varno(key) - 1;
	bool is_bounded = wanted < rows;
	double distinct = column_distinct(model->builder, key, is_bounded && !is_first ? wanted : rows);
	double comparisons = is_bounded && is_first ? 1 : log2(Max(distinct, 2));
	double seconds = distinct * (SPOOL_FACTOR * rates.postgres.record + comparisons * rates.postgres.collate);
	const Residency *residency = &model->residency[input];
	bool is_kept = !is_bounded && residency->cached + residency->loadable >= 1 &&
				   rows * 2 >= model->builder->inputs[input].rows;

	if (is_kept)
		add_setup(model, seconds, EXPECTED_REUSE, &model->before);
	else
		model->before.backend += seconds;
}

static bool
follows_fuzzy_join(const PlanBuilder *builder, int index)
{
	const OperatorSpec *op = &builder->spec.operators[index];

	return op->fuzzy.enabled || (op->kind != ENGINE_OPERATOR_SCAN && follows_fuzzy_join(builder, op->source));
}

/* Such an operator holds only a wave's rows, which the service fits to its memory. */
static bool
takes_waves(const PlanBuilder *builder, int index)
{
	const OperatorSpec *op = &builder->spec.operators[index];

	return op->kind == ENGINE_OPERATOR_SCAN ? builder->inputs[op->source].is_in_waves
											: takes_waves(builder, op->source);
}

void
add_sort_work(Model *model, int index, double rows)
{
	const OperatorSpec *op = &model->builder->spec.operators[index];
	double held = takes_waves(model->builder, index) ? 0
				  : op->kind == ENGINE_OPERATOR_SORT ? Min(rows, rows_wanted(model->builder, index))
													 : rows;
	double position_bytes = 2 * model->builder->spec.ninputs * POSITION_BYTES;
	double bytes = held * (SORTED_ROW_BYTES + list_length(op->keys) * KEY_BYTES + position_bytes);
	double passes = 1;
	ListCell *cell;

	model->bytes += bytes;
	if (bytes > (double) model->service->devices[model->device_cost.device].work_room &&
		op->sort.per_group == 0 && (op->kind == ENGINE_OPERATOR_SORT || op->group_keys > 0))
	{
		model->split_bytes += bytes - held * (SPLIT_ROW_BYTES + position_bytes);
		passes = SPLIT_SORT_PASSES;
	}

	/* Without keys, it sorts twice for each input. */
	if (op->kind == ENGINE_OPERATOR_SORT && op->keys == NIL)
		model->before.device += 2 * model->builder->spec.ninputs * rows * model->rates->sort / model->speedup;
	foreach(cell, op->keys)
	{
		int key = foreach_current_index(cell);
		EngineType type = device_type(exprType(lfirst(cell)))->storage;
		bool is_string =
			engine_is_string(type) ||
			(type == ENGINE_NUMERIC && is_likely_wide(model->builder, model->compiled->operators[index]));
		double sorted = key == 0 || op->kind == ENGINE_OPERATOR_GROUP
							? rows
							: Min(rows, rows_wanted(model->builder, index) * 8);

		model->waiting += (1 + is_string) * 2 * model->rates->step;
		model->before.device +=
			passes * sorted * (model->rates->sort + is_string * model->rates->string) / model->speedup;
		if (key_order(op, key).collation)
			add_collation_work(model, lfirst(cell), key == 0, rows,
							   op->kind == ENGINE_OPERATOR_SORT ? rows_wanted(model->builder, index) : rows);
	}
}

/* An aggregate sorts the rows by a key of its own. */
static void
add_ranking_work(Model *model, const Expr *key, Oid collation, double rows)
{
	bool is_string = engine_is_string(device_type(exprType((Node *) key))->storage);

	model->waiting += 2 * model->rates->step;
	model->before.device +=
		rows * (2 * model->rates->sort + is_string * model->rates->string) / model->speedup;
	if (OidIsValid(collation))
		add_collation_work(model, key, true, rows, rows);
}

static double
frame_factor(EngineAggregateKind kind, const Node *argument)
{
	return kind == ENGINE_AGGREGATE_SQUARES || kind == ENGINE_AGGREGATE_PRODUCTS ? PRODUCTS_FACTOR
		   : kind == ENGINE_AGGREGATE_SUM && device_type(exprType(argument))->family == FAMILY_FLOAT
			   ? REAL_SUM_FACTOR
			   : 1;
}

void
add_window_work(Model *model, int index, double rows)
{
	const OperatorSpec *op = &model->builder->spec.operators[index];
	int searches = op->frame.mode == ENGINE_BY_RANGE
					   ? engine_has_offset(op->frame.start) + engine_has_offset(op->frame.end)
					   : 0;
	double row_seconds =
		list_length(op->keys) * model->rates->gather + searches * log2(rows + 1) * model->rates->bisect;
	ListCell *cell;

	foreach(cell, op->arguments)
	{
		const EngineAggregate *call = &op->group.aggregates[foreach_current_index(cell)];

		row_seconds += frame_factor(call->kind, lfirst(cell)) * model->rates->frame;
		if (engine_aggregate_is(call->kind, ENGINE_EXTREME))
			add_ranking_work(model, lfirst(cell), call->collation, rows);
	}
	model->waiting += (2 + 2 * list_length(op->arguments)) * model->rates->step;
	model->before.device += rows * row_seconds / model->speedup;
	model->bytes += rows * (row_bytes(model->compiled->inputs[op->made],
									  text_bytes(model->builder, model->compiled->operators[index])) +
							(op->group_keys > 0 ? POSITION_BYTES : 2 * SORTED_ROW_BYTES));
}

static bool
is_hashed(const Model *model, int index)
{
	return model->builder->spec.operators[index].kind == ENGINE_OPERATOR_GROUP &&
		   engine_may_hash(&model->compiled->plan, &model->compiled->plan.operators[index]) &&
		   !is_likely_wide(model->builder, model->compiled->operators[index]);
}

void
add_group_work(Model *model, int index, double rows)
{
	const OperatorSpec *op = &model->builder->spec.operators[index];
	double groups = model->builder->rows[index];

	if (is_hashed(model, index))
	{
		double scattered = Min(log2(Max(groups / FEW_GROUPS, 1)) / SCATTER_DOUBLINGS, 1);

		model->before.device += rows *
								((list_length(op->keys) + list_length(op->arguments)) * model->rates->fold +
								 scattered * model->rates->scatter) /
								model->speedup;
		model->before.device += groups * (list_length(op->keys) + list_length(op->arguments)) *
								model->rates->gather / model->speedup;

		/* The distinct values of an argument have a table of their own. */
		for (int i = 0; i < op->group.naggregates; i++)
			if (op->group.aggregates[i].kind == ENGINE_AGGREGATE_COUNT_DISTINCT)
				model->before.device += rows * (model->rates->fold + model->rates->scatter) / model->speedup;
		if (op->group.sorted)
			add_sort_work(model, index, groups);
		return;
	}
	add_sort_work(model, index, rows);
	for (int i = 0; i < op->group.nkeys; i++)
		add_ranking_work(model, list_nth(op->operands, op->group.keys[i].node), op->group.keys[i].collation,
						 rows);
	for (int i = 0; i < list_length(op->arguments); i++)
	{
		EngineAggregateKind kind = op->group.aggregates[i].kind;
		double row_seconds = model->rates->gather * 2 / model->speedup + model->rates->reduce;

		if (kind == ENGINE_AGGREGATE_COUNT_DISTINCT || op->group.aggregates[i].is_distinct)
			row_seconds += (2 * model->rates->sort + model->rates->string) / model->speedup;
		if (kind == ENGINE_AGGREGATE_PRODUCTS)
			row_seconds += PRODUCTS_FACTOR * model->rates->frame / model->speedup;
		if (kind == ENGINE_AGGREGATE_SUM_LOW)
			continue;
		model->waiting += model->rates->step;
		model->before.device += rows * row_seconds;
	}
}

void
add_project_work(Model *model, int index, double rows)
{
	int columns = list_length(model->builder->spec.operators[index].arguments);

	model->waiting += columns * model->rates->step;
	model->before.device += rows * columns * model->rates->gather / model->speedup;
	model->bytes += rows * (row_bytes(model->compiled->inputs[model->builder->spec.operators[index].made],
									  text_bytes(model->builder, model->compiled->operators[index])) +
							SORTED_ROW_BYTES);
}

void
add_unnest_work(Model *model, int index)
{
	const PlanBuilder *builder = model->builder;
	double text = builder->rows[builder->spec.operators[index].source] *
				  text_bytes(builder, model->compiled->operators[index]);

	model->waiting += UNNEST_STEPS * model->rates->step;
	model->before.device +=
		(2 * text * model->rates->match + UNNEST_STEPS * builder->rows[index] * model->rates->gather) /
		model->speedup;
	model->bytes +=
		2 * text + builder->rows[index] * (SORTED_ROW_BYTES + builder->spec.ninputs * POSITION_BYTES);
}

/* Adds the work of a breaker's source and program, and returns its rows. */
double
add_source_work(Model *model, int index)
{
	int source = model->builder->spec.operators[index].source;
	bool was_fused = model->is_fused;

	model->is_fused = is_hashed(model, index) && !follows_fuzzy_join(model->builder, index);
	add_operator_work(model, source, &model->before);
	model->before.device +=
		model->builder->rows[source] * program_seconds(model, model->compiled->operators[index]);
	model->is_fused = was_fused;
	return model->builder->rows[source];
}
