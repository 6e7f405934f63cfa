/*
 * clusters.c
 *		Has a device plan end in the connected components of its rows, for gpuext_clusters().
 *
 * The result pairs each id with its cluster's least one.  Those pairs connect the same ids as the statement's
 * own, so the caller can take either, and a fallback needs nothing more.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "expr/types.h"
#include "planner/translate/translate.h"

/* Changes nothing unless the node has two columns of one type, which a device can compute. */
void
add_clustering(PlanBuilder *builder, const Plan *plan, Side *top)
{
	List *ends = target_exprs(&(Plan){.targetlist = pass_through_targets(plan)});
	double ids = builder->rows[builder->spec.noperators - 1];
	OperatorSpec op = {.kind = ENGINE_OPERATOR_COMPONENTS, .source = builder->spec.noperators - 1};

	top->keys = NIL;
	if (list_length(ends) != 2 || exprType(linitial(ends)) != exprType(lsecond(ends)) || !can_store(ends) ||
		device_type(exprType(linitial(ends)))->family == FAMILY_NUMERIC ||
		!find_computed_keys(builder, ends, NULL, top))
		return;
	op.keys = top->keys;
	op.made = new_input(builder, INPUT_MADE, (InputFacts){.rows = ids});
	top->targets = builder->spec.inputs[op.made].columns = columns_like(ends, op.made);
	add_operator(builder, op, ids);
}
