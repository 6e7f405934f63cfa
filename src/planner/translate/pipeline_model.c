/*
 * pipeline_model.c
 *		Predicts a pipeline's time, energy and memory.
 *
 * Work is either done before the first row, or spread over the rows.  Only the
 * leftmost input of a pipeline without a sort, and the steps that it flows through,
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
#include "planner/translate/chain_inputs.h"
#include "planner/translate/column_facts.h"
#include "planner/translate/pipeline_model.h"

/* In the backend's rows of a result: a field of one, and putting a row aside. */
#define FIELD_SHARE 0.5
#define SPOOL_FACTOR 10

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

/* A join's table of so few rows stays in a device's caches, and costs this share to probe. */
#define NEAR_ROWS 200000.0
#define NEAR_PROBE_SHARE 0.3

/* A device's hash table holds about so many groups. */
#define MOST_HASHED_GROUPS 250000.0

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
	Cost inputs; /* of the nodes that core executes */
} Work;

typedef struct Model
{
	const Chain *chain;
	const Compiled *compiled;
	const Hello *service;
	const Residency *residency; /* by input */
	const DeviceRates *rates;
	double speedup;
	bool is_fused; /* the steps at hand run within a grouping's kernel */

	Work before;	/* the first row */
	Work spread;	/* over the rows */
	double waiting; /* for launches, before the first row */
	Forecast forecast;
	double worst_seconds;
	double bytes;
	double split_bytes; /* those of them that splitting the work spares */
	Bitmapset *sparse_joins;
	Bitmapset *stored; /* the projections whose work has been added */
} Model;

static void
add_setup(Model *model, double seconds, Work *work)
{
	model->forecast.setup += seconds;
	model->forecast.charged += seconds / EXPECTED_REUSE;
	work->backend += seconds / EXPECTED_REUSE;
}

static void
note_intake(Model *model, Intake intake, const Residency *residency)
{
	Intake *sum = &model->forecast.intake;
	double seconds = intake.reading + intake.loading + intake.checking + intake.uncopied;

	*sum = (Intake){sum->reading + intake.reading,	 sum->loading + intake.loading,
					sum->checking + intake.checking, sum->streaming + intake.streaming,
					sum->copying + intake.copying,	 sum->uncopied + intake.uncopied};
	if (seconds > model->worst_seconds)
		model->forecast.worst = *residency;
	model->worst_seconds = Max(model->worst_seconds, seconds);
}

static void add_step_work(Model *model, int index, Work *work);

/* Adds the work of steps that no grouping's kernel takes in. */
static void
add_unfused_work(Model *model, int index)
{
	bool is_fused = model->is_fused;

	model->is_fused = false;
	add_step_work(model, index, &model->before);
	model->is_fused = is_fused;
}

static void
add_stored_work(Model *model, int input)
{
	ListCell *cell;

	foreach(cell, model->chain->spec.inputs[input].projections)
	{
		if (bms_is_member(lfirst_int(cell), model->stored))
			continue;
		model->stored = bms_add_member(model->stored, lfirst_int(cell));
		add_unfused_work(model, lfirst_int(cell));
	}
}

static bool
has_grouping(const Chain *chain)
{
	for (int i = 0; i < chain->spec.nsteps; i++)
		if (chain->spec.steps[i].kind == ENGINE_OPERATOR_GROUP)
			return true;
	return false;
}

/* The rows of a sort that will be asked for, at most. */
static double
rows_wanted(const Chain *chain, int index)
{
	uint64 top = chain->spec.steps[index].sort.top;

	return index == chain->spec.nsteps - 1 ? rows_returned(chain)
		   : top > 0					   ? (double) top
										   : chain->rows[index];
}

static void
add_input_work(Model *model, int input, Work *work)
{
	const InputFacts *facts = &model->chain->inputs[input];
	const Program *program = model->compiled->inputs[input];
	const Residency *residency = &model->residency[input];
	double text = text_bytes(model->chain, program);
	Intake intake =
		predict_intake(model->forecast.device, program, facts->pages, facts->rows, text, residency);

	if (OidIsValid(facts->relation))
		note_intake(model, intake, residency);
	else if (bms_is_member(input, model->compiled->fetched))
		work->backend += facts->rows * SPOOL_FACTOR * rates.core.record;
	if (facts->choice)
	{
		model->before.inputs += facts->choice->best->startup_cost;
		work->inputs += facts->choice->best->total_cost - facts->choice->best->startup_cost;
	}
	add_setup(model, intake.loading, work);
	if (work == &model->spread && residency->loads)
	{
		double first = intake.loading / EXPECTED_REUSE * Min(RANGE_BLOCKS / facts->pages, 1);

		model->before.backend += first;
		work->backend -= first;
	}
	model->before.backend += intake.checking;
	work->backend += overlapped_seconds(intake.reading, intake.streaming, gpuext_batch_rows / facts->rows);
	if (work == &model->before)
		model->bytes +=
			(1 - residency->cached - residency->loadable) * facts->rows * row_bytes(program, text);
}

static double
reading_seconds(const Model *model, const Layout *layout, List *exprs)
{
	double seconds = rates.core.record * (1 + layout->nfields * FIELD_SHARE) +
					 layout->nfields * model->rates->gather / model->speedup;

	for (int i = 0; i < model->chain->spec.ninputs; i++)
		seconds += bms_is_member(i, layout->fetched) ? fetch_seconds(&model->chain->inputs[i]) : 0;
	return seconds + expression_seconds(exprs) +
		   list_length(find_distances(exprs, false)) * (rates.core.distance + USUAL_CELLS * rates.core.cell);
}

static double
program_seconds(const Model *model, const Program *program)
{
	return (program->code.nnodes * (model->is_fused ? model->rates->fold : model->rates->node) +
			count_measures(program) * model->rates->measure) /
		   model->speedup;
}

static void
add_condition_work(Model *model, int index, double rows, Work *work)
{
	const StepSpec *step = &model->chain->spec.steps[index];
	const Program *program = model->compiled->steps[index];
	List *on_core = host_quals(step, program);
	double judging;
	ListCell *cell;

	work->device += rows * program_seconds(model, program);
	foreach(cell, step->right_keys)
		if (column_may_be_undecided(model->chain, lfirst(cell)))
			on_core = list_concat_copy(step->key_quals, step->quals);
	if (on_core == NIL)
		return;
	judging = rows * reading_seconds(model, &model->compiled->questions[index], on_core);
	work->backend += judging;
	model->forecast.judging += program->refused ? judging : 0;
	model->forecast.judged = program->refused ? program : model->forecast.judged;
}

/* The share of building from a table's columns that one execution pays for. */
static double
building_share(const Model *model, int input)
{
	return lasting_heap_share(&model->residency[input]);
}

/* Returns the pairs that are left to evaluate. */
static double
add_search_work(Model *model, int index, double matches, Work *work)
{
	const StepSpec *step = &model->chain->spec.steps[index];
	double pairs = model->chain->pairs[index];
	double probes = model->chain->rows[step->source];
	double searched = step->quals != NIL ? pairs * THRESHOLD_SHARE : pairs;

	model->waiting += (step->fuzzy.nearest > 0 ? NEAREST_ROUNDS : 1) * model->rates->rounds;
	if (count_measures(model->compiled->steps[index]) == 0)
		return pairs;
	if (step->quals != NIL && probes >= FEWEST_INDEXED_PROBES)
		searched = Min(searched, probes * INDEXED_PROBE_PAIRS + pairs * INDEXED_SHARE);
	work->device +=
		(probes * model->rates->build * PATTERN_FACTOR + searched * model->rates->search) / model->speedup;
	return Min(pairs, Max(matches, probes));
}

/* By probing, or as a sparse product where that is quicker.  A product cannot be fused with an aggregate. */
static double
pairing_seconds(Model *model, int index, double pairs)
{
	const StepSpec *step = &model->chain->spec.steps[index];
	const double *rows = model->chain->rows;
	double items = (rows[step->source] + pairs) / 2 / model->speedup;
	double probing = items * list_length(step->keys) * model->rates->probe *
					 (rows[step->right] <= NEAR_ROWS ? NEAR_PROBE_SHARE : 1);
	double multiplying =
		model->rates->product + (items + rows[step->right] / model->speedup / 2) * model->rates->multiply;

	if (step->fuzzy.enabled || !engine_join_gives_pairs(step->join))
		return probing;
	if (gpuext_join_algorithm == ENGINE_METHOD_AUTO && multiplying < probing && !has_grouping(model->chain))
		model->sparse_joins = bms_add_member(model->sparse_joins, index);
	return gpuext_join_algorithm == ENGINE_METHOD_SPARSE || bms_is_member(index, model->sparse_joins)
			   ? multiplying
			   : probing;
}

static void
add_join_work(Model *model, int index, Work *work)
{
	const StepSpec *step = &model->chain->spec.steps[index];
	const double *rows = model->chain->rows;
	double pairs = engine_join_gives_pairs(step->join) ? rows[index] : Max(rows[index], rows[step->source]);
	double built = rows[step->right];

	if (step->join == ENGINE_JOIN_RIGHT_SEMI)
		work = &model->before;
	add_step_work(model, step->source, step->fuzzy.enabled ? &model->before : work);
	if (step->fuzzy.enabled)
		pairs = add_search_work(model, index, pairs, work);
	if (step->indexed)
	{
		const StepSpec *right = &model->chain->spec.steps[step->right];
		int scan = right->kind == ENGINE_OPERATOR_FILTER ? right->source : step->right;
		int input = model->chain->spec.steps[scan].source;

		add_input_work(model, input, &model->before);
		if (scan != step->right)
			add_condition_work(model, step->right, pairs * rows[scan] / rows[step->right], work);
		built = rows[scan] * building_share(model, input);
		model->bytes += rows[scan] * HASHED_ROW_BYTES;
	}
	else
	{
		add_unfused_work(model, step->right);
		model->bytes += built * (HASHED_ROW_BYTES + model->chain->spec.ninputs * POSITION_BYTES);
	}
	model->before.device +=
		built * model->rates->build * (step->fuzzy.enabled ? LAYOUT_FACTOR : 1) / model->speedup;
	work->device += pairing_seconds(model, index, pairs);
	add_condition_work(model, index, pairs, work);
}

/* Core compares the distinct strings. */
static void
add_collation_work(Model *model, const Expr *key, bool is_first, double rows, double wanted)
{
	int input = only_varno(key) - 1;
	bool is_bounded = wanted < rows;
	double distinct = column_distinct(model->chain, key, is_bounded && !is_first ? wanted : rows);
	double comparisons = is_bounded && is_first ? 1 : log2(Max(distinct, 2));
	double seconds = distinct * (SPOOL_FACTOR * rates.core.record + comparisons * rates.core.collate);
	const Residency *residency = &model->residency[input];
	bool is_kept = !is_bounded && residency->cached + residency->loadable >= 1 &&
				   rows * 2 >= model->chain->inputs[input].rows;

	if (is_kept)
		add_setup(model, seconds, &model->before);
	else
		model->before.backend += seconds;
}

/* A grouping or a top-k then holds only its own rows. */
static bool
follows_fuzzy_join(const Chain *chain, int index)
{
	const StepSpec *step = &chain->spec.steps[index];

	return step->fuzzy.enabled ||
		   (step->kind != ENGINE_OPERATOR_SCAN && follows_fuzzy_join(chain, step->source));
}

static void
add_sort_work(Model *model, int index, double rows)
{
	const StepSpec *step = &model->chain->spec.steps[index];
	double held = step->kind == ENGINE_OPERATOR_SORT && follows_fuzzy_join(model->chain, index)
					  ? Min(rows, rows_wanted(model->chain, index))
					  : rows;
	double position_bytes = 2 * model->chain->spec.ninputs * POSITION_BYTES;
	double bytes = held * (SORTED_ROW_BYTES + list_length(step->keys) * KEY_BYTES + position_bytes);
	double passes = 1;
	ListCell *cell;

	model->bytes += bytes;
	if (bytes > (double) model->service->devices[model->forecast.device].work_room &&
		step->sort.per_group == 0 && (step->kind == ENGINE_OPERATOR_SORT || step->group_keys > 0))
	{
		model->split_bytes += bytes - held * (SPLIT_ROW_BYTES + position_bytes);
		passes = SPLIT_SORT_PASSES;
	}

	/* Without keys, it sorts twice for each input. */
	if (step->kind == ENGINE_OPERATOR_SORT && step->keys == NIL)
		model->before.device += 2 * model->chain->spec.ninputs * rows * model->rates->sort / model->speedup;
	foreach(cell, step->keys)
	{
		int key = foreach_current_index(cell);
		bool is_string = engine_is_string(device_type(exprType(lfirst(cell)))->storage);
		double sorted = key == 0 || step->kind == ENGINE_OPERATOR_GROUP
							? rows
							: Min(rows, rows_wanted(model->chain, index) * 8);

		model->waiting += (1 + is_string) * 2 * model->rates->step;
		model->before.device +=
			passes * sorted * (model->rates->sort + is_string * model->rates->string) / model->speedup;
		if (key_order(step, key).collation)
			add_collation_work(model, lfirst(cell), key == 0, rows,
							   has_grouping(model->chain) ? rows : rows_wanted(model->chain, index));
	}
}

static bool
is_hashed(const Model *model, int index)
{
	return model->chain->spec.steps[index].kind == ENGINE_OPERATOR_GROUP &&
		   (model->chain->rows[index] <= MOST_HASHED_GROUPS || follows_fuzzy_join(model->chain, index)) &&
		   engine_may_hash(&model->compiled->plan, &model->compiled->plan.operators[index]);
}

static void
add_group_work(Model *model, int index, double rows)
{
	const StepSpec *step = &model->chain->spec.steps[index];
	double groups = model->chain->rows[index];

	if (is_hashed(model, index))
	{
		double scattered = Min(log2(Max(groups / FEW_GROUPS, 1)) / SCATTER_DOUBLINGS, 1);

		model->before.device +=
			rows *
			((list_length(step->keys) + list_length(step->arguments)) * model->rates->fold +
			 scattered * model->rates->scatter) /
			model->speedup;
		if (step->group.sorted)
			add_sort_work(model, index, groups);
		return;
	}
	add_sort_work(model, index, rows);
	for (int i = 0; i < list_length(step->arguments); i++)
	{
		EngineAggregateKind kind = step->group.aggregates[i].kind;
		double row_seconds = model->rates->gather * 2 / model->speedup + model->rates->reduce;

		if (kind == ENGINE_AGGREGATE_COUNT_DISTINCT)
			row_seconds += (2 * model->rates->sort + model->rates->string) / model->speedup;
		if (kind == ENGINE_AGGREGATE_SUM_LOW)
			continue;
		model->waiting += model->rates->step;
		model->before.device += rows * row_seconds;
	}
}

static void
add_project_work(Model *model, int index, double rows)
{
	int columns = list_length(model->chain->spec.steps[index].arguments);

	model->waiting += columns * model->rates->step;
	model->before.device += rows * columns * model->rates->gather / model->speedup;
	model->bytes += rows * (row_bytes(model->compiled->inputs[model->chain->spec.steps[index].made],
									  text_bytes(model->chain, model->compiled->steps[index])) +
							SORTED_ROW_BYTES);
}

/* Adds the work of a breaker's source and program, and returns its rows. */
static double
add_intake_work(Model *model, int index)
{
	int source = model->chain->spec.steps[index].source;
	bool was_fused = model->is_fused;

	model->is_fused = is_hashed(model, index) && !follows_fuzzy_join(model->chain, index);
	add_step_work(model, source, &model->before);
	model->before.device +=
		model->chain->rows[source] * program_seconds(model, model->compiled->steps[index]);
	model->is_fused = was_fused;
	return model->chain->rows[source];
}

static void
add_step_work(Model *model, int index, Work *work)
{
	const StepSpec *step = &model->chain->spec.steps[index];

	model->waiting += model->rates->step;
	switch ((EngineOperatorKind) model->compiled->plan.operators[index].kind)
	{
		case ENGINE_OPERATOR_SCAN:
			if (model->chain->spec.inputs[step->source].kind == INPUT_STORED)
				add_stored_work(model, step->source);
			else
				add_input_work(model, step->source, work);
			break;
		case ENGINE_OPERATOR_FILTER:
			add_step_work(model, step->source, work);
			add_condition_work(model, index, model->chain->rows[step->source], work);
			break;
		case ENGINE_OPERATOR_SEARCH:
			add_step_work(model, step->source, work);
			work->device += model->chain->rows[step->source] * model->rates->search / model->speedup;
			add_condition_work(model, index, model->chain->rows[index], work);
			break;
		case ENGINE_OPERATOR_JOIN:
			add_join_work(model, index, work);
			break;
		case ENGINE_OPERATOR_SORT:
			add_sort_work(model, index, add_intake_work(model, index));
			break;
		case ENGINE_OPERATOR_GROUP:
			add_group_work(model, index, add_intake_work(model, index));
			break;
		case ENGINE_OPERATOR_PROJECT:
			add_project_work(model, index, add_intake_work(model, index));
			break;
		case ENGINE_OPERATOR_LIMIT:
		case ENGINE_OPERATOR_RESULT:
			add_step_work(model, step->source, work);
			break;
	}
}

static bool
is_likely_to_finish(const Model *model, Reason *reason)
{
	const PipelineSpec *spec = &model->chain->spec;
	ListCell *cell;

	if (model->bytes - model->split_bytes >
		(double) model->service->devices[model->forecast.device].work_limit)
		return give_reason(reason, "it is predicted to need too much memory", "Raise gpuext.work_memory.");
	for (const StepSpec *step = spec->steps; step < spec->steps + spec->nsteps; step++)
		foreach(cell,
				step->kind == ENGINE_OPERATOR_JOIN ? NIL : list_concat_copy(step->keys, step->arguments))
			if (lfirst(cell) && column_may_be_undecided(model->chain, lfirst(cell)))
				return give_reason(
					reason, "a key may have values that are too long or too precise for a device", NULL);
	return true;
}

static double
largest_step(const Chain *chain)
{
	double size = 0;

	for (int i = 0; i < chain->spec.nsteps; i++)
		size = Max(size,
				   Max(chain->rows[i], chain->spec.steps[i].fuzzy.enabled ? chain->pairs[i] * PAIR_SIZE : 0));
	return size;
}

/* A Forecaster, for an array with a model for each device. */
static Forecast
forecast_pipeline(void *arg, DeviceKind device)
{
	Model *model = (Model *) arg + device;
	const Chain *chain = model->chain;
	Pace pace = pace_of(model->service, device, largest_step(chain));
	Forecast *forecast = &model->forecast;
	double first;

	model->rates = pace.rates;
	model->speedup = pace.speedup;
	forecast->device = device;
	add_step_work(model, chain->spec.nsteps - 1, &model->spread);
	for (int i = 0; i < chain->spec.ninputs; i++)
		if (chain->spec.inputs[i].param)
			add_stored_work(model, i);
	forecast->making = chain->rows[chain->spec.nsteps - 1] *
					   reading_seconds(model, &model->compiled->quick, model->compiled->quick_targets);
	first = pace.rates->start + model->waiting + model->before.backend + model->before.device;
	forecast->first = predict_energy(model->service, first, model->before.device * pace.watts);
	forecast->all = predict_energy(model->service,
								   first + model->spread.backend + model->spread.device + forecast->making,
								   (model->before.device + model->spread.device) * pace.watts);
	return *forecast;
}

/* Fills in the spec's predictions.  False if the device is likely to decline. */
bool
predict_pipeline(Chain *chain, const Compiled *compiled, const Hello *service, double fraction,
				 PipelinePrediction *prediction)
{
	PipelineSpec *spec = &chain->spec;
	Residency *residency = palloc0(spec->ninputs * sizeof(Residency));
	Model models[DEVICE_COUNT];
	const Model *chosen;

	for (int i = 0; i < spec->ninputs; i++)
		if (OidIsValid(chain->inputs[i].relation))
			residency[i] = input_residency(chain, i, compiled->inputs[i], service);
	models[DEVICE_CPU] = models[DEVICE_CUDA] = (Model){chain, compiled, service, residency};
	prediction->forecast = place_work(service, forecast_pipeline, models, fraction,
									  chain->rewriting->explaining, &spec->outlook);
	chosen = &models[spec->outlook.device];
	prediction->inputs_startup = chosen->before.inputs;
	prediction->inputs_total = chosen->before.inputs + chosen->spread.inputs;
	spec->work_bytes = chosen->bytes;
	spec->least_cpu_share = least_cpu_share(service);
	for (int device = 0; device < DEVICE_COUNT; device++)
		spec->sparse_joins[device] = models[device].sparse_joins;
	return is_likely_to_finish(chosen, &chain->reason);
}
