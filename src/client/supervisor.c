/*
 * supervisor.c
 *		The background worker that starts and watches gpuext-service.
 *
 * The service is not attached to shared memory and is no child of the
 * postmaster, so its death never restarts the server.  The worker holds a pipe
 * to its standard input, whose closing ends it, and one from its standard
 * error, which feeds the server log and whose end says that it has died.
 *
 * The worker reaps the service on every way out, even SIGQUIT.  An orphan would
 * pass to the postmaster if that is PID 1, and its exit would look like a crash.
 * That also drops the cache at a crash restart, after which LSNs are reissued.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libpq/pqsignal.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "client/supervisor.h"

#define SERVICE_PROGRAM "gpuext-service"

/* A service that dies sooner than this is restarted after ever longer pauses. */
#define STABLE_MS 10000
#define FIRST_PAUSE_MS 50
#define LONGEST_PAUSE_MS 60000

/* During a longer pause, queries do not wait for the service. */
#define BRIEF_PAUSE_MS 2000

#define EXIT_GRACE_MS 2000
#define CHORE_MS 500

typedef struct SharedStatus
{
	slock_t mutex;
	ServiceStatus status;
} SharedStatus;

static SharedStatus *shared;
static void (*chore)(void);

/* The worker's own state. */
static volatile pid_t service_pid;
static int lifeline = -1;
static int service_log = -1;
static ServiceStatus status;

PGDLLEXPORT void gpuext_supervisor_main(Datum arg);

ServiceStatus
service_status(void)
{
	ServiceStatus copy = {.state = SERVICE_NOT_PRELOADED};

	if (shared)
	{
		SpinLockAcquire(&shared->mutex);
		copy = shared->status;
		SpinLockRelease(&shared->mutex);
	}
	return copy;
}

static void
publish_state(ServiceState state)
{
	status.state = state;
	SpinLockAcquire(&shared->mutex);
	shared->status = status;
	SpinLockRelease(&shared->mutex);
}

void
supervisor_request_memory(void)
{
	RequestAddinShmemSpace(sizeof(SharedStatus));
}

/* Under AddinShmemInitLock. */
void
supervisor_attach_memory(void)
{
	bool found;

	shared = ShmemInitStruct("gpuext", sizeof(SharedStatus), &found);
	if (!found)
	{
		SpinLockInit(&shared->mutex);
		shared->status = (ServiceStatus){.state = SERVICE_STARTING};
	}
}

/* The worker does the chore every so often while the service is ready. */
void
supervisor_install(void (*periodic)(void))
{
	BackgroundWorker worker = {.bgw_name = "gpuext supervisor",
							   .bgw_type = "gpuext supervisor",
							   .bgw_flags = BGWORKER_SHMEM_ACCESS,
							   .bgw_start_time = BgWorkerStart_ConsistentState,
							   .bgw_restart_time = 1,
							   .bgw_library_name = "gpuext",
							   .bgw_function_name = "gpuext_supervisor_main"};

	chore = periodic;
	RegisterBackgroundWorker(&worker);
}

/* In the child: leaves behind all that is the server's, and runs the service. */
static void
become_service(char *const *argv, int input, int output)
{
	sigset_t none;

	/* The postmaster signals the worker's whole process group. */
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	dup2(input, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
#ifdef SYS_close_range
	if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) != 0)
#endif
		for (int descriptor = STDERR_FILENO + 1; descriptor < Max(input, output) + 1024; descriptor++)
			close(descriptor);

	/* Spinning threads would take cores from the backends. */
	setenv("OMP_WAIT_POLICY", "passive", 0);
	execv(argv[0], argv);
	fprintf(stderr, "could not run \"%s\": %m\n", argv[0]);
	_exit(127);
}

/* It is beside this library, wherever dynamic_library_path found that. */
static void
find_service_program(char *path)
{
	Dl_info library;

	if (!dladdr((const void *) &status, &library))
		elog(ERROR, "could not find the gpuext library");
	strlcpy(path, library.dli_fname, MAXPGPATH);
	get_parent_directory(path);
	join_path_components(path, path, SERVICE_PROGRAM);
}

static void
start_service(void)
{
	char words[7][MAXPGPATH];
	char *argv[] = {words[0], words[1], words[2], words[3], words[4], words[5], words[6], NULL};
	int input[2];
	int output[2];
	sigset_t mask;

	status.instance = (uint64) GetCurrentTimestamp();
	publish_state(SERVICE_STARTING);
	find_service_program(words[0]);
	snprintf(words[1], MAXPGPATH, UINT64_FORMAT, status.instance);
	snprintf(words[2], MAXPGPATH, INT64_FORMAT, (int64) gpuext_host_memory * 1024 * 1024);
	snprintf(words[3], MAXPGPATH, INT64_FORMAT, (int64) gpuext_gpu_memory * 1024 * 1024);
	snprintf(words[4], MAXPGPATH, INT64_FORMAT, (int64) gpuext_work_memory * 1024 * 1024);
	snprintf(words[5], MAXPGPATH, "%d", gpuext_cpu_threads);
	snprintf(words[6], MAXPGPATH, "%d", gpuext_gpu_idle_time);
	if (pipe(input) != 0 || pipe(output) != 0)
		ereport(ERROR,
				(errcode_for_file_access(), errmsg("could not create a pipe for the gpuext service: %m")));

	/* No handler may run between the fork and knowing the child. */
	sigprocmask(SIG_SETMASK, &BlockSig, &mask);
	service_pid = fork();
	if (service_pid == 0)
		become_service(argv, input[0], output[1]);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (service_pid < 0)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_RESOURCES), errmsg("could not fork the gpuext service: %m")));
	close(input[0]);
	close(output[1]);
	lifeline = input[1];
	service_log = output[0];
}

/* Safe in a signal handler.  Returns the wait status. */
static int
kill_and_reap(void)
{
	int result = 0;

	if (service_pid > 0)
	{
		kill(service_pid, SIGKILL);
		while (waitpid(service_pid, &result, 0) < 0 && errno == EINTR)
			continue;
		unlink(PROTOCOL_SOCKET);
	}
	service_pid = 0;
	return result;
}

static void
handle_quit(SIGNAL_ARGS)
{
	kill_and_reap();
	_exit(2);
}

static void
handle_exit(int code, Datum arg)
{
	publish_state(SERVICE_DOWN);
	kill_and_reap();
}

/* Logs the lines that have arrived.  False at the end of the pipe. */
static bool
relay_log(void)
{
	static char text[1024];
	static size_t size;
	ssize_t received = read(service_log, text + size, sizeof(text) - 1 - size);
	char *line = text;

	if (received < 0 && errno == EINTR)
		return true;
	size += Max(received, 0);
	text[size] = '\0';
	while (line < text + size)
	{
		char *end = memchr(line, '\n', text + size - line);

		if (!end && received > 0 && (line > text || size < sizeof(text) - 1))
			break;
		end = end ? end : text + size;
		*end = '\0';
		if (strcmp(line, PROTOCOL_READY_LINE) != 0)
			ereport(LOG, (errmsg("gpuext service: %s", line)));
		else if (lifeline >= 0)
			publish_state(SERVICE_READY);
		line = Min(end + 1, text + size);
	}
	size -= line - text;
	memmove(text, line, size);
	return received > 0;
}

/* True if the settings that the service was started with have changed. */
static bool
reload_settings(void)
{
	int host_memory = gpuext_host_memory;
	int gpu_memory = gpuext_gpu_memory;
	int work_memory = gpuext_work_memory;
	int cpu_threads = gpuext_cpu_threads;
	int idle_time = gpuext_gpu_idle_time;

	if (!ConfigReloadPending)
		return false;
	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	return host_memory != gpuext_host_memory || gpu_memory != gpuext_gpu_memory ||
		   work_memory != gpuext_work_memory || cpu_threads != gpuext_cpu_threads ||
		   idle_time != gpuext_gpu_idle_time;
}

/* Returns when the service has died (false), or is no longer wanted as it is (true). */
static bool
watch_service(void)
{
	for (;;)
	{
		int events =
			WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
							  service_log, CHORE_MS, PG_WAIT_EXTENSION);

		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if (ShutdownRequestPending || reload_settings())
			return true;
		if ((events & WL_SOCKET_READABLE) && !relay_log())
			return false;
		if (status.state == SERVICE_READY)
			chore();
	}
}

/* Asks first, so that the service's last lines reach the log. */
static int
stop_service(void)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), EXIT_GRACE_MS);

	close(lifeline);
	lifeline = -1;
	publish_state(SERVICE_STARTING);
	while ((WaitLatchOrSocket(NULL, WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, service_log,
							  TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline),
							  PG_WAIT_EXTENSION) &
			WL_SOCKET_READABLE) &&
		   relay_log() && GetCurrentTimestamp() < deadline)
		continue;
	close(service_log);
	return kill_and_reap();
}

static void
pause_after_failure(int result, long pause_ms)
{
	char *how = wait_result_to_str(result);

	strlcpy(status.last_exit, how, sizeof(status.last_exit));
	pfree(how);
	status.restarts++;
	ereport(LOG, (errmsg("gpuext service stopped: %s", status.last_exit),
				  errdetail("It restarts in %ld ms.", pause_ms)));
	publish_state(pause_ms < BRIEF_PAUSE_MS ? SERVICE_STARTING : SERVICE_DOWN);
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, pause_ms, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	reload_settings();
}

void
gpuext_supervisor_main(Datum arg)
{
	long pause_ms = 0;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	pqsignal(SIGQUIT, handle_quit);
	BackgroundWorkerUnblockSignals();
	status = service_status();
	before_shmem_exit(handle_exit, 0);

	while (!ShutdownRequestPending)
	{
		TimestampTz started = GetCurrentTimestamp();
		bool on_purpose;
		int result;

		start_service();
		on_purpose = watch_service();
		result = stop_service();
		if (on_purpose)
			continue;
		if (TimestampDifferenceExceeds(started, GetCurrentTimestamp(), STABLE_MS))
			pause_ms = 0;
		pause_ms = Min(Max(pause_ms * 2, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
		pause_after_failure(result, pause_ms);
	}

	/* Not 0: if only this worker was told to stop, the postmaster starts another. */
	proc_exit(1);
}
