/*
 * chain_sort.c
 *		Adds a sort to a chain.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "expr/columns.h"
#include "planner/translate/chain.h"

static bool
describe_order(Chain *chain, const Sort *sort, int index, const Expr *key, EngineKey *order)
{
	Oid key_type = exprType((Node *) key);
	const Expr *value = as_device_value(key);
	Oid collation = sort->collations[index];
	bool is_descending;

	if (!value)
		return give_reason(&chain->reason,
						   psprintf("keys of type %s are not supported", format_type_be(key_type)),
						   "Cast the key to a type that a device has.");
	if (!is_usual_order(sort->sortOperators[index], getBaseType(key_type), &is_descending))
		return give_reason(&chain->reason, "a key is not in its type's usual order", NULL);
	*order = (EngineKey){.descending = is_descending, .nulls_first = sort->nullsFirst[index]};
	if (device_type(exprType((Node *) value))->family != FAMILY_TEXT)
		return true;
	if (!OidIsValid(collation) || !get_collation_isdeterministic(collation))
		return give_reason(&chain->reason, "a key's collation is not deterministic",
						   "Use a deterministic one, if that will do.");
	order->collation = lc_collate_is_c(collation) ? InvalidOid : collation;
	if (OidIsValid(order->collation))
		chain->collated = with_member(chain->collated, index);
	return true;
}

/* The keys refer to the sort's child. */
bool
describe_sort(Chain *chain, const Sort *sort, StepSpec *step, List **keys)
{
	chain->collated = NULL;
	if (sort->numCols > ENGINE_MAX_KEYS)
		return give_reason(&chain->reason, psprintf("it has more than %d keys", ENGINE_MAX_KEYS), NULL);
	step->norders = sort->numCols;
	step->orders = palloc(step->norders * sizeof(EngineKey));
	for (int i = 0; i < sort->numCols; i++)
	{
		*keys = lappend(*keys, makeVarFromTargetEntry(
								   OUTER_VAR, list_nth(sort->plan.targetlist, sort->sortColIdx[i] - 1)));
		if (!describe_order(chain, sort, i, llast(*keys), &step->orders[i]))
			return false;
	}
	return true;
}

static void
note_limit(Chain *chain, const Limit *limit)
{
	Node *both = limit ? (Node *) list_make2(limit->limitCount, limit->limitOffset) : NULL;

	if (limit && !contain_volatile_functions(both) && !contain_subplans(both))
	{
		chain->spec.limit = (Expr *) limit->limitCount;
		chain->spec.offset = (Expr *) limit->limitOffset;
	}
}

/* A LIMIT wants the first rows of all, and a window's run condition those of each partition. */
static void
pass_demand_on(Chain *chain, const StepSpec *step, const Limit *limit, const Side *input)
{
	const EngineSort *sort = &step->sort;
	List *keys = sort->rank_keys > 0 ? list_truncate(list_copy(step->keys), sort->rank_keys) : step->keys;
	Nearest nearest = {.groups = list_truncate(list_copy(keys), step->group_keys),
					   .keys = list_copy_tail(keys, step->group_keys),
					   .orders = step->orders + step->group_keys,
					   .count = sort->per_group,
					   .keeps_ties = sort->rank_keys > 0};

	if (limit && sort->per_group == 0)
	{
		nearest.count = constant_limit(limit->limitCount, limit->limitOffset);
		nearest.keeps_ties = limit->limitOption == LIMIT_OPTION_WITH_TIES;
	}
	want_nearest(chain, input, nearest);
}

bool
chain_sort(Chain *chain, const Choice *choice, bool is_top, Side *side)
{
	const Sort *sort = (Sort *) choice->stock;
	const Limit *limit = choice->demand.limit;
	StepSpec step = {.kind = ENGINE_OPERATOR_SORT};
	Link link = link_of_kind(chain, LINK_SORT);
	List *keys = NIL;
	Side input;

	if (!describe_sort(chain, sort, &step, &keys) || !chain_side(chain, choice->outer, keys, BY_SORT, &input))
		return false;
	if (choice->demand.window)
		step.group_keys = narrow_for_window(choice->demand.window, sort, &step.sort);
	note_limit(chain, is_top ? limit : NULL);

	step.source = input.step;
	step.keys = input.keys;
	pass_demand_on(chain, &step, limit && limit_follows_sort(limit, sort) ? limit : NULL, &input);
	side->step = add_step(chain, step, Min(sort->plan.plan_rows, chain->rows[input.step]));
	side->targets = input.targets;
	side->inputs = input.inputs;
	link.main_step = side->step;
	link.outer = input.input;
	side->plan = make_link(chain, &sort->plan, link, keys, NIL);
	side->plan->lefttree = input.plan;
	side->stock = copy_stock(&sort->plan, sizeof(Sort), input.stock, NULL);
	((CustomScan *) side->plan)->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_MARK_RESTORE;
	return true;
}
