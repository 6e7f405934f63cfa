/*
 * writes.c
 *		What the writing of rows can notice of their order.
 *
 * PostgreSQL does all writing.  A device only finds the rows, and a row that another transaction has changed
 * meanwhile is rechecked by the stock nodes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "planner/analyze/plans.h"
#include "planner/safety/writes.h"

/* True for a row trigger, and for one with a transition table.  A foreign key's only check each row. */
static bool
has_own_row_triggers(Relation triggers, Oid table)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool found = false;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
	scan = systable_beginscan(triggers, TriggerRelidNameIndexId, true, NULL, 1, &key);
	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);

		found = !trigger->tgisinternal && (TRIGGER_FOR_ROW(trigger->tgtype) ||
										   !heap_attisnull(tuple, Anum_pg_trigger_tgnewtable, NULL));
	}
	systable_endscan(scan);
	return found;
}

/* Those that rows can be routed to are not locked yet. */
static List *
written_tables(const PlannedStmt *statement, const ModifyTable *write)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, write->rootRelation
					  ? lappend_int(list_copy(write->resultRelations), (int) write->rootRelation)
					  : write->resultRelations)
	{
		const RangeTblEntry *entry = rt_fetch(lfirst_int(cell), statement->rtable);

		tables = entry->relkind == RELKIND_PARTITIONED_TABLE
					 ? list_concat(tables, find_all_inheritors(entry->relid, NoLock, NULL))
					 : lappend_oid(tables, entry->relid);
	}
	return tables;
}

bool
has_row_triggers(const PlannedStmt *statement, const ModifyTable *write)
{
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);
	bool found = false;
	ListCell *cell;

	foreach(cell, written_tables(statement, write))
		found = found || has_own_row_triggers(triggers, lfirst_oid(cell));
	table_close(triggers, AccessShareLock);
	return found;
}

/* Without columns, any index that refuses a row at once counts. */
static bool
refuses_change_of(Relation index, TupleDesc row_type, const List *columns)
{
	Form_pg_index form = index->rd_index;

	if (!(form->indisunique || form->indisexclusion) || !form->indimmediate)
		return false;
	for (int i = 0; i < form->indnkeyatts; i++)
	{
		AttrNumber key = form->indkey.values[i];

		if (key <= 0 || list_member_int(columns, key) || TupleDescAttr(row_type, key - 1)->attgenerated)
			return true;
	}
	return columns == NIL || RelationGetIndexPredicate(index) != NIL;
}

static bool
has_key_among(Oid table, const List *columns)
{
	Relation relation = table_open(table, NoLock);
	bool found = false;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(relation))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		found |= refuses_change_of(index, RelationGetDescr(relation), columns);
		index_close(index, NoLock);
	}
	table_close(relation, NoLock);
	return found;
}

/* A row may take a key only after another has given it up. */
static bool
may_pass_keys_on(const PlannedStmt *statement, const ModifyTable *write, int target)
{
	Oid table = rt_fetch(list_nth_int(write->resultRelations, target), statement->rtable)->relid;
	List *columns = write->operation == CMD_UPDATE ? list_nth(write->updateColnosLists, target) : NIL;
	bool inserts = false;
	bool deletes = false;
	ListCell *cell;

	foreach(cell, write->operation == CMD_MERGE ? list_nth(write->mergeActionLists, target) : NIL)
	{
		const MergeAction *action = lfirst(cell);

		columns = list_concat_copy(columns, action->updateColnos);
		inserts |= action->commandType == CMD_INSERT;
		deletes |= action->commandType == CMD_DELETE;
	}
	return (inserts && deletes && has_key_among(table, NIL)) ||
		   (columns != NIL && has_key_among(table, columns));
}

/* If new rows conflict, the first is inserted.  DO UPDATE refuses a second in any order. */
bool
conflicts_depend_on_order(const PlannedStmt *statement, const ModifyTable *write)
{
	for (int target = 0; target < list_length(write->resultRelations); target++)
		if (may_pass_keys_on(statement, write, target))
			return true;
	return write->onConflictAction == ONCONFLICT_NOTHING || write->onConflictWhere != NULL;
}

/* Any index may refuse a row, if only for its size.  A foreign key has triggers. */
static bool
checks_rows(const RangeTblEntry *entry, CmdType operation)
{
	Relation relation = table_open(entry->relid, NoLock);
	const FormData_pg_class *form = relation->rd_rel;
	bool checks =
		form->relkind != RELKIND_RELATION || form->relhastriggers ||
		(operation != CMD_DELETE && (relation->rd_att->constr || form->relhasindex || form->relispartition));

	table_close(relation, NoLock);
	return checks;
}

/* True if the write could raise an error for one row, and not for another. */
bool
checks_written_rows(const PlannedStmt *statement, const ModifyTable *write)
{
	ListCell *cell;

	foreach(cell, write->resultRelations)
		if (checks_rows(rt_fetch(lfirst_int(cell), statement->rtable), write->operation))
			return true;
	return write->withCheckOptionLists != NIL;
}

/* True for a write that uses only the first of a row's matches.  PostgreSQL does not promise which that is.
 */
bool
takes_first_match(const Plan *plan)
{
	const ModifyTable *write = (const ModifyTable *) plan;

	return plan && IsA(plan, ModifyTable) &&
		   (write->operation == CMD_UPDATE ||
			(write->operation == CMD_DELETE && write->returningLists != NIL));
}

/* A view's or a foreign table's rows may change as they are read.  An INSERT does not read its target. */
bool
writes_only_tables(const PlannedStmt *statement)
{
	ListCell *top;

	foreach(top, lcons(statement->planTree, list_copy(statement->subplans)))
	{
		const ModifyTable *write = lfirst(top);
		ListCell *cell;

		foreach(cell, write && IsA(write, ModifyTable) && write->operation != CMD_INSERT
						  ? write->resultRelations
						  : NIL)
			if (rt_fetch(lfirst_int(cell), statement->rtable)->relkind != RELKIND_RELATION)
				return false;
	}
	return true;
}

/* The other tables of a write are marked too, but only to be read again. */
bool
locks_rows(const PlannedStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->rowMarks)
		if (lfirst_node(PlanRowMark, cell)->strength != LCS_NONE)
			return true;
	return false;
}
