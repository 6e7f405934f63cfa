/*
 * channel.h
 *		A backend's connections to the service.
 */
#ifndef GPUEXT_CHANNEL_H
#define GPUEXT_CHANNEL_H

#include "common.h"

/* How long a caller waits for the service to start. */
#define NO_WAIT 0L
#define LONGEST_WAIT_MS 30000L

typedef struct Connection Connection;

/* Is asked often during a wait.  A reason ends the request. */
typedef const char *(*Patience)(void *arg, uint64 rows_made);

/* What kept a channel from its work. */
typedef enum Trouble
{
	TROUBLE_OTHER,
	TROUBLE_DECLINED, /* a limit, and not a fault */
	TROUBLE_NO_MEMORY,
	TROUBLE_NO_SERVICE,
	TROUBLE_DEVICE_FAILED /* the service is going too */
} Trouble;

/*
 * The use of one connection, or of none.  If its memory context goes away first,
 * as after an error, the connection is closed and the service drops its work.
 */
typedef struct Channel
{
	Connection *connection;
	bool waiting; /* for a reply */
	bool spins;	  /* replies are expected soon */

	Patience gives_up;
	void *arg;

	/* Why the last call returned false. */
	Reason problem;
	Trouble trouble;
	uint64 lost_instance; /* of the service, if that is no more */
	MemoryContextCallback callback;
} Channel;

extern Channel *channel_create(void);
extern bool channel_open(Channel *channel, long wait_ms);
extern void channel_close(Channel *channel);
extern bool channels_are_scarce(void);

extern RangeLists *channel_range_lists(const Channel *channel);
extern bool channel_reserve_ranges(const Channel *channel, uint32 count);
extern void *channel_slot(const Channel *channel, int slot);
extern const void *channel_reply_body(const Channel *channel);
extern bool channel_send(Channel *channel, RequestKind kind, int slot);
extern bool channel_goes_on(Channel *channel);
extern bool channel_receive(Channel *channel, Reply *reply);

extern void *ask_service(RequestKind kind, Oid relation, size_t item_size, uint32 *count, Reason *problem);

/* These describe the running service. */
extern long await_service(uint64 lost_instance, long wait_ms);
extern const Hello *service_hello(long wait_ms, Reason *problem);
extern const BoardCell *service_board_cell(const RelationKey *relation, const ColumnKey *column);
extern GpuState service_gpu_state(void);

extern const char *device_name(DeviceKind device);
extern void report_reason(int level, int sqlstate, const char *message, const Reason *reason);

#define raise_reason(sqlstate, message, reason)                                                              \
	(report_reason(ERROR, sqlstate, message, reason), pg_unreachable())

#endif /* GPUEXT_CHANNEL_H */
