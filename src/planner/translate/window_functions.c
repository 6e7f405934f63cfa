/*
 * window_functions.c
 *		Expresses the window functions that are no aggregates.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "expr/desugar.h"
#include "planner/translate/translate.h"

static Expr *
ranking(Aggregates *aggregates, const Aggref *call, EngineAggregateKind kind)
{
	Expr *tiles = call->args != NIL ? argument_of(call, 0) : NULL;

	return !tiles || is_constant(tiles)
			   ? add_call(aggregates, (DeviceCall){kind, NULL, call->aggtype, .parameter = tiles})
			   : NULL;
}

/* A default is for a row that is missing, and not for its null.  So the device says whether there is one. */
static Expr *
navigating(Aggregates *aggregates, const Aggref *call, EngineAggregateKind kind)
{
	Expr *argument = argument_of(call, 0);
	Expr *steps = list_length(call->args) > 1 ? argument_of(call, 1) : NULL;
	Expr *value;

	if (!can_store(list_make1(argument)))
		return NULL;
	value = add_call(aggregates, (DeviceCall){kind, argument, call->aggtype, call->aggcollid, steps});
	if (list_length(call->args) < 3)
		return value;
	return make_choice(
		make_notclause(is_null(steps)),
		make_choice(add_call(aggregates, (DeviceCall){kind, NULL, BOOLOID, .parameter = steps}), value,
					argument_of(call, 2)),
		NULL);
}

Expr *
express_window_function(Aggregates *aggregates, const Aggref *call)
{
	switch (call->aggfnoid)
	{
		case F_ROW_NUMBER:
			return ranking(aggregates, call, ENGINE_AGGREGATE_ROW_NUMBER);
		case F_RANK_:
			return ranking(aggregates, call, ENGINE_AGGREGATE_RANK);
		case F_DENSE_RANK_:
			return ranking(aggregates, call, ENGINE_AGGREGATE_DENSE_RANK);
		case F_PERCENT_RANK_:
			return ranking(aggregates, call, ENGINE_AGGREGATE_PERCENT_RANK);
		case F_CUME_DIST_:
			return ranking(aggregates, call, ENGINE_AGGREGATE_CUME_DIST);
		case F_NTILE:
			return ranking(aggregates, call, ENGINE_AGGREGATE_NTILE);
		case F_LAG_ANYELEMENT:
		case F_LAG_ANYELEMENT_INT4:
		case F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
			return navigating(aggregates, call, ENGINE_AGGREGATE_LAG);
		case F_LEAD_ANYELEMENT:
		case F_LEAD_ANYELEMENT_INT4:
		case F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
			return navigating(aggregates, call, ENGINE_AGGREGATE_LEAD);
		case F_FIRST_VALUE:
		case F_NTH_VALUE:
			return navigating(aggregates, call, ENGINE_AGGREGATE_NTH_VALUE);
		case F_LAST_VALUE:
			return navigating(aggregates, call, ENGINE_AGGREGATE_LAST_VALUE);
		default:
			return NULL;
	}
}
