/*
 * sightings.c
 *		Counts the statements that could have used an expression as a cached column.
 *
 * Many expressions have a search term in them, and never come again.  The counts only guide the
 * planner, so an entry may be lost, or be taken for another's.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/s_lock.h"
#include "storage/shmem.h"
#include "storage/spin.h"

#include "plan/sightings.h"

#define SIGHTING_ENTRIES 4096

typedef struct Sighting
{
	uint32 column;
	uint32 statements;
	TimestampTz last; /* the start of the last one */
} Sighting;

typedef struct SharedSightings
{
	slock_t lock;
	Sighting entries[SIGHTING_ENTRIES];
} SharedSightings;

static SharedSightings *shared;

void
sightings_request_memory(void)
{
	RequestAddinShmemSpace(sizeof(SharedSightings));
}

/* Under AddinShmemInitLock. */
void
sightings_attach_memory(void)
{
	bool found;

	shared = ShmemInitStruct("gpuext sightings", sizeof(SharedSightings), &found);
	if (found)
		return;
	memset(shared, 0, sizeof(SharedSightings));
	SpinLockInit(&shared->lock);
}

/* Takes a column's hash.  Returns the count, with this statement. */
uint32
note_sighting(uint32 column)
{
	Sighting *entry = &shared->entries[column % SIGHTING_ENTRIES];
	TimestampTz now = GetCurrentStatementStartTimestamp();
	uint32 statements;

	SpinLockAcquire(&shared->lock);
	statements = entry->column != column ? 1 : entry->statements + (entry->last != now);
	*entry = (Sighting){column, statements, now};
	SpinLockRelease(&shared->lock);
	return Max(statements, 1);
}
