/*
 * source.h
 *		The backend's side of one input of a pipeline.
 */
#ifndef GPUEXT_SOURCE_H
#define GPUEXT_SOURCE_H

#include "cache/spool.h"
#include "executor/upload.h"
#include "pipeline/spec.h"

/* One of an input's tables. */
typedef struct SourceTable
{
	TableUpload *feed;
	HeapReader *fetcher;
	TupleTableSlot *row;
	const List *member; /* see InputSpec */
	bool started;
	uint64 rows_read; /* by this run, as far as the statistics have been told */
} SourceTable;

typedef struct Source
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
	SourceTable *tables;
	int ntables;
	int supplying;
	SourceTable *fetched;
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
} Source;

extern Source *source_of_tables(List *relations, List *members, const Program *program, Channel *channel,
								EState *estate);
extern Source *source_of_plan(PlanState *plan, const Program *program, Channel *channel, size_t memory);
extern Source *source_of_array(Expr *array, PlanState *parent, const Program *program, Channel *channel,
							   size_t memory);

extern void source_write_open(Source *source);
extern bool source_finish_open(Source *source, const Reply *reply);
extern bool source_supply(Source *source, bool whole, bool is_opened);
extern void source_count_reads(Source *source, const uint64 *rows_read, int ntables);
extern void source_fetch(Source *source, uint64 row_id);
extern Datum source_value(const Source *source, AttrNumber attribute, bool *isnull);
extern void source_reset(Source *source);

#endif /* GPUEXT_SOURCE_H */
