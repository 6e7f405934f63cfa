/*
 * program.c
 *		Divides a scan's work between a device and PostgreSQL.
 *
 * The device takes the quals that it can evaluate whole.  Of the other quals
 * and of the targets it takes the distances, and PostgreSQL does the rest.
 *
 * As with an index scan, a row that the device drops never reaches PostgreSQL's
 * part.  So the device stops filtering after a qual of PostgreSQL's whose calls can be
 * seen: one that is volatile, or has a distance, which may find a string too long.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "expr/cacheable.h"
#include "expr/functions.h"
#include "expr/lower.h"

Program *
program_create(void)
{
	Program *program = palloc0(sizeof(Program));

	program->code.utf8 = GetDatabaseEncoding() == PG_UTF8;
	program->most_columns = ENGINE_MAX_COLUMNS;
	return program;
}

ProgramMark
program_mark(const Program *program)
{
	return (ProgramMark){program->code.nnodes, program->code.ncolumns, program->nscalars};
}

void
program_rewind(Program *program, ProgramMark mark)
{
	program->code.nnodes = mark.nnodes;
	program->code.ncolumns = mark.ncolumns;
	program->nscalars = mark.nscalars;
}

/* Returns the number of a new node, or NO_NODE if there are too many. */
int
program_add_node(Program *program, EngineNode node)
{
	EngineProgram *code = &program->code;

	if (code->nnodes == ENGINE_MAX_NODES)
	{
		program->limit_met = psprintf("its expressions have more than %d operations", ENGINE_MAX_NODES);
		return NO_NODE;
	}
	RESERVE_ONE(code->nodes, code->nnodes);
	RESERVE_ONE(program->nodes, code->nnodes);
	RESERVE_ONE(program->node_hashes, code->nnodes);
	code->nodes[code->nnodes] = node;
	program->nodes[code->nnodes] = NULL;
	program->node_hashes[code->nnodes] = 0;
	return code->nnodes++;
}

/* Each scalar has a node, which limits their number. */
int
program_add_scalar(Program *program, Scalar scalar)
{
	RESERVE_ONE(program->scalars, program->nscalars);
	program->scalars[program->nscalars] = scalar;
	return program->nscalars++;
}

/* Returns the number of an expression of a device type, or NO_NODE if there are too many. */
int
program_add_column(Program *program, Expr *column)
{
	EngineProgram *code = &program->code;

	for (int i = 0; i < code->ncolumns; i++)
		if (equal(program->columns[i], column))
			return i;
	if (code->ncolumns == program->most_columns)
	{
		program->limit_met = psprintf("it needs more than %d columns of one input", program->most_columns);
		return NO_NODE;
	}
	RESERVE_ONE(program->columns, code->ncolumns);
	RESERVE_ONE(program->column_types, code->ncolumns);
	program->columns[code->ncolumns] = column;
	program->column_types[code->ncolumns] = device_type(exprType((Node *) column))->storage;
	return code->ncolumns++;
}

static int
count_nodes_with(const Program *program, EngineOpTrait trait)
{
	int count = 0;

	for (int i = 0; i < program->code.nnodes; i++)
		count += engine_op_is(program->code.nodes[i].op, trait);
	return count;
}

int
count_measures(const Program *program)
{
	return count_nodes_with(program, ENGINE_MEASURE);
}

/* The measures that are pg_trgm's. */
int
count_scores(const Program *program)
{
	return count_nodes_with(program, ENGINE_BY_TRIGRAMS);
}

int
traits_from(const Program *program, int first)
{
	int traits = 0;

	for (int i = first; i < program->code.ncolumns; i++)
		traits |= column_traits(program->columns[i]);
	return traits;
}

/* True if a node from the first one on gives wide numerics as a rule. */
bool
has_wide_nodes(const Program *program, int first)
{
	for (int i = first; i < program->code.nnodes; i++)
		if (engine_is_wide(&program->code.nodes[i]))
			return true;
	return false;
}

/* The ColumnTraits that any of its columns has. */
int
program_traits(const Program *program)
{
	return traits_from(program, 0);
}

/* Lowers all of an expression or nothing. */
static int
try_lower(Lowering *lowering, int (*lower)(Lowering *, Expr *, int), Expr *expr, int stage)
{
	ProgramMark before = program_mark(lowering->program);
	int node;

	lowering->offender = NULL;
	node = lower(lowering, expr, stage);
	if (node == NO_NODE)
		program_rewind(lowering->program, before);
	return node;
}

static Reason
reason_for(const Expr *offender)
{
	const char *hint =
		"A column may be wrapped in immutable functions without parameters, unless rows are hidden.";
	Call call;

	if (!offender)
		return (Reason){"the query has more expressions or columns than a device takes", NULL};
	if (as_call(offender, &call))
		return (Reason){psprintf("function %s is not supported in the arguments of an edit distance",
								 get_func_name(call.function)),
						hint};
	if (IsA(offender, CoerceViaIO))
		return (Reason){psprintf("type %s is not supported in the arguments of an edit distance",
								 format_type_be(exprType((Node *) ((const CoerceViaIO *) offender)->arg))),
						NULL};
	if (IsA(offender, SubPlan) || IsA(offender, AlternativeSubPlan))
		return (Reason){"an argument of the edit distance is a subquery that depends on the row", NULL};
	return (Reason){"an argument of the edit distance is not supported", hint};
}

/* Names what the first condition that is left to PostgreSQL has in it. */
Reason
program_refusal(const Program *program)
{
	const char *hint = "Write the condition with operations that a device has.";
	const Expr *offender = program->refused;
	const char *name;
	Call call;

	if (program->limit_met)
		return (Reason){program->limit_met, NULL};
	if (!offender || !as_call(offender, &call))
		return (Reason){"a condition is not supported", hint};
	if (!IsA(offender, OpExpr))
		return (Reason){psprintf("function %s is not supported", get_func_name(call.function)), hint};
	name = get_opname(((const OpExpr *) offender)->opno);
	if (OidIsValid(call.collation) && !lc_collate_is_c(call.collation) && strspn(name, "<=>") == strlen(name))
		return (Reason){psprintf("operator %s is not supported in collation \"%s\"", name,
								 get_collation_name(call.collation)),
						"Use COLLATE \"C\", if comparing bytes will do."};
	return (Reason){psprintf("operator %s is not supported for type %s", name,
							 format_type_be(exprType(linitial(call.args)))),
					hint};
}

static void
add_output(Lowering *lowering, Expr *distance, int stage)
{
	Program *program = lowering->program;
	int node;

	for (int i = 0; i < program->noutputs; i++)
		if (equal(program->outputs[i], distance))
			return;
	node = try_lower(lowering, lower_expr, distance, stage);
	if (node != NO_NODE)
	{
		RESERVE_ONE(program->outputs, program->noutputs);
		RESERVE_ONE(program->output_nodes, program->noutputs);
		program->outputs[program->noutputs] = distance;
		program->output_nodes[program->noutputs++] = node;
	}
	else if (!program->reason.text)
		program->reason = reason_for(lowering->offender);
}

static void
add_outputs(Lowering *lowering, void *expr, int stage)
{
	ListCell *cell;

	foreach(cell, find_distances(expr, true))
		add_output(lowering, lfirst(cell), stage);
	foreach(cell, find_distances(expr, false))
		add_output(lowering, lfirst(cell), STAGE_CONDITIONAL);
}

/* The device orders by as many leading keys as it can, and keeps the ties for PostgreSQL. */
static void
add_keys(Lowering *lowering, List *keys, int stage)
{
	Program *program = lowering->program;
	ListCell *cell;

	foreach(cell, keys)
	{
		const SortKeySpec *key = lfirst(cell);
		const DeviceType *type = device_type(exprType((Node *) key->expr));
		Oid collation = exprCollation((Node *) key->expr);
		int node;

		if (!type || type->family == FAMILY_NUMERIC || program->nkeys == ENGINE_SEARCH_KEYS ||
			(type->family == FAMILY_TEXT && !(OidIsValid(collation) && lc_collate_is_c(collation))))
			return;
		node = lower_rank(lowering, key->expr, try_lower(lowering, lower_expr, key->expr, stage));
		if (node == NO_NODE)
			return;
		program->keys[program->nkeys++] = (EngineKey){0, node, key->descending, key->nulls_first};
		if (engine_is_string(type->storage))
			return;
	}
}

/* The quals are in PostgreSQL's order. */
void
program_add_quals(Program *program, List *quals)
{
	Lowering lowering = {.program = program, .is_condition = true};
	ListCell *cell;

	foreach(cell, quals)
	{
		bool has_distance = find_distances(lfirst(cell), false) != NIL;
		int columns = program->code.ncolumns;

		lowering.may_precompute = program->precomputing == PRECOMPUTE_CONDITIONS ||
								  (program->precomputing == PRECOMPUTE_OPERANDS && has_distance);
		if (try_lower(&lowering, lower_filter, lfirst(cell), foreach_current_index(cell)) != NO_NODE)
		{
			program->precomputes_condition |= !has_distance && traits_from(program, columns) != 0;
			program->device_quals = bms_add_member(program->device_quals, foreach_current_index(cell));
			continue;
		}
		program->refused = program->refused ? program->refused : lowering.offender;
		if (contain_volatile_functions(lfirst(cell)) || has_distance)
			break;
	}
}

/* Returns the node of a device plan's key or argument, or NO_NODE. */
int
program_add_key(Program *program, Expr *key)
{
	return try_lower(
		&(Lowering){.program = program, .may_precompute = program->precomputing != PRECOMPUTE_HARMLESS},
		program->packed ? lower_column : lower_expr, key, STAGE_CONDITIONAL);
}

/* Likewise, for a key whose order matters. */
int
program_add_sort_key(Program *program, Expr *key)
{
	return lower_rank(&(Lowering){.program = program}, key, program_add_key(program, key));
}

/* The quals are in PostgreSQL's order.  With keys, only the first rows in their order are needed. */
Program *
program_compile(List *quals, List *targets, List *keys, Precomputing precomputing)
{
	Program *program = program_create();
	Lowering lowering = {.program = program, .may_precompute = precomputing != PRECOMPUTE_HARMLESS};
	ListCell *cell;

	program->precomputing = precomputing;
	program_add_quals(program, quals);
	foreach(cell, quals)
		if (!bms_is_member(foreach_current_index(cell), program->device_quals))
			add_outputs(&lowering, lfirst(cell), foreach_current_index(cell));
	add_outputs(&lowering, targets, list_length(quals));

	/* A row can count towards the top only if PostgreSQL will not drop it.  That can break ties too. */
	lowering.may_precompute = false;
	if (bms_num_members(program->device_quals) == list_length(quals) && !program->reason.text)
		add_keys(&lowering, keys, list_length(quals));

	program->has_distance = count_measures(program) > 0 && program->code.ncolumns > 0;
	return program;
}
