/*
 * model.h
 *		Predicts time and energy, and prices them in the planner's units.
 */
#ifndef GPUEXT_MODEL_H
#define GPUEXT_MODEL_H

#include "nodes/pathnodes.h"

#include "expr/program.h"

#define MICRO 1e-6
#define NANO 1e-9

#define PAGE_SECONDS (1.5 * MICRO)
#define PACK_SECONDS (15 * NANO)	  /* a value */
#define FUNCTION_SECONDS (200 * NANO) /* a call such as lower() */
#define ROW_SECONDS (60 * NANO)

/* A column that is loaded is expected to serve this many scans. */
#define EXPECTED_REUSE 4.0

/* Columns are wished for if a device would then be so many times cheaper than core without its workers. */
#define WISHED_GAIN 2.0

/* Core keeps work that it does faster than this, without the service being asked. */
#define WORTH_ASKING_SECONDS 0.001

/* Core prices an index scan's pages as disk seeks.  In memory it takes about this share of that. */
#define INDEX_COST_SHARE 0.1

/* Time, and the energy that the whole machine uses in it. */
typedef struct Prediction
{
	double seconds;
	double joules;
} Prediction;

/* Shares of a table, for some of its columns. */
typedef struct Residency
{
	double cached;
	double loadable; /* not cached, but the next execution will cache it */
	bool loads;		 /* it reads whole segments before their first row */
} Residency;

/* The work of a device scan. */
typedef struct ScanShape
{
	DeviceKind device;
	double rows;
	double pages;
	double row_bytes; /* of the columns that the device reads */
	int columns;
	int functions;		 /* calls in those columns */
	double cells;		 /* of the distance matrices of one row */
	bool narrows;		 /* few rows get past the distance kernel */
	bool ranks;			 /* it has a top-k */
	double rows_out;	 /* from the device */
	double core_seconds; /* for core to finish one of those */
	Residency residency;
} ScanShape;

typedef struct ScanPrediction
{
	Prediction run; /* the next execution */
	Cost startup_cost;
	Cost total_cost;	 /* with loading spread over the scans that will gain from it */
	double warm_seconds; /* once all is loaded */
} ScanPrediction;

extern double core_distance_seconds(double cells, bool bounded, int functions);
extern double cost_to_seconds(Cost cost);
extern Cost seconds_to_cost(double seconds);
extern double parallel_power_factor(const Hello *service, int workers);
extern double packing_seconds(double pages, double rows, int columns, int functions);
extern double lasting_heap_share(const Residency *residency);
extern Prediction predict_energy(const Hello *service, DeviceKind device, double seconds,
								 double device_seconds);
extern Cost price(const Hello *service, Prediction prediction);
extern ScanPrediction predict_scan(const Hello *service, const ScanShape *shape);
extern double device_watts(const Hello *service, DeviceKind device);
extern double least_cpu_share(const Hello *service);

/* residency.c */
extern void forget_visible_shares(void);
extern List *exchange_noted_wishes(List *wishes);
extern void make_noted_wishes(List *wishes, PlannedStmt *plan);
extern double settled_share(Relation relation);
extern void wish_for_program(Relation relation, const Program *program, double pages, DeviceKind device);
extern Residency find_residency(Relation relation, const Program *program, const Hello *service, double pages,
								double bytes);

#endif /* GPUEXT_MODEL_H */
