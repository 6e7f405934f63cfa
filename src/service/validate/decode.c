/*
 * decode.c
 *		Checks what a backend sent before a device sees it.
 *
 * Kernels trust types, offsets and lengths, and a fault in one would cost every
 * session its device.
 */
#include "protocol/plan_format.h"
#include "service/validate/decode.h"

#define SIGNATURE(name, traits, signature, ...) [ENGINE_OP_##name] = (signature),
static const char *const signatures[] = {ENGINE_OPS(SIGNATURE)};

bool
types_are_sound(const uint8_t *types, int count)
{
	for (int i = 0; i < count; i++)
		if (types[i] >= ENGINE_TYPE_COUNT)
			return false;
	return true;
}

static bool
is_text(const EngineProgram *program, int node)
{
	return engine_is_string(program->nodes[node].type);
}

/* Operators size their tables by a type's range, so a node of type BOOL must give no number but 0 or 1. */
static bool
gives_truth(const EngineProgram *program, const EngineNode *node)
{
	const char *signature = signatures[node->op];
	bool passes_on = node->op == ENGINE_OP_AND || node->op == ENGINE_OP_OR;

	if (!passes_on && !strchr(signature, 's'))
		return engine_op_is(node->op, ENGINE_COMPARISON) || node->op == ENGINE_OP_NOT ||
			   node->op == ENGINE_OP_IS_NULL || node->op == ENGINE_OP_LIKE || node->op == ENGINE_OP_MATCH ||
			   node->op == ENGINE_OP_IN_SET || node->op == ENGINE_OP_FILTER;
	for (int i = 0; signature[i]; i++)
		if (node->args[i] != ENGINE_NONE && (passes_on || signature[i] != 'n') &&
			program->nodes[node->args[i]].type != ENGINE_BOOL)
			return false;
	return true;
}

static bool
node_is_sound(const EngineProgram *program, int index, uint32_t nscalars)
{
	const EngineNode *node = &program->nodes[index];
	const char *signature;
	bool may_be_text = false;

	if (node->op >= ENGINE_OP_COUNT || node->type >= ENGINE_TYPE_COUNT)
		return false;
	if (node->op == ENGINE_OP_COLUMN)
		return node->args[0] < program->ncolumns;
	if (node->op == ENGINE_OP_SCALAR)
		return node->args[0] < nscalars;

	signature = signatures[node->op];
	for (int i = 0; i < ENGINE_MAX_ARGS; i++)
	{
		int kind = *signature ? *signature++ : 0;
		int arg = node->args[i];
		bool text = kind == 't' || kind == 'y' || kind == 'b';

		if (arg == ENGINE_NONE && (kind == 0 || kind == 'N' || kind == 'S'))
			continue;
		if (kind == 0 || arg >= index || !is_value(program, arg) ||
			(kind == 'b' && program->nodes[arg].op != ENGINE_OP_SCALAR))
			return false;
		if (kind == 's' || kind == 'S')
		{
			text = engine_is_string(node->type);
			may_be_text = true;
		}
		else if (kind == '=')
			text = is_text(program, node->args[0]);
		if (is_text(program, arg) != text || (kind == 't' && program->nodes[arg].type != ENGINE_TEXT) ||
			(kind == 'y' && program->nodes[arg].type != ENGINE_BYTES) ||
			(text && (kind == 's' || kind == 'S') && program->nodes[arg].type != node->type))
			return false;
	}

	if ((node->op == ENGINE_OP_RANK && node->type != ENGINE_INT32) ||
		(engine_op_is(node->op, ENGINE_BY_TRIGRAMS) && node->type != ENGINE_FLOAT32))
		return false;

	/* The three costs come together or not at all. */
	for (int i = ENGINE_ARG_DELETE; engine_op_is(node->op, ENGINE_MEASURE) && i <= ENGINE_ARG_SUBSTITUTE; i++)
		if ((node->args[i] == ENGINE_NONE) != (node->args[ENGINE_ARG_INSERT] == ENGINE_NONE))
			return false;
	return node->type == ENGINE_BOOL ? gives_truth(program, node)
									 : may_be_text || !engine_is_string(node->type);
}

static bool
is_within_text(const EngineBindings *bindings, const EngineScalar *scalar)
{
	return (uint64_t) scalar->bits <= bindings->text_size &&
		   scalar->size <= bindings->text_size - scalar->bits && scalar->bits % 8 == 0;
}

/* Operators size their tables by a type's range. */
static bool
is_in_range(int64_t word, EngineType type)
{
	switch (type)
	{
		case ENGINE_BOOL:
			return word == 0 || word == 1;
		case ENGINE_INT16:
			return word == (int16_t) word;
		case ENGINE_INT32:
			return word == (int32_t) word;
		case ENGINE_NUMERIC:
			return (word & ((1 << ENGINE_SCALE_BITS) - 1)) <= ENGINE_MAX_SCALE;
		case ENGINE_INT64:
		case ENGINE_FLOAT32:
		case ENGINE_FLOAT64:
		case ENGINE_TEXT:
		case ENGINE_BYTES:
			break;
	}
	return true;
}

static bool
is_wide_size(uint64_t size)
{
	return size >= ENGINE_WIDE_ORDER_AT && size <= ENGINE_MAX_WIDE_BYTES;
}

static bool
is_continuation(uint8_t byte)
{
	return (byte & 0xC0) == 0x80;
}

/* Kernels make room for the bytes that start a character, and then step by the size that each announces. */
static bool
has_whole_characters(const uint8_t *text, uint32_t size)
{
	for (uint32_t i = 0; i < size;)
	{
		uint64_t high_bits = engine_load_word(text + i, size - i) & UINT64_C(0x8080808080808080);
		uint32_t end;

		i += high_bits ? __builtin_ctzll(high_bits) / 8 : 8;
		if (!high_bits)
			continue;
		end = i + 2 + (text[i] >= 0xE0) + (text[i] >= 0xF0);
		if (is_continuation(text[i]) || text[i] >= 0xF8 || end > size)
			return false;
		while (++i < end)
			if (!is_continuation(text[i]))
				return false;
	}
	return true;
}

static bool
scalar_is_sound(const EngineBindings *bindings, const EngineScalar *scalar, EngineType type, bool utf8)
{
	if (type == ENGINE_NUMERIC && scalar->size > 0)
		return scalar->state != ENGINE_NULL && is_wide_size(scalar->size) && is_within_text(bindings, scalar);
	if (scalar->state != ENGINE_PRESENT)
		return scalar->size == 0;
	if (!engine_is_string(type))
		return scalar->size == 0 && is_in_range(scalar->bits, type);
	return is_within_text(bindings, scalar) &&
		   (type != ENGINE_TEXT || !utf8 ||
			has_whole_characters(bindings->text + scalar->bits, scalar->size));
}

static bool
check_bindings(const EngineProgram *program, const EngineBindings *bindings)
{
	const EngineScalar *scalars = bindings->scalars;
	bool sound = true;

	for (const EngineScalar *scalar = scalars; sound && scalar < scalars + bindings->nscalars; scalar++)
		sound = scalar->state <= ENGINE_UNDECIDED && (scalar->size == 0 || is_within_text(bindings, scalar));
	for (const EngineNode *node = program->nodes; sound && node < program->nodes + program->nnodes; node++)
	{
		const EngineScalar *scalar = node->op == ENGINE_OP_SCALAR ? &scalars[node->args[0]] : NULL;

		sound = !scalar || scalar_is_sound(bindings, scalar, node->type, program->utf8);
		if (sound && scalar && node->type == ENGINE_NUMERIC && scalar->size > 0 &&
			scalar->state == ENGINE_PRESENT)
			sound = is_in_range(engine_wide_word(bindings->text + scalar->bits), ENGINE_NUMERIC);
	}
	return sound || fail(REPLY_BAD_REQUEST, "malformed bindings");
}

bool
check_program(const EngineProgram *program, const EngineBindings *bindings)
{
	bool sound = program->nnodes <= ENGINE_MAX_NODES && program->ncolumns <= ENGINE_MAX_FIELDS;

	for (int i = 0; sound && i < program->nnodes; i++)
		sound = node_is_sound(program, i, bindings->nscalars);
	return sound ? check_bindings(program, bindings) : fail(REPLY_BAD_REQUEST, "malformed program");
}

/* The caller frees the memory, which the backend cannot change. */
static bool
copy_bindings(const Answer *answer, EngineBindings *bindings, void **memory)
{
	char *arrays = (char *) answer->arrays;
	Transfer in_slot = {.next = arrays, .end = arrays + sizeof(answer->arrays)};
	size_t size;

	*bindings = answer->bindings;
	transfer_bindings(&in_slot, bindings);
	size = in_slot.next - arrays;
	*memory = NULL;
	if (in_slot.has_overrun)
		return fail(REPLY_BAD_REQUEST, "malformed bindings");
	*memory = allocate(size);
	if (*memory)
		transfer_bindings(&(Transfer){.next = *memory, .end = (char *) *memory + size, .is_sending = true},
						  bindings);
	return *memory != NULL;
}

bool
decode_bindings(const EngineOperator *op, const Answer *answer, EngineBindings *bindings, void **memory)
{
	return copy_bindings(answer, bindings, memory) &&
		   (bindings->nscalars == op->bindings.nscalars ? check_bindings(&op->program, bindings)
														: fail(REPLY_BAD_REQUEST, "malformed bindings"));
}

/* Takes the answer to a question for so many values of a node. */
bool
decode_values(const EngineProgram *program, int node, uint32_t asked, const Answer *answer,
			  EngineBindings *values, void **memory)
{
	bool sound;

	if (!copy_bindings(answer, values, memory))
		return false;
	sound = values->nscalars > 0 && values->nscalars <= asked;
	for (const EngineScalar *value = values->scalars; sound && value < values->scalars + values->nscalars;
		 value++)
		sound = value->state <= ENGINE_UNDECIDED && value->size <= ENGINE_MAX_STRING_BYTES &&
				scalar_is_sound(values, value, program->nodes[node].type, program->utf8);
	return sound || fail(REPLY_BAD_REQUEST, "malformed values");
}

static bool
within_slot(uint32_t offset, uint64_t size)
{
	return offset % 8 == 0 && offset + size <= SLOT_SIZE;
}

/* The bytes of wide numerics follow one another. */
static bool
wide_numerics_are_sound(const EngineColumnData *data)
{
	const uint64_t *words = data->values;
	uint64_t end = 0;

	for (uint32_t row = 0; data->states && row < data->rows; row++)
	{
		if (data->states[row] != ENGINE_UNDECIDED || words[row] == 0)
			continue;
		if ((uint32_t) words[row] != end || !is_wide_size(words[row] >> 32))
			return false;
		end += words[row] >> 32;
	}
	return end == data->text_size;
}

/* Only these two types have bit patterns that are no value. */
static bool
values_are_in_range(const EngineColumnData *data)
{
	bool sound = true;

	for (uint32_t row = 0; data->type == ENGINE_BOOL && row < data->rows; row++)
		sound &= is_in_range(((const uint8_t *) data->values)[row], ENGINE_BOOL);
	for (uint32_t row = 0; data->type == ENGINE_NUMERIC && row < data->rows; row++)
		sound &= is_in_range(((const int64_t *) data->values)[row], ENGINE_NUMERIC) ||
				 (data->states && data->states[row] != ENGINE_PRESENT);
	return sound;
}

/* Only present rows hold characters.  Each run of them is checked at once. */
static bool
strings_are_sound(const EngineColumnData *data)
{
	const uint32_t *ends = data->values;
	bool is_utf8 = data->type == ENGINE_TEXT && data->utf8;
	uint32_t begin = 0;
	uint32_t run = 0;

	for (uint32_t row = 0; row < data->rows; begin = ends[row++])
	{
		if (ends[row] < begin || ends[row] > data->text_size || ends[row] - begin > ENGINE_MAX_STRING_BYTES)
			return false;
		if (!is_utf8 || ends[row] == begin)
			continue;
		if (data->states && data->states[row] != ENGINE_PRESENT)
		{
			if (!has_whole_characters(data->text + run, begin - run))
				return false;
			run = ends[row];
		}
		else if (is_continuation(data->text[begin]))
			return false;
	}
	return begin == data->text_size && (!is_utf8 || has_whole_characters(data->text + run, begin - run));
}

static bool
decode_column(const uint8_t *slot, BatchColumn column, EngineColumnData *data)
{
	if (!within_slot(column.values, (uint64_t) data->rows * engine_type_width(data->type)) ||
		!within_slot(column.states, data->rows) || !within_slot(column.text, column.text_size))
		return false;
	data->values = slot + column.values;
	data->states = column.states ? slot + column.states : NULL;
	for (uint32_t row = 0; data->states && row < data->rows; row++)
		if (data->states[row] > ENGINE_UNDECIDED)
			return false;
	if (!engine_is_string(data->type) && data->type != ENGINE_NUMERIC)
		return values_are_in_range(data);

	data->text = slot + column.text;
	data->text_size = column.text_size;
	if (data->type == ENGINE_NUMERIC)
		return values_are_in_range(data) && wide_numerics_are_sound(data);
	return strings_are_sound(data);
}

bool
decode_batch(const RowType *row_type, const void *slot, BatchData *data)
{
	const Batch *batch = slot;
	uint32_t rows = batch->rows;
	bool sound;

	data->end_block = batch->end_block;
	data->growth = batch->blocks_done > 0 ? 1 + (double) batch->blocks_to_do / batch->blocks_done : 0;
	data->row_ids = (EngineColumnData){.type = ENGINE_INT64, .rows = rows};
	sound = decode_column(slot, batch->row_ids, &data->row_ids);
	for (int i = 0; sound && i < row_type->ncolumns; i++)
	{
		data->columns[i] =
			(EngineColumnData){.type = row_type->types[i], .utf8 = row_type->utf8, .rows = rows};
		sound = decode_column(slot, batch->columns[i], &data->columns[i]);
	}
	return sound || fail(REPLY_BAD_REQUEST, "malformed batch");
}
