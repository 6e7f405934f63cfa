/*
 * join_graph.c
 *		Finds the joins of a logical plan whose order is free.
 *
 * Inner joins commute with one another, and with the left, semi and anti joins of the rows that
 * they join.  Any other join is one vertex, and each of its sides has a graph of its own.  So is a
 * fuzzy join, whose sides the stock plan has chosen with the distance's cost in mind.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/clauses.h"

#include "expr/functions.h"
#include "planner/logical/logical.h"
#include "planner/safety/raising.h"

void
add_dependent(JoinGraph *graph, JoinType type, Logical *tree, List *on)
{
	Vertex *vertex = palloc(sizeof(Vertex));

	*vertex = (Vertex){tree, true, type, on};
	graph->vertices = lappend(graph->vertices, vertex);
}

static Logical *
changed_copy(const Logical *tree)
{
	Logical *copy = memcpy(palloc(sizeof(Logical)), tree, sizeof(Logical));

	copy->is_stock = false;
	return copy;
}

static bool
is_turned(JoinType type)
{
	/* NOLINTNEXTLINE(misc-redundant-expression): PostgreSQL 15 has neither of the last two */
	return type == JOIN_RIGHT || is_right_semi_join(type) || is_right_anti_join(type);
}

static JoinType
turned_back(JoinType type)
{
	return type == JOIN_RIGHT		  ? JOIN_LEFT
		   : is_right_semi_join(type) ? JOIN_SEMI
		   : is_right_anti_join(type) ? JOIN_ANTI
									  : type;
}

static bool
has_key(const Logical *join)
{
	ListCell *cell;

	foreach(cell, join->on)
		if (as_equality(lfirst(cell), join->left->relations, join->right->relations))
			return true;
	return false;
}

/* PostgreSQL may read a column of the side that a semi or anti join drops. */
static bool
may_move(const Normalizer *normalizer, const Logical *join, const Bitmapset *read_above)
{
	JoinType type = turned_back(join->type);
	const Logical *dropped = is_turned(join->type) ? join->left : join->right;

	if (type == JOIN_FULL || find_distances(join->on, false) != NIL ||
		(normalizer->options.has_distance && !has_key(join)))
		return false;
	return type == JOIN_INNER || type == JOIN_LEFT || !bms_overlap(dropped->relations, read_above);
}

static Logical *optimize_tree(Normalizer *normalizer, Logical *tree, const Bitmapset *read_above,
							  List **targets);

static Logical *
optimize_sides(Normalizer *normalizer, Logical *join, const Bitmapset *read)
{
	Logical *left = optimize_tree(normalizer, join->left, read, NULL);
	Logical *right = optimize_tree(normalizer, join->right, read, NULL);

	if (left == join->left && right == join->right)
		return join;
	join = changed_copy(join);
	join->left = left;
	join->right = right;
	join->relations = bms_union(left->relations, right->relations);
	return join;
}

/* A subquery is unnested by the graph, so its condition goes there, with those that it may be the guard of.
 */
static void
add_vertex(JoinGraph *graph, Logical *tree)
{
	Vertex *vertex = palloc0(sizeof(Vertex));
	int kept = 0;

	while (kept < list_length(tree->quals) && !may_unnest(list_nth(tree->quals, kept)))
		kept++;
	vertex->tree = tree;
	graph->vertices = lappend(graph->vertices, vertex);
	if (kept == list_length(tree->quals))
		return;
	graph->quals = list_concat(graph->quals, list_copy_tail(tree->quals, kept));
	vertex->tree = changed_copy(tree);
	vertex->tree->origin = NULL;
	vertex->tree->quals = list_truncate(list_copy(tree->quals), kept);
	if (tree->kind == LOGICAL_TABLE)
		vertex->tree->rows = kept == 0 ? tree->tuples : tree->plain_rows;
}

/* Returns the tree with its vertices optimized, but in the stock plan's order. */
static Logical *
add_tree(Normalizer *normalizer, JoinGraph *graph, Logical *tree, const Bitmapset *read_above)
{
	const Bitmapset *after = bms_union(read_above, relations_of(tree->quals));
	const Bitmapset *read = bms_union(after, relations_of(tree->on));
	bool turns = tree->kind == LOGICAL_JOIN && is_turned(tree->type);
	Logical *kept;
	Logical *other;

	check_stack_depth();
	if (tree->kind != LOGICAL_JOIN || !may_move(normalizer, tree, after))
	{
		tree = tree->kind == LOGICAL_JOIN ? optimize_sides(normalizer, tree, read) : tree;
		add_vertex(graph, tree);
		return tree;
	}

	kept = add_tree(normalizer, graph, turns ? tree->right : tree->left, read);
	other = turns ? tree->left : tree->right;
	if (tree->type == JOIN_INNER)
	{
		other = add_tree(normalizer, graph, other, read);
		graph->quals = list_concat(graph->quals, tree->on);
	}
	else
	{
		other = optimize_tree(normalizer, other, read, NULL);
		add_dependent(graph, turned_back(tree->type), other, tree->on);
	}
	graph->quals = list_concat(graph->quals, tree->quals);
	if ((turns ? other : kept) == tree->left && (turns ? kept : other) == tree->right)
		return tree;
	tree = changed_copy(tree);
	tree->left = turns ? other : kept;
	tree->right = turns ? kept : other;
	tree->relations = bms_union(kept->relations, other->relations);
	return tree;
}

/* The targets are those of the block, or NULL below its top. */
static Logical *
optimize_tree(Normalizer *normalizer, Logical *tree, const Bitmapset *read_above, List **targets)
{
	JoinGraph graph = {0};
	List *unnested_targets = targets ? *targets : NIL;
	Normalizer before;
	Logical *ordered;
	int vertices;

	tree = add_tree(normalizer, &graph, tree, read_above);
	vertices = list_length(graph.vertices);
	before = *normalizer;
	if (!normalizer->options.may_add_errors && logical_may_raise(normalizer, tree))
		return tree;
	unnest_subqueries(normalizer, &graph, &unnested_targets);

	ordered = list_length(graph.vertices) > 1 && list_length(graph.vertices) <= MOST_VERTICES
				  ? order_joins(normalizer, &graph, list_length(graph.vertices) == vertices ? tree : NULL)
				  : tree;
	if (ordered == tree)
	{
		*normalizer = before;
		return tree;
	}
	normalizer->changes.is_reshaped = normalizer->changes.is_reordered = true;
	normalizer->changes.may_add_errors |= logical_may_raise(normalizer, ordered);
	ordered->origin = tree->origin;
	ordered->origin_targets = tree->origin_targets;
	if (targets)
		*targets = unnested_targets;
	return ordered;
}

/* Unnests the subqueries of a tree and of its targets, and orders its joins for a device. */
Logical *
optimize_joins(Normalizer *normalizer, Logical *tree, List **targets)
{
	return normalizer->options.may_reorder ? optimize_tree(normalizer, tree, relations_of(*targets), targets)
										   : tree;
}
