/*
 * common_exprs.c
 *		Has PostgreSQL evaluate a row's costly expressions once, however often they occur.
 *
 * When it pulls a subquery up, PostgreSQL copies each of its targets to every place that reads it.  So a
 * score that is made of levels computes one distance many times.  Here each common subexpression becomes a
 * parameter, which is computed when a row first needs it.  So none is evaluated that PostgreSQL would have
 * skipped.
 *
 * The plan stays as it is.  A node gets another function for a projection or a condition, as under JIT.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "common/hashfn.h"
#include "executor/execExpr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/expandeddatum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "executor/common_exprs.h"
#include "expr/functions.h"
#include "settings.h"

/* A cheaper statement is over too soon to gain from the search. */
#define LEAST_COST 500.0

/* Each expression is compared with those before it. */
#define MOST_COMMON 1024

#define MEMO_ENTRIES 4096

typedef struct MemoEntry
{
	Datum argument;
	Datum value;
	bool is_set;
} MemoEntry;

/* An expression that has a costly call.  Its own such parts are parameters too. */
typedef struct Common
{
	Node *expr;
	Node *argument; /* if not NULL, all that it depends on, and its values are kept across rows */
	int uses;
	bool is_varlena;

	ExprState *state;
	ExprState *argument_state;
	MemoEntry *memo;
	uint64 row; /* that the value is of */
	NullableDatum result;
} Common;

typedef struct Sharing
{
	ParamListInfo params;
	List *commons; /* the parameters -1, -2 and so on */
	int calls;	   /* costly ones, in what has been rewritten */
	int placeholders;

	List *states; /* of the targets or the conditions */
	uint64 row;
} Sharing;

static ExecutorStart_hook_type next_start_hook;

/* These take microseconds. */
static bool
is_slow_numeric(Oid function)
{
	return function == F_LOG_NUMERIC_NUMERIC || function == F_LN_NUMERIC || function == F_EXP_NUMERIC ||
		   function == F_POWER_NUMERIC_NUMERIC || function == F_POW_NUMERIC_NUMERIC ||
		   function == F_NUMERIC_POWER;
}

static bool
is_costly(Node *node)
{
	Call call;

	return as_call(node, &call) && (is_slow_numeric(call.function) || (call.function >= FirstNormalObjectId &&
																	   function_is_distance(call.function)));
}

static bool
costly_walker(Node *node, void *context)
{
	return node != NULL && (is_costly(node) || expression_tree_walker(node, costly_walker, context));
}

/* True at what may need its plan node in order to be evaluated. */
static bool
needs_node_walker(Node *node, void *context)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
			return ((Var *) node)->varattno == InvalidAttrNumber;
		case T_ArrayExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_CoerceViaIO:
		case T_Const:
		case T_DistinctExpr:
		case T_FuncExpr:
		case T_List:
		case T_MinMaxExpr:
		case T_NullIfExpr:
		case T_NullTest:
		case T_OpExpr:
		case T_Param:
		case T_RelabelType:
		case T_ScalarArrayOpExpr:
		case T_SQLValueFunction:
			return expression_tree_walker(node, needs_node_walker, context);
		default:
			return true;
	}
}

/* The one argument that is not a constant, of an immutable built-in function. */
static Node *
only_argument(Node *node, bool *is_slow)
{
	Node *found = NULL;
	Call call;
	ListCell *cell;

	if (!as_call(node, &call) || call.function >= FirstGenbkiObjectId)
		return NULL;
	foreach(cell, call.args)
	{
		if (found && !IsA(lfirst(cell), Const))
			return NULL;
		found = IsA(lfirst(cell), Const) ? found : lfirst(cell);
	}
	*is_slow |= is_slow_numeric(call.function);
	return found && func_volatile(call.function) == PROVOLATILE_IMMUTABLE ? found : NULL;
}

/* Finds x in such a chain as log(2, x::numeric)::float8, whose ends are passed by value. */
static Node *
memo_argument(Node *node)
{
	bool is_slow = false;
	Node *argument = only_argument(node, &is_slow);

	while (argument && !get_typbyval(exprType(argument)))
		argument = only_argument(argument, &is_slow);
	return argument && is_slow && get_typbyval(exprType(node)) ? argument : NULL;
}

static Node *
replace_mutator(Node *node, Node **change)
{
	return node == change[0] ? change[1] : expression_tree_mutator(node, replace_mutator, change);
}

/* A function would take a bare parameter to be the same in each call. */
static Node *
refer_to(Sharing *sharing, Node *expr, Node *argument)
{
	Param *param = makeNode(Param);
	int place = 0;

	while (place < list_length(sharing->commons) &&
		   !equal(((Common *) list_nth(sharing->commons, place))->expr, expr))
		place++;
	if (place == MOST_COMMON)
		return expr;
	if (place == list_length(sharing->commons))
	{
		Common *common = palloc(sizeof(Common));

		*common =
			(Common){.expr = expr, .argument = argument, .is_varlena = get_typlen(exprType(expr)) == -1};
		sharing->commons = lappend(sharing->commons, common);
	}
	param->paramkind = PARAM_EXTERN;
	param->paramid = -1 - place;
	param->paramtype = exprType(expr);
	param->paramtypmod = exprTypmod(expr);
	param->paramcollid = exprCollation(expr);
	return (Node *) makeRelabelType((Expr *) param, param->paramtype, param->paramtypmod, param->paramcollid,
									COERCE_IMPLICIT_CAST);
}

/* Works from the leaves up, so that equal expressions are small by the time that they are compared. */
static Node *
share_mutator(Node *node, Sharing *sharing)
{
	int calls = sharing->calls;
	int placeholders = sharing->placeholders;
	Node *change[2] = {NULL, NULL};

	if (node == NULL)
		return NULL;
	check_stack_depth();
	sharing->placeholders += IsA(node, CaseTestExpr);
	change[0] = memo_argument(node);
	sharing->calls += change[0] || is_costly(node);
	if (change[0])
	{
		change[1] = share_mutator(change[0], sharing);
		if (sharing->placeholders == placeholders)
			change[1] = refer_to(sharing, change[1], NULL);
		node = replace_mutator(node, change);
	}
	else
		node = expression_tree_mutator(node, share_mutator, sharing);

	/* The WHEN of a CASE that has an operand reads that by a placeholder. */
	if (sharing->calls == calls || sharing->placeholders > placeholders || IsA(node, List) ||
		IsA(node, CaseWhen))
		return node;
	return refer_to(sharing, node, change[1]);
}

static Common *
common_of(const Sharing *sharing, const Node *node)
{
	const Param *param = (const Param *) node;

	return IsA(node, Param) && param->paramid < 0 ? list_nth(sharing->commons, -1 - param->paramid) : NULL;
}

static bool
count_walker(Node *node, Sharing *sharing)
{
	Common *common = node ? common_of(sharing, node) : NULL;

	if (common && common->uses++ == 0)
		count_walker((Node *) list_make2(common->expr, common->argument), sharing);
	return expression_tree_walker(node, count_walker, sharing);
}

static bool
is_shared(const Common *common)
{
	return common->uses > 1 || common->argument != NULL;
}

static Node *
inline_mutator(Node *node, Sharing *sharing)
{
	const Common *common = node ? common_of(sharing, node) : NULL;

	return common && !is_shared(common) ? inline_mutator(common->expr, sharing)
										: expression_tree_mutator(node, inline_mutator, sharing);
}

static Datum
recall(Common *common, ExprContext *context, bool *isnull)
{
	Datum argument = ExecEvalExpr(common->argument_state, context, isnull);
	MemoEntry *entry =
		common->memo +
		murmurhash32((uint32) argument ^ murmurhash32((uint32) (argument >> 32))) % MEMO_ENTRIES;
	Datum value;

	if (*isnull)
		return ExecEvalExpr(common->state, context, isnull);
	if (entry->is_set && entry->argument == argument)
		return entry->value;
	value = ExecEvalExpr(common->state, context, isnull);
	*entry = (MemoEntry){argument, value, !*isnull};
	return value;
}

static void
evaluate_common(ExprState *state, ExprEvalStep *step, ExprContext *context)
{
	const Sharing *sharing = step->d.cparam.paramarg;
	Common *common = list_nth(sharing->commons, -1 - step->d.cparam.paramid);
	NullableDatum *result = &common->result;

	if (common->row != sharing->row)
	{
		check_stack_depth();
		result->value = common->memo ? recall(common, context, &result->isnull)
									 : ExecEvalExpr(common->state, context, &result->isnull);
		if (common->is_varlena)
			result->value = MakeExpandedObjectReadOnly(result->value, result->isnull, -1);
		common->row = sharing->row;
	}
	*step->resvalue = result->value;
	*step->resnull = result->isnull;
}

static void
compile_param(ParamListInfo params, Param *param, ExprState *state, Datum *value, bool *isnull)
{
	ExprEvalStep step = {.opcode = EEOP_PARAM_EXTERN, .resvalue = value, .resnull = isnull};

	if (param->paramid < 0)
	{
		step.opcode = EEOP_PARAM_CALLBACK;
		step.d.cparam.paramfunc = evaluate_common;
		step.d.cparam.paramarg = params->paramCompileArg;
		step.d.cparam.paramid = param->paramid;
	}
	else
	{
		step.d.param.paramid = param->paramid;
		step.d.param.paramtype = param->paramtype;
	}
	ExprEvalPushStep(state, &step);
}

static ExprState *
compile(Sharing *sharing, Node *expr)
{
	return ExecInitExprWithParams((Expr *) inline_mutator(expr, sharing), sharing->params);
}

/* NULL if there is nothing to share. */
static Sharing *
find_sharing(List *exprs)
{
	Sharing *sharing;
	bool has_shared = false;
	ListCell *cell;

	if (needs_node_walker((Node *) exprs, NULL) || contain_volatile_functions((Node *) exprs))
		return NULL;
	sharing = palloc0(sizeof(Sharing));
	sharing->params = makeParamList(0);
	sharing->params->paramCompile = compile_param;
	sharing->params->paramCompileArg = sharing;
	exprs = (List *) share_mutator((Node *) exprs, sharing);
	count_walker((Node *) exprs, sharing);
	foreach(cell, sharing->commons)
	{
		Common *common = lfirst(cell);

		if (!is_shared(common))
			continue;
		has_shared = true;
		common->state = compile(sharing, common->expr);
		common->argument_state = compile(sharing, common->argument);
		common->memo = common->argument ? palloc0(MEMO_ENTRIES * sizeof(MemoEntry)) : NULL;
	}
	foreach(cell, has_shared ? exprs : NIL)
		sharing->states = lappend(sharing->states, compile(sharing, lfirst(cell)));
	return has_shared ? sharing : NULL;
}

/* A projection has no value of its own, and PostgreSQL 18 passes no "isnull" for one. */
static Datum
project(ExprState *state, ExprContext *context, bool *isnull)
{
	Sharing *sharing = state->evalfunc_private;
	TupleTableSlot *row = state->resultslot;

	sharing->row++;
	for (int i = 0; i < list_length(sharing->states); i++)
	{
		Datum value = ExecEvalExpr(list_nth(sharing->states, i), context, row->tts_isnull + i);

		row->tts_values[i] = MakeExpandedObjectReadOnly(value, row->tts_isnull[i],
														TupleDescAttr(row->tts_tupleDescriptor, i)->attlen);
	}
	return 0;
}

static Datum
qualify(ExprState *state, ExprContext *context, bool *isnull)
{
	Sharing *sharing = state->evalfunc_private;
	bool holds = true;

	sharing->row++;
	for (int i = 0; holds && i < list_length(sharing->states); i++)
		holds = DatumGetBool(ExecEvalExpr(list_nth(sharing->states, i), context, isnull)) && !*isnull;
	*isnull = false;
	return BoolGetDatum(holds);
}

static bool
is_worth_searching(const EState *estate)
{
	const Plan *top = estate->es_plannedstmt->planTree;

	return !(estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) &&
		   (gpuext_mode == MODE_ALWAYS || (gpuext_mode == MODE_AUTO && top->total_cost >= LEAST_COST));
}

/* Returns one that gives the same rows, which may be the same. */
ProjectionInfo *
share_in_projection(ProjectionInfo *projection, const PlanState *node)
{
	List *exprs = NIL;
	Sharing *sharing;
	ProjectionInfo *shared;
	ListCell *cell;

	if (!projection || !is_worth_searching(node->state) ||
		!costly_walker((Node *) projection->pi_state.expr, NULL))
		return projection;
	foreach(cell, (List *) projection->pi_state.expr)
		exprs = lappend(exprs, lfirst_node(TargetEntry, cell)->expr);
	sharing = find_sharing(exprs);
	if (!sharing)
		return projection;
	shared = makeNode(ProjectionInfo);
	shared->pi_exprContext = projection->pi_exprContext;
	shared->pi_state = (ExprState){T_ExprState, .resultslot = projection->pi_state.resultslot,
								   .evalfunc = project, .evalfunc_private = sharing};
	return shared;
}

ExprState *
share_in_condition(ExprState *condition, const PlanState *node)
{
	Sharing *sharing =
		condition && is_worth_searching(node->state) && costly_walker((Node *) condition->expr, NULL)
			? find_sharing((List *) condition->expr)
			: NULL;

	if (!sharing)
		return condition;
	condition = makeNode(ExprState);
	condition->flags = EEO_FLAG_IS_QUAL;
	condition->evalfunc = qualify;
	condition->evalfunc_private = sharing;
	return condition;
}

/* Another extension's node may keep its expressions anywhere. */
static bool
share_walker(PlanState *node, void *context)
{
	if (!IsA(node, CustomScanState) && !IsA(node, ForeignScanState))
	{
		node->ps_ProjInfo = share_in_projection(node->ps_ProjInfo, node);
		node->qual = share_in_condition(node->qual, node);
	}
	if (IsA(node, NestLoopState) || IsA(node, MergeJoinState) || IsA(node, HashJoinState))
		((JoinState *) node)->joinqual = share_in_condition(((JoinState *) node)->joinqual, node);
	return planstate_tree_walker(node, share_walker, context);
}

static void
start_statement(QueryDesc *query, int eflags)
{
	MemoryContext caller;

	(next_start_hook ? next_start_hook : standard_ExecutorStart)(query, eflags);
	if (!is_worth_searching(query->estate))
		return;
	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	share_walker(query->planstate, NULL);
	MemoryContextSwitchTo(caller);
}

void
common_exprs_install(void)
{
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_statement;
}
