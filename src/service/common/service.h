/*
 * service.h
 *		What all parts of gpuext-service share: devices, counters and errors.
 *
 * The service is a program of its own and includes no PostgreSQL header.  It
 * has a thread for each channel.
 */
#ifndef GPUEXT_SERVICE_H
#define GPUEXT_SERVICE_H

#include "protocol/protocol.h"

#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

#define NS_PER_MS ((uint64_t) 1000000)
#define NS_PER_SECOND (1000 * NS_PER_MS)

#define LINE_SIZE 128

typedef struct Options
{
	uint64_t instance;
	ServiceSettings settings;
	uint64_t gpu_shunned_seconds; /* for so long it must do without, as that keeps failing */
} Options;

/* A device as one thread uses it. */
typedef struct DeviceStream
{
	DeviceKind kind;
	const EngineDevice *engine;
	EngineStream *handle;
	bool only_loads;		   /* no query waits for what it brings */
	struct DeviceStream *next; /* of the GPU's */
} DeviceStream;

/* devices.c */
extern void devices_start(const Options *options);
extern const Hello *devices_hello(void);
extern const EngineDevice *device_engine(DeviceKind kind);
extern void device_count(DeviceKind kind, const DeviceCounters *more);
extern bool devices_are_idle(void);
extern void device_counters(DeviceKind kind, DeviceCounters *counters);

/*
 * support.c.  A function that fails returns false or NULL after fail() has
 * noted why, and its callers pass that up to the session.
 */
extern bool fail(ReplyStatus status, const char *message);
extern bool engine_ok(const EngineDevice *engine, EngineStatus status);
extern bool was_declined(void);
extern void take_failure(Reply *reply);
extern void *allocate(size_t size);
extern bool grow(void **array, uint32_t *capacity, uint32_t count, size_t item_size);
extern void *make_shared_memory(const char *name, size_t size, size_t reserved, int *descriptor);
extern bool read_line(const char *path, char line[LINE_SIZE]);
extern bool read_number(const char *path, uint64_t *number);
extern void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* host.c */
extern uint64_t host_memory(void);
extern uint32_t host_cores(void);

/* limits.c */
extern void limits_set(const ServiceSettings *settings);
extern void limits_adopt(void);
extern const BoardLimits *device_limits(DeviceKind kind);

/* heap.c */
extern void heap_configure(void);
extern void heap_start(void);
extern void heap_check(void);
extern void heap_tend(void);
extern void heap_trim(void);

/* meters.c */
extern void meters_start(void);
extern void meters_sample(void);
extern void meters_read(bool exact, Meter *meters);

/* sweeper.c */
extern void sweep_dropped_tables(void);

/* session.c */
extern void session_prepare(void);
extern void session_trim_pool(void);
extern void session_start(int socket);

#endif /* GPUEXT_SERVICE_H */
