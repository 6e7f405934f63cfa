/*
 * idle_subplans.h
 *		Makes a subplan cheap to start if it is not expected to run.
 */
#ifndef GPUEXT_IDLE_SUBPLANS_H
#define GPUEXT_IDLE_SUBPLANS_H

#include "nodes/plannodes.h"

extern Plan *with_small_tables(Plan *plan);

#endif /* GPUEXT_IDLE_SUBPLANS_H */
