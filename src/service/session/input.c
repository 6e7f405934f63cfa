/*
 * input.c
 *		Collects the pieces of one input of a device plan.
 *
 * A piece is a cached segment, or batches of streamed rows.  Unless the input is ordered
 * (heap_order.c), the cached ones come first.  A device derives what it keeps from the bases
 * alone, and takes a patch as it does streamed rows.
 */
#include <stdlib.h>
#include <string.h>

#include "service/session/input.h"

#define PIECE_ROWS (1U << ENGINE_PIECE_BITS)

/* The most of a group that is not in the cache.  A wave has more, as each one leaves a piece behind. */
#define GROUP_OWN_BYTES ((size_t) 64 << 20)
#define WAVE_OWN_BYTES ((size_t) 1 << 30)

/* Streamed rows wait in host memory until they take this much. */
#define TAIL_BYTES ((size_t) 16 << 20)

void
input_begin(Input *input, const DeviceStream *stream, const EngineInput *schema, bool utf8, uint64_t since)
{
	input->stream = stream;
	input->since = since;
	input->row_type = (RowType){schema->column_types, schema->ncolumns, utf8};
}

static bool
insert_piece(Input *input, uint32_t index, const EnginePiece *piece)
{
	if (input->group.npieces == ENGINE_MAX_PIECES || piece->end_row > PIECE_ROWS)
		return fail(REPLY_DECLINED, "an input is too large");
	if (!grow((void **) &input->group.pieces, &input->group.capacity, input->group.npieces + 1,
			  sizeof(EnginePiece)))
		return false;
	memmove(&input->group.pieces[index + 1], &input->group.pieces[index],
			(input->group.npieces++ - index) * sizeof(EnginePiece));
	input->group.pieces[index] = *piece;
	return true;
}

/* Copies rows that the cache does not have to the device's working memory. */
static bool
add_own_rows(Input *input, const BatchData *rows, Reply *reply)
{
	EnginePiece piece = {.end_row = rows->row_ids.rows, .table = max(input->ntables, 1) - 1};

	reply->rows_scanned += piece.end_row;
	if (input->ntables > 0)
		input->tables[piece.table].rows_read += piece.end_row;
	return piece.end_row == 0 ||
		   (leases_copy(&input->group.leases, input->stream, rows, input->row_type.ncolumns, false, &piece,
						&reply->bytes_to_device) &&
			insert_piece(input, input->group.npieces, &piece));
}

/* Copies a segment's rows to the device's working memory, and unpins the segment. */
static bool
add_own_piece(Input *input, Pin *pin, Reply *reply)
{
	BatchData rows;
	bool ok;

	if (!pin->segment)
		return true;
	rows.row_ids = pin->segment->row_ids->data;
	for (int i = 0; i < pin->ncolumns; i++)
		rows.columns[i] = pin->columns[i]->data;
	ok = add_own_rows(input, &rows, reply);
	cache_unpin(pin);
	return ok;
}

/* Such a batch goes to the device straight from its pinned slot. */
static bool
is_own_piece(const Input *input, const BatchData *batch)
{
	size_t bytes = engine_data_size(&batch->row_ids);

	for (int i = 0; i < input->row_type.ncolumns; i++)
		bytes += engine_data_size(&batch->columns[i]);
	return bytes >= SLOT_SIZE / 2 && input->group.npieces < ENGINE_MAX_PIECES / 4;
}

static bool
tail_is_full(const Pin *tail, uint32_t more_rows)
{
	return pin_bytes(tail) >= charge_portion(TAIL_BYTES) ||
		   tail->segment->row_ids->data.rows + more_rows > PIECE_ROWS;
}

static bool
add_batch(Input *input, const void *body, Reply *reply)
{
	BatchData batch;

	if (!decode_batch(&input->row_type, body, &batch))
		return false;
	if (input->is_ordered)
		return input->ntables > 0 ? heap_order_add(&input->order, input->stream, input->tables, &batch, reply)
								  : fail(REPLY_BAD_REQUEST, "no table is open");
	if (is_own_piece(input, &batch))
		return add_own_piece(input, &input->tail, reply) && add_own_rows(input, &batch, reply);
	if (input->tail.segment && tail_is_full(&input->tail, batch.row_ids.rows) &&
		!add_own_piece(input, &input->tail, reply))
		return false;
	return (input->tail.segment || segment_begin(&input->tail, &input->row_type, NULL)) &&
		   segment_append(&input->tail, &batch);
}

/* This comes before any helper loads the table. */
static void
note_searched_columns(const EngineProgram *search, const Table *table)
{
	for (const EngineNode *node = search->nodes; node < search->nodes + search->nnodes; node++)
	{
		for (int i = 0; engine_op_is(node->op, ENGINE_MEASURE) && i < 2; i++)
		{
			const EngineNode *string = &search->nodes[node->args[i ? ENGINE_ARG_TARGET : ENGINE_ARG_SOURCE]];

			if (string->op == ENGINE_OP_COLUMN)
				cache_note_search(table->hashes[search->columns[string->args[0]].column]);
		}
	}
}

/* Has the input's only table take over a parked reading. */
static bool
take_parked(Input *input, const RangeLists *lists)
{
	Reading reading = {.device = input->stream->kind, .table = input->tables[0]};

	input->generation = readings_generation();
	if (input->ntables > 1 || input->group.pieces || !reading_take(&reading, lists->seen))
		return false;
	input->parked = reading;
	input->tables[0] = reading.table;
	input->group = reading.group;
	input->group.ncached = input->is_ordered ? 0 : input->group.npieces;
	return true;
}

static void
forget_description(Input *input)
{
	input->stream->engine->description_destroy(input->group.description);
	input->group.description = NULL;
}

static void
empty_group(Input *input)
{
	leases_return(&input->group.leases, input->stream);
	input->group.npieces = input->group.ncached = 0;
	forget_description(input);
}

/* More is to come than one table from the cache.  A reading that was parked becomes like any other. */
static void
expect_more(Input *input)
{
	for (uint32_t i = 0; input->is_parked_given && i < input->tables->nranges; i++)
		input->tables->ranges[i].given[LAYER_BASE] = true;
	if (input->parked.seen && !input->is_parked_given)
		empty_group(input);
	forget_description(input);
	free(input->parked.seen);
	input->parked = (Reading){0};
	input->is_all_cached = input->is_parked_given = false;
}

static bool
open_table(Input *input, const OpenRequest *request, RangeLists *lists, Reply *reply)
{
	const RowType *expected = &input->row_type;
	BatchData no_rows;
	Table *table;

	if (input->ntables == (input->is_ordered ? 1 : ENGINE_MAX_TABLES) ||
		request->ncolumns != expected->ncolumns || (request->utf8 != 0) != expected->utf8 ||
		memcmp(request->types, expected->types, expected->ncolumns) != 0)
		return fail(REPLY_BAD_REQUEST, "the table is not the plan's input");
	if (!add_own_piece(input, &input->tail, reply) ||
		!grow((void **) &input->tables, &input->tables_capacity, input->ntables + 1, sizeof(Table)))
		return false;
	table = memset(&input->tables[input->ntables++], 0, sizeof(Table));
	if (!table_begin(table, request))
		return false;
	if (input->search && table->nranges > 0)
		note_searched_columns(input->search, table);
	reply->complete = take_parked(input, lists);
	if (!reply->complete && !table_open(table, lists, reply))
		return false;
	input->is_all_cached =
		reply->complete && input->ntables == 1 && input->group.npieces == input->parked.group.npieces;
	if (!input->is_ordered || !reply->complete || input->parked.seen)
		return true;
	no_rows.end_block = table->nblocks;
	no_rows.row_ids = (EngineColumnData){0};
	return heap_order_add(&input->order, input->stream, table, &no_rows, reply);
}

static bool
commit_range(Input *input, Table *table, const CommitRequest *request, Reply *reply)
{
	uint32_t index = request->range;
	Range *range;

	if (!table_serve(table, REQUEST_COMMIT, request, NULL, reply))
		return false;
	range = &table->ranges[index];
	if (input->is_ordered)
		heap_order_note_range(&input->order, range);
	for (int i = 0; !input->is_ordered && i < LAYER_COUNT; i++)
		if (layer_is_unstored(&range->layers[i]) && !add_own_piece(input, &range->layers[i].pin, reply))
			return false;
	return true;
}

/* Takes the requests that come before an answer. */
bool
input_serve(Input *input, RequestKind kind, const void *body, RangeLists *lists, Reply *reply)
{
	Table *table = input->ntables > 0 ? &input->tables[input->ntables - 1] : NULL;
	bool ok;

	expect_more(input);
	if (kind == REQUEST_OPEN)
		return open_table(input, body, lists, reply);
	if (kind != REQUEST_STEP && !table)
		return fail(REPLY_BAD_REQUEST, "no table is open");
	ok = kind == REQUEST_STEP	  ? add_batch(input, body, reply)
		 : kind == REQUEST_COMMIT ? commit_range(input, table, body, reply)
								  : table_serve(table, kind, body, lists, reply);
	reply->is_full = input->is_ordered ? heap_order_is_full(&input->order) : input_is_full(input);
	return ok;
}

/*
 * Pieces that are not all cached are known to be out of order, so a patch counts as cached where
 * no base does.
 */
static bool
add_cached_piece(Input *input, uint32_t table, uint32_t index, LayerKind kind, Reply *reply)
{
	Range *range = &input->tables[table].ranges[index];
	const Pin *pin = &range->layers[kind].pin;
	uint32_t fresh_rows;
	EnginePiece piece;

	range->given[kind] = true;
	if (!table_piece(&input->tables[table], index, kind, 0, UINT32_MAX, &piece, &fresh_rows))
		return true;
	count_piece(&piece, fresh_rows, reply);
	input->tables[table].rows_read += live_rows(&piece);
	piece.table = table;
	if (!leases_take(&input->group.leases, input->stream, pin, input->since, &piece, reply))
		return false;
	if (kind == LAYER_PATCH && input->group.ncached > 0)
		return insert_piece(input, input->group.npieces, &piece);
	if (!grow((void **) &input->group.pins, &input->group.pins_capacity, input->group.ncached + 1,
			  sizeof(Pin *)) ||
		!insert_piece(input, input->group.ncached, &piece))
		return false;
	input->group.pins[input->group.ncached++] = pin;
	return true;
}

/* A group that can end should then do so. */
bool
input_is_full(const Input *input)
{
	bool is_wave = input->wanted != ENGINE_PIECES_AT_HAND;

	return input->wanted != ENGINE_ALL_PIECES &&
		   (input->group.leases.own_bytes >= charge_portion(is_wave ? WAVE_OWN_BYTES : GROUP_OWN_BYTES) ||
			input->group.npieces + (input->tail.segment != NULL) >=
				(is_wave ? input->wanted : ENGINE_WAVE_PIECES));
}

static bool
gather_layer(Input *input, LayerKind kind, bool *more, Reply *reply)
{
	for (uint32_t table = 0; table < input->ntables; table++)
	{
		for (uint32_t i = 0; i < input->tables[table].nranges && !*more; i++)
		{
			const Range *range = &input->tables[table].ranges[i];

			if (range->answer.state == RANGE_STALE)
				return fail(REPLY_BAD_REQUEST, "a stale range was not verified");
			if (range->answer.state != RANGE_READY || range->given[kind] || !range->layers[kind].pin.segment)
				continue;
			*more = input_is_full(input);
			if (!*more && !add_cached_piece(input, table, i, kind, reply))
				return false;
		}
	}
	return true;
}

/* Pieces that interleave are supplied together. */
static bool
gather_in_order(Input *input, bool *more, Reply *reply)
{
	HeapOrder *order = &input->order;

	for (; order->next < order->npieces; order->next++)
	{
		const QueuedPiece *queued = &order->pieces[order->next];
		EnginePiece piece = queued->rows;

		*more = !piece.interleaves && input_is_full(input);
		if (*more)
			break;
		if ((queued->pin &&
			 !leases_take(&input->group.leases, input->stream, queued->pin, input->since, &piece, reply)) ||
			!insert_piece(input, input->group.npieces, &piece))
			return false;
		reply->rows_scanned += live_rows(&piece);
		*(queued->pin ? &reply->rows_cached : &reply->rows_kept) += live_rows(&piece) - queued->fresh_rows;
		input->tables->rows_read += live_rows(&piece);
	}
	return true;
}

/* Adds what has arrived to the group.  Sets *more if some of it did not fit. */
bool
input_gather(Input *input, bool *more, Reply *reply)
{
	*more = false;
	if (input->parked.seen)
	{
		uint64_t rows = input->is_parked_given ? 0 : input->parked.rows;

		reply->rows_scanned += rows;
		reply->rows_cached += rows;
		input->tables->rows_read += rows;
		input->is_parked_given = true;
		return true;
	}
	if (input->is_ordered)
		return gather_in_order(input, more, reply);
	return gather_layer(input, LAYER_BASE, more, reply) && gather_layer(input, LAYER_PATCH, more, reply) &&
		   add_own_piece(input, &input->tail, reply);
}

void
input_drop_group(Input *input)
{
	if (input->parked.seen && !input->is_parked_given)
		return;
	if (input->parked.seen)
		expect_more(input);
	empty_group(input);
	if (input->is_ordered && input->ntables > 0)
		heap_order_release(&input->order, input->stream, input->tables);
}

/* Makes a kept input that of another plan, to which it supplies its rows from the first. */
bool
input_rewind(Input *input, const EngineInput *schema)
{
	RowType *row_type = &input->row_type;

	if (!input->is_ordered || input->ntables == 0 || schema->ncolumns != row_type->ncolumns ||
		memcmp(schema->column_types, row_type->types, schema->ncolumns) != 0)
		return fail(REPLY_BAD_REQUEST, "the kept input is not the plan's");
	row_type->types = schema->column_types;
	input->counters = (InputCounters){0};
	input->tables->rows_read = 0;
	input->is_parked_given = false;
	return heap_order_rewind(&input->order);
}

static void
park(Input *input)
{
	Reading reading = input->parked;

	reading.device = input->stream->kind;
	reading.table = input->tables[0];
	reading.group = input->group;
	if (!reading.seen && !reading_make(&reading))
	{
		input->group = reading.group;
		return;
	}
	reading_park(&reading, input->generation);
	input->ntables = 0;
	input->group = (PieceGroup){0};
	input->parked = (Reading){0};
}

void
input_end(Input *input)
{
	if (input->is_all_cached)
		park(input);
	input_drop_group(input);
	heap_order_end(&input->order, input->stream);
	cache_unpin(&input->tail);
	for (uint32_t i = 0; i < input->ntables; i++)
		table_close(&input->tables[i]);
	free(input->tables);
	free(input->group.pins);
	free(input->group.pieces);
}
