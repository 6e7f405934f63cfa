/*
 * notes.h
 *		What PostgreSQL's planner has known of a statement, and its finished plan no longer tells.
 */
#ifndef GPUEXT_NOTES_H
#define GPUEXT_NOTES_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

typedef struct TableSize
{
	double tuples;
	double pages;
	double rows;	   /* that meet the table's own conditions */
	double plain_rows; /* that meet those without a subquery, or a column of an outer query */
} TableSize;

typedef struct PlanNotes
{
	List *tables;
	int last_found;
	bool has_order_by; /* at any level */
} PlanNotes;

/* Those of the innermost statement that is being planned, or NULL if it is for PostgreSQL alone. */
extern PlanNotes *current_notes;

extern void note_table(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry);
extern TableSize table_size(const PlannedStmt *statement, Index index);
extern bool may_search_by_parameter(void);

#endif /* GPUEXT_NOTES_H */
