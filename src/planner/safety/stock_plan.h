/*
 * stock_plan.h
 *		Whether the outcome of another planning may stand in for the stock plan.
 */
#ifndef GPUEXT_STOCK_PLAN_H
#define GPUEXT_STOCK_PLAN_H

#include "planner/safety/observers.h"

/* PostgreSQL's own plan for a statement, whose answer and whose errors any other must keep. */
typedef struct StockPlan
{
	PlannedStmt *plan;
	bool is_volatile;
	bool can_restart; /* after an error of another plan */
	int hazards;	  /* that every plan has, as when it is made of another query */
	Query *query;	  /* see defer_stock_plan() */
} StockPlan;

/* What has been found of a plan that may stand in. */
typedef struct Replacement
{
	int hazards;
	bool any_order; /* see Observation */
} Replacement;

extern StockPlan describe_stock_plan(PlannedStmt *plan);
extern bool computes_scalars_early(const Plan *plan);
extern bool may_replace(const StockPlan *stock, const PlannedStmt *other, bool exact_floats,
						bool keeps_errors, Replacement *replacement, Reason *reason);
extern bool defer_stock_plan(StockPlan *stock, Query *query);
extern void guard_plan(const StockPlan *stock, PlannedStmt *chosen, int hazards, int options);

#endif /* GPUEXT_STOCK_PLAN_H */
