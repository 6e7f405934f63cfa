/*
 * notes.c
 *		What PostgreSQL's planner has known of a statement, and its finished plan no longer tells.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"

#include "planner/analyze/notes.h"

typedef struct TableNote
{
	const Alias *alias; /* a finished plan's range table has new entries, but shares these */
	RelOptInfo *rel;
	TableSize size;
} TableNote;

PlanNotes *current_notes;

/* Partitions are asked for in order, so the search starts where the last one ended. */
static TableNote *
find_note(const Alias *alias)
{
	int count = current_notes ? list_length(current_notes->tables) : 0;

	for (int i = 0; i < count; i++)
	{
		int place = (current_notes->last_found + i) % count;
		TableNote *note = list_nth(current_notes->tables, place);

		if (note->alias == alias)
		{
			current_notes->last_found = place;
			return note;
		}
	}
	return NULL;
}

static bool
param_walker(Node *node, ParamKind *kind)
{
	return (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == *kind) ||
		   expression_tree_walker(node, param_walker, kind);
}

static TableSize
planned_size(PlannerInfo *root, const RelOptInfo *rel)
{
	TableSize size = {Max(rel->tuples, 1), Max(rel->pages, 1), rel->rows, rel->rows};
	List *plain = NIL;
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		Node *qual = (Node *) lfirst_node(RestrictInfo, cell)->clause;

		if (!contain_subplans(qual) && !param_walker(qual, &(ParamKind){PARAM_EXEC}))
			plain = lappend(plain, lfirst(cell));
	}
	if (list_length(plain) < list_length(rel->baserestrictinfo))
		size.plain_rows =
			clamp_row_est(size.tuples * clauselist_selectivity(root, plain, 0, JOIN_INNER, NULL));
	return size;
}

/* Nothing can be estimated later: finishing a plan renumbers the partitions in its PlannerInfo. */
void
note_table(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry)
{
	TableNote *note = palloc(sizeof(TableNote));

	*note = (TableNote){entry->eref, rel, planned_size(root, rel)};
	current_notes->tables = lappend(current_notes->tables, note);
}

static TableSize
size_of_file(Oid table)
{
	Relation relation = table_open(table, NoLock);
	BlockNumber pages;
	double rows;
	double all_visible;

	estimate_rel_size(relation, NULL, &pages, &rows, &all_visible);
	table_close(relation, NoLock);
	rows = Max(rows, 1);
	return (TableSize){rows, Max(pages, 1), rows, rows};
}

/* Outside the planner, a table is taken to have no conditions. */
TableSize
table_size(const PlannedStmt *statement, Index index)
{
	const RangeTblEntry *entry = rt_fetch(index, statement->rtable);
	TableNote *note = find_note(entry->eref);

	return note ? note->size : size_of_file(entry->relid);
}

static bool
index_has_column(const IndexOptInfo *index, const Bitmapset *columns)
{
	for (int key = 0; key < index->nkeycolumns; key++)
		if (index->indexkeys[key] == 0 ||
			bms_is_member(index->indexkeys[key] - FirstLowInvalidHeapAttributeNumber, columns))
			return true;
	return index->indpred != NIL;
}

/* True for a generic plan if some values of its parameters could make an index the better way. */
bool
may_search_by_parameter(void)
{
	ListCell *table;
	ListCell *cell;

	foreach(table, current_notes->tables)
	{
		const RelOptInfo *rel = ((const TableNote *) lfirst(table))->rel;
		Bitmapset *columns = NULL;

		foreach(cell, rel->baserestrictinfo)
			if (param_walker((Node *) lfirst_node(RestrictInfo, cell)->clause, &(ParamKind){PARAM_EXTERN}))
				pull_varattnos((Node *) lfirst_node(RestrictInfo, cell)->clause, rel->relid, &columns);
		if (columns && IS_OTHER_REL(rel))
			return true;
		foreach(cell, columns ? rel->indexlist : NIL)
			if (index_has_column(lfirst(cell), columns))
				return true;
	}
	return false;
}
