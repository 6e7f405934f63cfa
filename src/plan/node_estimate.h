/*
 * node_estimate.h
 *		Where the planner has put a Gpu node, and what it expects of it.
 */
#ifndef GPUEXT_NODE_ESTIMATE_H
#define GPUEXT_NODE_ESTIMATE_H

#include "nodes/plannodes.h"

#include "client/placement.h"

/* Time, and the energy that the whole machine uses in it. */
typedef struct Prediction
{
	double seconds;
	double joules;
} Prediction;

/* The predictions for the next execution of a whole statement. */
typedef struct StatementEstimate
{
	Prediction chosen;
	Prediction stock;
	int stock_workers;
} StatementEstimate;

/* The top of each device plan has one, and so has a fuzzy scan. */
typedef struct NodeEstimate
{
	Placement placement;
	DeviceKind device;	  /* that this stood for while planning */
	Prediction run;		  /* the next execution, without the nodes that are inputs */
	double setup_seconds; /* the part of it that later ones are spared */
	Prediction rival;	  /* PostgreSQL's; of a device plan, only its time */
	int rival_workers;
	StatementEstimate statement; /* in a statement's first such node */
} NodeEstimate;

/* A plan may hold only nodes, so a struct goes into a bytea. */
extern Const *make_blob(const void *data, size_t size);
extern void *blob_data(const CustomScan *node, int index);

/* It is the last of custom_private. */
extern void node_estimate_store(const NodeEstimate *estimate, CustomScan *node);
extern NodeEstimate *node_estimate_of(const CustomScan *node);
extern void node_estimate_explain(const NodeEstimate *estimate, ExplainState *es);

#endif /* GPUEXT_NODE_ESTIMATE_H */
