/*
 * offer.h
 *		One device plan for a part of the stock plan, and its price.
 */
#ifndef GPUEXT_OFFER_H
#define GPUEXT_OFFER_H

#include "planner/translate/builder.h"

typedef struct Offer
{
	PlanBuilder builder; /* it has the reason, if the offer fails or loses */
	const Choice *normal;
	const Hello *service;
	Plan *top;
	DeviceCost device_cost;
	Cost cost;	  /* with its inputs, and less the subplans that it spares PostgreSQL */
	Cost caution; /* by which it must win */
	bool precomputes_condition;
} Offer;

extern bool is_offloadable(const Choice *choice);
extern bool make_offer(const Choice *choice, Offer *offer);
extern bool offer_wins(const Choice *choice, Offer *offer);
extern void adopt_offer(Choice *choice, Offer *offer);
extern Plan *with_labels(const Plan *plan, const List *targets);

#endif /* GPUEXT_OFFER_H */
