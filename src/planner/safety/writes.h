/*
 * writes.h
 *		What the writing of rows can notice of their order.
 */
#ifndef GPUEXT_WRITES_H
#define GPUEXT_WRITES_H

#include "nodes/plannodes.h"

extern bool has_row_triggers(const PlannedStmt *statement, const ModifyTable *write);
extern bool conflicts_depend_on_order(const PlannedStmt *statement, const ModifyTable *write);
extern bool checks_written_rows(const PlannedStmt *statement, const ModifyTable *write);
extern bool takes_first_match(const Plan *plan);
extern bool writes_only_tables(const PlannedStmt *statement);
extern bool locks_rows(const PlannedStmt *statement);

#endif /* GPUEXT_WRITES_H */
