/*
 * host_values.h
 *		Lets a breaker ask PostgreSQL for the keys and arguments that are undecided.
 */
#ifndef GPUEXT_HOST_VALUES_H
#define GPUEXT_HOST_VALUES_H

#include "plan/compiled.h"

extern void compile_host_values(Compiled *compiled, const DevicePlanSpec *spec, int index);

#endif /* GPUEXT_HOST_VALUES_H */
