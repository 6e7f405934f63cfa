/*
 * evaluator.c
 *		Computes the keys and arguments that a device has left undecided.
 *
 * The stock plan might not reach such a row.  So an error leaves the value undecided, the device declines,
 * and the stock plan raises the error if it does.
 */
#include "postgres.h"

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "cache/attempt.h"
#include "executor/evaluator.h"
#include "protocol/plan_format.h"

/* An answer ends once it has so much text.  There is room for one more string then. */
#define ENOUGH_TEXT ENGINE_MAX_STRING_BYTES

typedef struct Evaluation
{
	const HostValue *wanted;
	ExprState *state;
	ExprContext *context;
	TupleTableSlot *slot;
	MinimalTuple *rows;
	uint32 count;
	EngineScalar *values;
	uint32 done;
	StringInfoData text;
} Evaluation;

/* Stands in for text that a device cannot hold.  No other text has a zero byte. */
static EngineScalar
encode_digest(StringInfo strings, Datum value)
{
	const text *string = DatumGetTextPP(value);
	pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	char stand_in[1 + 2 * PG_SHA256_DIGEST_LENGTH] = {0};

	if (pg_cryptohash_init(hash) < 0 ||
		pg_cryptohash_update(hash, (const uint8 *) VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string)) < 0 ||
		pg_cryptohash_final(hash, digest, sizeof(digest)) < 0)
		elog(ERROR, "could not hash a string: %s", pg_cryptohash_error(hash));
	pg_cryptohash_free(hash);
	hex_encode((const char *) digest, sizeof(digest), stand_in + 1);
	return add_bytes(strings, stand_in, sizeof(stand_in));
}

/* An AttemptFunction. */
static void
evaluate_rows(void *arg)
{
	Evaluation *evaluation = arg;
	const DeviceType *type = device_type(exprType((Node *) evaluation->wanted->expr));
	MemoryContext caller = MemoryContextSwitchTo(evaluation->context->ecxt_per_tuple_memory);

	for (; evaluation->done < evaluation->count && evaluation->text.len < ENOUGH_TEXT; evaluation->done++)
	{
		EngineScalar *result = &evaluation->values[evaluation->done];
		bool isnull;
		Datum value;

		CHECK_FOR_INTERRUPTS();
		ResetExprContext(evaluation->context);
		if (evaluation->rows)
			evaluation->context->ecxt_scantuple =
				ExecStoreMinimalTuple(evaluation->rows[evaluation->done], evaluation->slot, false);
		value = ExecEvalExpr(evaluation->state, evaluation->context, &isnull);
		*result =
			isnull ? (EngineScalar){.state = ENGINE_NULL} : encode_value(&evaluation->text, type, value);
		if (result->state == ENGINE_UNDECIDED && type->family == FAMILY_TEXT &&
			evaluation->wanted->is_only_matched)
			*result = encode_digest(&evaluation->text, value);
	}
	MemoryContextSwitchTo(caller);
}

/* Reading a row pins a page, which must not be done within a subtransaction. */
static void
read_rows(const Rechecker *rechecker, char *records, Evaluation *evaluation)
{
	evaluation->rows = palloc(evaluation->count * sizeof(MinimalTuple));
	for (uint32 i = 0; i < evaluation->count; i++)
	{
		TupleTableSlot *row;

		CHECK_FOR_INTERRUPTS();
		ResetExprContext(rechecker->context);
		row = reader_read(rechecker->reader, records, i);
		evaluation->rows[i] = ExecCopySlotMinimalTuple(row);
		if (i == 0)
			evaluation->slot = MakeSingleTupleTableSlot(row->tts_tupleDescriptor, &TTSOpsMinimalTuple);
		if (MemoryContextMemAllocated(CurrentMemoryContext, false) > SLOT_SIZE)
			evaluation->count = i + 1;
	}
}

/* "wanted" may be NULL.  An initplan must not be run within a subtransaction, so none may be pending. */
void
evaluate_records(const Rechecker *rechecker, const HostValue *wanted, char *records, uint32 count,
				 Answer *answer)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "gpuext values", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Transfer transfer = {answer->arrays, answer->arrays + sizeof(answer->arrays), .is_sending = true};
	Evaluation evaluation = {wanted, .count = count, .values = palloc(count * sizeof(EngineScalar))};
	bool is_evaluated = false;

	initStringInfo(&evaluation.text);
	if (wanted && can_start_subtransaction() && binder_has_params(rechecker->binder, wanted->expr))
	{
		/* A constant is undecided in rows that are otherwise whole, and another node's are not kept then. */
		if (contain_var_clause((Node *) wanted->expr))
			read_rows(rechecker, records, &evaluation);
		evaluation.context = rechecker->context;
		evaluation.state = ExecInitExprWithParams((Expr *) refer_to_record(rechecker->layout, wanted->expr),
												  rechecker->context->ecxt_param_list_info);
		is_evaluated = attempt(evaluate_rows, &evaluation) == NULL;
		ReScanExprContext(rechecker->context);
		if (evaluation.slot)
			ExecDropSingleTupleTableSlot(evaluation.slot);
	}
	if (!is_evaluated)
	{
		evaluation.values[0] = (EngineScalar){.state = ENGINE_UNDECIDED};
		evaluation.done = 1;
	}
	answer->bindings = (EngineBindings){evaluation.values, (uint8 *) evaluation.text.data, evaluation.done,
										evaluation.text.len};
	transfer_bindings(&transfer, &answer->bindings);
	Assert(!transfer.has_overrun);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}
