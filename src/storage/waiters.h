/*
 * waiters.h
 *		Finds out whether another session is waiting for what this one holds.
 */
#ifndef GPUEXT_WAITERS_H
#define GPUEXT_WAITERS_H

#include "common.h"

extern bool table_is_wanted(Relation relation);
extern bool database_is_wanted(void);

#endif /* GPUEXT_WAITERS_H */
