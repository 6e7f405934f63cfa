/*
 * feed.h
 *		Runs a program over a table on a device, and returns the result rows.
 */
#ifndef GPUEXT_FEED_H
#define GPUEXT_FEED_H

#include "executor/feed_exchange.h"

typedef enum FeedResult
{
	FEED_ROWS,
	FEED_END,
	FEED_FAILED
} FeedResult;

extern bool program_is_cacheable(Relation relation, const Program *program, ColumnKey *keys, Reason *reason);

extern bool feed_shortfall(const FeedTotals *totals, Reason *reason);

/* After a failure, the reason is in the channel. */
extern Feed *feed_create(Relation relation, const Program *program, EState *estate, Channel *channel,
						 bool retain);
extern bool feed_start(Feed *feed, const EngineBindings *bindings);
extern FeedResult feed_next(Feed *feed);
extern bool feed_open(Feed *feed, const EngineBindings *bindings);
extern bool feed_supply(Feed *feed, uint64 rows);
extern void feed_stop(Feed *feed);

#endif /* GPUEXT_FEED_H */
