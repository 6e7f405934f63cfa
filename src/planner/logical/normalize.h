/*
 * normalize.h
 *		Restates a part of the stock plan in the few kinds of node that a device has.
 *
 * A normal plan has only sequential scans, hash joins and loops without parameters below its
 * groupings and sorts.  It is made to be translated, and PostgreSQL never executes a node of it.
 * Whatever needs no change, or cannot be changed, is the stock node itself.
 */
#ifndef GPUEXT_NORMALIZE_H
#define GPUEXT_NORMALIZE_H

#include "nodes/plannodes.h"

#include "common.h"

typedef struct NormalizeOptions
{
	const PlannedStmt *statement;
	const Hello *service;
	bool has_distance;		  /* the statement computes one */
	bool keeps_cheap_indexes; /* such a scan is an input of the device plan */
	bool may_reorder;		  /* joins, which lets subqueries be unnested too */
	bool may_add_errors;	  /* the stock plan can decide about one */
	bool is_partial;		  /* the rows may be read only in part */
} NormalizeOptions;

/* How a normal plan differs from the stock plan, beyond having no parallel workers. */
typedef struct Changes
{
	bool is_reshaped;	 /* its scans or joins are others */
	bool is_reordered;	 /* by what NormalizeOptions.may_reorder allows */
	bool drops_index;	 /* one that narrows a scan */
	bool may_add_errors; /* it evaluates rows that the stock plan need not */
	Bitmapset *unnested; /* the ids of the subplans that have become joins */
} Changes;

#define NO_ORIGIN (-1)

static inline bool
is_made_node(const Plan *plan)
{
	return plan->plan_node_id < 0;
}

/* The id of the stock node that has the same rows and columns, or NO_ORIGIN. */
static inline int
origin_id(const Plan *plan)
{
	return is_made_node(plan) ? -2 - plan->plan_node_id : plan->plan_node_id;
}

extern Plan *normalize_plan(const NormalizeOptions *options, Plan *plan, bool needs_order, Changes *changes);

#endif /* GPUEXT_NORMALIZE_H */
