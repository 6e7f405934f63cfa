/*
 * lower_math.c
 *		Lowers casts between numbers, rounding, abs and mod.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "expr/emit.h"

static const char *const casts[] = {"int2", "int4", "int8", "float4", "float8", "numeric"};

static const struct
{
	const char *name;
	EngineOp op;
} roundings[] = {{"round", ENGINE_OP_ROUND},
				 {"trunc", ENGINE_OP_TRUNCATE},
				 {"floor", ENGINE_OP_FLOOR},
				 {"ceil", ENGINE_OP_CEILING},
				 {"ceiling", ENGINE_OP_CEILING}};

static int
lower_cast(Lowering *lowering, FuncExpr *call, const DeviceType *from, const DeviceType *to, int stage)
{
	int value;

	/* Core goes through text for these. */
	if ((from->family == FAMILY_FLOAT && to->family == FAMILY_NUMERIC) ||
		(from->family == FAMILY_NUMERIC && to->storage == ENGINE_FLOAT32))
		return refuse(lowering, call);
	value = lower_expr(lowering, linitial(call->args), stage);

	/* Values are widened anyway. */
	return from->family == to->family && from->storage <= to->storage
			   ? value
			   : emit1(lowering, ENGINE_OP_CAST, to->storage, value);
}

/* The second argument is the places, or for a cast the type's modifier. */
static int
lower_rounding(Lowering *lowering, FuncExpr *call, EngineOp op, EngineType type, int stage)
{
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

int
lower_math_function(Lowering *lowering, FuncExpr *call, const char *name, int stage)
{
	const DeviceType *from = device_type(exprType(linitial(call->args)));
	const DeviceType *to = device_type(call->funcresulttype);

	if (!from || from->family > FAMILY_NUMERIC)
		return refuse(lowering, call);
	if (call->funcid == F_NUMERIC_NUMERIC_INT4)
		return lower_rounding(lowering, call, ENGINE_OP_ROUND, to->storage, stage);
	for (size_t i = 0; i < lengthof(casts); i++)
		if (strcmp(name, casts[i]) == 0)
			return lower_cast(lowering, call, from, to, stage);
	for (size_t i = 0; i < lengthof(roundings); i++)
		if (strcmp(name, roundings[i].name) == 0)
			return lower_rounding(lowering, call, roundings[i].op, to->storage, stage);

	if (strcmp(name, "abs") == 0)
		return emit1(lowering, ENGINE_OP_ABS, to->storage, lower_expr(lowering, linitial(call->args), stage));
	if (strcmp(name, "mod") == 0)
	{
		int dividend = lower_expr(lowering, linitial(call->args), stage);

		return emit2(lowering, ENGINE_OP_MODULO, to->storage, dividend,
					 lower_expr(lowering, lsecond(call->args), stage));
	}
	return refuse(lowering, call);
}
