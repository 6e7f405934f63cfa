/*
 * loader.c
 *		Loads a table's columns into the cache, outside any query.
 *
 * Segments are right for every snapshot, so a worker needs nothing of the process
 * that it loads for but the columns' expressions and their settings.  It never waits for a table, and
 * its transaction is cancelled when anybody waits for it (cache/waiters.c).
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
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "cache/nowait.h"
#include "cache/waiters.h"
#include "expr/cacheable.h"
#include "expr/columns.h"
#include "upload/helpers.h"
#include "upload/requests.h"
#include "upload/loader.h"
#include "expr/functions.h"

/*
 * A snapshot holds back vacuum.  So a worker stores what it has read after the first of these, and
 * is cancelled after the second.
 */
#define LONGEST_LOAD_MS 9000
#define LONGEST_VISIT_MS 10000

/* The program has columns and no nodes.  Until loader_close(), memory is the loader's. */
Loader
loader_open(Relation relation, const Program *program, LoadOptions options)
{
	EState *estate = CreateExecutorState();
	Loader loader = {.caller = MemoryContextSwitchTo(estate->es_query_cxt)};
	TableUpload *upload = loader.upload = upload_create(relation, program, estate, channel_create());

	estate->es_snapshot = GetActiveSnapshot();
	upload->policy = options.policy;
	upload->destination.device = options.device;
	upload->max_helpers = options.max_helpers;
	upload->in_background = options.in_background;
	upload->deadline = TimestampTzPlusMilliseconds(GetCurrentTransactionStartTimestamp(), LONGEST_LOAD_MS);
	upload->is_whole = true;
	loader.is_open = channel_open(upload->channel, NO_WAIT) && upload_open(upload);
	return loader;
}

/* Loads the absent ranges, until the cache is full or its time is up. */
bool
loader_run(const Loader *loader)
{
	TableUpload *upload = loader->upload;
	bool ok = loader->is_open;

	if (ok && !upload->finished && upload_wants_helpers(upload))
		ok = upload_load_with_helpers(upload);
	for (uint32 range = 0; ok && !upload->finished && range < upload->nranges; range++)
		if (upload->answers[range].state == RANGE_ABSENT && !upload_must_stop_loading(upload))
			ok = upload_load_range(upload, range);
	return ok;
}

/* Brings to the device what was cached before, too, and counts its rows. */
bool
loader_bring(const Loader *loader)
{
	TableUpload *upload = loader->upload;

	return upload->finished || upload_exchange(upload, REQUEST_STEP);
}

UploadTotals
loader_close(const Loader *loader)
{
	EState *estate = loader->upload->estate;
	UploadTotals totals = loader->upload->totals;

	upload_stop(loader->upload);
	MemoryContextSwitchTo(loader->caller);
	ExecResetTupleTable(estate->es_tupleTable, false);
	FreeExecutorState(estate);
	return totals;
}

/* A context callback runs before the error is logged, and a FATAL one cannot be caught. */
static void
exit_if_database_is_closed(void *arg)
{
	if (geterrcode() == ERRCODE_UNDEFINED_DATABASE ||
		geterrcode() == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
		proc_exit(0);
}

/* The process exits in silence if the database has been dropped, or takes no connections. */
void
loader_connect(Oid database)
{
	ErrorContextCallback callback = {.previous = error_context_stack, .callback = exit_if_database_is_closed};

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	error_context_stack = &callback;
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	error_context_stack = callback.previous;
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	nowait_register_loader();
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
	return !(column_traits(column) & (COLUMN_IS_PRIVATE | COLUMN_IS_REFUSED));
}

/* The parts are those of columns_as_text(). */
static const Program *
read_program(Relation relation, List *parts)
{
	List *columns = linitial(parts);
	Program *program = program_create();
	ColumnKey keys[ENGINE_MAX_COLUMNS];
	ListCell *cell;

	adopt_column_settings(lsecond(parts));
	fix_opfuncids((Node *) columns);
	foreach(cell, columns)
		if (!is_still_column(relation, lfirst(cell)) || program_add_column(program, lfirst(cell)) < 0)
			return NULL;
	return program_is_cacheable(relation, program, keys, &(Reason){0}) ? program : NULL;
}

/* Adds the columns whose keys are new, as far as a program has room. */
static List *
add_new_columns(Relation relation, Program *program, List *keys, const Program *more)
{
	for (int i = 0; more && i < more->code.ncolumns; i++)
	{
		ColumnKey key = {0};

		if (column_key(relation, more->columns[i], &key) && !list_member(keys, makeString(key.text)) &&
			program_add_column(program, more->columns[i]) >= 0)
			keys = lappend(keys, makeString(pstrdup(key.text)));
	}
	return keys;
}

/* The columns of a visit's program, and those of other texts that are still valid and read no setting. */
const Program *
loader_add_columns(Relation relation, const Program *own, const List *texts)
{
	Program *program = program_create();
	List *keys = add_new_columns(relation, program, NIL, own);
	ListCell *cell;

	foreach(cell, texts)
	{
		List *parts = stringToNode(lfirst(cell));

		if (lsecond(parts) == NIL)
			keys = add_new_columns(relation, program, keys, read_program(relation, parts));
	}
	return program;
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
	program = relation->rd_tableam == GetHeapamTableAmRoutine()
				  ? read_program(relation, stringToNode(columns))
				  : NULL;
	pgstat_report_activity(STATE_RUNNING, psprintf("gpuext: load %s", RelationGetRelationName(relation)));
	if (program)
		load(relation, program, arg);
	SetUserIdAndSecContext(user, context);
	return program != NULL;
}

static VisitOutcome
visit_table(Oid table, const char *columns, LoadFunction load, void *arg)
{
	VisitOutcome outcome = VISIT_ENDED;
	Relation relation;

	if (!waiters_start_watching(
			table, TimestampTzPlusMilliseconds(GetCurrentTransactionStartTimestamp(), LONGEST_VISIT_MS)))
		return outcome;
	relation = try_table_open(table, NoLock);
	if (!relation)
		return VISIT_TABLE_GONE;
	PushActiveSnapshot(GetTransactionSnapshot());
	if (waiters_watch_toast(relation) && !load_as_owner(relation, columns, load, arg))
		outcome = VISIT_TABLE_GONE;
	PopActiveSnapshot();
	table_close(relation, NoLock);
	return outcome;
}

/* Calls the function in a transaction, unless the table is locked.  Giving way logs no error. */
VisitOutcome
loader_visit(Oid table, const char *columns, LoadFunction load, void *arg)
{
	volatile VisitOutcome outcome = VISIT_ENDED;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PG_TRY();
	{
		outcome = visit_table(table, columns, load, arg);
	}
	PG_CATCH();
	{
		if (!waiters_stop_watching() || geterrcode() != ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		HOLD_INTERRUPTS();
		AbortCurrentTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	if (waiters_stop_watching())
		outcome = VISIT_GAVE_WAY;
	if (IsTransactionState())
		CommitTransactionCommand();
	pgstat_report_activity(STATE_IDLE, NULL);
	return outcome;
}
