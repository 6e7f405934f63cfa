/*
 * sort.c
 *		Adds a sort to a device plan.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "expr/columns.h"
#include "expr/comparable.h"
#include "planner/translate/translate.h"

/* "key" is what as_comparable() has made of a value of that type. */
bool
describe_order(Reason *reason, OrderKey wanted, Oid key_type, const Expr *key, EngineKey *order)
{
	const Expr *value = as_device_value(key);
	Oid collation = wanted.collation;
	bool is_descending;

	if (!value)
		return give_reason(reason, psprintf("keys of type %s are not supported", format_type_be(key_type)),
						   "Cast the key to a type that a device has.");
	if (is_citext_comparison(wanted.sort_operator))
		is_descending = get_opname(wanted.sort_operator)[0] == '>';
	else if (!is_usual_order(wanted.sort_operator, getBaseType(key_type), &is_descending))
		return give_reason(reason, "a key is not in its type's usual order", NULL);
	*order = (EngineKey){.descending = is_descending, .nulls_first = wanted.nulls_first};
	if (device_type(exprType((Node *) value))->family != FAMILY_TEXT)
		return true;
	if (!OidIsValid(collation) || !get_collation_isdeterministic(collation))
		return give_reason(reason, "a key's collation is not deterministic",
						   "Use a deterministic one, if that will do.");
	order->collation = lc_collate_is_c(collation) ? InvalidOid : collation;
	return true;
}

/* The keys refer to the sort's child. */
bool
describe_sort(PlanBuilder *builder, const Sort *sort, OperatorSpec *op, List **keys)
{
	builder->collated = NULL;
	if (sort->numCols > ENGINE_MAX_KEYS)
		return give_reason(&builder->reason, psprintf("it has more than %d keys", ENGINE_MAX_KEYS), NULL);
	op->norders = sort->numCols;
	op->orders = palloc(op->norders * sizeof(EngineKey));
	for (int i = 0; i < sort->numCols; i++)
	{
		Var *key =
			makeVarFromTargetEntry(OUTER_VAR, list_nth(sort->plan.targetlist, sort->sortColIdx[i] - 1));

		*keys = lappend(*keys, as_comparable((Expr *) key, sort->sortOperators[i]));
		if (!describe_order(&builder->reason,
							(OrderKey){0, sort->sortOperators[i], sort->collations[i], sort->nullsFirst[i]},
							key->vartype, llast(*keys), &op->orders[i]))
			return false;
		if (OidIsValid(op->orders[i].collation))
			builder->collated = with_member(builder->collated, i);
	}
	return true;
}

static void
note_limit(PlanBuilder *builder, const Limit *limit)
{
	Node *both = limit ? (Node *) list_make2(limit->limitCount, limit->limitOffset) : NULL;

	if (limit && !contain_volatile_functions(both) && !contain_subplans(both))
	{
		builder->spec.limit = (Expr *) limit->limitCount;
		builder->spec.offset = (Expr *) limit->limitOffset;
		builder->spec.is_bounded = limit->limitOption != LIMIT_OPTION_WITH_TIES;
	}
}

/* A LIMIT wants the first rows of all, and a window's run condition those of each partition. */
static void
pass_demand_on(PlanBuilder *builder, const OperatorSpec *op, const Limit *limit, const Side *input)
{
	const EngineSort *sort = &op->sort;
	List *keys = sort->rank_keys > 0 ? list_truncate(list_copy(op->keys), sort->rank_keys) : op->keys;
	Nearest nearest = {.groups = list_truncate(list_copy(keys), op->group_keys),
					   .keys = list_copy_tail(keys, op->group_keys),
					   .orders = op->orders + op->group_keys,
					   .count = sort->per_group,
					   .keeps_ties = sort->rank_keys > 0};

	if (limit && sort->per_group == 0)
	{
		nearest.count = constant_limit(limit->limitCount, limit->limitOffset);
		nearest.keeps_ties = limit->limitOption == LIMIT_OPTION_WITH_TIES;
	}
	want_nearest(builder, input, nearest);
}

/* 0 if that is not known. */
static uint64
rows_wanted(const Sort *sort, const OperatorSpec *op, const Limit *limit)
{
	return limit && limit_follows_sort(limit, sort) && limit->limitOption != LIMIT_OPTION_WITH_TIES &&
				   op->sort.per_group == 0
			   ? constant_limit(limit->limitCount, limit->limitOffset)
			   : 0;
}

bool
translate_sort(PlanBuilder *builder, const Choice *choice, bool is_top, Side *side)
{
	const Sort *sort = (Sort *) choice->stock;
	const Limit *limit = choice->demand.limit;
	OperatorSpec op = {.kind = ENGINE_OPERATOR_SORT};
	GpuNode gpu_node = gpu_node_of_kind(builder, GPU_NODE_SORT);
	List *keys = NIL;
	Side input;

	if (!describe_sort(builder, sort, &op, &keys) ||
		!translate_side(builder, outer_choice(choice), keys, BY_SORT, &input))
		return false;
	if (choice->demand.window)
		op.group_keys = narrow_for_window(choice->demand.window, sort, &op.sort);
	note_limit(builder, is_top ? limit : NULL);

	op.source = input.op;
	op.keys = input.keys;
	pass_demand_on(builder, &op, limit && limit_follows_sort(limit, sort) ? limit : NULL, &input);
	if (needs_waves(builder, &input))
		sort_in_waves(builder, sort, op, rows_wanted(sort, &op, limit), &input);
	op.source = input.op;
	op.keys = input.keys;
	side->op = add_operator(builder, op, Min(sort->plan.plan_rows, builder->rows[input.op]));
	side->targets = input.targets;
	side->inputs = input.inputs;
	gpu_node.main_op = side->op;
	gpu_node.outer = input.input;
	side->plan = make_gpu_node(builder, &sort->plan, gpu_node, keys, NIL);
	side->plan->lefttree = input.plan;
	((CustomScan *) side->plan)->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_MARK_RESTORE;
	return true;
}
