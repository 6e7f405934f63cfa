/*
 * fit.c
 *		Finds the rates under which the model best predicts the trials' times.
 *
 * The planner is treated as a black box, so the rates fit the model as it is.  Each
 * is nudged to learn how many seconds of each trial are due to it.  Then one rate
 * after another is moved to lessen the squared logarithms of the errors, and of its
 * own distance from its default.  That keeps a rate near the default as far as the
 * trials cannot tell it from others.
 */
#include "postgres.h"

#include <math.h>

#include "utils/memutils.h"
#include "utils/varlena.h"

#include "calibration/calibration.h"

/* The model is not quite linear, so the nudging is done again near the result. */
#define ROUNDS 2
#define SWEEPS 300
#define NUDGE 0.1

/* A rate that is e times its default counts as much as an error of 15% in a trial. */
#define DEFAULT_WEIGHT 0.02
#define LARGEST_STEP 0.5

/* A larger one pulls no harder, as something else may have been running. */
#define USUAL_ERROR 0.3

/* A rate counts as measured if it makes up this share of some trial. */
#define LEAST_SHARE 0.03

#define DISTANCE_ROUNDS 5
#define DISTANCE_CALLS 2000
#define WORD_LENGTH 12

#define TIMED_RATES RATE_NUMBER(wake)

typedef struct Equation
{
	const Trial *trial;
	double predicted;
	double parts[TIMED_RATES]; /* of that */
} Equation;

/* A trial depends on PostgreSQL's rates, and on those of its device. */
static bool
may_depend_on(const Trial *trial, int rate)
{
	int first = RATE_NUMBER(devices);

	return rate < first || (rate - first) / (int) (sizeof(DeviceRates) / sizeof(double)) == trial->runner;
}

static void
find_parts(Equation *equation, const Calibration *calibration)
{
	rates_use(calibration);
	equation->predicted = predict_trial(equation->trial).seconds;
	for (int rate = 0; rate < TIMED_RATES; rate++)
	{
		Calibration nudged = *calibration;

		if (!may_depend_on(equation->trial, rate))
			continue;
		nudged.values[rate] *= 1 + NUDGE;
		rates_use(&nudged);
		equation->parts[rate] =
			Max((predict_trial(equation->trial).seconds - equation->predicted) / NUDGE, 0);
	}
}

/* A step of Gauss and Newton's, in the rate's logarithm. */
static void
improve_rate(Equation *equations, int count, int rate, double *value)
{
	double slope = DEFAULT_WEIGHT * log(*value / rate_default(rate));
	double curvature = DEFAULT_WEIGHT;
	double factor;

	for (const Equation *equation = equations; equation < equations + count; equation++)
	{
		double share = equation->parts[rate] / equation->predicted;
		double error = log(equation->predicted / equation->trial->seconds);
		double weight = 1 / Max(fabs(error) / USUAL_ERROR, 1);

		slope += weight * share * error;
		curvature += weight * share * share;
	}
	factor = exp(Max(Min(-slope / curvature, LARGEST_STEP), -LARGEST_STEP));
	*value *= factor;
	for (Equation *equation = equations; equation < equations + count; equation++)
	{
		equation->predicted = Max(equation->predicted + equation->parts[rate] * (factor - 1), NANO);
		equation->parts[rate] *= factor;
	}
}

/* Times a call on two strings of one length, as the least of some rounds. */
static double
time_levenshtein(int length)
{
	static const char text[] =
		"the quick brown fox jumps over the lazy dog, and packs my box with five dozen liquor jugs";
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "gpuext distances", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	uint64 least = PG_UINT64_MAX;

	for (int round = 0; round < DISTANCE_ROUNDS; round++)
	{
		uint64 started = now_ns();

		for (int i = 0; i < DISTANCE_CALLS; i++)
		{
			varstr_levenshtein(text + i % 41, length, text + i % 53, length, 1, 1, 1, true);
			MemoryContextReset(scratch);
		}
		started = now_ns() - started;
		least = Min(least, started);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return (double) least * NANO / DISTANCE_CALLS;
}

/* No trial can have fuzzystrmatch's function, which may not be installed.  This is what it calls. */
static void
measure_levenshtein(Calibration *calibration)
{
	double call = time_levenshtein(1);

	calibration->values[RATE_NUMBER(postgres.distance)] = call;
	calibration->values[RATE_NUMBER(postgres.cell)] =
		(time_levenshtein(WORD_LENGTH) - call) / (WORD_LENGTH * WORD_LENGTH);
}

/* Returns the factor by which a prediction is then off, as a geometric mean. */
double
fit_rates(List *trials, Calibration *calibration)
{
	int count = list_length(trials);
	Equation *equations = palloc0(count * sizeof(Equation));
	double error = 0;

	for (int rate = 0; rate < TIMED_RATES; rate++)
		calibration->values[rate] = rate_default(rate);
	for (int round = 0; round < ROUNDS; round++)
	{
		for (int i = 0; i < count; i++)
		{
			equations[i].trial = list_nth(trials, i);
			find_parts(&equations[i], calibration);
		}
		for (int step = 0; step < SWEEPS * TIMED_RATES; step++)
			improve_rate(equations, count, step % TIMED_RATES, &calibration->values[step % TIMED_RATES]);
	}

	for (int rate = 0; rate < TIMED_RATES; rate++)
	{
		bool is_measured = false;

		for (int i = 0; i < count; i++)
			is_measured |= equations[i].parts[rate] >= LEAST_SHARE * equations[i].predicted;
		calibration->values[rate] *= is_measured;
	}
	measure_levenshtein(calibration);
	rates_use(calibration);
	for (const Equation *equation = equations; equation < equations + count; equation++)
	{
		const Trial *trial = equation->trial;
		double predicted = predict_trial(trial).seconds;

		ereport(DEBUG1,
				(errmsg_internal("%s took %.3f ms, for %.3f predicted: %s", runner_name(trial->runner),
								 trial->seconds * 1000, predicted * 1000, trial->text)));
		error += fabs(log(predicted / trial->seconds));
	}
	return exp(error / count);
}
