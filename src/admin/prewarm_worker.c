/*
 * prewarm_worker.c
 *		The background worker that loads and refreshes what queries have asked for.
 *
 * One runs at a time, for the requests of one database that are due, and then exits: a
 * session that stayed would keep its database from being dropped or copied.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/sinval.h"
#include "utils/timestamp.h"

#include "admin/prewarm_worker.h"
#include "cache/prewarm_file.h"
#include "cache/prewarm_queue.h"
#include "client/supervisor.h"
#include "upload/loader.h"

/* Other databases get their turn after this, unless requests are still having their first. */
#define LONGEST_STAY_MS 1000

/* By default the background takes such a share of the cores, and of the parallel workers, or at least so
 * many. */
#define PROCESS_SHARE 3
#define FEWEST_PROCESSES 3

/* Kept plans are made again when a turn has loaded more than such a share of a table. */
#define REPLAN_SHARE 4

typedef struct Turn
{
	PrewarmTask task;
	PrewarmOutcome outcome;
} Turn;

PGDLLEXPORT void gpuext_prewarm_worker_main(Datum arg);

static void
launch_if_due(void)
{
	static BackgroundWorkerHandle *handle;
	static Oid last_database;
	BackgroundWorker worker = {.bgw_name = "gpuext warmer",
							   .bgw_type = "gpuext warmer",
							   .bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_ConsistentState,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "gpuext",
							   .bgw_function_name = "gpuext_prewarm_worker_main"};
	pid_t pid;

	if (handle)
	{
		if (GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED)
			return;
		pfree(handle);
		handle = NULL;

		/* It could not connect, and another would fare no better. */
		if (!prewarm_queue_was_visited())
			prewarm_queue_forget(last_database, InvalidOid);
	}
	last_database = gpuext_warm_workers != 0 ? prewarm_queue_due_database() : InvalidOid;
	worker.bgw_main_arg = ObjectIdGetDatum(last_database);
	if (OidIsValid(last_database) && !RegisterDynamicBackgroundWorker(&worker, &handle))
		handle = NULL;
}

/* Called by the supervisor while the service runs. */
void
prewarm_worker_supervise(void)
{
	static uint64 known_instance;
	uint64 instance = service_status().instance;

	prewarm_file_maintain();
	if (instance != known_instance)
		prewarm_queue_reload_all();
	known_instance = instance;
	launch_if_due();
}

/* The GPU may have gone since the request was made. */
static DeviceKind
device_for(const PrewarmTask *task, const Hello *service)
{
	return service && !service->devices[task->device].available ? DEVICE_CPU : task->device;
}

static uint64
blocks_cached(const TableUpload *upload)
{
	uint64 blocks = upload->finished ? upload->nblocks : 0;

	for (uint32 i = 0; !upload->finished && i < upload->nranges; i++)
		blocks += block_set_size(&upload->answers[i].blocks);
	return blocks;
}

/* Sent directly, since a standby cannot log it at commit.  It only makes sessions plan again. */
static void
invalidate_plans(Relation relation)
{
	SharedInvalidationMessage message = {
		.rc = {.id = SHAREDINVALRELCACHE_ID, .dbId = MyDatabaseId, .relId = RelationGetRelid(relation)}};

	SendSharedInvalidMessages(&message, 1);
}

static int
processes_allowed(const Hello *service)
{
	int cores = service ? (int) service->cores : 1;

	return gpuext_warm_workers >= 0 ? gpuext_warm_workers
									: Max(Min(cores, max_parallel_workers) / PROCESS_SHARE, FEWEST_PROCESSES);
}

static Loader
open_for(const PrewarmTask *task, Relation relation, const Program *program, const Hello *service)
{
	return loader_open(relation, program,
					   (LoadOptions){.policy = task->is_lacking ? LOAD_ALL : LOAD_CHANGES,
									 .device = device_for(task, service),
									 .max_helpers = processes_allowed(service) - 1,
									 .in_background = true});
}

/* Closes the loader too. */
static PrewarmOutcome
load_for(const PrewarmTask *task, Loader loader)
{
	const TableUpload *upload = loader.upload;
	uint64 before = loader.is_open ? blocks_cached(upload) : 0;
	PrewarmOutcome outcome = PREWARM_UNFINISHED;

	if (loader_run(&loader))
	{
		if ((blocks_cached(upload) - Min(before, blocks_cached(upload))) * REPLAN_SHARE > upload->nblocks)
			invalidate_plans(upload->relation);
		if (upload->totals.rows_unstored > 0)
			outcome = PREWARM_NO_ROOM;
		else if (upload->totals.blocks_unsettled == 0 && !upload_is_overdue(upload))
			outcome = PREWARM_DONE;
		if (outcome == PREWARM_DONE && task->is_lacking)
			(void) loader_bring(&loader);
	}
	loader_close(&loader);
	return outcome;
}

/* Then the columns of other requests leave room for this one's, as far as the heap's size tells. */
static bool
fits_whole(Relation relation, const Hello *service)
{
	return service &&
		   (uint64) RelationGetNumberOfBlocks(relation) * BLCKSZ <= service->devices[DEVICE_CPU].cache_limit;
}

/*
 * After a restart many requests lack the same table, and one reading serves them all.  A first turn then
 * opens its own columns once more, so that the service has them pinned for the next query.
 */
static void
take_turn(Relation relation, const Program *program, void *arg)
{
	Turn *turn = arg;
	const PrewarmTask *task = &turn->task;
	const Hello *service = service_hello(NO_WAIT, &(Reason){0});
	Loader loader = open_for(task, relation, program, service);

	if (task->is_first && task->is_lacking && loader.is_open && !loader.upload->finished &&
		fits_whole(relation, service))
	{
		loader_close(&loader);
		(void) load_for(task, open_for(task, relation,
									   loader_add_columns(relation, program, prewarm_queue_companions(task)),
									   service));
		loader = open_for(task, relation, program, service);
	}
	turn->outcome = load_for(task, loader);
}

void
gpuext_prewarm_worker_main(Datum arg)
{
	VisitOutcome visit = VISIT_ENDED;
	TimestampTz started;
	Turn turn = {0};

	loader_connect(DatumGetObjectId(arg));
	started = GetCurrentTimestamp();
	while (visit != VISIT_GAVE_WAY &&
		   (turn.task.is_first ||
			!TimestampDifferenceExceeds(started, GetCurrentTimestamp(), LONGEST_STAY_MS)) &&
		   prewarm_queue_take(&turn.task))
	{
		turn.outcome = PREWARM_UNFINISHED;
		visit = loader_visit(turn.task.table, turn.task.columns, take_turn, &turn);
		if (visit != VISIT_ENDED)
			turn.outcome = visit == VISIT_GAVE_WAY ? PREWARM_UNFINISHED : PREWARM_POINTLESS;
		prewarm_queue_report(&turn.task, turn.outcome);
	}
}
