/*
 * members.c
 *		Translates from an input's first table to another of its members.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "plan/members.h"

static Node *
member_mutator(Node *node, List *member)
{
	Var *var;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, member_mutator, member);
	var = copyObject((Var *) node);
	var->varno = linitial_int(member);
	if (var->varattno > 0)
		var->varattno = (AttrNumber) list_nth_int(member, var->varattno);
	return (Node *) var;
}

/* An expression on an input's first table, as one of its members has it. */
void *
for_member(void *expr, const List *member)
{
	return member_mutator(expr, unconstify(List *, member));
}

/* An input's columns as one of its tables has them.  The member is NIL if there is only one. */
const Program *
member_program(const Program *program, const List *member)
{
	Program *own;

	if (member == NIL)
		return program;
	own = memcpy(palloc(sizeof(Program)), program, sizeof(Program));
	own->columns = palloc(own->code.ncolumns * sizeof(Expr *));
	for (int i = 0; i < own->code.ncolumns; i++)
		own->columns[i] = for_member(program->columns[i], member);
	return own;
}

/* The first attribute of a device type that is no string, or NULL. */
Var *
any_column(Oid relid, int varno)
{
	Relation relation = table_open(relid, NoLock);
	Var *found = NULL;

	for (int i = 0; !found && i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
		const DeviceType *type =
			attribute->attisdropped || attribute->attgenerated ? NULL : device_type(attribute->atttypid);

		if (type && !engine_is_string(type->storage))
			found = makeVar(varno, attribute->attnum, attribute->atttypid, attribute->atttypmod,
							attribute->attcollation, 0);
	}
	table_close(relation, NoLock);
	return found;
}

/* Matches the first table's Vars, and its any_column(), by name.  See InputSpec.  Other attributes get 0. */
List *
match_member(const List *rtable, Index first, Index other, List *vars)
{
	Oid first_relation = rt_fetch(first, rtable)->relid;
	Var *counted = any_column(first_relation, 0);
	List *member = list_make1_int((int) other);
	ListCell *cell;

	foreach(cell, counted ? lappend(list_copy(vars), counted) : vars)
	{
		AttrNumber number = lfirst_node(Var, cell)->varattno;

		while (list_length(member) <= number)
			member = lappend_int(member, 0);
		if (number > 0)
			lfirst_int(list_nth_cell(member, number)) =
				get_attnum(rt_fetch(other, rtable)->relid, get_attname(first_relation, number, false));
	}
	return member;
}
