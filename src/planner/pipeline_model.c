/*
 * pipeline_model.c
 *		Predicts a pipeline's time, energy and memory.
 *
 * Work is either done before the first row, or spread over the rows.  Only the
 * leftmost input of a pipeline without a sort, and the steps that it flows through,
 * are of the second kind.
 *
 * Rates are rounded from bench/ on an H100 and its host.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "planner/estimate.h"
#include "planner/rewrite.h"

/* The backend's part. */
#define RECORD_SECONDS (8 * NANO)
#define FIELD_SECONDS (4 * NANO)
#define COPY_SECONDS (1.5 * NANO) /* packing a value that needs no conversion */
#define SPOOL_SECONDS (80 * NANO)
#define COLLATE_SECONDS (80 * NANO) /* a comparison */
#define FETCH_SECONDS (250 * NANO)	/* a row that is in memory */
#define FAR_FETCH_SECONDS (3 * MICRO)

#define DISTANCE_SECONDS (400 * NANO) /* that it is left to compute */

/* A fuzzy join's launches, as steps; and how much longer a row takes to lay out than to hash. */
#define FUZZY_STEPS 6
#define LAYOUT_FACTOR 3

/* With a segment index, a probe costs as much as passing over so many pairs, and this share of its own. */
#define INDEXED_PROBE_PAIRS 2000.0
#define INDEXED_SHARE 0.002

/* Wider columns are left in the heap. */
#define WIDEST_SHIPPED 128

/* A join's table of so few rows stays in a device's caches, and costs this share to probe. */
#define NEAR_ROWS 200000.0
#define NEAR_PROBE_SHARE 0.3

/* A device's hash table holds about so many groups. */
#define MOST_HASHED_GROUPS 250000.0

/* Bytes of working memory. */
#define POSITION_BYTES 4.0
#define HASHED_ROW_BYTES 24.0
#define SORTED_ROW_BYTES 48.0
#define KEY_BYTES 8.0

/* A sort in runs holds this for each row, besides its positions, and does the work of so many sorts. */
#define SPLIT_ROW_BYTES 12.0
#define SPLIT_SORT_PASSES 2.5

typedef struct StepRates
{
	double start; /* a pipeline's round trips */
	double step;  /* a step's launches and waits */
	double node;  /* of a program, for a row */
	double build; /* a row */
	double probe;
	double sort;	/* a key of a row */
	double string;	/* more, if that is a string */
	double gather;	/* a field */
	double reduce;	/* an aggregate of a sorted row, on one thread */
	double fold;	/* a key or an aggregate of a hashed row */
	double byte;	/* that is streamed */
	double measure; /* a distance in a program */
	double search;	/* a pair that a fuzzy join passes over */
} StepRates;

/* The cpu device's are for one thread. */
static const StepRates rates[DEVICE_COUNT] = {
	[DEVICE_CPU] = {300 * MICRO, 20 * MICRO, 6 * NANO, 35 * NANO, 60 * NANO, 45 * NANO, 150 * NANO, 15 * NANO,
					12 * NANO, 8 * NANO, 1 * NANO, 60 * NANO, 1 * NANO},
	[DEVICE_CUDA] = {300 * MICRO, 100 * MICRO, 0.02 * NANO, 0.07 * NANO, 0.12 * NANO, 0.15 * NANO, 0.6 * NANO,
					 0.1 * NANO, 0.05 * NANO, 0.02 * NANO, 0.3 * NANO, 0.2 * NANO, 0.003 * NANO},
};

/* The cpu device's threads share memory and some serial steps, so they gain this power of their number. */
#define THREAD_SCALING 0.6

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
	const StepRates *rates;
	double speedup;

	Work before;	/* the first row */
	Work spread;	/* over the rows */
	double later;	/* seconds of loading that later executions are charged */
	double loading; /* seconds that this one is, and would be spared if the cache were warm */
	double collating;
	double bytes;
	double split_bytes; /* those of them that splitting the work spares */
	Residency residency[ENGINE_MAX_INPUTS];
} Model;

static double
program_bytes(const Chain *chain, const Program *program)
{
	double bytes = sizeof(uint64);

	for (int i = 0; i < program->code.ncolumns; i++)
		bytes +=
			(double) engine_type_width(program->code.column_types[i]) +
			(engine_is_string(program->code.column_types[i]) ? column_width(chain, program->columns[i]) : 0);
	return bytes;
}

static const Program *
table_program(const Chain *chain, int input, int table, const Program *program)
{
	List *members = chain->spec.inputs[input].members;

	return member_program(program, members != NIL ? list_nth(members, table) : NIL);
}

static Residency
residency_of(const Chain *chain, int input, const Program *program, const Hello *service)
{
	const InputFacts *facts = &chain->inputs[input];
	double bytes = facts->rows * program_bytes(chain, program);
	Residency all = {0};
	ListCell *cell;

	foreach(cell, facts->tables)
	{
		const TableFacts *table = lfirst(cell);
		Relation relation = table_open(table->relation, NoLock);
		Residency residency =
			find_residency(relation, table_program(chain, input, foreach_current_index(cell), program),
						   service, table->pages, bytes);

		table_close(relation, NoLock);
		all.cached += residency.cached * table->pages;
		all.loadable += residency.loadable * table->pages;
		all.loads |= residency.loads;
	}
	all.cached /= facts->pages;
	all.loadable /= facts->pages;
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
				table->pages, chain->spec.device);
			table_close(relation, NoLock);
		}
	}
}

static double
fetch_seconds(const InputFacts *input)
{
	bool is_far =
		OidIsValid(input->relation) ? input->pages > NBuffers : input->rows * input->width > work_mem * 512.0;

	return is_far ? FAR_FETCH_SECONDS : FETCH_SECONDS;
}

/* The rows that the pipeline will be asked for, at most. */
static double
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
		Program *program = program_create();
		List *all;
		int needed;
		double packing = 0;
		Residency residency;

		if (spec->inputs[i].kind != INPUT_TABLE)
			continue;
		spec->inputs[i].shipped = add_shippable(chain, i, judged, NIL, program);
		needed = program->code.ncolumns;
		all = add_shippable(chain, i, spec->targets, list_copy(spec->inputs[i].shipped), program);
		residency = residency_of(chain, i, program, service);
		for (int column = needed; column < program->code.ncolumns; column++)
			packing += program->code.column_types[column] < ENGINE_NUMERIC ? COPY_SECONDS : PACK_SECONDS;
		if (lasting_heap_share(&residency) * facts->rows * packing <
			rows_returned(chain) * fetch_seconds(facts))
			spec->inputs[i].shipped = all;
	}
}

static void
add_input_work(Model *model, int input, Work *work)
{
	const InputFacts *facts = &model->chain->inputs[input];
	const Program *program = model->compiled->inputs[input];
	double bytes = facts->rows * program_bytes(model->chain, program);
	double streamed = 1;
	double packing;
	int functions = 0;

	for (int i = 0; i < program->code.ncolumns; i++)
		functions += count_calls(program->columns[i]);
	packing = packing_seconds(facts->pages, facts->rows, program->code.ncolumns, functions);

	if (OidIsValid(facts->relation))
	{
		const Residency *residency = &model->residency[input];

		model->residency[input] = residency_of(model->chain, input, program, model->service);
		streamed = 1 - residency->cached - residency->loadable;
		model->later += packing * (1 - residency->cached - lasting_heap_share(residency));
		model->loading += residency->loads ? packing * residency->loadable / EXPECTED_REUSE : 0;
		packing *= lasting_heap_share(residency);
		if (work == &model->spread && residency->loads)
			model->before.backend += packing * Min(RANGE_BLOCKS / facts->pages, 1);
	}
	else if (model->compiled->fetched >> input & 1)
		packing += facts->rows * SPOOL_SECONDS;
	if (facts->choice)
	{
		model->before.inputs += facts->choice->best->startup_cost;
		work->inputs += facts->choice->best->total_cost - facts->choice->best->startup_cost;
	}
	work->backend += packing;
	work->device += streamed * bytes * model->rates->byte;
	model->bytes += work == &model->before ? streamed * bytes : 0;
}

static double
reading_seconds(const Model *model, const Layout *layout, List *exprs)
{
	double seconds =
		RECORD_SECONDS + layout->nfields * (FIELD_SECONDS + model->rates->gather / model->speedup);
	QualCost cost;
	ListCell *cell;

	for (int i = 0; i < model->chain->spec.ninputs; i++)
		seconds += layout->fetched >> i & 1 ? fetch_seconds(&model->chain->inputs[i]) : 0;
	foreach(cell, exprs)
	{
		cost_qual_eval_node(&cost, lfirst(cell), NULL);
		seconds += cost_to_seconds(cost.per_tuple);
	}
	return seconds + list_length(find_distances(exprs, false)) * DISTANCE_SECONDS;
}

static double
program_seconds(const Model *model, const Program *program)
{
	return (program->code.nnodes * model->rates->node + count_measures(program) * model->rates->measure) /
		   model->speedup;
}

static void
add_condition_work(Model *model, int index, double rows, Work *work)
{
	const StepSpec *step = &model->chain->spec.steps[index];
	const Program *program = model->compiled->steps[index];
	List *on_core = host_quals(step, program);
	ListCell *cell;

	work->device += rows * program_seconds(model, program);
	foreach(cell, step->right_keys)
		if (column_may_be_undecided(model->chain, lfirst(cell)))
			on_core = list_concat_copy(step->key_quals, step->quals);
	if (on_core != NIL)
		work->backend += rows * reading_seconds(model, &model->compiled->questions[index], on_core);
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
	double indexed = model->chain->rows[step->source] * INDEXED_PROBE_PAIRS + pairs * INDEXED_SHARE;

	model->before.device += FUZZY_STEPS * model->rates->step;
	if (count_measures(model->compiled->steps[index]) == 0)
		return pairs;
	work->device +=
		(step->quals != NIL ? Min(pairs, indexed) : pairs) * model->rates->search / model->speedup;
	return Min(pairs, Max(matches, model->chain->rows[step->source]));
}

static void add_step_work(Model *model, int index, Work *work);

static void
add_join_work(Model *model, int index, Work *work)
{
	const StepSpec *step = &model->chain->spec.steps[index];
	const double *rows = model->chain->rows;
	double pairs = step->join >= ENGINE_JOIN_SEMI ? Max(rows[index], rows[step->source]) : rows[index];
	double built = rows[step->right];
	double probe = model->rates->probe * (built <= NEAR_ROWS ? NEAR_PROBE_SHARE : 1);

	if (step->join == ENGINE_JOIN_RIGHT_SEMI)
		work = &model->before;
	add_step_work(model, step->source, step->fuzzy.enabled ? &model->before : work);
	if (step->fuzzy.enabled)
		pairs = add_search_work(model, index, pairs, work);
	if (step->indexed)
	{
		const StepSpec *right = &model->chain->spec.steps[step->right];
		int scan = right->kind == ENGINE_STEP_FILTER ? right->source : step->right;
		int input = model->chain->spec.steps[scan].source;

		add_input_work(model, input, &model->before);
		if (scan != step->right)
			add_condition_work(model, step->right, pairs * rows[scan] / rows[step->right], work);
		built = rows[scan] * building_share(model, input);
		model->bytes += rows[scan] * HASHED_ROW_BYTES;
	}
	else
	{
		add_step_work(model, step->right, &model->before);
		model->bytes += built * (HASHED_ROW_BYTES + model->chain->spec.ninputs * POSITION_BYTES);
	}
	model->before.device +=
		built * model->rates->build * (step->fuzzy.enabled ? LAYOUT_FACTOR : 1) / model->speedup;
	work->device += (rows[step->source] + pairs) / 2 * list_length(step->keys) * probe / model->speedup;
	add_condition_work(model, index, pairs, work);
}

/* Core compares the distinct strings.  Its own sort would compare all rows, at a cost that it leaves out. */
static void
add_collation_work(Model *model, const Expr *key, bool is_first, double rows)
{
	int input = only_varno(key) - 1;
	double wanted = model->chain->has_group ? rows : rows_returned(model->chain);
	bool is_bounded = wanted < rows;
	double distinct = column_distinct(model->chain, key, is_bounded && !is_first ? wanted : rows);
	double comparisons = is_bounded && is_first ? 1 : log2(Max(distinct, 2));
	double seconds = distinct * (SPOOL_SECONDS + comparisons * COLLATE_SECONDS);
	const Residency *residency = &model->residency[input];
	bool is_kept = !is_bounded && residency->cached + residency->loadable >= 1 &&
				   rows * 2 >= model->chain->inputs[input].rows;

	model->before.backend += is_kept ? seconds / EXPECTED_REUSE : seconds;
	model->later += is_kept ? seconds * (1 - 1 / EXPECTED_REUSE) : 0;
	if (is_first)
		model->collating = rows * comparisons * COLLATE_SECONDS;
}

/* A grouping or a top-k then holds only its own rows. */
static bool
follows_fuzzy_join(const Chain *chain, int index)
{
	const StepSpec *step = &chain->spec.steps[index];

	return step->fuzzy.enabled || (step->kind != ENGINE_STEP_SCAN && follows_fuzzy_join(chain, step->source));
}

static void
add_sort_work(Model *model, int index, double rows)
{
	const StepSpec *step = &model->chain->spec.steps[index];
	double held = step->kind == ENGINE_STEP_SORT && follows_fuzzy_join(model->chain, index)
					  ? Min(rows, rows_returned(model->chain))
					  : rows;
	double position_bytes = 2 * model->chain->spec.ninputs * POSITION_BYTES;
	double bytes = held * (SORTED_ROW_BYTES + list_length(step->keys) * KEY_BYTES + position_bytes);
	double passes = 1;
	ListCell *cell;

	model->bytes += bytes;
	if (bytes > (double) model->service->devices[model->chain->spec.device].work_room &&
		step->sort.per_group == 0 && (step->kind == ENGINE_STEP_SORT || step->sort.group_keys > 0))
	{
		model->split_bytes += bytes - held * (SPLIT_ROW_BYTES + position_bytes);
		passes = SPLIT_SORT_PASSES;
	}
	foreach(cell, step->keys)
	{
		int key = foreach_current_index(cell);
		bool is_string = engine_is_string(device_type(exprType(lfirst(cell)))->storage);
		double sorted =
			key == 0 || step->kind == ENGINE_STEP_GROUP ? rows : Min(rows, rows_returned(model->chain) * 8);

		model->before.device +=
			(1 + is_string) * 2 * model->rates->step +
			passes * sorted * (model->rates->sort + is_string * model->rates->string) / model->speedup;
		if (step->sort.collations[key])
			add_collation_work(model, lfirst(cell), key == 0, rows);
	}
}

static void
add_group_work(Model *model, int index, double rows)
{
	const StepSpec *step = &model->chain->spec.steps[index];
	double groups = model->chain->rows[index];

	if ((groups <= MOST_HASHED_GROUPS || follows_fuzzy_join(model->chain, index)) &&
		engine_may_hash(&model->compiled->plan, &model->compiled->plan.steps[index]))
	{
		model->before.device += rows * (list_length(step->keys) + list_length(step->arguments)) *
								model->rates->fold / model->speedup;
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
		model->before.device +=
			kind == ENGINE_AGGREGATE_SUM_LOW ? 0 : model->rates->step + rows * row_seconds;
	}
}

static void
add_step_work(Model *model, int index, Work *work)
{
	const StepSpec *step = &model->chain->spec.steps[index];

	model->before.device += model->rates->step;
	if (step->kind == ENGINE_STEP_SCAN)
		add_input_work(model, step->source, work);
	else if (step->kind == ENGINE_STEP_JOIN)
		add_join_work(model, index, work);
	else if (step->kind == ENGINE_STEP_SORT || step->kind == ENGINE_STEP_GROUP)
	{
		double rows = model->chain->rows[step->source];

		add_step_work(model, step->source, &model->before);
		model->before.device += rows * program_seconds(model, model->compiled->steps[index]);
		(step->kind == ENGINE_STEP_SORT ? add_sort_work : add_group_work)(model, index, rows);
	}
	else
	{
		add_step_work(model, step->source, work);
		add_condition_work(model, index, model->chain->rows[step->source], work);
	}
}

static Prediction
predict_work(const Model *model, double backend, double device)
{
	return predict_energy(model->service, model->chain->spec.device, backend + device, device);
}

static bool
is_likely_to_finish(const Model *model, Reason *reason)
{
	const PipelineSpec *spec = &model->chain->spec;
	ListCell *cell;

	if (model->bytes - model->split_bytes > (double) model->service->devices[spec->device].work_limit)
		return give_reason(reason, "it is predicted to need too much memory", "Raise gpuext.work_memory.");
	for (const StepSpec *step = spec->steps; step < spec->steps + spec->nsteps; step++)
		foreach(cell, step->kind == ENGINE_STEP_JOIN ? NIL : list_concat_copy(step->keys, step->arguments))
			if (lfirst(cell) && column_may_be_undecided(model->chain, lfirst(cell)))
				return give_reason(
					reason, "a key may have values that are too long or too precise for a device", NULL);
	return true;
}

/* False if the device is likely to decline. */
bool
predict_pipeline(const Chain *chain, const Compiled *compiled, const Hello *service,
				 PipelinePrediction *prediction, Reason *reason)
{
	DeviceKind device = chain->spec.device;
	Model model = {.chain = chain,
				   .compiled = compiled,
				   .service = service,
				   .rates = &rates[device],
				   .speedup =
					   device == DEVICE_CPU ? pow(service->devices[device].engine.units, THREAD_SCALING) : 1,
				   .before.backend = rates[device].start};
	int top = chain->spec.nsteps - 1;
	double row_seconds = reading_seconds(&model, &compiled->quick, compiled->quick_targets);
	double backend;
	double on_device;

	add_step_work(&model, top, &model.spread);
	backend = model.before.backend + model.spread.backend;
	on_device = model.before.device + model.spread.device;
	prediction->run =
		predict_work(&model, backend + rows_returned(chain) * row_seconds + model.later, on_device);
	prediction->startup_cost =
		price(service, predict_work(&model, model.before.backend, model.before.device)) + model.before.inputs;
	prediction->total_cost =
		price(service, predict_work(&model, backend + chain->rows[top] * row_seconds, on_device)) +
		model.before.inputs + model.spread.inputs;
	prediction->loading = seconds_to_cost(model.later);
	prediction->work_bytes = model.bytes;
	prediction->least_cpu_share = least_cpu_share(service);
	prediction->cold_surplus = seconds_to_cost(model.loading);
	prediction->stock_surplus = seconds_to_cost(model.collating);
	return is_likely_to_finish(&model, reason);
}
