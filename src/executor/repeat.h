/*
 * repeat.h
 *		Runs a statement again after its device has failed.
 */
#ifndef GPUEXT_REPEAT_H
#define GPUEXT_REPEAT_H

#include "executor/executor.h"

#include "client/retry.h"

/* The state of a statement's attempts.  It starts as all zeros. */
typedef struct Attempt
{
	const EState *estate;
	Retries retries;
	bool has_sent_rows; /* to the client, so that the statement cannot be repeated */
	bool is_lost;		/* the last attempt ended because a device plan failed, and another may follow */
} Attempt;

extern ErrorData *run_attempt(Attempt *attempt, QueryDesc *query, ExecutorRun_hook_type run,
							  DestReceiver *receiver, uint64 count);
extern void restart_attempt(const Attempt *attempt, QueryDesc *query);

extern bool is_repeated_after_fault(const PlannedStmt *statement, int eflags);
extern void run_with_repeats(QueryDesc *query, ExecutorRun_hook_type run);

#endif /* GPUEXT_REPEAT_H */
