/*
 * waiters.c
 *		Finds out whether another session is waiting for what this one holds.
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "storage/waiters.h"

/* Asks by taking a weak lock that we do not hold.  LockHasWaiters() cannot, of one that took the fast path.
 */
static bool
is_contested(const LOCKTAG *tag, LOCKMODE mode)
{
	if (LockAcquire(tag, mode, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(tag, mode, false);
	return false;
}

bool
table_is_wanted(Relation relation)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(relation));
	return is_contested(&tag, RowShareLock);
}

/* Dropping, renaming or copying a database locks it, and then waits for its sessions to end. */
bool
database_is_wanted(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	return is_contested(&tag, RowExclusiveLock);
}
