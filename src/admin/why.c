/*
 * why.c
 *		gpuext_why(): what a query's tables would run on, and why.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "funcapi.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"

#include "client/channel.h"
#include "client/supervisor.h"
#include "planner/optimize/wrappers.h"
#include "planner/planner.h"

static void
add_row(ReturnSetInfo *result, Oid relation, bool offloaded, const Reason *reason)
{
	Datum values[] = {ObjectIdGetDatum(relation), BoolGetDatum(offloaded), CStringGetTextDatum(reason->text),
					  reason->hint ? CStringGetTextDatum(reason->hint) : 0};
	bool nulls[] = {!OidIsValid(relation), false, false, reason->hint == NULL};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Like EXPLAIN, tells only those who could run the query. */
static void
check_privileges(PlannedStmt *plan, const char *text)
{
	QueryDesc *query =
		CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot, None_Receiver, NULL, NULL, 0);

	ExecutorStart(query, EXEC_FLAG_EXPLAIN_ONLY);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

static void
explain_query(ReturnSetInfo *result, Query *query, const char *text)
{
	List *advice = advise_on_wrappers(query);
	Planning planning;
	ListCell *cell;

	if (query->commandType == CMD_UTILITY)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("gpuext_why cannot explain a utility statement"),
						errhint("Pass the query itself, without EXPLAIN.")));
	check_privileges(plan_with_decisions(query, text, &planning), text);

	if (service_status().state == SERVICE_NOT_PRELOADED)
		(void) service_hello(NO_WAIT, &planning.reason);
	else if (!planning.reason.text && planning.decisions == NIL)
		give_reason(&planning.reason, "the plan has nothing that a device does", NULL);
	foreach(cell, advice)
		add_row(result, InvalidOid, false, lfirst(cell));
	if (planning.reason.text)
		add_row(result, InvalidOid, false, &planning.reason);
	foreach(cell, planning.decisions)
	{
		const Decision *decision = lfirst(cell);
		Reason reason = decision->reason;

		if (decision->subject)
			reason.text = psprintf("%s: %s", decision->subject, reason.text);
		add_row(result, decision->relation, decision->offloaded, &reason);
	}
}

PG_FUNCTION_INFO_V1(gpuext_why);

Datum
gpuext_why(PG_FUNCTION_ARGS)
{
	const char *source = text_to_cstring(PG_GETARG_TEXT_PP(0));
	List *statements = pg_parse_query(source);
	ListCell *cell;

	if (list_length(statements) != 1)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("gpuext_why takes exactly one statement")));
	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, pg_analyze_and_rewrite_fixedparams(linitial(statements), source, NULL, 0, NULL))
		explain_query((ReturnSetInfo *) fcinfo->resultinfo, lfirst(cell), source);
	return (Datum) 0;
}
