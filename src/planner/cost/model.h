/*
 * model.h
 *		Predicts time and energy, and prices them in the planner's units.
 */
#ifndef GPUEXT_MODEL_H
#define GPUEXT_MODEL_H

#include "nodes/pathnodes.h"

#include "energy/rates.h"
#include "executor/outlook.h"
#include "expr/program.h"

/* A column that is loaded is expected to serve this many scans. */
#define EXPECTED_REUSE 4.0

/* Columns are prewarmed if a device would then be so many times cheaper than one backend. */
#define WISHED_GAIN 2.0

/* PostgreSQL prices an index scan's pages as disk seeks.  In memory it takes about this share of that. */
#define INDEX_COST_SHARE 0.1

/* Shares of a table, for some of its columns. */
typedef struct Residency
{
	double cached;
	double copied[DEVICE_COUNT]; /* cached, and ready on the device */
	double loadable;			 /* not cached, but the next execution will cache it */
	double visible;				 /* all-visible */
	bool loads;					 /* it reads whole segments before their first row */
	Reason obstacle;			 /* to caching all of it */
} Residency;

/* What a table's columns take to get to a device, in seconds. */
typedef struct Intake
{
	double reading; /* from the heap, in each execution */
	double loading; /* from the heap, once */
	double checking;
	double streaming; /* to the device, in each execution */
	double copying;	  /* of all that is cached */
	double uncopied;  /* the part of that which is still to do */
} Intake;

/* The predicted cost of some work on one device. */
typedef struct Forecast
{
	DeviceKind device;
	Prediction first; /* until the first row */
	Prediction all;	  /* with each execution's share of the setup */
	double setup;	  /* seconds that only the next execution takes */
	double charged;	  /* that share of them */

	/* Parts of it, for saying why it loses. */
	Intake intake;
	double making;	/* rows */
	double judging; /* conditions that are left to PostgreSQL */
	const Program *judged;
	double forgone;	 /* seconds, by not having a GPU at work */
	Residency worst; /* of its tables, the one that is read for longest */
} Forecast;

typedef Forecast (*Forecaster)(void *arg, DeviceKind device);

/* The work of a fuzzy scan. */
typedef struct ScanShape
{
	const Hello *service;
	const Program *program;
	double rows;
	double pages;
	double text_bytes;	 /* of a row, in the columns that the device reads */
	double cells;		 /* of the distance matrices of one row */
	bool narrows;		 /* few rows get past the distance kernel */
	double rows_out;	 /* from the device */
	double core_seconds; /* for PostgreSQL to finish one of those */
	Residency residency;
} ScanShape;

/* model.c */
extern double cost_to_seconds(Cost cost);
extern Cost seconds_to_cost(double seconds);
extern double least_scan_seconds(void);
extern double least_pipeline_seconds(void);
extern double device_watts(const Hello *service, DeviceKind device);
extern double least_cpu_share(const Hello *service);
extern Prediction predict_energy(const Hello *service, double seconds, double more_joules);
extern double parallel_divisor(int workers);
extern Prediction predict_workers(const Hello *service, int workers, double seconds);
extern Prediction add_predictions(Prediction a, Prediction b, double times_b);
extern Cost price(const Hello *service, Prediction prediction);
extern Cost price_at(const Hello *service, const Forecast *forecast, double fraction);
extern Forecast place_work(const Hello *service, Forecaster forecaster, void *arg, double fraction,
						   bool explaining, Outlook *outlook);

/* device_model.c */

/* How a device takes on work of some size. */
typedef struct Pace
{
	const DeviceRates *rates;
	double speedup; /* over those */
	double watts;
} Pace;

extern Pace pace_of(const Hello *service, DeviceKind device, double size);
extern double row_bytes(const Program *program, double text_bytes);
extern double lasting_heap_share(const Residency *residency);
extern double packing_seconds(const Program *program, int column);
extern Intake predict_intake(DeviceKind device, const Program *program, double pages, double rows,
							 double text_bytes, const Residency *residency);
extern double overlapped_seconds(double packing, double on_device, double first_share);
extern bool is_worth_warming(const Forecast *forecast);
extern Forecast forecast_scan(void *shape, DeviceKind device);

/* why_not.c */
#define FORCING_HINT "gpuext.mode = always offloads it anyway."
extern Reason explain_loss(const Hello *service, const Forecast *forecast, Cost excess,
						   const char *otherwise);

/* residency.c */
extern void forget_visible_shares(void);
extern List *exchange_noted_wishes(List *requests);
extern void make_noted_wishes(List *requests, PlannedStmt *plan);
extern double settled_share(Relation relation);
extern void wish_for_program(Relation relation, const Program *program, double pages, DeviceKind device);
extern Residency find_residency(Relation relation, const Program *program, const Hello *service, double pages,
								double bytes);

#endif /* GPUEXT_MODEL_H */
