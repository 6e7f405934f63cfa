/*
 * residency.c
 *		How much of a table the cache has, or soon will.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "optimizer/cost.h"
#include "pgstat.h"

#include "cache/plan_prewarm.h"
#include "cache/visibility.h"
#include "expr/cacheable.h"
#include "plan/sightings.h"
#include "upload/helpers.h"
#include "upload/requests.h"
#include "upload/upload.h"
#include "planner/cost/model.h"

/* A scan streams a smaller share of a table before it has loaded much. */
#define LEAST_LOADING 0.05

#define KNOWN_TABLES 16

/*
 * A query's plans ask many times about one table, and counting its map takes longer than the rest
 * of a model.
 */
static struct
{
	Oid relation;
	double share;
} known[KNOWN_TABLES];

typedef struct NotedRequest
{
	Oid table;
	const Program *program;
	double pages;
	DeviceKind device;
} NotedRequest;

static List *noted_requests;

void
forget_visible_shares(void)
{
	memset(known, 0, sizeof(known));
}

static double
planned_visible_share(Relation relation)
{
	Oid relid = RelationGetRelid(relation);
	Oid slot = relid % KNOWN_TABLES;

	if (known[slot].relation != relid)
	{
		known[slot].share = all_visible_share(relation);
		known[slot].relation = relid;
	}
	return known[slot].share;
}

/* Blocks that others have written are taken to be settled by now.  This transaction's own are not. */
double
settled_share(Relation relation)
{
	return relation->pgstat_info && relation->pgstat_info->trans ? planned_visible_share(relation) : 1;
}

/*
 * An expression is expected to come as often as it has so far.  The background cannot load a private one, so
 * that pays only once the statements without it have together lost as much time as loading takes.
 */
static double
expected_reuse(const RelationKey *relation, const Program *program, const ColumnKey *keys, double pages)
{
	double reuse = program_traits(program) & COLUMN_IS_PRIVATE ? PG_UINT32_MAX : EXPECTED_REUSE;

	for (int i = 0; i < program->code.ncolumns; i++)
	{
		uint32 statements =
			column_traits(program->columns[i]) != 0 ? note_sighting(column_hash(relation, &keys[i])) : 0;

		if (statements > 0 && service_board_cell(relation, &keys[i])->blocks < pages * LEAST_LOADING)
			reuse = Min(reuse, statements);
	}
	return reuse == PG_UINT32_MAX ? EXPECTED_REUSE : reuse;
}

/*
 * Where the background would load the columns, a statement pays for all that it loads itself, and gains only
 * by its helpers.  Elsewhere later statements share the cost, or a cold cache would never warm.
 */
static void
discount_loading(Relation relation, const Program *program, const ColumnKey *keys, double pages,
				 Residency *residency)
{
	double ranges = pages * residency->loadable / RANGE_BLOCKS;
	double speedup;

	residency->discount = residency->reuse;
	if (ranges == 0 || (program_traits(program) & COLUMN_IS_PRIVATE))
		return;
	speedup =
		sqrt(1 + Min(helpers_allowed(max_parallel_workers_per_gather), floor(ranges / RANGES_PER_HELPER)));
	residency->helped = 1 - 1 / speedup;
	if (describe_prewarm(relation, program, keys, pages, DEVICE_CPU, &(PrewarmColumns){0}))
		residency->discount = speedup;
}

/* "bytes" is the size of the program's columns. */
Residency
find_residency(Relation relation, const Program *program, const Hello *service, double pages, double bytes)
{
	RelationKey key = relation_key(relation);
	ColumnKey columns[ENGINE_MAX_COLUMNS];
	double room = (double) service->devices[DEVICE_CPU].cache_limit / (bytes * CACHE_OVERHEAD);
	Residency residency = {.reuse = EXPECTED_REUSE, .discount = 1};
	double settled;

	if (!program_is_cacheable(relation, program, columns, &residency.obstacle))
		return residency;
	residency.reuse = expected_reuse(&key, program, columns, pages);
	residency.visible = planned_visible_share(relation);
	residency.cached = residency.copied[DEVICE_CPU] = residency.copied[DEVICE_CUDA] = settled =
		settled_share(relation);
	for (int i = 0; i < program->code.ncolumns; i++)
	{
		const BoardCell *cell = service_board_cell(&key, &columns[i]);

		/* The service hears of writes only from the next scan, but the map shows them now. */
		residency.cached =
			Min(residency.cached, Min(cell->blocks, residency.visible * pages + cell->unmapped) / pages);
		for (int device = 0; device < DEVICE_COUNT; device++)
			residency.copied[device] = Min(residency.copied[device], cell->copied[device] / pages);
		residency.mapped_bytes += (double) cell->mapped_bytes;
	}
	for (int device = 0; device < DEVICE_COUNT; device++)
		residency.copied[device] = Min(residency.copied[device], residency.cached);
	residency.loads = settled - residency.cached > LEAST_LOADING;
	residency.loadable = Max(Min(settled, room) - residency.cached, 0);
	discount_loading(relation, program, columns, pages, &residency);
	if (Max(room, residency.cached) < settled)
		give_reason(&residency.obstacle, "the table does not fit", "Raise gpuext.host_memory.");
	else if (settled < 1)
		give_reason(&residency.obstacle, "this transaction has written the table", "Commit first.");
	return residency;
}

/* For a plan that would gain from the cache, whether or not it is chosen.  It is only noted. */
void
request_prewarm(Relation relation, const Program *program, double pages, DeviceKind device)
{
	NotedRequest *request = palloc(sizeof(NotedRequest));

	*request = (NotedRequest){RelationGetRelid(relation), program, pages, device};
	noted_requests = lappend(noted_requests, request);
}

/* Each call of the planner has its own. */
List *
exchange_prewarm_requests(List *requests)
{
	List *before = noted_requests;

	noted_requests = requests;
	return before;
}

/* The requests are made each time that the plan is run. */
void
attach_prewarm_requests(List *requests, PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, requests)
	{
		const NotedRequest *request = lfirst(cell);
		Relation relation = table_open(request->table, NoLock);
		ColumnKey keys[ENGINE_MAX_COLUMNS];
		PrewarmColumns columns;

		if (program_is_cacheable(relation, request->program, keys, &(Reason){0}) &&
			describe_prewarm(relation, request->program, keys, request->pages, request->device, &columns))
			prewarm_when_run(plan, &columns, request->program);
		table_close(relation, NoLock);
	}
}
