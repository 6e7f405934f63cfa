/*
 * lateral.c
 *		Makes one fuzzy join of a loop over LATERAL (SELECT ... FROM table ORDER BY distance LIMIT k).
 *
 * The loop's parameters become columns of the outer side, and the conditions that have
 * them become the join's.  A sort then keeps the first k pairs of each outer row.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "plan/scan_spec.h"
#include "expr/columns.h"
#include "expr/functions.h"
#include "planner/analyze/join_distances.h"
#include "planner/translate/translate.h"
#include "planner/translate/error_safety.h"

/* The inner side of the loop.  Its expressions are on the table's columns. */
typedef struct Lateral
{
	const NestLoop *loop;
	const Limit *limit;
	const Sort *sort;
	const Scan *scan;
	List *targets;
	List *quals;   /* above the limit */
	List *columns; /* the Vars that as_join_expr() has met */
} Lateral;

static bool
has_whole_row(const Plan *plan)
{
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) list_make2(plan->targetlist, plan->qual), 0))
		if (lfirst_node(Var, cell)->varattno <= 0)
			return true;
	return false;
}

static bool
match_node(const Plan *plan, Lateral *lateral)
{
	Side child = {0};

	if (plan == NULL || plan->initPlan != NIL || IsA(plan, Agg) || IsA(plan, WindowAgg) ||
		has_whole_row(plan) || contain_subplans((Node *) list_make2(plan->targetlist, plan->qual)))
		return false;
	if (IsA(plan, SeqScan) || is_fuzzy_scan(plan))
	{
		lateral->scan = (const Scan *) plan;
		lateral->targets = target_exprs(plan);
		return true;
	}
	if (!match_node(IsA(plan, SubqueryScan) ? ((const SubqueryScan *) plan)->subplan : plan->lefttree,
					lateral))
		return false;

	if (IsA(plan, Sort) && !lateral->sort && plan->lefttree == &lateral->scan->plan)
		lateral->sort = (const Sort *) plan;
	else if (IsA(plan, Limit) && lateral->sort && !lateral->limit && lateral->quals == NIL)
		lateral->limit = (const Limit *) plan;
	else if (!IsA(plan, SubqueryScan) && !IsA(plan, Memoize) &&
			 !(IsA(plan, Result) && !((const Result *) plan)->resconstantqual))
		return false;
	child.targets = lateral->targets;
	lateral->quals = list_concat(lateral->quals, flatten(plan->qual, &child, NULL));
	lateral->targets = flatten(target_exprs(plan), &child, NULL);
	return true;
}

static bool
match_lateral(const Plan *plan, Lateral *lateral)
{
	const NestLoop *loop = (const NestLoop *) plan;

	*lateral = (Lateral){.loop = loop};
	return IsA(plan, NestLoop) && loop->nestParams != NIL &&
		   (loop->join.jointype == JOIN_INNER || loop->join.jointype == JOIN_LEFT) &&
		   match_node(plan->righttree, lateral) && lateral->limit && computes_distance(&lateral->scan->plan);
}

bool
is_lateral_top(const Plan *plan)
{
	return match_lateral(plan, &(Lateral){0});
}

static Var *
outer_column(const NestLoop *loop, int id)
{
	ListCell *cell;

	foreach(cell, loop->nestParams)
		if (lfirst_node(NestLoopParam, cell)->paramno == id)
			return lfirst_node(NestLoopParam, cell)->paramval;
	return NULL;
}

static bool
reads_outer_row(const NestLoop *loop, const Expr *expr)
{
	const Bitmapset *params = executor_params(expr);

	for (int id = -1; (id = bms_next_member(params, id)) >= 0;)
		if (outer_column(loop, id))
			return true;
	return false;
}

/* As a join above a plain scan of the table would have it. */
static Node *
as_join_expr(Node *node, Lateral *lateral)
{
	const Param *param = (Param *) node;
	Var *var = node != NULL && IsA(node, Param) && param->paramkind == PARAM_EXEC
				   ? outer_column(lateral->loop, param->paramid)
				   : NULL;
	ListCell *cell;

	if (var)
		return copyObject((Node *) var);
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, as_join_expr, lateral);
	var = (Var *) node;
	lateral->columns = list_append_unique(lateral->columns, var);
	foreach(cell, lateral->columns)
		if (equal(lfirst(cell), var))
			node = (Node *) makeVar(INNER_VAR, (AttrNumber) (foreach_current_index(cell) + 1), var->vartype,
									var->vartypmod, var->varcollid, 0);
	return node;
}

/*
 * Is it null where a left join has no inner row, as it would be if the subquery had computed it,
 * and without an error?
 */
static bool
is_null_alone(const Expr *expr)
{
	bool has_null = false;
	ListCell *cell;
	Call call;

	expr = strip_relabel(expr);
	if (IsA(expr, Var))
		return ((const Var *) expr)->varno == INNER_VAR;
	if (IsA(expr, CoerceViaIO))
		return is_null_alone(((const CoerceViaIO *) expr)->arg);
	foreach(cell, as_call(expr, &call) && func_strict(call.function) ? call.args : NIL)
	{
		if (is_null_alone(lfirst(cell)))
			has_null = true;
		else if (!cannot_raise(lfirst(cell)))
			return false;
	}
	return has_null;
}

static bool
survives_left_join(const Lateral *lateral, List *inner_targets)
{
	const Join *join = &lateral->loop->join;
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) list_make2(join->plan.targetlist, join->plan.qual), 0))
		if (lfirst_node(Var, cell)->varno == INNER_VAR &&
			!is_null_alone(list_nth(inner_targets, lfirst_node(Var, cell)->varattno - 1)))
			return false;
	return join->joinqual == NIL && lateral->quals == NIL;
}

/*
 * Returns the join's.  One without an outer column stays with the scan, unless a later place could
 * be its guard.
 */
static List *
split_quals(Lateral *lateral, List **own)
{
	List *quals = NIL;
	ListCell *cell;

	foreach(cell, lateral->scan->plan.qual)
		if (!reads_outer_row(lateral->loop, lfirst(cell)) && (quals == NIL || cannot_raise(lfirst(cell))))
			*own = lappend(*own, lfirst(cell));
		else
			quals = lappend(quals, as_join_expr(lfirst(cell), lateral));
	return quals;
}

static List *
with_exprs(const List *targets, const List *exprs)
{
	List *copies = NIL;
	ListCell *cell;

	foreach(cell, exprs)
	{
		int index = foreach_current_index(cell);
		TargetEntry *target = targets ? flatCopyTargetEntry(list_nth(targets, index))
									  : makeTargetEntry(NULL, (AttrNumber) (index + 1), NULL, false);

		target->expr = lfirst(cell);
		copies = lappend(copies, target);
	}
	return copies;
}

/* The table's columns, under its own conditions. */
static bool
add_table(PlanBuilder *builder, const Lateral *lateral, List *quals, Side *side)
{
	SeqScan *scan = makeNode(SeqScan);
	Plan *plan = &scan->scan.plan;

	scan->scan = *lateral->scan;
	plan->type = T_SeqScan;
	plan->targetlist = with_exprs(NIL, lateral->columns);
	plan->qual = quals;
	plan->plan_rows = 0; /* its estimate was for the conditions on the outer row too */
	*side = (Side){.input = NO_INPUT};
	return translate_tables(builder, &scan->scan, NIL, false, side);
}

/* The join's nearest pairs, and the sort that picks among them. */
static bool
add_best_matches(PlanBuilder *builder, const Lateral *lateral, List *sort_targets, Side *side, List **keys)
{
	OperatorSpec op = {.kind = ENGINE_OPERATOR_SORT, .source = side->op};
	Side sorted = {.targets = sort_targets};
	uint64 count = constant_limit(lateral->limit->limitCount, NULL);
	bool keeps_ties = lateral->limit->limitOption == LIMIT_OPTION_WITH_TIES;
	const OperatorSpec *join = &builder->spec.operators[side->op];

	if (count == 0 || count > ENGINE_MAX_TOP || lateral->limit->limitOffset)
		return give_reason(&builder->reason,
						   "its subquery has an OFFSET, or a LIMIT that is not a small constant", NULL);
	if (!limit_follows_sort(lateral->limit, lateral->sort))
		return give_reason(&builder->reason, "its subquery keeps ties in only some of its sort keys", NULL);
	if (!describe_sort(builder, lateral->sort, &op, keys))
		return false;
	if (!find_computed_keys(builder, *keys, builder->collated, &sorted))
		return give_reason(&builder->reason, "a device cannot compute its subquery's sort keys", NULL);

	builder->collated = NULL;
	want_nearest(builder, side,
				 (Nearest){.keys = sorted.keys,
						   .orders = op.orders,
						   .count = count,
						   .keeps_ties = keeps_ties,
						   .by_left_row = true});
	if (join->nearest == NIL)
		return give_reason(&builder->reason, "its subquery is not ordered by an edit distance", NULL);
	op.keys = sorted.keys;
	op.sort.by_left_row = true;
	op.sort.per_group = count;
	op.sort.rank_keys = keeps_ties ? list_length(op.keys) : 0;
	side->op = add_operator(builder, op, builder->rows[join->source] * (double) count);
	return true;
}

bool
translate_lateral(PlanBuilder *builder, const Choice *choice, Side *side)
{
	const Plan *plan = choice->stock;
	const Join *join = (const Join *) plan;
	OperatorSpec op = {.join = join->jointype == JOIN_LEFT ? ENGINE_JOIN_LEFT : ENGINE_JOIN_INNER,
					   .stock_reads_left = true,
					   .fuzzy.enabled = true};
	GpuNode gpu_node = {.kind = GPU_NODE_FUZZY_JOIN,
						.first_op = builder->spec.noperators,
						.table = NO_INPUT,
						.inner = NO_INPUT,
						.join_type = join->jointype};
	Side outer_columns = {0};
	Side subquery = {0};
	Side sorted = {0};
	List *own_quals = NIL;
	List *keys = NIL;
	List *join_quals;
	List *quals;
	List *targets;
	Lateral lateral;
	Side outer;
	Side inner;
	double pairs;
	ListCell *cell;

	if (!match_lateral(plan, &lateral))
		return false;
	if (choice->demand.partial || builder->rewriting->is_volatile)
		return give_reason(&builder->reason,
						   "the query is volatile, or only some of the loop's rows may be read", NULL);
	join_quals = split_quals(&lateral, &own_quals);
	sorted.targets = (List *) as_join_expr((Node *) target_exprs(&lateral.scan->plan), &lateral);
	subquery.targets = (List *) as_join_expr((Node *) lateral.targets, &lateral);
	if (join->jointype == JOIN_LEFT && !survives_left_join(&lateral, subquery.targets))
		return give_reason(&builder->reason,
						   "a left join has conditions on its subquery's rows, or reads a column that is not "
						   "null without them",
						   NULL);

	foreach(cell, plan->lefttree->targetlist)
		outer_columns.targets =
			lappend(outer_columns.targets, makeVarFromTargetEntry(OUTER_VAR, lfirst(cell)));
	quals = list_concat((List *) as_join_expr((Node *) lateral.quals, &lateral),
						flatten(list_concat_copy(join->joinqual, plan->qual), &outer_columns, &subquery));
	targets = flatten(target_exprs(plan), &outer_columns, &subquery);

	if (!translate_side(builder, outer_choice(choice), NIL, BY_JOIN, &outer) ||
		!add_table(builder, &lateral, own_quals, &inner))
		return false;

	/* EXPLAIN would count the rows that are stored, which PostgreSQL's does not show. */
	if (!builder->rewriting->hides_rows)
		hold_in_waves(builder, list_make4(join_quals, sorted.targets, quals, targets), INNER_VAR, &inner);
	op.quals = flatten(join_quals, &outer, &inner);
	if (!check_fuzzy_quals(builder, &op, false, &choice->demand))
		return false;
	pairs = builder->rows[outer.op] * builder->rows[inner.op];
	side->op = gpu_node.main_op = add_join(builder, op, pairs, pairs, &outer, &inner);
	gpu_node.outer = outer.input;
	side->plan = make_gpu_node(builder, plan, gpu_node, NIL, join_quals);
	if (!add_best_matches(builder, &lateral, flatten(sorted.targets, &outer, &inner), side, &keys))
		return false;

	side->op = add_filter(builder, side->op, flatten(quals, &outer, &inner), plan->plan_rows);

	/* The Gpu node is made again, now that it has all of its operators. */
	builder->gpu_nodes--;
	builder->initplans = list_concat_copy(((CustomScan *) side->plan)->custom_plans, builder->initplans);
	side->plan = make_gpu_node(builder, plan, gpu_node, NIL, join_quals);
	((CustomScan *) side->plan)->custom_exprs = list_make3(NIL, join_quals, flatten(keys, &sorted, NULL));
	side->inputs = bms_union(outer.inputs, inner.inputs);
	side->targets = flatten(targets, &outer, &inner);
	side->plan->targetlist = with_exprs(plan->targetlist, targets);
	side->plan->qual = quals;
	side->plan->plan_rows = plan->plan_rows;
	side->plan->lefttree = outer.plan;
	side->plan->righttree = inner.plan;
	builder->lateral_joins++;
	return true;
}
