/*
 * node.c
 *		Executes a pipeline from its top node.
 *
 *	START -> DEVICE -> END
 *	  |
 *	  +----> STOCK		before the first row, the device declines or keeps failing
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
#include "utils/lsyscache.h"

#include "pipeline/node.h"

#define RANDOM_ACCESS (EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)

static const char *
name_of(const LinkState *state)
{
	return state->css.methods->CustomName;
}

static void attach_link(LinkState *state, LinkState *top);

static void
attach_child(LinkState *state, PlanState *child, int input)
{
	LinkState *top = state->top;
	Run *run = top->run;

	if (child && input == NO_INPUT)
	{
		state->links = lappend(state->links, child);
		attach_link((LinkState *) child, top);
	}
	else if (child && run)
		run->sources[input] = source_of_plan(child, top->compiled->inputs[input], run->channel,
											 (size_t) work_mem * 1024 / 2 / top->spec->ninputs);
}

/* Tells the chain's nodes of their top, and makes their inputs' sources. */
static void
attach_link(LinkState *state, LinkState *top)
{
	const Link *link = state->link;
	List *members = link->table != NO_INPUT ? top->spec->inputs[link->table].members : NIL;
	ListCell *cell;

	state->top = top;
	foreach(cell, members)
		state->relations =
			lappend(state->relations,
					ExecOpenScanRelation(top->css.ss.ps.state, linitial_int(lfirst(cell)), top->eflags));
	if (link->table != NO_INPUT && top->run)
		top->run->sources[link->table] =
			source_of_tables(state->relations, members, top->compiled->inputs[link->table], top->run->channel,
							 top->run->estate);
	attach_child(state, outerPlanState(state), link->outer);
	attach_child(state, innerPlanState(state), link->inner);
	foreach(cell, link->others)
		attach_child(state, list_nth(state->css.custom_ps, foreach_current_index(cell)), lfirst_int(cell));
}

static void
prepare_steps(LinkState *state)
{
	const PipelineSpec *spec = state->spec;
	const Compiled *compiled = state->compiled;
	PlanState *node = &state->css.ss.ps;
	Run *run = state->run;

	for (int i = 0; i < spec->nsteps; i++)
	{
		bool is_last = i == spec->nsteps - 1;

		if (spec->steps[i].kind == ENGINE_OPERATOR_SCAN)
			continue;
		run->judges[i] = judge_create(&spec->steps[i], &compiled->questions[i],
									  binder_create(compiled->steps[i], is_last ? spec->limit : NULL,
													is_last ? spec->offset : NULL, node),
									  run->sources, node);

		/* Only for the check of EXECUTE. */
		ExecInitExprList(list_concat_copy(spec->steps[i].keys, spec->steps[i].arguments), node);
	}
	for (int i = 0; i < spec->ninputs; i++)
	{
		if (spec->inputs[i].kind == INPUT_ARRAY)
			run->sources[i] = source_of_array(spec->inputs[i].array, node, compiled->inputs[i], run->channel,
											  (size_t) work_mem * 1024 / 2 / spec->ninputs);
		if (run->sources[i])
			run->sources[i]->spools_all = bms_is_member(i, compiled->fetched);
		for (int table = 0; run->sources[i] && table < run->sources[i]->ntables; table++)
			run->sources[i]->tables[table].fetcher->is_uncounted = spec->hides_rows;
	}
}

static RowMaker
make_row_maker(LinkState *state, const Layout *layout, List *exprs)
{
	PlanState *node = &state->css.ss.ps;
	TupleTableSlot *slot = node->ps_ResultTupleSlot;
	List *targets = NIL;
	bool plain = true;
	ListCell *cell;

	foreach(cell, exprs)
		plain &= lfirst(cell) == NULL || IsA(lfirst(cell), Var);
	if (plain)
		return (RowMaker){reader_create(layout, state->run->sources, exprs, slot, node->ps_ExprContext),
						  NULL};

	foreach(cell, exprs)
	{
		int index = foreach_current_index(cell);
		Form_pg_attribute column = TupleDescAttr(slot->tts_tupleDescriptor, index);
		Node *expr = lfirst(cell)
						 ? refer_to_record(layout, lfirst(cell))
						 : (Node *) makeNullConst(column->atttypid, column->atttypmod, column->attcollation);

		targets = lappend(targets, makeTargetEntry((Expr *) expr, (AttrNumber) (index + 1), NULL, false));
	}
	return (RowMaker){reader_for_exprs(layout, state->run->sources, node->ps_ExprContext, node->state),
					  ExecBuildProjectionInfo(targets, node->ps_ExprContext, slot, node, NULL)};
}

static void
prepare_result(LinkState *state)
{
	const Compiled *compiled = state->compiled;

	state->run->result_binder = binder_create(compiled->projection, NULL, NULL, &state->css.ss.ps);
	state->quick = state->thorough = make_row_maker(state, &compiled->result, state->spec->targets);
	if (compiled->undecided_bits)
		state->quick = make_row_maker(state, &compiled->quick, compiled->quick_targets);
}

static bool
aggregate_privilege_walker(Node *node, void *context)
{
	if (node != NULL && IsA(node, Aggref) &&
		pg_proc_aclcheck(((Aggref *) node)->aggfnoid, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_AGGREGATE, get_func_name(((Aggref *) node)->aggfnoid));
	return expression_tree_walker(node, aggregate_privilege_walker, context);
}

/* Core's own expressions are initialised for all that a device does, which checks EXECUTE. */
static void
begin_link(CustomScanState *node, EState *estate, int eflags)
{
	LinkState *state = (LinkState *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	Reason reason;
	ListCell *cell;

	state->link = link_load(plan);
	if (state->link->kind == LINK_AGGREGATE)
		aggregate_privilege_walker((Node *) list_make2(plan->custom_scan_tlist, plan->custom_exprs), NULL);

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
	state->compiled = pipeline_compile(state->spec, &reason);
	if (!state->compiled)
		elog(ERROR, "a planned pipeline does not compile: %s", reason.text);

	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY))
	{
		state->run = run_create(state->spec, state->compiled, estate);
		note_chain_begun(state);
	}
	attach_link(state, state);
	if (state->run)
	{
		prepare_steps(state);
		prepare_result(state);
	}
}

static void
stop_run(LinkState *state)
{
	ExecClearTuple(state->css.ss.ps.ps_ResultTupleSlot);
	run_stop(state->run);
}

static void
start_stock(LinkState *state, const char *why)
{
	EState *estate = state->css.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	state->fallback = pstrdup(why);
	stop_run(state);
	state->stock = start_fallback(state->run, state->eflags);
	state->css.custom_ps = lappend(state->css.custom_ps, state->stock);
	state->phase = LINK_STOCK;
	MemoryContextSwitchTo(caller);
}

static void
count_rows(LinkState *state)
{
	state->has_run = true;
	if (state->css.ss.ps.instrument)
		link_count_run(state, &state->run->counters);
}

static bool
start_run(LinkState *state)
{
	const Instrumentation *instrument = state->css.ss.ps.instrument;
	Run *run = state->run;

	while (!run_start(run, instrument && instrument->need_timer))
	{
		if (!run_prepare_retry(run, name_of(state), &run->retries))
			return false;
		stop_run(state);
		for (int i = 0; i < run->spec->ninputs; i++)
			if (run->sources[i] && run->sources[i]->plan)
				ExecReScan(run->sources[i]->plan);
	}
	return true;
}

static void
start_device(LinkState *state)
{
	const Channel *channel = state->run->channel;

	if (!IsMVCCSnapshot(state->css.ss.ps.state->es_snapshot))
		start_stock(state, "the snapshot is not an ordinary one");
	else if (start_run(state))
	{
		state->phase = LINK_DEVICE;
		count_rows(state);
	}
	else
	{
		if (channel->trouble != TROUBLE_DECLINED)
			report_fallback(name_of(state), &channel->problem);
		start_stock(state, channel->problem.text);
	}
}

static inline TupleTableSlot *
make_row(LinkState *state, uint64 row)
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
next_device_row(LinkState *state, bool forward)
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
		if (!run_fetch(run, row, forward))
			raise_chain_lost(state);
		count_rows(state);
	}
	if (row < run->end)
		return make_row(state, row);

	state->position = run->end + 1;
	if (state->link->kind != LINK_SORT || !(state->eflags & RANDOM_ACCESS))
	{
		stop_run(state);
		state->phase = LINK_END;
	}
	return NULL;
}

static TupleTableSlot *
exec_link(CustomScanState *node)
{
	LinkState *state = (LinkState *) node;
	EState *estate = node->ss.ps.state;
	ScanDirection direction = estate->es_direction;

	if (likely(!ScanDirectionIsBackward(direction) && has_record_at_hand(state)))
		return make_row(state, state->position);

	if (state->phase == LINK_START)
	{
		estate->es_direction = ForwardScanDirection;
		start_device(state);
		estate->es_direction = direction;
	}
	if (state->phase == LINK_DEVICE)
		return next_device_row(state, !ScanDirectionIsBackward(direction));
	return state->phase == LINK_STOCK ? pass_row_on(state->stock, node->ss.ps.ps_ResultTupleSlot) : NULL;
}

/* A node with changed parameters is rescanned when it is next executed, which one in the chain never is. */
static void
rescan_child(PlanState *child, bool is_executed)
{
	if (child && (!is_executed || child->chgParam == NULL))
		ExecReScan(child);
}

static void
rescan_link(CustomScanState *node)
{
	LinkState *state = (LinkState *) node;
	Bitmapset *changed = node->ss.ps.chgParam;
	ListCell *cell;

	state->position = state->mark = 0;
	if (state->run && !state->stock)
	{
		/* A Limit has its new values by now. */
		if (state->phase == LINK_DEVICE && state->link->kind == LINK_SORT && !changed &&
			run_rows_wanted(state->run) == state->run->top)
			return;
		stop_run(state);
		state->phase = LINK_START;
	}
	rescan_child(outerPlanState(node), state->link->outer != NO_INPUT);
	rescan_child(innerPlanState(node), state->link->inner != NO_INPUT);
	foreach(cell, state->link->others)
	{
		PlanState *child = list_nth(node->custom_ps, foreach_current_index(cell));

		if (changed)
			UpdateChangedParamSet(child, changed);
		rescan_child(child, lfirst_int(cell) != NO_INPUT);
	}
	if (state->stock)
		rescan_fallback(state->stock, changed != NULL);
}

static void
mark_position(CustomScanState *node)
{
	LinkState *state = (LinkState *) node;

	if (state->stock)
		ExecMarkPos(state->stock);
	state->mark = state->position;
}

static void
restore_position(CustomScanState *node)
{
	LinkState *state = (LinkState *) node;

	if (state->stock)
		ExecRestrPos(state->stock);
	state->position = state->mark;
}

static void
end_link(CustomScanState *node)
{
	LinkState *state = (LinkState *) node;
	ListCell *cell;

	if (state->run)
		stop_run(state);
	foreach(cell, node->custom_ps)
		ExecEndNode(lfirst(cell));
	ExecEndNode(outerPlanState(node));
	ExecEndNode(innerPlanState(node));
}

/* clang-format off */
#define LINK_NAMES(ROW) \
	ROW(LINK_SCAN,		 "GpuScan") \
	ROW(LINK_JOIN,		 "GpuHashJoin") \
	ROW(LINK_FUZZY_JOIN, "GpuFuzzyJoin") \
	ROW(LINK_SORT,		 "GpuSort") \
	ROW(LINK_AGGREGATE,	 "GpuAgg") \
	ROW(LINK_LIMIT,		 "GpuLimit") \
	ROW(LINK_APPEND,	 "GpuAppend") \
	ROW(LINK_SUBQUERY,	 "GpuSubquery") \
	ROW(LINK_CTE,		 "GpuCteScan")
/* clang-format on */

#define EXEC_METHODS(kind, name)                                                                             \
	[kind] = {.CustomName = (name),                                                                          \
			  .BeginCustomScan = begin_link,                                                                 \
			  .ExecCustomScan = exec_link,                                                                   \
			  .EndCustomScan = end_link,                                                                     \
			  .ReScanCustomScan = rescan_link,                                                               \
			  .MarkPosCustomScan = mark_position,                                                            \
			  .RestrPosCustomScan = restore_position,                                                        \
			  .ExplainCustomScan = link_explain},

static const CustomExecMethods exec_methods[LINK_KIND_COUNT] = {LINK_NAMES(EXEC_METHODS)};

static Node *
create_state(CustomScan *plan)
{
	LinkState *state = (LinkState *) newNode(sizeof(LinkState), T_CustomScanState);

	state->css.methods = &exec_methods[link_load(plan)->kind];
	return (Node *) state;
}

/* These are not registered, as no worker ever has to find them by name. */
#define PLAN_METHODS(kind, name) [kind] = {name, create_state},
const CustomScanMethods link_methods[LINK_KIND_COUNT] = {LINK_NAMES(PLAN_METHODS)};
