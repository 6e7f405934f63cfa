/*
 * partitions.c
 *		Adds the partitions or children of a table to a device plan, as one input.
 *
 * Each is cached by itself.  They must all be scanned for the same columns under the
 * same conditions, once their attributes are matched by name with the first's.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "plan/members.h"
#include "planner/translate/translate.h"

static List *
expressions_of(const Scan *scan)
{
	return list_make2(target_exprs(&scan->plan), scan->plan.qual);
}

/* NIL unless the children are alike. */
List *
partition_members(const PlanBuilder *builder, const Append *append)
{
	List *members = NIL;
	ListCell *cell;

	if (append_prunes(append) || list_length(append->appendplans) > ENGINE_MAX_TABLES)
		return NIL;
	foreach(cell, append->appendplans)
	{
		const Scan *first = linitial(append->appendplans);
		const Scan *scan = lfirst(cell);

		if (!IsA(scan, SeqScan) || scan->plan.initPlan != NIL)
			return NIL;
		members = lappend(members,
						  match_member(builder->rewriting->stock->rtable, first->scanrelid, scan->scanrelid,
									   pull_var_clause((Node *) expressions_of(first), 0)));
		if (!equal(for_member(expressions_of(first), llast(members)), expressions_of(scan)))
			return NIL;
	}
	return members;
}

bool
translate_partitions(PlanBuilder *builder, const Choice *choice, List *members, bool is_alone, Side *side)
{
	const Append *append = (Append *) choice->stock;
	SeqScan all = {.scan.plan = append->plan};
	int input = builder->spec.ninputs;
	const Scan *first;
	CustomScan *gpu_node;
	ListCell *cell;

	first = linitial(append->appendplans);
	all.scan.plan.type = T_SeqScan;
	all.scan.scanrelid = first->scanrelid;
	all.scan.plan.targetlist = first->plan.targetlist;
	all.scan.plan.qual = first->plan.qual;
	if (!translate_tables(builder, &all.scan, members, is_alone, side))
		return false;

	gpu_node = (CustomScan *) side->plan;
	gpu_node->scan.scanrelid = 0;
	foreach(cell, members)
	{
		const Var *counted = for_member(builder->spec.inputs[input].any_column, lfirst(cell));
		Oid relation = rt_fetch(linitial_int(lfirst(cell)), builder->rewriting->stock->rtable)->relid;

		gpu_node->custom_relids = bms_add_member(gpu_node->custom_relids, linitial_int(lfirst(cell)));
		if (counted && get_atttype(relation, counted->varattno) != counted->vartype)
			builder->spec.inputs[input].any_column = NULL;
	}
	return true;
}
