/*
 * precheck.c
 *		Quick looks at a query before it is planned.  Every statement pays for them.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "commands/extension.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "expr/functions.h"
#include "expr/types.h"
#include "planner/precheck.h"

#define KNOWN_KEYS 32
#define MASK_BITS 64

/* Asking the catalog's caches each time would take a hundredth of a short statement. */
static struct
{
	Oid relation;
	uint64 columns; /* a bit for each of the primary key; 0 if it has none */
} keys[KNOWN_KEYS];

static Oid last_equality;

static void
forget_keys(Datum arg, Oid relation)
{
	memset(keys, 0, sizeof(keys));
}

void
precheck_install(void)
{
	CacheRegisterRelcacheCallback(forget_keys, 0);
}

/* Columns beyond the mask's bits share the last. */
static uint64
column_bit(int number)
{
	return number > 0 ? UINT64CONST(1) << Min(number, MASK_BITS - 1) : 0;
}

static uint64
primary_key(Oid table)
{
	Oid slot = table % KNOWN_KEYS;

	if (keys[slot].relation != table)
	{
		Relation relation = table_open(table, NoLock);
		Bitmapset *key = RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_PRIMARY_KEY);

		table_close(relation, NoLock);
		keys[slot].relation = table;
		keys[slot].columns = 0;
		for (int i = -1; (i = bms_next_member(key, i)) >= 0;)
			keys[slot].columns |= column_bit(i + FirstLowInvalidHeapAttributeNumber);
	}
	return keys[slot].columns;
}

static uint64
fixed_columns(const Node *condition)
{
	const OpExpr *op = (const OpExpr *) condition;
	uint64 columns = 0;
	ListCell *cell;

	if (is_andclause(condition))
		foreach(cell, ((const BoolExpr *) condition)->args)
			columns |= fixed_columns(lfirst(cell));
	if (!IsA(op, OpExpr) || list_length(op->args) != 2 ||
		(op->opno != last_equality && get_oprrest(op->opno) != F_EQSEL))
		return columns;
	last_equality = op->opno;
	for (int side = 0; side < 2; side++)
	{
		const Var *var = (const Var *) strip_relabel(list_nth(op->args, side));
		const Expr *value = strip_relabel(list_nth(op->args, 1 - side));

		if (IsA(var, Var) && (IsA(value, Const) || IsA(value, Param)))
			return column_bit(var->varattno);
	}
	return 0;
}

/*
 * Does it name a row of its only table by the primary key?  Most short statements do, and are
 * spared the rest.
 */
bool
finds_one_row(const Query *query)
{
	const RangeTblEntry *entry = list_length(query->rtable) == 1 ? linitial(query->rtable) : NULL;
	uint64 key;

	if (!entry || entry->rtekind != RTE_RELATION || !query->jointree->quals || query->hasSubLinks ||
		query->hasTargetSRFs || query->cteList != NIL)
		return false;
	key = primary_key(entry->relid);
	return key != 0 && (key & ~fixed_columns(query->jointree->quals)) == 0;
}

static bool
distance_checker(Oid function, void *context)
{
	return function_may_be_distance(function);
}

static bool
distance_walker(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, distance_walker, context, 0);
	if ((IsA(node, FuncExpr) || IsA(node, OpExpr)) &&
		check_functions_in_node(node, distance_checker, context))
		return true;
	return expression_tree_walker(node, distance_walker, context);
}

bool
may_have_distance(Query *query)
{
	return distance_walker((Node *) query, NULL);
}

static bool
filters_or_computes(const Query *query)
{
	ListCell *cell;

	if (query->rtable == NIL || query->limitCount)
		return false;
	foreach(cell, query->targetList)
		if (!IsA(lfirst_node(TargetEntry, cell)->expr, Var))
			return true;
	return query->jointree->quals != NULL;
}

static bool
offloadable_walker(Node *node, void *context)
{
	const Query *query = (Query *) node;

	if (node == NULL)
		return false;
	if (IsA(node, ScalarArrayOpExpr) || IsA(node, SubLink))
		return true;
	if (!IsA(node, Query))
		return expression_tree_walker(node, offloadable_walker, context);
	return query->sortClause != NIL || query->groupClause != NIL || query->distinctClause != NIL ||
		   query->groupingSets != NIL || query->hasWindowFuncs || query->hasAggs ||
		   list_length(query->rtable) > 1 || filters_or_computes(query) ||
		   query_tree_walker((Query *) node, offloadable_walker, context, 0);
}

/* A write of one table spends its time on writing. */
bool
may_have_device_plan(Query *query)
{
	bool reads_more = query->commandType == CMD_INSERT ? query->jointree->fromlist != NIL
													   : list_length(query->rtable) > 1 || query->hasSubLinks;

	return (query->commandType == CMD_SELECT || reads_more || query->cteList != NIL) &&
		   offloadable_walker((Node *) query, NULL);
}

bool
extension_is_usable(Reason *reason)
{
	return OidIsValid(get_extension_oid("gpuext", true)) && encoding_is_supported(reason);
}
