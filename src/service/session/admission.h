/*
 * admission.h
 *		Decides when a request may start.
 */
#ifndef GPUEXT_ADMISSION_H
#define GPUEXT_ADMISSION_H

#include "service/common/service.h"

/* A query's claim to working memory. */
typedef struct Claim
{
	DeviceKind device;
	bool is_reading; /* such claims have a queue of their own, as a device plan may have one of each */
	uint32_t pid;	 /* of its backend */
	uint64_t bytes;
	bool is_listed;
	bool is_granted;
	struct Claim *next;
} Claim;

/* These return false if the wait was cancelled.  Either way the claim must be released. */
extern bool admission_claim_plan(Claim *claim, const PlanRequest *request, EngineInterrupt interrupt,
								 void *arg);
extern bool admission_claim_reading(Claim *claim, uint32_t pid, uint32_t missing_blocks,
									EngineInterrupt interrupt, void *arg);
extern void admission_release(Claim *claim);

extern void admission_start(void);
extern bool admission_enter_gpu(void);
extern void admission_leave_gpu(void);

#endif /* GPUEXT_ADMISSION_H */
