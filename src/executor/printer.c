/*
 * printer.c
 *		Sends a statement's rows to its client as text.
 *
 * PostgreSQL takes several times as long to send a row as a device does to find it, much of
 * that in allocating, measuring and copying each value's string.  So the common types
 * are written straight into the message.  A row with any other value goes to PostgreSQL's
 * receiver, which also raises any error.
 *
 * If the whole plan is one device plan, nothing stands between its records and the client.
 * After each row from the executor, the printer then takes those at hand itself.
 */
#include "postgres.h"

#include "access/printtup.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "tcop/pquery.h"

#include "executor/node.h"
#include "executor/printer.h"
#include "executor/row_text.h"

#define DATA_ROW 'D'

/* A row that is left to PostgreSQL has been begun in vain.  So the printer gives up if one in so many is. */
#define REFUSAL_COST 4
#define FULL_CREDIT 64

typedef struct Printer
{
	DestReceiver receiver;
	DestReceiver *standard;
	int credit;
	uint64 rows;
	uint64 taken;	   /* those of them that the executor has not seen */
	GpuNodeState *top; /* or NULL */
	PlainRow record;
	StringInfoData message;
} Printer;

/* The statement that a device plan was last begun for, unless it is volatile.  No other gets a printer. */
static const EState *candidate;

void
note_device_plan_begun(const GpuNodeState *top)
{
	candidate = top->spec->is_volatile ? NULL : top->css.ss.ps.state;
}

static bool
try_to_send(Printer *printer, const PlainRow *row)
{
	pq_beginmessage_reuse(&printer->message, DATA_ROW);
	printer->message.len = print_row(row, printer->message.data);
	if (printer->message.len == REFUSED)
		return false;
	pq_endmessage_reuse(&printer->message);
	printer->credit = Min(printer->credit + 1, FULL_CREDIT);
	printer->rows++;
	return true;
}

/* Stops before a record that needs PostgreSQL for anything. */
static void
send_records(Printer *printer)
{
	GpuNodeState *top = printer->top;

	for (; has_record_at_hand(top); top->position++)
	{
		const RowMaker *maker = begin_row(top, top->position);

		CHECK_FOR_INTERRUPTS();
		if (maker->projection ||
			!reader_read_words(maker->reader, top->run->records, top->position - top->run->first,
							   printer->record.values, printer->record.isnull) ||
			!try_to_send(printer, &printer->record))
			return;
		top->css.ss.ps.state->es_processed++;
		printer->taken++;
	}
}

static bool
send_row(TupleTableSlot *slot, DestReceiver *self)
{
	Printer *printer = (Printer *) self;

	slot_getallattrs(slot);
	if (printer->credit == 0 || pg_get_client_encoding() != GetDatabaseEncoding() ||
		!try_to_send(printer, &(PlainRow){slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull}))
	{
		printer->credit = Max(printer->credit - REFUSAL_COST, 0);
		return printer->standard->receiveSlot(slot, printer->standard);
	}

	/* It is another slot if columns are filtered out. */
	if (printer->top && slot == printer->top->css.ss.ps.ps_ResultTupleSlot)
		send_records(printer);
	return true;
}

static void
start_printing(DestReceiver *self, int operation, TupleDesc row_type)
{
	((Printer *) self)->standard->rStartup(((Printer *) self)->standard, operation, row_type);
}

static void
end_printing(DestReceiver *self)
{
	Printer *printer = (Printer *) self;

	elog(DEBUG1, "gpuext printed " UINT64_FORMAT " rows, " UINT64_FORMAT " of them from records",
		 printer->rows, printer->taken);
	printer->standard->rShutdown(printer->standard);
}

/* Another extension may have put a receiver of its own in the way. */
static bool
is_for_client_as_text(const QueryDesc *query)
{
	DestReceiver *model;
	bool is_text;

	if (!ActivePortal || ActivePortal->queryDesc != query)
		return false;
	model = printtup_create_DR(DestRemote);
	is_text = query->dest->receiveSlot == model->receiveSlot;
	model->rDestroy(model);
	for (int i = 0; is_text && ActivePortal->formats && i < query->tupDesc->natts; i++)
		is_text = ActivePortal->formats[i] == 0;
	return is_text;
}

/* True for a statement with a device plan, if it only reads, and its nodes are not being
 * timed. */
static bool
is_printable(const QueryDesc *query)
{
	return query->estate == candidate && query->operation == CMD_SELECT &&
		   query->estate->es_instrument == 0 &&
		   !(query->estate->es_top_eflags & (EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD));
}

/*
 * Returns a printer, in the current memory context, or else the statement's own receiver.
 * The printer holds no pointer into the executor, which may therefore be restarted.
 */
DestReceiver *
printer_for(const QueryDesc *query)
{
	Printer *printer;

	if (!is_printable(query))
		return query->dest;
	candidate = NULL;
	if (!is_for_client_as_text(query))
		return query->dest;
	printer = palloc(sizeof(Printer));
	*printer = (Printer){
		{send_row, start_printing, end_printing, NULL, query->dest->mydest}, query->dest, FULL_CREDIT};
	initStringInfo(&printer->message);
	enlargeStringInfo(&printer->message, MESSAGE_BYTES);
	return &printer->receiver;
}

/* Lets the printer take the records of a device plan that is the whole plan. */
static void
attach_device_plan(Printer *printer, const QueryDesc *query)
{
	int count = query->tupDesc->natts;

	printer->top = (GpuNodeState *) query->planstate;
	printer->record =
		(PlainRow){query->tupDesc, palloc(count * sizeof(Datum)), palloc(count * sizeof(bool)), true};
	memset(printer->record.isnull, true, count);
}

/* Runs a statement from its start to its end, through a printer if it can have one. */
void
run_with_printer(QueryDesc *query, ExecutorRun_hook_type run)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	DestReceiver *client = query->dest;

	query->dest = printer_for(query);
	if (query->dest != client && is_device_plan_top(query->planstate->plan))
		attach_device_plan((Printer *) query->dest, query);
	MemoryContextSwitchTo(caller);
	run(query, ForwardScanDirection, 0 RUN_ONCE_ARGUMENT(true));
	query->dest = client;
}
