/*
 * calibration.h
 *		Measures this machine's rates, by timing queries on tables that are made for that.
 */
#ifndef GPUEXT_CALIBRATION_H
#define GPUEXT_CALIBRATION_H

#include "planner/cost/model.h"

/* Who runs a trial: a DeviceKind, or this. */
#define ON_POSTGRES DEVICE_COUNT

#define TERMS_TABLE "terms"
#define TERMS_ROWS 30

typedef enum TrialWay
{
	AS_USUAL,
	IN_PARALLEL,
	UNCACHED,
	AS_PRODUCT,
	AT_FULL_POWER /* as usual, and also to measure power */
} TrialWay;

typedef struct Trial
{
	int runner;
	TrialWay way;
	const char *text;
	Query *query;
	double seconds; /* as measured */
} Trial;

/* tables.c */
extern void make_trial_table(Oid schema, const char *name, int rows);
extern void run_command(const char *command);

/* trials.c */
extern void start_trials(Oid schema, const char *distance);
extern List *make_trials(int runner, const char *table, int rows);
extern const char *runner_name(int runner);
extern double run_trial(const Trial *trial);
extern bool time_trial(Trial *trial);
extern Prediction predict_trial(const Trial *trial);

/* fit.c */
extern double fit_rates(List *trials, Calibration *calibration);

/* power.c */
extern void measure_power(List *trials, Calibration *calibration);

#endif /* GPUEXT_CALIBRATION_H */
