/*
 * set_operation.c
 *		Restates INTERSECT and EXCEPT over the rows of both sides, with a flag that is 1 for the right one.
 *
 * Without ALL that is a grouping with a condition on the flags.  With ALL it is a window, which numbers the
 * equal rows and keeps as many as are due.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "expr/formulas.h"
#include "planner/analyze/plans.h"
#include "planner/analyze/stock_order.h"
#include "planner/logical/logical.h"
#include "planner/safety/raising.h"

/* The columns that are compared come first, and the flag last. */
typedef struct BothSides
{
	const SetOp *set_op;
	Plan *rows;
	Expr *flag;
	AttrNumber *columns;
	Oid *operators;
	Oid *collations;
	List *order; /* OrderKeys for all columns and the flag */
} BothSides;

static List *
with_flag(const Plan *plan, Expr *flag)
{
	return lappend(pass_through_targets(plan),
				   makeTargetEntry(flag, (AttrNumber) (list_length(plan->targetlist) + 1), NULL, false));
}

static Plan *
flag_side(Normalizer *normalizer, Plan *side, int flag)
{
	Result *result = makeNode(Result);

	result->plan = *side;
	result->plan.type = T_Result;
	result->plan.targetlist = with_flag(side, int_const(flag));
	result->plan.qual = result->plan.initPlan = NIL;
	result->plan.lefttree = normalize_node(normalizer, side, false);
	result->plan.righttree = NULL;
	set_origin(&result->plan, NULL);
	return &result->plan;
}

/* Before PostgreSQL 18 the node's one child has such rows. */
static Plan *
flagged_rows(Normalizer *normalizer, const Plan *plan)
{
	Append *append;

	if (!plan->righttree)
		return normalize_node(normalizer, plan->lefttree, false);
	append = emit_append(plan, list_make2(flag_side(normalizer, plan->lefttree, 0),
										  flag_side(normalizer, plan->righttree, 1)));
	append->plan.targetlist =
		with_flag(plan, (Expr *) makeVar(OUTER_VAR, (AttrNumber) (list_length(plan->targetlist) + 1), INT4OID,
										 -1, InvalidOid, 0));
	append->plan.plan_rows = plan->lefttree->plan_rows + plan->righttree->plan_rows;
	append->plan.initPlan = NIL;
	set_origin(&append->plan, NULL);
	return &append->plan;
}

/* The keys that the order lacks are added in any that is cheap. */
static bool
describe_columns(BothSides *both)
{
	int count = list_length(both->rows->targetlist);
	Bitmapset *ordered = NULL;
	ListCell *cell;

	both->columns = palloc(count * sizeof(AttrNumber));
	both->operators = palloc(count * sizeof(Oid));
	both->collations = palloc(count * sizeof(Oid));
	foreach(cell, both->order)
		ordered = bms_add_member(ordered, ((const OrderKey *) lfirst(cell))->column);
	for (int i = 0; i < count; i++)
	{
		Var *column = makeVarFromTargetEntry(OUTER_VAR, list_nth(both->rows->targetlist, i));
		const TypeCacheEntry *type = lookup_type_cache(column->vartype, TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR);
		OrderKey *key = palloc(sizeof(OrderKey));

		both->flag = (Expr *) column;
		both->columns[i] = column->varattno;
		both->operators[i] = type->eq_opr;
		both->collations[i] = i < both->set_op->numCols ? set_op_collations(both->set_op)[i] : InvalidOid;
		*key = (OrderKey){column->varattno, type->lt_opr,
						  OidIsValid(both->collations[i]) ? C_COLLATION_OID : InvalidOid, false};
		if (!OidIsValid(type->eq_opr) || !OidIsValid(type->lt_opr))
			return false;
		if (!bms_is_member(column->varattno, ordered))
			both->order = lappend(both->order, key);
	}
	return count == both->set_op->numCols + 1;
}

static void
take_place(Plan *made, const BothSides *both, Plan *child, Expr *condition)
{
	NodeTag type = nodeTag(made);

	*made = both->set_op->plan;
	made->type = type;
	made->qual = list_make1(condition);
	made->lefttree = child;
	made->righttree = NULL;
	set_origin(made, &both->set_op->plan);
}

static Plan *
as_grouping(const BothSides *both, bool is_sorted)
{
	Expr *least = (Expr *) make_aggregate(F_MIN_INT4, INT4OID, list_make1(both->flag), NULL);
	Expr *greatest = (Expr *) make_aggregate(F_MAX_INT4, INT4OID, list_make1(both->flag), NULL);
	Agg *agg = makeNode(Agg);

	take_place(&agg->plan, both,
			   is_sorted ? emit_sort(both->rows, list_truncate(both->order, both->set_op->numCols), NULL)
						 : both->rows,
			   both->set_op->cmd == SETOPCMD_INTERSECT ? apply_operator("<", least, greatest)
													   : apply_operator("=", greatest, int_const(0)));
	agg->aggstrategy = is_sorted ? AGG_SORTED : AGG_HASHED;
	agg->numCols = both->set_op->numCols;
	agg->grpColIdx = both->columns;
	agg->grpOperators = both->operators;
	agg->grpCollations = both->collations;
	agg->numGroups = (long) Min(2.0 * (double) both->set_op->numGroups, both->rows->plan_rows);
	return &agg->plan;
}

/* With a side, it counts the rows of that one. */
static Expr *
window_call(Oid function, const BothSides *both, int side)
{
	WindowFunc *call = makeNode(WindowFunc);

	call->winfnoid = function;
	call->wintype = INT8OID;
	call->winagg = call->winstar = function == F_COUNT_;
	call->aggfilter = call->winagg ? apply_operator("=", both->flag, int_const(side)) : NULL;
	return (Expr *) call;
}

static Plan *
as_window(const BothSides *both)
{
	Expr *number = window_call(F_ROW_NUMBER, both, 0);
	Expr *lefts = window_call(F_COUNT_, both, 0);
	Expr *rights = window_call(F_COUNT_, both, 1);
	WindowAgg *window = makeNode(WindowAgg);

	take_place(
		&window->plan, both, emit_sort(both->rows, both->order, NULL),
		make_andclause(list_make2(
			apply_operator("<=", number, lefts),
			apply_operator(both->set_op->cmd == SETOPCMD_INTERSECT_ALL ? "<=" : ">", number, rights))));
	window->partNumCols = both->set_op->numCols;
	window->partColIdx = both->columns;
	window->partOperators = both->operators;
	window->partCollations = both->collations;
	window->frameOptions = FRAMEOPTION_DEFAULTS;
	window->topWindow = true;
	return &window->plan;
}

/* PostgreSQL 18 does not read the right side past the end of the left one. */
Plan *
normalize_set_operation(Normalizer *normalizer, Plan *plan, bool needs_order)
{
	Normalizer before = *normalizer;
	BothSides both = {(const SetOp *) plan};
	bool is_sorted = needs_order && both.set_op->strategy == SETOP_SORTED;

	if (both.set_op->numCols == 0 ||
		(is_sorted && !visible_order(normalizer->options.statement, plan->lefttree, &both.order)))
		return plan;
	normalizer->options.is_partial = false;
	both.rows = flagged_rows(normalizer, plan);
	normalizer->options.is_partial = before.options.is_partial;
	if (!describe_columns(&both))
	{
		*normalizer = before;
		return plan;
	}
	normalizer->changes.may_add_errors |= (plan->righttree || normalizer->options.is_partial) &&
										  subtree_may_raise(normalizer->options.statement, plan);
	return both.set_op->cmd == SETOPCMD_INTERSECT || both.set_op->cmd == SETOPCMD_EXCEPT
			   ? as_grouping(&both, is_sorted)
			   : as_window(&both);
}
