/*
 * source.c
 *		The backend's side of one input of a pipeline.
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

#include "pipeline/members.h"
#include "pipeline/source.h"

/* Supplies start small, for a LIMIT's sake. */
#define FIRST_QUOTA 1024
#define QUOTA_GROWTH 4
#define LARGEST_QUOTA (1 << 20)

/* An ordered input is supplied in steps, each a batch or a range that has been loaded. */
#define MOST_STEPS 8

/* An OPEN that goes with a PLAN has the slot that the plan leaves free. */
#define CARRIED_OPEN_SLOT 1

static Source *
source_create(InputKind kind, const Program *program, Channel *channel)
{
	Source *source = palloc0(sizeof(Source));

	source->kind = kind;
	source->program = program;
	source->channel = channel;
	return source;
}

Source *
source_of_tables(List *relations, List *members, const Program *program, Channel *channel, EState *estate)
{
	Source *source = source_create(INPUT_TABLE, program, channel);
	ListCell *cell;

	source->context = CreateExprContext(estate);
	source->tables = palloc(list_length(relations) * sizeof(SourceTable));
	foreach(cell, relations)
	{
		Relation relation = lfirst(cell);
		const List *member = members != NIL ? list_nth(members, source->ntables) : NIL;

		source->tables[source->ntables++] =
			(SourceTable){.feed = upload_create(relation, member_program(program, member), estate, channel),
						  .fetcher = heap_reader_create(relation, estate->es_snapshot, false),
						  .row = ExecInitExtraTupleSlot(estate, RelationGetDescr(relation), &TTSOpsHeapTuple),
						  .member = member};
	}
	return source;
}

static void
prepare_streaming(Source *source, TupleDesc row_type, EState *estate, size_t memory)
{
	source->builder = builder_create(row_type, source->program, estate);
	source->spool = spool_create(memory);
	source->row = ExecInitExtraTupleSlot(estate, row_type, &TTSOpsMinimalTuple);
}

Source *
source_of_plan(PlanState *plan, const Program *program, Channel *channel, size_t memory)
{
	Source *source = source_create(INPUT_PLAN, program, channel);

	source->plan = plan;
	prepare_streaming(source, ExecGetResultType(plan), plan->state, memory);
	return source;
}

Source *
source_of_array(Expr *array, PlanState *parent, const Program *program, Channel *channel, size_t memory)
{
	Source *source = source_create(INPUT_ARRAY, program, channel);
	TupleDesc row_type = CreateTemplateTupleDesc(1);

	TupleDescInitEntry(row_type, 1, NULL, get_base_element_type(exprType((Node *) array)), -1, 0);
	source->array = ExecInitExpr(array, parent);
	source->context = CreateExprContext(parent->state);
	source->element = ExecInitExtraTupleSlot(parent->state, row_type, &TTSOpsVirtual);
	prepare_streaming(source, row_type, parent->state, memory);
	return source;
}

/* A null array is like one null element, under both = ANY and <> ALL. */
static TupleTableSlot *
next_element(Source *source)
{
	TupleTableSlot *slot = ExecClearTuple(source->element);

	if (!source->started)
	{
		MemoryContext caller = MemoryContextSwitchTo(source->context->ecxt_per_tuple_memory);
		bool isnull;
		Datum array = ExecEvalExpr(source->array, source->context, &isnull);

		source->elements = isnull ? (Elements){0} : elements_of(array);
		MemoryContextSwitchTo(caller);
		if (isnull)
			return ExecStoreAllNullTuple(slot);
	}
	if (!elements_next(&source->elements, slot->tts_values, slot->tts_isnull))
		return NULL;
	return ExecStoreVirtualTuple(slot);
}

/* A quicker way for the elements that follow, as only an undecided one needs a slot. */
static void
add_plain_elements(Source *source, uint32 max_rows)
{
	NullableDatum undecided =
		builder_add_elements(source->builder, &source->elements, max_rows, spool_next_id(source->spool));
	TupleTableSlot *slot;

	if (undecided.isnull)
		return;
	slot = ExecClearTuple(source->element);
	slot->tts_values[0] = undecided.value;
	slot->tts_isnull[0] = false;
	spool_add(source->spool, ExecStoreVirtualTuple(slot));
}

static void
fill_batch(Source *source, uint32 max_rows)
{
	while (builder_has_room(source->builder, max_rows))
	{
		TupleTableSlot *slot = source->plan ? ExecProcNode(source->plan) : next_element(source);

		source->started = true;
		source->ended = TupIsNull(slot);
		if (source->ended)
			return;
		if (!builder_add_slot(source->builder, slot, spool_next_id(source->spool)) || source->spools_all)
			spool_add(source->spool, slot);
		if (source->array && !source->spools_all)
			add_plain_elements(source, max_rows);
	}
}

static bool
await_reply(Source *source)
{
	Reply reply;

	return !source->channel->waiting || channel_receive(source->channel, &reply);
}

/* The service takes in one batch while the next is packed. */
static bool
stream_rows(Source *source, uint64 rows)
{
	for (int slot = 0; rows > 0 && !source->ended; slot = !slot)
	{
		CHECK_FOR_INTERRUPTS();
		fill_batch(source, Min(rows, (uint64) gpuext_batch_rows));
		rows -= builder_rows(source->builder);
		builder_write(source->builder, 0, channel_slot(source->channel, slot));
		if (!await_reply(source) || !channel_send(source->channel, REQUEST_STEP, slot))
			return false;
	}
	if (source->ended)
		builder_release(source->builder);
	return await_reply(source);
}

/* What is allocated in it lasts until the next supply.  Returns the caller's context. */
static MemoryContext
enter_supply_context(const Source *source)
{
	ResetExprContext(source->context);
	return MemoryContextSwitchTo(source->context->ecxt_per_tuple_memory);
}

static void
start_table(Source *source, SourceTable *table)
{
	if (!source->is_ordered)
		pgstat_count_heap_scan(table->feed->relation);
	source->started = table->started = true;
}

/* For a source that is one table: writes its OPEN, which the PLAN is to carry. */
void
source_write_open(Source *source)
{
	MemoryContext caller = enter_supply_context(source);

	upload_write_open(source->tables->feed, CARRIED_OPEN_SLOT);
	MemoryContextSwitchTo(caller);
}

bool
source_finish_open(Source *source, const Reply *reply)
{
	MemoryContext caller = enter_supply_context(source);
	bool ok;

	start_table(source, source->tables);
	ok = upload_finish_open(source->tables->feed, CARRIED_OPEN_SLOT, reply);
	MemoryContextSwitchTo(caller);
	source->ended = reply->complete;
	return ok;
}

/* Unless the input is ordered, what the cache serves of a table is supplied first, and by itself. */
static bool
supply_table(Source *source, uint64 rows, bool whole, bool is_opened)
{
	SourceTable *table = &source->tables[source->supplying];
	TableUpload *upload = table->feed;
	bool is_first = is_opened || !table->started;
	MemoryContext caller = enter_supply_context(source);
	bool ok = true;

	if (!table->started)
	{
		start_table(source, table);
		ok = upload_open(upload);
	}
	if (source->is_ordered)
		ok = ok && upload_supply_in_order(upload, (int) source->quota);
	else if (whole || !is_first)
		ok = ok && upload_supply(upload, rows);
	MemoryContextSwitchTo(caller);
	source->supplying += upload->finished;
	source->ended = source->supplying == source->ntables;
	return ok;
}

/*
 * Sends further rows, or all of the next table's.  Both of the channel's slots are used, and are
 * free afterwards.  "is_opened" says that the table has just been opened along with the plan.
 */
bool
source_supply(Source *source, bool whole, bool is_opened)
{
	bool is_first = !source->started || is_opened;
	uint64 rows;

	if (source->is_ordered)
		source->quota = is_first ? 1 : Min(source->quota * 2, MOST_STEPS);
	else
		source->quota = is_first ? FIRST_QUOTA : Min(source->quota * QUOTA_GROWTH, LARGEST_QUOTA);
	rows = whole || source->kind == INPUT_ARRAY ? PG_UINT64_MAX : source->quota;
	return source->tables ? supply_table(source, rows, whole, is_opened) : stream_rows(source, rows);
}

/* Adds to the tables' statistics what the service has read of each since the last call. */
void
source_count_reads(Source *source, const uint64 *rows_read, int ntables)
{
	for (int i = 0; i < Min(ntables, source->ntables); i++)
	{
		SourceTable *table = &source->tables[i];

		if (!source->is_ordered)
			count_heap_tuples(table->feed->relation, rows_read[i] - table->rows_read);
		table->rows_read = rows_read[i];
	}
}

static void
drop_fetched(Source *source)
{
	if (!source->fetched)
		return;
	ExecClearTuple(source->fetched->row);
	heap_reader_release(source->fetched->fetcher);
	source->fetched = NULL;
}

/* The row stays at hand until the next fetch. */
void
source_fetch(Source *source, uint64 row_id)
{
	SourceTable *table;

	if (source->spool)
	{
		spool_fetch(source->spool, row_id, source->row);
		return;
	}
	table = &source->tables[row_id >> ENGINE_TABLE_SHIFT];
	if (source->fetched != table)
		drop_fetched(source);
	source->fetched = table;
	if (table->fetcher->block != RowIdBlock(row_id))
		heap_reader_pin(table->fetcher, RowIdBlock(row_id));
	heap_reader_tuple(table->fetcher, RowIdLine(row_id), &source->tuple);
	ExecStoreHeapTuple(&source->tuple, table->row, false);
}

Datum
source_value(const Source *source, AttrNumber attribute, bool *isnull)
{
	const SourceTable *table = source->fetched;

	if (!table)
		return slot_getattr(source->row, attribute, isnull);
	return slot_getattr(table->row, table->member ? list_nth_int(table->member, attribute) : attribute,
						isnull);
}

/* Frees what a run held, once the channel is closed.  Another node is rescanned by its parent. */
void
source_reset(Source *source)
{
	source->started = source->ended = false;
	if (source->tables)
	{
		drop_fetched(source);
		source->supplying = 0;
		for (SourceTable *table = source->tables; table < source->tables + source->ntables; table++)
		{
			upload_stop(table->feed);
			table->started = false;
			table->rows_read = 0;
		}
		return;
	}
	ExecClearTuple(source->row);
	builder_release(source->builder);
	spool_clear(source->spool);
	if (source->context)
		ResetExprContext(source->context);
}
