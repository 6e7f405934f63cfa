/*
 * float_aggregates.c
 *		Gives all float aggregates of an offloaded statement the results that a device has.
 *
 * A device's sums are exact, and PostgreSQL's are rounded at each step.  Two evaluations of
 * one sum must agree, so those that a plan leaves to PostgreSQL, or falls back on, are
 * replaced by the exact aggregates of src/aggregate/.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "plan/spec.h"
#include "planner/safety/float_aggregates.h"

typedef struct Counterpart
{
	Oid aggregate;
	Oid argument;
	const char *name; /* of the exact one */
} Counterpart;

static const Counterpart counterparts[] = {
	{F_SUM_FLOAT8, FLOAT8OID, "gpuext_sum"},
	{F_AVG_FLOAT8, FLOAT8OID, "gpuext_avg"},
	{F_AVG_FLOAT4, FLOAT4OID, "gpuext_avg"},
	{F_VAR_POP_FLOAT8, FLOAT8OID, "gpuext_var_pop"},
	{F_VAR_POP_FLOAT4, FLOAT4OID, "gpuext_var_pop"},
	{F_VAR_SAMP_FLOAT8, FLOAT8OID, "gpuext_var_samp"},
	{F_VAR_SAMP_FLOAT4, FLOAT4OID, "gpuext_var_samp"},
	{F_VARIANCE_FLOAT8, FLOAT8OID, "gpuext_var_samp"},
	{F_VARIANCE_FLOAT4, FLOAT4OID, "gpuext_var_samp"},
	{F_STDDEV_POP_FLOAT8, FLOAT8OID, "gpuext_stddev_pop"},
	{F_STDDEV_POP_FLOAT4, FLOAT4OID, "gpuext_stddev_pop"},
	{F_STDDEV_SAMP_FLOAT8, FLOAT8OID, "gpuext_stddev_samp"},
	{F_STDDEV_SAMP_FLOAT4, FLOAT4OID, "gpuext_stddev_samp"},
	{F_STDDEV_FLOAT8, FLOAT8OID, "gpuext_stddev_samp"},
	{F_STDDEV_FLOAT4, FLOAT4OID, "gpuext_stddev_samp"},
	{F_CORR, FLOAT8OID, "gpuext_corr"},
	{F_COVAR_POP, FLOAT8OID, "gpuext_covar_pop"},
	{F_COVAR_SAMP, FLOAT8OID, "gpuext_covar_samp"},
	{F_REGR_AVGX, FLOAT8OID, "gpuext_regr_avgx"},
	{F_REGR_AVGY, FLOAT8OID, "gpuext_regr_avgy"},
	{F_REGR_INTERCEPT, FLOAT8OID, "gpuext_regr_intercept"},
	{F_REGR_R2, FLOAT8OID, "gpuext_regr_r2"},
	{F_REGR_SLOPE, FLOAT8OID, "gpuext_regr_slope"},
	{F_REGR_SXX, FLOAT8OID, "gpuext_regr_sxx"},
	{F_REGR_SXY, FLOAT8OID, "gpuext_regr_sxy"},
	{F_REGR_SYY, FLOAT8OID, "gpuext_regr_syy"},
};

static const Counterpart *
counterpart_of(Oid aggregate)
{
	for (size_t i = 0; i < lengthof(counterparts); i++)
		if (counterparts[i].aggregate == aggregate)
			return &counterparts[i];
	return NULL;
}

bool
is_float_aggregate(Oid aggregate)
{
	return counterpart_of(aggregate) != NULL;
}

/* InvalidOid until the extension is updated.  Any user may have made a function of the same name. */
static Oid
exact_aggregate(Oid aggregate)
{
	const Counterpart *counterpart = counterpart_of(aggregate);
	CatCList *named = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(counterpart->name));
	Oid extension = get_extension_oid("gpuext", true);
	Oid found = InvalidOid;

	for (int i = 0; i < named->n_members && !OidIsValid(found); i++)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(&named->members[i]->tuple);

		if (function->pronargs == get_func_nargs(aggregate) &&
			function->proargtypes.values[0] == counterpart->argument &&
			getExtensionOfObject(ProcedureRelationId, function->oid) == extension)
			found = function->oid;
	}
	ReleaseSysCacheList(named);
	return found;
}

static Oid *
function_field(Node *call)
{
	return IsA(call, Aggref) ? &((Aggref *) call)->aggfnoid : &((WindowFunc *) call)->winfnoid;
}

static bool
call_walker(Node *node, List **calls)
{
	if (node != NULL && (IsA(node, Aggref) || IsA(node, WindowFunc)))
		*calls = lappend(*calls, node);
	return expression_tree_walker(node, call_walker, calls);
}

/* The Aggrefs and WindowFuncs of one node.  A foreign scan has those that its server computes. */
static List *
aggregate_calls(const Plan *plan)
{
	List *calls = NIL;

	if (IsA(plan, Agg) || IsA(plan, WindowAgg))
		call_walker((Node *) list_make2(plan->targetlist, plan->qual), &calls);
	else if (IsA(plan, ForeignScan))
		call_walker((Node *) ((const ForeignScan *) plan)->fdw_scan_tlist, &calls);
	return calls;
}

/* The distinct float aggregates of one node. */
static List *
float_aggregates(const Plan *plan)
{
	List *aggregates = NIL;
	ListCell *cell;

	foreach(cell, aggregate_calls(plan))
		if (is_float_aggregate(*function_field(lfirst(cell))))
			aggregates = list_append_unique_oid(aggregates, *function_field(lfirst(cell)));
	return aggregates;
}

bool
has_float_aggregates(const Plan *plan)
{
	return float_aggregates(plan) != NIL;
}

static bool
may_execute(Oid function)
{
	return OidIsValid(function) && pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
}

/* The exact aggregates have no partial states. */
static bool
is_split(const Plan *plan)
{
	return IsA(plan, Agg) && ((const Agg *) plan)->aggsplit != AGGSPLIT_SIMPLE && has_float_aggregates(plan);
}

static bool
keeps_rounded_floats(const Plan *plan)
{
	ListCell *cell;

	foreach(cell, float_aggregates(plan))
		if (IsA(plan, ForeignScan) || !may_execute(lfirst_oid(cell)) ||
			!may_execute(exact_aggregate(lfirst_oid(cell))))
			return true;
	return false;
}

/*
 * False also if the statement has no float aggregate.  Sums that parallel workers share are not the same
 * twice in the stock plan either.
 */
bool
can_make_floats_exact(const PlannedStmt *statement)
{
	return any_statement_node(statement, has_float_aggregates) &&
		   (statement->parallelModeNeeded || !any_statement_node(statement, is_split)) &&
		   !any_statement_node(statement, keeps_rounded_floats);
}

/* Changes one node in place.  Aggregates that shared a state may no longer, so each gets its own. */
static void
make_floats_exact(Plan *plan)
{
	ListCell *cell;

	foreach(cell, has_float_aggregates(plan) && !is_split(plan) ? aggregate_calls(plan) : NIL)
	{
		Aggref *aggref = IsA(lfirst(cell), Aggref) ? lfirst(cell) : NULL;
		Oid *function = function_field(lfirst(cell));

		if (aggref)
			aggref->aggtransno = aggref->aggno;
		if (!is_float_aggregate(*function))
			continue;
		*function = exact_aggregate(*function);
		if (aggref)
			aggref->aggtranstype = INTERNALOID;
	}
}

static bool
visit_to_make_exact(const Plan *plan)
{
	make_floats_exact(unconstify(Plan *, plan));
	return is_device_plan_top(plan) &&
		   any_node(spec_load((const CustomScan *) plan)->stock, visit_to_make_exact);
}

/* Changes a node and all below it in place, and what they fall back on. */
void
make_all_floats_exact(Plan *plan)
{
	(void) any_node(plan, visit_to_make_exact);
}

static void
collect_float_aggregates(const Plan *plan, List **aggregates)
{
	ListCell *cell;

	*aggregates = list_concat_unique_oid(*aggregates, float_aggregates(plan));
	foreach(cell, all_children(plan))
		if (lfirst(cell))
			collect_float_aggregates(lfirst(cell), aggregates);
}

/* Has a kept plan made again when one of the replaced aggregates, or who may execute it, changes. */
void
depend_on_float_aggregates(PlannedStmt *statement, const PlannedStmt *original)
{
	List *aggregates = NIL;
	ListCell *cell;

	foreach(cell, lcons(original->planTree, list_copy(original->subplans)))
		if (lfirst(cell))
			collect_float_aggregates(lfirst(cell), &aggregates);
	statement->dependsOnRole = true;
	foreach(cell, aggregates)
	{
		depend_on_function(statement, lfirst_oid(cell));
		depend_on_function(statement, exact_aggregate(lfirst_oid(cell)));
	}
}
