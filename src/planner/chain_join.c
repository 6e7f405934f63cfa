/*
 * chain_join.c
 *		Adds a hash join to a chain.
 *
 * Core hashes the smaller side.  A device would rather hash a cached table, whose
 * hash table then stays, so few rows against a large table change sides.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "expr/lower.h"
#include "planner/rewrite.h"
#include "storage/visibility.h"

/* A look-up touches at most this share of its table. */
#define LOOKUP_SHARE 0.25

/* Below an aggregate it competes with a scan that is fused with that. */
#define GROUPED_LOOKUP_SHARE 0.02

/* The scan of the table that a step reads or filters, or NO_STEP. */
static int
table_scan(const Chain *chain, int step)
{
	const StepSpec *steps = chain->spec.steps;

	if (steps[step].kind == ENGINE_STEP_FILTER)
		step = steps[step].source;
	return steps[step].kind == ENGINE_STEP_SCAN && chain->spec.inputs[steps[step].source].kind == INPUT_TABLE
			   ? step
			   : NO_STEP;
}

/* Should so many rows probe the cached hash table of a step's table?  That has the rows that the step drops
 * too. */
bool
pays_to_look_up(const Chain *chain, int table_step, double probes, double matches)
{
	int scan = table_scan(chain, table_step);
	double share = chain->has_group ? GROUPED_LOOKUP_SHARE : LOOKUP_SHARE;
	Relation relation;
	bool cacheable;

	if (scan == NO_STEP || probes > chain->rows[scan] * LOOKUP_SHARE ||
		matches > chain->rows[table_step] * share)
		return false;
	relation = table_open(chain->inputs[chain->spec.steps[scan].source].relation, NoLock);
	cacheable =
		relation_is_cacheable(relation, &(Reason){0}) && planned_visible_share(relation) >= WELL_VACUUMED;
	table_close(relation, NoLock);
	return cacheable;
}

/* Is the step a table whose hash table the cache should keep? */
bool
is_indexed_side(const Chain *chain, int step, double probes, double matches)
{
	return table_scan(chain, step) == step || pays_to_look_up(chain, step, probes, matches);
}

static bool
split_keys(Chain *chain, const HashJoin *join, List **outer_keys, List **inner_keys)
{
	ListCell *cell;

	if (list_length(join->hashclauses) > ENGINE_MAX_STEP_KEYS)
		return give_reason(&chain->reason, "it has more keys than a device takes", NULL);
	foreach(cell, join->hashclauses)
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
should_swap(const Chain *chain, const Join *join, const Side *outer, const Side *inner)
{
	JoinType type = join->jointype;

	if (is_right_anti_join(type) || is_right_semi_join(type))
		return true;
	return (type == JOIN_INNER || type == JOIN_RIGHT || (type == JOIN_SEMI && join->joinqual == NIL)) &&
		   pays_to_look_up(chain, outer->step, chain->rows[inner->step], join->plan.plan_rows);
}

static int
add_join(Chain *chain, const HashJoin *join, const Side *outer, const Side *inner)
{
	bool swapped = should_swap(chain, &join->join, outer, inner);
	const Side *left = swapped ? inner : outer;
	const Side *right = swapped ? outer : inner;
	EngineJoinKind kind = join_kind(join->join.jointype, swapped);
	double rows = join->join.plan.plan_rows;
	int step =
		add_step(chain,
				 (StepSpec){.kind = ENGINE_STEP_JOIN,
							.source = left->step,
							.quals = flatten(join->join.joinqual, outer, inner),
							.keys = left->keys,
							.join = kind,
							.right = right->step,
							.indexed = is_indexed_side(chain, right->step, chain->rows[left->step], rows),
							.right_keys = right->keys,
							.key_quals = flatten(join->hashclauses, outer, inner)},
				 rows);

	if (kind != ENGINE_JOIN_INNER && kind != ENGINE_JOIN_RIGHT && kind != ENGINE_JOIN_RIGHT_SEMI)
		chain->nullable |= right->inputs;
	if (kind == ENGINE_JOIN_RIGHT || kind == ENGINE_JOIN_FULL)
		chain->nullable |= left->inputs;
	return step;
}

bool
chain_join(Chain *chain, const Choice *choice, Side *side)
{
	const HashJoin *join = (HashJoin *) choice->stock;
	const Plan *plan = &join->join.plan;
	Link link = {.kind = LINK_JOIN,
				 .first_step = chain->spec.nsteps,
				 .table = NO_INPUT,
				 .join_type = join->join.jointype};
	List *outer_keys = NIL;
	List *inner_keys = NIL;
	Side outer;
	Side inner;
	Cost kept;

	if (!chain_has_room(chain) || !split_keys(chain, join, &outer_keys, &inner_keys) ||
		!can_repeat(chain, list_make3(join->hashclauses, join->join.joinqual, plan->qual)))
		return false;

	/* The Hash node goes.  Its targets are its child's. */
	chain->reserved++;
	if (!chain_side(chain, choice->outer, outer_keys, false, &outer))
		return false;
	kept = chain->kept;
	if (!chain_side(chain, choice->inner->outer, inner_keys, false, &inner))
		return false;
	chain->reserved--;

	chain->kept = kept + plan->righttree->total_cost;
	link.main_step = add_join(chain, join, &outer, &inner);
	link.outer = outer.input;
	link.inner = inner.input;
	side->step = add_filter(chain, link.main_step, flatten(plan->qual, &outer, &inner), plan->plan_rows);
	side->inputs = outer.inputs | inner.inputs;
	side->targets = flatten(target_exprs(plan), &outer, &inner);
	side->plan = make_link(chain, plan, link, join->hashclauses, join->join.joinqual);
	side->plan->lefttree = outer.plan;
	side->plan->righttree = inner.plan;
	side->plan->initPlan = list_concat_copy(plan->initPlan, plan->righttree->initPlan);
	side->stock = copy_stock(plan, sizeof(HashJoin), outer.stock,
							 copy_stock(plan->righttree, sizeof(Hash), inner.stock, NULL));
	return true;
}
