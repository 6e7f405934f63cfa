/*
 * stored.c
 *		Adds to a device plan the inputs that the device stores: a UNION ALL, a CTE, and an initplan's value.
 *
 * Each branch or subplan ends in a projection, whose table stays on the device.  A CTE's serves all of
 * its scans in the device plan.
 *
 * A subplan stays in the statement too.  PostgreSQL runs it if anything else needs it, such as a row that
 * the device cannot decide, so the two must be sure to agree.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgrprotos.h"

#include "expr/columns.h"
#include "executor/guard.h"
#include "planner/translate/translate.h"
#include "planner/translate/rewrite.h"

/* Each branch of a union takes at least two inputs, and the nodes above need some too. */
#define MOST_BRANCHES (ENGINE_MAX_INPUTS * 2 / 5)

/* A node's columns that are not junk, as its parent refers to them. */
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

/* A table must have a column. */
List *
or_constant(List *exprs)
{
	return exprs != NIL ? exprs : list_make1(makeBoolConst(true, false));
}

/* Adds a subtree, and a projection of these columns of it as the side's last operator. */
static bool
project_subtree(PlanBuilder *builder, const Choice *choice, List *columns, Side *side)
{
	if (!can_store(columns) || !translate_side(builder, choice, columns, BY_PROJECTION, side))
		return false;
	add_projection(builder, side, or_constant(side->keys), or_constant(columns));
	if (needs_waves(builder, side))
		project_in_waves(builder, side);
	return true;
}

static int
new_stored_input(PlanBuilder *builder, List *projections, List *columns)
{
	InputFacts facts = {0};
	int input;
	ListCell *cell;

	foreach(cell, projections)
		facts.rows += builder->rows[lfirst_int(cell)];
	input = new_input(builder, INPUT_STORED, facts);
	builder->spec.inputs[input].projections = projections;
	builder->spec.inputs[input].columns = columns_like(or_constant(columns), input);
	return input;
}

/* The side gets the rows of some projections, whose columns are like these. */
void
scan_stored(PlanBuilder *builder, List *projections, List *columns, Side *side)
{
	int input = new_stored_input(builder, projections, columns);

	side->op = add_scan(builder, input);
	side->inputs = bms_make_singleton(input);
	side->targets = columns_like(columns, input);
}

/* Takes an Append of any nodes.  Those that a device cannot run are inputs. */
bool
translate_union(PlanBuilder *builder, const Choice *choice, Side *side)
{
	const Append *append = (const Append *) choice->stock;
	List *columns = output_columns(&append->plan, true);
	GpuNode gpu_node = gpu_node_of_kind(builder, GPU_NODE_APPEND);
	List *projections = NIL;
	List *plans = NIL;
	bool has_gpu_node = false;
	ListCell *cell;

	if (append_prunes(append) || append->nasyncplans > 0 || list_length(append->appendplans) > MOST_BRANCHES)
		return false;
	foreach(cell, other_choices(choice))
	{
		Side branch;

		if (!project_subtree(builder, lfirst(cell), columns, &branch))
			return false;
		has_gpu_node |= branch.input == NO_INPUT;
		projections = lappend_int(projections, branch.op);
		plans = lappend(plans, branch.plan);
		gpu_node.others = lappend_int(gpu_node.others, branch.input);
	}
	if (!has_gpu_node)
		return false;

	/* The node's targets refer to its outer child. */
	scan_stored(builder, projections, columns, side);
	gpu_node.outer = linitial_int(gpu_node.others);
	gpu_node.others = list_delete_first(gpu_node.others);
	side->plan = make_gpu_node(builder, &append->plan, gpu_node, NIL, NIL);
	side->plan->lefttree = linitial(plans);
	((CustomScan *) side->plan)->custom_plans = list_delete_first(plans);
	((CustomScan *) side->plan)->custom_relids = append->apprelids;
	return true;
}

static Plan *
subplan_of(const PlanBuilder *builder, int id)
{
	return list_nth(builder->rewriting->stock->subplans, id - 1);
}

/* Adds all of a subplan, or fails.  A node of PostgreSQL's would be started, and run, a second time. */
static bool
project_subplan(PlanBuilder *builder, int id, Side *side)
{
	const Choice *choice = normal_subplan(builder, subplan_choice(builder->rewriting, id));
	int first_input = builder->spec.ninputs;
	bool had_group = builder->has_group;
	bool had_to_agree = builder->must_agree;
	bool is_added;

	builder->has_group = false;
	builder->must_agree = true;
	is_added = begin_nesting(builder, choice) &&
			   project_subtree(builder, choice, output_columns(subplan_of(builder, id), false), side);
	builder->has_group = had_group;
	builder->must_agree = had_to_agree;
	for (int i = first_input; is_added && i < builder->spec.ninputs; i++)
		is_added = builder->spec.inputs[i].kind != INPUT_PLAN;
	return is_added;
}

/* The projection that stores a CTE for an earlier scan, or NO_OPERATOR. */
static int
stored_cte(const PlanBuilder *builder, int id)
{
	for (int i = 0; i < builder->spec.ninputs; i++)
		if (builder->inputs[i].subplan == id)
			return linitial_int(builder->spec.inputs[i].projections);
	return NO_OPERATOR;
}

bool
translate_cte(PlanBuilder *builder, const Choice *choice, Side *side)
{
	const CteScan *scan = (const CteScan *) choice->stock;
	GpuNode gpu_node = gpu_node_of_kind(builder, GPU_NODE_CTE);
	Side cte = {.op = stored_cte(builder, scan->ctePlanId)};

	/* PostgreSQL runs a CTE once for all rescans, and only as far as it is read. */
	if (builder->is_rescanned || choice->demand.partial || !reads_named_columns(builder, &scan->scan) ||
		(cte.op == NO_OPERATOR && !project_subplan(builder, scan->ctePlanId, &cte)))
		return false;
	scan_stored(builder, list_make1_int(cte.op), output_columns(subplan_of(builder, scan->ctePlanId), false),
				side);
	builder->inputs[builder->spec.ninputs - 1].subplan = scan->ctePlanId;
	side->plan = cte.plan;
	apply_scan(builder, choice->stock, gpu_node, side);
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
is_scalar_of(const PlanBuilder *builder, List *quals, const Param *param)
{
	Program *program = next_program(builder);

	program_add_quals(program, quals);
	for (int i = 0; i < program->nscalars; i++)
		if (is_same_param(program->scalars[i].expr, param))
			return true;
	return false;
}

/* Only conditions read a stored initplan, so its scale does not show.  Zeros could leave no room for its
 * digits. */
static Node *
without_trailing_zeros(Node *node, void *context)
{
	const Const *known = (const Const *) node;

	if (node == NULL || !IsA(node, Const) || known->consttype != NUMERICOID || known->constisnull)
		return expression_tree_mutator(node, without_trailing_zeros, context);
	return (Node *) makeConst(NUMERICOID, -1, InvalidOid, -1,
							  DirectFunctionCall1(numeric_trim_scale, known->constvalue), false, false);
}

/* The backend rounds such a scalar, and the rows beside it then stay narrow. */
static bool
is_wide_as_a_rule(const PlanBuilder *builder, Expr *value)
{
	Program *program = next_program(builder);

	program_add_key(program, value);
	return has_wide_nodes(program, 0);
}

static bool
store_initplan(PlanBuilder *builder, const SubPlan *initplan, List *quals)
{
	Param *param = makeNode(Param);
	GpuNode gpu_node;
	Side value;
	int input;

	param->paramkind = PARAM_EXEC;
	param->paramid = linitial_int(initplan->setParam);
	if (!project_subplan(builder, initplan->plan_id, &value) ||
		is_wide_as_a_rule(builder, linitial(builder->spec.operators[value.op].arguments)))
		return false;
	builder->spec.operators[value.op].arguments =
		(List *) without_trailing_zeros((Node *) builder->spec.operators[value.op].arguments, NULL);
	input = new_stored_input(builder, list_make1_int(value.op),
							 output_columns(subplan_of(builder, initplan->plan_id), false));
	builder->spec.inputs[input].param = param;
	builder->inputs[input].subplan = initplan->plan_id;

	/* The device runs it first, and PostgreSQL only when a row needs it. */
	if (builder->risks[value.op].may_raise)
		builder->hazards |= HAZARD_ERROR;
	gpu_node = *gpu_node_load((CustomScan *) value.plan);
	gpu_node.initplan = initplan->plan_name;
	gpu_node_store(&gpu_node, (CustomScan *) value.plan);
	builder->initplans = lappend(list_copy(builder->initplans), value.plan);
	return is_scalar_of(builder, quals, param);
}

/* Has the device compute the initplans that it can, among those that an operator's conditions need. */
void
store_initplans(PlanBuilder *builder, List *quals)
{
	const Bitmapset *params =
		builder->may_nest && !builder->is_rescanned ? executor_params((Expr *) quals) : NULL;

	for (int id = -1; (id = bms_next_member(params, id)) >= 0;)
	{
		const SubPlan *initplan = find_initplan(builder->rewriting->stock, id);
		List *earlier = builder->initplans;
		PlanBuilder before = *builder;

		if (!initplan || bms_is_member(id, next_program(builder)->stored_params))
			continue;

		/* The subplan's own Gpu nodes must not take the initplans that wait for this node's. */
		builder->initplans = NIL;
		if (store_initplan(builder, initplan, quals))
			builder->initplans = list_concat_copy(earlier, builder->initplans);
		else
			rewind_builder(builder, &before);
	}
}

/* The ids of the subplans that PostgreSQL is spared: the stored initplans, and CTEs with no other reader. */
Bitmapset *
spared_subplans(const PlanBuilder *builder)
{
	Bitmapset *ids = NULL;
	ListCell *cell;

	for (const InputFacts *input = builder->inputs; input < builder->inputs + builder->spec.ninputs; input++)
	{
		int others = 0;

		if (input->subplan == 0)
			continue;
		foreach(cell, statement_nodes(builder->rewriting->stock))
			others +=
				IsA(lfirst(cell), CteScan) && ((const CteScan *) lfirst(cell))->ctePlanId == input->subplan;
		for (int i = 0; i < builder->spec.ninputs; i++)
			others -= builder->inputs[i].subplan == input->subplan;
		if (others <= 0)
			ids = bms_add_member(ids, input->subplan);
	}
	return ids;
}
