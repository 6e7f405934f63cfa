/*
 * aggregates.h
 *		Checks the aggregates of a grouping, and the functions and frame of a window.
 */
#ifndef GPUEXT_VALIDATE_AGGREGATES_H
#define GPUEXT_VALIDATE_AGGREGATES_H

#include "engine.h"

/* The operator's program and its order are sound.  "made" is the input of its results. */
extern bool aggregates_are_sound(const EngineOperator *op, const EngineInput *made);
extern bool window_is_sound(const EngineOperator *op, const EngineInput *made);

extern bool is_orderable(const EngineProgram *program, int node, uint32_t collation);

#endif /* GPUEXT_VALIDATE_AGGREGATES_H */
