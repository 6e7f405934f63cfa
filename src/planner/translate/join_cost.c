/*
 * join_cost.c
 *		Predicts the work of a device plan's joins.
 */
#include "postgres.h"

#include <math.h>

#include "planner/cost/estimate.h"
#include "planner/cost/trigram_estimate.h"
#include "planner/translate/plan_model.h"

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

static bool
has_grouping(const PlanBuilder *builder)
{
	for (int i = 0; i < builder->spec.noperators; i++)
		if (builder->spec.operators[i].kind == ENGINE_OPERATOR_GROUP)
			return true;
	return false;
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

void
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

		/*
		 * A few keys, such as the days of a month, may have most of the rows that refer to their table.  The
		 * later operators then take those rows too.
		 */
		if (!op->fuzzy.enabled && op->fuzzy.fanout > 1)
			model->device_cost.doubt += rows[op->source] * op->fuzzy.fanout *
										(model->builder->spec.noperators - index) *
										(model->rates->probe + 2 * model->rates->gather);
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
