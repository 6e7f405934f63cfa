/*
 * builder.h
 *		What is known of a device plan that is being put together.
 */
#ifndef GPUEXT_BUILDER_H
#define GPUEXT_BUILDER_H

#include "plan/compile.h"
#include "planner/translate/choice.h"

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
	bool is_in_waves;
	bool is_grouped; /* it stores the levels of grouping sets */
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
	double *pairs; /* of a join, before its conditions */
	OperatorRisk *risks;
	Bitmapset *nullable;
	Bitmapset *tables; /* by range table index */
	int gpu_nodes;
	int lateral_joins;

	bool may_normalize; /* the subplans that it takes in */
	bool may_reorder;
	Changes changes;

	bool has_group;		/* a grouping is above the node at hand */
	bool has_hash_join; /* whose stock order no device can give */
	bool is_rescanned;
	bool may_nest;		 /* a breaker, a subquery or a subplan may feed another operator */
	bool is_nested;		 /* one does */
	bool saves_memory;	 /* it takes even those tables in waves that are not too large for one supply */
	bool must_agree;	 /* the node at hand is in a subplan, which PostgreSQL may run too */
	List *initplans;	 /* the tops of those that are stored, until the next Gpu node takes them */
	Bitmapset *collated; /* the keys of the next translate_side() that PostgreSQL must order */
	Cost kept;			 /* of what the stock nodes would build only once for all rescans */
	int hazards;
	Reason reason;
	Reason obstacle; /* why the first node that is an input could not be more */
} PlanBuilder;

#endif /* GPUEXT_BUILDER_H */
