/*
 * prewarm.c
 *		gpuext_prewarm() and gpuext_evict().
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "cache/prewarm_queue.h"
#include "expr/cacheable.h"
#include "upload/helpers.h"
#include "upload/loader.h"
#include "expr/columns.h"
#include "expr/functions.h"
#include "planner/safety/row_security.h"

/* Reports a missing table, or one of a kind that has no rows of its own or below it. */
static void
check_is_table(Oid table)
{
	char kind = get_rel_relkind(table);

	if (kind == '\0')
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation with OID %u does not exist", table)));
	if (kind != RELKIND_RELATION && kind != RELKIND_MATVIEW && kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("\"%s\" is not a table or materialized view", get_rel_name(table))));
}

static void
deny(AclResult result, Oid table)
{
	aclcheck_error(result, get_relkind_objtype(get_rel_relkind(table)), get_rel_name(table));
}

/* The column as a query's program would have it, or NULL if devices cannot hold it. */
static Expr *
as_device_column(Expr *expr)
{
	expr = as_device_value(expr);
	return expr && !(column_traits(expr) & COLUMN_IS_REFUSED) && contain_var_clause((Node *) expr) ? expr
																								   : NULL;
}

static Expr *
attribute_var(Relation relation, AttrNumber number)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), number - 1);

	/* A virtual generated column is not stored. */
	if (attribute->attisdropped ||
		(attribute->attgenerated && attribute->attgenerated != ATTRIBUTE_GENERATED_STORED))
		return NULL;
	return (Expr *) makeVar(1, number, attribute->atttypid, attribute->atttypmod, attribute->attcollation, 0);
}

static Expr *
parse_expression(Relation relation, const char *text)
{
	SelectStmt *select =
		(SelectStmt *) linitial_node(RawStmt, raw_parser(text, RAW_PARSE_PLPGSQL_EXPR))->stmt;
	ParseState *state = make_parsestate(NULL);
	Node *expr;

	if (list_length(select->targetList) != 1 || select->fromClause || select->whereClause)
		return NULL;
	addNSItemToQuery(state,
					 addRangeTableEntryForRelation(state, relation, AccessShareLock, NULL, false, true),
					 false, true, true);
	expr =
		transformExpr(state, linitial_node(ResTarget, select->targetList)->val, EXPR_KIND_INDEX_EXPRESSION);
	assign_expr_collations(state, expr);
	free_parsestate(state);
	return expression_planner((Expr *) expr);
}

/* A name is a column's, or else an expression as a query would write it. */
static Expr *
named_column(Relation relation, const char *name)
{
	AttrNumber number = get_attnum(RelationGetRelid(relation), name);
	Expr *expr = number > 0 ? attribute_var(relation, number) : parse_expression(relation, name);
	Expr *column = expr ? as_device_column(expr) : NULL;

	if (!column)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("\"%s\" cannot be cached", name),
						errdetail("Its type or one of its functions is not supported.")));

	/* Only for the check of EXECUTE, since a column that is cached already is not computed. */
	(void) ExecInitExpr(column, NULL);
	return column;
}

static List *
columns_to_load(Relation relation, ArrayType *names)
{
	List *columns = NIL;
	Datum *items;
	bool *nulls;
	int count;

	if (!names)
	{
		for (int number = 1; number <= RelationGetNumberOfAttributes(relation); number++)
		{
			Expr *var = attribute_var(relation, (AttrNumber) number);
			Expr *column = var ? as_device_column(var) : NULL;

			if (column)
				columns = lappend(columns, column);
		}
		return columns;
	}
	deconstruct_array(names, TEXTOID, -1, false, TYPALIGN_INT, &items, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		if (nulls[i])
			ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("column name must not be null")));
		columns = lappend(columns, named_column(relation, TextDatumGetCString(items[i])));
	}
	return columns;
}

static void
check_may_read(Relation relation, ArrayType *names)
{
	Oid table = RelationGetRelid(relation);
	Reason reason;
	ListCell *cell;

	if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
		foreach(cell, columns_to_load(relation, names))
			if (!may_compute_for_hidden(lfirst(cell), &reason))
				raise_reason(ERRCODE_INSUFFICIENT_PRIVILEGE, "could not load the cache", &reason);
	if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
		return;
	foreach(cell, pull_var_clause((Node *) columns_to_load(relation, names), 0))
		if (pg_attribute_aclcheck(table, ((Var *) lfirst(cell))->varattno, GetUserId(), ACL_SELECT) !=
			ACLCHECK_OK)
			deny(ACLCHECK_NO_PRIV, table);
}

/* Privileges on a parent do not cover the columns that a child adds. */
static List *
readable_columns(Relation child, Oid parent, List *columns)
{
	Oid table = RelationGetRelid(child);
	List *readable = NIL;
	ListCell *column;
	ListCell *var;

	if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
		return columns;
	foreach(column, columns)
	{
		bool is_inherited = true;

		foreach(var, pull_var_clause(lfirst(column), 0))
			is_inherited &=
				get_attnum(parent, get_attname(table, lfirst_node(Var, var)->varattno, false)) > 0;
		if (is_inherited)
			readable = lappend(readable, lfirst(column));
	}
	return readable;
}

static void
notice_not_cached(Relation relation, const char *extent, const Reason *reason)
{
	report_reason(NOTICE, ERRCODE_SUCCESSFUL_COMPLETION,
				  psprintf("\"%s\" is not %s", RelationGetRelationName(relation), extent), reason);
}

static UploadTotals
load_program(Relation relation, const Program *program)
{
	LoadOptions options = {.policy = LOAD_COMPACT,
						   .max_helpers = helpers_allowed(max_parallel_maintenance_workers)};
	Destination destination = {0};
	Reason problem;
	Loader loader;

	if (!find_destination(ON_THE_GPU, &destination, &problem))
		raise_reason(ERRCODE_SYSTEM_ERROR, "could not load the cache", &problem);
	options.device = destination.device;
	loader = loader_open(relation, program, options);
	if (!loader_run(&loader) || !loader_bring(&loader))
		raise_reason(ERRCODE_SYSTEM_ERROR, "could not load the cache", &loader.upload->channel->problem);
	return loader_close(&loader);
}

/* Returns the number of rows that are now cached. */
static uint64
load_table(Relation relation, List *columns)
{
	uint64 rows = 0;
	bool is_short = false;
	Reason shortfall;
	Reason reason;

	for (int next = 0; next < list_length(columns);)
	{
		Program *program = program_create();
		ColumnKey keys[ENGINE_MAX_COLUMNS];
		UploadTotals totals;

		while (next < list_length(columns) && program_add_column(program, list_nth(columns, next)) >= 0)
			next++;
		if (!program_is_cacheable(relation, program, keys, &reason))
		{
			notice_not_cached(relation, "cached", &reason);
			return 0;
		}
		totals = load_program(relation, program);
		rows = totals.rows_cached + totals.rows_stored;
		is_short = is_short || upload_shortfall(&totals, &shortfall);
	}
	if (is_short)
		notice_not_cached(relation, "wholly cached", &shortfall);
	return rows;
}

PG_FUNCTION_INFO_V1(gpuext_prewarm);

Datum
gpuext_prewarm(PG_FUNCTION_ARGS)
{
	Oid table = PG_GETARG_OID(0);
	ArrayType *names = PG_NARGS() > 1 ? PG_GETARG_ARRAYTYPE_P(1) : NULL;
	uint64 rows = 0;
	Reason problem;
	ListCell *cell;

	/* Whoever may read no column does not get to lock the table. */
	check_is_table(table);
	if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(table, GetUserId(), ACL_SELECT, ACLMASK_ANY) != ACLCHECK_OK)
		deny(ACLCHECK_NO_PRIV, table);
	if (!encoding_is_supported(&problem) || !service_hello(LONGEST_WAIT_MS, &problem))
		raise_reason(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "could not load the cache", &problem);

	/* As for a query, privileges on the parent cover its partitions. */
	foreach(cell, find_all_inheritors(table, AccessShareLock, NULL))
	{
		Relation relation = table_open(lfirst_oid(cell), AccessShareLock);

		if (RelationGetRelid(relation) == table)
			check_may_read(relation, names);
		if (relation->rd_tableam == GetHeapamTableAmRoutine())
			rows += load_table(relation, readable_columns(relation, table, columns_to_load(relation, names)));
		table_close(relation, NoLock);
	}

	/* The count would include hidden rows. */
	if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
		PG_RETURN_NULL();
	PG_RETURN_INT64((int64) rows);
}

PG_FUNCTION_INFO_V1(gpuext_evict);

Datum
gpuext_evict(PG_FUNCTION_ARGS)
{
	Oid table = PG_GETARG_OID(0);
	int64 blocks = 0;
	ListCell *cell;

	check_is_table(table);
	if (!pg_class_ownercheck(table, GetUserId()))
		deny(ACLCHECK_NOT_OWNER, table);

	foreach(cell, find_all_inheritors(table, AccessShareLock, NULL))
	{
		Reason problem;
		uint32 count;

		prewarm_queue_forget(MyDatabaseId, lfirst_oid(cell));
		if (!ask_service(REQUEST_EVICT, lfirst_oid(cell), 0, &count, &problem))
			raise_reason(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "could not evict from the cache",
						 &problem);
		blocks += count;
	}
	PG_RETURN_INT64(blocks);
}
