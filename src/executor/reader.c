/*
 * reader.c
 *		Makes rows of a device's records.
 *
 * This runs for every row that a device plan returns, and is most of its time.  So
 * nothing is allocated: a string is used where it lies in the channel's buffer,
 * and a numeric is built in space that the reader keeps.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "expr/values.h"
#include "executor/reader.h"

typedef enum Form
{
	FORM_WORD,
	FORM_FLOAT4,
	FORM_NUMERIC,
	FORM_STRING,
	FORM_PADDED,
	FORM_INET,
	FORM_UUID
} Form;

typedef struct Column
{
	int index; /* in the slot */
	int field;
	Form form;
	const Var *var;
	NumericSpace numeric;
	ItemPointerData place;
} Column;

struct RecordReader
{
	const Layout *layout;
	PlanInput **inputs;
	TupleTableSlot *slot;
	ExprContext *context;
	int state_words;
	bool has_only_words; /* each column is a field that needs no decoding, and one word has all the states */
	uint64 rows_read;
	uint64 *fetched_at; /* by input: the count of rows read when its row was last fetched */
	int ncolumns;
	Column columns[FLEXIBLE_ARRAY_MEMBER];
};

static Form
form_of(const Var *var)
{
	const DeviceType *type = device_type(var->vartype);

	if (!type)
		return FORM_PADDED;
	if (engine_is_string(type->storage))
		return type->family == FAMILY_UUID	 ? FORM_UUID
			   : type->family == FAMILY_INET ? FORM_INET
											 : FORM_STRING;
	return type->storage == ENGINE_NUMERIC	 ? FORM_NUMERIC
		   : type->storage == ENGINE_FLOAT32 ? FORM_FLOAT4
											 : FORM_WORD;
}

/* Fills a virtual slot's columns with these Vars.  Where one is NULL, the column is null. */
RecordReader *
reader_create(const Layout *layout, PlanInput **inputs, List *vars, TupleTableSlot *slot,
			  ExprContext *context)
{
	RecordReader *reader = palloc0(sizeof(RecordReader) + list_length(vars) * sizeof(Column));
	int ninputs = 0;
	ListCell *cell;

	reader->layout = layout;
	reader->inputs = inputs;
	reader->state_words = (int) engine_state_words(layout->nfields);
	reader->slot = ExecClearTuple(ExecStoreAllNullTuple(slot));
	reader->context = context;
	foreach(cell, vars)
	{
		const Var *var = lfirst(cell);

		if (var)
			ninputs = Max(ninputs, (int) var->varno);
		if (var)
			reader->columns[reader->ncolumns++] =
				(Column){.index = foreach_current_index(cell),
						 .field = layout->fields[layout_position(layout, var)],
						 .form = form_of(var),
						 .var = var};
	}
	reader->has_only_words = reader->state_words == 1;
	for (int i = 0; i < reader->ncolumns; i++)
		reader->has_only_words &=
			reader->columns[i].form == FORM_WORD && reader->columns[i].field != NO_FIELD;
	reader->fetched_at = palloc0(ninputs * sizeof(uint64));
	return reader;
}

/* Its slot is the scan tuple for expressions that refer_to_record() has rewritten. */
RecordReader *
reader_for_exprs(const Layout *layout, PlanInput **inputs, ExprContext *context, EState *estate)
{
	TupleTableSlot *slot = ExecInitExtraTupleSlot(estate, ExecTypeFromExprList(layout->vars), &TTSOpsVirtual);

	return reader_create(layout, inputs, layout->vars, slot, context);
}

static Node *
record_mutator(Node *node, Layout *layout)
{
	const Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, record_mutator, layout);
	return (Node *) makeVar(INDEX_VAR, (AttrNumber) (layout_position(layout, var) + 1), var->vartype,
							var->vartypmod, var->varcollid, 0);
}

Node *
refer_to_record(const Layout *layout, void *expr)
{
	return record_mutator(expr, unconstify(Layout *, layout));
}

/* Puts a varlena header into the gap before a string. */
Datum
record_string(char *records, uint64 word)
{
	char *string = records + (uint32) word - VARHDRSZ;

	StaticAssertStmt(VARHDRSZ == ENGINE_STRING_GAP, "the gap is for a header");
	SET_VARSIZE(string, VARHDRSZ + (word >> 32));
	return PointerGetDatum(string);
}

static pg_noinline Datum
padded_string(const RecordReader *reader, const Column *column, const char *bytes, int size)
{
	int spaces = Max(column->var->vartypmod - VARHDRSZ - pg_mbstrlen_with_len(bytes, size), 0);
	char *string = MemoryContextAlloc(reader->context->ecxt_per_tuple_memory, VARHDRSZ + size + spaces);

	SET_VARSIZE(string, VARHDRSZ + size + spaces);
	memcpy(VARDATA(string), bytes, size);
	memset(VARDATA(string) + size, ' ', spaces);
	return PointerGetDatum(string);
}

static pg_noinline Datum
network_address(const RecordReader *reader, const char *bytes, uint32 size)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context->ecxt_per_tuple_memory);
	Datum address = bytes_inet(bytes, size);

	MemoryContextSwitchTo(caller);
	return address;
}

static pg_noinline Datum
wide_numeric(const RecordReader *reader, const char *records, uint64 word)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context->ecxt_per_tuple_memory);
	Datum numeric = bytes_numeric((const uint8 *) records + (uint32) word, word >> 32);

	MemoryContextSwitchTo(caller);
	return numeric;
}

static inline Datum
decode(const RecordReader *reader, Column *column, char *records, uint64 word)
{
	if (likely(column->form == FORM_WORD))
		return (Datum) word;
	switch (column->form)
	{
		case FORM_FLOAT4:
			return Float4GetDatum((float4) DatumGetFloat8((Datum) word));
		case FORM_NUMERIC:
			return word_numeric((int64) word, &column->numeric);
		case FORM_STRING:
			return record_string(records, word);
		case FORM_PADDED:
			return padded_string(reader, column, records + (uint32) word, (int) (word >> 32));
		case FORM_INET:
			return network_address(reader, records + (uint32) word, word >> 32);
		default:
			return PointerGetDatum(records + (uint32) word);
	}
}

static inline EngineState
state_of(const uint64 *record, int field)
{
	return field == NO_FIELD ? ENGINE_UNDECIDED : record_state(record, field);
}

/* Takes a value from the input's own row. */
static pg_noinline Datum
fetch_value(RecordReader *reader, Column *column, const uint64 *record, bool *isnull)
{
	const Var *var = column->var;
	int input = (int) var->varno - 1;
	int field = reader->layout->row_ids[input];
	uint64 row_id;

	*isnull = state_of(record, field) != ENGINE_PRESENT;
	if (*isnull)
		return 0;
	row_id = record[reader->state_words + field];
	if (var->varattno == TableOidAttributeNumber)
		return ObjectIdGetDatum(input_table_of(reader->inputs[input], row_id));
	if (var->varattno == SelfItemPointerAttributeNumber)
	{
		ItemPointerSet(&column->place, RowIdBlock(row_id), RowIdLine(row_id));
		return PointerGetDatum(&column->place);
	}
	if (reader->fetched_at[input] != reader->rows_read)
		input_fetch(reader->inputs[input], row_id);
	reader->fetched_at[input] = reader->rows_read;
	return input_value(reader->inputs[input], var->varattno, isnull);
}

static pg_noinline TupleTableSlot *
decode_record(RecordReader *reader, char *records, const uint64 *record)
{
	TupleTableSlot *slot = ExecClearTuple(reader->slot);

	reader->rows_read++;
	for (Column *column = reader->columns; column < reader->columns + reader->ncolumns; column++)
	{
		EngineState state = state_of(record, column->field);

		slot->tts_isnull[column->index] = state == ENGINE_NULL;
		if (likely(state == ENGINE_PRESENT))
			slot->tts_values[column->index] =
				decode(reader, column, records, record[reader->state_words + column->field]);
		else if (state == ENGINE_UNDECIDED && column->form == FORM_NUMERIC && column->field != NO_FIELD &&
				 record[reader->state_words + column->field] != 0)
			slot->tts_values[column->index] =
				wide_numeric(reader, records, record[reader->state_words + column->field]);
		else if (state == ENGINE_UNDECIDED)
			slot->tts_values[column->index] =
				fetch_value(reader, column, record, &slot->tts_isnull[column->index]);
	}
	return ExecStoreVirtualTuple(slot);
}

/* The row is valid while the records are, until the context is reset or another row is read. */
TupleTableSlot *
reader_read(RecordReader *reader, char *records, uint32 index)
{
	const uint64 *record = record_at(reader->layout, records, index);
	const Column *end = reader->columns + reader->ncolumns;
	TupleTableSlot *slot = reader->slot;
	Datum *values = slot->tts_values;
	bool *isnull = slot->tts_isnull;

	/* A slot that holds a row, and no memory of its own, can simply be given other words. */
	StaticAssertStmt(ENGINE_PRESENT == 0, "a record without nulls has no state bits");
	if (!reader->has_only_words || record[0] != 0 || TTS_EMPTY(slot) || TTS_SHOULDFREE(slot))
		return decode_record(reader, records, record);
	for (const Column *column = reader->columns; column < end; column++)
	{
		int at = column->index;

		values[at] = (Datum) record[1 + column->field];
		isnull[at] = false;
	}
	return slot;
}

/* Reads a record into arrays, with each numeric left as its word.  False if it lacks a value. */
bool
reader_read_words(RecordReader *reader, char *records, uint32 index, Datum *values, bool *isnull)
{
	const uint64 *record = record_at(reader->layout, records, index);

	for (Column *column = reader->columns; column < reader->columns + reader->ncolumns; column++)
	{
		EngineState state = state_of(record, column->field);

		if (state == ENGINE_UNDECIDED)
			return false;
		isnull[column->index] = state == ENGINE_NULL;
		if (state == ENGINE_PRESENT)
			values[column->index] =
				column->form == FORM_NUMERIC
					? (Datum) record[reader->state_words + column->field]
					: decode(reader, column, records, record[reader->state_words + column->field]);
	}
	return true;
}
