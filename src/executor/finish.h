/*
 * finish.h
 *		Core's part of a scan: the quals and targets around the device's results.
 */
#ifndef GPUEXT_FINISH_H
#define GPUEXT_FINISH_H

#include "nodes/execnodes.h"

#include "expr/program.h"

typedef struct Finisher
{
	const Program *program;
	ExprContext *context;
	int nquals;
	ExprState **quals;
	bool has_own_quals; /* some are not the device's */
	ProjectionInfo *projection;
	TupleTableSlot *outputs;
	bool needs_row; /* even a row that the device decided must be read from the heap */
} Finisher;

extern Finisher *finisher_create(ScanState *node, const Program *program);
extern TupleTableSlot *finish_row(Finisher *finisher, const uint64 *result, int *stages_done);

#endif /* GPUEXT_FINISH_H */
