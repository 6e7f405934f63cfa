/*
 * run.c
 *		The backend's side of a device plan's conversation with the service.
 *
 * Records arrive in one of the two request slots.  While the backend makes rows of
 * them, the device fills the other.  A question is read, and answered in those same
 * slots, only when the records at hand have been used.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "executor/evaluator.h"
#include "executor/guard.h"
#include "executor/run.h"
#include "protocol/plan_format.h"

/* Windows start small, for a LIMIT's sake. */
#define FIRST_WINDOW 1024
#define FIRST_ORDERED_WINDOW 32768 /* its records are short, and its chunks start small themselves */
#define WINDOW_GROWTH 16
#define LARGEST_WINDOW (1 << 22)

/* An operator back, or a jump, fetches this many records around its row. */
#define NEARBY_ROWS 512

static PlanCounters
make_counters(const DevicePlanSpec *spec)
{
	return (PlanCounters){palloc0(spec->noperators * sizeof(EngineCounters)),
						  palloc0(spec->ninputs * sizeof(InputCounters)), 0};
}

/* The caller fills in the inputs and recheckers. */
Run *
run_create(const DevicePlanSpec *spec, Compiled *compiled, EState *estate)
{
	Run *run = palloc(sizeof(Run));

	*run = (Run){.spec = spec,
				 .compiled = compiled,
				 .estate = estate,
				 .channel = channel_create(),
				 .retries = statement_retries,
				 .inputs = palloc0(spec->ninputs * sizeof(PlanInput *)),
				 .recheckers = palloc0(spec->noperators * sizeof(Rechecker *)),
				 .counters = make_counters(spec),
				 .totals.counters = make_counters(spec)};
	return run;
}

static bool
is_ordered(const Run *run)
{
	return engine_plan_is_ordered(&run->compiled->plan);
}

/* A stock plan would have to read its inputs too, and later runs gain from what is loaded. */
static bool
supply_input(Run *run, const Reply *reply)
{
	const Question *question = &reply->question;
	PlanInput *source = run->inputs[question->subject];
	Patience gives_up = run->channel->gives_up;
	uint64 started = now_ns();
	bool is_supplied;

	run->opening = NULL;
	run->channel->gives_up = NULL;
	is_supplied = (!question->is_opened || input_finish_open(source, reply)) &&
				  input_supply(source, question->whole, question->is_opened);
	run->channel->gives_up = gives_up;

	/* The next run will do no better if the cache could not take the rows. */
	for (int i = 0; i < source->ntables; i++)
		run->regret.is_cold &= !upload_shortfall(&source->tables[i].upload->totals, &(Reason){0});
	run->regret.supplying += (double) (now_ns() - started) * 1e-9;
	return is_supplied;
}

static bool
answer_question(Run *run, const Reply *reply)
{
	const Question *question = &reply->question;
	char *records = unconstify(void *, channel_reply_body(run->channel));
	Answer *answer = channel_slot(run->channel, 0);

	switch (question->kind)
	{
		case QUESTION_INPUT:
			if (!supply_input(run, reply))
				return false;
			answer->ended = run->inputs[question->subject]->ended;
			break;
		case QUESTION_RECHECK:
			recheck_records(run->recheckers[question->subject], records, reply->count, answer);
			break;
		case QUESTION_EVALUATE:
			evaluate_records(run->recheckers[question->subject],
							 find_host_value(run->compiled, question->subject, question->node), records,
							 reply->count, answer);
			break;
		case QUESTION_COLLATE_PUT:
			collator_put(&run->collator, &question->collation, records, reply->count, run->estate);
			break;
		default:
			collator_get(&run->collator, answer);
			break;
	}
	return channel_goes_on(run->channel) && channel_send(run->channel, REQUEST_ANSWER, 0);
}

/* Every counter is a running total of the run.  This adds what is new to the totals of all runs. */
static void
add_counters(Run *run, const PlanReport *now)
{
	for (int i = 0; i < run->spec->noperators; i++)
	{
		EngineCounters *total = &run->totals.counters.operators[i];
		const EngineCounters *before = &run->counters.operators[i];

		total->rows += now->operators[i].rows - before->rows;
		total->rechecked += now->operators[i].rechecked - before->rechecked;
		total->skipped += now->operators[i].skipped - before->skipped;
		total->time_ns += now->operators[i].time_ns - before->time_ns;
		total->candidates += now->operators[i].candidates - before->candidates;
		total->methods |= now->operators[i].methods;
		total->spilled += now->operators[i].spilled - before->spilled;
		total->device_rows += now->operators[i].device_rows - before->device_rows;
		total->helper_rows += now->operators[i].helper_rows - before->helper_rows;
		total->parts += now->operators[i].parts - before->parts;
		total->built += now->operators[i].built - before->built;
		total->recalled += now->operators[i].recalled - before->recalled;
		if (run->spec->operators[i].kind != ENGINE_OPERATOR_SCAN)
			run->regret.rows_made += now->operators[i].rows - before->rows;
		run->regret.is_timed &= now->operators[i].kernel != ENGINE_KERNEL_PENDING;
		run->regret.has_built |= run->spec->operators[i].indexed && now->operators[i].built > 0;
		total->kernel = now->operators[i].kernel;
		total->key_filter = now->operators[i].key_filter;
		total->fused = now->operators[i].fused;
		run->counters.operators[i] = now->operators[i];
	}
	for (int i = 0; i < run->spec->ninputs; i++)
	{
		InputCounters *total = &run->totals.counters.inputs[i];
		const InputCounters *before = &run->counters.inputs[i];

		total->rows += now->inputs[i].rows - before->rows;
		total->rows_cached += now->inputs[i].rows_cached - before->rows_cached;
		total->rows_mapped += now->inputs[i].rows_mapped - before->rows_mapped;
		total->bytes_to_device += now->inputs[i].bytes_to_device - before->bytes_to_device;
		run->counters.inputs[i] = now->inputs[i];
	}
	run->totals.counters.waited_ns += now->waited_ns - run->counters.waited_ns;
	run->counters.waited_ns = now->waited_ns;
}

/* Answers questions until the outstanding request's records have come. */
static bool
receive_records(Run *run)
{
	const PlanReport *report;
	const uint64 *rows_read;
	Reply reply;

	do
	{
		if (!channel_receive(run->channel, &reply))
			return false;
		run->totals.device_ns += reply.device_ns;
		run->totals.has_replies = true;
	} while (reply.question.kind != QUESTION_NONE && answer_question(run, &reply));
	if (reply.question.kind != QUESTION_NONE)
		return false;

	run->slot = !run->slot;
	run->records = channel_slot(run->channel, run->slot);
	run->first = run->requested;
	run->end = run->first + reply.count;
	run->more = reply.more;
	run->is_kept = reply.is_kept;
	run->totals.bytes_from_device += reply.bytes_from_device;
	report = channel_reply_body(run->channel);
	add_counters(run, report);
	regret_note_rows(&run->regret, report);
	rows_read = report->rows_read;
	for (int i = 0; i < run->spec->ninputs; rows_read += report->inputs[i++].ntables)
	{
		if (!run->inputs[i])
			continue;

		/* The service has opened the table without a question, so the cache serves all of it. */
		if (run->inputs[i] == run->opening && report->inputs[i].ntables > 0)
			(void) input_finish_open(run->opening, &(Reply){.complete = true});
		input_count_reads(run->inputs[i], rows_read, (int) report->inputs[i].ntables);
	}
	run->opening = NULL;
	return true;
}

static bool
request_records(Run *run, uint64 first, uint32 most)
{
	*(EngineFetch *) channel_slot(run->channel, !run->slot) =
		(EngineFetch){.first = first, .most = most, .may_decline = is_ordered(run)};
	run->requested = first;
	return channel_send(run->channel, REQUEST_PULL, !run->slot);
}

static bool
request_next_window(Run *run)
{
	run->window = Min((uint64) run->window * WINDOW_GROWTH, LARGEST_WINDOW);
	return request_records(run, run->end, run->window);
}

/* The rows that the Limit above a sort will read, or 0. */
uint64
run_rows_wanted(const Run *run)
{
	const Rechecker *last = run->recheckers[run->spec->noperators - 1];

	if (is_ordered(run))
		return binder_rows_wanted(run->result_binder);
	return last ? binder_rows_wanted(last->binder) : 0;
}

/* Settles what the planner could not know of an operator, and computes its scalars. */
static void
prepare_operator(Run *run, int index, EngineOperator *op)
{
	const OperatorSpec *spec = &run->spec->operators[index];

	if (op->kind == ENGINE_OPERATOR_SORT && index == run->spec->noperators - 1)
		op->sort.top = run->top;
	if (op->kind == ENGINE_OPERATOR_JOIN)
	{
		bool is_sparse = bms_is_member(index, run->spec->sparse_joins[run->destination.device]);

		op->join.method = gpuext_join_algorithm == ENGINE_METHOD_AUTO && is_sparse ? ENGINE_METHOD_SPARSE
																				   : gpuext_join_algorithm;
		op->join.fuzzy.cautious =
			spec->fuzzy.cautious || (spec->may_be_cautious && statement_is_read_in_part(run->estate));

		/* To read a table needlessly is to lock it. */
		op->join.harmless = spec->harmless && !takes_predicate_locks();
	}
	if (takes_predicate_locks())
		op->program.nsubqueries = 0;
	if (run->recheckers[index])
	{
		run->recheckers[index]->binder->stages_done = 0;
		op->bindings = recheck_bind(run->recheckers[index]);
	}
}

/* The result needs the search's scalars only if it computes something. */
static void
prepare_ordered_search(Run *run, EngineOperator *search, EngineOperator *result)
{
	search->search.top = run->top <= ENGINE_MAX_TOP ? run->top : 0;
	search->bindings = result->bindings;
	binder_remember(run->result_binder, &search->bindings);
	if (result->program.nnodes == 0)
		result->bindings = (EngineBindings){0};
}

/* False if the plan does not fit the request. */
static bool
write_plan(Run *run, bool timed, PlanRequest *request)
{
	EnginePlan *plan = &run->compiled->plan;
	Transfer transfer = {request->arrays, request->arrays + sizeof(request->arrays), .is_sending = true};
	EngineOperator *result = &plan->operators[run->spec->noperators];
	bool fits;

	plan->room = (uint64) gpuext_test_room * 1024;
	plan->timed = timed;
	plan->compile = gpuext_compile;
	plan->sharing =
		gpuext_sharing == ENGINE_SHARING_FORCED && !superuser() ? ENGINE_SHARING_AUTO : gpuext_sharing;
	plan->least_share = (uint8) (100 * run->spec->least_cpu_share);
	result->bindings = binder_evaluate(run->result_binder);
	for (int i = 0; i < run->spec->noperators; i++)
		prepare_operator(run, i, &plan->operators[i]);
	if (is_ordered(run))
		prepare_ordered_search(run, result - 1, result);

	request->plan = *plan;
	fits = transfer_plan(&transfer, &request->plan);
	request->size = transfer.next - request->arrays;
	for (EngineOperator *op = plan->operators; op < plan->operators + plan->noperators; op++)
		if (op->kind != ENGINE_OPERATOR_SCAN && !(op == result && is_ordered(run)))
			free_bindings(&op->bindings);
	return fits;
}

/* The source of the one table that a plan reads, if it is supplied with nothing else. */
static PlanInput *
only_table(const Run *run)
{
	PlanInput *only = NULL;

	for (int i = 0; i < run->spec->ninputs; i++)
	{
		if (run->inputs[i] && (only || run->inputs[i]->ntables != 1))
			return NULL;
		only = run->inputs[i] ? run->inputs[i] : only;
	}
	return only;
}

/* Opening a table along with the plan saves two round trips, but locks it even if it is never read. */
static PlanStart
prepare_input(Run *run)
{
	if (run->is_kept)
		return START_KEPT;
	run->opening = is_ordered(run) || !takes_predicate_locks() ? only_table(run) : NULL;
	if (!run->opening)
		return START_EMPTY;
	regret_start_clock(&run->regret);
	input_write_open(run->opening);
	run->regret.supplying += regret_stop_clock(&run->regret);
	return START_OPENED;
}

/* Helpers and the background bring what they load to this device. */
static void
share_destination(Run *run)
{
	for (int i = 0; i < run->spec->ninputs; i++)
		for (int table = 0; run->inputs[i] && table < run->inputs[i]->ntables; table++)
			run->inputs[i]->tables[table].upload->destination = run->destination;
}

static void
forget_records(Run *run)
{
	run->records = NULL;
	run->first = run->end = run->requested = 0;
	run->slot = 0;
	run->more = false;
	memset(run->counters.operators, 0, run->spec->noperators * sizeof(EngineCounters));
	memset(run->counters.inputs, 0, run->spec->ninputs * sizeof(InputCounters));
	run->counters.waited_ns = 0;
}

/* Only until then can the stock plan take over. */
static bool
await_first_row(Run *run)
{
	bool has_started;

	run->channel->gives_up = run->regret.history.key != 0 ? regret_gives_up : NULL;
	run->channel->arg = &run->regret;
	regret_start_clock(&run->regret);
	has_started = channel_send(run->channel, REQUEST_PLAN, 0) && receive_records(run) &&
				  (run->end > 0 || run_fetch(run, 0, true));
	regret_stop_clock(&run->regret);
	run->channel->gives_up = NULL;
	return has_started;
}

/* Fetches the first records.  A run that has kept its input may be started again without being stopped.
 *  If it succeeds, the first row is at hand or there is none. */
bool
run_start(Run *run, bool timed)
{
	PlanRequest *request;

	if (run->is_kept)
		forget_records(run);
	else if (!start_work(run->channel, run->spec->estimate.placement, &run->retries, &run->destination))
		return false;
	share_destination(run);
	run->totals.has_begun = true;
	run->top = run_rows_wanted(run);
	run->window = is_ordered(run) ? FIRST_ORDERED_WINDOW : FIRST_WINDOW;

	request = channel_slot(run->channel, 0);

	/* A SECURITY DEFINER function may read what its caller may not. */
	request->requester =
		(Requester){MyProcPid, GetSessionUserId(), run->spec->hides_rows || GetUserId() != GetOuterUserId()};
	request->destination = run->destination;
	request->utf8 = GetDatabaseEncoding() == PG_UTF8;
	request->fetch = (EngineFetch){.most = run->window, .may_decline = is_ordered(run)};
	if (run->top > 0 && !is_ordered(run))
		request->fetch.most = Min(run->top + 1, LARGEST_WINDOW);
	request->keeps_input = run->keeps_input;
	request->work_bytes = (uint64) Min(run->spec->work_bytes, 1e18);
	request->predicted_ns = (uint64) Min(run->spec->estimate.run.seconds * 1e9, 1e18);
	if (!write_plan(run, timed, request))
	{
		run->channel->trouble = TROUBLE_DECLINED;
		return give_reason(&run->channel->problem, "the plan and its constants take more than 1 MB", NULL);
	}
	request->start = prepare_input(run);
	return await_first_row(run);
}

/*
 * Brings a row's record to hand, unless the result ends before it.  Only a sort
 * can give any other than the next.
 */
bool
run_fetch(Run *run, uint64 row, bool forward)
{
	bool in_turn = forward && row == run->end;

	while (row < run->first || (row >= run->end && run->more))
	{
		bool sent = run->channel->waiting;

		if (!sent && row == run->end)
			sent = request_next_window(run);
		else if (!sent)
		{
			/* Long strings may fill the slot before the row is reached. */
			bool fell_short = row > run->end && row - run->end < NEARBY_ROWS;

			run->window = FIRST_WINDOW;
			sent = request_records(run,
								   fell_short ? run->end
								   : forward  ? row
											  : row - Min(row, NEARBY_ROWS - 1),
								   NEARBY_ROWS);
		}
		if (!sent || !receive_records(run))
			return false;
	}

	/* A kept input is of use only while the service is not waiting for an answer. */
	return !in_turn || !run->more || run->is_kept || request_next_window(run);
}

bool
run_prepare_retry(Run *run, const char *what, Retries *retries)
{
	return prepare_retry(what, run->channel, run->destination.device, run->spec->estimate.rival.seconds,
						 retries);
}

/* Gives up the channel and all that the service holds for it. */
void
run_stop(Run *run)
{
	channel_close(run->channel);
	collator_reset(&run->collator);
	for (int i = 0; i < run->spec->ninputs; i++)
		if (run->inputs[i])
			input_reset(run->inputs[i]);
	run->is_kept = false;
	run->opening = NULL;
	forget_records(run);
}
