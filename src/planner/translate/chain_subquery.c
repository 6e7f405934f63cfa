/*
 * chain_subquery.c
 *		Adds to a chain the nodes that only rename, filter or cut their child's rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "planner/translate/chain.h"

/* A link whose only child is in the chain.  The caller adds its steps. */
Link
link_of_kind(const Chain *chain, LinkKind kind)
{
	return (Link){.kind = kind,
				  .first_step = chain->spec.nsteps,
				  .main_step = NO_STEP,
				  .table = NO_INPUT,
				  .outer = NO_INPUT,
				  .inner = NO_INPUT};
}

/* EXPLAIN can name a junk column, or a field of a record, only under PostgreSQL's own scan node. */
bool
reads_named_columns(const Chain *chain, const Scan *scan)
{
	const RangeTblEntry *entry = rt_fetch(scan->scanrelid, chain->rewriting->stock->rtable);
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) list_make2(scan->plan.targetlist, scan->plan.qual), 0))
	{
		const Var *var = lfirst(cell);

		if (var->varattno <= 0 || var->varattno > list_length(entry->eref->colnames) ||
			var->vartype == RECORDOID)
			return false;
	}
	return !entry->security_barrier;
}

/* Gives a side the conditions and targets of a node above the rows that it has so far. */
void
apply_scan(Chain *chain, const Plan *plan, Link link, Side *side)
{
	Side child = *side;

	side->step = add_filter(chain, child.step, flatten(plan->qual, &child, NULL),
							Min(plan->plan_rows, chain->rows[child.step]));
	side->targets = flatten(target_exprs(plan), &child, NULL);
	side->plan = make_link(chain, plan, link, NIL, NIL);
	side->plan->lefttree = child.plan;
	if (!IsA(plan, Result))
		((CustomScan *) side->plan)->custom_relids =
			bms_make_singleton((int) ((const Scan *) plan)->scanrelid);
}

/* Takes a SubqueryScan, or a Result that projects. */
bool
chain_subquery(Chain *chain, const Choice *choice, Consumer consumer, Side *side)
{
	const Plan *plan = choice->stock;
	const Choice *child = IsA(plan, Result) ? choice->outer : linitial(choice->others);
	Link link = link_of_kind(chain, LINK_SUBQUERY);

	if (IsA(plan, Result) ? !child || ((const Result *) plan)->resconstantqual
						  : !reads_named_columns(chain, (const Scan *) plan))
		return false;

	/* A target may be copied, and two instances of a subplan would share its state. */
	if (!chain_node(chain, child, consumer, side) || contain_subplans((Node *) side->targets))
		return false;
	apply_scan(chain, plan, link, side);
	if (IsA(plan, Result))
		side->stock = copy_stock(plan, sizeof(Result), side->stock, NULL);
	else
	{
		SubqueryScan *stock = (SubqueryScan *) copy_stock(plan, sizeof(SubqueryScan), NULL, NULL);

		stock->subplan = side->stock;
		side->stock = &stock->scan.plan;
	}
	return true;
}

/* Takes a constant LIMIT of sorted rows.  PostgreSQL's choice among unsorted ones could not be made again. */
bool
chain_limit(Chain *chain, const Choice *choice, Side *side)
{
	const Limit *limit = (const Limit *) choice->stock;
	const Choice *child = choice->outer;
	OrderSource order = order_source(chain->rewriting->observation, child->stock, &child->demand);
	uint64 end = constant_limit(limit->limitCount, limit->limitOffset);
	uint64 count = constant_limit(limit->limitCount, NULL);
	StepSpec step = {.kind = ENGINE_OPERATOR_LIMIT, .limit = {end - count, count}};
	Link link = link_of_kind(chain, LINK_LIMIT);
	Plan *below;

	if (end == 0 || end > PG_INT32_MAX || limit->limitOption == LIMIT_OPTION_WITH_TIES ||
		!(IsA(child->stock, Sort) || order == ORDER_GROUPED) ||
		(chain->must_agree && order == ORDER_OF_PLAN) || !chain_node(chain, child, BY_PROJECTION, side))
		return false;
	if (IsA(child->stock, Sort))
		chain->spec.steps[side->step].sort.top = end;

	step.source = side->step;
	side->step = add_step(chain, step, Max(Min(chain->rows[step.source], (double) count), 1));
	side->stock = copy_stock(&limit->plan, sizeof(Limit), side->stock, NULL);
	below = side->plan;
	side->plan = make_link(chain, &limit->plan, link, NIL, NIL);
	side->plan->lefttree = below;
	return true;
}
