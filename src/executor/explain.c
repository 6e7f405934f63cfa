/*
 * explain.c
 *		Lines in EXPLAIN that several nodes have.
 */
#include "postgres.h"

#include "utils/ruleutils.h"

#include "executor/explain.h"

char *
describe_key(const SortKeySpec *key, List *context, bool qualified)
{
	const char *nulls = key->nulls_first == key->descending ? ""
						: key->nulls_first					? " NULLS FIRST"
															: " NULLS LAST";

	return psprintf("%s%s%s", deparse_expression((Node *) key->expr, context, qualified, false),
					key->descending ? " DESC" : "", nulls);
}

void
explain_mapped_rows(uint64 rows, ExplainState *es)
{
	if (rows > 0)
		ExplainPropertyUInteger("Rows in Host Memory", NULL, rows, es);
}

/* The upload is NULL unless the plan has been started.  False if there is nothing to say. */
bool
explain_cache(Relation relation, const Program *program, const TableUpload *upload, ExplainState *es)
{
	ColumnKey keys[ENGINE_MAX_COLUMNS];
	Reason reason = {0};

	if (upload && upload->totals.helpers > 0)
		ExplainPropertyInteger("Loaders Launched", NULL, upload->totals.helpers, es);
	if (program_is_cacheable(relation, program, keys, &reason) && upload)
		upload_shortfall(&upload->totals, &reason);
	if (reason.text)
		ExplainPropertyText("Not Cached", reason.text, es);
	if (reason.hint)
		ExplainPropertyText("Hint", reason.hint, es);
	return reason.text != NULL;
}
