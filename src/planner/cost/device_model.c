/*
 * device_model.c
 *		Predicts what feeding a device takes, and a fuzzy scan.
 */
#include "postgres.h"

#include <math.h>

#include "planner/cost/estimate.h"
#include "planner/cost/model.h"

/* The cpu device's threads share memory and some serial steps, so they gain this power of their number. */
#define THREAD_SCALING 0.6

/* It starts no more of them than have so many rows each. */
#define ROWS_PER_THREAD 16384.0

/* Rows read before the first result, if the cache does not serve them. */
#define FIRST_STEP_ROWS 20000.0

/* A top-k's kernel has no threshold to begin with. */
#define RANKED_CELL_FACTOR 4

/* A scan makes a row in so many times what a pipeline takes. */
#define SCANNED_ROW_FACTOR 8

/* The size is in rows. */
Pace
pace_of(const Hello *service, DeviceKind device, double size)
{
	double most = Min(service->devices[DEVICE_CPU].engine.units, service->cores);
	double threads = Max(Min(size / ROWS_PER_THREAD, most), 1);

	/* The backend sleeps while the cpu device works.  For a GPU one thread spins, and briefly a second. */
	if (device == DEVICE_CUDA)
		return (Pace){&rates.devices[device], 1, rates.watts.gpu_busy};
	return (Pace){&rates.devices[device], pow(threads, THREAD_SCALING), (threads - 1) * rates.watts.core};
}

double
row_bytes(const Program *program, double text_bytes)
{
	double bytes = sizeof(uint64) + text_bytes;

	for (int i = 0; i < program->code.ncolumns; i++)
		bytes += (double) engine_type_width(program->column_types[i]);
	return bytes;
}

/*
 * The share of a table that an execution reads from the heap, with loading spread over those that
 * gain from it.
 */
double
lasting_heap_share(const Residency *residency)
{
	return 1 - residency->cached - residency->loadable * (1 - 1 / EXPECTED_REUSE);
}

/* The time to pack one value of a column. */
double
packing_seconds(const Program *program, int column)
{
	EngineType type = program->column_types[column];

	return (engine_type_is(type, ENGINE_INTEGRAL) || engine_type_is(type, ENGINE_FLOATING)
				? rates.core.pack
				: rates.core.convert) +
		   count_calls(program->columns[column]) * rates.core.function;
}

Intake
predict_intake(DeviceKind device, const Program *program, double pages, double rows, double text_bytes,
			   const Residency *residency)
{
	double streamed = 1 - residency->cached - residency->loadable;
	double copying = rows * (row_bytes(program, text_bytes) * rates.devices[device].byte +
							 text_bytes * rates.devices[device].layout);
	double packing = pages * rates.core.page + rows * rates.core.pack;

	for (int i = 0; i < program->code.ncolumns; i++)
		packing += rows * packing_seconds(program, i);
	return (Intake){.reading = packing * streamed,
					.loading = packing * residency->loadable,
					.checking = pages * rates.core.check *
								Max(residency->cached + residency->loadable - residency->visible, 0),
					.streaming = copying * streamed,
					.copying = copying * residency->cached,
					.uncopied = copying * (residency->cached - residency->copied[device])};
}

/* Packing overlaps with the device's work, but for the share of the rows that is in the first batch. */
double
overlapped_seconds(double packing, double on_device, double first_share)
{
	return Max(packing, on_device) + Min(packing, on_device) * Min(first_share, 1);
}

/* Is there much that the background could do ahead of the next execution? */
bool
is_worth_warming(const Forecast *forecast)
{
	return (forecast->worst.loads && forecast->intake.loading > 0) ||
		   forecast->intake.uncopied > forecast->intake.copying / 2;
}

/* A Forecaster. */
Forecast
forecast_scan(void *arg, DeviceKind device)
{
	const ScanShape *shape = arg;
	const Residency *residency = &shape->residency;
	bool ranks = shape->program->nkeys > 0;
	Pace pace = pace_of(shape->service, device, shape->rows / 2);
	Intake intake =
		predict_intake(device, shape->program, shape->pages, shape->rows, shape->text_bytes, residency);
	double fixed = pace.rates->scan + ranks * pace.rates->rank + intake.checking;
	double reading = intake.reading + intake.loading / EXPECTED_REUSE;
	double computing = (shape->rows * shape->cells * pace.rates->cell * (ranks ? RANKED_CELL_FACTOR : 1) +
						(shape->narrows ? shape->rows_out : shape->rows) * pace.rates->evaluate) /
					   pace.speedup;
	double first_share =
		ranks
			? 1
			: Min(Max(FIRST_STEP_ROWS / shape->rows, residency->loads ? RANGE_BLOCKS / shape->pages : 0), 1);
	Forecast forecast = {.device = device,
						 .setup = intake.loading,
						 .charged = intake.loading / EXPECTED_REUSE,
						 .intake = intake,
						 .making =
							 Min(shape->rows_out, shape->pages) * rates.core.page +
							 shape->rows_out * (rates.core.record * SCANNED_ROW_FACTOR + shape->core_seconds),
						 .worst = *residency};
	double scanning =
		overlapped_seconds(reading, computing + intake.streaming, FIRST_STEP_ROWS / shape->rows);

	forecast.first =
		predict_energy(shape->service, fixed + Max(scanning * first_share, computing * residency->cached),
					   computing * residency->cached * pace.watts);
	forecast.all = predict_energy(shape->service, fixed + scanning + forecast.making, computing * pace.watts);
	return forecast;
}
