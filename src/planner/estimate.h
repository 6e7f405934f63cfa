/*
 * estimate.h
 *		The cost and selectivity of edit distances, which core does not know.
 */
#ifndef GPUEXT_ESTIMATE_H
#define GPUEXT_ESTIMATE_H

#include "nodes/pathnodes.h"

extern double estimate_length(PlannerInfo *root, const Expr *text);
extern int count_calls(const Expr *expr);
extern double estimate_cells(PlannerInfo *root, const Expr *distance);
extern double estimate_distance_seconds(PlannerInfo *root, const void *expr);
extern Selectivity estimate_selectivity(PlannerInfo *root, RelOptInfo *rel, List *quals);

#endif /* GPUEXT_ESTIMATE_H */
