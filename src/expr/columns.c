/*
 * columns.c
 *		Names a table's column, or a harmless expression of some, to the cache.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/ruleutils.h"

#include "expr/columns.h"
#include "expr/functions.h"

typedef struct KeyWriter
{
	StringInfoData text;
	TupleDesc row_type;
} KeyWriter;

/* Harmless functions take only text and types that are passed by value. */
static void
write_value(StringInfo text, Datum value, bool isnull, bool by_value)
{
	const struct varlena *string;
	size_t size;

	if (isnull || by_value)
	{
		appendStringInfo(text, isnull ? "n" : "v" UINT64_FORMAT, (uint64) value);
		return;
	}
	string = PG_DETOAST_DATUM_PACKED(value);
	size = VARSIZE_ANY_EXHDR(string);
	appendStringInfo(text, "s%zu:", size);
	appendBinaryStringInfo(text, VARDATA_ANY(string), (int) Min(size, sizeof(ColumnKey)));
}

/* Rows older than ADD COLUMN ... DEFAULT take their value from the catalog. */
static void
write_column(KeyWriter *writer, AttrNumber number)
{
	Form_pg_attribute attribute = TupleDescAttr(writer->row_type, number - 1);
	bool isnull;
	Datum missing = getmissingattr(writer->row_type, number, &isnull);

	appendStringInfo(&writer->text, "#%d.%u", number, attribute->atttypid);
	write_value(&writer->text, missing, isnull, attribute->attbyval);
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
					((Const *) node)->constbyval);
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

/* False if the column cannot be cached: it has a parameter, or is too long to spell out. */
bool
column_key(Relation relation, const Expr *column, ColumnKey *key)
{
	KeyWriter writer = {.row_type = RelationGetDescr(relation)};

	initStringInfo(&writer.text);
	if (key_walker((Node *) column, &writer) || writer.text.len >= (int) sizeof(key->text))
		return false;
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
	return expression_tree_mutator(node, label_mutator, hidden);
}

void
column_label(Relation relation, const Expr *column, ColumnLabel *label)
{
	int hidden = 0;
	List *context = deparse_context_for(RelationGetRelationName(relation), RelationGetRelid(relation));
	const char *text = deparse_expression(label_mutator((Node *) column, &hidden), context, false, false);

	strlcpy(label->text, text, pg_mbcliplen(text, (int) strlen(text), sizeof(label->text) - 1) + 1);
}

/* Casts a char(n) to text as the parser would, which drops trailing spaces. */
Expr *
without_padding(Expr *value)
{
	Oid collation = exprCollation((Node *) value);

	return (Expr *) makeFuncExpr(F_TEXT_BPCHAR, TEXTOID, list_make1(value), collation, collation,
								 COERCE_IMPLICIT_CAST);
}
