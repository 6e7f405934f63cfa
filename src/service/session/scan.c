/*
 * scan.c
 *		The service's side of a scan, from OPEN to CLOSE.
 *
 * protocol.h describes the requests.
 */
#include <stdlib.h>
#include <string.h>

#include "protocol/plan_format.h"
#include "service/cache/cache_room.h"
#include "service/cache/table.h"
#include "service/session/scan.h"
#include "service/session/window.h"

/* A batch of streamed rows on the device. */
typedef struct Streamed
{
	struct Streamed *next;
	EnginePiece rows;
	size_t charged;
	const EngineColumn *columns[];
} Streamed;

struct Scan
{
	Lane lane;
	Table table;

	Streamed *batches; /* in heap order */
	Streamed **batches_end;
	uint32_t nbatches;
	bool retain;
	bool replayable;

	Window window;
	uint32_t end_block; /* of the last step */
};

static bool
check_scan(const Scan *scan, const EngineScanPlan *plan, const EngineBindings *bindings)
{
	const EngineProgram *program = &plan->program;
	bool sound = program->nnodes <= ENGINE_SCAN_NODES && program->ncolumns == scan->table.row_type.ncolumns &&
				 program->ncolumns <= ENGINE_SCAN_COLUMNS && plan->nkeys <= ENGINE_SCAN_KEYS &&
				 plan->noutputs <= ENGINE_SCAN_OUTPUTS && plan->top <= ENGINE_MAX_TOP &&
				 check_program(program, bindings);

	for (int i = 0; sound && i < program->nnodes; i++)
		if (program->nodes[i].op == ENGINE_OP_COLUMN)
			sound = program->nodes[i].type == scan->table.row_type.types[program->nodes[i].args[0]];
	for (int i = 0; sound && i < plan->nkeys; i++)
		sound = is_value(program, plan->keys[i].node);
	for (int i = 0; sound && i < plan->noutputs; i++)
		sound =
			is_value(program, plan->outputs[i]) && !engine_is_string(program->nodes[plan->outputs[i]].type);
	return sound || fail(REPLY_BAD_REQUEST, "malformed scan");
}

static bool
bind_scan(Scan *scan, const ScanRequest *request)
{
	const EngineDevice *engine = scan->lane.engine;
	char *arrays = (char *) request->arrays;
	Transfer transfer = {.next = arrays, .end = arrays + sizeof(request->arrays)};
	EngineScanPlan plan = request->plan;
	EngineBindings bindings = request->bindings;

	window_clear(&scan->window);
	if (scan->window.scan)
		engine->scan_destroy(scan->window.scan);
	scan->window.scan = NULL;
	scan->window.width = 1 + plan.noutputs;
	if (plan.program.nnodes == 0)
		return true;
	TRANSFER(&transfer, plan.program.nodes, plan.program.nnodes);
	transfer_bindings(&transfer, &bindings);
	if (transfer.has_overrun)
		return fail(REPLY_BAD_REQUEST, "malformed scan");
	return check_scan(scan, &plan, &bindings) &&
		   engine_ok(engine, engine->scan_create(scan->lane.stream, &plan, &bindings, &scan->window.scan));
}

/* Runs the cached rows from first_block to the end of the last step, and some batches. */
static bool
run_window(Scan *scan, uint32_t first_block, const Streamed *batches, void *output, Reply *reply)
{
	uint32_t first_range = first_block / RANGE_BLOCKS;
	Source *streamed = &scan->window.sources[SOURCE_STREAMED];

	if (!window_reserve(&scan->window, scan->end_block / RANGE_BLOCKS - first_range + 1, scan->nbatches))
		return false;
	for (uint32_t i = first_range; i < scan->table.nranges && i * RANGE_BLOCKS < scan->end_block; i++)
	{
		if (scan->table.ranges[i].answer.state == RANGE_STALE)
			return fail(REPLY_BAD_REQUEST, "a stale range was not verified");
		for (int kind = 0; kind < LAYER_COUNT; kind++)
		{
			Source *cached = &scan->window.sources[kind];
			Piece piece = {.pin = &scan->table.ranges[i].layers[kind].pin};

			if (table_piece(&scan->table, i, kind, first_block, scan->end_block, &piece.rows, reply))
				cached->pieces[cached->npieces++] = piece;
		}
	}
	for (; batches; batches = batches->next)
	{
		streamed->pieces[streamed->npieces++] = (Piece){.rows = batches->rows};
		reply->rows_scanned += batches->rows.end_row;
	}
	return window_fetch(&scan->window, output, reply);
}

bool
scan_open(Scan **result, const Lane *lane, const OpenRequest *request, void *output, Reply *reply)
{
	Scan *scan = *result = allocate(sizeof(Scan));
	uint64_t since = cache_tick();

	if (!scan)
		return false;
	scan->lane = *lane;
	scan->retain = request->retain;
	scan->replayable = reply->replayable = true;
	scan->batches_end = &scan->batches;
	scan->window = (Window){.lane = &scan->lane, .since = since};
	if (!table_open(&scan->table, request, output, reply) || !bind_scan(scan, &request->scan))
		return false;

	scan->table.only_loads = !scan->window.scan;

	/* A refresh is no use of the table, and must not bring it back to a GPU. */
	if (!reply->complete || request->policy == LOAD_CHANGES)
		return true;
	scan->end_block = scan->table.nblocks;
	return run_window(scan, 0, NULL, output, reply);
}

static void
drop_batches(Scan *scan)
{
	const EngineDevice *engine = scan->lane.engine;

	for (Streamed *batch = scan->batches, *next; batch; batch = next)
	{
		next = batch->next;
		for (int i = -1; i < scan->table.row_type.ncolumns; i++)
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
	Streamed *batch = allocate(sizeof(Streamed) + scan->table.row_type.ncolumns * sizeof(EngineColumn *));
	size_t bytes = 0;

	if (!batch)
		return false;
	*scan->batches_end = batch;
	scan->batches_end = &batch->next;
	scan->nbatches++;
	batch->rows.columns = batch->columns;
	batch->rows.end_row = data->row_ids.rows;

	for (int i = -1; i < scan->table.row_type.ncolumns; i++)
	{
		const EngineColumnData *source = i < 0 ? &data->row_ids : &data->columns[i];
		EngineColumn *column;

		if (!engine_ok(engine, engine->column_create(scan->lane.stream, source, ENGINE_IN_WORK, &column)))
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
	for (uint32_t i = 0; i < lesser(scan->table.nranges, scan->end_block / RANGE_BLOCKS); i++)
		for (int kind = 0; kind < LAYER_COUNT; kind++)
			if (layer_is_unstored(&scan->table.ranges[i].layers[kind]))
				layer_drop(&scan->table.ranges[i].layers[kind]);
}

static bool
step(Scan *scan, const void *body, void *output, Reply *reply)
{
	uint32_t first_block = scan->end_block;
	Streamed **added;
	BatchData batch;

	if (!decode_batch(&scan->table.row_type, body, &batch))
		return false;
	if (batch.end_block < first_block || batch.end_block > scan->table.nblocks)
		return fail(REPLY_BAD_REQUEST, "steps are out of order");
	release_past(scan);
	scan->end_block = batch.end_block;
	added = scan->batches_end;
	return (batch.row_ids.rows == 0 || add_batch(scan, &batch, reply)) &&
		   run_window(scan, first_block, *added, output, reply);
}

static bool
replay(Scan *scan, const ScanRequest *request, void *output, Reply *reply)
{
	if (!scan->replayable)
		return fail(REPLY_BAD_REQUEST, "the scan cannot be replayed");
	for (uint32_t i = 0; i < scan->table.nranges && i * RANGE_BLOCKS < scan->end_block; i++)
		scan->table.ranges[i].fresh = (BlockSet){0};
	return bind_scan(scan, request) && run_window(scan, 0, scan->batches, output, reply);
}

/* A program without nodes is there to load, and has each range ready on the device as soon as it can. */
static bool
bring_range(Scan *scan, uint32_t index, Reply *reply)
{
	Leases leases = {0};
	EnginePiece piece = {0};
	bool ok = true;

	for (int kind = 0; ok && kind < LAYER_COUNT; kind++)
	{
		const Layer *layer = &scan->table.ranges[index].layers[kind];

		if (layer->pin.segment && !layer_is_unstored(layer))
			ok = leases_take(&leases, &scan->lane, &layer->pin, scan->window.since, &piece, reply);
	}
	leases_return(&leases, &scan->lane);
	return ok || was_declined();
}

static bool
dispatch(Scan *scan, RequestKind kind, const void *body, void *output, Reply *reply)
{
	switch (kind)
	{
		case REQUEST_STEP:
			return step(scan, body, output, reply);
		case REQUEST_FETCH:
			return window_fetch(&scan->window, output, reply);
		case REQUEST_REPLAY:
			return replay(scan, body, output, reply);
		case REQUEST_COMMIT:
			return table_serve(&scan->table, kind, body, output, reply) &&
				   (scan->window.scan || reply->rows_stored == 0 ||
					bring_range(scan, ((const CommitRequest *) body)->range, reply));
		default:
			return table_serve(&scan->table, kind, body, output, reply);
	}
}

bool
scan_continue(Scan *scan, RequestKind kind, const void *body, void *output, Reply *reply)
{
	bool ok = dispatch(scan, kind, body, output, reply);

	scan->replayable = scan->replayable && reply->rows_unstored == 0;
	reply->replayable = scan->replayable;
	return ok;
}

/* A scan that only loads has no query to keep waiting, and skips what there is no memory for. */
uint32_t
scan_missing_blocks(const Scan *scan)
{
	return scan->table.only_loads ? 0 : table_missing_blocks(&scan->table);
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
	table_close(&scan->table);
	free(scan);
}
