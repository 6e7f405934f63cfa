/*
 * attempt.c
 *		Computes values for rows that a query may never need, without raising their errors.
 *
 * Before PostgreSQL 17, parallel mode allows no subtransaction.  A statement is in that mode throughout
 * if its fallback has workers, but needs it only while they run.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "utils/guc.h"
#include "utils/resowner.h"

#include "cache/attempt.h"

bool
can_start_subtransaction(void)
{
	bool is_nested;

	if (!IsInParallelMode())
		return true;
	if (ParallelContextActive() || IsParallelWorker())
		return false;
	ExitParallelMode();
	is_nested = IsInParallelMode();
	EnterParallelMode();
	return !is_nested;
}

/* These are about the statement or the server, not about a value. */
static bool
must_be_raised(const ErrorData *error)
{
	return ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION ||
		   ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK;
}

/*
 * Calls the function, sends none of its notices, and returns its error or NULL.  Unless a subtransaction
 * can be started, the function must hold nothing but memory when it raises one.
 */
ErrorData *
attempt(AttemptFunction function, void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	bool is_nested = can_start_subtransaction();
	bool leaves_parallel_mode = is_nested && IsInParallelMode();
	int least_message = client_min_messages;
	ErrorData *volatile error = NULL;

	if (leaves_parallel_mode)
		ExitParallelMode();
	if (is_nested)
		BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	client_min_messages = ERROR;
	PG_TRY();
	{
		function(arg);
		if (is_nested)
			ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		if (is_nested)
			RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	client_min_messages = least_message;
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	if (leaves_parallel_mode)
		EnterParallelMode();
	if (error && must_be_raised(error))
		ReThrowError(error);
	return error;
}
