/*
 * node_estimate.c
 *		Keeps the planner's predictions in a plan, and shows them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"

#include "plan/node_estimate.h"

/* Keeps the struct aligned. */
#define BLOB_HEADER MAXALIGN(VARHDRSZ)

#define LEAST_SHOWN_SHARE 0.05

Const *
make_blob(const void *data, size_t size)
{
	char *blob = palloc0(BLOB_HEADER + size);

	SET_VARSIZE(blob, BLOB_HEADER + size);
	memcpy(blob + BLOB_HEADER, data, size);
	return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(blob), false, false);
}

void *
blob_data(const CustomScan *node, int index)
{
	return DatumGetPointer(list_nth_node(Const, node->custom_private, index)->constvalue) + BLOB_HEADER;
}

void
node_estimate_store(const NodeEstimate *estimate, CustomScan *node)
{
	node->custom_private = lappend(node->custom_private, make_blob(estimate, sizeof(*estimate)));
}

NodeEstimate *
node_estimate_of(const CustomScan *node)
{
	return blob_data(node, list_length(node->custom_private) - 1);
}

/* A stock plan has workers, and the other none to show. */
static void
explain_plan(const char *label, Prediction plan, int workers, ExplainState *es)
{
	double product = plan.joules * plan.seconds * 1000;

	if (es->format == EXPLAIN_FORMAT_TEXT)
	{
		ExplainPropertyText(label,
							psprintf("time=%.3f ms energy=%.3f J product=%.4g J*ms%s (estimated)",
									 plan.seconds * 1000, plan.joules, product,
									 workers > 0 ? psprintf(" workers=%d", workers) : ""),
							es);
		return;
	}
	ExplainOpenGroup(label, label, true, es);
	ExplainPropertyFloat("Time", NULL, plan.seconds * 1000, 3, es);
	ExplainPropertyFloat("Estimated Energy", NULL, plan.joules, 3, es);
	ExplainPropertyFloat("Product", NULL, product, 6, es);
	ExplainPropertyInteger("Workers", NULL, workers, es);
	ExplainCloseGroup(label, label, true, es);
}

void
node_estimate_explain(const NodeEstimate *estimate, ExplainState *es)
{
	const StatementEstimate *statement = &estimate->statement;

	if (!es->costs)
		return;
	ExplainPropertyFloat("Predicted Time", "ms", estimate->run.seconds * 1000, 3, es);
	ExplainPropertyFloat("Predicted Energy", "J (estimated)", estimate->run.joules, 3, es);
	if (estimate->setup_seconds >= LEAST_SHOWN_SHARE * estimate->run.seconds)
		ExplainPropertyFloat("Predicted Setup", "ms", estimate->setup_seconds * 1000, 3, es);
	if (statement->chosen.seconds <= 0)
		return;
	explain_plan("Chosen Plan", statement->chosen, 0, es);
	explain_plan("Stock Plan", statement->stock, statement->stock_workers, es);
}
