/*
 * hazards.c
 *		How a device plan could be told from the stock nodes that it replaces.
 *
 * A device plan gives its rows in an order of its own, works ahead of its consumer, and computes
 * its scalars once.  Where the plan shows that this matters, the device plan is refused.  Where
 * only the execution can show it, the device plan gets a hazard for executor/guard.c to watch.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "expr/functions.h"
#include "executor/guard.h"
#include "planner/analyze/join_distances.h"
#include "planner/safety/writes.h"
#include "planner/translate/translate.h"
#include "planner/translate/hazards.h"
#include "planner/translate/error_safety.h"

/* An input may be so many times its estimated size. */
#define MOST_UNDERESTIMATE 1000

/*
 * A device reads a join's right side if there is a left row, even one with a null key.  It reads the left
 * side whatever the right one has, unless it has looked at that first.
 */
static bool
join_reads_needlessly(const PlanBuilder *builder, const OperatorSpec *join)
{
	if (engine_join_is(join->join, ENGINE_KEEPS_LEFT))
		return false;
	if (join->stock_hashes_left && !engine_join_is(join->join, ENGINE_KEEPS_RIGHT) &&
		(builder->risks[join->right].may_raise || !cannot_raise(join->right_keys)))
		return true;
	return !join->stock_reads_left && !join->right_first && left_side_may_raise(builder, join);
}

/* PostgreSQL computes no key of a row after one that is null. */
static bool
later_keys_may_raise(List *keys)
{
	return !cannot_raise(list_copy_tail(keys, 1));
}

static bool
keys_cannot_raise(const PlanBuilder *builder)
{
	for (const OperatorSpec *op = builder->spec.operators;
		 op < builder->spec.operators + builder->spec.noperators; op++)
		if (!cannot_raise(list_make2(op->keys, op->right_keys)))
			return false;
	return true;
}

/* A device evaluates the pairs after a row's first match too.  A cautious fuzzy join declines instead. */
static bool
joins_may_add_errors(PlanBuilder *builder)
{
	bool found = false;

	for (OperatorSpec *op = builder->spec.operators; op < builder->spec.operators + builder->spec.noperators;
		 op++)
	{
		if (op->kind != ENGINE_OPERATOR_JOIN)
			continue;
		if (op->stops_at_match && !cannot_raise(op->quals))
		{
			op->fuzzy.cautious |= op->may_be_cautious && !builder->rewriting->can_restart;
			found |= !op->fuzzy.cautious;
		}
		found |= join_reads_needlessly(builder, op) || later_keys_may_raise(op->keys) ||
				 later_keys_may_raise(op->right_keys);
	}
	return found;
}

/* The distances for which a cautious fuzzy join would have declined already. */
static List *
checked_distances(const PlanBuilder *builder, bool at_run_time)
{
	List *distances = NIL;

	for (const OperatorSpec *op = builder->spec.operators;
		 op < builder->spec.operators + builder->spec.noperators; op++)
		if (at_run_time ? op->may_be_cautious : op->fuzzy.cautious)
			distances = list_concat(distances, find_distances(op->quals, false));
	return distances;
}

/* True if rows other than stock's first ones, or those made ahead of them, could raise an error. */
static bool
early_rows_may_raise(const PlanBuilder *builder, const Choice *choice, List *targets, bool at_run_time)
{
	const Plan *stock = choice->stock;

	if (!may_read_ahead(builder, at_run_time))
		return true;
	if (order_source(builder->rewriting->observation, stock, &choice->demand) != ORDER_OF_PLAN ||
		(IsA(stock, Sort) && choice->demand.reads_all_ties && !at_run_time))
		return false;

	/* PostgreSQL computes a sort's targets for all rows, but the nodes above see only its first ties. */
	return choice->demand.observers.may_raise ||
		   !(IsA(stock, Sort) || raises_only_for_length(is_grouping(stock) ? stock->targetlist : targets,
														checked_distances(builder, at_run_time)));
}

static bool
node_reads_settings(const Plan *plan)
{
	return reads_settings(node_exprs(plan));
}

/* True if the device plan and its stock nodes would read a setting at different rows. */
static bool
reads_settings_late(const Plan *stock, List *targets)
{
	if (IsA(stock, Agg) && ((const Agg *) stock)->aggstrategy == AGG_PLAIN)
		return false;
	if (IsA(stock, Sort) || is_grouping(stock))
		return reads_settings(targets) || node_reads_settings(stock);
	return any_node(stock, node_reads_settings);
}

/* A cursor on a GpuSort may scroll, which the guard could leave only to the whole stock plan. */
static bool
may_be_guarded(const Choice *choice)
{
	return !(choice->demand.in_cursor && IsA(choice->stock, Sort));
}

/* A sort by row ids gives the order of scans and of nested loops, but only once it has all rows. */
static bool
can_restore_order(const PlanBuilder *builder, const Choice *choice)
{
	return (IsA(choice->stock, SeqScan) || is_fuzzy_loop(choice->stock, &choice->demand)) &&
		   !builder->has_hash_join && !builder->is_nested && !choice->demand.partial;
}

/*
 * A write cannot start again with the stock plan.  But a join whose rows are sorted is done before the first
 * is written, so it can decline for any row that might raise an error.
 */
static bool
declines_before_writing(PlanBuilder *builder, const Choice *choice)
{
	const Plan *reader = choice->demand.reader;

	return reader && IsA(reader, ModifyTable) && is_join(choice->stock) && !builder->is_nested &&
		   !builder->changes.unnested && !(choice->demand.needs_order && may_be_ordered(choice->stock)) &&
		   keys_cannot_raise(builder) && read_whole_safely(builder, builder->spec.noperators - 1);
}

/* The rows that PostgreSQL supplies may be spooled to a temporary file, where the stock plan needs none. */
static bool
may_pass_file_limit(const PlanBuilder *builder)
{
	double bytes = 0;

	for (const InputFacts *input = builder->inputs; input < builder->inputs + builder->spec.ninputs; input++)
		bytes +=
			input->choice ? input->choice->stock->plan_rows * Max(input->choice->stock->plan_width, 1) : 0;
	return temp_file_limit >= 0 && bytes * MOST_UNDERESTIMATE > temp_file_limit * 1024.0;
}

/* Sets the device plan's hazards, and has it keep an order that is observed.  False if it cannot be used. */
bool
find_hazards(PlanBuilder *builder, const Choice *choice, List *targets)
{
	const Demand *demand = &choice->demand;
	const Observers *observers = &demand->observers;
	const Plan *stock = choice->stock;
	Reason *reason = &builder->reason;
	bool needs_order = needs_stock_order(builder, choice);
	bool is_sorted = needs_order || (takes_first_match(demand->reader) && is_join(stock) &&
									 can_restore_order(builder, choice));
	bool reads_late =
		(observers->change_settings || observers->include_client) && reads_settings_late(stock, targets);

	if (demand->partial && !may_read_ahead(builder, false))
		return give_reason(reason, "only some of its rows may be read, and the others could raise an error",
						   NULL);
	if (needs_order && !can_restore_order(builder, choice))
		return give_reason(reason, ORDER_REASON, ORDER_HINT);
	if (reads_late && (observers->change_settings || !may_be_guarded(choice)))
		return give_reason(reason, "it reads a setting that could change between its rows", NULL);

	if (joins_may_add_errors(builder) || (observers->may_abandon && !may_read_ahead(builder, false)) ||
		(demand->partial && early_rows_may_raise(builder, choice, targets, false)))
		builder->hazards |= HAZARD_ERROR;
	if ((builder->hazards & HAZARD_ERROR) && declines_before_writing(builder, choice))
	{
		builder->hazards &= ~HAZARD_ERROR;
		is_sorted = true;
	}
	builder->hazards |= may_pass_file_limit(builder) ? HAZARD_ERROR : 0;
	if ((builder->hazards & HAZARD_ERROR) && !(builder->rewriting->can_restart && may_be_guarded(choice)))
		return give_reason(reason, ERROR_REASON, NULL);

	/* Stock's first rows of a scan are the table's, and a cursor may ask which is its current one. */
	if (observers->include_client &&
		(reads_late || IsA(stock, SeqScan) || early_rows_may_raise(builder, choice, targets, true)))
		builder->hazards |= HAZARD_PARTIAL_READ;
	else if (observers->include_client && !may_read_ahead(builder, false))
		builder->hazards |= HAZARD_LONG_STRING;
	if ((builder->hazards & (HAZARD_PARTIAL_READ | HAZARD_LONG_STRING)) &&
		builder->rewriting->stock->hasModifyingCTE)
		return give_reason(reason, ERROR_REASON, NULL);
	if (is_sorted)
		add_operator(builder,
					 (OperatorSpec){.kind = ENGINE_OPERATOR_SORT, .source = builder->spec.noperators - 1},
					 builder->rows[builder->spec.noperators - 1]);
	return true;
}

/* Has the targets' strings fetched as they are stored, if their sizes are observed.  False if one cannot be.
 */
bool
keep_toasted(PlanBuilder *builder, const Demand *demand)
{
	DevicePlanSpec *spec = &builder->spec;
	ListCell *cell;

	foreach(cell, demand->observers.see_widths ? pull_var_clause((Node *) spec->targets, 0) : NIL)
	{
		Var *var = lfirst(cell);

		/* A device's numerics are too short to be toasted. */
		if (!TypeIsToastable(var->vartype) || getBaseType(var->vartype) == NUMERICOID)
			continue;
		if (!is_supplied(&spec->inputs[var->varno - 1]))
			return give_reason(&builder->reason, ORDER_REASON, ORDER_HINT);
		spec->toasted = lappend(spec->toasted, var);
	}
	return true;
}
