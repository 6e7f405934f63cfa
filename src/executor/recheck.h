/*
 * recheck.h
 *		What PostgreSQL does for a device that cannot decide: rechecking and collating.
 */
#ifndef GPUEXT_RECHECK_H
#define GPUEXT_RECHECK_H

#include "utils/tuplesort.h"

#include "executor/bindings.h"
#include "executor/reader.h"

/* One operator's conditions. */
typedef struct Rechecker
{
	Binder *binder;
	ExprContext *context;
	const Layout *layout;
	RecordReader *reader;
	ExprState *keys;
	List *quals; /* of ExprState */
	int pending; /* scalars, in the device's bindings */
} Rechecker;

typedef struct Collator
{
	Tuplesortstate *sort;
	TupleTableSlot *in;
	TupleTableSlot *out;
	uint32 strings;
	uint32 wanted;
} Collator;

extern Rechecker *recheck_create(const OperatorSpec *op, const Layout *layout, Binder *binder,
								 PlanInput **inputs, PlanState *parent);
extern EngineBindings recheck_bind(Rechecker *rechecker);
extern void recheck_records(Rechecker *rechecker, char *records, uint32 count, Answer *answer);

extern void collator_put(Collator *collator, const EngineCollation *collation, char *records, uint32 count,
						 EState *estate);
extern void collator_get(Collator *collator, Answer *answer);
extern void collator_reset(Collator *collator);

#endif /* GPUEXT_RECHECK_H */
