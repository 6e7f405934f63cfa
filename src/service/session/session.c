/*
 * session.c
 *		The thread that serves one channel.
 *
 * Making and pinning a buffer takes longer than a warm query, so a session's
 * buffer and streams go back to a pool when its backend disconnects.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol/spin.h"
#include "service/cache/cache.h"
#include "service/cache/cache_room.h"
#include "service/cache/cache_store.h"
#include "service/device/gpu.h"
#include "service/session/admission.h"
#include "service/session/load.h"
#include "service/session/execution.h"
#include "service/session/progress.h"

#define POOL_AT_START 2
#define POOL_LIMIT 16

/* Beyond its size at the start, the pool keeps a session for this long. */
#define POOLED_NS (2 * NS_PER_SECOND)

/* An idle session gives up its threads after this long. */
#define REST_MS 1000

/* A request that has taken this long gives way on a GPU to those that have not. */
#define URGENT_NS (3 * NS_PER_MS)

typedef struct Session
{
	struct Session *next; /* in the pool, which has the latest first */
	uint64_t pooled_at;
	char *buffer;
	int descriptor;
	DeviceStream streams[DEVICE_COUNT];

	int socket;
	Load *load;
	Execution *execution;
	DeviceKind device; /* of either */
	bool is_scan;	   /* the work is a load or a fuzzy scan */
	bool has_search;
	bool is_counted; /* as in progress */
	bool holds_gpu;
	bool is_background; /* such work neither wakes the GPU nor keeps it awake */
	Request request;	/* that is being served */
	Claim claim;
	Claim reading_claim;
	uint64_t waited_ns; /* for those claims */
	bool is_urgent;
	bool has_seat;
	uint64_t urgent_until;
	uint64_t received_at;
	uint64_t polled_at;
	uint64_t heard_at; /* when the backend last had a sign of life */
} Session;

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static Session *pool;
static int pool_size;

static bool
send_reply(const Session *session, const Reply *reply)
{
	ssize_t sent;

	do
		sent = send(session->socket, reply, sizeof(*reply),
					MSG_NOSIGNAL | (reply->status == REPLY_WORKING ? MSG_DONTWAIT : 0));
	while (sent < 0 && errno == EINTR);
	return sent == sizeof(*reply);
}

static void
leave_seat(Session *session)
{
	if (session->has_seat)
		admission_leave_gpu();
	session->has_seat = false;
}

static void
set_urgent(Session *session, bool urgent)
{
	const DeviceStream *stream = &session->streams[DEVICE_CUDA];

	session->is_urgent = urgent;
	if (!urgent)
		leave_seat(session);
	stream->engine->stream_set_urgent(stream->handle, urgent);
}

/* Before the device works on a request. */
static void
take_seat(Session *session)
{
	if (session->device != DEVICE_CUDA)
		return;
	session->has_seat = admission_enter_gpu();
	session->urgent_until = now_ns() + URGENT_NS;
	set_urgent(session, true);
}

/* Called by a device at work: has the backend gone? */
static bool
interrupted(void *arg)
{
	Session *session = arg;
	struct pollfd peer = {.fd = session->socket, .events = POLLRDHUP};
	uint64_t now = now_ns();

	if (now - session->polled_at < NS_PER_MS)
		return false;
	session->polled_at = now;
	heap_check();
	if (session->is_urgent && now > session->urgent_until)
		set_urgent(session, false);
	if (now - session->heard_at > HEARTBEAT_MS * NS_PER_MS)
	{
		session->heard_at = now;
		send_reply(session, &(Reply){.status = REPLY_WORKING});
	}
	return poll(&peer, 1, 0) > 0;
}

static const DeviceStream *
open_stream(Session *session, DeviceKind kind)
{
	DeviceStream *stream = &session->streams[kind];

	if (stream->handle ||
		engine_ok(stream->engine, stream->engine->stream_create(session->buffer, RANGE_LISTS_OFFSET,
																interrupted, session, &stream->handle)))
		return stream;
	return NULL;
}

static Session *
session_new(void)
{
	Session *session = allocate(sizeof(Session));

	if (session)
		session->buffer = make_shared_memory("gpuext channel", CHANNEL_BUFFER_SIZE, RANGE_LISTS_OFFSET,
											 &session->descriptor);
	if (!session || !session->buffer)
	{
		free(session);
		return NULL;
	}
	for (int kind = 0; kind < DEVICE_COUNT; kind++)
		session->streams[kind] = (DeviceStream){.kind = kind, .engine = device_engine(kind)};
	gpu_list_stream(&session->streams[DEVICE_CUDA]);
	return session;
}

static Session *
session_take(void)
{
	Session *session;

	pthread_mutex_lock(&pool_lock);
	session = pool;
	if (session)
	{
		pool = session->next;
		pool_size--;
	}
	pthread_mutex_unlock(&pool_lock);
	return session ? session : session_new();
}

static void
session_free(Session *session)
{
	gpu_close_stream(&session->streams[DEVICE_CUDA]);
	if (session->streams[DEVICE_CPU].handle)
		engine_cpu.stream_destroy(session->streams[DEVICE_CPU].handle);
	munmap(session->buffer, CHANNEL_BUFFER_SIZE);
	close(session->descriptor);
	free(session);
}

static void
session_give_back(Session *session)
{
	bool pooled;

	pthread_mutex_lock(&pool_lock);
	pooled = pool_size < POOL_LIMIT;
	if (pooled)
	{
		session->next = pool;
		session->pooled_at = now_ns();
		pool = session;
		pool_size++;
	}
	pthread_mutex_unlock(&pool_lock);
	if (!pooled)
		session_free(session);
}

/* Called every so often.  Frees the pooled sessions that a burst of connections has left. */
void
session_trim_pool(void)
{
	Session **link = &pool;
	Session *unused;

	pthread_mutex_lock(&pool_lock);
	for (pool_size = 0; *link && (pool_size < POOL_AT_START || now_ns() - (*link)->pooled_at < POOLED_NS);
		 pool_size++)
		link = &(*link)->next;
	unused = *link;
	*link = NULL;
	pthread_mutex_unlock(&pool_lock);
	for (Session *next; unused; unused = next)
	{
		next = unused->next;
		session_free(unused);
	}
}

/* Fills the pool, so that the first queries do not wait for it. */
void
session_prepare(void)
{
	for (int i = 0; i < POOL_AT_START; i++)
	{
		Session *session = session_new();

		if (!session)
			return;
		if (gpu_enter(false))
		{
			open_stream(session, DEVICE_CUDA);
			gpu_leave(false);
		}
		session_give_back(session);
	}
}

static bool
send_hello(const Session *session)
{
	int descriptors[2] = {session->descriptor, cache_board_descriptor()};
	union
	{
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(descriptors))];
	} control = {.header = {.cmsg_len = CMSG_LEN(sizeof(descriptors)),
							.cmsg_level = SOL_SOCKET,
							.cmsg_type = SCM_RIGHTS}};
	struct iovec body = {.iov_base = (void *) devices_hello(), .iov_len = sizeof(Hello)};
	struct msghdr message = {
		.msg_iov = &body, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)};

	memcpy(CMSG_DATA(&control.header), descriptors, sizeof(descriptors));
	return sendmsg(session->socket, &message, MSG_NOSIGNAL) == sizeof(Hello);
}

static void
rest(Session *session)
{
	const DeviceStream *cpu = &session->streams[DEVICE_CPU];
	const DeviceStream *gpu = &session->streams[DEVICE_CUDA];

	admission_release(&session->reading_claim);
	if (cpu->handle)
		cpu->engine->stream_rest(cpu->handle);
	if (!gpu_enter(false))
		return;
	if (gpu->handle)
		gpu->engine->stream_rest(gpu->handle);
	gpu_leave(false);
}

static bool
receive_request(Session *session)
{
	struct pollfd peer = {.fd = session->socket, .events = POLLIN};
	ssize_t received;

	if (poll(&peer, 1, REST_MS) == 0)
		rest(session);
	do
		received = recv(session->socket, &session->request, sizeof(Request), 0);
	while (received < 0 && errno == EINTR);
	session->received_at = session->polled_at = session->heard_at = now_ns();
	return received == sizeof(Request) && session->request.slot < REQUEST_SLOTS;
}

static void
close_work(Session *session)
{
	admission_release(&session->claim);
	admission_release(&session->reading_claim);
	load_close(session->load);
	execution_close(session->execution);
	session->load = NULL;
	session->execution = NULL;
	if (session->holds_gpu)
		gpu_leave(!session->is_background);
	if (session->is_counted)
		device_count(session->device, &(DeviceCounters){.in_progress = -1});
	session->is_counted = session->holds_gpu = session->is_urgent = session->has_search = false;
}

static void
count_work(const Session *session, Reply *reply)
{
	RequestKind kind = session->request.kind;
	bool starts = kind == REQUEST_PLAN || (kind == REQUEST_OPEN && !session->execution);

	reply->device_ns = now_ns() - session->received_at;
	device_count(
		session->device,
		&(DeviceCounters){.scans = starts && (session->is_scan || session->has_search),
						  .pipelines = starts && !session->is_scan,
						  .rows_cached = reply->rows_cached,
						  .rows_streamed = reply->rows_scanned - reply->rows_cached - reply->rows_kept,
						  .bytes_to_device = reply->bytes_to_device,
						  .device_ns = reply->device_ns,
						  .failures = reply->status != REPLY_OK && reply->status != REPLY_CANCELLED &&
									  reply->status != REPLY_DECLINED});
}

/* A device plan's way to reply in the middle of its work, and to get the next request. */
static const Request *
exchange(void *arg, Reply *reply)
{
	Session *session = arg;
	bool ok;

	count_work(session, reply);
	ok = send_reply(session, reply);
	if (ok && session->has_seat)
		spin_until_readable(session->socket);
	leave_seat(session);
	ok = ok && receive_request(session) && session->request.kind != REQUEST_CLOSE;
	*reply = (Reply){0};
	if (ok)
		take_seat(session);
	else
		fail(REPLY_CANCELLED, "the request was cancelled");
	return ok ? &session->request : NULL;
}

static const DeviceStream *
begin_work(Session *session, Destination destination, bool is_background)
{
	const DeviceStream *stream;

	close_work(session);
	if (destination.device >= DEVICE_COUNT || !devices_hello()->devices[destination.device].available)
	{
		fail(REPLY_BAD_REQUEST, "no such device");
		return NULL;
	}
	limits_adopt();
	gpu_note_forgone(destination.forgone_us * (uint64_t) 1000);
	session->is_background = is_background;
	session->holds_gpu = destination.device == DEVICE_CUDA && gpu_enter(!is_background);
	session->device = session->holds_gpu || !is_background ? destination.device : DEVICE_CPU;
	session->is_counted = true;
	device_count(session->device, &(DeviceCounters){.in_progress = 1});
	stream =
		session->holds_gpu || session->device == DEVICE_CPU ? open_stream(session, session->device) : NULL;
#ifdef GPUEXT_TEST_SETTINGS
	if (stream)
		stream->engine->stream_spoil(stream->handle, destination.fault);
#endif
	return stream;
}

static uint32_t
backend_pid(const Session *session)
{
	struct ucred peer = {0};
	socklen_t size = sizeof(peer);

	getsockopt(session->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer.pid;
}

static bool
claim_reading(void *arg, uint32_t missing_blocks)
{
	Session *session = arg;
	uint64_t started;
	bool ok;

	admission_release(&session->reading_claim);
	if (missing_blocks == 0)
		return true;
	started = now_ns();
	ok = admission_claim_reading(&session->reading_claim, backend_pid(session), missing_blocks, interrupted,
								 session);
	session->waited_ns += session->reading_claim.is_listed ? now_ns() - started : 0;
	return ok;
}

static bool
start_execution(Session *session, const PlanRequest *request, void *output)
{
	const DeviceStream *stream;

	if (request->start == START_KEPT && session->execution)
	{
		session->waited_ns = 0;
		take_seat(session);
		return execution_restart(session->execution, request, output);
	}
	stream = begin_work(session, request->destination, false);
	session->is_scan = request->fetch.may_decline;
	if (!stream || !admission_claim_plan(&session->claim, request, interrupted, session))
		return false;
	session->waited_ns = session->claim.is_listed ? now_ns() - session->received_at : 0;
	take_seat(session);
	if (!execution_open(&session->execution, stream, request, output))
		return false;
	session->has_search = execution_has_search(session->execution);
	return true;
}

static bool
pull(Session *session, EngineFetch fetch, void *rows, Reply *reply)
{
	Peer peer = {.exchange = exchange,
				 .claim_reading = claim_reading,
				 .arg = session,
				 .buffer = session->buffer,
				 .reply = reply};
	bool ok = execution_pull(session->execution, &peer, fetch, rows);

	((PlanReport *) (session->buffer + REPLY_OFFSET))->waited_ns = session->waited_ns;
	admission_release(&session->claim);
	return ok;
}

static bool
start_load(Session *session, const OpenRequest *request, Reply *reply)
{
	const DeviceStream *stream = begin_work(session, request->destination,
											request->policy == LOAD_CHANGES || request->policy == LOAD_ALL);

	session->is_scan = true;
	if (!stream)
		return false;
	take_seat(session);
	return load_open(&session->load, stream, request, range_lists(session->buffer), reply);
}

static bool
dispatch(Session *session, void *body, void *output, Reply *reply)
{
	RequestKind kind = session->request.kind;

	if (kind == REQUEST_OPEN)
		return start_load(session, body, reply);
	if (kind == REQUEST_PLAN)
		return start_execution(session, body, output) &&
			   pull(session, ((const PlanRequest *) body)->fetch, session->buffer + SLOT_SIZE, reply);
	if (kind == REQUEST_PULL ? !session->execution : !session->load)
		return fail(REPLY_BAD_REQUEST, "no such work is open");

	/* These three do not use the device. */
	if (kind != REQUEST_VERIFY && kind != REQUEST_RESOLVE && kind != REQUEST_LOAD)
		take_seat(session);
	return kind == REQUEST_PULL
			   ? pull(session, *(const EngineFetch *) body, body, reply)
			   : load_continue(session->load, kind, body, range_lists(session->buffer), reply);
}

static void
serve_work(Session *session, void *body, void *output, Reply *reply)
{
	bool ok = dispatch(session, body, output, reply);

	leave_seat(session);
	if (!ok)
		take_failure(reply);
	count_work(session, reply);
	if (!ok)
		close_work(session);
	if (reply->status == REPLY_NO_MEMORY)
		cache_shed(session->device);
}

/* False when the channel is to be closed. */
static bool
serve(Session *session)
{
	const Request *request = &session->request;
	void *body = session->buffer + request->slot * SLOT_SIZE;
	const RelationKey *relation = body;
	void *output = session->buffer + REPLY_OFFSET;
	Reply reply = {0};
	bool sent;

	switch (request->kind)
	{
		case REQUEST_CLOSE:
			close_work(session);
			return true;
		case REQUEST_EVICT:
			reply.count = cache_evict(relation->database, relation->relation);
			break;
		case REQUEST_LIST_CACHE:
			reply.count = cache_list(relation->database, output, SLOT_SIZE / sizeof(CacheEntry));
			break;
		case REQUEST_PROGRESS:
			reply.count = progress_list(output, SLOT_SIZE / sizeof(ProgressEntry));
			break;
		case REQUEST_METERS:
		case REQUEST_EXACT_METERS:
			meters_read(request->kind == REQUEST_EXACT_METERS, output);
			reply.count = DEVICE_COUNT;
			break;
		case REQUEST_WAKE:
			if (gpu_enter(true))
				gpu_leave(true);
			break;
		case REQUEST_SLEEP:
			reply.count = gpu_sleep();
			break;
		case REQUEST_COUNTERS:
			for (DeviceCounters *counters = output; reply.count < DEVICE_COUNT; reply.count++, counters++)
			{
				device_counters(reply.count, counters);
				counters->cache_bytes = cache_bytes(reply.count);
			}
			break;
		default:
			serve_work(session, body, output, &reply);
			break;
	}

	/* The backend may close a device plan that is waiting for an answer. */
	if (request->kind == REQUEST_CLOSE)
		return true;
	sent = send_reply(session, &reply);

	/* A CUDA fault spoils the context for good.  The supervisor starts a new service. */
	if (reply.status == REPLY_DEVICE_FAILED)
	{
		log_line(PROTOCOL_FAILURE_LINE "%s failed: %s",
				 session->device == DEVICE_CUDA ? "the GPU" : "the cpu device", reply.message);
		_exit(session->device == DEVICE_CUDA ? EXIT_GPU_FAILED : EXIT_FAILURE);
	}
	return sent && reply.status != REPLY_CANCELLED;
}

static void *
session_main(void *arg)
{
	int socket = (int) (intptr_t) arg;
	Session *session = session_take();
	Request request;

	if (session)
	{
		session->socket = socket;
		if (send_hello(session))
			while (receive_request(session) && serve(session))
				heap_check();
		close_work(session);
		heap_check();

		/* The buffer may be reused only when the backend has let go of it. */
		shutdown(socket, SHUT_WR);
		while (recv(socket, &request, sizeof(request), 0) > 0)
			continue;
		session_give_back(session);
	}
	close(socket);
	return NULL;
}

void
session_start(int socket)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, session_main, (void *) (intptr_t) socket) == 0)
		pthread_detach(thread);
	else
		close(socket);
}
