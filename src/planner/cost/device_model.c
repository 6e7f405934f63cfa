/*
 * device_model.c
 *		Predicts what feeding a device takes, and a fuzzy scan.
 */
#include "postgres.h"

#include <math.h>

#include "client/channel.h"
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

/* Testing a name's trigrams takes as long as so many cells of an edit distance.  Longer text has them
 * counted. */
#define SCORE_CELLS 1000
#define SIGNED_BYTES 600
#define CELLS_PER_BYTE 10

/* A scan makes a row in so many times what a device plan takes. */
#define SCANNED_ROW_FACTOR 8

/* A look-up touches at most this share of its table. */
#define LOOKUP_SHARE 0.25

/* A table's hash table is worth keeping within such a share of a device's cache, and always if it is small.
 */
#define HASH_ENTRY_BYTES 12
#define HASH_TABLE_SHARE 0.25
#define SMALL_HASH_TABLE_BYTES (16 << 20)

/* A kernel reads host memory at about the speed of PCIe 5. */
#define MAPPED_BYTE_SECONDS (0.02 * NANO)

/* A join's table of so few rows stays in a device's caches, and costs this share to probe. */
#define NEAR_ROWS 200000.0
#define NEAR_PROBE_SHARE 0.3

/* The size is in rows. */
Throughput
throughput_of(const Hello *service, DeviceKind device, double size)
{
	double most = Min(service->devices[DEVICE_CPU].engine.units, service->cores);
	double threads = Max(Min(size / ROWS_PER_THREAD, most), 1);

	/* The backend sleeps while the cpu device works.  For a GPU one thread spins, and briefly a second. */
	if (device == DEVICE_CUDA)
		return (Throughput){&rates.devices[device], 1, rates.watts.gpu_busy};
	return (Throughput){&rates.devices[device], pow(threads, THREAD_SCALING),
						(threads - 1) * rates.watts.core};
}

/* The device that large work gets. */
DeviceKind
likely_device(const Hello *service)
{
	DeviceKind device;

	(void) device_is_given(service, &device);
	return device;
}

/* A larger one would be built in host memory, and push columns out of the cache. */
bool
hash_table_fits(double tuples)
{
	double bytes = tuples * HASH_ENTRY_BYTES;
	const Hello *service = bytes > SMALL_HASH_TABLE_BYTES ? service_hello(NO_WAIT, &(Reason){0}) : NULL;

	return !service ||
		   bytes <= (double) service->devices[likely_device(service)].cache_limit * HASH_TABLE_SHARE;
}

/* Should a join probe the cached hash table of all of a table's tuples, where only some rows are wanted? */
bool
suits_lookup(double tuples, double rows, double probes, double matches)
{
	return probes <= tuples * LOOKUP_SHARE && matches <= rows * LOOKUP_SHARE && hash_table_fits(tuples);
}

double
probe_seconds(const DeviceRates *device, double entries)
{
	return device->probe * (entries <= NEAR_ROWS ? NEAR_PROBE_SHARE : 1);
}

/* What a search spends on one row's trigrams, in cells. */
double
score_cells(const Program *program, double text_bytes)
{
	return count_scores(program) * (SCORE_CELLS + Max(text_bytes - SIGNED_BYTES, 0) * CELLS_PER_BYTE);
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
	return 1 - residency->cached - residency->loadable * (1 - 1 / Max(residency->reuse, 1));
}

/* The time to pack one value of a column. */
double
packing_seconds(const Program *program, int column)
{
	EngineType type = program->column_types[column];

	return (engine_type_is(type, ENGINE_INTEGRAL) || engine_type_is(type, ENGINE_FLOATING)
				? rates.postgres.pack
				: rates.postgres.convert) +
		   calls_seconds(program->columns[column]);
}

TransferCost
predict_transfer(DeviceKind device, const Program *program, double pages, double rows, double text_bytes,
				 const Residency *residency)
{
	double streamed = 1 - residency->cached - residency->loadable;
	double mapping = device == DEVICE_CUDA ? residency->mapped_bytes * MAPPED_BYTE_SECONDS : 0;
	double copying = rows * (row_bytes(program, text_bytes) * rates.devices[device].byte +
							 text_bytes * rates.devices[device].layout);
	double packing = pages * rates.postgres.page + rows * rates.postgres.pack;

	for (int i = 0; i < program->code.ncolumns; i++)
		packing += rows * packing_seconds(program, i);
	return (TransferCost){.reading = packing * streamed,
						  .loading = packing * residency->loadable,
						  .checking = pages * rates.postgres.check *
									  Max(residency->cached + residency->loadable - residency->visible, 0),
						  .streaming = copying * streamed + mapping,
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
is_worth_warming(const DeviceCost *device_cost)
{
	return (device_cost->worst.loads && device_cost->worst.reuse > 1 && device_cost->transfer.loading > 0) ||
		   device_cost->transfer.uncopied > device_cost->transfer.copying / 2;
}

/* A CostFunction. */
DeviceCost
cost_fuzzy_scan(void *arg, DeviceKind device)
{
	const ScanWork *work = arg;
	const Residency *residency = &work->residency;
	bool ranks = work->program->nkeys > 0;
	Throughput throughput = throughput_of(work->service, device, work->rows / 2);
	TransferCost transfer =
		predict_transfer(device, work->program, work->pages, work->rows, work->text_bytes, residency);
	double fixed = throughput.rates->scan + ranks * throughput.rates->rank + transfer.checking;
	double reading = transfer.reading + transfer.loading / residency->discount;
	double computing =
		(work->rows *
			 (work->cells * (ranks ? RANKED_CELL_FACTOR : 1) + score_cells(work->program, work->text_bytes)) *
			 throughput.rates->cell +
		 (work->narrows ? work->rows_out : work->rows) * throughput.rates->evaluate) /
		throughput.speedup;
	double first_share =
		ranks ? 1
			  : Min(Max(FIRST_STEP_ROWS / work->rows, residency->loads ? RANGE_BLOCKS / work->pages : 0), 1);
	DeviceCost device_cost = {
		.device = device,
		.setup = transfer.loading,
		.charged = transfer.loading / residency->discount,
		.helped = transfer.loading * residency->helped,
		.transfer = transfer,
		.making = Min(work->rows_out, work->pages) * rates.postgres.page +
				  work->rows_out * (rates.postgres.record * SCANNED_ROW_FACTOR + work->postgres_seconds),
		.worst = *residency};
	double scanning =
		overlapped_seconds(reading, computing + transfer.streaming, FIRST_STEP_ROWS / work->rows);

	device_cost.first =
		predict_energy(work->service, fixed + Max(scanning * first_share, computing * residency->cached),
					   computing * residency->cached * throughput.watts);
	device_cost.all =
		predict_energy(work->service, fixed + scanning + device_cost.making, computing * throughput.watts);
	return device_cost;
}
