/*
 * columns.c
 *		Names a table's column, or an expression of some, to the cache.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "common/sha2.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "expr/cacheable.h"
#include "expr/columns.h"
#include "expr/definitions.h"
#include "expr/functions.h"
#include "expr/types.h"

typedef struct KeyWriter
{
	StringInfoData text;
	TupleDesc row_type;
} KeyWriter;

/* The key is a C string, so zero bytes are escaped. */
static void
write_value(StringInfo text, Datum value, bool isnull, bool by_value, int length)
{
	const char *bytes = DatumGetPointer(value);
	size_t size = length;

	if (isnull || by_value)
	{
		appendStringInfo(text, isnull ? "n" : "v" UINT64_FORMAT, (uint64) value);
		return;
	}
	if (length == -1)
	{
		const struct varlena *string = PG_DETOAST_DATUM_PACKED(value);

		bytes = VARDATA_ANY(string);
		size = VARSIZE_ANY_EXHDR(string);
	}
	else if (length == -2)
		size = strlen(bytes);
	appendStringInfo(text, "s%zu:", size);
	for (size_t i = 0; i < size; i++)
		if (bytes[i] == '\0' || bytes[i] == '\\')
			appendStringInfo(text, "\\%c", bytes[i] ? '\\' : '0');
		else
			appendStringInfoChar(text, bytes[i]);
}

/* Rows older than ADD COLUMN ... DEFAULT take their value from the catalog. */
static void
write_column(KeyWriter *writer, AttrNumber number)
{
	Form_pg_attribute attribute = TupleDescAttr(writer->row_type, number - 1);
	bool isnull;
	Datum missing = getmissingattr(writer->row_type, number, &isnull);

	appendStringInfo(&writer->text, "#%d.%u", number, attribute->atttypid);
	write_value(&writer->text, missing, isnull, attribute->attbyval, attribute->attlen);
}

/* True at a parameter, whose value the cache cannot know. */
static bool
key_walker(Node *node, KeyWriter *writer)
{
	Call call;

	if (node == NULL)
		return false;
	node = (Node *) strip_relabel(node);
	if (IsA(node, Param))
		return true;
	if (IsA(node, Var))
		write_column(writer, ((Var *) node)->varattno);
	else if (IsA(node, Const))
		write_value(&writer->text, ((Const *) node)->constvalue, ((Const *) node)->constisnull,
					((Const *) node)->constbyval, ((Const *) node)->constlen);
	else if (as_call(node, &call))
		append_function_identity(&writer->text, &call);
	else
		appendStringInfo(&writer->text, "t%d", (int) nodeTag(node));

	appendStringInfoChar(&writer->text, '(');
	if (expression_tree_walker(node, key_walker, writer))
		return true;
	appendStringInfoChar(&writer->text, ')');
	return false;
}

/* Writes down what the tree does not say, and makes it the same in every query. */
static Node *
canonical_mutator(Node *node, KeyWriter *writer)
{
	const Var *var = (const Var *) node;
	Call call;

	if (node != NULL && IsA(node, Var))
	{
		write_column(writer, var->varattno);
		return (Node *) makeVar(1, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
	}
	if (node != NULL && as_call(node, &call) && call.args != NIL)
		append_function_identity(&writer->text, &call);
	return expression_tree_mutator(node, canonical_mutator, writer);
}

static void
write_tree(KeyWriter *writer, const Expr *column)
{
	const char *field = ":location ";
	Node *tree = canonical_mutator((Node *) column, writer);
	const char *rest;

	fix_opfuncids(tree);
	rest = nodeToString(tree);
	for (const char *found; (found = strstr(rest, field)) != NULL; rest += strspn(rest, "-0123456789"))
	{
		appendBinaryStringInfo(&writer->text, rest, (int) (found - rest));
		rest = found + strlen(field);
	}
	appendStringInfoString(&writer->text, rest);
}

static void
write_context(StringInfo text, int traits)
{
	if (traits & COLUMN_READS_SETTINGS)
		appendStringInfoString(text, nodeToString(column_settings()));
	if (traits & COLUMN_IS_PRIVATE)
		appendStringInfo(text, " %u " UINT64_FORMAT " %s", GetUserId(), definitions_fingerprint(),
						 nodeToString(fetch_search_path(false)));
}

/* False if the column cannot be cached, as it has a parameter.  A long key is replaced by its SHA-256. */
bool
column_key(Relation relation, const Expr *column, ColumnKey *key)
{
	KeyWriter writer = {.row_type = RelationGetDescr(relation)};
	int traits = column_traits(column);

	initStringInfo(&writer.text);
	if (traits != 0)
	{
		write_tree(&writer, column);
		write_context(&writer.text, traits);
	}
	if ((traits & COLUMN_IS_REFUSED) || (traits == 0 && key_walker((Node *) column, &writer)))
		return false;
	if (traits != 0 || writer.text.len >= (int) sizeof(key->text))
	{
		const bytea *digest =
			DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(writer.text.data)));
		char hex[PG_SHA256_DIGEST_STRING_LENGTH] = {0};

		hex_encode(VARDATA_ANY(digest), PG_SHA256_DIGEST_LENGTH, hex);
		snprintf(key->text, sizeof(key->text), "#%d/%s",
				 IsA(column, Var) ? ((const Var *) column)->varattno : 0, hex);
		return true;
	}
	strlcpy(key->text, writer.text.data, sizeof(key->text));
	return true;
}

/* The attribute that a key names, or 0 if it is an expression's. */
AttrNumber
column_key_attribute(const ColumnKey *key)
{
	return (AttrNumber) (key->text[0] == '#' ? strtol(key->text + 1, NULL, 10) : 0);
}

/* Other users see the label, so strings from the query become parameters. */
static Node *
label_mutator(Node *node, int *hidden)
{
	if (node == NULL)
		return NULL;
	node = (Node *) strip_relabel(node);
	if (IsA(node, Var))
	{
		const Var *var = (Var *) node;

		return (Node *) makeVar(1, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
	}
	if (IsA(node, Const) && !((Const *) node)->constbyval)
	{
		Param *param = makeNode(Param);

		param->paramkind = PARAM_EXTERN;
		param->paramid = ++*hidden;
		param->paramtype = exprType(node);
		return (Node *) param;
	}
	node = expression_tree_mutator(node, label_mutator, hidden);

	/* The syntax of EXTRACT and its kin is printed only for a constant. */
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcformat == COERCE_SQL_SYNTAX &&
		!is_harmless_node(node))
		((FuncExpr *) node)->funcformat = COERCE_EXPLICIT_CALL;
	return node;
}

void
column_label(Relation relation, const Expr *column, ColumnLabel *label)
{
	int hidden = 0;
	List *context = deparse_context_for(RelationGetRelationName(relation), RelationGetRelid(relation));
	const char *text = deparse_expression(label_mutator((Node *) column, &hidden), context, false, false);

	strlcpy(label->text, text, pg_mbcliplen(text, (int) strlen(text), sizeof(label->text) - 1) + 1);
}

static bool
param_walker(Node *node, List **params)
{
	if (node != NULL && IsA(node, Param))
		*params = lappend(*params, node);
	return expression_tree_walker(node, param_walker, params);
}

static List *
params_in(const Expr *expr)
{
	List *params = NIL;

	param_walker((Node *) expr, &params);
	return params;
}

/* The ids of the parameters that initplans and outer nodes set. */
Bitmapset *
executor_params(const Expr *expr)
{
	Bitmapset *ids = NULL;
	ListCell *cell;

	foreach(cell, params_in(expr))
		if (lfirst_node(Param, cell)->paramkind == PARAM_EXEC)
			ids = bms_add_member(ids, lfirst_node(Param, cell)->paramid);
	return ids;
}

/* The one varno of an expression's Vars, or 0. */
int
only_varno(const Expr *expr)
{
	int varno = 0;
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) expr, 0))
	{
		if (varno != 0 && varno != (int) ((Var *) lfirst(cell))->varno)
			return 0;
		varno = (int) ((Var *) lfirst(cell))->varno;
	}
	return varno;
}

/*
 * Above a join, may a harmless expression be computed beforehand, as a column of
 * one input?  An outer join may have made up null rows of the inputs in "nullable".
 */
bool
is_input_column(const Expr *expr, const Bitmapset *nullable)
{
	int varno = only_varno(expr);

	return varno > 0 && params_in(expr) == NIL &&
		   (!bms_is_member(varno - 1, nullable) || is_strict_expression(expr));
}

/*
 * The column as a device has it, or NULL if its type is not a device's.  A cast that keeps the
 * bytes can change the order.
 */
Expr *
as_device_value(const Expr *expr)
{
	Oid type = getBaseType(exprType((Node *) expr));
	Expr *value = strip_relabel(expr);

	if (type == BPCHAROID)
		return without_padding(value);
	return device_type(type) && device_type(exprType((Node *) value)) ? value : NULL;
}

/* True for a Var as a device has it. */
bool
is_plain_column(const Expr *expr)
{
	List *vars = pull_var_clause((Node *) expr, 0);

	return list_length(vars) == 1 && (IsA(expr, Var) || equal(expr, as_device_value(linitial(vars))));
}

/* Casts a char(n) to text as the parser would, which drops trailing spaces. */
Expr *
without_padding(Expr *value)
{
	Oid collation = exprCollation((Node *) value);

	return (Expr *) makeFuncExpr(F_TEXT_BPCHAR, TEXTOID, list_make1(value), collation, collation,
								 COERCE_IMPLICIT_CAST);
}
