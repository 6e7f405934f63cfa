/*
 * plan_cost.h
 *		Predicts a device plan's time, energy and memory.
 */
#ifndef GPUEXT_PLAN_COST_H
#define GPUEXT_PLAN_COST_H

#include "planner/translate/builder.h"

typedef struct PlanPrediction
{
	DeviceCost device_cost;
	Cost inputs_startup; /* of the nodes that PostgreSQL executes */
	Cost inputs_total;
} PlanPrediction;

extern bool predict_device_plan(PlanBuilder *builder, const Compiled *compiled, const Hello *service,
								double fraction, PlanPrediction *prediction);

#endif /* GPUEXT_PLAN_COST_H */
