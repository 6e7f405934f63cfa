/*
 * statement_estimate.h
 *		Notes a whole plan's predictions, and those of the one it beat.
 */
#ifndef GPUEXT_STATEMENT_ESTIMATE_H
#define GPUEXT_STATEMENT_ESTIMATE_H

#include "planner/cost/model.h"

extern void note_statement_estimate(const PlannedStmt *plan, StatementEstimate statement);
extern void note_scans_estimate(const PlannedStmt *plan, int options);
extern Prediction predict_statement(const PlannedStmt *plan);

#endif /* GPUEXT_STATEMENT_ESTIMATE_H */
