/*
 * plan_features.c
 *		The kinds of node that a finished plan has, which say what other plans are worth a try.
 */
#include "postgres.h"

#include "planner/analyze/join_distances.h"
#include "planner/analyze/plan_features.h"
#include "planner/analyze/stock_model.h"

/* As against reading all of it, for its order. */
static bool
searches_index(const Plan *plan)
{
	if (IsA(plan, IndexScan))
		return ((const IndexScan *) plan)->indexqual != NIL;
	return !IsA(plan, IndexOnlyScan) || ((const IndexOnlyScan *) plan)->indexqual != NIL;
}

static void note_all_features(const List *plans, PlanFeatures *features);

static void
note_features(const Plan *plan, PlanFeatures *features)
{
	if (plan == NULL)
		return;
	features->workers = Max(features->workers, planned_workers(plan));
	features->has_distance |= computes_distance(plan);
	features->has_join |= is_join(plan);
	features->may_stop_early |= window_stops_early(plan) && !IsA(plan->lefttree, Sort);
	switch (nodeTag(plan))
	{
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapHeapScan:
			features->has_index |= searches_index(plan);
			features->could_flatten = true;
			break;
		case T_Agg:
			features->could_flatten |= ((const Agg *) plan)->aggsplit != AGGSPLIT_SIMPLE;
			break;
		case T_NestLoop:
			features->has_loop = true;
			break;
		case T_MergeJoin:
		case T_IncrementalSort:
			features->could_flatten = true;
			break;
		default:
			note_all_features(other_children(plan), features);
			break;
	}
	note_features(plan->lefttree, features);
	note_features(plan->righttree, features);
}

static void
note_all_features(const List *plans, PlanFeatures *features)
{
	ListCell *cell;

	foreach(cell, plans)
		note_features(lfirst(cell), features);
}

PlanFeatures
features_of(const PlannedStmt *plan)
{
	PlanFeatures features = {0};

	note_all_features(plan->subplans, &features);
	features.has_subplan_index = features.has_index;
	note_features(plan->planTree, &features);
	return features;
}

/* A join on a distance can only be a loop. */
bool
keeps_loops(PlanFeatures features)
{
	return features.has_loop && features.has_distance;
}

bool
could_flatten(PlanFeatures features)
{
	return features.could_flatten || (features.has_loop && !keeps_loops(features));
}

/*
 * A cursor keeps a plan that has its first rows at once, unless that aggregates, or joins by a
 * distance and has the rest hours later.
 */
bool
suits_cursor(const PlannedStmt *plan, PlanFeatures features)
{
	const Plan *top = IsA(plan->planTree, Limit) ? plan->planTree->lefttree : plan->planTree;

	return !IsA(top, Sort) && !IsA(top, Agg) && !(features.has_distance && features.has_join);
}
