/*
 * residency.c
 *		How much of a table the cache has, or soon will.
 */
#include "postgres.h"

#include "executor/feed.h"
#include "planner/model.h"
#include "storage/visibility.h"

/* Host memory that a cached byte takes, with the search layout or a hash table. */
#define CACHE_OVERHEAD 2.0

#define KNOWN_TABLES 16

/* A query's plans ask many times about one table, and counting its map takes longer than the rest of a model.
 */
static struct
{
	Oid relation;
	double share;
} known[KNOWN_TABLES];

void
forget_visible_shares(void)
{
	memset(known, 0, sizeof(known));
}

double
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

/* "bytes" is the size of the program's columns. */
Residency
find_residency(Relation relation, const Program *program, const Hello *service, double pages, double bytes)
{
	RelationKey key = relation_key(relation);
	ColumnKey columns[ENGINE_MAX_COLUMNS];
	double room = (double) service->devices[DEVICE_CPU].cache_limit / (bytes * CACHE_OVERHEAD);
	Residency residency = {0};
	double visible;
	Reason ignored;

	if (!program_is_cacheable(relation, program, columns, &ignored))
		return residency;
	residency.cached = visible = planned_visible_share(relation);
	for (int i = 0; i < program->code.ncolumns; i++)
		residency.cached = Min(residency.cached, service_cached_blocks(&key, &columns[i]) / pages);
	residency.loads = visible > residency.cached;
	residency.loadable = Max(Min(visible, room) - residency.cached, 0);
	return residency;
}
