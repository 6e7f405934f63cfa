/*
 * correlation.c
 *		Groups a correlated subquery's rows, so that each outer row has at most one group to join.
 *
 * If all that correlates it are equalities, the groups are those of their inner sides.  Otherwise its
 * rows are first joined to the distinct values of the outer columns, and grouped by those.
 *
 * Either way only the groups that an outer row could ask for are made, as far as the conditions on
 * one table tell.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "expr/functions.h"
#include "expr/types.h"
#include "planner/logical/logical.h"
#include "planner/safety/raising.h"

/* An outer table is scanned a second time if it keeps at most this share of its rows, and is smaller. */
#define NARROW_SHARE 0.25

static Node *
with_arguments(const OpExpr *equality, Node *left, Node *right)
{
	OpExpr *copy = memcpy(palloc(sizeof(OpExpr)), equality, sizeof(OpExpr));

	copy->args = list_make2(left, right);
	return (Node *) copy;
}

/* The table that a column is of, if its conditions hold for all rows of the graph and may be tested again. */
static const Logical *
repeatable_table(const JoinGraph *graph, const Node *column)
{
	ListCell *cell;

	foreach(cell, graph->vertices)
	{
		const Vertex *vertex = lfirst(cell);

		if (!vertex->is_dependent && vertex->tree->kind == LOGICAL_TABLE &&
			bms_equal(relations_of(column), vertex->tree->relations))
			return contain_subplans((Node *) vertex->tree->quals) ? NULL : vertex->tree;
	}
	return NULL;
}

/* A key's outer column, and those that the graph's joins make equal to it in the same way. */
static List *
equal_columns(const JoinGraph *graph, const OpExpr *key)
{
	List *columns = list_make1(linitial(key->args));

	for (int i = 0; i < list_length(columns); i++)
	{
		ListCell *cell;

		foreach(cell, graph->quals)
		{
			const OpExpr *op = lfirst(cell);

			if (IsA(op, OpExpr) && op->opno == key->opno && op->inputcollid == key->inputcollid &&
				exprType(linitial(op->args)) == exprType(lsecond(op->args)) &&
				list_member(op->args, list_nth(columns, i)))
				columns = list_concat_unique(columns, op->args);
		}
	}
	return columns;
}

/* Keeps only the subquery's rows whose key one of a narrow outer table's rows has. */
static Logical *
narrow_by_key(Normalizer *normalizer, const JoinGraph *graph, Logical *tree, const OpExpr *key)
{
	ListCell *cell;

	foreach(cell, equal_columns(graph, key))
	{
		const Logical *table = repeatable_table(graph, lfirst(cell));
		double share = table ? table->rows / count_distinct(normalizer, lfirst(cell)) : 1;
		Logical *copy;
		Node *column;

		if (share > NARROW_SHARE || !IsA(strip_relabel(lfirst(cell)), Var) || !cannot_raise(table->quals))
			continue;
		copy = copy_table(normalizer, table);
		column = renumber(lfirst(cell), bms_singleton_member(table->relations),
						  bms_singleton_member(copy->relations));
		return logical_join(JOIN_SEMI, tree, copy,
							list_make1(with_arguments(key, column, lsecond(key->args))), tree->rows * share);
	}
	return tree;
}

/* Values that are equal must be the same, since anything may be computed from them. */
static bool
has_no_twins(const Var *var)
{
	const DeviceType *type = device_type(var->vartype);

	return type && type->family != FAMILY_FLOAT && type->family != FAMILY_NUMERIC &&
		   (!OidIsValid(var->varcollid) || get_collation_isdeterministic(var->varcollid));
}

/* A null joins no group, so the subquery must have no rows for it. */
static bool
rejects_null(List *quals, const Var *var)
{
	ListCell *cell;

	foreach(cell, quals)
		if (list_member(vars_of(lfirst(cell)), var) && is_strict_expression(lfirst(cell)))
			return true;
	return false;
}

/* "lists" has some Vars, and then what takes their places. */
static Node *
replacing_mutator(Node *node, List *lists)
{
	ListCell *from;
	ListCell *to;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, replacing_mutator, lists);
	forboth(from, linitial(lists), to, lsecond(lists))
	{
		if (equal(lfirst(from), node))
			return copyObject(lfirst(to));
	}
	return copyObject(node);
}

/* Joins the subquery to the distinct values of the outer columns, which must be of one table.  Returns keys.
 */
static List *
join_to_domain(Normalizer *normalizer, const JoinGraph *graph, LogicalPart *subquery, List **outputs,
			   const Plan *like)
{
	List *outer = NIL;
	List *keys = NIL;
	const Logical *table;
	Logical *copy;
	Logical *domain;
	List *columns;
	ListCell *cell;

	foreach(cell, vars_of(list_make2(subquery->correlated, *outputs)))
	{
		if (bms_is_member((int) lfirst_node(Var, cell)->varno, subquery->tree->relations))
			continue;
		if (!has_no_twins(lfirst(cell)) || !rejects_null(subquery->correlated, lfirst(cell)))
			return NIL;
		outer = lappend(outer, lfirst(cell));
	}
	table = repeatable_table(graph, (Node *) outer);
	if (!table)
		return NIL;

	copy = copy_table(normalizer, table);
	domain = node_relation(normalizer,
						   emit_grouping(normalizer, copy,
										 renumber(outer, bms_singleton_member(table->relations),
												  bms_singleton_member(copy->relations)),
										 NIL, like),
						   &columns);
	*outputs = (List *) replacing_mutator((Node *) *outputs, list_make2(outer, columns));
	subquery->tree =
		logical_join(JOIN_INNER, domain, subquery->tree,
					 (List *) replacing_mutator((Node *) subquery->correlated, list_make2(outer, columns)),
					 Max(domain->rows, subquery->tree->rows));
	normalizer->changes.may_add_errors |= logical_may_raise(normalizer, subquery->tree);
	foreach(cell, outer)
	{
		const Var *var = lfirst(cell);
		OpExpr *key = (OpExpr *) make_opclause(
			lookup_type_cache(var->vartype, TYPECACHE_EQ_OPR)->eq_opr, BOOLOID, false, lfirst(cell),
			list_nth(columns, foreach_current_index(cell)), InvalidOid, var->varcollid);

		set_opfuncid(key);
		keys = lappend(keys, key);
	}
	return keys;
}

/* Each is "outer = inner".  NIL unless those are all that the subquery has of the outer row. */
static List *
equalities_of(const LogicalPart *subquery, List *outputs)
{
	const Bitmapset *inside = subquery->tree->relations;
	const Bitmapset *outside = bms_difference(relations_of(subquery->correlated), inside);
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, subquery->correlated)
	{
		OpExpr *key = as_equality(lfirst(cell), outside, inside);

		if (!key)
			return NIL;
		keys = lappend(keys, key);
	}
	return bms_is_subset(relations_of(outputs), inside) ? keys : NIL;
}

/*
 * Makes the vertex of a subquery's groups, with a column for each output.  See emit_grouping() for what
 * those may be.
 */
bool
group_by_correlation(Normalizer *normalizer, const JoinGraph *graph, LogicalPart *subquery, List *outputs,
					 const Plan *like, Vertex *vertex, List **columns)
{
	List *keys = equalities_of(subquery, outputs);
	List *inner = NIL;
	Logical *tree = subquery->tree;
	List *read;
	ListCell *cell;

	for (int i = 0; i < list_length(keys) && tree == subquery->tree; i++)
		tree = narrow_by_key(normalizer, graph, tree, list_nth(keys, i));
	if (keys == NIL)
	{
		keys =
			subquery->correlated != NIL ? join_to_domain(normalizer, graph, subquery, &outputs, like) : NIL;
		tree = subquery->tree;
	}
	if (keys == NIL)
		return false;

	foreach(cell, keys)
		inner = lappend(inner, lsecond(lfirst_node(OpExpr, cell)->args));
	read = list_make2(inner, outputs);
	tree = optimize_joins(normalizer, tree, &read);
	*vertex = (Vertex){node_relation(
		normalizer, emit_grouping(normalizer, tree, linitial(read), lsecond(read), like), columns)};
	foreach(cell, keys)
		vertex->on =
			lappend(vertex->on, with_arguments(lfirst(cell), linitial(lfirst_node(OpExpr, cell)->args),
											   list_nth(*columns, foreach_current_index(cell))));
	*columns = list_copy_tail(*columns, list_length(keys));
	return true;
}
