/*
 * rewrite.h
 *		Puts device plans in the place of parts of a finished plan.
 */
#ifndef GPUEXT_REWRITE_H
#define GPUEXT_REWRITE_H

#include "planner/translate/choice.h"

/* Trying a device plan takes about so long for each node of the stock plan. */
#define NODE_PLANNING_SECONDS 15e-6

extern const Choice *settle_choice(Choice *choice);

#endif /* GPUEXT_REWRITE_H */
