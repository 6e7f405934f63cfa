/*
 * aggregates.c
 *		Expresses PostgreSQL's aggregates by the few that a device computes.
 *
 * A device gives counts, exact sums and extremes.  PostgreSQL's own arithmetic makes the
 * result of those, in the operators that its final functions take, so that digits and
 * scale come out the same.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/columns.h"
#include "expr/comparable.h"
#include "expr/desugar.h"
#include "expr/formulas.h"
#include "expr/types.h"
#include "planner/translate/aggregates.h"

/* Returns the operand's place, or ENGINE_NONE for NULL. */
uint16
add_operand(Aggregates *aggregates, Expr *operand)
{
	if (!operand)
		return ENGINE_NONE;
	aggregates->operands = lappend(aggregates->operands, operand);
	return list_length(aggregates->operands) - 1;
}

static bool
is_same_call(const Aggregates *aggregates, int place, const DeviceCall *call)
{
	const EngineAggregate *known = &aggregates->group.aggregates[place];
	const Var *result = list_nth(aggregates->results, place);

	return known->kind == call->kind && known->is_distinct == call->is_distinct &&
		   known->first_key == call->first_key && known->nkeys == call->nkeys &&
		   result->vartype == call->type && result->varcollid == call->collation &&
		   equal(list_nth(aggregates->arguments, place), call->argument) &&
		   equal(known->parameter == ENGINE_NONE ? NULL : list_nth(aggregates->operands, known->parameter),
				 call->parameter);
}

/* Returns a Var for its result.  One that gives back a value keeps that one's typmod, by which char(n) is
 * padded. */
Expr *
add_call(Aggregates *aggregates, DeviceCall call)
{
	int count = list_length(aggregates->results);
	bool is_collated = engine_aggregate_is(call.kind, ENGINE_EXTREME) && OidIsValid(call.collation) &&
					   !lc_collate_is_c(call.collation);
	int32 typmod = call.type == BPCHAROID ? exprTypmod((Node *) call.argument) : -1;

	for (int i = 0; i < count; i++)
		if (is_same_call(aggregates, i, &call))
			return list_nth(aggregates->results, i);
	if (count == ENGINE_MAX_FIELDS)
	{
		aggregates->problem = psprintf("its aggregates take more than %d columns", ENGINE_MAX_FIELDS);
		return (Expr *) makeNullConst(call.type, -1, InvalidOid);
	}
	RESERVE_ONE(aggregates->group.aggregates, count);
	aggregates->group.aggregates[aggregates->group.naggregates++] =
		(EngineAggregate){.kind = call.kind,
						  .collation = is_collated ? call.collation : InvalidOid,
						  .parameter = add_operand(aggregates, call.parameter),
						  .first_key = call.first_key,
						  .nkeys = call.nkeys,
						  .is_distinct = call.is_distinct};
	aggregates->arguments = lappend(aggregates->arguments, call.argument);
	aggregates->results = lappend(aggregates->results, makeVar(UNPLACED_INPUT, (AttrNumber) (count + 1),
															   call.type, typmod, call.collation, 0));
	return llast(aggregates->results);
}

static Expr *
device_aggregate(Aggregates *aggregates, EngineAggregateKind kind, Expr *argument, Oid type)
{
	return add_call(aggregates, (DeviceCall){kind, argument, type,
											 .is_distinct = aggregates->is_distinct &&
															engine_aggregate_is(kind, ENGINE_SUMMING)});
}

Expr *
count_rows(Aggregates *aggregates)
{
	return device_aggregate(aggregates, ENGINE_AGGREGATE_COUNT, NULL, INT8OID);
}

static Expr *
count_values(Aggregates *aggregates, Expr *argument)
{
	return device_aggregate(
		aggregates, aggregates->is_distinct ? ENGINE_AGGREGATE_COUNT_DISTINCT : ENGINE_AGGREGATE_COUNT,
		argument, INT8OID);
}

static Expr *
exact_sum(Aggregates *aggregates, Expr *argument)
{
	Expr *high;
	Expr *low;

	if (aggregates->in_window)
		return device_aggregate(aggregates, ENGINE_AGGREGATE_SUM, argument, NUMERICOID);
	high = device_aggregate(aggregates, ENGINE_AGGREGATE_SUM_HIGH, argument, NUMERICOID);
	low = device_aggregate(aggregates, ENGINE_AGGREGATE_SUM_LOW, argument, NUMERICOID);
	return make_choice(
		apply_operator("=", high, numeric_const(0, 0)), low,
		apply_operator("+", apply_operator("*", high, numeric_const(ENGINE_SUM_UNIT, 0)), low));
}

static Expr *
exact_spread(Aggregates *aggregates, Expr *argument, bool of_sample, bool root)
{
	Expr *zero = numeric_const(0, 0);
	Expr *sum = exact_sum(aggregates, argument);
	Expr *count = as_numeric(count_values(aggregates, argument));
	Expr *squares = exact_sum(aggregates, apply_operator("*", as_numeric(argument), as_numeric(argument)));
	Expr *excess = apply_operator("-", apply_operator("*", count, squares), apply_operator("*", sum, sum));
	Expr *degrees = apply_operator("-", count, numeric_const(of_sample, 0));
	Expr *spread = apply_operator("/", excess, apply_operator("*", count, degrees));

	if (root)
		spread = root_at_own_scale(spread);
	return make_choice(apply_operator(">", degrees, zero),
					   make_choice(apply_operator(">", excess, zero), spread, zero), NULL);
}

static bool
is_spread(const char *name, bool *of_sample, bool *root)
{
	*of_sample = !strstr(name, "_pop");
	*root = strncmp(name, "stddev", strlen("stddev")) == 0;
	return *root || strncmp(name, "var", strlen("var")) == 0;
}

static Expr *
float_count(Aggregates *aggregates, Expr *argument)
{
	return call_function(F_FLOAT8_INT8, list_make1(count_values(aggregates, argument)));
}

static Expr *
float_spread(Aggregates *aggregates, Expr *argument, bool of_sample, bool root)
{
	Expr *degrees = apply_operator("-", float_count(aggregates, argument), float_const(of_sample));
	Expr *spread = apply_operator(
		"/", device_aggregate(aggregates, ENGINE_AGGREGATE_SQUARES, argument, FLOAT8OID), degrees);

	return make_choice(apply_operator(">", degrees, float_const(0)),
					   root ? call_function(F_SQRT_FLOAT8, list_make1(spread)) : spread, NULL);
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
						  : apply_operator("/", apply_operator("+", sum, float_const(0)),
										   float_count(aggregates, argument));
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
	return name[0] == 's' ? sum : apply_operator("/", sum, as_numeric(count_values(aggregates, argument)));
}

/* The formulas are those of PostgreSQL's final functions, and of src/aggregate/float_regression.c. */
static Expr *
regression(Aggregates *aggregates, Oid function, Expr *y, Expr *x)
{
#define SQUARES(value) device_aggregate(aggregates, ENGINE_AGGREGATE_SQUARES, value, FLOAT8OID)
#define SUM(value)                                                                                           \
	apply_operator("+", device_aggregate(aggregates, ENGINE_AGGREGATE_SUM, value, FLOAT8OID), float_const(0))
#define PRODUCTS add_call(aggregates, (DeviceCall){ENGINE_AGGREGATE_PRODUCTS, x, FLOAT8OID, .parameter = y})
#define UNLESS_ZERO(divisor, value) make_choice(apply_operator(">", divisor, float_const(0)), value, NULL)
#define COUNT float_count(aggregates, x)
	switch (function)
	{
		case F_REGR_COUNT:
			return count_values(aggregates, x);
		case F_REGR_AVGX:
		case F_REGR_AVGY:
			return apply_operator("/", SUM(function == F_REGR_AVGX ? x : y), COUNT);
		case F_REGR_SXX:
		case F_REGR_SYY:
			return SQUARES(function == F_REGR_SXX ? x : y);
		case F_REGR_SXY:
			return PRODUCTS;
		case F_COVAR_POP:
			return apply_operator("/", PRODUCTS, COUNT);
		case F_COVAR_SAMP:
			return UNLESS_ZERO(apply_operator("-", COUNT, float_const(1)),
							   apply_operator("/", PRODUCTS, apply_operator("-", COUNT, float_const(1))));
		case F_CORR:
			return UNLESS_ZERO(
				apply_operator("*", SQUARES(x), SQUARES(y)),
				apply_operator(
					"/", PRODUCTS,
					call_function(F_SQRT_FLOAT8, list_make1(apply_operator("*", SQUARES(x), SQUARES(y))))));
		case F_REGR_R2:
			return UNLESS_ZERO(SQUARES(x),
							   make_choice(apply_operator(">", SQUARES(y), float_const(0)),
										   apply_operator("/", apply_operator("*", PRODUCTS, PRODUCTS),
														  apply_operator("*", SQUARES(x), SQUARES(y))),
										   float_const(1)));
		case F_REGR_SLOPE:
			return UNLESS_ZERO(SQUARES(x), apply_operator("/", PRODUCTS, SQUARES(x)));
		case F_REGR_INTERCEPT:
			return UNLESS_ZERO(
				SQUARES(x),
				apply_operator(
					"/",
					apply_operator("-", SUM(y),
								   apply_operator("/", apply_operator("*", SUM(x), PRODUCTS), SQUARES(x))),
					COUNT));
		default:
			return NULL;
	}
#undef SQUARES
#undef SUM
#undef PRODUCTS
#undef UNLESS_ZERO
#undef COUNT
}

/* Each value is null unless the other is there too. */
static Expr *
express_pairs(Aggregates *aggregates, const Aggref *aggref)
{
	Expr *y = argument_of(aggref, 0);
	Expr *x = argument_of(aggref, 1);

	if (aggref->aggdistinct != NIL || exprType((Node *) x) != FLOAT8OID || exprType((Node *) y) != FLOAT8OID)
		return NULL;
	return regression(aggregates, aggref->aggfnoid, make_choice(make_notclause(is_null(x)), y, NULL),
					  make_choice(make_notclause(is_null(y)), x, NULL));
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
		return count_values(aggregates, argument);
	if (type->family == FAMILY_ENUM || (engine_is_string(type->storage) && aggref->aggtype != TEXTOID))
		return NULL;
	aggregates->has_floats |= type->family == FAMILY_FLOAT;
	aggregates->picks_value |= (type->family == FAMILY_FLOAT || type->family == FAMILY_NUMERIC) &&
							   (is_least || strcmp(name, "max") == 0);
	if (is_least || strcmp(name, "max") == 0 || strcmp(name, "bool_or") == 0)
		return add_call(aggregates, (DeviceCall){is_least ? ENGINE_AGGREGATE_MIN : ENGINE_AGGREGATE_MAX,
												 argument, aggref->aggtype, aggref->aggcollid});
	if (type->family == FAMILY_INTEGER && (strcmp(name, "bit_and") == 0 || strcmp(name, "bit_or") == 0))
		return device_aggregate(
			aggregates, strcmp(name, "bit_or") == 0 ? ENGINE_AGGREGATE_BIT_OR : ENGINE_AGGREGATE_BIT_AND,
			argument, aggref->aggtype);
	if (type->family != FAMILY_FLOAT && type->family != FAMILY_INTEGER && type->family != FAMILY_NUMERIC)
		return NULL;
	if (is_spread(name, &of_sample, &root))
		return is_distinct ? NULL
						   : (type->family == FAMILY_FLOAT ? float_spread : exact_spread)(
								 aggregates, argument, of_sample, root);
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

/* One of its arguments or keys, which is null where FILTER drops the row. */
Expr *
filtered(const Aggref *aggref, Expr *value)
{
	return aggref->aggfilter ? make_choice(aggref->aggfilter, value, NULL) : value;
}

Expr *
argument_of(const Aggref *aggref, int place)
{
	return filtered(aggref, list_nth_node(TargetEntry, aggref->args, place)->expr);
}

static Expr *
express_builtin(Aggregates *aggregates, const Aggref *aggref, const char *name)
{
	Expr *argument = aggref->args != NIL ? linitial_node(TargetEntry, aggref->args)->expr
										 : (Expr *) makeBoolConst(true, false);

	if (aggref->aggfnoid == F_COUNT_ && !aggref->aggfilter)
		return count_rows(aggregates);
	if (aggregates->in_window && get_func_prokind(aggref->aggfnoid) == PROKIND_WINDOW)
		return express_window_function(aggregates, aggref);
	if (aggref->aggorder != NIL || (aggref->aggdistinct != NIL && strstr(name, "_agg")))
		return express_ordered(aggregates, aggref, name);
	if (list_length(aggref->args) == 2)
		return express_pairs(aggregates, aggref);
	if (aggref->aggfnoid == F_COUNT_ANY)
		argument = counted_value(aggref, argument);
	return argument && list_length(aggref->args) <= 1
			   ? express(aggregates, aggref, name, filtered(aggref, argument))
			   : NULL;
}

/* NULL if that would not be exact. */
static Expr *
merge_call(Aggregates *aggregates, const EngineAggregate *call, Var *partial)
{
	bool is_count = call->kind == ENGINE_AGGREGATE_COUNT;
	Expr *sum;

	if (engine_aggregate_is(call->kind, ENGINE_EXTREME) || engine_aggregate_is(call->kind, ENGINE_BITWISE))
		return add_call(aggregates,
						(DeviceCall){call->kind, (Expr *) partial, partial->vartype, partial->varcollid});
	if (call->is_distinct || partial->vartype == FLOAT8OID ||
		!(is_count || engine_aggregate_is(call->kind, ENGINE_SUMMING)))
		return NULL;
	sum = exact_sum(aggregates, (Expr *) partial);
	if (partial->vartype == NUMERICOID)
		return sum;
	return call_function(F_INT8_NUMERIC,
						 list_make1(is_count ? make_coalesce(sum, numeric_const(0, 0)) : sum));
}

/*
 * Combines the groups of some calls into coarser ones.  Their results are a child's targets, from a place on.
 * Returns the coarser results, or NIL.
 */
List *
merge_calls(const Aggregates *calls, int first, Aggregates *merged)
{
	List *results = NIL;
	ListCell *cell;

	foreach(cell, calls->results)
	{
		int place = foreach_current_index(cell);
		Var *partial = makeVar(OUTER_VAR, (AttrNumber) (first + place + 1), exprType(lfirst(cell)),
							   exprTypmod(lfirst(cell)), exprCollation(lfirst(cell)), 0);

		results = lappend(results, merge_call(merged, &calls->group.aggregates[place], partial));
		if (!llast(results) || merged->problem)
			return NIL;
	}
	return results;
}

/* Notes a problem, and leaves the Aggref, where that cannot be done. */
Node *
replace_aggregates(Node *node, Aggregates *aggregates)
{
	const Aggref *aggref = (Aggref *) node;
	const char *name;
	Expr *result = NULL;

	/* Without grouping sets it names no columns, and its arguments are never evaluated. */
	if (node != NULL && IsA(node, GroupingFunc))
		return ((GroupingFunc *) node)->cols == NIL ? (Node *) int_const(0) : node;
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_mutator(node, replace_aggregates, aggregates);
	name = get_func_name(aggref->aggfnoid);
	aggregates->is_presorted |= aggregate_is_presorted(aggref);
	aggregates->is_distinct = aggref->aggdistinct != NIL;
	if (aggref->aggfnoid < FirstGenbkiObjectId)
		result = express_builtin(aggregates, aggref, name);
	aggregates->is_distinct = false;
	if (!result)
		aggregates->problem = psprintf("%s %s is not supported with these arguments",
									   aggregates->in_window ? "window function" : "aggregate", name);
	return result ? (Node *) result : node;
}
