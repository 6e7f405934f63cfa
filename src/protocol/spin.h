/*
 * spin.h
 *		Waits for a message without going to sleep, for a short while.
 *
 * A core that has gone idle can take a millisecond to wake, above all in a virtual
 * machine, and a GPU needs no longer for a whole query.  This is not for work on the
 * cpu device, which needs the core.
 */
#ifndef GPUEXT_SPIN_H
#define GPUEXT_SPIN_H

#include <poll.h>
#include <sched.h>
#include <sys/resource.h>

#include "protocol/protocol.h"

#define SPIN_NS 2000000

/* How often this thread has left its core to another, though it could have gone on. */
static inline long
times_displaced(void)
{
	struct rusage usage = {0};

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

/* It gives up as soon as any other thread has use for the core. */
static inline void
spin_until_readable(int socket)
{
	struct pollfd peer = {.fd = socket, .events = POLLIN};
	uint64_t end = now_ns() + SPIN_NS;
	long before = times_displaced();

	while (poll(&peer, 1, 0) == 0 && now_ns() < end && times_displaced() == before)
		sched_yield();
}

#endif /* GPUEXT_SPIN_H */
