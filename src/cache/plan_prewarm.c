/*
 * plan_prewarm.c
 *		Makes the planner's requests when their plan is run.
 *
 * A plan that is only explained or prepared, or that its user may not run, must have no
 * table read.  A cached plan runs many times without the planner.  So a request goes with
 * its plan, which may be a stock one with no node of ours.
 *
 * A PlannedStmt has no field for extensions, but its invalItems survive copying, and the
 * plan cache passes over an item that names no system cache.  Such an item has the key
 * of a request in a table of this backend.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "cache/plan_prewarm.h"

#define PREWARM_CACHE_ID (-7301)

/* The table is emptied at this size.  A plan whose requests are lost runs as before. */
#define MAX_PLANNED_REQUESTS 1024

typedef struct PlannedRequest
{
	uint32 key;
	PrewarmColumns columns;
	char *text;
	bool is_lacking; /* the planner has found so since the request was last made */
} PlannedRequest;

static MemoryContext request_context;
static HTAB *planned_requests;
static ExecutorRun_hook_type next_run_hook;

static void
reset_planned_requests(void)
{
	HASHCTL options = {.keysize = sizeof(uint32), .entrysize = sizeof(PlannedRequest)};

	if (!request_context)
		request_context = AllocSetContextCreate(TopMemoryContext, "gpuext wishes", ALLOCSET_SMALL_SIZES);
	planned_requests = NULL;
	MemoryContextReset(request_context);
	options.hcxt = request_context;
	planned_requests = hash_create("gpuext wishes", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

void
prewarm_when_run(PlannedStmt *plan, const PrewarmColumns *columns, const Program *program)
{
	PlanInvalItem *item = makeNode(PlanInvalItem);
	PlannedRequest *request;

	item->cacheId = PREWARM_CACHE_ID;
	item->hashValue = (uint32) (columns->identity >> 32);
	if (!planned_requests || hash_get_num_entries(planned_requests) >= MAX_PLANNED_REQUESTS)
		reset_planned_requests();
	request = hash_search(planned_requests, &item->hashValue, HASH_FIND, NULL);
	if (!request || request->columns.identity != columns->identity)
	{
		char *text = MemoryContextStrdup(request_context, columns_as_text(program));

		request = hash_search(planned_requests, &item->hashValue, HASH_ENTER, NULL);
		request->text = text;
	}
	request->columns = *columns;
	request->is_lacking = true;
	plan->invalItems = lappend(plan->invalItems, item);
}

static void
make_requests(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->invalItems)
	{
		const PlanInvalItem *item = lfirst(cell);
		PlannedRequest *request = item->cacheId == PREWARM_CACHE_ID
									  ? hash_search(planned_requests, &item->hashValue, HASH_FIND, NULL)
									  : NULL;

		if (!request)
			continue;
		prewarm_queue_add(&request->columns, request->text, request->is_lacking);
		request->is_lacking = false;
	}
}

/* Privileges have been checked by now.  A cursor counts at its first fetch. */
static void
run_plan(QueryDesc *query, ScanDirection direction, uint64 count RUN_ONCE_ARGUMENT(bool once))
{
	ExecutorRun_hook_type next = next_run_hook ? next_run_hook : standard_ExecutorRun;

	if (planned_requests && !query->already_executed)
		make_requests(query->plannedstmt);
	next(query, direction, count RUN_ONCE_ARGUMENT(once));
}

void
plan_prewarm_install(void)
{
	next_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_plan;
}
