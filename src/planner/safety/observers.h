/*
 * observers.h
 *		What the nodes of a plan can notice of the way in which their rows are made.
 */
#ifndef GPUEXT_OBSERVERS_H
#define GPUEXT_OBSERVERS_H

#include "planner/analyze/demand.h"

/* Why a plan or a device plan is refused. */
#define ORDER_REASON "the result depends on the order in which the stock plan makes its rows"
#define ORDER_HINT "Sort the rows by a primary key, or by all of their columns."
#define ERROR_REASON                                                                                         \
	"rows that the stock plan skips could raise an error, and the statement cannot be run again"
#define TABLE_LOCK_REASON "a serializable transaction would lock all of a table that an index narrows"

/* What decides the order of the rows wherever the result depends on it, from the weakest tie to the plan. */
typedef enum OrderSource
{
	ORDER_FREE,	   /* nothing observes an order, or parallel workers make it vary */
	ORDER_SORTED,  /* a sort whose ties cannot be told apart */
	ORDER_GROUPED, /* an aggregate that sorts its groups */
	ORDER_OF_PLAN  /* the plan's choice of scans, joins and hash tables */
} OrderSource;

/* The observers of one statement. */
typedef struct Observation
{
	const PlannedStmt *statement;
	bool is_volatile;
	bool exact_floats;	 /* float aggregates will not depend on the order of their rows */
	bool any_order;		 /* the stock plan's order is free, so this plan's is too */
	OrderSource order;	 /* the strongest in the statement */
	Observers *subplans; /* by plan id, less one */
	bool sees_widths;	 /* of any rows so far, which a subquery's value may be in */
	bool has_risky_ties; /* a fuzzy scan helps to choose among ties, of which some could raise an error */
	List *group_keys;	 /* of each grouping whose order is observed */
} Observation;

extern bool statement_is_volatile(const PlannedStmt *statement);
extern Observation observe_statement(const PlannedStmt *statement, bool is_volatile, bool exact_floats,
									 bool any_order);
extern void observe_node(const Observation *observation, const Plan *plan, Demand *demand);
extern Observers child_observers(const Observation *observation, const Plan *parent, const Plan *child,
								 const Demand *demand);
extern OrderSource order_source(const Observation *observation, const Plan *plan, const Demand *demand);

#endif /* GPUEXT_OBSERVERS_H */
