/*
 * aggregates.h
 *		PostgreSQL's aggregates as expressions over those of a device.
 */
#ifndef GPUEXT_AGGREGATES_H
#define GPUEXT_AGGREGATES_H

#include "nodes/primnodes.h"

#include "common.h"

typedef struct Aggregates
{
	int input;
	EngineGroup group;
	List *results;
	List *arguments;
	bool is_presorted; /* PostgreSQL sorts the rows for one of them */
	bool shows_order;  /* one picks among equal values that can be told apart, or rounds a sum */
	const char *problem;
} Aggregates;

extern Node *replace_aggregates(Node *expr, Aggregates *aggregates);
extern Expr *count_rows(Aggregates *aggregates);

#endif /* GPUEXT_AGGREGATES_H */
