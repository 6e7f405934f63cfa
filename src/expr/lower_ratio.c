/*
 * lower_ratio.c
 *		Lowers a condition on a quotient of numerics, such as 1 - d::numeric / length >= 0.8.
 *
 * PostgreSQL's quotient has more digits than a device keeps.  So the two sides are computed
 * as floats, with a bound on how far those can be from PostgreSQL's values.  Where they are
 * closer together than that, the comparison is undecided.
 *
 * Beside a distance the bound is a constant, which a fuzzy join's filters can reason with.  Anywhere
 * else, as in x < 0.2 * avg(x), it is computed for each row.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"

#include "expr/emit.h"
#include "expr/functions.h"

/* The relative error of one operation: a float's rounding, and PostgreSQL's to 16 digits or more. */
#define ROUNDING 2e-15

/* With more, PostgreSQL would get most rows back. */
#define LARGEST_ERROR 0.51

typedef struct Estimate
{
	int node;
	double size;  /* the value's is at most this */
	double least; /* and unless it is 0, at least this */
	double error;
} Estimate;

static int
lower_float(Lowering *lowering, double number)
{
	return lower_expr(
		lowering,
		(Expr *) makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(number), false, true),
		0);
}

static Estimate estimate(Lowering *lowering, Expr *expr, int stage);

static Estimate
estimate_operation(Lowering *lowering, EngineOp op, const List *args, int stage)
{
	Estimate a = estimate(lowering, linitial(args), stage);
	Estimate b = estimate(lowering, lsecond(args), stage);
	Estimate result = {emit2(lowering, op, ENGINE_FLOAT64, a.node, b.node), a.size + b.size, 0,
					   a.error + b.error};

	if (op == ENGINE_OP_MULTIPLY)
	{
		result.size = a.size * b.size;
		result.error = a.error * (b.size + b.error) + b.error * a.size;
	}
	else if (op == ENGINE_OP_DIVIDE)
	{
		result.size = b.least > 0 ? a.size / b.least : HUGE_VAL;
		result.error = b.least > 0 ? a.error / b.least : HUGE_VAL;
	}
	result.error += result.size * ROUNDING;
	return result;
}

static Estimate
estimate(Lowering *lowering, Expr *expr, int stage)
{
	Estimate result = {NO_NODE, 0, 0, 0};
	const Const *known = (Const *) expr;
	Call call = {0};

	if (IsA(expr, Const) && !known->constisnull)
	{
		double number = strtod(DatumGetCString(DirectFunctionCall1(numeric_out, known->constvalue)), NULL);

		return (Estimate){lower_float(lowering, number), fabs(number), fabs(number), fabs(number) * ROUNDING};
	}
	as_call(expr, &call);
	switch (call.function)
	{
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
			return (Estimate){emit1(lowering, ENGINE_OP_CAST, ENGINE_FLOAT64,
									lower_expr(lowering, linitial(call.args), stage)),
							  -(double) PG_INT32_MIN, 1, 0};
		case F_NUMERIC_ADD:
			return estimate_operation(lowering, ENGINE_OP_ADD, call.args, stage);
		case F_NUMERIC_SUB:
			return estimate_operation(lowering, ENGINE_OP_SUBTRACT, call.args, stage);
		case F_NUMERIC_MUL:
			return estimate_operation(lowering, ENGINE_OP_MULTIPLY, call.args, stage);
		case F_NUMERIC_DIV:
			return estimate_operation(lowering, ENGINE_OP_DIVIDE, call.args, stage);
		case F_ROUND_NUMERIC_INT4:
			known = lsecond(call.args);
			if (!IsA(known, Const) || known->constisnull)
				return result;
			result = estimate(lowering, linitial(call.args), stage);
			result.error += 0.5 * pow(10, -(double) DatumGetInt32(known->constvalue));
			result.size += result.error;
			result.least = 0;
			return result;
		default:
			return result;
	}
}

static bool
division_walker(Node *node, void *context)
{
	Call call;

	return node != NULL && !(IsA(node, OpExpr) && is_scalar((Expr *) node)) &&
		   ((as_call(node, &call) && call.function == F_NUMERIC_DIV) ||
			expression_tree_walker(node, division_walker, context));
}

/* The other side's own rounding matters only where it is about as large as this. */
static Estimate
estimate_side(Lowering *lowering, Expr *side, int stage)
{
	if (division_walker((Node *) side, NULL))
		return estimate(lowering, side, stage);
	return (Estimate){emit1(lowering, ENGINE_OP_CAST, ENGINE_FLOAT64, lower_expr(lowering, side, stage)), 0,
					  0, 0};
}

bool
compares_ratio(EngineOp op, Expr *left, Expr *right)
{
	List *both = list_make2(left, right);

	return engine_op_is(op, ENGINE_COMPARISON) && exprType((Node *) left) == NUMERICOID &&
		   division_walker((Node *) both, NULL);
}

static int
lower_distance_ratio(Lowering *lowering, EngineOp op, Expr *left, Expr *right, int stage)
{
	Estimate a = estimate_side(lowering, left, stage);
	Estimate b = estimate_side(lowering, right, stage);
	double error = a.error + b.error + (a.size + b.size) * 2 * ROUNDING;
	int difference = emit2(lowering, ENGINE_OP_SUBTRACT, ENGINE_FLOAT64, a.node, b.node);

	if (!(error <= LARGEST_ERROR))
		return refuse(lowering, left);
	difference =
		emit2(lowering, ENGINE_OP_UNLESS_NEAR_ZERO, ENGINE_FLOAT64, difference, lower_float(lowering, error));
	return emit2(lowering, op, ENGINE_BOOL, difference, lower_float(lowering, 0));
}

/* A float that differs from PostgreSQL's value by at most so many roundings of its size. */
typedef struct Approximation
{
	int node;
	int size; /* ENGINE_NONE if that is the value's own */
	int roundings;
} Approximation;

static int
size_of(Lowering *lowering, Approximation value)
{
	return value.size != ENGINE_NONE ? value.size
									 : emit1(lowering, ENGINE_OP_ABS, ENGINE_FLOAT64, value.node);
}

static Approximation
approximate(Lowering *lowering, Expr *expr, int stage)
{
	Approximation result = {NO_NODE, ENGINE_NONE, 1};
	Approximation a;
	Approximation b;
	EngineOp op;
	Call call = {0};

	if (!division_walker((Node *) expr, NULL))
		return (Approximation){
			emit1(lowering, ENGINE_OP_CAST, ENGINE_FLOAT64, lower_expr(lowering, expr, stage)), ENGINE_NONE,
			1};
	as_call(strip_relabel(expr), &call);
	op = call.function == F_NUMERIC_ADD	  ? ENGINE_OP_ADD
		 : call.function == F_NUMERIC_SUB ? ENGINE_OP_SUBTRACT
		 : call.function == F_NUMERIC_MUL ? ENGINE_OP_MULTIPLY
										  : ENGINE_OP_DIVIDE;
	if (op == ENGINE_OP_DIVIDE && call.function != F_NUMERIC_DIV)
		return (Approximation){refuse(lowering, expr), ENGINE_NONE};

	a = approximate(lowering, linitial(call.args), stage);
	b = approximate(lowering, lsecond(call.args), stage);

	/* A divisor that is a difference could be all error. */
	if (op == ENGINE_OP_DIVIDE && b.size != ENGINE_NONE)
		return (Approximation){refuse(lowering, expr), ENGINE_NONE};
	result.node = emit2(lowering, op, ENGINE_FLOAT64, a.node, b.node);
	result.roundings += a.roundings + b.roundings;
	if (op == ENGINE_OP_ADD || op == ENGINE_OP_SUBTRACT || a.size != ENGINE_NONE || b.size != ENGINE_NONE)
	{
		int first = size_of(lowering, a);

		result.size = emit2(lowering, op == ENGINE_OP_SUBTRACT ? ENGINE_OP_ADD : op, ENGINE_FLOAT64, first,
							size_of(lowering, b));
	}
	return result;
}

int
lower_ratio(Lowering *lowering, EngineOp op, Expr *left, Expr *right, int stage)
{
	Approximation a;
	Approximation b;
	int margin;
	int difference;

	if (find_distances(list_make2(left, right), false) != NIL)
		return lower_distance_ratio(lowering, op, left, right, stage);
	a = approximate(lowering, left, stage);
	b = approximate(lowering, right, stage);
	margin = size_of(lowering, a);
	margin = emit2(lowering, ENGINE_OP_ADD, ENGINE_FLOAT64, margin, size_of(lowering, b));
	margin = emit2(lowering, ENGINE_OP_MULTIPLY, ENGINE_FLOAT64, margin,
				   lower_float(lowering, (a.roundings + b.roundings) * ROUNDING));
	difference = emit2(lowering, ENGINE_OP_SUBTRACT, ENGINE_FLOAT64, a.node, b.node);
	difference = emit2(lowering, ENGINE_OP_UNLESS_NEAR_ZERO, ENGINE_FLOAT64, difference, margin);
	return emit2(lowering, op, ENGINE_BOOL, difference, lower_float(lowering, 0));
}
