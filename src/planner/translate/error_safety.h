/*
 * error_safety.h
 *		What may be computed before core would, as it cannot raise an error.
 */
#ifndef GPUEXT_ERROR_SAFETY_H
#define GPUEXT_ERROR_SAFETY_H

#include "planner/safety/raising.h"
#include "planner/translate/chain_state.h"

extern bool plan_may_skip_errors(const Plan *plan, Demand demand);
extern StepRisk assess_step(const Chain *chain, const StepSpec *step);
extern bool left_side_may_raise(const Chain *chain, const StepSpec *join);
extern void order_join_sides(const Chain *chain, StepSpec *join);
extern bool read_whole_safely(Chain *chain, int top);
extern bool may_read_ahead(const Chain *chain, bool at_run_time);

#endif /* GPUEXT_ERROR_SAFETY_H */
