/*
 * prewarm_queue.c
 *		The columns that queries would like the background to keep cached.
 *
 * A scan asks for the columns that it reads, and a plan that runs for those that would
 * have made a device win.  Once two statements have, the request gets turns: one
 * whenever a query has lacked some of it or the log has moved, though more rarely the
 * longer that it goes unused, and never for more than a tenth of the time.
 *
 * Loading prunes pages and takes buffers from writers, and in a storm of writes it
 * is soon undone.  So then only a query's lack brings a turn before the longest rest.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "cache/log.h"
#include "cache/prewarm_queue.h"
#include "expr/cacheable.h"

#define LOCK_NAME "gpuext wishes"

/* A query loads a smaller table sooner than a worker starts. */
#define FEWEST_PAGES 128

#define STATEMENTS_NEEDED 2
#define REST_PER_WORK 9
#define SHORTEST_REST USECS_PER_SEC
#define LONGEST_REST USECS_PER_MINUTE
#define IDLE_PER_REST 60
#define LIFETIME (7 * USECS_PER_DAY)
#define STORM_BYTES_A_SECOND (1024 * 1024)

typedef struct PrewarmRequest
{
	uint64 identity; /* 0 in a free slot */
	Oid database;
	Oid tablespace; /* the database's */
	Oid table;
	DeviceKind device;
	int statements;
	TimestampTz used_at; /* when the last of those started */
	bool is_lacking;

	/* What the loader's last turn at this table left. */
	TimestampTz turn_at;
	TimestampTz rests_until;
	XLogRecPtr position; /* invalid if it left work undone */
} PrewarmRequest;

typedef struct PrewarmQueue
{
	bool visited; /* by a worker, since one was last called for */
	bool is_stormy;
	bool is_restored;
	bool has_changed; /* in which requests get turns, since they were last noted */
	PrewarmRequest requests[PREWARM_MAX_REQUESTS];
	char columns[PREWARM_MAX_REQUESTS][PREWARM_TEXT_SIZE];
} PrewarmQueue;

static PrewarmQueue *shared;
static LWLock *lock;

#define foreach_request()                                                                                    \
	for (PrewarmRequest *request = shared->requests; request < shared->requests + PREWARM_MAX_REQUESTS;      \
		 request++)

void
prewarm_request_memory(void)
{
	RequestAddinShmemSpace(sizeof(PrewarmQueue));
	RequestNamedLWLockTranche(LOCK_NAME, 1);
}

/* Under AddinShmemInitLock. */
void
prewarm_attach_memory(void)
{
	bool found;

	shared = ShmemInitStruct(LOCK_NAME, sizeof(PrewarmQueue), &found);
	lock = &GetNamedLWLockTranche(LOCK_NAME)->lock;
	if (!found)
		memset(shared, 0, offsetof(PrewarmQueue, columns));
}

char *
columns_as_text(const Program *program)
{
	List *columns = NIL;

	for (int i = 0; i < program->code.ncolumns; i++)
		columns = lappend(columns, program->columns[i]);
	return nodeToString(
		list_make2(columns, program_traits(program) & COLUMN_READS_SETTINGS ? column_settings() : NIL));
}

/* In whatever order the columns are. */
static uint64
identify(Relation relation, const ColumnKey *keys, int count)
{
	uint64 seed = (uint64) MyDatabaseId << 32 | RelationGetRelid(relation);
	uint64 sum = 0;

	for (int i = 0; i < count; i++)
		sum += hash_bytes_extended((const unsigned char *) keys[i].text, (int) strlen(keys[i].text), seed);
	return sum | 1;
}

/* Returns the request, or else the slot that is least missed. */
static PrewarmRequest *
find_request(uint64 identity)
{
	PrewarmRequest *oldest = shared->requests;

	foreach_request()
	{
		if (request->identity == identity)
			return request;
		oldest = request->used_at < oldest->used_at ? request : oldest;
	}
	return oldest;
}

/* False if the background would not load the table. */
bool
describe_prewarm(Relation relation, const Program *program, const ColumnKey *keys, double pages,
				 DeviceKind device, PrewarmColumns *columns)
{
	if (!shared || gpuext_warm_workers == 0 || pages < FEWEST_PAGES || !RelationIsPermanent(relation) ||
		(program_traits(program) & COLUMN_IS_PRIVATE))
		return false;
	*columns = (PrewarmColumns){identify(relation, keys, program->code.ncolumns), RelationGetRelid(relation),
								device};
	return true;
}

static void
count_statement(PrewarmRequest *request, DeviceKind device, bool is_lacking)
{
	TimestampTz now = GetCurrentStatementStartTimestamp();

	if (request->used_at != now && request->statements < STATEMENTS_NEEDED)
		shared->has_changed |= ++request->statements == STATEMENTS_NEEDED;
	request->used_at = now;
	request->device = device;
	request->is_lacking |= is_lacking;
}

/* False if the request is new.  This spares most callers of prewarm_queue_add() the text. */
bool
prewarm_queue_renew(const PrewarmColumns *columns, bool is_lacking)
{
	PrewarmRequest *request;
	bool is_known;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	request = find_request(columns->identity);
	is_known = request->identity == columns->identity;
	if (is_known)
		count_statement(request, columns->device, is_lacking);
	LWLockRelease(lock);
	return is_known;
}

/* The text is from columns_as_text(). */
void
prewarm_queue_add(const PrewarmColumns *columns, const char *text, bool is_lacking)
{
	PrewarmRequest *request;

	if (strlen(text) >= PREWARM_TEXT_SIZE)
		return;
	LWLockAcquire(lock, LW_EXCLUSIVE);
	request = find_request(columns->identity);
	if (request->identity != columns->identity)
	{
		*request = (PrewarmRequest){columns->identity, MyDatabaseId, MyDatabaseTableSpace, columns->table};
		strlcpy(shared->columns[request - shared->requests], text, PREWARM_TEXT_SIZE);
	}
	count_statement(request, columns->device, is_lacking);
	LWLockRelease(lock);
}

static void
drop_request(PrewarmRequest *request)
{
	shared->has_changed |= request->statements == STATEMENTS_NEEDED;
	*request = (PrewarmRequest){0};
}

/* An invalid table stands for all. */
void
prewarm_queue_forget(Oid database, Oid table)
{
	if (!shared)
		return;
	LWLockAcquire(lock, LW_EXCLUSIVE);
	foreach_request()
	{
		if (request->database == database && (request->table == table || !OidIsValid(table)))
			drop_request(request);
	}
	LWLockRelease(lock);
}

static bool
is_due(const PrewarmRequest *request, XLogRecPtr position, TimestampTz now)
{
	TimestampTz idle = now - request->used_at;

	if (shared->is_stormy && !request->is_lacking &&
		now < Max(request->turn_at, request->used_at) + LONGEST_REST)
		return false;
	return request->statements == STATEMENTS_NEEDED &&
		   (request->is_lacking || request->position != position) && idle < LIFETIME &&
		   now >= request->rests_until && now >= request->turn_at + Min(idle / IDLE_PER_REST, LONGEST_REST);
}

/* Of two that have had no turn, the one in more recent use gets what room there is. */
static bool
goes_before(const PrewarmRequest *request, const PrewarmRequest *other)
{
	return request->turn_at == other->turn_at ? request->used_at > other->used_at
											  : request->turn_at < other->turn_at;
}

/* Finds the due request that has waited longest.  An invalid database stands for any. */
static PrewarmRequest *
find_due(Oid database, XLogRecPtr position)
{
	TimestampTz now = GetCurrentTimestamp();
	PrewarmRequest *due = NULL;

	foreach_request()
	{
		if ((request->database == database || !OidIsValid(database)) && is_due(request, position, now) &&
			(!due || goes_before(request, due)))
			due = request;
	}
	return due;
}

static bool
database_exists(Oid database, Oid tablespace)
{
	char *path = GetDatabasePath(database, tablespace);
	struct stat folder;
	bool exists = stat(path, &folder) == 0;

	pfree(path);
	return exists;
}

/* Since the last call. */
static bool
log_has_stormed(XLogRecPtr position)
{
	static XLogRecPtr last_position;
	static TimestampTz last_time;
	TimestampTz now = GetCurrentTimestamp();
	bool stormed = (double) (position - last_position) * USECS_PER_SEC >
				   (double) (now - last_time) * STORM_BYTES_A_SECOND;

	last_position = position;
	last_time = now;
	return stormed;
}

/* Where a worker is needed next. */
Oid
prewarm_queue_due_database(void)
{
	XLogRecPtr position = log_position();
	PrewarmRequest *request;
	PrewarmRequest due = {0};

	LWLockAcquire(lock, LW_EXCLUSIVE);
	shared->visited = false;
	shared->is_stormy = log_has_stormed(position);
	request = find_due(InvalidOid, position);
	if (request)
		due = *request;
	LWLockRelease(lock);
	if (!request || database_exists(due.database, due.tablespace))
		return due.database;
	prewarm_queue_forget(due.database, InvalidOid);
	return InvalidOid;
}

/* Asked once that worker has exited. */
bool
prewarm_queue_was_visited(void)
{
	return shared->visited;
}

/* A task that is never reported, as after an error, gets the longest rest. */
bool
prewarm_queue_take(PrewarmTask *task)
{
	XLogRecPtr position = log_position();
	PrewarmRequest *request;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	shared->visited = true;
	request = find_due(MyDatabaseId, position);
	if (request)
	{
		*task = (PrewarmTask){(int) (request - shared->requests),
							  request->identity,
							  request->table,
							  request->device,
							  request->is_lacking,
							  request->turn_at == 0,
							  ""};
		memcpy(task->columns, shared->columns[task->slot], PREWARM_TEXT_SIZE);
		request->is_lacking = false;
		request->position = position;
		request->turn_at = GetCurrentTimestamp();
		request->rests_until = request->turn_at + LONGEST_REST;
	}
	LWLockRelease(lock);
	return request != NULL;
}

/* The texts of the other requests that wait for their first turn at the task's table and device. */
List *
prewarm_queue_companions(const PrewarmTask *task)
{
	XLogRecPtr position = log_position();
	TimestampTz now = GetCurrentTimestamp();
	List *texts = NIL;

	LWLockAcquire(lock, LW_SHARED);
	foreach_request()
	{
		if (request->database == MyDatabaseId && request->table == task->table &&
			request->device == task->device && request->turn_at == 0 && request->is_lacking &&
			is_due(request, position, now))
			texts = lappend(texts, pstrdup(shared->columns[request - shared->requests]));
	}
	LWLockRelease(lock);
	return texts;
}

void
prewarm_queue_report(const PrewarmTask *task, PrewarmOutcome outcome)
{
	PrewarmRequest *request = &shared->requests[task->slot];
	TimestampTz now = GetCurrentTimestamp();

	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (request->identity == task->identity && outcome == PREWARM_POINTLESS)
		drop_request(request);
	else if (request->identity == task->identity && outcome != PREWARM_NO_ROOM)
	{
		request->rests_until =
			now + Max(SHORTEST_REST, Min((now - request->turn_at) * REST_PER_WORK, LONGEST_REST));
		if (outcome == PREWARM_UNFINISHED)
		{
			request->position = InvalidXLogRecPtr;
			request->is_lacking |= task->is_lacking;
		}
	}
	LWLockRelease(lock);
}

/* For a service that has started with an empty cache. */
void
prewarm_queue_reload_all(void)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	foreach_request()
	{
		request->is_lacking = true;
		request->turn_at = request->rests_until = 0;
	}
	LWLockRelease(lock);
}

/* True once after each start of the server.  Only the supervisor calls it. */
bool
prewarm_queue_begin_restoring(void)
{
	bool is_first = !shared->is_restored;

	shared->is_restored = true;
	return is_first;
}

/* It takes no slot from a request that was made since the start. */
void
prewarm_queue_restore(const PrewarmMemo *memo)
{
	PrewarmRequest *request;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	request = find_request(memo->columns.identity);
	if (request->identity == 0)
	{
		*request = (PrewarmRequest){memo->columns.identity, memo->database, memo->tablespace,
									memo->columns.table, memo->columns.device};
		request->used_at = GetCurrentTimestamp() - memo->idle_seconds * USECS_PER_SEC;
		strlcpy(shared->columns[request - shared->requests], memo->text, PREWARM_TEXT_SIZE);
	}
	if (request->identity == memo->columns.identity)
		request->statements = STATEMENTS_NEEDED;
	LWLockRelease(lock);
}

bool
prewarm_queue_has_changed(void)
{
	return shared->has_changed;
}

/* The requests that get turns. */
List *
prewarm_queue_memos(void)
{
	TimestampTz now = GetCurrentTimestamp();
	List *memos = NIL;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	shared->has_changed = false;
	foreach_request()
	{
		TimestampTz idle = Max(now - request->used_at, 0);
		PrewarmMemo *memo;

		if (request->statements < STATEMENTS_NEEDED || idle >= LIFETIME)
			continue;
		memo = palloc(sizeof(PrewarmMemo));
		*memo = (PrewarmMemo){{request->identity, request->table, request->device},
							  request->database,
							  request->tablespace,
							  (int) (idle / USECS_PER_SEC),
							  pstrdup(shared->columns[request - shared->requests])};
		memos = lappend(memos, memo);
	}
	LWLockRelease(lock);
	return memos;
}
