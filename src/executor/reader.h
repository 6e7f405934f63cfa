/*
 * reader.h
 *		Makes rows of a device's records.
 */
#ifndef GPUEXT_READER_H
#define GPUEXT_READER_H

#include "plan/compile.h"
#include "executor/plan_input.h"

typedef struct RecordReader RecordReader;

extern RecordReader *reader_create(const Layout *layout, PlanInput **inputs, List *vars, TupleTableSlot *slot,
								   ExprContext *context);
extern RecordReader *reader_for_exprs(const Layout *layout, PlanInput **inputs, ExprContext *context,
									  EState *estate);
extern Node *refer_to_record(const Layout *layout, void *expr);
extern TupleTableSlot *reader_read(RecordReader *reader, char *records, uint32 index);
extern bool reader_read_words(RecordReader *reader, char *records, uint32 index, Datum *values, bool *isnull);
extern Datum record_string(char *records, uint64 word);

static inline const uint64 *
record_at(const Layout *layout, const char *records, uint32 index)
{
	return (const uint64 *) records +
		   (size_t) index * (engine_state_words(layout->nfields) + layout->nfields);
}

static inline EngineState
record_state(const uint64 *record, unsigned field)
{
	return record[field / ENGINE_STATES_PER_WORD] >> 2 * (field % ENGINE_STATES_PER_WORD) & 3;
}

#endif /* GPUEXT_READER_H */
