/*
 * prewarm_file.c
 *		Remembers over a restart which columns the background keeps cached.
 *
 * The file's body is a line that identifies the cluster and its catalog version, which the OIDs and the
 * node trees depend on, and then a line for each request.  It has no values of any column.
 *
 * This runs in the supervisor, where an error would end the service.  So faults are only logged.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/catversion.h"
#include "lib/stringinfo.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "cache/prewarm_file.h"
#include "cache/prewarm_queue.h"
#include "state_file.h"

#define FILE_NAME "gpuext.columns"

/* A change is written after the first at the latest.  The times of use are renewed after the second. */
#define SHORTEST_PAUSE_MS 10000
#define LONGEST_PAUSE_MS 3600000

/* A line's numbers take less than this. */
#define NUMBERS_SIZE 128

static const StateFile columns_file = {FILE_NAME, "gpuext columns", .version = 1,
									   .largest = (size_t) PREWARM_MAX_REQUESTS *
												  (NUMBERS_SIZE + PREWARM_TEXT_SIZE)};

static char *
cluster_line(void)
{
	return psprintf("cluster " UINT64_FORMAT ", catalog %d\n", GetSystemIdentifier(), CATALOG_VERSION_NO);
}

static bool
parse_memo(char *line, PrewarmMemo *memo)
{
	uint64 numbers[6];

	for (size_t i = 0; i < lengthof(numbers); i++)
	{
		numbers[i] = strtou64(line, &line, 10);
		if (*line++ != ' ')
			return false;
	}
	*memo =
		(PrewarmMemo){{numbers[0], (Oid) numbers[1], numbers[2] == DEVICE_CUDA ? DEVICE_CUDA : DEVICE_CPU},
					  (Oid) numbers[3],
					  (Oid) numbers[4],
					  (int) Min(numbers[5], PG_INT32_MAX),
					  line};
	return memo->columns.identity != 0 && strlen(line) < PREWARM_TEXT_SIZE;
}

/* Returns what is wrong with the file. */
static const char *
restore_requests(void)
{
	const char *cluster = cluster_line();
	char *body;
	const char *problem = state_file_read(&columns_file, &body);
	char *rest;

	if (!body)
		return problem;
	if (strncmp(body, cluster, strlen(cluster)) != 0)
		return "file \"" FILE_NAME "\" is of another cluster or major version";
	for (char *line = strtok_r(body + strlen(cluster), "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
	{
		PrewarmMemo memo;

		if (!parse_memo(line, &memo))
			return state_file_damage(&columns_file);
		prewarm_queue_restore(&memo);
	}
	return NULL;
}

static void
read_file(void)
{
	const char *problem = restore_requests();

	if (problem)
		ereport(LOG, (errmsg("gpuext ignores the columns that it has remembered: %s", problem),
					  errdetail("Columns are cached when queries read them.")));
}

static void
write_file(void)
{
	StringInfoData lines;
	ListCell *cell;

	initStringInfo(&lines);
	foreach(cell, prewarm_queue_memos())
	{
		const PrewarmMemo *memo = lfirst(cell);

		if (!strchr(memo->text, '\n'))
			appendStringInfo(&lines, UINT64_FORMAT " %u %d %u %u %d %s\n", memo->columns.identity,
							 memo->columns.table, memo->columns.device, memo->database, memo->tablespace,
							 memo->idle_seconds, memo->text);
	}
	if (lines.len > 0)
		state_file_write(&columns_file, psprintf("%s%s", cluster_line(), lines.data), LOG);
	else
		state_file_remove(&columns_file, LOG);
}

static void
with_own_memory(void (*function)(void))
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, FILE_NAME, ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	function();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* On any other way out, the queue's lock may never be released. */
static void
write_at_shutdown(int code, Datum arg)
{
	if (ShutdownRequestPending)
		write_file();
}

/* Called by the supervisor every so often. */
void
prewarm_file_maintain(void)
{
	static TimestampTz started_at;
	static TimestampTz written_at;
	TimestampTz now = GetCurrentTimestamp();

	if (prewarm_queue_begin_restoring())
		with_own_memory(read_file);
	if (started_at == 0)
	{
		started_at = now;
		before_shmem_exit(write_at_shutdown, 0);
	}
	if (prewarm_queue_has_changed()
			? now >= TimestampTzPlusMilliseconds(written_at, SHORTEST_PAUSE_MS)
			: now >= TimestampTzPlusMilliseconds(Max(written_at, started_at), LONGEST_PAUSE_MS))
	{
		written_at = now;
		with_own_memory(write_file);
	}
}
