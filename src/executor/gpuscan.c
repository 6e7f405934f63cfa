/*
 * gpuscan.c
 *		Executes GpuScan.
 *
 * The node returns the rows of a sequential scan in the same order, less those
 * that cannot be in a top-k.  All it remembers is the id of the last row it looked
 * at, so the device and core can take over from each other anywhere:
 *
 *	START -> PRIMING -> DEVICE -> END
 *	            ^         |  |     |
 *	            +---------+  v     |    after a failure the device is tried again
 *	                        CORE <-+    that is no use, or a cursor moves back
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/predicate.h"

#include "executor/gpuscan.h"

/* If scalars are still pending after this many rows, the device starts without them. */
#define PRIMING_ROWS 32

#define BEFORE_FIRST_ROW 0
#define AFTER_LAST_ROW PG_UINT64_MAX

static void
begin_scan(CustomScanState *node, EState *estate, int eflags)
{
	GpuScanState *state = (GpuScanState *) node;
	CustomScan *scan = (CustomScan *) node->ss.ps.plan;
	Plan *plan = &scan->scan.plan;
	Relation relation = node->ss.ss_currentRelation;
	bool rescanned;

	/* Core has initialised the plan's own expressions, and so checked EXECUTE on every function. */
	gpuscan_load_plan(scan, &state->plan);
	state->program = program_compile(plan->qual, plan->targetlist, state->plan.keys);
	if (eflags & EXEC_FLAG_EXPLAIN_ONLY)
		return;

	ExecInitScanTupleSlot(estate, &node->ss, RelationGetDescr(relation), &TTSOpsBufferHeapTuple);
	node->ss.ss_ScanTupleSlot->tts_tableOid = RelationGetRelid(relation);
	state->finisher = finisher_create(&node->ss, state->program);
	state->binder = binder_create(state->program, state->plan.limit, state->plan.offset, &node->ss.ps);
	state->fetcher = heap_reader_create(relation, estate->es_snapshot, false);
	state->fetcher->is_uncounted = state->plan.hides_rows;
	rescanned = (eflags & EXEC_FLAG_REWIND) || !bms_is_empty(plan->extParam);
	state->feed = feed_create(relation, state->program, estate, channel_create(), rescanned);
	state->feed->placement = state->plan.outlook.placement;
	state->feed->is_whole = state->program->nkeys > 0;
}

static void
store_row(GpuScanState *state, HeapReader *reader)
{
	heap_reader_tuple(reader, RowIdLine(state->position), &state->tuple);
	ExecStoreBufferHeapTuple(&state->tuple, state->css.ss.ss_ScanTupleSlot, reader->buffer);
}

/* WHERE CURRENT OF looks for the row's id in the scan slot. */
static void
store_row_id(GpuScanState *state)
{
	TupleTableSlot *slot = state->css.ss.ss_ScanTupleSlot;

	if (TTS_EMPTY(slot) || BufferIsValid(((BufferHeapTupleTableSlot *) slot)->buffer))
		ExecStoreAllNullTuple(slot);
	ItemPointerSet(&slot->tts_tid, RowIdBlock(state->position), RowIdLine(state->position));
}

/*
 * The device starts from the first row again, so the scan has read as many rows as whoever has got
 * further.
 */
static void
count_rows_read(GpuScanState *state, uint64 rows)
{
	if (rows <= state->rows_read)
		return;
	count_heap_tuples(state->css.ss.ss_currentRelation, rows - state->rows_read);
	state->rows_read = rows;
}

static void
make_walker(GpuScanState *state)
{
	Relation relation = state->css.ss.ss_currentRelation;
	EState *estate = state->css.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	PredicateLockRelation(relation, estate->es_snapshot);
	state->nblocks = RelationGetNumberOfBlocks(relation);
	state->walker = heap_reader_create(relation, estate->es_snapshot, true);
	MemoryContextSwitchTo(caller);
}

/* The number of the page's visible rows whose id is below "id". */
static int
lines_below(const HeapReader *reader, uint64 id)
{
	int low = 0;

	for (int high = reader->nlines; low < high;)
	{
		int middle = (low + high) / 2;

		if (MakeRowId(reader->block, reader->lines[middle]) < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Moves to the next visible row in the heap, without the device. */
static bool
walk(GpuScanState *state, bool forward)
{
	HeapReader *reader;
	int64 block;

	if (!state->walker)
		make_walker(state);
	reader = state->walker;
	block = Min((int64) RowIdBlock(state->position), (int64) state->nblocks - !forward);
	for (; block >= 0 && block < state->nblocks; block += forward ? 1 : -1)
	{
		int index;

		if (reader->block != block)
			heap_reader_read(reader, block);
		index = forward ? lines_below(reader, state->position + 1) : lines_below(reader, state->position) - 1;
		if (index >= 0 && index < reader->nlines)
		{
			state->position = MakeRowId(block, reader->lines[index]);
			store_row(state, reader);
			count_rows_read(state, ++state->rows_walked);
			return true;
		}
	}
	state->position = forward ? AFTER_LAST_ROW : BEFORE_FIRST_ROW;
	return false;
}

/* A query may have thousands of scans, so one that is not reading holds no buffer. */
static void
release_pins(GpuScanState *state)
{
	ExecClearTuple(state->css.ss.ss_ScanTupleSlot);
	heap_reader_release(state->fetcher);
	if (state->walker)
		heap_reader_release(state->walker);
}

static void
leave_to_core(GpuScanState *state, const char *why)
{
	state->phase = PHASE_CORE;
	state->fallback = MemoryContextStrdup(state->css.ss.ps.state->es_query_cxt, why);
	feed_stop(state->feed);
}

static void
recover_from_failure(GpuScanState *state)
{
	Feed *feed = state->feed;
	Reason problem = feed->channel->problem;

	if (prepare_retry(GPUSCAN_NAME, feed->channel, feed->destination.device,
					  state->plan.outlook.rival.seconds, &feed->retries))
	{
		feed_stop(feed);
		state->phase = PHASE_PRIMING;
		return;
	}
	if (!state->fallback && !feed->retries.is_for_core)
		report_fallback(GPUSCAN_NAME, &problem);
	leave_to_core(state, problem.text);
}

static void
start_device(GpuScanState *state)
{
	MemoryContext caller;

	/* What is allocated on the way lasts until the next row. */
	ResetExprContext(state->css.ss.ps.ps_ExprContext);
	caller = MemoryContextSwitchTo(state->css.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	release_pins(state);
	state->phase = PHASE_DEVICE;
	state->pending = binder_pending_scalars(state->binder);
	state->next_row = 0;
	if (!state->program->has_distance || !IsMVCCSnapshot(state->css.ss.ps.state->es_snapshot))
		leave_to_core(state, "the scan is not supported as it was finally planned");
	else
	{
		EngineBindings values = binder_evaluate(state->binder);
		uint64 wanted = binder_rows_wanted(state->binder);

		state->feed->top = wanted <= ENGINE_MAX_TOP ? wanted : 0;
		binder_remember(state->binder, &values);
		if (!feed_start(state->feed, &values))
			recover_from_failure(state);
		count_rows_read(state, state->feed->rows_scanned);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Rows removed are counted only now, and as one number: core's quals see just
 * the device's matches, and how many of those are hidden must not show.
 */
static void
finish_device(GpuScanState *state)
{
	InstrCountFiltered1(state,
						state->feed->rows_scanned - Min(state->rows_returned, state->feed->rows_scanned));
	state->phase = PHASE_END;
	state->position = AFTER_LAST_ROW;
	if (!state->feed->retain || channels_are_scarce())
		feed_stop(state->feed);
}

/* The device's next result row after the position.  NULL if the phase has changed. */
static const uint64 *
next_result(GpuScanState *state)
{
	Feed *feed = state->feed;

	for (;;)
	{
		MemoryContext caller;
		FeedResult outcome;

		while (state->next_row < feed->nrows)
		{
			const uint64 *result = feed->rows + (size_t) state->next_row++ * (1 + state->program->noutputs);

			if (result[0] >> ENGINE_HEAD_BITS > state->position)
				return result;
		}
		feed->nrows = state->next_row = 0;

		ResetExprContext(state->css.ss.ps.ps_ExprContext);
		caller = MemoryContextSwitchTo(state->css.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
		outcome = feed_next(feed);
		count_rows_read(state, feed->rows_scanned);
		if (outcome == FEED_FAILED)
			recover_from_failure(state);
		else if (outcome == FEED_END)
			finish_device(state);
		MemoryContextSwitchTo(caller);
		if (outcome != FEED_ROWS)
			return NULL;
	}
}

static TupleTableSlot *
finish_device_row(GpuScanState *state, const uint64 *result)
{
	bool flagged = (result[0] & ENGINE_HEAD_FLAGGED) != 0;

	state->position = result[0] >> ENGINE_HEAD_BITS;
	state->rows_on_core += flagged;
	if (flagged || state->finisher->needs_row)
	{
		if (state->fetcher->block != RowIdBlock(state->position))
			heap_reader_pin(state->fetcher, RowIdBlock(state->position));
		store_row(state, state->fetcher);
	}
	else
		store_row_id(state);
	return finish_row(state->finisher, flagged ? NULL : result, &state->binder->stages_done);
}

static TupleTableSlot *
finish_core_row(GpuScanState *state)
{
	TupleTableSlot *slot = finish_row(state->finisher, NULL, &state->binder->stages_done);

	state->rows_on_core++;
	if (!slot && state->phase == PHASE_CORE)
		InstrCountFiltered1(state, 1);
	return slot;
}

static bool
needs_priming(const GpuScanState *state)
{
	return !binder_columns_ready(state->binder) ||
		   (state->primed < PRIMING_ROWS && binder_pending_scalars(state->binder) > 0);
}

static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	GpuScanState *state = (GpuScanState *) node;
	bool forward = !ScanDirectionIsBackward(node->ss.ps.state->es_direction);
	TupleTableSlot *slot = NULL;
	const uint64 *result;

	if (!forward && state->phase != PHASE_CORE)
		leave_to_core(state, "the cursor moved backward");
	if (state->phase == PHASE_DEVICE && binder_is_stale(state->binder, state->plan.is_volatile))
		start_device(state);

	while (!slot)
	{
		CHECK_FOR_INTERRUPTS();
		switch (state->phase)
		{
			case PHASE_START:
				pgstat_count_heap_scan(node->ss.ss_currentRelation);
				state->phase = PHASE_PRIMING;

				/* Waiting for a row to reach the policy would tell whether a hidden one does. */
				if (state->plan.hides_rows)
					state->binder->stages_done = list_length(node->ss.ps.plan->qual);
				break;
			case PHASE_PRIMING:
				if (!needs_priming(state))
					start_device(state);
				else if (walk(state, true))
				{
					state->primed = Min(state->primed + 1, PRIMING_ROWS);
					slot = finish_core_row(state);
				}
				else
					state->phase = PHASE_END;
				break;
			case PHASE_DEVICE:
				if (state->pending > 0 && binder_pending_scalars(state->binder) < state->pending)
					start_device(state);
				else if ((result = next_result(state)) != NULL)
					slot = finish_device_row(state, result);
				break;
			case PHASE_CORE:
				if (!walk(state, forward))
				{
					release_pins(state);
					return NULL;
				}
				slot = finish_core_row(state);
				break;
			case PHASE_END:
				release_pins(state);
				return NULL;
		}
	}
	state->rows_returned++;
	return slot;
}

static void
rescan(CustomScanState *node)
{
	GpuScanState *state = (GpuScanState *) node;

	/* The rows on the device were computed from the old parameters. */
	if (state->binder->column_params)
		feed_stop(state->feed);
	release_pins(state);
	state->phase = PHASE_START;
	state->position = BEFORE_FIRST_ROW;
	state->binder->stages_done = 0;
	state->primed = 0;
	state->rows_returned = state->rows_walked = state->rows_read = 0;
}

static void
end_scan(CustomScanState *node)
{
	GpuScanState *state = (GpuScanState *) node;

	if (!state->feed)
		return;
	feed_stop(state->feed);
	release_pins(state);
}

static const CustomExecMethods exec_methods = {
	.CustomName = GPUSCAN_NAME,
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = exec_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
	.ExplainCustomScan = gpuscan_explain,
};

static Node *
create_state(CustomScan *scan)
{
	GpuScanState *state = (GpuScanState *) newNode(sizeof(GpuScanState), T_CustomScanState);

	state->css.methods = &exec_methods;
	return (Node *) state;
}

const CustomScanMethods gpuscan_plan_methods = {.CustomName = GPUSCAN_NAME,
												.CreateCustomScanState = create_state};

void
gpuscan_install(void)
{
	RegisterCustomScanMethods(&gpuscan_plan_methods);
}
