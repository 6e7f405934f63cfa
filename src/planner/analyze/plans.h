/*
 * plans.h
 *		What can be read off a node of a finished plan.
 */
#ifndef GPUEXT_PLANS_H
#define GPUEXT_PLANS_H

#include "nodes/plannodes.h"

#include "common.h"

typedef bool (*NodeTest)(const Plan *plan);

extern Cost cost_at(const Plan *plan, double fraction);
extern Cost initplan_cost(const Plan *plan);
extern List *other_children(const Plan *plan);
extern List *all_children(const Plan *plan);
extern List *target_exprs(const Plan *plan);
extern Expr *frame_offset(const WindowAgg *window, bool of_end);
extern Node *node_conditions(const Plan *plan);
extern Node *node_exprs(const Plan *plan);
extern List *subplans_in(const void *expr);
extern List *row_sources(const PlannedStmt *statement, const Plan *plan, Bitmapset **ctes_seen);
extern List *statement_nodes(const PlannedStmt *statement);
extern bool follows_outer_rows(const Join *join);
extern bool tries_outer_first(const Plan *plan);
extern bool any_node(const Plan *plan, NodeTest test);
extern bool any_subplan_node(const PlannedStmt *statement, NodeTest test);
extern bool any_statement_node(const PlannedStmt *statement, NodeTest test);
extern void depend_on_function(PlannedStmt *statement, Oid function);
extern bool window_stops_early(const Plan *plan);
extern bool reads_all_first(const Plan *plan);
extern bool is_grouping(const Plan *plan);
extern bool has_grouping_sets(const Plan *plan);
extern bool is_sorted_rollup(const Plan *plan);
extern bool filters_window(const Plan *plan);
extern uint64 constant_limit(const Node *limit, const Node *offset);
extern bool limit_follows_sort(const Limit *limit, const Sort *sort);
extern List *pass_through_targets(const Plan *child);
extern List *node_conjuncts(const Plan *plan);
extern bool reads_index(const Plan *plan);
extern bool searches_index(const Plan *plan);
extern bool is_gather(const Plan *plan);
extern bool appends_partitions(const PlannedStmt *statement, const Plan *plan);
extern bool prunes_partitions(const Plan *plan);
extern int count_nodes(const Plan *plan);

#endif /* GPUEXT_PLANS_H */
