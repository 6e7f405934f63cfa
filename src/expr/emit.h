/*
 * emit.h
 *		What the parts of lowering share.  Each gives a node, or NO_NODE.
 */
#ifndef GPUEXT_EMIT_H
#define GPUEXT_EMIT_H

#include "expr/lower.h"
#include "expr/pattern.h"

static inline int
refuse(Lowering *lowering, const void *expr)
{
	if (!lowering->offender)
		lowering->offender = expr;
	return NO_NODE;
}

/* Adds a node, unless one of its arguments failed. */
static inline int
emit(Lowering *lowering, EngineOp op, EngineType type, int nargs, const int *args)
{
	Program *program = lowering->program;
	EngineNode node = {.op = op, .type = type};

	Assert(op < ENGINE_OP_COUNT && nargs <= ENGINE_MAX_ARGS);
	for (int i = 0; i < ENGINE_MAX_ARGS; i++)
	{
		if (i < nargs && args[i] == NO_NODE)
			return NO_NODE;
		Assert(i >= nargs || args[i] < program->code.nnodes || args[i] == ENGINE_NONE ||
			   engine_op_is(op, ENGINE_LEAF));
		node.args[i] = i < nargs ? args[i] : ENGINE_NONE;
	}
	return program_add_node(program, node);
}

static inline int
emit1(Lowering *lowering, EngineOp op, EngineType type, int arg)
{
	return emit(lowering, op, type, 1, &arg);
}

static inline int
emit2(Lowering *lowering, EngineOp op, EngineType type, int left, int right)
{
	return emit(lowering, op, type, 2, (int[]){left, right});
}

/* lower.c */
extern bool may_be_wide(const Lowering *lowering, const void *expr);
extern int lower_number(Lowering *lowering, int64 number);
extern int lower_zone(Lowering *lowering, Expr *name);
extern int lower_encoded(Lowering *lowering, Scalar scalar);
extern int lower_operator(Lowering *lowering, const void *expr, Oid opno, Oid collation, Expr *left,
						  Expr *right, int stage);

/* pg_trgm.c */
extern int lower_score(Lowering *lowering, Expr *expr, const DistanceForm *form, const Call *call, int stage);

/* lower_list.c */
extern int lower_in_list(Lowering *lowering, ScalarArrayOpExpr *in, int stage);

/* lower_pattern.c */
extern int lower_pattern(Lowering *lowering, const Pattern *pattern, int stage);

/* lower_ratio.c */
extern bool compares_ratio(EngineOp op, Expr *left, Expr *right);
extern int lower_ratio(Lowering *lowering, EngineOp op, Expr *left, Expr *right, int stage);

/* lower_math.c */
extern int lower_math_function(Lowering *lowering, FuncExpr *call, int stage);

/* lower_time.c.  The function is built in, and has this name. */
extern int lower_time_function(Lowering *lowering, FuncExpr *call, const char *name, int stage);
extern int lower_time_operator(Lowering *lowering, const void *expr, EngineOp op, Expr *left, Expr *right,
							   int stage);

#endif /* GPUEXT_EMIT_H */
