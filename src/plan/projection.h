/*
 * projection.h
 *		Has the device compute what it can of a device plan's targets.
 */
#ifndef GPUEXT_PROJECTION_H
#define GPUEXT_PROJECTION_H

#include "plan/compiled.h"

extern void compile_projection(Compiled *compiled, const DevicePlanSpec *spec);

#endif /* GPUEXT_PROJECTION_H */
