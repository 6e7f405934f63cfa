/*
 * aggregates.c
 *		Expresses core's aggregates by the few that a device computes.
 *
 * A device gives counts, exact sums and extremes.  Core's own arithmetic makes the
 * result of those, in the steps that its final functions take, so that digits and
 * scale come out the same.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "expr/columns.h"
#include "planner/rewrite.h"

/* A square root with so many more places rounds as the exact one does. */
#define ROOT_PLACES 200

static Expr *
device_aggregate(Aggregates *aggregates, EngineAggregateKind kind, Expr *argument, Oid type)
{
	int count = list_length(aggregates->results);

	for (int i = 0; i < count; i++)
		if (aggregates->group.aggregates[i].kind == kind &&
			equal(list_nth(aggregates->arguments, i), argument))
			return list_nth(aggregates->results, i);
	if (count == ENGINE_MAX_COLUMNS)
	{
		aggregates->problem = "it has more aggregates than a device takes";
		return (Expr *) makeNullConst(type, -1, InvalidOid);
	}
	aggregates->group.aggregates[count].kind = kind;
	aggregates->arguments = lappend(aggregates->arguments, argument);
	aggregates->results = lappend(
		aggregates->results, makeVar(aggregates->input, (AttrNumber) (count + 1), type, -1, InvalidOid, 0));
	return llast(aggregates->results);
}

Expr *
count_rows(Aggregates *aggregates)
{
	return device_aggregate(aggregates, ENGINE_AGGREGATE_COUNT, NULL, INT8OID);
}

static Expr *
call(Oid function, List *args)
{
	return (Expr *) makeFuncExpr(function, get_func_rettype(function), args, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

/* One of core's own operators, which a device may know too. */
static Expr *
apply(const char *name, Expr *left, Expr *right)
{
	Oid opno = LookupOperName(NULL, list_make2(makeString("pg_catalog"), makeString(pstrdup(name))),
							  exprType((Node *) left), exprType((Node *) right), false, -1);
	OpExpr *op =
		(OpExpr *) make_opclause(opno, get_op_rettype(opno), false, left, right, InvalidOid, InvalidOid);

	set_opfuncid(op);
	return (Expr *) op;
}

static Expr *
numeric_const(int64 number, int scale)
{
	Datum value =
		DirectFunctionCall2(numeric_round, NumericGetDatum(int64_to_numeric(number)), Int32GetDatum(scale));

	return (Expr *) makeConst(NUMERICOID, -1, InvalidOid, -1, value, false, false);
}

static Expr *
choose(Expr *condition, Expr *then, Expr *otherwise)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = condition;
	when->result = then;
	choice->casetype = exprType((Node *) then);
	choice->casecollid = exprCollation((Node *) then);
	choice->args = list_make1(when);
	choice->defresult =
		otherwise ? otherwise : (Expr *) makeNullConst(choice->casetype, -1, choice->casecollid);
	return (Expr *) choice;
}

static Expr *
as_numeric(Expr *value)
{
	Oid type = getBaseType(exprType((Node *) value));

	if (type == NUMERICOID)
		return (Expr *) makeRelabelType(value, NUMERICOID, -1, InvalidOid, COERCE_IMPLICIT_CAST);
	return call(type == INT2OID	  ? F_NUMERIC_INT2
				: type == INT4OID ? F_NUMERIC_INT4
								  : F_NUMERIC_INT8,
				list_make1(value));
}

static Expr *
count_values(Aggregates *aggregates, Expr *argument)
{
	return device_aggregate(aggregates, ENGINE_AGGREGATE_COUNT, argument, INT8OID);
}

static Expr *
exact_sum(Aggregates *aggregates, Expr *argument)
{
	Expr *high = device_aggregate(aggregates, ENGINE_AGGREGATE_SUM_HIGH, argument, NUMERICOID);
	Expr *low = device_aggregate(aggregates, ENGINE_AGGREGATE_SUM_LOW, argument, NUMERICOID);

	return choose(apply("=", high, numeric_const(0, 0)), low,
				  apply("+", apply("*", high, numeric_const(ENGINE_SUM_UNIT, 0)), low));
}

static Expr *
exact_spread(Aggregates *aggregates, Expr *argument, bool of_sample, bool root)
{
	Expr *zero = numeric_const(0, 0);
	Expr *sum = exact_sum(aggregates, argument);
	Expr *count = as_numeric(count_values(aggregates, argument));
	Expr *squares = exact_sum(aggregates, apply("*", as_numeric(argument), as_numeric(argument)));
	Expr *excess = apply("-", apply("*", count, squares), apply("*", sum, sum));
	Expr *degrees = apply("-", count, numeric_const(of_sample, 0));
	Expr *spread = apply("/", excess, apply("*", count, degrees));

	if (root)
		spread = call(
			F_ROUND_NUMERIC_INT4,
			list_make2(call(F_SQRT_NUMERIC, list_make1(apply("+", spread, numeric_const(0, ROOT_PLACES)))),
					   call(F_SCALE, list_make1(spread))));
	return choose(apply(">", degrees, zero), choose(apply(">", excess, zero), spread, zero), NULL);
}

/* Core's average starts from 0, and its sum from the first value, which may be -0. */
static Expr *
float_aggregate(Aggregates *aggregates, const Aggref *aggref, const char *name, Expr *argument)
{
	Expr *zero =
		(Expr *) makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(0), false, true);
	Expr *sum;

	if (aggref->aggtype != FLOAT8OID || (strcmp(name, "sum") != 0 && strcmp(name, "avg") != 0))
		return NULL;
	sum = device_aggregate(aggregates, ENGINE_AGGREGATE_SUM, argument, FLOAT8OID);
	return name[0] == 's' ? sum
						  : apply("/", apply("+", sum, zero),
								  call(F_FLOAT8_INT8, list_make1(count_values(aggregates, argument))));
}

static Expr *
exact_aggregate(Aggregates *aggregates, const Aggref *aggref, const char *name, Expr *argument)
{
	bool root = strncmp(name, "stddev", strlen("stddev")) == 0;
	Expr *sum;

	if (root || strncmp(name, "var", strlen("var")) == 0)
		return exact_spread(aggregates, argument, !strstr(name, "_pop"), root);
	if (strcmp(name, "sum") == 0 && aggref->aggtype == INT8OID)
		return device_aggregate(aggregates, ENGINE_AGGREGATE_SUM, argument, INT8OID);
	if (strcmp(name, "sum") != 0 && strcmp(name, "avg") != 0)
		return NULL;
	sum = exact_sum(aggregates, argument);
	return name[0] == 's' ? sum : apply("/", sum, as_numeric(count_values(aggregates, argument)));
}

/* The argument is null where FILTER drops the row.  NULL if the aggregate is not supported. */
static Expr *
express(Aggregates *aggregates, const Aggref *aggref, const char *name, Expr *argument)
{
	const Expr *value = as_device_value(argument);
	const DeviceType *type = value ? device_type(exprType((Node *) value)) : NULL;
	bool is_least = strcmp(name, "min") == 0 || strcmp(name, "bool_and") == 0 || strcmp(name, "every") == 0;
	bool is_distinct = aggref->aggdistinct != NIL;

	if (!type || (is_distinct && type->family == FAMILY_TEXT &&
				  !(OidIsValid(aggref->inputcollid) && get_collation_isdeterministic(aggref->inputcollid))))
		return NULL;
	if (strcmp(name, "count") == 0)
		return device_aggregate(aggregates,
								is_distinct ? ENGINE_AGGREGATE_COUNT_DISTINCT : ENGINE_AGGREGATE_COUNT,
								argument, INT8OID);
	if (is_distinct || engine_is_string(type->storage))
		return NULL;
	if (is_least || strcmp(name, "max") == 0 || strcmp(name, "bool_or") == 0)
		return device_aggregate(aggregates, is_least ? ENGINE_AGGREGATE_MIN : ENGINE_AGGREGATE_MAX, argument,
								aggref->aggtype);
	if (type->family == FAMILY_FLOAT)
		return float_aggregate(aggregates, aggref, name, argument);
	return type->family == FAMILY_INTEGER || type->family == FAMILY_NUMERIC
			   ? exact_aggregate(aggregates, aggref, name, argument)
			   : NULL;
}

/* Notes a problem, and leaves the Aggref, where that cannot be done. */
Node *
replace_aggregates(Node *node, Aggregates *aggregates)
{
	const Aggref *aggref = (Aggref *) node;
	const char *name;
	Expr *argument;
	Expr *result = NULL;

	if (node != NULL && IsA(node, GroupingFunc))
		aggregates->problem = "GROUPING is not supported";
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_mutator(node, replace_aggregates, aggregates);
	if (aggref->aggfnoid == F_COUNT_ && !aggref->aggfilter)
		return (Node *) count_rows(aggregates);

	name = get_func_name(aggref->aggfnoid);
	argument = aggref->args != NIL ? linitial_node(TargetEntry, aggref->args)->expr
								   : (Expr *) makeBoolConst(true, false);
	if (aggref->aggfnoid < FirstGenbkiObjectId && aggref->aggorder == NIL && list_length(aggref->args) <= 1)
		result = express(aggregates, aggref, name,
						 aggref->aggfilter ? choose(aggref->aggfilter, argument, NULL) : argument);
	if (!result)
		aggregates->problem = psprintf("aggregate %s is not supported with these arguments", name);
	return result ? (Node *) result : node;
}
