/*
 * feed.c
 *		Opens a table on the service, and sends the rows that the cache lacks.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "storage/latch.h"
#include "storage/predicate.h"
#include "utils/wait_event.h"

#include "cache/log.h"
#include "cache/visibility.h"
#include "cache/wishes.h"
#include "executor/feed.h"
#include "executor/feed_helpers.h"
#include "executor/feed_requests.h"
#include "executor/feed_verify.h"
#include "expr/columns.h"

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

Feed *
feed_create(Relation relation, const Program *program, EState *estate, Channel *channel)
{
	Feed *feed = palloc0(sizeof(Feed));

	feed->relation = relation;
	feed->program = program;
	feed->estate = estate;
	feed->channel = channel;
	feed->policy = LOAD_WORTHWHILE;
	feed->max_helpers = max_parallel_workers_per_gather;
	return feed;
}

/* Writes the OpenRequest.  The channel is open. */
void
feed_write_open(Feed *feed, int slot)
{
	Relation relation = feed->relation;
	OpenRequest *request;
	Reason ignored;

	/* From here on, a writer sees our lock or we see its write. */
	PredicateLockRelation(relation, feed->estate->es_snapshot);
	feed->checks_pages = must_check_pages(relation);
	feed->position = log_position();
	feed->nblocks = RelationGetNumberOfBlocks(relation);

	request = channel_slot(feed->channel, slot);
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
	request->policy = feed->policy;
	request->strict = feed->checks_pages;
	request->position = feed->position;
	request->relation = relation_key(relation);
	request->ncolumns = feed->program->code.ncolumns;
	request->utf8 = feed->program->code.utf8;
	memcpy(request->types, feed->program->column_types, request->ncolumns);
	feed->wish.identity = 0;
	if (feed->nranges > 0 && !feed->in_background)
		(void) describe_wish(relation, request->columns, request->ncolumns, feed->nblocks,
							 feed->destination.device, &feed->wish);
}

/* Takes the reply to that request.  Unless the cache serves every block, the slot must still hold it. */
bool
feed_finish_open(Feed *feed, int slot, const Reply *reply)
{
	const OpenRequest *request = channel_slot(feed->channel, slot);

	if (feed->wish.identity != 0 && !wish_again(&feed->wish, !reply->complete))
		wish_for(&feed->wish, columns_as_text(feed->program), !reply->complete);
	feed->finished = reply->complete;
	if (reply->complete)
		return true;
	feed_keep_answers(feed, reply);
	feed->seen = feed_keep_copy(feed, feed->seen, request->ranges, feed->nranges * sizeof(RangeVisibility));
	return feed_verify(feed);
}

bool
feed_open(Feed *feed)
{
	Reply reply;

	feed_write_open(feed, 0);
	return feed_send(feed, REQUEST_OPEN, 0) && feed_receive(feed, &reply) &&
		   feed_finish_open(feed, 0, &reply);
}

/* Sends one request, or has helpers load some ranges. */
static bool
advance(Feed *feed)
{
	if (feed_prepare(feed))
		return feed_send_prepared(feed);
	return feed_await(feed) && feed_load_with_helpers(feed);
}

/* Sends at least so many rows, or the rest.  Both slots are then free. */
bool
feed_supply(Feed *feed, uint64 rows)
{
	uint64 start = feed->totals.rows_streamed;

	feed->is_whole = rows == PG_UINT64_MAX;
	while (!feed->finished && (feed->loading || feed->totals.rows_streamed - start < rows))
		if (!advance(feed))
			return false;
	return feed_await(feed);
}

/* An ordered input gets no rows but by a STEP.  This sends at least one of those, and at most so many. */
bool
feed_supply_in_order(Feed *feed, int steps)
{
	feed->is_full = false;
	while (!feed->finished && steps > 0)
	{
		if (!advance(feed))
			return false;
		if (feed->sent == REQUEST_STEP && feed->channel->waiting)
			steps = feed->is_full ? 0 : steps - 1;
	}
	return feed_await(feed);
}

/* Gives up the channel and all that the service holds for it. */
void
feed_stop(Feed *feed)
{
	channel_close(feed->channel);
	feed_release_tools(feed);
	if (feed->loading)
		pfree(feed->loading);
	feed->loading = NULL;
	feed->finished = false;
	feed->next_block = feed->stepped_to = 0;
	feed->step_rows = feed->ranges_loaded = feed->shared_to = 0;
	feed->next_line = 0;
}
