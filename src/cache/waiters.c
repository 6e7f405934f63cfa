/*
 * waiters.c
 *		Cancels a background worker's transaction as soon as another process waits for it.
 *
 * PostgreSQL tells the holder of a lock nothing of its waiters, unless the holder is
 * autovacuum.  So a timer looks through the list of processes, and requests a query
 * cancel if one of them waits for something that this transaction has:
 *
 * - its lock on the table, the TOAST table or that table's index (DDL, or its replay);
 * - its lock on the database (dropping, renaming, moving or copying the database);
 * - its virtual transaction ID (CREATE INDEX CONCURRENTLY and its kin);
 * - its pin on a page, or on a standby its snapshot (VACUUM, or its replay).
 *
 * The transaction is also cancelled when it waits for a lock itself, which could make
 * a deadlock of a user's, and when its time is up.  nowait.c covers statements that
 * fail rather than wait.
 *
 * The timer's handler runs in a signal, so it reads shared memory without a lock.  A
 * stale answer delays the cancel by one tick, or cancels work that is done again later.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "cache/heap.h"
#include "cache/nowait.h"
#include "cache/waiters.h"

#define TICK_MS 5

/* The transaction, the database, the table, the TOAST table, and two indexes while one is being rebuilt. */
#define MAX_WATCHED 6

typedef struct WatchedLock
{
	LOCKTAG tag;
	LOCKMODE mode;
} WatchedLock;

static WatchedLock watched[MAX_WATCHED];
static volatile sig_atomic_t nwatched;
static volatile sig_atomic_t has_cancelled;
static TimestampTz cancel_at;
static uint64 completions_at_start;
static TimeoutId timer = MAX_TIMEOUTS;

/* LockHasWaiters() takes a lock, and cannot tell of one that went by the fast path. */
static bool
awaits_watched_lock(const volatile PGPROC *process)
{
	const LOCK *awaited = process->waitLock;

	for (int i = 0; awaited && i < nwatched; i++)
		if (memcmp(&awaited->tag, &watched[i].tag, sizeof(LOCKTAG)) == 0 &&
			DoLockModesConflict(process->waitLockMode, watched[i].mode))
			return true;
	return false;
}

/* These waiters poll, and do not show for whom. */
static bool
may_be_polling_for_us(const volatile PGPROC *process)
{
	switch (process->wait_event_info)
	{
		case WAIT_EVENT_VACUUM_TRUNCATE:
			return process->databaseId == MyDatabaseId;
		case WAIT_EVENT_RECOVERY_CONFLICT_SNAPSHOT:
			/* Replay removes no row that our snapshot sees before it has ended a further transaction. */
			return TransamVariables->xactCompletionCount != completions_at_start;
		default:
			return false;
	}
}

static bool
pin_is_awaited(void)
{
	Buffer buffer = heap_last_pinned;

	return buffer > 0 && (pg_atomic_read_u32(&GetBufferDescriptor(buffer - 1)->state) & BM_PIN_COUNT_WAITER);
}

static bool
must_give_way(void)
{
	if (MyProc->waitLock || nowait_statement_is_running() || pin_is_awaited() ||
		GetCurrentTimestamp() > cancel_at)
		return true;
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
		if (awaits_watched_lock(&ProcGlobal->allProcs[i]) || may_be_polling_for_us(&ProcGlobal->allProcs[i]))
			return true;
	return false;
}

static void
handle_tick(void)
{
	if (has_cancelled || !must_give_way())
		return;
	has_cancelled = true;
	kill(MyProcPid, SIGINT);
}

static void
watch_lock(const LOCKTAG *tag, LOCKMODE mode)
{
	if (nwatched == MAX_WATCHED)
		return;
	watched[nwatched] = (WatchedLock){*tag, mode};
	pg_compiler_barrier();
	nwatched++;
}

static void
watch_relation(Oid relation)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
	watch_lock(&tag, AccessShareLock);
}

static bool
lock_and_watch_relation(Oid relation)
{
	watch_relation(relation);
	return ConditionalLockRelationOid(relation, AccessShareLock);
}

/*
 * Locks the table, in a transaction that has no snapshot yet.  False if that would have to
 * wait, or somebody is waiting already.  The timer runs until waiters_stop_watching() either way.
 */
bool
waiters_start_watching(Oid table, TimestampTz deadline)
{
	VirtualTransactionId transaction;
	LOCKTAG tag;

	nwatched = 0;
	has_cancelled = false;
	cancel_at = deadline;
	completions_at_start = TransamVariables->xactCompletionCount;
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, handle_tick);
	enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TICK_MS), TICK_MS);

	GET_VXID_FROM_PGPROC(transaction, *MyProc);
	SET_LOCKTAG_VIRTUALTRANSACTION(tag, transaction);
	watch_lock(&tag, ExclusiveLock);

	/* A command that needs the database to itself first locks it, in a mode that conflicts with this one. */
	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	watch_lock(&tag, RowExclusiveLock);
	if (must_give_way() || LockAcquire(&tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
	{
		has_cancelled = true;
		return false;
	}
	return lock_and_watch_relation(table);
}

/* Detoasting locks the TOAST table and its index.  False if that would have to wait. */
bool
waiters_watch_toast(Relation relation)
{
	Relation toast;
	ListCell *cell;

	if (!OidIsValid(relation->rd_rel->reltoastrelid))
		return true;
	if (!lock_and_watch_relation(relation->rd_rel->reltoastrelid))
		return false;
	toast = table_open(relation->rd_rel->reltoastrelid, NoLock);
	foreach(cell, RelationGetIndexList(toast))
		watch_relation(lfirst_oid(cell));
	table_close(toast, NoLock);
	return true;
}

/* True if the transaction was told to give way.  A cancel that has not been noticed is withdrawn. */
bool
waiters_stop_watching(void)
{
	disable_timeout(timer, false);
	if (has_cancelled)
		QueryCancelPending = false;
	return has_cancelled;
}
