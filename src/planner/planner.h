/*
 * planner.h
 *		Where gpuext enters the planner.
 */
#ifndef GPUEXT_PLANNER_H
#define GPUEXT_PLANNER_H

#include "nodes/pathnodes.h"

#include "planner/model.h"

/* What became of one table in a query, or of one join or sort. */
typedef struct Decision
{
	RelOptInfo *rel;
	Oid relation;
	bool offloaded;
	const char *subject; /* the kind of node, unless it is a fuzzy scan */
	Reason reason;
	Forecast forecast;
} Decision;

/* One pass of the planner with device paths. */
typedef struct Planning
{
	bool repriced;	/* core's costs or estimates were changed */
	bool offloaded; /* the plan has a device node */
	bool has_distance;
	bool explaining;
	bool is_sliced; /* it adds no paths, and only estimates slices */
	Reason reason;	/* why the whole query stays on core */
	List *decisions;
} Planning;

extern bool extension_is_usable(Reason *reason);
extern PlannedStmt *plan_with_decisions(Query *query, const char *text, Planning *planning);

/* screening.c */
extern void screening_install(void);
extern bool finds_one_row(const Query *query);
extern bool may_have_distance(Query *query);
extern bool may_have_pipeline(Query *query);

/* variants.c */
typedef PlannedStmt *(*PlanVariant)(void *arg, Query *other, bool is_sliced, int options);
extern PlannedStmt *choose_variant(Planning *planning, Query *query, PlannedStmt *stock, int options,
								   PlanVariant plan_again, void *arg);

/* verdict.c */
extern void note_verdict(const PlannedStmt *plan, Verdict verdict);
extern void note_scans_verdict(const PlannedStmt *plan, int options);
extern Prediction predict_statement(const PlannedStmt *plan);

/* best_matches.c */
extern Query *lift_best_matches(Query *query);

/* slices.c and bins.c */
extern Query *slice_windows(Query *query);
extern double count_bins(const Expr *call, HeapTuple statistics);
extern void estimate_binned_groups(PlannerInfo *root, const RelOptInfo *input, RelOptInfo *grouped);

/* hiding.c */
extern bool may_compute_for_hidden(const Expr *column, Reason *reason);
extern bool scan_keeps_hidden(const Program *program, const List *quals, Reason *reason);

/* scan_path.c */
extern void add_scan_path(Planning *planning, PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry);
extern void note_scan_chosen(const RelOptInfo *rel, DeviceKind device);
extern bool is_scan_path(const Path *path);

/* scan_needs.c */
extern List *ordered_quals(const RelOptInfo *rel);
extern List *scan_targets(PlannerInfo *root, RelOptInfo *rel);
extern List *top_keys(PlannerInfo *root, RelOptInfo *rel);
extern void feed_distances_to_aggregates(PlannerInfo *root, RelOptInfo *grouped);

extern void planner_install(void);

#endif /* GPUEXT_PLANNER_H */
