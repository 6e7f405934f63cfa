/*
 * logical.c
 *		Makes the nodes of a logical plan, and answers questions about them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#include "expr/functions.h"
#include "expr/lower.h"
#include "planner/analyze/notes.h"
#include "planner/analyze/planning.h"
#include "planner/analyze/plans.h"
#include "planner/analyze/stock_order.h"
#include "planner/logical/logical.h"
#include "planner/safety/raising.h"

Logical *
new_relation(Normalizer *normalizer, LogicalKind kind, double rows)
{
	Logical *relation = palloc(sizeof(Logical));

	normalizer->relations = lappend(list_copy(normalizer->relations), relation);
	*relation = (Logical){kind, bms_make_singleton(list_length(normalizer->relations)), .rows = Max(rows, 1)};
	return relation;
}

Logical *
node_relation(Normalizer *normalizer, Plan *node, List **columns)
{
	Logical *relation = new_relation(normalizer, LOGICAL_NODE, node->plan_rows);
	ListCell *cell;

	relation->node = node;
	foreach(cell, node->targetlist)
		relation->origin_targets =
			lappend(relation->origin_targets,
					makeVarFromTargetEntry(list_length(normalizer->relations), lfirst(cell)));
	*columns = list_copy(relation->origin_targets);
	return relation;
}

static Node *
renumbering_mutator(Node *node, int *numbers)
{
	const Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var) || (int) var->varno != numbers[0])
		return expression_tree_mutator(node, renumbering_mutator, numbers);
	return (Node *) makeVar(numbers[1], var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
}

/* Changes one varno to another. */
void *
renumber(void *expr, int from, int to)
{
	return renumbering_mutator(expr, (int[]){from, to});
}

/* A second scan of a table, with the same conditions. */
Logical *
copy_table(Normalizer *normalizer, const Logical *table)
{
	Logical *copy = new_relation(normalizer, LOGICAL_TABLE, table->rows);

	copy->scanrelid = table->scanrelid;
	copy->members = table->members;
	copy->tuples = table->tuples;
	copy->plain_rows = table->plain_rows;
	copy->quals =
		renumber(table->quals, bms_singleton_member(table->relations), bms_singleton_member(copy->relations));
	return copy;
}

Logical *
logical_join(JoinType type, Logical *left, Logical *right, List *on, double rows)
{
	Logical *join = palloc(sizeof(Logical));

	*join = (Logical){LOGICAL_JOIN,
					  bms_union(left->relations, right->relations),
					  .rows = Max(rows, 1),
					  .type = type,
					  .left = left,
					  .right = right,
					  .on = on};
	return join;
}

Logical *
relation_of(const Normalizer *normalizer, const Var *var)
{
	return list_nth(normalizer->relations, (int) var->varno - 1);
}

/* Each comes once.  This looks into aggregates. */
List *
vars_of(const void *expr)
{
	return list_concat_unique(NIL, pull_var_clause((Node *) expr, PVC_RECURSE_AGGREGATES));
}

Bitmapset *
relations_of(const void *expr)
{
	Bitmapset *relations = NULL;
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) expr, PVC_RECURSE_AGGREGATES))
		relations = bms_add_member(relations, (int) lfirst_node(Var, cell)->varno);
	return relations;
}

static bool
is_of(const Node *expr, const Bitmapset *relations)
{
	const Bitmapset *own = relations_of(expr);

	return !bms_is_empty(own) && bms_is_subset(own, relations);
}

/* The condition as "first = second" for two sets of relations, if a device can hash that.  Otherwise NULL. */
OpExpr *
as_equality(Node *qual, const Bitmapset *first, const Bitmapset *second)
{
	OpExpr *op = (OpExpr *) qual;
	Expr *left;
	Expr *right;

	if (!IsA(qual, OpExpr) || list_length(op->args) != 2)
		return NULL;
	left = linitial(op->args);
	right = lsecond(op->args);
	if (is_of((Node *) right, first) && is_of((Node *) left, second) && OidIsValid(get_commutator(op->opno)))
	{
		op = memcpy(palloc(sizeof(OpExpr)), op, sizeof(OpExpr));
		op->args = list_make2(right, left);
		op->opno = get_commutator(op->opno);
		op->opfuncid = get_opcode(op->opno);
	}
	else if (!is_of((Node *) left, first) || !is_of((Node *) right, second))
		return NULL;
	return device_operator(((OpExpr *) qual)->opno, op->inputcollid, &left, &right) == ENGINE_OP_EQUAL &&
				   !contain_subplans(qual)
			   ? op
			   : NULL;
}

static bool
has_qual(List *quals, Node *qual)
{
	OpExpr commuted;

	if (list_member(quals, qual) || !IsA(qual, OpExpr) || list_length(((OpExpr *) qual)->args) != 2)
		return list_member(quals, qual);
	commuted = *(OpExpr *) qual;
	commuted.opno = get_commutator(commuted.opno);
	commuted.opfuncid = InvalidOid;
	commuted.args = list_make2(lsecond(commuted.args), linitial(commuted.args));
	return list_member(quals, &commuted);
}

static bool
has_all(List *quals, List *others)
{
	ListCell *cell;

	foreach(cell, others)
		if (!has_qual(quals, lfirst(cell)))
			return false;
	return true;
}

/* In any order, and with their sides either way round. */
bool
are_same_quals(List *a, List *b)
{
	return has_all(a, b) && has_all(b, a);
}

bool
logical_may_raise(const Normalizer *normalizer, const Logical *tree)
{
	check_stack_depth();
	if (!cannot_raise(list_make2(tree->quals, tree->on)))
		return true;
	if (tree->kind == LOGICAL_JOIN)
		return logical_may_raise(normalizer, tree->left) || logical_may_raise(normalizer, tree->right);
	return tree->kind == LOGICAL_NODE && subtree_may_raise(normalizer->options.statement, tree->node);
}

/* 0 if there are no statistics. */
static double
distinct_in_table(const PlannedStmt *statement, Index index, AttrNumber column, double tuples)
{
	HeapTuple statistics =
		SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(rt_fetch(index, statement->rtable)->relid),
						Int16GetDatum(column), BoolGetDatum(false));
	double distinct;

	if (!statistics)
		return 0;
	distinct = ((Form_pg_statistic) GETSTRUCT(statistics))->stadistinct;
	ReleaseSysCache(statistics);
	return distinct < 0 ? -distinct * tuples : distinct;
}

/* Estimates the values that an expression has before any condition.  It counts as its first column. */
double
count_distinct(const Normalizer *normalizer, const Node *expr)
{
	const PlannedStmt *statement = normalizer->options.statement;
	List *vars = vars_of(expr);
	const Var *var = vars != NIL ? linitial(vars) : NULL;
	const Logical *relation = var ? relation_of(normalizer, var) : NULL;
	double distinct = 0;

	if (!var)
		return 1;
	if (relation->kind == LOGICAL_TABLE)
	{
		distinct = distinct_in_table(statement, relation->scanrelid, var->varattno, relation->tuples);
		return Max(distinct > 0 ? distinct : relation->tuples, 1);
	}
	var = (const Var *) traced_target(statement, relation->node, var->varattno);
	if (IsA(var, Var) && !IS_SPECIAL_VARNO(var->varno) &&
		rt_fetch(var->varno, statement->rtable)->rtekind == RTE_RELATION)
		distinct =
			distinct_in_table(statement, var->varno, var->varattno, table_size(statement, var->varno).tuples);
	return Max(distinct > 0 ? distinct : relation->rows, 1);
}

bool
are_columns(List *exprs)
{
	ListCell *cell;

	foreach(cell, exprs)
		if (!IsA(lfirst(cell), Var))
			return false;
	return true;
}
