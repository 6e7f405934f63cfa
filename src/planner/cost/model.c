/*
 * model.c
 *		Prices time and energy in the planner's units, and picks a device.
 *
 * Power is the whole machine's, idle included.  Energy times time is P x T^2,
 * so a path priced at T x sqrt(P / P_reference) sorts under add_path() as that
 * product does; the exponents 0 and 1 give time and energy.  The reference is
 * one busy backend, which leaves the costs of PostgreSQL's serial paths as they are.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "client/channel.h"
#include "planner/cost/model.h"

/* Less help is lost in the time that merging its result takes. */
#define LEAST_CPU_SHARE 0.05

/* Less than one, since PostgreSQL prices an operator at more of a tuple than it takes. */
#define TUPLES_PER_TUPLE_COST 0.8

/* Planning for a device takes about as long as starting it.  Work must take a few times that. */
#define SCAN_STARTS 4
#define PLAN_STARTS 3

/* As in PostgreSQL's costs. */
#define LEADER_LOSS_PER_WORKER 0.3

/* Processes gain this power of their number. */
#define PROCESS_SCALING 0.9

/* Settings may make all watts 0. */
#define LEAST_WATTS 0.001

static double
seconds_per_cost(void)
{
	return rates.postgres.tuple * TUPLES_PER_TUPLE_COST /
		   (cpu_tuple_cost > 0 ? cpu_tuple_cost : DEFAULT_CPU_TUPLE_COST);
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

/* PostgreSQL keeps work that it does sooner, without the service being asked. */
double
least_scan_seconds(void)
{
	return SCAN_STARTS * rates.devices[DEVICE_CPU].scan;
}

double
least_plan_seconds(void)
{
	return PLAN_STARTS * (rates.devices[DEVICE_CPU].start + 2 * rates.devices[DEVICE_CPU].step);
}

/* A machine whose service is not known is taken to have no GPU. */
static double
reference_watts(const Hello *service)
{
	double gpu = service_gpu_state() == GPU_AWAKE ? rates.watts.gpu_idle : rates.watts.gpu_asleep;

	return Max(rates.watts.idle + rates.watts.core +
				   (service && service->devices[DEVICE_CUDA].available ? gpu : 0),
			   LEAST_WATTS);
}

static double
power_factor(const Hello *service, double watts)
{
	double ratio = watts / reference_watts(service);

	return gpuext_objective == OBJECTIVE_EDP ? sqrt(ratio) : gpuext_objective == OBJECTIVE_ENERGY ? ratio : 1;
}

/* What a device at full work adds to the machine's power. */
double
device_watts(const Hello *service, DeviceKind device)
{
	return device == DEVICE_CUDA
			   ? rates.watts.gpu_busy
			   : Min(service->devices[DEVICE_CPU].engine.units, service->cores) * rates.watts.core;
}

/* The share of a GPU's rows over the bus that the processor must take to make up for its power. */
double
least_cpu_share(const Hello *service)
{
	double alone = reference_watts(service) + device_watts(service, DEVICE_CUDA);

	return Max(LEAST_CPU_SHARE, 1 - power_factor(service, alone) /
										power_factor(service, alone + device_watts(service, DEVICE_CPU)));
}

/* One core is busy throughout.  Workers and devices use more. */
Prediction
predict_energy(const Hello *service, double seconds, double more_joules)
{
	return (Prediction){seconds, seconds * reference_watts(service) + more_joules};
}

/* PostgreSQL takes each process to have such a part of the rows. */
double
parallel_divisor(int workers)
{
	return workers +
		   (parallel_leader_participation || workers == 0 ? Max(1 - LEADER_LOSS_PER_WORKER * workers, 0) : 0);
}

/* Predicts parallel work in which each process's part takes so many seconds. */
Prediction
predict_workers(const Hello *service, int workers, double seconds)
{
	double processes = Max(workers + parallel_leader_participation, 1);
	double busy = service ? Min(processes, service->cores) : processes;

	seconds *= parallel_divisor(workers) / pow(busy, PROCESS_SCALING);
	return predict_energy(service, seconds, seconds * (busy - 1) * rates.watts.core);
}

Prediction
add_predictions(Prediction a, Prediction b, double times_b)
{
	return (Prediction){a.seconds + b.seconds * times_b, a.joules + b.joules * times_b};
}

Cost
price(const Hello *service, Prediction prediction)
{
	if (prediction.seconds <= 0 || prediction.joules <= 0)
		return 0;
	return seconds_to_cost(prediction.seconds) *
		   power_factor(service, prediction.joules / prediction.seconds);
}

/* For a share of the rows, as PostgreSQL would work it out from a path's two costs. */
Cost
price_at(const Hello *service, const DeviceCost *device_cost, double fraction)
{
	Cost total = price(service, device_cost->all);
	Cost first = Min(price(service, device_cost->first), total);

	return first + fraction * (total - first);
}

/* Copying is spread as loading is.  Waking is not, as the GPU may well fall asleep again. */
static DeviceCost
with_start_up(const Hello *service, DeviceCost device_cost, bool is_asleep)
{
	bool wakes = is_asleep && device_cost.device == DEVICE_CUDA;
	double copying = wakes ? device_cost.transfer.copying : device_cost.transfer.uncopied;
	double waking = wakes ? rates.wake : 0;
	Prediction share = predict_energy(service, waking + copying / EXPECTED_REUSE, 0);

	device_cost.first = add_predictions(device_cost.first, share, 1);
	device_cost.all = add_predictions(device_cost.all, share, 1);
	device_cost.setup += waking + copying;
	device_cost.charged += share.seconds;
	return device_cost;
}

/*
 * The device that is better in the long run gets the work, even if the other has a copy of the
 * columns now.
 */
static Placement
choose_placement(const Hello *service, const DeviceCost *device_costs, double fraction)
{
	Cost gain = price_at(service, &device_costs[DEVICE_CPU], fraction) -
				price_at(service, &device_costs[DEVICE_CUDA], fraction) +
				fraction * seconds_to_cost(device_costs[DEVICE_CPU].doubt - device_costs[DEVICE_CUDA].doubt);
	DeviceCost on_cpu = with_start_up(service, device_costs[DEVICE_CPU], true);
	DeviceCost on_gpu = with_start_up(service, device_costs[DEVICE_CUDA], true);

	return (Placement){gain > 0 ? DEVICE_CUDA : DEVICE_CPU,
					   price_at(service, &on_gpu, fraction) < price_at(service, &on_cpu, fraction),
					   cost_to_seconds(Max(gain, 0))};
}

/* Returns the forecast for where the work would run now. */
DeviceCost
place_work(const Hello *service, CostFunction cost_function, void *arg, double fraction, bool explaining,
		   NodeEstimate *estimate)
{
	DeviceCost device_costs[DEVICE_COUNT];
	DeviceKind given;
	bool is_given = device_is_given(service, &given);
	DeviceCost chosen;

	if (is_given && !explaining && service_gpu_state() != GPU_TAKEN)
	{
		device_costs[given] = cost_function(arg, given);
		estimate->placement = (Placement){given, true, 0};
	}
	else
	{
		for (int device = 0; device < DEVICE_COUNT; device++)
			device_costs[device] = cost_function(arg, device);
		estimate->placement = choose_placement(service, device_costs, fraction);
	}
	estimate->device = destination_for(service, estimate->placement).device;
	chosen = with_start_up(service, device_costs[estimate->device], service_gpu_state() != GPU_AWAKE);
	chosen.forgone = estimate->device == DEVICE_CPU ? estimate->placement.gain : 0;

	estimate->run = add_predictions(chosen.first, add_predictions(chosen.all, chosen.first, -1), fraction);
	estimate->setup_seconds = (chosen.setup - chosen.helped) * fraction;
	estimate->run = add_predictions(
		estimate->run, predict_energy(service, estimate->setup_seconds - chosen.charged * fraction, 0), 1);
	return chosen;
}
