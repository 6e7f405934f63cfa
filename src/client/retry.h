/*
 * retry.h
 *		What becomes of work that a device has failed.
 */
#ifndef GPUEXT_RETRY_H
#define GPUEXT_RETRY_H

#include "client/channel.h"
#include "client/placement.h"

/* The attempts that one piece of work has had. */
typedef struct Retries
{
	int count;
	bool shuns_gpu;
	bool is_for_postgres;
} Retries;

/* Those of the statement that is being repeated, which new work starts from. */
extern Retries statement_retries;

extern uint64 failures_reported; /* by this backend */

extern bool start_work(Channel *channel, Placement placement, const Retries *retries,
					   Destination *destination);
extern void await_starting_service(double stock_seconds);
extern bool prepare_retry(const char *what, const Channel *channel, DeviceKind device, double stock_seconds,
						  Retries *retries);
extern void report_fallback(const char *node, const Reason *problem);

#endif /* GPUEXT_RETRY_H */
