/*
 * error_safety.h
 *		What may be computed before PostgreSQL would, as it cannot raise an error.
 */
#ifndef GPUEXT_ERROR_SAFETY_H
#define GPUEXT_ERROR_SAFETY_H

#include "planner/safety/raising.h"
#include "planner/translate/builder.h"

extern OperatorRisk assess_operator(const PlanBuilder *builder, const OperatorSpec *op);
extern bool left_side_may_raise(const PlanBuilder *builder, const OperatorSpec *join);
extern void order_join_sides(const PlanBuilder *builder, OperatorSpec *join);
extern void allow_other_ties(PlanBuilder *builder, const Choice *choice);
extern bool read_whole_safely(PlanBuilder *builder, int top);
extern bool may_read_ahead(const PlanBuilder *builder, bool at_run_time);

#endif /* GPUEXT_ERROR_SAFETY_H */
