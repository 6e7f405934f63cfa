/*
 * chain_stored.c
 *		Adds to a chain the inputs that the device stores: a UNION ALL, a CTE, and an initplan's value.
 *
 * Each branch or subplan ends in a projection, whose table stays on the device.  A CTE's serves all of
 * its scans in the chain.
 *
 * A subplan stays in the statement too.  PostgreSQL runs it if anything else needs it, such as a row that
 * the device cannot decide, so the two must be sure to agree.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "pipeline/guard.h"
#include "planner/translate/chain.h"
#include "planner/translate/rewrite.h"

/* Each branch of a union takes at least two inputs, and the nodes above need some too. */
#define MOST_BRANCHES (ENGINE_MAX_INPUTS * 2 / 5)

/* A node's columns that are not junk, as its parent refers to them.  A table must have one. */
static List *
output_columns(const Plan *plan, bool with_junk)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, plan->targetlist)
		if (with_junk || !lfirst_node(TargetEntry, cell)->resjunk)
			columns = lappend(columns, makeVarFromTargetEntry(OUTER_VAR, lfirst(cell)));
	return columns;
}

static List *
or_constant(List *exprs)
{
	return exprs != NIL ? exprs : list_make1(makeBoolConst(true, false));
}

/* Adds a subtree, and a projection of these columns of it as the side's last step. */
static bool
project_subtree(Chain *chain, const Choice *choice, List *columns, Side *side)
{
	if (!can_store(columns) || !chain_side(chain, choice, columns, BY_PROJECTION, side))
		return false;
	add_projection(chain, side, or_constant(side->keys), or_constant(columns));
	return true;
}

static int
new_stored_input(Chain *chain, List *projections, List *columns)
{
	InputFacts facts = {0};
	int input;
	ListCell *cell;

	foreach(cell, projections)
		facts.rows += chain->rows[lfirst_int(cell)];
	input = new_input(chain, INPUT_STORED, facts);
	chain->spec.inputs[input].projections = projections;
	chain->spec.inputs[input].columns = columns_like(or_constant(columns), input);
	return input;
}

static void
scan_stored(Chain *chain, List *projections, List *columns, Side *side)
{
	int input = new_stored_input(chain, projections, columns);

	side->step = add_scan(chain, input);
	side->inputs = bms_make_singleton(input);
	side->targets = columns_like(columns, input);
}

/* Takes an Append of any nodes.  Those that a device cannot run are inputs. */
bool
chain_union(Chain *chain, const Choice *choice, Side *side)
{
	const Append *append = (const Append *) choice->stock;
	List *columns = output_columns(&append->plan, true);
	Link link = link_of_kind(chain, LINK_APPEND);
	List *projections = NIL;
	List *plans = NIL;
	List *stocks = NIL;
	bool has_link = false;
	ListCell *cell;

	if (append_prunes(append) || append->nasyncplans > 0 || list_length(choice->others) > MOST_BRANCHES)
		return false;
	foreach(cell, choice->others)
	{
		Side branch;

		if (!project_subtree(chain, lfirst(cell), columns, &branch))
			return false;
		has_link |= branch.input == NO_INPUT;
		projections = lappend_int(projections, branch.step);
		plans = lappend(plans, branch.plan);
		stocks = lappend(stocks, branch.stock);
		link.others = lappend_int(link.others, branch.input);
	}
	if (!has_link)
		return false;

	/* The node's targets refer to its outer child. */
	scan_stored(chain, projections, columns, side);
	link.outer = linitial_int(link.others);
	link.others = list_delete_first(link.others);
	side->plan = make_link(chain, &append->plan, link, NIL, NIL);
	side->plan->lefttree = linitial(plans);
	((CustomScan *) side->plan)->custom_plans = list_delete_first(plans);
	((CustomScan *) side->plan)->custom_relids = append->apprelids;
	side->stock = copy_stock(&append->plan, sizeof(Append), NULL, NULL);
	((Append *) side->stock)->appendplans = stocks;
	return true;
}

static Plan *
subplan_of(const Chain *chain, int id)
{
	return list_nth(chain->rewriting->stock->subplans, id - 1);
}

/* Adds all of a subplan, or fails.  A node of PostgreSQL's would be started, and run, a second time. */
static bool
project_subplan(Chain *chain, int id, Side *side)
{
	const Choice *choice = subplan_choice(chain->rewriting, id);
	int first_input = chain->spec.ninputs;
	bool had_group = chain->has_group;
	bool had_to_agree = chain->must_agree;
	bool is_added;

	chain->has_group = false;
	chain->must_agree = true;
	is_added = begin_nesting(chain, choice) &&
			   project_subtree(chain, choice, output_columns(choice->stock, false), side);
	chain->has_group = had_group;
	chain->must_agree = had_to_agree;
	for (int i = first_input; is_added && i < chain->spec.ninputs; i++)
		is_added = chain->spec.inputs[i].kind != INPUT_PLAN;
	return is_added;
}

/* The projection that stores a CTE for an earlier scan, or NO_STEP. */
static int
stored_cte(const Chain *chain, int id)
{
	for (int i = 0; i < chain->spec.ninputs; i++)
		if (chain->inputs[i].subplan == id)
			return linitial_int(chain->spec.inputs[i].projections);
	return NO_STEP;
}

bool
chain_cte(Chain *chain, const Choice *choice, Side *side)
{
	const CteScan *scan = (const CteScan *) choice->stock;
	Link link = link_of_kind(chain, LINK_CTE);
	Side cte = {.step = stored_cte(chain, scan->ctePlanId)};

	/* PostgreSQL runs a CTE once for all rescans, and only as far as it is read. */
	if (chain->is_rescanned || choice->demand.partial || !reads_named_columns(chain, &scan->scan) ||
		(cte.step == NO_STEP && !project_subplan(chain, scan->ctePlanId, &cte)))
		return false;
	scan_stored(chain, list_make1_int(cte.step), output_columns(subplan_of(chain, scan->ctePlanId), false),
				side);
	chain->inputs[chain->spec.ninputs - 1].subplan = scan->ctePlanId;
	side->plan = cte.plan;
	apply_scan(chain, choice->stock, link, side);
	side->stock = copy_stock(choice->stock, sizeof(CteScan), NULL, NULL);
	return true;
}

/* The scalar subquery that sets a parameter, or NULL. */
static const SubPlan *
find_initplan(const PlannedStmt *statement, int param)
{
	ListCell *node;
	ListCell *cell;

	foreach(node, statement_nodes(statement))
	{
		foreach(cell, ((const Plan *) lfirst(node))->initPlan)
		{
			const SubPlan *initplan = lfirst(cell);

			if (initplan->subLinkType == EXPR_SUBLINK && list_member_int(initplan->setParam, param))
				return initplan;
		}
	}
	return NULL;
}

static bool
is_scalar_of(const Chain *chain, List *quals, const Param *param)
{
	Program *program = chain_program(chain);

	program_add_quals(program, quals);
	for (int i = 0; i < program->nscalars; i++)
		if (is_same_param(program->scalars[i].expr, param))
			return true;
	return false;
}

static bool
store_initplan(Chain *chain, const SubPlan *initplan, List *quals)
{
	Param *param = makeNode(Param);
	Link link;
	Side value;
	int input;

	param->paramkind = PARAM_EXEC;
	param->paramid = linitial_int(initplan->setParam);
	if (!project_subplan(chain, initplan->plan_id, &value))
		return false;
	input = new_stored_input(chain, list_make1_int(value.step),
							 output_columns(subplan_of(chain, initplan->plan_id), false));
	chain->spec.inputs[input].param = param;
	chain->inputs[input].subplan = initplan->plan_id;

	/* The device runs it first, and PostgreSQL only when a row needs it. */
	if (chain->risks[value.step].may_raise)
		chain->hazards |= HAZARD_ERROR;
	link = *link_load((CustomScan *) value.plan);
	link.initplan = initplan->plan_name;
	link_store(&link, (CustomScan *) value.plan);
	chain->initplans = lappend(list_copy(chain->initplans), value.plan);
	return is_scalar_of(chain, quals, param);
}

/* Has the device compute the initplans that it can, among those that a step's conditions need. */
void
store_initplans(Chain *chain, List *quals)
{
	const Bitmapset *params =
		chain->may_nest && !chain->is_rescanned ? executor_params((Expr *) quals) : NULL;

	for (int id = -1; (id = bms_next_member(params, id)) >= 0;)
	{
		const SubPlan *initplan = find_initplan(chain->rewriting->stock, id);
		List *earlier = chain->initplans;
		Chain before = *chain;

		if (!initplan || bms_is_member(id, chain_program(chain)->stored_params))
			continue;

		/* The subplan's own links must not take the initplans that wait for this node's. */
		chain->initplans = NIL;
		if (store_initplan(chain, initplan, quals))
			chain->initplans = list_concat_copy(earlier, chain->initplans);
		else
			rewind_chain(chain, &before);
	}
}

/* The ids of the subplans that PostgreSQL is spared: the stored initplans, and CTEs with no other reader. */
Bitmapset *
spared_subplans(const Chain *chain)
{
	Bitmapset *ids = NULL;
	ListCell *cell;

	for (const InputFacts *input = chain->inputs; input < chain->inputs + chain->spec.ninputs; input++)
	{
		int others = 0;

		if (input->subplan == 0)
			continue;
		foreach(cell, statement_nodes(chain->rewriting->stock))
			others +=
				IsA(lfirst(cell), CteScan) && ((const CteScan *) lfirst(cell))->ctePlanId == input->subplan;
		for (int i = 0; i < chain->spec.ninputs; i++)
			others -= chain->inputs[i].subplan == input->subplan;
		if (others <= 0)
			ids = bms_add_member(ids, input->subplan);
	}
	return ids;
}
