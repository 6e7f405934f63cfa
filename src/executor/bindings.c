/*
 * bindings.c
 *		Computes a program's scalars, no sooner than PostgreSQL would.
 *
 * PostgreSQL runs an initplan, or a function of constants, when a row first needs it,
 * and never if none does.  Either may raise an error, so until PostgreSQL has done so
 * the scalar is pending and the device gets it as undecided.  Rows that depend
 * on it come back for PostgreSQL to evaluate, and the scan then starts again.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "engine_wide.h"
#include "executor/bindings.h"
#include "expr/automaton.h"
#include "expr/columns.h"
#include "expr/functions.h"
#include "expr/pg_trgm.h"
#include "expr/set.h"
#include "expr/values.h"
#include "expr/zone.h"

/* Strings that would take one program's scalars past this many bytes are undecided. */
#define MOST_SCALAR_TEXT (700 * 1024)

uint64 executor_runs;

Binder *
binder_create(const Program *program, Expr *limit, Expr *offset, PlanState *parent)
{
	Binder *binder = palloc0(sizeof(Binder));

	binder->program = program;
	binder->context = CreateExprContext(parent->state);
	binder->scalars = palloc(program->nscalars * sizeof(ExprState *));
	binder->scalar_params = palloc(program->nscalars * sizeof(Bitmapset *));

	for (int i = 0; i < program->nscalars; i++)
	{
		binder->scalars[i] = ExecInitExpr(program->scalars[i].expr, parent);
		binder->scalar_params[i] = executor_params(program->scalars[i].expr);
		binder->reads_settings |= program->scalars[i].form == SCALAR_ZONE ||
								  program->scalars[i].form == SCALAR_THRESHOLD ||
								  reads_settings(program->scalars[i].expr);
	}
	for (int i = 0; i < program->code.ncolumns; i++)
		binder->column_params = bms_join(binder->column_params, executor_params(program->columns[i]));
	binder->limit = ExecInitExpr(limit, parent);
	binder->offset = ExecInitExpr(offset, parent);
	return binder;
}

static bool
params_are_set(const Binder *binder, const Bitmapset *params)
{
	for (int id = -1; (id = bms_next_member(params, id)) >= 0;)
		if (binder->context->ecxt_param_exec_vals[id].execPlan != NULL)
			return false;
	return true;
}

static bool
is_pending(const Binder *binder, int scalar)
{
	const Scalar *spec = &binder->program->scalars[scalar];

	return spec->stage >= binder->stages_done || !params_are_set(binder, binder->scalar_params[scalar]);
}

int
binder_pending_scalars(const Binder *binder)
{
	int count = 0;

	for (int i = 0; i < binder->program->nscalars; i++)
		count += is_pending(binder, i);
	return count;
}

/* True if no initplan that the expression reads is pending. */
bool
binder_has_params(const Binder *binder, Expr *expr)
{
	return params_are_set(binder, executor_params(expr));
}

/* Columns cannot be packed while an initplan in them is pending. */
bool
binder_columns_ready(const Binder *binder)
{
	return params_are_set(binder, binder->column_params);
}

/* Undecided if there is no room. */
EngineScalar
add_bytes(StringInfo strings, const void *bytes, uint32 size)
{
	EngineScalar scalar = {strings->len, size, ENGINE_PRESENT};

	if (size > MOST_SCALAR_TEXT - strings->len)
		return (EngineScalar){.state = ENGINE_UNDECIDED};
	appendBinaryStringInfo(strings, bytes, (int) size);
	appendStringInfoSpaces(strings, (int) (TYPEALIGN(sizeof(int64), size) - size));
	return scalar;
}

/* A wide numeric is present. */
EngineScalar
encode_value(StringInfo strings, const DeviceType *type, Datum value)
{
	EngineScalar scalar = {.state = ENGINE_PRESENT};
	EngineScalar undecided = {.state = ENGINE_UNDECIDED};
	uint8 wide[ENGINE_MAX_WIDE_BYTES];
	const char *bytes;
	uint32 size;

	if (engine_is_string(type->storage))
		return string_bytes(type, value, &bytes, &size) ? add_bytes(strings, bytes, size) : undecided;
	if (value_word(type, value, &scalar.bits))
		return scalar;
	size = numeric_bytes(value, wide);
	return size > ENGINE_WIDE_ORDER_AT ? add_bytes(strings, wide, size) : undecided;
}

static EngineScalar
encode_operand(StringInfo strings, const Scalar *spec, Datum value)
{
	EngineScalar scalar = encode_value(strings, spec->type, value);
	int64 rounded;

	if (spec->type->storage != ENGINE_NUMERIC || scalar.size == 0)
		return scalar;
	if (spec->rounding != ROUND_NEVER && rounded_numeric_word(value, spec->rounding, &rounded))
		engine_put_wide_word((uint8 *) strings->data + scalar.bits, rounded);
	else
		scalar.state = ENGINE_UNDECIDED;
	return scalar;
}

static void
write_zone(StringInfo bytes, text *name)
{
	int64 periods[MAX_ZONE_PERIODS];
	int count = zone_periods(name, periods);

	appendBinaryStringInfo(bytes, (char *) periods, (int) (count * sizeof(int64)));
}

static EngineScalar
encode(StringInfo strings, const Scalar *spec, Datum value)
{
	StringInfoData bytes = {0};

	if (spec->form != SCALAR_VALUE)
		initStringInfo(&bytes);
	switch (spec->form)
	{
		case SCALAR_VALUE:
			return encode_operand(strings, spec, value);
		case SCALAR_THRESHOLD:
			return encode_value(strings, device_type(FLOAT8OID),
								Float8GetDatum(trigram_threshold(spec->test, spec->function)));
		case SCALAR_ZONE:
			write_zone(&bytes, spec->expr ? DatumGetTextPP(value) : NULL);
			break;
		case SCALAR_SET:
			write_array_set(&bytes, value);
			break;
		case SCALAR_LABELS:
			write_enum_set(&bytes, spec->enum_type);
			break;
		case SCALAR_AUTOMATON:
			bytes = automaton_for(DatumGetTextPP(value), spec->collation, spec->ignores_case)->bytes;
			break;
	}
	return bytes.len > 0 ? add_bytes(strings, bytes.data, bytes.len)
						 : (EngineScalar){.state = ENGINE_UNDECIDED};
}

/* The Limit node above has evaluated both already.  0 stands for every row. */
uint64
binder_rows_wanted(const Binder *binder)
{
	bool no_limit = true;
	bool no_offset = true;
	int64 limit = binder->limit ? DatumGetInt64(ExecEvalExpr(binder->limit, binder->context, &no_limit)) : 0;
	int64 offset;

	if (no_limit)
		return 0;
	offset = binder->offset ? DatumGetInt64(ExecEvalExpr(binder->offset, binder->context, &no_offset)) : 0;
	return pg_add_s64_overflow(limit, no_offset ? 0 : offset, &limit) || limit < 0 ? 0 : limit;
}

/* The arrays are allocated in the caller's context. */
EngineBindings
binder_evaluate(Binder *binder)
{
	const Program *program = binder->program;
	EngineScalar *scalars = palloc(program->nscalars * sizeof(EngineScalar));
	StringInfoData strings;
	MemoryContext caller;

	initStringInfo(&strings);
	caller = MemoryContextSwitchTo(binder->context->ecxt_per_tuple_memory);
	for (int i = 0; i < program->nscalars; i++)
	{
		bool isnull = false;
		Datum value;

		scalars[i] = (EngineScalar){.state = ENGINE_UNDECIDED};
		if (is_pending(binder, i))
			continue;
		value = binder->scalars[i] ? ExecEvalExpr(binder->scalars[i], binder->context, &isnull) : 0;
		scalars[i] =
			isnull ? (EngineScalar){.state = ENGINE_NULL} : encode(&strings, &program->scalars[i], value);
	}
	MemoryContextSwitchTo(caller);
	ResetExprContext(binder->context);
	return (EngineBindings){scalars, (uint8 *) strings.data, program->nscalars, strings.len};
}

void
free_bindings(EngineBindings *values)
{
	pfree(values->scalars);
	pfree(values->text);
}

/* Keeps values that a device is to work with, for binder_is_stale(). */
void
binder_remember(Binder *binder, const EngineBindings *values)
{
	MemoryContext caller;

	if (!binder->reads_settings)
		return;
	caller = MemoryContextSwitchTo(binder->context->ecxt_per_query_memory);
	binder->remembered = binder->remembered ? binder->remembered : makeStringInfo();
	MemoryContextSwitchTo(caller);
	resetStringInfo(binder->remembered);
	appendBinaryStringInfo(binder->remembered, (char *) values->scalars,
						   (int) (values->nscalars * sizeof(EngineScalar)));
	appendBinaryStringInfo(binder->remembered, (char *) values->text, (int) values->text_size);
	binder->checked_at = executor_runs;
}

/*
 * True if a setting has changed a scalar.  Only a volatile call, or other statements between
 * fetches, can do that.
 */
bool
binder_is_stale(Binder *binder, bool is_volatile)
{
	const StringInfoData *before = binder->remembered;
	size_t size = binder->program->nscalars * sizeof(EngineScalar);
	EngineBindings values;
	bool is_stale;

	if (!before || (!is_volatile && binder->checked_at == executor_runs))
		return false;
	values = binder_evaluate(binder);
	is_stale = size + values.text_size != before->len || memcmp(values.scalars, before->data, size) != 0 ||
			   memcmp(values.text, before->data + size, values.text_size) != 0;
	free_bindings(&values);
	binder->checked_at = executor_runs;
	return is_stale;
}
