/*
 * compile.h
 *		Turns a DevicePlanSpec into a device's plan.
 */
#ifndef GPUEXT_COMPILE_H
#define GPUEXT_COMPILE_H

#include "plan/compiled.h"

extern List *host_quals(const OperatorSpec *op, const Program *program);
extern Compiled *compile_device_plan(const DevicePlanSpec *spec, Reason *reason);

#endif /* GPUEXT_COMPILE_H */
