/*
 * helper_worker.c
 *		A worker that loads ranges for another process's upload.
 */
#include "postgres.h"

#include "storage/dsm.h"

#include "upload/helpers.h"
#include "upload/loader.h"

typedef struct Helper
{
	Job *job;
	bool has_joined; /* it is counted as busy */
	bool is_overdue; /* its last visit ran out of time */
} Helper;

PGDLLEXPORT void gpuext_helper_main(Datum arg);

static void
help(Relation relation, const Program *program, void *arg)
{
	Helper *helper = arg;
	Job *job = helper->job;
	Loader loader =
		loader_open(relation, program,
					(LoadOptions){.policy = job->policy, .device = job->device, .in_background = true});
	bool ok = loader.is_open && !loader.upload->finished;

	if (ok && !helper->has_joined)
	{
		pg_atomic_fetch_add_u32(&job->helpers, 1);
		pg_atomic_fetch_add_u32(&job->busy, 1);
		helper->has_joined = true;
	}
	while (ok && load_next_range(job, loader.upload, &ok))
		continue;
	helper->is_overdue = ok && upload_is_overdue(loader.upload);
	loader_close(&loader);
}

static bool
has_ranges_left(Job *job)
{
	return pg_atomic_read_u32(&job->next) < job->count;
}

void
gpuext_helper_main(Datum arg)
{
	dsm_segment *segment = dsm_attach(DatumGetUInt32(arg));
	Helper helper = {.job = segment ? dsm_segment_address(segment) : NULL};
	Job *job = helper.job;

	if (!job || !has_ranges_left(job))
		return;
	loader_connect(job->database);
	do
		helper.is_overdue = false;
	while (loader_visit(job->table, job->columns, help, &helper) == VISIT_ENDED && helper.is_overdue &&
		   has_ranges_left(job));
	if (helper.has_joined)
	{
		pg_atomic_fetch_sub_u32(&job->busy, 1);
		SetLatch(job->leader);
	}
}
