/*
 * precheck.h
 *		Tells quickly which queries are for PostgreSQL alone.
 */
#ifndef GPUEXT_PRECHECK_H
#define GPUEXT_PRECHECK_H

#include "nodes/parsenodes.h"

#include "common.h"

extern void precheck_install(void);
extern bool finds_one_row(const Query *query);
extern bool may_have_distance(Query *query);
extern bool may_have_device_plan(Query *query);

extern bool extension_is_usable(Reason *reason);

#endif /* GPUEXT_PRECHECK_H */
