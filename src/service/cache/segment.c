/*
 * segment.c
 *		Builds a segment from the batches that a backend loads.
 *
 * Until the cache publishes it, a segment is pinned by its builder alone, and
 * cache_unpin() frees it in whatever state it is.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "service/cache/segment.h"

/* Text offsets have 32 bits.  Backends stop loading a range well before this. */
#define MAX_TEXT_BYTES ((size_t) 1 << 30)

/* An array that doubles is charged enough for its old and new copy while it moves. */
#define GROWTH 2

/*
 * A range's first batch tells how large it will be, with this much to spare.  Growing later would copy the
 * array under malloc's lock, for which all other loaders would wait.
 */
#define SPARE 1.06
#define MOST_GROWTH 256

#define LEAST_POPULATED_BYTES (16 << 10)

static SegmentColumn *
column_new(EngineType type, bool utf8)
{
	SegmentColumn *column = allocate(sizeof(SegmentColumn));

	if (column)
	{
		column->data.type = type;
		column->data.utf8 = utf8;
		column->pins = 1;
	}
	return column;
}

void
column_free(SegmentColumn *column)
{
	free((void *) column->data.states);
	free((void *) column->data.values);
	free((void *) column->data.text);
	free(column);
}

size_t
column_host_bytes(const SegmentColumn *column)
{
	return sizeof(*column) + engine_data_size(&column->data);
}

size_t
pin_bytes(const Pin *pin)
{
	size_t bytes = engine_data_size(&pin->segment->row_ids->data);

	for (int i = 0; i < pin->ncolumns; i++)
		bytes += engine_data_size(&pin->columns[i]->data);
	return bytes;
}

/* The keys are NULL if the segment is never to be cached. */
bool
segment_begin(Pin *pin, const RowType *row_type, const ColumnKey *keys)
{
	*pin = (Pin){.segment = allocate(sizeof(Segment))};
	if (!pin->segment)
		return false;
	pin->segment->pins = 1;
	pin->segment->row_ids = column_new(ENGINE_INT64, false);
	pin->columns = allocate(row_type->ncolumns * sizeof(SegmentColumn *));
	if (!pin->segment->row_ids || !pin->columns)
		return false;
	for (int i = 0; i < row_type->ncolumns; i++)
	{
		pin->columns[i] = column_new(row_type->types[i], row_type->utf8);
		if (!pin->columns[i])
			return false;
		if (keys)
			pin->columns[i]->key = keys[i];
		pin->ncolumns++;
	}
	return true;
}

/* On failure the array stays as it was. */
static const void *
resize(const void *array, size_t size, bool *ok)
{
	void *resized = realloc((void *) array, max(size, 1));

	if (resized)
		return resized;
	*ok = fail(REPLY_NO_MEMORY, "out of memory");
	return array;
}

static bool
column_reserve(Charge *charge, SegmentColumn *column, size_t rows, size_t text_size, bool states)
{
	EngineColumnData *data = &column->data;
	bool had_states = data->states != NULL;
	size_t bytes = rows * (engine_type_width(data->type) + (had_states || states)) + text_size;
	bool ok = true;

	if (bytes < column->reserved)
		charge_reduce(charge, column->reserved - bytes);
	else if (!charge_add(charge, bytes - column->reserved))
		return false;
	column->reserved = bytes;
	data->values = resize(data->values, rows * engine_type_width(data->type), &ok);
	if (engine_is_string(data->type) || text_size > 0)
		data->text = resize(data->text, text_size, &ok);
	if (had_states || states)
		data->states = resize(data->states, rows, &ok);
	if (data->states && !had_states)
		memset((void *) data->states, ENGINE_PRESENT, data->rows);
	column->row_capacity = rows;
	column->text_capacity = text_size;
	return ok;
}

static bool
is_wide(const EngineColumnData *numerics, size_t row)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): numerics that have text have states */
	return numerics->states[row] == ENGINE_UNDECIDED && ((const uint64_t *) numerics->values)[row] != 0;
}

/* Returns the size of the text that some rows have, and finds where it starts. */
static uint32_t
find_text(const EngineColumnData *source, uint32_t first, uint32_t end, uint32_t *start)
{
	const uint32_t *ends = source->values;
	const uint64_t *words = source->values;
	uint32_t size = 0;

	*start = 0;
	if (engine_is_string(source->type) && first < end)
	{
		*start = first > 0 ? ends[first - 1] : 0;
		return ends[end - 1] - *start;
	}
	for (uint32_t row = first; source->text_size > 0 && row < end; row++)
	{
		if (!is_wide(source, row))
			continue;
		*start = size == 0 ? (uint32_t) words[row] : *start;
		size += words[row] >> 32;
	}
	return size;
}

/* The target's pages are mostly new, and one call maps them in far less time than their faults would. */
static void
copy_to_new_pages(void *target, const void *source, size_t bytes)
{
#ifdef MADV_POPULATE_WRITE
	size_t offset = (uintptr_t) target % sysconf(_SC_PAGESIZE);

	if (bytes >= LEAST_POPULATED_BYTES)
		(void) madvise((char *) target - offset, offset + bytes, MADV_POPULATE_WRITE);
#endif
	memcpy(target, source, bytes);
}

/* Adds the rows from "first" up to "end". */
static bool
column_append(Charge *charge, SegmentColumn *column, const EngineColumnData *source, uint32_t first,
			  uint32_t end, double growth)
{
	uint32_t skipped;
	uint32_t added = find_text(source, first, end, &skipped);
	EngineColumnData *data = &column->data;
	size_t width = engine_type_width(data->type);
	size_t rows = (size_t) data->rows + (end - first);
	size_t text_size = (size_t) data->text_size + added;

	if (first == end)
		return true;
	if (text_size > MAX_TEXT_BYTES)
		return fail(REPLY_BAD_REQUEST, "segment too large");
	if ((rows > column->row_capacity || text_size > column->text_capacity ||
		 (source->states && !data->states)) &&
		!column_reserve(charge, column, (size_t) ((double) rows * growth),
						(size_t) ((double) text_size * growth), source->states != NULL))
		return false;

	copy_to_new_pages((char *) data->values + data->rows * width,
					  (const char *) source->values + first * width, (end - first) * width);
	if (source->states)
		memcpy((uint8_t *) data->states + data->rows, source->states + first, end - first);
	else if (data->states)
		memset((uint8_t *) data->states + data->rows, ENGINE_PRESENT, end - first);
	if (added > 0)
		copy_to_new_pages((uint8_t *) data->text + data->text_size, source->text + skipped, added);
	if (engine_is_string(data->type))
		for (size_t row = data->rows; row < rows; row++)
			((uint32_t *) data->values)[row] += data->text_size - skipped;
	else if (added > 0)
		for (size_t row = data->rows; row < rows; row++)
			((uint64_t *) data->values)[row] += is_wide(data, row) ? (uint64_t) data->text_size - skipped : 0;
	data->rows = rows;
	data->text_size = text_size;
	return true;
}

bool
segment_append(Pin *pin, const BatchData *batch)
{
	double growth = batch->growth == 0 ? GROWTH : min(batch->growth * SPARE, MOST_GROWTH);
	bool ok = column_append(&pin->segment->own, pin->segment->row_ids, &batch->row_ids, 0,
							batch->row_ids.rows, growth);

	for (int i = 0; ok && i < pin->ncolumns; i++)
		ok = column_append(&pin->segment->own, pin->columns[i], &batch->columns[i], 0, batch->row_ids.rows,
						   growth);
	return ok;
}

static bool
column_trim(Charge *charge, SegmentColumn *column)
{
	return column_reserve(charge, column, column->data.rows, column->data.text_size, false);
}

bool
segment_finish(Pin *pin, const CommitRequest *commit)
{
	Segment *segment = pin->segment;
	const uint64_t *row_ids = segment->row_ids->data.values;
	uint32_t rows = segment->row_ids->data.rows;
	uint32_t row = 0;
	bool ok = true;

	segment->range = commit->range;
	segment->spot = commit->spot;
	segment->spot.path[sizeof(segment->spot.path) - 1] = '\0';
	segment->blocks = commit->loaded;
	for (uint32_t i = 0; i < RANGE_BLOCKS; i++)
	{
		uint64_t block = (uint64_t) segment->range * RANGE_BLOCKS + i;

		segment->first_rows[i] = row;
		if (!block_set_has(&segment->blocks, i))
			continue;
		segment->page_lsns[i] = commit->page_lsns[i];
		while (row < rows && row_ids[row] >> ENGINE_LINE_BITS == block)
			row++;
	}
	segment->first_rows[RANGE_BLOCKS] = row;
	if (row != rows)
		return fail(REPLY_BAD_REQUEST, "rows outside the loaded blocks");

	for (int i = 0; ok && i < pin->ncolumns; i++)
	{
		ColumnLabel *label = &pin->columns[i]->label;

		*label = commit->labels[i];
		label->text[sizeof(label->text) - 1] = '\0';
		ok = column_trim(&segment->own, pin->columns[i]);
	}
	return ok && column_trim(&segment->own, segment->row_ids);
}

static const Layer *
layer_serving(const Layer *layers, int nlayers, uint32_t block)
{
	for (int i = 0; i < nlayers; i++)
		if (block_set_has(&layers[i].served, block))
			return &layers[i];
	return NULL;
}

/* Fills and finishes an empty segment with the blocks that some finished ones serve. */
bool
segment_merge(Pin *pin, const CommitRequest *commit, const Layer *layers, int nlayers)
{
	CommitRequest all = *commit;
	bool ok = true;

	for (uint32_t block = 0; ok && block < RANGE_BLOCKS; block++)
	{
		const Layer *layer = layer_serving(layers, nlayers, block);
		const Pin *source;
		const uint32_t *rows;

		if (!layer)
			continue;
		source = &layer->pin;
		rows = &source->segment->first_rows[block];
		block_set_add(&all.loaded, block);
		all.page_lsns[block] = source->segment->page_lsns[block];
		ok = column_append(&pin->segment->own, pin->segment->row_ids, &source->segment->row_ids->data,
						   rows[0], rows[1], GROWTH);
		for (int i = 0; ok && i < pin->ncolumns; i++)
			ok = column_append(&pin->segment->own, pin->columns[i], &source->columns[i]->data, rows[0],
							   rows[1], GROWTH);
	}
	return ok && segment_finish(pin, &all);
}

/* The rows of those of some blocks that lie from "first" up to "end". */
uint64_t
segment_rows(const Segment *segment, const BlockSet *blocks, uint32_t first, uint32_t end)
{
	BlockSet others = block_set_without(segment->blocks, blocks);
	uint64_t rows = segment->first_rows[end] - segment->first_rows[first];

	for (uint32_t i = 0; i < RANGE_WORDS; i++)
	{
		for (uint64_t word = others.words[i]; word != 0; word &= word - 1)
		{
			uint32_t block = i * 64 + __builtin_ctzll(word);

			if (block >= first && block < end)
				rows -= segment->first_rows[block + 1] - segment->first_rows[block];
		}
	}
	return rows;
}
