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

/* What one of pg_trgm's functions makes of its score. */
typedef enum ScoreUse
{
	SCORE_NONE, /* it is not pg_trgm's */
	SCORE_ITSELF,
	SCORE_TESTED, /* against a setting */
	SCORE_AS_DISTANCE
} ScoreUse;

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

	/* PostgreSQL's time for one call, by the strings' lengths. */
	double (*call_seconds)(double first, double second);

	const Nearness *nearness; /* NULL leaves the selectivity of a threshold to PostgreSQL */
	ScoreUse score;
	bool has_costs;
	bool has_bound;
	bool is_commuted; /* the operation takes its strings the other way round */
} DistanceForm;

extern const DistanceForm *find_distance_form(const char *library, const char *symbol);

#endif /* GPUEXT_MEASURES_H */
