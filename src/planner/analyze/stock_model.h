/*
 * stock_model.h
 *		Predicts a plan that PostgreSQL executes.
 */
#ifndef GPUEXT_STOCK_MODEL_H
#define GPUEXT_STOCK_MODEL_H

#include "planner/analyze/demand.h"
#include "planner/cost/model.h"

/* The cost and the predictions of a whole plan. */
typedef struct Score
{
	Cost cost;
	StatementEstimate statement;
} Score;

extern double expression_seconds(const void *expr);
extern int planned_workers(const Plan *plan);
extern Cost node_surplus(const PlannedStmt *statement, const Plan *plan, const Demand *demand,
						 double divisor);
extern Score score_plan(const Hello *service, const PlannedStmt *statement, Demand demand);
extern Cost subtree_cost(const Hello *service, const PlannedStmt *statement, const Plan *plan, Demand demand);
extern double subtree_seconds(const PlannedStmt *statement, const Plan *plan);

#endif /* GPUEXT_STOCK_MODEL_H */
