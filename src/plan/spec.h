/*
 * spec.h
 *		What the planner tells the executor about a device plan.
 *
 * A device plan is a tree of adjacent Gpu nodes.  Each is in the plan for EXPLAIN's
 * sake, and to start and end its children, but only the top one is executed.  It
 * has the whole device plan as operators, whose expressions are flattened: a Var's varno is
 * an input's number plus one.
 */
#ifndef GPUEXT_SPEC_H
#define GPUEXT_SPEC_H

#include "nodes/extensible.h"

#include "expr/program.h"
#include "plan/history.h"
#include "plan/node_estimate.h"

#define NO_INPUT (-1)
#define NO_OPERATOR (-1)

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
	List *projections; /* the operators whose tables are stored */
	Param *param;	   /* of the initplan whose value is stored */
} InputSpec;

static inline bool
is_supplied(const InputSpec *input)
{
	return input->kind != INPUT_MADE && input->kind != INPUT_STORED;
}

typedef struct OperatorSpec
{
	EngineOperatorKind kind;
	int source;			 /* an earlier operator, or the input of a scan */
	Bitmapset *nullable; /* inputs that an outer join below has made up rows for */
	List *quals;
	bool declines; /* instead of asking PostgreSQL about a row */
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
	bool stock_reads_left;	/* the stock plan reads all of the left side, even if the right one is empty */
	bool stock_hashes_left; /* it reads little of the right side, unless a left row has no null key */
	bool stops_at_match;	/* the stock plan looks at no pair after a row's first match */
	bool may_be_cautious;	/* if the caller turns out to read only some rows */
	List *right_keys;
	List *ranges;	 /* for each a list of its bounds, as in EngineRange; NULL where there is none */
	List *key_quals; /* the keys' equalities, as PostgreSQL evaluates them */
	EngineFuzzy fuzzy;
	List *nearest; /* the keys of a fuzzy join's sort */

	EngineSort sort; /* without a top if that is the last operator */
	EngineLimit limit;
	int wave_pieces;  /* of a projection; see EngineProject */
	bool keeps_empty; /* of an unnesting, whose one argument is the array's text */

	/* A grouping, a window or a projection makes an input, with an argument for each column.  NULL counts
	 * rows. */
	int made;
	List *arguments;

	/* A window's functions are here too.  The other nodes than the arguments' are places among the operands.
	 */
	EngineGroup group;
	EngineFrame frame;
	bool refuses_peers;
	List *operands;
	bool asks_no_values; /* it declines instead */
} OperatorSpec;

static inline EngineKey
key_order(const OperatorSpec *op, int key)
{
	return key < op->norders ? op->orders[key] : (EngineKey){0};
}

typedef struct DevicePlanSpec
{
	ExtensibleNode node;
	NodeEstimate estimate;
	Bitmapset *sparse_joins[DEVICE_COUNT]; /* the operators that are quicker as a product */
	double work_bytes;					   /* if its operators are not split */
	double least_cpu_share;
	Precomputing precomputing;
	bool hides_rows;   /* counts that depend on hidden rows must not be shown */
	bool is_volatile;  /* the statement is */
	bool builds_array; /* as text, in which NULL must mean a null */
	Bitmapset *spared; /* the ids of the subplans that the device runs instead of PostgreSQL */

	int ninputs;
	int noperators;
	InputSpec *inputs;
	OperatorSpec *operators;

	List *targets; /* bare expressions; NULL where nobody reads the column */
	List *toasted; /* their Vars that must come as stored, since a device gives a toasted value whole */
	Expr *limit;   /* of a sort that is the last operator */
	Expr *offset;

	Plan *stock; /* the part of the stock plan that this stands for, as PostgreSQL made it */
	HistoryKeys history;
	double build_seconds; /* for the hash tables that the cache may have already */
	double rows_made;	  /* as predicted; see EngineHost */
	bool is_reshaped;	  /* so its counts say less of the stock plan's */

	/* With fewer rows than predicted, the stock plan may take as little as this, and so much for each one
	 * made. */
	double rival_fixed_seconds;
	double rival_row_seconds;

	bool is_bounded; /* a Limit would tell that how many rows it needs */
} DevicePlanSpec;

typedef enum GpuNodeKind
{
	GPU_NODE_SCAN,
	GPU_NODE_JOIN,
	GPU_NODE_LOOP,
	GPU_NODE_FUZZY_JOIN,
	GPU_NODE_SORT,
	GPU_NODE_AGGREGATE,
	GPU_NODE_LIMIT,
	GPU_NODE_APPEND,
	GPU_NODE_SUBQUERY,
	GPU_NODE_CTE,
	GPU_NODE_UNNEST,
	GPU_NODE_WINDOW,
	GPU_NODE_KIND_COUNT
} GpuNodeKind;

/* One node of the device plan. */
typedef struct GpuNode
{
	ExtensibleNode node;
	GpuNodeKind kind;
	int first_op; /* its own operators are those up to the last that no child has */
	int last_op;
	int main_op; /* the join, look-up, sort or grouping */
	int table;	 /* the input that a scan reads */
	int outer;	 /* the input that this child is, unless it is in the device plan */
	int inner;
	List *others; /* likewise for each of custom_plans: further branches, and initplans */
	JoinType join_type;
	int sets;		/* of an aggregate with grouping sets */
	char *initplan; /* the name of the subplan whose value the node gives, or NULL */
} GpuNode;

/* What EXPLAIN shows of a node, in custom_exprs. */
enum
{
	SHOWN_KEYS,
	SHOWN_QUALS, /* of a join, or HAVING */
	SHOWN_ORDER	 /* of a lateral subquery */
};

extern const CustomScanMethods gpu_node_methods[];

extern void spec_install(void);
extern void gpu_node_store(const GpuNode *gpu_node, CustomScan *node);
extern const GpuNode *gpu_node_load(const CustomScan *node);
extern List *gpu_children(const CustomScan *node);
extern void spec_store(const DevicePlanSpec *spec, CustomScan *top);
extern bool is_device_plan_top(const Plan *plan);
extern bool device_plan_is_volatile(const CustomScan *top);
extern const DevicePlanSpec *spec_load(const CustomScan *node);

#endif /* GPUEXT_SPEC_H */
