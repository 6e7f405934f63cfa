/*
 * main.c
 *		gpuext-service: starts the devices and accepts channels.
 *
 * The supervisor runs it in the data directory and holds the other end of its
 * standard input, which brings the settings after each reload.  When that closes, the
 * service exits.  It is killed if its pulse stops.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "service/cache/cache_room.h"
#include "service/cache/cache_store.h"
#include "service/device/gpu.h"
#include "service/session/admission.h"

#define CHORE_MS 1000

static int
listen_on_socket(void)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = PROTOCOL_SOCKET};
	int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	mode_t servers_mask = umask(S_IRWXG | S_IRWXO);

	unlink(PROTOCOL_SOCKET);
	if (listener < 0 || bind(listener, (struct sockaddr *) &address, sizeof(address)) != 0 ||
		listen(listener, SOMAXCONN) != 0)
	{
		log_line("could not listen on \"%s\": %m", PROTOCOL_SOCKET);
		exit(EXIT_FAILURE);
	}
	umask(servers_mask);
	return listener;
}

static void
accept_channel(int listener)
{
	int channel = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (channel < 0)
	{
		/* Out of descriptors, the listener stays readable. */
		if (errno != EAGAIN && errno != EINTR)
			poll(NULL, 0, 10);
	}
	else if (getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
		session_start(channel);
	else
		close(channel);
}

/*
 * The service keeps the backends' score with the OOM killer.  With a higher one it would
 * die for any other program's excess, and systemd would then stop the whole server.
 */
static void
tune_process(void)
{
	struct rlimit files;

	signal(SIGPIPE, SIG_IGN);

	/* A kernel that was loaded at its first launch might find the card full. */
	setenv("CUDA_MODULE_LOADING", "EAGER", 0);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
	{
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	heap_configure();
}

static void *
do_chores(void *arg)
{
	uint64_t shunned_ns = ((const Options *) arg)->gpu_shunned_seconds * NS_PER_SECOND;
	uint64_t started = now_ns();

	gpu_warm();
	for (;;)
	{
		poll(NULL, 0, CHORE_MS);
		if (shunned_ns > 0 && now_ns() - started > shunned_ns && devices_are_idle())
			_exit(EXIT_TO_TRY_GPU);
		meters_sample();
		sweep_dropped_tables();
		cache_fit_limits();
		session_trim_pool();
		gpu_tend();
		gpu_trim();
		heap_tend();
	}
	return arg;
}

/* It has a thread of its own, which takes no lock that a device might hold. */
static void *
pulse(void *arg)
{
	for (;; poll(NULL, 0, PULSE_MS))
		log_line("%s", PROTOCOL_READY_LINE);
	return arg;
}

static void
start_thread(void *(*function)(void *), void *arg)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, arg) == 0)
		return;
	log_line("could not start a thread");
	_exit(EXIT_FAILURE);
}

static void
apply_settings(const ServiceSettings *settings)
{
	limits_set(settings);
	gpu_set_idle_time(settings->gpu_idle_seconds * NS_PER_SECOND);
}

int
main(int argc, char **argv)
{
	struct pollfd waits[2] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.events = POLLIN}};
	Options options;

	if (argc != 8)
	{
		fprintf(stderr,
				"usage: %s INSTANCE HOST_BYTES GPU_BYTES WORK_BYTES CPU_THREADS GPU_IDLE_SECONDS "
				"GPU_SHUNNED_SECONDS\n"
				"The server starts this program when gpuext is in shared_preload_libraries.\n",
				argv[0]);
		return 2;
	}
	options.instance = strtoull(argv[1], NULL, 10);
	options.settings.host_memory = strtoll(argv[2], NULL, 10);
	options.settings.gpu_memory = strtoll(argv[3], NULL, 10);
	options.settings.work_memory = strtoll(argv[4], NULL, 10);
	options.settings.cpu_threads = strtoll(argv[5], NULL, 10);
	options.settings.gpu_idle_seconds = strtoll(argv[6], NULL, 10);
	options.gpu_shunned_seconds = strtoull(argv[7], NULL, 10);

	tune_process();
	devices_start(&options);
	if (!cache_start())
	{
		log_line("could not make shared memory: %m");
		return EXIT_FAILURE;
	}
	apply_settings(&options.settings);
	gpu_start();
	meters_start();
	start_thread(do_chores, &options);
	admission_start();
	session_prepare();
	heap_start();
	waits[1].fd = listen_on_socket();
	start_thread(pulse, NULL);

	for (;;)
	{
		ServiceSettings settings;

		if (poll(waits, 2, -1) <= 0)
			continue;
		if (waits[0].revents == 0)
			accept_channel(waits[1].fd);
		else if (read(STDIN_FILENO, &settings, sizeof(settings)) == sizeof(settings))
			apply_settings(&settings);
		else
			break;
	}

	/* Sessions may be at work, so no destructor may run. */
	_exit(EXIT_SUCCESS);
}
