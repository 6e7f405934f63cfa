/*
 * best_matches.c
 *		Rewrites a best match in a select list as a lateral join, which a device can do for all rows at once.
 *
 *		SELECT (SELECT word FROM words ORDER BY word <~> term LIMIT 1) FROM terms
 *		SELECT best.word FROM terms LEFT JOIN LATERAL (SELECT word ... LIMIT 1) best ON true
 *
 * A subquery that is one min() or max() is first made into such an ORDER BY.  The join must
 * run for just the rows that the subquery would have, so the query may have only one table.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "expr/functions.h"
#include "planner/analyze/plans.h"
#include "planner/optimize/best_matches.h"

static bool
reads_one_table(const Query *query)
{
	return query->commandType == CMD_SELECT && list_length(query->jointree->fromlist) == 1 &&
		   IsA(linitial(query->jointree->fromlist), RangeTblRef) &&
		   !checkExprHasSubLink(query->jointree->quals) && query->groupClause == NIL &&
		   query->groupingSets == NIL && !query->havingQual && !query->hasWindowFuncs &&
		   !query->hasTargetSRFs && !query->limitOffset && query->rowMarks == NIL;
}

/* That by which PostgreSQL would read an aggregate from an index. */
static Oid
sort_operator_of(const Aggref *aggregate)
{
	return aggregate->agglevelsup == 0 && aggregate->aggfnoid < FirstGenbkiObjectId &&
				   !aggregate->aggfilter && aggregate->aggorder == NIL && list_length(aggregate->args) == 1
			   ? GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggsortop, ObjectIdGetDatum(aggregate->aggfnoid))
			   : InvalidOid;
}

/* Equal values of other types can be told apart. */
static Query *
as_first_row(Query *extreme)
{
	Query *query = copyObject(extreme);
	TargetEntry *target = linitial(query->targetList);
	const Aggref *aggregate = (Aggref *) target->expr;
	SortGroupClause *order = makeNode(SortGroupClause);
	bool is_descending;

	order->sortop = IsA(aggregate, Aggref) ? sort_operator_of(aggregate) : InvalidOid;
	if (!OidIsValid(order->sortop) || query->sortClause != NIL || query->limitCount ||
		!(aggregate->aggtype == INT4OID ||
		  distance_form(linitial_node(TargetEntry, aggregate->args)->expr)) ||
		pg_proc_aclcheck(aggregate->aggfnoid, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		return NULL;
	target->expr = linitial_node(TargetEntry, aggregate->args)->expr;
	order->tleSortGroupRef = target->ressortgroupref = 1;
	order->eqop = get_equality_op_for_ordering_op(order->sortop, &is_descending);
	set_reverse_sort(order, is_descending);
	query->hasAggs = false;
	query->sortClause = list_make1(order);
	query->limitOption = LIMIT_OPTION_COUNT;
	query->limitCount =
		(Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(1), false, true);
	return query;
}

/* NULL unless it is one. */
static Query *
as_best_match(const SubLink *link)
{
	Query *query = (Query *) link->subselect;

	if (link->subLinkType != EXPR_SUBLINK || !reads_one_table(query) || query->distinctClause != NIL ||
		!contain_vars_of_level((Node *) query, 1) || find_all_distances(query->targetList) == NIL)
		return NULL;
	if (query->hasAggs)
		return as_first_row(query);
	return query->sortClause != NIL && query->limitOption == LIMIT_OPTION_COUNT &&
				   constant_limit(eval_const_expressions(NULL, query->limitCount), NULL) == 1
			   ? query
			   : NULL;
}

/* Returns the subquery's column. */
static Var *
join_laterally(Query *query, Query *subquery)
{
	const TargetEntry *target = linitial(subquery->targetList);
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	RangeTblEntry *joined = makeNode(RangeTblEntry);
	RangeTblRef *reference = makeNode(RangeTblRef);
	JoinExpr *join = makeNode(JoinExpr);
	Var *column;

	entry->rtekind = RTE_SUBQUERY;
	entry->subquery = subquery;
	entry->lateral = entry->inFromCl = true;
	entry->eref = makeAlias("best", list_make1(makeString(target->resname ? target->resname : "match")));
	joined->rtekind = RTE_JOIN;
	joined->jointype = join->jointype = JOIN_LEFT;
	joined->eref = makeAlias("unnamed_join", NIL);
	query->rtable = lappend(lappend(query->rtable, entry), joined);

	join->rtindex = list_length(query->rtable);
	reference->rtindex = join->rtindex - 1;
	join->larg = (Node *) query->jointree;
	join->rarg = (Node *) reference;
	query->jointree = makeFromExpr(list_make1(join), NULL);
	column = makeVarFromTargetEntry(reference->rtindex, unconstify(TargetEntry *, target));
	set_nulling_join(column, join->rtindex);
	return column;
}

static Node *
lifting_mutator(Node *node, Query *query)
{
	Query *subquery = node != NULL && IsA(node, SubLink) ? as_best_match((SubLink *) node) : NULL;

	if (subquery)
		return (Node *) join_laterally(query, subquery);
	return node != NULL && evaluates_all_arguments(node)
			   ? expression_tree_mutator(node, lifting_mutator, query)
			   : node;
}

/* The query itself, or that whose rows it inserts. */
static Query *
selection_of(Query *query)
{
	const RangeTblRef *source =
		query->commandType == CMD_INSERT && list_length(query->jointree->fromlist) == 1
			? linitial(query->jointree->fromlist)
			: NULL;
	const RangeTblEntry *entry = source && IsA(source, RangeTblRef) && !query->jointree->quals
									 ? rt_fetch(source->rtindex, query->rtable)
									 : NULL;

	return entry && entry->rtekind == RTE_SUBQUERY ? entry->subquery : query;
}

/* A rewritten copy of a query without volatile functions, or NULL.  It depends on the user's privileges. */
Query *
lift_best_matches(Query *query)
{
	Query *select = selection_of(query);
	int entries = list_length(select->rtable);

	if (!select->hasSubLinks || select->hasAggs || select->limitCount || !reads_one_table(select))
		return NULL;
	query = copyObject(query);
	select = selection_of(query);
	select->targetList = (List *) lifting_mutator((Node *) select->targetList, select);
	return list_length(select->rtable) > entries ? query : NULL;
}
