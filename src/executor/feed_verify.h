/*
 * feed_verify.h
 *		Finds out whether the cached blocks that are in doubt have been written.
 */
#ifndef GPUEXT_FEED_VERIFY_H
#define GPUEXT_FEED_VERIFY_H

#include "executor/feed_exchange.h"

extern bool feed_verify(Feed *feed);

#endif /* GPUEXT_FEED_VERIFY_H */
