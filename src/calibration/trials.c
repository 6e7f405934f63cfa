/*
 * trials.c
 *		The queries that a calibration times, and how each is planned and run.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "cache/visibility.h"
#include "calibration/calibration.h"
#include "client/retry.h"
#include "planner/analyze/statement_estimate.h"

/* A trial is repeated so often, or for so long. */
#define MOST_RUNS 15
#define ENOUGH_SECONDS 0.1

#define POSTGRES_ONLY 1
#define DEVICES_ONLY 2

/* %1$s is the table, and %2$s the distance. */
typedef struct Pattern
{
	const char *text;
	TrialWay way;
	int only;
	int most_postgres_rows; /* 0 is no limit */
	int most_rows;
} Pattern;

#define SUM_BY_KIND "SELECT kind, count(*), sum(ref) FROM %1$s GROUP BY kind"
#define SELF_JOIN "SELECT a.kind, b.kind FROM %1$s a JOIN %1$s b ON a.ref = b.id"
#define SEARCH "SELECT id FROM %1$s WHERE %2$s(word, 'calibrated') <= 2"

static const Pattern patterns[] = {
	{"SELECT id FROM %1$s", AS_USUAL, POSTGRES_ONLY},
	{"SELECT id, ref FROM %1$s WHERE kind >= 50"},
	{"SELECT id FROM %1$s WHERE (kind + ref) / 3 - id %% 7 = -5"},
	{SUM_BY_KIND},
	{"SELECT sum(amount * amount), max(amount) FROM %1$s"},
	{"SELECT ref, count(*) FROM %1$s GROUP BY ref"},
	{"SELECT kind, count(DISTINCT ref) FROM %1$s GROUP BY kind"},
	{SELF_JOIN},
	{"SELECT count(*), sum(b.kind) FROM %1$s a JOIN %1$s b ON a.ref = b.id"},
	{"SELECT sum(a.ref + b.ref) FROM %1$s a JOIN " TERMS_TABLE " b ON a.kind = b.id"},
	{"SELECT count(*) FROM %1$s a JOIN " TERMS_TABLE " b ON b.id > a.kind", AS_USUAL, DEVICES_ONLY,
	 .most_rows = 100000},
	{"SELECT count(*) FROM %1$s a, " TERMS_TABLE " b WHERE a.ref + b.ref = 7", AS_USUAL, DEVICES_ONLY,
	 .most_rows = 100000},
	{"SELECT count(*) FROM %1$s WHERE word LIKE '%%ab%%c' OR word LIKE '%%b_d%%'"},
	{"SELECT id FROM %1$s ORDER BY ref"},
	{"SELECT max(low + high) FROM (SELECT sum(ref) OVER w AS low, sum(id) OVER w AS high FROM %1$s WINDOW w "
	 "AS (PARTITION BY kind ORDER BY ref)) sums",
	 AS_USUAL, DEVICES_ONLY},
	{"SELECT id FROM %1$s ORDER BY word, id"},
	{"SELECT id FROM %1$s ORDER BY word COLLATE \"default\" LIMIT 1000", .most_rows = 100000},
	{SEARCH},
	{"SELECT kind FROM %1$s WHERE %2$s(word, 'calibrated') <= 8 AND ref > 0", AS_USUAL, DEVICES_ONLY},
	{"SELECT id FROM %1$s ORDER BY %2$s(word, 'calibrated'), id LIMIT 10"},
	{"SELECT id FROM %1$s WHERE %2$s(word, 'ab') = 0", AS_USUAL, POSTGRES_ONLY},
	{"SELECT count(*) FROM %1$s a JOIN " TERMS_TABLE " b ON %2$s(a.word, b.word) <= 2", AS_USUAL, 0, 10000},
	{"SELECT b.id, min(%2$s(a.word, b.word)) FROM %1$s a, " TERMS_TABLE " b GROUP BY b.id", AT_FULL_POWER, 0,
	 10000},
	{SUM_BY_KIND, IN_PARALLEL, POSTGRES_ONLY},
	{"SELECT id FROM %1$s WHERE kind >= 50", IN_PARALLEL, POSTGRES_ONLY},
	{SUM_BY_KIND, UNCACHED, DEVICES_ONLY},
	{"SELECT count(*) FROM %1$s a JOIN %1$s b ON a.ref = b.id", UNCACHED, DEVICES_ONLY},
	{SEARCH, UNCACHED, DEVICES_ONLY},
	{SELF_JOIN, AS_PRODUCT, DEVICES_ONLY},
};

static Oid trial_schema;
static const char *distance_name;

/* Until the subtransaction ends. */
static void
set_option(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, ERROR, false);
}

/* Whatever the session has set, trials get the plans that they are meant to have. */
void
start_trials(Oid schema, const char *distance)
{
	static const char *const options[][2] = {{"jit", "off"},
											 {"enable_mergejoin", "off"},
											 {"enable_hashjoin", "on"},
											 {"enable_hashagg", "on"},
											 {"enable_nestloop", "on"},
											 {"enable_seqscan", "on"},
											 {"enable_sort", "on"},
											 {"parallel_setup_cost", "0"},
											 {"parallel_tuple_cost", "0"},
											 {"min_parallel_table_scan_size", "0"},
											 {"gpuext.compile", "auto"},
											 {"gpuext.objective", "time"},
											 {"default_statistics_target", "10"}};

	trial_schema = schema;
	distance_name = distance;
	for (size_t i = 0; i < lengthof(options); i++)
		set_option(options[i][0], options[i][1]);
}

List *
make_trials(int runner, const char *table, int rows)
{
	int level = NewGUCNestLevel();
	List *trials = NIL;

	(void) set_config_option("search_path", psprintf("%s, pg_temp", get_namespace_name(trial_schema)),
							 PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, ERROR, false);
	for (const Pattern *pattern = patterns; pattern < patterns + lengthof(patterns); pattern++)
	{
		Trial *trial;

		if (pattern->only == (runner == ON_POSTGRES ? DEVICES_ONLY : POSTGRES_ONLY) ||
			(runner == ON_POSTGRES && pattern->most_postgres_rows > 0 &&
			 rows > pattern->most_postgres_rows) ||
			(pattern->most_rows > 0 && rows > pattern->most_rows) ||
			(pattern->way == IN_PARALLEL && max_parallel_workers < 2))
			continue;
		trial = palloc(sizeof(Trial));
		*trial = (Trial){runner, pattern->way, psprintf(pattern->text, table, distance_name)};
		trial->query = linitial(pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(trial->text)),
																   trial->text, NULL, 0, NULL));
		trials = lappend(trials, trial);
	}
	AtEOXact_GUC(true, level);
	return trials;
}

const char *
runner_name(int runner)
{
	return runner == ON_POSTGRES ? "PostgreSQL" : device_name(runner);
}

static PlannedStmt *
plan_trial(const Trial *trial)
{
	set_option("gpuext.mode", trial->runner == ON_POSTGRES ? "off" : "always");
	set_option("gpuext.device", trial->runner == DEVICE_CUDA ? "cuda" : "cpu");
	set_option("gpuext.join_algorithm", trial->way == AS_PRODUCT ? "sparse" : "auto");
	set_option("max_parallel_workers_per_gather", trial->way == IN_PARALLEL ? "2" : "0");
	unchanging_namespace = trial->way == UNCACHED ? InvalidOid : trial_schema;
	return pg_plan_query(copyObject(trial->query), trial->text, CURSOR_OPT_PARALLEL_OK, NULL);
}

static MemoryContext
enter_scratch(void)
{
	CHECK_FOR_INTERRUPTS();
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "gpuext trial", ALLOCSET_DEFAULT_SIZES));
}

/* Returns the seconds that it took, without planning. */
double
run_trial(const Trial *trial)
{
	MemoryContext caller = enter_scratch();
	PlannedStmt *plan = plan_trial(trial);
	uint64 started = now_ns();
	QueryDesc *query = CreateQueryDesc(plan, trial->text, GetActiveSnapshot(), InvalidSnapshot, None_Receiver,
									   NULL, NULL, 0);
	double seconds;

	ExecutorStart(query, 0);
	run_executor_to_end(query);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	seconds = (double) (now_ns() - started) * NANO;
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	return seconds;
}

static int
compare_doubles(const void *a, const void *b)
{
	return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

/* The median, once the cache is warm.  False if a device failed. */
bool
time_trial(Trial *trial)
{
	uint64 failures = failures_reported;
	double times[MOST_RUNS];
	double total = 0;
	int runs = 0;

	if (trial->runner != ON_POSTGRES)
		run_trial(trial);
	for (; runs < MOST_RUNS && total < ENOUGH_SECONDS; runs++)
		total += times[runs] = run_trial(trial);
	qsort(times, runs, sizeof(double), compare_doubles);
	trial->seconds = times[(runs - 1) / 2];
	return failures == failures_reported;
}

Prediction
predict_trial(const Trial *trial)
{
	MemoryContext caller = enter_scratch();
	Prediction prediction = predict_statement(plan_trial(trial));

	MemoryContextDelete(MemoryContextSwitchTo(caller));
	return prediction;
}
