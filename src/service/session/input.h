/*
 * input.h
 *		Collects the pieces of one input of a device plan.
 */
#ifndef GPUEXT_SERVICE_INPUT_H
#define GPUEXT_SERVICE_INPUT_H

#include "service/cache/readings.h"
#include "service/session/heap_order.h"

typedef struct Input
{
	const DeviceStream *stream;
	uint64_t since;
	RowType row_type;
	const EngineProgram *search; /* that reads it, if any */
	InputCounters counters;
	Table *tables; /* that have been opened; rows are of the last */
	uint32_t ntables;
	uint32_t tables_capacity;
	bool ended; /* the backend has sent all */
	Pin tail;	/* streamed rows that are not yet a piece */

	bool is_ordered;
	HeapOrder order;

	PieceGroup group; /* for the next supply */
	uint32_t wanted;  /* pieces of that, as in EngineHost */

	/* While the cache has served all of the only table, this may become a parked reading, or have been one.
	 */
	bool is_all_cached;
	uint64_t generation;
	Reading
		parked; /* without its table and its group, which are the input's; all zeros unless it was parked */
	bool is_parked_given;
} Input;

extern void input_begin(Input *input, const DeviceStream *stream, const EngineInput *schema, bool utf8,
						uint64_t since);
extern bool input_serve(Input *input, RequestKind kind, const void *body, RangeLists *lists, Reply *reply);
extern bool input_is_full(const Input *input);
extern bool input_gather(Input *input, bool *more, Reply *reply);
extern void input_drop_group(Input *input);
extern bool input_rewind(Input *input, const EngineInput *schema);
extern void input_end(Input *input);

#endif /* GPUEXT_SERVICE_INPUT_H */
