/*
 * tables.c
 *		Makes a logical table of any kind of scan, or of the scans of a table's partitions.
 *
 * An index stays in use if a device could not test its conditions, or if it is quicker than the
 * device's scan.  PostgreSQL then supplies the rows that it finds.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "expr/lower.h"
#include "plan/members.h"
#include "plan/scan_spec.h"
#include "planner/analyze/notes.h"
#include "planner/analyze/planning.h"
#include "planner/analyze/plans.h"
#include "planner/analyze/stock_model.h"
#include "planner/cost/model.h"
#include "planner/logical/logical.h"
#include "planner/safety/raising.h"

/* A table is loaded in the place of its index only if that pays within so many executions. */
#define PAYING_RUNS 100.0

/* In the backend's rows of a result, the time to supply a row. */
#define SUPPLIED_ROW 10.0

/* A scan's expressions, on the columns of its table. */
typedef struct ScanExprs
{
	List *targets;
	List *index_quals;
	List *quals; /* all of them, in the order of their evaluation */
} ScanExprs;

static bool
is_plain_scan(const Plan *plan)
{
	return IsA(plan, SeqScan) || IsA(plan, BitmapHeapScan) ||
		   (IsA(plan, IndexScan) && ((const IndexScan *) plan)->indexorderby == NIL) ||
		   (IsA(plan, IndexOnlyScan) && ((const IndexOnlyScan *) plan)->indexorderby == NIL);
}

static Plan *
below_sort(Plan *plan)
{
	return IsA(plan, Sort) ? plan->lefttree : plan;
}

/* Sequential scans of partitions are left as they are, unless they have a parameter to lift. */
bool
is_table_scan(const Normalizer *normalizer, const Plan *plan)
{
	bool is_changed = is_correlated(normalizer, plan);
	ListCell *cell;

	if (is_fuzzy_scan(plan))
		return is_changed && !scan_has_top(plan);
	if (!appends_partitions(normalizer->options.statement, plan))
		return is_plain_scan(plan);
	if (!is_changed && prunes_partitions(plan))
		return false;
	foreach(cell, other_children(plan))
	{
		if (!is_plain_scan(below_sort(lfirst(cell))) || below_sort(lfirst(cell))->initPlan != NIL)
			return false;
		is_changed |= !IsA(lfirst(cell), SeqScan);
	}
	return is_changed;
}

static Node *
index_column_mutator(Node *node, List *columns)
{
	const Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, index_column_mutator, columns);
	if (var->varno == INDEX_VAR)
		return index_column_mutator((Node *) get_tle_by_resno(columns, var->varattno)->expr, NIL);
	return (Node *) makeVar(var->varno, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
}

/* The scan of a partial index leaves out the conditions that its predicate implies. */
static List *
index_predicate(Oid index, Index scanrelid)
{
	Relation relation = index_open(index, AccessShareLock);
	List *predicate = RelationGetIndexPredicate(relation);

	index_close(relation, NoLock);
	return renumber(predicate, 1, (int) scanrelid);
}

static ScanExprs
exprs_of_scan(const Plan *plan)
{
	const IndexScan *scan = (const IndexScan *) plan;
	const IndexOnlyScan *only = (const IndexOnlyScan *) plan;
	Index index = ((const Scan *) plan)->scanrelid;
	List *quals = IsA(plan, IndexScan)
					  ? list_concat_copy(index_predicate(scan->indexid, index), scan->indexqualorig)
				  : IsA(plan, IndexOnlyScan)
					  ? list_concat_copy(index_predicate(only->indexid, index), only->recheckqual)
				  : IsA(plan, BitmapHeapScan) ? ((const BitmapHeapScan *) plan)->bitmapqualorig
											  : NIL;
	List *all = (List *) index_column_mutator((Node *) list_make3(target_exprs(plan), quals, plan->qual),
											  IsA(plan, IndexOnlyScan) ? only->indextlist : NIL);

	return (ScanExprs){linitial(all), lsecond(all), list_concat_unique(list_copy(lsecond(all)), lthird(all))};
}

/* NIL unless all partitions are scanned for the same columns under the same conditions, in whatever order. */
static List *
match_partitions(const PlannedStmt *statement, List *scans, const ScanExprs *exprs)
{
	List *vars = vars_of(list_make2(exprs->targets, exprs->quals));
	List *members = NIL;
	ListCell *cell;

	foreach(cell, scans)
	{
		ScanExprs own = exprs_of_scan(lfirst(cell));
		List *member = match_member(statement->rtable, ((Scan *) linitial(scans))->scanrelid,
									((Scan *) lfirst(cell))->scanrelid, vars);
		List *quals = for_member(exprs->quals, member);

		if (!equal(for_member(exprs->targets, member), own.targets) || !are_same_quals(quals, own.quals))
			return NIL;
		members = lappend(members, member);
	}
	return members;
}

/* A list of any length is looked up, and so needs no place in a program. */
static bool
is_lookup(const ScalarArrayOpExpr *qual)
{
	return IsA(qual, ScalarArrayOpExpr) && qual->useOr && is_scalar(lsecond(qual->args)) &&
		   IsA(strip_relabel(linitial(qual->args)), Var) && as_device_value(linitial(qual->args));
}

/* Returns the program of an index's conditions, or NULL if a device could not evaluate them. */
static Program *
compile_index_quals(List *quals)
{
	Program *program = program_create();
	ListCell *cell;

	program_add_quals(program, quals);
	foreach(cell, quals)
	{
		const ScalarArrayOpExpr *qual = lfirst(cell);

		if (bms_is_member(foreach_current_index(cell), program->device_quals))
			continue;
		if (!is_lookup(qual))
			return NULL;
		program_add_column(program, as_device_value(linitial(qual->args)));
	}
	return program;
}

/* The first partition stands for all. */
static bool
index_is_quicker(const Normalizer *normalizer, const Plan *plan, const Logical *table, const Program *program)
{
	const PlannedStmt *statement = normalizer->options.statement;
	const Hello *service = normalizer->options.service;
	TableSize first = table_size(statement, table->scanrelid);
	DeviceKind device = likely_device(service);
	Throughput throughput = throughput_of(service, device, table->tuples);
	Relation relation = table_open(rt_fetch(table->scanrelid, statement->rtable)->relid, NoLock);
	Residency residency =
		find_residency(relation, program, service, first.pages, table->tuples * row_bytes(program, 0));
	TransferCost transfer = predict_transfer(device, program, first.pages * table->tuples / first.tuples,
											 table->tuples, 0, &residency);

	table_close(relation, NoLock);
	return subtree_seconds(statement, plan) + table->rows * SUPPLIED_ROW * rates.postgres.record +
			   throughput.rates->start <
		   table->tuples * program->code.nnodes * throughput.rates->fold / throughput.speedup +
			   transfer.reading + transfer.checking + transfer.loading / PAYING_RUNS;
}

/* An index scan computes the values that it searches for, whatever rows there are. */
static Node *
without_scalars(Node *node, void *context)
{
	if (node != NULL && !IsA(node, List) && !IsA(node, CaseWhen) && is_scalar((Expr *) node))
		return (Node *) makeNullConst(exprType(node), -1, InvalidOid);
	return expression_tree_mutator(node, without_scalars, context);
}

static void
add_sizes(const PlannedStmt *statement, List *scans, bool is_own, Logical *table)
{
	ListCell *cell;

	foreach(cell, scans)
	{
		TableSize size = table_size(statement, ((Scan *) lfirst(cell))->scanrelid);

		table->tuples += size.tuples;
		table->plain_rows += size.plain_rows;
	}
	table->rows = is_own ? table->rows : table->plain_rows;
}

bool
collect_table(Normalizer *normalizer, Plan *plan, LogicalPart *part)
{
	const PlannedStmt *statement = normalizer->options.statement;
	bool is_appended = IsA(plan, Append) || IsA(plan, MergeAppend);
	bool is_own = !is_correlated(normalizer, plan);
	Logical *table = new_relation(normalizer, LOGICAL_TABLE, plan->plan_rows);
	List *scans = is_appended ? list_copy(other_children(plan)) : list_make1(plan);
	const Program *program;
	ScanExprs exprs;
	List *converted;
	ListCell *cell;

	foreach(cell, scans)
		lfirst(cell) = below_sort(lfirst(cell));
	exprs = exprs_of_scan(linitial(scans));
	table->scanrelid = ((Scan *) linitial(scans))->scanrelid;
	table->members = is_appended ? match_partitions(statement, scans, &exprs) : NIL;
	add_sizes(statement, scans, is_own, table);
	program = exprs.index_quals != NIL ? compile_index_quals(exprs.index_quals) : NULL;
	if ((is_appended && table->members == NIL) || (exprs.index_quals != NIL && !program) ||
		(program && is_own && normalizer->options.keeps_cheap_indexes &&
		 index_is_quicker(normalizer, plan, table, program)) ||
		!to_logical(normalizer, list_make2(exprs.targets, exprs.quals), NIL, NIL,
					bms_singleton_member(table->relations), &converted))
		return false;

	*part = (LogicalPart){table, linitial(converted)};
	place_quals(lsecond(converted), table->relations, &table->quals, &part->correlated);
	table->origin = is_own ? plan : NULL;
	table->origin_targets = part->targets;
	table->is_stock = is_own && IsA(plan, SeqScan);
	normalizer->changes.is_reshaped |= !table->is_stock;
	normalizer->changes.drops_index |= any_node(plan, searches_index);
	normalizer->changes.may_add_errors |= !cannot_raise(without_scalars((Node *) exprs.index_quals, NULL)) ||
										  (is_appended && !cannot_raise(exprs.quals));
	return true;
}

static bool
covers_unique_index(Oid index, int relation, List *columns)
{
	Relation opened = index_open(index, AccessShareLock);
	Form_pg_index form = opened->rd_index;
	bool covers = form->indisunique && form->indimmediate && form->indisvalid && !form->indcheckxmin &&
				  heap_attisnull(opened->rd_indextuple, Anum_pg_index_indpred, NULL);

	for (int key = 0; covers && key < form->indnkeyatts; key++)
	{
		ListCell *cell;

		covers = false;
		foreach(cell, columns)
			covers |= IsA(lfirst(cell), Var) && (int) lfirst_node(Var, cell)->varno == relation &&
					  lfirst_node(Var, cell)->varattno == form->indkey.values[key] &&
					  form->indkey.values[key] > 0 && opened->rd_opfamily[key] < FirstGenbkiObjectId;
	}
	index_close(opened, NoLock);
	return covers;
}

/* True if an index proves that no two of a table's rows agree in these expressions. */
bool
is_unique_in(const Normalizer *normalizer, const Logical *table, List *columns)
{
	Relation relation;
	bool is_unique = false;
	ListCell *cell;

	if (table->kind != LOGICAL_TABLE || table->members != NIL)
		return false;
	relation = table_open(rt_fetch(table->scanrelid, normalizer->options.statement->rtable)->relid, NoLock);
	foreach(cell, RelationGetIndexList(relation))
		is_unique = is_unique ||
					covers_unique_index(lfirst_oid(cell), bms_singleton_member(table->relations), columns);
	table_close(relation, NoLock);
	return is_unique;
}
