/*
 * repeat.c
 *		Runs a statement again whose device plan was lost halfway, if its client has no rows yet.
 *
 * The nodes above the device plan have used some of its rows, and a rescan would keep what
 * they made of them.  Nor can the device plan just end its output: those nodes would evaluate
 * expressions on a truncated input, and might raise errors that the true input does not.
 * So the device plan raises an error.  The statement runs in a subtransaction, which is then
 * rolled back, and restart.c starts the same plan again under the same snapshot.
 *
 * Only a statement that needs the subtransaction gets one.  If a device plan's first row goes
 * straight to the client, any later failure is too late for a repeat, and node.c handles
 * an earlier one without an error.
 *
 * A stock plan that is being timed, and takes too long, is abandoned in the same way.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"

#include "executor/node.h"
#include "executor/printer.h"
#include "executor/repeat.h"
#include "executor/restart.h"

/*
 * Passes rows on to the client's receiver.  That receiver is started and shut down only
 * once, so its resources, such as a table that it fills, belong to the statement's caller.
 */
typedef struct Relay
{
	DestReceiver receiver;
	DestReceiver *client;
	ResourceOwner owner;
	Attempt *attempt;
} Relay;

/* The innermost attempt that is running. */
static Attempt *current;

static bool has_repeatable_plan(const Plan *plan);

static bool
any_has_repeatable_plan(const List *plans)
{
	ListCell *cell;

	foreach(cell, plans)
		if (has_repeatable_plan(lfirst(cell)))
			return true;
	return false;
}

static bool
has_repeatable_plan_below(const Plan *plan)
{
	check_stack_depth();
	if (IsA(plan, Append))
		return any_has_repeatable_plan(((const Append *) plan)->appendplans);
	if (IsA(plan, MergeAppend))
		return any_has_repeatable_plan(((const MergeAppend *) plan)->mergeplans);
	if (IsA(plan, SubqueryScan))
		return has_repeatable_plan(((const SubqueryScan *) plan)->subplan);
	return has_repeatable_plan(plan->lefttree) || has_repeatable_plan(plan->righttree);
}

/* True if a plan, which may be NULL, contains a device plan and is not part of a volatile statement. */
static bool
has_repeatable_plan(const Plan *plan)
{
	if (!plan)
		return false;
	return is_device_plan_top(plan) ? !device_plan_is_volatile((const CustomScan *) plan)
									: has_repeatable_plan_below(plan);
}

/* Returns the lowest node whose first row goes straight to the client. */
static const Plan *
source_of_first_row(const Plan *plan)
{
	while ((IsA(plan, Limit) && !((const Limit *) plan)->limitOffset) ||
		   (IsA(plan, Result) && plan->lefttree && plan->qual == NIL))
		plan = plan->lefttree;
	return plan;
}

static bool
is_about_to_time_stock(const Plan *plan, ParamListInfo params)
{
	const DevicePlanSpec *spec = is_device_plan_top(plan) ? spec_load((const CustomScan *) plan) : NULL;

	return spec && !spec->is_volatile && regret_is_due_to_compare(spec, params);
}

/*
 * True if a statement is to be run by run_with_repeats(), provided that all its rows are
 * fetched at once.
 *
 * A plan that modifies or locks rows is left out, since each run would use up a
 * subtransaction ID.  So is a statement on a standby, where a conflict with recovery ends
 * the whole session if it finds a subtransaction.
 */
bool
may_be_repeated(const QueryDesc *query, int eflags)
{
	const PlannedStmt *statement = query->plannedstmt;
	const Plan *source = source_of_first_row(statement->planTree);

	if (statement->commandType != CMD_SELECT || statement->hasModifyingCTE || statement->rowMarks != NIL ||
		(eflags & (EXEC_FLAG_EXPLAIN_ONLY | EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD)))
		return false;
	return (has_repeatable_plan_below(source) || any_has_repeatable_plan(statement->subplans) ||
			is_about_to_time_stock(source, query->params)) &&
		   !IsInParallelMode() && !RecoveryInProgress();
}

static bool
can_repeat_now(const EState *estate)
{
	return current && current->estate == estate && !current->has_sent_rows;
}

typedef struct FirstRow
{
	PlanState *stock;
	TupleTableSlot *row;
	double seconds;
} FirstRow;

static void
fetch_first_row(void *arg)
{
	FirstRow *first = arg;

	watchdog_begin_value(&current->watchdog, first->seconds);
	first->row = pass_row_on(first->stock, first->row);
	watchdog_end_value(&current->watchdog);
}

/* As pass_row_on(), but if that takes longer the statement is run again, provided that it can be. */
TupleTableSlot *
first_row_or_repeat(PlanState *stock, TupleTableSlot *result, double seconds)
{
	FirstRow first = {stock, result, seconds};

	if (!can_repeat_now(stock->state) || current->watchdog.ticks_left > 0)
		return pass_row_on(stock, result);
	watchdog_run(&current->watchdog, fetch_first_row, &first);
	return first.row;
}

/*
 * Raises the error for a device plan that has failed after returning rows, and prepares a repeat if one
 * can follow.
 */
void
raise_plan_lost(const GpuNodeState *top)
{
	Run *run = top->run;

	if (can_repeat_now(run->estate))
	{
		current->retries.is_for_postgres = !run_prepare_retry(run, "the statement", &current->retries);
		if (current->retries.is_for_postgres)
			report_fallback("the statement", &run->channel->problem);
		current->is_lost = true;
	}
	raise_reason(run->channel->trouble == TROUBLE_DECLINED ? ERRCODE_CONFIGURATION_LIMIT_EXCEEDED
														   : ERRCODE_SYSTEM_ERROR,
				 psprintf("%s could not go on after returning rows", top->css.methods->CustomName),
				 &run->channel->problem);
}

/* Calls run_in_subtransaction() and returns its error, unless another attempt may follow: see is_lost.
 */
ErrorData *
run_attempt(Attempt *attempt, QueryDesc *query, ExecutorRun_hook_type run, DestReceiver *receiver,
			uint64 count)
{
	Attempt *outer = current;
	ErrorData *error;

	attempt->estate = query->estate;
	attempt->is_lost = false;
	attempt->watchdog = (Watchdog){0};
	current = attempt;
	PG_TRY();
	{
		error = run_in_subtransaction(query, run, receiver, count);
	}
	PG_FINALLY();
	{
		current = outer;
	}
	PG_END_TRY();
	if (watchdog_has_raised(&attempt->watchdog, error))
	{
		elog(DEBUG1, "gpuext abandons the stock plan, as it takes far longer than the device plan did");
		attempt->is_lost = true;
	}
	if (!attempt->is_lost)
		return error;
	FreeErrorData(error);
	return NULL;
}

/* Starts a lost statement's plan again.  Its nodes learn which devices have failed it. */
void
restart_attempt(const Attempt *attempt, QueryDesc *query)
{
	Retries outer = statement_retries;

	Assert(attempt->is_lost);
	statement_retries = attempt->retries;
	PG_TRY();
	{
		restart_statement(query, query->plannedstmt);
	}
	PG_FINALLY();
	{
		statement_retries = outer;
	}
	PG_END_TRY();
}

static void
skip_startup(DestReceiver *self, int operation, TupleDesc row_type)
{
}

static void
skip_shutdown(DestReceiver *self)
{
}

static bool
relay_row(TupleTableSlot *slot, DestReceiver *self)
{
	Relay *relay = (Relay *) self;
	ResourceOwner executor = CurrentResourceOwner;
	bool wants_more;

	/* A receiver may materialize the slot, but a buffer's pin must be dropped under the owner that has it. */
	if (TTS_IS_BUFFERTUPLE(slot))
		ExecMaterializeSlot(slot);
	relay->attempt->has_sent_rows = true;
	CurrentResourceOwner = relay->owner;
	wants_more = relay->client->receiveSlot(slot, relay->client);
	CurrentResourceOwner = executor;
	return wants_more;
}

static void
start_client(Relay *relay, QueryDesc *query)
{
	MemoryContext caller = MemoryContextSwitchTo(statement_context(query));
	ResourceOwner executor = CurrentResourceOwner;

	relay->client = printer_for(query);
	CurrentResourceOwner = relay->owner = callers_resource_owner(query);
	relay->client->rStartup(relay->client, query->operation, query->tupDesc);
	CurrentResourceOwner = executor;
	MemoryContextSwitchTo(caller);
}

static void
shut_down_client(const Relay *relay, const QueryDesc *query)
{
	MemoryContext caller = MemoryContextSwitchTo(statement_context(query));
	ResourceOwner executor = CurrentResourceOwner;

	CurrentResourceOwner = relay->owner;
	relay->client->rShutdown(relay->client);
	CurrentResourceOwner = executor;
	MemoryContextSwitchTo(caller);
}

/* Runs a restartable statement to its end.  The attempts are few, as the last one uses no device. */
void
run_with_repeats(QueryDesc *query, ExecutorRun_hook_type run)
{
	Attempt attempt = {0};
	Relay relay = {{relay_row, skip_startup, skip_shutdown, NULL, query->dest->mydest}, .attempt = &attempt};

	start_client(&relay, query);
	for (;;)
	{
		ErrorData *error = run_attempt(&attempt, query, run, &relay.receiver, 0);

		if (error)
			ReThrowError(error);
		if (!attempt.is_lost)
			break;
		restart_attempt(&attempt, query);
	}
	shut_down_client(&relay, query);
}
