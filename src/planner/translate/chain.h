/*
 * chain.h
 *		Puts a pipeline together from a stock subtree.  These files are one recursive descent.
 */
#ifndef GPUEXT_CHAIN_H
#define GPUEXT_CHAIN_H

#include "planner/translate/chain_state.h"

/* A subtree, as the step above sees it. */
typedef struct Side
{
	Plan *plan;
	Plan *stock; /* see PipelineSpec */
	int input;	 /* if it is not in the chain */
	int step;
	Bitmapset *inputs;
	List *targets; /* flattened */
	List *keys;
} Side;

/* What takes a subtree's rows. */
typedef enum Consumer
{
	BY_BACKEND,	  /* the subtree is the whole chain */
	BY_JOIN,	  /* it reads keys as columns */
	BY_SORT,	  /* a sort or a grouping: it computes its keys, and takes the rows in any order */
	BY_PROJECTION /* it computes its keys too, but keeps the order */
} Consumer;

static inline Bitmapset *
with_member(const Bitmapset *set, int member)
{
	return bms_add_member(bms_copy(set), member);
}

/* chain.c */
extern bool chain_node(Chain *chain, const Choice *choice, Consumer consumer, Side *side);
extern bool chain_side(Chain *chain, const Choice *choice, List *keys, Consumer consumer, Side *side);
extern bool find_computed_keys(Chain *chain, List *keys, const Bitmapset *collated, Side *side);
extern bool begin_nesting(Chain *chain, const Choice *choice);
extern void rewind_chain(Chain *chain, const Chain *before);
extern bool can_repeat(Chain *chain, void *expr);
extern Program *chain_program(const Chain *chain);
extern int new_input(Chain *chain, InputKind kind, InputFacts facts);
extern int add_scan(Chain *chain, int input);
extern int add_input(Chain *chain, InputKind kind, InputFacts facts);
extern int add_step(Chain *chain, StepSpec step, double rows);
extern int add_filter(Chain *chain, int source, List *quals, double rows);
extern void *flatten(void *expr, const Side *outer, const Side *inner);
extern Plan *copy_stock(const Plan *stock, size_t size, Plan *outer, Plan *inner);
extern Plan *make_link(Chain *chain, const Plan *stock, Link link, List *keys, List *join_quals);

/* chain_scan.c, chain_append.c, chain_join.c, chain_sort.c */
extern bool chain_tables(Chain *chain, const Scan *scan, List *members, bool is_alone, Side *side);
extern Var *any_column(Oid relid, int varno);
extern List *partition_members(const Chain *chain, const Append *append);
extern bool chain_append(Chain *chain, const Choice *choice, List *members, bool is_alone, Side *side);
extern bool scan_has_lookup(const Plan *scan);
extern bool scan_has_work(const Plan *scan);
extern bool scan_has_top(const Plan *plan);
extern bool is_searchable(const Plan *plan);
extern bool chain_join(Chain *chain, const Choice *choice, bool any_order, Side *side);
extern int add_join(Chain *chain, StepSpec join, double rows, double pairs, const Side *left,
					const Side *right);
extern int cached_table_scan(const Chain *chain, int step);
extern bool pays_to_look_up(const Chain *chain, int table_step, double probes, double matches);
extern bool is_indexed_side(const Chain *chain, int step, double probes, double matches);
extern bool describe_sort(Chain *chain, const Sort *sort, StepSpec *step, List **keys);
extern bool chain_sort(Chain *chain, const Choice *choice, bool is_top, Side *side);

/* chain_fuzzy.c */

/* The step above a join wants only the first rows of each group, in the order of some keys. */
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

/* chain_group.c */
extern bool chain_group(Chain *chain, const Choice *choice, Side *side);

/* chain_project.c */
extern List *columns_like(List *exprs, int input);
extern bool can_store(List *exprs);
extern List *add_projection(Chain *chain, Side *side, List *values, List *like);
extern Expr *key_column(const Chain *chain, Expr *key);
extern bool prepare_join_side(Chain *chain, const Choice *choice, List *keys, Side *side);
extern void make_side_nullable(Chain *chain, Side *side);

/* chain_subquery.c */
extern Link link_of_kind(const Chain *chain, LinkKind kind);
extern bool reads_named_columns(const Chain *chain, const Scan *scan);
extern void apply_scan(Chain *chain, const Plan *plan, Link link, Side *side);
extern bool chain_subquery(Chain *chain, const Choice *choice, Consumer consumer, Side *side);
extern bool chain_limit(Chain *chain, const Choice *choice, Side *side);

/* chain_stored.c */
extern bool chain_union(Chain *chain, const Choice *choice, Side *side);
extern bool chain_cte(Chain *chain, const Choice *choice, Side *side);
extern void store_initplans(Chain *chain, List *quals);
extern Bitmapset *spared_subplans(const Chain *chain);

#endif /* GPUEXT_CHAIN_H */
