/*
 * admission.h
 *		Decides when a request may start.
 */
#ifndef GPUEXT_ADMISSION_H
#define GPUEXT_ADMISSION_H

#include "service/service.h"

/* A pipeline's claim to working memory. */
typedef struct Claim
{
	DeviceKind device;
	uint32_t pid; /* of its backend */
	uint64_t bytes;
	bool is_listed;
	bool is_granted;
	struct Claim *next;
} Claim;

extern bool admission_claim(Claim *claim, const PlanRequest *request, EngineInterrupt interrupt, void *arg);
extern void admission_release(Claim *claim);

extern void admission_start(void);
extern bool admission_enter_gpu(void);
extern void admission_leave_gpu(void);

#endif /* GPUEXT_ADMISSION_H */
