/*
 * model.h
 *		Predicts time and energy, and prices them in the planner's units.
 */
#ifndef GPUEXT_MODEL_H
#define GPUEXT_MODEL_H

#include "nodes/pathnodes.h"

#include "energy/rates.h"
#include "plan/node_estimate.h"
#include "expr/program.h"

/* A column that is loaded is expected to serve this many scans. */
#define EXPECTED_REUSE 4.0

/* Columns are prewarmed if a device would then be so many times cheaper than one backend. */
#define PREWARM_GAIN 2.0

/* PostgreSQL prices an index scan's pages as disk seeks.  In memory it takes about this share of that. */
#define INDEX_COST_SHARE 0.1

/* Shares of a table, for some of its columns. */
typedef struct Residency
{
	double cached;
	double copied[DEVICE_COUNT]; /* cached, and ready on the device */
	double mapped_bytes;		 /* that a GPU reads from host memory, as they are packed */
	double loadable;			 /* not cached, but the next execution will cache it */
	double visible;				 /* all-visible */
	double reuse;				 /* the executions that are expected to gain from loading it */
	double discount;			 /* an execution is charged one process's loading over this */
	double helped;				 /* the share of that loading's time which helpers save */
	bool loads;					 /* it reads whole segments before their first row */
	Reason obstacle;			 /* to caching all of it */
} Residency;

/* What a table's columns take to get to a device, in seconds. */
typedef struct TransferCost
{
	double reading; /* from the heap, in each execution */
	double loading; /* from the heap, once */
	double checking;
	double streaming; /* to the device, in each execution */
	double copying;	  /* of all that is cached */
	double uncopied;  /* the part of that which is still to do */
} TransferCost;

/* The predicted cost of some work on one device. */
typedef struct DeviceCost
{
	DeviceKind device;
	Prediction first; /* until the first row */
	Prediction all;	  /* with each execution's share of the setup */
	double setup;	  /* seconds that only the next execution takes */
	double charged;	  /* that share of them */
	double helped;	  /* those that helpers save, if they can start */
	double doubt;	  /* further seconds, if its look-ups find as many rows as a key has on average */

	/* Parts of it, for saying why it loses. */
	TransferCost transfer;
	double making;	   /* rows */
	double rechecking; /* conditions that are left to PostgreSQL */
	const Program *rechecked;
	double forgone;	 /* seconds, by not having a GPU at work */
	Residency worst; /* of its tables, the one that is read for longest */
} DeviceCost;

typedef DeviceCost (*CostFunction)(void *arg, DeviceKind device);

/* The work of a fuzzy scan. */
typedef struct ScanWork
{
	const Hello *service;
	const Program *program;
	double rows;
	double pages;
	double text_bytes;		 /* of a row, in the columns that the device reads */
	double cells;			 /* of the distance matrices of one row */
	bool narrows;			 /* few rows get past the distance kernel */
	double rows_out;		 /* from the device */
	double postgres_seconds; /* for PostgreSQL to finish one of those */
	Residency residency;
} ScanWork;

/* model.c */
extern double cost_to_seconds(Cost cost);
extern Cost seconds_to_cost(double seconds);
extern double least_scan_seconds(void);
extern double least_plan_seconds(void);
extern double device_watts(const Hello *service, DeviceKind device);
extern double least_cpu_share(const Hello *service);
extern Prediction predict_energy(const Hello *service, double seconds, double more_joules);
extern double parallel_divisor(int workers);
extern Prediction predict_workers(const Hello *service, int workers, double seconds);
extern Prediction add_predictions(Prediction a, Prediction b, double times_b);
extern Cost price(const Hello *service, Prediction prediction);
extern Cost price_at(const Hello *service, const DeviceCost *device_cost, double fraction);
extern DeviceCost place_work(const Hello *service, CostFunction cost_function, void *arg, double fraction,
							 bool explaining, NodeEstimate *estimate);

/* device_model.c */

/* How a device takes on work of some size. */
typedef struct Throughput
{
	const DeviceRates *rates;
	double speedup; /* over those */
	double watts;
} Throughput;

extern Throughput throughput_of(const Hello *service, DeviceKind device, double size);
extern DeviceKind likely_device(const Hello *service);
extern bool hash_table_fits(double tuples);
extern bool suits_lookup(double tuples, double rows, double probes, double matches);
extern double probe_seconds(const DeviceRates *device, double entries);
extern double score_cells(const Program *program, double text_bytes);
extern double row_bytes(const Program *program, double text_bytes);
extern double lasting_heap_share(const Residency *residency);
extern double packing_seconds(const Program *program, int column);
extern TransferCost predict_transfer(DeviceKind device, const Program *program, double pages, double rows,
									 double text_bytes, const Residency *residency);
extern double overlapped_seconds(double packing, double on_device, double first_share);
extern bool is_worth_warming(const DeviceCost *device_cost);
extern DeviceCost cost_fuzzy_scan(void *work, DeviceKind device);

/* why_not.c */
#define FORCING_HINT "gpuext.mode = always offloads it anyway."
extern Reason explain_loss(const Hello *service, const DeviceCost *device_cost, Cost excess,
						   const char *otherwise);

/* residency.c */
extern void forget_visible_shares(void);
extern List *exchange_prewarm_requests(List *requests);
extern void attach_prewarm_requests(List *requests, PlannedStmt *plan);
extern double settled_share(Relation relation);
extern void request_prewarm(Relation relation, const Program *program, double pages, DeviceKind device);
extern Residency find_residency(Relation relation, const Program *program, const Hello *service, double pages,
								double bytes);

#endif /* GPUEXT_MODEL_H */
