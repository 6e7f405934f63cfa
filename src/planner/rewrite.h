/*
 * rewrite.h
 *		Puts pipelines in the place of parts of a finished plan.
 */
#ifndef GPUEXT_REWRITE_H
#define GPUEXT_REWRITE_H

#include "pipeline/compile.h"
#include "planner/model.h"
#include "planner/planner.h"

/* What the nodes above want of a node. */
typedef struct Demand
{
	double fraction; /* of its rows */
	bool partial;	 /* they may stop before its end */
	bool some_columns;
	Bitmapset *columns; /* which, by resno */
	bool rescanned;
	bool shows_order;  /* an aggregate or a window function makes values of their order */
	bool in_cursor;	   /* a cursor may move backward over it, or ask for its current row */
	bool has_distance; /* one of them computes an edit distance */
	const Limit *limit;
	const WindowAgg *window;
	const Plan *reader; /* the nearest that does more than filter and project */
} Demand;

/* Sums over those in a plan, without the nodes that are their inputs. */
typedef struct Pipelines
{
	int links;
	Cost cost;	   /* for the demanded fraction */
	Cost deferred; /* that the next execution pays beyond its share */
	Prediction run;
} Pipelines;

/* The best that was found for a subtree. */
typedef struct Choice
{
	Plan *stock;
	Plan *best;
	Demand demand;
	struct Choice *outer;
	struct Choice *inner;

	Cost hidden; /* that the best plan's stock nodes cost beyond core's estimate */
	Cost saving; /* on that estimate, for the demanded fraction */
	Pipelines pipelines;
} Choice;

/* One plan that is being rewritten. */
typedef struct Rewriting
{
	PlannedStmt *stock;
	bool always;
	bool is_volatile; /* so no node may be run twice */
	bool hides_rows;
	bool explaining;
	int lateral_joins;
	List *decisions;
	Choice **subqueries; /* by plan id, once a look-up has wanted one */
} Rewriting;

typedef struct TableFacts
{
	Oid relation;
	double pages;
} TableFacts;

/* What is known of an input, for the model. */
typedef struct InputFacts
{
	List *tables;
	Oid relation; /* the first, whose statistics stand for all */
	double pages;
	double rows;
	double width;
	const Choice *choice; /* of a plan */
} InputFacts;

/* A pipeline that is being put together. */
typedef struct Chain
{
	Rewriting *rewriting;
	PipelineSpec spec;
	InputFacts inputs[ENGINE_MAX_INPUTS];
	double rows[ENGINE_MAX_STEPS];
	double pairs[ENGINE_MAX_STEPS]; /* of a fuzzy join, before its conditions */
	uint32 nullable;
	int reserved; /* inputs that joins above are yet to add */
	int links;
	bool has_group;
	uint32 collated; /* a bit for each key of the next chain_side() that core must order */
	Cost kept;		 /* of what the stock nodes would build only once for all rescans */
	Reason reason;
} Chain;

/* A subtree, as the step above sees it. */
typedef struct Side
{
	Plan *plan;
	Plan *stock; /* see PipelineSpec */
	int input;	 /* if it is not in the chain */
	int step;
	uint32 inputs;
	List *targets; /* flattened */
	List *keys;
} Side;

typedef struct PipelinePrediction
{
	Forecast forecast;
	Cost inputs_startup; /* of the nodes that core executes */
	Cost inputs_total;
} PipelinePrediction;

/* Of a whole plan. */
typedef struct Score
{
	Cost cost;
	Verdict verdict;
} Score;

/* rewrite.c */
extern Choice *choose_plan(Rewriting *rewriting, Plan *stock, Demand demand);
extern void add_pipelines(Pipelines *sum, const Pipelines *more);
extern List *other_children(const Plan *plan);
extern List *all_children(const Plan *plan);
extern Cost initplan_cost(const Plan *plan);
extern Cost cost_at(const Plan *plan, double fraction);

/* demand.c */
extern Demand statement_demand(const PlannedStmt *statement, int options);
extern bool window_stops_early(const Plan *plan);
extern bool reads_all_first(const Plan *plan);
extern Demand child_demand(const Plan *parent, const Plan *child, const Demand *demand);
extern Demand likely_demand(const PlannedStmt *statement, const Plan *parent, const Plan *child,
							const Demand *demand);
extern Demand subplan_demand(const Plan *subplan);
extern void narrow_for_window(const WindowAgg *window, const Sort *sort, EngineSort *narrowed);

/* chain.c */
extern bool chain_node(Chain *chain, const Choice *choice, bool is_top, bool for_sort, Side *side);
extern bool chain_side(Chain *chain, const Choice *choice, List *keys, bool for_sort, Side *side);
extern bool find_keys(Chain *chain, List *keys, uint32 collated, bool for_sort, Side *side);
extern bool chain_has_room(Chain *chain);
extern bool can_repeat(Chain *chain, void *expr);
extern int add_input(Chain *chain, InputKind kind, InputFacts facts);
extern int add_step(Chain *chain, StepSpec step, double rows);
extern int add_filter(Chain *chain, int source, List *quals, double rows);
extern void *flatten(void *expr, const Side *outer, const Side *inner);
extern List *target_exprs(const Plan *plan);
extern Plan *copy_stock(const Plan *stock, size_t size, Plan *outer, Plan *inner);
extern Plan *make_link(Chain *chain, const Plan *stock, Link link, List *keys, List *join_quals);

/* chain_scan.c, chain_append.c, chain_join.c, chain_sort.c */
extern bool chain_tables(Chain *chain, const Scan *scan, List *members, bool is_alone, Side *side);
extern Var *any_column(Oid relid, int varno);
extern bool chain_append(Chain *chain, const Choice *choice, bool is_alone, Side *side);
extern bool scan_has_lookup(const Plan *scan);
extern bool scan_has_work(const Plan *scan);
extern bool is_plain_scan(const Plan *plan);
extern bool chain_join(Chain *chain, const Choice *choice, bool any_order, Side *side);
extern int add_join(Chain *chain, StepSpec join, double rows, double pairs, const Side *left,
					const Side *right);
extern int cached_table_scan(const Chain *chain, int step);
extern bool pays_to_look_up(const Chain *chain, int table_step, double probes, double matches);
extern bool is_indexed_side(const Chain *chain, int step, double probes, double matches);
extern bool describe_sort(Chain *chain, const Sort *sort, EngineSort *order, List **keys);
extern uint64 constant_limit(const Node *limit, const Node *offset);
extern bool limit_follows_sort(const Limit *limit, const Sort *sort);
extern bool chain_sort(Chain *chain, const Choice *choice, Side *side);

/* chain_fuzzy.c */

/* Of the rows that agree in some keys, the step above a join wants only the first so many by others. */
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
extern bool check_fuzzy_quals(Chain *chain, StepSpec *join, bool stops_at_match, const Demand *demand);
extern bool is_searched_side(const Chain *chain, int step, double probes);
extern void want_nearest(Chain *chain, const Side *side, Nearest nearest);

/* chain_lateral.c */
extern bool is_lateral_top(const Plan *plan);
extern bool chain_lateral(Chain *chain, const Choice *choice, Side *side);

/* join_distances.c */
extern bool is_join(const Plan *plan);
extern bool joins_by_distance(const Plan *plan);
extern bool computes_distance(const Plan *plan);
extern double join_pairs(const Plan *plan);
extern bool matches_at_once(const List *tables, const Plan *plan);
extern double join_rows(const List *tables, const Plan *plan);
extern double rows_overestimate(const List *tables, const Plan *plan);
extern Cost hidden_cost(const PlannedStmt *statement, const Plan *plan);

/* chain_group.c */
extern bool is_grouping(const Plan *plan);
extern bool chain_group(Chain *chain, const Choice *choice, Side *side);

/* aggregates.c */
typedef struct Aggregates
{
	int input;
	EngineGroup group;
	List *results;
	List *arguments;
	bool is_presorted; /* core sorts the rows for one of them */
	bool shows_order;  /* one picks among equal values that can be told apart, or rounds a sum */
	const char *problem;
} Aggregates;

extern Node *replace_aggregates(Node *expr, Aggregates *aggregates);
extern Expr *count_rows(Aggregates *aggregates);

/* read_ahead.c */
extern bool cannot_raise(const void *expr);
extern bool raises_only_for_length(const void *expr);
extern bool plan_may_skip_errors(const Plan *plan, Demand demand);
extern bool steps_cannot_raise(const PipelineSpec *spec, int top);
extern bool read_whole_safely(Chain *chain, int top);
extern bool may_read_ahead(const Chain *chain);

/* column_facts.c */
extern double column_width(const Chain *chain, const Expr *column);
extern double column_distinct(const Chain *chain, const Expr *column, double rows);
extern bool column_may_be_undecided(const Chain *chain, const Expr *column);

/* hiding.c */
extern bool chain_keeps_hidden(const PipelineSpec *spec, const Compiled *compiled, Reason *reason);

/* shards.c */
extern bool joins_shards_by_distance(const PlannedStmt *statement);

/* stock_model.c */
extern double expression_seconds(const void *expr);
extern int planned_workers(const Plan *plan);
extern Cost node_surplus(const PlannedStmt *statement, const Plan *plan, const Demand *demand,
						 double divisor);
extern Score score_plan(const Hello *service, const PlannedStmt *statement, Demand demand);

/* chain_inputs.c */
extern double text_bytes(const Chain *chain, const Program *program);
extern Residency input_residency(const Chain *chain, int input, const Program *program, const Hello *service);
extern double fetch_seconds(const InputFacts *input);
extern double rows_returned(const Chain *chain);
extern void wish_for_inputs(const Chain *chain, const Compiled *compiled);
extern void choose_shipped(Chain *chain, const Hello *service);

/* pipeline_model.c */
extern bool predict_pipeline(Chain *chain, const Compiled *compiled, const Hello *service, double fraction,
							 PipelinePrediction *prediction);

#endif /* GPUEXT_REWRITE_H */
