/*
 * helpers.c
 *		Loads the ranges of a cold table in several processes.
 *
 * The leader and its helpers take ranges from one counter, and each loads its own
 * into the cache.  The leader then pins what the others have published, and loads
 * by itself whatever they have not.  So a helper may fail, or never start, and the
 * leader waits for none beyond the time that a range should take.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/dsm.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "cache/prewarm_queue.h"
#include "upload/helpers.h"
#include "upload/requests.h"
#include "upload/verify.h"

/* The leader waits for so long, and so many times its own slowest range. */
#define LEAST_PATIENCE_MS 500
#define PATIENCE 4

/* By default a statement leaves such a share of the cores, and of the parallel workers, to others. */
#define SPARED_CORES 8
#define SPARED_WORKERS 2

/* Takes the setting that bounds PostgreSQL's own workers for such a statement. */
int
helpers_allowed(int stock_workers)
{
	const Hello *service = service_hello(NO_WAIT, &(Reason){0});
	int cores = service ? (int) service->cores : 1;

	if (gpuext_load_workers >= 0)
		return gpuext_load_workers;
	return stock_workers == 0 ? 0
							  : Min(cores - cores / SPARED_CORES - 1, max_parallel_workers / SPARED_WORKERS);
}

/* False when none is left.  A helper's upload may have fewer ranges than the leader's, or have this one. */
bool
load_next_range(Job *job, TableUpload *upload, bool *ok)
{
	uint32 next = upload_must_stop_loading(upload) ? job->count : pg_atomic_fetch_add_u32(&job->next, 1);

	if (next >= job->count)
		return false;
	if (job->ranges[next] < upload->nranges && upload->answers[job->ranges[next]].state == RANGE_ABSENT)
		*ok = upload_load_range(upload, job->ranges[next]);
	return *ok;
}

static void
close_job(dsm_segment *segment, Datum arg)
{
	Job *job = dsm_segment_address(segment);

	pg_atomic_write_u32(&job->next, job->count);
}

static dsm_segment *
open_job(const TableUpload *upload)
{
	const char *columns = columns_as_text(upload->program);
	size_t size = strlen(columns) + 1;
	dsm_segment *segment = dsm_create(sizeof(Job) + size, DSM_CREATE_NULL_IF_MAXSEGMENTS);
	Job *job;

	if (!segment)
		return NULL;
	job = dsm_segment_address(segment);
	job->database = MyDatabaseId;
	job->table = RelationGetRelid(upload->relation);
	job->policy = upload->policy;
	job->device = upload->destination.device;
	job->leader = MyLatch;
	pg_atomic_init_u32(&job->next, 0);
	pg_atomic_init_u32(&job->busy, 0);
	pg_atomic_init_u32(&job->helpers, 0);
	job->count = upload_cold_ranges(upload, job->ranges);
	memcpy(job->columns, columns, size);
	on_dsm_detach(segment, close_job, 0);
	return segment;
}

/* They count against max_parallel_workers. */
static void
launch_helpers(dsm_segment *segment, int count)
{
	BackgroundWorker worker = {.bgw_name = "gpuext loader",
							   .bgw_type = "gpuext loader",
							   .bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION |
											BGWORKER_CLASS_PARALLEL,
							   .bgw_start_time = BgWorkerStart_ConsistentState,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "gpuext",
							   .bgw_function_name = "gpuext_helper_main",
							   .bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment))};

	while (count-- > 0 && RegisterDynamicBackgroundWorker(&worker, NULL))
		continue;
}

static void
wait_for_helpers(Job *job, long patience_ms)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), patience_ms);

	while (pg_atomic_read_u32(&job->busy) > 0 && GetCurrentTimestamp() < deadline)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* No request is outstanding or prepared. */
bool
upload_load_with_helpers(TableUpload *upload)
{
	uint32 count = upload_cold_ranges(upload, NULL);
	dsm_segment *segment = count > 0 ? open_job(upload) : NULL;
	TimestampTz started = GetCurrentTimestamp();
	uint32 loaded = upload->ranges_loaded;
	long slowest_ms = 0;
	bool ok = true;
	Job *job = segment ? dsm_segment_address(segment) : NULL;

	upload->shared_to = job ? job->ranges[count - 1] + 1U : MAX_RANGES;
	if (!job)
		return true;
	launch_helpers(segment, Min(upload->max_helpers, (int) (count - 1) / RANGES_PER_HELPER));
	for (; load_next_range(job, upload, &ok); started = GetCurrentTimestamp())
		slowest_ms = Max(slowest_ms, TimestampDifferenceMilliseconds(started, GetCurrentTimestamp()));
	close_job(segment, 0);
	pg_memory_barrier();
	wait_for_helpers(job, ok ? LEAST_PATIENCE_MS + PATIENCE * slowest_ms : 0);
	upload->totals.helpers = Max(upload->totals.helpers, (int) pg_atomic_read_u32(&job->helpers));
	upload->ranges_loaded = loaded + count;
	dsm_detach(segment);
	return ok && upload_exchange(upload, REQUEST_REPIN) && upload_verify(upload);
}
