/*
 * limits.c
 *		Turns the settings into each device's limits, at the start and at every reload.
 *
 * The limits are on the board, where backends read them too.  The cache follows them
 * at once.  A scan or a device plan keeps the working memory and the threads that it
 * began with, so a reload ends none.
 */
#include "service/cache/cache_room.h"
#include "service/cache/cache_store.h"

/* By default the cache and work each take an eighth of the host, and together three quarters of a GPU. */
#define HOST_SHARE 8
#define GPU_QUARTERS 3

/* A third of what is allowed on a GPU is for work. */
#define GPU_WORK_SHARE 3
#define LEAST_GPU_WORK ((uint64_t) 4 << 20)

static uint64_t
setting_or(int64_t setting, uint64_t otherwise)
{
	return setting < 0 ? otherwise : (uint64_t) setting;
}

static void
post(DeviceKind kind, uint64_t cache_bytes, uint64_t work, uint64_t room)
{
	BoardLimits *limits = &cache_board()->limits[kind];

	limits->cache = cache_bytes;
	limits->work = work;
	limits->room = min(room, work);
}

/* The devices and the cache have started. */
void
limits_set(const ServiceSettings *settings)
{
	const DeviceInfo *cuda = &devices_hello()->devices[DEVICE_CUDA];
	uint64_t host_share = host_memory() / HOST_SHARE;
	uint64_t gpu_share = cuda->engine.memory / 4 * GPU_QUARTERS;
	uint64_t gpu;
	uint64_t room;

	/* An integrated GPU's memory is the host's, so it gets half of the host's two shares. */
	if (cuda->available && cuda->engine.integrated)
	{
		gpu_share = host_share;
		host_share /= 2;
	}
	cache_board()->cpu_threads = settings->cpu_threads > 0 ? settings->cpu_threads : devices_hello()->cores;
	post(DEVICE_CPU, setting_or(settings->host_memory, host_share),
		 setting_or(settings->work_memory, host_share), UINT64_MAX);
	if (!cuda->available)
		return;
	gpu = min(setting_or(settings->gpu_memory, gpu_share), cuda->engine.memory);
	room = max(gpu / GPU_WORK_SHARE, LEAST_GPU_WORK);
	post(DEVICE_CUDA, gpu - gpu / GPU_WORK_SHARE, setting_or(settings->work_memory, room + host_share), room);
}

const BoardLimits *
device_limits(DeviceKind kind)
{
	return &cache_board()->limits[kind];
}

static void
shed_host(void)
{
	cache_shed(DEVICE_CPU);
}

static void
shed_gpu(void)
{
	cache_shed(DEVICE_CUDA);
}

/* Gives this thread's next work the present limits.  Work on a GPU also uses the cpu device's. */
void
limits_adopt(void)
{
	for (int kind = 0; kind < DEVICE_COUNT; kind++)
	{
		EngineLimits limits = {.total = device_limits(kind)->work,
							   .room = device_limits(kind)->room,
							   .threads = cache_board()->cpu_threads,
							   .shed = kind == DEVICE_CPU ? shed_host : shed_gpu};

		/* A reload may have come between the two readings. */
		limits.room = min(limits.room, limits.total);
		if (device_engine(kind))
			device_engine(kind)->set_limits(&limits);
	}
}
