/*
 * plan_prewarm.h
 *		Makes the planner's requests when their plan is run.
 */
#ifndef GPUEXT_PLAN_PREWARM_H
#define GPUEXT_PLAN_PREWARM_H

#include "nodes/plannodes.h"

#include "cache/prewarm_queue.h"

extern void prewarm_when_run(PlannedStmt *plan, const PrewarmColumns *columns, const Program *program);
extern void plan_prewarm_install(void);

#endif /* GPUEXT_PLAN_PREWARM_H */
