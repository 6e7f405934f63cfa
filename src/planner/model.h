/*
 * model.h
 *		Predicts time and energy, and prices them in the planner's units.
 */
#ifndef GPUEXT_MODEL_H
#define GPUEXT_MODEL_H

#include "nodes/pathnodes.h"

#include "gpuext.h"

/* Time, and the energy that the whole machine uses in it. */
typedef struct Prediction
{
	double seconds;
	double joules;
} Prediction;

/* The work of a device scan. */
typedef struct ScanShape
{
	DeviceKind device;
	double rows;
	double pages;
	double row_bytes; /* of the columns that the device reads */
	int columns;
	int functions;		   /* calls in those columns */
	double cells;		   /* of the distance matrices of one row */
	bool narrows;		   /* few rows get past the distance kernel */
	bool ranks;			   /* it has a top-k */
	double rows_out;	   /* from the device */
	double core_seconds;   /* for core to finish one of those */
	double cached_share;   /* of the table */
	bool loads;			   /* it reads whole segments before their first row */
	double loadable_share; /* not cached, but this scan will cache it */
} ScanShape;

typedef struct ScanPrediction
{
	Prediction run; /* the next execution */
	Cost startup_cost;
	Cost total_cost; /* with loading spread over the scans that will gain from it */
} ScanPrediction;

extern double core_distance_seconds(double cells, bool bounded, int functions);
extern double cost_to_seconds(Cost cost);
extern Cost seconds_to_cost(double seconds);
extern double parallel_power_factor(const Hello *service, int workers);
extern ScanPrediction predict_scan(const Hello *service, const ScanShape *shape);
extern double device_watts(const Hello *service, DeviceKind device);

#endif /* GPUEXT_MODEL_H */
