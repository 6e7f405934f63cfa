/*
 * execution.h
 *		The service's side of a device plan, from PLAN to CLOSE.
 */
#ifndef GPUEXT_SERVICE_EXECUTION_H
#define GPUEXT_SERVICE_EXECUTION_H

#include "service/common/service.h"

typedef struct Execution Execution;

/* The backend, while one of its requests is being served. */
typedef struct Peer
{
	/* Sends the reply, clears it, and returns the next request.  NULL is a failure. */
	const Request *(*exchange)(void *arg, Reply *reply);

	/* Waits for the memory to read so many blocks.  0 ends the turn.  False if the wait was cancelled. */
	bool (*claim_reading)(void *arg, uint32_t missing_blocks);
	void *arg;
	char *buffer;
	Reply *reply;
} Peer;

/* After a failure of any of these, the device plan can only be closed. */
extern bool execution_open(Execution **execution, const DeviceStream *stream, const PlanRequest *request,
						   void *questions);
extern bool execution_restart(Execution *execution, const PlanRequest *request, void *questions);
extern bool execution_pull(Execution *execution, const Peer *peer, EngineFetch fetch, void *rows);
extern bool execution_has_search(const Execution *execution);
extern void execution_close(Execution *execution);

#endif /* GPUEXT_SERVICE_EXECUTION_H */
