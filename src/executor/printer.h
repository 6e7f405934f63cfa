/*
 * printer.h
 *		Sends a statement's rows to its client as text.
 */
#ifndef GPUEXT_PRINTER_H
#define GPUEXT_PRINTER_H

#include "executor/executor.h"

extern DestReceiver *printer_for(const QueryDesc *query);
extern void run_with_printer(QueryDesc *query, ExecutorRun_hook_type run);

#endif /* GPUEXT_PRINTER_H */
