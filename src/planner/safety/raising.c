/*
 * raising.c
 *		Which expressions and plan nodes could raise an error.
 *
 * Whatever is not known to be safe is taken to raise one.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/desugar.h"
#include "expr/functions.h"
#include "expr/lower.h"
#include "expr/pattern.h"
#include "planner/safety/raising.h"

/* What the caller has ruled out. */
typedef struct Assumptions
{
	const List *distances; /* whose strings are not too long */
	bool subplans_are_safe;
} Assumptions;

static bool
is_safe_operator(Oid opno, Oid collation, const List *args)
{
	Expr *left = linitial(args);
	Expr *right = llast(args);
	EngineOp op = device_operator(opno, collation, &left, &right);

	return engine_op_is(op, ENGINE_COMPARISON) || get_func_leakproof(get_opcode(opno));
}

static bool
is_safe_pattern(Call call)
{
	Pattern pattern;

	if (call.function == F_BPCHARLIKE || call.function == F_BPCHARNLIKE)
		call.function = F_TEXTLIKE;
	return as_pattern(&call, &pattern) && pattern_cannot_raise(&pattern);
}

static bool
is_safe_call(const Node *node, const Assumptions *assumed)
{
	const DistanceForm *form = list_member(assumed->distances, node) ? distance_form(node) : NULL;
	Call call;

	if (form)
		return !form->has_costs;
	if (!as_call(node, &call))
		return false;
	switch (call.function)
	{
		case F_GENERATE_SERIES_INT4_INT4:
		case F_GENERATE_SERIES_INT8_INT8:
		case F_UNNEST_ANYARRAY:
			return true;
		default:
			return is_clock((const Expr *) node) || is_safe_pattern(call) || is_harmless(node, NULL) ||
				   get_func_leakproof(call.function);
	}
}

/* True of counts, ranks, exact sums and what picks a value.  Others can overflow, or refuse an argument. */
static bool
is_safe_aggregate(Oid function)
{
	static const char *const names[] = {"min",	  "max",		  "mode",	   "bit_and",
										"bit_or", "percent_rank", "cume_dist", "lag",
										"lead",	  "first_value",  "last_value"};
	const char *name = function < FirstGenbkiObjectId ? get_func_name(function) : NULL;
	Oid result = get_func_rettype(function);

	for (size_t i = 0; name && i < lengthof(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return name && (result == INT8OID || result == NUMERICOID || result == BOOLOID);
}

static bool
is_safe_node(const Node *node, const Assumptions *assumed)
{
	const OpExpr *op = (const OpExpr *) node;
	const ScalarArrayOpExpr *in = (const ScalarArrayOpExpr *) node;

	switch (nodeTag(node))
	{
		case T_Param:
			/* An executor's parameter may be an initplan that is yet to run. */
			return assumed->subplans_are_safe || ((const Param *) node)->paramkind == PARAM_EXTERN;
		case T_SubPlan:
			return assumed->subplans_are_safe && ((const SubPlan *) node)->subLinkType != EXPR_SUBLINK &&
				   ((const SubPlan *) node)->subLinkType != ROWCOMPARE_SUBLINK;
		case T_OpExpr:
			return is_safe_operator(op->opno, op->inputcollid, op->args) || is_safe_call(node, assumed);
		case T_DistinctExpr:
		case T_NullIfExpr:
			return is_safe_operator(op->opno, op->inputcollid, op->args);
		case T_RowCompareExpr:
			return desugar((Expr *) node) && cannot_raise(desugar((Expr *) node));
		case T_ArrayExpr:
			return !((const ArrayExpr *) node)->multidims;
		case T_FuncExpr:
			return is_safe_call(node, assumed);
		case T_ScalarArrayOpExpr:
			return is_safe_operator(in->opno, in->inputcollid, in->args);
		case T_MinMaxExpr:
			return device_type(exprType(node)) && exprType(node) != TEXTOID;
		case T_SQLValueFunction:
			return is_clock((const Expr *) node);
		case T_Aggref:
			return is_safe_aggregate(((const Aggref *) node)->aggfnoid);
		case T_WindowFunc:
			return is_safe_aggregate(((const WindowFunc *) node)->winfnoid);
		case T_List:
		case T_TargetEntry:
		case T_SortGroupClause:
		case T_RangeTblFunction:
		case T_Var:
		case T_Const:
		case T_RelabelType:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_CoalesceExpr:
		case T_CaseExpr:
		case T_CaseWhen:
		case T_CaseTestExpr:
		case T_RowExpr:
		case T_GroupingFunc:
		case T_NextValueExpr:
			return true;
		default:
			return false;
	}
}

static bool
risk_walker(Node *node, Assumptions *assumed)
{
	return node != NULL &&
		   (!is_safe_node(node, assumed) || expression_tree_walker(node, risk_walker, assumed));
}

bool
cannot_raise(const void *expr)
{
	return !risk_walker((Node *) expr, &(Assumptions){0});
}

/* True if the expression can raise no error but that a string of one of these distances is too long. */
bool
raises_only_for_length(const void *expr, const List *distances)
{
	return !risk_walker((Node *) expr, &(Assumptions){.distances = distances});
}

/* For a caller that looks at the statement's subplans by themselves. */
bool
may_raise_itself(const void *expr)
{
	return risk_walker((Node *) expr, &(Assumptions){.subplans_are_safe = true});
}

/* A subquery that stands for a value raises an error if it has a second row. */
bool
runs_scalar_subquery(const Plan *plan)
{
	return may_raise_itself(plan->initPlan);
}

/* True if it is absent, or a constant integer that is not negative. */
static bool
is_valid_count(const void *expr)
{
	const Const *count = expr;

	if (!count || !IsA(count, Const) || count->constisnull)
		return !count;
	return count->consttype == INT8OID	 ? DatumGetInt64(count->constvalue) >= 0
		   : count->consttype == INT4OID ? DatumGetInt32(count->constvalue) >= 0
										 : false;
}

/* A frame's offset may be refused, and a time may be out of range once it is added. */
static bool
frame_may_raise(const Plan *plan)
{
	return IsA(plan, WindowAgg) && !(is_valid_count(frame_offset((const WindowAgg *) plan, false)) &&
									 is_valid_count(frame_offset((const WindowAgg *) plan, true)));
}

static bool
limit_may_raise(const Plan *plan)
{
	return IsA(plan, Limit) && !(is_valid_count(((const Limit *) plan)->limitOffset) &&
								 is_valid_count(((const Limit *) plan)->limitCount));
}

/* Other than by one of the node's expressions. */
static bool
setup_may_raise(const Plan *plan)
{
	return runs_scalar_subquery(plan) || frame_may_raise(plan);
}

/* Leaves out the node's children, and what is within its subplans. */
bool
node_may_raise(const Plan *plan)
{
	return setup_may_raise(plan) || may_raise_itself(node_exprs(plan));
}

static bool
sources_may_raise(const PlannedStmt *statement, const Plan *plan, Bitmapset **ctes_seen)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(plan, RecursiveUnion) || setup_may_raise(plan) || limit_may_raise(plan) ||
		!cannot_raise(node_exprs(plan)))
		return true;
	foreach(cell, row_sources(statement, plan, ctes_seen))
		if (lfirst(cell) && sources_may_raise(statement, lfirst(cell), ctes_seen))
			return true;
	return false;
}

/* Looks into the CTEs that the subtree reads too.  A recursive one might never end. */
bool
subtree_may_raise(const PlannedStmt *statement, const Plan *plan)
{
	return sources_may_raise(statement, plan, &(Bitmapset *){NULL});
}
