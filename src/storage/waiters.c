/*
 * waiters.c
 *		Finds out whether another session is waiting for what this one holds.
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/proc.h"

#include "storage/waiters.h"

/* The list of processes is read without a lock, as a stale answer does no harm.  LockHasWaiters() cannot tell
 * of a lock that took the fast path. */
bool
table_is_wanted(Relation relation)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(relation));
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];
		const LOCK *awaited = process->waitLock;

		if (awaited && process->waitLockMode == AccessExclusiveLock &&
			memcmp(&awaited->tag, &tag, sizeof(tag)) == 0)
			return true;
	}
	return false;
}

/* Dropping, renaming or copying a database locks it, and then waits for its sessions to end. */
bool
database_is_wanted(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (LockAcquire(&tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, false);
	return false;
}
