/*
 * slices.c
 *		Rewrites a hopping window so that each slice of time is aggregated once.
 *
 * Such a query repeats each row for each window that it is in, by a cross join to a
 * series or to VALUES: the hops.  The rewritten query groups the rows first, by all that
 * is read of them outside aggregates.  Those groups, the slices, are joined to the hops
 * instead, and their aggregates combined.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/functions.h"
#include "expr/lower.h"
#include "planner/optimize/slices.h"
#include "planner/safety/raising.h"

/* The outer query's range table. */
enum
{
	SLICES_INDEX = 1,
	HOPS_INDEX
};

typedef struct Slicing
{
	Query *slices;
	int hops;	/* in the original range table */
	int join;	/* that joins them, or 0 */
	bool lifts; /* expressions become keys of the slices, not just their columns */
	bool has_bin;
	bool failed;
} Slicing;

static bool
reads_entry(Node *expr, int index)
{
	return index > 0 && rangeTableEntry_used(expr, index, 0);
}

static TargetEntry *
find_output(const Slicing *slicing, const void *expr)
{
	ListCell *cell;

	foreach(cell, slicing->slices->targetList)
		if (equal(lfirst_node(TargetEntry, cell)->expr, expr))
			return lfirst(cell);
	return NULL;
}

static TargetEntry *
add_output(Slicing *slicing, void *expr)
{
	List **targets = &slicing->slices->targetList;

	if (!find_output(slicing, expr))
		*targets = lappend(*targets, makeTargetEntry(expr, (AttrNumber) (list_length(*targets) + 1),
													 pstrdup("slice"), false));
	return find_output(slicing, expr);
}

/* Equal values must be identical, since anything may be computed from them. */
static Node *
add_key(Slicing *slicing, Node *expr)
{
	const DeviceType *type = device_type(exprType(expr));
	TargetEntry *target = add_output(slicing, expr);
	SortGroupClause *key = makeNode(SortGroupClause);
	Oid collation = exprCollation(expr);

	if (!type || type->family == FAMILY_FLOAT || type->family == FAMILY_NUMERIC ||
		(type->family == FAMILY_TEXT && !(OidIsValid(collation) && get_collation_isdeterministic(collation))))
		slicing->failed = true;
	else if (target->ressortgroupref == 0)
	{
		key->tleSortGroupRef = target->ressortgroupref = target->resno;
		get_sort_group_operators(exprType(expr), true, true, false, &key->sortop, &key->eqop, NULL,
								 &key->hashable);
		slicing->failed |= key->eqop >= FirstGenbkiObjectId;
		slicing->slices->groupClause = lappend(slicing->slices->groupClause, key);
		slicing->has_bin |= bin_width((Expr *) expr) > 0;
	}
	return (Node *) makeVarFromTargetEntry(SLICES_INDEX, target);
}

static bool
may_execute(Oid function)
{
	return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
}

static Aggref *
with_function(Slicing *slicing, Aggref *aggref, Oid function)
{
	Aggref *other = copyObject(aggref);

	slicing->failed |= !may_execute(function);
	other->aggfnoid = function;
	other->aggtype = get_func_rettype(function);
	return other;
}

/* The slices compute "partial", and the result applies a function to those values. */
static Expr *
combine(Slicing *slicing, Aggref *partial, Oid function)
{
	Aggref *whole = with_function(slicing, partial, function);
	Var *slice = makeVarFromTargetEntry(SLICES_INDEX, add_output(slicing, partial));

	whole->args = list_make1(makeTargetEntry((Expr *) slice, 1, NULL, false));
	whole->aggargtypes = list_make1_oid(slice->vartype);
	whole->aggfilter = NULL;
	whole->aggstar = false;
	return (Expr *) whole;
}

static Expr *
add_up(Slicing *slicing, Aggref *partial)
{
	return combine(slicing, partial,
				   partial->aggtype == INT8OID		 ? F_SUM_INT8
				   : partial->aggfnoid == F_SUM_INT8 ? F_SUM_NUMERIC
													 : partial->aggfnoid);
}

static Node *
call(Oid function, List *args)
{
	return (Node *) makeFuncExpr(function, get_func_rettype(function), args, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CAST);
}

static Node *
combine_average(Slicing *slicing, Aggref *aggref, Oid sum)
{
	slicing->failed |= !may_execute(aggref->aggfnoid);
	return call(F_NUMERIC_DIV, list_make2(add_up(slicing, with_function(slicing, aggref, sum)),
										  add_up(slicing, with_function(slicing, aggref, F_COUNT_ANY))));
}

static Node *
combine_aggregate(Slicing *slicing, Aggref *aggref)
{
	const char *name = aggref->aggfnoid < FirstGenbkiObjectId ? get_func_name(aggref->aggfnoid) : "";

	slicing->failed |= aggref->aggdistinct != NIL || aggref->aggorder != NIL ||
					   reads_entry((Node *) aggref, slicing->hops) ||
					   reads_entry((Node *) aggref, slicing->join);
	switch (aggref->aggfnoid)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
		case F_SUM_INT2:
		case F_SUM_INT4:
			return call(F_INT8_NUMERIC, list_make1(add_up(slicing, aggref)));
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
			return (Node *) add_up(slicing, aggref);
		case F_AVG_INT2:
			return combine_average(slicing, aggref, F_SUM_INT2);
		case F_AVG_INT4:
			return combine_average(slicing, aggref, F_SUM_INT4);
		case F_AVG_INT8:
			return combine_average(slicing, aggref, F_SUM_INT8);
		case F_AVG_NUMERIC:
			return combine_average(slicing, aggref, F_SUM_NUMERIC);
		default:
			slicing->failed |=
				get_func_rettype(aggref->aggfnoid) != aggref->aggtype ||
				(aggref->aggtype != BOOLOID && strcmp(name, "min") != 0 && strcmp(name, "max") != 0) ||
				name[0] == '\0';
			return slicing->failed ? (Node *) aggref : (Node *) combine(slicing, aggref, aggref->aggfnoid);
	}
}

/* A bin raises an error only at the very ends of time, or for its zone or origin. */
static bool
is_safe_key(const Node *expr)
{
	return cannot_raise(bin_width((const Expr *) expr) > 0 ? (const Node *) ((const FuncExpr *) expr)->args
														   : expr);
}

/* PostgreSQL may fold a key away or skip its row, so what could raise an error is left to the outer query. */
static bool
is_liftable(Node *node)
{
	return (IsA(node, FuncExpr) || IsA(node, OpExpr)) && contain_var_clause(node) &&
		   !expression_returns_set(node) && is_safe_key(node);
}

/* Makes an expression one of the outer query. */
static Node *
outer_mutator(Node *node, Slicing *slicing)
{
	bool lifts = slicing->lifts;

	if (node == NULL)
		return NULL;
	if (IsA(node, Aggref))
		return combine_aggregate(slicing, (Aggref *) node);
	if (IsA(node, Var) && ((Var *) node)->varlevelsup == 0)
	{
		const Var *var = (Var *) node;

		slicing->failed |= (int) var->varno == slicing->join;
		if ((int) var->varno != slicing->hops)
			return add_key(slicing, node);
		return (Node *) makeVar(HOPS_INDEX, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
	}
	if (find_output(slicing, node) ||
		(slicing->lifts && is_liftable(node) && !reads_entry(node, slicing->hops) &&
		 !reads_entry(node, slicing->join)))
		return add_key(slicing, node);

	slicing->failed |= IsA(node, GroupingFunc);

	/* A CASE may be there to guard a bin's zone or origin. */
	slicing->lifts &= evaluates_all_arguments(node);
	node = expression_tree_mutator(node, outer_mutator, slicing);
	slicing->lifts = lifts;
	return node;
}

static bool
is_hops(const RangeTblEntry *entry)
{
	const Query *values = entry->subquery;

	if (entry->rtekind == RTE_FUNCTION)
		return list_length(entry->functions) == 1 &&
			   IsA(linitial_node(RangeTblFunction, entry->functions)->funcexpr, FuncExpr);
	return entry->rtekind == RTE_SUBQUERY && !entry->lateral && list_length(values->rtable) == 1 &&
		   rt_fetch(1, values->rtable)->rtekind == RTE_VALUES && !values->limitCount &&
		   !values->limitOffset && !values->jointree->quals && !values->havingQual &&
		   !values->hasTargetSRFs && !values->hasSubLinks;
}

static bool
surely_has_rows(const RangeTblEntry *hops)
{
	const FuncExpr *series =
		hops->functions ? (FuncExpr *) linitial_node(RangeTblFunction, hops->functions)->funcexpr : NULL;
	const Const *first;
	const Const *last;

	if (!series || series->funcid != F_GENERATE_SERIES_INT4_INT4)
		return !series;
	first = (Const *) eval_const_expressions(NULL, linitial(series->args));
	last = (Const *) eval_const_expressions(NULL, lsecond(series->args));
	return IsA(first, Const) && IsA(last, Const) && !first->constisnull && !last->constisnull &&
		   DatumGetInt32(first->constvalue) <= DatumGetInt32(last->constvalue);
}

/* The hops are the last item of FROM, or are cross joined to it. */
static bool
find_hops(const Query *query, Slicing *slicing)
{
	List *from = query->jointree->fromlist;
	Node *item = from != NIL ? llast(from) : NULL;
	const JoinExpr *join = item && IsA(item, JoinExpr) ? (JoinExpr *) item : NULL;
	const RangeTblRef *last = (RangeTblRef *) (join ? join->rarg : list_length(from) > 1 ? item : NULL);

	if (!last || !IsA(last, RangeTblRef) ||
		(join &&
		 (join->jointype != JOIN_INNER || (join->quals && !equal(join->quals, makeBoolConst(true, false))))))
		return false;
	*slicing = (Slicing){.hops = last->rtindex, .join = join ? join->rtindex : 0};
	return is_hops(rt_fetch(slicing->hops, query->rtable));
}

static bool
is_hopping(const Query *query, Slicing *slicing)
{
	return query->commandType == CMD_SELECT && query->groupClause != NIL && query->groupingSets == NIL &&
		   !query->hasSubLinks && find_hops(query, slicing) &&
		   !reads_entry(query->jointree->quals, slicing->hops) &&
		   !reads_entry(query->jointree->quals, slicing->join);
}

static void
drop_entry(Query *query, int index)
{
	RangeTblEntry *nothing = makeNode(RangeTblEntry);

	nothing->rtekind = RTE_RESULT;
	nothing->eref = makeAlias("*RESULT*", NIL);
	lfirst(list_nth_cell(query->rtable, index - 1)) = nothing;
}

/* It takes the query's FROM and WHERE, without the hops. */
static Query *
begin_slices(Query *query, const Slicing *slicing)
{
	Query *slices = makeNode(Query);

	*slices = *query;
	slices->targetList = slices->groupClause = slices->windowClause = slices->distinctClause =
		slices->sortClause = NIL;
	slices->havingQual = slices->limitOffset = slices->limitCount = NULL;
	slices->hasWindowFuncs = slices->hasTargetSRFs = slices->hasDistinctOn = false;
	slices->rtable = list_copy(query->rtable);
	slices->jointree = copyObject(query->jointree);
	drop_entry(slices, slicing->hops);
	if (slicing->join)
	{
		drop_entry(slices, slicing->join);
		llast(slices->jointree->fromlist) = llast_node(JoinExpr, slices->jointree->fromlist)->larg;
	}
	else
		slices->jointree->fromlist = list_delete_last(slices->jointree->fromlist);
	return slices;
}

static void
read_slices(Query *query, Query *slices, RangeTblEntry *hops)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	RangeTblRef *first = makeNode(RangeTblRef);
	RangeTblRef *second = makeNode(RangeTblRef);

	entry->rtekind = RTE_SUBQUERY;
	entry->subquery = copyObject(slices);
	entry->inFromCl = true;
	entry->eref = makeAlias("slices", NIL);
	for (int i = 0; i < list_length(slices->targetList); i++)
		entry->eref->colnames = lappend(entry->eref->colnames, makeString(psprintf("slice%d", i + 1)));
	IncrementVarSublevelsUp((Node *) entry->subquery, 1, 1);
	first->rtindex = SLICES_INDEX;
	second->rtindex = HOPS_INDEX;
	query->cteList = NIL;
	query->rtable = list_make2(entry, hops);
	query->jointree = makeFromExpr(list_make2(first, second), NULL);
}

/*
 * PostgreSQL does not aggregate a row that has no hops, or whose hops a condition drops.  That
 * may be one of HAVING, or of a query around this one.
 */
static bool
raises_as_postgres_would(const Query *query, bool is_top, const Query *slices, const RangeTblEntry *hops)
{
	ListCell *cell;

	if (!surely_has_rows(hops) && !contain_var_clause((Node *) hops->functions) &&
		!cannot_raise(slices->jointree->quals))
		return false;
	if (surely_has_rows(hops) && is_top && !query->havingQual)
		return true;
	foreach(cell, slices->targetList)
	{
		Aggref *aggref = (Aggref *) lfirst_node(TargetEntry, cell)->expr;

		if (IsA(aggref, Aggref) && !cannot_raise(list_make2(aggref->args, aggref->aggfilter)))
			return false;
	}
	return true;
}

/* Slices the query only if it returns true. */
static bool
slice_query(Query *query, bool is_top)
{
	Slicing slicing;
	RangeTblEntry *hops;
	RangeTblFunction *series;
	List *targets;
	Node *having;
	int group_entry;
	ListCell *cell;

	if (!is_hopping(query, &slicing))
		return false;
	group_entry = inline_group_entry(query);
	if (group_entry > 0)
		drop_entry(query, group_entry);
	slicing.slices = begin_slices(query, &slicing);
	slicing.lifts = true;
	hops = copyObject(rt_fetch(slicing.hops, query->rtable));
	series = hops->functions != NIL ? linitial(hops->functions) : NULL;
	if (series)
		series->funcexpr = expression_tree_mutator(series->funcexpr, outer_mutator, &slicing);

	foreach(cell, get_sortgrouplist_exprs(query->groupClause, query->targetList))
		outer_mutator(lfirst(cell), &slicing);

	slicing.lifts = false;
	targets = (List *) outer_mutator((Node *) query->targetList, &slicing);
	having = outer_mutator(query->havingQual, &slicing);
	if (slicing.failed || !slicing.has_bin || !raises_as_postgres_would(query, is_top, slicing.slices, hops))
		return false;
	query->targetList = targets;
	query->havingQual = having;
	read_slices(query, slicing.slices, hops);
	return true;
}

/* Calls a function for the query, and for those in its FROM and WITH.  True if any call is. */
static bool
for_each_level(Query *query, bool is_top, bool (*function)(Query *query, bool is_top))
{
	bool any = false;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
			any |= for_each_level(lfirst_node(RangeTblEntry, cell)->subquery, false, function);
	foreach(cell, query->cteList)
		if (!lfirst_node(CommonTableExpr, cell)->cterecursive)
			any |= for_each_level((Query *) lfirst_node(CommonTableExpr, cell)->ctequery, false, function);
	return function(query, is_top) || any;
}

static bool
looks_hopping(Query *query, bool is_top)
{
	return is_hopping(query, &(Slicing){0});
}

/* A rewritten copy of a query without volatile functions, or NULL.  It depends on the user's privileges. */
Query *
slice_windows(Query *query)
{
	Query *copy = for_each_level(query, true, looks_hopping) ? copyObject(query) : NULL;

	return copy && for_each_level(copy, true, slice_query) ? copy : NULL;
}
