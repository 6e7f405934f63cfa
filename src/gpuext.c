/*
 * gpuext.c
 *		Module start-up.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"

#include "admin/prewarm_worker.h"
#include "client/supervisor.h"
#include "energy/rates_shared.h"
#include "plan/scan_spec.h"
#include "executor/common_exprs.h"
#include "executor/guard.h"
#include "executor/restart.h"
#include "executor/spared.h"
#include "plan/sightings.h"
#include "plan/spec.h"
#include "planner/planner.h"
#include "settings.h"
#include "cache/nowait.h"
#include "cache/plan_prewarm.h"
#include "cache/prewarm_queue.h"
#include "upload/streamers.h"

PG_MODULE_MAGIC;

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_shared_memory(void)
{
	if (next_request_hook)
		next_request_hook();
	supervisor_request_memory();
	prewarm_request_memory();
	nowait_request_memory();
	rates_request_memory();
	history_request_memory();
	sightings_request_memory();
	streamers_request_memory();
}

static void
attach_shared_memory(void)
{
	if (next_startup_hook)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	supervisor_attach_memory();
	prewarm_attach_memory();
	nowait_attach_memory();
	rates_attach_memory();
	history_attach_memory();
	sightings_attach_memory();
	streamers_attach_memory();
	LWLockRelease(AddinShmemInitLock);
}

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	settings_install();

	/* Loaded any other way, only the SQL functions work. */
	if (!process_shared_preload_libraries_in_progress)
		return;
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_shared_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_shared_memory;
	supervisor_install(prewarm_worker_supervise);
	gpuscan_install();
	spec_install();
	common_exprs_install();
	spared_install();
	guard_install(plan_deferred);
	restart_install();
	planner_install();
	plan_prewarm_install();
	nowait_install();
}
