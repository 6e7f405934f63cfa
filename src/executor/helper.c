/*
 * helper.c
 *		A worker that loads ranges for another process's feed.
 */
#include "postgres.h"

#include "storage/dsm.h"

#include "executor/feed_helpers.h"
#include "executor/loader.h"

PGDLLEXPORT void gpuext_helper_main(Datum arg);

static void
help(Relation relation, const Program *program, void *arg)
{
	Job *job = arg;
	Loader loader =
		loader_open(relation, program,
					(LoadOptions){.policy = job->policy, .device = job->device, .in_background = true});
	bool ok = loader.is_open && !loader.feed->finished;

	if (ok)
	{
		pg_atomic_fetch_add_u32(&job->helpers, 1);
		pg_atomic_fetch_add_u32(&job->busy, 1);

		/* The leader's snapshot is older, so this one holds nothing back. */
		loader.feed->deadline = DT_NOEND;
		while (load_next_range(job, loader.feed, &ok))
			continue;
		pg_atomic_fetch_sub_u32(&job->busy, 1);
		SetLatch(job->leader);
	}
	loader_close(&loader);
}

void
gpuext_helper_main(Datum arg)
{
	dsm_segment *segment = dsm_attach(DatumGetUInt32(arg));
	Job *job = segment ? dsm_segment_address(segment) : NULL;

	if (!job || pg_atomic_read_u32(&job->next) >= job->count)
		return;
	loader_connect(job->database);
	(void) loader_visit(job->table, job->columns, help, job);
}
