/*
 * scan.c
 *		The service's side of a scan, from OPEN to CLOSE.
 *
 * protocol.h describes the requests.  Segments are pinned when the scan opens,
 * before the backend decides what to stream, so that nothing another backend
 * loads or evicts can change what the cache serves to this one.
 */
#include <stdlib.h>
#include <string.h>

#include "service/scan.h"
#include "service/window.h"

typedef struct Range
{
	RangeVisibility seen;
	RangeAnswer answer;
	Pin pin;
	bool loaded_here;
} Range;

/* A batch of streamed rows on the device. */
typedef struct Streamed
{
	struct Streamed *next;
	EnginePiece rows;
	size_t charged;
} Streamed;

struct Scan
{
	Lane lane;
	RelationKey relation;
	ColumnKey keys[ENGINE_MAX_COLUMNS];
	EngineProgram program;
	uint32_t nblocks;

	Range *ranges;
	uint32_t nranges;
	Pin loading;

	Streamed *batches; /* in heap order */
	Streamed **batches_end;
	uint32_t nbatches;
	bool retain;
	bool replayable;

	Window window;
	uint32_t end_block; /* of the last step */
};

static bool
bind_scan(Scan *scan, const EngineBindings *bindings)
{
	const EngineDevice *engine = scan->lane.engine;

	window_clear(&scan->window);
	if (scan->window.scan)
		engine->scan_destroy(scan->window.scan);
	scan->window.scan = NULL;
	if (scan->program.nnodes == 0)
		return true;
	return check_bindings(&scan->program, bindings) &&
		   engine_ok(engine,
					 engine->scan_create(scan->lane.stream, &scan->program, bindings, &scan->window.scan));
}

/* The part of a range's segment that lies between two blocks and is served. */
static void
add_cached_piece(Scan *scan, uint32_t index, uint32_t first_block, uint32_t end_block, Reply *reply)
{
	const Range *range = &scan->ranges[index];
	const Segment *segment = range->pin.segment;
	Source *source = &scan->window.cached;
	uint32_t base = index * RANGE_BLOCKS;
	uint32_t first = greater(first_block, base) - base;
	uint32_t end = lesser(end_block - base, RANGE_BLOCKS);
	Piece piece = {.pin = &range->pin,
				   .rows = {.first_row = segment->first_rows[first], .end_row = segment->first_rows[end]}};
	uint64_t rows = piece.rows.end_row - piece.rows.first_row;

	if (memcmp(&range->answer.served, &segment->blocks, sizeof(BlockSet)) != 0)
	{
		piece.rows.live = range->answer.served.words;
		piece.rows.live_words = RANGE_WORDS;
		piece.rows.first_block = base;
		for (uint32_t block = first; block < end; block++)
			if (!block_set_has(&range->answer.served, block))
				rows -= segment->first_rows[block + 1] - segment->first_rows[block];
	}
	if (rows > 0)
		source->pieces[source->npieces++] = piece;
	reply->rows_scanned += rows;
	reply->rows_cached += range->loaded_here ? 0 : rows;
}

/* Runs the cached rows from first_block to the end of the last step, and some batches. */
static bool
run_window(Scan *scan, uint32_t first_block, const Streamed *batches, void *output, Reply *reply)
{
	uint32_t first_range = first_block / RANGE_BLOCKS;
	Source *streamed = &scan->window.streamed;

	if (!window_reserve(&scan->window, scan->end_block / RANGE_BLOCKS - first_range + 1, scan->nbatches))
		return false;
	for (uint32_t i = first_range; i < scan->nranges && i * RANGE_BLOCKS < scan->end_block; i++)
	{
		if (scan->ranges[i].answer.state == RANGE_STALE)
			return fail(REPLY_BAD_REQUEST, "a stale range was not verified");
		if (scan->ranges[i].pin.segment)
			add_cached_piece(scan, i, first_block, scan->end_block, reply);
	}
	for (; batches; batches = batches->next)
	{
		streamed->pieces[streamed->npieces++] = (Piece){.rows = batches->rows};
		reply->rows_scanned += batches->rows.end_row;
	}
	return window_fetch(&scan->window, output, reply);
}

static void
give_up_segment(Range *range)
{
	cache_unpin(&range->pin);
	range->answer = (RangeAnswer){.state = RANGE_ABSENT};
}

static void
pin_range(Scan *scan, uint32_t index)
{
	Range *range = &scan->ranges[index];
	const BlockSet *visible = &range->seen.all_visible;
	uint64_t map_lsn;

	if (block_set_size(visible) == 0)
		return;
	range->answer.state = RANGE_ABSENT;
	if (!cache_pin(&scan->relation, index, scan->keys, scan->program.ncolumns, &range->pin, &map_lsn))
		return;
	for (int i = 0; i < RANGE_WORDS; i++)
		range->answer.served.words[i] = visible->words[i] & range->pin.segment->blocks.words[i];

	if (map_lsn == range->seen.map_lsn)
		range->answer.state = RANGE_READY;
	else if (memcmp(&range->answer.served, visible, sizeof(BlockSet)) == 0)
		range->answer.state = RANGE_STALE;
	else
		give_up_segment(range); /* a vacuum has made more blocks cacheable */
}

static bool
check_open(const OpenRequest *request)
{
	if (!check_program(&request->program))
		return false;
	for (int i = 0; request->nranges > 0 && i < request->program.ncolumns; i++)
		if (!memchr(request->columns[i].text, '\0', sizeof(ColumnKey)))
			return fail(REPLY_BAD_REQUEST, "malformed column key");
	return request->nranges <= MAX_RANGES || fail(REPLY_BAD_REQUEST, "too many ranges");
}

bool
scan_open(Scan **result, const Lane *lane, const OpenRequest *request, void *output, Reply *reply)
{
	Scan *scan = *result = check_open(request) ? allocate(sizeof(Scan)) : NULL;
	uint64_t served = 0;

	if (!scan)
		return false;
	scan->lane = *lane;
	scan->relation = request->relation;
	scan->program = request->program;
	scan->nblocks = request->nblocks;
	scan->retain = request->retain;
	scan->replayable = true;
	scan->batches_end = &scan->batches;
	scan->window = (Window){.lane = &scan->lane, .width = 1 + scan->program.noutputs, .since = cache_tick()};
	memcpy(scan->keys, request->columns, scan->program.ncolumns * sizeof(ColumnKey));
	scan->ranges = allocate(request->nranges * sizeof(Range));
	if (!scan->ranges || !bind_scan(scan, &request->bindings))
		return false;

	scan->nranges = request->nranges;
	for (uint32_t i = 0; i < scan->nranges; i++)
	{
		scan->ranges[i].seen = request->ranges[i];
		pin_range(scan, i);
		if (scan->ranges[i].answer.state == RANGE_READY)
			served += block_set_size(&scan->ranges[i].answer.served);
	}

	reply->replayable = true;
	reply->complete = served == scan->nblocks;
	if (reply->complete)
	{
		scan->end_block = scan->nblocks;
		return run_window(scan, 0, NULL, output, reply);
	}
	for (reply->count = 0; reply->count < scan->nranges; reply->count++)
		((RangeAnswer *) output)[reply->count] = scan->ranges[reply->count].answer;
	return true;
}

static Range *
range_in_state(Scan *scan, uint32_t index, RangeState state)
{
	if (index < scan->nranges && scan->ranges[index].answer.state == state)
		return &scan->ranges[index];
	fail(REPLY_BAD_REQUEST, "the range is in another state");
	return NULL;
}

static bool
verify(Scan *scan, const VerifyRequest *request, RangeAnswer *answer)
{
	Range *range = range_in_state(scan, request->range, RANGE_STALE);

	if (!range)
		return false;
	range->answer.state = RANGE_READY;
	for (uint32_t block = 0; block < RANGE_BLOCKS; block++)
		if (block_set_has(&range->answer.served, block) &&
			request->page_lsns[block] != range->pin.segment->page_lsns[block])
			give_up_segment(range);
	if (range->pin.segment)
		cache_confirm(&range->pin, range->seen.map_lsn);
	*answer = range->answer;
	return true;
}

static bool
start_loading(Scan *scan)
{
	return scan->loading.segment || segment_begin(&scan->loading, &scan->program, scan->keys);
}

static bool
load(Scan *scan, const void *body)
{
	BatchData batch;

	return decode_batch(&scan->program, body, &batch) && start_loading(scan) &&
		   segment_append(&scan->loading, &batch);
}

static bool
commit(Scan *scan, const CommitRequest *request, Reply *reply)
{
	Range *range = range_in_state(scan, request->range, RANGE_ABSENT);

	if (!range || !start_loading(scan) ||
		!segment_finish(&scan->loading, &scan->relation, request, range->seen.map_lsn))
		return false;
	range->pin = scan->loading;
	scan->loading = (Pin){0};
	range->answer = (RangeAnswer){.state = RANGE_READY, .served = range->pin.segment->blocks};
	range->loaded_here = true;
	if (cache_publish(&range->pin))
		reply->rows_stored = range->pin.segment->row_ids->data.rows;
	else
	{
		reply->rows_unstored = range->pin.segment->row_ids->data.rows;
		scan->replayable = false;
	}
	return true;
}

static void
drop_batches(Scan *scan)
{
	const EngineDevice *engine = scan->lane.engine;

	for (Streamed *batch = scan->batches, *next; batch; batch = next)
	{
		next = batch->next;
		for (int i = -1; i < scan->program.ncolumns; i++)
		{
			const EngineColumn *column = i < 0 ? batch->rows.row_ids : batch->rows.columns[i];

			if (column)
				engine->column_destroy((EngineColumn *) column);
		}
		cache_refund(scan->lane.kind, batch->charged);
		free(batch);
	}
	scan->batches = NULL;
	scan->batches_end = &scan->batches;
	scan->nbatches = 0;
}

/* Copies a batch to the device, straight from the pinned slot. */
static bool
add_batch(Scan *scan, const BatchData *data, Reply *reply)
{
	const EngineDevice *engine = scan->lane.engine;
	Streamed *batch = allocate(sizeof(Streamed));
	size_t bytes = 0;

	if (!batch)
		return false;
	*scan->batches_end = batch;
	scan->batches_end = &batch->next;
	scan->nbatches++;
	batch->rows.end_row = data->row_ids.rows;

	for (int i = -1; i < scan->program.ncolumns; i++)
	{
		const EngineColumnData *source = i < 0 ? &data->row_ids : &data->columns[i];
		EngineColumn *column;

		if (!engine_ok(engine, engine->column_create(scan->lane.stream, source, false, &column)))
			return false;
		*(i < 0 ? &batch->rows.row_ids : &batch->rows.columns[i]) = column;
		bytes += engine->column_size(column);
		reply->bytes_to_device += engine_data_size(source);
	}
	scan->replayable = scan->replayable && scan->retain && cache_charge(scan->lane.kind, bytes);
	batch->charged = scan->replayable ? bytes : 0;
	return true;
}

/* Frees what earlier steps used and no replay will. */
static void
release_past(Scan *scan)
{
	window_clear(&scan->window);
	if (scan->replayable)
		return;
	drop_batches(scan);
	for (uint32_t i = 0; i < lesser(scan->nranges, scan->end_block / RANGE_BLOCKS); i++)
		if (scan->ranges[i].pin.segment && !scan->ranges[i].pin.segment->charged)
			cache_unpin(&scan->ranges[i].pin);
}

static bool
step(Scan *scan, const void *body, void *output, Reply *reply)
{
	uint32_t first_block = scan->end_block;
	Streamed **added;
	BatchData batch;

	if (!decode_batch(&scan->program, body, &batch))
		return false;
	if (batch.end_block < first_block || batch.end_block > scan->nblocks)
		return fail(REPLY_BAD_REQUEST, "steps are out of order");
	release_past(scan);
	scan->end_block = batch.end_block;
	added = scan->batches_end;
	return (batch.row_ids.rows == 0 || add_batch(scan, &batch, reply)) &&
		   run_window(scan, first_block, *added, output, reply);
}

static bool
replay(Scan *scan, const EngineBindings *bindings, void *output, Reply *reply)
{
	if (!scan->replayable)
		return fail(REPLY_BAD_REQUEST, "the scan cannot be replayed");
	for (uint32_t i = 0; i < scan->nranges && i * RANGE_BLOCKS < scan->end_block; i++)
		scan->ranges[i].loaded_here = false;
	return bind_scan(scan, bindings) && run_window(scan, 0, scan->batches, output, reply);
}

static bool
dispatch(Scan *scan, RequestKind kind, const void *body, void *output, Reply *reply)
{
	switch (kind)
	{
		case REQUEST_VERIFY:
			return verify(scan, body, output);
		case REQUEST_LOAD:
			return load(scan, body);
		case REQUEST_COMMIT:
			return commit(scan, body, reply);
		case REQUEST_STEP:
			return step(scan, body, output, reply);
		case REQUEST_FETCH:
			return window_fetch(&scan->window, output, reply);
		case REQUEST_REPLAY:
			return replay(scan, body, output, reply);
		default:
			return fail(REPLY_BAD_REQUEST, "unknown request");
	}
}

bool
scan_continue(Scan *scan, RequestKind kind, const void *body, void *output, Reply *reply)
{
	bool ok = dispatch(scan, kind, body, output, reply);

	reply->replayable = scan->replayable;
	return ok;
}

void
scan_close(Scan *scan)
{
	if (!scan)
		return;
	window_clear(&scan->window);
	if (scan->window.scan)
		scan->lane.engine->scan_destroy(scan->window.scan);
	drop_batches(scan);
	cache_unpin(&scan->loading);
	for (uint32_t i = 0; i < scan->nranges; i++)
		cache_unpin(&scan->ranges[i].pin);
	free(scan->ranges);
	free(scan);
}
