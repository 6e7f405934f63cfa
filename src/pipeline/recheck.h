/*
 * recheck.h
 *		What PostgreSQL does for a device that cannot decide: judging and collating.
 */
#ifndef GPUEXT_RECHECK_H
#define GPUEXT_RECHECK_H

#include "utils/tuplesort.h"

#include "executor/bindings.h"
#include "pipeline/reader.h"

/* One step's conditions. */
typedef struct Judge
{
	Binder *binder;
	ExprContext *context;
	RecordReader *reader;
	ExprState *keys;
	List *quals; /* of ExprState */
	int pending; /* scalars, in the device's bindings */
} Judge;

typedef struct Collator
{
	Tuplesortstate *sort;
	TupleTableSlot *in;
	TupleTableSlot *out;
	uint32 strings;
	uint32 wanted;
} Collator;

extern Judge *judge_create(const StepSpec *step, const Layout *layout, Binder *binder, Source **sources,
						   PlanState *parent);
extern EngineBindings judge_bind(Judge *judge);
extern void judge_records(Judge *judge, char *records, uint32 count, Answer *answer);

extern void collator_put(Collator *collator, const EngineCollation *collation, char *records, uint32 count,
						 EState *estate);
extern void collator_get(Collator *collator, Answer *answer);
extern void collator_reset(Collator *collator);

#endif /* GPUEXT_RECHECK_H */
