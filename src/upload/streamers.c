/*
 * streamers.c
 *		Streams the blocks that the cache does not serve, in parallel workers.
 *
 * Unlike a helper's segments, such rows are right only for the query's snapshot.  So these are PostgreSQL's
 * parallel workers, which share that.  They and the leader take chunks of blocks from one counter, and the
 * leader passes their batches on to the service.  Parallel mode lasts only for this call, in which nothing
 * else of the statement runs.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/shm_mq.h"
#include "storage/shmem.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "cache/attempt.h"
#include "expr/cacheable.h"
#include "expr/columns.h"
#include "upload/requests.h"
#include "upload/streamers.h"

/* A chunk is smaller than this if a process would otherwise get fewer than so many. */
#define CHUNK_BLOCKS 32
#define FEWEST_CHUNKS 8

/* A worker can put a whole batch down, and start on the next. */
#define QUEUE_SIZE (SLOT_SIZE + BLCKSZ)

enum
{
	KEY_WALK,
	KEY_COLUMNS,
	KEY_QUEUES
};

/* What the leader and its workers share. */
typedef struct SharedWalk
{
	Oid table;
	BlockNumber end;
	BlockNumber chunk;
	pg_atomic_uint64 next;	/* the first block that nobody has taken */
	pg_atomic_uint32 stops; /* the service wants no more for now */
	uint32 nranges;
	BlockSet served[FLEXIBLE_ARRAY_MEMBER];
} SharedWalk;

/* One process's part of it. */
typedef struct Walker
{
	SharedWalk *walk;
	HeapReader *reader;
	BatchBuilder *builder;
	int next_line;
	BlockNumber block; /* the rest of its chunk */
	BlockNumber end;
} Walker;

/*
 * A queue takes dynamic shared memory whether or not its worker can start, and a container may have little of
 * that.  So all queries together have no more queues than there may be parallel workers.
 */
static pg_atomic_uint32 *queues_taken;

PGDLLEXPORT void gpuext_streamer_main(dsm_segment *segment, shm_toc *toc);

void
streamers_request_memory(void)
{
	RequestAddinShmemSpace(sizeof(*queues_taken));
}

/* Under AddinShmemInitLock. */
void
streamers_attach_memory(void)
{
	bool found;

	queues_taken = ShmemInitStruct("gpuext streamers", sizeof(*queues_taken), &found);
	if (!found)
		pg_atomic_init_u32(queues_taken, 0);
}

/* Returns how many it has got. */
static int
take_queues(int wanted)
{
	uint32 taken = pg_atomic_read_u32(queues_taken);
	int count;

	do
		count = Max(Min(wanted, max_parallel_workers - (int) taken), 0);
	while (!pg_atomic_compare_exchange_u32(queues_taken, &taken, taken + count));
	return count;
}

static void
return_queues(int code, Datum count)
{
	pg_atomic_fetch_sub_u32(queues_taken, DatumGetInt32(count));
}

/* A worker packs rows quicker than a scan would read them, so it takes twice the blocks to be worth starting.
 */
double
blocks_per_streamer(void)
{
	return Max(2.0 * min_parallel_table_scan_size, 1);
}

/* The workers for so many blocks.  They have no parameters, and can catch no error of an expression. */
int
streamers_for(Relation relation, const Program *program, double blocks, int most)
{
	int workers = (int) Min(blocks / blocks_per_streamer(), most);

	if (workers == 0 || RelationUsesLocalBuffers(relation) || program_traits(program) != 0)
		return 0;
	for (int i = 0; i < program->code.ncolumns; i++)
		if (!column_key(relation, program->columns[i], &(ColumnKey){0}))
			return 0;
	return workers;
}

/* The block before which nothing is to be loaded, and the number of those up to there that are not cached. */
static BlockNumber
find_end(const TableUpload *upload, uint64 *missing)
{
	*missing = upload->nblocks - upload->next_block;
	for (uint32 i = upload->next_block / RANGE_BLOCKS; i < upload->nranges; i++)
	{
		BlockNumber first = Max(i * RANGE_BLOCKS, upload->next_block);

		if (upload->answers[i].state == RANGE_ABSENT && !upload_loads_in_vain(upload))
		{
			*missing -= Min(*missing, upload->nblocks - first);
			return first;
		}
		*missing -= Min(*missing, block_set_size(&upload->answers[i].blocks));
	}
	return upload->nblocks;
}

/* An AttemptFunction.  These settings name objects, which may be gone. */
static void
check_settings(void *arg)
{
	static const char *const names[] = {"default_table_access_method", "default_tablespace",
										"default_text_search_config", "temp_tablespaces"};

	for (size_t i = 0; i < lengthof(names); i++)
		set_config_option(names[i], GetConfigOption(names[i], false, false), PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, false, ERROR, false);
}

/* A worker sets the session's settings again, and its error would be the query's. */
static bool
workers_can_start(void)
{
	return !can_start_subtransaction() || !attempt(check_settings, NULL);
}

int
upload_wants_streamers(const TableUpload *upload)
{
	uint64 missing;

	if (!upload->may_reorder || upload->loading || !IsUnderPostmaster || IsParallelWorker())
		return 0;
	(void) find_end(upload, &missing);
	return streamers_for(upload->relation, upload->program, (double) missing, upload->max_helpers);
}

static bool
take_chunk(Walker *walker)
{
	SharedWalk *walk = walker->walk;
	uint64 first =
		pg_atomic_read_u32(&walk->stops) ? walk->end : pg_atomic_fetch_add_u64(&walk->next, walk->chunk);

	walker->block = Min(first, walk->end);
	walker->end = Min(first + walk->chunk, walk->end);
	return first < walk->end;
}

/* Packs rows until the batch is full.  False if the process has no more to read. */
static bool
fill_batch(Walker *walker)
{
	const SharedWalk *walk = walker->walk;

	while (builder_add_lines(walker->builder, walker->reader, &walker->next_line, gpuext_batch_rows))
	{
		BlockNumber block;

		do
		{
			if (walker->block == walker->end && !take_chunk(walker))
				return false;
			block = walker->block++;
		} while (block / RANGE_BLOCKS < walk->nranges &&
				 block_set_has(&walk->served[block / RANGE_BLOCKS], block % RANGE_BLOCKS));
		heap_reader_read(walker->reader, block);
		walker->next_line = 0;
	}
	return true;
}

static shm_mq *
queue_of(char *queues, int worker)
{
	return (shm_mq *) (queues + worker * QUEUE_SIZE);
}

static const Program *
read_columns(const char *text)
{
	List *parts = stringToNode(text);
	Program *program = program_create();
	ListCell *cell;

	fix_opfuncids(linitial(parts));
	foreach(cell, linitial(parts))
		if (program_add_column(program, lfirst(cell)) != foreach_current_index(cell))
			elog(ERROR, "a worker has other columns than its leader");
	return program;
}

void
gpuext_streamer_main(dsm_segment *segment, shm_toc *toc)
{
	Walker walker = {shm_toc_lookup(toc, KEY_WALK, false)};
	shm_mq *queue = queue_of(shm_toc_lookup(toc, KEY_QUEUES, false), ParallelWorkerNumber);
	Relation relation = table_open(walker.walk->table, AccessShareLock);
	EState *estate = CreateExecutorState();
	void *batch = palloc(SLOT_SIZE);
	shm_mq_handle *handle;

	shm_mq_set_sender(queue, MyProc);
	handle = shm_mq_attach(queue, segment, NULL);
	walker.reader = heap_reader_create(relation, GetActiveSnapshot(), true);
	walker.builder = builder_create(RelationGetDescr(relation),
									read_columns(shm_toc_lookup(toc, KEY_COLUMNS, false)), estate, true);
	builder_set_streaming(walker.builder, true);
	for (bool more = true; more;)
	{
		more = fill_batch(&walker);
		if (builder_rows(walker.builder) > 0)
			more &= shm_mq_send(handle, builder_write(walker.builder, 0, batch), batch, false, true) ==
					SHM_MQ_SUCCESS;
	}
	heap_reader_release(walker.reader);
	ExecResetTupleTable(estate->es_tupleTable, false);
	FreeExecutorState(estate);
	table_close(relation, NoLock);
}

static SharedWalk *
share_walk(ParallelContext *context, const TableUpload *upload, BlockNumber end)
{
	const char *columns = columns_as_text(upload->program);
	Size sizes[] = {[KEY_WALK] = sizeof(SharedWalk) + upload->nranges * sizeof(BlockSet),
					[KEY_COLUMNS] = strlen(columns) + 1,
					[KEY_QUEUES] = context->nworkers * QUEUE_SIZE};
	void *parts[lengthof(sizes)];
	SharedWalk *walk;

	for (int key = 0; key < lengthof(sizes); key++)
		shm_toc_estimate_chunk(&context->estimator, sizes[key]);
	shm_toc_estimate_keys(&context->estimator, lengthof(sizes));
	InitializeParallelDSM(context);
	for (int key = 0; key < lengthof(sizes); key++)
		shm_toc_insert(context->toc, key, parts[key] = shm_toc_allocate(context->toc, sizes[key]));

	walk = parts[KEY_WALK];
	walk->table = RelationGetRelid(upload->relation);
	walk->end = end;
	walk->chunk =
		Min((end - upload->next_block) / (FEWEST_CHUNKS * (context->nworkers + 1)) + 1, CHUNK_BLOCKS);
	walk->nranges = upload->nranges;
	pg_atomic_init_u64(&walk->next, upload->next_block);
	pg_atomic_init_u32(&walk->stops, false);
	for (uint32 i = 0; i < upload->nranges; i++)
		walk->served[i] = upload->answers[i].blocks;
	memcpy(parts[KEY_COLUMNS], columns, sizes[KEY_COLUMNS]);
	for (int i = 0; i < context->nworkers; i++)
		shm_mq_set_receiver(shm_mq_create(queue_of(parts[KEY_QUEUES], i), QUEUE_SIZE), MyProc);
	return walk;
}

/* Returns the handles of the workers that have started. */
static List *
launch_streamers(ParallelContext *context)
{
	char *queues = shm_toc_lookup(context->toc, KEY_QUEUES, false);
	List *handles = NIL;

	LaunchParallelWorkers(context);
	for (int i = 0; i < context->nworkers_launched; i++)
		handles =
			lappend(handles, shm_mq_attach(queue_of(queues, i), context->seg, context->worker[i].bgwhandle));
	return handles;
}

/* Sends the batch that is in the free slot. */
static bool
send_batch(TableUpload *upload, SharedWalk *walk)
{
	upload->totals.rows_streamed += ((const Batch *) channel_slot(upload->channel, upload->slot))->rows;
	upload->prepared_kind = REQUEST_STEP;
	if (!upload_send_prepared(upload))
		return false;
	if (upload->is_full)
		pg_atomic_write_u32(&walk->stops, true);
	return true;
}

/* The leader packs a batch of its own whenever no worker has one. */
static bool
gather_batches(TableUpload *upload, Walker *own, List *handles)
{
	for (bool has_blocks = true; has_blocks || handles != NIL;)
	{
		bool is_idle = true;
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		foreach(cell, handles)
		{
			Size size;
			void *batch;
			shm_mq_result result = shm_mq_receive(lfirst(cell), &size, &batch, true);

			is_idle &= result == SHM_MQ_WOULD_BLOCK;
			if (result == SHM_MQ_DETACHED)
				handles = foreach_delete_current(handles, cell);
			if (result != SHM_MQ_SUCCESS)
				continue;
			memcpy(channel_slot(upload->channel, upload->slot), batch, size);
			if (!send_batch(upload, own->walk))
				return false;
		}
		if (is_idle && has_blocks && (parallel_leader_participation || handles == NIL))
		{
			has_blocks = fill_batch(own);
			builder_write(own->builder, 0, channel_slot(upload->channel, upload->slot));
			if (!send_batch(upload, own->walk))
				return false;
		}
		else if (is_idle)
		{
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, 0, PG_WAIT_EXTENSION);
			ResetLatch(MyLatch);
		}
	}
	return true;
}

static bool
stream_with_workers(TableUpload *upload, int workers)
{
	BlockNumber end = find_end(upload, &(uint64){0});
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "gpuext streamers", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	ParallelContext *context;
	Walker own;
	bool ok;

	upload_make_tools(upload);
	for (uint32 i = upload->next_block / RANGE_BLOCKS; i < upload->nranges && i * RANGE_BLOCKS < end; i++)
		if (upload->answers[i].state == RANGE_ABSENT && !upload_forgo_range(upload, i))
			return false;

	caller = MemoryContextSwitchTo(memory);
	PushActiveSnapshot(upload->estate->es_snapshot);
	EnterParallelMode();
	context = CreateParallelContext("gpuext", "gpuext_streamer_main", workers);
	own = (Walker){share_walk(context, upload, end), upload->reader, upload->builder, upload->next_line};
	builder_set_streaming(own.builder, true);
	ok = gather_batches(upload, &own, launch_streamers(context));

	/* A worker that has failed may have left blocks out.  This raises its error. */
	if (ok)
		WaitForParallelWorkersToFinish(context);
	upload->next_block = Min(pg_atomic_read_u64(&own.walk->next), end);
	upload->next_line = own.next_line;
	upload->totals.helpers = Max(upload->totals.helpers, context->nworkers_launched);
	DestroyParallelContext(context);
	ExitParallelMode();
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return ok;
}

/* Takes the walk over the table up to the next range that is to be loaded, or until the service is full. */
bool
upload_stream_in_parallel(TableUpload *upload, int workers)
{
	const int queues = take_queues(workers_can_start() ? workers : 0);
	bool ok;

	PG_ENSURE_ERROR_CLEANUP(return_queues, Int32GetDatum(queues));
	{
		ok = stream_with_workers(upload, queues);
	}
	PG_END_ENSURE_ERROR_CLEANUP(return_queues, Int32GetDatum(queues));
	return_queues(0, Int32GetDatum(queues));
	return ok;
}
