/*
 * read_ahead.h
 *		What may be computed before core would, as it cannot raise an error.
 */
#ifndef GPUEXT_READ_AHEAD_H
#define GPUEXT_READ_AHEAD_H

#include "planner/chain_state.h"

extern bool cannot_raise(const void *expr);
extern bool raises_only_for_length(const void *expr);
extern bool plan_may_skip_errors(const Plan *plan, Demand demand);
extern bool steps_cannot_raise(const PipelineSpec *spec, int top);
extern bool read_whole_safely(Chain *chain, int top);
extern bool may_read_ahead(const Chain *chain);

#endif /* GPUEXT_READ_AHEAD_H */
