/*
 * load.c
 *		Loads a table into the cache outside any plan, from OPEN to CLOSE.
 *
 * Each range is brought to the device as soon as it is stored.  No query depends on a load, so it
 * leaves out what there is no memory for.
 */
#include <stdlib.h>

#include "service/cache/leases.h"
#include "service/cache/table.h"
#include "service/session/input.h"
#include "service/session/load.h"

struct Load
{
	DeviceStream stream;
	uint64_t since; /* the cache's tick when it began */
	Table table;
};

static bool
bring_range(Load *load, uint32_t index, Reply *reply)
{
	Leases leases = {0};
	EnginePiece piece = {0};
	bool ok = true;

	for (int kind = 0; ok && kind < LAYER_COUNT; kind++)
	{
		const Layer *layer = &load->table.ranges[index].layers[kind];

		if (layer->pin.segment && !layer_is_unstored(layer))
			ok = leases_take(&leases, &load->stream, &layer->pin, load->since, &piece, reply);
	}
	leases_return(&leases, &load->stream);
	return ok || was_declined();
}

/* Also counts the rows. */
static bool
bring_table(Load *load, Reply *reply)
{
	for (uint32_t i = 0; i < load->table.nranges; i++)
	{
		EnginePiece piece;
		uint32_t fresh_rows;

		if (load->table.ranges[i].answer.state == RANGE_STALE)
			return fail(REPLY_BAD_REQUEST, "a stale range was not verified");
		for (int kind = 0; kind < LAYER_COUNT; kind++)
			if (table_piece(&load->table, i, kind, 0, UINT32_MAX, &piece, &fresh_rows))
				count_piece(&piece, fresh_rows, reply);
		if (!bring_range(load, i, reply))
			return false;
	}
	return true;
}

/* Reads a cached table as a query would, and so leaves a reading that the first one can take over. */
static void
park_reading(const Load *load, const OpenRequest *request, RangeLists *lists)
{
	EngineInput schema = {.column_types = (uint8_t *) request->types, .ncolumns = request->ncolumns};
	Input input = {0};
	Reply reply = {0};
	bool more;

	input_begin(&input, &load->stream, &schema, request->utf8, load->since);
	if (input_serve(&input, REQUEST_OPEN, request, lists, &reply) && reply.complete &&
		input_gather(&input, &more, &reply) && !more)
		(void) load->stream.engine->description_create(
			&schema, &(EngineSupply){.pieces = input.group.pieces,
									 .npieces = input.group.npieces,
									 .description = &input.group.description});
	input_end(&input);
}

bool
load_open(Load **result, const DeviceStream *stream, const OpenRequest *request, RangeLists *lists,
		  Reply *reply)
{
	Load *load = *result = allocate(sizeof(Load));

	if (!load)
		return false;
	*load = (Load){.stream = *stream, .since = cache_tick(), .table.only_loads = true};
	load->stream.only_loads = true;
	if (!table_begin(&load->table, request) || !table_open(&load->table, lists, reply))
		return false;

	/* A refresh is no use of the table, and must not bring it back to a GPU. */
	if (!reply->complete || load->table.policy == LOAD_CHANGES)
		return true;
	if (!bring_table(load, reply))
		return false;

	/* The background loads the very columns that queries read together. */
	if (load->table.policy == LOAD_ALL)
		park_reading(load, request, lists);
	return true;
}

bool
load_continue(Load *load, RequestKind kind, const void *body, RangeLists *lists, Reply *reply)
{
	if (kind == REQUEST_STEP)
		return bring_table(load, reply);
	if (!table_serve(&load->table, kind, body, lists, reply))
		return false;
	return kind != REQUEST_COMMIT || reply->rows_stored == 0 ||
		   bring_range(load, ((const CommitRequest *) body)->range, reply);
}

void
load_close(Load *load)
{
	if (!load)
		return;
	table_close(&load->table);
	free(load);
}
