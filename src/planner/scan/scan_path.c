/*
 * scan_path.c
 *		Offers a GpuScan path for a table.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "client/retry.h"
#include "energy/rates_shared.h"
#include "plan/scan_spec.h"
#include "expr/pg_trgm.h"
#include "planner/cost/estimate.h"
#include "planner/cost/model.h"
#include "planner/cost/trigram_estimate.h"
#include "planner/safety/row_security.h"
#include "planner/scan/scan_needs.h"
#include "planner/scan/scan_path.h"

/* With a smaller share of rows passing, the distance kernel does nearly all the work. */
#define NARROW_SHARE 0.1

/* Rows that a top-k returns for each one wanted: ties, and earlier batches' best. */
#define TOP_SURPLUS 2.0
#define DEFAULT_TOP 100.0

/* The scan takes several times longer than predicted where many strings are alike. */
#define INDEX_MARGIN 4.0

typedef struct Candidate
{
	PlannerInfo *root;
	RelOptInfo *rel;
	Relation relation;
	List *quals;
	List *targets;
	GpuScanPlan plan;
	Program *program;

	StockEstimate stock;
	DeviceCost device_cost;
} Candidate;

static Plan *
plan_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *quals, List *children)
{
	CustomScan *scan = copyObject(linitial_node(CustomScan, path->custom_private));
	GpuScanPlan plan;

	scan->scan.plan.targetlist = targets;
	scan->scan.plan.qual = extract_actual_clauses(quals, false);
	scan->scan.scanrelid = rel->relid;
	scan->flags = path->flags;
	gpuscan_load_plan(scan, &plan);
	note_scan_chosen(rel, plan.estimate.device);
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = GPUSCAN_NAME, .PlanCustomPath = plan_scan};

bool
is_scan_path(const Path *path)
{
	return IsA(path, CustomPath) && ((const CustomPath *) path)->methods == &path_methods;
}

static bool
cursor_walker(Node *node, void *context)
{
	return node != NULL && (IsA(node, CurrentOfExpr) || expression_tree_walker(node, cursor_walker, context));
}

static bool
table_is_supported(const Candidate *candidate, const RangeTblEntry *entry, Reason *reason)
{
	PlannerInfo *root = candidate->root;

	if (candidate->relation->rd_tableam != GetHeapamTableAmRoutine())
		return give_reason(reason, "it is not a heap table", NULL);
	if (entry->tablesample)
		return give_reason(reason, "TABLESAMPLE is not supported", NULL);
	if (root->parse->rowMarks != NIL)
		return give_reason(reason, "the query locks rows at this level", NULL);
	if (cursor_walker((Node *) candidate->quals, NULL))
		return give_reason(reason, "the query writes the current row of a cursor", NULL);
	if (!bms_is_empty(candidate->rel->lateral_relids))
		return give_reason(reason, "its select list refers to another table", NULL);
	return true;
}

static bool
is_in_volatile_statement(const PlannerInfo *root)
{
	for (; root; root = root->parent_root)
		if (contain_volatile_functions((Node *) root->parse))
			return true;
	return false;
}

static bool
compile(Candidate *candidate, Precomputing precomputing, Reason *reason)
{
	const Query *query = candidate->root->parse;
	GpuScanPlan *plan = &candidate->plan;

	plan->keys = current_planning->keeps_shape ? NIL : top_keys(candidate->root, candidate->rel);
	plan->precomputing = plan->hides_rows ? PRECOMPUTE_HARMLESS : precomputing;
	candidate->program =
		program_compile(candidate->quals, candidate->targets, plan->keys, plan->precomputing);
	if (!candidate->program->has_distance)
		return give_reason(reason, candidate->program->reason.text, candidate->program->reason.hint);
	if (plan->hides_rows && !scan_keeps_hidden(candidate->program, candidate->quals, reason))
		return false;
	plan->is_volatile = reads_settings(list_make2(candidate->quals, candidate->targets)) &&
						is_in_volatile_statement(candidate->root);
	plan->keys = list_truncate(plan->keys, candidate->program->nkeys);
	plan->limit = (Expr *) query->limitCount;
	plan->offset =
		query->limitOffset ? (Expr *) query->limitOffset : (Expr *) makeNullConst(INT8OID, -1, InvalidOid);
	return true;
}

static const Path *
cheapest_stock_path(const RelOptInfo *rel)
{
	ListCell *cell;

	/* The list is sorted by cost. */
	foreach(cell, rel->pathlist)
		if (!((Path *) lfirst(cell))->param_info)
			return lfirst(cell);
	elog(ERROR, "a table has no unparameterized path");
}

static bool
is_indexed(const Path *path)
{
	return path->pathtype != T_SeqScan;
}

static double
index_search_seconds(const Candidate *candidate, const Path *path)
{
	return trigram_path_seconds(candidate->root, path) / (1 + path->parallel_workers);
}

static double
postgres_seconds(const Candidate *candidate, const Path *path)
{
	return cost_to_seconds(path->total_cost * (is_indexed(path) ? INDEX_COST_SHARE : 1)) +
		   missing_seconds(&candidate->stock, path) + index_search_seconds(candidate, path);
}

/* An index applies its quals first, and so may spare a distance an overlong string. */
static bool
distances_come_last(List *quals)
{
	bool seen = false;
	ListCell *cell;

	foreach(cell, quals)
	{
		List *distances = find_distances(lfirst(cell), false);
		ListCell *distance;

		if (seen && distances == NIL)
			return false;
		foreach(distance, distances)
			seen |= distance_form(lfirst(distance))->score == SCORE_NONE;
	}
	return true;
}

static bool
param_walker(Node *node, void *context)
{
	return node != NULL && (IsA(node, Param) || expression_tree_walker(node, param_walker, context));
}

/* Nothing says how soon an index's order meets a match for a term that is not known yet.  It may be at once.
 */
static bool
may_match_early(const Candidate *candidate)
{
	const PlannerInfo *root = candidate->root;
	ListCell *cell;

	if (root->limit_tuples <= 0 || root->query_pathkeys == NIL ||
		!param_walker((Node *) find_distances(candidate->quals, false), NULL))
		return false;
	foreach(cell, candidate->rel->pathlist)
		if (pathkeys_contained_in(root->query_pathkeys, ((const Path *) lfirst(cell))->pathkeys))
			return true;
	return false;
}

static ScanWork
describe_scan(const Candidate *candidate, const Hello *service)
{
	PlannerInfo *root = candidate->root;
	RelOptInfo *rel = candidate->rel;
	const Program *program = candidate->program;
	ScanWork work = {
		.service = service, .program = program, .rows = Max(rel->tuples, 1), .pages = Max(rel->pages, 1)};
	List *device_quals = NIL;
	List *postgres_quals = NIL;
	bool too_long = false;
	QualCost cost;
	ListCell *cell;

	for (int i = 0; i < program->code.ncolumns; i++)
		if (engine_is_string(program->column_types[i]))
			work.text_bytes += trigram_bytes(program->columns[i], estimate_length(root, program->columns[i]));
	for (int i = 0; i < program->code.nnodes; i++)
	{
		const EngineNode *node = &program->code.nodes[i];
		double first;
		double second;

		if (!engine_op_is(node->op, ENGINE_MEASURE) || engine_op_is(node->op, ENGINE_BY_TRIGRAMS))
			continue;
		first = estimate_length(root, program->nodes[node->args[ENGINE_ARG_SOURCE]]);
		second = estimate_length(root, program->nodes[node->args[ENGINE_ARG_TARGET]]);
		work.cells += first * second;
		too_long |= Max(first, second) > ENGINE_MAX_CHARS;
	}
	foreach(cell, candidate->quals)
	{
		List **quals = bms_is_member(foreach_current_index(cell), program->device_quals) ? &device_quals
																						 : &postgres_quals;

		*quals = lappend(*quals, lfirst(cell));
	}

	work.rows_out = postgres_quals == NIL
						? candidate->stock.rows
						: clamp_row_est(work.rows * estimate_selectivity(root, rel, device_quals));
	if (program->nkeys > 0)
		work.rows_out =
			Min(work.rows_out, TOP_SURPLUS * (root->limit_tuples > 0 ? root->limit_tuples : DEFAULT_TOP));
	cost_qual_eval(&cost, postgres_quals, root);
	work.postgres_seconds = cost_to_seconds(cost.per_tuple);

	/* PostgreSQL would get most rows back, or computes a distance all the same. */
	if (too_long)
		work.rows_out = work.rows;
	if (too_long || program->reason.text)
		work.postgres_seconds += missing_seconds(&candidate->stock, cheapest_stock_path(rel)) / work.rows;
	work.narrows = work.rows_out < work.rows * NARROW_SHARE;
	work.residency = find_residency(candidate->relation, program, service, work.pages,
									work.rows * row_bytes(program, work.text_bytes));
	return work;
}

/* Predicts the making of all of a path's rows.  Its row count must still be PostgreSQL's estimate. */
static Prediction
predict_stock_path(const Candidate *candidate, const Hello *service, const Path *path)
{
	return predict_workers(service, path->parallel_workers, postgres_seconds(candidate, path));
}

/* The best that PostgreSQL has, with the start of its workers. */
static void
find_rival(const Candidate *candidate, const Hello *service, NodeEstimate *estimate)
{
	const RelOptInfo *rel = candidate->rel;
	const Path *partial = rel->partial_pathlist != NIL ? linitial(rel->partial_pathlist) : NULL;
	Prediction parallel;

	estimate->rival = predict_stock_path(candidate, service, cheapest_stock_path(rel));
	if (!partial)
		return;
	parallel = add_predictions(predict_stock_path(candidate, service, partial),
							   predict_energy(service, rates.postgres.launch, 0), 1);
	if (price(service, parallel) >= price(service, estimate->rival))
		return;
	estimate->rival = parallel;
	estimate->rival_workers = partial->parallel_workers;
}

/* Gives PostgreSQL's paths the distances' true cost, our row estimate and their workers' power. */
static void
reprice_stock(const Candidate *candidate, const Hello *service)
{
	RelOptInfo *rel = candidate->rel;
	List *paths = list_concat_copy(rel->pathlist, rel->partial_pathlist);
	int serial = list_length(rel->pathlist);
	double scale = candidate->stock.rows / rel->rows;
	ListCell *cell;

	rel->pathlist = rel->partial_pathlist = NIL;
	foreach(cell, paths)
	{
		Path *path = lfirst(cell);
		Cost search = seconds_to_cost(index_search_seconds(candidate, path));

		path->startup_cost += search;
		path->total_cost += search + seconds_to_cost(missing_seconds(&candidate->stock, path));
		path->rows = clamp_row_est(path->rows * scale);
		if (gpuext_mode == MODE_ALWAYS && !path->param_info)
			continue;
		if (foreach_current_index(cell) < serial)
			add_path(rel, path);
		else
		{
			path->total_cost = Max(price(service, predict_workers(service, path->parallel_workers,
																  cost_to_seconds(path->total_cost))),
								   path->startup_cost);
			add_partial_path(rel, path);
		}
	}
	foreach(cell, rel->ppilist)
		((ParamPathInfo *) lfirst(cell))->ppi_rows =
			clamp_row_est(((ParamPathInfo *) lfirst(cell))->ppi_rows * scale);
	rel->rows = candidate->stock.rows;
}

static Path *
make_path(Candidate *candidate, const Hello *service, bool explaining)
{
	ScanWork work = describe_scan(candidate, service);
	NodeEstimate *estimate = &candidate->plan.estimate;
	const DeviceCost *device_cost = &candidate->device_cost;
	CustomPath *path = makeNode(CustomPath);
	CustomScan *scan = makeNode(CustomScan);

	candidate->device_cost = place_work(service, cost_fuzzy_scan, &work, 1, explaining, estimate);
	find_rival(candidate, service, estimate);
	if (is_worth_warming(device_cost) && (device_cost->all.seconds - device_cost->charged) * PREWARM_GAIN <
											 postgres_seconds(candidate, cheapest_stock_path(candidate->rel)))
		request_prewarm(candidate->relation, candidate->program, work.pages, estimate->placement.device);
	scan->methods = &gpuscan_plan_methods;
	gpuscan_store_plan(&candidate->plan, scan);

	path->path.pathtype = T_CustomScan;
	path->path.parent = candidate->rel;
	path->path.pathtarget = candidate->rel->reltarget;
	path->path.rows = Min(candidate->stock.rows, work.rows_out);
	path->path.startup_cost = price_at(service, device_cost, 0);
	path->path.total_cost = price_at(service, device_cost, 1);
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION | CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	path->custom_private = list_make1(scan);
	path->methods = &path_methods;
	return &path->path;
}

/* PostgreSQL may do better to evaluate a condition for the rows that are left, than to cache it for all. */
static Path *
make_best_path(Candidate *candidate, const Hello *service, bool explaining)
{
	Path *path = make_path(candidate, service, explaining);
	Candidate other = *candidate;
	Path *plainer;

	if (gpuext_mode == MODE_ALWAYS || !candidate->program->precomputes_condition ||
		!compile(&other, PRECOMPUTE_OPERANDS, &(Reason){0}))
		return path;
	plainer = make_path(&other, service, explaining);
	if (plainer->total_cost >= path->total_cost)
		return path;
	*candidate = other;
	return plainer;
}

/* Gives the path the place and the estimates of the sequential scan, so that the rest of the plan stays. */
static bool
replace_sequential_scan(RelOptInfo *rel, Path *path)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		const Path *stock = lfirst(cell);

		if (stock->pathtype != T_SeqScan || stock->param_info)
			continue;
		path->rows = stock->rows;
		path->startup_cost = stock->startup_cost;
		path->total_cost = stock->total_cost;
		lfirst(cell) = path;
		return true;
	}
	return false;
}

static bool
offer_path(Planning *planning, Candidate *candidate, const RangeTblEntry *entry, Reason *reason)
{
	const Hello *service;
	const Path *stock_path;
	Path *path;
	double alone;

	if (find_distances(candidate->quals, false) == NIL && find_distances(candidate->targets, false) == NIL)
		return give_reason(reason, "no edit distance is computed while this table is scanned",
						   "A distance between two tables is decided with their join.");
	if (!table_is_supported(candidate, entry, reason))
		return false;
	candidate->stock = estimate_stock(candidate->root, candidate->rel, candidate->quals, candidate->targets);
	stock_path = cheapest_stock_path(candidate->rel);
	if (gpuext_mode != MODE_ALWAYS && postgres_seconds(candidate, stock_path) < least_scan_seconds())
		return give_reason(reason, "too few rows are compared to gain from a device", FORCING_HINT);
	if (is_indexed(stock_path) && !distances_come_last(candidate->quals))
		return give_reason(reason, "an index rules out rows before their distance is computed", NULL);
	if (gpuext_mode != MODE_ALWAYS && may_match_early(candidate))
		return give_reason(reason, "an index has the rows in order, and may come to a match at once",
						   FORCING_HINT);
	if (!compile(candidate, PRECOMPUTE_CONDITIONS, reason))
		return false;
	await_starting_service(postgres_seconds(candidate, stock_path));
	service = service_for_work(reason);
	if (!service)
		return false;
	rates_refresh(service);

	/* An index scan gives way only to a scan that is quicker now, even if no helper can start. */
	path = make_best_path(candidate, service, planning->explaining);
	alone = candidate->plan.estimate.run.seconds + candidate->device_cost.helped;
	if (gpuext_mode != MODE_ALWAYS && is_indexed(stock_path) &&
		postgres_seconds(candidate, stock_path) < alone * INDEX_MARGIN)
	{
		*reason =
			explain_loss(service, &candidate->device_cost,
						 seconds_to_cost(alone - postgres_seconds(candidate, stock_path) / INDEX_MARGIN),
						 "it has an index");
		return false;
	}

	/* It stands unless the path is chosen. */
	if (planning->explaining)
	{
		Cost excess = path->total_cost - price(service, candidate->plan.estimate.rival);

		*reason = explain_loss(service, &candidate->device_cost, excess,
							   excess > 0 ? "too few rows are compared"
										  : "it can stop early, or has its rows in order");
	}
	if (planning->keeps_shape)
		return (gpuext_mode == MODE_ALWAYS ||
				path->total_cost < price(service, candidate->plan.estimate.rival)) &&
			   replace_sequential_scan(candidate->rel, path);
	planning->repriced = true;
	reprice_stock(candidate, service);
	add_path(candidate->rel, path);
	return true;
}

/* Within a security barrier, the view's conditions and those pushed into it have one security level. */
static bool
hides_rows(const PlannerInfo *root)
{
	ListCell *cell;

	for (const PlannerInfo *outer = root->parent_root; outer; outer = outer->parent_root)
		foreach(cell, outer->parse->rtable)
			if (lfirst_node(RangeTblEntry, cell)->security_barrier)
				return true;
	return root->qual_security_level > 0;
}

void
add_scan_path(Planning *planning, PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry)
{
	Decision *decision = palloc0(sizeof(Decision));
	Candidate candidate = {.root = root,
						   .rel = rel,
						   .relation = table_open(entry->relid, NoLock),
						   .quals = ordered_quals(rel),
						   .targets = scan_targets(root, rel),
						   .plan.hides_rows = hides_rows(root)};

	decision->rel = rel;
	decision->relation = entry->relid;
	offer_path(planning, &candidate, entry, &decision->reason);
	planning->decisions = lappend(planning->decisions, decision);
	table_close(candidate.relation, NoLock);
}
