/*
 * rates.h
 *		The figures that the model rests on: defaults, or this machine's own.
 */
#ifndef GPUEXT_RATES_H
#define GPUEXT_RATES_H

#include "common.h"

#define MICRO 1e-6
#define NANO 1e-9

/* Seconds that a backend takes. */
typedef struct PostgresRates
{
	double page;
	double tuple;	  /* that a node passes on */
	double operation; /* on numbers */
	double function;  /* that makes a string or a numeric */
	double distance;  /* a call of levenshtein() */
	double cell;	  /* of its matrix */
	double bitwise;	  /* a call of <~> on words, which needs no matrix */
	double build;	  /* a row of a hash table */
	double probe;
	double miss;  /* more for either, if the table is far larger than the processor's caches */
	double group; /* a key of a row */
	double compare;
	double collate;
	double launch; /* of parallel workers */
	double gather; /* a row of theirs */

	/* Working with a device. */
	double check;	/* a cached block that is not all-visible */
	double pack;	/* a value that needs no conversion */
	double convert; /* a string or a numeric */
	double record;	/* a row of the result */
	double fetch;	/* a row by its id, from a page that is in memory */
} PostgresRates;

/* Seconds that a GPU takes, or one thread of the cpu device. */
typedef struct DeviceRates
{
	double byte;   /* that is copied to it */
	double layout; /* more for a byte of text */

	/* A fuzzy scan. */
	double scan;	 /* the round trip and launches */
	double rank;	 /* more of those, for a top-k */
	double cell;	 /* in the distance kernel */
	double evaluate; /* a row that gets past it */

	/* A device plan. */
	double start; /* the round trips */
	double step;  /* a step's launches and waits */
	double node;  /* of a program, for a row */
	double build; /* a row */
	double probe;
	double product;	 /* starting a sparse one */
	double multiply; /* a row or a pair of it */
	double sort;	 /* a key of a row */
	double string;	 /* more, if that is a string */
	double gather;	 /* a field */
	double reduce;	 /* an aggregate of a sorted row */
	double fold;	 /* a node of a program, or a key or an aggregate, that is fused with a hashed grouping */
	double scatter;	 /* more for such a row, if the groups are many */
	double rounds;	 /* the launches of a fuzzy join */
	double measure;	 /* a distance in a program */
	double search;	 /* a pair that a fuzzy join passes over */
	double bisect;	 /* a step of the search for a range */
	double frame;	 /* a window function, for a row */
	double pair;	 /* that a range join or a cross join makes */
	double match;	 /* a byte that LIKE looks at */
} DeviceRates;

typedef struct PowerRates
{
	double idle; /* watts of the machine without its GPU */
	double core; /* more for each that is busy */
	double gpu_asleep;
	double gpu_idle;
	double gpu_busy; /* above that */
} PowerRates;

typedef struct Rates
{
	PostgresRates postgres;
	DeviceRates devices[DEVICE_COUNT];
	double wake; /* seconds, for the GPU */
	PowerRates watts;
} Rates;

/* Rates are also numbered, in the order that they have above. */
#define RATE_COUNT ((int) (sizeof(Rates) / sizeof(double)))
#define RATE_NUMBER(field) ((int) (offsetof(Rates, field) / sizeof(double)))

typedef struct Calibration
{
	double values[RATE_COUNT]; /* 0 where nothing was measured */
} Calibration;

/* As of the last rates_refresh(). */
extern Rates rates;

extern void rates_use(const Calibration *calibration);
extern void rates_follow_settings(void);

extern const char *rate_name(int number);
extern double rate_default(int number);
extern double rate_value(int number);
extern const char *rate_source(int number);

#endif /* GPUEXT_RATES_H */
