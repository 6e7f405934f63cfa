/*
 * projection.h
 *		Has the device compute what it can of a pipeline's targets.
 */
#ifndef GPUEXT_PROJECTION_H
#define GPUEXT_PROJECTION_H

#include "pipeline/compiled.h"

extern void compile_projection(Compiled *compiled, const PipelineSpec *spec);

#endif /* GPUEXT_PROJECTION_H */
