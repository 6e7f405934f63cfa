/*
 * plan_features.h
 *		The kinds of node that a finished plan has.
 */
#ifndef GPUEXT_PLAN_FEATURES_H
#define GPUEXT_PLAN_FEATURES_H

#include "nodes/plannodes.h"

typedef struct PlanFeatures
{
	int workers;
	bool has_index;
	bool has_subplan_index;
	bool may_stop_early; /* where no cost shows it */
	bool has_loop;
	bool has_join;
	bool has_distance;
	bool could_flatten; /* apart from its loops */
} PlanFeatures;

extern PlanFeatures features_of(const PlannedStmt *plan);
extern bool keeps_loops(PlanFeatures features);
extern bool could_flatten(PlanFeatures features);
extern bool suits_cursor(const PlannedStmt *plan, PlanFeatures features);

#endif /* GPUEXT_PLAN_FEATURES_H */
