/*
 * formulas.c
 *		Makes expressions of PostgreSQL's own functions and operators.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "expr/formulas.h"

Expr *
call_function(Oid function, List *args)
{
	Oid type = get_func_rettype(function);
	Oid collation = get_typcollation(type);

	return (Expr *) makeFuncExpr(function, type, args, collation, collation, COERCE_EXPLICIT_CALL);
}

/* One of PostgreSQL's own operators, which a device may know too. */
Expr *
apply_operator(const char *name, Expr *left, Expr *right)
{
	Oid opno = LookupOperName(NULL, list_make2(makeString("pg_catalog"), makeString(pstrdup(name))),
							  exprType((Node *) left), exprType((Node *) right), false, -1);
	OpExpr *op =
		(OpExpr *) make_opclause(opno, get_op_rettype(opno), false, left, right, InvalidOid, InvalidOid);

	set_opfuncid(op);
	return (Expr *) op;
}

Expr *
numeric_const(int64 number, int scale)
{
	Datum value =
		DirectFunctionCall2(numeric_round, NumericGetDatum(int64_to_numeric(number)), Int32GetDatum(scale));

	return (Expr *) makeConst(NUMERICOID, -1, InvalidOid, -1, value, false, false);
}

Expr *
as_numeric(Expr *value)
{
	Oid type = getBaseType(exprType((Node *) value));

	if (type == NUMERICOID)
		return (Expr *) makeRelabelType(value, NUMERICOID, -1, InvalidOid, COERCE_IMPLICIT_CAST);
	return call_function(type == INT2OID   ? F_NUMERIC_INT2
						 : type == INT4OID ? F_NUMERIC_INT4
										   : F_NUMERIC_INT8,
						 list_make1(value));
}

Expr *
float_const(float8 number)
{
	return (Expr *) makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(number), false, true);
}

Expr *
int_const(int32 number)
{
	return (Expr *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(number), false, true);
}

Expr *
text_const(const char *text)
{
	return (Expr *) makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(text), false,
							  false);
}

Expr *
make_coalesce(Expr *value, Expr *otherwise)
{
	CoalesceExpr *coalesce = makeNode(CoalesceExpr);

	coalesce->coalescetype = exprType((Node *) value);
	coalesce->coalescecollid = exprCollation((Node *) value);
	coalesce->args = list_make2(value, otherwise);
	coalesce->location = -1;
	return (Expr *) coalesce;
}

/* By the output function of one type and the input function of the other. */
Expr *
cast_by_text(Expr *value, Oid type, Oid collation)
{
	CoerceViaIO *cast = makeNode(CoerceViaIO);

	cast->arg = value;
	cast->resulttype = type;
	cast->resultcollid = collation;
	cast->location = -1;
	return (Expr *) cast;
}

/* An aggregate without DISTINCT or ORDER BY.  The filter may be NULL. */
Aggref *
make_aggregate(Oid function, Oid type, List *args, Expr *filter)
{
	Aggref *aggref = makeNode(Aggref);
	ListCell *cell;

	aggref->aggfnoid = function;
	aggref->aggtype = type;
	aggref->aggfilter = filter;
	aggref->aggstar = function == F_COUNT_;
	aggref->aggkind = AGGKIND_NORMAL;
	aggref->location = -1;
	foreach(cell, args)
	{
		aggref->aggargtypes = lappend_oid(aggref->aggargtypes, exprType(lfirst(cell)));
		aggref->args = lappend(
			aggref->args,
			makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	}
	return aggref;
}
