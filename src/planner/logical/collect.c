/*
 * collect.c
 *		Makes the logical plan of a block of the stock plan.
 *
 * A loop's parameters become the outer side's columns.  The conditions that have one are lifted out of
 * the inner side, and are the join's.  Nodes that only store, sort or pass on rows disappear.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "planner/analyze/bands.h"
#include "planner/analyze/join_distances.h"
#include "planner/analyze/plans.h"
#include "planner/logical/logical.h"
#include "planner/safety/raising.h"

typedef struct Binding
{
	int id;
	Node *value;
} Binding;

typedef struct Conversion
{
	Normalizer *normalizer;
	List *outer;
	List *inner;
	int relation;
	bool has_failed;
} Conversion;

void
bind_parameter(Normalizer *normalizer, int id, Node *value)
{
	Binding *binding = palloc(sizeof(Binding));

	*binding = (Binding){id, value};
	normalizer->bindings = lcons(binding, list_copy(normalizer->bindings));
}

static Node *
bound_value(const Normalizer *normalizer, int id)
{
	ListCell *cell;

	foreach(cell, normalizer->bindings)
		if (((const Binding *) lfirst(cell))->id == id)
			return ((const Binding *) lfirst(cell))->value;
	return NULL;
}

static bool
needs_binding(const Normalizer *normalizer, const Bitmapset *params, const List *own)
{
	for (int id = -1; (id = bms_next_member(params, id)) >= 0;)
		if (bound_value(normalizer, id) && !list_member_int(own, id))
			return true;
	return false;
}

Bitmapset *
without_bindings(const Normalizer *normalizer, const Bitmapset *params)
{
	Bitmapset *rest = bms_copy(params);
	ListCell *cell;

	foreach(cell, normalizer->bindings)
		rest = bms_del_member(rest, ((const Binding *) lfirst(cell))->id);
	return rest;
}

/* PostgreSQL leaves the parameters of a window's run condition out of extParam. */
static Bitmapset *
run_condition_params(const Plan *plan)
{
	Bitmapset *params =
		IsA(plan, WindowAgg) ? executor_params((Expr *) ((const WindowAgg *) plan)->runCondition) : NULL;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, all_children(plan))
		if (lfirst(cell))
			params = bms_join(params, run_condition_params(lfirst(cell)));
	return params;
}

static bool
reads_binding(const Normalizer *normalizer, const Plan *plan, const List *own)
{
	return normalizer->bindings != NIL && (needs_binding(normalizer, plan->extParam, own) ||
										   needs_binding(normalizer, run_condition_params(plan), own));
}

bool
is_correlated(const Normalizer *normalizer, const Plan *plan)
{
	return reads_binding(normalizer, plan, NIL);
}

/* True if a subquery reads a bound parameter itself, and not through its arguments. */
static bool
hides_binding(const Normalizer *normalizer, const SubPlan *subplan)
{
	return reads_binding(normalizer, list_nth(normalizer->options.statement->subplans, subplan->plan_id - 1),
						 subplan->parParam);
}

static Node *
converting_mutator(Node *node, Conversion *conversion)
{
	const Var *var = (Var *) node;
	const Param *param = (Param *) node;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var) && (var->varno == OUTER_VAR || var->varno == INNER_VAR))
		return copyObject(
			list_nth(var->varno == OUTER_VAR ? conversion->outer : conversion->inner, var->varattno - 1));
	if (IsA(node, Var))
		return (Node *) makeVar(conversion->relation, var->varattno, var->vartype, var->vartypmod,
								var->varcollid, 0);
	if (IsA(node, Param) && param->paramkind == PARAM_EXEC &&
		bound_value(conversion->normalizer, param->paramid))
		return copyObject(bound_value(conversion->normalizer, param->paramid));
	conversion->has_failed |= IsA(node, SubPlan) && hides_binding(conversion->normalizer, (SubPlan *) node);
	return expression_tree_mutator(node, converting_mutator, conversion);
}

/* Converts a stock node's expression, given its children's targets or else the relation that it scans. */
bool
to_logical(Normalizer *normalizer, void *expr, List *outer, List *inner, int relation, void *result)
{
	Conversion conversion = {normalizer, outer, inner, relation, false};

	*(Node **) result = converting_mutator(expr, &conversion);
	return !conversion.has_failed;
}

/* For an expression whose Vars are the logical plan's already. */
Node *
substitute_bindings(Node *expr, Normalizer *normalizer)
{
	const Param *param = (Param *) expr;

	if (expr != NULL && IsA(expr, Param) && param->paramkind == PARAM_EXEC &&
		bound_value(normalizer, param->paramid))
		return copyObject(bound_value(normalizer, param->paramid));
	return expression_tree_mutator(expr, substitute_bindings, normalizer);
}

void
place_quals(List *quals, const Bitmapset *relations, List **own, List **correlated)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		List **list = bms_is_subset(relations_of(lfirst(cell)), relations) ? own : correlated;

		*list = lappend(*list, lfirst(cell));
	}
}

static bool
passes_rows_on(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Gather:
		case T_GatherMerge:
		case T_Material:
		case T_Memoize:
		case T_Hash:
		case T_Sort:
		case T_IncrementalSort:
			return true;
		case T_Result:
			return plan->lefttree && !((const Result *) plan)->resconstantqual;
		default:
			return false;
	}
}

static bool
is_limit(const Plan *plan)
{
	return IsA(plan, Limit);
}

static bool
loops_over_best_matches(const Plan *plan)
{
	return IsA(plan, NestLoop) && ((const NestLoop *) plan)->nestParams != NIL &&
		   any_node(plan->righttree, is_limit) && any_node(plan->righttree, computes_distance);
}

bool
is_block_node(const Normalizer *normalizer, const Plan *plan)
{
	return passes_rows_on(plan) || is_table_scan(normalizer, plan) || is_filtered_scan(normalizer, plan) ||
		   is_correlated_union(normalizer, plan) || (is_join(plan) && !loops_over_best_matches(plan));
}

static bool
collect_as_node(Normalizer *normalizer, Plan *plan, Plan *normal, LogicalPart *part)
{
	*part = (LogicalPart){0};
	part->tree = node_relation(normalizer, normal, &part->targets);
	part->tree->origin = plan;
	part->tree->is_stock = normal == plan;
	return !is_correlated(normalizer, plan);
}

static bool collect(Normalizer *normalizer, Plan *plan, bool is_top, LogicalPart *part);

static bool
collect_passage(Normalizer *normalizer, Plan *plan, bool is_top, LogicalPart *part)
{
	List *quals;

	if (!collect(normalizer, plan->lefttree, is_top && plan->qual == NIL && are_columns(target_exprs(plan)),
				 part) ||
		!to_logical(normalizer, plan->qual, part->targets, NIL, 0, &quals))
		return false;
	if (quals != NIL)
	{
		part->tree->origin = NULL;
		part->tree->is_stock = false;
		place_quals(quals, part->tree->relations, &part->tree->quals, &part->correlated);
	}

	/* A join above it cannot be the stock node, unless that is translated with this one. */
	part->tree->is_stock &= IsA(plan, Hash) || IsA(plan, Material);
	return to_logical(normalizer, target_exprs(plan), part->targets, NIL, 0, &part->targets);
}

/* The aggregate of all rows that a lateral subquery consists of, or NULL. */
static const Agg *
lateral_aggregate(const Plan *plan)
{
	const Join *join = (const Join *) plan;
	const Plan *inner = IsA(plan->righttree, Memoize) ? plan->righttree->lefttree : plan->righttree;
	const Agg *agg = (const Agg *) inner;

	return IsA(inner, Agg) && agg->aggstrategy == AGG_PLAIN && inner->qual == NIL &&
				   (join->jointype == JOIN_INNER || (join->jointype == JOIN_LEFT && join->joinqual == NIL))
			   ? agg
			   : NULL;
}

/* A row without a group still has its one row of the subquery, so the join is a left one. */
static bool
collect_lateral_aggregate(Normalizer *normalizer, const Plan *plan, LogicalPart *outer, LogicalPart *part)
{
	List *values;
	List *quals;
	Vertex groups;

	if (!normalizer->options.may_reorder ||
		!unnest_aggregate(normalizer, &(JoinGraph){list_make1(&(Vertex){outer->tree})},
						  lateral_aggregate(plan), &groups, &values) ||
		!bms_is_subset(relations_of(groups.on), bms_union(outer->tree->relations, groups.tree->relations)))
		return false;
	*part = (LogicalPart){logical_join(JOIN_LEFT, outer->tree, groups.tree, groups.on, outer->tree->rows),
						  NIL, outer->correlated};
	if (!to_logical(normalizer, list_concat_copy(((const Join *) plan)->joinqual, plan->qual), outer->targets,
					values, 0, &quals))
		return false;
	place_quals(quals, part->tree->relations, &part->tree->quals, &part->correlated);
	return to_logical(normalizer, target_exprs(plan), outer->targets, values, 0, &part->targets);
}

static List *
join_clauses(const Plan *plan)
{
	return IsA(plan, HashJoin)	  ? ((const HashJoin *) plan)->hashclauses
		   : IsA(plan, MergeJoin) ? ((const MergeJoin *) plan)->mergeclauses
								  : NIL;
}

/* An outer join makes its side's columns null, but would not do that to an expression of them. */
static bool
may_be_nulled(const LogicalPart *side)
{
	return are_columns(side->targets) && bms_is_subset(relations_of(side->targets), side->tree->relations);
}

/* Only the conditions on rows that a join passes on as they are may be lifted above it. */
static bool
lift_quals(const LogicalPart *outer, const LogicalPart *inner, List *on, LogicalPart *part)
{
	JoinType type = part->tree->type;
	bool keeps_outer = type == JOIN_INNER || type == JOIN_LEFT || type == JOIN_SEMI || type == JOIN_ANTI;

	place_quals(list_concat_copy(inner->correlated, on), part->tree->relations, &part->tree->on,
				&part->correlated);
	if ((type != JOIN_INNER && part->correlated != NIL) || (!keeps_outer && outer->correlated != NIL))
		return false;
	part->correlated = list_concat_copy(outer->correlated, part->correlated);
	return (keeps_outer || may_be_nulled(outer)) &&
		   (type == JOIN_INNER || type == JOIN_SEMI || may_be_nulled(inner));
}

/* True for a loop that is translated as it is, into a fuzzy join. */
static bool
is_distance_loop(const Normalizer *normalizer, const Plan *plan)
{
	return IsA(plan, NestLoop) && ((const NestLoop *) plan)->nestParams == NIL &&
		   normalizer->options.has_distance;
}

/* A merge join stops at the end of either side, and a loop reads only the inner rows of its parameters. */
static void
note_join_changes(Normalizer *normalizer, const Plan *plan, const Logical *join)
{
	Changes *changes = &normalizer->changes;
	ListCell *cell;

	if (IsA(plan, HashJoin) || is_distance_loop(normalizer, plan))
		return;
	changes->is_reshaped = true;
	changes->may_add_errors |= logical_may_raise(normalizer, join->right) ||
							   (IsA(plan, MergeJoin) && logical_may_raise(normalizer, join->left));
	foreach(cell, join->on)
		changes->may_add_errors |= !cannot_raise(lfirst(cell)) &&
								   as_equality(lfirst(cell), join->left->relations, join->right->relations);
}

static bool
collect_sides(Normalizer *normalizer, Plan *plan, const LogicalPart *outer, LogicalPart *part)
{
	const Join *join = (const Join *) plan;
	bool is_own = !is_correlated(normalizer, plan);
	LogicalPart inner;
	List *on;
	List *quals;

	if (!collect(normalizer, plan->righttree, false, &inner) ||
		!to_logical(
			normalizer,
			list_make3(list_concat_copy(join_clauses(plan), join->joinqual), plan->qual, target_exprs(plan)),
			outer->targets, inner.targets, 0, &quals))
		return false;
	on = linitial(quals);
	*part = (LogicalPart){
		logical_join(join->jointype, outer->tree, inner.tree, NIL,
					 is_own ? plan->plan_rows * band_share(plan) : Max(outer->tree->rows, inner.tree->rows)),
		lthird(quals)};
	if (!lift_quals(outer, &inner, on, part))
		return false;
	place_quals(lsecond(quals), part->tree->relations, &part->tree->quals, &part->correlated);
	part->tree->is_stock = is_own && outer->tree->is_stock && inner.tree->is_stock &&
						   (IsA(plan, HashJoin) || is_distance_loop(normalizer, plan));
	note_join_changes(normalizer, plan, part->tree);
	return true;
}

static bool
collect_join(Normalizer *normalizer, Plan *plan, LogicalPart *part)
{
	List *params = IsA(plan, NestLoop) ? ((NestLoop *) plan)->nestParams : NIL;
	List *bindings = normalizer->bindings;
	bool is_own = !is_correlated(normalizer, plan);
	LogicalPart outer;
	bool is_collected;
	ListCell *cell;

	if (!collect(normalizer, plan->lefttree, false, &outer))
		return false;
	foreach(cell, params)
	{
		const NestLoopParam *param = lfirst(cell);
		Node *value;

		if (!to_logical(normalizer, param->paramval, outer.targets, NIL, 0, &value))
			return false;
		bind_parameter(normalizer, param->paramno, value);
	}
	is_collected = params != NIL && lateral_aggregate(plan) && is_correlated(normalizer, plan->righttree)
					   ? collect_lateral_aggregate(normalizer, plan, &outer, part)
					   : collect_sides(normalizer, plan, &outer, part);
	normalizer->bindings = bindings;
	if (is_collected && is_own)
	{
		part->tree->origin = plan;
		part->tree->origin_targets = part->targets;
	}
	return is_collected;
}

static bool
take_initplans(Normalizer *normalizer, const Plan *plan)
{
	ListCell *cell;

	foreach(cell, plan->initPlan)
		if (hides_binding(normalizer, lfirst(cell)) || lfirst_node(SubPlan, cell)->parParam != NIL)
			return false;
	normalizer->initplans = list_concat_copy(normalizer->initplans, plan->initPlan);
	return true;
}

/*
 * Below the top, a node that computes something stays one node, so that its values are computed for its
 * own rows.  So does one that the logical plan cannot express.
 */
static bool
collect(Normalizer *normalizer, Plan *plan, bool is_top, LogicalPart *part)
{
	Normalizer before = *normalizer;
	bool is_own = !is_correlated(normalizer, plan);

	check_stack_depth();
	if (!is_block_node(normalizer, plan) ||
		(!is_top && is_own && (plan->initPlan != NIL || !are_columns(target_exprs(plan)))))
		return is_own && collect_as_node(normalizer, plan, normalize_node(normalizer, plan, false), part);
	if (take_initplans(normalizer, plan) &&
		(passes_rows_on(plan)					 ? collect_passage(normalizer, plan, is_top, part)
		 : is_join(plan)						 ? collect_join(normalizer, plan, part)
		 : is_filtered_scan(normalizer, plan)	 ? collect_filtered_scan(normalizer, plan, part)
		 : is_correlated_union(normalizer, plan) ? collect_correlated_union(normalizer, plan, part)
												 : collect_table(normalizer, plan, part)))
		return true;
	*normalizer = before;
	return collect_as_node(normalizer, plan, plan, part);
}

/* False if the block has a bound parameter where no condition of a join could take its place. */
bool
collect_block(Normalizer *normalizer, Plan *plan, LogicalPart *part)
{
	return collect(normalizer, plan, true, part);
}
