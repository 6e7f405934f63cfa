/*
 * wrappers.c
 *		Brings out the distances within users' functions.
 *
 * PostgreSQL does not inline a SQL function that is STRICT where its body is not, that is IMMUTABLE where
 * its body is stable, or that would evaluate a costly argument twice.  None of that changes a value, so
 * such a function is inlined here if it has a distance.  The stock plan still decides about errors.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "commands/proclang.h"
#include "executor/functions.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/analyze.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "common.h"
#include "expr/definitions.h"
#include "expr/desugar.h"
#include "expr/functions.h"
#include "planner/optimize/wrappers.h"

#define MOST_NESTING 8
#define KNOWN_FUNCTIONS 64

typedef struct Inlining
{
	List *functions;
	int depth;
} Inlining;

/* SQL functions that have been found to need nothing, so that their bodies are not parsed for each query. */
static struct
{
	Oid function;
	uint64 definitions;
} plain[KNOWN_FUNCTIONS];

static bool
is_candidate(Oid function)
{
	return is_in_language(function, SQLlanguageId) &&
		   (plain[function % KNOWN_FUNCTIONS].function != function ||
			plain[function % KNOWN_FUNCTIONS].definitions != definitions_version());
}

typedef struct FunctionSearch
{
	check_function_callback test;
	void *context;
} FunctionSearch;

static bool
function_walker(Node *node, FunctionSearch *search)
{
	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, function_walker, search, 0);
	return node != NULL &&
		   ((IsA(node, FuncExpr) && search->test(((FuncExpr *) node)->funcid, search->context)) ||
			expression_tree_walker(node, function_walker, search));
}

static bool
candidate_checker(Oid function, void *context)
{
	return is_candidate(function);
}

bool
may_have_wrapper(Query *query)
{
	return function_walker((Node *) query, &(FunctionSearch){candidate_checker});
}

/* NULL unless the body is one statement. */
static Query *
parse_body(HeapTuple row, FuncExpr *call)
{
	bool isnull;
	Datum parsed = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosqlbody, &isnull);
	List *statements;
	const char *source;

	if (!isnull)
	{
		Node *body = stringToNode(TextDatumGetCString(parsed));

		statements = IsA(body, List) ? linitial((List *) body) : list_make1(body);
		return list_length(statements) == 1 ? linitial(statements) : NULL;
	}
	source = TextDatumGetCString(SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &isnull));
	statements = pg_parse_query(source);
	if (list_length(statements) != 1 || !IsA(linitial_node(RawStmt, statements)->stmt, SelectStmt) ||
		((SelectStmt *) linitial_node(RawStmt, statements)->stmt)->fromClause != NIL)
		return NULL;
	return parse_analyze_withcb(linitial(statements), source, (ParserSetupHook) sql_fn_parser_setup,
								prepare_sql_fn_parse_info(row, (Node *) call, call->inputcollid), NULL);
}

static bool
is_one_expression(const Query *body)
{
	return body && body->commandType == CMD_SELECT && !body->hasAggs && !body->hasWindowFuncs &&
		   !body->hasTargetSRFs && !body->hasSubLinks && body->cteList == NIL && body->rtable == NIL &&
		   !body->jointree->quals && body->groupClause == NIL && body->groupingSets == NIL &&
		   !body->havingQual && body->distinctClause == NIL && body->sortClause == NIL &&
		   !body->limitOffset && !body->limitCount && list_length(body->targetList) == 1;
}

/* The function's result in terms of its parameters, or NULL. */
static Node *
body_expression(HeapTuple row, FuncExpr *call)
{
	const FormData_pg_proc *form = (Form_pg_proc) GETSTRUCT(row);
	const Query *body;
	Node *result;

	if (form->prosecdef || form->proretset || !get_typbyval(form->prorettype) ||
		form->prorettype != call->funcresulttype || !heap_attisnull(row, Anum_pg_proc_proconfig, NULL) ||
		FmgrHookIsNeeded(call->funcid))
		return NULL;
	body = parse_body(row, call);
	if (!is_one_expression(body))
		return NULL;
	result = (Node *) linitial_node(TargetEntry, body->targetList)->expr;
	return coerce_to_target_type(NULL, result, exprType(result), form->prorettype, -1, COERCION_ASSIGNMENT,
								 COERCE_IMPLICIT_CAST, -1);
}

static bool
is_null_with(const Node *expr, int parameter)
{
	Call call;
	ListCell *cell;

	expr = (const Node *) strip_relabel(expr);
	if (IsA(expr, Param))
		return ((const Param *) expr)->paramid == parameter;
	foreach(cell, as_call(expr, &call) && func_strict(call.function) ? call.args : NIL)
		if (is_null_with(lfirst(cell), parameter))
			return true;
	return false;
}

static Node *
argument_mutator(Node *node, List *args)
{
	return node != NULL && IsA(node, Param) ? copyObject(list_nth(args, ((Param *) node)->paramid - 1))
											: expression_tree_mutator(node, argument_mutator, args);
}

static Node *
with_arguments(Node *body, List *args, bool is_strict)
{
	Node *result = argument_mutator(body, args);
	ListCell *cell;

	foreach(cell, is_strict ? args : NIL)
		if (!is_null_with(body, foreach_current_index(cell) + 1))
			result = (Node *) make_choice(
				makeBoolExpr(NOT_EXPR, list_make1(is_null(copyObject(lfirst(cell)))), -1), (Expr *) result,
				NULL);
	return result;
}

static bool
distance_checker(Oid function, void *context)
{
	return function_is_distance(function);
}

static bool
calls_distance(Node *node, void *context)
{
	return node != NULL && (check_functions_in_node(node, distance_checker, NULL) ||
							expression_tree_walker(node, calls_distance, NULL));
}

static Node *inlining_mutator(Node *node, Inlining *inlining);

/* The call's own body, with the wrappers in that inlined too.  NULL if it has no distance. */
static Node *
inline_call(FuncExpr *call, Inlining *inlining)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	Inlining within = {NIL, inlining->depth + 1};
	uint64 definitions = definitions_version();
	List *args = expand_function_arguments(call->args, false, call->funcresulttype, row);
	Node *body = inlining_mutator(body_expression(row, call), &within);

	ReleaseSysCache(row);
	if (!calls_distance(body, NULL))
	{
		plain[call->funcid % KNOWN_FUNCTIONS].function = call->funcid;
		plain[call->funcid % KNOWN_FUNCTIONS].definitions = definitions;
		return NULL;
	}
	if (contain_volatile_functions((Node *) list_make2(body, args)) || checkExprHasSubLink((Node *) args) ||
		expression_returns_set((Node *) args) || contain_agg_clause((Node *) args) ||
		contain_window_function((Node *) args) ||
		pg_proc_aclcheck(call->funcid, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		return NULL;

	/* What PostgreSQL inlines by itself is left to it. */
	if (inlining->depth == 0 && within.functions == NIL &&
		calls_distance(eval_const_expressions(NULL, (Node *) call), NULL))
		return NULL;
	inlining->functions = list_concat(lappend_oid(inlining->functions, call->funcid), within.functions);
	return with_arguments(body, args, func_strict(call->funcid));
}

static Node *
inlining_mutator(Node *node, Inlining *inlining)
{
	Node *inlined;

	if (node != NULL && IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, inlining_mutator, inlining, 0);
	node = expression_tree_mutator(node, inlining_mutator, inlining);
	inlined = node != NULL && IsA(node, FuncExpr) && inlining->depth < MOST_NESTING &&
					  is_candidate(((FuncExpr *) node)->funcid)
				  ? inline_call((FuncExpr *) node, inlining)
				  : NULL;
	return inlined ? inlined : node;
}

/* NULL if there is nothing to inline.  A body that PostgreSQL would never have parsed may raise an error. */
Query *
inline_wrappers(const Query *query, List **functions)
{
	Inlining inlining = {0};
	Query *inlined = (Query *) inlining_mutator((Node *) copyObject(query), &inlining);

	*functions = inlining.functions;
	return inlining.functions != NIL ? inlined : NULL;
}

/* The first part of the text that a regular expression captures, or NULL. */
static char *
captured(Datum string, const char *pattern)
{
	LOCAL_FCINFO(call, 2);
	Datum part;

	InitFunctionCallInfoData(*call, NULL, 2, C_COLLATION_OID, NULL, NULL);
	call->args[0] = (NullableDatum){string};
	call->args[1] = (NullableDatum){CStringGetTextDatum(pattern)};
	part = textregexsubstr(call);
	return call->isnull ? NULL : TextDatumGetCString(part);
}

static char *
rewrite_hint(Oid function, const char *result)
{
	return psprintf(
		"CREATE OR REPLACE FUNCTION %s(%s) RETURNS %s LANGUAGE sql %s%s%s RETURN %s;",
		quote_qualified_identifier(get_namespace_name(get_func_namespace(function)), get_func_name(function)),
		TextDatumGetCString(DirectFunctionCall1(pg_get_function_arguments, ObjectIdGetDatum(function))),
		format_type_be(get_func_rettype(function)),
		func_volatile(function) == PROVOLATILE_IMMUTABLE ? "IMMUTABLE" : "STABLE",
		func_strict(function) ? " STRICT" : "",
		func_parallel(function) == PROPARALLEL_SAFE ? " PARALLEL SAFE" : "", result);
}

static bool
advice_collector(Oid function, void *context)
{
	List **functions = context;

	if (is_in_language(function, get_language_oid("plpgsql", true)))
		*functions = list_append_unique_oid(*functions, function);
	return false;
}

/* Returns a Reason for each of the query's PL/pgSQL functions that names a distance. */
List *
advise_on_wrappers(Query *query)
{
	List *functions = NIL;
	List *reasons = NIL;
	ListCell *cell;

	function_walker((Node *) query, &(FunctionSearch){advice_collector, &functions});
	foreach(cell, functions)
	{
		HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(lfirst_oid(cell)));
		Datum source = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &(bool){false});
		const char *result =
			captured(source, "(?i)^\\s*BEGIN\\s+RETURN\\s+([^;]*[^;\\s])\\s*;\\s*END\\s*;?\\s*$");

		if (captured(source, "(?i)levenshtein|edit_distance|jaro_|jaccard|<~>"))
		{
			Reason *reason = palloc(sizeof(Reason));

			*reason = (Reason){psprintf("function %s is in PL/pgSQL, so its distance cannot be seen",
										get_func_name(lfirst_oid(cell))),
							   result ? rewrite_hint(lfirst_oid(cell), result)
									  : "Write it as one expression, in a function with LANGUAGE sql."};
			reasons = lappend(reasons, reason);
		}
		ReleaseSysCache(row);
	}
	return reasons;
}
