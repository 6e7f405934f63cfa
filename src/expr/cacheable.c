/*
 * cacheable.c
 *		Which expressions of a table's columns can be cached, and what their values depend on.
 *
 * As for an index, PostgreSQL's word that a function is immutable is taken.  Whatever is not built in
 * may run a user's code, if only a domain's check.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "nodes/value.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "expr/cacheable.h"
#include "expr/functions.h"

/* All that the built-in functions below, and the output of a value as text, depend on. */
static const char *const settings[] = {
	"TimeZone",	   "timezone_abbreviations", "DateStyle",	 "IntervalStyle",		 "lc_time", "lc_numeric",
	"lc_monetary", "extra_float_digits",	 "bytea_output", "quote_all_identifiers"};

typedef struct Inspection
{
	int traits;
	int cases; /* the CASEs with an operand that are open */
} Inspection;

static bool
depends_on_settings_alone(Oid function)
{
	switch (function)
	{
		case F_TO_CHAR_TIMESTAMPTZ_TEXT:
		case F_TO_CHAR_TIMESTAMP_TEXT:
		case F_TO_CHAR_INTERVAL_TEXT:
		case F_TO_CHAR_NUMERIC_TEXT:
		case F_TO_CHAR_INT4_TEXT:
		case F_TO_CHAR_INT8_TEXT:
		case F_TO_CHAR_FLOAT4_TEXT:
		case F_TO_CHAR_FLOAT8_TEXT:
		case F_TO_DATE:
		case F_TO_TIMESTAMP_TEXT_TEXT:
		case F_TO_NUMBER:
		case F_TIMESTAMPTZ_DATE:
		case F_TIMESTAMPTZ_TIMESTAMP:
		case F_TIMESTAMP_TIMESTAMPTZ:
		case F_DATE_TIMESTAMPTZ:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
		case F_TIMESTAMPTZ_PL_INTERVAL:
		case F_TIMESTAMPTZ_MI_INTERVAL:
		case F_DATE_OUT:
		case F_TIMESTAMP_OUT:
		case F_TIMESTAMPTZ_OUT:
		case F_INTERVAL_OUT:

		/* These claim to be immutable. */
		case F_FLOAT4OUT:
		case F_FLOAT8OUT:
		case F_POINT_OUT:
		case F_LSEG_OUT:
		case F_LINE_OUT:
		case F_PATH_OUT:
		case F_BOX_OUT:
		case F_POLY_OUT:
		case F_CIRCLE_OUT:
		case F_BYTEAOUT:
		case F_QUOTE_IDENT:
		case F_TIMEZONE_TEXT_TIMESTAMP:
		case F_TIMEZONE_TEXT_TIMESTAMPTZ:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
#if PG_VERSION_NUM >= 160000
		case F_DATE_ADD_TIMESTAMPTZ_INTERVAL_TEXT:
		case F_DATE_SUBTRACT_TIMESTAMPTZ_INTERVAL_TEXT:
#endif
			return true;
		default:
			return false;
	}
}

static bool
inspect_function(Oid function, void *context)
{
	Inspection *inspection = context;

	if (makes_trigrams(function))
		return false;
	if (depends_on_settings_alone(function))
		inspection->traits |= COLUMN_READS_SETTINGS;
	else if (function != F_ENUM_OUT && func_volatile(function) != PROVOLATILE_IMMUTABLE)
		return true;
	if (function >= FirstGenbkiObjectId || function == F_ENUM_OUT)
		inspection->traits |= COLUMN_IS_PRIVATE | COLUMN_READS_SETTINGS;
	return false;
}

static bool
is_known_node(const Node *node, const Inspection *inspection)
{
	switch (nodeTag(node))
	{
		case T_Var:
			return ((const Var *) node)->varattno > 0 && ((const Var *) node)->varlevelsup == 0;
		case T_CaseTestExpr:
			return inspection->cases > 0;
		case T_FuncExpr:
			return !((const FuncExpr *) node)->funcretset && !distance_form(node);
		case T_OpExpr:
			return !((const OpExpr *) node)->opretset && !distance_form(node);
		case T_SubscriptingRef:
			return ((const SubscriptingRef *) node)->refassgnexpr == NULL;
		case T_Const:
		case T_RelabelType:
		case T_CoerceViaIO:
		case T_ScalarArrayOpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_CoalesceExpr:
		case T_MinMaxExpr:
		case T_CaseExpr:
		case T_ArrayExpr:
		case T_FieldSelect:
			return true;
		default:
			return false;
	}
}

/* True for an array whose text depends on no setting, and whose elements a device can read from that. */
bool
has_plain_elements(Oid array_type)
{
	return array_type == TEXTARRAYOID || array_type == VARCHARARRAYOID || array_type == INT2ARRAYOID ||
		   array_type == INT4ARRAYOID || array_type == INT8ARRAYOID;
}

static bool
is_array_as_text(const Node *node)
{
	return IsA(node, CoerceViaIO) && exprType(node) == TEXTOID &&
		   has_plain_elements(exprType((const Node *) ((const CoerceViaIO *) node)->arg));
}

/* True at a part that cannot be cached.  A distance stays with the device, as its term changes. */
static bool
inspection_walker(Node *node, Inspection *inspection)
{
	bool is_simple_case = node != NULL && IsA(node, CaseExpr) && ((CaseExpr *) node)->arg;
	bool is_refused;
	Oid type;

	if (node == NULL || IsA(node, List))
		return expression_tree_walker(node, inspection_walker, inspection);
	if (!is_known_node(node, inspection) || (!is_harmless_node(node) && !is_array_as_text(node) &&
											 check_functions_in_node(node, inspect_function, inspection)))
		return true;
	type = exprType(node);
	if ((type >= FirstGenbkiObjectId && !IsA(node, Var)) || type == REGCONFIGOID)
		inspection->traits |= COLUMN_IS_PRIVATE | COLUMN_READS_SETTINGS;
	inspection->cases += is_simple_case;
	is_refused = expression_tree_walker(node, inspection_walker, inspection);
	inspection->cases -= is_simple_case;
	return is_refused;
}

/* A mask of ColumnTrait. */
int
column_traits(const Expr *expr)
{
	Inspection inspection = {COLUMN_MAY_RAISE};

	if (is_harmless(expr, NULL))
		return 0;
	return inspection_walker((Node *) expr, &inspection) ? COLUMN_IS_REFUSED : inspection.traits;
}

/* The session's values of the settings that a column may read, as String nodes. */
List *
column_settings(void)
{
	List *values = NIL;

	for (size_t i = 0; i < lengthof(settings); i++)
		values = lappend(values, makeString(pstrdup(GetConfigOption(settings[i], false, false))));
	return values;
}

/* Takes another session's values, or NIL, until the transaction ends. */
void
adopt_column_settings(const List *values)
{
	ListCell *cell;

	foreach(cell, values)
		set_config_option(settings[foreach_current_index(cell)], strVal(lfirst(cell)), PGC_SUSET,
						  PGC_S_SESSION, GUC_ACTION_LOCAL, true, ERROR, false);
}
