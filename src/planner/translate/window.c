/*
 * window.c
 *		Adds a WindowAgg to a device plan.
 *
 * Its child has the rows in order, so windows that share a sort in the stock plan share it here.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "executor/guard.h"
#include "expr/formulas.h"
#include "planner/safety/raising.h"
#include "planner/translate/column_facts.h"
#include "planner/translate/translate.h"

/* EXPLAIN can show a WindowFunc only above a WindowAgg. */
static Node *
as_aggregates(Node *node, void *context)
{
	const WindowFunc *call = (const WindowFunc *) node;
	Aggref *aggref;

	if (node == NULL || !IsA(node, WindowFunc))
		return expression_tree_mutator(node, as_aggregates, context);
	aggref = make_aggregate(call->winfnoid, call->wintype, call->args, call->aggfilter);
	aggref->aggcollid = call->wincollid;
	aggref->inputcollid = call->inputcollid;
	return (Node *) aggref;
}

/* PostgreSQL ends a partition where a run condition first fails.  A count may rise again, unless its frame
 * only grows. */
static bool
is_monotonic(const WindowAgg *window)
{
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) window->runCondition, 0))
	{
		const WindowFunc *call = (WindowFunc *) list_nth_node(TargetEntry, window->plan.targetlist,
															  lfirst_node(Var, cell)->varattno - 1)
									 ->expr;

		if (!IsA(call, WindowFunc) ||
			(call->winagg && (window->frameOptions & ~(FRAMEOPTION_NONDEFAULT | FRAMEOPTION_BETWEEN)) !=
								 FRAMEOPTION_DEFAULTS))
			return false;
	}
	return true;
}

static Expr *
cast_to(Expr *value, Oid type)
{
	Node *cast = coerce_to_target_type(NULL, (Node *) value, exprType((Node *) value), type, -1,
									   COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);

	return (Expr *) eval_const_expressions(NULL, cast);
}

static Expr *
infinity_of(Oid type)
{
	return (Expr *) eval_const_expressions(NULL,
										   (Node *) cast_by_text(text_const("Infinity"), type, InvalidOid));
}

/* The type in which the in_range() function of a key's type adds an offset, or InvalidOid. */
static Oid
measure_type(Oid key)
{
	switch (getBaseType(key))
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return INT8OID;
		case FLOAT4OID:
		case FLOAT8OID:
			return FLOAT8OID;
		case DATEOID:
			return TIMESTAMPOID;
		case NUMERICOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return getBaseType(key);
		default:
			return InvalidOid;
	}
}

/* Gives the measure of a range, and the bounds of its offsets. */
static bool
describe_range(const WindowAgg *window, Aggregates *calls, EngineFrame *frame)
{
	Expr *key = (Expr *) makeVarFromTargetEntry(
		OUTER_VAR, list_nth(window->plan.lefttree->targetlist, window->ordColIdx[0] - 1));
	Oid type = measure_type(exprType((Node *) key));
	List *conditions = NIL;

	if (!OidIsValid(type) || window->startInRangeFunc >= FirstGenbkiObjectId ||
		window->endInRangeFunc >= FirstGenbkiObjectId)
		return false;
	key = cast_to(key, type);
	frame->measure = add_operand(calls, key);
	for (int is_end = false; is_end <= true; is_end++)
	{
		EngineBound *bound = is_end ? &frame->end : &frame->start;
		Expr *offset = frame_offset(window, is_end);
		bool is_span = offset && exprType((Node *) offset) == INTERVALOID;

		if (!offset)
			continue;
		offset = is_span ? offset : cast_to(offset, type);
		bound->node = add_operand(
			calls,
			apply_operator((bound->kind == ENGINE_PRECEDING) == window->inRangeAsc ? "-" : "+", key, offset));
		conditions =
			lappend(conditions,
					apply_operator(">=", offset,
								   is_span ? (Expr *) makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval),
																IntervalPGetDatum(palloc0(sizeof(Interval))),
																false, false)
										   : cast_to(int_const(0), type)));

		/* An infinite offset from an infinite key reaches every row, which no sum or difference shows. */
		if (is_span)
			conditions = lappend(conditions, makeFuncExpr(F_ISFINITE_INTERVAL, BOOLOID, list_make1(offset),
														  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
		else if (type == NUMERICOID || type == FLOAT8OID)
			conditions = lappend(conditions, apply_operator("<", offset, infinity_of(type)));
	}
	frame->is_valid =
		add_operand(calls, (Expr *) eval_const_expressions(NULL, (Node *) make_ands_explicit(conditions)));
	return true;
}

static EngineBound
bound_of(int options, int current, int preceding, int following)
{
	return (EngineBound){ENGINE_NONE, options & current		? ENGINE_CURRENT_ROW
									  : options & preceding ? ENGINE_PRECEDING
									  : options & following ? ENGINE_FOLLOWING
															: ENGINE_UNBOUNDED};
}

/* The frame's nodes are places among the calls' operands. */
static bool
describe_frame(const WindowAgg *window, Aggregates *calls, EngineFrame *frame)
{
	int options = window->frameOptions;
	Expr *start = frame_offset(window, false);
	Expr *end = frame_offset(window, true);

	*frame = (EngineFrame){bound_of(options, FRAMEOPTION_START_CURRENT_ROW,
									FRAMEOPTION_START_OFFSET_PRECEDING, FRAMEOPTION_START_OFFSET_FOLLOWING),
						   bound_of(options, FRAMEOPTION_END_CURRENT_ROW, FRAMEOPTION_END_OFFSET_PRECEDING,
									FRAMEOPTION_END_OFFSET_FOLLOWING),
						   ENGINE_NONE,
						   ENGINE_NONE,
						   .mode = options & FRAMEOPTION_ROWS	  ? ENGINE_BY_ROWS
								   : options & FRAMEOPTION_GROUPS ? ENGINE_BY_GROUPS
																  : ENGINE_BY_RANGE,
						   .exclusion = options & FRAMEOPTION_EXCLUDE_CURRENT_ROW ? ENGINE_EXCLUDE_ROW
										: options & FRAMEOPTION_EXCLUDE_GROUP	  ? ENGINE_EXCLUDE_GROUP
										: options & FRAMEOPTION_EXCLUDE_TIES	  ? ENGINE_EXCLUDE_TIES
																				  : ENGINE_EXCLUDE_NOTHING};
	if (!is_constant((Expr *) list_make2(start, end)))
		return false;
	if (frame->mode == ENGINE_BY_RANGE && (start || end))
		return describe_range(window, calls, frame);
	frame->start.node = add_operand(calls, start);
	frame->end.node = add_operand(calls, end);
	return true;
}

static bool
reads_frame(const EngineGroup *calls)
{
	for (const EngineAggregate *call = calls->aggregates; call < calls->aggregates + calls->naggregates;
		 call++)
		if (!engine_aggregate_is(call->kind, ENGINE_FRAMELESS))
			return true;
	return false;
}

/*
 * To skip the ties at a frame's edge, PostgreSQL goes to the current row, even if that is outside the frame.
 * Its answer is then not the standard's, which a device gives.
 */
static bool
skips_ties_wrongly(const EngineFrame *frame, const EngineGroup *calls)
{
	if (frame->mode != ENGINE_BY_ROWS || frame->exclusion != ENGINE_EXCLUDE_TIES)
		return false;
	for (int i = 0; i < calls->naggregates; i++)
		if ((calls->aggregates[i].kind == ENGINE_AGGREGATE_NTH_VALUE &&
			 frame->start.kind == ENGINE_FOLLOWING) ||
			(calls->aggregates[i].kind == ENGINE_AGGREGATE_LAST_VALUE && frame->end.kind == ENGINE_PRECEDING))
			return true;
	return false;
}

/* Only a range needs to know the order, which is that of its one key. */
static void
note_range_order(const WindowAgg *window, OperatorSpec *op)
{
	op->norders = window->partNumCols + 1;
	op->orders = palloc0(op->norders * sizeof(EngineKey));
	op->orders[window->partNumCols] =
		(EngineKey){.descending = !window->inRangeAsc, .nulls_first = window->inRangeNullsFirst};
}

/*
 * A device evaluates the arguments for all rows, and PostgreSQL only for those in some frame.  If no stock
 * plan can decide about an error, the window declines rather than raise one.  It cannot if they are
 * computed as a node's rows are sent.
 */
static void
allow_errors(PlanBuilder *builder, OperatorSpec *op, const Side *child)
{
	if (cannot_raise(list_make2(op->arguments, op->operands)))
		return;
	op->asks_no_values = !builder->rewriting->can_restart || builder->rewriting->hides_rows;
	builder->hazards |= op->asks_no_values && child->input == NO_INPUT ? 0 : HAZARD_ERROR;
}

/* True if the keys have enough values for no two rows to tie. */
static bool
may_be_unique(const PlanBuilder *builder, List *keys, double rows)
{
	double values = 1;
	ListCell *cell;

	foreach(cell, keys)
		values *= column_distinct(builder, lfirst(cell), rows);
	return values >= rows;
}

/*
 * Where the order of peers shows, a device's sort will do as long as it turns out to have none.  Otherwise
 * PostgreSQL must give the rows.
 */
static bool
translate_rows(PlanBuilder *builder, const Choice *choice, List *values, int nkeys, OperatorSpec *op,
			   Side *child)
{
	PlanBuilder before = *builder;

	if (!needs_stock_order(builder, choice))
		return translate_side(builder, choice, values, BY_PROJECTION, child);
	op->refuses_peers =
		IsA(choice->stock, Sort) && !builder->is_rescanned && !builder->rewriting->hides_rows &&
		translate_side(builder, unobserved_choice(choice), values, BY_PROJECTION, child) &&
		child->input == NO_INPUT &&
		may_be_unique(builder, list_truncate(list_copy(child->keys), nkeys), builder->rows[child->op]);
	if (op->refuses_peers)
		return true;
	rewind_builder(builder, &before);
	return add_plan_input(builder, choice, values, child);
}

bool
translate_window(PlanBuilder *builder, const Choice *choice, Side *side)
{
	const WindowAgg *window = (const WindowAgg *) choice->stock;
	Plan shown = window->plan;
	GpuNode gpu_node = gpu_node_of_kind(builder, GPU_NODE_WINDOW);
	OperatorSpec op = {.kind = ENGINE_OPERATOR_WINDOW, .group_keys = window->partNumCols};
	Aggregates calls = {.in_window = true};
	List *keys = NIL;
	List *targets;
	List *quals;
	List *values;
	Side child;

	/* The top window has the run conditions of those below among its quals. */
	shown.targetlist = (List *) as_aggregates((Node *) shown.targetlist, NULL);
	shown.qual = list_concat(flatten(window->topWindow ? window->runCondition : NIL,
									 &(Side){.targets = target_exprs(&shown)}, NULL),
							 (List *) as_aggregates((Node *) shown.qual, NULL));
	targets = (List *) replace_aggregates((Node *) target_exprs(&shown), &calls);
	quals = (List *) replace_aggregates((Node *) shown.qual, &calls);

	/* PostgreSQL finds a range's bounds, which may overflow, even if no function reads them. */
	if (!is_monotonic(window) || !describe_frame(window, &calls, &op.frame) ||
		(op.frame.measure != ENGINE_NONE && !calls.problem && !reads_frame(&calls.group)) ||
		skips_ties_wrongly(&op.frame, &calls.group))
		return give_reason(&builder->reason, "its frame is not supported", NULL);
	if (!check_calls(builder, &window->plan, &calls, quals) ||
		!add_equal_keys(builder, &shown,
						(KeyColumns){window->partNumCols, window->partColIdx, window->partOperators,
									 window->partCollations},
						&keys) ||
		!add_equal_keys(
			builder, &shown,
			(KeyColumns){window->ordNumCols, window->ordColIdx, window->ordOperators, window->ordCollations},
			&keys))
		return false;
	if (op.frame.measure != ENGINE_NONE)
		note_range_order(window, &op);

	builder->collated = NULL;
	values = values_of_calls(builder, keys, &calls);
	if (!translate_rows(builder, outer_choice(choice), values, list_length(keys), &op, &child))
		return false;
	builder->collated = NULL;
	place_calls(builder, &op, list_length(keys), &calls, &child, builder->rows[child.op]);
	allow_errors(builder, &op, &child);
	gpu_node.main_op = add_operator(builder, op, builder->rows[child.op]);
	gpu_node.outer = child.input;

	side->op = add_filter(builder, gpu_node.main_op, place_results(quals, &child, &op),
						  Min(shown.plan_rows, builder->rows[child.op]));
	side->inputs = with_member(child.inputs, op.made);
	side->targets = place_results(targets, &child, &op);
	side->plan = make_gpu_node(builder, &shown, gpu_node, list_truncate(keys, op.group_keys), shown.qual);
	side->plan->lefttree = child.plan;
	hide_targets((CustomScan *) side->plan);
	return true;
}
