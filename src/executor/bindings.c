/*
 * bindings.c
 *		Computes a program's scalars, no sooner than core would.
 *
 * Core runs an initplan, or a function of constants, when a row first needs it,
 * and never if none does.  Either may raise an error, so until core has done so
 * the scalar is pending and the device gets it as undecided.  Rows that depend
 * on it come back for core to evaluate, and the scan then starts again.
 */
#include "postgres.h"

#include "common/int.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "executor/bindings.h"

static bool
param_walker(Node *node, Bitmapset **params)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		*params = bms_add_member(*params, ((Param *) node)->paramid);
	return expression_tree_walker(node, param_walker, params);
}

Binder *
binder_create(const Program *program, Expr *limit, Expr *offset, PlanState *parent)
{
	Binder *binder = palloc0(sizeof(Binder));

	binder->program = program;
	binder->context = CreateExprContext(parent->state);

	for (int i = 0; i < program->code.nscalars; i++)
	{
		binder->scalars[i] = ExecInitExpr(program->scalars[i].expr, parent);
		param_walker((Node *) program->scalars[i].expr, &binder->scalar_params[i]);
	}
	for (int i = 0; i < program->code.ncolumns; i++)
		param_walker((Node *) program->columns[i], &binder->column_params);
	if (program->code.nkeys > 0)
	{
		binder->limit = ExecInitExpr(limit, parent);
		binder->offset = ExecInitExpr(offset, parent);
	}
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
	return binder->program->scalars[scalar].stage >= binder->stages_done ||
		   !params_are_set(binder, binder->scalar_params[scalar]);
}

int
binder_pending_scalars(const Binder *binder)
{
	int count = 0;

	for (int i = 0; i < binder->program->code.nscalars; i++)
		count += is_pending(binder, i);
	return count;
}

/* Columns cannot be packed while an initplan in them is pending. */
bool
binder_columns_ready(const Binder *binder)
{
	return params_are_set(binder, binder->column_params);
}

static EngineScalar
encode(EngineBindings *values, EngineType type, Datum value)
{
	EngineScalar scalar = {.state = ENGINE_PRESENT};
	const char *bytes;

	switch (type)
	{
		case ENGINE_TEXT:
			if (!text_bytes(value, &bytes, &scalar.size))
				return (EngineScalar){.state = ENGINE_UNDECIDED};
			scalar.bits = values->text_size;
			memcpy(values->text + values->text_size, bytes, scalar.size);
			values->text_size += scalar.size;
			break;
		case ENGINE_BOOL:
			scalar.bits = DatumGetBool(value);
			break;
		case ENGINE_INT16:
			scalar.bits = DatumGetInt16(value);
			break;
		case ENGINE_INT32:
			scalar.bits = DatumGetInt32(value);
			break;
		case ENGINE_FLOAT32:
			scalar.bits = DatumGetInt64(Float8GetDatum(DatumGetFloat4(value)));
			break;
		default:
			scalar.bits = DatumGetInt64(value);
			break;
	}
	return scalar;
}

/* The Limit node above has evaluated both already.  0 keeps every row. */
static uint32
rows_wanted(const Binder *binder)
{
	bool no_limit = true;
	bool no_offset;
	int64 limit = binder->limit ? DatumGetInt64(ExecEvalExpr(binder->limit, binder->context, &no_limit)) : 0;
	int64 offset;

	if (no_limit)
		return 0;
	offset = DatumGetInt64(ExecEvalExpr(binder->offset, binder->context, &no_offset));
	if (pg_add_s64_overflow(limit, no_offset ? 0 : offset, &limit) || limit < 0 || limit > ENGINE_MAX_TOP)
		return 0;
	return limit;
}

const EngineBindings *
binder_evaluate(Binder *binder)
{
	const Program *program = binder->program;
	EngineBindings *values = palloc(sizeof(EngineBindings));
	MemoryContext caller = MemoryContextSwitchTo(binder->context->ecxt_per_tuple_memory);

	memset(values, 0, offsetof(EngineBindings, text));
	for (int i = 0; i < program->code.nscalars; i++)
	{
		bool isnull;
		Datum value;

		values->scalars[i].state = ENGINE_UNDECIDED;
		if (is_pending(binder, i))
			continue;
		value = ExecEvalExpr(binder->scalars[i], binder->context, &isnull);
		values->scalars[i] = isnull ? (EngineScalar){.state = ENGINE_NULL}
									: encode(values, program->scalars[i].storage, value);
	}
	values->top = rows_wanted(binder);
	MemoryContextSwitchTo(caller);
	ResetExprContext(binder->context);
	return values;
}
