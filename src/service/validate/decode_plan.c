/*
 * decode_plan.c
 *		Copies a device plan out of its slot, and checks it before a device sees it.
 *
 * One pass over the operators follows each input from its scan, grouping or projection, as
 * cuda/plan/presence.cpp does.  A field must be of an input that is present in its operator's rows.
 * Every reference is to an earlier operator, so the graph has no cycle.
 */
#include <stdlib.h>

#include "protocol/plan_format.h"
#include "service/validate/aggregates.h"
#include "service/validate/decode.h"

#define INPUT_WORDS ((ENGINE_MAX_INPUTS + 63) / 64)

typedef struct InputSet
{
	uint64_t words[INPUT_WORDS];
} InputSet;

typedef enum OperatorUse
{
	UNUSED,
	USED_AS_SOURCE,
	USED_AS_TABLE /* by stored inputs */
} OperatorUse;

typedef struct CheckedOperator
{
	InputSet present; /* in the rows that it gives */
	OperatorUse use;
} CheckedOperator;

typedef struct Checker
{
	const EnginePlan *plan;
	CheckedOperator *operators;
	InputSet introduced; /* the inputs that have been scanned or made */
	int index;			 /* of the operator that is being checked */
} Checker;

static bool
has_input(const InputSet *set, int input)
{
	return input < ENGINE_MAX_INPUTS && (set->words[input / 64] >> input % 64 & 1);
}

static void
add_input(InputSet *set, int input)
{
	set->words[input / 64] |= (uint64_t) 1 << input % 64;
}

static InputSet
input_union(InputSet a, const InputSet *b)
{
	for (int i = 0; i < INPUT_WORDS; i++)
		a.words[i] |= b->words[i];
	return a;
}

static bool
is_input_of_kind(const EnginePlan *plan, int input, EngineInputKind kind)
{
	return input < plan->ninputs && plan->inputs[input].kind == kind;
}

static bool
is_column(const Checker *checker, EngineField field, const InputSet *present)
{
	return has_input(present, field.input) && field.column < checker->plan->inputs[field.input].ncolumns;
}

static EngineType
type_of(const Checker *checker, EngineField field)
{
	return checker->plan->inputs[field.input].column_types[field.column];
}

/* Adds the input to the operator's rows.  Only one operator may do so. */
static bool
introduce_input(Checker *checker, int input, EngineInputKind kind)
{
	if (!is_input_of_kind(checker->plan, input, kind) || has_input(&checker->introduced, input))
		return false;
	add_input(&checker->introduced, input);
	add_input(&checker->operators[checker->index].present, input);
	return true;
}

/* Returns the inputs that are present in the source's rows, or NULL if it cannot be a source. */
static const InputSet *
use_source(Checker *checker, int source)
{
	if (source >= checker->index || checker->operators[source].use != UNUSED ||
		(checker->plan->operators[source].kind == ENGINE_OPERATOR_PROJECT &&
		 checker->plan->operators[source].project.wave_pieces > 0))
		return NULL;
	checker->operators[source].use = USED_AS_SOURCE;
	return &checker->operators[source].present;
}

static bool
use_projection(Checker *checker, int index, const EngineInput *stored)
{
	const EnginePlan *plan = checker->plan;
	const EngineInput *made;

	if (index >= checker->index || plan->operators[index].kind != ENGINE_OPERATOR_PROJECT ||
		checker->operators[index].use == USED_AS_SOURCE)
		return false;
	checker->operators[index].use = USED_AS_TABLE;
	made = &plan->inputs[plan->operators[index].project.input];
	return made->ncolumns == stored->ncolumns &&
		   memcmp(made->column_types, stored->column_types, stored->ncolumns) == 0;
}

static bool
use_stored_input(Checker *checker, int number)
{
	bool sound = is_input_of_kind(checker->plan, number, ENGINE_INPUT_STORED);
	const EngineInput *input = sound ? &checker->plan->inputs[number] : NULL;

	for (int i = 0; sound && i < input->nprojections; i++)
		sound = use_projection(checker, input->projections[i], input);
	return sound;
}

static bool
subquery_is_sound(Checker *checker, const EngineOperator *op, EngineSubquery subquery)
{
	const EngineProgram *program = &op->program;
	bool sound = subquery.scalar < op->bindings.nscalars && use_stored_input(checker, subquery.field.input) &&
				 subquery.field.column < checker->plan->inputs[subquery.field.input].ncolumns;

	for (const EngineNode *node = program->nodes; sound && node < program->nodes + program->nnodes; node++)
		if (node->op == ENGINE_OP_SCALAR && node->args[0] == subquery.scalar)
			sound = node->type == type_of(checker, subquery.field);
	return sound;
}

static bool
program_fields_are_sound(Checker *checker, const EngineOperator *op, const InputSet *present)
{
	const EngineProgram *program = &op->program;
	bool sound = program->nsubqueries <= program->nnodes;

	for (int i = 0; sound && i < program->ncolumns; i++)
		sound = is_column(checker, program->columns[i], present);
	for (const EngineNode *node = program->nodes; sound && node < program->nodes + program->nnodes; node++)
		if (node->op == ENGINE_OP_COLUMN)
			sound = node->type == type_of(checker, program->columns[node->args[0]]);
	for (int i = 0; sound && i < program->nsubqueries; i++)
		sound = subquery_is_sound(checker, op, program->subqueries[i]);
	return sound;
}

static bool
record_field_is_sound(const Checker *checker, const EngineOperator *op, EngineField field,
					  const InputSet *present)
{
	if (field.input == ENGINE_COMPUTED)
		return op->kind == ENGINE_OPERATOR_RESULT && is_value(&op->program, field.column) &&
			   !engine_is_string(op->program.nodes[field.column].type);
	if (field.column >= ENGINE_ROW_ID)
		return has_input(present, field.input) &&
			   is_input_of_kind(checker->plan, field.input, ENGINE_INPUT_SUPPLIED);
	return is_column(checker, field, present);
}

static bool
record_is_sound(const Checker *checker, const EngineOperator *op, const InputSet *present)
{
	bool sound = op->record.nfields <= ENGINE_MAX_FIELDS;

	for (int i = 0; sound && i < op->record.nfields; i++)
		sound = record_field_is_sound(checker, op, op->record.fields[i], present);
	return sound;
}

static bool
order_is_sound(const EngineOperator *op)
{
	const EngineOrder *order = &op->order;
	bool sound = order->nkeys <= ENGINE_MAX_KEYS && order->group_keys <= order->nkeys;

	for (int i = 0; sound && i < order->nkeys; i++)
		sound = is_orderable(&op->program, order->keys[i].node, order->keys[i].collation);
	return sound;
}

static bool
scans_supplied_input(const EnginePlan *plan, int index)
{
	const EngineOperator *op = &plan->operators[index];

	return op->kind == ENGINE_OPERATOR_SCAN && is_input_of_kind(plan, op->scan.input, ENGINE_INPUT_SUPPLIED);
}

static bool
scan_is_sound(Checker *checker, const EngineOperator *op)
{
	int input = op->scan.input;

	if (is_input_of_kind(checker->plan, input, ENGINE_INPUT_SUPPLIED))
		return introduce_input(checker, input, ENGINE_INPUT_SUPPLIED);
	return use_stored_input(checker, input) && introduce_input(checker, input, ENGINE_INPUT_STORED);
}

static bool
fuzzy_join_is_sound(const EngineOperator *op)
{
	const EngineJoin *join = &op->join;
	bool sound = engine_join_is(join->kind, ENGINE_BY_LEFT_ROW) && join->fuzzy.nearest <= ENGINE_MAX_TOP &&
				 (join->fuzzy.nearest == 0 || (engine_join_gives_pairs(join->kind) && op->order.nkeys > 0));

	for (int i = 0; sound && i < op->order.nkeys; i++)
		sound = !engine_is_string(op->program.nodes[op->order.keys[i].node].type);
	return sound;
}

static bool
may_be_indexed(const EnginePlan *plan, int index)
{
	const EngineOperator *side = &plan->operators[index];

	return scans_supplied_input(plan, side->kind == ENGINE_OPERATOR_FILTER ? side->source : index);
}

static bool
range_is_sound(const EngineProgram *program, EngineRange range)
{
	const uint16_t bounds[] = {range.left_low, range.left_high, range.right_low, range.right_high};

	for (int i = 0; i < 4; i++)
		if (bounds[i] != ENGINE_NONE && !is_value(program, bounds[i]))
			return false;
	return true;
}

/* Adds the right side's inputs to those that the join's conditions may read. */
static bool
join_is_sound(Checker *checker, const EngineOperator *op, InputSet *readable)
{
	const EngineJoin *join = &op->join;
	const InputSet *right = use_source(checker, join->right);
	InputSet *present = &checker->operators[checker->index].present;
	bool sound = right && join->kind < ENGINE_JOIN_KIND_COUNT && join->method < ENGINE_METHOD_COUNT &&
				 join->nkeys <= ENGINE_MAX_KEYS && join->nranges <= ENGINE_MAX_RANGES &&
				 (!join->fuzzy.enabled || fuzzy_join_is_sound(op)) &&
				 (!join->indexed || may_be_indexed(checker->plan, join->right));

	for (int i = 0; sound && i < join->nkeys; i++)
		sound = is_column(checker, join->left_keys[i], readable) &&
				is_column(checker, join->right_keys[i], right) &&
				engine_is_string(type_of(checker, join->left_keys[i])) ==
					engine_is_string(type_of(checker, join->right_keys[i]));
	for (int i = 0; sound && i < join->nranges; i++)
		sound = range_is_sound(&op->program, join->ranges[i]);
	if (!sound)
		return false;
	*readable = input_union(*readable, right);
	if (engine_join_is(join->kind, ENGINE_GIVES_RIGHT))
		*present = engine_join_is(join->kind, ENGINE_GIVES_LEFT) ? *readable : *right;
	return true;
}

/* A sort without keys orders by row ids. */
static bool
sort_is_sound(const Checker *checker, const EngineOperator *op, const InputSet *present)
{
	const EnginePlan *plan = checker->plan;
	const EngineSort *sort = &op->sort;

	if (op->order.nkeys > 0)
		return sort->rank_keys <= op->order.nkeys &&
			   (!sort->by_left_row || (sort->top == 0 && engine_is_fuzzy_join(&plan->operators[op->source])));
	for (int i = 0; i < plan->ninputs; i++)
		if (has_input(present, i) && plan->inputs[i].kind != ENGINE_INPUT_SUPPLIED)
			return false;
	return sort->top == 0 && sort->per_group == 0 && !sort->by_left_row;
}

static bool
group_is_sound(Checker *checker, const EngineOperator *op)
{
	const EngineGroup *group = &op->group;
	const EngineInput *inputs = checker->plan->inputs;

	/* Without keys there is a group even of no rows. */
	if (op->order.group_keys == 0)
		checker->operators[checker->index].present = (InputSet){0};
	return introduce_input(checker, group->input, ENGINE_INPUT_MADE) &&
		   aggregates_are_sound(op, &inputs[group->input]);
}

static bool
components_are_sound(Checker *checker, const EngineOperator *op)
{
	const EngineInput *made;
	bool sound = true;

	checker->operators[checker->index].present = (InputSet){0};
	if (!introduce_input(checker, op->components.input, ENGINE_INPUT_MADE) || op->order.nkeys != 2)
		return false;
	made = &checker->plan->inputs[op->components.input];
	for (int i = 0; sound && i < 2; i++)
		sound = made->ncolumns == 2 && made->column_types[i] == made->column_types[0] &&
				made->column_types[i] != ENGINE_NUMERIC &&
				op->program.nodes[op->order.keys[i].node].type == made->column_types[i];
	return sound;
}

static bool
projection_is_sound(Checker *checker, const EngineOperator *op)
{
	const EngineProject *project = &op->project;
	const EngineInput *inputs = checker->plan->inputs;
	bool sound = introduce_input(checker, project->input, ENGINE_INPUT_MADE) &&
				 inputs[project->input].ncolumns == project->nnodes &&
				 project->wave_pieces <= ENGINE_WAVE_PIECES &&
				 (project->wave_pieces == 0 ||
				  scans_supplied_input(checker->plan, engine_leftmost_scan(checker->plan, op->source)));

	for (int i = 0; sound && i < project->nnodes; i++)
		sound = is_value(&op->program, project->nodes[i]) &&
				op->program.nodes[project->nodes[i]].type == inputs[project->input].column_types[i];
	return sound;
}

static bool
unnest_is_sound(Checker *checker, const EngineOperator *op)
{
	const EngineInput *made;

	if (!introduce_input(checker, op->unnest.input, ENGINE_INPUT_MADE) ||
		!is_value(&op->program, op->unnest.node) || op->program.nodes[op->unnest.node].type != ENGINE_TEXT)
		return false;
	made = &checker->plan->inputs[op->unnest.input];
	return made->ncolumns == 2 && made->column_types[1] == ENGINE_INT64 &&
		   made->column_types[0] != ENGINE_BOOL &&
		   (made->column_types[0] == ENGINE_TEXT || engine_type_is(made->column_types[0], ENGINE_INTEGRAL));
}

/* "readable" has the inputs that are present in its source's rows. */
static bool
kind_is_sound(Checker *checker, const EngineOperator *op, InputSet *readable)
{
	switch ((EngineOperatorKind) op->kind)
	{
		case ENGINE_OPERATOR_SCAN:
			return op->source == ENGINE_NONE && scan_is_sound(checker, op);
		case ENGINE_OPERATOR_SEARCH:
			return scans_supplied_input(checker->plan, op->source) && op->search.top <= ENGINE_MAX_TOP &&
				   (!op->search.is_ordered ||
					(engine_plan_is_ordered(checker->plan) && checker->plan->ninputs == 1));
		case ENGINE_OPERATOR_JOIN:
			return join_is_sound(checker, op, readable);
		case ENGINE_OPERATOR_SORT:
			return sort_is_sound(checker, op, readable);
		case ENGINE_OPERATOR_GROUP:
			return group_is_sound(checker, op);
		case ENGINE_OPERATOR_PROJECT:
			return projection_is_sound(checker, op);
		case ENGINE_OPERATOR_UNNEST:
			return unnest_is_sound(checker, op);
		case ENGINE_OPERATOR_WINDOW:
			return introduce_input(checker, op->window.input, ENGINE_INPUT_MADE) &&
				   window_is_sound(op, &checker->plan->inputs[op->window.input]);
		case ENGINE_OPERATOR_COMPONENTS:
			return components_are_sound(checker, op);
		case ENGINE_OPERATOR_FILTER:
		case ENGINE_OPERATOR_LIMIT:
		case ENGINE_OPERATOR_RESULT:
			return true;
	}
	return false;
}

static bool
operator_is_sound(Checker *checker, const EngineOperator *op)
{
	static const InputSet none;
	const InputSet *source = op->kind == ENGINE_OPERATOR_SCAN ? &none : use_source(checker, op->source);
	InputSet readable;

	if (!source || (op->kind == ENGINE_OPERATOR_RESULT) != (checker->index == checker->plan->noperators - 1))
		return false;
	readable = checker->operators[checker->index].present = *source;
	return order_is_sound(op) && kind_is_sound(checker, op, &readable) &&
		   program_fields_are_sound(checker, op, &readable) && record_is_sound(checker, op, &readable);
}

static bool
input_is_sound(const EngineInput *input)
{
	bool has_columns = input->kind == ENGINE_INPUT_SUPPLIED
						   ? input->ncolumns > 0 && input->ncolumns <= ENGINE_MAX_COLUMNS
						   : input->ncolumns <= ENGINE_MAX_FIELDS;

	return input->kind < ENGINE_INPUT_KIND_COUNT && has_columns &&
		   types_are_sound(input->column_types, input->ncolumns) &&
		   (input->kind == ENGINE_INPUT_STORED) == (input->nprojections > 0) &&
		   input->nprojections <= ENGINE_MAX_OPERATORS;
}

static bool
graph_is_sound(Checker *checker)
{
	const EnginePlan *plan = checker->plan;
	bool sound = true;

	for (int i = 0; sound && i < plan->ninputs; i++)
		sound = input_is_sound(&plan->inputs[i]);
	for (; sound && checker->index < plan->noperators; checker->index++)
		sound = operator_is_sound(checker, &plan->operators[checker->index]);
	for (int i = 0; sound && i < plan->noperators - 1; i++)
		sound = checker->operators[i].use != UNUSED || plan->operators[i].kind == ENGINE_OPERATOR_PROJECT;
	for (int i = 0; sound && i < plan->ninputs; i++)
		sound = has_input(&checker->introduced, i) || plan->inputs[i].kind == ENGINE_INPUT_STORED;
	return sound;
}

static bool
check_plan(const EnginePlan *plan, bool utf8)
{
	Checker checker = {.plan = plan};
	bool sound;

	if (plan->compile >= ENGINE_COMPILE_COUNT || plan->sharing >= ENGINE_SHARING_COUNT ||
		plan->ninputs > ENGINE_MAX_INPUTS || plan->noperators == 0 || plan->noperators > ENGINE_MAX_OPERATORS)
		return fail(REPLY_BAD_REQUEST, "malformed plan");
	for (const EngineOperator *op = plan->operators; op < plan->operators + plan->noperators; op++)
	{
		/* The encoding decides whether a string has too many characters. */
		if (op->program.nnodes > 0 && (op->program.utf8 != 0) != utf8)
			return fail(REPLY_BAD_REQUEST, "a program has another encoding than its plan");
		if (!check_program(&op->program, &op->bindings))
			return false;
	}
	checker.operators = allocate(plan->noperators * sizeof(CheckedOperator));
	if (!checker.operators)
		return false;
	sound = graph_is_sound(&checker);
	free(checker.operators);
	return sound || fail(REPLY_BAD_REQUEST, "malformed plan");
}

bool
decode_plan(const PlanRequest *request, EnginePlan *plan, void **memory)
{
	size_t size = min(request->size, sizeof(request->arrays));
	char *arrays = *memory = allocate(size);

	if (!arrays)
		return false;
	memcpy(arrays, request->arrays, size);
	*plan = request->plan;
	return transfer_plan(&(Transfer){.next = arrays, .end = arrays + size}, plan)
			   ? check_plan(plan, request->utf8)
			   : fail(REPLY_BAD_REQUEST, "a plan is cut short");
}
