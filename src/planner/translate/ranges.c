/*
 * ranges.c
 *		Finds the ranges that narrow a join's pairs: BETWEEN, overlaps, inequalities and the arms of an OR.
 *
 * A range only says which pairs are worth testing.  The join still has all of its conditions.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/selfuncs.h"

#include "expr/columns.h"
#include "expr/functions.h"
#include "expr/lower.h"
#include "planner/translate/translate.h"

/* A hash join is left as it is unless a row has more pairs than this with its keys. */
#define LEAST_FANOUT 32

/* The places of a range's bounds. */
enum
{
	LEFT_LOW,
	LEFT_HIGH,
	RIGHT_LOW,
	RIGHT_HIGH
};

/* The comparison of an expression of the left side with one of the right. */
typedef struct Bound
{
	Expr *left;
	Expr *right;
	bool is_upper; /* right <= left */
	bool is_lower; /* left <= right */
} Bound;

static bool
is_bound_of(const PlanBuilder *builder, Expr *expr, int side)
{
	return contain_var_clause((Node *) expr) && !executor_params(expr) &&
		   is_of_operator(builder, list_make1(expr), side) && find_distances(expr, false) == NIL &&
		   program_add_key(operator_program(&builder->spec, builder->nullable), expr) != NO_NODE;
}

static bool
match_bound(const PlanBuilder *builder, const OperatorSpec *join, const OpExpr *qual, Bound *bound)
{
	Expr *first;
	Expr *second;
	EngineOp op;
	bool ascends;

	if (!IsA(qual, OpExpr) || list_length(qual->args) != 2)
		return false;
	first = linitial(qual->args);
	second = lsecond(qual->args);
	op = device_operator(qual->opno, qual->inputcollid, &first, &second);
	if (op == ENGINE_OP_COUNT || !engine_op_is(op, ENGINE_COMPARISON) || op == ENGINE_OP_NOT_EQUAL ||
		!device_type(exprType((Node *) first)) ||
		(op != ENGINE_OP_EQUAL && engine_is_string(device_type(exprType((Node *) first))->storage)))
		return false;

	ascends = op == ENGINE_OP_LESS || op == ENGINE_OP_LESS_EQUAL;
	if (is_bound_of(builder, first, join->source) && is_bound_of(builder, second, join->right))
		*bound = (Bound){first, second, !ascends, ascends || op == ENGINE_OP_EQUAL};
	else if (is_bound_of(builder, second, join->source) && is_bound_of(builder, first, join->right))
		*bound = (Bound){second, first, ascends || op == ENGINE_OP_EQUAL, !ascends};
	else
		return false;
	return true;
}

/* Two bounds of one value are likely to be close together. */
static int
rank_bounds(const Bound *upper, const Bound *lower)
{
	if (!upper->is_upper || !lower->is_lower)
		return 0;
	if (upper == lower || (upper->is_lower || lower->is_upper))
		return upper == lower ? 4 : 0;
	return equal(upper->right, lower->right) ? 3 : equal(upper->left, lower->left) ? 2 : 1;
}

/* The narrowest range that some conditions imply, or NIL. */
static List *
range_of(const PlanBuilder *builder, const OperatorSpec *join, List *quals)
{
	Bound *bounds = palloc(list_length(quals) * sizeof(Bound));
	List *range = NIL;
	int count = 0;
	int best = 0;
	ListCell *cell;

	foreach(cell, quals)
		count += match_bound(builder, join, lfirst(cell), &bounds[count]);
	for (const Bound *upper = bounds; upper < bounds + count; upper++)
	{
		for (const Bound *lower = bounds; lower < bounds + count; lower++)
		{
			if (rank_bounds(upper, lower) <= best)
				continue;
			best = rank_bounds(upper, lower);
			range = list_make4(lower->left, upper->left, upper->right, lower->right);
		}
	}
	if (range != NIL || count == 0 || join->fuzzy.enabled)
		return range;
	return list_make4(bounds->is_lower ? bounds->left : NULL, bounds->is_upper ? bounds->left : NULL,
					  bounds->right, bounds->right);
}

/* A range for each arm, or NIL. */
static List *
ranges_of_arms(const PlanBuilder *builder, const OperatorSpec *join, const BoolExpr *qual)
{
	List *ranges = NIL;
	ListCell *cell;

	foreach(cell, is_orclause(qual) ? qual->args : NIL)
	{
		List *range = range_of(builder, join, make_ands_implicit(lfirst(cell)));

		if (range == NIL)
			return NIL;
		ranges = list_append_unique(ranges, range);
	}
	return list_length(ranges) <= ENGINE_MAX_RANGES ? ranges : NIL;
}

static double
share_of(const List *ranges)
{
	double share = ranges == NIL ? 1 : 0;
	ListCell *cell;

	foreach(cell, ranges)
	{
		const List *range = lfirst(cell);

		share += !list_nth(range, LEFT_LOW) || !list_nth(range, LEFT_HIGH) ? DEFAULT_INEQ_SEL
				 : equal(list_nth(range, LEFT_LOW), list_nth(range, LEFT_HIGH)) &&
						 equal(list_nth(range, RIGHT_LOW), list_nth(range, RIGHT_HIGH))
					 ? 0
					 : DEFAULT_RANGE_INEQ_SEL;
	}
	return share;
}

/* Guesses how many of a join's pairs are within its ranges.  Where PostgreSQL must judge them, it guesses
 * high. */
double
pairs_in_ranges(const PlanBuilder *builder, const OperatorSpec *join, double pairs, double rows)
{
	Program *program = next_program(builder);
	double within = pairs * share_of(join->ranges);

	program_add_quals(program, join->quals);
	if (host_quals(join, program) == NIL)
		within = Min(within, rows * list_length(join->quals));
	return Min(pairs, Max(rows, within));
}

/* The join has its sides, its conditions and its fanout. */
void
find_ranges(const PlanBuilder *builder, OperatorSpec *join)
{
	List *range;
	ListCell *cell;

	join->ranges = NIL;
	if (join->quals == NIL || (join->keys != NIL && join->fuzzy.fanout < LEAST_FANOUT))
		return;
	range = range_of(builder, join, join->quals);
	join->ranges = range != NIL ? list_make1(range) : NIL;
	foreach(cell, join->quals)
	{
		List *ranges = ranges_of_arms(builder, join, lfirst(cell));

		if (share_of(ranges) < share_of(join->ranges))
			join->ranges = ranges;
	}
}
