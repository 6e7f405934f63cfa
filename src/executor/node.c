/*
 * node.c
 *		Executes a device plan from its top node.
 *
 *	START -> DEVICE -> END
 *	  |
 *	  +----> STOCK		before the first row, the device declines, keeps failing or is too slow
 *
 * The planner has seen to it that the inputs can then be read a second time.  After
 * the first row nothing can take over, since no other plan would give the rest in the
 * same order.  A failure is then an error, unless repeat.c can run the statement again.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "executor/common_exprs.h"
#include "executor/node.h"
#include "executor/repeat.h"

#define RANDOM_ACCESS (EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)

static const char *
name_of(const GpuNodeState *state)
{
	return state->css.methods->CustomName;
}

static void attach_gpu_node(GpuNodeState *state, GpuNodeState *top);

static void
attach_child(GpuNodeState *state, PlanState *child, int input)
{
	GpuNodeState *top = state->top;
	Run *run = top->run;

	if (child && input == NO_INPUT)
	{
		state->gpu_nodes = lappend(state->gpu_nodes, child);
		attach_gpu_node((GpuNodeState *) child, top);
	}
	else if (child && run)
		run->inputs[input] = input_of_plan(child, top->compiled->inputs[input], run->channel,
										   (size_t) work_mem * 1024 / 2 / top->spec->ninputs);
}

/* Tells the device plan's nodes of their top, and makes their inputs' sources. */
static void
attach_gpu_node(GpuNodeState *state, GpuNodeState *top)
{
	const GpuNode *gpu_node = state->gpu_node;
	List *members = gpu_node->table != NO_INPUT ? top->spec->inputs[gpu_node->table].members : NIL;
	ListCell *cell;

	state->top = top;
	foreach(cell, members)
		state->relations =
			lappend(state->relations,
					ExecOpenScanRelation(top->css.ss.ps.state, linitial_int(lfirst(cell)), top->eflags));
	if (gpu_node->table != NO_INPUT && top->run)
		top->run->inputs[gpu_node->table] =
			input_of_tables(state->relations, members, top->compiled->inputs[gpu_node->table],
							top->run->channel, top->run->estate);
	attach_child(state, outerPlanState(state), gpu_node->outer);
	attach_child(state, innerPlanState(state), gpu_node->inner);
	foreach(cell, gpu_node->others)
		attach_child(state, list_nth(state->css.custom_ps, foreach_current_index(cell)), lfirst_int(cell));
}

static void
prepare_operators(GpuNodeState *state)
{
	const DevicePlanSpec *spec = state->spec;
	const Compiled *compiled = state->compiled;
	PlanState *node = &state->css.ss.ps;
	Run *run = state->run;

	for (int i = 0; i < spec->noperators; i++)
	{
		bool is_last = i == spec->noperators - 1;

		if (spec->operators[i].kind == ENGINE_OPERATOR_SCAN)
			continue;
		run->recheckers[i] =
			recheck_create(&spec->operators[i], &compiled->questions[i],
						   binder_create(compiled->operators[i], is_last ? spec->limit : NULL,
										 is_last ? spec->offset : NULL, node),
						   run->inputs, node);

		/* Only for the check of EXECUTE. */
		ExecInitExprList(list_concat(list_concat_copy(spec->operators[i].keys, spec->operators[i].arguments),
									 spec->operators[i].operands),
						 node);
	}
	for (int i = 0; i < spec->ninputs; i++)
	{
		if (spec->inputs[i].kind == INPUT_ARRAY)
			run->inputs[i] = input_of_array(spec->inputs[i].array, node, compiled->inputs[i], run->channel,
											(size_t) work_mem * 1024 / 2 / spec->ninputs);
		if (run->inputs[i])
			run->inputs[i]->spools_all = bms_is_member(i, compiled->fetched);
		for (int table = 0; run->inputs[i] && table < run->inputs[i]->ntables; table++)
			run->inputs[i]->tables[table].fetcher->is_uncounted = spec->hides_rows;
	}
}

static RowMaker
make_row_maker(GpuNodeState *state, const Layout *layout, List *exprs)
{
	PlanState *node = &state->css.ss.ps;
	TupleTableSlot *slot = node->ps_ResultTupleSlot;
	List *targets = NIL;
	bool plain = true;
	ListCell *cell;

	foreach(cell, exprs)
		plain &= lfirst(cell) == NULL || IsA(lfirst(cell), Var);
	if (plain)
		return (RowMaker){reader_create(layout, state->run->inputs, exprs, slot, node->ps_ExprContext), NULL};

	foreach(cell, exprs)
	{
		int index = foreach_current_index(cell);
		Form_pg_attribute column = TupleDescAttr(slot->tts_tupleDescriptor, index);
		Node *expr = lfirst(cell)
						 ? refer_to_record(layout, lfirst(cell))
						 : (Node *) makeNullConst(column->atttypid, column->atttypmod, column->attcollation);

		targets = lappend(targets, makeTargetEntry((Expr *) expr, (AttrNumber) (index + 1), NULL, false));
	}
	return (RowMaker){
		reader_for_exprs(layout, state->run->inputs, node->ps_ExprContext, node->state),
		share_in_projection(ExecBuildProjectionInfo(targets, node->ps_ExprContext, slot, node, NULL), node)};
}

static void
prepare_result(GpuNodeState *state)
{
	const Compiled *compiled = state->compiled;

	state->run->result_binder = binder_create(compiled->projection, NULL, NULL, &state->css.ss.ps);
	state->quick = state->thorough = make_row_maker(state, &compiled->result, state->spec->targets);
	if (compiled->undecided_bits)
		state->quick = make_row_maker(state, &compiled->quick, compiled->quick_targets);
}

static bool
aggregate_privilege_walker(Node *node, ObjectType *kind)
{
	if (node != NULL && IsA(node, Aggref) &&
		pg_proc_aclcheck(((Aggref *) node)->aggfnoid, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, *kind, get_func_name(((Aggref *) node)->aggfnoid));
	return expression_tree_walker(node, aggregate_privilege_walker, kind);
}

/* PostgreSQL's own expressions are initialised for all that a device does, which checks EXECUTE. */
static void
begin_gpu_node(CustomScanState *node, EState *estate, int eflags)
{
	GpuNodeState *state = (GpuNodeState *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	Reason reason;
	ListCell *cell;

	state->gpu_node = gpu_node_load(plan);
	if (state->gpu_node->kind == GPU_NODE_AGGREGATE || state->gpu_node->kind == GPU_NODE_WINDOW)
		aggregate_privilege_walker(
			(Node *) list_make2(plan->custom_scan_tlist, plan->custom_exprs),
			&(ObjectType){state->gpu_node->kind == GPU_NODE_WINDOW ? OBJECT_FUNCTION : OBJECT_AGGREGATE});

	/* The scan has no current row.  So WHERE CURRENT OF, on a protocol's portal, must refuse it. */
	state->relations = node->ss.ss_currentRelation ? list_make1(node->ss.ss_currentRelation) : NIL;
	node->ss.ss_currentRelation = NULL;
	outerPlanState(node) = ExecInitNode(outerPlan(plan), estate, eflags & ~RANDOM_ACCESS);
	innerPlanState(node) = ExecInitNode(innerPlan(plan), estate, eflags & ~RANDOM_ACCESS);
	foreach(cell, plan->custom_plans)
		node->custom_ps =
			lappend(node->custom_ps, ExecInitNode(lfirst(cell), estate, eflags & ~RANDOM_ACCESS));
	state->spec = spec_load(plan);
	if (!state->spec)
		return;
	state->eflags = eflags;
	state->compiled = compile_device_plan(state->spec, &reason);
	if (!state->compiled)
		elog(ERROR, "a planned pipeline does not compile: %s", reason.text);

	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY))
	{
		state->run = run_create(state->spec, state->compiled, estate);
		note_device_plan_begun(state);
	}
	attach_gpu_node(state, state);
	if (state->run)
	{
		prepare_operators(state);
		prepare_result(state);
	}
}

static void
stop_run(GpuNodeState *state)
{
	ExecClearTuple(state->css.ss.ps.ps_ResultTupleSlot);
	run_stop(state->run);
}

static void
start_stock(GpuNodeState *state, const char *why)
{
	EState *estate = state->css.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	state->fallback = pstrdup(why);
	stop_run(state);
	state->stock = start_fallback(state->run, state->eflags);
	state->css.custom_ps = lappend(state->css.custom_ps, state->stock);
	state->phase = PHASE_STOCK;
	MemoryContextSwitchTo(caller);
}

static void
count_rows(GpuNodeState *state)
{
	state->has_run = true;
	if (state->css.ss.ps.instrument)
		gpu_node_count_run(state, &state->run->counters);
}

static bool
start_run(GpuNodeState *state)
{
	const Instrumentation *instrument = state->css.ss.ps.instrument;
	Run *run = state->run;

	while (!run_start(run, instrument && instrument->need_timer))
	{
		run->regret.history.key = run->channel->trouble == TROUBLE_DECLINED ? run->regret.history.key : 0;
		if (!run_prepare_retry(run, name_of(state), &run->retries))
			return false;
		stop_run(state);
		for (int i = 0; i < run->spec->ninputs; i++)
			if (run->inputs[i] && run->inputs[i]->plan)
				ExecReScan(run->inputs[i]->plan);
	}
	return true;
}

/* A write then has each table give just one row, as only PostgreSQL's scans do. */
static bool
is_rechecking(const GpuNodeState *state)
{
	return state->css.ss.ps.state->es_epq_active != NULL;
}

static void
start_device(GpuNodeState *state)
{
	const EState *estate = state->css.ss.ps.state;
	const Channel *channel = state->run->channel;
	Regret *regret = &state->run->regret;
	const char *objection = is_rechecking(state) ? "a row that was changed meanwhile is being rechecked"
							: !IsMVCCSnapshot(estate->es_snapshot) ? "the snapshot is not an ordinary one"
							: state->spec->builds_array && !Array_nulls ? "array_nulls is off"
							: !regret->spec ? regret_begin(regret, state->spec, estate)
											: NULL;

	if (objection)
	{
		regret->is_timed = false;
		start_stock(state, objection);
	}
	else if (start_run(state))
	{
		state->phase = PHASE_DEVICE;
		count_rows(state);
	}
	else
	{
		if (channel->trouble != TROUBLE_DECLINED)
			report_fallback(name_of(state), &channel->problem);
		else if (state->run->totals.has_begun)
			regret_note_decline(regret, channel->problem.text);
		start_stock(state, channel->problem.text);
	}
}

static TupleTableSlot *
next_stock_row(GpuNodeState *state)
{
	Regret *regret = &state->run->regret;
	TupleTableSlot *row = state->css.ss.ps.ps_ResultTupleSlot;

	if (regret->times_stock)
		regret_start_clock(regret);
	row = regret->stock_patience > 0 && !state->spec->is_volatile
			  ? first_row_or_repeat(state->stock, row, regret->stock_patience)
			  : pass_row_on(state->stock, row);
	regret->stock_patience = 0;
	if (regret->times_stock)
		regret_stop_clock(regret);
	return row;
}

static inline TupleTableSlot *
make_row(GpuNodeState *state, uint64 row)
{
	const RowMaker *maker = begin_row(state, row);
	TupleTableSlot *slot;

	state->position = row + 1;
	slot = reader_read(maker->reader, state->run->records, row - state->run->first);
	if (!maker->projection)
		return slot;
	state->css.ss.ps.ps_ExprContext->ecxt_scantuple = slot;
	return ExecProject(maker->projection);
}

static TupleTableSlot *
next_device_row(GpuNodeState *state, bool forward)
{
	Run *run = state->run;
	uint64 row = forward ? state->position : state->position - 2;

	if (!forward && state->position < 2)
	{
		state->position = 0;
		return NULL;
	}
	if (row < run->first || row >= run->end)
	{
		regret_start_clock(&run->regret);
		if (!run_fetch(run, row, forward))
			raise_plan_lost(state);
		regret_stop_clock(&run->regret);
		count_rows(state);
	}
	if (row < run->end)
		return make_row(state, row);

	state->position = run->end + 1;
	if (state->gpu_node->kind != GPU_NODE_SORT || !(state->eflags & RANDOM_ACCESS))
	{
		stop_run(state);
		state->phase = PHASE_END;
	}
	return NULL;
}

static pg_noinline TupleTableSlot *
next_row(GpuNodeState *state)
{
	EState *estate = state->css.ss.ps.state;
	ScanDirection direction = estate->es_direction;

	if (state->phase == PHASE_START)
	{
		estate->es_direction = ForwardScanDirection;
		start_device(state);
		estate->es_direction = direction;
	}
	if (state->phase == PHASE_DEVICE)
		return next_device_row(state, !ScanDirectionIsBackward(direction));
	return state->phase == PHASE_STOCK ? next_stock_row(state) : NULL;
}

static TupleTableSlot *
exec_gpu_node(CustomScanState *node)
{
	GpuNodeState *state = (GpuNodeState *) node;

	if (likely(!ScanDirectionIsBackward(node->ss.ps.state->es_direction) && has_record_at_hand(state)))
		return make_row(state, state->position);
	return next_row(state);
}

/* A node with changed parameters is rescanned when it is next executed, which one in the device plan never
 * is. */
static void
rescan_child(PlanState *child, bool is_executed)
{
	if (child && (!is_executed || child->chgParam == NULL))
		ExecReScan(child);
}

static void
rescan_gpu_node(CustomScanState *node)
{
	GpuNodeState *state = (GpuNodeState *) node;
	Bitmapset *changed = node->ss.ps.chgParam;
	ListCell *cell;

	state->position = state->mark = 0;
	if (state->run)
		regret_end(&state->run->regret);
	if (state->run && !state->stock)
	{
		/* A Limit has its new values by now. */
		if (state->phase == PHASE_DEVICE && state->gpu_node->kind == GPU_NODE_SORT && !changed &&
			run_rows_wanted(state->run) == state->run->top)
			return;
		stop_run(state);
		state->phase = PHASE_START;
	}
	rescan_child(outerPlanState(node), state->gpu_node->outer != NO_INPUT);
	rescan_child(innerPlanState(node), state->gpu_node->inner != NO_INPUT);
	foreach(cell, state->gpu_node->others)
	{
		PlanState *child = list_nth(node->custom_ps, foreach_current_index(cell));

		if (changed)
			UpdateChangedParamSet(child, changed);
		rescan_child(child, lfirst_int(cell) != NO_INPUT);
	}
	if (state->stock)
		rescan_fallback(state->run, state->stock, changed);
}

/* True if the node is giving what gpuext_clusters() returns, but for the order of collated text. */
bool
gives_clusters(const PlanState *node)
{
	const GpuNodeState *state = (const GpuNodeState *) node;

	return is_device_plan_top(node->plan) && state->phase == PHASE_DEVICE &&
		   state->spec->operators[state->spec->noperators - 1].kind == ENGINE_OPERATOR_COMPONENTS;
}

static void
mark_position(CustomScanState *node)
{
	GpuNodeState *state = (GpuNodeState *) node;

	if (state->stock)
		ExecMarkPos(state->stock);
	state->mark = state->position;
}

static void
restore_position(CustomScanState *node)
{
	GpuNodeState *state = (GpuNodeState *) node;

	if (state->stock)
		ExecRestrPos(state->stock);
	state->position = state->mark;
}

static void
end_gpu_node(CustomScanState *node)
{
	GpuNodeState *state = (GpuNodeState *) node;
	ListCell *cell;

	if (state->run)
	{
		regret_end(&state->run->regret);
		stop_run(state);
	}
	foreach(cell, node->custom_ps)
		ExecEndNode(lfirst(cell));
	ExecEndNode(outerPlanState(node));
	ExecEndNode(innerPlanState(node));
}

/* clang-format off */
#define GPU_NODE_NAMES(ROW) \
	ROW(GPU_NODE_SCAN,		 "GpuScan") \
	ROW(GPU_NODE_JOIN,		 "GpuHashJoin") \
	ROW(GPU_NODE_LOOP,			"GpuNestLoop") \
	ROW(GPU_NODE_FUZZY_JOIN, "GpuFuzzyJoin") \
	ROW(GPU_NODE_SORT,		 "GpuSort") \
	ROW(GPU_NODE_AGGREGATE,	 "GpuAgg") \
	ROW(GPU_NODE_WINDOW,	 "GpuWindow") \
	ROW(GPU_NODE_LIMIT,		 "GpuLimit") \
	ROW(GPU_NODE_APPEND,	 "GpuAppend") \
	ROW(GPU_NODE_SUBQUERY,	 "GpuSubquery") \
	ROW(GPU_NODE_UNNEST,	 "GpuUnnest") \
	ROW(GPU_NODE_CTE,		 "GpuCteScan")
/* clang-format on */

#define EXEC_METHODS(kind, name)                                                                             \
	[kind] = {.CustomName = (name),                                                                          \
			  .BeginCustomScan = begin_gpu_node,                                                             \
			  .ExecCustomScan = exec_gpu_node,                                                               \
			  .EndCustomScan = end_gpu_node,                                                                 \
			  .ReScanCustomScan = rescan_gpu_node,                                                           \
			  .MarkPosCustomScan = mark_position,                                                            \
			  .RestrPosCustomScan = restore_position,                                                        \
			  .ExplainCustomScan = gpu_node_explain},

static const CustomExecMethods exec_methods[GPU_NODE_KIND_COUNT] = {GPU_NODE_NAMES(EXEC_METHODS)};

static Node *
create_state(CustomScan *plan)
{
	GpuNodeState *state = (GpuNodeState *) newNode(sizeof(GpuNodeState), T_CustomScanState);

	state->css.methods = &exec_methods[gpu_node_load(plan)->kind];
	return (Node *) state;
}

/* These are not registered, as no worker ever has to find them by name. */
#define PLAN_METHODS(kind, name) [kind] = {name, create_state},
const CustomScanMethods gpu_node_methods[GPU_NODE_KIND_COUNT] = {GPU_NODE_NAMES(PLAN_METHODS)};
