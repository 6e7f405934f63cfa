/*
 * compute.c
 *		Computes the columns that are expressions, for the row in a slot.
 *
 * A table's are computed for rows that the query may never need.  Where that raises an error or takes too
 * long the value is undecided, and is left to PostgreSQL if the query reaches that row.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "cache/attempt.h"
#include "cache/compute.h"
#include "expr/columns.h"
#include "expr/functions.h"
#include "expr/values.h"

/* An error takes as long as many rows.  After so many in a page, the rest of it is left to PostgreSQL. */
#define MOST_FAILURES 4

/* After so many rows that took longer than this, the rest of the scan is. */
#define MOST_OVERRUNS 3
#define SECONDS_PER_VALUE 0.25

typedef struct Evaluation
{
	const ComputedColumn *column;
	NullableDatum *result;
} Evaluation;

static void
start_expression(ComputedColumn *column)
{
	MemoryContext caller =
		MemoryContextSwitchTo(column->state_context ? column->state_context : CurrentMemoryContext);

	column->state = ExecInitExprWithParams(column->expr, column->context->ecxt_param_list_info);
	MemoryContextSwitchTo(caller);
}

/*
 * Only a table's rows have a watchdog.  Another node's have only keys that PostgreSQL would compute too,
 * besides harmless expressions.
 */
ComputedColumn *
computed_create(Expr *expr, ExprContext *context, Watchdog *watchdog, bool is_tested_only)
{
	bool is_of_table = watchdog != NULL;
	ComputedColumn *column = palloc(sizeof(ComputedColumn));
	bool harmless = is_harmless(expr, NULL);
	ListCell *cell;

	*column = (ComputedColumn){expr, .context = context, .is_tested_only = is_tested_only};
	if (is_of_table && !harmless)
	{
		column->watchdog = watchdog;
		column->state_context =
			AllocSetContextCreate(CurrentMemoryContext, "gpuext expression", ALLOCSET_SMALL_SIZES);
	}
	start_expression(column);
	foreach(cell,
			(harmless || is_of_table) && !executor_params(expr) ? pull_var_clause((Node *) expr, 0) : NIL)
	{
		const Var *var = lfirst(cell);

		if (get_typlen(var->vartype) != -1)
			continue;
		column->inputs = list_append_unique_int(column->inputs, var->varattno);
		if (harmless && type_is_collatable(var->vartype))
			column->text_inputs = list_append_unique_int(column->text_inputs, var->varattno);
	}
	return column;
}

static bool
is_malformed(Datum value)
{
	return !text_is_valid(value);
}

static inline bool
any_input(const ComputedColumn *column, const List *attributes, bool (*test)(Datum))
{
	ListCell *cell;

	foreach(cell, attributes)
	{
		bool isnull;
		Datum value = slot_getattr(column->context->ecxt_scantuple, lfirst_int(cell), &isnull);

		if (!isnull && test(value))
			return true;
	}
	return false;
}

static void
evaluate(void *arg)
{
	const Evaluation *evaluation = arg;
	const ComputedColumn *column = evaluation->column;

	if (column->watchdog)
		watchdog_begin_value(column->watchdog, SECONDS_PER_VALUE);
	evaluation->result->value = ExecEvalExpr(column->state, column->context, &evaluation->result->isnull);
	if (column->watchdog)
		watchdog_end_value(column->watchdog);
}

/*
 * False if the value is undecided.  A harmless expression refuses only malformed text, as lower() does.
 * A document is not detoasted for one query's filter, as the other conditions may drop its row.
 */
bool
computed_value(ComputedColumn *column, bool is_streaming, NullableDatum *result)
{
	Evaluation evaluation = {column, result};
	ErrorData *error = NULL;

	CHECK_FOR_INTERRUPTS();
	if (column->has_failed || column->failures >= MOST_FAILURES || column->overruns >= MOST_OVERRUNS ||
		(is_streaming && column->is_tested_only && any_input(column, column->inputs, is_toasted)))
		return false;
	if (likely(!any_input(column, column->text_inputs, is_malformed)))
		evaluate(&evaluation);
	else
		error = attempt(evaluate, &evaluation);
	if (error && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
		ReThrowError(error);
	return error == NULL;
}

/* An expression that has raised an error must not be evaluated again. */
void
computed_note_failure(ComputedColumn *column)
{
	column->failures++;
	column->overruns += column->watchdog->has_fired;
	column->has_failed = true;
	MemoryContextReset(column->state_context);
	start_expression(column);
}

/* For the rest of the page. */
void
computed_give_up(ComputedColumn *column)
{
	column->failures = MOST_FAILURES;
}
