/*
 * execution.c
 *		The service's side of a device plan: the host of a device's running plan.
 *
 * When the device needs an input, an outcome, a value or a collation, its thread puts a
 * question to the backend and waits.  So no operator has to be resumable, and an
 * input is read only as far as the result needs.
 */
#include <stdlib.h>
#include <string.h>

#include "service/session/input.h"
#include "service/session/execution.h"
#include "service/session/progress.h"

struct Execution
{
	DeviceStream stream;
	uint64_t since;
	EnginePlan plan;
	void *plan_arrays;
	EngineBindings bindings; /* or the values of the last answer that had any */
	void *binding_arrays;
	EngineExecution *running;
	Peer peer;
	Input *inputs;
	uint32_t ninputs;
	uint32_t ntables; /* of all inputs */
	CachedIndex **indexes;
	uint32_t nindexes;
	uint32_t indexes_capacity;
	Progress progress;
	bool has_open_request;		 /* in slot 1 */
	bool is_committed;			 /* it has given rows, and PostgreSQL cannot take over */
	const Input *claiming_input; /* whose reading the device plan has a turn for */
	uint32_t claimed_blocks;
};

static const void *
body_of(const Execution *execution, const Request *request)
{
	return execution->peer.buffer + request->slot * SLOT_SIZE;
}

static const Request *
exchange(Execution *execution)
{
	return execution->peer.exchange(execution->peer.arg, execution->peer.reply);
}

static const Request *
put_question(Execution *execution, Question question, uint32_t records)
{
	execution->peer.reply->question = question;
	execution->peer.reply->count = records;
	return exchange(execution);
}

static const Answer *
as_answer(const Execution *execution, const Request *request)
{
	if (request && request->kind != REQUEST_ANSWER)
		fail(REPLY_BAD_REQUEST, "a question was not answered");
	return request && request->kind == REQUEST_ANSWER ? body_of(execution, request) : NULL;
}

/* Adds what the reply has gained. */
static void
count_input(InputCounters *counters, const Reply *reply, const Reply *before)
{
	counters->rows += reply->rows_scanned - before->rows_scanned;
	counters->rows_cached += reply->rows_cached - before->rows_cached;
	counters->rows_mapped += reply->rows_mapped - before->rows_mapped;
	counters->bytes_to_device += reply->bytes_to_device - before->bytes_to_device;
}

/* Waits for a turn to read the input's last table, unless the device plan has one for as many blocks. */
static bool
claim_for_table(Execution *execution, const Input *input)
{
	uint32_t missing = table_missing_blocks(&input->tables[input->ntables - 1]);

	if (min(missing, RANGE_BLOCKS) <= execution->claimed_blocks)
		return true;
	execution->claiming_input = input;
	execution->claimed_blocks = missing;
	return execution->peer.claim_reading(execution->peer.arg, missing);
}

static bool
serve_input(Execution *execution, Input *input, const Request *request)
{
	const Peer *peer = &execution->peer;
	Reply before = *peer->reply;

	if (request->kind == REQUEST_OPEN && ++execution->ntables > MAX_PLAN_TABLES)
		return fail(REPLY_DECLINED, "a plan reads too many tables");
	if (!input_serve(input, request->kind, body_of(execution, request), range_lists(peer->buffer),
					 peer->reply))
		return false;
	count_input(&input->counters, peer->reply, &before);
	return request->kind != REQUEST_OPEN || peer->reply->complete || claim_for_table(execution, input);
}

static bool
receive_input(Execution *execution, uint32_t index, bool whole)
{
	Input *input = &execution->inputs[index];
	const Peer *peer = &execution->peer;
	Question question = {.kind = QUESTION_INPUT, .subject = index, .whole = whole};
	const Request *request;

	question.is_opened = execution->has_open_request;
	execution->has_open_request = false;
	if (question.is_opened && !serve_input(execution, input, &(Request){REQUEST_OPEN, 1}))
		return false;
	input->ended = question.is_opened && peer->reply->complete;
	if (input->ended)
		return true;
	for (request = put_question(execution, question, 0); request && request->kind != REQUEST_ANSWER;
		 request = exchange(execution))
		if (!serve_input(execution, input, request))
			return false;
	if (!request)
		return false;
	input->ended = as_answer(execution, request)->ended;

	/*
	 * A plan that has returned rows cannot be declined, and an ordered input may still hold what the
	 * cache refused.  Both keep their turn for what they have yet to take.
	 */
	if (!input->ended || input != execution->claiming_input || execution->is_committed || input->is_ordered)
		return true;
	execution->claimed_blocks = 0;
	return peer->claim_reading(peer->arg, 0);
}

static bool
supply(void *arg, uint32_t index, uint32_t wanted, EngineSupply *result)
{
	Execution *execution = arg;
	Input *input = &execution->inputs[index];
	bool more = false;

	input_drop_group(input);
	input->wanted = wanted;
	for (;;)
	{
		Reply before = *execution->peer.reply;

		if (!input_gather(input, &more, execution->peer.reply))
			return false;
		count_input(&input->counters, execution->peer.reply, &before);
		if (input->ended || input_is_full(input) ||
			(wanted == ENGINE_PIECES_AT_HAND && input->group.npieces > 0))
			break;
		if (!receive_input(execution, index, wanted != ENGINE_PIECES_AT_HAND))
			return false;
	}
	*result = (EngineSupply){input->group.pieces, input->group.npieces, input->group.ncached,
							 input->ended && !more, input->is_all_cached ? &input->group.description : NULL};
	return true;
}

static bool
recheck(void *arg, uint32_t op, uint32_t records, const uint8_t **outcomes, const EngineBindings **bindings)
{
	Execution *execution = arg;
	const Answer *answer = as_answer(
		execution, put_question(execution, (Question){.kind = QUESTION_RECHECK, .subject = op}, records));

	if (!answer)
		return false;
	*outcomes = answer->outcomes;
	*bindings = answer->rebound ? &execution->bindings : NULL;
	if (!*bindings)
		return true;
	free(execution->binding_arrays);
	return decode_bindings(&execution->plan.operators[op], answer, &execution->bindings,
						   &execution->binding_arrays);
}

static bool
evaluate(void *arg, uint32_t op, uint32_t node, uint32_t records, const EngineBindings **values)
{
	Execution *execution = arg;
	Question question = {.kind = QUESTION_EVALUATE, .subject = op, .node = node};
	const Answer *answer = as_answer(execution, put_question(execution, question, records));

	if (!answer)
		return false;
	*values = &execution->bindings;
	free(execution->binding_arrays);
	return decode_values(&execution->plan.operators[op].program, (int) node, records, answer,
						 &execution->bindings, &execution->binding_arrays);
}

static bool
collate_put(void *arg, const EngineCollation *collation, uint32_t records)
{
	Question question = {.kind = QUESTION_COLLATE_PUT, .collation = *collation};

	return as_answer(arg, put_question(arg, question, records)) != NULL;
}

static bool
collate_get(void *arg, const uint32_t **numbers, uint32_t *count)
{
	const Answer *answer = as_answer(arg, put_question(arg, (Question){.kind = QUESTION_COLLATE_GET}, 0));

	if (!answer)
		return false;
	*numbers = answer->numbers;
	*count = answer->count;
	return *count <= ANSWER_NUMBERS || fail(REPLY_BAD_REQUEST, "malformed answer");
}

/* The caller frees the columns, which are NULL if nothing can be kept. */
static IndexKey
index_key(Execution *execution, uint32_t index, const EngineRecipe *recipe)
{
	const Input *input = &execution->inputs[index];
	IndexKey key = {.device = execution->stream.kind,
					.relation = input->ntables > 0 ? input->tables[0].relation : (RelationKey){0},
					.kind = recipe->kind,
					.variant = recipe->variant,
					.width = recipe->ncolumns,
					.count = input->group.ncached * recipe->ncolumns};

	if (grow((void **) &execution->indexes, &execution->indexes_capacity, execution->nindexes + 1,
			 sizeof(CachedIndex *)))
		key.columns = allocate(key.count * sizeof(SegmentColumn *));
	for (uint32_t i = 0; key.columns && i < key.count; i++)
		key.columns[i] = input->group.pins[i / key.width]->columns[recipe->columns[i % key.width]];
	return key;
}

static CachedIndex *
hold(Execution *execution, CachedIndex *cached, IndexKey *key)
{
	if (cached)
		execution->indexes[execution->nindexes++] = cached;
	free(key->columns);
	return cached;
}

static const EngineIndex *
recall(void *arg, uint32_t index, const EngineRecipe *recipe)
{
	IndexKey key = index_key(arg, index, recipe);
	const CachedIndex *cached =
		hold(arg, key.columns ? cache_recall(&key, ((Execution *) arg)->since) : NULL, &key);

	return cached ? cached->object : NULL;
}

static EnginePlace
make_room(void *arg, uint32_t index, const EngineRecipe *recipe, size_t bytes)
{
	Execution *execution = arg;
	IndexKey key = index_key(execution, index, recipe);
	EnginePlace place = key.columns ? cache_place(&key, bytes, execution->since) : ENGINE_IN_WORK;

	free(key.columns);
	return place;
}

static bool
remember(void *arg, uint32_t index, const EngineRecipe *recipe, EngineIndex *object, size_t bytes,
		 EnginePlace place)
{
	Execution *execution = arg;
	IndexKey key = index_key(execution, index, recipe);

	return hold(execution, key.columns ? cache_remember(&key, object, bytes, place, execution->since) : NULL,
				&key) != NULL;
}

static void
report(void *arg, const EngineProgress *join)
{
	progress_update(&((Execution *) arg)->progress, join);
}

static bool
start_running(Execution *execution, void *questions)
{
	const DeviceStream *stream = &execution->stream;
	EngineHost host = {execution,
					   questions,
					   SLOT_SIZE,
					   supply,
					   recheck,
					   evaluate,
					   collate_put,
					   collate_get,
					   recall,
					   make_room,
					   remember,
					   report,
					   (uint64_t *) ((char *) questions + (ROWS_MADE_OFFSET - REPLY_OFFSET))};
	const EngineOperator *operators = execution->plan.operators;

	for (const EngineOperator *op = operators; op < operators + execution->plan.noperators; op++)
		if (op->kind == ENGINE_OPERATOR_SEARCH)
			execution->inputs[operators[op->source].scan.input].search = &op->program;
	return engine_ok(stream->engine, stream->engine->execution_create(stream->handle, &execution->plan, &host,
																	  &execution->running));
}

bool
execution_open(Execution **result, const DeviceStream *stream, const PlanRequest *request, void *questions)
{
	Execution *execution = *result = allocate(sizeof(Execution));

	if (!execution || !decode_plan(request, &execution->plan, &execution->plan_arrays))
		return false;
	execution->stream = *stream;
	execution->progress.entry = (ProgressEntry){.requester = request->requester, .device = stream->kind};
	execution->since = cache_tick();
	execution->inputs = allocate(execution->plan.ninputs * sizeof(Input));
	if (!execution->inputs)
		return false;
	execution->ninputs = execution->plan.ninputs;
	for (uint32_t i = 0; i < execution->ninputs; i++)
		input_begin(&execution->inputs[i], &execution->stream, &execution->plan.inputs[i], request->utf8,
					execution->since);
	execution->has_open_request = request->start == START_OPENED;
	execution->inputs->is_ordered = engine_plan_is_ordered(&execution->plan);
	execution->inputs->order.keeps = request->keeps_input && execution->inputs->is_ordered;
	return start_running(execution, questions);
}

/* Replaces the plan by another over the input that it has kept. */
bool
execution_restart(Execution *execution, const PlanRequest *request, void *questions)
{
	void *old_arrays = execution->plan_arrays;
	bool ok;

	execution->stream.engine->execution_destroy(execution->running);
	execution->running = NULL;
	ok = decode_plan(request, &execution->plan, &execution->plan_arrays) &&
		 (engine_plan_is_ordered(&execution->plan)
			  ? input_rewind(execution->inputs, execution->plan.inputs)
			  : fail(REPLY_BAD_REQUEST, "the plan has no use for a kept input"));
	free(old_arrays);
	return ok && start_running(execution, questions);
}

bool
execution_has_search(const Execution *execution)
{
	for (uint32_t i = 0; i < execution->plan.noperators; i++)
		if (execution->plan.operators[i].kind == ENGINE_OPERATOR_SEARCH)
			return true;
	return false;
}

static void
write_report(const Execution *execution, PlanReport *report)
{
	uint64_t *rows_read = report->rows_read;

	memcpy(report->operators, execution->stream.engine->execution_counters(execution->running),
		   execution->plan.noperators * sizeof(EngineCounters));
	for (uint32_t i = 0; i < execution->ninputs; i++)
	{
		const Input *input = &execution->inputs[i];

		report->inputs[i] = input->counters;
		report->inputs[i].ntables = input->ntables;
		for (uint32_t table = 0; table < input->ntables; table++)
			*rows_read++ = input->tables[table].rows_read;
	}
}

bool
execution_pull(Execution *execution, const Peer *peer, EngineFetch fetch, void *rows)
{
	const EngineDevice *engine = execution->stream.engine;
	EngineStatus status;

	execution->peer = *peer;
	charge_set_committed(execution->is_committed);
	status = engine->execution_fetch(execution->running, rows, SLOT_SIZE, &fetch);
	charge_set_committed(false);
	if (!engine_ok(engine, status))
		return false;
	execution->is_committed = !fetch.may_decline;
	execution->has_open_request = false;
	peer->reply->is_kept = execution->inputs->order.keeps;
	peer->reply->count = fetch.records;
	peer->reply->more = fetch.more;
	peer->reply->bytes_from_device = fetch.bytes;
	write_report(execution, (PlanReport *) (peer->buffer + REPLY_OFFSET));
	return true;
}

void
execution_close(Execution *execution)
{
	if (!execution)
		return;
	progress_withdraw(&execution->progress);
	if (execution->running)
		execution->stream.engine->execution_destroy(execution->running);
	while (execution->nindexes > 0)
		cache_let_go(execution->indexes[--execution->nindexes]);
	for (uint32_t i = 0; i < execution->ninputs; i++)
		input_end(&execution->inputs[i]);
	free(execution->indexes);
	free(execution->inputs);
	free(execution->binding_arrays);
	free(execution->plan_arrays);
	free(execution);
}
