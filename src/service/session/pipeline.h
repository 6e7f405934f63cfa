/*
 * pipeline.h
 *		The service's side of a pipeline, from PLAN to CLOSE.
 */
#ifndef GPUEXT_SERVICE_PIPELINE_H
#define GPUEXT_SERVICE_PIPELINE_H

#include "service/common/service.h"

typedef struct Pipeline Pipeline;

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

/* After a failure of any of these, the pipeline can only be closed. */
extern bool pipeline_open(Pipeline **pipeline, const DeviceStream *stream, const PlanRequest *request,
						  void *questions);
extern bool pipeline_restart(Pipeline *pipeline, const PlanRequest *request, void *questions);
extern bool pipeline_pull(Pipeline *pipeline, const Peer *peer, EngineFetch fetch, void *rows);
extern void pipeline_close(Pipeline *pipeline);

#endif /* GPUEXT_SERVICE_PIPELINE_H */
