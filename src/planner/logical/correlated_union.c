/*
 * correlated_union.c
 *		Lifts the conditions of a loop or a subquery out of the branches of a UNION ALL.
 *
 * PostgreSQL pushes such a condition into every branch, where an index may serve it.  If all branches test
 * the same, the union is made once without it, and has the tested columns among its own.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "planner/analyze/plans.h"
#include "planner/logical/logical.h"
#include "planner/safety/raising.h"

bool
is_correlated_union(const Normalizer *normalizer, const Plan *plan)
{
	return IsA(plan, Append) && is_correlated(normalizer, plan) && !prunes_partitions(plan) &&
		   !appends_partitions(normalizer->options.statement, plan);
}

static Var *
union_column(const Node *expr, int number)
{
	return makeVar(OUTER_VAR, (AttrNumber) number, exprType(expr), -1, exprCollation(expr), 0);
}

/* Puts the union's columns for a branch's expressions.  A Var that it does not give becomes a further one. */
static Node *
lifting_mutator(Node *node, LogicalPart *branch)
{
	ListCell *cell;

	if (node != NULL && IsA(node, Var) && bms_is_subset(relations_of(node), branch->tree->relations))
		branch->targets = list_append_unique(branch->targets, node);
	foreach(cell, branch->targets)
		if (equal(lfirst(cell), node) && relations_of(node) != NULL)
			return (Node *) union_column(node, foreach_current_index(cell) + 1);
	return expression_tree_mutator(node, lifting_mutator, branch);
}

static Node *
placing_mutator(Node *node, List *columns)
{
	return node != NULL && IsA(node, Var) && ((Var *) node)->varno == OUTER_VAR
			   ? copyObject(list_nth(columns, ((Var *) node)->varattno - 1))
			   : expression_tree_mutator(node, placing_mutator, columns);
}

/* NULL if the branch needs the parameters for more than these conditions, which are then set. */
static Plan *
lift_from_branch(Normalizer *normalizer, Plan *plan, const Plan *like, List **conditions)
{
	LogicalPart branch;

	if (!collect_block(normalizer, plan, &branch) ||
		!bms_is_subset(relations_of(branch.targets), branch.tree->relations))
		return NULL;
	*conditions = (List *) lifting_mutator((Node *) branch.correlated, &branch);
	normalizer->changes.may_add_errors |=
		!cannot_raise(branch.targets) || logical_may_raise(normalizer, branch.tree);
	return emit_logical(normalizer, branch.tree, branch.targets, like);
}

bool
collect_correlated_union(Normalizer *normalizer, Plan *plan, LogicalPart *part)
{
	Plan like = {.targetlist = list_copy(plan->targetlist),
				 .plan_width = plan->plan_width,
				 .extParam = without_bindings(normalizer, plan->extParam),
				 .allParam = without_bindings(normalizer, plan->allParam)};
	List *branches = NIL;
	List *conditions = NIL;
	List *columns;
	Append *append;
	ListCell *cell;

	foreach(cell, other_children(plan))
	{
		List *own = NIL;
		Plan *branch = lift_from_branch(normalizer, lfirst(cell), &like, &own);

		if (!branch || (branches != NIL && !are_same_quals(own, conditions)))
			return false;
		conditions = own;
		branches = lappend(branches, branch);
		like.plan_rows += branch->plan_rows;
	}
	for_each_from(cell, ((Plan *) linitial(branches))->targetlist, list_length(plan->targetlist))
	{
		const TargetEntry *entry = lfirst(cell);

		like.targetlist = lappend(like.targetlist,
								  makeTargetEntry((Expr *) union_column((Node *) entry->expr, entry->resno),
												  entry->resno, NULL, false));
	}
	append = emit_append(&like, branches);
	append->apprelids = ((const Append *) plan)->apprelids;
	set_origin(&append->plan, NULL);

	*part = (LogicalPart){node_relation(normalizer, &append->plan, &columns)};
	part->correlated = (List *) placing_mutator((Node *) conditions, columns);
	part->targets = list_truncate(columns, list_length(plan->targetlist));
	normalizer->changes.is_reshaped = true;
	return true;
}
