/*
 * feed.c
 *		Opens a table on the service, and drives its scan to the end.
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
#include "executor/bindings.h"
#include "executor/feed.h"
#include "executor/feed_helpers.h"
#include "executor/feed_requests.h"
#include "executor/feed_verify.h"
#include "expr/columns.h"
#include "protocol/plan_format.h"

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
feed_create(Relation relation, const Program *program, EState *estate, Channel *channel, bool retain)
{
	Feed *feed = palloc0(sizeof(Feed));

	feed->relation = relation;
	feed->program = program;
	feed->estate = estate;
	feed->retain = retain && relation_is_versioned(relation, &(Reason){0});
	feed->channel = channel;
	feed->retries = statement_retries;
	feed->policy = LOAD_WORTHWHILE;
	feed->max_helpers = max_parallel_workers_per_gather;
	return feed;
}

static void
wish_for_columns(const Feed *feed, const ColumnKey *keys, bool is_lacking)
{
	WishedColumns columns;

	if (describe_wish(feed->relation, keys, feed->program->code.ncolumns, feed->nblocks,
					  feed->destination.device, &columns) &&
		!wish_again(&columns, is_lacking))
		wish_for(&columns, columns_as_text(feed->program), is_lacking);
}

static void
write_scan(const Feed *feed, const EngineBindings *bindings, ScanRequest *request)
{
	const Program *program = feed->program;
	Transfer transfer = {request->arrays, request->arrays + sizeof(request->arrays), true};
	EngineScanPlan *plan = &request->plan;

	*plan = (EngineScanPlan){0};
	if (!bindings)
		return;
	*plan = (EngineScanPlan){
		.program = program->code, .nkeys = program->nkeys, .noutputs = program->noutputs, .top = feed->top};
	memcpy(plan->keys, program->keys, sizeof(plan->keys));
	memcpy(plan->outputs, program->output_nodes, sizeof(plan->outputs));
	request->bindings = *bindings;
	TRANSFER(&transfer, plan->program.nodes, plan->program.nnodes);
	transfer_bindings(&transfer, &request->bindings);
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
	request->ncolumns = feed->program->code.ncolumns;
	request->utf8 = feed->program->code.utf8;
	memcpy(request->types, feed->program->column_types, request->ncolumns);
	write_scan(feed, bindings, &request->scan);
	if (!feed_send(feed, REQUEST_OPEN, 0) || !feed_receive(feed, &reply))
		return false;
	if (feed->nranges > 0 && !feed->in_background)
		wish_for_columns(feed, request->columns, !reply.complete);

	feed->finished = reply.complete;
	if (reply.complete)
		return true;
	feed->seen = feed_keep_copy(feed, feed->seen, request->ranges, feed->nranges * sizeof(RangeVisibility));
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
	write_scan(feed, bindings, channel_slot(feed->channel, !feed->slot));
	return feed_send(feed, REQUEST_REPLAY, !feed->slot) && feed_receive(feed, &reply);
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
		if (!feed_send_next(feed))
			return FEED_FAILED;
		if (!feed->prepared)
			feed->prepared = feed_prepare(feed);
		if (!feed->channel->waiting && !feed->prepared && feed->finished)
			return FEED_END;
		if (!feed->channel->waiting && !feed->prepared && !feed_load_with_helpers(feed))
			return FEED_FAILED;
		if (feed->channel->waiting && !feed_receive(feed, &reply))
			return FEED_FAILED;
	}

	/* The device works on while the caller makes rows.  A failure here shows at the next call. */
	(void) feed_send_next(feed);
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
