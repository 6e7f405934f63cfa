/*
 * scan_spec.h
 *		The GpuScan node of a fuzzy search, as the planner sees it.  executor/fuzzy_scan.c executes it.
 */
#ifndef GPUEXT_SCAN_SPEC_H
#define GPUEXT_SCAN_SPEC_H

#include "nodes/extensible.h"

#include "plan/node_estimate.h"
#include "expr/program.h"

#define GPUSCAN_NAME "GpuScan"

/* What the planner tells the executor, beside a scan's usual quals and targets. */
typedef struct GpuScanPlan
{
	NodeEstimate estimate;
	Precomputing precomputing;
	bool hides_rows;  /* row security applies, so counts of matches must not be shown */
	bool is_volatile; /* the statement could change a setting that the scan reads */

	/* The scan feeds only ORDER BY keys ... LIMIT limit OFFSET offset. */
	List *keys; /* of SortKeySpec */
	Expr *limit;
	Expr *offset;
} GpuScanPlan;

extern const CustomScanMethods gpuscan_plan_methods;

static inline bool
is_fuzzy_scan(const Plan *plan)
{
	return IsA(plan, CustomScan) && ((const CustomScan *) plan)->methods == &gpuscan_plan_methods;
}

/* scan_spec.c */
extern bool scan_has_top(const Plan *plan);
extern void gpuscan_store_plan(const GpuScanPlan *plan, CustomScan *scan);
extern void gpuscan_load_plan(const CustomScan *scan, GpuScanPlan *plan);

extern void gpuscan_install(void);

#endif /* GPUEXT_SCAN_SPEC_H */
