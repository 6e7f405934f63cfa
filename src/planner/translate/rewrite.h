/*
 * rewrite.h
 *		Puts device plans in the place of parts of a finished plan.
 */
#ifndef GPUEXT_REWRITE_H
#define GPUEXT_REWRITE_H

#include "planner/translate/builder.h"

extern Choice *choose_plan(Rewriting *rewriting, Plan *stock, Demand demand);
extern const Choice *subplan_choice(Rewriting *rewriting, int id);
extern void add_offloads(Offloads *sum, const Offloads *more);

#endif /* GPUEXT_REWRITE_H */
