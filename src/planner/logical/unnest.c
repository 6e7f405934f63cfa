/*
 * unnest.c
 *		Turns subqueries into joins.
 *
 * EXISTS, IN and ALL become semi and anti joins where they are whole conditions.  Any other subquery
 * is grouped by what correlates it, and each row is left-joined to its group.  A row without a group
 * has what the subquery gives for no rows: a count is 0, and other aggregates are null.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/desugar.h"
#include "expr/functions.h"
#include "planner/analyze/plans.h"
#include "planner/logical/logical.h"
#include "planner/safety/raising.h"

#define INT8_EQUAL_OPERATOR 410
#define INT8_GREATER_OPERATOR 413
#define INT8_DIVIDE_OPERATOR 687

typedef struct Unnesting
{
	Normalizer *normalizer;
	JoinGraph *graph;
	Bitmapset *relations; /* of its vertices, before any is added */
} Unnesting;

/* An uncorrelated NOT IN is a scan's look-up, and an uncorrelated scalar an initplan. */
static bool
is_candidate(const Node *node)
{
	const SubPlan *subplan = (const SubPlan *) node;

	if (node == NULL || !IsA(node, SubPlan))
		return false;
	if (subplan->parParam == NIL)
		return subplan->subLinkType == ANY_SUBLINK && subplan->unknownEqFalse;
	return subplan->subLinkType == EXISTS_SUBLINK || subplan->subLinkType == ANY_SUBLINK ||
		   subplan->subLinkType == ALL_SUBLINK || subplan->subLinkType == EXPR_SUBLINK;
}

static bool
candidate_walker(Node *node, void *context)
{
	return is_candidate(node) || expression_tree_walker(node, candidate_walker, context);
}

bool
may_unnest(Node *qual)
{
	return candidate_walker(qual, NULL);
}

static Plan *
plan_of(const Normalizer *normalizer, const SubPlan *subplan)
{
	return list_nth(normalizer->options.statement->subplans, subplan->plan_id - 1);
}

static Expr *
integer(int64 number)
{
	return (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(number), false, true);
}

static Expr *
integer_operator(Oid opno, Expr *left, Expr *right)
{
	OpExpr *op =
		(OpExpr *) make_opclause(opno, get_op_rettype(opno), false, left, right, InvalidOid, InvalidOid);

	set_opfuncid(op);
	return (Expr *) op;
}

static Aggref *
count_of_rows(void)
{
	Aggref *count = makeNode(Aggref);

	count->aggfnoid = F_COUNT_;
	count->aggtype = count->aggtranstype = INT8OID;
	count->aggstar = true;
	count->aggkind = 'n';
	count->location = -1;
	return count;
}

static Node *
zero_if_null(Node *count)
{
	CoalesceExpr *either = makeNode(CoalesceExpr);

	either->coalescetype = INT8OID;
	either->args = list_make2(count, integer(0));
	either->location = -1;
	return (Node *) either;
}

static bool
aggregate_walker(Node *node, List **aggregates)
{
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, aggregate_walker, aggregates);
	*aggregates = list_append_unique(*aggregates, node);
	return false;
}

static bool
is_count(const Aggref *aggref)
{
	return aggref->aggfnoid == F_COUNT_ || aggref->aggfnoid == F_COUNT_ANY;
}

/* "lists" has the aggregates, and then their columns. */
static Node *
aggregate_mutator(Node *node, List *lists)
{
	ListCell *aggregate;
	ListCell *column;

	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_mutator(node, aggregate_mutator, lists);
	forboth(aggregate, linitial(lists), column, lsecond(lists))
	{
		if (equal(lfirst(aggregate), node))
			return is_count((Aggref *) node) ? zero_if_null(lfirst(column)) : lfirst(column);
	}
	elog(ERROR, "an aggregate of a subquery was not found");
}

/*
 * Makes a vertex of an aggregate of all rows, whose parameters are bound.  The values are its targets,
 * and then its HAVING.  Of the aggregates that a device has, only counts are not null for no rows.
 */
bool
unnest_aggregate(Normalizer *normalizer, const JoinGraph *graph, const Agg *agg, Vertex *vertex,
				 List **values)
{
	List *aggregates = NIL;
	List *columns;
	LogicalPart subquery;

	if (agg->aggsplit != AGGSPLIT_SIMPLE || agg->groupingSets != NIL || agg->plan.initPlan != NIL ||
		!collect_block(normalizer, agg->plan.lefttree, &subquery) ||
		!to_logical(normalizer, list_concat_copy(target_exprs(&agg->plan), agg->plan.qual), subquery.targets,
					NIL, 0, values))
		return false;
	aggregate_walker((Node *) *values, &aggregates);
	if (aggregates == NIL ||
		!group_by_correlation(normalizer, graph, &subquery, aggregates, &agg->plan, vertex, &columns))
		return false;
	*values = (List *) aggregate_mutator((Node *) *values, list_make2(aggregates, columns));
	normalizer->changes.is_reshaped = normalizer->changes.is_reordered = true;
	normalizer->changes.may_add_errors |=
		subtree_may_raise(normalizer->options.statement, vertex->tree->node);
	return true;
}

/* Collects a subquery's rows.  The test of an IN or an ALL is returned, on the subquery's columns. */
static bool
collect_subquery(Normalizer *normalizer, const SubPlan *subplan, LogicalPart *subquery, Node **test)
{
	List *bindings = normalizer->bindings;
	ListCell *cell;

	if (!collect_block(normalizer, plan_of(normalizer, subplan), subquery))
		return false;
	foreach(cell, subplan->paramIds)
		bind_parameter(normalizer, lfirst_int(cell),
					   list_nth(subquery->targets, foreach_current_index(cell)));
	*test = substitute_bindings(subplan->testexpr, normalizer);
	normalizer->bindings = bindings;
	return true;
}

/* A row is compared with another column by column. */
static List *
conjuncts(Node *test)
{
	return test ? make_ands_implicit((Expr *) test) : NIL;
}

static Node *
boolean_test(Node *test, BoolTestType type)
{
	BooleanTest *result = makeNode(BooleanTest);

	result->arg = (Expr *) test;
	result->booltesttype = type;
	result->location = -1;
	return (Node *) result;
}

/* NOT IN holds if every comparison is false, and ALL if every one is true. */
static bool
join_on_subquery(Unnesting *unnesting, const SubPlan *subplan, bool is_negated)
{
	Normalizer *normalizer = unnesting->normalizer;
	bool is_all = subplan->subLinkType == ALL_SUBLINK;
	LogicalPart subquery;
	Node *test;
	List *on;

	if (subplan->subLinkType == EXPR_SUBLINK || !collect_subquery(normalizer, subplan, &subquery, &test))
		return false;
	if (is_all)
		test = boolean_test(test, is_negated ? IS_FALSE : IS_NOT_TRUE);
	else if (test && is_negated && !subplan->unknownEqFalse)
		test = boolean_test(test, IS_NOT_FALSE);
	on = list_concat_copy(subquery.correlated, conjuncts(test));
	subquery.tree = optimize_joins(normalizer, subquery.tree, &on);
	add_dependent(unnesting->graph, is_negated != is_all ? JOIN_ANTI : JOIN_SEMI, subquery.tree, on);
	return true;
}

static Node *
add_groups(Unnesting *unnesting, const Vertex *groups, Node *value)
{
	add_dependent(unnesting->graph, JOIN_LEFT, groups->tree, groups->on);
	return value;
}

static Node *
value_of_aggregate(Unnesting *unnesting, const Agg *agg)
{
	List *values;
	List *having;
	Vertex groups;

	if (!unnest_aggregate(unnesting->normalizer, unnesting->graph, agg, &groups, &values))
		return NULL;
	having = list_copy_tail(values, list_length(agg->plan.targetlist));
	return add_groups(unnesting, &groups,
					  having != NIL ? (Node *) make_choice(make_ands_explicit(having), linitial(values), NULL)
									: linitial(values));
}

/* The inner columns that the conditions make equal to values of the outer row. */
static List *
fixed_columns(const LogicalPart *subquery)
{
	const Bitmapset *outside = bms_difference(relations_of(subquery->correlated), subquery->tree->relations);
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, subquery->correlated)
	{
		const OpExpr *key = as_equality(lfirst(cell), outside, subquery->tree->relations);

		/* A varchar that is compared as char(n) may equal several unique values. */
		if (key && (IsA(lsecond(key->args), Var) || exprType(lsecond(key->args)) == TEXTOID))
			columns = lappend(columns, strip_relabel(lsecond(key->args)));
	}
	return columns;
}

/*
 * A subquery that stands for a value must not have a second row.  If it has, a division by zero
 * leaves the statement to the stock plan, which raises the true error if it gets to that row.
 */
static Node *
value_of_row(Unnesting *unnesting, const SubPlan *subplan)
{
	Normalizer *normalizer = unnesting->normalizer;
	LogicalPart subquery;
	Vertex groups;
	List *columns;
	Expr *divisor;

	if (!collect_block(normalizer, plan_of(normalizer, subplan), &subquery) ||
		!bms_is_subset(relations_of(linitial(subquery.targets)), subquery.tree->relations))
		return NULL;
	if (IsA(linitial(subquery.targets), Var) &&
		is_unique_in(normalizer, subquery.tree, fixed_columns(&subquery)))
		return add_groups(unnesting, &(Vertex){subquery.tree, .on = subquery.correlated},
						  linitial(subquery.targets));
	if (!normalizer->options.may_add_errors ||
		!group_by_correlation(normalizer, unnesting->graph, &subquery,
							  list_make2(count_of_rows(), linitial(subquery.targets)),
							  plan_of(normalizer, subplan), &groups, &columns))
		return NULL;

	normalizer->changes.may_add_errors = true;
	divisor = make_choice(integer_operator(INT8_GREATER_OPERATOR, linitial(columns), integer(1)), integer(0),
						  integer(1));
	return add_groups(
		unnesting, &groups,
		(Node *) make_choice(integer_operator(INT8_EQUAL_OPERATOR,
											  integer_operator(INT8_DIVIDE_OPERATOR, integer(1), divisor),
											  integer(1)),
							 lsecond(columns), NULL));
}

/* For an EXISTS, and for an IN whose null counts as false. */
static Node *
value_of_test(Unnesting *unnesting, const SubPlan *subplan)
{
	Normalizer *normalizer = unnesting->normalizer;
	LogicalPart subquery;
	Vertex groups;
	List *columns;
	Node *test;

	if ((subplan->subLinkType != EXISTS_SUBLINK &&
		 !(subplan->subLinkType == ANY_SUBLINK && subplan->unknownEqFalse)) ||
		!collect_subquery(normalizer, subplan, &subquery, &test))
		return NULL;
	subquery.correlated = list_concat_copy(subquery.correlated, conjuncts(test));
	if (!group_by_correlation(normalizer, unnesting->graph, &subquery, list_make1(count_of_rows()),
							  plan_of(normalizer, subplan), &groups, &columns))
		return NULL;
	return add_groups(unnesting, &groups,
					  (Node *) integer_operator(INT8_GREATER_OPERATOR,
												(Expr *) zero_if_null(linitial(columns)), integer(0)));
}

static Node *
value_of_subquery(Unnesting *unnesting, const SubPlan *subplan)
{
	const Plan *plan = plan_of(unnesting->normalizer, subplan);

	if (subplan->subLinkType != EXPR_SUBLINK)
		return value_of_test(unnesting, subplan);
	return IsA(plan, Agg) && ((const Agg *) plan)->aggstrategy == AGG_PLAIN
			   ? value_of_aggregate(unnesting, (const Agg *) plan)
			   : value_of_row(unnesting, subplan);
}

/* Binds a subquery's parameters, and returns the normalizer as it was. */
static Normalizer
enter_subquery(Normalizer *normalizer, const SubPlan *subplan)
{
	Normalizer before = *normalizer;
	ListCell *id;
	ListCell *value;

	forboth(id, subplan->parParam, value, subplan->args)
	{
		bind_parameter(normalizer, lfirst_int(id), lfirst(value));
	}

	/* PostgreSQL could not supply a part of the subquery, as its own instance has the nodes' initplans. */
	normalizer->options.keeps_cheap_indexes = false;
	return before;
}

static bool
leave_subquery(Normalizer *normalizer, const Normalizer *before, const SubPlan *subplan, bool is_unnested)
{
	if (!is_unnested)
		*normalizer = *before;
	else
		normalizer->changes.unnested =
			bms_add_member(bms_copy(normalizer->changes.unnested), subplan->plan_id);
	normalizer->options = before->options;
	normalizer->bindings = before->bindings;
	return is_unnested;
}

/*
 * A subquery's arguments are computed for each row that is joined, and its test for each pair.  Within
 * another subquery, they may have a column of that one's outer row, which the graph cannot join to.
 */
static bool
may_start(const Unnesting *unnesting, const SubPlan *subplan)
{
	return is_candidate((const Node *) subplan) &&
		   !contain_subplans((Node *) list_make2(subplan->args, subplan->testexpr)) &&
		   bms_is_subset(relations_of(subplan), unnesting->relations);
}

static Node *
unnesting_mutator(Node *node, Unnesting *unnesting)
{
	const SubPlan *subplan = (const SubPlan *) node;
	Normalizer before;
	Node *value;

	if (!may_start(unnesting, subplan))
		return expression_tree_mutator(node, unnesting_mutator, unnesting);
	before = enter_subquery(unnesting->normalizer, subplan);
	value = value_of_subquery(unnesting, subplan);
	if (!leave_subquery(unnesting->normalizer, &before, subplan, value != NULL))
		return node;
	return exprTypmod(value) == exprTypmod(node)
			   ? value
			   : (Node *) makeRelabelType((Expr *) value, exprType(node), exprTypmod(node),
										  exprCollation(node), COERCE_IMPLICIT_CAST);
}

static bool
unnest_condition(Unnesting *unnesting, Node *qual)
{
	bool is_negated = is_notclause(qual);
	const SubPlan *subplan = is_negated ? (const SubPlan *) get_notclausearg(qual) : (const SubPlan *) qual;
	Normalizer before;

	if (!may_start(unnesting, subplan))
		return false;
	before = enter_subquery(unnesting->normalizer, subplan);
	return leave_subquery(unnesting->normalizer, &before, subplan,
						  join_on_subquery(unnesting, subplan, is_negated));
}

/* A row that a condition drops for want of a group need not be kept by the join. */
static void
reduce_left_joins(JoinGraph *graph, int first)
{
	const Bitmapset *needed = find_nonnullable_rels((Node *) graph->quals);

	for (int i = first; i < list_length(graph->vertices); i++)
	{
		Vertex *vertex = list_nth(graph->vertices, i);

		if (vertex->type == JOIN_LEFT && bms_overlap(vertex->tree->relations, needed))
			vertex->type = JOIN_INNER;
	}
}

/* Adds a vertex for each subquery that is unnested. */
void
unnest_subqueries(Normalizer *normalizer, JoinGraph *graph, List **targets)
{
	Unnesting unnesting = {normalizer, graph};
	int first = list_length(graph->vertices);
	List *quals = NIL;
	ListCell *cell;

	if (normalizer->options.statement->subplans == NIL)
		return;
	foreach(cell, graph->vertices)
		unnesting.relations =
			bms_add_members(unnesting.relations, ((Vertex *) lfirst(cell))->tree->relations);
	foreach(cell, graph->quals)
		if (!unnest_condition(&unnesting, lfirst(cell)))
			quals = lappend(quals, unnesting_mutator(lfirst(cell), &unnesting));
	*targets = (List *) unnesting_mutator((Node *) *targets, &unnesting);
	graph->quals = quals;
	reduce_left_joins(graph, first);
}
