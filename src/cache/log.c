/*
 * log.c
 *		Finds in the write-ahead log which blocks of a table were written.
 *
 * That takes time by the amount written since the last scan, and not by the size
 * of the table.  The log is only read, and nothing holds it back: if a part is
 * gone or on another timeline, the caller looks at the pages instead.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/heapam_xlog.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogreader.h"
#include "access/xlogrecovery.h"
#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "cache/log.h"

typedef struct LogFiles
{
	TimeLineID timeline;
	XLogRecPtr end;
	XLogSegNo number;
	int descriptor; /* of that file, or -1 */
} LogFiles;

/* The end of the last record.  Every write that an earlier snapshot sees lies before it. */
XLogRecPtr
log_position(void)
{
	XLogRecPtr next;

	if (RecoveryInProgress())
		return GetXLogReplayRecPtr(NULL);

	/* That is where the next record starts, which is past the header of a page that may not exist yet. */
	next = GetXLogInsertRecPtr();
	if (XLogSegmentOffset(next, wal_segment_size) < XLOG_BLCKSZ)
		return next % XLOG_BLCKSZ == SizeOfXLogLongPHD ? next - SizeOfXLogLongPHD : next;
	return next % XLOG_BLCKSZ == SizeOfXLogShortPHD ? next - SizeOfXLogShortPHD : next;
}

/* If not, reading must first flush it. */
bool
log_is_readable(XLogRecPtr position)
{
	return RecoveryInProgress() || GetXLogWriteRecPtr() >= position;
}

static void
close_file(LogFiles *files)
{
	if (files->descriptor >= 0)
		CloseTransientFile(files->descriptor);
	files->descriptor = -1;
}

/* Unlike PostgreSQL's, this neither waits nor raises an error. */
static int
read_page(XLogReaderState *reader, XLogRecPtr page, int needed, XLogRecPtr record, char *buffer)
{
	LogFiles *files = reader->private_data;
	char path[MAXPGPATH];
	XLogSegNo number;

	XLByteToSeg(page, number, wal_segment_size);
	if (files->descriptor < 0 || number != files->number)
	{
		close_file(files);
		XLogFilePath(path, files->timeline, number, wal_segment_size);
		files->descriptor = OpenTransientFile(path, O_RDONLY | PG_BINARY);
		files->number = number;
	}
	if (page + needed > files->end || files->descriptor < 0 ||
		pread(files->descriptor, buffer, XLOG_BLCKSZ, (off_t) XLogSegmentOffset(page, wal_segment_size)) !=
			XLOG_BLCKSZ)
		return -1;
	return (int) Min(files->end - page, XLOG_BLCKSZ);
}

/* Pruning, freezing, locking and hints leave a settled block's rows as they are, each at its line. */
static bool
keeps_rows(XLogReaderState *reader)
{
	uint8 info = XLogRecGetInfo(reader) & ~XLR_INFO_MASK;

	switch (XLogRecGetRmid(reader))
	{
		case RM_HEAP_ID:
			return (info & XLOG_HEAP_OPMASK) == XLOG_HEAP_LOCK;
		case RM_HEAP2_ID:
			return (info & XLOG_HEAP_OPMASK) != XLOG_HEAP2_MULTI_INSERT;
		case RM_XLOG_ID:
			return info == XLOG_FPI_FOR_HINT;
		default:
			return false;
	}
}

static void
note_blocks(XLogReaderState *reader, Relation relation, const RangeAnswer *ranges, uint32 nranges,
			BlockSet *written)
{
	for (int id = 0; id <= XLogRecMaxBlockId(reader); id++)
	{
		const DecodedBkpBlock *block = XLogRecGetBlock(reader, id);
		uint32 range;

		if (!block->in_use || block->forknum != MAIN_FORKNUM || !BlockIsOfRelation(block, relation))
			continue;
		range = block->blkno / RANGE_BLOCKS;
		if (range < nranges && reader->EndRecPtr > ranges[range].position)
			block_set_add(&written[range], block->blkno % RANGE_BLOCKS);
	}
}

/* Adds the blocks that were written after their range's position.  False if the log cannot tell. */
bool
log_find_written(Relation relation, const RangeAnswer *ranges, uint32 nranges, XLogRecPtr from, XLogRecPtr to,
				 BlockSet *written)
{
	LogFiles files = {.end = to, .descriptor = -1};
	XLogReaderState *reader =
		XLogReaderAllocate(wal_segment_size, NULL, XL_ROUTINE(.page_read = read_page), &files);
	bool ok = true;

	if (!reader)
		return false;
	if (RecoveryInProgress())
		(void) GetXLogReplayRecPtr(&files.timeline);
	else
		files.timeline = GetWALInsertionTimeLine();
	if (!log_is_readable(to))
		XLogFlush(to);

	for (XLogBeginRead(reader, from); ok && reader->EndRecPtr < to;)
	{
		char *error;

		CHECK_FOR_INTERRUPTS();

		/* A database's files are copied and moved without a record for each block. */
		ok = XLogReadRecord(reader, &error) != NULL && XLogRecGetRmid(reader) != RM_DBASE_ID;
		if (ok && !keeps_rows(reader))
			note_blocks(reader, relation, ranges, nranges, written);
	}
	close_file(&files);
	XLogReaderFree(reader);
	return ok;
}
