/*
 * shards.h
 *		Fuzzy joins of foreign tables.
 */
#ifndef GPUEXT_SHARDS_H
#define GPUEXT_SHARDS_H

#include "planner/analyze/plans.h"

extern bool joins_shards_by_distance(const PlannedStmt *statement);
extern void discourage_fetching(RelOptInfo *rel);

#endif /* GPUEXT_SHARDS_H */
