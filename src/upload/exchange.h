/*
 * exchange.h
 *		An upload's state, and its requests and replies.
 */
#ifndef GPUEXT_UPLOAD_EXCHANGE_H
#define GPUEXT_UPLOAD_EXCHANGE_H

#include "datatype/timestamp.h"

#include "cache/pack.h"
#include "cache/prewarm_queue.h"
#include "client/retry.h"

/* Summed over all of an upload's scans. */
typedef struct UploadTotals
{
	uint64 rows_cached;	  /* only a loader counts these */
	uint64 rows_streamed; /* read from the heap, whether or not they were then cached */
	uint64 rows_stored;
	uint64 rows_unstored;	 /* loaded, but the cache had no room */
	uint64 blocks_unsettled; /* that could not be loaded yet */
	int helpers;			 /* the most that loaded at once */
	uint64 device_ns;
} UploadTotals;

/* The range that is being loaded. */
typedef struct Loading
{
	CommitRequest commit;
	TransactionId horizon;
	uint64 definitions; /* their version, if a column is private */
	uint32 next;		/* block of the range */
	int credit;			/* more unsettled blocks than this end the search for settled ones */
	size_t bytes;
} Loading;

typedef struct TableUpload
{
	Relation relation;
	const Program *program;
	EState *estate;
	LoadPolicy policy;
	int max_helpers;
	bool is_whole;		  /* the caller will read to the end */
	bool may_reorder;	  /* it also takes the rows in any order */
	bool in_background;	  /* it gives way to others, and queues no columns for prewarming */
	TimestampTz deadline; /* for loading in the background */

	Channel *channel;
	Destination destination;
	UploadTotals totals;
	PrewarmColumns prewarm; /* its identity is 0 unless the columns are to be queued once the table is open */

	/* The conversation. */
	RequestKind sent;
	int slot; /* the one that is free, or holds the prepared request */
	RequestKind prepared_kind;
	bool is_full; /* the service wants no more of this supply */

	/* The walk over the table. */
	int traits;		  /* of the columns */
	uint64 keys_hash; /* as it was opened, unless the columns are harmless */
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
	BatchBuilder *builder;
	Loading *loading;
	bool checks_pages; /* of all cached blocks */
	bool finished;
	bool has_room;		  /* in the cache */
	uint32 ranges_loaded; /* since it was opened */
	uint32 shared_to;	  /* helpers have had their turn at the ranges before this */
} TableUpload;

extern bool upload_is_overdue(const TableUpload *upload);
extern bool upload_must_stop_loading(const TableUpload *upload);
extern void *upload_keep_copy(TableUpload *upload, void *array, const void *source, size_t size);

extern bool upload_send(TableUpload *upload, RequestKind kind, int slot);
extern bool upload_receive(TableUpload *upload, Reply *reply);
extern void upload_keep_answers(TableUpload *upload, const Reply *reply);
extern bool upload_await(TableUpload *upload);
extern bool upload_exchange(TableUpload *upload, RequestKind kind);
extern bool upload_send_prepared(TableUpload *upload);

#endif /* GPUEXT_UPLOAD_EXCHANGE_H */
