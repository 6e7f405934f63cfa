/*
 * restart.c
 *		Abandons a statement's executor and starts another in its place.
 *
 * An executor that has raised an error must not be called again, not even by
 * ExecutorEnd().  So a restartable statement is treated as a portal is: its executor has
 * a resource owner of its own, which is current whenever the executor is called.  The
 * resources outlive a subtransaction that commits.  After one that is rolled back, they
 * are released with their owner, and the executor's memory is deleted.
 *
 * The new executor takes over the caller's QueryDesc, and so its snapshot and parameters.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "utils/memutils.h"

#include "common.h"
#include "executor/restart.h"

typedef struct Restartable
{
	dlist_node node;
	const EState *estate;
	ResourceOwner owner;

	/* This context holds the struct, and moves from one executor's memory to the next one's. */
	MemoryContext context;
	MemoryContextCallback callback;
} Restartable;

static dlist_head restartables = DLIST_STATIC_INIT(restartables);

static ExecutorRun_hook_type next_run_hook;
static ExecutorEnd_hook_type next_end_hook;

static Restartable *
find_restartable(const QueryDesc *query)
{
	dlist_iter iter;

	dlist_foreach(iter, &restartables)
	{
		Restartable *statement = dlist_container(Restartable, node, iter.cur);

		if (statement->estate == query->estate)
			return statement;
	}
	return NULL;
}

static void
forget_restartable(void *statement)
{
	dlist_delete(&((Restartable *) statement)->node);
}

bool
is_restartable(const QueryDesc *query)
{
	return find_restartable(query) != NULL;
}

/* Returns memory that survives a restart, and is freed when the statement ends. */
MemoryContext
statement_context(const QueryDesc *query)
{
	return find_restartable(query)->context;
}

/* Returns the owner for resources that must survive a restart. */
ResourceOwner
callers_resource_owner(const QueryDesc *query)
{
	return ResourceOwnerGetParent(find_restartable(query)->owner);
}

/* Starts the executor under a new child of the current resource owner, and returns that child. */
static ResourceOwner
start_with_new_owner(QueryDesc *query, int eflags, ExecutorStart_hook_type start)
{
	ResourceOwner outer = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(outer, "gpuext statement");

	CurrentResourceOwner = owner;
	PG_TRY();
	{
		start(query, eflags);
	}
	PG_FINALLY();
	{
		CurrentResourceOwner = outer;
	}
	PG_END_TRY();
	return owner;
}

static void
release_resources(ResourceOwner owner, bool is_commit)
{
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, is_commit, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_LOCKS, is_commit, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_AFTER_LOCKS, is_commit, false);
	ResourceOwnerDelete(owner);
}

/* Starts a statement's executor so that restart_statement() can replace it. */
void
start_restartable(QueryDesc *query, int eflags, ExecutorStart_hook_type start)
{
	ResourceOwner owner = start_with_new_owner(query, eflags, start);
	MemoryContext context =
		AllocSetContextCreate(query->estate->es_query_cxt, "gpuext statement", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Restartable *statement = palloc(sizeof(Restartable));

	*statement = (Restartable){.estate = query->estate,
							   .owner = owner,
							   .context = context,
							   .callback = {forget_restartable, statement}};
	dlist_push_head(&restartables, &statement->node);
	MemoryContextRegisterResetCallback(context, &statement->callback);

	/* The caller keeps a pointer to the result's descriptor. */
	query->tupDesc = CreateTupleDescCopy(query->tupDesc);
	MemoryContextSwitchTo(caller);
}

/*
 * Runs a restartable statement forward into a receiver.  Returns NULL, or the error after
 * which the subtransaction was rolled back.  The caller must then throw that error again
 * or restart the statement.
 */
ErrorData *
run_in_subtransaction(QueryDesc *query, ExecutorRun_hook_type run, DestReceiver *receiver, uint64 count)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	DestReceiver *client = query->dest;
	ErrorData *volatile error = NULL;

	Assert(owner == find_restartable(query)->owner);
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	query->dest = receiver;
	PG_TRY();
	{
		/* Parallel mode can assign no transaction id, and only the caller's transaction has one. */
		if (receiver->mydest == DestIntoRel || receiver->mydest == DestTransientRel)
			GetCurrentTransactionId();
		run(query, ForwardScanDirection, count RUN_ONCE_ARGUMENT(true));
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	query->dest = client;
	return error;
}

/* Returns a copy of another extension's timer, which an error may have left running. */
static Instrumentation *
copy_timer(const Instrumentation *timer, MemoryContext context)
{
	Instrumentation *copy = MemoryContextAlloc(context, sizeof(Instrumentation));

	*copy = *timer;
	INSTR_TIME_SET_ZERO(copy->starttime);
	return copy;
}

/*
 * Replaces the executor, from within the ExecutorRun hook, with one for the given plan.
 * Other extensions have seen the statement start, and hear of no second start.
 */
void
restart_statement(QueryDesc *query, PlannedStmt *plan)
{
	Restartable *statement = find_restartable(query);
	EState *abandoned = query->estate;
	TupleDesc row_type = query->tupDesc;
	MemoryContext caller = MemoryContextSwitchTo(MemoryContextGetParent(abandoned->es_query_cxt));

	CurrentResourceOwner = ResourceOwnerGetParent(statement->owner);
	release_resources(statement->owner, false);
	query->plannedstmt = plan;
	query->estate = NULL;
	query->already_executed = false;
	statement->owner = start_with_new_owner(query, abandoned->es_top_eflags, standard_ExecutorStart);
	statement->estate = query->estate;
	CurrentResourceOwner = statement->owner;

	query->tupDesc = row_type;
	if (query->totaltime)
		query->totaltime = copy_timer(query->totaltime, statement->context);
	MemoryContextSetParent(statement->context, query->estate->es_query_cxt);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(abandoned->es_query_cxt);
}

static void
run_statement(QueryDesc *query, ScanDirection direction, uint64 count RUN_ONCE_ARGUMENT(bool once))
{
	ExecutorRun_hook_type next = next_run_hook ? next_run_hook : standard_ExecutorRun;
	const Restartable *statement = find_restartable(query);
	ResourceOwner outer = CurrentResourceOwner;

	if (!statement)
	{
		next(query, direction, count RUN_ONCE_ARGUMENT(once));
		return;
	}
	CurrentResourceOwner = statement->owner;
	PG_TRY();
	{
		next(query, direction, count RUN_ONCE_ARGUMENT(once));
	}
	PG_FINALLY();
	{
		CurrentResourceOwner = outer;
	}
	PG_END_TRY();
}

static void
end_statement(QueryDesc *query)
{
	ExecutorEnd_hook_type next = next_end_hook ? next_end_hook : standard_ExecutorEnd;
	const Restartable *statement = find_restartable(query);
	ResourceOwner owner = statement ? statement->owner : NULL;
	ResourceOwner outer = CurrentResourceOwner;

	if (!owner)
	{
		next(query);
		return;
	}
	CurrentResourceOwner = owner;
	PG_TRY();
	{
		next(query);
	}
	PG_FINALLY();
	{
		CurrentResourceOwner = outer;
	}
	PG_END_TRY();
	release_resources(owner, true);
}

/* These hooks must be installed after those that restart statements, so that they run first. */
void
restart_install(void)
{
	next_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_statement;
	next_end_hook = ExecutorEnd_hook;
	ExecutorEnd_hook = end_statement;
}
