/*
 * bins.h
 *		Estimates the groups of time bins.
 */
#ifndef GPUEXT_BINS_H
#define GPUEXT_BINS_H

#include "access/htup.h"
#include "nodes/pathnodes.h"

#include "common.h"

extern double span_of_key(const Expr *key, Node **time);
extern double count_bins(const Expr *call, HeapTuple statistics);
extern void estimate_binned_groups(PlannerInfo *root, const RelOptInfo *input, RelOptInfo *grouped);

#endif /* GPUEXT_BINS_H */
