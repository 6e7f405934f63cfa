/*
 * spec.h
 *		What the planner tells the executor about a pipeline.
 *
 * A pipeline is a chain of adjacent Gpu nodes.  Each is in the plan for EXPLAIN's
 * sake, and to start and end its children, but only the top one is executed.  It
 * has the whole chain as steps, whose expressions are flattened: a Var's varno is
 * an input's number plus one.
 */
#ifndef GPUEXT_SPEC_H
#define GPUEXT_SPEC_H

#include "nodes/extensible.h"

#include "executor/outlook.h"

#define NO_INPUT (-1)
#define NO_STEP (-1)

typedef enum InputKind
{
	INPUT_TABLE,
	INPUT_PLAN, /* any node; a Var names an entry of its target list */
	INPUT_ARRAY,
	INPUT_MADE,	 /* by a grouping or a projection, whose rows have positions in it */
	INPUT_STORED /* the tables of some projections */
} InputKind;

typedef struct InputSpec
{
	InputKind kind;
	Expr *array;
	/*
	 * For each table, if there are several: its range table index, and then its number for each
	 * attribute of the first.
	 */
	List *members;
	Var *any_column; /* by which to count rows of which nothing is read; may be NULL */
	List *shipped;	 /* a table's attributes that are cached only to be gathered */

	List *columns;	   /* a Var for each, unless the backend supplies the input */
	List *projections; /* the steps whose tables are stored */
	Param *param;	   /* of the initplan whose value is stored */
} InputSpec;

static inline bool
is_supplied(const InputSpec *input)
{
	return input->kind != INPUT_MADE && input->kind != INPUT_STORED;
}

typedef struct StepSpec
{
	EngineOperatorKind kind;
	int source;			 /* an earlier step, or the input of a scan */
	Bitmapset *nullable; /* inputs that an outer join below has made up rows for */
	List *quals;
	bool declines; /* instead of asking core about a row */
	List *keys;
	EngineKey *orders; /* of the leading keys or "nearest", without their nodes; see key_order() */
	int norders;
	int group_keys;

	/* Only a join has these. */
	EngineJoinKind join;
	int right;
	bool indexed;
	bool harmless;
	bool right_first;
	bool stock_reads_left; /* the stock plan reads all of the left side, even if the right one is empty */
	bool stops_at_match;   /* the stock plan looks at no pair after a row's first match */
	bool may_be_cautious;  /* if the caller turns out to read only some rows */
	List *right_keys;
	List *key_quals; /* the keys' equalities, as core evaluates them */
	EngineFuzzy fuzzy;
	List *nearest; /* the keys of a fuzzy join's sort */

	EngineSort sort; /* without a top if that is the last step */
	EngineLimit limit;

	/* A grouping or a projection makes an input, with an argument for each column.  NULL counts rows. */
	int made;
	List *arguments;
	EngineGroup group; /* without its input and nodes */
} StepSpec;

static inline EngineKey
key_order(const StepSpec *step, int key)
{
	return key < step->norders ? step->orders[key] : (EngineKey){0};
}

typedef struct PipelineSpec
{
	ExtensibleNode node;
	Outlook outlook;
	Bitmapset *sparse_joins[DEVICE_COUNT]; /* the steps that are quicker as a product */
	double work_bytes;					   /* if its steps are not split */
	double least_cpu_share;
	bool hides_rows;   /* counts that depend on hidden rows must not be shown */
	bool is_volatile;  /* the statement is */
	Bitmapset *spared; /* the ids of the subplans that the device runs instead of PostgreSQL */

	int ninputs;
	int nsteps;
	InputSpec *inputs;
	StepSpec *steps;

	List *targets; /* bare expressions; NULL where nobody reads the column */
	Expr *limit;   /* of a sort that is the last step */
	Expr *offset;

	/* Core's nodes for the chain.  They have no initplans, and get their other inputs from replay nodes. */
	Plan *stock;
} PipelineSpec;

typedef enum LinkKind
{
	LINK_SCAN,
	LINK_JOIN,
	LINK_FUZZY_JOIN,
	LINK_SORT,
	LINK_AGGREGATE,
	LINK_LIMIT,
	LINK_APPEND,
	LINK_SUBQUERY,
	LINK_CTE,
	LINK_KIND_COUNT
} LinkKind;

/* One node of the chain. */
typedef struct Link
{
	ExtensibleNode node;
	LinkKind kind;
	int first_step; /* its own steps are those up to the last that no child has */
	int last_step;
	int main_step; /* the join, look-up, sort or grouping */
	int table;	   /* the input that a scan reads */
	int outer;	   /* the input that this child is, unless it is in the chain */
	int inner;
	List *others; /* likewise for each of custom_plans: further branches, and initplans */
	JoinType join_type;
	char *initplan; /* the name of the subplan whose value the node gives, or NULL */
} Link;

/* What EXPLAIN shows of a node, in custom_exprs. */
enum
{
	SHOWN_KEYS,
	SHOWN_QUALS, /* of a join, or HAVING */
	SHOWN_ORDER	 /* of a lateral subquery */
};

extern const CustomScanMethods link_methods[];

extern void spec_install(void);
extern void link_store(const Link *link, CustomScan *node);
extern const Link *link_load(const CustomScan *node);
extern List *linked_children(const CustomScan *node);
extern void spec_store(const PipelineSpec *spec, CustomScan *top);
extern bool is_chain_top(const Plan *plan);
extern bool chain_is_volatile(const CustomScan *top);
extern const PipelineSpec *spec_load(const CustomScan *node);

/* fallback.c */
extern List *pass_through_targets(const Plan *child);
extern Plan *make_replay(Plan *input_plan, int input);

#endif /* GPUEXT_SPEC_H */
