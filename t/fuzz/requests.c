/*
 * requests.c
 *		libFuzzer's entry: a backend that sends the service whatever the input says.
 *
 * What the decoder accepts is run on the cpu device, which shows whether it has checked enough.  So
 * most sessions keep to the protocol, and the others break it anywhere.
 */
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plans.h"
#include "protocol/plan_format.h"
#include "service/cache/cache.h"
#include "service/cache/cache_room.h"
#include "service/cache/cache_store.h"
#include "service/session/load.h"
#include "service/session/execution.h"

#define MOST_SESSIONS 4
#define MOST_REQUESTS 200
#define MOST_PULLS 8
#define MOST_POLLS 5000
#define MOST_ROWS 12
#define MOST_RANGES 2
#define DATABASE 1

/* Every range has rows only in its first blocks. */
#define USED_BLOCKS 3

/* What the backend knows of the table that it has opened last for an input. */
typedef struct OpenTable
{
	uint32_t nblocks;
	uint32_t nranges;
	RangeState states[MOST_RANGES];
	uint32_t end_block; /* of the last step */
	bool is_open;
	bool has_loaded; /* rows that are not yet committed */
} OpenTable;

static DeviceStream stream;
static char *buffer;
static void *records;
static int polls;
static int requests;

static OpenTable tables[MOST_INPUTS];
static Question question; /* that is being answered */
static uint32_t records_asked;
static uint32_t strings_put;
static RequestKind last_kind;
static int steps_left;

static uint64_t plans_sent;
static uint64_t plans_accepted;
static uint64_t plans_with_rows;

static void
make_open(OpenRequest *request, const EngineInput *shape, OpenTable *table)
{
	uint32_t nranges = below(MOST_RANGES + 1);

	*table = (OpenTable){.is_open = true,
						 .nblocks = nranges > 1 ? RANGE_BLOCKS + USED_BLOCKS : USED_BLOCKS,
						 .nranges = nranges};
	request->relation = (RelationKey){DATABASE, 1, 1, 1};
	request->nranges = mostly(table->nranges);
	request->nblocks = mostly(table->nblocks);
	request->policy = mostly_below(LOAD_POLICY_COUNT);
	request->strict = mostly(one_in(4));
	request->position = mostly_below(3);
	request->ncolumns = mostly(shape->ncolumns);
	request->utf8 = mostly(is_utf8);
	for (int i = 0; i < MOST_RANGES; i++)
		range_lists(buffer)->seen[i] = (RangeVisibility){mostly_below(2), {{mostly_below(1 << USED_BLOCKS)}}};
	for (int i = 0; i < shape->ncolumns; i++)
	{
		request->types[i] = mostly(shape->column_types[i]);
		request->columns[i] = (ColumnKey){0};
		memset(request->columns[i].text, 'a' + i, mostly(1) % (sizeof(ColumnKey) + 1));
	}
}

/* Each array has a part of the slot.  Part 0 is the header's. */
static BatchColumn
place_column(int number)
{
	const uint32_t part = 16384;

	return (BatchColumn){(3 * number + 1) * part, (3 * number + 2) * part, (3 * number + 3) * part, 0};
}

static BatchColumn
make_column(uint8_t *slot, int number, EngineType type, uint32_t rows)
{
	BatchColumn column = place_column(number);
	bool has_states = one_in(3);

	for (uint32_t row = 0; row < rows; row++)
	{
		uint64_t value = engine_is_string(type)
							 ? column.text_size += make_string(slot + column.text + column.text_size)
							 : make_word(type);

		slot[column.states + row] = mostly(one_in(4) ? ENGINE_NULL : one_in(8) ? ENGINE_UNDECIDED : 0);
		if (type == ENGINE_NUMERIC && has_states && slot[column.states + row] == ENGINE_UNDECIDED)
		{
			uint64_t size = one_in(4) ? 0 : make_wide(slot + column.text + column.text_size);

			value = mostly(size > 0 ? size << 32 | column.text_size : 0);
			column.text_size += size;
		}
		memcpy(slot + column.values + row * engine_type_width(type), &value, engine_type_width(type));
	}
	return (BatchColumn){mostly(has_states ? column.states : 0), mostly(column.values), mostly(column.text),
						 mostly(column.text_size)};
}

static void
make_batch(Batch *batch, const EngineInput *shape, uint64_t first_block, uint32_t end_block)
{
	uint32_t rows = below(MOST_ROWS + 1);
	uint64_t *row_ids = (uint64_t *) ((char *) batch + place_column(0).values);

	*batch = (Batch){.end_block = mostly(end_block),
					 .blocks_done = mostly(below(USED_BLOCKS)),
					 .blocks_to_do = mostly(below(USED_BLOCKS)),
					 .rows = mostly(rows),
					 .row_ids.values = mostly(place_column(0).values)};
	for (uint32_t row = 0; row < rows; row++)
		row_ids[row] = mostly((first_block + row * USED_BLOCKS / rows) << ENGINE_LINE_BITS | (row + 1));
	for (int i = 0; i < shape->ncolumns; i++)
		batch->columns[i] = make_column((uint8_t *) batch, 1 + i, shape->column_types[i], rows);
}

/* The new values have the types of the old ones. */
static void
make_new_bindings(Answer *answer, const EngineOperator *op)
{
	static EngineScalar scalars[MOST_NODES];
	static uint8_t text[MOST_TEXT];

	answer->bindings = (EngineBindings){memset(scalars, 0, sizeof(scalars)), text, op->bindings.nscalars, 0};
	for (const EngineNode *node = op->program.nodes; node < op->program.nodes + op->program.nnodes; node++)
		if (node->op == ENGINE_OP_SCALAR)
			scalars[node->args[0] % MOST_NODES] = make_scalar(&answer->bindings, node->type);
	transfer_bindings(&(Transfer){answer->arrays, answer->arrays + sizeof(answer->arrays), true, false},
					  &answer->bindings);
	answer->bindings.nscalars = mostly(answer->bindings.nscalars);
	answer->bindings.text_size = mostly(answer->bindings.text_size);
}

static void
make_values(Answer *answer, const EngineOperator *op)
{
	static EngineScalar values[MOST_ROWS];
	static _Alignas(8) uint8_t text[MOST_TEXT];

	answer->bindings = (EngineBindings){values, text, min(records_asked, 1 + below(MOST_ROWS)), 0};
	for (uint32_t i = 0; i < answer->bindings.nscalars; i++)
		values[i] = make_scalar(&answer->bindings, op->program.nodes[question.node % MOST_NODES].type);
	transfer_bindings(&(Transfer){answer->arrays, answer->arrays + sizeof(answer->arrays), true, false},
					  &answer->bindings);
	answer->bindings.nscalars = mostly(answer->bindings.nscalars);
}

static void
make_answer(Answer *answer)
{
	uint32_t wanted = question.collation.top;

	answer->ended = !one_in(3);
	answer->rebound = question.kind == QUESTION_RECHECK && one_in(4);
	if (answer->rebound)
		make_new_bindings(answer, &operators[question.subject % MOST_OPERATORS]);
	if (question.kind == QUESTION_EVALUATE)
		make_values(answer, &operators[question.subject % MOST_OPERATORS]);
	for (uint32_t i = 0; question.kind == QUESTION_RECHECK && i < records_asked; i++)
		answer->outcomes[i] = !one_in(3);
	if (question.kind != QUESTION_COLLATE_GET)
		return;
	strings_put = min(strings_put, wanted > 0 ? wanted : ANSWER_NUMBERS);
	for (uint32_t i = 0; i < strings_put; i++)
		answer->numbers[i] = mostly(i);
	answer->count = mostly(strings_put);
	strings_put = 0;
}

/* MOST_RANGES if there is none. */
static uint32_t
find_range(const OpenTable *table, RangeState state)
{
	for (uint32_t i = 0; i < table->nranges; i++)
		if (table->states[i] == state)
			return i;
	return MOST_RANGES;
}

/* What a backend would send next of an input, or ANSWER. */
static RequestKind
next_kind(const OpenTable *table)
{
	if (!table->is_open && (engine_plan_is_ordered(&plan) || one_in(2)))
		return REQUEST_OPEN;
	if (find_range(table, RANGE_STALE) < MOST_RANGES)
		return one_in(3) ? REQUEST_VERIFY : REQUEST_RESOLVE;
	if (find_range(table, RANGE_ABSENT) < MOST_RANGES)
		return table->has_loaded ? REQUEST_COMMIT : one_in(8) ? REQUEST_REPIN : REQUEST_LOAD;
	return steps_left-- > 0 ? REQUEST_STEP : REQUEST_ANSWER;
}

static RequestKind
make_request(void *body, RequestKind kind, const EngineInput *shape, OpenTable *table)
{
	uint32_t absent = find_range(table, RANGE_ABSENT);
	VerifyRequest *verify = body;

	kind = last_kind = is_unruly && one_in(16) ? below(REQUEST_CLOSE) : kind;
	if (kind == REQUEST_OPEN)
		make_open(body, shape, table);
	else if (kind == REQUEST_LOAD)
		make_batch(body, shape, (uint64_t) absent * RANGE_BLOCKS, 0);
	else if (kind == REQUEST_STEP)
	{
		uint32_t first_block = table->end_block;

		table->end_block = one_in(2) ? table->nblocks : min(first_block + 2, table->nblocks);
		make_batch(body, shape, first_block, table->end_block);
	}
	else if (kind == REQUEST_COMMIT)
	{
		*(CommitRequest *) body = (CommitRequest){
			.range = mostly(absent), .loaded = {{mostly((1 << USED_BLOCKS) - 1)}}, .page_lsns = {below(2)}};
		table->states[absent % MOST_RANGES] = RANGE_READY;
	}
	else if (kind == REQUEST_VERIFY)
	{
		verify->count = mostly(1);
		verify->blocks[0] = mostly_below(USED_BLOCKS);
		verify->page_lsns[0] = below(2);
	}
	else if (kind == REQUEST_ANSWER)
		make_answer(body);
	else
		for (int i = 0; i < MOST_RANGES; i++)
			range_lists(buffer)->written[i] = (BlockSet){{mostly_below(1 << USED_BLOCKS)}};
	table->has_loaded = kind == REQUEST_LOAD;
	return kind;
}

static void
take_reply(OpenTable *table, const Reply *reply)
{
	const RangeAnswer *answers = range_lists(buffer)->answers;

	if (last_kind != REQUEST_OPEN && last_kind != REQUEST_RESOLVE && last_kind != REQUEST_REPIN)
		return;
	for (uint32_t i = 0; i < table->nranges; i++)
		table->states[i] = reply->complete ? RANGE_READY : answers[i].state;
	table->end_block = reply->complete ? table->nblocks : table->end_block;
}

static void
run_load(void)
{
	Load *load = NULL;
	Reply reply = {0};
	bool ok;

	begin_plan();
	add_input(ENGINE_INPUT_SUPPLIED, 1 + (int) below(3));
	question = (Question){0};
	steps_left = 1;
	make_open((OpenRequest *) buffer, inputs, tables);
	last_kind = REQUEST_OPEN;
	ok = load_open(&load, &stream, (OpenRequest *) buffer, range_lists(buffer), &reply);
	while (ok && ++requests < MOST_REQUESTS)
	{
		take_reply(tables, &reply);
		reply = (Reply){0};
		ok = load_continue(load, make_request(buffer, next_kind(tables), inputs, tables), buffer,
						   range_lists(buffer), &reply);
	}
	load_close(load);
}

static void
take_question(const Reply *reply)
{
	EngineCollation collation = question.collation;

	question = reply->question;
	if (question.kind == QUESTION_COLLATE_GET)
		question.collation = collation;
	records_asked = reply->count;
	strings_put += question.kind == QUESTION_COLLATE_PUT ? reply->count : 0;
	steps_left = 1 + (int) below(2);
	if (!question.is_opened)
		return;
	tables[question.subject % MOST_INPUTS] = tables[0];
	last_kind = REQUEST_OPEN;
}

static const Request *
exchange(void *arg __attribute__((unused)), Reply *reply)
{
	static Request request;
	uint32_t input;

	if (reply->question.kind != QUESTION_NONE)
		take_question(reply);
	input = question.kind == QUESTION_INPUT ? question.subject % MOST_INPUTS : 0;
	take_reply(&tables[input], reply);
	*reply = (Reply){0};
	if (++requests >= MOST_REQUESTS)
	{
		fail(REPLY_CANCELLED, "the session has ended");
		return NULL;
	}
	request.kind =
		make_request(buffer, question.kind == QUESTION_INPUT ? next_kind(&tables[input]) : REQUEST_ANSWER,
					 &inputs[input], &tables[input]);
	return &request;
}

/* The fuzzer is the only session, so it never waits for a turn. */
static bool
claim_reading(void *arg __attribute__((unused)), uint32_t missing_blocks __attribute__((unused)))
{
	return true;
}

/* An unruly backend also changes some bytes of the message, which may be counts of its arrays. */
static PlanRequest *
send_plan(PlanStart start)
{
	PlanRequest *request = memset(buffer, 0, offsetof(PlanRequest, arrays));
	Transfer transfer = {request->arrays, request->arrays + sizeof(request->arrays), true, false};

	request->utf8 = mostly(is_utf8);
	request->start = start;
	request->keeps_input = !one_in(4);
	request->plan = plan;
	transfer_plan(&transfer, &request->plan);
	request->size = transfer.next - request->arrays;
	while (is_unruly && one_in(3))
		request->arrays[below(request->size)] = (char) (one_in(2) ? below(4) : next_byte());
	request->size = mostly(request->size);
	request->plan.ninputs = mostly(plan.ninputs);
	request->plan.noperators = mostly(plan.noperators);
	plans_sent++;
	return request;
}

static bool
pull_rows(Execution *execution)
{
	Reply reply = {0};
	Peer peer = {.exchange = exchange, .claim_reading = claim_reading, .buffer = buffer, .reply = &reply};
	EngineFetch fetch = {.may_decline = engine_plan_is_ordered(&plan)};

	plans_accepted++;
	for (int i = 0; i == 0 || (reply.more && i < MOST_PULLS); i++)
	{
		fetch.first = mostly(fetch.first + reply.count);
		fetch.most = mostly(1 + below(4 * MOST_ROWS));
		reply = (Reply){0};
		if (!execution_pull(execution, &peer, fetch, records))
			return false;
		plans_with_rows += i == 0 && reply.count > 0;
	}
	return true;
}

static void
run_plan(bool is_ordered)
{
	char *second_slot = buffer + SLOT_SIZE;
	Execution *execution = NULL;
	bool carries_open;
	bool ok;

	if (is_ordered)
		make_ordered_search(false);
	else
		make_graph();
	carries_open = mostly(plan.ninputs == 1) && one_in(2);
	if (carries_open)
	{
		ASAN_UNPOISON_MEMORY_REGION(second_slot, SLOT_SIZE);
		make_open((OpenRequest *) second_slot, inputs, tables);
	}
	ok = execution_open(&execution, &stream, send_plan(carries_open ? START_OPENED : START_EMPTY),
						buffer + REPLY_OFFSET) &&
		 pull_rows(execution);
	while (ok && mostly(is_ordered) && one_in(2))
	{
		make_ordered_search(true);
		ok = execution_restart(execution, send_plan(START_KEPT), buffer + REPLY_OFFSET) &&
			 pull_rows(execution);
	}
	execution_close(execution);
	if (carries_open)
		ASAN_POISON_MEMORY_REGION(second_slot, SLOT_SIZE);
}

static void
print_counts(void)
{
	fprintf(stderr, "%llu plans were sent, %llu reached the device, and %llu gave rows\n",
			(unsigned long long) plans_sent, (unsigned long long) plans_accepted,
			(unsigned long long) plans_with_rows);
}

static bool
interrupted(void *arg)
{
	return ++*(int *) arg > MOST_POLLS;
}

/* Requests are in the first slot, and the second is poisoned to show a read past it. */
static void
start(void)
{
	devices_start(&(Options){0});
	buffer = allocate(CHANNEL_BUFFER_SIZE);
	records = allocate(SLOT_SIZE);
	stream = (DeviceStream){.kind = DEVICE_CPU, .engine = &engine_cpu};
	if (!cache_start() || engine_cpu.stream_create(buffer, RANGE_LISTS_OFFSET, interrupted, &polls,
												   &stream.handle) != ENGINE_OK)
		abort();
	limits_set(&(ServiceSettings){.host_memory = 16 << 20, .work_memory = 256 << 20, .cpu_threads = 1});
	limits_adopt();
	atexit(print_counts);
	ASAN_POISON_MEMORY_REGION(buffer + SLOT_SIZE, SLOT_SIZE);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!buffer)
		start();
	choices = data;
	choices_end = data + size;
	noise = 0;
	is_utf8 = one_in(2);
	for (int session = (int) below(MOST_SESSIONS); session >= 0; session--)
	{
		uint32_t kind = below(8);

		is_unruly = one_in(4);
		polls = requests = 0;
		strings_put = 0;
		last_kind = REQUEST_PLAN;
		memset(tables, 0, sizeof(tables));
		if (kind == 0)
			run_load();
		else
			run_plan(kind == 1);
	}
	cache_evict(DATABASE, 1);
	return 0;
}
