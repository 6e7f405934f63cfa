/*
 * plan_wishes.h
 *		Makes the planner's requests when their plan is run.
 */
#ifndef GPUEXT_PLAN_WISHES_H
#define GPUEXT_PLAN_WISHES_H

#include "nodes/plannodes.h"

#include "cache/wishes.h"

extern void prewarm_when_run(PlannedStmt *plan, const PrewarmColumns *columns, const Program *program);
extern void plan_wishes_install(void);

#endif /* GPUEXT_PLAN_WISHES_H */
