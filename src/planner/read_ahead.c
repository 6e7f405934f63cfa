/*
 * read_ahead.c
 *		Whether a pipeline may work on rows that its consumer might never ask for.
 *
 * Under a LIMIT or an EXISTS, core stops at the last row that is wanted.  A device
 * works a chunk at a time, so it could meet an error, or a costly function, that
 * core would not have.  It may go ahead only with expressions known to be neither.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "expr/lower.h"
#include "planner/read_ahead.h"

static bool
is_safe_operator(Oid opno, Oid collation, const List *args)
{
	Expr *left = linitial(args);
	Expr *right = llast(args);
	EngineOp op = device_operator(opno, collation, &left, &right);

	return (op >= ENGINE_OP_EQUAL && op <= ENGINE_OP_GREATER_EQUAL) || get_func_leakproof(get_opcode(opno));
}

/* An executor's parameter may be an initplan that is yet to run. */
static bool
risk_walker(Node *node, const bool *strings_fit)
{
	const DistanceForm *form = node != NULL && *strings_fit ? distance_form(node) : NULL;
	Call call;

	if (node == NULL)
		return false;
	switch (form && !form->has_costs ? T_List : nodeTag(node))
	{
		case T_Param:
			return ((Param *) node)->paramkind != PARAM_EXTERN;
		case T_Aggref:
			return false;
		case T_OpExpr:
			if (is_safe_operator(((OpExpr *) node)->opno, ((OpExpr *) node)->inputcollid,
								 ((OpExpr *) node)->args))
				break;
			/* fall through */
		case T_FuncExpr:
			if (!as_call(node, &call) || !(is_harmless(node, NULL) || get_func_leakproof(call.function)))
				return true;
			break;
		case T_ScalarArrayOpExpr:
		{
			const ScalarArrayOpExpr *in = (ScalarArrayOpExpr *) node;

			if (!is_safe_operator(in->opno, in->inputcollid, in->args))
				return true;
			break;
		}
		case T_List:
		case T_TargetEntry:
		case T_Var:
		case T_Const:
		case T_RelabelType:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_CoalesceExpr:
			break;
		case T_MinMaxExpr:
			if (!device_type(exprType(node)) || exprType(node) == TEXTOID)
				return true;
			break;
		default:
			return true;
	}
	return expression_tree_walker(node, risk_walker, unconstify(bool *, strings_fit));
}

bool
cannot_raise(const void *expr)
{
	return !risk_walker((Node *) expr, &(bool){false});
}

/* The same, unless a string is too long for a distance. */
bool
raises_only_for_length(const void *expr)
{
	return !risk_walker((Node *) expr, &(bool){true});
}

static bool
plan_cannot_raise(const Plan *plan)
{
	ListCell *cell;

	if (!cannot_raise(plan->targetlist) || !cannot_raise(plan->qual))
		return false;
	if (reads_all_first(plan) || IsA(plan, FunctionScan) || IsA(plan, WorkTableScan) || IsA(plan, SeqScan) ||
		IsA(plan, IndexScan) || IsA(plan, IndexOnlyScan) || IsA(plan, BitmapHeapScan))
		return true;
	foreach(cell, other_children(plan))
		if (!plan_cannot_raise(lfirst(cell)))
			return false;
	return other_children(plan) != NIL;
}

/* "params" are the outer columns of the loops that the plan is within. */
static bool
skips_errors(const Plan *plan, Demand demand, const Bitmapset *params)
{
	Bitmapset *within = bms_copy(params);
	ListCell *cell;

	/* A distance to an outer row is a condition of the join in any plan, and gets the same pairs. */
	foreach(cell, demand.partial && !plan->lefttree ? plan->qual : NIL)
		if (!cannot_raise(lfirst(cell)) && !(bms_overlap(executor_params(lfirst(cell)), params) &&
											 find_distances(list_make1(lfirst(cell)), false) != NIL))
			return true;
	foreach(cell, IsA(plan, NestLoop) ? ((const NestLoop *) plan)->nestParams : NIL)
		within = bms_add_member(within, lfirst_node(NestLoopParam, cell)->paramno);
	foreach(cell, all_children(plan))
		if (lfirst(cell) && skips_errors(lfirst(cell), child_demand(plan, lfirst(cell), &demand), within))
			return true;
	return false;
}

/* Does the plan spare some rows of a table a condition that could raise an error?  Another plan might not. */
bool
plan_may_skip_errors(const Plan *plan, Demand demand)
{
	return skips_errors(plan, demand, NULL);
}

bool
steps_cannot_raise(const PipelineSpec *spec, int top)
{
	const StepSpec *step = &spec->steps[top];

	if (step->kind == ENGINE_STEP_SCAN)
		return spec->inputs[step->source].kind != INPUT_PLAN &&
			   cannot_raise(spec->inputs[step->source].array);
	return cannot_raise(step->quals) && cannot_raise(step->key_quals) &&
		   steps_cannot_raise(spec, step->source) && (step->kind != ENGINE_STEP_JOIN || step->harmless);
}

/*
 * A loop reads its inner side only as far as it needs to.  To read all of it first, a step
 * that could raise an error must leave the whole chain to core if it cannot decide a row.
 */
bool
read_whole_safely(Chain *chain, int top)
{
	StepSpec *step = &chain->spec.steps[top];
	Program *program = step_program(step->nullable);

	if (step->kind == ENGINE_STEP_SCAN)
		return chain->inputs[step->source].choice
				   ? plan_cannot_raise(chain->inputs[step->source].choice->stock)
				   : cannot_raise(chain->spec.inputs[step->source].array);
	program_add_quals(program, step->quals);
	step->declines = !cannot_raise(step->quals);

	/* Declining would tell that some hidden row has passed the quals before the policy. */
	if (step->declines && (chain->rewriting->hides_rows || host_quals(step, program) != NIL ||
						   executor_params((Expr *) step->quals)))
		return false;
	return cannot_raise(step->key_quals) && read_whole_safely(chain, step->source) &&
		   (step->kind != ENGINE_STEP_JOIN || read_whole_safely(chain, step->right));
}

/* A sort or a grouping reads all rows, in core too. */
bool
may_read_ahead(const Chain *chain)
{
	const PipelineSpec *spec = &chain->spec;
	const StepSpec *step = &spec->steps[spec->nsteps - 1];
	const Choice *leftmost;

	if (step->kind == ENGINE_STEP_SORT || step->kind == ENGINE_STEP_GROUP)
		return true;
	if (step->kind == ENGINE_STEP_FILTER && spec->steps[step->source].kind == ENGINE_STEP_GROUP)
		return cannot_raise(step->quals);
	while (step->kind != ENGINE_STEP_SCAN)
		step = &spec->steps[step->source];
	leftmost = chain->inputs[step->source].choice;

	for (step = spec->steps; step < spec->steps + spec->nsteps; step++)
		if (!(step->fuzzy.cautious || cannot_raise(step->quals)) || !cannot_raise(step->key_quals))
			return false;
	return !leftmost || plan_cannot_raise(leftmost->stock);
}
