/*
 * desugar.c
 *		Says some of SQL's forms with those that a device has.
 *
 * An operand may then appear twice.  A device has no volatile functions, and computes it once.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/desugar.h"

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

static Expr *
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
	return make_opclause(opno, BOOLOID, false, linitial(like->args), lsecond(like->args), InvalidOid,
						 like->inputcollid);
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
		case T_OpExpr:
			return get_opcode(op->opno) == F_TEXTNLIKE ? negated(with_operator(OID_TEXT_LIKE_OP, op)) : NULL;
		default:
			return NULL;
	}
}
