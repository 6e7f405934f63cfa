/*
 * measures.h
 *		The SQL functions that are string measures, and what the planner knows of each.
 */
#ifndef GPUEXT_MEASURES_H
#define GPUEXT_MEASURES_H

#include "nodes/nodes.h"

#include "engine.h"

/* Estimates how many strings are near one another, for a measure that is an integer and is lower for nearer
 * ones. */
typedef struct Nearness
{
	/* The share of unrelated strings of some length whose measure is at most the threshold. */
	Selectivity (*share_within)(double length, double threshold);

	/* Tries a value from a column's statistics.  Both strings fit a device, and this must raise no error. */
	bool (*is_within)(const char *bytes, int size, const text *term, int threshold);
} Nearness;

/*
 * One function.  A similarity counts as a distance too.  The arguments: two strings, then costs and a bound
 * where these say so.
 */
typedef struct DistanceForm
{
	const char *library;
	const char *symbol;
	EngineOp op;
	Oid result;

	/* PostgreSQL's time for one call.  "cells" is the product of the strings' lengths. */
	double (*call_seconds)(double cells);

	const Nearness *nearness; /* NULL leaves the selectivity of a threshold to PostgreSQL */
	bool has_costs;
	bool has_bound;
} DistanceForm;

extern const DistanceForm *find_distance_form(const char *library, const char *symbol);

#endif /* GPUEXT_MEASURES_H */
