/*
 * demand.h
 *		What the nodes of a finished plan want of their children.
 */
#ifndef GPUEXT_DEMAND_H
#define GPUEXT_DEMAND_H

#include "common.h"
#include "planner/analyze/plans.h"

/* A cursor option that PostgreSQL does not have.  See planner/translate/clusters.c. */
#define CURSOR_OPT_CLUSTERED (1 << 24)

/* What the nodes above could notice of the way in which a node makes its rows.  observers.c fills it in. */
typedef struct Observers
{
	bool see_order;			 /* the result depends on the order of the rows */
	bool see_widths;		 /* and that order on their true or estimated sizes, as after a hash table */
	bool may_raise;			 /* an error, for one of the rows */
	bool may_raise_for_ties; /* above a node that keeps only the first of rows that tie */
	bool may_abandon;		 /* a hash join reads no further if its other side is empty */
	bool change_settings;	 /* between two of the rows */
	bool include_client;	 /* each row is made only when the statement's caller asks for one */
} Observers;

/* What the nodes above want of a node. */
typedef struct Demand
{
	double fraction;	 /* of its rows */
	bool partial;		 /* they may stop before its end */
	bool reads_all_ties; /* but never among rows that tie */
	bool some_columns;
	Bitmapset *columns; /* which, by resno */
	bool needs_order;	/* they may rely on any order that it promises */
	bool rescanned;
	bool in_worker;		/* the stock plan has a Gather above it */
	bool is_aggregated; /* by a node that could show which of equal values came last */
	bool in_cursor;		/* a cursor may move backward over it, or ask for its current row */
	bool has_distance;	/* one of them computes an edit distance */
	bool is_clustered;	/* the client wants only the connected components of its pairs */
	const Limit *limit;
	const WindowAgg *window;
	const Plan *reader; /* the nearest that does more than filter and project */
	Observers observers;
} Demand;

extern Demand statement_demand(const PlannedStmt *statement, int options);
extern Demand child_demand(const Plan *parent, const Plan *child, const Demand *demand);
extern Demand likely_demand(const PlannedStmt *statement, const Plan *parent, const Plan *child,
							const Demand *demand);
extern Demand *subplan_demands(const PlannedStmt *statement, Demand demand);
extern double rows_before_stop(const Plan *plan);
extern int narrow_for_window(const WindowAgg *window, const Sort *sort, EngineSort *narrowed);

#endif /* GPUEXT_DEMAND_H */
