/*
 * verify.c
 *		Finds out whether the cached blocks that are in doubt have been written.
 *
 * cache/visibility.c has the rules.
 */
#include "postgres.h"

#include "cache/log.h"
#include "upload/requests.h"
#include "upload/verify.h"

/* Looking at a page takes about as long as reading so much of the log, and a flush as looking at so many. */
#define LOG_BYTES_PER_PAGE 1024
#define PAGES_PER_FLUSH 1024

static bool
prefers_log(const TableUpload *upload, XLogRecPtr from, uint64 pages)
{
	if (upload->checks_pages || gpuext_test_cache == TEST_CACHE_BY_PAGES)
		return false;
	return gpuext_test_cache == TEST_CACHE_BY_LOG ||
		   (upload->position - from) / LOG_BYTES_PER_PAGE +
				   (log_is_readable(upload->position) ? 0 : PAGES_PER_FLUSH) <
			   pages;
}

static bool
send_page_lsns(TableUpload *upload)
{
	VerifyRequest *request = channel_slot(upload->channel, upload->slot);

	upload_make_tools(upload);
	request->count = 0;
	for (uint32 range = 0; range < upload->nranges; range++)
	{
		const RangeAnswer *answer = &upload->answers[range];

		for (uint32 i = 0; answer->state == RANGE_STALE && i < RANGE_BLOCKS; i++)
		{
			if (!block_set_has(&answer->blocks, i))
				continue;
			heap_reader_pin(upload->reader, range * RANGE_BLOCKS + i);
			request->blocks[request->count] = upload->reader->block;
			request->page_lsns[request->count++] = upload->reader->lsn;
		}
		if (request->count + RANGE_BLOCKS <= VERIFY_BLOCKS && range + 1 < upload->nranges)
			continue;
		heap_reader_release(upload->reader);
		if (!upload_exchange(upload, REQUEST_VERIFY))
			return false;
		request->count = 0;
	}
	return true;
}

/* Leaves no range stale, unless it fails.  No request is outstanding or prepared. */
bool
upload_verify(TableUpload *upload)
{
	BlockSet *written = channel_range_lists(upload->channel)->written;
	XLogRecPtr from = upload->position;
	uint64 pages = 0;
	bool known;

	for (const RangeAnswer *answer = upload->answers; answer < upload->answers + upload->nranges; answer++)
	{
		if (answer->state != RANGE_STALE)
			continue;
		from = Min(from, answer->position);
		pages += block_set_size(&answer->blocks);
	}
	if (pages == 0)
		return true;

	memset(written, 0, upload->nranges * sizeof(BlockSet));
	known = gpuext_test_cache == TEST_CACHE_TRUST_DOUBTFUL ||
			(prefers_log(upload, from, pages) &&
			 log_find_written(upload->relation, upload->answers, upload->nranges, from, upload->position,
							  written));
	if (!known)
	{
		if (!send_page_lsns(upload))
			return false;
		memset(written, 0, upload->nranges * sizeof(BlockSet));
	}
	return upload_exchange(upload, REQUEST_RESOLVE);
}
