/*
 * devices.c
 *		Starts the devices, sizes their caches and keeps their counters.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "service/service.h"

/* The shares of memory that the caches, and work in host memory, take unless told otherwise. */
#define HOST_SHARE 8
#define GPU_SHARE 2

static Hello hello;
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

	for (size_t i = 0; i < sizeof(limits) / sizeof(limits[0]); i++)
	{
		FILE *file = fopen(limits[i], "re");
		char line[32];
		uint64_t limit;

		if (!file)
			continue;
		limit = fgets(line, sizeof(line), file) ? strtoull(line, NULL, 10) : 0;
		if (limit > 0)
			memory = lesser(memory, limit);
		fclose(file);
	}
	return memory;
}

static void
start_device(DeviceKind kind, int threads, uint64_t work_limit)
{
	const EngineDevice *engine = device_engine(kind);
	DeviceInfo *info = &hello.devices[kind];

	info->available = engine && engine->start(threads, work_limit, &info->engine) == ENGINE_OK;
	info->work_limit = info->engine.memory ? lesser(work_limit, info->engine.memory / GPU_SHARE) : work_limit;
	if (!info->available)
		snprintf(info->problem, sizeof(info->problem), "%s",
				 engine ? engine->last_error() : "gpuext was built without nvcc");
}

void
devices_start(const Options *options)
{
	DeviceInfo *cpu = &hello.devices[DEVICE_CPU];
	DeviceInfo *cuda = &hello.devices[DEVICE_CUDA];

	hello.version = PROTOCOL_VERSION;
	hello.pid = getpid();
	hello.instance = options->instance;
	start_device(DEVICE_CPU, options->cpu_threads,
				 options->work_memory < 0 ? host_memory() / HOST_SHARE : (uint64_t) options->work_memory);
	start_device(DEVICE_CUDA, 0, options->work_memory < 0 ? UINT64_MAX : (uint64_t) options->work_memory);

	cpu->cache_limit =
		options->host_memory < 0 ? host_memory() / HOST_SHARE : (uint64_t) options->host_memory;
	if (cuda->available)
	{
		cuda->cache_limit =
			options->gpu_memory < 0 ? cuda->engine.memory / GPU_SHARE : (uint64_t) options->gpu_memory;
		log_line("cuda:0 is %s", cuda->engine.model);
	}
	else
		log_line("no GPU (%s), using the cpu device", cuda->problem);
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
	pthread_mutex_unlock(&totals_lock);
}

void
device_counters(DeviceKind kind, DeviceCounters *counters)
{
	pthread_mutex_lock(&totals_lock);
	*counters = totals[kind];
	pthread_mutex_unlock(&totals_lock);
}
