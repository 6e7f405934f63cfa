/*
 * row_security.h
 *		Keeps rows that a user may not see from showing through a device.
 */
#ifndef GPUEXT_ROW_SECURITY_H
#define GPUEXT_ROW_SECURITY_H

#include "plan/compile.h"

extern bool may_compute_for_hidden(const Expr *column, Reason *reason);
extern bool scan_keeps_hidden(const Program *program, const List *quals, Reason *reason);

extern bool keeps_rows_hidden(const DevicePlanSpec *spec, const Compiled *compiled, Reason *reason);

#endif /* GPUEXT_ROW_SECURITY_H */
