/*
 * inputs.h
 *		What a device plan's inputs cost, and which of their columns it gets.
 */
#ifndef GPUEXT_INPUTS_H
#define GPUEXT_INPUTS_H

#include "planner/translate/builder.h"

extern double text_bytes(const PlanBuilder *builder, const Program *program);
extern Residency input_residency(const PlanBuilder *builder, int input, const Program *program,
								 const Hello *service);
extern double fetch_seconds(const InputFacts *input);
extern double rows_returned(const PlanBuilder *builder);
extern void request_inputs_prewarm(const PlanBuilder *builder, const Compiled *compiled);
extern void choose_shipped(PlanBuilder *builder, const Hello *service);

#endif /* GPUEXT_INPUTS_H */
