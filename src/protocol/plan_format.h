/*
 * plan_format.h
 *		How a device plan, or a program's bindings, travels in a slot.
 *
 * The struct is sent as it is, and after it each array that it points to, at a multiple of eight.
 * The arrays come in the order of one traversal, which both sides run.  The sender's copies each
 * array into the message.  The receiver's points each pointer at its array within the message, so it
 * trusts no address or offset, and no two arrays overlap.
 */
#ifndef GPUEXT_PLAN_FORMAT_H
#define GPUEXT_PLAN_FORMAT_H

#include <string.h>

#include "engine.h"

typedef struct Transfer
{
	char *next; /* a multiple of eight */
	char *end;
	bool is_sending;
	bool has_overrun; /* the message is then unusable */
} Transfer;

/* Returns the array's place in the message, or NULL after an overrun. */
static inline void *
transfer_array(Transfer *transfer, const void *array, size_t count, size_t item_size)
{
	char *place = transfer->next;
	size_t size = count * item_size;
	size_t padded = (size + 7) / 8 * 8;

	transfer->has_overrun |= padded > (size_t) (transfer->end - place);
	if (transfer->has_overrun)
		return NULL;
	if (transfer->is_sending && size > 0)
		memcpy(place, array, size);
	transfer->next += padded;
	return place;
}

#define TRANSFER(transfer, array, count) ((array) = transfer_array(transfer, array, count, sizeof(*(array))))

/* These change the pointers in their struct, so a sender passes a copy. */
static inline void
transfer_bindings(Transfer *transfer, EngineBindings *bindings)
{
	TRANSFER(transfer, bindings->scalars, bindings->nscalars);
	TRANSFER(transfer, bindings->text, bindings->text_size);
}

static inline void
transfer_operator(Transfer *transfer, EngineOperator *op)
{
	TRANSFER(transfer, op->program.nodes, op->program.nnodes);
	TRANSFER(transfer, op->program.columns, op->program.ncolumns);
	TRANSFER(transfer, op->program.subqueries, op->program.nsubqueries);
	transfer_bindings(transfer, &op->bindings);
	TRANSFER(transfer, op->order.keys, op->order.nkeys);
	TRANSFER(transfer, op->record.fields, op->record.nfields);
	switch ((EngineOperatorKind) op->kind)
	{
		case ENGINE_OPERATOR_JOIN:
			TRANSFER(transfer, op->join.left_keys, op->join.nkeys);
			TRANSFER(transfer, op->join.right_keys, op->join.nkeys);
			TRANSFER(transfer, op->join.ranges, op->join.nranges);
			break;
		case ENGINE_OPERATOR_GROUP:
			TRANSFER(transfer, op->group.aggregates, op->group.naggregates);
			TRANSFER(transfer, op->group.keys, op->group.nkeys);
			break;
		case ENGINE_OPERATOR_WINDOW:
			TRANSFER(transfer, op->window.functions, op->window.nfunctions);
			break;
		case ENGINE_OPERATOR_PROJECT:
			TRANSFER(transfer, op->project.nodes, op->project.nnodes);
			break;
		case ENGINE_OPERATOR_SCAN:
		case ENGINE_OPERATOR_FILTER:
		case ENGINE_OPERATOR_SEARCH:
		case ENGINE_OPERATOR_SORT:
		case ENGINE_OPERATOR_UNNEST:
		case ENGINE_OPERATOR_COMPONENTS:
		case ENGINE_OPERATOR_LIMIT:
		case ENGINE_OPERATOR_RESULT:
			break;
	}
}

/* False if the message is too short for the plan. */
static inline bool
transfer_plan(Transfer *transfer, EnginePlan *plan)
{
	TRANSFER(transfer, plan->inputs, plan->ninputs);
	TRANSFER(transfer, plan->operators, plan->noperators);
	for (int i = 0; !transfer->has_overrun && i < plan->ninputs; i++)
	{
		TRANSFER(transfer, plan->inputs[i].column_types, plan->inputs[i].ncolumns);
		TRANSFER(transfer, plan->inputs[i].projections, plan->inputs[i].nprojections);
	}
	for (int i = 0; !transfer->has_overrun && i < plan->noperators; i++)
		transfer_operator(transfer, &plan->operators[i]);
	return !transfer->has_overrun;
}

#endif /* GPUEXT_PLAN_FORMAT_H */
