/*
 * feed_requests.h
 *		Walks a table in block order and prepares the requests that scan it.
 */
#ifndef GPUEXT_FEED_REQUESTS_H
#define GPUEXT_FEED_REQUESTS_H

#include "executor/feed_exchange.h"

/* Starting a helper takes about as long as loading a range. */
#define RANGES_PER_HELPER 2

extern void feed_make_tools(Feed *feed);
extern void feed_release_tools(Feed *feed);
extern bool feed_prepare(Feed *feed);
extern bool feed_load_range(Feed *feed, uint32 range);
extern uint32 feed_cold_ranges(const Feed *feed, uint16 *ranges);
extern bool feed_wants_helpers(const Feed *feed);

#endif /* GPUEXT_FEED_REQUESTS_H */
