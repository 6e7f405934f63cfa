/*
 * feed.h
 *		Opens a table on the service, and sends the rows that the cache lacks.
 */
#ifndef GPUEXT_FEED_H
#define GPUEXT_FEED_H

#include "executor/feed_exchange.h"

extern bool program_is_cacheable(Relation relation, const Program *program, ColumnKey *keys, Reason *reason);

extern bool feed_shortfall(const FeedTotals *totals, Reason *reason);

/* After a failure, the reason is in the channel. */
extern Feed *feed_create(Relation relation, const Program *program, EState *estate, Channel *channel);
extern bool feed_open(Feed *feed);
extern void feed_write_open(Feed *feed, int slot);
extern bool feed_finish_open(Feed *feed, int slot, const Reply *reply);
extern bool feed_supply(Feed *feed, uint64 rows);
extern bool feed_supply_in_order(Feed *feed, int steps);
extern void feed_stop(Feed *feed);

#endif /* GPUEXT_FEED_H */
