/*
 * unnest_array.c
 *		Adds to a device plan the unnest() of each row's array, in FROM or in the select list.
 *
 * The array reaches a device as its text, which is a cached column like any other expression.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "expr/cacheable.h"
#include "expr/columns.h"
#include "expr/formulas.h"
#include "planner/translate/translate.h"

/* The node's expressions refer to its outer child, and to the element and its number as the inner one. */
typedef struct Unnesting
{
	const Plan *plan;
	const FuncExpr *call;
	const FunctionScan *scan; /* NULL in the select list */
} Unnesting;

static bool
is_unnest(const Node *expr)
{
	const FuncExpr *call = (const FuncExpr *) expr;

	return IsA(call, FuncExpr) && call->funcid == F_UNNEST_ANYARRAY &&
		   has_plain_elements(exprType(linitial(call->args)));
}

static bool
match_loop(const NestLoop *loop, Unnesting *unnesting)
{
	const Plan *inner = loop->join.plan.righttree;
	const FunctionScan *scan = (const FunctionScan *) (IsA(inner, Memoize) ? inner->lefttree : inner);
	const Node *call = IsA(scan, FunctionScan) && list_length(scan->functions) == 1
						   ? linitial_node(RangeTblFunction, scan->functions)->funcexpr
						   : NULL;
	ListCell *cell;

	if (loop->nestParams == NIL || !call || !is_unnest(call) || scan->scan.plan.initPlan != NIL)
		return false;
	foreach(cell, scan->scan.plan.targetlist)
		if (!IsA(lfirst_node(TargetEntry, cell)->expr, Var) ||
			((Var *) lfirst_node(TargetEntry, cell)->expr)->varattno <= 0)
			return false;
	*unnesting = (Unnesting){&loop->join.plan, (const FuncExpr *) call, scan};
	return !contain_subplans((Node *) scan->scan.plan.qual) &&
		   (loop->join.jointype == JOIN_INNER ||
			(loop->join.jointype == JOIN_LEFT && loop->join.joinqual == NIL && scan->scan.plan.qual == NIL));
}

static bool
match_unnesting(const Plan *plan, Unnesting *unnesting)
{
	ListCell *cell;

	*unnesting = (Unnesting){plan};
	if (IsA(plan, NestLoop))
		return match_loop((const NestLoop *) plan, unnesting);
	foreach(cell, IsA(plan, ProjectSet) ? target_exprs(plan) : NIL)
	{
		if (!expression_returns_set(lfirst(cell)))
			continue;
		if (unnesting->call || !is_unnest(lfirst(cell)))
			return false;
		unnesting->call = lfirst(cell);
	}
	return unnesting->call != NULL;
}

bool
is_unnesting(const Plan *plan)
{
	return match_unnesting(plan, &(Unnesting){0});
}

static Node *
unnesting_mutator(Node *node, Unnesting *unnesting)
{
	const Param *param = (const Param *) node;
	Var *var = (Var *) node;
	ListCell *cell;

	if (node == (const Node *) unnesting->call)
		return (Node *) makeVar(INNER_VAR, 1, exprType(node), exprTypmod(node), exprCollation(node), 0);
	if (node != NULL && IsA(node, Var) && var->varno != OUTER_VAR)
	{
		if (var->varno == INNER_VAR)
			var = (Var *) list_nth_node(TargetEntry, unnesting->scan->scan.plan.targetlist, var->varattno - 1)
					  ->expr;
		return (Node *) makeVar(INNER_VAR, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
	}
	if (node != NULL && IsA(node, Param) && param->paramkind == PARAM_EXEC && unnesting->scan)
		foreach(cell, ((const NestLoop *) unnesting->plan)->nestParams)
			if (lfirst_node(NestLoopParam, cell)->paramno == param->paramid)
				return copyObject((Node *) lfirst_node(NestLoopParam, cell)->paramval);
	return expression_tree_mutator(node, unnesting_mutator, unnesting);
}

/* The Gpu node has no inner child, so EXPLAIN shows the function's own columns. */
static Node *
showing_mutator(Node *node, Unnesting *unnesting)
{
	const Var *var = (const Var *) node;

	if (node == NULL || !IsA(node, Var) || var->varno != INNER_VAR)
		return expression_tree_mutator(node, showing_mutator, unnesting);
	return (Node *) makeVar((int) unnesting->scan->scan.scanrelid, var->varattno, var->vartype,
							var->vartypmod, var->varcollid, 0);
}

/* Returns Vars for the element and its number. */
static List *
add_unnesting(PlanBuilder *builder, const Unnesting *unnesting, Side *side)
{
	double rows = unnesting->plan->plan_rows;
	bool keeps_empty = unnesting->scan && ((const Join *) unnesting->plan)->jointype == JOIN_LEFT;
	int input;

	if (unnesting->scan)
		rows = Max(rows, builder->rows[side->op] * unnesting->scan->scan.plan.plan_rows);
	input = new_input(builder, INPUT_MADE, (InputFacts){.rows = rows});
	builder->spec.inputs[input].columns = columns_like(
		list_make2(unconstify(FuncExpr *, unnesting->call), makeNullConst(INT8OID, -1, InvalidOid)), input);
	side->op = add_operator(builder,
							(OperatorSpec){.kind = ENGINE_OPERATOR_UNNEST,
										   .source = side->op,
										   .made = input,
										   .arguments = side->keys,
										   .keeps_empty = keeps_empty},
							rows);
	side->inputs = with_member(side->inputs, input);
	return builder->spec.inputs[input].columns;
}

bool
translate_unnest(PlanBuilder *builder, const Choice *choice, Side *side)
{
	const Plan *plan = choice->stock;
	GpuNode gpu_node = gpu_node_of_kind(builder, GPU_NODE_UNNEST);
	Side elements = {0};
	Unnesting unnesting;
	List *quals = NIL;
	List *targets;
	Expr *array;
	Side outer;

	if (!match_unnesting(plan, &unnesting))
		return false;
	if (choice->demand.partial || builder->rewriting->is_volatile)
		return give_reason(&builder->reason,
						   "the query is volatile, or only some of its elements may be read", NULL);
	array = (Expr *) unnesting_mutator(linitial(unnesting.call->args), &unnesting);
	if (unnesting.scan)
		quals = list_concat(list_concat_copy(unnesting.scan->scan.plan.qual, ((const Join *) plan)->joinqual),
							plan->qual);
	quals = (List *) unnesting_mutator((Node *) quals, &unnesting);
	targets = (List *) unnesting_mutator((Node *) plan->targetlist, &unnesting);
	if (contain_subplans((Node *) list_make2(targets, quals)) ||
		!translate_side(builder, outer_choice(choice),
						list_make1(cast_by_text(array, TEXTOID, DEFAULT_COLLATION_OID)), BY_PROJECTION,
						&outer))
		return false;

	elements.targets = add_unnesting(builder, &unnesting, &outer);
	gpu_node.main_op = outer.op;
	gpu_node.outer = outer.input;
	side->op = add_filter(builder, outer.op, flatten(quals, &outer, &elements), plan->plan_rows);
	side->inputs = outer.inputs;
	side->targets = flatten(target_exprs(&(Plan){.targetlist = targets}), &outer, &elements);
	side->plan = make_gpu_node(builder, plan, gpu_node, list_make1(array), NIL);
	side->plan->lefttree = outer.plan;
	if (!unnesting.scan)
	{
		hide_targets((CustomScan *) side->plan);
		return true;
	}
	side->plan->targetlist = (List *) showing_mutator((Node *) targets, &unnesting);
	side->plan->qual = (List *) showing_mutator((Node *) quals, &unnesting);
	((CustomScan *) side->plan)->custom_relids = bms_make_singleton((int) unnesting.scan->scan.scanrelid);
	return true;
}
