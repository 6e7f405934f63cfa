/*
 * upload.c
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
#include "cache/prewarm_queue.h"
#include "upload/upload.h"
#include "upload/helpers.h"
#include "upload/requests.h"
#include "upload/streamers.h"
#include "upload/verify.h"
#include "expr/columns.h"

bool
program_is_cacheable(Relation relation, const Program *program, ColumnKey *keys, Reason *reason)
{
	if (!relation_is_cacheable(relation, reason))
		return false;
	for (int i = 0; i < program->code.ncolumns; i++)
		if (!column_key(relation, program->columns[i], &keys[i]))
			return give_reason(reason, "a column is wrapped in an expression that has a parameter", NULL);
	return true;
}

/* True if a load left something out. */
bool
upload_shortfall(const UploadTotals *totals, Reason *reason)
{
	if (totals->rows_unstored > 0)
		give_reason(reason, "the cache is full", "Raise gpuext.host_memory.");
	else if (totals->blocks_unsettled > 0)
		give_reason(reason, "some blocks have changes that not every transaction sees yet",
					"They can be cached once the transactions that are open have ended.");
	return totals->rows_unstored + totals->blocks_unsettled > 0;
}

TableUpload *
upload_create(Relation relation, const Program *program, EState *estate, Channel *channel)
{
	TableUpload *upload = palloc0(sizeof(TableUpload));

	upload->relation = relation;
	upload->program = program;
	upload->estate = estate;
	upload->channel = channel;
	upload->policy = LOAD_WORTHWHILE;
	upload->max_helpers = helpers_allowed(max_parallel_workers_per_gather);
	return upload;
}

/* Writes the OpenRequest.  The channel is open. */
void
upload_write_open(TableUpload *upload, int slot)
{
	Relation relation = upload->relation;
	OpenRequest *request;
	Reason ignored;

	/* From here on, a writer sees our lock or we see its write. */
	PredicateLockRelation(relation, upload->estate->es_snapshot);
	upload->checks_pages = must_check_pages(relation);
	upload->position = log_position();
	upload->nblocks = RelationGetNumberOfBlocks(relation);

	request = channel_slot(upload->channel, slot);
	upload->nranges = 0;
	if (program_is_cacheable(relation, upload->program, request->columns, &ignored) &&
		channel_reserve_ranges(upload->channel, Min(upload->nblocks / RANGE_BLOCKS + 1, MAX_RANGES)))
		upload->nranges =
			visibility_copy(relation, upload->nblocks, channel_range_lists(upload->channel)->seen);
	upload->traits = program_traits(upload->program);
	upload->keys_hash = upload->nranges > 0 && upload->traits != 0 ? upload_hash_keys(upload) : 0;
	if (gpuext_test_open_delay > 0)
	{
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, gpuext_test_open_delay, WAIT_EVENT_PG_SLEEP);
		CHECK_FOR_INTERRUPTS();
	}
	request->destination = upload->destination;
	request->nblocks = upload->nblocks;
	request->nranges = upload->nranges;
	request->policy = upload->policy;
	request->strict = upload->checks_pages;
	request->position = upload->position;
	request->relation = relation_key(relation);
	request->ncolumns = upload->program->code.ncolumns;
	request->utf8 = upload->program->code.utf8;
	memcpy(request->types, upload->program->column_types, request->ncolumns);
	upload->prewarm.identity = 0;
	if (upload->nranges > 0 && !upload->in_background)
		(void) describe_prewarm(relation, upload->program, request->columns, upload->nblocks,
								upload->destination.device, &upload->prewarm);
}

/* Takes the reply to that request. */
bool
upload_finish_open(TableUpload *upload, const Reply *reply)
{
	if (upload->prewarm.identity != 0 && !prewarm_queue_renew(&upload->prewarm, !reply->complete))
		prewarm_queue_add(&upload->prewarm, columns_as_text(upload->program), !reply->complete);
	upload->finished = reply->complete;
	if (reply->complete)
		return true;
	upload_keep_answers(upload, reply);
	upload->seen = upload_keep_copy(upload, upload->seen, channel_range_lists(upload->channel)->seen,
									upload->nranges * sizeof(RangeVisibility));
	return upload_verify(upload);
}

bool
upload_open(TableUpload *upload)
{
	Reply reply;

	upload_write_open(upload, 0);
	return upload_send(upload, REQUEST_OPEN, 0) && upload_receive(upload, &reply) &&
		   upload_finish_open(upload, &reply);
}

/* Sends one request, or has other processes stream or load some ranges. */
static bool
advance(TableUpload *upload)
{
	int streamers = upload_wants_streamers(upload);

	if (streamers > 0)
		return upload_stream_in_parallel(upload, streamers);
	if (upload_prepare(upload))
		return upload_send_prepared(upload);
	return upload_await(upload) && upload_load_with_helpers(upload);
}

/* Sends at least so many rows, or as many as the service has room for, or the rest.  Both slots are then
 * free. */
bool
upload_supply(TableUpload *upload, uint64 rows)
{
	uint64 start = upload->totals.rows_streamed;

	upload->is_whole = upload->may_reorder = rows == PG_UINT64_MAX;
	upload->is_full = false;
	while (!upload->finished &&
		   (upload->loading || (!upload->is_full && upload->totals.rows_streamed - start < rows)))
		if (!advance(upload))
			return false;
	return upload_await(upload);
}

/* An ordered input gets no rows but by a STEP.  This sends at least one of those, and at most so many. */
bool
upload_supply_in_order(TableUpload *upload, int steps)
{
	upload->may_reorder = upload->is_full = false;
	while (!upload->finished && steps > 0)
	{
		if (!advance(upload))
			return false;
		if (upload->sent == REQUEST_STEP && upload->channel->waiting)
			steps = upload->is_full ? 0 : steps - 1;
	}
	return upload_await(upload);
}

/* Gives up the channel and all that the service holds for it. */
void
upload_stop(TableUpload *upload)
{
	channel_close(upload->channel);
	upload_release_tools(upload);
	if (upload->loading)
		pfree(upload->loading);
	upload->loading = NULL;
	upload->finished = false;
	upload->next_block = upload->stepped_to = 0;
	upload->step_rows = upload->ranges_loaded = upload->shared_to = 0;
	upload->next_line = 0;
}
