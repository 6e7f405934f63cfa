/*
 * stock_order.c
 *		Works out again the order that the planner knew a node's rows to have.
 *
 * A finished plan keeps no path keys.  But an order starts at a sort or an index, and the nodes above can
 * have relied only on those of its keys that they can get from the node's columns.  Expressions are compared
 * after tracing them down to the scans.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/stratnum.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "expr/columns.h"
#include "expr/lower.h"
#include "expr/types.h"
#include "plan/scan_spec.h"
#include "planner/analyze/join_distances.h"
#include "planner/analyze/plans.h"
#include "planner/analyze/stock_order.h"

/* A union's columns have a special varno: this, less its node's id. */
#define UNION_VARNO (-100)

typedef struct Tracing
{
	const PlannedStmt *statement;
	const Plan *plan;
} Tracing;

/* What holds for all of a node's rows. */
typedef struct Equalities
{
	List *pairs;			/* of expressions that are equal */
	Bitmapset *loop_params; /* which change from row to row */
} Equalities;

typedef struct TracedKey
{
	Node *expr;
	OrderKey order;
} TracedKey;

static const Plan *
first_child(const Plan *plan)
{
	return plan->lefttree || other_children(plan) == NIL ? plan->lefttree : linitial(other_children(plan));
}

/* What is true of one partition is true of all, which does not hold for the branches of a UNION ALL. */
static bool
is_union(const PlannedStmt *statement, const Plan *plan)
{
	return (IsA(plan, Append) || IsA(plan, MergeAppend)) && !appends_partitions(statement, plan);
}

static Node *
tracing_mutator(Node *node, Tracing *tracing)
{
	const Plan *plan = tracing->plan;
	const Var *var = (Var *) node;

	if (node != NULL && IsA(node, RelabelType))
		return tracing_mutator((Node *) ((RelabelType *) node)->arg, tracing);
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, tracing_mutator, tracing);
	if (is_union(tracing->statement, plan))
		return (Node *) makeVar(UNION_VARNO - abs(plan->plan_node_id), var->varattno, var->vartype, -1,
								InvalidOid, 0);
	if (var->varno == INNER_VAR)
		return traced_target(tracing->statement, plan->righttree, var->varattno);
	if (var->varno == OUTER_VAR || (IsA(plan, SubqueryScan) && var->varattno > 0))
		return traced_target(tracing->statement, first_child(plan), var->varattno);
	if (var->varno == INDEX_VAR && IsA(plan, IndexOnlyScan))
		return tracing_mutator(
			(Node *) get_tle_by_resno(((IndexOnlyScan *) plan)->indextlist, var->varattno)->expr, tracing);
	return (Node *) makeVar(var->varno, var->varattno, var->vartype, -1, InvalidOid, 0);
}

static Node *
trace(const PlannedStmt *statement, const Plan *plan, const void *expr)
{
	return tracing_mutator((Node *) expr, &(Tracing){statement, plan});
}

/* A node's column as an expression on the scans and unions below.  The first partition stands for all. */
Node *
traced_target(const PlannedStmt *statement, const Plan *plan, AttrNumber column)
{
	check_stack_depth();
	return trace(statement, plan, list_nth_node(TargetEntry, plan->targetlist, column - 1)->expr);
}

static List *
add_key(List *keys, Node *expr, Oid sort_operator, Oid collation, bool nulls_first)
{
	TracedKey *key = palloc(sizeof(TracedKey));

	*key = (TracedKey){expr, {0, sort_operator, collation, nulls_first}};
	return lappend(keys, key);
}

#define ADD_SORT_KEYS(keys, node, source)                                                                    \
	for (int i = 0; i < (node)->numCols; i++)                                                                \
	(keys) = add_key(keys, traced_target(statement, source, (node)->sortColIdx[i]),                          \
					 (node)->sortOperators[i], (node)->collations[i], (node)->nullsFirst[i])

static bool
order_of_index(const PlannedStmt *statement, const Scan *scan, Oid oid, ScanDirection direction, List **keys)
{
	Relation index = index_open(oid, AccessShareLock);
	bool is_known = index->rd_rel->relam == BTREE_AM_OID || !index->rd_indam->amcanorder;
	List *exprs = RelationGetIndexExpressions(index);
	int next = 0;

	ChangeVarNodes((Node *) exprs, 1, (int) scan->scanrelid, 0);
	for (int i = 0; index->rd_rel->relam == BTREE_AM_OID && i < index->rd_index->indnkeyatts; i++)
	{
		AttrNumber column = index->rd_index->indkey.values[i];
		bool is_backward = ScanDirectionIsBackward(direction);
		bool descends = is_backward != ((index->rd_indoption[i] & INDOPTION_DESC) != 0);
		Oid table = rt_fetch(scan->scanrelid, statement->rtable)->relid;
		Node *expr = column != 0 ? (Node *) makeVar((int) scan->scanrelid, column, get_atttype(table, column),
													-1, InvalidOid, 0)
								 : list_nth(exprs, next++);

		*keys =
			add_key(*keys, trace(statement, &scan->plan, expr),
					get_opfamily_member(index->rd_opfamily[i], index->rd_opcintype[i], index->rd_opcintype[i],
										descends ? BTGreaterStrategyNumber : BTLessStrategyNumber),
					index->rd_indcollation[i],
					is_backward != ((index->rd_indoption[i] & INDOPTION_NULLS_FIRST) != 0));
	}
	index_close(index, NoLock);
	return is_known;
}

static bool
keeps_outer_rows(const Plan *plan)
{
	JoinType type = ((const Join *) plan)->jointype;

	return type == JOIN_INNER || type == JOIN_LEFT || type == JOIN_SEMI || type == JOIN_ANTI;
}

/* False if the node may have an order that cannot be told. */
static bool
order_of(const PlannedStmt *statement, const Plan *plan, List **keys)
{
	const IndexScan *scan = (const IndexScan *) plan;
	const IndexOnlyScan *only = (const IndexOnlyScan *) plan;
	ListCell *cell;

	check_stack_depth();
	switch (nodeTag(plan))
	{
		case T_Sort:
		case T_IncrementalSort:
			ADD_SORT_KEYS(*keys, (const Sort *) plan, plan->lefttree);
			return true;
		case T_GatherMerge:
			ADD_SORT_KEYS(*keys, (const GatherMerge *) plan, plan->lefttree);
			return true;
		case T_MergeAppend:
			ADD_SORT_KEYS(*keys, (const MergeAppend *) plan, plan);
			return true;
		case T_IndexScan:
			return scan->indexorderby == NIL &&
				   order_of_index(statement, &scan->scan, scan->indexid, scan->indexorderdir, keys);
		case T_IndexOnlyScan:
			return only->indexorderby == NIL &&
				   order_of_index(statement, &only->scan, only->indexid, only->indexorderdir, keys);
		case T_Append:
			if (appends_partitions(statement, plan))
				return order_of(statement, first_child(plan), keys);
			foreach(cell, other_children(plan))
				if (!order_of(statement, lfirst(cell), keys) || *keys != NIL)
					return false;
			return true;
		case T_Agg:
			if (((const Agg *) plan)->aggstrategy != AGG_SORTED || ((const Agg *) plan)->chain != NIL)
				return true;
			return ((const Agg *) plan)->groupingSets == NIL && order_of(statement, plan->lefttree, keys);
		case T_NestLoop:
		case T_MergeJoin:
			return !keeps_outer_rows(plan) || order_of(statement, plan->lefttree, keys);
		case T_Group:
		case T_Unique:
		case T_Limit:
		case T_Material:
		case T_Memoize:
		case T_Result:
		case T_SubqueryScan:
		case T_WindowAgg:
			return !first_child(plan) || order_of(statement, first_child(plan), keys);
		case T_SetOp:
			return ((const SetOp *) plan)->strategy == SETOP_HASHED;
		case T_FunctionScan:
			return !((const FunctionScan *) plan)->funcordinality;
		case T_SeqScan:
		case T_BitmapHeapScan:
		case T_ValuesScan:
		case T_HashJoin:
			return true;
		case T_Gather:
			return !((const Gather *) plan)->single_copy || order_of(statement, plan->lefttree, keys);
		default:
			return is_fuzzy_scan(plan);
	}
}

/* A loop's parameter equals a value of its outer row. */
static void
add_loop_params(const PlannedStmt *statement, const NestLoop *loop, Equalities *known)
{
	ListCell *cell;

	foreach(cell, loop->nestParams)
	{
		const NestLoopParam *given = lfirst(cell);
		Param *param = makeNode(Param);

		param->paramkind = PARAM_EXEC;
		param->paramid = given->paramno;
		param->paramtype = exprType((Node *) given->paramval);
		param->paramtypmod = exprTypmod((Node *) given->paramval);
		param->paramcollid = exprCollation((Node *) given->paramval);
		known->pairs =
			lappend(known->pairs, list_make2(trace(statement, &loop->join.plan, given->paramval), param));
		known->loop_params = bms_add_member(known->loop_params, given->paramno);
	}
}

static void
add_equalities(const PlannedStmt *statement, const Plan *plan, Equalities *known)
{
	bool is_inner = !is_join(plan) || ((const Join *) plan)->jointype == JOIN_INNER;
	List *quals = is_inner ? node_conjuncts(plan) : plan->qual;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, quals)
	{
		const OpExpr *op = lfirst(cell);

		if (IsA(op, OpExpr) && list_length(op->args) == 2 &&
			op_mergejoinable(op->opno, exprType(linitial(op->args))))
			known->pairs = lappend(known->pairs, trace(statement, plan, op->args));
	}
	if (IsA(plan, NestLoop))
		add_loop_params(statement, (const NestLoop *) plan, known);
	if (first_child(plan) && !is_union(statement, plan) && (!is_join(plan) || keeps_outer_rows(plan)))
		add_equalities(statement, first_child(plan), known);
	if (is_join(plan) && is_inner)
		add_equalities(statement, plan->righttree, known);
}

static List *
inputs_of(Node *expr)
{
	return pull_var_clause(expr, PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_WINDOWFUNCS);
}

/* Adds the columns that any condition below equates with a column, or that a loop passes to its inner side.
 */
static void
add_linked_columns(const PlannedStmt *statement, const Plan *plan, List **columns)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, node_conjuncts(plan))
	{
		const OpExpr *op = lfirst(cell);

		if (IsA(op, OpExpr) && list_length(op->args) == 2 && contain_var_clause(linitial(op->args)) &&
			contain_var_clause(lsecond(op->args)) && op_mergejoinable(op->opno, exprType(linitial(op->args))))
			*columns = list_concat(*columns, inputs_of(trace(statement, plan, op->args)));
	}
	foreach(cell, IsA(plan, NestLoop) ? ((const NestLoop *) plan)->nestParams : NIL)
		*columns = list_concat(*columns,
							   inputs_of(trace(statement, plan, lfirst_node(NestLoopParam, cell)->paramval)));
	if (first_child(plan))
		add_linked_columns(statement, first_child(plan), columns);
	if (plan->righttree)
		add_linked_columns(statement, plan->righttree, columns);
}

/* True if a node above might have a key that is no column: by computing it, or as something equal to it. */
static bool
may_be_derived(const PlannedStmt *statement, const Plan *plan, List *targets, Node *key)
{
	List *columns = IsA(key, Var) ? NIL : inputs_of((Node *) targets);

	add_linked_columns(statement, plan, &columns);
	return !equal(list_difference(inputs_of(key), columns), inputs_of(key));
}

/* An expression, and all that equal it. */
static List *
equals_of(Node *expr, List *pairs)
{
	List *equals = list_make1(expr);

	for (int i = 0; i < list_length(equals); i++)
	{
		ListCell *cell;

		foreach(cell, pairs)
			if (list_member(lfirst(cell), list_nth(equals, i)))
				equals = list_concat_unique(equals, lfirst(cell));
	}
	return equals;
}

static bool
has_constant(List *exprs, const Equalities *known)
{
	ListCell *cell;

	foreach(cell, exprs)
		if (is_scalar(lfirst(cell)) && !bms_overlap(executor_params(lfirst(cell)), known->loop_params))
			return true;
	return false;
}

/* An expression that is computed both below an outer join and above it has two values. */
static bool
is_ambiguous(const Plan *plan, List *targets, AttrNumber column)
{
	List *own = target_exprs(plan);
	Node *traced = list_nth(targets, column - 1);

	for (int i = column; i < list_length(targets) && !IsA(traced, Var); i++)
		if (equal(list_nth(targets, i), traced) && !equal(list_nth(own, i), list_nth(own, column - 1)))
			return true;
	return false;
}

/* Sets the key's column to the first target that is among the expressions, or to 0. */
static bool
find_column(const Plan *plan, List *targets, List *exprs, TracedKey *key)
{
	const TypeCacheEntry *type;
	bool descends;

	for (int i = 0; i < list_length(exprs) && key->order.column == 0; i++)
		for (int column = list_length(targets); column > 0; column--)
			if (equal(list_nth(targets, column - 1), list_nth(exprs, i)))
				key->order.column = (AttrNumber) column;
	if (key->order.column == 0)
		return true;
	if (is_ambiguous(plan, targets, key->order.column) ||
		!is_usual_order(key->order.sort_operator, getBaseType(exprType(key->expr)), &descends))
		return false;
	type = lookup_type_cache(
		getBaseType(
			exprType((Node *) list_nth_node(TargetEntry, plan->targetlist, key->order.column - 1)->expr)),
		TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	/* A cast that keeps the bytes may change the order. */
	if (exprType(key->expr) == exprType(list_nth(targets, key->order.column - 1)))
		return key->order.sort_operator == (descends ? type->gt_opr : type->lt_opr);
	key->order.sort_operator = descends ? type->gt_opr : type->lt_opr;
	return OidIsValid(key->order.sort_operator);
}

/*
 * Gives OrderKeys by which sorted rows keep any promise that the node has made of its own.  False if that
 * cannot be told: a key that is no column may be one that this has failed to recognise.
 */
bool
visible_order(const PlannedStmt *statement, const Plan *plan, List **keys)
{
	List *traced = NIL;
	Equalities known = {0};
	List *targets;
	bool has_gap = false;
	ListCell *cell;

	if (!order_of(statement, plan, &traced))
		return false;
	if (traced == NIL)
		return true;
	targets = (List *) trace(statement, plan, target_exprs(plan));
	add_equalities(statement, plan, &known);
	foreach(cell, traced)
	{
		TracedKey *key = lfirst(cell);
		List *equals = equals_of(key->expr, known.pairs);

		if (!find_column(plan, targets, equals, key))
			return false;
		if (key->order.column != 0 && has_gap)
			return false;
		if (key->order.column != 0)
			*keys = lappend(*keys, &key->order);
		else if (!has_gap && !has_constant(equals, &known))
		{
			if (may_be_derived(statement, plan, targets, key->expr))
				return false;
			has_gap = true;
		}
	}
	return *keys != NIL || !has_gap;
}
