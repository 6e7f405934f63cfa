/*
 * grouping_sets.c
 *		Adds an Agg with grouping sets to a device plan.
 *
 * Each set is a level: a grouping, and a projection that stores its groups.  The node's rows are those of all
 * levels' tables.  A table has a column for each key, null where the set lacks that, then the calls' results,
 * and then the values of grouping().
 *
 * A level is made of the smallest finer one, and only the finest of the node's child.  If some call cannot be
 * merged so, the child's rows are stored, and each level is made of those.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "expr/formulas.h"
#include "planner/translate/column_facts.h"
#include "planner/translate/translate.h"

/* A level takes three inputs, and the other nodes need some too. */
#define MOST_SETS (ENGINE_MAX_INPUTS * 3 / 11)

typedef struct Level
{
	Bitmapset *set; /* of places among the keys */
	int projection;
	double rows;
} Level;

typedef struct GroupingSets
{
	PlanBuilder *builder;
	List *columns; /* the child's numbers of all keys */
	List *keys;
	double *distinct; /* by key */
	List *sets;
	List *masks; /* for each value of grouping(), a list of its columns */
	Aggregates calls;
	List *levels;
	bool has_failed;
} GroupingSets;

static int
place_of(const GroupingSets *sets, int column)
{
	for (int i = 0; i < list_length(sets->columns); i++)
		if (list_nth_int(sets->columns, i) == column)
			return i;
	return -1;
}

/* A sorted node has several sets, each some of its first columns. */
static bool
add_sets(GroupingSets *sets, const Plan *plan, const Agg *agg)
{
	bool is_hashed = agg->aggstrategy == AGG_HASHED || agg->aggstrategy == AGG_MIXED;
	ListCell *cell;

	for (int i = 0; i < agg->numCols; i++)
	{
		if (place_of(sets, agg->grpColIdx[i]) >= 0)
			continue;
		sets->columns = lappend_int(sets->columns, agg->grpColIdx[i]);
		if (!add_equal_keys(
				sets->builder, plan,
				(KeyColumns){1, agg->grpColIdx + i, agg->grpOperators + i, agg->grpCollations + i},
				&sets->keys))
			return false;
	}
	foreach(cell, is_hashed ? list_make1(NIL) : agg->groupingSets)
	{
		Bitmapset *set = NULL;

		for (int i = 0; i < (is_hashed ? agg->numCols : list_length(lfirst(cell))); i++)
			set = bms_add_member(set, place_of(sets, agg->grpColIdx[i]));
		sets->sets = lappend(sets->sets, set);
	}
	return true;
}

/* A reference to a column of a level's table. */
static Var *
column_like(int place, const Node *like)
{
	return makeVar(OUTER_VAR, (AttrNumber) (place + 1), exprType(like), exprTypmod(like), exprCollation(like),
				   0);
}

static Var *
mask_column(GroupingSets *sets, List *columns)
{
	int place = 0;

	sets->masks = list_append_unique(sets->masks, columns);
	while (!equal(list_nth(sets->masks, place), columns))
		place++;
	return column_like(list_length(sets->keys) + list_length(sets->calls.results) + place,
					   (Node *) int_const(0));
}

/* Takes an expression whose aggregates have been replaced, and makes it one of a level's table. */
static Node *
level_mutator(Node *node, GroupingSets *sets)
{
	const Var *var = (const Var *) node;

	if (node != NULL && IsA(node, GroupingFunc))
		return (Node *) mask_column(sets, ((GroupingFunc *) node)->cols);
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, level_mutator, sets);
	if (var->varno == UNPLACED_INPUT)
		return (Node *) column_like(list_length(sets->keys) + var->varattno - 1, node);
	sets->has_failed |= place_of(sets, var->varattno) < 0;
	return (Node *) column_like(place_of(sets, var->varattno), node);
}

static Expr *
mask_of(const GroupingSets *sets, const Bitmapset *set, List *columns)
{
	int32 mask = 0;
	ListCell *cell;

	foreach(cell, columns)
		mask = mask << 1 | !bms_is_member(place_of(sets, lfirst_int(cell)), set);
	return int_const(mask);
}

static List *
table_columns(const GroupingSets *sets)
{
	List *columns = list_concat_copy(sets->keys, sets->calls.results);

	for (int i = 0; i < list_length(sets->masks); i++)
		columns = lappend(columns, int_const(0));
	return columns;
}

/* "results" are those of the node's own calls, in terms of these.  The side has computed the set's keys, and
 * what these read. */
static bool
add_level(GroupingSets *sets, Bitmapset *set, const Aggregates *calls, List *results, Side *side)
{
	PlanBuilder *builder = sets->builder;
	OperatorSpec op = {.kind = ENGINE_OPERATOR_GROUP, .group_keys = bms_num_members(set)};
	Level *level = palloc(sizeof(Level));
	List *values = NIL;
	int next = 0;
	ListCell *cell;

	*level = (Level){set, .rows = 1};
	for (int key = -1; (key = bms_next_member(set, key)) >= 0;)
		level->rows = Max(Min(level->rows * sets->distinct[key], builder->rows[side->op]), 1);
	place_calls(builder, &op, op.group_keys, calls, side, level->rows);
	op.group.estimate = (uint32) Min(level->rows, PG_INT32_MAX);
	side->op = add_operator(builder, op, level->rows);

	foreach(cell, sets->keys)
	{
		const Node *value = (Node *) as_device_value(lfirst(cell));

		values = lappend(values, bms_is_member(foreach_current_index(cell), set)
									 ? list_nth(op.keys, next++)
									 : makeNullConst(exprType(value), -1, exprCollation(value)));
	}
	foreach(cell, place_results(results, side, &op))
		values = lappend(values, as_device_value(lfirst(cell)));
	foreach(cell, sets->masks)
		values = lappend(values, mask_of(sets, set, lfirst(cell)));
	add_projection(builder, side, values, table_columns(sets));
	level->projection = side->op;
	sets->levels = lappend(sets->levels, level);
	return can_order_groups(builder, &op, level->rows);
}

/* The table's first columns are the keys, and the calls refer to it as to a child. */
static bool
regroup(GroupingSets *sets, int projection, List *columns, Bitmapset *set, const Aggregates *calls,
		List *results)
{
	List *keys = NIL;
	Side side = {0};

	for (int key = -1; (key = bms_next_member(set, key)) >= 0;)
		keys = lappend(keys, column_like(key, list_nth(sets->keys, key)));
	scan_stored(sets->builder, list_make1_int(projection), columns, &side);
	sets->builder->collated = NULL;
	keys = values_of_calls(sets->builder, keys, calls);
	return find_computed_keys(sets->builder, keys, sets->builder->collated, &side) &&
		   add_level(sets, set, calls, results, &side);
}

static Node *
storing_mutator(Node *node, List *stored)
{
	for (int i = 0; node != NULL && i < list_length(stored); i++)
		if (equal(list_nth(stored, i), node))
			return (Node *) column_like(i, node);
	return expression_tree_mutator(node, storing_mutator, stored);
}

/* The smallest level that has all keys of a set, or NULL. */
static const Level *
finer_level(const GroupingSets *sets, const Bitmapset *set)
{
	const Level *best = NULL;
	ListCell *cell;

	foreach(cell, sets->levels)
	{
		const Level *level = lfirst(cell);

		if (bms_is_subset(set, level->set) && (!best || level->rows <= best->rows))
			best = level;
	}
	return best;
}

static const Level *
level_of(const GroupingSets *sets, const Bitmapset *set)
{
	ListCell *cell;

	foreach(cell, sets->levels)
		if (bms_equal(set, ((const Level *) lfirst(cell))->set))
			return lfirst(cell);
	return NULL;
}

static int
compare_sizes(const ListCell *a, const ListCell *b)
{
	return bms_num_members(lfirst(b)) - bms_num_members(lfirst(a));
}

/* "child" is left as the side below all levels.  Returns the projections of the sets, or NIL. */
static List *
add_levels(GroupingSets *sets, const Choice *below, Side *child)
{
	PlanBuilder *builder = sets->builder;
	int nkeys = list_length(sets->keys);
	Aggregates calls = {0};
	List *results = merge_calls(&sets->calls, nkeys, &calls);
	bool merges = results != NIL;
	List *values = values_of_calls(builder, sets->keys, &sets->calls);
	List *projections = NIL;
	Side base;
	ListCell *cell;

	if (!can_store(merges ? table_columns(sets) : list_concat_copy(values, table_columns(sets))) ||
		values == NIL || !translate_side(builder, below, values, merges ? BY_SORT : BY_PROJECTION, child))
		return NIL;
	base = *child;
	sets->distinct = palloc(nkeys * sizeof(double));
	for (int i = 0; i < nkeys; i++)
		sets->distinct[i] = column_distinct(builder, list_nth(child->keys, i), builder->rows[child->op]);
	if (merges)
		add_level(sets, bms_add_range(NULL, 0, nkeys - 1), &sets->calls, sets->calls.results, &base);
	else
	{
		add_projection(builder, &base, base.keys, values);
		calls = sets->calls;
		calls.arguments = (List *) storing_mutator((Node *) calls.arguments, values);
		calls.operands = (List *) storing_mutator((Node *) calls.operands, values);
	}
	if (needs_waves(builder, child))
	{
		/* The finest level then has a group for each wave, and must be merged too. */
		project_in_waves(builder, &base);
		sets->levels = NIL;
		if (merges &&
			!regroup(sets, base.op, table_columns(sets), bms_add_range(NULL, 0, nkeys - 1), &calls, results))
			return NIL;
	}

	list_sort(sets->sets, compare_sizes);
	foreach(cell, sets->sets)
	{
		Bitmapset *set = lfirst(cell);

		if (!level_of(sets, set) && !(merges ? regroup(sets, finer_level(sets, set)->projection,
													   table_columns(sets), set, &calls, results)
											 : regroup(sets, base.op, values, set, &calls, calls.results)))
			return NIL;
		projections = lappend_int(projections, level_of(sets, set)->projection);
	}
	return projections;
}

/* A sorted rollup gives each subtotal after its parts, which are in the order of the Sort below. */
static bool
describe_rollup_order(GroupingSets *sets, const Agg *agg, OperatorSpec *sort, List **keys)
{
	OperatorSpec below = {0};
	List *sorted = NIL;
	int next = 0;

	if (!IsA(agg->plan.lefttree, Sort) || 2 * agg->numCols > ENGINE_MAX_KEYS ||
		!describe_sort(sets->builder, (const Sort *) agg->plan.lefttree, &below, &sorted))
		return false;
	sort->orders = palloc0(sizeof(EngineKey) * 2 * agg->numCols);
	for (int i = 0; i < agg->numCols; i++)
	{
		Node *key = list_nth(sets->keys, place_of(sets, agg->grpColIdx[i]));

		*keys = lappend(*keys, mask_column(sets, list_make1_int(agg->grpColIdx[i])));
		if (next == list_length(sorted) || !equal(key, list_nth(sorted, next)))
			continue;
		sort->orders[list_length(*keys)] = below.orders[next++];
		*keys = lappend(*keys, level_mutator(key, sets));
	}
	sort->norders = list_length(*keys);
	sets->builder->collated = NULL;
	return next == list_length(sorted);
}

static bool
find_sets(GroupingSets *sets, const Agg *agg)
{
	ListCell *cell;

	foreach(cell, lcons(unconstify(Agg *, agg), list_copy(agg->chain)))
		if (!add_sets(sets, &agg->plan, lfirst(cell)))
			return false;
	foreach(cell, sets->keys)
		if (!IsA(lfirst(cell), Var))
			return give_reason(&sets->builder->reason, "a device cannot hold one of its keys", NULL);
	return list_length(sets->sets) <= MOST_SETS ||
		   give_reason(&sets->builder->reason, psprintf("it has more than %d grouping sets", MOST_SETS),
					   NULL);
}

bool
translate_grouping_sets(PlanBuilder *builder, const Choice *choice, Side *side)
{
	const Plan *plan = choice->stock;
	const Agg *agg = (const Agg *) plan;
	const Choice *below =
		IsA(plan->lefttree, Sort) ? outer_choice(outer_choice(choice)) : outer_choice(choice);
	GpuNode gpu_node = gpu_node_of_kind(builder, GPU_NODE_AGGREGATE);
	OperatorSpec sort = {.kind = ENGINE_OPERATOR_SORT};
	GroupingSets sets = {builder};
	List *exprs =
		(List *) replace_aggregates((Node *) list_make2(target_exprs(plan), plan->qual), &sets.calls);
	bool had_group = builder->has_group;
	List *sort_keys = NIL;
	List *projections;
	Side child;

	if (!check_calls(builder, plan, &sets.calls, lsecond(exprs)) || !find_sets(&sets, agg))
		return false;
	exprs = (List *) level_mutator((Node *) exprs, &sets);
	if (sets.has_failed || (is_sorted_rollup(plan) && choice->demand.needs_order &&
							!describe_rollup_order(&sets, agg, &sort, &sort_keys)))
		return give_reason(&builder->reason, "it has a column that is no key, or its order cannot be told",
						   NULL);
	builder->has_group = true;
	projections = add_levels(&sets, below, &child);
	builder->has_group = had_group;
	if (projections == NIL)
		return false;

	scan_stored(builder, projections, table_columns(&sets), side);
	builder->inputs[builder->spec.ninputs - 1].is_grouped = true;
	side->op = add_filter(builder, side->op, flatten(lsecond(exprs), side, NULL),
						  Min(plan->plan_rows, builder->rows[side->op]));
	if (sort_keys != NIL && find_computed_keys(builder, sort_keys, NULL, side))
	{
		sort.source = side->op;
		sort.keys = side->keys;
		side->op = add_operator(builder, sort, builder->rows[side->op]);
	}
	else if (sort_keys != NIL)
		return false;
	side->keys = NIL;
	side->targets = flatten(linitial(exprs), side, NULL);
	gpu_node.main_op = builder->spec.operators[((const Level *) linitial(sets.levels))->projection].source;
	gpu_node.outer = child.input;
	gpu_node.sets = list_length(sets.sets);
	side->plan = make_gpu_node(builder, plan, gpu_node, sets.keys, plan->qual);
	side->plan->lefttree = child.plan;
	hide_targets((CustomScan *) side->plan);
	if (below != outer_choice(choice))
		side->plan->initPlan = list_concat_copy(plan->initPlan, plan->lefttree->initPlan);
	return true;
}
