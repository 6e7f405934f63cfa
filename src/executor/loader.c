/*
 * loader.c
 *		Loads a table's columns into the cache, outside any query.
 *
 * Segments are right for every snapshot, so a worker needs nothing of the process
 * that it loads for but the columns' expressions.  It never waits for a table, and
 * stops after the range at hand when anybody waits for it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "executor/feed_helpers.h"
#include "executor/feed_requests.h"
#include "executor/loader.h"
#include "expr/functions.h"
#include "storage/waiters.h"

/* A snapshot holds back vacuum, so the background keeps none for longer than this. */
#define LONGEST_VISIT_MS 10000
#define LONGEST_LOCK_WAIT "100ms"

/* The program has columns and no nodes.  Until loader_close(), memory is the loader's. */
Loader
loader_open(Relation relation, const Program *program, LoadOptions options)
{
	static const EngineBindings no_bindings;
	EState *estate = CreateExecutorState();
	Loader loader = {.caller = MemoryContextSwitchTo(estate->es_query_cxt)};
	Feed *feed = loader.feed = feed_create(relation, program, estate, channel_create(), false);

	estate->es_snapshot = GetActiveSnapshot();
	feed->policy = options.policy;
	feed->destination.device = options.device;
	feed->max_helpers = options.max_helpers;
	feed->in_background = options.in_background;
	feed->deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LONGEST_VISIT_MS);
	feed->is_whole = true;
	loader.is_open = channel_open(feed->channel, NO_WAIT) && feed_open(feed, &no_bindings);
	return loader;
}

/* Loads the absent ranges, until it must give way. */
bool
loader_run(const Loader *loader)
{
	Feed *feed = loader->feed;
	bool ok = loader->is_open;

	if (ok && !feed->finished && feed_wants_helpers(feed))
		ok = feed_load_with_helpers(feed);
	for (uint32 range = 0; ok && !feed->finished && range < feed->nranges; range++)
		if (feed->answers[range].state == RANGE_ABSENT && !feed_must_give_way(feed))
			ok = feed_load_range(feed, range);
	return ok;
}

/* Brings to the device what was cached before, too, and counts its rows. */
bool
loader_bring(const Loader *loader)
{
	Feed *feed = loader->feed;

	*(Batch *) channel_slot(feed->channel, feed->slot) = (Batch){.end_block = feed->nblocks};
	return feed->finished || feed_exchange(feed, REQUEST_STEP);
}

FeedTotals
loader_close(const Loader *loader)
{
	EState *estate = loader->feed->estate;
	FeedTotals totals = loader->feed->totals;

	feed_stop(loader->feed);
	MemoryContextSwitchTo(loader->caller);
	ExecResetTupleTable(estate->es_tupleTable, false);
	FreeExecutorState(estate);
	return totals;
}

void
loader_connect(Oid database)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);

	/* Reading a value may lock a TOAST table, and waiting for that could make a deadlock of a user's. */
	SetConfigOption("lock_timeout", LONGEST_LOCK_WAIT, PGC_SUSET, PGC_S_OVERRIDE);
}

/* The table and the functions may have changed since the expression was written down. */
static bool
is_still_column(Relation relation, Expr *column)
{
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) column, 0))
	{
		const Var *var = lfirst(cell);
		Form_pg_attribute attribute;

		if (var->varattno < 1 || var->varattno > RelationGetNumberOfAttributes(relation))
			return false;
		attribute = TupleDescAttr(RelationGetDescr(relation), var->varattno - 1);
		if (attribute->attisdropped || attribute->atttypid != var->vartype)
			return false;
	}
	return is_harmless(column, NULL);
}

static const Program *
read_program(Relation relation, const char *text)
{
	List *columns = stringToNode(text);
	Program *program = program_create();
	ColumnKey keys[ENGINE_MAX_COLUMNS];
	ListCell *cell;

	fix_opfuncids((Node *) columns);
	foreach(cell, columns)
		if (!is_still_column(relation, lfirst(cell)) || program_add_column(program, lfirst(cell)) < 0)
			return NULL;
	return program_is_cacheable(relation, program, keys, &(Reason){0}) ? program : NULL;
}

/* As for maintenance, expressions are evaluated as the table's owner. */
static bool
load_as_owner(Relation relation, const char *columns, LoadFunction load, void *arg)
{
	const Program *program;
	Oid user;
	int context;

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(relation->rd_rel->relowner, context | SECURITY_RESTRICTED_OPERATION);
	program = relation->rd_tableam == GetHeapamTableAmRoutine() ? read_program(relation, columns) : NULL;
	pgstat_report_activity(STATE_RUNNING, psprintf("gpuext: load %s", RelationGetRelationName(relation)));
	if (program)
		load(relation, program, arg);
	SetUserIdAndSecContext(user, context);
	return program != NULL;
}

/* Calls the function in a transaction, unless the table is locked.  False if the table or a column is gone.
 */
bool
loader_visit(Oid table, const char *columns, LoadFunction load, void *arg)
{
	bool exists = true;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	if (!database_is_wanted() && ConditionalLockRelationOid(table, AccessShareLock))
	{
		Relation relation = try_table_open(table, NoLock);

		PushActiveSnapshot(GetTransactionSnapshot());
		exists = relation && load_as_owner(relation, columns, load, arg);
		PopActiveSnapshot();
		if (relation)
			table_close(relation, NoLock);
	}
	CommitTransactionCommand();
	pgstat_report_activity(STATE_IDLE, NULL);
	return exists;
}
