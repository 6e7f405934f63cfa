/*
 * plan_input.h
 *		The backend's side of one input of a device plan.
 */
#ifndef GPUEXT_PLAN_INPUT_H
#define GPUEXT_PLAN_INPUT_H

#include "cache/spool.h"
#include "upload/upload.h"
#include "plan/spec.h"

/* One of an input's tables. */
typedef struct InputTable
{
	TableUpload *upload;
	HeapReader *fetcher;
	TupleTableSlot *row;
	const List *member; /* see InputSpec */
	bool started;
	uint64 rows_read; /* by this run, as far as the statistics have been told */
} InputTable;

typedef struct PlanInput
{
	InputKind kind;
	const Program *program;
	Channel *channel;
	bool started;
	bool ended;
	bool is_ordered;	  /* one table for a fuzzy scan, which keeps the table's statistics itself */
	uint64 quota;		  /* rows in the next supply, unless all are wanted */
	ExprContext *context; /* of a table or an array */

	/* Tables. */
	InputTable *tables;
	int ntables;
	int supplying;
	InputTable *fetched;
	HeapTupleData tuple;

	/* Any other. */
	BatchBuilder *builder;
	TupleTableSlot *row; /* for a fetched one */
	Spool *spool;
	bool spools_all;
	PlanState *plan;
	ExprState *array;
	TupleTableSlot *element;
	Elements elements;
} PlanInput;

extern PlanInput *input_of_tables(List *relations, List *members, const Program *program, Channel *channel,
								  EState *estate);
extern PlanInput *input_of_plan(PlanState *plan, const Program *program, Channel *channel, size_t memory);
extern PlanInput *input_of_array(Expr *array, PlanState *parent, const Program *program, Channel *channel,
								 size_t memory);

extern void input_write_open(PlanInput *input);
extern bool input_finish_open(PlanInput *input, const Reply *reply);
extern bool input_supply(PlanInput *input, bool whole, bool is_opened);
extern void input_count_reads(PlanInput *input, const uint64 *rows_read, int ntables);
extern void input_fetch(PlanInput *input, uint64 row_id);
extern Oid input_table_of(const PlanInput *input, uint64 row_id);
extern Datum input_value(const PlanInput *input, AttrNumber attribute, bool *isnull);
extern void input_reset(PlanInput *input);

#endif /* GPUEXT_PLAN_INPUT_H */
