/*
 * serial.h
 *		Copies of a finished plan's nodes, and the plan as it would be without parallel workers.
 */
#ifndef GPUEXT_SERIAL_H
#define GPUEXT_SERIAL_H

#include "nodes/plannodes.h"

extern Plan *copy_plan_node(const Plan *plan);
extern Plan *with_children(const Plan *plan, List *children);
extern PlannedStmt *serial_statement(const PlannedStmt *statement);

#endif /* GPUEXT_SERIAL_H */
