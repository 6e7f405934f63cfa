/*
 * waves.c
 *		Lets a grouping, a sort or a join read a table that is too large to be held at once.
 *
 * The filters and joins above the table run for one wave of its pieces after another, and a projection stores
 * what the operator above needs of their rows.  Where that is exact, each wave's rows are first grouped, or
 * cut to the first few, so that little is stored.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "expr/columns.h"
#include "planner/safety/raising.h"
#include "planner/translate/translate.h"

/* The table whose every part gives its own share of an operator's rows, or NO_INPUT. */
static int
divisible_table(const DevicePlanSpec *spec, int index)
{
	const OperatorSpec *op = &spec->operators[index];

	if (op->kind == ENGINE_OPERATOR_SCAN)
		return spec->inputs[op->source].kind == INPUT_TABLE ? op->source : NO_INPUT;
	if (op->kind == ENGINE_OPERATOR_JOIN
			? !engine_join_is(op->join, ENGINE_GIVES_LEFT) || engine_join_is(op->join, ENGINE_KEEPS_RIGHT)
			: op->kind != ENGINE_OPERATOR_FILTER && op->kind != ENGINE_OPERATOR_PROJECT &&
				  op->kind != ENGINE_OPERATOR_UNNEST)
		return NO_INPUT;
	return divisible_table(spec, op->source);
}

static int
wave_pieces(void)
{
	return gpuext_test_wave_pieces > 0 ? gpuext_test_wave_pieces : ENGINE_WAVE_PIECES;
}

/* True if an operator's rows come from a table that may be too large for one supply.  A range may have a
 * patch beside its base, and the count of rows is only an estimate. */
bool
reads_huge_table(const PlanBuilder *builder, int op)
{
	int input = divisible_table(&builder->spec, op);
	const InputFacts *facts = &builder->inputs[Max(input, 0)];

	return input != NO_INPUT &&
		   (facts->rows > PG_INT32_MAX * 0.75 ||
			floor(facts->pages / RANGE_BLOCKS) + list_length(facts->tables) > wave_pieces());
}

bool
needs_waves(const PlanBuilder *builder, const Side *side)
{
	return builder->may_nest && (builder->saves_memory || gpuext_test_wave_pieces > 0
									 ? divisible_table(&builder->spec, side->op) != NO_INPUT
									 : reads_huge_table(builder, side->op));
}

/* The side ends in a projection, which is to be stored. */
void
project_in_waves(PlanBuilder *builder, const Side *side)
{
	const OperatorSpec *op = &builder->spec.operators[side->op];

	builder->spec.operators[side->op].wave_pieces = wave_pieces();
	while (op->kind != ENGINE_OPERATOR_SCAN)
		op = &builder->spec.operators[op->source];
	builder->inputs[op->source].is_in_waves = true;
}

/* Stores those of a side's targets that some expressions refer to by a varno.  Its others become null. */
static bool
store_waves(PlanBuilder *builder, List *exprs, int varno, Side *side)
{
	List *columns = NIL;
	List *targets = NIL;
	Side projected = *side;
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) exprs, 0))
		if (lfirst_node(Var, cell)->varno == varno)
			columns = list_append_unique(columns, lfirst(cell));
	projected.keys = NIL;
	if (!can_store(columns) || !find_computed_keys(builder, columns, NULL, &projected))
		return false;
	add_projection(builder, &projected, or_constant(projected.keys), or_constant(columns));
	project_in_waves(builder, &projected);
	scan_stored(builder, list_make1_int(projected.op), columns, &projected);

	foreach(cell, side->targets)
		targets = lappend(targets, makeNullConst(exprType(lfirst(cell)), exprTypmod(lfirst(cell)),
												 exprCollation(lfirst(cell))));
	foreach(cell, columns)
		lfirst(list_nth_cell(targets, lfirst_node(Var, cell)->varattno - 1)) =
			list_nth(projected.targets, foreach_current_index(cell));
	*side = projected;
	side->targets = targets;
	side->keys = NIL;
	builder->is_nested = true;
	return true;
}

static Node *
merging_mutator(Node *node, List *results)
{
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varno == UNPLACED_INPUT)
		return copyObject(list_nth(results, ((Var *) node)->varattno - 1));
	return expression_tree_mutator(node, merging_mutator, results);
}

/* Groups a side's rows, and adds the calls' results to its targets. */
static void
group_partially(PlanBuilder *builder, const Grouping *grouping, Side *side)
{
	OperatorSpec op = {.kind = ENGINE_OPERATOR_GROUP, .group_keys = list_length(grouping->keys)};
	double groups = Min(grouping->groups, builder->rows[side->op]);

	place_calls(builder, &op, op.group_keys, &grouping->calls, side, groups);
	op.group.estimate = (uint32) Min(groups, PG_INT32_MAX);
	side->op = add_operator(builder, op, groups);
	side->targets = list_concat_copy(side->targets, place_results(grouping->calls.results, side, &op));
}

/*
 * The child has computed values_of_calls().  If it can be taken in waves, it becomes a scan of what those
 * have left, and the grouping one of that.
 */
void
group_in_waves(PlanBuilder *builder, Grouping *grouping, Side *child)
{
	PlanBuilder before = *builder;
	Grouping final = *grouping;
	Aggregates merged = {0};
	List *results =
		grouping->is_plain ? merge_calls(&grouping->calls, list_length(child->targets), &merged) : NIL;
	Side side = *child;

	if (results != NIL)
	{
		group_partially(builder, grouping, &side);
		final.calls = merged;
		final.exprs = (List *) merging_mutator((Node *) grouping->exprs, results);
	}
	if (store_waves(builder, list_make4(final.keys, final.exprs, final.calls.arguments, final.calls.operands),
					OUTER_VAR, &side))
	{
		List *values;

		builder->collated = final.collated;
		values = values_of_calls(builder, final.keys, &final.calls);
		if (find_computed_keys(builder, values, builder->collated, &side))
		{
			*grouping = final;
			*child = side;
			before = *builder;
			before.collated = NULL;
		}
	}
	rewind_builder(builder, &before);
}

/* Likewise for a sort that lacks only its source and keys.  "top" is the number of rows wanted, or 0. */
void
sort_in_waves(PlanBuilder *builder, const Sort *sort, OperatorSpec op, uint64 top, Side *child)
{
	PlanBuilder before = *builder;
	List *keys = NIL;
	List *columns = NIL;
	Side side = *child;
	ListCell *cell;

	if (top > 0 && top <= PG_INT32_MAX)
	{
		op.sort.top = top;
		side.op = add_operator(builder, op, Min(builder->rows[side.op], (double) top));
	}
	foreach(cell, sort->plan.targetlist)
		columns = lappend(columns, makeVarFromTargetEntry(OUTER_VAR, lfirst(cell)));
	if (store_waves(builder, columns, OUTER_VAR, &side) && describe_sort(builder, sort, &op, &keys) &&
		find_computed_keys(builder, keys, builder->collated, &side))
	{
		*child = side;
		before = *builder;
		before.collated = NULL;
	}
	rewind_builder(builder, &before);
}

/* A reference to the target that is this expression.  It is added if there is none. */
static Var *
target_for(Side *side, int varno, Node *expr)
{
	int index = 0;

	side->targets = list_append_unique(list_copy(side->targets), expr);
	while (!equal(list_nth(side->targets, index), expr))
		index++;
	return makeVar(varno, (AttrNumber) (index + 1), exprType(expr), exprTypmod(expr), exprCollation(expr), 0);
}

/*
 * Likewise for a side that a join holds whole, if it reads a huge table.  The expressions are the join's.
 * A smaller table is left as it is, so that the cache can keep its hash table.
 */
void
hold_in_waves(PlanBuilder *builder, List *exprs, int varno, Side *side)
{
	PlanBuilder before = *builder;
	Side stored = *side;
	List *keys = NIL;
	ListCell *cell;

	if (!builder->may_nest || !reads_huge_table(builder, side->op) || !cannot_raise(side->targets))
		return;
	foreach(cell, side->keys)
		keys = lappend(keys, target_for(&stored, varno, lfirst(cell)));
	if (store_waves(builder, list_make2(exprs, keys), varno, &stored) &&
		find_computed_keys(builder, keys, NULL, &stored))
		*side = stored;
	else
		rewind_builder(builder, &before);
}
