/*
 * channel.c
 *		A backend's connections to the service.
 *
 * Trouble with the service raises no error here: calls return false with a
 * reason, since most callers can carry on without it.  Every wait can be
 * cancelled and has a time limit.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "client/channel.h"
#include "client/supervisor.h"
#include "protocol/spin.h"

/* Scans beyond this many at once run on PostgreSQL. */
#define MAX_CONNECTIONS 8
#define MAX_IDLE 2

#define START_POLL_MS 5
#define PATIENCE_POLL_MS 10

/* A service that has ended is taken for ready at most so long. */
#define UNNOTICED_MS (2L * PULSE_MS)

/* A device that gives no sign of life for this long is stuck. */
#define SILENCE_MS 10000
StaticAssertDecl(SILENCE_MS >= 5 * HEARTBEAT_MS, "a few heartbeats must fit");

struct Connection
{
	enum
	{
		UNUSED,
		IDLE,
		TAKEN
	} state;
	int socket;
	char *buffer;
	uint32 ranges_reserved; /* in its lists */
	uint64 instance;
};

static Connection connections[MAX_CONNECTIONS];
static Hello hello;
static const Board *board;

static int
count_connections(int state)
{
	int count = 0;

	for (int i = 0; i < MAX_CONNECTIONS; i++)
		count += (int) connections[i].state == state;
	return count;
}

/* A scan that has finished should then not keep its channel for a rescan. */
bool
channels_are_scarce(void)
{
	return count_connections(TAKEN) > MAX_CONNECTIONS / 2;
}

static void
disconnect(Connection *connection)
{
	if (connection->buffer)
		munmap(connection->buffer, CHANNEL_BUFFER_SIZE);
	close(connection->socket);
	ReleaseExternalFD();
	*connection = (Connection){.state = UNUSED};
}

static void
abandon(void *arg)
{
	Channel *channel = arg;

	if (channel->connection)
		disconnect(channel->connection);
	channel->connection = NULL;
	channel->waiting = false;
}

static bool
lose(Channel *channel, Trouble trouble, const char *text)
{
	channel->trouble = trouble;
	channel->lost_instance = trouble >= TROUBLE_NO_SERVICE ? channel->connection->instance : 0;
	abandon(channel);
	return give_reason(&channel->problem, text, "The server log may say more.");
}

Channel *
channel_create(void)
{
	Channel *channel = palloc0(sizeof(Channel));

	channel->callback.func = abandon;
	channel->callback.arg = channel;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &channel->callback);
	return channel;
}

RangeLists *
channel_range_lists(const Channel *channel)
{
	return range_lists(channel->connection->buffer);
}

/* The C library has this from 2.35 on. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* A kernel before 5.14 does not know how, and then the pages come as they are touched. */
static bool
reserve_pages(void *start, size_t size)
{
	char *first = (char *) start - (uintptr_t) start % sysconf(_SC_PAGESIZE);

	return madvise(first, (char *) start + size - first, MADV_POPULATE_WRITE) == 0 || errno == EINVAL;
}

/* False if there is no memory for the lists of so many ranges.  Touching them could then raise SIGBUS. */
bool
channel_reserve_ranges(const Channel *channel, uint32 count)
{
	RangeLists *lists = channel_range_lists(channel);

	if (count <= channel->connection->ranges_reserved)
		return true;
	if (!reserve_pages(lists->seen, count * sizeof(RangeVisibility)) ||
		!reserve_pages(lists->written, count * sizeof(BlockSet)) ||
		!reserve_pages(lists->answers, count * sizeof(RangeAnswer)))
		return false;
	channel->connection->ranges_reserved = count;
	return true;
}

static volatile uint64 *
rows_made_of(const Channel *channel)
{
	return (uint64 *) (channel->connection->buffer + ROWS_MADE_OFFSET);
}

/* Ends the request if its sender has run out of patience. */
bool
channel_goes_on(Channel *channel)
{
	const char *why = channel->gives_up ? channel->gives_up(channel->arg, *rows_made_of(channel)) : NULL;

	return !why || lose(channel, TROUBLE_DECLINED, why);
}

static bool
receive_message(Channel *channel, struct msghdr *message)
{
	int socket = channel->connection->socket;
	int wait_ms = channel->gives_up ? PATIENCE_POLL_MS : HEARTBEAT_MS;

	/* Waits are counted instead of time, which passes while a machine is suspended. */
	for (int silent_ms = 0;;)
	{
		ssize_t received = recvmsg(socket, message, MSG_CMSG_CLOEXEC);
		int events;

		if (received == (ssize_t) message->msg_iov->iov_len)
			return true;
		if (received >= 0 || (errno != EAGAIN && errno != EINTR))
			return lose(channel, TROUBLE_NO_SERVICE, "the connection to the gpuext service was lost");

		if (silent_ms >= SILENCE_MS)
		{
			service_report_stall(channel->connection->instance);
			return lose(channel, TROUBLE_DEVICE_FAILED, "the gpuext service does not answer");
		}
		if (!channel_goes_on(channel))
			return false;
		events =
			WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
							  socket, wait_ms, PG_WAIT_EXTENSION);
		silent_ms += events & WL_TIMEOUT ? wait_ms : 0;
		if (events & WL_LATCH_SET)
			ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static void *
map_and_close(int descriptor, size_t size, int protection)
{
	void *memory = mmap(NULL, size, protection, MAP_SHARED, descriptor, 0);

	close(descriptor);
	return memory == MAP_FAILED ? NULL : memory;
}

/* Brings the limits in the service's greeting up to date, as a reload may have changed them. */
static const Hello *
current_hello(void)
{
	for (int device = 0; board && device < DEVICE_COUNT; device++)
	{
		hello.devices[device].cache_limit = board->limits[device].cache;
		hello.devices[device].work_limit = board->limits[device].work;
		hello.devices[device].work_room = board->limits[device].room;
	}
	if (board)
		hello.devices[DEVICE_CPU].engine.units = board->cpu_threads;
	return &hello;
}

static bool
receive_hello(Channel *channel)
{
	Connection *connection = channel->connection;
	int descriptors[2];
	union
	{
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(descriptors))];
	} control = {0};
	Hello greeting;
	struct iovec body = {.iov_base = &greeting, .iov_len = sizeof(greeting)};
	struct msghdr message = {
		.msg_iov = &body, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)};
	const Board *new_board;

	if (!receive_message(channel, &message))
		return false;
	if (control.header.cmsg_len != CMSG_LEN(sizeof(descriptors)))
		return lose(channel, TROUBLE_OTHER, "there are too many open files");
	memcpy(descriptors, CMSG_DATA(&control.header), sizeof(descriptors));
	connection->ranges_reserved = 0;
	connection->buffer = map_and_close(descriptors[0], CHANNEL_BUFFER_SIZE, PROT_READ | PROT_WRITE);
	new_board = map_and_close(descriptors[1], sizeof(Board), PROT_READ);
	if (board)
		munmap((void *) board, sizeof(Board));
	board = new_board;

	if (!connection->buffer || !board)
		return lose(channel, TROUBLE_OTHER, "the gpuext service's buffer could not be mapped");
	if (greeting.version != PROTOCOL_VERSION)
		return lose(channel, TROUBLE_OTHER, "gpuext was upgraded and the server has not been restarted");
	if (greeting.instance != connection->instance)
		return lose(channel, TROUBLE_NO_SERVICE, "the gpuext service is restarting");
	hello = greeting;
	current_hello();
	return true;
}

static bool
connect_to_service(Channel *channel, Connection *connection, uint64 instance)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = PROTOCOL_SOCKET};

	if (!AcquireExternalFD())
		return give_reason(&channel->problem, "there are too many open files", NULL);
	*connection = (Connection){.state = TAKEN,
							   .socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
							   .instance = instance};
	channel->connection = connection;
	if (connect(connection->socket, (struct sockaddr *) &address, sizeof(address)) != 0)
		return lose(channel, errno == ENOENT || errno == ECONNREFUSED ? TROUBLE_NO_SERVICE : TROUBLE_OTHER,
					psprintf("the gpuext service could not be reached: %m"));
	return receive_hello(channel);
}

/* Waits while the service is starting, or is still the one that was lost.  Returns for how long. */
long
await_service(uint64 lost_instance, long wait_ms)
{
	long waited = 0;

	for (; waited < wait_ms; waited += START_POLL_MS)
	{
		ServiceStatus status = service_status();

		if (status.state == SERVICE_READY ? status.instance != lost_instance
										  : status.state != SERVICE_STARTING)
			break;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, START_POLL_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	return waited;
}

static bool
find_service(uint64 *instance, Reason *problem)
{
	ServiceStatus status = service_status();

	if (status.state == SERVICE_NOT_PRELOADED)
		return give_reason(problem, "gpuext is not preloaded",
						   "Add gpuext to shared_preload_libraries and restart the server.");
	if (status.state == SERVICE_DOWN)
		return give_reason(problem, psprintf("the gpuext service is not running (%s)", status.last_failure),
						   "The server log says more.");
	if (status.state == SERVICE_STARTING)
		return give_reason(problem, "the gpuext service has not started yet",
						   "If this lasts, check the server log and max_worker_processes.");
	*instance = status.instance;
	return true;
}

static bool
open_at_once(Channel *channel)
{
	Connection *unused = NULL;
	uint64 instance;

	Assert(channel->connection == NULL);
	channel->trouble = TROUBLE_NO_SERVICE;
	channel->lost_instance = 0;
	if (!find_service(&instance, &channel->problem))
		return false;
	for (Connection *connection = connections; connection < connections + MAX_CONNECTIONS; connection++)
	{
		if (connection->state == IDLE && connection->instance != instance)
			disconnect(connection);
		if (connection->state == IDLE)
		{
			connection->state = TAKEN;
			channel->connection = connection;
			return true;
		}
		if (connection->state == UNUSED)
			unused = connection;
	}
	channel->trouble = unused ? TROUBLE_OTHER : TROUBLE_DECLINED;
	if (!unused)
		return give_reason(&channel->problem,
						   psprintf("the session has %d scans open on a device already", MAX_CONNECTIONS),
						   NULL);
	return connect_to_service(channel, unused, instance);
}

/*
 * Waits at most so long for a service that is starting, or for the next one if this turns out to
 * have ended.
 */
bool
channel_open(Channel *channel, long wait_ms)
{
	wait_ms -= await_service(0, wait_ms);
	if (open_at_once(channel))
		return true;
	if (channel->lost_instance == 0 || wait_ms <= 0)
		return false;
	wait_ms -= await_service(channel->lost_instance, Min(wait_ms, UNNOTICED_MS));
	await_service(0, wait_ms);
	return open_at_once(channel);
}

/* Ends the channel's scan, if any.  A request in progress is cancelled by disconnecting. */
void
channel_close(Channel *channel)
{
	if (channel->connection && !channel->waiting && count_connections(IDLE) < MAX_IDLE &&
		channel_send(channel, REQUEST_CLOSE, 0))
	{
		channel->connection->state = IDLE;
		channel->connection = NULL;
	}
	abandon(channel);
}

void *
channel_slot(const Channel *channel, int slot)
{
	return channel->connection->buffer + slot * SLOT_SIZE;
}

const void *
channel_reply_body(const Channel *channel)
{
	return channel->connection->buffer + REPLY_OFFSET;
}

bool
channel_send(Channel *channel, RequestKind kind, int slot)
{
	Request request = {.kind = kind, .slot = slot};

	if (kind == REQUEST_PLAN)
		*rows_made_of(channel) = 0;
	if (send(channel->connection->socket, &request, sizeof(request), MSG_NOSIGNAL) != sizeof(request))
		return lose(channel, TROUBLE_NO_SERVICE, "the connection to the gpuext service was lost");
	channel->waiting = kind != REQUEST_CLOSE;
	return true;
}

bool
channel_receive(Channel *channel, Reply *reply)
{
	static const Trouble troubles[] = {[REPLY_NO_MEMORY] = TROUBLE_NO_MEMORY,
									   [REPLY_DECLINED] = TROUBLE_DECLINED,
									   [REPLY_DEVICE_FAILED] = TROUBLE_DEVICE_FAILED};
	struct iovec body = {.iov_base = reply, .iov_len = sizeof(*reply)};
	struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};

	if (channel->spins)
		spin_until_readable(channel->connection->socket);
	do
	{
		if (!receive_message(channel, &message))
			return false;
	} while (reply->status == REPLY_WORKING);
	channel->waiting = false;
	return reply->status == REPLY_OK ||
		   lose(channel, troubles[reply->status],
				psprintf("%s%.*s", reply->status == REPLY_DECLINED ? "" : "the device failed: ", MESSAGE_SIZE,
						 reply->message));
}

const Hello *
service_hello(long wait_ms, Reason *problem)
{
	uint64 instance;
	Channel *channel;

	wait_ms -= await_service(0, wait_ms);
	if (!find_service(&instance, problem))
		return NULL;
	if (hello.instance == instance)
		return current_hello();

	channel = channel_create();
	if (!channel_open(channel, wait_ms))
	{
		*problem = channel->problem;
		return NULL;
	}
	channel_close(channel);
	return current_hello();
}

/* One request outside any scan.  Returns a copy of the reply's items, or NULL. */
void *
ask_service(RequestKind kind, Oid relation, size_t item_size, uint32 *count, Reason *problem)
{
	Channel *channel = channel_create();
	void *items = NULL;
	Reply reply;

	*count = 0;
	if (channel_open(channel, LONGEST_WAIT_MS))
	{
		*(RelationKey *) channel_slot(channel, 0) =
			(RelationKey){.database = MyDatabaseId, .relation = relation};
		if (channel_send(channel, kind, 0) && channel_receive(channel, &reply))
		{
			*count = reply.count;
			items =
				memcpy(palloc(reply.count * item_size), channel_reply_body(channel), reply.count * item_size);
		}
	}
	*problem = channel->problem;
	channel_close(channel);
	return items;
}

/* After service_hello(). */
const BoardCell *
service_board_cell(const RelationKey *relation, const ColumnKey *column)
{
	static const BoardCell empty;

	return board ? &board->cells[board_cell(relation, column)] : &empty;
}

GpuState
service_gpu_state(void)
{
	return board ? board->gpu_state : GPU_AWAKE;
}

const char *
device_name(DeviceKind device)
{
	return device == DEVICE_CUDA ? "cuda:0" : "cpu";
}

void
report_reason(int level, int sqlstate, const char *message, const Reason *reason)
{
	ereport(level, (errcode(sqlstate), errmsg("%s: %s", message, reason->text),
					reason->hint ? errhint("%s", reason->hint) : 0));
}
