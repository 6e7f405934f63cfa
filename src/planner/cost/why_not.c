/*
 * why_not.c
 *		Says why a device is predicted to lose, and what would change that.
 *
 * A reason is given only if the device would win without it.
 */
#include "postgres.h"

#include "client/channel.h"
#include "planner/cost/model.h"

/* A table with less than this share all-visible counts as not vacuumed. */
#define VACUUMED_SHARE 0.5

static Reason
because(const char *cause, const char *hint)
{
	return (Reason){psprintf("the stock plan is predicted to cost less, as %s", cause), hint};
}

static Reason
blame_cache(const Residency *table)
{
	if (table->obstacle.text)
		return because(psprintf("the cache cannot be used: %s", table->obstacle.text), table->obstacle.hint);
	if (table->visible < VACUUMED_SHARE)
		return because("the table is neither vacuumed nor cached",
					   "Run VACUUM on it, and then gpuext_prewarm().");
	return because("the table is not cached", "Run gpuext_prewarm() on it, or repeat the query.");
}

static Reason
blame_gpu(const Hello *service)
{
	const DeviceInfo *gpu = &service->devices[DEVICE_CUDA];

	if (!gpu->available)
		return because("there is no GPU", psprintf("The GPU is not available: %s.", gpu->problem));
	if (gpuext_device == DEVICE_CPU)
		return because("gpuext.device is cpu", "Set gpuext.device to auto.");
	if (service_gpu_state() == GPU_TAKEN)
		return because("the GPU could not be woken", "The server log says why.");
	return because("the GPU is asleep, and the query too small to pay for waking it",
				   "Raise gpuext.gpu_idle_time.");
}

/* The device would have to save "excess".  If that is not known, it is 0, and the cause is "otherwise". */
Reason
explain_loss(const Hello *service, const DeviceCost *device_cost, Cost excess, const char *otherwise)
{
	const TransferCost *transfer = &device_cost->transfer;
	double missing = cost_to_seconds(excess);
	double uncached = transfer->reading + transfer->streaming + transfer->checking + device_cost->setup;

	if (missing <= 0)
		return because(otherwise, FORCING_HINT);
	if (device_cost->rechecking > missing)
	{
		Reason refusal = program_refusal(device_cost->rechecked);

		return because(refusal.text, refusal.hint);
	}
	if (transfer->checking > missing)
		return because("the table is not vacuumed", "Run VACUUM on it.");
	if (device_cost->device == DEVICE_CUDA && service_gpu_state() != GPU_AWAKE && rates.wake > missing)
		return blame_gpu(service);
	if (device_cost->worst.copied[device_cost->device] < 1 && uncached > missing)
		return blame_cache(&device_cost->worst);
	if (device_cost->forgone > missing)
		return blame_gpu(service);
	if (device_cost->making > missing && device_cost->making * 2 > device_cost->all.seconds)
		return because("a device would leave too many rows for PostgreSQL to make",
					   "Filter, aggregate or limit the rows.");
	return because(otherwise, FORCING_HINT);
}
