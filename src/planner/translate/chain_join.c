/*
 * chain_join.c
 *		Adds a hash join, or a nested loop around a distance, to a chain.
 *
 * Core hashes the smaller side.  A device would rather hash a cached table, whose
 * hash table then stays, so few rows against a large table change sides.  A fuzzy
 * join searches the larger side.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "cache/visibility.h"
#include "expr/functions.h"
#include "expr/lower.h"
#include "planner/analyze/join_distances.h"
#include "planner/translate/chain.h"
#include "planner/translate/error_safety.h"

/* A look-up touches at most this share of its table. */
#define LOOKUP_SHARE 0.25

/* Below an aggregate it competes with a scan that is fused with that. */
#define GROUPED_LOOKUP_SHARE 0.02

/* The scan of the table that a step reads or filters, or NO_STEP. */
static int
table_scan(const Chain *chain, int step)
{
	const StepSpec *steps = chain->spec.steps;

	if (steps[step].kind == ENGINE_OPERATOR_FILTER)
		step = steps[step].source;
	return steps[step].kind == ENGINE_OPERATOR_SCAN &&
				   chain->spec.inputs[steps[step].source].kind == INPUT_TABLE
			   ? step
			   : NO_STEP;
}

#define MOSTLY_CACHED 0.9

/* Like table_scan(), but NO_STEP unless the cache will serve most of the table. */
int
cached_table_scan(const Chain *chain, int step)
{
	int scan = table_scan(chain, step);
	Relation relation;
	bool cacheable;

	if (scan == NO_STEP)
		return NO_STEP;
	relation = table_open(chain->inputs[chain->spec.steps[scan].source].relation, NoLock);
	cacheable = relation_is_cacheable(relation, &(Reason){0}) && settled_share(relation) >= MOSTLY_CACHED;
	table_close(relation, NoLock);
	return cacheable ? scan : NO_STEP;
}

/*
 * Should so many rows probe the cached hash table of a step's table?  That has the rows that the
 * step drops too.
 */
bool
pays_to_look_up(const Chain *chain, int table_step, double probes, double matches)
{
	int scan = table_scan(chain, table_step);
	double share = chain->has_group ? GROUPED_LOOKUP_SHARE : LOOKUP_SHARE;

	return scan != NO_STEP && probes <= chain->rows[scan] * LOOKUP_SHARE &&
		   matches <= chain->rows[table_step] * share && cached_table_scan(chain, table_step) != NO_STEP;
}

/* Is the step a table whose hash table the cache should keep? */
bool
is_indexed_side(const Chain *chain, int step, double probes, double matches)
{
	return table_scan(chain, step) == step || pays_to_look_up(chain, step, probes, matches);
}

static bool
split_keys(Chain *chain, const List *clauses, List **outer_keys, List **inner_keys)
{
	ListCell *cell;

	if (list_length(clauses) > ENGINE_MAX_KEYS)
		return give_reason(&chain->reason, psprintf("it has more than %d keys", ENGINE_MAX_KEYS), NULL);
	foreach(cell, clauses)
	{
		const OpExpr *clause = lfirst_node(OpExpr, cell);
		Expr *outer = linitial(clause->args);
		Expr *inner = lsecond(clause->args);

		if (device_operator(clause->opno, clause->inputcollid, &outer, &inner) != ENGINE_OP_EQUAL)
			return give_reason(
				&chain->reason,
				psprintf("equality of type %s is not supported, or its collation is not deterministic",
						 format_type_be(exprType((Node *) outer))),
				NULL);
		*outer_keys = lappend(*outer_keys, outer);
		*inner_keys = lappend(*inner_keys, inner);
	}
	return true;
}

static EngineJoinKind
join_kind(JoinType type, bool swapped)
{
	if (type == JOIN_LEFT || type == JOIN_RIGHT)
		return (type == JOIN_LEFT) != swapped ? ENGINE_JOIN_LEFT : ENGINE_JOIN_RIGHT;
	if (type == JOIN_SEMI || is_right_semi_join(type))
		return (type == JOIN_SEMI) != swapped ? ENGINE_JOIN_SEMI : ENGINE_JOIN_RIGHT_SEMI;
	return type == JOIN_INNER ? ENGINE_JOIN_INNER : type == JOIN_FULL ? ENGINE_JOIN_FULL : ENGINE_JOIN_ANTI;
}

static bool
should_swap(const Chain *chain, const Join *join, bool is_fuzzy, bool any_order, const Side *outer,
			const Side *inner)
{
	JoinType type = join->jointype;

	if (is_right_anti_join(type) || is_right_semi_join(type))
		return true;
	if (is_fuzzy)
		return type == JOIN_RIGHT ||
			   (type == JOIN_INNER && any_order && chain->rows[outer->step] > chain->rows[inner->step]);
	return (type == JOIN_INNER || type == JOIN_RIGHT || (type == JOIN_SEMI && join->joinqual == NIL)) &&
		   pays_to_look_up(chain, outer->step, chain->rows[inner->step], join->plan.plan_rows);
}

static bool
stops_at_match(const Join *join)
{
	return join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI ||
		   (join->inner_unique && IsA(join, NestLoop));
}

/*
 * A column of the other side that the join has found to be the same as this one, or NULL.  1.0 is
 * not 1.00.
 */
static Expr *
equal_column(const Var *var, const List *clauses)
{
	const DeviceType *type = device_type(var->vartype);
	ListCell *cell;

	if (!type || type->family == FAMILY_FLOAT || type->family == FAMILY_NUMERIC)
		return NULL;
	foreach(cell, clauses)
	{
		const List *args = lfirst_node(OpExpr, cell)->args;
		int side = var->varno == INNER_VAR;
		Expr *other = (Expr *) strip_relabel(list_nth(args, 1 - side));

		if (equal(strip_relabel(list_nth(args, side)), var) && IsA(other, Var) &&
			exprType((Node *) other) == var->vartype && exprType(linitial(args)) != BPCHAROID)
			return other;
	}
	return NULL;
}

/*
 * A device passes on the rows of only one side of a semi or anti join, but core's may show the other too.
 * After an anti join that is null.  After a semi join it is a key, which a further join may use for its
 * equal.
 */
static bool
replace_dropped_side(Chain *chain, const Join *join, const List *clauses, Side *outer, Side *inner)
{
	JoinType type = join->jointype;
	bool drops_inner = type == JOIN_SEMI || type == JOIN_ANTI;
	Side *dropped = drops_inner ? inner : outer;
	ListCell *cell;

	/* NOLINTNEXTLINE(misc-redundant-expression): on older versions both are false */
	if (!drops_inner && !is_right_semi_join(type) && !is_right_anti_join(type))
		return true;
	dropped->targets = list_copy(dropped->targets);
	foreach(cell, pull_var_clause((Node *) list_make2(join->plan.targetlist, join->plan.qual), 0))
	{
		const Var *var = lfirst(cell);
		Expr *value;

		if ((var->varno == INNER_VAR) != drops_inner)
			continue;
		value = type == JOIN_ANTI || is_right_anti_join(type)
					? (Expr *) makeNullConst(var->vartype, var->vartypmod, var->varcollid)
					: equal_column(var, clauses);
		if (!value)
			return give_reason(&chain->reason, "a key of its subquery is used after the join", NULL);
		lfirst(list_nth_cell(dropped->targets, var->varattno - 1)) = flatten(value, outer, inner);
	}
	return true;
}

/* The step has its kind and its conditions. */
int
add_join(Chain *chain, StepSpec join, double rows, double pairs, const Side *left, const Side *right)
{
	double probes = chain->rows[left->step];
	int step;

	join.kind = ENGINE_OPERATOR_JOIN;
	join.source = left->step;
	join.keys = left->keys;
	join.right = right->step;
	join.right_keys = right->keys;
	join.indexed = join.fuzzy.enabled ? is_searched_side(chain, right->step, probes)
									  : is_indexed_side(chain, right->step, probes, rows);
	join.fuzzy.fanout = (uint32) Min(pairs / probes, PG_INT32_MAX);
	step = add_step(chain, join, rows);
	chain->pairs[step] = pairs;

	if (engine_join_is(join.join, ENGINE_KEEPS_LEFT) || !engine_join_is(join.join, ENGINE_GIVES_RIGHT))
		chain->nullable = bms_union(chain->nullable, right->inputs);
	if (engine_join_is(join.join, ENGINE_KEEPS_RIGHT))
		chain->nullable = bms_union(chain->nullable, left->inputs);
	return step;
}

/* With "any_order", the step above puts the rows in an order of its own. */
bool
chain_join(Chain *chain, const Choice *choice, bool any_order, Side *side)
{
	const Plan *plan = choice->stock;
	const Join *join = (const Join *) plan;
	bool is_loop = IsA(plan, NestLoop);
	List *clauses = is_loop ? NIL : ((const HashJoin *) plan)->hashclauses;

	/* A Hash or Material node goes.  Its targets are its child's. */
	const Plan *holder = !is_loop || IsA(plan->righttree, Material) ? plan->righttree : NULL;
	StepSpec step = {.fuzzy.enabled = is_loop || (join->jointype != JOIN_FULL && joins_by_distance(plan))};
	Link link = {.first_step = chain->spec.nsteps, .table = NO_INPUT, .join_type = join->jointype};
	double rows = join_rows(chain->rewriting->stock->rtable, plan);
	List *outer_keys = NIL;
	List *inner_keys = NIL;
	Side outer;
	Side inner;
	Cost kept;
	bool swapped;

	if (!chain->rewriting->always && matches_at_once(chain->rewriting->stock->rtable, plan))
		return give_reason(&chain->reason, "each row is predicted to match within a few pairs", NULL);
	if (!split_keys(chain, clauses, &outer_keys, &inner_keys) ||
		!can_repeat(chain, list_make3(clauses, join->joinqual, plan->qual)))
		return false;

	if (!chain_side(chain, choice->outer, outer_keys, BY_JOIN, &outer))
		return false;
	kept = chain->kept;
	if (!chain_side(chain, holder ? choice->inner->outer : choice->inner, inner_keys, BY_JOIN, &inner))
		return false;
	chain->kept = kept + (holder ? holder->total_cost : 0);

	if (is_loop && (stops_at_match(join) || choice->demand.partial) && !read_whole_safely(chain, inner.step))
		return give_reason(&chain->reason,
						   "only some of its inner rows may be read, and the others could raise an error",
						   NULL);

	step.quals = flatten(join->joinqual, &outer, &inner);
	step.key_quals = flatten(clauses, &outer, &inner);
	if (!replace_dropped_side(chain, join, clauses, &outer, &inner))
		return false;
	if (step.fuzzy.enabled && !check_fuzzy_quals(chain, &step, stops_at_match(join), &choice->demand))
	{
		if (is_loop)
			return false;
		step.fuzzy.enabled = false;
		rows = plan->plan_rows;
	}

	if (join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL)
		make_side_nullable(chain, &inner);
	if (join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL)
		make_side_nullable(chain, &outer);
	any_order |=
		!is_loop || (!choice->demand.is_aggregated && !choice->demand.partial && !may_be_ordered(plan));
	swapped = should_swap(chain, join, step.fuzzy.enabled, any_order, &outer, &inner);
	step.join = join_kind(join->jointype, swapped);
	chain->has_hash_join |= !is_loop;
	step.stock_reads_left = is_loop && !swapped;
	step.stops_at_match = stops_at_match(join) || is_right_semi_join(join->jointype);
	link.kind = step.fuzzy.enabled ? LINK_FUZZY_JOIN : LINK_JOIN;
	link.main_step =
		add_join(chain, step, rows, join_pairs(plan), swapped ? &inner : &outer, swapped ? &outer : &inner);
	link.outer = outer.input;
	link.inner = inner.input;

	side->step = add_filter(chain, link.main_step, flatten(plan->qual, &outer, &inner), rows);
	side->inputs = bms_union(outer.inputs, inner.inputs);
	side->targets = flatten(target_exprs(plan), &outer, &inner);
	side->plan = make_link(chain, plan, link, clauses, join->joinqual);
	side->plan->plan_rows = rows;
	side->plan->lefttree = outer.plan;
	side->plan->righttree = inner.plan;
	side->plan->initPlan = list_concat_copy(plan->initPlan, holder ? holder->initPlan : NIL);
	side->stock =
		copy_stock(plan, is_loop ? sizeof(NestLoop) : sizeof(HashJoin), outer.stock,
				   holder ? copy_stock(holder, is_loop ? sizeof(Material) : sizeof(Hash), inner.stock, NULL)
						  : inner.stock);
	return true;
}
