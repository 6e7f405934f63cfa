/*
 * compat.h
 *		What differs between PostgreSQL's major versions.
 */
#ifndef GPUEXT_COMPAT_H
#define GPUEXT_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "gpuext needs PostgreSQL 15 or later"
#endif

#include "commands/explain.h"
#include "optimizer/optimizer.h"
#include "pgstat.h"
#include "utils/acl.h"
#include "utils/datetime.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* 16 renamed relation files, changed some signatures and moved the varlena macros. */
#if PG_VERSION_NUM >= 160000
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "varatt.h"
#define RelationFile(rel) ((rel)->rd_locator)
#define BlockIsOfRelation(block, rel) RelFileLocatorEquals((block)->rlocator, (rel)->rd_locator)
#define RelationFileNumber(rel) ((rel)->rd_locator.relNumber)
#define RelationFileTablespace(rel) ((rel)->rd_locator.spcOid)
#define RelationFirstNewFileSubid(rel) ((rel)->rd_firstRelfilelocatorSubid)
#define pg_proc_aclcheck(function, role, mode) object_aclcheck(ProcedureRelationId, function, role, mode)
#define set_nulling_join(var, index) ((var)->varnullingrels = bms_make_singleton(index))
#define pg_class_ownercheck(relid, role) object_ownercheck(RelationRelationId, relid, role)
#define adjust_for_child(root, expr, child, parent)                                                          \
	adjust_appendrel_attrs_multilevel(root, expr, child, parent)
#else
#define RelationFile(rel) ((rel)->rd_node)
#define BlockIsOfRelation(block, rel) RelFileNodeEquals((block)->rnode, (rel)->rd_node)
#define RelationFileNumber(rel) ((rel)->rd_node.relNode)
#define RelationFileTablespace(rel) ((rel)->rd_node.spcNode)
#define RelationFirstNewFileSubid(rel) ((rel)->rd_firstRelfilenodeSubid)
#define set_nulling_join(var, index) ((void) 0)
#define adjust_for_child(root, expr, child, parent)                                                          \
	adjust_appendrel_attrs_multilevel(root, expr, (child)->relids, (parent)->relids)
#endif

/* 16 returns errors in decoding times, instead of raising them. */
static inline int
zone_abbreviation_kind(char *lower_case, int *offset)
{
	pg_tz *zone;
#if PG_VERSION_NUM >= 160000
	DateTimeErrorExtra extra;
	int kind;

	return DecodeTimezoneAbbrev(0, lower_case, &kind, offset, &zone, &extra) == 0 ? kind : DYNTZ;
#else
	return DecodeTimezoneAbbrev(0, lower_case, offset, &zone);
#endif
}

/* 16 added right anti joins, and 18 right semi joins. */
#if PG_VERSION_NUM >= 160000
#define is_right_anti_join(type) ((type) == JOIN_RIGHT_ANTI)
#else
#define is_right_anti_join(type) false
#endif
#if PG_VERSION_NUM >= 180000
#define is_right_semi_join(type) ((type) == JOIN_RIGHT_SEMI)
#else
#define is_right_semi_join(type) false
#endif

/* 16 sorts the input of an aggregate with DISTINCT beforehand. */
#if PG_VERSION_NUM >= 160000
#define aggregate_is_presorted(aggref) ((aggref)->aggpresorted)
#else
#define aggregate_is_presorted(aggref) false
#endif

/*
 * 18 keeps a plan's pruning elsewhere, and refuses to open a partition that any Append has pruned.  It has a
 * sort clause's direction beside its operator.
 */
#if PG_VERSION_NUM >= 180000
#define append_prunes(append) ((append)->part_prune_index >= 0)
#define append_prunes_nothing(append) ((append)->part_prune_index = -1)
#define keep_from_pruning(statement, relids)                                                                 \
	((statement)->unprunableRelids = bms_union((statement)->unprunableRelids, relids))
#define set_reverse_sort(clause, reverse) ((clause)->reverse_sort = (reverse))
#else
#define append_prunes(append) ((append)->part_prune_info != NULL)
#define append_prunes_nothing(append) ((append)->part_prune_info = NULL)
#define keep_from_pruning(statement, relids) ((void) (relids))
#define set_reverse_sort(clause, reverse) ((void) (reverse))
#endif

/*
 * 18 puts a query's grouping expressions in a range table entry.  This puts them back
 * where they are used, and returns the number of the entry that is left over, or 0.
 */
static inline int
inline_group_entry(Query *query)
{
#if PG_VERSION_NUM >= 180000
	ListCell *cell;

	foreach(cell, query->hasGroupRTE ? query->rtable : NIL)
	{
		if (lfirst_node(RangeTblEntry, cell)->rtekind != RTE_GROUP)
			continue;
		query->targetList = (List *) flatten_group_exprs(NULL, query, (Node *) query->targetList);
		query->havingQual = flatten_group_exprs(NULL, query, query->havingQual);
		query->hasGroupRTE = false;
		return foreach_current_index(cell) + 1;
	}
#endif
	return 0;
}

/* 18 gives a SetOp two children, and renamed its arrays. */
#if PG_VERSION_NUM >= 180000
#define set_op_collations(set_op) ((set_op)->cmpCollations)
#else
#define set_op_collations(set_op) ((set_op)->dupCollations)
#endif

/* 18 returns a file's path by value. */
#if PG_VERSION_NUM >= 180000
#define RelationFilePath(rel) pstrdup(relpathperm((rel)->rd_locator, MAIN_FORKNUM).str)
#else
#define RelationFilePath(rel) relpathperm(RelationFile(rel), MAIN_FORKNUM)
#endif

/* 18 reverses bytea too. */
#if PG_VERSION_NUM >= 180000
#define F_REVERSE F_REVERSE_TEXT
#endif

/* 18 need not be told that a plan is run only once. */
#if PG_VERSION_NUM >= 180000
#define RUN_ONCE_ARGUMENT(argument)
#else
#define RUN_ONCE_ARGUMENT(argument) , argument
#endif
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0 RUN_ONCE_ARGUMENT(true))

/* 16 also keeps a total over all of a plan's runs. */
#if PG_VERSION_NUM >= 160000
#define note_rows_processed(estate, rows) ((estate)->es_total_processed = (estate)->es_processed = (rows))
#else
#define note_rows_processed(estate, rows) ((estate)->es_processed = (rows))
#endif

/* 16 renamed a table's counters. */
#if PG_VERSION_NUM >= 160000
#define tuples_returned_of(rel) ((rel)->pgstat_info->counts.tuples_returned)
#else
#define tuples_returned_of(rel) ((rel)->pgstat_info->t_counts.t_tuples_returned)
#endif

/* Adds to seq_tup_read. */
static inline void
count_heap_tuples(Relation relation, uint64 rows)
{
	if (pgstat_should_count_relation(relation))
		tuples_returned_of(relation) += (PgStat_Counter) rows;
}

/* 17 removed old_snapshot_threshold. */
#if PG_VERSION_NUM >= 170000
#define OldSnapshotThresholdActive() false
#define TestForOldSnapshot(snapshot, relation, page) ((void) 0)
#endif

/* 17 renamed the shared counters of transactions. */
#if PG_VERSION_NUM < 170000
#define TransamVariables ShmemVariableCache
#endif

/* 18 split explain.h, and asks the locale whether it is C. */
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#include "utils/pg_locale.h"
#define lc_collate_is_c(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#define explains_several_tables(es) ((es)->rtable_size > 1)
#else
#define explains_several_tables(es) (list_length((es)->rtable) > 1)
/* From pg_locale.h, which would need ICU's headers. */
extern bool lc_collate_is_c(Oid collation);
#endif

/* How pg_trgm finds words and lowers them.  16 asks one question for two, and 18 lowers as lower() does. */
#include "tsearch/ts_locale.h"
#if PG_VERSION_NUM >= 160000
#define is_trigram_character(string) t_isalnum(string)
#else
#define is_trigram_character(string) (t_isalpha(string) || t_isdigit(string))
#endif
#if PG_VERSION_NUM >= 180000
#include "catalog/pg_collation.h"
#include "utils/formatting.h"
#define lower_trigram_word(word, size) str_tolower(word, size, DEFAULT_COLLATION_OID)
#else
#define lower_trigram_word(word, size) lowerstr_with_len(word, size)
#endif

/* 16 lets a setting be found by its name.  NULL if there is none, not even a placeholder. */
#include "utils/guc_tables.h"
static inline const struct config_generic *
find_setting(const char *name)
{
#if PG_VERSION_NUM >= 160000
	return find_option(name, false, true, ERROR);
#else
	for (int i = 0; i < GetNumConfigOptions(); i++)
		if (strcmp(get_guc_variables()[i]->name, name) == 0)
			return get_guc_variables()[i];
	return NULL;
#endif
}

#endif /* GPUEXT_COMPAT_H */
