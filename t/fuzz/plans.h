/*
 * plans.h
 *		Makes device plans for the fuzzer: graphs of all kinds of operator, with typed programs.
 */
#ifndef GPUEXT_FUZZ_PLANS_H
#define GPUEXT_FUZZ_PLANS_H

#include "choices.h"

#define MOST_INPUTS 64
#define MOST_OPERATORS 128
#define MOST_NODES 128
#define MOST_ITEMS 4 /* columns of an input, keys, fields and so on */
#define MOST_TEXT (16 * 1024)

/* Beyond so many operators, a branch is a scan. */
#define ENOUGH_OPERATORS 20

typedef enum NodeClass
{
	ANY_VALUE = ENGINE_TYPE_COUNT, /* those before stand for one type */
	NO_STRING
} NodeClass;

/* The arrays of one operator. */
typedef struct OperatorSpace
{
	EngineNode nodes[MOST_NODES];
	EngineField columns[MOST_NODES];
	EngineScalar scalars[MOST_NODES];
	uint8_t text[MOST_TEXT];
	EngineSubquery subquery;
	EngineKey keys[MOST_ITEMS];
	EngineField fields[MOST_ITEMS];
	EngineField join_keys[2][MOST_ITEMS];
	EngineRange ranges[MOST_ITEMS];
	EngineAggregate aggregates[MOST_ITEMS];
	uint16_t projected[MOST_ITEMS];
} OperatorSpace;

/* An operator, and a bit for each input that is present in its rows. */
typedef struct Branch
{
	uint16_t index;
	uint64_t inputs;
} Branch;

static EnginePlan plan;
static bool is_utf8;
static EngineInput inputs[MOST_INPUTS];
static uint8_t input_types[MOST_INPUTS][MOST_ITEMS];
static uint16_t input_projections[MOST_INPUTS][2];
static EngineOperator operators[MOST_OPERATORS];
static OperatorSpace spaces[MOST_OPERATORS];

#define SIGNATURE(name, traits, signature, ...) [ENGINE_OP_##name] = (signature),
static const char *const signatures[] = {ENGINE_OPS(SIGNATURE)};

static Branch make_branch(int depth);

static EngineType
make_type(void)
{
	return one_in(3) ? ENGINE_TEXT : below(ENGINE_TYPE_COUNT);
}

static uint16_t
add_input(EngineInputKind kind, int ncolumns)
{
	int number = plan.ninputs++;

	inputs[number] = (EngineInput){input_types[number], input_projections[number], ncolumns, 0, mostly(kind)};
	for (int i = 0; i < ncolumns; i++)
		input_types[number][i] = make_type();
	return number;
}

/* False if none of the inputs has a column. */
static bool
pick_field(uint64_t present, EngineField *field)
{
	for (int i = 0, start = (int) below(plan.ninputs); i < plan.ninputs; i++)
	{
		int input = (start + i) % plan.ninputs;

		*field = (EngineField){input, below(inputs[input].ncolumns)};
		if ((present >> input & 1) && inputs[input].ncolumns > 0)
			return true;
	}
	return false;
}

static EngineType
type_of(EngineField field)
{
	return input_types[field.input][field.column];
}

static EngineField
mostly_field(EngineField field)
{
	return (EngineField){mostly(field.input), mostly(field.column)};
}

static uint16_t
add_node(EngineOperator *op, EngineOp code, EngineType type, const uint16_t *args, int nargs)
{
	EngineNode *node = &op->program.nodes[op->program.nnodes];

	*node = (EngineNode){.op = mostly(code), .type = mostly(type)};
	for (int i = 0; i < ENGINE_MAX_ARGS; i++)
		node->args[i] = i < nargs ? mostly(args[i]) : ENGINE_NONE;
	return op->program.nnodes++;
}

static EngineScalar
make_scalar(EngineBindings *bindings, EngineType type)
{
	EngineScalar scalar = {.state = one_in(8) ? mostly_below(3) : ENGINE_PRESENT};

	if (scalar.state != ENGINE_PRESENT)
		return scalar;
	if (!engine_is_string(type) && (type != ENGINE_NUMERIC || !one_in(4)))
		return (EngineScalar){(int64_t) make_word(type == ENGINE_FLOAT32 ? ENGINE_FLOAT64 : type), mostly(0),
							  0};
	if (bindings->text_size + ENGINE_SHORT_STRING_BYTES + 8 > MOST_TEXT)
		return scalar;
	scalar = (EngineScalar){
		bindings->text_size,
		(type == ENGINE_NUMERIC ? make_wide : make_string)(bindings->text + bindings->text_size), 0};
	bindings->text_size += (scalar.size + 7) / 8 * 8;
	return (EngineScalar){(int64_t) mostly(scalar.bits), mostly(scalar.size), ENGINE_PRESENT};
}

static uint16_t
add_scalar(EngineOperator *op, EngineType type)
{
	uint16_t number = op->bindings.nscalars++;

	op->bindings.scalars[number] = make_scalar(&op->bindings, type);
	return add_node(op, ENGINE_OP_SCALAR, type, &number, 1);
}

static uint16_t
add_column(EngineOperator *op, EngineField field)
{
	uint16_t number = op->program.ncolumns++;

	op->program.columns[number] = mostly_field(field);
	return add_node(op, ENGINE_OP_COLUMN, type_of(field), &number, 1);
}

/* Finds a node of a type or a NodeClass, or adds a scalar. */
static uint16_t
pick_node(EngineOperator *op, int wanted)
{
	int count = op->program.nnodes;

	for (int i = 0, start = (int) below(count); i < count; i++)
	{
		const EngineNode *node = &op->program.nodes[(start + i) % count];

		if (node->op != ENGINE_OP_FILTER && (wanted == ANY_VALUE || wanted == node->type ||
											 (wanted == NO_STRING && !engine_is_string(node->type))))
			return node - op->program.nodes;
	}
	return add_scalar(op, wanted < ANY_VALUE ? wanted : ENGINE_INT32);
}

static EngineType
type_of_node(const EngineOperator *op, int node)
{
	return op->program.nodes[node].type % ENGINE_TYPE_COUNT;
}

static uint16_t
pick_argument(EngineOperator *op, char letter, const uint16_t *args, int index, EngineType result)
{
	if (letter == 'b')
		return add_scalar(op, ENGINE_BYTES);
	if (letter == 't' || letter == 'y')
		return pick_node(op, letter == 't' ? ENGINE_TEXT : ENGINE_BYTES);
	if (letter == 's' || letter == 'S')
		return pick_node(op, result);
	if (letter == '=')
		return pick_node(op, index == 0 ? ANY_VALUE : (int) type_of_node(op, args[0]));
	return one_in(3) ? add_scalar(op, ENGINE_INT32) : pick_node(op, NO_STRING);
}

static uint16_t
add_operation(EngineOperator *op, EngineOp code)
{
	const char *signature = signatures[code];
	EngineType type = make_type();
	bool is_short = one_in(2);
	uint16_t args[ENGINE_MAX_ARGS];
	int count = 0;

	if ((engine_is_string(type) || type == ENGINE_BOOL) && !strchr(signature, 's'))
		type = engine_op_is(code, ENGINE_COMPARISON) ? ENGINE_BOOL : ENGINE_INT32;
	if (engine_op_is(code, ENGINE_BY_TRIGRAMS))
		type = ENGINE_FLOAT32;
	for (; signature[count] && !(is_short && strchr("NS", signature[count])); count++)
		args[count] = pick_argument(op, signature[count], args, count, type);
	return add_node(op, code, type, args, count);
}

/* A condition on a measure, as searches and fuzzy joins look for. */
static void
add_distance_filter(EngineOperator *op, bool has_scalar)
{
	static const EngineOp measures[] = {
		ENGINE_OP_DISTANCE,	  ENGINE_OP_DISTANCE,		 ENGINE_OP_DISTANCE,		 ENGINE_OP_DAMERAU,
		ENGINE_OP_SIMILARITY, ENGINE_OP_WORD_SIMILARITY, ENGINE_OP_STRICT_SIMILARITY};
	EngineOp measure = measures[below(sizeof(measures) / sizeof(EngineOp))];
	bool by_trigrams = engine_op_is(measure, ENGINE_BY_TRIGRAMS);
	EngineType string = by_trigrams ? ENGINE_BYTES : ENGINE_TEXT;
	uint16_t args[2] = {pick_node(op, string)};

	args[1] = has_scalar ? add_scalar(op, string) : pick_node(op, string);
	args[0] = add_node(op, measure, by_trigrams ? ENGINE_FLOAT32 : ENGINE_INT32, args, 2);
	args[1] = add_scalar(op, by_trigrams ? ENGINE_FLOAT64 : ENGINE_INT32);
	args[0] = add_node(op, by_trigrams ? ENGINE_OP_GREATER : ENGINE_OP_LESS_EQUAL, ENGINE_BOOL, args, 2);
	add_node(op, ENGINE_OP_FILTER, ENGINE_BOOL, args, 1);
}

static void
make_record(EngineOperator *op, uint64_t readable)
{
	EngineField field;

	for (int i = (int) below(MOST_ITEMS + 1); i > 0 && pick_field(readable, &field); i--)
	{
		if (inputs[field.input].kind == ENGINE_INPUT_SUPPLIED && one_in(4))
			field.column = ENGINE_ROW_ID + below(2);
		if (op->kind == ENGINE_OPERATOR_RESULT && one_in(3))
			field = (EngineField){ENGINE_COMPUTED, pick_node(op, NO_STRING)};
		op->record.fields[op->record.nfields++] = mostly_field(field);
	}
}

static void
make_program(EngineOperator *op, uint64_t readable)
{
	EngineField field;

	for (int i = (int) below(5); i >= 0 && pick_field(readable, &field); i--)
		add_column(op, field);
	for (int i = (int) below(5); i > 0; i--)
	{
		EngineOp code = below(ENGINE_OP_COUNT);

		if (!engine_op_is(code, ENGINE_LEAF) && code != ENGINE_OP_FILTER)
			add_operation(op, code);
	}
	if (engine_operator_is(op->kind, ENGINE_HAS_CONDITIONS) && one_in(2))
		add_operation(op, ENGINE_OP_FILTER);
	op->host_values = engine_operator_is(op->kind, ENGINE_BREAKER) && !one_in(4);
	if (op->host_values)
		make_record(op, readable);
}

static uint32_t
make_collation(const EngineOperator *op, int node)
{
	return mostly(op->program.nodes[node].op == ENGINE_OP_COLUMN && type_of_node(op, node) == ENGINE_TEXT &&
				  one_in(2));
}

static void
make_order(EngineOperator *op, int nkeys, NodeClass wanted)
{
	op->order.nkeys = nkeys;
	op->order.group_keys = mostly(one_in(2) ? below(nkeys + 1) : (uint32_t) nkeys);
	for (int i = 0; i < nkeys; i++)
	{
		uint16_t node = pick_node(op, wanted);

		op->order.keys[i] =
			(EngineKey){make_collation(op, node), mostly(node), mostly_below(2), mostly_below(2)};
	}
}

static EngineOperator *
add_operator(EngineOperatorKind kind, uint16_t source)
{
	OperatorSpace *space = &spaces[plan.noperators];
	EngineOperator *op = memset(&operators[plan.noperators++], 0, sizeof(EngineOperator));

	op->kind = kind;
	op->source = mostly(source);
	op->program = (EngineProgram){space->nodes, space->columns, &space->subquery, .utf8 = mostly(is_utf8)};
	op->bindings = (EngineBindings){.scalars = space->scalars, .text = space->text};
	op->order.keys = space->keys;
	op->record.fields = space->fields;
	return op;
}

static Branch
branch_of(const EngineOperator *op, uint64_t present)
{
	return (Branch){op - operators, present};
}

static Branch
make_unnest(Branch source)
{
	EngineOperator *op = add_operator(ENGINE_OPERATOR_UNNEST, source.index);
	uint16_t made = add_input(ENGINE_INPUT_MADE, 2);

	make_program(op, source.inputs);
	op->unnest = (EngineUnnest){mostly(pick_node(op, ENGINE_TEXT)), mostly(made), mostly_below(2)};
	input_types[made][0] = mostly(one_in(2) ? ENGINE_TEXT : ENGINE_INT16) % ENGINE_TYPE_COUNT;
	input_types[made][1] = mostly(ENGINE_INT64) % ENGINE_TYPE_COUNT;
	return branch_of(op, source.inputs | (uint64_t) 1 << made);
}

/* With "like", the projection has that input's types. */
static Branch
make_projection(Branch source, const EngineInput *like)
{
	EngineOperator *op = add_operator(ENGINE_OPERATOR_PROJECT, source.index);
	int count = like ? like->ncolumns : 1 + (int) below(3);
	uint16_t made = add_input(ENGINE_INPUT_MADE, count);

	make_program(op, source.inputs);
	op->project = (EngineProject){spaces[op - operators].projected, count, mostly(made),
								  like && one_in(4) ? 1 + mostly_below(2) : 0};
	for (int i = 0; i < count; i++)
	{
		uint16_t node = pick_node(op, like ? like->column_types[i] : ANY_VALUE);

		op->project.nodes[i] = mostly(node);
		input_types[made][i] = mostly(type_of_node(op, node)) % ENGINE_TYPE_COUNT;
	}
	return branch_of(op, source.inputs | (uint64_t) 1 << made);
}

/* It may share the tables of an earlier one. */
static uint16_t
make_stored_input(int depth)
{
	int earlier = (int) below(plan.ninputs);
	bool shares = earlier < plan.ninputs && inputs[earlier].nprojections > 0 && one_in(2);
	uint16_t number = add_input(ENGINE_INPUT_STORED, shares ? inputs[earlier].ncolumns : 1 + (int) below(3));
	uint16_t projections[2];
	int count = 1 + (int) below(2);

	if (shares)
		memcpy(input_types[number], input_types[earlier], MOST_ITEMS);
	for (int i = 0; i < count; i++)
		projections[i] = shares && i == 0
							 ? input_projections[earlier][0]
							 : mostly(make_projection(make_branch(depth), &inputs[number]).index);
	memcpy(input_projections[number], projections, count * sizeof(uint16_t));
	inputs[number].nprojections = count;
	return number;
}

static Branch
make_scan(uint16_t input)
{
	EngineOperator *op = add_operator(ENGINE_OPERATOR_SCAN, ENGINE_NONE);

	op->scan.input = mostly(input);
	return branch_of(op, (uint64_t) 1 << input);
}

static Branch
make_supplied_scan(void)
{
	return make_scan(add_input(ENGINE_INPUT_SUPPLIED, 1 + (int) below(3)));
}

static void
make_conditions(EngineOperator *op, uint64_t readable)
{
	make_program(op, readable);
	op->host_conditions = mostly(one_in(4));
	op->declines = mostly(one_in(16));
	make_record(op, readable);
}

static Branch
make_filter(Branch source, int depth)
{
	bool has_subquery = depth > 0 && plan.noperators < ENOUGH_OPERATORS && one_in(3);
	EngineField field = {has_subquery ? make_stored_input(depth - 1) : 0, 0};
	EngineOperator *op = add_operator(ENGINE_OPERATOR_FILTER, source.index);

	if (has_subquery)
	{
		add_scalar(op, type_of(field));
		if (!one_in(4))
			op->bindings.scalars[0] = (EngineScalar){.state = ENGINE_UNDECIDED};
		op->program.subqueries[op->program.nsubqueries++] = (EngineSubquery){mostly(0), mostly_field(field)};
	}
	make_conditions(op, source.inputs);
	return branch_of(op, source.inputs);
}

static Branch
make_search(Branch scan, bool is_ordered)
{
	EngineOperator *op = add_operator(ENGINE_OPERATOR_SEARCH, scan.index);

	make_conditions(op, scan.inputs);
	for (int i = (int) below(3); i > 0; i--)
		add_distance_filter(op, true);
	make_order(op, (int) below(3), ANY_VALUE);
	op->search = (EngineSearch){mostly_below(4), mostly(is_ordered)};
	return branch_of(op, scan.inputs);
}

static void
make_join_keys(EngineOperator *op, Branch left, Branch right, int tries)
{
	EngineJoin *join = &op->join;
	EngineField keys[2];

	join->left_keys = spaces[op - operators].join_keys[0];
	join->right_keys = spaces[op - operators].join_keys[1];
	while (tries-- > 0 && pick_field(left.inputs, &keys[0]) && pick_field(right.inputs, &keys[1]))
	{
		if (engine_is_string(type_of(keys[0])) != engine_is_string(type_of(keys[1])))
			continue;
		join->left_keys[join->nkeys] = mostly_field(keys[0]);
		join->right_keys[join->nkeys++] = mostly_field(keys[1]);
		if (join->nkeys == MOST_ITEMS || !one_in(4))
			break;
	}
}

static uint16_t
pick_bound(EngineOperator *op)
{
	return one_in(4) ? ENGINE_NONE : mostly(pick_node(op, ANY_VALUE));
}

static void
make_ranges(EngineOperator *op)
{
	EngineJoin *join = &op->join;

	join->ranges = spaces[op - operators].ranges;
	while (join->nranges < MOST_ITEMS && one_in(3))
		join->ranges[join->nranges++] =
			(EngineRange){pick_bound(op), pick_bound(op), pick_bound(op), pick_bound(op)};
}

static void
make_fuzzy(EngineOperator *op)
{
	EngineJoin *join = &op->join;

	while (!engine_join_is(join->kind, ENGINE_BY_LEFT_ROW))
		join->kind = (join->kind + 1) % ENGINE_JOIN_KIND_COUNT;
	add_distance_filter(op, false);
	join->fuzzy = (EngineFuzzy){true, below(2), below(2), below(2), below(2), mostly_below(3), 0};
	if (!engine_join_gives_pairs(join->kind) || one_in(2))
		return;
	join->fuzzy.nearest = mostly(1 + below(3));
	make_order(op, 1 + (int) below(2), NO_STRING);
}

static Branch
make_join(Branch left, int depth)
{
	bool is_indexed = one_in(2);
	Branch scan = is_indexed ? make_supplied_scan() : (Branch){0};
	Branch right = !is_indexed ? make_branch(depth) : one_in(2) ? make_filter(scan, 0) : scan;
	EngineOperator *op = add_operator(ENGINE_OPERATOR_JOIN, left.index);
	uint64_t present = 0;

	make_conditions(op, left.inputs | right.inputs);
	op->join = (EngineJoin){.right = mostly(right.index),
							.kind = below(ENGINE_JOIN_KIND_COUNT),
							.method = mostly_below(ENGINE_METHOD_COUNT),
							.indexed = mostly(is_indexed),
							.harmless = below(2),
							.right_first = below(2)};
	make_join_keys(op, left, right, one_in(6) ? 0 : 8);
	make_ranges(op);
	if (one_in(op->join.nkeys == 0 ? 2 : 6))
		make_fuzzy(op);
	op->join.kind = mostly(op->join.kind);
	present |= engine_join_is(op->join.kind, ENGINE_GIVES_LEFT) ? left.inputs : 0;
	present |= engine_join_is(op->join.kind, ENGINE_GIVES_RIGHT) ? right.inputs : 0;
	return branch_of(op, present);
}

static bool
are_supplied(uint64_t present)
{
	for (int i = 0; i < plan.ninputs; i++)
		if ((present >> i & 1) && inputs[i].kind != ENGINE_INPUT_SUPPLIED)
			return false;
	return true;
}

static Branch
make_sort(Branch source)
{
	EngineOperator *op = add_operator(ENGINE_OPERATOR_SORT, source.index);
	int nkeys = 1 + (int) below(3);

	if (mostly(are_supplied(source.inputs)) && one_in(4))
		return branch_of(op, source.inputs);
	make_program(op, source.inputs);
	make_order(op, nkeys, ANY_VALUE);
	op->sort.by_left_row = mostly(engine_is_fuzzy_join(&operators[source.index]) && one_in(2));
	op->sort.top = mostly(op->sort.by_left_row ? 0 : below(3));
	op->sort.per_group = mostly(one_in(3) ? below(3) : 0);
	op->sort.rank_keys = mostly_below(nkeys + 1);
	return branch_of(op, source.inputs);
}

static EngineType
result_of(EngineAggregateKind kind, EngineType argument)
{
	if (engine_aggregate_is(kind, ENGINE_COUNTING) || engine_aggregate_is(kind, ENGINE_RANKING))
		return kind == ENGINE_AGGREGATE_NTILE ? ENGINE_INT32 : ENGINE_INT64;
	if (kind == ENGINE_AGGREGATE_PRODUCTS || kind == ENGINE_AGGREGATE_PERCENTILE_CONT)
		return ENGINE_FLOAT64;
	if (!engine_aggregate_is(kind, ENGINE_SUMMING))
		return argument;
	if (engine_type_is(argument, ENGINE_FLOATING))
		return ENGINE_FLOAT64;
	return kind == ENGINE_AGGREGATE_SUM && argument != ENGINE_NUMERIC ? ENGINE_INT64 : ENGINE_NUMERIC;
}

static EngineAggregateKind
make_aggregate_kind(bool in_window)
{
	EngineAggregateKind kind = below(ENGINE_AGGREGATE_KIND_COUNT);
	bool is_of_window =
		engine_aggregate_is(kind, ENGINE_RANKING) || engine_aggregate_is(kind, ENGINE_NAVIGATING);
	bool is_of_group = engine_aggregate_is(kind, ENGINE_ORDERED) || kind == ENGINE_AGGREGATE_COUNT_DISTINCT;

	if (in_window ? is_of_group : is_of_window)
		return one_in(2) ? ENGINE_AGGREGATE_SUM : ENGINE_AGGREGATE_MAX;
	return kind;
}

/* Returns the type of its result. */
static EngineType
make_aggregate(EngineOperator *op, EngineAggregate *aggregate, int nkeys)
{
	EngineAggregateKind kind = make_aggregate_kind(op->kind == ENGINE_OPERATOR_WINDOW);
	bool of_reals = kind == ENGINE_AGGREGATE_PRODUCTS || kind == ENGINE_AGGREGATE_PERCENTILE_CONT;
	uint16_t node = pick_node(op, of_reals									  ? ENGINE_FLOAT64
								  : kind == ENGINE_AGGREGATE_CONCATENATION	  ? ENGINE_TEXT
								  : engine_aggregate_is(kind, ENGINE_BITWISE) ? ENGINE_INT32
								  : engine_aggregate_is(kind, ENGINE_SUMMING) ? NO_STRING
																			  : ANY_VALUE);
	bool counts_rows = kind == ENGINE_AGGREGATE_NTILE ||
					   (engine_aggregate_is(kind, ENGINE_NAVIGATING) && kind != ENGINE_AGGREGATE_LAST_VALUE);
	uint16_t parameter = of_reals || kind == ENGINE_AGGREGATE_PERCENTILE_DISC ? pick_node(op, ENGINE_FLOAT64)
						 : kind == ENGINE_AGGREGATE_CONCATENATION			  ? pick_node(op, ENGINE_TEXT)
						 : counts_rows										  ? add_scalar(op, ENGINE_INT32)
																			  : ENGINE_NONE;

	*aggregate = (EngineAggregate){make_collation(op, node),
								   mostly(node),
								   mostly(parameter),
								   mostly(0),
								   mostly_below(nkeys + 1),
								   mostly(kind),
								   mostly(engine_aggregate_is(kind, ENGINE_SUMMING) && one_in(4))};
	if (kind == ENGINE_AGGREGATE_COUNT && one_in(2))
		aggregate->node = ENGINE_NONE;
	return result_of(kind, type_of_node(op, node));
}

static Branch
make_group(Branch source)
{
	EngineOperator *op = add_operator(ENGINE_OPERATOR_GROUP, source.index);
	int count = (int) below(MOST_ITEMS);
	uint16_t made = add_input(ENGINE_INPUT_MADE, count);

	make_program(op, source.inputs);
	make_order(op, (int) below(3), ANY_VALUE);
	op->group = (EngineGroup){spaces[op - operators].aggregates,
							  op->order.keys,
							  count,
							  op->order.nkeys,
							  mostly(made),
							  below(2),
							  one_in(4),
							  mostly_below(20)};
	for (int i = 0; i < count; i++)
		input_types[made][i] =
			mostly(make_aggregate(op, &op->group.aggregates[i], op->group.nkeys)) % ENGINE_TYPE_COUNT;
	return branch_of(op, (op->order.group_keys > 0 ? source.inputs : 0) | (uint64_t) 1 << made);
}

static Branch
make_window(Branch source)
{
	EngineOperator *op = add_operator(ENGINE_OPERATOR_WINDOW, source.index);
	int count = 1 + (int) below(MOST_ITEMS - 1);
	uint16_t made = add_input(ENGINE_INPUT_MADE, count);
	EngineFrame frame = {.mode = mostly_below(ENGINE_MODE_COUNT),
						 .exclusion = mostly_below(ENGINE_EXCLUSION_COUNT)};
	EngineType type = frame.mode == ENGINE_BY_RANGE && one_in(2) ? ENGINE_NUMERIC : ENGINE_INT64;

	make_program(op, source.inputs);
	make_order(op, (int) below(3), ANY_VALUE);
	frame.start = (EngineBound){mostly(pick_node(op, type)), mostly_below(ENGINE_BOUND_KIND_COUNT)};
	frame.end = (EngineBound){mostly(add_scalar(op, type)), mostly_below(ENGINE_BOUND_KIND_COUNT)};
	frame.measure = mostly(pick_node(op, type));
	frame.is_valid = mostly(one_in(8) ? pick_node(op, ENGINE_BOOL) : ENGINE_NONE);
	op->window = (EngineWindow){spaces[op - operators].aggregates, count, mostly(made), frame, one_in(8)};
	for (int i = 0; i < count; i++)
		input_types[made][i] = mostly(make_aggregate(op, &op->window.functions[i], 0)) % ENGINE_TYPE_COUNT;
	return branch_of(op, source.inputs | (uint64_t) 1 << made);
}

static Branch
make_components(Branch source)
{
	EngineOperator *op = add_operator(ENGINE_OPERATOR_COMPONENTS, source.index);
	uint16_t made = add_input(ENGINE_INPUT_MADE, 2);

	make_program(op, source.inputs);
	input_types[made][1] = input_types[made][0];
	make_order(op, 2, input_types[made][0]);
	op->components.input = mostly(made);
	return branch_of(op, (uint64_t) 1 << made);
}

static Branch
make_limit(Branch source)
{
	EngineOperator *op = add_operator(ENGINE_OPERATOR_LIMIT, source.index);

	op->limit = (EngineLimit){mostly_below(3), mostly_below(8)};
	return branch_of(op, source.inputs);
}

static Branch
make_branch(int depth)
{
	if (depth <= 0 || plan.noperators >= ENOUGH_OPERATORS)
		return make_supplied_scan();
	switch ((EngineOperatorKind) below(ENGINE_OPERATOR_KIND_COUNT))
	{
		case ENGINE_OPERATOR_SCAN:
			return make_scan(make_stored_input(depth - 1));
		case ENGINE_OPERATOR_FILTER:
			return make_filter(make_branch(depth - 1), depth - 1);
		case ENGINE_OPERATOR_SEARCH:
			return make_search(make_supplied_scan(), false);
		case ENGINE_OPERATOR_SORT:
			return make_sort(make_branch(depth - 1));
		case ENGINE_OPERATOR_GROUP:
			return make_group(make_branch(depth - 1));
		case ENGINE_OPERATOR_PROJECT:
			return make_projection(make_branch(depth - 1), NULL);
		case ENGINE_OPERATOR_UNNEST:
			return make_unnest(make_branch(depth - 1));
		case ENGINE_OPERATOR_WINDOW:
			return make_window(make_branch(depth - 1));
		case ENGINE_OPERATOR_COMPONENTS:
			return make_components(make_branch(depth - 1));
		case ENGINE_OPERATOR_LIMIT:
			return make_limit(make_branch(depth - 1));
		case ENGINE_OPERATOR_JOIN:
		case ENGINE_OPERATOR_RESULT:
			break;
	}
	return make_join(make_branch(depth - 1), depth - 1);
}

static void
make_result(Branch source)
{
	EngineOperator *op = add_operator(ENGINE_OPERATOR_RESULT, source.index);

	make_program(op, source.inputs);
	make_record(op, source.inputs);
}

static void
begin_plan(void)
{
	plan = (EnginePlan){.inputs = inputs,
						.operators = operators,
						.timed = one_in(8),
						.compile = one_in(2) ? ENGINE_COMPILE_AUTO : ENGINE_COMPILE_OFF,
						.sharing = mostly_below(ENGINE_SHARING_COUNT),
						.room = mostly(one_in(4) ? 1024 : 0)};
}

static void
make_graph(void)
{
	begin_plan();
	make_result(make_branch(1 + (int) below(4)));
}

/* With "again", the input is that of the last plan. */
static void
make_ordered_search(bool again)
{
	begin_plan();
	plan.ninputs = again;
	make_result(make_search(again ? make_scan(0) : make_supplied_scan(), true));
}

#endif /* GPUEXT_FUZZ_PLANS_H */
