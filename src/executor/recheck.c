/*
 * recheck.c
 *		What PostgreSQL does for a device that cannot decide: rechecking and collating.
 *
 * Only rows that have got through the operators below come here, and an operator's quals
 * see them in PostgreSQL's order.  So errors arise, and row security holds, as in the
 * stock plan.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "executor/common_exprs.h"
#include "executor/recheck.h"
#include "protocol/plan_format.h"

Rechecker *
recheck_create(const OperatorSpec *op, const Layout *layout, Binder *binder, PlanInput **inputs,
			   PlanState *parent)
{
	Rechecker *rechecker = palloc0(sizeof(Rechecker));
	ListCell *cell;

	rechecker->binder = binder;
	rechecker->layout = layout;
	rechecker->context = CreateExprContext(parent->state);
	rechecker->reader = reader_for_exprs(layout, inputs, rechecker->context, parent->state);
	rechecker->keys = ExecInitQual((List *) refer_to_record(layout, op->key_quals), parent);
	foreach(cell, op->quals)
		rechecker->quals =
			lappend(rechecker->quals,
					share_in_condition(
						ExecInitQual(list_make1(refer_to_record(layout, lfirst(cell))), parent), parent));
	return rechecker;
}

/* Gives the scalars that may be computed by now. */
EngineBindings
recheck_bind(Rechecker *rechecker)
{
	EngineBindings bindings = binder_evaluate(rechecker->binder);

	rechecker->pending = binder_pending_scalars(rechecker->binder);
	return bindings;
}

static void
rebind(Rechecker *rechecker, Answer *answer)
{
	Transfer transfer = {answer->arrays, answer->arrays + sizeof(answer->arrays), .is_sending = true};
	EngineBindings bindings = recheck_bind(rechecker);

	answer->bindings = bindings;
	transfer_bindings(&transfer, &answer->bindings);
	Assert(!transfer.has_overrun);
	free_bindings(&bindings);
}

static bool
passes(Rechecker *rechecker)
{
	ListCell *cell;

	if (!ExecQual(rechecker->keys, rechecker->context))
		return false;
	foreach(cell, rechecker->quals)
	{
		rechecker->binder->stages_done = Max(rechecker->binder->stages_done, foreach_current_index(cell) + 1);
		if (!ExecQual(lfirst(cell), rechecker->context))
			return false;
	}
	return true;
}

void
recheck_records(Rechecker *rechecker, char *records, uint32 count, Answer *answer)
{
	if (count > lengthof(answer->outcomes))
		elog(ERROR, "the gpuext service asked about %u rows at once", count);
	for (uint32 i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(rechecker->context);
		rechecker->context->ecxt_scantuple = reader_read(rechecker->reader, records, i);
		answer->outcomes[i] = passes(rechecker);
	}
	answer->rebound = binder_pending_scalars(rechecker->binder) < rechecker->pending;
	if (answer->rebound)
		rebind(rechecker, answer);
}

/* It has half of work_mem, and the spools the other half. */
static void
start_sort(Collator *collator, const EngineCollation *collation, EState *estate)
{
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Oid order = collation->descending ? get_commutator(TextLessOperator) : TextLessOperator;
	Oid collation_oid = collation->collation;

	if (!collator->in)
	{
		TupleDesc row_type = CreateTemplateTupleDesc(2);

		TupleDescInitEntry(row_type, 1, NULL, TEXTOID, -1, 0);
		TupleDescInitEntry(row_type, 2, NULL, INT4OID, -1, 0);
		collator->in = ExecInitExtraTupleSlot(estate, row_type, &TTSOpsVirtual);
		collator->out = ExecInitExtraTupleSlot(estate, row_type, &TTSOpsMinimalTuple);
	}
	collator->sort = tuplesort_begin_heap(collator->in->tts_tupleDescriptor, 1, &(AttrNumber){1}, &order,
										  &collation_oid, &(bool){false}, work_mem / 2, NULL,
										  collation->top ? TUPLESORT_ALLOWBOUNDED : TUPLESORT_NONE);
	if (collation->top)
		tuplesort_set_bound(collator->sort, collation->top);
	collator->strings = 0;
	collator->wanted = collation->top ? collation->top : PG_UINT32_MAX;
	MemoryContextSwitchTo(caller);
}

/* Each record has one string.  A null stands for the empty one, which it is ranked with. */
void
collator_put(Collator *collator, const EngineCollation *collation, char *records, uint32 count,
			 EState *estate)
{
	text *empty = cstring_to_text("");

	if (!collator->sort)
		start_sort(collator, collation, estate);
	for (const uint64 *record = (uint64 *) records; count > 0; count--, record += 2)
	{
		TupleTableSlot *slot = ExecClearTuple(collator->in);

		slot->tts_values[0] =
			record[0] == ENGINE_PRESENT ? record_string(records, record[1]) : PointerGetDatum(empty);
		slot->tts_values[1] = UInt32GetDatum(collator->strings++);
		slot->tts_isnull[0] = slot->tts_isnull[1] = false;
		tuplesort_puttupleslot(collator->sort, ExecStoreVirtualTuple(slot));
	}
	ExecClearTuple(collator->in);
	pfree(empty);
}

void
collator_get(Collator *collator, Answer *answer)
{
	answer->count = 0;
	if (collator->strings > 0)
	{
		tuplesort_performsort(collator->sort);
		collator->wanted = Min(collator->wanted, collator->strings);
		collator->strings = 0;
	}
	for (; collator->wanted > 0 && answer->count < ANSWER_NUMBERS; collator->wanted--)
	{
		bool isnull;

		if (!tuplesort_gettupleslot(collator->sort, true, false, collator->out, NULL))
			elog(ERROR, "a sort of strings ended early");
		answer->numbers[answer->count++] = DatumGetUInt32(slot_getattr(collator->out, 2, &isnull));
	}
	if (answer->count == 0)
		collator_reset(collator);
}

void
collator_reset(Collator *collator)
{
	if (!collator->sort)
		return;
	ExecClearTuple(collator->out);
	tuplesort_end(collator->sort);
	collator->sort = NULL;
	collator->strings = collator->wanted = 0;
}
