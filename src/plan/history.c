/*
 * history.c
 *		What all backends remember of device plans that did worse than the stock plan.
 *
 * Such a plan is avoided for a while, and then tried again, as its data may have changed.  The while
 * grows with each setback.  An entry only ever decides between two right plans, so it may be lost, or
 * be taken for another's.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "storage/s_lock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "plan/history.h"

#define HISTORY_ENTRIES 1024

/* A plan is avoided so many times as long as it has lost, within these seconds. */
#define AVOIDANCE_FACTOR 100.0
#define SHORTEST_AVOIDANCE 30.0
#define LONGEST_AVOIDANCE 3600.0

typedef struct SharedHistory
{
	slock_t lock;
	History entries[HISTORY_ENTRIES];
} SharedHistory;

static SharedHistory *shared;

void
history_request_memory(void)
{
	RequestAddinShmemSpace(sizeof(SharedHistory));
}

/* Under AddinShmemInitLock. */
void
history_attach_memory(void)
{
	bool found;

	shared = ShmemInitStruct("gpuext history", sizeof(SharedHistory), &found);
	if (found)
		return;
	memset(shared, 0, sizeof(SharedHistory));
	SpinLockInit(&shared->lock);
}

/* The exact key of one execution of a generic plan. */
uint64
history_key_with(uint64 key, ParamListInfo params)
{
	for (int i = 0; params && i < params->numParams; i++)
	{
		ParamExternData workspace;
		const ParamExternData *param =
			params->paramFetch ? params->paramFetch(params, i + 1, true, &workspace) : &params->params[i];

		if (OidIsValid(param->ptype) && !param->isnull && get_typbyval(param->ptype))
			key = hash_combine64(key, datum_image_hash(param->value, true, get_typlen(param->ptype)));
		else if (OidIsValid(param->ptype) && !param->isnull && get_typlen(param->ptype) == -1 &&
				 !VARATT_IS_EXTERNAL(DatumGetPointer(param->value)))
			key = hash_combine64(key, datum_image_hash(param->value, false, -1));
	}
	return key;
}

/* It is all zeros but for the key, if there is none. */
History
history_of(uint64 key)
{
	History history;

	SpinLockAcquire(&shared->lock);
	history = shared->entries[key % HISTORY_ENTRIES];
	SpinLockRelease(&shared->lock);
	return history.key == key ? history : (History){key};
}

void
history_store(const History *history)
{
	SpinLockAcquire(&shared->lock);
	shared->entries[history->key % HISTORY_ENTRIES] = *history;
	SpinLockRelease(&shared->lock);
}

/* The next comparison starts from scratch. */
void
history_avoid(uint64 key, const char *cause, double lost_seconds)
{
	History history = {key, history_of(key).setbacks};
	double seconds = ldexp(Max(lost_seconds * AVOIDANCE_FACTOR, SHORTEST_AVOIDANCE), history.setbacks++);

	history.avoided_until = GetCurrentTimestamp() + (int64) (Min(seconds, LONGEST_AVOIDANCE) * USECS_PER_SEC);
	memcpy(history.cause, cause, pg_mbcliplen(cause, (int) strlen(cause), sizeof(history.cause) - 1));
	history_store(&history);
}

/* Why a device plan is being avoided, or NULL. */
const char *
history_objection(uint64 key)
{
	History history = key != 0 ? history_of(key) : (History){0};

	return history.setbacks > 0 && history.avoided_until > GetCurrentTimestamp()
			   ? psprintf("when it last ran, %s", history.cause)
			   : NULL;
}
