/*
 * aggregates.c
 *		Checks the aggregates of a grouping, and the functions and frame of a window.
 */
#include "service/validate/aggregates.h"
#include "service/validate/decode.h"

/* In place of the type of a node that is missing. */
#define NO_TYPE ENGINE_TYPE_COUNT

/* The host can collate only a column. */
bool
is_orderable(const EngineProgram *program, int node, uint32_t collation)
{
	return is_value(program, node) && (!collation || (program->nodes[node].op == ENGINE_OP_COLUMN &&
													  program->nodes[node].type == ENGINE_TEXT));
}

static unsigned
type_of(const EngineProgram *program, int node)
{
	return is_value(program, node) ? program->nodes[node].type : NO_TYPE;
}

static bool
is_integral(unsigned type)
{
	return engine_type_is(type, ENGINE_INTEGRAL);
}

static bool
is_real(unsigned type)
{
	return engine_type_is(type, ENGINE_FLOATING);
}

static bool
is_number(unsigned type)
{
	return type != NO_TYPE && type != ENGINE_BOOL && !engine_is_string(type);
}

/* Lowering leaves out a cast that only widens. */
static bool
is_stored_as(unsigned type, unsigned result)
{
	return type == result ||
		   (is_number(type) && is_number(result) && type != ENGINE_NUMERIC && result != ENGINE_NUMERIC);
}

static bool
types_fit(EngineAggregateKind kind, unsigned argument, unsigned parameter, unsigned result)
{
	switch (kind)
	{
		case ENGINE_AGGREGATE_COUNT:
			return parameter == NO_TYPE && is_number(result);
		case ENGINE_AGGREGATE_COUNT_DISTINCT:
			return argument != NO_TYPE && parameter == NO_TYPE && is_number(result);
		case ENGINE_AGGREGATE_SUM:
		case ENGINE_AGGREGATE_SUM_HIGH:
		case ENGINE_AGGREGATE_SUM_LOW:
		case ENGINE_AGGREGATE_SQUARES:
			return argument != NO_TYPE && !engine_is_string(argument) && parameter == NO_TYPE &&
				   is_number(result);
		case ENGINE_AGGREGATE_MIN:
		case ENGINE_AGGREGATE_MAX:
		case ENGINE_AGGREGATE_MODE:
		case ENGINE_AGGREGATE_LAST_VALUE:
			return is_stored_as(argument, result) && parameter == NO_TYPE;
		case ENGINE_AGGREGATE_BIT_AND:
		case ENGINE_AGGREGATE_BIT_OR:
			return is_integral(argument) && is_stored_as(argument, result) && parameter == NO_TYPE;
		case ENGINE_AGGREGATE_PRODUCTS:
		case ENGINE_AGGREGATE_PERCENTILE_CONT:
			return is_real(argument) && is_real(parameter) && result == ENGINE_FLOAT64;
		case ENGINE_AGGREGATE_PERCENTILE_DISC:
			return is_stored_as(argument, result) && is_real(parameter);
		case ENGINE_AGGREGATE_CONCATENATION:
			return engine_is_string(result) && argument == result && parameter == result;
		case ENGINE_AGGREGATE_ROW_NUMBER:
		case ENGINE_AGGREGATE_RANK:
		case ENGINE_AGGREGATE_DENSE_RANK:
		case ENGINE_AGGREGATE_PERCENT_RANK:
		case ENGINE_AGGREGATE_CUME_DIST:
			return is_number(result) && result != ENGINE_NUMERIC;
		case ENGINE_AGGREGATE_NTILE:
			return is_integral(parameter) && result == ENGINE_INT32;
		case ENGINE_AGGREGATE_LAG:
		case ENGINE_AGGREGATE_LEAD:
		case ENGINE_AGGREGATE_NTH_VALUE:
			return is_stored_as(argument == NO_TYPE ? ENGINE_BOOL : argument, result) &&
				   (parameter == NO_TYPE || is_integral(parameter));
	}
	return false;
}

static bool
call_is_sound(const EngineProgram *program, const EngineAggregate *call, EngineType result)
{
	return (call->node == ENGINE_NONE || is_orderable(program, call->node, call->collation)) &&
		   (call->parameter == ENGINE_NONE || is_value(program, call->parameter)) &&
		   types_fit(call->kind, type_of(program, call->node), type_of(program, call->parameter), result);
}

static bool
suits_grouping(const EngineOperator *op, const EngineAggregate *call)
{
	if (engine_aggregate_is(call->kind, ENGINE_ORDERED))
		return call->first_key + call->nkeys <= op->group.nkeys &&
			   op->order.group_keys + call->nkeys <= ENGINE_MAX_KEYS;
	return !engine_aggregate_is(call->kind, ENGINE_RANKING) &&
		   !engine_aggregate_is(call->kind, ENGINE_NAVIGATING) &&
		   (!call->is_distinct || engine_aggregate_is(call->kind, ENGINE_SUMMING));
}

bool
aggregates_are_sound(const EngineOperator *op, const EngineInput *made)
{
	const EngineGroup *group = &op->group;
	bool sound = made->ncolumns == group->naggregates;

	for (int i = 0; sound && i < group->nkeys; i++)
		sound = is_orderable(&op->program, group->keys[i].node, group->keys[i].collation);
	for (int i = 0; sound && i < group->naggregates; i++)
		sound = call_is_sound(&op->program, &group->aggregates[i], made->column_types[i]) &&
				suits_grouping(op, &group->aggregates[i]);
	return sound;
}

static bool
suits_window(const EngineProgram *program, const EngineAggregate *call, EngineType result)
{
	if (!engine_aggregate_is(call->kind, ENGINE_SUMMING))
		return !engine_aggregate_is(call->kind, ENGINE_ORDERED) &&
			   call->kind != ENGINE_AGGREGATE_COUNT_DISTINCT;
	if (is_real(type_of(program, call->node)))
		return result == ENGINE_FLOAT64;
	return result == ENGINE_NUMERIC || (result == ENGINE_INT64 && is_integral(type_of(program, call->node)));
}

static bool
bound_is_sound(const EngineOperator *op, EngineBound bound)
{
	const EngineFrame *frame = &op->window.frame;
	unsigned type = type_of(&op->program, bound.node);

	if (!engine_has_offset(bound))
		return bound.kind < ENGINE_BOUND_KIND_COUNT;
	if (frame->mode != ENGINE_BY_RANGE)
		return is_integral(type);
	return op->order.nkeys > op->order.group_keys &&
		   is_stored_as(type, type_of(&op->program, frame->measure)) && is_number(type);
}

bool
window_is_sound(const EngineOperator *op, const EngineInput *made)
{
	const EngineWindow *window = &op->window;
	const EngineFrame *frame = &window->frame;
	bool sound = made->ncolumns == window->nfunctions && frame->mode < ENGINE_MODE_COUNT &&
				 frame->exclusion < ENGINE_EXCLUSION_COUNT && bound_is_sound(op, frame->start) &&
				 bound_is_sound(op, frame->end) &&
				 (frame->is_valid == ENGINE_NONE || is_value(&op->program, frame->is_valid));

	for (int i = 0; sound && i < window->nfunctions; i++)
		sound = call_is_sound(&op->program, &window->functions[i], made->column_types[i]) &&
				suits_window(&op->program, &window->functions[i], made->column_types[i]);
	return sound;
}
