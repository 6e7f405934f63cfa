/*
 * trigram_estimate.h
 *		The selectivity of pg_trgm's scores, and what a search of one of its indexes takes.
 */
#ifndef GPUEXT_TRIGRAM_ESTIMATE_H
#define GPUEXT_TRIGRAM_ESTIMATE_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

extern Selectivity trigram_selectivity(const List *tables, const Expr *qual);
extern double highest_trigram_threshold(const List *quals);
extern double trigram_path_seconds(PlannerInfo *root, const Path *path);
extern double trigram_scan_seconds(const List *tables, const Plan *plan, double tuples);

#endif /* GPUEXT_TRIGRAM_ESTIMATE_H */
