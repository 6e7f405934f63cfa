/*
 * demand.h
 *		What the nodes of a finished plan want of their children.
 */
#ifndef GPUEXT_DEMAND_H
#define GPUEXT_DEMAND_H

#include "common.h"
#include "planner/plans.h"

/* What the nodes above want of a node. */
typedef struct Demand
{
	double fraction; /* of its rows */
	bool partial;	 /* they may stop before its end */
	bool some_columns;
	Bitmapset *columns; /* which, by resno */
	bool rescanned;
	bool shows_order;  /* an aggregate or a window function makes values of their order */
	bool in_cursor;	   /* a cursor may move backward over it, or ask for its current row */
	bool has_distance; /* one of them computes an edit distance */
	const Limit *limit;
	const WindowAgg *window;
	const Plan *reader; /* the nearest that does more than filter and project */
} Demand;

extern Demand statement_demand(const PlannedStmt *statement, int options);
extern Demand child_demand(const Plan *parent, const Plan *child, const Demand *demand);
extern Demand likely_demand(const PlannedStmt *statement, const Plan *parent, const Plan *child,
							const Demand *demand);
extern Demand subplan_demand(const Plan *subplan);
extern void narrow_for_window(const WindowAgg *window, const Sort *sort, EngineSort *narrowed);

#endif /* GPUEXT_DEMAND_H */
