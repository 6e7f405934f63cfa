/*
 * lower_math.c
 *		Lowers casts between numbers, and rounding.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "expr/desugar.h"
#include "expr/emit.h"
#include "expr/functions.h"

static int
lower_cast(Lowering *lowering, FuncExpr *call, int stage)
{
	const DeviceType *from = device_type(exprType(linitial(call->args)));
	const DeviceType *to = device_type(call->funcresulttype);
	int value;

	/* PostgreSQL goes through text for these. */
	if ((from->family == FAMILY_FLOAT && to->family == FAMILY_NUMERIC) ||
		(from->family == FAMILY_NUMERIC && to->storage == ENGINE_FLOAT32))
		return refuse(lowering, call);
	value = lower_expr(lowering, linitial(call->args), stage);

	/* Values are widened anyway. */
	return from->family == to->family && engine_type_width(from->storage) <= engine_type_width(to->storage)
			   ? value
			   : emit1(lowering, ENGINE_OP_CAST, to->storage, value);
}

/* The second argument is the places, or for a cast the type's modifier. */
static int
lower_rounding(Lowering *lowering, FuncExpr *call, EngineOp op, int stage)
{
	EngineType type = device_type(call->funcresulttype)->storage;
	const Const *given = list_length(call->args) > 1 ? lsecond(call->args) : NULL;
	bool is_cast = call->funcid == F_NUMERIC_NUMERIC_INT4;
	int32 number = !given									  ? 0
				   : IsA(given, Const) && !given->constisnull ? DatumGetInt32(given->constvalue)
															  : -1;
	int32 places = is_cast ? (number - VARHDRSZ) & PG_UINT16_MAX : number;
	int args[3];

	if (places < 0 || places > ENGINE_MAX_SCALE)
		return refuse(lowering, call);
	args[0] = lower_expr(lowering, linitial(call->args), stage);
	if (type != ENGINE_NUMERIC)
		return emit1(lowering, op, type, args[0]);
	args[1] = lower_number(lowering, places);
	args[2] = is_cast ? lower_number(lowering, (number - VARHDRSZ) >> 16) : NO_NODE;
	return emit(lowering, op, type, 2 + is_cast, args);
}

/* The x of a call that root_at_own_scale() has made, or NULL. */
static Expr *
radicand_of(const FuncExpr *rounding)
{
	Call root;
	Call sum;

	if (!as_call(linitial(rounding->args), &root) || root.function != F_SQRT_NUMERIC ||
		!as_call(linitial(root.args), &sum) || sum.function != F_NUMERIC_ADD)
		return NULL;
	return equal(rounding, root_at_own_scale(linitial(sum.args))) ? linitial(sum.args) : NULL;
}

int
lower_math_function(Lowering *lowering, FuncExpr *call, int stage)
{
	Expr *radicand = call->funcid == F_ROUND_NUMERIC_INT4 ? radicand_of(call) : NULL;

	if (radicand && may_be_wide(lowering, call))
	{
		int node = lower_expr(lowering, radicand, stage);

		return emit2(lowering, ENGINE_OP_SQRT, ENGINE_NUMERIC, node, node);
	}
	switch (call->funcid)
	{
		case F_INT2_INT4:
		case F_INT2_INT8:
		case F_INT2_FLOAT4:
		case F_INT2_FLOAT8:
		case F_INT2_NUMERIC:
		case F_INT4_INT2:
		case F_INT4_INT8:
		case F_INT4_FLOAT4:
		case F_INT4_FLOAT8:
		case F_INT4_NUMERIC:
		case F_INT8_INT2:
		case F_INT8_INT4:
		case F_INT8_FLOAT4:
		case F_INT8_FLOAT8:
		case F_INT8_NUMERIC:
		case F_FLOAT4_INT2:
		case F_FLOAT4_INT4:
		case F_FLOAT4_INT8:
		case F_FLOAT4_FLOAT8:
		case F_FLOAT4_NUMERIC:
		case F_FLOAT8_INT2:
		case F_FLOAT8_INT4:
		case F_FLOAT8_INT8:
		case F_FLOAT8_FLOAT4:
		case F_FLOAT8_NUMERIC:
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_NUMERIC_FLOAT4:
		case F_NUMERIC_FLOAT8:
		case F_INT4_BOOL:
			return lower_cast(lowering, call, stage);
		case F_NUMERIC_NUMERIC_INT4:
		case F_ROUND_FLOAT8:
		case F_ROUND_NUMERIC:
		case F_ROUND_NUMERIC_INT4:
			return lower_rounding(lowering, call, ENGINE_OP_ROUND, stage);
		case F_TRUNC_FLOAT8:
		case F_TRUNC_NUMERIC:
		case F_TRUNC_NUMERIC_INT4:
			return lower_rounding(lowering, call, ENGINE_OP_TRUNCATE, stage);
		case F_FLOOR_FLOAT8:
		case F_FLOOR_NUMERIC:
			return lower_rounding(lowering, call, ENGINE_OP_FLOOR, stage);
		case F_CEIL_FLOAT8:
		case F_CEIL_NUMERIC:
		case F_CEILING_FLOAT8:
		case F_CEILING_NUMERIC:
			return lower_rounding(lowering, call, ENGINE_OP_CEILING, stage);
		default:
			return refuse(lowering, call);
	}
}
