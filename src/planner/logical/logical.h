/*
 * logical.h
 *		The logical plan of adjacent scans and joins, and the steps from the stock plan through it.
 *
 * Every scan method is a table with its conditions, and every join method a join.  Any other node
 * is a relation whose columns are its targets.  A Var's varno is the number of a relation, so
 * conditions keep their meaning wherever they are moved.
 */
#ifndef GPUEXT_LOGICAL_H
#define GPUEXT_LOGICAL_H

#include "planner/logical/normalize.h"

typedef enum LogicalKind
{
	LOGICAL_TABLE,
	LOGICAL_NODE,
	LOGICAL_JOIN
} LogicalKind;

typedef struct Logical
{
	LogicalKind kind;
	Bitmapset *relations;
	List *quals; /* on its rows */
	double rows;

	/* The stock node with the same rows, or NULL.  With is_stock, that is a normal plan already. */
	Plan *origin;
	List *origin_targets;
	bool is_stock;

	/* A table has these. */
	Index scanrelid;
	List *members; /* as in InputSpec, if it has partitions */
	double tuples;
	double plain_rows; /* as in TableSize */

	Plan *node; /* a normal plan */

	JoinType type;
	struct Logical *left;
	struct Logical *right;
	List *on;
} Logical;

/* What has been made of a stock subtree. */
typedef struct LogicalPart
{
	Logical *tree;
	List *targets;
	List *correlated; /* conditions that need a relation outside the tree */
} LogicalPart;

/* Its lists are replaced, never changed, so that a copy can take a failed step back. */
typedef struct Normalizer
{
	NormalizeOptions options;
	Changes changes;
	List *relations; /* the tables and nodes, by their numbers less one */
	List *bindings;	 /* the parameters of the loops and subqueries at hand */
	List *initplans; /* of the nodes that are gone */
} Normalizer;

/* The relations and the conditions of some joins, whose order is free. */
typedef struct JoinGraph
{
	List *vertices;
	List *quals;
} JoinGraph;

/* With is_dependent, it can only be the right side of a join of this type. */
typedef struct Vertex
{
	Logical *tree;
	bool is_dependent;
	JoinType type;
	List *on;
} Vertex;

/* normalize.c */
extern Plan *normalize_node(Normalizer *normalizer, Plan *plan, bool needs_order);

/* grouping.c */
extern Plan *normalize_grouping(Normalizer *normalizer, Plan *plan, bool needs_order);

/* set_operation.c */
extern Plan *normalize_set_operation(Normalizer *normalizer, Plan *plan, bool needs_order);

/* collect.c */
extern bool is_block_node(const Normalizer *normalizer, const Plan *plan);
extern bool collect_block(Normalizer *normalizer, Plan *plan, LogicalPart *part);
extern void bind_parameter(Normalizer *normalizer, int id, Node *value);
extern Bitmapset *without_bindings(const Normalizer *normalizer, const Bitmapset *params);
extern bool is_correlated(const Normalizer *normalizer, const Plan *plan);
extern bool to_logical(Normalizer *normalizer, void *expr, List *outer, List *inner, int relation,
					   void *result);
extern Node *substitute_bindings(Node *expr, Normalizer *normalizer);
extern void place_quals(List *quals, const Bitmapset *relations, List **own, List **correlated);

/* tables.c */
extern bool is_table_scan(const Normalizer *normalizer, const Plan *plan);
extern bool collect_table(Normalizer *normalizer, Plan *plan, LogicalPart *part);
extern bool is_unique_in(const Normalizer *normalizer, const Logical *table, List *columns);

/* filtered_scan.c */
extern bool is_filtered_scan(const Normalizer *normalizer, const Plan *plan);
extern bool collect_filtered_scan(Normalizer *normalizer, Plan *plan, LogicalPart *part);

/* correlated_union.c */
extern bool is_correlated_union(const Normalizer *normalizer, const Plan *plan);
extern bool collect_correlated_union(Normalizer *normalizer, Plan *plan, LogicalPart *part);

/* logical.c */
extern Logical *new_relation(Normalizer *normalizer, LogicalKind kind, double rows);
extern Logical *node_relation(Normalizer *normalizer, Plan *node, List **columns);
extern Logical *copy_table(Normalizer *normalizer, const Logical *table);
extern Logical *logical_join(JoinType type, Logical *left, Logical *right, List *on, double rows);
extern Logical *relation_of(const Normalizer *normalizer, const Var *var);
extern bool are_columns(List *exprs);
extern List *vars_of(const void *expr);
extern Bitmapset *relations_of(const void *expr);
extern void *renumber(void *expr, int from, int to);
extern OpExpr *as_equality(Node *qual, const Bitmapset *first, const Bitmapset *second);
extern bool are_same_quals(List *a, List *b);
extern bool logical_may_raise(const Normalizer *normalizer, const Logical *tree);
extern double count_distinct(const Normalizer *normalizer, const Node *expr);

/* join_graph.c */
extern Logical *optimize_joins(Normalizer *normalizer, Logical *tree, List **targets);
extern void add_dependent(JoinGraph *graph, JoinType type, Logical *tree, List *on);

/* join_order.c */
#define MOST_VERTICES 64
extern Logical *order_joins(Normalizer *normalizer, const JoinGraph *graph, Logical *stock);

/* unnest.c */
extern bool may_unnest(Node *qual);
extern void unnest_subqueries(Normalizer *normalizer, JoinGraph *graph, List **targets);
extern bool unnest_aggregate(Normalizer *normalizer, const JoinGraph *graph, const Agg *agg, Vertex *vertex,
							 List **values);

/* correlation.c */
extern bool group_by_correlation(Normalizer *normalizer, const JoinGraph *graph, LogicalPart *subquery,
								 List *outputs, const Plan *like, Vertex *vertex, List **columns);

/* emit.c */
extern Plan *emit_logical(Normalizer *normalizer, const Logical *tree, List *targets, const Plan *like);
extern Plan *emit_grouping(Normalizer *normalizer, const Logical *tree, List *keys, List *outputs,
						   const Plan *like);
extern Plan *emit_sort(Plan *child, List *keys, const Plan *origin);
extern Append *emit_append(const Plan *like, List *branches);
extern void *copy_as_made(const Plan *plan, size_t size);
extern void set_origin(Plan *plan, const Plan *origin);

#endif /* GPUEXT_LOGICAL_H */
