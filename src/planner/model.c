/*
 * model.c
 *		Predicts time and energy, and prices them in the planner's units.
 *
 * Power is the whole machine's, idle included.  Energy times time is P x T^2,
 * so a path priced at T x sqrt(P / P_reference) sorts under add_path() as that
 * product does; the exponents 0 and 1 give time and energy.  The reference is
 * one busy backend, which leaves the costs of core's serial paths as they are.
 *
 * Rates are rounded from bench/ on an H100 and its host.  Watts are estimates.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "planner/model.h"

#define MACHINE_IDLE_WATTS 100.0
#define CORE_WATTS 10.0
#define GPU_IDLE_WATTS 120.0
#define GPU_BUSY_WATTS 300.0 /* above idle */

/* Less help is lost in the time that merging its result takes. */
#define LEAST_CPU_SHARE 0.05

/* What cpu_tuple_cost stands for. */
#define TUPLE_SECONDS (35 * NANO)

#define DISTANCE_CALL_SECONDS (60 * NANO)
#define DISTANCE_CELL_SECONDS (4 * NANO)
#define BOUNDED_SHARE 0.3

/* Rows read before the first result, if the cache does not serve them. */
#define FIRST_STEP_ROWS 20000.0

typedef struct DeviceRates
{
	double start;	 /* a scan's round trip and launches */
	double rank;	 /* more of those, for a top-k */
	double cell;	 /* in the distance kernel */
	double evaluate; /* a row that gets past it */
	double byte;	 /* copying it and laying it out */
} DeviceRates;

/* The cpu device's are for one thread. */
static const DeviceRates rates[DEVICE_COUNT] = {
	[DEVICE_CPU] = {100 * MICRO, 30 * MICRO, 0.03 * NANO, 120 * NANO, 3 * NANO},
	[DEVICE_CUDA] = {150 * MICRO, 300 * MICRO, 0.00005 * NANO, 0.2 * NANO, 0.8 * NANO},
};

double
core_distance_seconds(double cells, bool bounded, int functions)
{
	return DISTANCE_CALL_SECONDS + cells * DISTANCE_CELL_SECONDS * (bounded ? BOUNDED_SHARE : 1) +
		   functions * FUNCTION_SECONDS;
}

static double
seconds_per_cost(void)
{
	return TUPLE_SECONDS / (cpu_tuple_cost > 0 ? cpu_tuple_cost : DEFAULT_CPU_TUPLE_COST);
}

double
cost_to_seconds(Cost cost)
{
	return cost * seconds_per_cost();
}

Cost
seconds_to_cost(double seconds)
{
	return seconds / seconds_per_cost();
}

static double
reference_watts(const Hello *service)
{
	return MACHINE_IDLE_WATTS + (service->devices[DEVICE_CUDA].available ? GPU_IDLE_WATTS : 0) + CORE_WATTS;
}

static double
power_factor(const Hello *service, double watts)
{
	double exponent = gpuext_objective == OBJECTIVE_EDP ? 0.5 : gpuext_objective == OBJECTIVE_ENERGY ? 1 : 0;

	return pow(watts / reference_watts(service), exponent);
}

double
parallel_power_factor(const Hello *service, int workers)
{
	return power_factor(service, reference_watts(service) + workers * CORE_WATTS);
}

/* What a device at work adds to the machine's power. */
double
device_watts(const Hello *service, DeviceKind device)
{
	return device == DEVICE_CUDA ? GPU_BUSY_WATTS : service->devices[DEVICE_CPU].engine.units * CORE_WATTS;
}

/* Of the rows that a GPU reads over the bus, the processor must do so many to make up for its power. */
double
least_cpu_share(const Hello *service)
{
	double alone = reference_watts(service) + device_watts(service, DEVICE_CUDA);

	return Max(LEAST_CPU_SHARE, 1 - power_factor(service, alone) /
										power_factor(service, alone + device_watts(service, DEVICE_CPU)));
}

/* The backend is busy throughout, and the device for a part of the time. */
Prediction
predict_energy(const Hello *service, DeviceKind device, double seconds, double device_seconds)
{
	return (Prediction){seconds,
						seconds * reference_watts(service) + device_seconds * device_watts(service, device)};
}

Cost
price(const Hello *service, Prediction prediction)
{
	return seconds_to_cost(prediction.seconds) *
		   power_factor(service, prediction.joules / prediction.seconds);
}

/* Reading a table from the heap and packing its columns. */
double
packing_seconds(double pages, double rows, int columns, int functions)
{
	return pages * PAGE_SECONDS + rows * ((1 + columns) * PACK_SECONDS + functions * FUNCTION_SECONDS);
}

/* The share of a table that an execution reads from the heap, with loading spread over those that gain from
 * it. */
double
lasting_heap_share(const Residency *residency)
{
	return 1 - residency->cached - residency->loadable * (1 - 1 / EXPECTED_REUSE);
}

/* A scan that reads this share of the table from the heap. */
static Prediction
predict(const Hello *service, const ScanShape *shape, double heap_share, double rows_out)
{
	const DeviceRates *rate = &rates[shape->device];
	double threads = shape->device == DEVICE_CPU ? service->devices[DEVICE_CPU].engine.units : 1;
	double evaluated = shape->narrows ? shape->rows_out : shape->rows;
	double computing = (shape->rows * shape->cells * rate->cell + evaluated * rate->evaluate) / threads;
	double packing =
		heap_share * packing_seconds(shape->pages, shape->rows, shape->columns, shape->functions);
	double copying = heap_share * shape->rows * shape->row_bytes * rate->byte;
	double fetching =
		Min(rows_out, shape->pages) * PAGE_SECONDS + rows_out * (ROW_SECONDS + shape->core_seconds);

	/* Packing overlaps with the device's work. */
	return predict_energy(service, shape->device,
						  rate->start + shape->ranks * rate->rank + Max(packing, copying + computing) +
							  fetching,
						  computing + copying / threads);
}

ScanPrediction
predict_scan(const Hello *service, const ScanShape *shape)
{
	double heap_share = 1 - shape->residency.cached;
	double lasting_share = lasting_heap_share(&shape->residency);
	double first_share =
		Max(FIRST_STEP_ROWS / shape->rows, shape->residency.loads ? RANGE_BLOCKS / shape->pages : 0);
	ScanPrediction prediction;

	prediction.run = predict(service, shape, heap_share, shape->rows_out);
	prediction.warm_seconds =
		predict(service, shape, heap_share - shape->residency.loadable, shape->rows_out).seconds;
	prediction.total_cost = price(service, predict(service, shape, lasting_share, shape->rows_out));
	prediction.startup_cost = Min(price(service, predict(service, shape, Min(lasting_share, first_share), 0)),
								  prediction.total_cost);
	return prediction;
}
