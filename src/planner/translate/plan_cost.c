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

#include "access/table.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "planner/analyze/stock_model.h"
#include "planner/cost/estimate.h"
#include "planner/translate/inputs.h"
#include "planner/translate/column_facts.h"
#include "planner/translate/plan_cost.h"
#include "planner/translate/plan_model.h"
#include "upload/helpers.h"
#include "upload/streamers.h"

/* Likewise opening a table for a device. */
#define TABLE_RECORDS 3000

/* The size of the matrix of a distance that the backend is left to compute. */
#define USUAL_CELLS 100

/* Ranking an edge's ends, and uniting their trees, takes as long as gathering so many fields. */
#define UNION_GATHERS 8

/* A node takes so many times longer with wide numerics. */
#define WIDE_FACTOR 20

/* A GPU's compiled kernel keeps a node's value in a register, so it takes this share of an aggregate's time.
 */
#define COMPILED_NODE_SHARE 0.1

/* Starting on a string takes as long as matching so many bytes. */
#define MATCH_START_BYTES 16

/* LIKE reads a word at a time, and an automaton a byte. */
#define LIKE_SHARE 0.25

/* The leader passes on all batches, so no more workers are counted on. */
#define MOST_STREAMERS 7

/* A fuzzy join's pair counts as this share of a row, for the threads that it gets. */
#define PAIR_SIZE 0.05

void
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

/* Adds the work of operators that no grouping's kernel takes in. */
void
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

/* Parallel workers share the reading of a table that is wanted whole.  Their energy goes with the device's.
 */
static double
shared_reading(Model *model, int input, double seconds)
{
	const InputFacts *facts = &model->builder->inputs[input];
	const Residency *residency = &model->residency[input];
	double blocks = facts->pages * (1 - residency->cached - residency->loadable) / list_length(facts->tables);
	Relation relation;
	double processes;

	if (blocks < blocks_per_streamer())
		return seconds;
	relation = table_open(facts->relation, NoLock);
	processes = 1 + streamers_for(relation, model->compiled->inputs[input], blocks,
								  Min(helpers_allowed(max_parallel_workers_per_gather), MOST_STREAMERS));
	table_close(relation, NoLock);
	seconds /= sqrt(processes);
	model->streaming_joules += seconds * (processes - 1) * rates.watts.core;
	return seconds;
}

void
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
	add_setup(model, transfer.loading, Max(residency->discount, 1), work);
	model->device_cost.helped += transfer.loading * residency->helped;
	if (work == &model->spread && residency->loads)
	{
		double first = transfer.loading / residency->discount * Min(RANGE_BLOCKS / facts->pages, 1);

		model->before.backend += first;
		work->backend -= first;
	}
	model->before.backend += transfer.checking;
	if (work == &model->before && OidIsValid(facts->relation))
		transfer.reading = shared_reading(model, input, transfer.reading);
	work->backend +=
		overlapped_seconds(transfer.reading, transfer.streaming, gpuext_batch_rows / facts->rows);
	if (work == &model->before && !facts->is_in_waves)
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

bool
is_likely_wide(const PlanBuilder *builder, const Program *program)
{
	for (int i = 0; i < program->code.ncolumns; i++)
		if (column_may_be_wide(builder, program->columns[i]))
			return true;
	return has_wide_nodes(program, 0);
}

double
program_seconds(const Model *model, const Program *program)
{
	double fused = model->rates->fold * (model->device_cost.device == DEVICE_CUDA ? COMPILED_NODE_SHARE : 1);
	double node_seconds = is_likely_wide(model->builder, program) ? model->rates->node * WIDE_FACTOR
						  : model->is_fused						  ? fused
																  : model->rates->node;

	return (program->code.nnodes * node_seconds +
			(count_measures(program) + count_scores(program) * SCORE_SURPLUS) * model->rates->measure +
			matched_bytes(model->builder, program) * model->rates->match) /
		   model->speedup;
}

void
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

void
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
	device_cost->first = predict_energy(model->service, first,
										model->streaming_joules + model->before.device * throughput.watts);
	device_cost->all = predict_energy(
		model->service, first + model->spread.backend + model->spread.device + device_cost->making,
		model->streaming_joules + (model->before.device + model->spread.device) * throughput.watts);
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
