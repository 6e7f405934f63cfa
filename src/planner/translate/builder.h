/*
 * builder.h
 *		What is known of a plan that is being rewritten, and of a device plan within it.
 */
#ifndef GPUEXT_BUILDER_H
#define GPUEXT_BUILDER_H

#include "plan/compile.h"
#include "planner/cost/model.h"
#include "planner/safety/observers.h"

/* Sums over those in a plan, without the nodes that are their inputs. */
typedef struct Offloads
{
	int gpu_nodes;
	Cost cost;	   /* for the demanded fraction */
	Cost deferred; /* that the next execution pays beyond its share */
	Prediction run;
	int hazards;	   /* see executor/guard.h */
	Bitmapset *spared; /* the ids of the subplans that they run themselves, and PostgreSQL need not */
} Offloads;

/* The best that was found for a subtree. */
typedef struct Choice
{
	Plan *stock;
	Plan *best;
	Demand demand;
	struct Choice *outer;
	struct Choice *inner;
	List *others; /* for other_children() */

	Cost hidden; /* that the best plan's stock nodes cost beyond PostgreSQL's estimate */
	Cost saving; /* on that estimate, for the demanded fraction */
	Offloads offloads;
} Choice;

/* One plan that is being rewritten. */
typedef struct Rewriting
{
	PlannedStmt *stock;
	bool always;
	bool is_volatile; /* so no node may be run twice */
	bool can_restart; /* see StockPlan */
	const Observation *observation;
	bool hides_rows;
	bool explaining;
	int lateral_joins;
	List *decisions;
	Choice **subqueries; /* by plan id, once a device plan has wanted one */
} Rewriting;

typedef struct TableFacts
{
	Oid relation;
	double pages;
} TableFacts;

/* What is known of an input, for the model. */
typedef struct InputFacts
{
	List *tables;
	Oid relation; /* the first, whose statistics stand for all */
	double pages;
	double rows;
	double width;
	const Choice *choice; /* of a plan */
	int subplan;		  /* the id of the CTE or initplan that is stored, or 0 */
} InputFacts;

/* What speaks against running an operator, and those below it, when PostgreSQL might not. */
typedef struct OperatorRisk
{
	bool may_raise;
	bool runs_node; /* one of PostgreSQL's is an input */
} OperatorRisk;

/* A device plan that is being put together.  Its sets and lists are replaced, never changed: see
 * rewind_builder().
 */
typedef struct PlanBuilder
{
	Rewriting *rewriting;
	DevicePlanSpec spec;
	InputFacts *inputs;
	double *rows;  /* by operator */
	double *pairs; /* of a fuzzy join, before its conditions */
	OperatorRisk *risks;
	Bitmapset *nullable;
	int gpu_nodes;
	bool has_group;		/* a grouping is above the node at hand */
	bool has_hash_join; /* whose stock order no device can give */
	bool is_rescanned;
	bool may_nest;		 /* a breaker, a subquery or a subplan may feed another operator */
	bool is_nested;		 /* one does */
	bool must_agree;	 /* the node at hand is in a subplan, which PostgreSQL may run too */
	List *initplans;	 /* the tops of those that are stored, until the next Gpu node takes them */
	Bitmapset *collated; /* the keys of the next translate_side() that PostgreSQL must order */
	Cost kept;			 /* of what the stock nodes would build only once for all rescans */
	int hazards;
	Reason reason;
} PlanBuilder;

#endif /* GPUEXT_BUILDER_H */
