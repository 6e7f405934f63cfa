/*
 * guard.h
 *		Runs a statement's stock plan wherever the chosen plan could behave otherwise.
 */
#ifndef GPUEXT_GUARD_H
#define GPUEXT_GUARD_H

#include "nodes/execnodes.h"

/* How a chosen plan could differ from the stock plan, in ways that only its execution reveals. */
typedef enum Hazard
{
	HAZARD_ERROR = 1 << 0,		  /* it evaluates rows that stock need not, and one might raise an error */
	HAZARD_PARTIAL_READ = 1 << 1, /* it equals stock only if all its rows are read at once */
	HAZARD_LONG_STRING = 1 << 2,  /* a fuzzy join must know if only some of its rows are read */
	HAZARD_TABLE_LOCK = 1 << 3	  /* it takes a predicate lock on a table of which stock locks a part */
} Hazard;

typedef struct Guard
{
	PlannedStmt *stock; /* NULL if it is yet to be made */
	int hazards;

	/* For a caller that reads only some rows, all of them may be made at the first fetch. */
	int most_rows_ahead; /* if there are no more than these; 0 for never, and INT_MAX for any number */
	double least_share;	 /* and if the caller is likely to read this share of them */

	/* What a stock plan that is yet to be made is made of. */
	Query *query;
	int options;
} Guard;

typedef PlannedStmt *(*StockPlanner)(const Query *query, const char *text, int options, ParamListInfo params);

extern void guard_attach(PlannedStmt *chosen, Guard guard);
extern bool takes_predicate_locks(void);
extern bool statement_is_read_in_part(const EState *estate);
extern void guard_install(StockPlanner planner);

#endif /* GPUEXT_GUARD_H */
