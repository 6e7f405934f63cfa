/*
 * regret.c
 *		Bounds what a device plan can lose against the stock plan, when estimates were wrong.
 *
 * A plan that has no row yet gives way once it is past both its own prediction and the stock plan's.
 * The stock plan is then timed, and that is how long the device may take the next time.
 *
 * A plan that finishes, but not clearly sooner than the stock plan was expected to, is compared with
 * one execution of that, which is cut short once it has clearly lost.  The expectation is lowered where an
 * index may have found fewer rows, or a join has an empty side.  A device plan that loses, or declines, is
 *avoided for a while.
 */
#include "postgres.h"

#include "executor/regret.h"

/* A device may take so many times its prediction, and in any case so long. */
#define OWN_MARGIN 4.0
#define LEAST_PATIENCE 0.1

/* A stock plan that is being timed may take so many times the device's time, so a restart adds little. */
#define STOCK_MARGIN 10.0

/* More rows than predicted slow the stock plan too: by at most this factor, if that has other joins. */
#define MOST_SURPRISE 10.0

/* A plan is compared after so many runs that took more than this share of the stock plan's prediction. */
#define COMPARED_RUNS 2
#define SUSPECT_SHARE 0.5

/* A run that is predicted to spend more than this share on loading says nothing of the next. */
#define SETUP_SHARE 0.2

/* Times differ by this factor by chance, and a busy host may hold up any one run for these seconds. */
#define NOISE 1.1
#define JITTER 0.01

#define SLOWER "it was slower than the stock plan"

/* The key is 0 if times are not compared. */
static History
exact_history(const DevicePlanSpec *spec, ParamListInfo params)
{
	bool compares = spec->history.exact != 0 && gpuext_feedback && gpuext_objective != OBJECTIVE_ENERGY &&
					gpuext_compile != ENGINE_COMPILE_WAIT;

	return compares ? history_of(history_key_with(spec->history.exact, params)) : (History){0};
}

/* A stock plan that has been timed, but not to its end, is taken to need all the time that it was given. */
static bool
is_due_to_compare(const History *history)
{
	return history->runs >= COMPARED_RUNS && history->stock_seconds == 0 &&
		   history->device_seconds > history->stock_allowed;
}

bool
regret_is_due_to_compare(const DevicePlanSpec *spec, ParamListInfo params)
{
	History history = exact_history(spec, params);

	return is_due_to_compare(&history);
}

/* This is stored at once, so that other executions get the device meanwhile, and after a cancel. */
static void
begin_timing_stock(Regret *regret, double device_seconds)
{
	regret->times_stock = true;
	regret->history.stock_allowed = Max(device_seconds * STOCK_MARGIN, LEAST_PATIENCE);
	history_store(&regret->history);
}

/* Returns why the stock plan is to run at once, or NULL. */
const char *
regret_begin(Regret *regret, const DevicePlanSpec *spec, const EState *estate)
{
	const char *objection = gpuext_feedback ? history_objection(spec->history.shape) : NULL;

	*regret = (Regret){spec, exact_history(spec, estate->es_param_list_info),
					   .is_timed = !(estate->es_instrument & INSTRUMENT_TIMER),
					   .is_cold = spec->estimate.setup_seconds > spec->estimate.run.seconds * SETUP_SHARE};
	objection = objection ? objection : history_objection(regret->history.key);
	if (objection || !regret->is_timed || !is_due_to_compare(&regret->history))
		return objection;
	begin_timing_stock(regret, regret->history.device_seconds);
	regret->stock_patience = regret->history.stock_allowed + gpuext_test_patience;
	return "the stock plan is being timed";
}

/* For Channel.gives_up, while the clock runs. */
const char *
regret_gives_up(void *arg, uint64 rows_made)
{
	Regret *regret = arg;
	const DevicePlanSpec *spec = regret->spec;
	double seconds = regret->seconds + (double) (now_ns() - regret->started_ns) * 1e-9;
	double surprise = Max((double) rows_made / Max(spec->rows_made, 1), 1);
	double predicted =
		spec->estimate.rival.seconds * (spec->is_reshaped ? Min(surprise, MOST_SURPRISE) : surprise);
	double stock = regret->history.stock_seconds > 0 ? regret->history.stock_seconds
													 : Max(predicted, regret->history.stock_allowed);

	if (seconds - regret->supplying - gpuext_test_patience <
		Max(Max((spec->estimate.run.seconds + spec->build_seconds) * OWN_MARGIN, LEAST_PATIENCE), stock))
		return NULL;
	regret->gave_way_after = seconds;
	return "it has taken longer than the stock plan is expected to";
}

/* The clock has been stopped, and the stock plan is about to start. */
void
regret_note_decline(Regret *regret, const char *cause)
{
	if (regret->gave_way_after == 0 && regret->spec->history.shape != 0)
		history_avoid(regret->spec->history.shape, cause, regret->seconds);
	regret->times_stock = false;
	if (regret->gave_way_after > 0)
		begin_timing_stock(regret, regret->gave_way_after);
	regret->is_timed = false;
	regret->seconds = 0;
}

/* The rows of the input that an operator has filtered, if it has kept none.  Otherwise 0. */
static double
rows_filtered_away(const DevicePlanSpec *spec, const PlanReport *report, int index)
{
	const OperatorSpec *op = &spec->operators[index];

	if (op->kind != ENGINE_OPERATOR_FILTER || report->operators[index].rows > 0 ||
		spec->operators[op->source].kind != ENGINE_OPERATOR_SCAN)
		return 0;
	return (double) report->inputs[spec->operators[op->source].source].rows;
}

/* A stock plan that finds one side of a join empty may end without reading the other. */
void
regret_note_rows(Regret *regret, const PlanReport *report)
{
	const DevicePlanSpec *spec = regret->spec;
	double all = 0;

	regret->spared_share = 0;
	if (regret->history.key == 0)
		return;
	for (int i = 0; i < spec->ninputs; i++)
		all += (double) report->inputs[i].rows;
	for (const OperatorSpec *op = spec->operators; op < spec->operators + spec->noperators; op++)
	{
		for (int is_right = 0; op->kind == ENGINE_OPERATOR_JOIN && is_right <= 1; is_right++)
		{
			double read = rows_filtered_away(spec, report, is_right ? op->right : op->source);

			if (read > 0 && !engine_join_is(op->join, is_right ? ENGINE_KEEPS_LEFT : ENGINE_KEEPS_RIGHT))
				regret->spared_share = Max(regret->spared_share, 1 - read / all);
		}
	}
}

/* False if there is nothing to remember.  One run is enough if it was clearly past the stock plan's time. */
static bool
note_device_run(Regret *regret)
{
	History *history = &regret->history;
	const DevicePlanSpec *spec = regret->spec;
	double expected = Min(spec->estimate.rival.seconds * (1 - regret->spared_share),
						  spec->rival_fixed_seconds + spec->rival_row_seconds * (double) regret->rows_made);
	int before = history->runs;

	if (regret->seconds <= expected * SUSPECT_SHARE)
		history->runs = 0;
	else
		history->runs += regret->seconds > expected + JITTER && !regret->has_built ? COMPARED_RUNS : 1;
	history->device_seconds = before == 0 ? regret->seconds : Min(history->device_seconds, regret->seconds);
	history->runs = Min(history->runs, COMPARED_RUNS);
	return before + history->runs > 0;
}

/* The plan has given its last row, or the last that was wanted. */
void
regret_end(Regret *regret)
{
	History *history = &regret->history;

	if (history->key == 0)
		return;
	if (regret->times_stock)
		history->stock_seconds = regret->seconds;
	else if (!regret->is_timed || regret->is_cold || !note_device_run(regret))
		return;

	if (regret->gave_way_after * NOISE > history->stock_seconds && regret->gave_way_after > 0)
		history_avoid(history->key, SLOWER, regret->gave_way_after);
	else if (history->runs >= COMPARED_RUNS && history->stock_seconds > 0 &&
			 history->device_seconds > history->stock_seconds * NOISE)
		history_avoid(history->key, SLOWER, history->device_seconds);
	else
		history_store(history);
	history->key = 0;
}
