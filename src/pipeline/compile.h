/*
 * compile.h
 *		Turns a PipelineSpec into a device's plan.
 */
#ifndef GPUEXT_COMPILE_H
#define GPUEXT_COMPILE_H

#include "pipeline/compiled.h"

extern List *host_quals(const StepSpec *step, const Program *program);
extern Compiled *pipeline_compile(const PipelineSpec *spec, Reason *reason);

#endif /* GPUEXT_COMPILE_H */
