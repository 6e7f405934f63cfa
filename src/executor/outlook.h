/*
 * outlook.h
 *		Where the planner has put a Gpu node, and what it expects of it.
 */
#ifndef GPUEXT_OUTLOOK_H
#define GPUEXT_OUTLOOK_H

#include "nodes/plannodes.h"

#include "client/placement.h"

/* Time, and the energy that the whole machine uses in it. */
typedef struct Prediction
{
	double seconds;
	double joules;
} Prediction;

/* The predictions for the next execution of a whole statement. */
typedef struct Verdict
{
	Prediction chosen;
	Prediction stock;
	int stock_workers;
} Verdict;

/* The top of each chain has one, and so has a fuzzy scan. */
typedef struct Outlook
{
	Placement placement;
	DeviceKind device;	  /* that this stood for while planning */
	Prediction run;		  /* the next execution, without the nodes that are inputs */
	double setup_seconds; /* the part of it that later ones are spared */
	Prediction rival;	  /* PostgreSQL's; of a chain, only its time */
	int rival_workers;
	Verdict verdict; /* in a statement's first such node */
} Outlook;

/* A plan may hold only nodes, so a struct goes into a bytea. */
extern Const *make_blob(const void *data, size_t size);
extern void *blob_data(const CustomScan *node, int index);

/* It is the last of custom_private. */
extern void outlook_store(const Outlook *outlook, CustomScan *node);
extern Outlook *outlook_of(const CustomScan *node);
extern void outlook_explain(const Outlook *outlook, ExplainState *es);

#endif /* GPUEXT_OUTLOOK_H */
