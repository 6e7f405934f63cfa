/*
 * guard.c
 *		Runs a statement's stock plan wherever the chosen plan could behave otherwise.
 *
 * The planner does not know a statement's isolation level, how much of its result will be
 * read, or whether some row raises an error.  So a plan that depends on one of those carries
 * the stock plan, in a subplan that is never executed, and the executor's hooks choose:
 *
 * - Predicate locks and backward fetches are known at the start.  The stock plan is started.
 * - A caller that fetches only some rows is known at the first fetch.  The stock plan takes over,
 *   unless it would be far slower and all rows can be made at once.
 * - A plan that might raise an error of its own runs in a subtransaction, into a tuplestore.
 *   After an error that is rolled back, and the stock plan decides.
 *
 * restart.c replaces the executor.  The same hooks hand repeat.c the statements that are run
 * again after a fault.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "optimizer/planmain.h"
#include "tcop/pquery.h"

#include "client/retry.h"
#include "executor/bindings.h"
#include "executor/guard.h"
#include "executor/printer.h"
#include "executor/repeat.h"
#include "executor/restart.h"
#include "plan/spec.h"
#include "planner/analyze/plans.h"

#define GUARD_NAME "GpuGuard"

/* These hazards are settled only once the plan has been started. */
#define RUNTIME_HAZARDS (HAZARD_ERROR | HAZARD_PARTIAL_READ)

enum
{
	PRIVATE_STOCK,
	PRIVATE_HAZARDS,
	PRIVATE_MOST_ROWS_AHEAD,
	PRIVATE_LEAST_SHARE,
	PRIVATE_QUERY,
	PRIVATE_OPTIONS
};

typedef struct GuardState
{
	CustomScanState css;
	Guard guard;
	bool is_read_in_part;

	Tuplestorestate *rows; /* once the plan has run ahead */
	TupleTableSlot *row;
	uint64 rows_sent;
} GuardState;

static StockPlanner plan_stock;
static ExecutorStart_hook_type next_start_hook;
static ExecutorRun_hook_type next_run_hook;

static Guard
load_guard(const CustomScan *node)
{
	return (Guard){list_nth(node->custom_private, PRIVATE_STOCK),
				   intVal(list_nth(node->custom_private, PRIVATE_HAZARDS)),
				   intVal(list_nth(node->custom_private, PRIVATE_MOST_ROWS_AHEAD)),
				   floatVal(list_nth(node->custom_private, PRIVATE_LEAST_SHARE)),
				   list_nth(node->custom_private, PRIVATE_QUERY),
				   intVal(list_nth(node->custom_private, PRIVATE_OPTIONS))};
}

static void
begin_guard(CustomScanState *node, EState *estate, int eflags)
{
	((GuardState *) node)->guard = load_guard((CustomScan *) node->ss.ps.plan);
}

static void
end_guard(CustomScanState *node)
{
	if (((GuardState *) node)->rows)
		tuplestore_end(((GuardState *) node)->rows);
}

static const CustomExecMethods exec_methods = {
	.CustomName = GUARD_NAME, .BeginCustomScan = begin_guard, .EndCustomScan = end_guard};

static Node *
create_state(CustomScan *node)
{
	GuardState *state = (GuardState *) newNode(sizeof(GuardState), T_CustomScanState);

	state->css.methods = &exec_methods;
	return (Node *) state;
}

static const CustomScanMethods plan_methods = {GUARD_NAME, create_state};

/* Both plans are kept, and made again, together. */
void
guard_attach(PlannedStmt *chosen, Guard guard)
{
	CustomScan *node = makeNode(CustomScan);

	node->methods = &plan_methods;
	node->custom_private =
		list_make4(guard.stock, makeInteger(guard.hazards), makeInteger(guard.most_rows_ahead),
				   makeFloat(psprintf("%e", guard.least_share)));
	node->custom_private =
		list_concat(node->custom_private, list_make2(guard.query, makeInteger(guard.options)));
	chosen->subplans = lappend(list_copy(chosen->subplans), node);
	if (!guard.stock)
		return;
	chosen->relationOids = list_concat_copy(chosen->relationOids, guard.stock->relationOids);
	chosen->invalItems = list_concat_copy(chosen->invalItems, guard.stock->invalItems);
	chosen->dependsOnRole |= guard.stock->dependsOnRole;
	chosen->transientPlan |= guard.stock->transientPlan;
}

/* The position of the guard among a statement's subplans, or -1. */
static int
guard_position(const PlannedStmt *statement)
{
	for (int i = statement ? list_length(statement->subplans) - 1 : -1; i >= 0; i--)
	{
		const CustomScan *node = list_nth(statement->subplans, i);

		if (node && IsA(node, CustomScan) && node->methods == &plan_methods)
			return i;
	}
	return -1;
}

static GuardState *
guard_state(const EState *estate)
{
	int position = guard_position(estate->es_plannedstmt);

	return position < 0 ? NULL : list_nth(estate->es_subplanstates, position);
}

bool
statement_is_read_in_part(const EState *estate)
{
	const GuardState *state = guard_state(estate);

	return state && state->is_read_in_part;
}

/* A deferrable transaction has waited for a snapshot that needs none. */
bool
takes_predicate_locks(void)
{
	return IsolationIsSerializable() && !(XactReadOnly && XactDeferrable);
}

/* The tuplestore serves only forward fetches, and parallel mode allows no subtransaction. */
static bool
must_start_stock(int hazards, int eflags)
{
	return ((hazards & HAZARD_TABLE_LOCK) && takes_predicate_locks()) ||
		   ((hazards & RUNTIME_HAZARDS) && (eflags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_REWIND))) ||
		   ((hazards & HAZARD_ERROR) && IsInParallelMode());
}

static PlannedStmt *
stock_plan_of(const QueryDesc *query, const Guard *guard)
{
	return guard->stock ? guard->stock
						: plan_stock(guard->query, query->sourceText, guard->options, query->params);
}

/* A cursor becomes scrollable if the chosen plan allows that, which the stock plan may not. */
static PlannedStmt *
stock_plan_for(PlannedStmt *stock, int eflags)
{
	if (!(eflags & EXEC_FLAG_BACKWARD) || ExecSupportsBackwardScan(stock->planTree))
		return stock;
	stock = copyObject(stock);
	stock->planTree = materialize_finished_plan(stock->planTree);
	stock->planTree->targetlist = pass_through_targets(stock->planTree->lefttree);
	return stock;
}

static void
start_statement(QueryDesc *query, int eflags)
{
	ExecutorStart_hook_type next = next_start_hook ? next_start_hook : standard_ExecutorStart;
	int position = guard_position(query->plannedstmt);
	Guard guard = position < 0 ? (Guard){0} : load_guard(list_nth(query->plannedstmt->subplans, position));

	if (must_start_stock(guard.hazards, eflags))
	{
		query->plannedstmt = stock_plan_for(stock_plan_of(query, &guard), eflags);
		next(query, eflags);
	}
	else if ((guard.hazards & RUNTIME_HAZARDS) || may_be_repeated(query, eflags))
		start_restartable(query, eflags, next);
	else
		next(query, eflags);
}

/* A cancel, a timeout or a conflict with another transaction is no fault of the plan. */
static bool
is_of_the_plan(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category != ERRCODE_OPERATOR_INTERVENTION && category != ERRCODE_TRANSACTION_ROLLBACK &&
		   error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE;
}

/* Reports and frees an error of the chosen plan.  Any other error is thrown again. */
static void
leave_error_to_stock(ErrorData *error)
{
	if (!is_of_the_plan(error))
		ReThrowError(error);
	if (error->sqlerrcode == ERRCODE_INTERNAL_ERROR)
		report_fallback("the statement", &(Reason){error->message});
	elog(DEBUG1, "gpuext runs the stock plan, after this error: %s", error->message);
	FreeErrorData(error);
}

/* Returns a receiver that fills the guard's tuplestore. */
static DestReceiver *
create_store(const QueryDesc *query)
{
	GuardState *state = guard_state(query->estate);
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	DestReceiver *store = CreateDestReceiver(DestTuplestore);

	state->rows = tuplestore_begin_heap(false, false, work_mem);
	state->row = MakeSingleTupleTableSlot(query->tupDesc, &TTSOpsMinimalTuple);
	SetTuplestoreDestReceiverParams(store, state->rows, CurrentMemoryContext, false, NULL, NULL);
	MemoryContextSwitchTo(caller);
	return store;
}

/*
 * Stores all of the plan's rows.  False if it has "most", or after an error, which has been
 * rolled back.  A fault replaces the executor, and with it the GuardState.
 */
static bool
run_ahead(QueryDesc *query, ExecutorRun_hook_type run, int most)
{
	uint64 count = most == INT_MAX ? 0 : most;
	Attempt attempt = {0};
	ErrorData *error;

	for (;;)
	{
		error = run_attempt(&attempt, query, run, create_store(query), count);
		if (!attempt.is_lost)
			break;
		restart_attempt(&attempt, query);
	}
	if (error)
		leave_error_to_stock(error);
	else if (count != 0 && query->estate->es_processed == count)
		elog(DEBUG1, "gpuext runs the stock plan, as there are too many rows to make ahead");
	else
		return true;
	return false;
}

static void
send_stored_rows(QueryDesc *query, GuardState *state, ScanDirection direction, uint64 count)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	DestReceiver *client = query->dest;
	uint64 sent = 0;

	client->rStartup(client, query->operation, query->tupDesc);
	while (ScanDirectionIsForward(direction) && (count == 0 || sent < count) &&
		   tuplestore_gettupleslot(state->rows, true, false, state->row) &&
		   client->receiveSlot(state->row, client))
	{
		CHECK_FOR_INTERRUPTS();
		sent++;
	}
	client->rShutdown(client);
	state->rows_sent += sent;
	note_rows_processed(query->estate, state->rows_sent);
	query->estate->es_processed = sent;
	MemoryContextSwitchTo(caller);
}

/* A portal may fetch again, and is expected to read as much as the planner expects of a cursor. */
static bool
gains_from_running_ahead(const QueryDesc *query, const Guard *guard, uint64 count)
{
	const PlannedStmt *plan = guard->stock ? guard->stock : query->plannedstmt;
	double share = Max(count / plan->planTree->plan_rows,
					   ActivePortal && ActivePortal->queryDesc == query ? cursor_tuple_fraction : 0);

	return guard->most_rows_ahead > 0 && share >= guard->least_share && !IsInParallelMode();
}

/* At the first fetch, returns false if the stock plan is to take over.  The rows may have been stored. */
static bool
keeps_chosen_plan(QueryDesc *query, Guard guard, ExecutorRun_hook_type run, uint64 count)
{
	if (!(guard.hazards & RUNTIME_HAZARDS))
		return true;
	if (count != 0)
		return gains_from_running_ahead(query, &guard, count) && run_ahead(query, run, guard.most_rows_ahead);
	return !(guard.hazards & HAZARD_ERROR) || run_ahead(query, run, INT_MAX);
}

static void
run_statement(QueryDesc *query, ScanDirection direction, uint64 count RUN_ONCE_ARGUMENT(bool once))
{
	ExecutorRun_hook_type next = next_run_hook ? next_run_hook : standard_ExecutorRun;
	GuardState *state = guard_state(query->estate);

	executor_runs++;
	if (state && !query->already_executed && !ScanDirectionIsNoMovement(direction))
	{
		Guard guard = state->guard;

		if (!keeps_chosen_plan(query, guard, next, count))
			restart_statement(query, stock_plan_of(query, &guard));
		state = guard_state(query->estate);
	}
	if (state && state->rows)
	{
		send_stored_rows(query, state, direction, count);
		return;
	}
	if (state)
		state->is_read_in_part |= count != 0;

	if (query->already_executed || !ScanDirectionIsForward(direction) || count != 0)
		next(query, direction, count RUN_ONCE_ARGUMENT(once));
	else if (is_restartable(query) && may_be_repeated(query, query->estate->es_top_eflags))
		run_with_repeats(query, next);
	else
		run_with_printer(query, next);
}

void
guard_install(StockPlanner planner)
{
	plan_stock = planner;
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_statement;
	next_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_statement;
}
