/*
 * fuzzy_scan.c
 *		Executes the GpuScan of a fuzzy search.
 *
 * The node returns the rows of a sequential scan in the same order, less those
 * that cannot be in a top-k.  All it remembers is the id of the last row it looked
 * at, so the device and PostgreSQL can take over from each other anywhere:
 *
 *	START -> PRIMING -> DEVICE -> END
 *	            ^         |  |     |
 *	            +---------+  v     |    after a failure the device is tried again
 *	                       STOCK <-+    that is no use, or a cursor moves back
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/predicate.h"

#include "executor/fuzzy_scan.h"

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

	/* PostgreSQL has initialised the plan's own expressions, and so checked EXECUTE on every function. */
	gpuscan_load_plan(scan, &state->plan);
	state->program =
		program_compile(plan->qual, plan->targetlist, state->plan.keys, state->plan.precomputing);
	if (eflags & EXEC_FLAG_EXPLAIN_ONLY)
		return;

	ExecInitScanTupleSlot(estate, &node->ss, RelationGetDescr(relation), &TTSOpsBufferHeapTuple);
	node->ss.ss_ScanTupleSlot->tts_tableOid = RelationGetRelid(relation);
	prepare_scan_exprs(state);
	state->binder = binder_create(state->program, state->plan.limit, state->plan.offset, &node->ss.ps);
	state->run = make_search_run(state, (eflags & EXEC_FLAG_REWIND) || !bms_is_empty(plan->extParam));
	state->table = state->run->inputs[0]->tables;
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
	heap_reader_release(state->table->fetcher);
	if (state->walker)
		heap_reader_release(state->walker);
}

static void
leave_to_postgres(GpuScanState *state, const char *why)
{
	state->phase = PHASE_STOCK;
	state->fallback = MemoryContextStrdup(state->css.ss.ps.state->es_query_cxt, why);
	run_stop(state->run);
}

static void
recover_from_failure(GpuScanState *state)
{
	Run *run = state->run;
	Reason problem = run->channel->problem;

	if (run_prepare_retry(run, GPUSCAN_NAME, &run->retries))
	{
		run_stop(run);
		state->phase = PHASE_PRIMING;
		return;
	}
	if (!state->fallback && !run->retries.is_for_postgres)
		report_fallback(GPUSCAN_NAME, &problem);
	leave_to_postgres(state, problem.text);
}

/* What is allocated in it lasts until the next row.  Returns the caller's context. */
static MemoryContext
enter_row_context(const GpuScanState *state)
{
	ResetExprContext(state->css.ss.ps.ps_ExprContext);
	return MemoryContextSwitchTo(state->css.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
}

/* The device starts from the first row.  What an earlier run has left there is used again. */
static void
start_device(GpuScanState *state)
{
	MemoryContext caller = enter_row_context(state);

	release_pins(state);
	if (!state->run->is_kept)
		run_stop(state->run);
	state->phase = PHASE_DEVICE;
	state->pending = binder_pending_scalars(state->binder);
	state->next_record = 0;
	if (!state->program->has_distance || !IsMVCCSnapshot(state->css.ss.ps.state->es_snapshot))
		leave_to_postgres(state, "the scan is not supported as it was finally planned");
	else if (run_start(state->run, false))
		count_rows_read(state, state->table->rows_read);
	else
		recover_from_failure(state);
	MemoryContextSwitchTo(caller);
}

/*
 * Rows removed are counted only now, and as one number: PostgreSQL's quals see just
 * the device's matches, and how many of those are hidden must not show.
 */
static void
finish_device(GpuScanState *state)
{
	uint64 scanned = state->table->rows_read;

	InstrCountFiltered1(state, scanned - Min(state->rows_returned, scanned));
	state->phase = PHASE_END;
	state->position = AFTER_LAST_ROW;
	if (!state->run->is_kept || channels_are_scarce())
		run_stop(state->run);
}

/* Unless the next record is then at hand, the phase has changed. */
static void
fetch_records(GpuScanState *state)
{
	MemoryContext caller = enter_row_context(state);
	bool ok = run_fetch(state->run, state->next_record, true);

	count_rows_read(state, state->table->rows_read);
	if (!ok)
		recover_from_failure(state);
	else if (state->next_record == state->run->end)
		finish_device(state);
	MemoryContextSwitchTo(caller);
}

static uint64
row_id_in(const GpuScanState *state, const uint64 *record)
{
	return record[engine_state_words(state->run->compiled->result.nfields) + ROW_ID_FIELD];
}

/* The record of the device's first row after the position.  NULL if the phase has changed. */
static const uint64 *
next_record(GpuScanState *state)
{
	const Run *run = state->run;

	for (; state->phase == PHASE_DEVICE; fetch_records(state))
	{
		while (state->next_record < run->end)
		{
			const uint64 *record =
				record_at(&run->compiled->result, run->records, state->next_record++ - run->first);

			if (row_id_in(state, record) > state->position)
				return record;
		}
	}
	return NULL;
}

static TupleTableSlot *
make_device_row(GpuScanState *state, const uint64 *record)
{
	HeapReader *fetcher = state->table->fetcher;
	bool is_decided = load_outputs(state, record);

	state->position = row_id_in(state, record);
	if (!is_decided || state->exprs.needs_row)
	{
		if (fetcher->block != RowIdBlock(state->position))
			heap_reader_pin(fetcher, RowIdBlock(state->position));
		store_row(state, fetcher);
	}
	else
		store_row_id(state);
	return make_scan_row(state, is_decided);
}

static TupleTableSlot *
make_walked_row(GpuScanState *state)
{
	TupleTableSlot *slot = make_scan_row(state, false);

	if (!slot && state->phase == PHASE_STOCK)
		InstrCountFiltered1(state, 1);
	return slot;
}

static bool
needs_priming(const GpuScanState *state)
{
	return !binder_columns_ready(state->binder) ||
		   (state->primed < PRIMING_ROWS && binder_pending_scalars(state->binder) > 0);
}

/* True if a write is rechecking a row that was changed meanwhile, and the table is to give just its part of
 * that. */
static bool
is_rechecked(const ScanState *node)
{
	const EPQState *recheck = node->ps.state->es_epq_active;
	int index = (int) ((const Scan *) node->ps.plan)->scanrelid - 1;

	return recheck &&
		   (recheck->relsubs_done[index] || recheck->relsubs_slot[index] || recheck->relsubs_rowmark[index]);
}

static TupleTableSlot *
no_row(ScanState *node)
{
	return NULL;
}

static bool
keep_row(ScanState *node, TupleTableSlot *row)
{
	return true;
}

/* ExecScan() only finds the row, as its own expressions were made for another kind of slot. */
static TupleTableSlot *
make_rechecked_row(GpuScanState *state)
{
	ScanState *node = &state->css.ss;
	TupleTableSlot *row;

	node->ps.qual = NULL;
	node->ps.ps_ProjInfo = NULL;
	row = ExecScan(node, no_row, keep_row);
	if (TupIsNull(row))
		return NULL;
	node->ps.ps_ExprContext->ecxt_scantuple = row;
	return make_scan_row(state, false);
}

static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	GpuScanState *state = (GpuScanState *) node;
	bool forward = !ScanDirectionIsBackward(node->ss.ps.state->es_direction);
	TupleTableSlot *slot = NULL;
	const uint64 *record;

	if (is_rechecked(&node->ss))
		return make_rechecked_row(state);
	if (!forward && state->phase != PHASE_STOCK)
		leave_to_postgres(state, "the cursor moved backward");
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
					slot = make_walked_row(state);
				}
				else
					state->phase = PHASE_END;
				break;
			case PHASE_DEVICE:
				if (state->pending > 0 && binder_pending_scalars(state->binder) < state->pending)
					start_device(state);
				else if ((record = next_record(state)) != NULL)
					slot = make_device_row(state, record);
				break;
			case PHASE_STOCK:
				if (!walk(state, forward))
				{
					release_pins(state);
					return NULL;
				}
				slot = make_walked_row(state);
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
		run_stop(state->run);
	release_pins(state);
	ExecScanReScan(&node->ss);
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

	if (!state->run)
		return;
	run_stop(state->run);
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
