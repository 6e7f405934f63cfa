/*
 * admission.c
 *		Decides when a request may start.
 *
 * Queries that together would need more working memory than a device has room for
 * take turns, in the order they came.  A device plan's claim ends with its first rows, when
 * the most memory has been needed.  A claim for reading a table ends with that work, or when
 * its session falls idle.  So a cursor that is left open keeps nobody waiting.
 *
 * The holder of a claim may itself be waiting for a lock that the next in line has,
 * which PostgreSQL cannot see.  So no wait here is for ever: whoever has run out of
 * patience starts anyway, and the limit on working memory has the last word.
 */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "service/session/admission.h"

/* A query that needs no more than such a share of the room never waits. */
#define SMALL_SHARE 16

/* A device plan's patience is so many times the predicted time, within bounds. */
#define PATIENCE 16
#define LEAST_PATIENCE_NS (2 * NS_PER_SECOND)
#define MOST_PATIENCE_NS (60 * NS_PER_SECOND)
#define POLL_NS (20 * NS_PER_MS)

/* For each block that it has to read, a query waits about as long as PostgreSQL takes to search a few. */
#define BLOCK_PATIENCE_NS NS_PER_MS
#define BLOCK_BYTES ((uint64_t) 8192)

/* A thread spins while it waits for a GPU, so only so many short requests are there at once. */
#define CORES_PER_SEAT 2
#define FEWEST_SEATS 2
#define MOST_SEATS 8
#define SEAT_PATIENCE_NS (100 * NS_PER_MS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static Claim *claims; /* oldest first */
static sem_t seats;

static struct timespec
time_in(uint64_t ns)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	ns += time.tv_nsec;
	return (struct timespec){time.tv_sec + (time_t) (ns / NS_PER_SECOND), (long) (ns % NS_PER_SECOND)};
}

/* A backend whose device plan has a claim is running this one as an input of that. */
static bool
may_start(const Claim *claim, uint64_t room)
{
	uint64_t bytes = claim->bytes;
	bool is_earlier = true;

	for (const Claim *other = claims; other; other = other->next)
	{
		is_earlier = is_earlier && other != claim;
		if (other == claim || other->device != claim->device || other->is_reading != claim->is_reading)
			continue;
		if (other->pid == claim->pid)
			return true;
		bytes += is_earlier || other->is_granted ? other->bytes : 0;
	}
	return bytes <= room;
}

/* The claim has its device, backend and bytes.  False if the wait was cancelled. */
static bool
await_turn(Claim *claim, uint64_t patience_ns, EngineInterrupt interrupt, void *arg)
{
	uint64_t room = device_limits(claim->device)->room;
	uint64_t deadline = now_ns() + min(patience_ns, MOST_PATIENCE_NS);
	bool cancelled = false;
	Claim **last = &claims;

	if (claim->bytes <= room / SMALL_SHARE)
		return true;
	claim->bytes = min(claim->bytes, room);
	claim->is_listed = true;
	pthread_mutex_lock(&lock);
	while (*last)
		last = &(*last)->next;
	*last = claim;
	while (!cancelled && !may_start(claim, room) && now_ns() < deadline)
	{
		struct timespec until = time_in(POLL_NS);

		pthread_cond_timedwait(&released, &lock, &until);
		cancelled = interrupt(arg);
	}
	claim->is_granted = true;
	pthread_mutex_unlock(&lock);
	return !cancelled || fail(REPLY_CANCELLED, "the request was cancelled");
}

bool
admission_claim_plan(Claim *claim, const PlanRequest *request, EngineInterrupt interrupt, void *arg)
{
	uint64_t patience = min(request->predicted_ns, MOST_PATIENCE_NS) * PATIENCE;

	*claim = (Claim){
		.device = request->destination.device, .pid = request->requester.pid, .bytes = request->work_bytes};
	return await_turn(claim, max(patience, LEAST_PATIENCE_NS), interrupt, arg);
}

/* The blocks of a table that the cache lacks pass through host memory, up to a range at a time. */
bool
admission_claim_reading(Claim *claim, uint32_t pid, uint32_t missing_blocks, EngineInterrupt interrupt,
						void *arg)
{
	*claim = (Claim){.device = DEVICE_CPU,
					 .is_reading = true,
					 .pid = pid,
					 .bytes = min(missing_blocks, RANGE_BLOCKS) * BLOCK_BYTES};
	return await_turn(claim, missing_blocks * BLOCK_PATIENCE_NS, interrupt, arg);
}

void
admission_release(Claim *claim)
{
	Claim **link = &claims;

	if (!claim->is_listed)
		return;
	pthread_mutex_lock(&lock);
	while (*link != claim)
		link = &(*link)->next;
	*link = claim->next;
	claim->is_listed = false;
	pthread_cond_broadcast(&released);
	pthread_mutex_unlock(&lock);
}

void
admission_start(void)
{
	uint32_t share = devices_hello()->cores / CORES_PER_SEAT;

	sem_init(&seats, 0, min(max(share, FEWEST_SEATS), MOST_SEATS));
}

/* True if it got a seat, which it must then leave.  Otherwise it goes on without one. */
bool
admission_enter_gpu(void)
{
	struct timespec until = time_in(SEAT_PATIENCE_NS);
	int result;

	do
		result = sem_timedwait(&seats, &until);
	while (result != 0 && errno == EINTR);
	return result == 0;
}

void
admission_leave_gpu(void)
{
	sem_post(&seats);
}
