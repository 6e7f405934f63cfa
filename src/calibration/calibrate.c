/*
 * calibrate.c
 *		gpuext_calibrate() and gpuext_reset_calibration().
 *
 * The trials' tables are made in a schema of their own, in a subtransaction that is
 * rolled back.  They are unlogged, and nobody else can see or write them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/resowner.h"

#include "cache/visibility.h"
#include "calibration/calibration.h"
#include "client/channel.h"
#include "energy/rates_shared.h"
#include "expr/types.h"

#define MOST_POSTGRES_ROWS 1000000

/* No trial starts after this, which leaves time for the rest. */
#define TIMING_SECONDS 32

/* A table may take such a part of the cache, at so many bytes a row. */
#define CACHE_SHARE 4
#define CACHED_ROW_BYTES 120

static const int table_rows[] = {2500, 60000, 600000, 4000000};

static double
seconds_since(uint64 started)
{
	return (double) (now_ns() - started) * NANO;
}

static List *
time_trials(const Hello *service, const char *table, int rows, uint64 started)
{
	static const int runners[] = {DEVICE_CUDA, DEVICE_CPU, ON_POSTGRES};
	List *timed = NIL;
	ListCell *cell;

	for (const int *runner = runners; runner < runners + lengthof(runners); runner++)
	{
		if (*runner == ON_POSTGRES ? rows > MOST_POSTGRES_ROWS : !service->devices[*runner].available)
			continue;
		ereport(NOTICE, (errmsg("timing %s on %d rows (%.0f s so far)", runner_name(*runner), rows,
								seconds_since(started))));
		foreach(cell, make_trials(*runner, table, rows))
			if (seconds_since(started) < TIMING_SECONDS && time_trial(lfirst(cell)))
				timed = lappend(timed, lfirst(cell));
	}
	return timed;
}

static void
measure(const Hello *service, const char *distance, Calibration *calibration)
{
	char *name = psprintf("gpuext_calibration_%d", MyProcPid);
	uint64 room = service->devices[DEVICE_CPU].cache_limit / CACHE_SHARE;
	uint64 started = now_ns();
	List *trials = NIL;
	double error;
	Oid schema;

	SPI_connect();
	run_command(psprintf("CREATE SCHEMA %s", name));
	schema = get_namespace_oid(name, false);
	start_trials(schema, distance);
	make_trial_table(schema, TERMS_TABLE, TERMS_ROWS);
	for (const int *rows = table_rows; rows < table_rows + lengthof(table_rows); rows++)
	{
		if (rows > table_rows &&
			(*rows * (uint64) CACHED_ROW_BYTES > room || seconds_since(started) * 3 > TIMING_SECONDS * 2))
			break;
		name = psprintf("rows_%d", *rows);
		make_trial_table(schema, name, *rows);
		trials = list_concat(trials, time_trials(service, name, *rows, started));
	}
	if (trials == NIL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("could not calibrate: the machine is too busy")));

	ereport(NOTICE, (errmsg("fitting the rates to %d timings (%.0f s so far)", list_length(trials),
							seconds_since(started))));
	error = fit_rates(trials, calibration);
	ereport(NOTICE, (errmsg("measuring power (%.0f s so far)", seconds_since(started))));
	measure_power(trials, calibration);
	ereport(NOTICE, (errmsg("calibrated in %.0f s; the timings are predicted within %.0f%% on average",
							seconds_since(started), (error - 1) * 100)));
	SPI_finish();
}

/* A copy, which stays as it is if the service restarts. */
static Hello
require_service(void)
{
	Reason problem;
	const Hello *service;

	if (!superuser())
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be superuser to change gpuext's calibration")));
	service = encoding_is_supported(&problem) ? service_hello(LONGEST_WAIT_MS, &problem) : NULL;
	if (!service)
		raise_reason(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "could not calibrate", &problem);
	rates_refresh(service);
	return *service;
}

/* The service frees the tables' segments once it finds their files gone. */
static void
leave_trials(MemoryContext caller, ResourceOwner owner)
{
	unchanging_namespace = InvalidOid;
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	rates_restore();
}

PG_FUNCTION_INFO_V1(gpuext_calibrate);

Datum
gpuext_calibrate(PG_FUNCTION_ARGS)
{
	const char *distance = quote_qualified_identifier(
		get_namespace_name(get_func_namespace(fcinfo->flinfo->fn_oid)), "gpuext_edit_distance");
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	Calibration calibration = {0};
	Hello service;

	PreventCommandDuringRecovery("gpuext_calibrate()");
	PreventCommandIfReadOnly("gpuext_calibrate()");
	service = require_service();
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		measure(&service, distance, &calibration);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		leave_trials(caller, owner);
		ReThrowError(error);
	}
	PG_END_TRY();
	leave_trials(caller, owner);
	rates_publish(&service, &calibration);
	ResetPlanCache();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(gpuext_reset_calibration);

Datum
gpuext_reset_calibration(PG_FUNCTION_ARGS)
{
	Hello service = require_service();

	rates_publish(&service, &(Calibration){0});
	ResetPlanCache();
	PG_RETURN_VOID();
}
