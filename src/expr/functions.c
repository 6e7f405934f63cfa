/*
 * functions.c
 *		Recognises the functions that gpuext knows.
 *
 * Extensions can be moved and their functions renamed, so theirs are known by
 * library and symbol.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_ts_template.h"
#include "catalog/pg_type.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "expr/functions.h"
#include "expr/types.h"

#define MAX_FUNCTIONS 8
#define FUNCTIONS(name, traits, signature, weight, ...) [ENGINE_OP_##name] = {__VA_ARGS__},
static const Oid functions_of[][MAX_FUNCTIONS] = {ENGINE_OPS(FUNCTIONS)};

typedef struct Definition
{
	Oid language;
	bool is_plain;		 /* strict, not volatile, and returning one value */
	const char *library; /* of a C function; otherwise "" */
	const char *symbol;
} Definition;

static Definition
definition_of(Oid function)
{
	Definition definition = {InvalidOid, false, "", ""};
	HeapTuple tuple =
		function < FirstNormalObjectId ? NULL : SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool isnull;

	if (!tuple)
		return definition;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	definition.language = form->prolang;
	definition.is_plain = form->proisstrict && !form->proretset && form->provolatile != PROVOLATILE_VOLATILE;
	if (form->prolang == INTERNALlanguageId)
		definition.symbol =
			TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
	if (form->prolang == ClanguageId)
	{
		const char *path = TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_probin, &isnull));
		const char *slash = last_dir_separator(path);

		definition.library = slash ? slash + 1 : path;
		definition.symbol =
			TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
	}
	ReleaseSysCache(tuple);
	return definition;
}

static bool
is_symbol(const Definition *definition, const char *library, const char *symbol)
{
	return strcmp(definition->library, library) == 0 && strcmp(definition->symbol, symbol) == 0;
}

static const DistanceForm *
form_of(const Definition *definition)
{
	return definition->is_plain ? find_distance_form(definition->library, definition->symbol) : NULL;
}

bool
as_call(const void *expr, Call *call)
{
	if (IsA(expr, FuncExpr))
	{
		const FuncExpr *function = expr;

		*call = (Call){function->funcid, function->inputcollid, function->args};
		return true;
	}
	if (IsA(expr, OpExpr))
	{
		const OpExpr *op = expr;

		*call =
			(Call){OidIsValid(op->opfuncid) ? op->opfuncid : get_opcode(op->opno), op->inputcollid, op->args};
		return true;
	}
	return false;
}

/* A user can make such a cast, as from bytea to text. */
static bool
changes_family(const RelabelType *cast)
{
	const DeviceType *to = device_type(cast->resulttype);
	const DeviceType *from = to ? device_type(exprType((Node *) cast->arg)) : NULL;

	return from && from->family != to->family;
}

Expr *
strip_relabel(const void *expr)
{
	while (IsA(expr, RelabelType) && !changes_family(expr))
		expr = ((const RelabelType *) expr)->arg;
	return (Expr *) expr;
}

/* A SQL function may turn into a distance when it is inlined. */
bool
function_may_be_distance(Oid function)
{
	Definition definition = definition_of(function);

	return definition.language == SQLlanguageId || form_of(&definition) != NULL;
}

bool
function_is_distance(Oid function)
{
	Definition definition = definition_of(function);

	return form_of(&definition) != NULL;
}

/* False for a built-in function. */
bool
is_in_language(Oid function, Oid language)
{
	return OidIsValid(language) && definition_of(function).language == language;
}

/* The built-in function of which this is another name, or else itself. */
Oid
builtin_function(Oid function)
{
	Definition definition = definition_of(function);

	return definition.language == INTERNALlanguageId && definition.is_plain
			   ? fmgr_internal_function(definition.symbol)
			   : function;
}

/* The symbol of a strict function in a library, or "". */
const char *
symbol_in_library(Oid function, const char *library)
{
	Definition definition = definition_of(function);

	return definition.is_plain && strcmp(definition.library, library) == 0 ? definition.symbol : "";
}

bool
makes_trigrams(Oid function)
{
	const char *symbol = symbol_in_library(function, "gpuext");

	return strcmp(symbol, TRIGRAMS) == 0 || strcmp(symbol, WORD_TRIGRAMS) == 0;
}

/* True for a user's function that is not written in C. */
bool
is_interpreted(Oid function)
{
	Oid language = definition_of(function).language;

	return OidIsValid(language) && language != ClanguageId && language != INTERNALlanguageId;
}

/* NULL unless the expression is a call of a string measure. */
const DistanceForm *
distance_form(const void *expr)
{
	const DistanceForm *form;
	Definition definition;
	Call call;

	if (!as_call(expr, &call))
		return NULL;
	definition = definition_of(call.function);
	form = form_of(&definition);
	return form && exprType(expr) == form->result &&
				   list_length(call.args) == 2 + 3 * form->has_costs + form->has_bound
			   ? form
			   : NULL;
}

/* Whenever PostgreSQL evaluates such a node, it evaluates everything directly under it. */
bool
evaluates_all_arguments(const void *expr)
{
	switch (nodeTag(expr))
	{
		case T_List:
		case T_TargetEntry:
		case T_FuncExpr:
		case T_OpExpr:
		case T_ScalarArrayOpExpr:
		case T_RelabelType:
		case T_CoerceViaIO:
		case T_MinMaxExpr:
		case T_NullTest:
		case T_BooleanTest:
			return true;
		default:
			return false;
	}
}

/* -1 unless it is a constant. */
int
count_elements(const Expr *array)
{
	const Const *list = (const Const *) array;
	ArrayType *value;

	if (!IsA(list, Const) || list->constisnull)
		return -1;
	value = DatumGetArrayTypeP(list->constvalue);
	return ArrayGetNItems(ARR_NDIM(value), ARR_DIMS(value));
}

/* ANY and ALL of an empty array are not null, even for a null.  Some minor releases overlook that. */
static bool
empty_array_walker(Node *node, void *context)
{
	const ScalarArrayOpExpr *test = (const ScalarArrayOpExpr *) node;

	if (node != NULL && IsA(node, ScalarArrayOpExpr) && contain_var_clause(linitial(test->args)) &&
		count_elements(lsecond(test->args)) <= 0)
		return true;
	return expression_tree_walker(node, empty_array_walker, context);
}

/* True if it is null whenever one of its Vars is. */
bool
is_strict_expression(const void *expr)
{
	return !contain_nonstrict_functions((Node *) expr) && !empty_array_walker((Node *) expr, NULL);
}

typedef struct DistanceSearch
{
	List *found;
	bool unconditional_only;
	bool in_aggregates;
} DistanceSearch;

static bool
distance_walker(Node *node, DistanceSearch *search)
{
	if (node == NULL || (IsA(node, Aggref) && !search->in_aggregates) || IsA(node, WindowFunc) ||
		IsA(node, SubPlan) || IsA(node, AlternativeSubPlan))
		return false;
	if (distance_form(node) && contain_var_clause(node))
	{
		search->found = lappend(search->found, node);
		return false;
	}
	if (search->unconditional_only && !evaluates_all_arguments(node))
		return false;
	return expression_tree_walker(node, distance_walker, search);
}

/* The outermost distances of columns, outside aggregates, window functions and subqueries. */
List *
find_distances(const void *expr, bool unconditional_only)
{
	DistanceSearch search = {NIL, unconditional_only, false};

	distance_walker((Node *) expr, &search);
	return search.found;
}

/* Like find_distances(), but also looks into aggregates. */
List *
find_all_distances(const void *expr)
{
	DistanceSearch search = {NIL, false, true};

	distance_walker((Node *) expr, &search);
	return search.found;
}

/* The catalog row of the dictionary that a call of unaccent() uses, or NULL. */
static HeapTuple
search_unaccent_dictionary(const Call *call)
{
	Definition definition = definition_of(call->function);
	const Const *named = linitial(call->args);
	HeapTuple dictionary;

	if (!definition.is_plain || !is_symbol(&definition, "unaccent", "unaccent_dict"))
		return NULL;
	if (list_length(call->args) == 1)
		dictionary = SearchSysCache2(TSDICTNAMENSP, CStringGetDatum("unaccent"),
									 ObjectIdGetDatum(get_func_namespace(call->function)));
	else
		dictionary =
			IsA(named, Const) && !named->constisnull ? SearchSysCache1(TSDICTOID, named->constvalue) : NULL;
	if (!dictionary)
		return NULL;

	/* Any dictionary can be named, and others run other code. */
	definition = definition_of(
		GetSysCacheOid1(TSTEMPLATEOID, Anum_pg_ts_template_tmpllexize,
						ObjectIdGetDatum(((Form_pg_ts_dict) GETSTRUCT(dictionary))->dicttemplate)));
	if (is_symbol(&definition, "unaccent", "unaccent_lexize"))
		return dictionary;
	ReleaseSysCache(dictionary);
	return NULL;
}

/* These raise no error, and stay the same throughout a statement. */
bool
is_clock(const Expr *expr)
{
	Oid function = IsA(expr, FuncExpr) ? ((const FuncExpr *) expr)->funcid : InvalidOid;

	return function == F_NOW || function == F_TRANSACTION_TIMESTAMP || function == F_STATEMENT_TIMESTAMP ||
		   (IsA(expr, SQLValueFunction) && ((const SQLValueFunction *) expr)->op <= SVFOP_LOCALTIMESTAMP_N);
}

/* The operation that a built-in function is of its own arguments, or ENGINE_OP_COUNT. */
EngineOp
function_operation(Oid function)
{
	for (EngineOp op = 0; op < ENGINE_OP_COUNT; op++)
		for (int i = 0; i < MAX_FUNCTIONS && OidIsValid(functions_of[op][i]); i++)
			if (functions_of[op][i] == function)
				return op;
	return ENGINE_OP_COUNT;
}

static bool
is_phonetic_code(Oid function)
{
	Definition definition = definition_of(function);

	return definition.is_plain && (is_symbol(&definition, "fuzzystrmatch", "soundex") ||
								   is_symbol(&definition, "fuzzystrmatch", "dmetaphone") ||
								   is_symbol(&definition, "fuzzystrmatch", "dmetaphone_alt"));
}

static bool
is_harmless_call(const Call *call)
{
	const Const *count;
	HeapTuple dictionary;
	ListCell *cell;

	switch (call->function)
	{
		case F_LOWER_TEXT:
		case F_UPPER_TEXT:
		case F_INITCAP:
			return OidIsValid(call->collation);
		case F_BTRIM_TEXT:
		case F_BTRIM_TEXT_TEXT:
		case F_LTRIM_TEXT:
		case F_LTRIM_TEXT_TEXT:
		case F_RTRIM_TEXT:
		case F_RTRIM_TEXT_TEXT:
		case F_LEFT:
		case F_RIGHT:
		case F_SUBSTR_TEXT_INT4:
		case F_SUBSTRING_TEXT_INT4:
		case F_REVERSE:
		case F_TEXTCAT:
		case F_TEXT_BPCHAR:
		case F_INT4_INT2:
		case F_INT8_INT2:
		case F_INT8_INT4:
		case F_FLOAT8_INT2:
		case F_FLOAT8_INT4:
		case F_FLOAT8_INT8:
		case F_FLOAT8_FLOAT4:
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
			return true;
		case F_SUBSTR_TEXT_INT4_INT4:
		case F_SUBSTRING_TEXT_INT4_INT4:
			count = lthird(call->args);
			return IsA(count, Const) && !count->constisnull && DatumGetInt32(count->constvalue) >= 0;
		case F_CONCAT:
		case F_CONCAT_WS:
			/* A literal keeps the type unknown here.  The text of other types can depend on settings. */
			foreach(cell, call->args)
			{
				const DeviceType *type = device_type(exprType(lfirst(cell)));

				if (exprType(lfirst(cell)) == UNKNOWNOID && IsA(lfirst(cell), Const))
					continue;
				if (!type || (type->family != FAMILY_TEXT && type->family != FAMILY_INTEGER))
					return false;
			}
			return true;
		default:
			dictionary = call->args ? search_unaccent_dictionary(call) : NULL;
			if (dictionary)
				ReleaseSysCache(dictionary);
			return dictionary != NULL || function_operation(call->function) == ENGINE_OP_LENGTH ||
				   is_phonetic_code(call->function) || makes_trigrams(call->function);
	}
}

/* Whatever is below it. */
bool
is_harmless_node(const Node *node)
{
	const DeviceType *type;
	Call call;

	switch (nodeTag(node))
	{
		case T_List:
		case T_Const:
		case T_RelabelType:
		case T_CoalesceExpr:
			return true;
		case T_ArrayExpr:
			return !((const ArrayExpr *) node)->multidims;
		case T_Var:
			return ((const Var *) node)->varattno > 0;
		case T_Param:
			return ((const Param *) node)->paramkind == PARAM_EXTERN ||
				   ((const Param *) node)->paramkind == PARAM_EXEC;
		case T_CoerceViaIO:
			type = device_type(exprType((Node *) ((const CoerceViaIO *) node)->arg));
			return type && type->family == FAMILY_INTEGER && exprType(node) == TEXTOID;
		default:
			return as_call(node, &call) && is_harmless_call(&call);
	}
}

static bool
offender_walker(Node *node, Expr **offender)
{
	if (node == NULL)
		return false;
	if (is_harmless_node(node))
		return expression_tree_walker(node, offender_walker, offender);
	*offender = (Expr *) node;
	return true;
}

/*
 * A harmless expression raises no error, has no effect, and depends on nothing
 * but its leaves and append_function_identity().  So it may be evaluated for
 * rows that PostgreSQL would never show it, and its values may be cached.
 */
bool
is_harmless(const void *expr, Expr **offender)
{
	Expr *ignored;

	return !offender_walker((Node *) expr, offender ? offender : &ignored);
}

/* These are stable only because they give the time at which the transaction or the statement began. */
static bool
is_mutable_function(Oid function, void *context)
{
	return function != F_NOW && function != F_TRANSACTION_TIMESTAMP && function != F_STATEMENT_TIMESTAMP &&
		   func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

static bool
setting_walker(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, SQLValueFunction))
		return ((SQLValueFunction *) node)->op != SVFOP_CURRENT_TIMESTAMP &&
			   ((SQLValueFunction *) node)->op != SVFOP_CURRENT_TIMESTAMP_N;
	return (check_functions_in_node(node, is_mutable_function, NULL) && !is_harmless_node(node)) ||
		   expression_tree_walker(node, setting_walker, context);
}

/* True if a SET between two rows could change the expression's value, as that of the time zone can. */
bool
reads_settings(const void *expr)
{
	return setting_walker((Node *) expr, NULL);
}

/* Altering a dictionary, which is how its rules are reloaded, writes a new catalog row. */
void
append_function_identity(StringInfo key, const Call *call)
{
	HeapTuple dictionary = search_unaccent_dictionary(call);

	appendStringInfo(key, "f%u.%u", call->function, call->collation);
	if (dictionary)
	{
		appendStringInfo(key, ".%u.%u.%u", ((Form_pg_ts_dict) GETSTRUCT(dictionary))->oid,
						 HeapTupleHeaderGetRawXmin(dictionary->t_data),
						 ItemPointerGetOffsetNumber(&dictionary->t_self));
		ReleaseSysCache(dictionary);
	}
}
