/*
 * power.c
 *		Measures idle and busy power with the counters that can be read, and the time to wake the GPU.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"

#include "calibration/calibration.h"
#include "client/channel.h"

#define SETTLING_MS 500
#define IDLE_MS 1000
#define BUSY_SECONDS 1.5

/* A counter that does not move for so long never will. */
#define LONGEST_TICK_NS 300000000

/* A card that was released lowers its power some seconds later. */
#define LONGEST_DOZING_MS 8000
#define ASLEEP_SHARE 0.85

static void
rest(long milliseconds)
{
	DirectFunctionCall1(pg_sleep, Float8GetDatum((double) milliseconds / 1000));
}

static Meter
read_meter(DeviceKind device)
{
	Reason problem;
	uint32 count;
	const Meter *meters = ask_service(REQUEST_EXACT_METERS, InvalidOid, sizeof(Meter), &count, &problem);

	if (!meters)
		raise_reason(ERRCODE_SYSTEM_ERROR, "could not calibrate", &problem);
	return meters[device];
}

/* Just after the counter has moved, so that it is up to date. */
static Meter
read_at_tick(DeviceKind device)
{
	Meter first = read_meter(device);
	Meter meter = first;

	while (meter.joules == first.joules && meter.read_ns - first.read_ns < LONGEST_TICK_NS)
		meter = read_meter(device);
	return meter;
}

static double
seconds_between(Meter start, Meter end)
{
	return (double) (end.read_ns - start.read_ns) * NANO;
}

static double
idle_watts(DeviceKind device)
{
	Meter start;
	Meter end;

	rest(SETTLING_MS);
	start = read_at_tick(device);
	rest(IDLE_MS);
	end = read_at_tick(device);
	return (end.joules - start.joules) / seconds_between(start, end);
}

/* The joules above idle, over the seconds for which the model charges that rate. */
static double
busy_watts(const Trial *trial, int rate, double idle, const Calibration *calibration)
{
	Calibration nudged = *calibration;
	double *watts = &nudged.values[rate];
	double charged;
	Meter start;
	Meter end;
	int runs = 0;

	*watts = 2;
	rates_use(&nudged);
	charged = predict_trial(trial).joules;
	*watts = 1;
	rates_use(&nudged);
	charged -= predict_trial(trial).joules;
	rates_use(calibration);

	start = read_at_tick(trial->runner);
	for (double seconds = 0; seconds < BUSY_SECONDS; runs++)
		seconds += run_trial(trial);
	read_at_tick(trial->runner);
	end = read_at_tick(trial->runner);
	return charged > 0 ? (end.joules - start.joules - idle * seconds_between(start, end)) / (charged * runs)
					   : 0;
}

/* The largest that keeps the device busy, or NULL. */
static const Trial *
heavy_trial(List *trials, DeviceKind device)
{
	const Trial *heavy = NULL;
	ListCell *cell;

	foreach(cell, trials)
		if (((Trial *) lfirst(cell))->runner == (int) device &&
			((Trial *) lfirst(cell))->way == AT_FULL_POWER)
			heavy = lfirst(cell);
	return heavy;
}

/* Unless another session is using it. */
static void
measure_sleep(const Trial *small, bool has_counter, Calibration *calibration)
{
	double *values = calibration->values;
	Reason problem;
	uint32 released;

	if (!ask_service(REQUEST_SLEEP, InvalidOid, 0, &released, &problem) || !released)
		return;
	for (int waited = 0; has_counter && waited < LONGEST_DOZING_MS &&
						 read_meter(DEVICE_CUDA).watts > ASLEEP_SHARE * values[RATE_NUMBER(watts.gpu_idle)];
		 waited += SETTLING_MS)
		rest(SETTLING_MS);
	values[RATE_NUMBER(watts.gpu_asleep)] = has_counter ? idle_watts(DEVICE_CUDA) : 0;
	if (service_gpu_state() == GPU_ASLEEP)
		values[RATE_NUMBER(wake)] = run_trial(small);
	else
		values[RATE_NUMBER(watts.gpu_asleep)] = 0;
}

static bool
measure_device(const Trial *heavy, int idle_rate, int busy_rate, Calibration *calibration)
{
	double idle;
	double busy;

	if (!heavy || read_meter(heavy->runner).joules < 0)
		return false;
	run_trial(heavy);
	idle = idle_watts(heavy->runner);
	calibration->values[idle_rate] = idle;
	busy = busy_watts(heavy, busy_rate, idle, calibration);
	calibration->values[busy_rate] = Max(busy, 0);
	return true;
}

/* The trials are in order of size.  What cannot be measured is left 0. */
void
measure_power(List *trials, Calibration *calibration)
{
	bool has_counter;
	ListCell *cell;

	if (!measure_device(heavy_trial(trials, DEVICE_CPU), RATE_NUMBER(watts.idle), RATE_NUMBER(watts.core),
						calibration))
		ereport(NOTICE, (errmsg("no RAPL counter can be read, so the processor's watts stay estimates"),
						 errhint("Set gpuext.idle_watts and gpuext.core_watts if you know them.")));
	has_counter = measure_device(heavy_trial(trials, DEVICE_CUDA), RATE_NUMBER(watts.gpu_idle),
								 RATE_NUMBER(watts.gpu_busy), calibration);
	foreach(cell, trials)
	{
		if (((Trial *) lfirst(cell))->runner != DEVICE_CUDA)
			continue;
		measure_sleep(lfirst(cell), has_counter, calibration);
		break;
	}
}
