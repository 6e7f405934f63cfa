/*
 * desugar.c
 *		Says some of SQL's forms with those that a device has.
 *
 * An operand may then appear twice.  A device has no volatile functions, and computes it once.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "expr/desugar.h"

/* A square root with so many more places rounds as the exact one does. */
#define ROOT_PLACES 200

/* Without "otherwise", that is null. */
Expr *
make_choice(Expr *condition, Expr *then, Expr *otherwise)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = condition;
	when->result = then;
	choice->casetype = exprType((Node *) then);
	choice->casecollid = exprCollation((Node *) then);
	choice->args = list_make1(when);
	choice->defresult =
		otherwise ? otherwise : (Expr *) makeNullConst(choice->casetype, -1, choice->casecollid);
	return (Expr *) choice;
}

static Expr *
negated(Expr *condition)
{
	return makeBoolExpr(NOT_EXPR, list_make1(condition), -1);
}

Expr *
is_null(Expr *value)
{
	NullTest *test = makeNode(NullTest);

	test->arg = value;
	test->nulltesttype = IS_NULL;
	return (Expr *) test;
}

static Expr *
or_else(Expr *condition, Expr *otherwise)
{
	CoalesceExpr *either = makeNode(CoalesceExpr);

	either->coalescetype = BOOLOID;
	either->args = list_make2(condition, otherwise);
	return (Expr *) either;
}

static Expr *
with_operator(Oid opno, const OpExpr *like)
{
	Expr *op = make_opclause(opno, BOOLOID, false, linitial(like->args), lsecond(like->args), InvalidOid,
							 like->inputcollid);

	set_opfuncid((OpExpr *) op);
	return op;
}

static Expr *
desugar_test(const BooleanTest *test)
{
	BoolTestType type = test->booltesttype;
	Expr *holds = type == IS_UNKNOWN || type == IS_NOT_UNKNOWN
					  ? is_null(test->arg)
					  : or_else(type == IS_FALSE || type == IS_NOT_FALSE ? negated(test->arg) : test->arg,
								(Expr *) makeBoolConst(false, false));

	return type == IS_TRUE || type == IS_FALSE || type == IS_UNKNOWN ? holds : negated(holds);
}

static Expr *
desugar_distinct(const DistinctExpr *distinct)
{
	Expr *both_null = makeBoolExpr(
		AND_EXPR, list_make2(is_null(linitial(distinct->args)), is_null(lsecond(distinct->args))), -1);

	return negated(or_else(with_operator(distinct->opno, distinct), both_null));
}

/* Nothing else that a device knows has a CaseTestExpr, and a CASE within a condition is left alone. */
static Node *
operand_mutator(Node *node, Expr *operand)
{
	if (node == NULL || IsA(node, CaseExpr) || IsA(node, ArrayCoerceExpr))
		return node;
	return IsA(node, CaseTestExpr) ? (Node *) operand
								   : expression_tree_mutator(node, operand_mutator, operand);
}

static Expr *
desugar_case(CaseExpr *simple)
{
	CaseExpr *searched = copyObject(simple);
	ListCell *cell;

	searched->arg = NULL;
	foreach(cell, searched->args)
		lfirst_node(CaseWhen, cell)->expr =
			(Expr *) operand_mutator((Node *) lfirst_node(CaseWhen, cell)->expr, simple->arg);
	return (Expr *) searched;
}

/* The first pair that is not known to be equal decides. */
static Expr *
desugar_rows(const RowCompareExpr *rows, int index)
{
	OpExpr pair = {.args = list_make2(list_nth(rows->largs, index), list_nth(rows->rargs, index)),
				   .inputcollid = list_nth_oid(rows->inputcollids, index)};
	Oid opno = list_nth_oid(rows->opnos, index);
	Expr *rest;
	Oid left;
	Oid right;
	Oid equality;

	if (index == list_length(rows->largs) - 1)
		return with_operator(opno, &pair);
	op_input_types(opno, &left, &right);
	equality = get_opfamily_member(list_nth_oid(rows->opfamilies, index), left, right, BTEqualStrategyNumber);
	rest = desugar_rows(rows, index + 1);
	return rest && OidIsValid(equality)
			   ? make_choice(with_operator(equality, &pair), rest, with_operator(opno, &pair))
			   : NULL;
}

/* NULL if there is none. */
Expr *
desugar(Expr *expr)
{
	OpExpr *op = (OpExpr *) expr;

	switch (nodeTag(expr))
	{
		case T_BooleanTest:
			return desugar_test((BooleanTest *) expr);
		case T_DistinctExpr:
			return desugar_distinct(op);
		case T_NullIfExpr:
			return make_choice(with_operator(op->opno, op),
							   (Expr *) makeNullConst(op->opresulttype, -1, op->opcollid),
							   linitial(op->args));
		case T_CaseExpr:
			return ((CaseExpr *) expr)->arg ? desugar_case((CaseExpr *) expr) : NULL;
		case T_RowCompareExpr:
			return desugar_rows((RowCompareExpr *) expr, 0);
		default:
			return NULL;
	}
}

static Expr *
numeric_call(Oid function, Oid type, List *args)
{
	return (Expr *) makeFuncExpr(function, type, args, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

/* A numeric's square root as stddev() gives it.  A NaN has no scale. */
Expr *
root_at_own_scale(Expr *numeric)
{
	Datum zero =
		DirectFunctionCall2(numeric_round, NumericGetDatum(int64_to_numeric(0)), Int32GetDatum(ROOT_PLACES));
	Const *padding = makeConst(NUMERICOID, -1, InvalidOid, -1, zero, false, false);
	Expr *padded = numeric_call(F_NUMERIC_ADD, NUMERICOID, list_make2(numeric, padding));
	CoalesceExpr *scale = makeNode(CoalesceExpr);

	scale->coalescetype = INT4OID;
	scale->args = list_make2(numeric_call(F_SCALE, INT4OID, list_make1(numeric)),
							 makeConst(INT4OID, -1, InvalidOid, sizeof(int32), 0, false, true));
	return numeric_call(F_ROUND_NUMERIC_INT4, NUMERICOID,
						list_make2(numeric_call(F_SQRT_NUMERIC, NUMERICOID, list_make1(padded)), scale));
}
