/*
 * helpers.h
 *		Loads the ranges of a cold table in several processes.
 */
#ifndef GPUEXT_UPLOAD_HELPERS_H
#define GPUEXT_UPLOAD_HELPERS_H

#include "port/atomics.h"
#include "storage/latch.h"

#include "upload/exchange.h"

/* What the leader and its helpers share. */
typedef struct Job
{
	Oid database;
	Oid table;
	LoadPolicy policy;
	DeviceKind device;
	Latch *leader;
	pg_atomic_uint32 next; /* of the ranges */
	pg_atomic_uint32 busy; /* helpers that are loading one */
	pg_atomic_uint32 helpers;
	uint32 count;
	uint16 ranges[MAX_RANGES];
	char columns[FLEXIBLE_ARRAY_MEMBER];
} Job;

extern int helpers_allowed(int stock_workers);
extern bool upload_load_with_helpers(TableUpload *upload);
extern bool load_next_range(Job *job, TableUpload *upload, bool *ok);

#endif /* GPUEXT_UPLOAD_HELPERS_H */
