/*
 * pack.c
 *		Packs rows into a batch of columns.
 *
 * Columns grow in arrays of their own, since their sizes are known only when the
 * batch is full, and are then copied into the slot one after another.
 */
#include "postgres.h"

#include <endian.h>

#include "access/detoast.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "cache/attempt.h"
#include "cache/compute.h"
#include "cache/deform.h"
#include "cache/pack.h"
#include "expr/columns.h"
#include "expr/functions.h"
#include "expr/values.h"

/* What the header and the padding of the arrays leave of a slot. */
#define BATCH_SPACE                                                                                          \
	(SLOT_SIZE - sizeof(Batch) - (sizeof(BatchColumn) + (size_t) 8 * 3) * (ENGINE_MAX_COLUMNS + 1))

StaticAssertDecl((size_t) ENGINE_MAX_COLUMNS *(ENGINE_SHORT_STRING_BYTES + 2 * sizeof(uint64)) +
						 ENGINE_MAX_STRING_BYTES <
					 BATCH_SPACE,
				 "a batch must hold the widest row");

/* Neither pglz nor lz4 shrinks a value more than this. */
#define BEST_COMPRESSION 256

typedef struct PackedColumn
{
	EngineType type;
	const DeviceType *sql_type;
	AttrNumber attribute;
	bool is_padded;				/* a char(n), whose trailing spaces are left out */
	ComputedColumn *expression; /* if it is not a plain attribute */

	uint8 *states;
	bool has_absent;
	void *values;
	char *text;
	uint32 text_size;
	uint32 finished_text_size; /* without the row at hand */
	uint32 text_capacity;
} PackedColumn;

struct BatchBuilder
{
	TupleDesc row_type;
	ExprContext *context;
	TupleTableSlot *slot;
	PageDeformer deformer; /* of the columns that are attributes */
	bool has_expressions;
	bool is_streaming;		   /* the rows serve one query */
	List *expression_inputs;   /* their Vars, each as often as it is used */
	List *raising;			   /* the ComputedColumns that may raise an error */
	ComputedColumn *computing; /* the one that is being evaluated */
	Watchdog watchdog;
	HeapTupleData tuple;

	size_t row_bytes;	   /* without the text */
	size_t most_row_bytes; /* with the longest short strings and wide numerics */
	size_t space;		   /* for rows like that */
	size_t long_bytes;	   /* of the row at hand, in the other strings */
	size_t bytes;
	uint32 rows;
	MemoryContext arrays;
	uint64 *row_ids; /* NULL while there are no arrays */
	int ncolumns;
	PackedColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

/* The attribute that a column is, but for its padding, or NULL. */
static const Var *
attribute_of(const Expr *column)
{
	if (IsA(column, FuncExpr) && ((const FuncExpr *) column)->funcid == F_TEXT_BPCHAR)
		column = linitial(((const FuncExpr *) column)->args);
	return IsA(column, Var) ? (const Var *) column : NULL;
}

BatchBuilder *
builder_create(TupleDesc row_type, const Program *program, EState *estate, bool is_table)
{
	BatchBuilder *builder =
		palloc0(offsetof(BatchBuilder, columns) + program->code.ncolumns * sizeof(PackedColumn));
	Bitmapset *attributes = NULL;

	builder->row_type = row_type;
	builder->context = CreateExprContext(estate);
	builder->ncolumns = program->code.ncolumns;
	builder->row_bytes = sizeof(uint64);
	for (int i = 0; i < builder->ncolumns; i++)
		builder->row_bytes += 1 + engine_type_width(program->column_types[i]);
	builder->most_row_bytes = builder->row_bytes;
	builder->space = BATCH_SPACE;
	builder->arrays = AllocSetContextCreate(CurrentMemoryContext, "gpuext batch", ALLOCSET_SMALL_SIZES);

	for (int i = 0; i < builder->ncolumns; i++)
	{
		PackedColumn *column = &builder->columns[i];
		const Var *attribute = attribute_of(program->columns[i]);

		column->type = program->column_types[i];
		column->sql_type = device_type(exprType((Node *) program->columns[i]));
		if (engine_is_string(column->type))
		{
			builder->most_row_bytes += ENGINE_SHORT_STRING_BYTES;
			builder->space = BATCH_SPACE - ENGINE_MAX_STRING_BYTES;
		}
		else if (column->type == ENGINE_NUMERIC)
			builder->most_row_bytes += ENGINE_MAX_WIDE_BYTES;
		if (attribute)
		{
			column->attribute = attribute->varattno;
			column->is_padded = !IsA(program->columns[i], Var);
			attributes = bms_add_member(attributes, attribute->varattno);
		}
		else
		{
			column->expression =
				computed_create(program->columns[i], builder->context, is_table ? &builder->watchdog : NULL,
								bms_is_member(i, program->tested_only));
			if (column->expression->state_context)
				builder->raising = lappend(builder->raising, column->expression);
			builder->expression_inputs =
				list_concat(builder->expression_inputs, pull_var_clause((Node *) program->columns[i], 0));
		}
		builder->has_expressions |= column->expression != NULL;
	}
	builder->deformer = deformer_create(row_type, attributes);
	builder->slot = ExecInitExtraTupleSlot(estate, row_type, &TTSOpsHeapTuple);
	builder->context->ecxt_scantuple = builder->slot;
	return builder;
}

void
builder_set_streaming(BatchBuilder *builder, bool is_streaming)
{
	builder->is_streaming = is_streaming;
}

static void
make_arrays(BatchBuilder *builder)
{
	size_t capacity = BATCH_SPACE / builder->row_bytes;

	for (PackedColumn *column = builder->columns; column < builder->columns + builder->ncolumns; column++)
	{
		column->states = MemoryContextAlloc(builder->arrays, capacity);
		column->values = MemoryContextAlloc(builder->arrays, capacity * engine_type_width(column->type));
		column->text_capacity = engine_is_string(column->type) ? BATCH_SPACE / builder->ncolumns : 0;
		column->text = MemoryContextAlloc(builder->arrays, column->text_capacity);
	}
	builder->row_ids = MemoryContextAlloc(builder->arrays, capacity * sizeof(uint64));
}

static void
empty(BatchBuilder *builder)
{
	for (PackedColumn *column = builder->columns; column < builder->columns + builder->ncolumns; column++)
	{
		column->has_absent = false;
		column->text_size = 0;
	}
	builder->rows = 0;
	builder->bytes = 0;
}

/* Drops the rows, and frees the arrays until the builder is used again. */
void
builder_release(BatchBuilder *builder)
{
	empty(builder);
	MemoryContextReset(builder->arrays);
	builder->row_ids = NULL;
}

static inline void
reserve_text(PackedColumn *column, uint32 size)
{
	if (unlikely(column->text_size + size > column->text_capacity))
	{
		column->text_capacity = 2 * (column->text_size + size);
		column->text = repalloc(column->text, column->text_capacity);
	}
}

static inline void
append_text(BatchBuilder *builder, PackedColumn *column, const void *bytes, uint32 size)
{
	reserve_text(column, size);
	memcpy(column->text + column->text_size, bytes, size);
	column->text_size += size;
	builder->bytes += size;
}

static pg_noinline EngineState
store_wide(BatchBuilder *builder, PackedColumn *column, uint32 row, Datum value)
{
	uint8 bytes[ENGINE_MAX_WIDE_BYTES];
	uint32 size = numeric_bytes(value, bytes);

	((uint64 *) column->values)[row] = (uint64) size << 32 | column->text_size;
	append_text(builder, column, bytes, size);
	return ENGINE_UNDECIDED;
}

static inline EngineState
store_text(BatchBuilder *builder, PackedColumn *column, Datum value)
{
	const char *bytes;
	uint32 size;
	uint64 stand_in;
	bool fits = column->is_padded ? unpadded_bytes(&value, &bytes, &size)
								  : string_bytes(column->sql_type, value, &bytes, &size);

	if (unlikely(!fits || size > ENGINE_SHORT_STRING_BYTES))
	{
		CHECK_FOR_INTERRUPTS();
		if (fits && builder->long_bytes + size <= ENGINE_MAX_STRING_BYTES)
			builder->long_bytes += size;
		else
		{
			stand_in = htole64(fits ? engine_hash_bytes((const uint8 *) bytes, size) : string_digest(value));
			bytes = (const char *) &stand_in;
			size = sizeof(stand_in);
			fits = false;
		}
	}
	append_text(builder, column, bytes, size);
	return fits ? ENGINE_PRESENT : ENGINE_UNDECIDED;
}

static pg_attribute_always_inline EngineState
store_as(BatchBuilder *builder, PackedColumn *column, EngineType type, uint32 row, Datum value, bool isnull)
{
	EngineState state = isnull ? ENGINE_NULL : ENGINE_PRESENT;

	if (isnull)
		value = 0;
	switch (type)
	{
		case ENGINE_NUMERIC:
			((int64 *) column->values)[row] = 0;
			if (!isnull && !numeric_word(value, (int64 *) column->values + row))
				state = store_wide(builder, column, row, value);
			break;
		case ENGINE_TEXT:
		case ENGINE_BYTES:
			if (!isnull)
				state = store_text(builder, column, value);
			((uint32 *) column->values)[row] = column->text_size;
			break;
		case ENGINE_BOOL:
			((uint8 *) column->values)[row] = DatumGetBool(value);
			break;
		case ENGINE_INT16:
			((int16 *) column->values)[row] = DatumGetInt16(value);
			break;
		case ENGINE_INT32:
		case ENGINE_FLOAT32:
			((int32 *) column->values)[row] = DatumGetInt32(value);
			break;
		case ENGINE_INT64:
		case ENGINE_FLOAT64:
			((int64 *) column->values)[row] = DatumGetInt64(value);
			break;
	}
	column->states[row] = state;
	column->has_absent |= state != ENGINE_PRESENT;
	return state;
}

static pg_attribute_always_inline EngineState
store_value(BatchBuilder *builder, PackedColumn *column, uint32 row, Datum value, bool isnull)
{
	return store_as(builder, column, column->type, row, value, isnull);
}

static EngineState
store_undecided(BatchBuilder *builder, PackedColumn *column)
{
	store_value(builder, column, builder->rows, 0, true);
	column->states[builder->rows] = ENGINE_UNDECIDED;
	return ENGINE_UNDECIDED;
}

static EngineState
store_expression(BatchBuilder *builder, PackedColumn *column)
{
	NullableDatum result;
	bool is_decided;

	builder->computing = column->expression;
	is_decided = computed_value(column->expression, builder->is_streaming, &result);
	builder->computing = NULL;
	return is_decided ? store_value(builder, column, builder->rows, result.value, result.isnull)
					  : store_undecided(builder, column);
}

static inline void
add_row(BatchBuilder *builder, const HeapReader *reader, OffsetNumber line)
{
	ListCell *cell;

	for (int i = 0; builder->raising != NIL && i < builder->ncolumns; i++)
		builder->columns[i].finished_text_size = builder->columns[i].text_size;
	builder->long_bytes = 0;
	heap_reader_tuple(reader, line, &builder->tuple);
	slot_getsomeattrs(ExecStoreHeapTuple(&builder->tuple, builder->slot, false), builder->deformer.last);

	for (PackedColumn *column = builder->columns; column < builder->columns + builder->ncolumns; column++)
	{
		bool isnull;
		Datum value;

		if (column->expression)
		{
			store_expression(builder, column);
			continue;
		}
		value = slot_getattr(builder->slot, column->attribute, &isnull);
		store_value(builder, column, builder->rows, value, isnull);
	}
	builder->row_ids[builder->rows++] = MakeRowId(reader->block, line);
	builder->bytes += builder->row_bytes;

	foreach(cell, builder->raising)
		((ComputedColumn *) lfirst(cell))->has_failed = false;

	/* A huge value may have been detoasted. */
	if (builder->has_expressions || builder->long_bytes > 0 || HeapTupleHasExternal(&builder->tuple))
		ResetExprContext(builder->context);
}

static void
note_nulls(PackedColumn *column, uint32 first, const uint16 *offsets, int count)
{
	uint8 *states = column->states + first;
	bool has_nulls = false;

	for (int i = 0; i < count; i++)
	{
		states[i] = offsets[i] == 0 ? ENGINE_NULL : ENGINE_PRESENT;
		has_nulls |= offsets[i] == 0;
	}
	column->has_absent |= has_nulls;
}

/* False if they must be added one at a time. */
static bool
add_strings(BatchBuilder *builder, PackedColumn *column, const char *page, const uint16 *offsets, int count)
{
	uint32 *ends = (uint32 *) column->values + builder->rows;

	reserve_text(column, BLCKSZ + STRING_STRIDE);
	if (!copy_strings(column->sql_type, column->is_padded, page, offsets, count, column->text,
					  column->text_size, ends))
		return false;
	note_nulls(column, builder->rows, offsets, count);
	builder->bytes += ends[count - 1] - column->text_size;
	column->text_size = ends[count - 1];
	return true;
}

/* The type is a constant, so each has a loop of its own. */
static pg_attribute_always_inline void
add_values(BatchBuilder *builder, PackedColumn *column, EngineType type, const char *page, int count)
{
	const uint16 *offsets = *builder->deformer.offsets[column->attribute];
	bool is_by_value = !engine_is_string(type) && type != ENGINE_NUMERIC;
	uint32 first = builder->rows;

	if (count == 0 || (engine_is_string(type) && add_strings(builder, column, page, offsets, count)))
		return;
	for (int i = 0; i < count; i++)
		store_as(builder, column, type, first + i,
				 fetch_att(page + offsets[i], is_by_value, (int) engine_type_width(type)), offsets[i] == 0);
}

static void
add_column(BatchBuilder *builder, PackedColumn *column, const char *page, int count)
{
	switch (column->type)
	{
#define ADD_VALUES(name, ...)                                                                                \
	case ENGINE_##name:                                                                                      \
		add_values(builder, column, ENGINE_##name, page, count);                                             \
		break;
		ENGINE_TYPES(ADD_VALUES)
#undef ADD_VALUES
	}
}

/* Adds up to so many lines a column at a time, as far as deform_lines() gets.  Returns their number. */
static int
add_plain_rows(BatchBuilder *builder, const HeapReader *reader, const OffsetNumber *lines, int most)
{
	int count = deform_lines(&builder->deformer, reader->page, lines, most);

	/* Their strings together are shorter than the page. */
	builder->long_bytes = 0;
	for (int i = 0; i < count; i++)
		builder->row_ids[builder->rows + i] = MakeRowId(reader->block, lines[i]);
	for (PackedColumn *column = builder->columns; column < builder->columns + builder->ncolumns; column++)
		add_column(builder, column, (const char *) reader->page, count);
	builder->rows += count;
	builder->bytes += count * builder->row_bytes;
	return count;
}

bool
builder_has_room(const BatchBuilder *builder, uint32 max_rows)
{
	return builder->rows < max_rows && builder->bytes + builder->most_row_bytes <= builder->space;
}

/* Adds another node's row, for which there must be room.  False if a device may not give back one of its
 * values. */
bool
builder_add_slot(BatchBuilder *builder, TupleTableSlot *slot, uint64 row_id)
{
	MemoryContext caller = MemoryContextSwitchTo(builder->context->ecxt_per_tuple_memory);
	bool decided = true;

	if (!builder->row_ids)
		make_arrays(builder);
	builder->long_bytes = 0;
	builder->context->ecxt_scantuple = slot;
	for (PackedColumn *column = builder->columns; column < builder->columns + builder->ncolumns; column++)
	{
		bool isnull;
		Datum value;

		if (column->expression)
		{
			decided &= store_expression(builder, column) != ENGINE_UNDECIDED;
			continue;
		}
		value = slot_getattr(slot, column->attribute, &isnull);
		decided &= store_value(builder, column, builder->rows, value, isnull) != ENGINE_UNDECIDED;
	}
	builder->row_ids[builder->rows++] = row_id;
	builder->bytes += builder->row_bytes;
	MemoryContextSwitchTo(caller);
	ResetExprContext(builder->context);
	return decided && builder->long_bytes == 0;
}

/*
 * For rows of one attribute: adds an array's elements while there is room, all with one id.  It stops after
 * one that a device may not give back, and returns that.  It adds none if a column is an expression.
 */
NullableDatum
builder_add_elements(BatchBuilder *builder, Elements *source, uint32 max_rows, uint64 row_id)
{
	Elements elements = *source;
	EngineState state = ENGINE_PRESENT;
	Datum value = 0;
	bool isnull;

	if (builder->has_expressions || builder->ncolumns != 1)
		return (NullableDatum){.isnull = true};
	if (!builder->row_ids)
		make_arrays(builder);
	while (state != ENGINE_UNDECIDED && builder_has_room(builder, max_rows) &&
		   elements_next(&elements, &value, &isnull))
	{
		builder->long_bytes = 0;
		state = store_value(builder, builder->columns, builder->rows, value, isnull);
		state = builder->long_bytes > 0 ? ENGINE_UNDECIDED : state;
		builder->row_ids[builder->rows++] = row_id;
		builder->bytes += builder->row_bytes;
	}
	*source = elements;
	return (NullableDatum){value, state != ENGINE_UNDECIDED};
}

typedef struct Lines
{
	BatchBuilder *builder;
	const HeapReader *reader;
	int next;
	uint32 max_rows;
} Lines;

static void
add_lines(void *arg)
{
	Lines *lines = arg;
	BatchBuilder *builder = lines->builder;
	const HeapReader *reader = lines->reader;
	bool is_plain = !builder->has_expressions;

	while (lines->next < reader->nlines && builder_has_room(builder, lines->max_rows))
	{
		if (is_plain)
		{
			uint32 room = Min(lines->max_rows - builder->rows,
							  (uint32) (builder->space - builder->bytes) / (uint32) builder->most_row_bytes);
			int wanted = Min((int) room, reader->nlines - lines->next);
			int added = add_plain_rows(builder, reader, reader->lines + lines->next, wanted);

			lines->next += added;
			is_plain = added == wanted;
			continue;
		}
		add_row(builder, reader, reader->lines[lines->next]);
		lines->next++;
	}
}

/* An AttemptFunction. */
static void
add_lines_in_time(void *arg)
{
	watchdog_run(&((Lines *) arg)->builder->watchdog, add_lines, arg);
}

static void
drop_unfinished_row(BatchBuilder *builder)
{
	for (PackedColumn *column = builder->columns; column < builder->columns + builder->ncolumns; column++)
	{
		builder->bytes -= column->text_size - column->finished_text_size;
		column->text_size = column->finished_text_size;
	}
}

/* One subtransaction serves all rows up to the next error. */
static void
add_lines_that_may_raise(Lines *lines)
{
	BatchBuilder *builder = lines->builder;
	ErrorData *error;
	ListCell *cell;

	foreach(cell, builder->raising)
	{
		((ComputedColumn *) lfirst(cell))->failures = 0;
		if (!can_start_subtransaction())
			computed_give_up(lfirst(cell));
	}
	while ((error = attempt(add_lines_in_time, lines)) != NULL)
	{
		if (!list_member_ptr(builder->raising, builder->computing))
			ReThrowError(error);
		computed_note_failure(builder->computing);
		builder->computing = NULL;
		drop_unfinished_row(builder);
	}
}

/* Adds the reader's lines from *next on.  False if the batch filled up first. */
bool
builder_add_lines(BatchBuilder *builder, const HeapReader *reader, int *next, uint32 max_rows)
{
	MemoryContext caller = MemoryContextSwitchTo(builder->context->ecxt_per_tuple_memory);
	Lines lines = {builder, reader, *next, max_rows};

	if (!builder->row_ids)
		make_arrays(builder);
	if (builder->raising != NIL && *next < reader->nlines)
		add_lines_that_may_raise(&lines);
	else
		add_lines(&lines);
	MemoryContextSwitchTo(caller);
	ResetExprContext(builder->context);
	*next = lines.next;
	return *next >= reader->nlines;
}

/* Would the expressions read more than so many bytes of some visible row of the reader's page? */
bool
builder_has_long_input(BatchBuilder *builder, const HeapReader *reader, size_t most_bytes)
{
	size_t inputs = list_length(builder->expression_inputs);

	for (int i = 0; inputs > 0 && i < reader->nlines; i++)
	{
		size_t bytes = 0;
		ListCell *cell;

		heap_reader_tuple(reader, reader->lines[i], &builder->tuple);
		if (!HeapTupleHasExternal(&builder->tuple) &&
			inputs * builder->tuple.t_len * BEST_COMPRESSION <= most_bytes)
			continue;
		ExecStoreHeapTuple(&builder->tuple, builder->slot, false);
		foreach(cell, builder->expression_inputs)
		{
			AttrNumber number = lfirst_node(Var, cell)->varattno;
			bool isnull;
			Datum value = slot_getattr(builder->slot, number, &isnull);

			if (!isnull && TupleDescAttr(builder->row_type, number - 1)->attlen == -1)
				bytes += toast_raw_datum_size(value);
		}
		if (bytes > most_bytes)
			return true;
	}
	return false;
}

uint32
builder_rows(const BatchBuilder *builder)
{
	return builder->rows;
}

static uint32
write_array(char *slot, size_t *size, const void *array, size_t bytes)
{
	size_t offset = TYPEALIGN(8, *size);

	if (bytes > 0)
		memcpy(slot + offset, array, bytes);
	*size = offset + bytes;
	return offset;
}

/* Writes the Batch, empties the builder and returns the batch's size. */
size_t
builder_write(BatchBuilder *builder, BlockNumber end_block, void *slot)
{
	Batch *batch = slot;
	size_t size = sizeof(Batch) + builder->ncolumns * sizeof(BatchColumn);

	*batch = (Batch){.end_block = end_block, .rows = builder->rows};
	batch->row_ids.values = write_array(slot, &size, builder->row_ids, builder->rows * sizeof(uint64));
	for (int i = 0; i < builder->ncolumns; i++)
	{
		PackedColumn *column = &builder->columns[i];
		BatchColumn *written = &batch->columns[i];

		written->states = column->has_absent ? write_array(slot, &size, column->states, builder->rows) : 0;
		written->values =
			write_array(slot, &size, column->values, builder->rows * engine_type_width(column->type));
		written->text = write_array(slot, &size, column->text, column->text_size);
		written->text_size = column->text_size;
	}
	empty(builder);
	return size;
}
