/*
 * pipeline.c
 *		The service's side of a pipeline: the host of a device's running plan.
 *
 * When the device needs an input, a verdict or a collation, its thread puts a
 * question to the backend and waits.  So no operator has to be resumable, and an
 * input is read only as far as the result needs.
 */
#include <stdlib.h>
#include <string.h>

#include "service/session/input.h"
#include "service/session/pipeline.h"
#include "service/session/progress.h"

struct Pipeline
{
	DeviceStream stream;
	uint64_t since;
	EnginePlan plan;
	void *plan_arrays;
	EngineBindings bindings; /* of the last answer that had any */
	void *binding_arrays;
	EnginePipeline *running;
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
	const Input *claiming_input; /* whose reading the pipeline has a turn for */
	uint32_t claimed_blocks;
};

static const void *
body_of(const Pipeline *pipeline, const Request *request)
{
	return pipeline->peer.buffer + request->slot * SLOT_SIZE;
}

static const Request *
exchange(Pipeline *pipeline)
{
	return pipeline->peer.exchange(pipeline->peer.arg, pipeline->peer.reply);
}

static const Request *
put_question(Pipeline *pipeline, Question question, uint32_t records)
{
	pipeline->peer.reply->question = question;
	pipeline->peer.reply->count = records;
	return exchange(pipeline);
}

static const Answer *
as_answer(const Pipeline *pipeline, const Request *request)
{
	if (request && request->kind != REQUEST_ANSWER)
		fail(REPLY_BAD_REQUEST, "a question was not answered");
	return request && request->kind == REQUEST_ANSWER ? body_of(pipeline, request) : NULL;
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

/* Waits for a turn to read the input's last table, unless the pipeline has one for as many blocks. */
static bool
claim_for_table(Pipeline *pipeline, const Input *input)
{
	uint32_t missing = table_missing_blocks(&input->tables[input->ntables - 1]);

	if (min(missing, RANGE_BLOCKS) <= pipeline->claimed_blocks)
		return true;
	pipeline->claiming_input = input;
	pipeline->claimed_blocks = missing;
	return pipeline->peer.claim_reading(pipeline->peer.arg, missing);
}

static bool
serve_input(Pipeline *pipeline, Input *input, const Request *request)
{
	const Peer *peer = &pipeline->peer;
	Reply before = *peer->reply;

	if (request->kind == REQUEST_OPEN && ++pipeline->ntables > MAX_PLAN_TABLES)
		return fail(REPLY_DECLINED, "a plan reads too many tables");
	if (!input_serve(input, request->kind, body_of(pipeline, request), peer->buffer + REPLY_OFFSET,
					 peer->reply))
		return false;
	count_input(&input->counters, peer->reply, &before);
	return request->kind != REQUEST_OPEN || peer->reply->complete || claim_for_table(pipeline, input);
}

static bool
receive_input(Pipeline *pipeline, uint32_t index, bool whole)
{
	Input *input = &pipeline->inputs[index];
	const Peer *peer = &pipeline->peer;
	Question question = {.kind = QUESTION_INPUT, .subject = index, .whole = whole};
	const Request *request;

	question.is_opened = pipeline->has_open_request;
	pipeline->has_open_request = false;
	if (question.is_opened && !serve_input(pipeline, input, &(Request){REQUEST_OPEN, 1}))
		return false;
	input->ended = question.is_opened && peer->reply->complete;
	if (input->ended)
		return true;
	for (request = put_question(pipeline, question, 0); request && request->kind != REQUEST_ANSWER;
		 request = exchange(pipeline))
		if (!serve_input(pipeline, input, request))
			return false;
	if (!request)
		return false;
	input->ended = as_answer(pipeline, request)->ended;

	/*
	 * A plan that has returned rows cannot be declined, and an ordered input may still hold what the
	 * cache refused.  Both keep their turn for what they have yet to take.
	 */
	if (!input->ended || input != pipeline->claiming_input || pipeline->is_committed || input->is_ordered)
		return true;
	pipeline->claimed_blocks = 0;
	return peer->claim_reading(peer->arg, 0);
}

static bool
supply(void *arg, uint32_t index, bool whole, EngineSupply *result)
{
	Pipeline *pipeline = arg;
	Input *input = &pipeline->inputs[index];
	bool more = false;

	input_drop_group(input);
	for (;;)
	{
		Reply before = *pipeline->peer.reply;

		if (!input_gather(input, whole, &more, pipeline->peer.reply))
			return false;
		count_input(&input->counters, pipeline->peer.reply, &before);
		if (input->ended || (!whole && input->npieces > 0))
			break;
		if (!receive_input(pipeline, index, whole))
			return false;
	}
	*result = (EngineSupply){input->pieces, input->npieces, input->ncached, input->ended && !more};
	return true;
}

static bool
judge(void *arg, uint32_t op, uint32_t records, const uint8_t **verdicts, const EngineBindings **bindings)
{
	Pipeline *pipeline = arg;
	const Answer *answer = as_answer(
		pipeline, put_question(pipeline, (Question){.kind = QUESTION_RECHECK, .subject = op}, records));

	if (!answer)
		return false;
	*verdicts = answer->verdicts;
	*bindings = answer->rebound ? &pipeline->bindings : NULL;
	if (!*bindings)
		return true;
	free(pipeline->binding_arrays);
	return decode_bindings(&pipeline->plan.operators[op], answer, &pipeline->bindings,
						   &pipeline->binding_arrays);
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
index_key(Pipeline *pipeline, uint32_t index, const EngineRecipe *recipe)
{
	const Input *input = &pipeline->inputs[index];
	IndexKey key = {.device = pipeline->stream.kind,
					.relation = input->ntables > 0 ? input->tables[0].relation : (RelationKey){0},
					.kind = recipe->kind,
					.variant = recipe->variant,
					.width = recipe->ncolumns,
					.count = input->ncached * recipe->ncolumns};

	if (grow((void **) &pipeline->indexes, &pipeline->indexes_capacity, pipeline->nindexes + 1,
			 sizeof(CachedIndex *)))
		key.columns = allocate(key.count * sizeof(SegmentColumn *));
	for (uint32_t i = 0; key.columns && i < key.count; i++)
		key.columns[i] = input->pins[i / key.width]->columns[recipe->columns[i % key.width]];
	return key;
}

static CachedIndex *
hold(Pipeline *pipeline, CachedIndex *cached, IndexKey *key)
{
	if (cached)
		pipeline->indexes[pipeline->nindexes++] = cached;
	free(key->columns);
	return cached;
}

static const EngineDerived *
recall(void *arg, uint32_t index, const EngineRecipe *recipe)
{
	IndexKey key = index_key(arg, index, recipe);
	const CachedIndex *cached =
		hold(arg, key.columns ? cache_recall(&key, ((Pipeline *) arg)->since) : NULL, &key);

	return cached ? cached->object : NULL;
}

static EnginePlace
make_room(void *arg, uint32_t index, const EngineRecipe *recipe, size_t bytes)
{
	Pipeline *pipeline = arg;
	IndexKey key = index_key(pipeline, index, recipe);
	EnginePlace place = key.columns ? cache_place(&key, bytes, pipeline->since) : ENGINE_IN_WORK;

	free(key.columns);
	return place;
}

static bool
remember(void *arg, uint32_t index, const EngineRecipe *recipe, EngineDerived *object, size_t bytes,
		 EnginePlace place)
{
	Pipeline *pipeline = arg;
	IndexKey key = index_key(pipeline, index, recipe);

	return hold(pipeline, key.columns ? cache_remember(&key, object, bytes, place, pipeline->since) : NULL,
				&key) != NULL;
}

static void
report(void *arg, const EngineProgress *join)
{
	progress_update(&((Pipeline *) arg)->progress, join);
}

static bool
start_running(Pipeline *pipeline, void *questions)
{
	const DeviceStream *stream = &pipeline->stream;
	EngineHost host = {pipeline,	questions, SLOT_SIZE, supply,	judge, collate_put,
					   collate_get, recall,	   make_room, remember, report};

	return engine_ok(stream->engine, stream->engine->pipeline_create(stream->handle, &pipeline->plan, &host,
																	 &pipeline->running));
}

bool
pipeline_open(Pipeline **result, const DeviceStream *stream, const PlanRequest *request, void *questions)
{
	Pipeline *pipeline = *result = allocate(sizeof(Pipeline));

	if (!pipeline || !decode_plan(request, &pipeline->plan, &pipeline->plan_arrays))
		return false;
	pipeline->stream = *stream;
	pipeline->progress.entry = (ProgressEntry){.requester = request->requester, .device = stream->kind};
	pipeline->since = cache_tick();
	pipeline->inputs = allocate(pipeline->plan.ninputs * sizeof(Input));
	if (!pipeline->inputs)
		return false;
	pipeline->ninputs = pipeline->plan.ninputs;
	for (uint32_t i = 0; i < pipeline->ninputs; i++)
		input_begin(&pipeline->inputs[i], &pipeline->stream, &pipeline->plan.inputs[i], request->utf8,
					pipeline->since);
	pipeline->has_open_request = request->start == START_OPENED;
	pipeline->inputs->is_ordered = engine_plan_is_ordered(&pipeline->plan);
	pipeline->inputs->order.keeps = request->keeps_input && pipeline->inputs->is_ordered;
	return start_running(pipeline, questions);
}

/* Replaces the plan by another over the input that it has kept. */
bool
pipeline_restart(Pipeline *pipeline, const PlanRequest *request, void *questions)
{
	void *old_arrays = pipeline->plan_arrays;
	bool ok;

	pipeline->stream.engine->pipeline_destroy(pipeline->running);
	pipeline->running = NULL;
	ok = decode_plan(request, &pipeline->plan, &pipeline->plan_arrays) &&
		 (engine_plan_is_ordered(&pipeline->plan)
			  ? input_rewind(pipeline->inputs, pipeline->plan.inputs)
			  : fail(REPLY_BAD_REQUEST, "the plan has no use for a kept input"));
	free(old_arrays);
	return ok && start_running(pipeline, questions);
}

static void
write_report(const Pipeline *pipeline, PipelineReport *report)
{
	uint64_t *rows_read = report->rows_read;

	memcpy(report->operators, pipeline->stream.engine->pipeline_counters(pipeline->running),
		   pipeline->plan.noperators * sizeof(EngineCounters));
	for (uint32_t i = 0; i < pipeline->ninputs; i++)
	{
		const Input *input = &pipeline->inputs[i];

		report->inputs[i] = input->counters;
		report->inputs[i].ntables = input->ntables;
		for (uint32_t table = 0; table < input->ntables; table++)
			*rows_read++ = input->tables[table].rows_read;
	}
}

bool
pipeline_pull(Pipeline *pipeline, const Peer *peer, EngineFetch fetch, void *rows)
{
	const EngineDevice *engine = pipeline->stream.engine;
	EngineStatus status;

	pipeline->peer = *peer;
	charge_set_committed(pipeline->is_committed);
	status = engine->pipeline_fetch(pipeline->running, rows, SLOT_SIZE, &fetch);
	charge_set_committed(false);
	if (!engine_ok(engine, status))
		return false;
	pipeline->is_committed = !fetch.may_decline;
	pipeline->has_open_request = false;
	peer->reply->is_kept = pipeline->inputs->order.keeps;
	peer->reply->count = fetch.records;
	peer->reply->more = fetch.more;
	peer->reply->bytes_from_device = fetch.bytes;
	write_report(pipeline, (PipelineReport *) (peer->buffer + REPLY_OFFSET));
	return true;
}

void
pipeline_close(Pipeline *pipeline)
{
	if (!pipeline)
		return;
	progress_withdraw(&pipeline->progress);
	if (pipeline->running)
		pipeline->stream.engine->pipeline_destroy(pipeline->running);
	while (pipeline->nindexes > 0)
		cache_let_go(pipeline->indexes[--pipeline->nindexes]);
	for (uint32_t i = 0; i < pipeline->ninputs; i++)
		input_end(&pipeline->inputs[i]);
	free(pipeline->indexes);
	free(pipeline->inputs);
	free(pipeline->binding_arrays);
	free(pipeline->plan_arrays);
	free(pipeline);
}
