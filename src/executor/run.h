/*
 * run.h
 *		The backend's side of a device plan's conversation with the service.
 */
#ifndef GPUEXT_RUN_H
#define GPUEXT_RUN_H

#include "executor/recheck.h"
#include "executor/regret.h"

typedef struct PlanCounters
{
	EngineCounters *operators;
	InputCounters *inputs;
	uint64 waited_ns; /* for admission */
} PlanCounters;

/* Summed over a device plan's runs. */
typedef struct RunTotals
{
	PlanCounters counters;
	uint64 bytes_from_device;
	uint64 device_ns; /* without the requests that send a table */
	bool has_begun;	  /* on a device */
	bool has_replies;
} RunTotals;

typedef struct Run
{
	const DevicePlanSpec *spec;
	Compiled *compiled;
	EState *estate;
	Channel *channel;
	Retries retries;
	Regret regret;
	Destination destination;
	PlanInput **inputs;
	Rechecker **recheckers;
	Binder *result_binder; /* an ordered search has its result's program, and so shares this */
	Collator collator;

	/* Only a plan whose input is ordered has these. */
	bool keeps_input; /* it will be run again */
	bool is_kept;	  /* the service has all that the input has sent */

	PlanInput *opening; /* the PLAN has carried its OPEN, and no reply has told of that yet */

	/* The records at hand are those from "first" up to "end". */
	char *records;
	uint64 first;
	uint64 end;
	bool more;
	int slot; /* that they are in */

	uint64 top;		  /* of a sort */
	uint64 requested; /* the first record of the outstanding request */
	uint32 window;	  /* records to ask for */

	PlanCounters counters; /* of this run */
	RunTotals totals;
} Run;

extern Run *run_create(const DevicePlanSpec *spec, Compiled *compiled, EState *estate);

/* After a failure, the reason is in the channel. */
extern bool run_start(Run *run, bool timed);
extern bool run_fetch(Run *run, uint64 row, bool forward);
extern void run_stop(Run *run);
extern bool run_prepare_retry(Run *run, const char *what, Retries *retries);
extern uint64 run_rows_wanted(const Run *run);

#endif /* GPUEXT_RUN_H */
