/*
 * devices.c
 *		Starts the devices, sizes their caches and keeps their counters.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "service/service.h"

/* Unless told otherwise, the cache and work each take an eighth of the host, and together three quarters of a
 * GPU. */
#define HOST_SHARE 8
#define GPU_QUARTERS 3

/* Of what is allowed on a GPU, this is for work. */
#define GPU_WORK_SHARE 3
#define LEAST_GPU_WORK ((uint64_t) 4 << 20)

static Hello hello;
static void (*shed)(DeviceKind kind);
static DeviceCounters totals[DEVICE_COUNT];
static pthread_mutex_t totals_lock = PTHREAD_MUTEX_INITIALIZER;

const EngineDevice *
device_engine(DeviceKind kind)
{
#ifdef GPUEXT_WITH_CUDA
	return kind == DEVICE_CUDA ? &engine_cuda : &engine_cpu;
#else
	return kind == DEVICE_CUDA ? NULL : &engine_cpu;
#endif
}

/* The machine's memory, or the container's if that is less. */
static uint64_t
host_memory(void)
{
	static const char *const limits[] = {"/sys/fs/cgroup/memory.max",
										 "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
	uint64_t memory = (uint64_t) sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	uint64_t limit;

	for (size_t i = 0; i < sizeof(limits) / sizeof(limits[0]); i++)
		if (read_number(limits[i], &limit) && limit > 0)
			memory = lesser(memory, limit);
	return memory;
}

static bool
start_device(DeviceKind kind, int threads)
{
	const EngineDevice *engine = device_engine(kind);
	DeviceInfo *info = &hello.devices[kind];

	info->available = engine && engine->start(threads, &info->engine) == ENGINE_OK;
	if (!info->available)
		snprintf(info->problem, sizeof(info->problem), "%s",
				 engine ? engine->last_error() : "gpuext was built without nvcc");
	if (!engine)
		snprintf(info->engine.remedy, sizeof(info->engine.remedy), "%s",
				 "Install the CUDA toolkit, build and install gpuext again, and restart the server.");
	return info->available;
}

static void
shed_host(void)
{
	shed(DEVICE_CPU);
}

static void
shed_gpu(void)
{
	shed(DEVICE_CUDA);
}

static void
set_limits(DeviceKind kind, uint64_t cache, uint64_t work, uint64_t room)
{
	DeviceInfo *info = &hello.devices[kind];

	info->cache_limit = cache;
	info->work_limit = work;
	info->work_room = lesser(room, work);
	device_engine(kind)->set_limits(
		&(EngineLimits){work, info->work_room, kind == DEVICE_CPU ? shed_host : shed_gpu});
}

static uint64_t
setting_or(int64_t setting, uint64_t otherwise)
{
	return setting < 0 ? otherwise : (uint64_t) setting;
}

/* A device that runs out of memory calls the function. */
void
devices_start(const Options *options, void (*free_some)(DeviceKind kind))
{
	DeviceInfo *cuda = &hello.devices[DEVICE_CUDA];
	uint64_t host_share = host_memory() / HOST_SHARE;
	uint64_t gpu;
	uint64_t room;
	cpu_set_t cores;

	shed = free_some;
	hello.version = PROTOCOL_VERSION;
	hello.pid = getpid();
	hello.cores =
		sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN);
	hello.instance = options->instance;
	start_device(DEVICE_CPU, options->cpu_threads);
	set_limits(DEVICE_CPU, setting_or(options->host_memory, host_share),
			   setting_or(options->work_memory, host_share), UINT64_MAX);
	if (options->gpu_shunned_seconds > 0)
		snprintf(cuda->problem, sizeof(cuda->problem), "it keeps failing, and is tried again after %d s",
				 (int) options->gpu_shunned_seconds);
	if (options->gpu_shunned_seconds > 0 || !start_device(DEVICE_CUDA, 0))
	{
		log_line("no GPU (%s), using the cpu device", cuda->problem);
		return;
	}
	gpu =
		lesser(setting_or(options->gpu_memory, cuda->engine.memory / 4 * GPU_QUARTERS), cuda->engine.memory);
	room = greater(gpu / GPU_WORK_SHARE, LEAST_GPU_WORK);
	set_limits(DEVICE_CUDA, gpu - gpu / GPU_WORK_SHARE, setting_or(options->work_memory, room + host_share),
			   room);
	log_line("cuda:0 is %s", cuda->engine.model);
}

const Hello *
devices_hello(void)
{
	return &hello;
}

void
device_count(DeviceKind kind, const DeviceCounters *more)
{
	DeviceCounters *total = &totals[kind];

	pthread_mutex_lock(&totals_lock);
	total->scans += more->scans;
	total->pipelines += more->pipelines;
	total->rows_cached += more->rows_cached;
	total->rows_streamed += more->rows_streamed;
	total->bytes_to_device += more->bytes_to_device;
	total->device_ns += more->device_ns;
	total->failures += more->failures;
	total->evictions += more->evictions;
	total->in_progress += more->in_progress;
	pthread_mutex_unlock(&totals_lock);
}

bool
devices_are_idle(void)
{
	bool idle;

	pthread_mutex_lock(&totals_lock);
	idle = totals[DEVICE_CPU].in_progress + totals[DEVICE_CUDA].in_progress == 0;
	pthread_mutex_unlock(&totals_lock);
	return idle;
}

void
device_counters(DeviceKind kind, DeviceCounters *counters)
{
	pthread_mutex_lock(&totals_lock);
	*counters = totals[kind];
	pthread_mutex_unlock(&totals_lock);
}
