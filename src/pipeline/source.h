/*
 * source.h
 *		The backend's side of one input of a pipeline.
 */
#ifndef GPUEXT_SOURCE_H
#define GPUEXT_SOURCE_H

#include "utils/array.h"

#include "executor/feed.h"
#include "pipeline/spec.h"
#include "storage/spool.h"

typedef struct Source
{
	InputKind kind;
	const Program *program;
	Channel *channel;
	bool started;
	bool ended;
	uint64 quota;		  /* rows in the next supply, unless all are wanted */
	ExprContext *context; /* of a table or an array */
	TupleTableSlot *row;  /* for a fetched one */

	/* A table. */
	Feed *feed;
	HeapReader *fetcher;
	HeapTupleData tuple;

	/* Any other. */
	Packer *packer;
	Spool *spool;
	bool spools_all;
	PlanState *plan;
	ExprState *array;
	TupleTableSlot *element;
	ArrayIterator elements;
} Source;

extern Source *source_of_table(Relation relation, const Program *program, Channel *channel, EState *estate);
extern Source *source_of_plan(PlanState *plan, const Program *program, Channel *channel, size_t memory);
extern Source *source_of_array(Expr *array, PlanState *parent, const Program *program, Channel *channel,
							   size_t memory);

extern bool source_supply(Source *source, bool whole);
extern TupleTableSlot *source_fetch(Source *source, uint64 row_id);
extern void source_reset(Source *source);

#endif /* GPUEXT_SOURCE_H */
