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
#define plan_is_permitted(plan) ExecCheckPermissions((plan)->rtable, (plan)->permInfos, false)
#define pg_class_ownercheck(relid, role) object_ownercheck(RelationRelationId, relid, role)
#define adjust_for_child(root, expr, child, parent)                                                          \
	adjust_appendrel_attrs_multilevel(root, expr, child, parent)
#else
#define RelationFile(rel) ((rel)->rd_node)
#define BlockIsOfRelation(block, rel) RelFileNodeEquals((block)->rnode, (rel)->rd_node)
#define RelationFileNumber(rel) ((rel)->rd_node.relNode)
#define RelationFileTablespace(rel) ((rel)->rd_node.spcNode)
#define RelationFirstNewFileSubid(rel) ((rel)->rd_firstRelfilenodeSubid)
#define plan_is_permitted(plan) ExecCheckRTPerms((plan)->rtable, false)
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

/* 18 keeps a plan's pruning elsewhere, and puts a query's grouping expressions in a range table entry. */
#if PG_VERSION_NUM >= 180000
#define append_prunes(append) ((append)->part_prune_index >= 0)
#define query_has_group_entry(query) ((query)->hasGroupRTE)
#else
#define append_prunes(append) ((append)->part_prune_info != NULL)
#define query_has_group_entry(query) false
#endif

/* 18 returns a file's path by value. */
#if PG_VERSION_NUM >= 180000
#define RelationFilePath(rel) pstrdup(relpathperm((rel)->rd_locator, MAIN_FORKNUM).str)
#else
#define RelationFilePath(rel) relpathperm(RelationFile(rel), MAIN_FORKNUM)
#endif

/* 18 need not be told that a plan is run only once. */
#if PG_VERSION_NUM >= 180000
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0)
#else
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#endif

/* 17 removed old_snapshot_threshold. */
#if PG_VERSION_NUM >= 170000
#define OldSnapshotThresholdActive() false
#define TestForOldSnapshot(snapshot, relation, page) ((void) 0)
#endif

/* 18 split explain.h, and asks the locale whether it is C. */
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#include "utils/pg_locale.h"
#define lc_collate_is_c(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#else
/* From pg_locale.h, which would need ICU's headers. */
extern bool lc_collate_is_c(Oid collation);
#endif

#endif /* GPUEXT_COMPAT_H */
