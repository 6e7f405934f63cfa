/*
 * regret.h
 *		Bounds what a device plan can lose against the stock plan, when estimates were wrong.
 */
#ifndef GPUEXT_REGRET_H
#define GPUEXT_REGRET_H

#include "nodes/execnodes.h"

#include "client/channel.h"
#include "plan/spec.h"

/* The first execution of a device plan's top node. */
typedef struct Regret
{
	const DevicePlanSpec *spec;
	History history;	   /* its key is 0 if times are not compared */
	uint64 started_ns;	   /* of the clock, while that runs */
	double seconds;		   /* of the device plan, or else of the stock plan */
	double supplying;	   /* those of them that went to its inputs */
	double gave_way_after; /* or 0 */
	uint64 rows_made;	   /* see EngineHost */
	double spared_share;   /* of the rows read, which a stock plan may skip since a join has an empty side */
	double stock_patience; /* for the stock plan's first row, after which the device may run instead; or 0 */
	bool times_stock;
	bool is_timed;	/* its time can be compared */
	bool is_cold;	/* it loads what later runs will have */
	bool has_built; /* a hash table that later runs may have */
} Regret;

extern bool regret_is_due_to_compare(const DevicePlanSpec *spec, ParamListInfo params);
extern const char *regret_begin(Regret *regret, const DevicePlanSpec *spec, const EState *estate);
extern const char *regret_gives_up(void *arg, uint64 rows_made);
extern void regret_note_rows(Regret *regret, const PlanReport *report);
extern void regret_note_decline(Regret *regret, const char *cause);
extern void regret_end(Regret *regret);

static inline void
regret_start_clock(Regret *regret)
{
	regret->started_ns = now_ns();
}

/* Returns the seconds since it was started. */
static inline double
regret_stop_clock(Regret *regret)
{
	double seconds = (double) (now_ns() - regret->started_ns) * 1e-9;

	regret->seconds += seconds;
	return seconds;
}

#endif /* GPUEXT_REGRET_H */
