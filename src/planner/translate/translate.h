/*
 * translate.h
 *		Puts a device plan together from a stock subtree.  These files are one recursive descent.
 */
#ifndef GPUEXT_TRANSLATE_H
#define GPUEXT_TRANSLATE_H

#include "planner/analyze/stock_order.h"
#include "planner/translate/aggregates.h"
#include "planner/translate/builder.h"

/* A subtree, as the operator above sees it. */
typedef struct Side
{
	Plan *plan;
	int input; /* if it is not in the device plan */
	int op;
	Bitmapset *inputs;
	List *targets; /* flattened */
	List *keys;
} Side;

/* What takes a subtree's rows. */
typedef enum Consumer
{
	BY_BACKEND,	  /* the subtree is the whole device plan */
	BY_JOIN,	  /* it reads keys as columns */
	BY_SORT,	  /* a sort or a grouping: it computes its keys, and takes the rows in any order */
	BY_PROJECTION /* it computes its keys too, but keeps the order */
} Consumer;

static inline Bitmapset *
with_member(const Bitmapset *set, int member)
{
	return bms_add_member(bms_copy(set), member);
}

/* translate.c */
extern bool translate_node(PlanBuilder *builder, const Choice *choice, Consumer consumer, Side *side);
extern bool translate_side(PlanBuilder *builder, const Choice *choice, List *keys, Consumer consumer,
						   Side *side);
extern bool add_plan_input(PlanBuilder *builder, const Choice *choice, List *keys, Side *side);
extern bool find_computed_keys(PlanBuilder *builder, List *keys, const Bitmapset *collated, Side *side);
extern const Choice *normal_subplan(PlanBuilder *builder, const Choice *choice);
extern bool needs_stock_order(const PlanBuilder *builder, const Choice *choice);
extern bool begin_nesting(PlanBuilder *builder, const Choice *choice);
extern void rewind_builder(PlanBuilder *builder, const PlanBuilder *before);
extern bool can_repeat(PlanBuilder *builder, void *expr);
extern Program *next_program(const PlanBuilder *builder);
extern int new_input(PlanBuilder *builder, InputKind kind, InputFacts facts);
extern int add_scan(PlanBuilder *builder, int input);
extern int add_input(PlanBuilder *builder, InputKind kind, InputFacts facts);
extern int add_operator(PlanBuilder *builder, OperatorSpec op, double rows);
extern int add_filter(PlanBuilder *builder, int source, List *quals, double rows);
extern bool is_of_operator(const PlanBuilder *builder, List *exprs, int op);
extern void *flatten(void *expr, const Side *outer, const Side *inner);
extern void hide_targets(CustomScan *node);
extern Plan *make_gpu_node(PlanBuilder *builder, const Plan *stock, GpuNode gpu_node, List *keys,
						   List *join_quals);

/* scan.c, partitions.c, join.c, sort.c */
extern bool translate_tables(PlanBuilder *builder, const Scan *scan, List *members, bool is_alone,
							 Side *side);
extern List *partition_members(const PlanBuilder *builder, const Append *append);
extern bool translate_partitions(PlanBuilder *builder, const Choice *choice, List *members, bool is_alone,
								 Side *side);
extern bool scan_has_lookup(const Plan *scan);
extern bool scan_has_work(const Plan *scan, bool hides_rows);
extern bool is_searchable(const PlanBuilder *builder, const Plan *plan);
extern bool is_plain_loop(const Plan *plan);
extern bool translate_join(PlanBuilder *builder, const Choice *choice, bool any_order, Side *side);
extern int add_join(PlanBuilder *builder, OperatorSpec join, double rows, double pairs, const Side *left,
					const Side *right);
extern int cached_table_scan(const PlanBuilder *builder, int op);
extern bool pays_to_look_up(const PlanBuilder *builder, int table_op, double probes, double matches);
extern bool is_indexed_side(const PlanBuilder *builder, int op, double probes, double matches);
extern bool describe_order(Reason *reason, OrderKey wanted, Oid key_type, const Expr *key, EngineKey *order);
extern bool describe_sort(PlanBuilder *builder, const Sort *sort, OperatorSpec *op, List **keys);
extern bool translate_sort(PlanBuilder *builder, const Choice *choice, bool is_top, Side *side);

/* fuzzy_join.c */

/* The operator above a join wants only the first rows of each group, in the order of some keys. */
typedef struct Nearest
{
	List *groups;
	List *keys;
	const EngineKey *orders;
	uint64 count;
	bool keeps_ties;
	bool by_left_row; /* instead of groups */
} Nearest;

extern bool is_fuzzy_loop(const Plan *plan, const Demand *demand);
extern bool may_be_ordered(const Plan *plan);
extern bool check_fuzzy_quals(PlanBuilder *builder, OperatorSpec *join, bool stops_at_match,
							  const Demand *demand);
extern bool is_searched_side(const PlanBuilder *builder, int op, double probes);
extern void want_nearest(PlanBuilder *builder, const Side *side, Nearest nearest);

/* ranges.c */
extern void find_ranges(const PlanBuilder *builder, OperatorSpec *join);
extern double pairs_in_ranges(const PlanBuilder *builder, const OperatorSpec *join, double pairs,
							  double rows);

/* lateral.c */
extern bool is_lateral_top(const Plan *plan);
extern bool translate_lateral(PlanBuilder *builder, const Choice *choice, Side *side);

/* unnest_array.c */
extern bool is_unnesting(const Plan *plan);
extern bool translate_unnest(PlanBuilder *builder, const Choice *choice, Side *side);

/* calls.c */

/* The columns of its child by which a node groups rows. */
typedef struct KeyColumns
{
	int count;
	const AttrNumber *columns;
	const Oid *operators;
	const Oid *collations;
} KeyColumns;

extern bool add_equal_keys(PlanBuilder *builder, const Plan *plan, KeyColumns columns, List **keys);
extern bool check_calls(PlanBuilder *builder, const Plan *plan, Aggregates *calls, List *quals);
extern bool is_constant(const Expr *expr);
extern List *values_of_calls(PlanBuilder *builder, List *keys, const Aggregates *calls);
extern void place_calls(PlanBuilder *builder, OperatorSpec *op, int nkeys, const Aggregates *calls,
						const Side *child, double rows);
extern List *place_results(List *exprs, const Side *child, const OperatorSpec *op);

/* group.c, grouping_sets.c, window.c, clusters.c */
extern bool can_order_groups(PlanBuilder *builder, const OperatorSpec *op, double groups);
extern bool translate_group(PlanBuilder *builder, const Choice *choice, Side *side);
extern bool translate_grouping_sets(PlanBuilder *builder, const Choice *choice, Side *side);
extern bool translate_window(PlanBuilder *builder, const Choice *choice, Side *side);
extern void add_clustering(PlanBuilder *builder, const Plan *plan, Side *top);

/* waves.c */

/* What a grouping computes, in terms of its child. */
typedef struct Grouping
{
	List *keys;
	Bitmapset *collated; /* of those */
	Aggregates calls;
	List *exprs; /* of the keys and the calls' results */
	double groups;
	bool is_plain; /* it has no order within a group, and any row may stand for one */
} Grouping;

extern bool reads_huge_table(const PlanBuilder *builder, int op);
extern bool needs_waves(const PlanBuilder *builder, const Side *side);
extern void project_in_waves(PlanBuilder *builder, const Side *side);
extern void group_in_waves(PlanBuilder *builder, Grouping *grouping, Side *child);
extern void sort_in_waves(PlanBuilder *builder, const Sort *sort, OperatorSpec op, uint64 top, Side *child);
extern void hold_in_waves(PlanBuilder *builder, List *exprs, int varno, Side *side);

/* project.c */
extern List *columns_like(List *exprs, int input);
extern bool can_store(List *exprs);
extern List *add_projection(PlanBuilder *builder, Side *side, List *values, List *like);
extern Expr *key_column(const PlanBuilder *builder, Expr *key);
extern bool prepare_join_side(PlanBuilder *builder, const Choice *choice, List *keys, Side *side);
extern void make_side_nullable(PlanBuilder *builder, Side *side);

/* subquery.c */
extern GpuNode gpu_node_of_kind(const PlanBuilder *builder, GpuNodeKind kind);
extern bool reads_named_columns(const PlanBuilder *builder, const Scan *scan);
extern void apply_scan(PlanBuilder *builder, const Plan *plan, GpuNode gpu_node, Side *side);
extern bool translate_subquery(PlanBuilder *builder, const Choice *choice, Consumer consumer, Side *side);
extern bool translate_limit(PlanBuilder *builder, const Choice *choice, Side *side);

/* stored.c */
extern List *or_constant(List *exprs);
extern void scan_stored(PlanBuilder *builder, List *projections, List *columns, Side *side);
extern bool translate_union(PlanBuilder *builder, const Choice *choice, Side *side);
extern bool translate_cte(PlanBuilder *builder, const Choice *choice, Side *side);
extern void store_initplans(PlanBuilder *builder, List *quals);
extern Bitmapset *spared_subplans(const PlanBuilder *builder);

#endif /* GPUEXT_TRANSLATE_H */
