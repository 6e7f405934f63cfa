/*
 * hazards.h
 *		How a device plan could be told from the stock nodes that it replaces.
 */
#ifndef GPUEXT_HAZARDS_H
#define GPUEXT_HAZARDS_H

#include "planner/translate/builder.h"

extern bool find_hazards(PlanBuilder *builder, const Choice *choice, List *targets);
extern bool keep_toasted(PlanBuilder *builder, const Demand *demand);

#endif /* GPUEXT_HAZARDS_H */
