/*
 * planner.h
 *		Where gpuext enters the planner.
 */
#ifndef GPUEXT_PLANNER_H
#define GPUEXT_PLANNER_H

#include "planner/analyze/planning.h"

extern void planner_install(void);
extern PlannedStmt *plan_deferred(const Query *query, const char *text, int options, ParamListInfo params);
extern PlannedStmt *plan_with_decisions(Query *query, const char *text, Planning *planning);

#endif /* GPUEXT_PLANNER_H */
