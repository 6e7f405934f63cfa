/*
 * choice.h
 *		The parts of a plan that is being rewritten, and the best that has been found for each.
 */
#ifndef GPUEXT_CHOICE_H
#define GPUEXT_CHOICE_H

#include "plan/history.h"
#include "planner/cost/model.h"
#include "planner/logical/normalize.h"
#include "planner/safety/observers.h"

/* Sums over the device plans in a plan, without the nodes that are their inputs. */
typedef struct Offloads
{
	int gpu_nodes;
	int lateral_joins;
	Cost cost; /* for the demanded fraction */
	Prediction run;
	int hazards;		 /* see executor/guard.h */
	Bitmapset *spared;	 /* the ids of the subplans that they run themselves, and PostgreSQL need not */
	Bitmapset *unnested; /* and of those that have become their joins */
	Cost caution;		 /* the margins by which they had to beat an index */
	Bitmapset *tables;	 /* the range table indexes that they scan */
} Offloads;

typedef struct Rewriting Rewriting;

/* A subtree of the serial plan, or of a normal plan.  Only the first kind is ever settled. */
typedef struct Choice
{
	Rewriting *rewriting;
	Plan *stock;
	Demand demand;
	struct Choice **children; /* as in all_children(), once they have been asked for */

	const struct Choice *scope; /* what a normal plan restates; NULL in the serial plan */
	Plan *original;				/* the node as PostgreSQL has made it */
	const Plan *gather;			/* the one above that, or NULL */

	Plan *fallback; /* the subtree without a device, once it has been priced */
	Cost fallback_cost;
	HistoryKeys history;

	bool is_settling;
	bool is_settled;
	Plan *best;
	Cost hidden; /* that the best plan's stock nodes cost beyond PostgreSQL's estimate */
	Cost saving; /* on that estimate, for the demanded fraction */
	Offloads offloads;
	List *decisions;
} Choice;

/* One plan that is being rewritten. */
struct Rewriting
{
	const PlannedStmt *original;
	PlannedStmt *stock;	  /* its serial plan */
	const Hello *service; /* NULL if it is not running */
	const Observation *observation;
	HistoryKeys keys; /* of the statement */
	bool always;
	bool is_volatile; /* so no node may be run twice */
	bool can_restart; /* see StockPlan */
	bool hides_rows;
	bool has_distance;
	bool explaining;
	double budget;		 /* the seconds that planning may still take */
	Choice **subqueries; /* by plan id, once a device plan has wanted one */
	const Demand *subplan_demands;
};

/* choice.c */
extern Choice *top_choice(Rewriting *rewriting, int subplan, Demand demand);
extern Choice *subplan_choice(Rewriting *rewriting, int id);
extern Choice *child_choice(const Choice *choice, int index);
extern List *other_choices(const Choice *choice);
extern const char *why_kept(const Choice *choice);
extern const Choice *normal_choice(const Choice *choice, bool may_reorder, Changes *changes);
extern const Choice *unobserved_choice(const Choice *choice);
extern Choice *origin_choice(const Choice *choice);
extern void price_choice(Choice *choice);
extern Cost choice_cost(const Choice *choice);
extern void add_offloads(Offloads *sum, const Offloads *more);

static inline Choice *
outer_choice(const Choice *choice)
{
	return child_choice(choice, 0);
}

static inline Choice *
inner_choice(const Choice *choice)
{
	return child_choice(choice, 1);
}

#endif /* GPUEXT_CHOICE_H */
