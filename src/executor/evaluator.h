/*
 * evaluator.h
 *		Computes the keys and arguments that a device has left undecided.
 */
#ifndef GPUEXT_EVALUATOR_H
#define GPUEXT_EVALUATOR_H

#include "executor/recheck.h"

extern void evaluate_records(const Rechecker *rechecker, const HostValue *wanted, char *records, uint32 count,
							 Answer *answer);

#endif /* GPUEXT_EVALUATOR_H */
