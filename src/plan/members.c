/*
 * members.c
 *		Translates from an input's first table to another of its members.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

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
