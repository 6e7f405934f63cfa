/*
 * plan_model.h
 *		The work that a device plan is predicted to take on one device, as its operators add it up.
 */
#ifndef GPUEXT_PLAN_MODEL_H
#define GPUEXT_PLAN_MODEL_H

#include "planner/translate/builder.h"

/* In the backend's rows of a result: a field of one, and putting a row aside. */
#define FIELD_SHARE 0.5
#define SPOOL_FACTOR 10

/*
 * Beside an edit distance: testing two sets of trigrams, counting those of a match, evaluating a score, and
 * listing a row's prefix.  A best match is taken to reach some score.
 */
#define SIGNATURE_FACTOR 2
#define FOUND_PAIR_FACTOR 200
#define SCORE_SURPLUS 3
#define LISTING_FACTOR 16
#define PREFIX_EXPONENT 3.5
#define NEAREST_SCORE 0.4

/* The launches that a range and an unnesting take, in steps. */
#define RANGE_STEPS 3
#define UNNEST_STEPS 4

/* Bytes of working memory. */
#define POSITION_BYTES 4.0
#define HASHED_ROW_BYTES 24.0
#define SORTED_ROW_BYTES 48.0
#define KEY_BYTES 8.0

typedef struct Work
{
	double backend;
	double device;
	Cost inputs; /* of the nodes that PostgreSQL executes */
} Work;

typedef struct Model
{
	const PlanBuilder *builder;
	const Compiled *compiled;
	const Hello *service;
	const Residency *residency; /* by input */
	const DeviceRates *rates;
	double speedup;
	bool is_fused; /* the operators at hand run within a grouping's kernel */

	Work before;	/* the first row */
	Work spread;	/* over the rows */
	double waiting; /* for launches, before the first row */
	DeviceCost device_cost;
	double streaming_joules; /* of parallel workers */
	double worst_seconds;
	double build_seconds;
	double bytes;
	double split_bytes; /* those of them that splitting the work spares */
	Bitmapset *sparse_joins;
	Bitmapset *stored; /* the projections whose work has been added */
} Model;

/* plan_cost.c */
extern void add_setup(Model *model, double seconds, double reuse, Work *work);
extern void add_unfused_work(Model *model, int index);
extern void add_input_work(Model *model, int input, Work *work);
extern bool is_likely_wide(const PlanBuilder *builder, const Program *program);
extern double program_seconds(const Model *model, const Program *program);
extern void add_condition_work(Model *model, int index, double rows, Work *work);
extern void add_operator_work(Model *model, int index, Work *work);

/* join_cost.c */
extern void add_join_work(Model *model, int index, Work *work);

/* breaker_cost.c */
extern void add_sort_work(Model *model, int index, double rows);
extern void add_window_work(Model *model, int index, double rows);
extern void add_group_work(Model *model, int index, double rows);
extern void add_project_work(Model *model, int index, double rows);
extern void add_unnest_work(Model *model, int index);
extern double add_source_work(Model *model, int index);

#endif /* GPUEXT_PLAN_MODEL_H */
