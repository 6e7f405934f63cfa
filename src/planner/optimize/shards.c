/*
 * shards.c
 *		Recognises a fuzzy join of tables on other servers that have gpuext.
 *
 * PostgreSQL takes a third of all pairs to match, so fetching them seems to cost more than fetching the
 * tables.  Or it searches a shard once for each row.  Either way the shards' devices do not see the join.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "nodes/pathnodes.h"
#include "utils/varlena.h"

#include "expr/functions.h"
#include "planner/analyze/join_distances.h"
#include "planner/optimize/shards.h"

#define FETCHING_COST 1e18

/* By postgres_fdw's list of the extensions whose functions a server has. */
static bool
server_has_gpuext(Oid server)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, GetForeignServer(server)->options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, "extensions") == 0 &&
			!SplitIdentifierString(pstrdup(defGetString(lfirst(cell))), ',', &names))
			return false;
	foreach(cell, names)
		if (strcmp(lfirst(cell), "gpuext") == 0)
			return true;
	return false;
}

/* "searched" is set on the inner side of a loop, where a distance may have gone to the shard. */
static bool
is_of_shards(const Plan *plan, bool searched, bool *by_distance)
{
	ListCell *cell;

	if (IsA(plan, ForeignScan))
	{
		*by_distance |=
			searched && find_distances(((const ForeignScan *) plan)->fdw_recheck_quals, false) != NIL;
		return server_has_gpuext(((const ForeignScan *) plan)->fs_server);
	}
	*by_distance |= joins_by_distance(plan);
	foreach(cell, all_children(plan))
		if (lfirst(cell) &&
			!is_of_shards(lfirst(cell), searched || (IsA(plan, NestLoop) && lfirst(cell) == plan->righttree),
						  by_distance))
			return false;
	return plan->lefttree || other_children(plan) != NIL;
}

bool
joins_shards_by_distance(const PlannedStmt *statement)
{
	bool by_distance = false;

	return is_of_shards(statement->planTree, false, &by_distance) && by_distance;
}

/* Makes a foreign table's own scans cost more than any join that its server could do. */
void
discourage_fetching(RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		((Path *) lfirst(cell))->startup_cost += FETCHING_COST;
		((Path *) lfirst(cell))->total_cost += FETCHING_COST;
	}
}
