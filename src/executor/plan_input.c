/*
 * plan_input.c
 *		The backend's side of one input of a device plan.
 *
 * It sends the input's columns when the service asks, and later finds a row again
 * by its id.  A table's rows are in the heap.  Another node's are spooled if the
 * device does not have all that is needed of them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "pgstat.h"
#include "utils/lsyscache.h"

#include "plan/members.h"
#include "executor/plan_input.h"

/* Supplies start small, for a LIMIT's sake. */
#define FIRST_QUOTA 1024
#define QUOTA_GROWTH 4
#define LARGEST_QUOTA (1 << 20)

/* An ordered input is supplied in operators, each a batch or a range that has been loaded. */
#define MOST_STEPS 8

/* An OPEN that goes with a PLAN has the slot that the plan leaves free. */
#define CARRIED_OPEN_SLOT 1

static PlanInput *
input_create(InputKind kind, const Program *program, Channel *channel)
{
	PlanInput *input = palloc0(sizeof(PlanInput));

	input->kind = kind;
	input->program = program;
	input->channel = channel;
	return input;
}

PlanInput *
input_of_tables(List *relations, List *members, const Program *program, Channel *channel, EState *estate)
{
	PlanInput *input = input_create(INPUT_TABLE, program, channel);
	ListCell *cell;

	input->context = CreateExprContext(estate);
	input->tables = palloc(list_length(relations) * sizeof(InputTable));
	foreach(cell, relations)
	{
		Relation relation = lfirst(cell);
		const List *member = members != NIL ? list_nth(members, input->ntables) : NIL;

		input->tables[input->ntables++] =
			(InputTable){.upload = upload_create(relation, member_program(program, member), estate, channel),
						 .fetcher = heap_reader_create(relation, estate->es_snapshot, false),
						 .row = ExecInitExtraTupleSlot(estate, RelationGetDescr(relation), &TTSOpsHeapTuple),
						 .member = member};
	}
	return input;
}

static void
prepare_streaming(PlanInput *input, TupleDesc row_type, EState *estate, size_t memory)
{
	input->builder = builder_create(row_type, input->program, estate, false);
	input->spool = spool_create(memory);
	input->row = ExecInitExtraTupleSlot(estate, row_type, &TTSOpsMinimalTuple);
}

PlanInput *
input_of_plan(PlanState *plan, const Program *program, Channel *channel, size_t memory)
{
	PlanInput *input = input_create(INPUT_PLAN, program, channel);

	input->plan = plan;
	prepare_streaming(input, ExecGetResultType(plan), plan->state, memory);
	return input;
}

PlanInput *
input_of_array(Expr *array, PlanState *parent, const Program *program, Channel *channel, size_t memory)
{
	PlanInput *input = input_create(INPUT_ARRAY, program, channel);
	TupleDesc row_type = CreateTemplateTupleDesc(1);

	TupleDescInitEntry(row_type, 1, NULL, get_base_element_type(exprType((Node *) array)), -1, 0);
	input->array = ExecInitExpr(array, parent);
	input->context = CreateExprContext(parent->state);
	input->element = ExecInitExtraTupleSlot(parent->state, row_type, &TTSOpsVirtual);
	prepare_streaming(input, row_type, parent->state, memory);
	return input;
}

/* A null array is like one null element, under both = ANY and <> ALL. */
static TupleTableSlot *
next_element(PlanInput *input)
{
	TupleTableSlot *slot = ExecClearTuple(input->element);

	if (!input->started)
	{
		MemoryContext caller = MemoryContextSwitchTo(input->context->ecxt_per_tuple_memory);
		bool isnull;
		Datum array = ExecEvalExpr(input->array, input->context, &isnull);

		input->elements = isnull ? (Elements){0} : elements_of(array);
		MemoryContextSwitchTo(caller);
		if (isnull)
			return ExecStoreAllNullTuple(slot);
	}
	if (!elements_next(&input->elements, slot->tts_values, slot->tts_isnull))
		return NULL;
	return ExecStoreVirtualTuple(slot);
}

/* A quicker way for the elements that follow, as only an undecided one needs a slot. */
static void
add_plain_elements(PlanInput *input, uint32 max_rows)
{
	NullableDatum undecided =
		builder_add_elements(input->builder, &input->elements, max_rows, spool_next_id(input->spool));
	TupleTableSlot *slot;

	if (undecided.isnull)
		return;
	slot = ExecClearTuple(input->element);
	slot->tts_values[0] = undecided.value;
	slot->tts_isnull[0] = false;
	spool_add(input->spool, ExecStoreVirtualTuple(slot));
}

static void
fill_batch(PlanInput *input, uint32 max_rows)
{
	while (builder_has_room(input->builder, max_rows))
	{
		TupleTableSlot *slot = input->plan ? ExecProcNode(input->plan) : next_element(input);

		input->started = true;
		input->ended = TupIsNull(slot);
		if (input->ended)
			return;
		if (!builder_add_slot(input->builder, slot, spool_next_id(input->spool)) || input->spools_all)
			spool_add(input->spool, slot);
		if (input->array && !input->spools_all)
			add_plain_elements(input, max_rows);
	}
}

static bool
await_reply(PlanInput *input)
{
	Reply reply;

	return !input->channel->waiting || channel_receive(input->channel, &reply);
}

/* The service takes in one batch while the next is packed. */
static bool
stream_rows(PlanInput *input, uint64 rows)
{
	for (int slot = 0; rows > 0 && !input->ended; slot = !slot)
	{
		CHECK_FOR_INTERRUPTS();
		fill_batch(input, Min(rows, (uint64) gpuext_batch_rows));
		rows -= builder_rows(input->builder);
		builder_write(input->builder, 0, channel_slot(input->channel, slot));
		if (!await_reply(input) || !channel_send(input->channel, REQUEST_STEP, slot))
			return false;
	}
	if (input->ended)
		builder_release(input->builder);
	return await_reply(input);
}

/* What is allocated in it lasts until the next supply.  Returns the caller's context. */
static MemoryContext
enter_supply_context(const PlanInput *input)
{
	ResetExprContext(input->context);
	return MemoryContextSwitchTo(input->context->ecxt_per_tuple_memory);
}

static void
start_table(PlanInput *input, InputTable *table)
{
	if (!input->is_ordered)
		pgstat_count_heap_scan(table->upload->relation);
	input->started = table->started = true;
}

/* For a source that is one table: writes its OPEN, which the PLAN is to carry. */
void
input_write_open(PlanInput *input)
{
	MemoryContext caller = enter_supply_context(input);

	upload_write_open(input->tables->upload, CARRIED_OPEN_SLOT);
	MemoryContextSwitchTo(caller);
}

bool
input_finish_open(PlanInput *input, const Reply *reply)
{
	MemoryContext caller = enter_supply_context(input);
	bool ok;

	start_table(input, input->tables);
	ok = upload_finish_open(input->tables->upload, reply);
	MemoryContextSwitchTo(caller);
	input->ended = reply->complete;
	return ok;
}

/* Unless the input is ordered, what the cache serves of a table is supplied first, and by itself. */
static bool
supply_table(PlanInput *input, uint64 rows, bool whole, bool is_opened)
{
	InputTable *table = &input->tables[input->supplying];
	TableUpload *upload = table->upload;
	bool is_first = is_opened || !table->started;
	MemoryContext caller = enter_supply_context(input);
	bool ok = true;

	if (!table->started)
	{
		start_table(input, table);
		ok = upload_open(upload);
	}
	if (input->is_ordered)
		ok = ok && upload_supply_in_order(upload, (int) input->quota);
	else if (whole || !is_first)
		ok = ok && upload_supply(upload, rows);
	MemoryContextSwitchTo(caller);
	input->supplying += upload->finished;
	input->ended = input->supplying == input->ntables;
	return ok;
}

/*
 * Sends further rows, or all of the next table's.  Both of the channel's slots are used, and are
 * free afterwards.  "is_opened" says that the table has just been opened along with the plan.
 */
bool
input_supply(PlanInput *input, bool whole, bool is_opened)
{
	bool is_first = !input->started || is_opened;
	uint64 rows;

	if (input->is_ordered)
		input->quota = is_first ? 1 : Min(input->quota * 2, MOST_STEPS);
	else
		input->quota = is_first ? FIRST_QUOTA : Min(input->quota * QUOTA_GROWTH, LARGEST_QUOTA);
	rows = whole || input->kind == INPUT_ARRAY ? PG_UINT64_MAX : input->quota;
	return input->tables ? supply_table(input, rows, whole, is_opened) : stream_rows(input, rows);
}

/* Adds to the tables' statistics what the service has read of each since the last call. */
void
input_count_reads(PlanInput *input, const uint64 *rows_read, int ntables)
{
	for (int i = 0; i < Min(ntables, input->ntables); i++)
	{
		InputTable *table = &input->tables[i];

		if (!input->is_ordered)
			count_heap_tuples(table->upload->relation, rows_read[i] - table->rows_read);
		table->rows_read = rows_read[i];
	}
}

static void
drop_fetched(PlanInput *input)
{
	if (!input->fetched)
		return;
	ExecClearTuple(input->fetched->row);
	heap_reader_release(input->fetched->fetcher);
	input->fetched = NULL;
}

/* The row stays at hand until the next fetch. */
void
input_fetch(PlanInput *input, uint64 row_id)
{
	InputTable *table;

	if (input->spool)
	{
		spool_fetch(input->spool, row_id, input->row);
		return;
	}
	table = &input->tables[row_id >> ENGINE_TABLE_SHIFT];
	if (input->fetched != table)
		drop_fetched(input);
	input->fetched = table;
	if (table->fetcher->block != RowIdBlock(row_id))
		heap_reader_pin(table->fetcher, RowIdBlock(row_id));
	heap_reader_tuple(table->fetcher, RowIdLine(row_id), &input->tuple);
	ExecStoreHeapTuple(&input->tuple, table->row, false);
}

Oid
input_table_of(const PlanInput *input, uint64 row_id)
{
	return RelationGetRelid(input->tables[row_id >> ENGINE_TABLE_SHIFT].upload->relation);
}

Datum
input_value(const PlanInput *input, AttrNumber attribute, bool *isnull)
{
	const InputTable *table = input->fetched;

	if (!table)
		return slot_getattr(input->row, attribute, isnull);
	return slot_getattr(table->row, table->member ? list_nth_int(table->member, attribute) : attribute,
						isnull);
}

/* Frees what a run held, once the channel is closed.  Another node is rescanned by its parent. */
void
input_reset(PlanInput *input)
{
	input->started = input->ended = false;
	if (input->tables)
	{
		drop_fetched(input);
		input->supplying = 0;
		for (InputTable *table = input->tables; table < input->tables + input->ntables; table++)
		{
			upload_stop(table->upload);
			table->started = false;
			table->rows_read = 0;
		}
		return;
	}
	ExecClearTuple(input->row);
	builder_release(input->builder);
	spool_clear(input->spool);
	if (input->context)
		ResetExprContext(input->context);
}
