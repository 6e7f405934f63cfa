/*
 * repeat.h
 *		Runs a statement again after its device has failed.
 */
#ifndef GPUEXT_REPEAT_H
#define GPUEXT_REPEAT_H

#include "executor/executor.h"

#include "cache/watchdog.h"
#include "client/retry.h"

/* The state of a statement's attempts.  It starts as all zeros. */
typedef struct Attempt
{
	const EState *estate;
	Retries retries;
	Watchdog watchdog;	/* of a stock plan that is being timed */
	bool has_sent_rows; /* to the client, so that the statement cannot be repeated */
	bool is_lost;		/* the last attempt ended by a device plan's fault or by the watchdog, and another may
						   follow */
} Attempt;

extern ErrorData *run_attempt(Attempt *attempt, QueryDesc *query, ExecutorRun_hook_type run,
							  DestReceiver *receiver, uint64 count);
extern void restart_attempt(const Attempt *attempt, QueryDesc *query);

extern TupleTableSlot *first_row_or_repeat(PlanState *stock, TupleTableSlot *result, double seconds);

extern bool may_be_repeated(const QueryDesc *query, int eflags);
extern void run_with_repeats(QueryDesc *query, ExecutorRun_hook_type run);

#endif /* GPUEXT_REPEAT_H */
