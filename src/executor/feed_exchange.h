/*
 * feed_exchange.h
 *		A feed's state, and its requests and replies.
 */
#ifndef GPUEXT_FEED_EXCHANGE_H
#define GPUEXT_FEED_EXCHANGE_H

#include "datatype/timestamp.h"

#include "cache/pack.h"
#include "cache/wishes.h"
#include "client/retry.h"

/* Summed over all of a feed's scans. */
typedef struct FeedTotals
{
	uint64 rows_cached;	  /* only a loader counts these */
	uint64 rows_streamed; /* read from the heap, whether or not they were then cached */
	uint64 rows_stored;
	uint64 rows_unstored;	 /* loaded, but the cache had no room */
	uint64 blocks_unsettled; /* that could not be loaded yet */
	int helpers;			 /* the most that loaded at once */
	uint64 device_ns;
} FeedTotals;

/* The range that is being loaded. */
typedef struct Loading
{
	CommitRequest commit;
	TransactionId horizon;
	uint32 next; /* block of the range */
	int credit;	 /* more unsettled blocks than this end the search for settled ones */
	size_t bytes;
} Loading;

typedef struct Feed
{
	Relation relation;
	const Program *program;
	EState *estate;
	LoadPolicy policy;
	int max_helpers;
	bool is_whole;		  /* the caller will read to the end */
	bool in_background;	  /* it gives way to others, and makes no wishes */
	TimestampTz deadline; /* for loading in the background */

	Channel *channel;
	Destination destination;
	FeedTotals totals;
	WishedColumns wish; /* its identity is 0 unless it is to be made once the table is open */

	/* The conversation. */
	RequestKind sent;
	int slot; /* the one that is free, or holds the prepared request */
	RequestKind prepared_kind;
	bool is_full; /* the service wants no more of this supply */

	/* The walk over the table. */
	XLogRecPtr position;
	BlockNumber nblocks;
	uint32 nranges;
	RangeVisibility *seen;
	RangeAnswer *answers;
	BlockNumber next_block;
	BlockNumber stepped_to;
	uint32 step_rows;
	int next_line;
	HeapReader *reader;
	Packer *packer;
	Loading *loading;
	bool checks_pages; /* of all cached blocks */
	bool finished;
	bool has_room;		  /* in the cache */
	uint32 ranges_loaded; /* since it was opened */
	uint32 shared_to;	  /* helpers have had their turn at the ranges before this */
} Feed;

extern bool feed_is_overdue(const Feed *feed);
extern bool feed_must_stop_loading(const Feed *feed);
extern void *feed_keep_copy(Feed *feed, void *array, const void *source, size_t size);

extern bool feed_send(Feed *feed, RequestKind kind, int slot);
extern bool feed_receive(Feed *feed, Reply *reply);
extern void feed_keep_answers(Feed *feed, const Reply *reply);
extern bool feed_await(Feed *feed);
extern bool feed_exchange(Feed *feed, RequestKind kind);
extern bool feed_send_prepared(Feed *feed);

#endif /* GPUEXT_FEED_EXCHANGE_H */
