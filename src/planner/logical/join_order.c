/*
 * join_order.c
 *		Orders the joins of a graph for a device.
 *
 * A device streams a join's left side through one kernel, and probes the right side's table.  That
 * is cached if the side is a whole table, and otherwise costs a run of its own.  So the best order
 * often starts from the largest table, where PostgreSQL's starts from the smallest.
 *
 * All orders of a few vertices are tried, by dynamic programming.  More are first joined greedily.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "expr/functions.h"
#include "expr/types.h"
#include "planner/cost/model.h"
#include "planner/logical/logical.h"

#define EXHAUSTIVE_VERTICES 8

/* The stock plan's order stays unless another takes less than this share of its time. */
#define LEAST_GAIN 0.8

/* The share of rows that an anti join is taken to keep, at least. */
#define LEAST_UNMATCHED 0.1

typedef uint64 VertexSet;

/* A column that inner joins make equal to others. */
typedef struct Member
{
	Node *column; /* as the operator takes it */
	VertexSet vertex;
	double distinct;
} Member;

typedef struct EqualColumns
{
	const OpExpr *equality;
	List *members;
	VertexSet vertices;
} EqualColumns;

typedef struct Condition
{
	Node *qual;
	VertexSet needs;
	bool is_key;
} Condition;

/* A way to join some vertices. */
typedef struct JoinOrder
{
	VertexSet set;
	double rows;
	double seconds;
	const struct JoinOrder *left;
	const struct JoinOrder *right;
	const Vertex *vertex; /* if it is only that */
	VertexSet needs;	  /* of a dependent one */
	double matches;		  /* that a left row has in a dependent one */
} JoinOrder;

typedef struct Ordering
{
	Normalizer *normalizer;
	const JoinGraph *graph;
	Throughput throughput;
	JoinOrder *leaves;
	List *classes;
	List *conditions;
	bool allows_products;
} Ordering;

static VertexSet
vertices_of(const Ordering *ordering, const Bitmapset *relations)
{
	VertexSet set = 0;
	ListCell *cell;

	foreach(cell, ordering->graph->vertices)
		if (bms_overlap(((const Vertex *) lfirst(cell))->tree->relations, relations))
			set |= UINT64CONST(1) << foreach_current_index(cell);
	return set;
}

static EqualColumns *
class_of(const Ordering *ordering, const Node *column)
{
	ListCell *class;
	ListCell *member;

	foreach(class, ordering->classes)
		foreach(member, ((EqualColumns *) lfirst(class))->members)
			if (equal(((Member *) lfirst(member))->column, column))
				return lfirst(class);
	return NULL;
}

static bool
is_integer(const Node *column)
{
	Oid type = exprType(column);

	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* NULL unless the column is one of a vertex that inner joins may move. */
static EqualColumns *
class_for(const Ordering *ordering, const OpExpr *equality, Node *column)
{
	EqualColumns *class = class_of(ordering, column);
	VertexSet vertex = vertices_of(ordering, relations_of(column));
	Member *member;

	if (!IsA(strip_relabel(column), Var) ||
		ordering->leaves[pg_rightmost_one_pos64(vertex)].vertex->is_dependent)
		return NULL;
	if (class)
		return is_integer(column) || (class->equality->opno == equality->opno &&
									  class->equality->inputcollid == equality->inputcollid)
				   ? class
				   : NULL;
	member = palloc(sizeof(Member));
	*member = (Member){column, vertex, count_distinct(ordering->normalizer, column)};
	class = palloc(sizeof(EqualColumns));
	*class = (EqualColumns){equality, list_make1(member), vertex};
	return class;
}

/* False if the equality stays a condition of its own.  A class has one column of each vertex. */
static bool
add_to_classes(Ordering *ordering, const OpExpr *equality)
{
	Node *left = linitial(equality->args);
	Node *right = lsecond(equality->args);
	EqualColumns *first = class_for(ordering, equality, left);
	EqualColumns *second = class_for(ordering, equality, right);

	if (!first || !second || (first != second && (first->vertices & second->vertices)) ||
		(exprType(left) != exprType(right) && !(is_integer(left) && is_integer(right))))
		return false;
	if (first == second)
		return true;
	first->members = list_concat(first->members, second->members);
	first->vertices |= second->vertices;
	ordering->classes = list_append_unique_ptr(list_delete_ptr(ordering->classes, second), first);
	return true;
}

static bool
is_key(Node *qual)
{
	const OpExpr *op = (const OpExpr *) qual;

	return IsA(qual, OpExpr) && list_length(op->args) == 2 &&
		   !bms_overlap(relations_of(linitial(op->args)), relations_of(lsecond(op->args))) &&
		   as_equality(qual, relations_of(linitial(op->args)), relations_of(lsecond(op->args)));
}

static void
add_conditions(Ordering *ordering)
{
	ListCell *cell;

	foreach(cell, ordering->graph->quals)
	{
		Condition *condition = palloc(sizeof(Condition));

		*condition = (Condition){lfirst(cell), vertices_of(ordering, relations_of(lfirst(cell))),
								 is_key(lfirst(cell))};
		if (!condition->is_key || !add_to_classes(ordering, lfirst(cell)))
			ordering->conditions = lappend(ordering->conditions, condition);
	}
}

/* Drops the keys that follow from others, as the left columns are equal. */
static List *
needed_on(const Ordering *ordering, const Vertex *vertex)
{
	const Bitmapset *outside = bms_difference(relations_of(vertex->on), vertex->tree->relations);
	List *on = NIL;
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, vertex->on)
	{
		OpExpr *key = as_equality(lfirst(cell), outside, vertex->tree->relations);
		const EqualColumns *class =
			key && is_integer(linitial(key->args)) ? class_of(ordering, linitial(key->args)) : NULL;
		List *meaning =
			class ? list_make2(((Member *) linitial(class->members))->column, lsecond(key->args)) : NIL;

		if (!class || !list_member(keys, meaning))
			on = lappend(on, lfirst(cell));
		keys = lappend(keys, meaning);
	}
	return on;
}

static void
describe_dependent(const Ordering *ordering, JoinOrder *leaf)
{
	const Logical *tree = leaf->vertex->tree;
	const Bitmapset *outside = bms_difference(relations_of(leaf->vertex->on), tree->relations);
	Vertex *vertex = memcpy(palloc(sizeof(Vertex)), leaf->vertex, sizeof(Vertex));
	double values = 1;
	ListCell *cell;

	vertex->on = needed_on(ordering, vertex);
	foreach(cell, vertex->on)
	{
		const OpExpr *key = as_equality(lfirst(cell), outside, tree->relations);

		if (key)
			values = Max(values, Max(count_distinct(ordering->normalizer, linitial(key->args)),
									 count_distinct(ordering->normalizer, lsecond(key->args))));
	}
	leaf->vertex = vertex;
	leaf->needs = vertices_of(ordering, relations_of(vertex->on)) & ~leaf->set;
	leaf->matches = tree->rows / values;
}

static void
add_leaves(Ordering *ordering)
{
	const DeviceRates *device = ordering->throughput.rates;
	ListCell *cell;

	ordering->leaves = palloc(list_length(ordering->graph->vertices) * sizeof(JoinOrder));
	foreach(cell, ordering->graph->vertices)
	{
		const Logical *tree = ((const Vertex *) lfirst(cell))->tree;
		double scanned =
			tree->kind == LOGICAL_TABLE ? tree->tuples * (1 + list_length(tree->quals)) : tree->rows;

		ordering->leaves[foreach_current_index(cell)] =
			(JoinOrder){UINT64CONST(1) << foreach_current_index(cell), tree->rows,
						scanned * device->fold / ordering->throughput.speedup, .vertex = lfirst(cell)};
	}
}

/* The member that has fewest values among some vertices'. */
static const Member *
member_in(const EqualColumns *class, VertexSet set)
{
	const Member *best = NULL;
	ListCell *cell;

	foreach(cell, class->members)
	{
		const Member *member = lfirst(cell);

		if ((member->vertex & set) && (!best || member->distinct < best->distinct))
			best = member;
	}
	return best;
}

static bool
applies_at(const Condition *condition, const JoinOrder *left, const JoinOrder *right)
{
	return (condition->needs & ~(left->set | right->set)) == 0 &&
		   ((condition->needs & ~left->set) || left->vertex) &&
		   ((condition->needs & ~right->set) || right->vertex);
}

static double
unfiltered_rows(const JoinOrder *leaf)
{
	return leaf->vertex->tree->kind == LOGICAL_TABLE ? leaf->vertex->tree->tuples : leaf->rows;
}

/*
 * The values of the keys between two sides, or 0 if there is no key.  Several keys that one table has are
 * taken to be that table's own key.
 */
static double
key_values(const Ordering *ordering, VertexSet left, VertexSet right)
{
	VertexSet common = left | right;
	double values = 1;
	double most = 0;
	int keys = 0;
	ListCell *cell;

	foreach(cell, ordering->classes)
	{
		const EqualColumns *class = lfirst(cell);
		double distinct;

		if (!(class->vertices & left) || !(class->vertices & right))
			continue;
		distinct = Max(member_in(class, left)->distinct, member_in(class, right)->distinct);
		values *= distinct;
		most = Max(most, distinct);
		common &= class->vertices;
		keys++;
	}
	if (keys < 2 || !(common & left) || !(common & right))
		common = 0;
	for (; common; common &= common - 1)
		values = Min(values, unfiltered_rows(&ordering->leaves[pg_rightmost_one_pos64(common)]));
	return keys > 0 ? Max(values, most) : 0;
}

/* A table whose hash table is cached needs no run of its own.  Its conditions are then tested for each pair.
 */
static double
join_seconds(const Ordering *ordering, const JoinOrder *left, const JoinOrder *right, double pairs,
			 double rows)
{
	const DeviceRates *device = ordering->throughput.rates;
	const Logical *table =
		right->vertex && right->vertex->tree->kind == LOGICAL_TABLE ? right->vertex->tree : NULL;
	bool is_cached =
		table && (table->quals == NIL ? hash_table_fits(table->tuples)
									  : suits_lookup(table->tuples, table->rows, left->rows, rows));
	double entries = is_cached ? table->tuples : right->rows;
	double found = pairs * entries / right->rows;
	double each = left->rows * probe_seconds(device, entries) +
				  found * device->fold * (is_cached ? 1 + list_length(table->quals) : 1);

	/* A row with several pairs leaves the fused kernel. */
	if (found > left->rows * 2)
		each += found * (device->probe + device->gather);
	if (is_cached)
		return left->seconds + each / ordering->throughput.speedup;
	each += right->rows * (device->build + device->gather);
	return left->seconds + right->seconds + each / ordering->throughput.speedup + 2 * device->step;
}

/* False if the two cannot be joined in this order. */
static bool
try_join(const Ordering *ordering, const JoinOrder *left, const JoinOrder *right, JoinOrder *join)
{
	const Vertex *dependent = right->vertex && right->vertex->is_dependent ? right->vertex : NULL;
	double values = dependent ? 0 : key_values(ordering, left->set, right->set);
	double pairs = left->rows * (dependent ? right->matches : right->rows / Max(values, 1));
	bool is_connected = dependent || values > 0;
	double share = 1;
	double rows;
	ListCell *cell;

	if ((left->vertex && left->vertex->is_dependent) || (dependent && (right->needs & ~left->set)))
		return false;
	foreach(cell, ordering->conditions)
	{
		const Condition *condition = lfirst(cell);
		bool joins = (condition->needs & left->set) && (condition->needs & right->set);

		if (!applies_at(condition, left, right))
			continue;
		if (joins && condition->is_key && !is_connected)
			pairs = Max(left->rows, right->rows);
		else
			share *= DEFAULT_INEQ_SEL;
		is_connected |= joins && (condition->is_key || ordering->allows_products);
	}
	if (!is_connected && !ordering->allows_products)
		return false;

	rows = !dependent || dependent->type == JOIN_INNER ? pairs
		   : dependent->type == JOIN_LEFT			   ? Max(pairs, left->rows)
		   : dependent->type == JOIN_SEMI			   ? Min(pairs, left->rows)
										  : Max(left->rows - pairs, left->rows * LEAST_UNMATCHED);
	rows = Max(rows * share, 1);
	*join = (JoinOrder){left->set | right->set, rows,
						join_seconds(ordering, left, right, Max(pairs, 1), rows), left, right};
	return true;
}

/* Replaces the two paths whose join has fewest rows by that.  False if no two can be joined. */
static bool
join_smallest(const Ordering *ordering, List **paths)
{
	JoinOrder *best = palloc0(sizeof(JoinOrder));
	ListCell *left;
	ListCell *right;

	foreach(left, *paths)
	{
		foreach(right, *paths)
		{
			JoinOrder join;

			if (left != right && try_join(ordering, lfirst(left), lfirst(right), &join) &&
				(!best->set ||
				 (join.set == best->set ? join.seconds < best->seconds : join.rows < best->rows)))
				*best = join;
		}
	}
	if (best->set)
		*paths = lappend(list_delete_ptr(list_delete_ptr(*paths, unconstify(JoinOrder *, best->left)),
										 unconstify(JoinOrder *, best->right)),
						 best);
	return best->set != 0;
}

/* NULL if the graph is not connected. */
static const JoinOrder *
find_best_path(const Ordering *ordering)
{
	List *paths = NIL;
	JoinOrder *best;
	uint32 all;

	for (int i = 0; i < list_length(ordering->graph->vertices); i++)
		paths = lappend(paths, &ordering->leaves[i]);
	while (list_length(paths) > EXHAUSTIVE_VERTICES)
		if (!join_smallest(ordering, &paths))
			return NULL;

	all = (1U << list_length(paths)) - 1;
	best = palloc0((all + 1) * sizeof(JoinOrder));
	for (int i = 0; i < list_length(paths); i++)
		best[1U << i] = *(JoinOrder *) list_nth(paths, i);
	for (uint32 set = 1; set <= all; set++)
	{
		for (uint32 left = (set - 1) & set; left > 0; left = (left - 1) & set)
		{
			JoinOrder join;

			if (best[left].set && best[set - left].set &&
				try_join(ordering, &best[left], &best[set - left], &join) &&
				(!best[set].set || join.seconds < best[set].seconds))
				best[set] = join;
		}
	}
	return best[all].set ? &best[all] : NULL;
}

/* The path of a tree in the stock plan's order. */
static const JoinOrder *
path_of(const Ordering *ordering, const Logical *tree)
{
	VertexSet set = vertices_of(ordering, tree->relations);
	JoinOrder *join = palloc(sizeof(JoinOrder));
	const JoinOrder *left;
	const JoinOrder *right;

	if (pg_popcount64(set) == 1)
		return &ordering->leaves[pg_rightmost_one_pos64(set)];
	left = path_of(ordering, tree->left);
	right = path_of(ordering, tree->right);
	if (!try_join(ordering, left, right, join) && !try_join(ordering, right, left, join))
		elog(ERROR, "the stock plan's order of joins is not among the graph's");
	return join;
}

/* The member that a side has soonest.  A key of the scanned table can be tested before any other join. */
static const Member *
earliest_member(const EqualColumns *class, const JoinOrder *side)
{
	while (!side->vertex)
		side = class->vertices & side->left->set ? side->left : side->right;
	return member_in(class, side->set);
}

static Node *
make_equality(const EqualColumns *class, Node *left, Node *right)
{
	Oid opno = is_integer(left) ? get_opfamily_member(INTEGER_BTREE_FAM_OID, exprType(left), exprType(right),
													  BTEqualStrategyNumber)
								: class->equality->opno;
	OpExpr *equality = (OpExpr *) make_opclause(opno, BOOLOID, false, (Expr *) left, (Expr *) right,
												InvalidOid, class->equality->inputcollid);

	set_opfuncid(equality);
	return (Node *) equality;
}

/* A left join hashes its smaller side. */
static Logical *
tree_of(const Ordering *ordering, const JoinOrder *path)
{
	const Vertex *dependent;
	Logical *join;
	ListCell *cell;

	if (path->vertex)
		return path->vertex->tree;
	dependent = path->right->vertex && path->right->vertex->is_dependent ? path->right->vertex : NULL;
	join =
		logical_join(dependent ? dependent->type : JOIN_INNER, tree_of(ordering, path->left),
					 tree_of(ordering, path->right), dependent ? list_copy(dependent->on) : NIL, path->rows);
	foreach(cell, ordering->classes)
	{
		const EqualColumns *class = lfirst(cell);

		if ((class->vertices & path->left->set) && (class->vertices & path->right->set))
			join->on = lappend(join->on, make_equality(class, earliest_member(class, path->left)->column,
													   earliest_member(class, path->right)->column));
	}
	foreach(cell, ordering->conditions)
	{
		List **quals = join->type == JOIN_INNER ? &join->on : &join->quals;

		if (applies_at(lfirst(cell), path->left, path->right))
			*quals = lappend(*quals, ((const Condition *) lfirst(cell))->qual);
	}
	if (join->type == JOIN_LEFT && join->right->kind == LOGICAL_TABLE && join->right->quals != NIL &&
		join->right->rows > join->left->rows)
	{
		Logical *left = join->left;

		join->left = join->right;
		join->right = left;
		join->type = JOIN_RIGHT;
	}
	return join;
}

/* Returns a new tree, or "stock" if that is about as good.  It may be NULL. */
Logical *
order_joins(Normalizer *normalizer, const JoinGraph *graph, Logical *stock)
{
	const Hello *service = normalizer->options.service;
	Ordering ordering = {normalizer, graph};
	double largest = 0;
	const JoinOrder *best;
	ListCell *cell;

	foreach(cell, graph->vertices)
		largest = Max(largest, Max(((const Vertex *) lfirst(cell))->tree->rows,
								   ((const Vertex *) lfirst(cell))->tree->tuples));
	ordering.throughput = throughput_of(service, likely_device(service), largest);
	add_leaves(&ordering);
	add_conditions(&ordering);
	for (int i = 0; i < list_length(graph->vertices); i++)
		if (ordering.leaves[i].vertex->is_dependent)
			describe_dependent(&ordering, &ordering.leaves[i]);

	best = find_best_path(&ordering);
	ordering.allows_products = true;
	best = best ? best : find_best_path(&ordering);
	if (stock && (stock->is_stock ? list_length(graph->vertices) == 2 ||
										best->seconds > path_of(&ordering, stock)->seconds * LEAST_GAIN
								  : best->seconds >= path_of(&ordering, stock)->seconds))
		return stock;
	return tree_of(&ordering, best);
}
