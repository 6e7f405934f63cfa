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

/* The reply is the channel's last. */
void
feed_keep_answers(Feed *feed, const Reply *reply)
{
	feed->has_room = reply->has_room;
	feed->answers = feed_keep_copy(feed, feed->answers, channel_reply_body(feed->channel),
								   feed->nranges * sizeof(RangeAnswer));
}

bool
feed_receive(Feed *feed, Reply *reply)
{
	if (!channel_receive(feed->channel, reply))
		return false;
	feed->is_full = reply->is_full;
	feed->totals.rows_cached += reply->rows_cached;
	feed->totals.rows_stored += reply->rows_stored;
	feed->totals.rows_unstored += reply->rows_unstored;
	feed->totals.device_ns += reply->device_ns;
	if (feed->sent == REQUEST_REPIN)
		feed->totals.rows_streamed += reply->rows_stored;
	if (feed->sent == REQUEST_RESOLVE || feed->sent == REQUEST_REPIN)
		feed_keep_answers(feed, reply);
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

/* Sends the request that is in the free slot, once the last one has its reply. */
bool
feed_send_prepared(Feed *feed)
{
	if (!feed_await(feed))
		return false;
	feed->slot = !feed->slot;
	return feed_send(feed, feed->prepared_kind, !feed->slot);
}
