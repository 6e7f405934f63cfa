/*
 * aggregates.h
 *		PostgreSQL's aggregates as expressions over those of a device.
 */
#ifndef GPUEXT_AGGREGATES_H
#define GPUEXT_AGGREGATES_H

#include "nodes/primnodes.h"

#include "common.h"

/* The results are Vars with a varno that no plan has. */
#define UNPLACED_INPUT (ENGINE_MAX_INPUTS + 1)

/* The calls of one grouping or window.  Their parameters, and the nodes of their keys, are places in
 * "operands". */
typedef struct Aggregates
{
	bool in_window;
	EngineGroup group;
	List *results;
	List *arguments;
	List *operands;
	bool is_distinct;  /* the Aggref at hand is */
	bool is_presorted; /* PostgreSQL sorts the rows for one of them */
	bool picks_value;  /* one picks among equal values that can be told apart */
	bool has_floats;   /* PostgreSQL's sums of those depend on the rows' order, though a device's do not */
	bool builds_array;
	const char *problem;
} Aggregates;

typedef struct DeviceCall
{
	EngineAggregateKind kind;
	Expr *argument;
	Oid type; /* of the result */
	Oid collation;
	Expr *parameter;
	int first_key;
	int nkeys;
	bool is_distinct;
} DeviceCall;

/* aggregates.c */
extern Node *replace_aggregates(Node *expr, Aggregates *aggregates);
extern Expr *count_rows(Aggregates *aggregates);
extern List *merge_calls(const Aggregates *calls, int first, Aggregates *merged);
extern Expr *add_call(Aggregates *aggregates, DeviceCall call);
extern uint16 add_operand(Aggregates *aggregates, Expr *operand);
extern Expr *filtered(const Aggref *aggref, Expr *value);
extern Expr *argument_of(const Aggref *aggref, int place);

/* These two return NULL for a call that a device cannot do. */
extern Expr *express_ordered(Aggregates *aggregates, const Aggref *aggref, const char *name);
extern Expr *express_window_function(Aggregates *aggregates, const Aggref *call);

#endif /* GPUEXT_AGGREGATES_H */
