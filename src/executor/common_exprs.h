/*
 * common_exprs.h
 *		Has PostgreSQL evaluate a row's costly expressions once, however often they occur.
 */
#ifndef GPUEXT_COMMON_EXPRS_H
#define GPUEXT_COMMON_EXPRS_H

#include "nodes/execnodes.h"

extern ProjectionInfo *share_in_projection(ProjectionInfo *projection, const PlanState *node);
extern ExprState *share_in_condition(ExprState *condition, const PlanState *node);
extern void common_exprs_install(void);

#endif /* GPUEXT_COMMON_EXPRS_H */
