/*
 * statement_estimate.c
 *		Keeps the predictions for a whole statement in its first Gpu node.
 */
#include "postgres.h"

#include "client/channel.h"
#include "plan/scan_spec.h"
#include "plan/spec.h"
#include "planner/analyze/stock_model.h"
#include "planner/analyze/statement_estimate.h"

static StatementEstimate *
first_statement_estimate(List *plans)
{
	StatementEstimate *found = NULL;
	ListCell *cell;

	foreach(cell, plans)
	{
		const Plan *plan = lfirst(cell);

		if (!plan || found)
			continue;
		if (is_fuzzy_scan(plan) || is_device_plan_top(plan))
			return &node_estimate_of((const CustomScan *) plan)->statement;
		found = first_statement_estimate(all_children(plan));
	}
	return found;
}

static StatementEstimate *
statement_estimate_of(const PlannedStmt *plan)
{
	return first_statement_estimate(lcons(plan->planTree, list_copy(plan->subplans)));
}

void
note_statement_estimate(const PlannedStmt *plan, StatementEstimate statement)
{
	StatementEstimate *place = statement_estimate_of(plan);

	if (place)
		*place = statement;
}

static StatementEstimate
score_as_it_is(const PlannedStmt *plan, int options)
{
	return score_plan(service_hello(NO_WAIT, &(Reason){0}), plan, statement_demand(plan, options)).statement;
}

/* For a plan whose only device nodes are fuzzy scans. */
void
note_scans_estimate(const PlannedStmt *plan, int options)
{
	note_statement_estimate(plan, score_as_it_is(plan, options));
}

/* Predicts any statement that the planner has returned. */
Prediction
predict_statement(const PlannedStmt *plan)
{
	const StatementEstimate *statement = statement_estimate_of(plan);

	return statement ? statement->chosen : score_as_it_is(plan, 0).chosen;
}
