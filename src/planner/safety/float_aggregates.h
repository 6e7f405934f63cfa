/*
 * float_aggregates.h
 *		Gives all float aggregates of an offloaded statement the results that a device has.
 */
#ifndef GPUEXT_FLOAT_AGGREGATES_H
#define GPUEXT_FLOAT_AGGREGATES_H

#include "planner/analyze/plans.h"

extern bool is_float_aggregate(Oid aggregate);
extern bool has_float_aggregates(const Plan *plan);
extern bool can_make_floats_exact(const PlannedStmt *statement);
extern void make_all_floats_exact(Plan *plan);
extern void depend_on_float_aggregates(PlannedStmt *statement, const PlannedStmt *original);

#endif /* GPUEXT_FLOAT_AGGREGATES_H */
