/*
 * emit.c
 *		Makes the nodes of a normal plan.
 *
 * A node with the rows of a stock node gets that one's columns too, so that PostgreSQL can stand in
 * for it if a device cannot do it.  Any other has just the columns that are needed above.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/typcache.h"

#include "plan/members.h"
#include "planner/analyze/plans.h"
#include "planner/analyze/stock_order.h"
#include "planner/logical/logical.h"

#define COLUMN_WIDTH 8

/* A child, and what its columns are. */
typedef struct Emitted
{
	Plan *plan;
	List *columns;
} Emitted;

/* The origin may be NULL, or a made node. */
void
set_origin(Plan *plan, const Plan *origin)
{
	plan->plan_node_id = -2 - (origin ? origin_id(origin) : NO_ORIGIN);
}

void *
copy_as_made(const Plan *plan, size_t size)
{
	Plan *copy = memcpy(palloc(size), plan, size);

	set_origin(copy, plan);
	return copy;
}

/* "like" is the top of the block, whose parameters include those of all its nodes. */
static void
fill_node(Plan *plan, List *exprs, double rows, const Plan *like)
{
	ListCell *cell;

	foreach(cell, exprs)
		plan->targetlist = lappend(
			plan->targetlist,
			makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	plan->plan_rows = rows;
	plan->plan_width = COLUMN_WIDTH * list_length(exprs);
	plan->extParam = like->extParam;
	plan->allParam = like->allParam;
	set_origin(plan, NULL);
}

static void *
pass_through(Plan *plan, Plan *child)
{
	fill_node(plan, NIL, child->plan_rows, child);
	plan->targetlist = pass_through_targets(child);
	plan->plan_width = child->plan_width;
	plan->lefttree = child;
	return plan;
}

Plan *
emit_sort(Plan *child, List *keys, const Plan *origin)
{
	Sort *sort = pass_through((Plan *) makeNode(Sort), child);
	int count = sort->numCols = list_length(keys);

	sort->sortColIdx = palloc(count * sizeof(AttrNumber));
	sort->sortOperators = palloc(count * sizeof(Oid));
	sort->collations = palloc(count * sizeof(Oid));
	sort->nullsFirst = palloc(count * sizeof(bool));
	for (int i = 0; i < count; i++)
	{
		const OrderKey *key = list_nth(keys, i);

		sort->sortColIdx[i] = key->column;
		sort->sortOperators[i] = key->sort_operator;
		sort->collations[i] = key->collation;
		sort->nullsFirst[i] = key->nulls_first;
	}
	set_origin(&sort->plan, origin);
	return &sort->plan;
}

Append *
emit_append(const Plan *like, List *branches)
{
	Append *append = makeNode(Append);

	append->plan = *like;
	append->plan.type = T_Append;
	append->appendplans = branches;
	append_prunes_nothing(append);
	set_origin(&append->plan, like);
	return append;
}

static Node *
referring_mutator(Node *node, const Emitted *children)
{
	const Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, referring_mutator, unconstify(Emitted *, children));
	for (int side = 0; side < 2; side++)
		for (int i = 0; i < list_length(children[side].columns); i++)
			if (equal(list_nth(children[side].columns, i), var))
				return (Node *) makeVar(side == 0 ? OUTER_VAR : INNER_VAR, (AttrNumber) (i + 1), var->vartype,
										var->vartypmod, var->varcollid, 0);
	elog(ERROR, "column %d of relation %d is not among a normal node's", var->varattno, (int) var->varno);
}

static void *
refer(void *expr, Emitted outer, Emitted inner)
{
	return referring_mutator(expr, (const Emitted[]){outer, inner});
}

/* Emits a child that has at least those of the expressions' columns which are its own. */
static Emitted
emit_child(Normalizer *normalizer, const Logical *tree, void *exprs, const Plan *like)
{
	List *needed = NIL;
	Plan *plan;
	ListCell *cell;

	foreach(cell, vars_of(exprs))
		if (bms_is_member((int) lfirst_node(Var, cell)->varno, tree->relations))
			needed = lappend(needed, lfirst(cell));
	if (tree->kind == LOGICAL_NODE && tree->quals == NIL)
		return (Emitted){tree->node, tree->origin_targets};

	/* It may be the former top of a block, whose targets are expressions. */
	if (!tree->origin || !are_columns(tree->origin_targets) ||
		list_difference(needed, tree->origin_targets) != NIL)
		return (Emitted){emit_logical(normalizer, tree, needed, like), needed};
	if (tree->is_stock && tree->origin->initPlan == NIL)
		return (Emitted){tree->origin, tree->origin_targets};

	plan = emit_logical(normalizer, tree, tree->origin_targets, like);
	set_origin(plan, tree->origin->initPlan == NIL ? tree->origin : NULL);
	return (Emitted){plan, tree->origin_targets};
}

static Plan *
emit_scan(Index index, List *targets, List *quals, double rows, const Plan *like)
{
	Scan *scan = (Scan *) makeNode(SeqScan);

	fill_node(&scan->plan, targets, rows, like);
	scan->plan.qual = quals;
	scan->scanrelid = index;
	return &scan->plan;
}

static Plan *
emit_table(const Logical *table, List *targets, const Plan *like)
{
	List *exprs = renumber(list_make2(targets, table->quals), bms_singleton_member(table->relations),
						   (int) table->scanrelid);
	List *scans = NIL;
	Plan whole = {0};
	ListCell *cell;

	if (table->members == NIL)
		return emit_scan(table->scanrelid, linitial(exprs), lsecond(exprs), table->rows, like);
	foreach(cell, table->members)
		scans =
			lappend(scans, emit_scan(linitial_int(lfirst(cell)), for_member(linitial(exprs), lfirst(cell)),
									 for_member(lsecond(exprs), lfirst(cell)),
									 table->rows / list_length(table->members), like));
	pass_through(&whole, linitial(scans));
	whole.lefttree = NULL;
	whole.plan_rows = table->rows;
	return &emit_append(&whole, scans)->plan;
}

static Plan *
emit_node(const Logical *relation, List *targets, const Plan *like)
{
	Emitted child = {relation->node, relation->origin_targets};
	Plan *result;

	if (relation->quals == NIL && equal(targets, child.columns))
		return child.plan;
	result = (Plan *) makeNode(Result);
	fill_node(result, refer(targets, child, (Emitted){0}), relation->rows, like);
	result->qual = refer(relation->quals, child, (Emitted){0});
	result->lefttree = child.plan;
	return result;
}

/* A table's unique column is the only key that is needed.  Its values may then index an array. */
static List *
choose_keys(const Normalizer *normalizer, const Logical *join, List **others)
{
	List *keys = NIL;
	int unique = -1;
	ListCell *cell;

	foreach(cell, join->on)
	{
		OpExpr *key = as_equality(lfirst(cell), join->left->relations, join->right->relations);

		if (key)
			keys = lappend(keys, key);
		else
			*others = lappend(*others, lfirst(cell));
	}
	for (int i = 0; unique < 0 && list_length(keys) > 1 && i < list_length(keys); i++)
		if (is_unique_in(normalizer, join->right, list_make1(lsecond(list_nth_node(OpExpr, keys, i)->args))))
			unique = i;
	if (unique < 0)
		return keys;
	*others = list_concat(list_delete_nth_cell(list_copy(keys), unique), *others);
	return list_make1(list_nth(keys, unique));
}

static Plan *
emit_join(Normalizer *normalizer, const Logical *tree, List *targets, const Plan *like)
{
	List *exprs = list_make3(targets, tree->on, tree->quals);
	Emitted outer = emit_child(normalizer, tree->left, exprs, like);
	Emitted inner = emit_child(normalizer, tree->right, exprs, like);
	List *others = NIL;
	List *keys = choose_keys(normalizer, tree, &others);
	Join *join = keys != NIL ? (Join *) makeNode(HashJoin) : (Join *) makeNode(NestLoop);

	fill_node(&join->plan, refer(targets, outer, inner), tree->rows, like);
	join->jointype = tree->type;
	join->joinqual = refer(others, outer, inner);
	join->plan.qual = refer(tree->quals, outer, inner);
	join->plan.lefttree = outer.plan;
	join->plan.righttree = keys != NIL ? pass_through((Plan *) makeNode(Hash), inner.plan) : inner.plan;
	if (keys != NIL)
		((HashJoin *) join)->hashclauses = refer(keys, outer, inner);
	return &join->plan;
}

Plan *
emit_logical(Normalizer *normalizer, const Logical *tree, List *targets, const Plan *like)
{
	check_stack_depth();
	switch (tree->kind)
	{
		case LOGICAL_TABLE:
			return emit_table(tree, targets, like);
		case LOGICAL_NODE:
			return emit_node(tree, targets, like);
		case LOGICAL_JOIN:
			break;
	}
	return emit_join(normalizer, tree, targets, like);
}

/*
 * Groups a tree's rows by hashing.  The node's columns are the keys, and then the outputs, which are
 * aggregates or else are taken from any row of a group.
 */
Plan *
emit_grouping(Normalizer *normalizer, const Logical *tree, List *keys, List *outputs, const Plan *like)
{
	List *columns = list_concat_unique(list_copy(keys), vars_of(outputs));
	Emitted child = {emit_logical(normalizer, tree, columns, like), columns};
	Agg *agg = makeNode(Agg);
	List *targets = NIL;
	double groups = 1;

	agg->aggstrategy = AGG_HASHED;
	agg->numCols = list_length(keys);
	agg->grpColIdx = palloc(agg->numCols * sizeof(AttrNumber));
	agg->grpOperators = palloc(agg->numCols * sizeof(Oid));
	agg->grpCollations = palloc(agg->numCols * sizeof(Oid));
	for (int i = 0; i < agg->numCols; i++)
	{
		Node *key = list_nth(keys, i);

		agg->grpColIdx[i] = (AttrNumber) (i + 1);
		agg->grpOperators[i] = lookup_type_cache(exprType(key), TYPECACHE_EQ_OPR)->eq_opr;
		agg->grpCollations[i] = exprCollation(key);
		targets = lappend(targets, makeVarFromTargetEntry(OUTER_VAR, list_nth(child.plan->targetlist, i)));
		groups = Min(groups * count_distinct(normalizer, key), tree->rows);
	}
	agg->numGroups = (long) Min(groups, PG_INT32_MAX);
	fill_node(&agg->plan, list_concat(targets, refer(outputs, child, (Emitted){0})), groups, like);
	agg->plan.lefttree = child.plan;
	return &agg->plan;
}
