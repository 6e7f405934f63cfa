/*
 * retry.c
 *		What becomes of work that a device has failed.
 *
 * PostgreSQL may need hours for what a device does in seconds, so the work is tried again
 * once the service is back.  If the GPU was at fault, or the work fails on it a second
 * time, the cpu device takes it.  The work itself may be the cause, so that is the last try.
 */
#include "postgres.h"

#include "client/retry.h"
#include "client/supervisor.h"

/* The wait for the service is at most such a share of the time that PostgreSQL would take. */
#define WAITED_SHARE 0.5

Retries statement_retries;
uint64 failures_reported;

/* Picks the device, and opens the channel. */
bool
start_work(Channel *channel, Placement placement, const Retries *retries, Destination *destination)
{
	channel->trouble = retries->is_for_postgres ? TROUBLE_DECLINED : TROUBLE_NO_SERVICE;
	channel->lost_instance = 0;
	*destination = (Destination){DEVICE_CPU};
	if (retries->is_for_postgres)
		return give_reason(&channel->problem, "a device could not finish the statement", NULL);
	if (!retries->shuns_gpu && !find_destination(placement, destination, &channel->problem))
		return false;
	destination->fault = retries->count == 0 ? gpuext_test_fault : ENGINE_FAULT_NONE;
	channel->spins = destination->device == DEVICE_CUDA;
	return channel_open(channel, NO_WAIT);
}

/* Whoever insists on a device hears that it failed. */
static void
report_failure(const char *message, const Reason *problem)
{
	failures_reported++;
	report_reason(gpuext_mode == MODE_ALWAYS || gpuext_device == DEVICE_CUDA ? WARNING : LOG, ERRCODE_WARNING,
				  message, problem);
}

void
report_fallback(const char *node, const Reason *problem)
{
	report_failure(psprintf("%s continues without its device", node), problem);
}

static long
patience_ms(double stock_seconds)
{
	return gpuext_mode == MODE_ALWAYS ? LONGEST_WAIT_MS
									  : (long) Min(stock_seconds * WAITED_SHARE * 1000, LONGEST_WAIT_MS);
}

/* Before a long query is planned without it.  There is no instance if the supervisor never got to run. */
void
await_starting_service(double stock_seconds)
{
	if (gpuext_mode == MODE_AUTO && service_status().instance != 0)
		(void) service_hello(patience_ms(stock_seconds), &(Reason){0});
}

/* After a failure.  True if the work is to start again, for which the service is then ready. */
bool
prepare_retry(const char *what, const Channel *channel, DeviceKind device, double stock_seconds,
			  Retries *retries)
{
	bool on_gpu = device == DEVICE_CUDA;
	ServiceStatus status;

	if (channel->trouble < TROUBLE_NO_MEMORY ||
		(!on_gpu && (retries->count > 0 || channel->trouble == TROUBLE_NO_MEMORY)))
		return false;
	await_service(channel->lost_instance, patience_ms(stock_seconds));
	status = service_status();
	if (status.state != SERVICE_READY || status.instance == channel->lost_instance)
		return false;
	retries->shuns_gpu |= on_gpu && (retries->count > 0 || channel->trouble != TROUBLE_NO_SERVICE);
	retries->count++;
	report_failure(psprintf("%s is tried again%s", what, retries->shuns_gpu ? " on the cpu device" : ""),
				   &channel->problem);
	return true;
}
