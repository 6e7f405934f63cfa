/*
 * compile.h
 *		Turns a PipelineSpec into a device's plan.
 */
#ifndef GPUEXT_COMPILE_H
#define GPUEXT_COMPILE_H

#include "pipeline/compiled.h"

extern uint32 made_inputs(const PipelineSpec *spec);
extern List *host_quals(const StepSpec *step, const Program *program);
extern Compiled *pipeline_compile(const PipelineSpec *spec);

#endif /* GPUEXT_COMPILE_H */
