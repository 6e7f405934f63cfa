/*
 * ordered_aggregates.c
 *		Expresses percentiles, mode(), and string_agg() and array_agg() with an order.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/comparable.h"
#include "expr/desugar.h"
#include "expr/formulas.h"
#include "planner/safety/raising.h"
#include "planner/translate/translate.h"

#define MOST_FRACTIONS 256

static bool
has_keys(const Aggregates *aggregates, int first, List *exprs, const EngineKey *orders)
{
	for (int i = 0; i < list_length(exprs); i++)
	{
		const EngineKey *key = &aggregates->group.keys[first + i];

		if (key->collation != orders[i].collation || key->descending != orders[i].descending ||
			key->nulls_first != orders[i].nulls_first ||
			!equal(list_nth(aggregates->operands, key->node), list_nth(exprs, i)))
			return false;
	}
	return true;
}

/* Calls with the same keys share them, and a sort. */
static void
share_keys(Aggregates *aggregates, List *exprs, const EngineKey *orders, DeviceCall *call)
{
	EngineGroup *group = &aggregates->group;

	call->nkeys = list_length(exprs);
	for (call->first_key = 0; call->first_key + call->nkeys <= group->nkeys; call->first_key++)
		if (has_keys(aggregates, call->first_key, exprs, orders))
			return;
	call->first_key = group->nkeys;
	for (int i = 0; i < call->nkeys; i++)
	{
		RESERVE_ONE(group->keys, group->nkeys);
		group->keys[group->nkeys] = orders[i];
		group->keys[group->nkeys++].node = add_operand(aggregates, list_nth(exprs, i));
	}
}

/* A set's one key has the nulls of its argument, which must come last.  DISTINCT may add a constant key. */
static bool
find_keys(Aggregates *aggregates, const Aggref *aggref, DeviceCall *call)
{
	List *clauses = aggref->aggdistinct != NIL ? aggref->aggdistinct : aggref->aggorder;
	EngineKey *orders = palloc(list_length(clauses) * sizeof(EngineKey));
	bool is_set = call->kind != ENGINE_AGGREGATE_CONCATENATION;
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Expr *value = (Expr *) get_sortgroupclause_expr(clause, aggref->args);
		Expr *key;

		if (IsA(value, Const) && !is_set)
			continue;
		if (!OidIsValid(clause->sortop) ||
			(aggref->aggdistinct != NIL && (exprs != NIL || clause->sortop >= FirstGenbkiObjectId)))
			return false;
		key = as_comparable(value, clause->sortop);
		if (!describe_order(
				&(Reason){0},
				(OrderKey){0, clause->sortop, exprCollation((Node *) value), clause->nulls_first && !is_set},
				exprType((Node *) value), key, &orders[list_length(exprs)]))
			return false;
		exprs = lappend(exprs, is_set || !cannot_raise(key) ? filtered(aggref, key) : key);
	}
	share_keys(aggregates, exprs, orders, call);
	return call->nkeys <= ENGINE_MAX_KEYS / 2;
}

/* The array is null, and not one of nulls, for a group without values. */
static Expr *
several_percentiles(Aggregates *aggregates, const Aggref *aggref, DeviceCall call)
{
	const Const *given = linitial(aggref->aggdirectargs);
	ArrayType *fractions =
		IsA(given, Const) && !given->constisnull ? DatumGetArrayTypeP(given->constvalue) : NULL;
	ArrayExpr *array = makeNode(ArrayExpr);

	if (!fractions || ARR_NDIM(fractions) != 1 || ARR_LBOUND(fractions)[0] != 1 || ARR_HASNULL(fractions) ||
		ARR_DIMS(fractions)[0] > MOST_FRACTIONS)
		return NULL;
	array->array_typeid = aggref->aggtype;
	array->array_collid = aggref->aggcollid;
	array->element_typeid = call.type = get_element_type(aggref->aggtype);
	array->location = -1;
	for (int i = 0; i < ARR_DIMS(fractions)[0]; i++)
	{
		call.parameter = float_const(((const float8 *) ARR_DATA_PTR(fractions))[i]);
		array->elements = lappend(array->elements, add_call(aggregates, call));
	}
	return make_choice(make_notclause(is_null(linitial(array->elements))), (Expr *) array, NULL);
}

static Expr *
ordered_set(Aggregates *aggregates, const Aggref *aggref, EngineAggregateKind kind)
{
	DeviceCall call = {kind, argument_of(aggref, 0), aggref->aggtype, aggref->aggcollid};

	if (!can_store(list_make1(call.argument)) || !find_keys(aggregates, aggref, &call))
		return NULL;
	if (kind == ENGINE_AGGREGATE_MODE)
		return add_call(aggregates, call);
	call.parameter = linitial(aggref->aggdirectargs);
	if (exprType((Node *) call.parameter) != FLOAT8OID)
		return several_percentiles(aggregates, aggref, call);
	return is_constant(call.parameter) ? add_call(aggregates, call) : NULL;
}

static Expr *
concatenation(Aggregates *aggregates, const Aggref *aggref, Expr *value, Expr *delimiter)
{
	DeviceCall call = {ENGINE_AGGREGATE_CONCATENATION,
					   filtered(aggref, value),
					   exprType((Node *) value),
					   exprCollation((Node *) value),
					   IsA(delimiter, Const) ? delimiter : filtered(aggref, delimiter),
					   .is_distinct = aggref->aggdistinct != NIL};

	return (!call.is_distinct || IsA(delimiter, Const)) && find_keys(aggregates, aggref, &call)
			   ? add_call(aggregates, call)
			   : NULL;
}

static Expr *
joined(Expr *first, Expr *second, Expr *third)
{
	return call_function(F_TEXTCAT, list_make2(call_function(F_TEXTCAT, list_make2(first, second)), third));
}

static Expr *
escaped(Expr *text, const char *character)
{
	return call_function(F_REPLACE,
						 list_make3(text, text_const(character), text_const(psprintf("\\%s", character))));
}

/* A device joins the elements' text, and PostgreSQL reads that.  These types' text depends on no setting. */
static Expr *
array_of_text(Aggregates *aggregates, const Aggref *aggref, Expr *value)
{
	Oid type = exprType((Node *) value);
	bool is_text = type == TEXTOID || type == VARCHAROID;
	Expr *elements;

	if (!is_text && type != INT2OID && type != INT4OID && type != INT8OID && type != UUIDOID &&
		(type != NUMERICOID || aggref->aggdistinct != NIL))
		return NULL;
	value = is_text ? joined(text_const("\""), escaped(escaped(value, "\\"), "\""), text_const("\""))
					: cast_by_text(value, TEXTOID, DEFAULT_COLLATION_OID);
	elements = concatenation(aggregates, aggref, make_coalesce(value, text_const("NULL")), text_const(","));
	aggregates->builds_array = true;
	return elements ? cast_by_text(joined(text_const("{"), elements, text_const("}")), aggref->aggtype,
								   aggref->aggcollid)
					: NULL;
}

Expr *
express_ordered(Aggregates *aggregates, const Aggref *aggref, const char *name)
{
	Expr *first = linitial_node(TargetEntry, aggref->args)->expr;

	if (aggref->aggfnoid == F_STRING_AGG_TEXT_TEXT)
		return exprType((Node *) first) == TEXTOID
				   ? concatenation(aggregates, aggref, first, lsecond_node(TargetEntry, aggref->args)->expr)
				   : NULL;
	if (aggref->aggfnoid == F_ARRAY_AGG_ANYNONARRAY)
		return array_of_text(aggregates, aggref, first);
	if (strcmp(name, "mode") == 0 || strcmp(name, "percentile_disc") == 0)
		return ordered_set(aggregates, aggref,
						   name[0] == 'm' ? ENGINE_AGGREGATE_MODE : ENGINE_AGGREGATE_PERCENTILE_DISC);
	return strcmp(name, "percentile_cont") == 0 && exprType((Node *) first) == FLOAT8OID
			   ? ordered_set(aggregates, aggref, ENGINE_AGGREGATE_PERCENTILE_CONT)
			   : NULL;
}
