/*
 * node_explain.c
 *		The lines in EXPLAIN of a device plan's nodes, and their row counts.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"

#include "executor/explain.h"
#include "plan/members.h"
#include "executor/node.h"

/*
 * The join above reads an indexed table through its hash table, not by running its operators.
 * One with a lateral subquery may have taken over the conditions that hide rows, and left others.
 */
static bool
shows_whole_table(const GpuNodeState *state)
{
	const DevicePlanSpec *spec = state->top->spec;

	if (state->gpu_node->table == NO_INPUT)
		return false;
	for (const OperatorSpec *op = spec->operators; op < spec->operators + spec->noperators; op++)
	{
		bool is_lateral = op + 1 < spec->operators + spec->noperators && op[1].sort.by_left_row;

		if ((op->indexed || (is_lateral && spec->hides_rows)) && op->right == state->gpu_node->last_op)
			return true;
	}
	return false;
}

/* Nodes below the top are never executed.  This gives them the rows that their operators have made so far. */
void
gpu_node_count_run(GpuNodeState *state, const PlanCounters *counters)
{
	const GpuNode *gpu_node = state->gpu_node;
	Instrumentation *instrument = state->css.ss.ps.instrument;
	ListCell *cell;

	if (state != state->top)
	{
		uint64 rows = shows_whole_table(state) ? counters->inputs[gpu_node->table].rows
											   : counters->operators[gpu_node->last_op].rows;

		InstrStartNode(instrument);
		InstrStopNode(instrument, 0);
		instrument->tuplecount = (double) rows;
	}
	foreach(cell, state->gpu_nodes)
		gpu_node_count_run(lfirst(cell), counters);
}

/* For an operator between the node's first and last. */
static bool
has_operator(const GpuNodeState *state, int op)
{
	ListCell *cell;

	foreach(cell, state->gpu_nodes)
	{
		const GpuNode *gpu_node = ((const GpuNodeState *) lfirst(cell))->gpu_node;

		if (op >= gpu_node->first_op && op <= gpu_node->last_op)
			return false;
	}
	return true;
}

static const char *
join_type_name(JoinType type)
{
	static const char *const names[] = {[JOIN_INNER] = "Inner", [JOIN_LEFT] = "Left", [JOIN_FULL] = "Full",
										[JOIN_RIGHT] = "Right", [JOIN_SEMI] = "Semi", [JOIN_ANTI] = "Anti"};

	return type < lengthof(names) ? names[type] : is_right_anti_join(type) ? "Right Anti" : "Right Semi";
}

static void
explain_quals(const char *label, List *quals, List *context, ExplainState *es)
{
	if (quals != NIL)
		ExplainPropertyText(label,
							deparse_expression((Node *) make_ands_explicit(quals), context,
											   explains_several_tables(es), false),
							es);
}

static void
explain_keys(const char *label, const OperatorSpec *op, List *keys, List *context, ExplainState *es)
{
	List *described = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		EngineKey key = key_order(op, foreach_current_index(cell));

		described =
			lappend(described, describe_key(&(SortKeySpec){lfirst(cell), key.descending, key.nulls_first},
											context, es->verbose || explains_several_tables(es)));
	}
	if (described != NIL)
		ExplainPropertyList(label, described, es);
	if (op->sort.per_group > 0)
		ExplainPropertyUInteger(op->sort.by_left_row ? "Limit" : "Rows per Partition", NULL,
								op->sort.per_group, es);
}

static void
explain_join(const GpuNodeState *state, const OperatorSpec *join, List *shown, List *context,
			 ExplainState *es)
{
	const GpuNode *gpu_node = state->gpu_node;

	ExplainPropertyText("Join Type", join_type_name(gpu_node->join_type), es);
	explain_quals("Hash Cond", list_nth(shown, SHOWN_KEYS), context, es);
	explain_quals("Join Filter", list_nth(shown, SHOWN_QUALS), context, es);
	if (gpu_node->last_op > gpu_node->main_op && join[1].sort.by_left_row)
		explain_keys("Sort Key", &join[1], list_nth(shown, SHOWN_ORDER), context, es);
	if (join->fuzzy.nearest > 0)
		ExplainPropertyUInteger(join->fuzzy.overall ? "Nearest Pairs" : "Nearest per Row", NULL,
								join->fuzzy.nearest, es);
}

static void
explain_lookup(const OperatorSpec *join, List *keys, List *context, ExplainState *es)
{
	ExplainPropertyText("Lookup Type",
						join->join == ENGINE_JOIN_NOT_IN ? "Not In"
						: join->join == ENGINE_JOIN_ANTI ? "Not Exists"
														 : "In",
						es);
	explain_quals("Lookup Key", keys, context, es);
}

/* Names the subquery or common table expression that a node reads. */
static void
explain_plan_input(const char *label, const GpuNodeState *state, ExplainState *es)
{
	int index = bms_next_member(((CustomScan *) state->css.ss.ps.plan)->custom_relids, -1);
	const RangeTblEntry *entry = index > 0 ? rt_fetch(index, es->rtable) : NULL;

	if (entry)
		ExplainPropertyText(
			label, quote_identifier(entry->rtekind == RTE_CTE ? entry->ctename : entry->eref->aliasname), es);
}

static void
explain_work(const GpuNodeState *state, List *ancestors, ExplainState *es)
{
	List *shown = ((CustomScan *) state->css.ss.ps.plan)->custom_exprs;
	const GpuNode *gpu_node = state->gpu_node;
	const OperatorSpec *op = &state->top->spec->operators[Max(gpu_node->main_op, 0)];
	List *context = set_deparse_context_plan(es->deparse_cxt, state->css.ss.ps.plan, ancestors);
	List *keys = list_nth(shown, SHOWN_KEYS);
	int on_postgres = 0;

	switch (gpu_node->kind)
	{
		case GPU_NODE_SCAN:
			if (gpu_node->main_op != NO_OPERATOR)
				explain_lookup(op, keys, context, es);
			break;
		case GPU_NODE_JOIN:
		case GPU_NODE_LOOP:
		case GPU_NODE_FUZZY_JOIN:
			explain_join(state, op, shown, context, es);
			break;
		case GPU_NODE_SORT:
			explain_keys("Sort Key", op, keys, context, es);
			break;
		case GPU_NODE_AGGREGATE:
		case GPU_NODE_WINDOW:
			explain_keys(gpu_node->kind == GPU_NODE_WINDOW ? "Partition Key" : "Group Key", op, keys, context,
						 es);
			if (gpu_node->sets > 0)
				ExplainPropertyInteger("Grouping Set Count", NULL, gpu_node->sets, es);
			explain_quals("Filter", list_nth(shown, SHOWN_QUALS), context, es);
			break;
		case GPU_NODE_SUBQUERY:
			explain_plan_input("Subquery", state, es);
			break;
		case GPU_NODE_CTE:
			explain_plan_input("CTE Name", state, es);
			break;
		case GPU_NODE_UNNEST:
			ExplainPropertyText("Array", deparse_expression(linitial(keys), context, true, false), es);
			break;
		case GPU_NODE_LIMIT:
		case GPU_NODE_APPEND:
		case GPU_NODE_KIND_COUNT:
			break;
	}
	if (gpu_node->initplan)
		ExplainPropertyText("Value of", gpu_node->initplan, es);

	for (int i = gpu_node->first_op; i <= gpu_node->last_op; i++)
		if (has_operator(state, i))
			on_postgres +=
				list_length(host_quals(&state->top->spec->operators[i], state->top->compiled->operators[i]));
	if (on_postgres > 0)
		ExplainPropertyInteger("Conditions on Core", NULL, on_postgres, es);
}

static void
explain_kernel(EngineKernel kernel, ExplainState *es)
{
	static const char *const reasons[ENGINE_KERNEL_COUNT] = {
		[ENGINE_KERNEL_OFF] = "gpuext.compile is off",
		[ENGINE_KERNEL_FEW_ROWS] = "there are too few rows",
		[ENGINE_KERNEL_NO_NVRTC] = "NVRTC was not found",
		[ENGINE_KERNEL_FAILED] = "compiling failed; see the server log",
		[ENGINE_KERNEL_PENDING] = "the kernel is being compiled",
		[ENGINE_KERNEL_VERIFIED] = "the kernel compiles, but needs a GPU"};

	ExplainPropertyText("Algorithm", kernel == ENGINE_KERNEL_SORTED ? "sort" : "hash", es);
	ExplainPropertyText("Kernel", kernel == ENGINE_KERNEL_COMPILED ? "compiled" : "precompiled", es);
	if (reasons[kernel])
		ExplainPropertyText("Not Compiled", reasons[kernel], es);
}

/*
 * Each comparison, and each part of a table, may have been searched in its own way.  This names
 * the most selective.
 */
static void
explain_search(const EngineCounters *join, ExplainState *es)
{
	if (join->methods != 0)
		ExplainPropertyText("Algorithm",
							join->methods >> ENGINE_METHOD_SEGMENTS & 1	  ? "segments"
							: join->methods >> ENGINE_METHOD_PREFIXES & 1 ? "prefixes"
							: join->methods >> ENGINE_METHOD_SWEEP & 1	  ? "sweep"
							: join->methods >> ENGINE_METHOD_RANGE & 1	  ? "range"
																		  : "every pair",
							es);
	ExplainPropertyUInteger("Candidate Pairs", NULL, join->candidates, es);
}

static void
explain_operators(const GpuNodeState *state, const PlanCounters *counters, ExplainState *es)
{
	const GpuNode *gpu_node = state->gpu_node;
	const EngineCounters *main =
		gpu_node->main_op == NO_OPERATOR ? NULL : &counters->operators[gpu_node->main_op];
	bool sorts = gpu_node->kind == GPU_NODE_SORT || gpu_node->kind == GPU_NODE_AGGREGATE ||
				 gpu_node->kind == GPU_NODE_WINDOW;
	uint64 rechecked = 0;
	uint64 skipped = 0;
	uint64 spilled = 0;
	uint64 waves = 0;

	for (int i = gpu_node->first_op; i <= gpu_node->last_op; i++)
	{
		rechecked += has_operator(state, i) ? counters->operators[i].rechecked : 0;
		skipped += has_operator(state, i) ? counters->operators[i].skipped : 0;
		spilled += has_operator(state, i) ? counters->operators[i].spilled : 0;
		if (has_operator(state, i) && state->top->spec->operators[i].wave_pieces > 0)
			waves += counters->operators[i].parts;
	}
	if (waves > 0)
		ExplainPropertyUInteger("Waves", NULL, waves, es);
	if (skipped > 0)
		ExplainPropertyUInteger("Rows Skipped", NULL, skipped, es);
	if (main && main->built + main->recalled > 0)
		ExplainPropertyText(sorts									? "Collation Ranks"
							: gpu_node->kind == GPU_NODE_FUZZY_JOIN ? "Search Index"
																	: "Hash Table",
							main->built == 0	  ? "cached"
							: main->recalled == 0 ? "built"
												  : "built and cached",
							es);
	if (main && gpu_node->kind == GPU_NODE_FUZZY_JOIN)
		explain_search(main, es);
	else if (main && !sorts)
		ExplainPropertyText("Algorithm",
							main->methods >> ENGINE_METHOD_SPARSE & 1		 ? "sparse"
							: main->methods >> ENGINE_METHOD_PARTITIONED & 1 ? "partitioned"
							: main->methods >> ENGINE_METHOD_RANGE & 1		 ? "range"
							: main->methods >> ENGINE_METHOD_EVERY_PAIR & 1	 ? "every pair"
																			 : "hash",
							es);
	if (main && gpu_node->kind == GPU_NODE_AGGREGATE)
		explain_kernel(main->kernel, es);
	if (main && main->key_filter)
		ExplainPropertyBool("Key Filter", true, es);
	if (main && main->parts > 0)
		ExplainPropertyUInteger(gpu_node->kind == GPU_NODE_SORT ? "Runs" : "Partitions", NULL, main->parts,
								es);
	if (main && main->device_rows > 0)
	{
		double share = 100.0 * (double) main->helper_rows / (double) (main->device_rows + main->helper_rows);

		ExplainPropertyFloat("Share of Device", "%", 100 - share, 0, es);
		ExplainPropertyFloat("Share of CPU Helpers", "%", share, 0, es);
	}
	if (spilled > 0)
		ExplainPropertyUInteger("Work in Host Memory", "kB", spilled / 1024, es);
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes a null "main" for null counters */
	if (counters->operators[gpu_node->last_op].fused)
		ExplainPropertyBool("Fused", true, es);
	if (rechecked > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Rows Left to Core", NULL, rechecked, es);
}

static void
explain_counts(const GpuNodeState *state, ExplainState *es)
{
	const GpuNode *gpu_node = state->gpu_node;
	const Run *run = state->top->run;
	const PlanCounters *counters = &run->totals.counters;
	uint64 bytes = 0;

	if (gpu_node->table != NO_INPUT)
	{
		const InputCounters *table = &counters->inputs[gpu_node->table];

		ExplainPropertyUInteger("Rows Cached", NULL, table->rows_cached, es);
		ExplainPropertyUInteger("Rows Streamed", NULL, table->rows - table->rows_cached, es);
		explain_mapped_rows(table->rows_mapped, es);
	}
	for (int i = gpu_node->first_op; i <= gpu_node->last_op; i++)
		if (has_operator(state, i) && run->spec->operators[i].kind == ENGINE_OPERATOR_SCAN)
			bytes += counters->inputs[run->spec->operators[i].source].bytes_to_device;
	if (bytes > 0 || gpu_node->table != NO_INPUT || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Bytes to Device", NULL, bytes, es);
	if (state == state->top)
		ExplainPropertyUInteger("Bytes from Device", NULL, run->totals.bytes_from_device, es);
	explain_operators(state, counters, es);
}

#define LEAST_SHOWN_WAIT_NS 5000000

static void
explain_times(const GpuNodeState *state, ExplainState *es)
{
	const PlanCounters *counters = &state->top->run->totals.counters;
	uint64 time_ns = 0;

	for (int i = state->gpu_node->first_op; i <= state->gpu_node->last_op; i++)
		time_ns += has_operator(state, i) ? counters->operators[i].time_ns : 0;
	if (state == state->top && counters->waited_ns >= LEAST_SHOWN_WAIT_NS)
		ExplainPropertyFloat("Waited for Memory", "ms", (double) counters->waited_ns / 1e6, 3, es);
	ExplainPropertyFloat("Device Time", "ms", (double) time_ns / 1e6, 3, es);
}

/* If an input has several tables, the first that is not cached gives the reason. */
static void
explain_tables(const GpuNodeState *state, ExplainState *es)
{
	const GpuNodeState *top = state->top;
	int input = state->gpu_node->table;
	List *members = top->spec->inputs[input].members;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, members != NIL ? state->relations : NIL)
		names = lappend(
			names, unconstify(char *, quote_identifier(RelationGetRelationName((Relation) lfirst(cell)))));
	if (names != NIL)
		ExplainPropertyList("Tables", names, es);
	foreach(cell, state->relations)
	{
		int i = foreach_current_index(cell);

		if (explain_cache(
				lfirst(cell),
				member_program(top->compiled->inputs[input], members != NIL ? list_nth(members, i) : NIL),
				top->run ? top->run->inputs[input]->tables[i].upload : NULL, es))
			break;
	}
}

/*
 * The top runs all subplans, with arguments that refer to its records.  EXPLAIN can name those only as
 * the plan has them, so each goes back to the node in whose expressions it is.  Nothing runs after this.
 */
static bool
reclaim_subplans(Node *node, GpuNodeState *state)
{
	PlanState *own = &state->css.ss.ps;
	PlanState *top = &state->top->css.ss.ps;
	ListCell *cell;

	if (node != NULL && IsA(node, SubPlan))
		foreach(cell, list_copy(top->subPlan))
		{
			SubPlanState *subplan = lfirst(cell);

			if (subplan->subplan->plan_id != ((SubPlan *) node)->plan_id)
				continue;
			subplan->subplan = (SubPlan *) node;
			top->subPlan = list_delete_ptr(top->subPlan, subplan);
			own->subPlan = lappend(own->subPlan, subplan);
		}
	return expression_tree_walker(node, reclaim_subplans, state);
}

void
gpu_node_explain(CustomScanState *node, List *ancestors, ExplainState *es)
{
	const GpuNodeState *state = (GpuNodeState *) node;
	const GpuNodeState *top = state->top;
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	int table = state->gpu_node->table;

	reclaim_subplans((Node *) list_make4(plan->scan.plan.targetlist, plan->scan.plan.qual, plan->custom_exprs,
										 plan->custom_scan_tlist),
					 (GpuNodeState *) node);
	ExplainPropertyText("Device",
						top->has_run	? device_name(top->run->destination.device)
						: top->fallback ? "none"
										: device_name(top->spec->estimate.device),
						es);
	explain_work(state, ancestors, es);
	if (state == top)
		node_estimate_explain(node_estimate_of(plan), es);

	/* A device works on hidden rows too, so each of its counts and choices can depend on their values. */
	if (es->analyze && top->has_run && !top->spec->hides_rows)
		explain_counts(state, es);
	if (es->analyze && top->has_run && es->timing)
		explain_times(state, es);
	if (state->fallback)
		ExplainPropertyText("Fallback", state->fallback, es);
	if (table != NO_INPUT)
		explain_tables(state, es);
}
