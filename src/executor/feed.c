/*
 * feed.c
 *		The backend's side of a scan's conversation with the service.
 *
 * While the service works on one request, the next is prepared in the other
 * slot.  protocol.h describes the requests; feed_requests.c fills them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "storage/latch.h"
#include "storage/predicate.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "executor/bindings.h"
#include "executor/feed.h"
#include "expr/columns.h"
#include "storage/log.h"
#include "storage/visibility.h"
#include "storage/waiters.h"
#include "storage/wishes.h"

bool
program_is_cacheable(Relation relation, const Program *program, ColumnKey *keys, Reason *reason)
{
	if (!relation_is_cacheable(relation, reason))
		return false;
	for (int i = 0; i < program->code.ncolumns; i++)
		if (!column_key(relation, program->columns[i], &keys[i]))
			return give_reason(
				reason, "a column is wrapped in an expression that has a parameter or is very long", NULL);
	return true;
}

/* True if a load left something out. */
bool
feed_shortfall(const FeedTotals *totals, Reason *reason)
{
	if (totals->rows_unstored > 0)
		give_reason(reason, "the cache is full", "Raise gpuext.host_memory.");
	else if (totals->blocks_unsettled > 0)
		give_reason(reason, "some blocks have changes that not every transaction sees yet",
					"They can be cached once the transactions that are open have ended.");
	return totals->rows_unstored + totals->blocks_unsettled > 0;
}

/* Asked between ranges by whatever loads ahead of need. */
bool
feed_must_give_way(const Feed *feed)
{
	return feed->totals.rows_unstored > 0 ||
		   (feed->in_background && (table_is_wanted(feed->relation) || database_is_wanted() ||
									GetCurrentTimestamp() > feed->deadline));
}

Feed *
feed_create(Relation relation, const Program *program, EState *estate, Channel *channel, bool retain)
{
	Feed *feed = palloc0(sizeof(Feed));

	feed->relation = relation;
	feed->program = program;
	feed->estate = estate;
	feed->retain = retain;
	feed->channel = channel;
	feed->retries = statement_retries;
	feed->policy = LOAD_WORTHWHILE;
	feed->max_helpers = max_parallel_workers_per_gather;
	return feed;
}

/* Replaces *array by a copy of the source, in the query's memory. */
static void *
keep_copy(Feed *feed, void *array, const void *source, size_t size)
{
	if (array)
		pfree(array);
	return memcpy(MemoryContextAlloc(feed->estate->es_query_cxt, size), source, size);
}

static bool
send_request(Feed *feed, RequestKind kind, int slot)
{
	feed->sent = kind;
	return channel_send(feed->channel, kind, slot);
}

/* The reply's body is copied, since the next reply may arrive while its rows are in use. */
static void
keep_rows(Feed *feed, uint32 count)
{
	size_t size = (size_t) count * (1 + feed->program->code.noutputs) * sizeof(uint64);
	const void *body = channel_reply_body(feed->channel);

	if (size > feed->rows_size)
	{
		feed->rows = keep_copy(feed, feed->rows, body, size);
		feed->rows_size = size;
	}
	else if (size > 0)
		memcpy(feed->rows, body, size);
	feed->nrows = count;
	feed->totals.bytes_from_device += size;
}

static bool
receive_reply(Feed *feed, Reply *reply)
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
		feed->answers = keep_copy(feed, feed->answers, channel_reply_body(feed->channel),
								  feed->nranges * sizeof(RangeAnswer));
	}
	return true;
}

/* Receives the outstanding reply, if there is one. */
bool
feed_await(Feed *feed)
{
	Reply reply;

	return !feed->channel->waiting || receive_reply(feed, &reply);
}

/* A request that is in the free slot, and its reply. */
bool
feed_exchange(Feed *feed, RequestKind kind)
{
	return send_request(feed, kind, feed->slot) && feed_await(feed);
}

/* The channel is open.  A pipeline's input has no bindings. */
bool
feed_open(Feed *feed, const EngineBindings *bindings)
{
	Relation relation = feed->relation;
	OpenRequest *request;
	Reason ignored;
	Reply reply;

	/* From here on, a writer sees our lock or we see its write. */
	PredicateLockRelation(relation, feed->estate->es_snapshot);
	feed->checks_pages = must_check_pages(relation);
	feed->position = log_position();
	feed->nblocks = RelationGetNumberOfBlocks(relation);

	request = channel_slot(feed->channel, 0);
	feed->nranges = 0;
	if (program_is_cacheable(relation, feed->program, request->columns, &ignored))
		feed->nranges = visibility_copy(relation, feed->nblocks, request->ranges);
	if (gpuext_test_open_delay > 0)
	{
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, gpuext_test_open_delay, WAIT_EVENT_PG_SLEEP);
		CHECK_FOR_INTERRUPTS();
	}
	request->destination = feed->destination;
	request->nblocks = feed->nblocks;
	request->nranges = feed->nranges;
	request->retain = feed->retain;
	request->policy = feed->policy;
	request->strict = feed->checks_pages;
	request->position = feed->position;
	request->relation = relation_key(relation);
	request->program = feed->program->code;
	if (bindings)
		copy_bindings(&request->bindings, bindings);
	if (!send_request(feed, REQUEST_OPEN, 0) || !receive_reply(feed, &reply))
		return false;
	if (feed->nranges > 0 && !feed->in_background)
		wish_for(relation, feed->program, request->columns, feed->nblocks, feed->destination.device,
				 !reply.complete);

	feed->finished = reply.complete;
	if (reply.complete)
		return true;
	feed->seen = keep_copy(feed, feed->seen, request->ranges, feed->nranges * sizeof(RangeVisibility));
	return feed_verify(feed);
}

/* Starts from the first row.  What an earlier scan left on the device is used again. */
bool
feed_start(Feed *feed, const EngineBindings *bindings)
{
	Reply reply;
	bool replay = feed->channel->connection && feed_await(feed) && feed->replayable;

	feed->nrows = 0;
	feed->rows_scanned = 0;
	if (!replay)
	{
		feed_stop(feed);
		return start_work(feed->channel, feed->placement, &feed->retries, &feed->destination) &&
			   feed_open(feed, bindings);
	}
	copy_bindings(channel_slot(feed->channel, !feed->slot), bindings);
	return send_request(feed, REQUEST_REPLAY, !feed->slot) && receive_reply(feed, &reply);
}

/* Sends the next request, if one is ready and none is outstanding. */
static bool
send_next(Feed *feed)
{
	if (feed->channel->waiting)
		return true;
	if (feed->more)
		return send_request(feed, REQUEST_FETCH, 0);
	if (!feed->prepared)
		return true;
	feed->prepared = false;
	feed->slot = !feed->slot;
	return send_request(feed, feed->prepared_kind, !feed->slot);
}

/* Once the last request has its reply, which must have no rows. */
bool
feed_send_prepared(Feed *feed)
{
	feed->prepared = true;
	return feed_await(feed) && send_next(feed);
}

/* The caller sets nrows to 0 when it has used the rows. */
FeedResult
feed_next(Feed *feed)
{
	Reply reply;

	while (feed->nrows == 0)
	{
		if (!feed->channel->connection)
			return FEED_FAILED;
		if (!send_next(feed))
			return FEED_FAILED;
		if (!feed->prepared)
			feed->prepared = feed_prepare(feed);
		if (!feed->channel->waiting && !feed->prepared && feed->finished)
			return FEED_END;
		if (!feed->channel->waiting && !feed->prepared && !feed_load_with_helpers(feed))
			return FEED_FAILED;
		if (feed->channel->waiting && !receive_reply(feed, &reply))
			return FEED_FAILED;
	}

	/* The device works on while the caller makes rows.  A failure here shows at the next call. */
	(void) send_next(feed);
	return FEED_ROWS;
}

/* For a pipeline: sends at least so many rows, or the rest.  Both slots are then free. */
bool
feed_supply(Feed *feed, uint64 rows)
{
	uint64 start = feed->totals.rows_streamed;

	feed->is_whole = rows == PG_UINT64_MAX;
	while (!feed->finished && (feed->loading || feed->totals.rows_streamed - start < rows))
		if (!(feed_prepare(feed) ? feed_send_prepared(feed)
								 : feed_await(feed) && feed_load_with_helpers(feed)))
			return false;
	return feed_await(feed);
}

/* Gives up the channel and all that the service holds for it. */
void
feed_stop(Feed *feed)
{
	channel_close(feed->channel);
	feed_release_tools(feed);
	if (feed->rows)
		pfree(feed->rows);
	feed->rows = NULL;
	feed->rows_size = 0;
	if (feed->loading)
		pfree(feed->loading);
	feed->loading = NULL;
	feed->more = feed->prepared = feed->finished = false;
	feed->next_block = feed->stepped_to = 0;
	feed->nrows = feed->step_rows = feed->ranges_loaded = feed->shared_to = 0;
	feed->next_line = 0;
}
