/*
 * compile_calls.h
 *		Compiles the aggregates of a grouping, or the functions and frame of a window.
 */
#ifndef GPUEXT_COMPILE_CALLS_H
#define GPUEXT_COMPILE_CALLS_H

#include "plan/compiled.h"

extern int compile_value(Program *program, Expr *value);
extern bool compile_calls(Compiled *compiled, const OperatorSpec *spec, int index);

#endif /* GPUEXT_COMPILE_CALLS_H */
