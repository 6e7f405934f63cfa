/*
 * comparable.c
 *		Values that compare as those of a type with operators of its own do.
 *
 * A device compares those, and the result shows the original of one of the rows.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/comparable.h"
#include "expr/formulas.h"
#include "expr/functions.h"

/* An epoch has 365.25 days to the year, and a comparison of intervals 360. */
#define EXTRA_SECONDS_PER_YEAR (21 * SECS_PER_DAY / 4)

static Expr *
folded_if_constant(Expr *expr, const Expr *operand)
{
	return IsA(strip_relabel(operand), Const) ? (Expr *) eval_const_expressions(NULL, (Node *) expr) : expr;
}

Expr *
in_lower_case(Expr *text, Oid collation)
{
	if (exprType((Node *) text) != TEXTOID)
		text =
			(Expr *) makeRelabelType(text, TEXTOID, -1, exprCollation((Node *) text), COERCE_EXPLICIT_CAST);
	return (Expr *) makeFuncExpr(F_LOWER_TEXT, TEXTOID, list_make1(text), exprCollation((Node *) text),
								 collation, COERCE_EXPLICIT_CALL);
}

bool
is_citext_comparison(Oid opno)
{
	const char *symbol = opno < FirstGenbkiObjectId ? "" : symbol_in_library(get_opcode(opno), "citext");
	const char *const names[][2] = {{"=", "citext_eq"},	 {"<>", "citext_ne"}, {"<", "citext_lt"},
									{"<=", "citext_le"}, {">", "citext_gt"},  {">=", "citext_ge"}};

	for (size_t i = 0; i < lengthof(names); i++)
		if (strcmp(symbol, names[i][1]) == 0 && strcmp(get_opname(opno), names[i][0]) == 0)
			return true;
	return false;
}

static Expr *
extraction(Oid function, const char *field, Expr *value)
{
	return (Expr *) makeFuncExpr(function, NUMERICOID, list_make2(text_const(field), value), InvalidOid,
								 DEFAULT_COLLATION_OID, COERCE_SQL_SYNTAX);
}

/* They are finite even in an infinite interval, whose epoch less its years would otherwise be NaN. */
static Expr *
years_of(Expr *interval)
{
	Expr *years = extraction(F_EXTRACT_TEXT_INTERVAL, "year", interval);

	years = call_function(F_NUMERIC_LARGER, list_make2(years, numeric_const(PG_INT32_MIN, 0)));
	return call_function(F_NUMERIC_SMALLER, list_make2(years, numeric_const(PG_INT32_MAX, 0)));
}

/* The seconds of an interval, with 30 days to the month. */
static Expr *
span_of(Expr *interval)
{
	Call call;

	if (as_call(interval, &call) && (call.function == F_TIMESTAMP_MI || call.function == F_TIMESTAMPTZ_MI))
	{
		Oid function =
			call.function == F_TIMESTAMP_MI ? F_EXTRACT_TEXT_TIMESTAMP : F_EXTRACT_TEXT_TIMESTAMPTZ;

		return apply_operator("-", extraction(function, "epoch", linitial(call.args)),
							  extraction(function, "epoch", lsecond(call.args)));
	}
	return folded_if_constant(
		apply_operator("-", extraction(F_EXTRACT_TEXT_INTERVAL, "epoch", interval),
					   apply_operator("*", numeric_const(EXTRA_SECONDS_PER_YEAR, 0), years_of(interval))),
		interval);
}

/* An operand of a comparison, or a key with its operator.  Of most types it is the value itself. */
Expr *
as_comparable(Expr *value, Oid opno)
{
	switch (opno < FirstGenbkiObjectId ? get_opcode(opno) : InvalidOid)
	{
		case F_INTERVAL_EQ:
		case F_INTERVAL_NE:
		case F_INTERVAL_LT:
		case F_INTERVAL_LE:
		case F_INTERVAL_GT:
		case F_INTERVAL_GE:
			return span_of(value);
		default:
			return is_citext_comparison(opno) ? in_lower_case(value, DEFAULT_COLLATION_OID) : value;
	}
}
