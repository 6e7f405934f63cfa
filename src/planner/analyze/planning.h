/*
 * planning.h
 *		One pass of the planner, and what it has decided.
 */
#ifndef GPUEXT_PLANNING_H
#define GPUEXT_PLANNING_H

#include "nodes/pathnodes.h"

#include "planner/cost/model.h"

/* What became of one table in a query, or of one join or sort. */
typedef struct Decision
{
	RelOptInfo *rel;
	Oid relation;
	bool offloaded;
	const char *subject; /* the kind of node, unless it is a fuzzy scan */
	Reason reason;
} Decision;

/* One pass of the planner with device paths. */
typedef struct Planning
{
	bool repriced;	/* PostgreSQL's costs or estimates were changed */
	bool offloaded; /* the plan has a device node */
	bool has_distance;
	bool explaining;
	bool is_for_shards; /* it adds no paths, and makes the scans of foreign tables seem costly */
	bool is_sliced;		/* it adds no paths, and only estimates slices */
	bool keeps_shape;	/* a fuzzy scan only takes the place of a sequential one, at that one's estimates */
	bool may_reshape;	/* other estimates could change more of the plan than a scan's method */
	bool loses_index;	/* without that, PostgreSQL's best scan of the only table uses one */
	Reason reason;		/* why the whole query stays on PostgreSQL */
	List *decisions;
} Planning;

/* The state of the innermost call of the planner; NULL if that call makes a stock plan. */
extern Planning *current_planning;

extern void note_scan_chosen(const RelOptInfo *rel, DeviceKind device);
extern List *as_outdone(List *decisions, const char *why);

#endif /* GPUEXT_PLANNING_H */
