/*
 * scan.c
 *		Adds a table's scan to a device plan, with a batched look-up if it has one.
 *
 * PostgreSQL tests = ANY (array) and NOT IN (subquery) row by row.  Here they become a
 * join with the terms.  The other quals stay before and after it in PostgreSQL's order,
 * since one may guard another.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "plan/members.h"
#include "plan/scan_spec.h"
#include "expr/columns.h"
#include "expr/functions.h"
#include "expr/lower.h"
#include "executor/guard.h"
#include "planner/analyze/notes.h"
#include "planner/translate/translate.h"
#include "planner/translate/error_safety.h"
#include "planner/translate/rewrite.h"

/* As PostgreSQL guesses for an array that is not known yet. */
#define DEFAULT_TERMS 10

typedef struct Lookup
{
	OpExpr *equality; /* of the key and a term, which is the first column of the outer plan */
	bool negated;
	Expr *array;
	const SubPlan *subplan;
	Expr *key; /* as a device compares them */
	Expr *term;
} Lookup;

static bool
match_array(const ScalarArrayOpExpr *qual, Lookup *lookup)
{
	Expr *array = lsecond(qual->args);
	Oid opno = qual->useOr ? qual->opno : get_negator(qual->opno);
	Var *term =
		makeVar(OUTER_VAR, 1, get_base_element_type(exprType((Node *) array)), -1, qual->inputcollid, 0);

	if (!OidIsValid(opno) || !is_scalar(array))
		return false;
	lookup->equality = (OpExpr *) make_opclause(opno, BOOLOID, false, linitial(qual->args), (Expr *) term,
												InvalidOid, qual->inputcollid);
	set_opfuncid(lookup->equality);
	lookup->negated = !qual->useOr;
	lookup->array = array;
	return true;
}

static Node *
term_mutator(Node *node, int *id)
{
	const Param *param = (Param *) node;

	if (node != NULL && IsA(node, Param) && param->paramkind == PARAM_EXEC && param->paramid == *id)
		return (Node *) makeVar(OUTER_VAR, 1, param->paramtype, param->paramtypmod, param->paramcollid, 0);
	return expression_tree_mutator(node, term_mutator, id);
}

static bool
match_not_in(const SubPlan *subplan, Lookup *lookup)
{
	if (!IsA(subplan, SubPlan) || subplan->subLinkType != ANY_SUBLINK || subplan->parParam != NIL ||
		list_length(subplan->paramIds) != 1 || !IsA(subplan->testexpr, OpExpr) ||
		list_length(((OpExpr *) subplan->testexpr)->args) != 2)
		return false;
	lookup->equality = (OpExpr *) term_mutator(subplan->testexpr, &(int){linitial_int(subplan->paramIds)});
	lookup->negated = true;
	lookup->subplan = subplan;
	return true;
}

static bool
match_lookup(Expr *qual, Lookup *lookup)
{
	*lookup = (Lookup){0};
	if (!(IsA(qual, ScalarArrayOpExpr) && match_array((ScalarArrayOpExpr *) qual, lookup)) &&
		!(is_notclause(qual) && match_not_in((SubPlan *) get_notclausearg(qual), lookup)))
		return false;
	lookup->key = linitial(lookup->equality->args);
	lookup->term = lsecond(lookup->equality->args);
	if (device_operator(lookup->equality->opno, lookup->equality->inputcollid, &lookup->key, &lookup->term) !=
		ENGINE_OP_EQUAL)
		return false;
	lookup->key = as_device_value(lookup->key);
	return lookup->key && is_harmless(lookup->key, NULL) && is_input_column(lookup->key, NULL) &&
		   as_device_value(lookup->term) && only_varno(lookup->term) == OUTER_VAR;
}

bool
scan_has_lookup(const Plan *scan)
{
	Lookup lookup;
	ListCell *cell;

	foreach(cell, scan->qual)
		if (match_lookup(lfirst(cell), &lookup))
			return true;
	return false;
}

/* A fuzzy scan on its own also computes the distances within the conditions that are PostgreSQL's. */
bool
is_searchable(const PlanBuilder *builder, const Plan *plan)
{
	Program *program;

	if (!is_fuzzy_scan(plan) || scan_has_top(plan))
		return false;
	program = program_create();
	program->precomputing = builder->spec.precomputing;
	program_add_quals(program, plan->qual);
	return find_distances(host_quals(&(OperatorSpec){.quals = plan->qual}, program), false) == NIL;
}

/* Would a device filter its rows, or compute on them?  Edit distances have a path of their own. */
bool
scan_has_work(const Plan *scan, bool hides_rows)
{
	Program *program = program_create();
	ListCell *cell;

	if (find_distances(list_make2(scan->qual, scan->targetlist), false) != NIL)
		return false;
	program->precomputing = hides_rows ? PRECOMPUTE_HARMLESS : PRECOMPUTE_CONDITIONS;
	program_add_quals(program, scan->qual);
	program->precomputing = PRECOMPUTE_HARMLESS;
	foreach(cell, target_exprs(scan))
		if (is_computable(lfirst(cell)))
			program_add_key(program, lfirst(cell));
	return program->code.ncolumns > 0;
}

static double
count_terms(const Expr *array)
{
	const Const *known = (const Const *) strip_relabel(array);
	ArrayType *value;

	if (IsA(known, ArrayExpr))
		return Max(list_length(((const ArrayExpr *) known)->elements), 1);
	if (!IsA(known, Const) || known->constisnull)
		return DEFAULT_TERMS;
	value = DatumGetArrayTypeP(known->constvalue);
	return Max(ArrayGetNItems(ARR_NDIM(value), ARR_DIMS(value)), 1);
}

static bool
add_subquery(PlanBuilder *builder, const Lookup *lookup, Side *terms)
{
	Plan *plan = list_nth(builder->rewriting->stock->subplans, lookup->subplan->plan_id - 1);
	const Choice *choice;
	Cost kept = builder->kept + plan->total_cost;

	/* The subplan is started too, and two instances of a node would share the state of its pruning. */
	if (any_node(plan, prunes_partitions))
		return give_reason(&builder->reason, "its subquery chooses partitions as it runs", NULL);

	/* PostgreSQL keeps a subquery's rows if it does not hash them. */
	choice = subplan_choice(builder->rewriting, lookup->subplan->plan_id);
	if (IsA(plan, Material) && plan->initPlan == NIL)
		choice = outer_choice(choice);

	/* Unless it hashes them, PostgreSQL reads the subquery's rows only up to a match. */
	if (!lookup->subplan->useHashTable && subtree_may_raise(builder->rewriting->stock, plan))
		builder->hazards |= HAZARD_ERROR;
	if (!translate_side(builder, normal_subplan(builder, choice), list_make1(lookup->term), BY_JOIN, terms))
		return false;
	builder->kept = kept;
	return true;
}

static bool
add_array(PlanBuilder *builder, const Lookup *lookup, Side *terms)
{
	int input = new_input(builder, INPUT_ARRAY, (InputFacts){.rows = count_terms(lookup->array)});

	builder->spec.inputs[input].array = lookup->array;
	*terms = (Side){.input = NO_INPUT, .op = add_scan(builder, input)};
	terms->targets = list_make1(copyObject(lsecond(lookup->equality->args)));
	linitial_node(Var, terms->targets)->varno = input + 1;
	terms->keys = list_make1(as_device_value(flatten(lookup->term, terms, NULL)));
	return true;
}

typedef struct Renaming
{
	int input;
	bool has_system_column;
} Renaming;

static Node *
input_mutator(Node *node, Renaming *renaming)
{
	const Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, input_mutator, renaming);
	renaming->has_system_column |= var->varattno <= 0 && var->varattno != SelfItemPointerAttributeNumber &&
								   var->varattno != TableOidAttributeNumber;
	return (Node *) makeVar(renaming->input + 1, var->varattno, var->vartype, var->vartypmod, var->varcollid,
							0);
}

/* PostgreSQL makes a subquery like IN of an EXISTS too, but one in which a null matches nothing. */
static EngineJoinKind
lookup_kind(const Lookup *lookup)
{
	if (!lookup->negated)
		return ENGINE_JOIN_SEMI;
	return lookup->subplan && lookup->subplan->unknownEqFalse ? ENGINE_JOIN_ANTI : ENGINE_JOIN_NOT_IN;
}

static int
add_lookup(PlanBuilder *builder, const Lookup *lookup, int table_op, const Side *terms, double rows)
{
	double count = builder->rows[terms->op];

	/* The terms then come first, so a qual before them must not be their guard. */
	bool unguarded =
		builder->spec.operators[table_op].kind == ENGINE_OPERATOR_SCAN || cannot_raise(lookup->array);
	bool by_index = !lookup->negated && unguarded && pays_to_look_up(builder, table_op, count, rows);
	OpExpr *equality = copyObject(lookup->equality);
	List *keys = list_make1(lookup->key);

	lsecond(equality->args) = flatten(lsecond(equality->args), terms, NULL);
	return add_operator(builder,
						(OperatorSpec){.kind = ENGINE_OPERATOR_JOIN,
									   .source = by_index ? terms->op : table_op,
									   .keys = by_index ? terms->keys : keys,
									   .join = by_index ? ENGINE_JOIN_RIGHT_SEMI : lookup_kind(lookup),
									   .right = by_index ? table_op : terms->op,
									   .indexed = by_index || is_indexed_side(builder, terms->op,
																			  builder->rows[table_op], rows),
									   .stock_reads_left = !by_index,
									   .right_keys = by_index ? keys : terms->keys,
									   .key_quals = list_make1(equality)},
						rows);
}

/* Below a join a short list is as well tested by the filter.  Returns the qual's position, or -1. */
static int
find_lookup(const PlanBuilder *builder, List *quals, bool is_alone, Lookup *lookup)
{
	Program *program = operator_program(&builder->spec, NULL);
	const Bitmapset *filtered;
	ListCell *cell;

	program->precomputing = PRECOMPUTE_HARMLESS;
	program_add_quals(program, quals);
	filtered = program->device_quals;
	pfree(program);
	foreach(cell, quals)
		if (match_lookup(lfirst(cell), lookup) &&
			(is_alone || !bms_is_member(foreach_current_index(cell), filtered) ||
			 !is_short_list(lookup->array)))
			return foreach_current_index(cell);
	return -1;
}

static bool
add_table(PlanBuilder *builder, Index index, InputFacts *facts)
{
	Relation relation = table_open(rt_fetch(index, builder->rewriting->stock->rtable)->relid, NoLock);
	bool is_heap = relation->rd_tableam == GetHeapamTableAmRoutine();
	TableFacts *table = palloc(sizeof(TableFacts));
	TableSize size = table_size(builder->rewriting->stock, index);

	*table = (TableFacts){RelationGetRelid(relation), size.pages};
	builder->tables = with_member(builder->tables, (int) index);
	facts->tables = lappend(facts->tables, table);
	facts->relation = ((TableFacts *) linitial(facts->tables))->relation;
	facts->pages += table->pages;
	facts->rows += size.tuples;
	table_close(relation, NoLock);
	return is_heap || give_reason(&builder->reason, "it is not a heap table", NULL);
}

static bool
describe_tables(PlanBuilder *builder, const Scan *scan, List *members, InputFacts *facts)
{
	ListCell *cell;

	*facts = (InputFacts){0};
	foreach(cell, members)
		if (!add_table(builder, linitial_int(lfirst(cell)), facts))
			return false;
	return members != NIL || add_table(builder, scan->scanrelid, facts);
}

/*
 * With members, the scan is that of the first, but has the rows of all.  Its rows are 0 if they
 * are not known.
 */
bool
translate_tables(PlanBuilder *builder, const Scan *scan, List *members, bool is_alone, Side *side)
{
	double rows = scan->plan.plan_rows;
	Renaming renaming = {.input = builder->spec.ninputs};
	List *quals = (List *) input_mutator((Node *) scan->plan.qual, &renaming);
	GpuNode gpu_node = {.kind = GPU_NODE_SCAN,
						.first_op = builder->spec.noperators,
						.main_op = NO_OPERATOR,
						.inner = NO_INPUT};
	Side terms = {.input = NO_INPUT};
	List *shown_keys = NIL;
	List *shown_quals = list_copy(scan->plan.qual);
	InputFacts facts;
	Lookup lookup;
	int position = find_lookup(builder, quals, is_alone, &lookup);

	side->targets = (List *) input_mutator((Node *) target_exprs(&scan->plan), &renaming);
	if (renaming.has_system_column)
		return give_reason(&builder->reason,
						   "it reads a whole row, or a system column other than ctid and tableoid", NULL);
	if (!describe_tables(builder, scan, members, &facts) || !can_repeat(builder, quals))
		return false;
	if (rows == 0)
		rows = quals != NIL ? facts.rows / 2 : facts.rows;
	gpu_node.table = add_input(builder, INPUT_TABLE, facts);
	builder->spec.inputs[gpu_node.table].members = members;
	builder->spec.inputs[gpu_node.table].any_column = any_column(facts.relation, gpu_node.table + 1);
	side->inputs = bms_make_singleton(gpu_node.table);
	side->op = gpu_node.first_op;

	if (position >= 0)
	{
		int table_op = add_filter(builder, side->op, list_truncate(list_copy(quals), position),
								  Max(rows, facts.rows / 2));

		if (!(lookup.subplan ? add_subquery : add_array)(builder, &lookup, &terms))
			return false;
		side->op = gpu_node.main_op = add_lookup(builder, &lookup, table_op, &terms, rows);
		quals = list_copy_tail(quals, position + 1);

		/* A subquery is now the node's child, and no longer a part of its filter. */
		match_lookup(list_nth(shown_quals, position), &lookup);
		shown_keys = list_make1(linitial(lookup.equality->args));
		if (lookup.subplan)
			shown_quals = list_delete_nth_cell(shown_quals, position);
	}
	side->op = add_filter(builder, side->op, quals, rows);

	gpu_node.outer = terms.input;
	side->plan = make_gpu_node(builder, &scan->plan, gpu_node, shown_keys, NIL);
	side->plan->plan_rows = rows;
	side->plan->qual = shown_quals;
	side->plan->lefttree = terms.plan;
	((Scan *) side->plan)->scanrelid = scan->scanrelid;
	((CustomScan *) side->plan)->custom_relids = bms_make_singleton((int) scan->scanrelid);
	return true;
}
