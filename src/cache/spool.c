/*
 * spool.c
 *		Keeps rows so that they can be fetched again in any order.
 *
 * A tuplestore cannot seek.  Here a row's id is its number while rows fit in
 * memory, and after that its offset in a temporary file, with the top bit set.
 * The next id is known before its row is, as a batch needs it first.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/tablespace.h"
#include "storage/buffile.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "cache/spool.h"

#define IN_FILE (UINT64CONST(1) << 63)

/* Memory is counted in blocks, so they stay small. */
#define BLOCK_BYTES ((Size) 64 * 1024)

struct Spool
{
	MemoryContext parent;
	MemoryContext context;
	ResourceOwner owner;
	size_t memory;

	List *rows;
	BufFile *file;
	uint64 file_size;
	bool at_end;
	MinimalTuple fetched;
};

Spool *
spool_create(size_t memory)
{
	Spool *spool = palloc0(sizeof(Spool));

	spool->parent = CurrentMemoryContext;
	spool->owner = CurrentResourceOwner;
	spool->memory = memory;
	return spool;
}

uint64
spool_next_id(const Spool *spool)
{
	return spool->file ? IN_FILE | spool->file_size : (uint64) list_length(spool->rows);
}

/* The file must outlive any subtransaction in which a cursor is fetched. */
static void
open_file(Spool *spool)
{
	ResourceOwner caller = CurrentResourceOwner;

	PrepareTempTablespaces();
	CurrentResourceOwner = spool->owner;
	spool->file = BufFileCreateTemp(false);
	CurrentResourceOwner = caller;
	spool->at_end = true;
}

static void
seek(Spool *spool, uint64 offset)
{
	if (BufFileSeek(spool->file, 0, (off_t) offset, SEEK_SET) != 0)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not seek in a temporary file of gpuext")));
}

void
spool_add(Spool *spool, TupleTableSlot *slot)
{
	MemoryContext caller;
	MinimalTuple row;

	if (!spool->context)
		spool->context = AllocSetContextCreate(spool->parent, "gpuext spool", 0,
											   (Size) ALLOCSET_SMALL_INITSIZE, BLOCK_BYTES);
	caller = MemoryContextSwitchTo(spool->context);
	row = ExecCopySlotMinimalTuple(slot);
	if (spool->file)
	{
		if (!spool->at_end)
			seek(spool, spool->file_size);
		spool->at_end = true;
		BufFileWrite(spool->file, row, row->t_len);
		spool->file_size += row->t_len;
		pfree(row);
	}
	else
	{
		spool->rows = lappend(spool->rows, row);
		if (MemoryContextMemAllocated(spool->context, false) > spool->memory ||
			list_length(spool->rows) > (int) (MaxAllocSize / sizeof(ListCell) / 4))
			open_file(spool);
	}
	MemoryContextSwitchTo(caller);
}

static void
read_exactly(Spool *spool, void *target, size_t size)
{
	if (BufFileRead(spool->file, target, size) != size)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not read a temporary file of gpuext")));
}

/* The row stays valid until the next fetch. */
void
spool_fetch(Spool *spool, uint64 id, TupleTableSlot *slot)
{
	uint32 size;

	if (id >= spool_next_id(spool))
		elog(ERROR, "gpuext has not kept a row that it needs");
	if (!(id & IN_FILE))
	{
		ExecStoreMinimalTuple(list_nth(spool->rows, (int) id), slot, false);
		return;
	}
	ExecClearTuple(slot);
	if (spool->fetched)
		pfree(spool->fetched);
	spool->fetched = NULL;
	spool->at_end = false;
	seek(spool, id & ~IN_FILE);
	read_exactly(spool, &size, sizeof(size));
	spool->fetched = MemoryContextAlloc(spool->context, size);
	spool->fetched->t_len = size;
	read_exactly(spool, (char *) spool->fetched + sizeof(size), size - sizeof(size));
	ExecStoreMinimalTuple(spool->fetched, slot, false);
}

void
spool_clear(Spool *spool)
{
	if (spool->file)
		BufFileClose(spool->file);
	if (spool->context)
		MemoryContextReset(spool->context);
	spool->rows = NIL;
	spool->file = NULL;
	spool->file_size = 0;
	spool->fetched = NULL;
}
