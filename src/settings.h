/*
 * settings.h
 *		The gpuext.* settings.
 */
#ifndef GPUEXT_SETTINGS_H
#define GPUEXT_SETTINGS_H

#include "engine.h"

typedef enum GpuMode
{
	MODE_OFF,
	MODE_AUTO,
	MODE_ALWAYS
} GpuMode;

typedef enum Objective
{
	OBJECTIVE_EDP,
	OBJECTIVE_TIME,
	OBJECTIVE_ENERGY
} Objective;

/* Rules of the cache that a test may force or break.  cache/visibility.c has them. */
typedef enum TestCache
{
	TEST_CACHE_NORMAL,
	TEST_CACHE_BY_LOG,
	TEST_CACHE_BY_PAGES,
	TEST_CACHE_LOAD_UNSETTLED,
	TEST_CACHE_TRUST_DOUBTFUL
} TestCache;

/* gpuext.device is this or a DeviceKind. */
#define DEVICE_AUTO (-1)

extern int gpuext_mode;
extern int gpuext_device;
extern int gpuext_objective;
extern int gpuext_batch_rows;
extern int gpuext_host_memory;
extern int gpuext_gpu_memory;
extern int gpuext_work_memory;
extern int gpuext_cpu_threads;
extern int gpuext_gpu_idle_time;
extern double gpuext_idle_watts;
extern double gpuext_core_watts;
extern int gpuext_load_workers;
extern int gpuext_warm_workers;
extern int gpuext_join_algorithm;
extern int gpuext_compile;
extern int gpuext_sharing;
extern bool gpuext_feedback;

/*
 * Only "make TEST_SETTINGS=1" builds the settings for tests, as some give wrong answers or end the
 * service.
 */
#ifdef GPUEXT_TEST_SETTINGS
extern int gpuext_test_open_delay;
extern int gpuext_test_patience;
extern int gpuext_test_room;
extern bool gpuext_test_nesting;
extern int gpuext_test_wave_pieces;
extern int gpuext_test_cache;
extern int gpuext_test_fault;
#else
static const int gpuext_test_open_delay = 0;
static const int gpuext_test_patience = 0;
static const int gpuext_test_room = 0;
static const bool gpuext_test_nesting = true;
static const int gpuext_test_wave_pieces = 0;
static const int gpuext_test_cache = TEST_CACHE_NORMAL;
static const int gpuext_test_fault = ENGINE_FAULT_NONE;
#endif

extern void settings_install(void);

#endif /* GPUEXT_SETTINGS_H */
