/*
 * watchdog.h
 *		Ends the computing of a value that takes too long.
 */
#ifndef GPUEXT_WATCHDOG_H
#define GPUEXT_WATCHDOG_H

#include <signal.h>

#include "cache/attempt.h"

typedef struct Watchdog
{
	volatile sig_atomic_t ticks_left; /* for the value that is being computed, or 0 */
	volatile sig_atomic_t has_fired;
} Watchdog;

extern void watchdog_run(Watchdog *watchdog, AttemptFunction function, void *arg);
extern void watchdog_begin_value(Watchdog *watchdog, double seconds);
extern void watchdog_end_value(Watchdog *watchdog);
extern bool watchdog_has_raised(const Watchdog *watchdog, const ErrorData *error);

#endif /* GPUEXT_WATCHDOG_H */
