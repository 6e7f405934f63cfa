/*
 * restart.h
 *		Abandons a statement's executor and starts another in its place.
 */
#ifndef GPUEXT_RESTART_H
#define GPUEXT_RESTART_H

#include "executor/executor.h"

extern void start_restartable(QueryDesc *query, int eflags, ExecutorStart_hook_type start);
extern bool is_restartable(const QueryDesc *query);
extern ErrorData *run_in_subtransaction(QueryDesc *query, ExecutorRun_hook_type run, DestReceiver *receiver,
										uint64 count);
extern void restart_statement(QueryDesc *query, PlannedStmt *plan);

extern MemoryContext statement_context(const QueryDesc *query);
extern ResourceOwner callers_resource_owner(const QueryDesc *query);

extern void restart_install(void);

#endif /* GPUEXT_RESTART_H */
