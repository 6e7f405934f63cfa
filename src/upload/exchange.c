/*
 * exchange.c
 *		Sends an upload's requests, and takes in their replies.
 *
 * While the service works on one request, the next is prepared in the other
 * slot.  protocol.h describes the requests; requests.c fills them.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "upload/exchange.h"

bool
upload_is_overdue(const TableUpload *upload)
{
	return upload->in_background && GetCurrentTimestamp() > upload->deadline;
}

/* Whatever loads ahead of need asks this between ranges. */
bool
upload_must_stop_loading(const TableUpload *upload)
{
	return upload->totals.rows_unstored > 0 || upload_is_overdue(upload);
}

/* Replaces *array by a copy of the source, in the query's memory. */
void *
upload_keep_copy(TableUpload *upload, void *array, const void *source, size_t size)
{
	if (array)
		pfree(array);
	return memcpy(MemoryContextAlloc(upload->estate->es_query_cxt, size), source, size);
}

bool
upload_send(TableUpload *upload, RequestKind kind, int slot)
{
	upload->sent = kind;
	return channel_send(upload->channel, kind, slot);
}

/* The reply is the channel's last. */
void
upload_keep_answers(TableUpload *upload, const Reply *reply)
{
	upload->has_room = reply->has_room;
	upload->answers = upload_keep_copy(upload, upload->answers, channel_range_lists(upload->channel)->answers,
									   upload->nranges * sizeof(RangeAnswer));
}

bool
upload_receive(TableUpload *upload, Reply *reply)
{
	if (!channel_receive(upload->channel, reply))
		return false;
	upload->is_full = reply->is_full;
	upload->totals.rows_cached += reply->rows_cached;
	upload->totals.rows_stored += reply->rows_stored;
	upload->totals.rows_unstored += reply->rows_unstored;
	upload->totals.device_ns += reply->device_ns;
	if (upload->sent == REQUEST_REPIN)
		upload->totals.rows_streamed += reply->rows_stored;
	if (upload->sent == REQUEST_RESOLVE || upload->sent == REQUEST_REPIN)
		upload_keep_answers(upload, reply);
	return true;
}

/* Receives the outstanding reply, if there is one. */
bool
upload_await(TableUpload *upload)
{
	Reply reply;

	return !upload->channel->waiting || upload_receive(upload, &reply);
}

/* A request that is in the free slot, and its reply. */
bool
upload_exchange(TableUpload *upload, RequestKind kind)
{
	return upload_send(upload, kind, upload->slot) && upload_await(upload);
}

/* Sends the request that is in the free slot, once the last one has its reply. */
bool
upload_send_prepared(TableUpload *upload)
{
	if (!upload_await(upload))
		return false;
	upload->slot = !upload->slot;
	return upload_send(upload, upload->prepared_kind, !upload->slot);
}
