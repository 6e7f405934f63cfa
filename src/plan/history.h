/*
 * history.h
 *		What all backends remember of device plans that did worse than the stock plan.
 */
#ifndef GPUEXT_HISTORY_H
#define GPUEXT_HISTORY_H

#include "datatype/timestamp.h"
#include "nodes/params.h"

#define HISTORY_CAUSE_SIZE 120

/* Hashes of a part of the stock plan.  Both are 0 where nothing is to be remembered. */
typedef struct HistoryKeys
{
	uint64 shape; /* without its constants */
	uint64 exact;
} HistoryKeys;

typedef struct History
{
	uint64 key;
	int setbacks;
	TimestampTz avoided_until;
	char cause[HISTORY_CAUSE_SIZE];

	/* Only an exact key has these. */
	int runs;			   /* that were slow enough to be worth a comparison */
	double device_seconds; /* the least of those */
	double stock_seconds;  /* 0 until that has been timed */
	double stock_allowed;  /* the seconds that it was last given for that */
} History;

extern void history_request_memory(void);
extern void history_attach_memory(void);

extern uint64 history_key_with(uint64 key, ParamListInfo params);
extern History history_of(uint64 key);
extern void history_store(const History *history);
extern void history_avoid(uint64 key, const char *cause, double lost_seconds);
extern const char *history_objection(uint64 key);

#endif /* GPUEXT_HISTORY_H */
