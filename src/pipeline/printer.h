/*
 * printer.h
 *		Sends a statement's rows to its client as text.
 */
#ifndef GPUEXT_PRINTER_H
#define GPUEXT_PRINTER_H

#include "executor/execdesc.h"

extern DestReceiver *printer_for(const QueryDesc *query);

#endif /* GPUEXT_PRINTER_H */
