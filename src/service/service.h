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

#define lesser(a, b) ((a) < (b) ? (a) : (b))
#define greater(a, b) ((a) > (b) ? (a) : (b))

#define NS_PER_MS ((uint64_t) 1000000)
#define NS_PER_SECOND (1000 * NS_PER_MS)

#define LINE_SIZE 128

typedef struct Options
{
	uint64_t instance;
	int64_t host_memory; /* bytes; negative picks a share of what there is */
	int64_t gpu_memory;
	int64_t work_memory;
	int cpu_threads;
	uint64_t gpu_idle_seconds;
	uint64_t gpu_shunned_seconds; /* for so long it must do without, as that keeps failing */
} Options;

/* A device as one thread uses it. */
typedef struct Lane
{
	DeviceKind kind;
	const EngineDevice *engine;
	EngineStream *stream;
	struct Lane *next; /* of the GPU's */
} Lane;

/* devices.c */
extern void devices_start(const Options *options, void (*free_some)(DeviceKind kind));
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
extern void take_failure(Reply *reply);
extern void *allocate(size_t size);
extern bool grow(void **array, uint32_t *capacity, uint32_t count, size_t item_size);
extern void return_free_memory(void);
extern void *make_shared_memory(const char *name, size_t size, int *descriptor);
extern bool read_line(const char *path, char line[LINE_SIZE]);
extern bool read_number(const char *path, uint64_t *number);
extern void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* meters.c */
extern void meters_start(void);
extern void meters_sample(void);
extern void meters_read(bool exact, Meter *meters);

/* sweeper.c */
extern void sweep_dropped_tables(void);

/* session.c */
extern void session_prepare(void);
extern void session_start(int socket);

#endif /* GPUEXT_SERVICE_H */
