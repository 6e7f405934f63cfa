/*
 * plan_cost.c
 *		Predicts a device plan's time, energy and memory.
 *
 * Work is either done before the first row, or spread over the rows.  Only the
 * leftmost input of a device plan without a sort, and the operators that it flows through,
 * are of the second kind.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "planner/analyze/stock_model.h"
#include "planner/cost/estimate.h"
#include "planner/cost/trigram_estimate.h"
#include "planner/translate/inputs.h"
#include "planner/translate/column_facts.h"
#include "planner/translate/plan_cost.h"

/* In the backend's rows of a result: a field of one, and putting a row aside. */
#define FIELD_SHARE 0.5
#define SPOOL_FACTOR 10

/* Likewise opening a table for a device. */
#define TABLE_RECORDS 3000

/* The size of the matrix of a distance that the backend is left to compute. */
#define USUAL_CELLS 100

/*
 * A fuzzy join's rounds for best matches; and how much longer a row takes to lay out, and to
 * search for, than to hash.
 */
#define NEAREST_ROUNDS 4
#define LAYOUT_FACTOR 2
#define PATTERN_FACTOR 4

/* A threshold rules a pair out in this share of the time that a search for the best matches takes. */
#define THRESHOLD_SHARE 0.25

/*
 * With so many probes there is a segment index.  A probe then costs as much as so many pairs, and
 * a share of its own.
 */
#define FEWEST_INDEXED_PROBES 64
#define INDEXED_PROBE_PAIRS 2000.0
#define INDEXED_SHARE 0.02

/*
 * Beside an edit distance: testing two sets of trigrams, counting those of a match, evaluating a score, and
 * listing a row's prefix.  A best match is taken to reach some score.
 */
#define SIGNATURE_FACTOR 2
#define FOUND_PAIR_FACTOR 200
#define SCORE_SURPLUS 3
#define LISTING_FACTOR 16
#define PREFIX_EXPONENT 3.5
#define NEAREST_SCORE 0.4

/* The launches that a range and an unnesting take, in steps. */
#define RANGE_STEPS 3
#define UNNEST_STEPS 4

/* Ranking an edge's ends, and uniting their trees, takes as long as gathering so many fields. */
#define UNION_GATHERS 8

/* Beside a window's exact sum: one of floats, and one of their squares or products. */
#define REAL_SUM_FACTOR 4
#define PRODUCTS_FACTOR 12

/* A node takes so many times longer with wide numerics. */
#define WIDE_FACTOR 20

/* Starting on a string takes as long as matching so many bytes. */
#define MATCH_START_BYTES 16

/* LIKE reads a word at a time, and an automaton a byte. */
#define LIKE_SHARE 0.25

/* Threads have tables of their own for so many, and after so many doublings all rows go to the shared one. */
#define FEW_GROUPS 500.0
#define SCATTER_DOUBLINGS 5.0

/* Bytes of working memory. */
#define POSITION_BYTES 4.0
#define HASHED_ROW_BYTES 24.0
#define SORTED_ROW_BYTES 48.0
#define KEY_BYTES 8.0

/* A sort in runs holds this for each row, besides its positions, and does the work of so many sorts. */
#define SPLIT_ROW_BYTES 12.0
#define SPLIT_SORT_PASSES 2.5

/* A fuzzy join's pair counts as this share of a row, for the threads that it gets. */
#define PAIR_SIZE 0.05

typedef struct Work
{
	double backend;
	double device;
	Cost inputs; /* of the nodes that PostgreSQL executes */
} Work;

typedef struct Model
{
	const PlanBuilder *builder;
	const Compiled *compiled;
	const Hello *service;
	const Residency *residency; /* by input */
	const DeviceRates *rates;
	double speedup;
	bool is_fused; /* the operators at hand run within a grouping's kernel */

	Work before;	/* the first row */
	Work spread;	/* over the rows */
	double waiting; /* for launches, before the first row */
	DeviceCost device_cost;
	double worst_seconds;
	double build_seconds;
	double bytes;
	double split_bytes; /* those of them that splitting the work spares */
	Bitmapset *sparse_joins;
	Bitmapset *stored; /* the projections whose work has been added */
} Model;

static void
add_setup(Model *model, double seconds, double reuse, Work *work)
{
	model->device_cost.setup += seconds;
	model->device_cost.charged += seconds / reuse;
	work->backend += seconds / reuse;
}

static void
note_transfer(Model *model, TransferCost transfer, const Residency *residency)
{
	TransferCost *sum = &model->device_cost.transfer;
	double seconds = transfer.reading + transfer.loading + transfer.checking + transfer.uncopied;

	*sum = (TransferCost){sum->reading + transfer.reading,	 sum->loading + transfer.loading,
						  sum->checking + transfer.checking, sum->streaming + transfer.streaming,
						  sum->copying + transfer.copying,	 sum->uncopied + transfer.uncopied};
	if (seconds > model->worst_seconds)
		model->device_cost.worst = *residency;
	model->worst_seconds = Max(model->worst_seconds, seconds);
}

static void add_operator_work(Model *model, int index, Work *work);

/* Adds the work of operators that no grouping's kernel takes in. */
static void
add_unfused_work(Model *model, int index)
{
	bool is_fused = model->is_fused;

	model->is_fused = false;
	add_operator_work(model, index, &model->before);
	model->is_fused = is_fused;
}

static void
add_stored_work(Model *model, int input)
{
	ListCell *cell;

	foreach(cell, model->builder->spec.inputs[input].projections)
	{
		if (bms_is_member(lfirst_int(cell), model->stored))
			continue;
		model->stored = bms_add_member(model->stored, lfirst_int(cell));
		add_unfused_work(model, lfirst_int(cell));
	}
}

static bool
has_grouping(const PlanBuilder *builder)
{
	for (int i = 0; i < builder->spec.noperators; i++)
		if (builder->spec.operators[i].kind == ENGINE_OPERATOR_GROUP)
			return true;
	return false;
}

/* The rows of a sort that will be asked for, at most. */
static double
rows_wanted(const PlanBuilder *builder, int index)
{
	uint64 top = builder->spec.operators[index].sort.top;

	return index == builder->spec.noperators - 1 ? rows_returned(builder)
		   : top > 0							 ? (double) top
												 : builder->rows[index];
}

static void
add_input_work(Model *model, int input, Work *work)
{
	const InputFacts *facts = &model->builder->inputs[input];
	const Program *program = model->compiled->inputs[input];
	const Residency *residency = &model->residency[input];
	double text = text_bytes(model->builder, program);
	TransferCost transfer =
		predict_transfer(model->device_cost.device, program, facts->pages, facts->rows, text, residency);

	work->backend += list_length(facts->tables) * TABLE_RECORDS * rates.postgres.record;
	if (OidIsValid(facts->relation))
		note_transfer(model, transfer, residency);
	else if (bms_is_member(input, model->compiled->fetched))
		work->backend += facts->rows * SPOOL_FACTOR * rates.postgres.record;
	if (facts->choice)
	{
		model->before.inputs += facts->choice->best->startup_cost;
		work->inputs += facts->choice->best->total_cost - facts->choice->best->startup_cost;
	}
	add_setup(model, transfer.loading, Max(residency->reuse, 1), work);
	if (work == &model->spread && residency->loads)
	{
		double first = transfer.loading / residency->reuse * Min(RANGE_BLOCKS / facts->pages, 1);

		model->before.backend += first;
		work->backend -= first;
	}
	model->before.backend += transfer.checking;
	work->backend +=
		overlapped_seconds(transfer.reading, transfer.streaming, gpuext_batch_rows / facts->rows);
	if (work == &model->before)
		model->bytes +=
			(1 - residency->cached - residency->loadable) * facts->rows * row_bytes(program, text);
}

static double
reading_seconds(const Model *model, const Layout *layout, List *exprs)
{
	double seconds = rates.postgres.record * (1 + layout->nfields * FIELD_SHARE) +
					 layout->nfields * model->rates->gather / model->speedup;

	for (int i = 0; i < model->builder->spec.ninputs; i++)
		seconds += bms_is_member(i, layout->fetched) ? fetch_seconds(&model->builder->inputs[i]) : 0;
	return seconds + expression_seconds(exprs) +
		   list_length(find_distances(exprs, false)) *
			   (rates.postgres.distance + USUAL_CELLS * rates.postgres.cell);
}

/* The bytes of a row that patterns are matched with. */
static double
matched_bytes(const PlanBuilder *builder, const Program *program)
{
	double bytes = 0;

	for (const EngineNode *node = program->code.nodes; node < program->code.nodes + program->code.nnodes;
		 node++)
		if ((node->op == ENGINE_OP_LIKE || node->op == ENGINE_OP_MATCH) && program->nodes[node->args[0]])
			bytes += MATCH_START_BYTES + column_width(builder, program->nodes[node->args[0]]) *
											 (node->op == ENGINE_OP_LIKE ? LIKE_SHARE : 1);
	return bytes;
}

static bool
is_likely_wide(const PlanBuilder *builder, const Program *program)
{
	for (int i = 0; i < program->code.ncolumns; i++)
		if (column_may_be_wide(builder, program->columns[i]))
			return true;
	return has_wide_nodes(program, 0);
}

static double
program_seconds(const Model *model, const Program *program)
{
	double node_seconds = is_likely_wide(model->builder, program) ? model->rates->node * WIDE_FACTOR
						  : model->is_fused						  ? model->rates->fold
																  : model->rates->node;

	return (program->code.nnodes * node_seconds +
			(count_measures(program) + count_scores(program) * SCORE_SURPLUS) * model->rates->measure +
			matched_bytes(model->builder, program) * model->rates->match) /
		   model->speedup;
}

static void
add_condition_work(Model *model, int index, double rows, Work *work)
{
	const OperatorSpec *op = &model->builder->spec.operators[index];
	const Program *program = model->compiled->operators[index];
	List *on_postgres = host_quals(op, program);
	double rechecking;
	ListCell *cell;

	work->device += rows * program_seconds(model, program);
	foreach(cell, op->right_keys)
		if (column_may_be_wide(model->builder, lfirst(cell)))
			on_postgres = list_concat_copy(op->key_quals, op->quals);
	if (on_postgres == NIL)
		return;
	rechecking = rows * reading_seconds(model, &model->compiled->questions[index], on_postgres);
	work->backend += rechecking;
	model->device_cost.rechecking += program->refused ? rechecking : 0;
	model->device_cost.rechecked = program->refused ? program : model->device_cost.rechecked;
}

/* The share of building from a table's columns that one execution pays for. */
static double
building_share(const Model *model, int input)
{
	return lasting_heap_share(&model->residency[input]);
}

/* The pairs whose signatures a join by trigrams tests.  Its lists of prefixes are the shorter, the higher its
 * threshold. */
static double
trigram_pairs(const OperatorSpec *op, double probes, double pairs)
{
	double threshold = Max(highest_trigram_threshold(op->quals), op->fuzzy.nearest > 0 ? NEAREST_SCORE : 0);

	return pairs * SIGNATURE_FACTOR *
		   (probes >= FEWEST_INDEXED_PROBES ? pow(1 - threshold, PREFIX_EXPONENT) : 1);
}

static double
layout_factor(const Model *model, int index)
{
	const OperatorSpec *op = &model->builder->spec.operators[index];

	if (!op->fuzzy.enabled)
		return 1;
	return count_scores(model->compiled->operators[index]) > 0 &&
				   model->builder->rows[op->source] >= FEWEST_INDEXED_PROBES
			   ? LISTING_FACTOR
			   : LAYOUT_FACTOR;
}

/* Returns the pairs that are left to evaluate. */
static double
add_search_work(Model *model, int index, double matches, Work *work)
{
	const OperatorSpec *op = &model->builder->spec.operators[index];
	double pairs = model->builder->pairs[index];
	double probes = model->builder->rows[op->source];
	double searched = op->quals != NIL ? pairs * THRESHOLD_SHARE : pairs;

	model->waiting += (op->fuzzy.nearest > 0 ? NEAREST_ROUNDS : 1) * model->rates->rounds;
	if (count_measures(model->compiled->operators[index]) == 0)
		return pairs;
	if (count_scores(model->compiled->operators[index]) > 0)
		searched = trigram_pairs(op, probes, pairs) + matches * FOUND_PAIR_FACTOR;
	else if (op->quals != NIL && probes >= FEWEST_INDEXED_PROBES)
		searched = Min(searched, probes * INDEXED_PROBE_PAIRS + pairs * INDEXED_SHARE);
	work->device +=
		(probes * model->rates->build * PATTERN_FACTOR + searched * model->rates->search) / model->speedup;
	return Min(pairs, Max(matches, probes));
}

/* By probing, or as a sparse product where that is quicker.  A product cannot be fused with an aggregate. */
static double
pairing_seconds(Model *model, int index, double pairs)
{
	const OperatorSpec *op = &model->builder->spec.operators[index];
	const double *rows = model->builder->rows;
	double items = (rows[op->source] + pairs) / 2 / model->speedup;
	double probing = items * list_length(op->keys) * probe_seconds(model->rates, rows[op->right]);
	double multiplying =
		model->rates->product + (items + rows[op->right] / model->speedup / 2) * model->rates->multiply;

	if (op->fuzzy.enabled || !engine_join_gives_pairs(op->join))
		return probing;
	if (gpuext_join_algorithm == ENGINE_METHOD_AUTO && multiplying < probing && !has_grouping(model->builder))
		model->sparse_joins = bms_add_member(model->sparse_joins, index);
	return gpuext_join_algorithm == ENGINE_METHOD_SPARSE || bms_is_member(index, model->sparse_joins)
			   ? multiplying
			   : probing;
}

/* For each range the right side is sorted, and each left row is searched for.  No kernel takes such a join
 * in. */
static void
add_range_work(Model *model, int index, double pairs, Work *work)
{
	const OperatorSpec *op = &model->builder->spec.operators[index];
	const double *rows = model->builder->rows;
	int ranges = list_length(op->ranges);

	model->waiting += (1 + ranges) * RANGE_STEPS * model->rates->step;
	model->before.device +=
		ranges * rows[op->right] * (model->rates->sort + 2 * model->rates->gather) / model->speedup;
	work->device += (ranges * rows[op->source] * log2(rows[op->right] + 1) * model->rates->bisect +
					 pairs * Max(ranges, 1) * model->rates->pair) /
					model->speedup;
}

static void
add_join_work(Model *model, int index, Work *work)
{
	const OperatorSpec *op = &model->builder->spec.operators[index];
	const double *rows = model->builder->rows;
	double pairs = engine_join_gives_pairs(op->join) ? rows[index] : Max(rows[index], rows[op->source]);
	double built = rows[op->right];

	if (op->join == ENGINE_JOIN_RIGHT_SEMI)
		work = &model->before;
	add_operator_work(model, op->source, op->fuzzy.enabled ? &model->before : work);
	if (op->fuzzy.enabled)
		pairs = add_search_work(model, index, pairs, work);
	else if (op->quals != NIL)
		pairs = Max(pairs, model->builder->pairs[index]);
	if (op->indexed)
	{
		const OperatorSpec *right = &model->builder->spec.operators[op->right];
		int scan = right->kind == ENGINE_OPERATOR_FILTER ? right->source : op->right;
		int input = model->builder->spec.operators[scan].source;

		add_input_work(model, input, &model->before);
		if (scan != op->right)
			add_condition_work(model, op->right, pairs * rows[scan] / rows[op->right], work);
		built = rows[scan] * building_share(model, input);
		model->build_seconds +=
			rows[scan] * model->rates->build * layout_factor(model, index) / model->speedup;
		model->bytes += rows[scan] * HASHED_ROW_BYTES;
	}
	else
	{
		add_unfused_work(model, op->right);
		model->bytes += built * (HASHED_ROW_BYTES + model->builder->spec.ninputs * POSITION_BYTES);
	}
	model->before.device += built * model->rates->build * layout_factor(model, index) / model->speedup;
	if (!op->fuzzy.enabled && (op->keys == NIL || op->ranges != NIL))
		add_range_work(model, index, pairs, work);
	else
		work->device += pairing_seconds(model, index, pairs);
	add_condition_work(model, index, pairs, work);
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

/* A grouping or a top-k then holds only its own rows. */
static bool
follows_fuzzy_join(const PlanBuilder *builder, int index)
{
	const OperatorSpec *op = &builder->spec.operators[index];

	return op->fuzzy.enabled || (op->kind != ENGINE_OPERATOR_SCAN && follows_fuzzy_join(builder, op->source));
}

static void
add_sort_work(Model *model, int index, double rows)
{
	const OperatorSpec *op = &model->builder->spec.operators[index];
	double held = op->kind == ENGINE_OPERATOR_SORT && follows_fuzzy_join(model->builder, index)
					  ? Min(rows, rows_wanted(model->builder, index))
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

static void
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

static void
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

static void
add_project_work(Model *model, int index, double rows)
{
	int columns = list_length(model->builder->spec.operators[index].arguments);

	model->waiting += columns * model->rates->step;
	model->before.device += rows * columns * model->rates->gather / model->speedup;
	model->bytes += rows * (row_bytes(model->compiled->inputs[model->builder->spec.operators[index].made],
									  text_bytes(model->builder, model->compiled->operators[index])) +
							SORTED_ROW_BYTES);
}

static void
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
static double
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

static void
add_operator_work(Model *model, int index, Work *work)
{
	const OperatorSpec *op = &model->builder->spec.operators[index];

	model->waiting += model->rates->step;
	switch ((EngineOperatorKind) model->compiled->plan.operators[index].kind)
	{
		case ENGINE_OPERATOR_SCAN:
			if (model->builder->spec.inputs[op->source].kind == INPUT_STORED)
				add_stored_work(model, op->source);
			else
				add_input_work(model, op->source, work);
			break;
		case ENGINE_OPERATOR_FILTER:
			add_operator_work(model, op->source, work);
			add_condition_work(model, index, model->builder->rows[op->source], work);
			break;
		case ENGINE_OPERATOR_SEARCH:
			add_operator_work(model, op->source, work);
			work->device += model->builder->rows[op->source] *
							(model->rates->search +
							 model->rates->cell * score_cells(model->compiled->operators[index], 0)) /
							model->speedup;
			add_condition_work(model, index, model->builder->rows[index], work);
			break;
		case ENGINE_OPERATOR_JOIN:
			add_join_work(model, index, work);
			break;
		case ENGINE_OPERATOR_SORT:
			add_sort_work(model, index, add_source_work(model, index));
			break;
		case ENGINE_OPERATOR_GROUP:
			add_group_work(model, index, add_source_work(model, index));
			break;
		case ENGINE_OPERATOR_PROJECT:
			add_project_work(model, index, add_source_work(model, index));
			break;
		case ENGINE_OPERATOR_UNNEST:
			add_source_work(model, index);
			add_unnest_work(model, index);
			break;
		case ENGINE_OPERATOR_WINDOW:
			add_window_work(model, index, add_source_work(model, index));
			break;
		case ENGINE_OPERATOR_COMPONENTS:
			add_sort_work(model, index, add_source_work(model, index));
			model->before.device +=
				model->builder->rows[index] * UNION_GATHERS * model->rates->gather / model->speedup;
			break;
		case ENGINE_OPERATOR_LIMIT:
		case ENGINE_OPERATOR_RESULT:
			add_operator_work(model, op->source, work);
			break;
	}
}

static bool
is_likely_to_finish(const Model *model, Reason *reason)
{
	return model->bytes - model->split_bytes <=
			   (double) model->service->devices[model->device_cost.device].work_limit ||
		   give_reason(reason, "it is predicted to need too much memory", "Raise gpuext.work_memory.");
}

static double
largest_operator(const PlanBuilder *builder)
{
	double size = 0;

	for (int i = 0; i < builder->spec.noperators; i++)
		size = Max(size, Max(builder->rows[i],
							 builder->spec.operators[i].fuzzy.enabled ? builder->pairs[i] * PAIR_SIZE : 0));
	return size;
}

/* A CostFunction, for an array with a model for each device. */
static DeviceCost
cost_device_plan(void *arg, DeviceKind device)
{
	Model *model = (Model *) arg + device;
	const PlanBuilder *builder = model->builder;
	Throughput throughput = throughput_of(model->service, device, largest_operator(builder));
	DeviceCost *device_cost = &model->device_cost;
	double first;

	model->rates = throughput.rates;
	model->speedup = throughput.speedup;
	device_cost->device = device;
	add_operator_work(model, builder->spec.noperators - 1, &model->spread);
	for (int i = 0; i < builder->spec.ninputs; i++)
		if (builder->spec.inputs[i].param)
			add_stored_work(model, i);
	model->is_fused = false;
	model->spread.device +=
		builder->rows[builder->spec.noperators - 1] * program_seconds(model, model->compiled->projection);
	device_cost->making = builder->rows[builder->spec.noperators - 1] *
						  reading_seconds(model, &model->compiled->quick, model->compiled->quick_targets);
	first = throughput.rates->start + model->waiting + model->before.backend + model->before.device;
	device_cost->first = predict_energy(model->service, first, model->before.device * throughput.watts);
	device_cost->all = predict_energy(
		model->service, first + model->spread.backend + model->spread.device + device_cost->making,
		(model->before.device + model->spread.device) * throughput.watts);
	return *device_cost;
}

/* Fills in the spec's predictions.  False if the device is likely to decline. */
bool
predict_device_plan(PlanBuilder *builder, const Compiled *compiled, const Hello *service, double fraction,
					PlanPrediction *prediction)
{
	DevicePlanSpec *spec = &builder->spec;
	Residency *residency = palloc0(spec->ninputs * sizeof(Residency));
	Model models[DEVICE_COUNT];
	const Model *chosen;

	for (int i = 0; i < spec->ninputs; i++)
		if (OidIsValid(builder->inputs[i].relation))
			residency[i] = input_residency(builder, i, compiled->inputs[i], service);
	models[DEVICE_CPU] = models[DEVICE_CUDA] = (Model){builder, compiled, service, residency};
	prediction->device_cost = place_work(service, cost_device_plan, models, fraction,
										 builder->rewriting->explaining, &spec->estimate);
	chosen = &models[spec->estimate.device];
	prediction->inputs_startup = chosen->before.inputs;
	prediction->inputs_total = chosen->before.inputs + chosen->spread.inputs;
	spec->work_bytes = chosen->bytes;
	spec->build_seconds = chosen->build_seconds;
	for (int i = 0; i < spec->noperators; i++)
		spec->rows_made += spec->operators[i].kind != ENGINE_OPERATOR_SCAN ? builder->rows[i] : 0;
	spec->least_cpu_share = least_cpu_share(service);
	for (int device = 0; device < DEVICE_COUNT; device++)
		spec->sparse_joins[device] = models[device].sparse_joins;
	return is_likely_to_finish(chosen, &builder->reason);
}
