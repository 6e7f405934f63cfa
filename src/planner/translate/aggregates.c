/*
 * aggregates.c
 *		Expresses PostgreSQL's aggregates by the few that a device computes.
 *
 * A device gives counts, exact sums and extremes.  PostgreSQL's own arithmetic makes the
 * result of those, in the operators that its final functions take, so that digits and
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
#include "expr/comparable.h"
#include "expr/desugar.h"
#include "expr/types.h"
#include "planner/translate/aggregates.h"

static Expr *
collated_aggregate(Aggregates *aggregates, EngineAggregateKind kind, Expr *argument, Oid type, Oid collation)
{
	int count = list_length(aggregates->results);

	for (int i = 0; i < count; i++)
		if (aggregates->group.aggregates[i].kind == kind &&
			list_nth_node(Var, aggregates->results, i)->varcollid == collation &&
			equal(list_nth(aggregates->arguments, i), argument))
			return list_nth(aggregates->results, i);
	if (count == ENGINE_MAX_FIELDS)
	{
		aggregates->problem = psprintf("its aggregates take more than %d columns", ENGINE_MAX_FIELDS);
		return (Expr *) makeNullConst(type, -1, InvalidOid);
	}
	RESERVE_ONE(aggregates->group.aggregates, count);
	aggregates->group.aggregates[aggregates->group.naggregates++] = (EngineAggregate){
		.kind = kind,
		.collation = OidIsValid(collation) && !lc_collate_is_c(collation) ? collation : InvalidOid};
	aggregates->arguments = lappend(aggregates->arguments, argument);
	aggregates->results = lappend(
		aggregates->results, makeVar(aggregates->input, (AttrNumber) (count + 1), type, -1, collation, 0));
	return llast(aggregates->results);
}

static Expr *
device_aggregate(Aggregates *aggregates, EngineAggregateKind kind, Expr *argument, Oid type)
{
	return collated_aggregate(aggregates, kind, argument, type, InvalidOid);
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

/* One of PostgreSQL's own operators, which a device may know too. */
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

	return make_choice(apply("=", high, numeric_const(0, 0)), low,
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
		spread = root_at_own_scale(spread);
	return make_choice(apply(">", degrees, zero), make_choice(apply(">", excess, zero), spread, zero), NULL);
}

static bool
is_spread(const char *name, bool *of_sample, bool *root)
{
	*of_sample = !strstr(name, "_pop");
	*root = strncmp(name, "stddev", strlen("stddev")) == 0;
	return *root || strncmp(name, "var", strlen("var")) == 0;
}

static Expr *
float_const(float8 number)
{
	return (Expr *) makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(number), false, true);
}

static Expr *
float_count(Aggregates *aggregates, Expr *argument)
{
	return call(F_FLOAT8_INT8, list_make1(count_values(aggregates, argument)));
}

static Expr *
float_spread(Aggregates *aggregates, Expr *argument, bool of_sample, bool root)
{
	Expr *degrees = apply("-", float_count(aggregates, argument), float_const(of_sample));
	Expr *spread =
		apply("/", device_aggregate(aggregates, ENGINE_AGGREGATE_SQUARES, argument, FLOAT8OID), degrees);

	return make_choice(apply(">", degrees, float_const(0)),
					   root ? call(F_SQRT_FLOAT8, list_make1(spread)) : spread, NULL);
}

/*
 * PostgreSQL's average starts from 0, and its sum from the first value, which may be -0.
 * A sum of float4 is rounded to that at each operator, so any other order is far off.
 */
static Expr *
float_aggregate(Aggregates *aggregates, const Aggref *aggref, const char *name, Expr *argument)
{
	Expr *sum;

	if (aggref->aggtype != FLOAT8OID || (strcmp(name, "sum") != 0 && strcmp(name, "avg") != 0))
		return NULL;
	sum = device_aggregate(aggregates, ENGINE_AGGREGATE_SUM, argument, FLOAT8OID);
	return name[0] == 's' ? sum
						  : apply("/", apply("+", sum, float_const(0)), float_count(aggregates, argument));
}

static Expr *
exact_aggregate(Aggregates *aggregates, const Aggref *aggref, const char *name, Expr *argument)
{
	Expr *sum;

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
	bool is_count = strcmp(name, "count") == 0;
	bool of_sample;
	bool root;

	if (!type || ((is_distinct || !is_count) && type->family == FAMILY_TEXT &&
				  !(OidIsValid(aggref->inputcollid) && get_collation_isdeterministic(aggref->inputcollid))))
		return NULL;
	if (is_count)
		return device_aggregate(aggregates,
								is_distinct ? ENGINE_AGGREGATE_COUNT_DISTINCT : ENGINE_AGGREGATE_COUNT,
								argument, INT8OID);
	if (is_distinct || type->family == FAMILY_ENUM ||
		(engine_is_string(type->storage) && aggref->aggtype != TEXTOID))
		return NULL;
	aggregates->shows_order |= type->family == FAMILY_FLOAT ||
							   (type->family == FAMILY_NUMERIC && (is_least || strcmp(name, "max") == 0));
	if (is_least || strcmp(name, "max") == 0 || strcmp(name, "bool_or") == 0)
		return collated_aggregate(aggregates, is_least ? ENGINE_AGGREGATE_MIN : ENGINE_AGGREGATE_MAX,
								  argument, aggref->aggtype, aggref->aggcollid);
	if (type->family != FAMILY_FLOAT && type->family != FAMILY_INTEGER && type->family != FAMILY_NUMERIC)
		return NULL;
	if (is_spread(name, &of_sample, &root))
		return (type->family == FAMILY_FLOAT ? float_spread : exact_spread)(aggregates, argument, of_sample,
																			root);
	return (type->family == FAMILY_FLOAT ? float_aggregate : exact_aggregate)(aggregates, aggref, name,
																			  argument);
}

/* What a device needs to count the values, or the distinct ones.  NULL if it cannot tell those apart. */
static Expr *
counted_value(const Aggref *aggref, Expr *argument)
{
	Oid equality =
		aggref->aggdistinct != NIL ? linitial_node(SortGroupClause, aggref->aggdistinct)->eqop : InvalidOid;

	if (OidIsValid(equality))
		return equality < FirstGenbkiObjectId || is_citext_comparison(equality)
				   ? as_comparable(argument, equality)
				   : NULL;
	return as_device_value(argument) ? argument
									 : make_choice(is_null(argument), (Expr *) makeBoolConst(false, true),
												   (Expr *) makeBoolConst(true, false));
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
	aggregates->is_presorted |= aggregate_is_presorted(aggref);
	argument = aggref->args != NIL ? linitial_node(TargetEntry, aggref->args)->expr
								   : (Expr *) makeBoolConst(true, false);
	if (aggref->aggfnoid == F_COUNT_ANY)
		argument = counted_value(aggref, argument);
	if (argument && aggref->aggfnoid < FirstGenbkiObjectId && aggref->aggorder == NIL &&
		list_length(aggref->args) <= 1)
		result = express(aggregates, aggref, name,
						 aggref->aggfilter ? make_choice(aggref->aggfilter, argument, NULL) : argument);
	if (!result)
		aggregates->problem = psprintf("aggregate %s is not supported with these arguments", name);
	return result ? (Node *) result : node;
}
