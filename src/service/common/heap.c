/*
 * heap.c
 *		Decides when freed memory goes back to the system.
 *
 * Memory that is mapped afresh costs more in page faults than a search does, so malloc
 * keeps what queries have freed.  That is given back when the process comes near its
 * limits, and when the work that needed it has ended.
 */
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "service/common/service.h"

#define MEGABYTE (1 << 20)
#define CHECK_NS (2 * NS_PER_MS)

/*
 * Freed memory is kept within such a share of the working memory, which leaves room for growth
 * between checks.
 */
#define KEPT_SHARE 2

/* A trim is repeated only after the process has grown by such a share of the working memory. */
#define GROWTH_SHARE 16

static uint64_t bytes_at_start;
static _Atomic uint64_t checked_at;
static _Atomic uint64_t bytes_in_use; /* what a trim has left within the last second, or 0 */

/* This leaves out the program's code and the channels' buffers. */
static uint64_t
private_bytes(void)
{
	char line[LINE_SIZE];
	char *rest = line;
	uint64_t pages[3] = {0}; /* mapped, resident and shared */

	if (read_line("/proc/self/statm", line))
		for (int i = 0; i < 3; i++)
			pages[i] = strtoull(rest, &rest, 10);
	return (pages[1] - pages[2]) * sysconf(_SC_PAGESIZE);
}

/* This must come before the first thread, which would get an arena of its own. */
void
heap_configure(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, 32 * MEGABYTE);
	mallopt(M_TRIM_THRESHOLD, 64 * MEGABYTE);

	/* Growing the heap waits for the page faults of other threads, while all of them wait for malloc. */
	mallopt(M_TOP_PAD, 64 * MEGABYTE);

	/* malloc_trim() leaves the free top of every arena but the first. */
	mallopt(M_ARENA_MAX, 1);
#endif
}

/* What the devices have taken to start is outside the limits. */
void
heap_start(void)
{
	bytes_at_start = private_bytes();
}

void
heap_trim(void)
{
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}

/* Threads call this while they work.  Every few milliseconds one of them looks at the process's size. */
void
heap_check(void)
{
	const BoardLimits *limits = device_limits(DEVICE_CPU);
	uint64_t last = checked_at;
	uint64_t now = now_ns();
	uint64_t bytes;

	if (now < last + CHECK_NS || !atomic_compare_exchange_strong(&checked_at, &last, now))
		return;
	bytes = private_bytes();
	if (bytes < bytes_at_start + limits->cache + limits->work / KEPT_SHARE ||
		bytes < bytes_in_use + limits->work / GROWTH_SHARE)
		return;
	heap_trim();
	bytes_in_use = private_bytes();
}

/* Called each second.  It trims once the service has fallen idle, or its work has shrunk by half. */
void
heap_tend(void)
{
	static uint64_t last_check;
	static uint64_t highest_peak;
	static bool was_busy;
	bool is_busy = checked_at != last_check;
	uint64_t peak = engine_cpu.work_peak();

	highest_peak = max(highest_peak, peak);
	if ((was_busy && !is_busy) || highest_peak > 2 * peak + MEGABYTE)
	{
		heap_trim();
		highest_peak = peak;
	}
	was_busy = is_busy;
	bytes_in_use = 0;
	last_check = checked_at;
}
