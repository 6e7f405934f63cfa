/*
 * visibility.c
 *		When cached blocks may stand in for the heap.
 *
 * A segment holds only blocks that were settled when they were loaded: each tuple
 * was visible to every snapshot, or to none.  Until such a block is written, its
 * cached rows are right for any snapshot, however old or new.
 *
 * A scan takes its snapshot, and then the log's position and a copy of the
 * visibility map.  A write after that is invisible to it, and the snapshot keeps
 * vacuum from removing the rows, so they can be fetched by row id later.  So the
 * scan may use a block that it knows to be unwritten up to its position.  A segment
 * records up to which position that is known, and there are four ways to know more:
 *
 * - The segment's position is not before the scan's.
 * - The block's all-visible bit is set, as it was at this same LSN of the map page.
 *   Any write clears the bit, and setting it again advances that LSN.
 * - No record between the two positions writes the block (log.c).
 * - The heap page has the LSN that it was loaded with.
 *
 * The first two cost nothing.  Where they leave blocks in doubt, the scan takes the
 * cheaper of the others, and the segment then has the scan's position and map.  A
 * block that was written is read from the heap under the snapshot, or loaded again.
 *
 * A writer looks for predicate locks with the page locked, before it clears the bit
 * or logs its record.  So while the table has other writers, a serializable scan
 * trusts only the pages, whose locks it waits for.
 */
#include "postgres.h"

#include <endian.h>

#include "access/parallel.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"
#include "storage/lock.h"

#include "cache/visibility.h"

/* The map's layout, which visibilitymap.c keeps to itself. */
#define BLOCKS_PER_MAP_BYTE (BITS_PER_BYTE / BITS_PER_HEAPBLOCK)
#define BLOCKS_PER_MAP_PAGE ((BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * BLOCKS_PER_MAP_BYTE)
#define MAP_WORDS (BLOCKS_PER_MAP_PAGE / 32)
#define ALL_VISIBLE_BITS UINT64CONST(0x5555555555555555)

typedef struct MapPage
{
	XLogRecPtr lsn;
	bool is_full;				/* all of its blocks are all-visible, and the bits are not set */
	uint32 bits[MAP_WORDS + 3]; /* the all-visible ones, with zeros after them */
} MapPage;

Oid unchanging_namespace = InvalidOid;

/*
 * Is every change to a row a new version of it?  Other kinds use the heap too: a sequence is
 * overwritten in place, mostly without a log record.  So are some rows of the catalogs.
 */
bool
relation_is_versioned(Relation relation, Reason *reason)
{
	char kind = relation->rd_rel->relkind;

	if (kind != RELKIND_RELATION && kind != RELKIND_MATVIEW)
		return give_reason(reason, "the relation is not a table or a materialized view", NULL);
	return !IsCatalogRelation(relation) || give_reason(reason, "the table is a system catalog", NULL);
}

bool
relation_is_cacheable(Relation relation, Reason *reason)
{
	if (!relation_is_versioned(relation, reason))
		return false;
	if (RelationGetNamespace(relation) == unchanging_namespace)
		return true;

	/* Without WAL there are no LSNs. */
	if (!RelationIsPermanent(relation))
		return give_reason(reason, "the table is temporary or unlogged", "Use a table that is logged.");

	/* COPY FREEZE appends to such a table without clearing bits. */
	if (!RelationNeedsWAL(relation) || relation->rd_createSubid != InvalidSubTransactionId ||
		RelationFirstNewFileSubid(relation) != InvalidSubTransactionId)
		return give_reason(reason, "the table was created or rewritten in this transaction", "Commit first.");
	if (IsParallelWorker())
		return give_reason(reason, "a parallel worker cannot tell whether the table is new", NULL);

	/* Vacuum would no longer wait for our snapshot. */
	if (OldSnapshotThresholdActive())
		return give_reason(reason, "old_snapshot_threshold is set", NULL);
	if (BLOCKS_PER_MAP_PAGE % RANGE_BLOCKS != 0)
		return give_reason(reason, "the server was built with another block size", NULL);
	return true;
}

RelationKey
relation_key(Relation relation)
{
	return (RelationKey){MyDatabaseId, RelationGetRelid(relation), RelationFileTablespace(relation),
						 RelationFileNumber(relation)};
}

/* The all-visible bits in a word of the map, side by side. */
static uint64
even_bits(uint64 word)
{
	word &= ALL_VISIBLE_BITS;
	word = (word | word >> 1) & UINT64CONST(0x3333333333333333);
	word = (word | word >> 2) & UINT64CONST(0x0F0F0F0F0F0F0F0F);
	word = (word | word >> 4) & UINT64CONST(0x00FF00FF00FF00FF);
	word = (word | word >> 8) & UINT64CONST(0x0000FFFF0000FFFF);
	return (word | word >> 16) & UINT64CONST(0x00000000FFFFFFFF);
}

static void
extract_bits(const uint32 *bits, uint32 first, uint32 count, BlockSet *set)
{
	const uint32 *next = bits + first / 32;

	for (uint32 done = 0; done < count; done += 64, next += 2)
	{
		uint64 word = (uint64) ((next[0] | (uint64) next[1] << 32 | (uint128) next[2] << 64) >> first % 32);

		set->words[done / 64] = count - done < 64 ? word & ((UINT64CONST(1) << (count - done)) - 1) : word;
	}
}

static bool
is_all_visible(const uint64 *map)
{
	uint64 common = ALL_VISIBLE_BITS;

	for (size_t i = 0; i + 4 <= MAP_WORDS; i += 4)
		common &= (map[i] & map[i + 1]) & (map[i + 2] & map[i + 3]);
	for (size_t i = MAP_WORDS / 4 * 4; i < MAP_WORDS; i++)
		common &= map[i];
	return common == ALL_VISIBLE_BITS;
}

/* Copies the map page of a heap block. */
static void
copy_map_page(Relation relation, BlockNumber block, MapPage *page)
{
	uint64 map[MAP_WORDS];
	Buffer buffer = InvalidBuffer;

	(void) visibilitymap_get_status(relation, block, &buffer);
	if (!BufferIsValid(buffer))
	{
		*page = (MapPage){InvalidXLogRecPtr};
		return;
	}
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page->lsn = BufferGetLSNAtomic(buffer);
	page->is_full = is_all_visible((const uint64 *) PageGetContents(BufferGetPage(buffer)));
	if (!page->is_full)
		memcpy(map, PageGetContents(BufferGetPage(buffer)), sizeof(map));
	UnlockReleaseBuffer(buffer);
	for (size_t i = 0; !page->is_full && i < lengthof(page->bits); i++)
		page->bits[i] = i < MAP_WORDS ? (uint32) even_bits(le64toh(map[i])) : 0;
}

/* Returns the number of ranges.  The caller has its snapshot, and its predicate lock. */
uint32
visibility_copy(Relation relation, BlockNumber nblocks, RangeVisibility *ranges)
{
	BlockSet whole = block_set_of_range(0, RANGE_BLOCKS);
	uint32 count = 0;
	MapPage page;

	for (BlockNumber first = 0; first < nblocks && count < MAX_RANGES; first += RANGE_BLOCKS, count++)
	{
		if (first % BLOCKS_PER_MAP_PAGE == 0)
			copy_map_page(relation, first, &page);
		if (page.is_full && nblocks - first >= RANGE_BLOCKS)
			ranges[count] = (RangeVisibility){page.lsn, whole};
		else if (page.is_full)
			ranges[count] = (RangeVisibility){page.lsn, block_set_of_range(count, nblocks)};
		else
		{
			ranges[count] = (RangeVisibility){.map_lsn = page.lsn};
			extract_bits(page.bits, first % BLOCKS_PER_MAP_PAGE, Min(RANGE_BLOCKS, nblocks - first),
						 &ranges[count].all_visible);
		}
	}
	return count;
}

/* From the map itself: pg_class lags behind writes. */
double
all_visible_share(Relation relation)
{
	BlockNumber nblocks = RelationGetNumberOfBlocks(relation);
	uint64 all_visible = 0;
	MapPage page;

	for (uint64 first = 0; first < nblocks; first += BLOCKS_PER_MAP_PAGE)
	{
		copy_map_page(relation, (BlockNumber) first, &page);
		all_visible +=
			page.is_full ? BLOCKS_PER_MAP_PAGE : pg_popcount((const char *) page.bits, sizeof(page.bits));
	}
	return all_visible >= nblocks ? 1.0 : (double) all_visible / nblocks;
}

FileSpot
range_spot(Relation relation, uint32 range)
{
	BlockNumber block = range * RANGE_BLOCKS;
	FileSpot spot = {.offset = (uint64) (block % RELSEG_SIZE) * BLCKSZ};
	char *path = RelationFilePath(relation);

	snprintf(spot.path, sizeof(spot.path), block < RELSEG_SIZE ? "%s" : "%s.%u", path, block / RELSEG_SIZE);
	pfree(path);
	return spot;
}

/* After the scan has taken its predicate lock, which any later writer sees. */
bool
must_check_pages(Relation relation)
{
	VirtualTransactionId *writers;
	LOCKTAG tag;
	int count;

	if (!IsolationIsSerializable())
		return false;
	SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(relation));
	writers = GetLockConflicts(&tag, ShareLock, &count);
	pfree(writers);
	return count > 0;
}
