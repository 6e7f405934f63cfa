/*
 * watchdog.c
 *		Ends the computing of a value that takes too long.
 *
 * A function may never return for a row that the query would have ruled out first.  Only a cancel can stop
 * it, so a timer requests one, which is then turned into an ordinary error.  Any other cancel, a statement
 * timeout included, comes as SIGINT.  That is noted, so that it is not taken for the timer's.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "cache/watchdog.h"

/* A process that has to wait for a core gets one tick for that, however long it waits. */
#define TICK_MS 50

static Watchdog *running;
static TimeoutId timer = MAX_TIMEOUTS;
static struct sigaction servers_action;
static volatile sig_atomic_t was_cancelled;

/* It fires at each further tick too, as a function can catch a cancel. */
static void
handle_tick(void)
{
	if (running->ticks_left > 1)
		running->ticks_left--;
	else if (running->ticks_left == 1)
		InterruptPending = QueryCancelPending = running->has_fired = true;
}

static void
handle_cancel(int signal)
{
	was_cancelled = true;
	servers_action.sa_handler(signal);
}

static void
start(Watchdog *watchdog)
{
	running = watchdog;
	was_cancelled = false;
	sigaction(SIGINT, &(struct sigaction){.sa_handler = handle_cancel, .sa_flags = SA_RESTART},
			  &servers_action);
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, handle_tick);
	enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TICK_MS), TICK_MS);
}

/* True if the only cancel was the timer's, which is withdrawn. */
static bool
stop(void)
{
	bool has_fired;

	disable_timeout(timer, false);
	has_fired = running->has_fired;
	running = NULL;
	if (has_fired && !was_cancelled)
	{
		QueryCancelPending = false;

		/* The signal may have come in between. */
		if (was_cancelled)
			QueryCancelPending = true;
	}
	sigaction(SIGINT, &servers_action, NULL);
	return has_fired && !was_cancelled;
}

static void
raise_overrun(void)
{
	ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("a value takes too long to compute")));
}

/* Calls the function, whose error the caller catches.  Within another watchdog's value, that one's limit
 * holds. */
void
watchdog_run(Watchdog *watchdog, AttemptFunction function, void *arg)
{
	*watchdog = (Watchdog){0};
	if (running)
	{
		function(arg);
		return;
	}
	start(watchdog);
	PG_TRY();
	{
		CHECK_FOR_INTERRUPTS();
		function(arg);
	}
	PG_CATCH();
	{
		if (!stop() || geterrcode() != ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		FlushErrorState();
		raise_overrun();
	}
	PG_END_TRY();
	(void) stop();
}

void
watchdog_begin_value(Watchdog *watchdog, double seconds)
{
	watchdog->ticks_left = (sig_atomic_t) Min(ceil(seconds * 1000 / TICK_MS), SIG_ATOMIC_MAX);
}

/* A function that has caught the cancel may have given another value than it would have. */
void
watchdog_end_value(Watchdog *watchdog)
{
	watchdog->ticks_left = 0;
	if (watchdog->has_fired)
		raise_overrun();
}

/* True if an error, which may be NULL, is the one for a value that took too long. */
bool
watchdog_has_raised(const Watchdog *watchdog, const ErrorData *error)
{
	return error && watchdog->has_fired && error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED;
}
