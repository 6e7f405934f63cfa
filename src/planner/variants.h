/*
 * variants.h
 *		Chooses among the stock plan and rewritten ones.
 */
#ifndef GPUEXT_VARIANTS_H
#define GPUEXT_VARIANTS_H

#include "planner/analyze/planning.h"
#include "planner/safety/stock_plan.h"

typedef PlannedStmt *(*PlanVariant)(void *arg, Query *other, Planning planning, int options);
extern PlannedStmt *choose_variant(Planning *planning, Query *query, PlannedStmt *first, StockPlan stock,
								   int hazards, int options, PlanVariant plan_again, void *arg);

#endif /* GPUEXT_VARIANTS_H */
