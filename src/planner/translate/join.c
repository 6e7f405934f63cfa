/*
 * join.c
 *		Adds a hash join, or a nested loop without parameters, to a device plan.
 *
 * PostgreSQL hashes the smaller side.  A device would rather hash a cached table, whose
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
#include "expr/columns.h"
#include "expr/comparable.h"
#include "expr/functions.h"
#include "expr/lower.h"
#include "planner/analyze/join_distances.h"
#include "planner/translate/column_facts.h"
#include "planner/translate/translate.h"
#include "planner/translate/error_safety.h"

/* Another join's rows are not hashed if they are so many times those of the other side. */
#define LOPSIDED 8

/* Below an aggregate, a look-up competes with a scan that is fused with that.  It touches at most this share.
 */
#define GROUPED_LOOKUP_SHARE 0.02

/* The scan of the table that an operator reads or filters, or NO_OPERATOR. */
static int
table_scan(const PlanBuilder *builder, int op)
{
	const OperatorSpec *operators = builder->spec.operators;

	if (operators[op].kind == ENGINE_OPERATOR_FILTER)
		op = operators[op].source;
	return operators[op].kind == ENGINE_OPERATOR_SCAN &&
				   builder->spec.inputs[operators[op].source].kind == INPUT_TABLE
			   ? op
			   : NO_OPERATOR;
}

#define MOSTLY_CACHED 0.9

/* Like table_scan(), but NO_OPERATOR unless the cache will serve most of the table. */
int
cached_table_scan(const PlanBuilder *builder, int op)
{
	int scan = table_scan(builder, op);
	Relation relation;
	bool cacheable;

	if (scan == NO_OPERATOR)
		return NO_OPERATOR;
	relation = table_open(builder->inputs[builder->spec.operators[scan].source].relation, NoLock);
	cacheable = relation_is_cacheable(relation, &(Reason){0}) && settled_share(relation) >= MOSTLY_CACHED;
	table_close(relation, NoLock);
	return cacheable ? scan : NO_OPERATOR;
}

/*
 * Is an operator a table whose cached hash table so many rows could probe?  That has the rows that the
 * operator drops too.
 */
static bool
may_look_up(const PlanBuilder *builder, int op, double probes, double matches)
{
	int scan = table_scan(builder, op);

	return scan != NO_OPERATOR && suits_lookup(builder->rows[scan], builder->rows[op], probes, matches) &&
		   !reads_huge_table(builder, op) && cached_table_scan(builder, op) != NO_OPERATOR;
}

/* Is that better than scanning the table? */
bool
pays_to_look_up(const PlanBuilder *builder, int table_op, double probes, double matches)
{
	return (!builder->has_group || matches <= builder->rows[table_op] * GROUPED_LOOKUP_SHARE) &&
		   may_look_up(builder, table_op, probes, matches);
}

/* Is the operator a table whose hash table the cache should keep? */
bool
is_indexed_side(const PlanBuilder *builder, int op, double probes, double matches)
{
	return table_scan(builder, op) == op || may_look_up(builder, op, probes, matches);
}

static bool
split_keys(PlanBuilder *builder, const List *clauses, List **outer_keys, List **inner_keys)
{
	ListCell *cell;

	if (list_length(clauses) > ENGINE_MAX_KEYS)
		return give_reason(&builder->reason, psprintf("it has more than %d keys", ENGINE_MAX_KEYS), NULL);
	foreach(cell, clauses)
	{
		const OpExpr *clause = lfirst_node(OpExpr, cell);
		Expr *outer = linitial(clause->args);
		Expr *inner = lsecond(clause->args);

		if (device_operator(clause->opno, clause->inputcollid, &outer, &inner) != ENGINE_OP_EQUAL)
			return give_reason(
				&builder->reason,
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
drops_outer(JoinType type)
{
	return is_right_semi_join(type) || is_right_anti_join(type);
}

/*
 * A join holds its right side whole, and one that keeps the right rows needs all left ones too.  So at most
 * one side may go on reading a huge table, and should_swap() makes that the left one.
 */
static void
hold_huge_sides(PlanBuilder *builder, const Join *join, List *clauses, bool any_order, Side *outer,
				Side *inner)
{
	JoinType type = join->jointype;
	List *exprs = list_make4(join->plan.targetlist, join->plan.qual, join->joinqual, clauses);
	bool inner_probes =
		type == JOIN_RIGHT || drops_outer(type) ||
		(type == JOIN_INNER && any_order && reads_huge_table(builder, inner->op) &&
		 (!reads_huge_table(builder, outer->op) || builder->rows[inner->op] > builder->rows[outer->op]));

	if (inner_probes || type == JOIN_FULL)
		hold_in_waves(builder, exprs, OUTER_VAR, outer);
	if (!inner_probes)
		hold_in_waves(builder, exprs, INNER_VAR, inner);
}

static bool
should_swap(const PlanBuilder *builder, const Join *join, bool is_fuzzy, bool any_order, const Side *outer,
			const Side *inner)
{
	JoinType type = join->jointype;

	if (drops_outer(type))
		return true;

	/* Only a left side can come in waves. */
	if (reads_huge_table(builder, outer->op) != reads_huge_table(builder, inner->op) &&
		(type == JOIN_INNER ? any_order : !is_fuzzy && (type == JOIN_RIGHT || type == JOIN_SEMI)))
		return type != JOIN_SEMI && reads_huge_table(builder, inner->op);
	if (is_fuzzy)
		return type == JOIN_RIGHT ||
			   (type == JOIN_INNER && any_order && builder->rows[outer->op] > builder->rows[inner->op]);

	/* PostgreSQL hashes the larger side for fear of long buckets, which a sorted table does not have. */
	if (IsA(join, HashJoin) && type == JOIN_INNER &&
		builder->rows[inner->op] > LOPSIDED * builder->rows[outer->op] &&
		builder->spec.operators[inner->op].kind == ENGINE_OPERATOR_JOIN)
		return true;
	return IsA(join, HashJoin) &&
		   (type == JOIN_INNER || type == JOIN_RIGHT || (type == JOIN_SEMI && join->joinqual == NIL)) &&
		   pays_to_look_up(builder, outer->op, builder->rows[inner->op], join->plan.plan_rows);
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
			exprType((Node *) other) == var->vartype && exprType(linitial(args)) != BPCHAROID &&
			!is_citext_comparison(lfirst_node(OpExpr, cell)->opno))
			return other;
	}
	return NULL;
}

/*
 * A device passes on the rows of only one side of a semi or anti join, but PostgreSQL's may show the other
 * too. After an anti join that is null.  After a semi join it is a key, which a further join may use for its
 * equal.
 */
static bool
replace_dropped_side(PlanBuilder *builder, const Join *join, const List *clauses, Side *outer, Side *inner)
{
	JoinType type = join->jointype;
	bool drops_inner = type == JOIN_SEMI || type == JOIN_ANTI;
	Side *dropped = drops_inner ? inner : outer;
	ListCell *cell;

	if (!drops_inner && !drops_outer(type))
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
			return give_reason(&builder->reason, "a key of its subquery is used after the join", NULL);
		lfirst(list_nth_cell(dropped->targets, var->varattno - 1)) = flatten(value, outer, inner);
	}
	return true;
}

/* The values that a key has before any condition.  Without statistics, each of so many rows has its own. */
static double
key_distinct(const PlanBuilder *builder, const Expr *key, double rows)
{
	const InputFacts *input = &builder->inputs[only_varno(key) - 1];

	return column_distinct(builder, key, OidIsValid(input->relation) ? input->rows : rows);
}

/* The pairs whose keys are equal, by statistics.  PostgreSQL's estimate is of those that meet all conditions.
 */
static double
keyed_pairs(const PlanBuilder *builder, const OperatorSpec *join)
{
	double left = builder->rows[join->source];
	double right = builder->rows[join->right];
	double values = 1;
	double most = Max(left, right);
	ListCell *left_key;
	ListCell *right_key;

	forboth(left_key, join->keys, right_key, join->right_keys)
	{
		double distinct = Max(key_distinct(builder, lfirst(left_key), left),
							  key_distinct(builder, lfirst(right_key), right));

		values *= distinct;
		most = Max(most, distinct);
	}
	return left * right / Max(Min(values, most), 1);
}

/* The entries of its hash table that a left row is likely to find, if it finds any. */
static double
entries_per_key(const PlanBuilder *builder, const OperatorSpec *join, double pairs)
{
	double rows = builder->rows[join->right];
	double entries = join->indexed ? builder->rows[table_scan(builder, join->right)] : rows;
	double found = pairs * entries / rows / builder->rows[join->source];

	return list_length(join->right_keys) > 1
			   ? found
			   : entries / Max(key_distinct(builder, linitial(join->right_keys), entries), 1);
}

/* The operator has its kind and its conditions. */
int
add_join(PlanBuilder *builder, OperatorSpec join, double rows, double pairs, const Side *left,
		 const Side *right)
{
	double probes = builder->rows[left->op];
	int op;

	join.kind = ENGINE_OPERATOR_JOIN;
	join.source = left->op;
	join.keys = left->keys;
	join.right = right->op;
	join.right_keys = right->keys;
	if (join.keys != NIL && !join.fuzzy.enabled)
		pairs = join.quals != NIL ? Max(keyed_pairs(builder, &join), rows) : rows;
	join.fuzzy.fanout = (uint32) Min(pairs / probes, PG_INT32_MAX);
	find_ranges(builder, &join);
	if (join.ranges != NIL && !join.fuzzy.enabled)
		pairs = pairs_in_ranges(builder, &join, pairs, rows);
	join.indexed = join.fuzzy.enabled ? is_searched_side(builder, right->op, probes)
									  : join.keys != NIL && join.ranges == NIL &&
											is_indexed_side(builder, right->op, probes, pairs);
	if (join.keys != NIL && !join.fuzzy.enabled)
		join.fuzzy.fanout = (uint32) Min(entries_per_key(builder, &join, pairs), PG_INT32_MAX);
	op = add_operator(builder, join, rows);
	builder->pairs[op] = pairs;

	if (engine_join_is(join.join, ENGINE_KEEPS_LEFT) || !engine_join_is(join.join, ENGINE_GIVES_RIGHT))
		builder->nullable = bms_union(builder->nullable, right->inputs);
	if (engine_join_is(join.join, ENGINE_KEEPS_RIGHT))
		builder->nullable = bms_union(builder->nullable, left->inputs);
	return op;
}

/* A loop that stands for a join without keys.  It is part of a normal plan, and so promises no order. */
bool
is_plain_loop(const Plan *plan)
{
	return IsA(plan, NestLoop) && ((const NestLoop *) plan)->nestParams == NIL && is_made_node(plan);
}

/* A join that has no key gains nothing if PostgreSQL must judge each pair. */
static bool
narrows_pairs(PlanBuilder *builder, List *quals)
{
	Program *program = next_program(builder);
	Reason refusal;

	program_add_quals(program, quals);
	if (quals == NIL || !bms_is_empty(program->device_quals))
		return true;
	refusal = program_refusal(program);
	return give_reason(&builder->reason, refusal.text, refusal.hint);
}

/* With "any_order", the operator above puts the rows in an order of its own. */
bool
translate_join(PlanBuilder *builder, const Choice *choice, bool any_order, Side *side)
{
	const Plan *plan = choice->stock;
	const Join *join = (const Join *) plan;
	bool is_loop = IsA(plan, NestLoop);
	List *clauses = is_loop ? NIL : ((const HashJoin *) plan)->hashclauses;

	/* A Hash or Material node goes.  Its targets are its child's. */
	const Plan *holder = !is_loop || IsA(plan->righttree, Material) ? plan->righttree : NULL;
	OperatorSpec op = {.fuzzy.enabled = join->jointype != JOIN_FULL &&
										(is_fuzzy_loop(plan, &choice->demand) || joins_by_distance(plan))};
	GpuNode gpu_node = {.first_op = builder->spec.noperators, .table = NO_INPUT, .join_type = join->jointype};
	double rows = join_rows(builder->rewriting->stock->rtable, plan);
	List *outer_keys = NIL;
	List *inner_keys = NIL;
	Side outer;
	Side inner;
	Cost kept;
	bool swapped;

	if (!builder->rewriting->always && matches_at_once(builder->rewriting->stock->rtable, plan))
		return give_reason(&builder->reason, "each row is predicted to match within a few pairs", NULL);
	if (!split_keys(builder, clauses, &outer_keys, &inner_keys) ||
		!can_repeat(builder, list_make3(clauses, join->joinqual, plan->qual)))
		return false;

	if (!translate_side(builder, outer_choice(choice), outer_keys, BY_JOIN, &outer))
		return false;
	kept = builder->kept;
	if (!translate_side(builder, holder ? outer_choice(inner_choice(choice)) : inner_choice(choice),
						inner_keys, BY_JOIN, &inner))
		return false;
	builder->kept = kept + (holder ? holder->total_cost : 0);

	if (is_loop && op.fuzzy.enabled && (stops_at_match(join) || choice->demand.partial) &&
		!read_whole_safely(builder, inner.op))
		return give_reason(&builder->reason,
						   "only some of its inner rows may be read, and the others could raise an error",
						   NULL);

	any_order |=
		!is_loop || (!choice->demand.is_aggregated && !choice->demand.partial && !may_be_ordered(plan));
	hold_huge_sides(builder, join, clauses, any_order, &outer, &inner);
	op.quals = flatten(join->joinqual, &outer, &inner);
	op.key_quals = flatten(clauses, &outer, &inner);
	if (!replace_dropped_side(builder, join, clauses, &outer, &inner))
		return false;
	if (op.fuzzy.enabled && !check_fuzzy_quals(builder, &op, stops_at_match(join), &choice->demand))
	{
		if (is_loop)
			return false;
		op.fuzzy.enabled = false;
		rows = plan->plan_rows;
	}

	if (is_loop && !op.fuzzy.enabled && !narrows_pairs(builder, op.quals))
		return false;
	if (join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL)
		make_side_nullable(builder, &inner);
	if (join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL)
		make_side_nullable(builder, &outer);
	swapped = should_swap(builder, join, op.fuzzy.enabled, any_order, &outer, &inner);
	op.join = join_kind(join->jointype, swapped);
	builder->has_hash_join |= !is_loop || is_made_node(plan);
	op.stock_reads_left = is_loop && !swapped && !is_made_node(plan);
	op.stock_hashes_left = !is_loop && swapped;
	op.stops_at_match = stops_at_match(join) || is_right_semi_join(join->jointype);
	gpu_node.kind = op.fuzzy.enabled ? GPU_NODE_FUZZY_JOIN : is_loop ? GPU_NODE_LOOP : GPU_NODE_JOIN;
	gpu_node.main_op =
		add_join(builder, op, rows, join_pairs(plan), swapped ? &inner : &outer, swapped ? &outer : &inner);
	gpu_node.outer = outer.input;
	gpu_node.inner = inner.input;

	side->op = add_filter(builder, gpu_node.main_op, flatten(plan->qual, &outer, &inner), rows);
	side->inputs = bms_union(outer.inputs, inner.inputs);
	side->targets = flatten(target_exprs(plan), &outer, &inner);
	side->plan = make_gpu_node(builder, plan, gpu_node, clauses, join->joinqual);
	side->plan->plan_rows = rows;
	side->plan->lefttree = outer.plan;
	side->plan->righttree = inner.plan;
	side->plan->initPlan = list_concat_copy(plan->initPlan, holder ? holder->initPlan : NIL);
	return true;
}
