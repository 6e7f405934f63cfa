/*
 * plan_hash.h
 *		Hashes a part of the stock plan, to know it again in a later statement.
 */
#ifndef GPUEXT_PLAN_HASH_H
#define GPUEXT_PLAN_HASH_H

#include "nodes/plannodes.h"

#include "plan/history.h"

extern HistoryKeys statement_keys(const PlannedStmt *statement);
extern HistoryKeys history_keys(const PlannedStmt *statement, HistoryKeys keys, const Plan *plan,
								const Limit *limit);

#endif /* GPUEXT_PLAN_HASH_H */
