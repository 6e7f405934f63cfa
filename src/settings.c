/*
 * settings.c
 *		The gpuext.* settings.
 */
#include "postgres.h"

#include <limits.h>

#include "postmaster/bgworker_internals.h"
#include "utils/guc.h"
#include "utils/plancache.h"

#include "compat.h"
#include "protocol/protocol.h"
#include "settings.h"

#define DEFAULT_BATCH_ROWS 65536
#define DEFAULT_IDLE_SECONDS 60
#define MOST_WATTS 1e6

int gpuext_mode = MODE_AUTO;
int gpuext_device = DEVICE_AUTO;
int gpuext_objective = OBJECTIVE_EDP;
int gpuext_batch_rows = DEFAULT_BATCH_ROWS;
int gpuext_host_memory = -1;
int gpuext_gpu_memory = -1;
int gpuext_work_memory = -1;
int gpuext_cpu_threads = 0;
int gpuext_gpu_idle_time = DEFAULT_IDLE_SECONDS;
double gpuext_idle_watts = -1;
double gpuext_core_watts = -1;
int gpuext_load_workers = -1;
int gpuext_warm_workers = -1;
int gpuext_join_algorithm = ENGINE_METHOD_AUTO;
int gpuext_compile = ENGINE_COMPILE_AUTO;
int gpuext_sharing = ENGINE_SHARING_AUTO;
bool gpuext_feedback = true;

static const struct config_enum_entry modes[] = {
	{"auto", MODE_AUTO, false}, {"always", MODE_ALWAYS, false}, {"off", MODE_OFF, false}, {NULL, 0, false}};

static const struct config_enum_entry devices[] = {
	{"auto", DEVICE_AUTO, false}, {"cuda", DEVICE_CUDA, false}, {"cpu", DEVICE_CPU, false}, {NULL, 0, false}};

static const struct config_enum_entry objectives[] = {{"edp", OBJECTIVE_EDP, false},
													  {"time", OBJECTIVE_TIME, false},
													  {"energy", OBJECTIVE_ENERGY, false},
													  {NULL, 0, false}};

static const struct config_enum_entry join_algorithms[] = {{"auto", ENGINE_METHOD_AUTO, false},
														   {"hash", ENGINE_METHOD_HASH, false},
														   {"partitioned", ENGINE_METHOD_PARTITIONED, false},
														   {"sparse", ENGINE_METHOD_SPARSE, false},
														   {"sweep", ENGINE_METHOD_SWEEP, false},
														   {"segments", ENGINE_METHOD_SEGMENTS, false},
														   {"prefixes", ENGINE_METHOD_PREFIXES, false},
														   {NULL, 0, false}};

static const struct config_enum_entry sharing_modes[] = {{"auto", ENGINE_SHARING_AUTO, false},
														 {"off", ENGINE_SHARING_OFF, false},
#ifdef GPUEXT_TEST_SETTINGS
														 {"forced", ENGINE_SHARING_FORCED, true},
#endif
														 {NULL, 0, false}};

static const struct config_enum_entry compile_modes[] = {{"auto", ENGINE_COMPILE_AUTO, false},
														 {"wait", ENGINE_COMPILE_WAIT, false},
														 {"off", ENGINE_COMPILE_OFF, false},
														 {"verify", ENGINE_COMPILE_VERIFY, true},
														 {NULL, 0, false}};

/* Prepared statements and functions follow these settings too. */
static void
replan_if_changed(int old_value, int new_value)
{
	if (old_value != new_value)
		ResetPlanCache();
}

static void
assign_mode(int value, void *extra)
{
	replan_if_changed(gpuext_mode, value);
}

static void
assign_device(int value, void *extra)
{
	replan_if_changed(gpuext_device, value);
}

static void
assign_objective(int value, void *extra)
{
	replan_if_changed(gpuext_objective, value);
}

#ifdef GPUEXT_TEST_SETTINGS

int gpuext_test_open_delay = 0;
int gpuext_test_patience = 0;
int gpuext_test_room = 0;
bool gpuext_test_nesting = true;
int gpuext_test_wave_pieces = 0;
int gpuext_test_cache = TEST_CACHE_NORMAL;
int gpuext_test_fault = ENGINE_FAULT_NONE;

static const struct config_enum_entry cache_tests[] = {{"normal", TEST_CACHE_NORMAL, false},
													   {"by_log", TEST_CACHE_BY_LOG, false},
													   {"by_pages", TEST_CACHE_BY_PAGES, false},
													   {"load_unsettled", TEST_CACHE_LOAD_UNSETTLED, false},
													   {"trust_doubtful", TEST_CACHE_TRUST_DOUBTFUL, false},
													   {NULL, 0, false}};

static const struct config_enum_entry faults[] = {{"none", ENGINE_FAULT_NONE, false},
												  {"trap", ENGINE_FAULT_TRAP, false},
												  {"no_memory", ENGINE_FAULT_NO_MEMORY, false},
												  {"hang", ENGINE_FAULT_HANG, false},
												  {NULL, 0, false}};

static void
define_test_settings(void)
{
	DefineCustomIntVariable("gpuext.test_open_delay",
							"Waits after copying the visibility map, for tests of races.", NULL,
							&gpuext_test_open_delay, 0, 0, 10000, PGC_SUSET,
							GUC_UNIT_MS | GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomIntVariable("gpuext.test_patience",
							"Gives a plan this much longer before it gives way, for tests on a busy machine.",
							NULL, &gpuext_test_patience, 0, 0, INT_MAX, PGC_SUSET,
							GUC_UNIT_S | GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomIntVariable("gpuext.test_room",
							"Splits work as if there were only so much memory, for tests of that.", NULL,
							&gpuext_test_room, 0, 0, INT_MAX, PGC_SUSET,
							GUC_UNIT_KB | GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"gpuext.test_nesting",
		"Off keeps subqueries and fuzzy scans apart from the plans above them, for tests of that.", NULL,
		&gpuext_test_nesting, true, PGC_USERSET, GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomIntVariable("gpuext.test_wave_pieces",
							"Takes tables of any size in waves of so many pieces, for tests of that.", NULL,
							&gpuext_test_wave_pieces, 0, 0, ENGINE_WAVE_PIECES, PGC_USERSET,
							GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomEnumVariable(
		"gpuext.test_cache", "Forces or breaks a rule of the cache, for tests of those rules.",
		"load_unsettled and trust_doubtful give wrong answers, until the cache is emptied.",
		&gpuext_test_cache, TEST_CACHE_NORMAL, cache_tests, PGC_SUSET, GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE,
		NULL, NULL, NULL);
	DefineCustomEnumVariable(
		"gpuext.test_fault", "Makes the device fail the first try at any work, for tests of that.",
		"trap and hang end the service, and with it the work of other sessions.", &gpuext_test_fault,
		ENGINE_FAULT_NONE, faults, PGC_SUSET, GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
}

#endif /* GPUEXT_TEST_SETTINGS */

void
settings_install(void)
{
	DefineCustomEnumVariable(
		"gpuext.mode", "Sets when queries are offloaded.",
		"auto decides by predicted cost, always offloads whatever is supported, off keeps stock plans.",
		&gpuext_mode, MODE_AUTO, modes, PGC_USERSET, GUC_EXPLAIN, NULL, assign_mode, NULL);
	DefineCustomEnumVariable("gpuext.device", "Sets the device that offloaded work runs on.",
							 "auto takes the one that is predicted to cost less.", &gpuext_device,
							 DEVICE_AUTO, devices, PGC_USERSET, GUC_EXPLAIN, NULL, assign_device, NULL);
	DefineCustomEnumVariable("gpuext.objective", "Sets what the planner minimises.",
							 "edp is energy times time.", &gpuext_objective, OBJECTIVE_EDP, objectives,
							 PGC_USERSET, GUC_EXPLAIN, NULL, assign_objective, NULL);
	DefineCustomEnumVariable(
		"gpuext.join_algorithm", "Sets how a device joins.",
		"hash, partitioned and sparse are for equi-joins, and sweep, segments and prefixes for fuzzy joins.",
		&gpuext_join_algorithm, ENGINE_METHOD_AUTO, join_algorithms, PGC_USERSET, GUC_EXPLAIN, NULL, NULL,
		NULL);
	DefineCustomEnumVariable(
		"gpuext.compile", "Sets when a GPU gets a kernel that is generated for its query.",
		"auto compiles in the background, wait makes the query wait for that, off runs the precompiled "
		"kernels.",
		&gpuext_compile, ENGINE_COMPILE_AUTO, compile_modes, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomEnumVariable("gpuext.cpu_help",
							 "Sets whether the processor helps a GPU with rows that the GPU has no room for.",
							 "auto lets it for as long as gpuext.objective gains.", &gpuext_sharing,
							 ENGINE_SHARING_AUTO, sharing_modes, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable("gpuext.feedback",
							 "Lets a device plan give way to the stock plan if it turns out to be slower.",
							 "Later executions then avoid it for a while.", &gpuext_feedback, true,
							 PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable("gpuext.batch_rows", "Sets the most rows sent to the device at once.", NULL,
							&gpuext_batch_rows, DEFAULT_BATCH_ROWS, 100, INT_MAX, PGC_USERSET, 0, NULL, NULL,
							NULL);
	DefineCustomIntVariable("gpuext.host_memory", "Sets the host memory that the column cache may take.",
							"-1 means an eighth of the machine's.", &gpuext_host_memory, -1, -1, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_MB, NULL, NULL, NULL);
	DefineCustomIntVariable("gpuext.gpu_memory",
							"Sets the GPU memory that the column cache and queries may take.",
							"-1 means three quarters of the card's.", &gpuext_gpu_memory, -1, -1, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_MB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"gpuext.work_memory", "Sets the memory that all queries together may work in on a device.",
		"-1 means an eighth of the machine's, and for a GPU a third of gpuext.gpu_memory more.",
		&gpuext_work_memory, -1, -1, INT_MAX, PGC_SIGHUP, GUC_UNIT_MB, NULL, NULL, NULL);
	DefineCustomIntVariable("gpuext.cpu_threads", "Sets the number of threads of the cpu device.",
							"0 means one for each core.", &gpuext_cpu_threads, 0, 0, 1024, PGC_SIGHUP, 0,
							NULL, NULL, NULL);
	DefineCustomIntVariable("gpuext.gpu_idle_time",
							"Sets how long the GPU may be idle before it is released.",
							"0 never releases it.", &gpuext_gpu_idle_time, DEFAULT_IDLE_SECONDS, 0, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_S, NULL, NULL, NULL);
	DefineCustomRealVariable("gpuext.idle_watts", "Sets the power of the idle machine, without its GPU.",
							 "-1 takes what was calibrated, or else an estimate.", &gpuext_idle_watts, -1, -1,
							 MOST_WATTS, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomRealVariable("gpuext.core_watts", "Sets the power that each busy core adds.",
							 "-1 takes what was calibrated, or else an estimate.", &gpuext_core_watts, -1, -1,
							 MOST_WATTS, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"gpuext.load_workers", "Sets the most workers that help a statement to load or stream a table.",
		"-1 leaves an eighth of the cores, and half of max_parallel_workers, to other work.",
		&gpuext_load_workers, -1, -1, MAX_PARALLEL_WORKER_LIMIT, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("gpuext.warm_workers",
							"Sets the most processes that load the cache in the background.",
							"-1 takes a third of the cores or of max_parallel_workers, and at least 3. 0 "
							"leaves loading to queries.",
							&gpuext_warm_workers, -1, -1, 64, PGC_SIGHUP, 0, NULL, NULL, NULL);
#ifdef GPUEXT_TEST_SETTINGS
	define_test_settings();
#endif
	MarkGUCPrefixReserved("gpuext");
}
