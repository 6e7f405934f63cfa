/*
 * estimate.h
 *		The cost and selectivity of string measures, which PostgreSQL does not know.
 */
#ifndef GPUEXT_ESTIMATE_H
#define GPUEXT_ESTIMATE_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/* A scan of one table by PostgreSQL. */
typedef struct StockEstimate
{
	const RelOptInfo *rel;
	double rows; /* that pass the quals */
	int nquals;
	double *qual_seconds; /* for the distances in each qual, a row */
	double *qual_rows;	  /* that reach each qual in a sequential scan */
	double target_seconds;
} StockEstimate;

extern StockEstimate estimate_stock(PlannerInfo *root, RelOptInfo *rel, List *quals, List *targets);
extern double missing_seconds(const StockEstimate *stock, const Path *path);

extern double estimate_length(PlannerInfo *root, const Expr *text);
extern double distance_seconds(const List *tables, const Plan *plan, const List *distances);
extern double matching_seconds(const List *tables, const Plan *plan, const void *expr);
extern double call_seconds(Oid function);
extern double calls_seconds(const Expr *expr);

extern Selectivity share_of_pairs(const List *tables, const Plan *join);
extern Selectivity estimate_selectivity(PlannerInfo *root, RelOptInfo *rel, List *quals);

#endif /* GPUEXT_ESTIMATE_H */
