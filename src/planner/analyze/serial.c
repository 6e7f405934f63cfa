/*
 * serial.c
 *		Copies of a finished plan's nodes, and the plan as it would be without parallel workers.
 *
 * Below a Gather, PostgreSQL's rows and costs are those of one process.  The serial plan has those of all,
 * and its nodes there can be executed by one.  It keeps the Gather, so it has the stock plan's shape,
 * and nothing from there up may be executed.  Where nothing changes, it has the stock plan's own nodes.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "planner/analyze/notes.h"
#include "planner/analyze/plans.h"
#include "planner/analyze/serial.h"

#define SIZE_OF(type)                                                                                        \
	case T_##type:                                                                                           \
		return sizeof(type)

/* 0 for a leaf that is seldom copied. */
static size_t
node_size(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		SIZE_OF(Agg);
		SIZE_OF(Append);
		SIZE_OF(CustomScan);
		SIZE_OF(Gather);
		SIZE_OF(GatherMerge);
		SIZE_OF(Group);
		SIZE_OF(Hash);
		SIZE_OF(HashJoin);
		SIZE_OF(IncrementalSort);
		SIZE_OF(Limit);
		SIZE_OF(LockRows);
		SIZE_OF(Material);
		SIZE_OF(Memoize);
		SIZE_OF(MergeAppend);
		SIZE_OF(MergeJoin);
		SIZE_OF(ModifyTable);
		SIZE_OF(NestLoop);
		SIZE_OF(ProjectSet);
		SIZE_OF(RecursiveUnion);
		SIZE_OF(Result);
		SIZE_OF(SeqScan);
		SIZE_OF(SetOp);
		SIZE_OF(Sort);
		SIZE_OF(SubqueryScan);
		SIZE_OF(Unique);
		SIZE_OF(WindowAgg);
		default:
			return 0;
	}
}

/* The copy may share its expressions and its children with the node. */
Plan *
copy_plan_node(const Plan *plan)
{
	size_t size = node_size(plan);

	return size > 0 ? memcpy(palloc(size), plan, size) : copyObject(unconstify(Plan *, plan));
}

/* A copy of the node with other children, which are as all_children() gives them. */
Plan *
with_children(const Plan *plan, List *children)
{
	Plan *copy = copy_plan_node(plan);
	List *others = list_copy_tail(children, 2);

	copy->lefttree = linitial(children);
	copy->righttree = lsecond(children);
	if (IsA(copy, Append))
		((Append *) copy)->appendplans = others;
	else if (IsA(copy, MergeAppend))
		((MergeAppend *) copy)->mergeplans = others;
	else if (IsA(copy, CustomScan))
		((CustomScan *) copy)->custom_plans = others;
	else if (IsA(copy, SubqueryScan))
		((SubqueryScan *) copy)->subplan = linitial(others);
	return copy;
}

static Plan
sum_of(const List *plans)
{
	Plan sum = {0};
	ListCell *cell;

	foreach(cell, plans)
	{
		sum.plan_rows += lfirst(cell) ? ((const Plan *) lfirst(cell))->plan_rows : 0;
		sum.total_cost += lfirst(cell) ? ((const Plan *) lfirst(cell))->total_cost : 0;
	}
	return sum;
}

/* The number of processes that share a node's input. */
static double
divisor_of(const PlannedStmt *statement, const Plan *plan, const Plan *serial)
{
	if (IsA(plan, SeqScan) || reads_index(plan))
		return table_size(statement, ((const Scan *) plan)->scanrelid).rows / plan->plan_rows;
	if (IsA(plan, SubqueryScan))
		return sum_of(other_children(serial)).plan_rows / Max(sum_of(other_children(plan)).plan_rows, 1);
	return plan->lefttree ? serial->lefttree->plan_rows / Max(plan->lefttree->plan_rows, 1) : 1;
}

/* Each process is taken to have met all groups. */
static void
estimate_for_one(const PlannedStmt *statement, const Plan *plan, Plan *serial)
{
	Plan below = sum_of(all_children(serial));
	double divisor = Max(divisor_of(statement, plan, serial), 1);
	Cost own = Max(plan->total_cost - sum_of(all_children(plan)).total_cost, 0);

	serial->total_cost = below.total_cost + (IsA(plan, Append) ? 0 : own * divisor);
	if (IsA(plan, Append))
		serial->plan_rows = below.plan_rows;
	else if (!IsA(plan, Agg) && !IsA(plan, Unique) && !IsA(plan, Group))
		serial->plan_rows *= divisor;

	if (reads_all_first(plan))
		serial->startup_cost += serial->total_cost - plan->total_cost;
	else if (plan->lefttree)
		serial->startup_cost += serial->lefttree->startup_cost - plan->lefttree->startup_cost;
	if (plan->righttree)
		serial->startup_cost += serial->righttree->startup_cost - plan->righttree->startup_cost;
	serial->startup_cost = Min(serial->startup_cost, serial->total_cost);
}

static Plan *
make_serial(const PlannedStmt *statement, Plan *plan, bool in_worker)
{
	bool is_changed;
	List *children;
	Plan *serial;
	ListCell *cell;

	if (!plan)
		return NULL;
	check_stack_depth();
	is_changed = plan->parallel_aware;
	children = all_children(plan);
	foreach(cell, IsA(plan, BitmapHeapScan) ? NIL : children)
	{
		Plan *child = make_serial(statement, lfirst(cell), in_worker || is_gather(plan));

		is_changed |= child != lfirst(cell);
		lfirst(cell) = child;
	}
	if (!is_changed)
		return plan;
	serial = with_children(plan, children);
	serial->parallel_aware = false;
	if (in_worker)
		estimate_for_one(statement, plan, serial);
	return serial;
}

PlannedStmt *
serial_statement(const PlannedStmt *statement)
{
	PlannedStmt *serial = memcpy(palloc(sizeof(PlannedStmt)), statement, sizeof(PlannedStmt));
	ListCell *cell;

	if (!statement->parallelModeNeeded)
		return serial;
	serial->planTree = make_serial(statement, statement->planTree, false);
	serial->subplans = list_copy(statement->subplans);
	foreach(cell, serial->subplans)
		lfirst(cell) = make_serial(statement, lfirst(cell), false);
	return serial;
}
