/*
 * gpu.c
 *		Releases the GPU while it is idle, and wakes it for work.
 *
 * A card draws much more with a context open than without.  Releasing it drops
 * the copies and the streams, and keeps the segments in host memory.
 *
 * A query that cannot pay for waking runs on the cpu device, and says what it has
 * lost by that.  Once such losses add up to the time that waking takes, the GPU is
 * woken in the background.  So a run of small queries pays at most twice what it must.
 */
#include <pthread.h>

#include "service/cache/cache.h"
#include "service/cache/cache_store.h"
#include "service/device/gpu.h"

/* Until it has been timed. */
#define USUAL_WAKE_NS (300 * NS_PER_MS)

/* After waking has failed, as when other programs have the card's memory. */
#define RETRY_NS (10 * NS_PER_SECOND)

/* It is held while the GPU is being released or woken. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int users;
static _Atomic uint64_t idle_limit;
static uint64_t needed_at; /* or when it was released, or could not be woken */
static uint64_t wake_ns = USUAL_WAKE_NS;

static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static DeviceStream *streams;

static _Atomic uint64_t wakes;
static _Atomic uint64_t forgone_ns;

static bool
is_available(void)
{
	return devices_hello()->devices[DEVICE_CUDA].available;
}

static GpuState
state(void)
{
	return cache_board()->gpu_state;
}

static void
set_state(GpuState state)
{
	cache_board()->gpu_state = state;
	needed_at = now_ns();
	forgone_ns = 0;
}

void
gpu_start(void)
{
	set_state(GPU_AWAKE);
}

/* 0 keeps the GPU awake. */
void
gpu_set_idle_time(uint64_t idle_ns)
{
	idle_limit = idle_ns;
}

static void
close_stream(DeviceStream *stream)
{
	if (stream->handle)
		stream->engine->stream_destroy(stream->handle);
	stream->handle = NULL;
}

static bool
release(void)
{
	if (state() != GPU_AWAKE)
		return true;
	if (users > 0 || !cache_vacate_gpu())
		return false;
	set_state(GPU_ASLEEP);
	pthread_mutex_lock(&streams_lock);
	for (DeviceStream *stream = streams; stream; stream = stream->next)
		close_stream(stream);
	pthread_mutex_unlock(&streams_lock);
	device_engine(DEVICE_CUDA)->stop();
	return true;
}

static bool
wake(void)
{
	const EngineDevice *engine = device_engine(DEVICE_CUDA);
	uint64_t started = now_ns();

	if (engine->start(&(EngineInfo){0}) != ENGINE_OK)
	{
		log_line("could not wake cuda:0: %s", engine->last_error());
		set_state(GPU_TAKEN);
		return fail(REPLY_DECLINED, "the GPU could not be woken; the server log says why");
	}
	wake_ns = now_ns() - started;
	wakes++;
	set_state(GPU_AWAKE);
	return true;
}

/* Called every so often. */
void
gpu_tend(void)
{
	uint64_t idle_ns = idle_limit;
	uint64_t waited;

	if (!is_available())
		return;
	pthread_mutex_lock(&lock);
	waited = now_ns() - needed_at;
	if (state() == GPU_AWAKE && idle_ns > 0 && waited > idle_ns)
		release();
	else if (state() == GPU_ASLEEP && (forgone_ns > wake_ns || idle_ns == 0))
		wake();
	else if (state() != GPU_AWAKE && waited > (state() == GPU_TAKEN ? RETRY_NS : idle_ns))
		set_state(GPU_ASLEEP);
	pthread_mutex_unlock(&lock);
}

/* Called every so often.  The GPU keeps no more freed memory than queries may use there now. */
void
gpu_trim(void)
{
	if (!gpu_enter(false))
		return;
	device_engine(DEVICE_CUDA)->trim(device_limits(DEVICE_CUDA)->room);
	gpu_leave(false);
}

/* Only once: after a later waking, the little that this spares would not show. */
void
gpu_warm(void)
{
	if (!gpu_enter(false))
		return;
	device_engine(DEVICE_CUDA)->warm();
	gpu_leave(false);
}

/* False if it is in use. */
bool
gpu_sleep(void)
{
	bool released;

	pthread_mutex_lock(&lock);
	released = is_available() && release();
	pthread_mutex_unlock(&lock);
	return released;
}

uint64_t
gpu_wakes(void)
{
	return wakes;
}

void
gpu_note_forgone(uint64_t ns)
{
	forgone_ns += ns;
}

bool
gpu_enter(bool wakes_it)
{
	bool entered;

	/* Whoever can do without it does not wait while it is being woken. */
	if (!is_available() || (!wakes_it && state() != GPU_AWAKE))
		return false;
	pthread_mutex_lock(&lock);
	entered = state() == GPU_AWAKE || (wakes_it && wake());
	users += entered;
	pthread_mutex_unlock(&lock);
	return entered;
}

/* Only work that was needed starts the idle time anew. */
void
gpu_leave(bool was_needed)
{
	pthread_mutex_lock(&lock);
	users--;
	needed_at = was_needed ? now_ns() : needed_at;
	pthread_mutex_unlock(&lock);
}

void
gpu_list_stream(DeviceStream *stream)
{
	pthread_mutex_lock(&streams_lock);
	stream->next = streams;
	streams = stream;
	pthread_mutex_unlock(&streams_lock);
}

/* While a listed stream has a handle, the context is there. */
void
gpu_close_stream(DeviceStream *stream)
{
	DeviceStream **link = &streams;

	pthread_mutex_lock(&streams_lock);
	while (*link != stream)
		link = &(*link)->next;
	*link = stream->next;
	close_stream(stream);
	pthread_mutex_unlock(&streams_lock);
}
