/*
 * rates.c
 *		The figures that the model rests on: defaults, or this machine's own.
 */
#include "postgres.h"

#include "energy/rates.h"

/*
 * Rounded from calibrations of an H100 with its host, and of a machine with two cores.  The host's
 * watts are guesses.
 */
#define DEFAULT_RATES                                                                                        \
	{                                                                                                        \
		.postgres = {.page = 1 * MICRO,                                                                      \
					 .tuple = 45 * NANO,                                                                     \
					 .operation = 6 * NANO,                                                                  \
					 .function = 80 * NANO,                                                                  \
					 .distance = 50 * NANO,                                                                  \
					 .cell = 2.3 * NANO,                                                                     \
					 .bitwise = 230 * NANO,                                                                  \
					 .build = 110 * NANO,                                                                    \
					 .probe = 50 * NANO,                                                                     \
					 .miss = 400 * NANO,                                                                     \
					 .group = 100 * NANO,                                                                    \
					 .compare = 10 * NANO,                                                                   \
					 .collate = 130 * NANO,                                                                  \
					 .launch = 7000 * MICRO,                                                                 \
					 .gather = 50 * NANO,                                                                    \
					 .check = 375 * NANO,                                                                    \
					 .pack = 4 * NANO,                                                                       \
					 .convert = 50 * NANO,                                                                   \
					 .record = 12 * NANO,                                                                    \
					 .fetch = 250 * NANO},                                                                   \
		.devices[DEVICE_CPU] = {.byte = 0.5 * NANO,                                                          \
								.layout = 3.5 * NANO,                                                        \
								.scan = 50 * MICRO,                                                          \
								.rank = 70 * MICRO,                                                          \
								.cell = 0.015 * NANO,                                                        \
								.evaluate = 100 * NANO,                                                      \
								.start = 125 * MICRO,                                                        \
								.step = 10 * MICRO,                                                          \
								.node = 3 * NANO,                                                            \
								.build = 80 * NANO,                                                          \
								.probe = 25 * NANO,                                                          \
								.product = 25 * MICRO,                                                       \
								.multiply = 50 * NANO,                                                       \
								.sort = 20 * NANO,                                                           \
								.string = 70 * NANO,                                                         \
								.gather = 30 * NANO,                                                         \
								.reduce = 20 * NANO,                                                         \
								.fold = 2.5 * NANO,                                                          \
								.scatter = 200 * NANO,                                                       \
								.rounds = 150 * MICRO,                                                       \
								.measure = 60 * NANO,                                                        \
								.search = 2.5 * NANO,                                                        \
								.bisect = 8 * NANO,                                                          \
								.frame = 40 * NANO,                                                          \
								.pair = 12 * NANO,                                                           \
								.match = 1 * NANO},                                                          \
		.devices[DEVICE_CUDA] = {.byte = 0.4 * NANO,                                                         \
								 .layout = 0.3 * NANO,                                                       \
								 .scan = 110 * MICRO,                                                        \
								 .rank = 170 * MICRO,                                                        \
								 .cell = 0.00007 * NANO,                                                     \
								 .evaluate = 0.2 * NANO,                                                     \
								 .start = 110 * MICRO,                                                       \
								 .step = 75 * MICRO,                                                         \
								 .node = 0.01 * NANO,                                                        \
								 .build = 0.07 * NANO,                                                       \
								 .probe = 0.15 * NANO,                                                       \
								 .product = 450 * MICRO,                                                     \
								 .multiply = 0.8 * NANO,                                                     \
								 .sort = 0.1 * NANO,                                                         \
								 .string = 0.3 * NANO,                                                       \
								 .gather = 0.05 * NANO,                                                      \
								 .reduce = 0.04 * NANO,                                                      \
								 .fold = 0.03 * NANO,                                                        \
								 .scatter = 0.1 * NANO,                                                      \
								 .rounds = 190 * MICRO,                                                      \
								 .measure = 0.2 * NANO,                                                      \
								 .search = 0.005 * NANO,                                                     \
								 .bisect = 0.02 * NANO,                                                      \
								 .frame = 0.15 * NANO,                                                       \
								 .pair = 0.06 * NANO,                                                        \
								 .match = 0.003 * NANO},                                                     \
		.wake = 0.15, .watts = {                                                                             \
			.idle = 100,                                                                                     \
			.core = 10,                                                                                      \
			.gpu_asleep = 72,                                                                                \
			.gpu_idle = 120,                                                                                 \
			.gpu_busy = 230                                                                                  \
		}                                                                                                    \
	}

#define NAMED(prefix, group, field)                                                                          \
	[RATE_NUMBER(group) + offsetof(__typeof__(rates.group), field) / sizeof(double)] = prefix "." #field

#define DEVICE_NAMES(prefix, device)                                                                         \
	NAMED(prefix, devices[device], byte), NAMED(prefix, devices[device], layout),                            \
		NAMED(prefix, devices[device], scan), NAMED(prefix, devices[device], rank),                          \
		NAMED(prefix, devices[device], cell), NAMED(prefix, devices[device], evaluate),                      \
		NAMED(prefix, devices[device], start), NAMED(prefix, devices[device], step),                         \
		NAMED(prefix, devices[device], node), NAMED(prefix, devices[device], build),                         \
		NAMED(prefix, devices[device], probe), NAMED(prefix, devices[device], product),                      \
		NAMED(prefix, devices[device], multiply), NAMED(prefix, devices[device], sort),                      \
		NAMED(prefix, devices[device], string), NAMED(prefix, devices[device], gather),                      \
		NAMED(prefix, devices[device], reduce), NAMED(prefix, devices[device], fold),                        \
		NAMED(prefix, devices[device], scatter), NAMED(prefix, devices[device], rounds),                     \
		NAMED(prefix, devices[device], measure), NAMED(prefix, devices[device], search),                     \
		NAMED(prefix, devices[device], bisect), NAMED(prefix, devices[device], pair),                        \
		NAMED(prefix, devices[device], match), NAMED(prefix, devices[device], frame)

/* Files have these, so a name keeps its meaning. */
static const char *const names[RATE_COUNT] = {
	NAMED("core", postgres, page),	   NAMED("core", postgres, tuple),	  NAMED("core", postgres, operation),
	NAMED("core", postgres, function), NAMED("core", postgres, distance), NAMED("core", postgres, cell),
	NAMED("core", postgres, bitwise),  NAMED("core", postgres, build),	  NAMED("core", postgres, probe),
	NAMED("core", postgres, miss),	   NAMED("core", postgres, group),	  NAMED("core", postgres, compare),
	NAMED("core", postgres, collate),  NAMED("core", postgres, launch),	  NAMED("core", postgres, gather),
	NAMED("core", postgres, check),	   NAMED("core", postgres, pack),	  NAMED("core", postgres, convert),
	NAMED("core", postgres, record),   NAMED("core", postgres, fetch),	  DEVICE_NAMES("cpu", DEVICE_CPU),
	DEVICE_NAMES("cuda", DEVICE_CUDA), [RATE_NUMBER(wake)] = "cuda.wake", NAMED("watts", watts, idle),
	NAMED("watts", watts, core),	   NAMED("watts", watts, gpu_asleep), NAMED("watts", watts, gpu_idle),
	NAMED("watts", watts, gpu_busy)};

static const Rates defaults = DEFAULT_RATES;
Rates rates = DEFAULT_RATES;

static Calibration current;

const char *
rate_name(int number)
{
	return names[number];
}

static double
rate_in(const Rates *all, int number)
{
	double value;

	memcpy(&value, (const char *) all + number * sizeof(double), sizeof(double));
	return value;
}

double
rate_default(int number)
{
	return rate_in(&defaults, number);
}

double
rate_value(int number)
{
	return rate_in(&rates, number);
}

/* Negative if there is none. */
static double
setting_for(int number)
{
	return number == RATE_NUMBER(watts.idle)   ? gpuext_idle_watts
		   : number == RATE_NUMBER(watts.core) ? gpuext_core_watts
											   : -1;
}

const char *
rate_source(int number)
{
	return setting_for(number) >= 0		? "estimated, by setting"
		   : current.values[number] > 0 ? "measured"
										: "estimated";
}

static void
resolve(int number)
{
	double value = setting_for(number) >= 0		? setting_for(number)
				   : current.values[number] > 0 ? current.values[number]
												: rate_default(number);

	memcpy((char *) &rates + number * sizeof(double), &value, sizeof(double));
}

/* For this backend alone, until the shared ones change. */
void
rates_use(const Calibration *calibration)
{
	current = *calibration;
	for (int i = 0; i < RATE_COUNT; i++)
		resolve(i);
}

void
rates_follow_settings(void)
{
	resolve(RATE_NUMBER(watts.idle));
	resolve(RATE_NUMBER(watts.core));
}
