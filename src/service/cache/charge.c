/*
 * charge.c
 *		Counts the host memory that the service holds for one query.
 *
 * That is segments which are being built or which the cache has refused, copies of
 * columns which it has refused, and rows on their way to or from a device.  They count
 * as the cpu device's working memory, whichever device the query is on.  When that is
 * full they take the cache's room, and when that too is in use the work is declined.
 */
#include "service/cache/cache_room.h"
#include "service/cache/cache_store.h"
#include "service/cache/charge.h"

/* What a query gathers by choice takes at most such a share of the working memory. */
#define PORTION_SHARE 8

static _Thread_local bool is_committed;

/* A device plan that has returned rows cannot be left to PostgreSQL, so its charges never fail. */
void
charge_set_committed(bool committed)
{
	is_committed = committed;
}

bool
charge_add(Charge *charge, size_t bytes)
{
	bool in_cache;

	if (engine_cpu.work_take(bytes, false))
	{
		charge->work += bytes;
		return true;
	}
	cache_lock();
	in_cache = cache_make_room(DEVICE_CPU, bytes, UINT64_MAX);
	cache_unlock();
	if (!in_cache && !engine_cpu.work_take(bytes, is_committed))
		return fail(REPLY_DECLINED, "it needs more than gpuext.work_memory");
	*(in_cache ? &charge->cache : &charge->work) += bytes;
	return true;
}

/* The cache gets its room back first. */
void
charge_reduce(Charge *charge, size_t bytes)
{
	size_t of_cache = min(bytes, charge->cache);

	if (of_cache > 0)
		cache_refund(DEVICE_CPU, of_cache);
	engine_cpu.work_give(bytes - of_cache);
	charge->cache -= of_cache;
	charge->work -= bytes - of_cache;
}

void
charge_clear(Charge *charge)
{
	if (charge->work + charge->cache > 0)
		charge_reduce(charge, charge->work + charge->cache);
}

/* The caller has the cache's lock. */
void
charge_clear_locked(Charge *charge)
{
	cache.used[DEVICE_CPU] -= charge->cache;
	engine_cpu.work_give(charge->work);
	*charge = (Charge){0};
}

/* How many bytes a query should gather before it passes them on, if it would like so many. */
size_t
charge_portion(size_t most)
{
	uint64_t share = device_limits(DEVICE_CPU)->work / PORTION_SHARE;

	return min(most, share + 1);
}
