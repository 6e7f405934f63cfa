/*
 * feed_exchange.c
 *		Sends a feed's requests, and takes in their replies.
 *
 * While the service works on one request, the next is prepared in the other
 * slot.  protocol.h describes the requests; feed_requests.c fills them.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "executor/feed_exchange.h"

bool
feed_is_overdue(const Feed *feed)
{
	return feed->in_background && GetCurrentTimestamp() > feed->deadline;
}

/* Whatever loads ahead of need asks this between ranges. */
bool
feed_must_stop_loading(const Feed *feed)
{
	return feed->totals.rows_unstored > 0 || feed_is_overdue(feed);
}

/* Replaces *array by a copy of the source, in the query's memory. */
void *
feed_keep_copy(Feed *feed, void *array, const void *source, size_t size)
{
	if (array)
		pfree(array);
	return memcpy(MemoryContextAlloc(feed->estate->es_query_cxt, size), source, size);
}

bool
feed_send(Feed *feed, RequestKind kind, int slot)
{
	feed->sent = kind;
	return channel_send(feed->channel, kind, slot);
}

/* The reply's body is copied, since the next reply may arrive while its rows are in use. */
static void
keep_rows(Feed *feed, uint32 count)
{
	size_t size = (size_t) count * (1 + feed->program->noutputs) * sizeof(uint64);
	const void *body = channel_reply_body(feed->channel);

	if (size > feed->rows_size)
	{
		feed->rows = feed_keep_copy(feed, feed->rows, body, size);
		feed->rows_size = size;
	}
	else if (size > 0)
		memcpy(feed->rows, body, size);
	feed->nrows = count;
	feed->totals.bytes_from_device += size;
}

bool
feed_receive(Feed *feed, Reply *reply)
{
	if (!channel_receive(feed->channel, reply))
		return false;
	feed->has_run = true;
	feed->more = reply->more;
	feed->replayable = reply->replayable;
	feed->rows_scanned += reply->rows_scanned;
	feed->totals.rows_cached += reply->rows_cached;
	feed->totals.rows_mapped += reply->rows_mapped;
	feed->totals.rows_stored += reply->rows_stored;
	feed->totals.rows_unstored += reply->rows_unstored;
	feed->totals.bytes_to_device += reply->bytes_to_device;
	feed->totals.device_ns += reply->device_ns;
	keep_rows(feed, reply->count);
	if (feed->sent == REQUEST_REPIN)
		feed->totals.rows_streamed += reply->rows_stored;
	if ((feed->sent == REQUEST_OPEN && !reply->complete) || feed->sent == REQUEST_RESOLVE ||
		feed->sent == REQUEST_REPIN)
	{
		feed->has_room = reply->has_room;
		feed->answers = feed_keep_copy(feed, feed->answers, channel_reply_body(feed->channel),
									   feed->nranges * sizeof(RangeAnswer));
	}
	return true;
}

/* Receives the outstanding reply, if there is one. */
bool
feed_await(Feed *feed)
{
	Reply reply;

	return !feed->channel->waiting || feed_receive(feed, &reply);
}

/* A request that is in the free slot, and its reply. */
bool
feed_exchange(Feed *feed, RequestKind kind)
{
	return feed_send(feed, kind, feed->slot) && feed_await(feed);
}

/* Sends the next request, if one is ready and none is outstanding. */
bool
feed_send_next(Feed *feed)
{
	if (feed->channel->waiting)
		return true;
	if (feed->more)
		return feed_send(feed, REQUEST_FETCH, 0);
	if (!feed->prepared)
		return true;
	feed->prepared = false;
	feed->slot = !feed->slot;
	return feed_send(feed, feed->prepared_kind, !feed->slot);
}

/* Once the last request has its reply, which must have no rows. */
bool
feed_send_prepared(Feed *feed)
{
	feed->prepared = true;
	return feed_await(feed) && feed_send_next(feed);
}
