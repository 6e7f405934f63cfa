/*
 * tables.c
 *		Makes a table for trials: frozen, with the same rows each time, and never written again.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "common/pg_prng.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"

#include "calibration/calibration.h"

#define BATCH_ROWS 1000
#define KINDS 100
#define MOST_CENTS 1000000
#define SHORTEST_WORD 3
#define LONGEST_WORD 20

void
run_command(const char *command)
{
	if (SPI_execute(command, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", command);
}

static void
fill_row(TupleTableSlot *slot, int id, int rows, pg_prng_state *random)
{
	char word[LONGEST_WORD];
	int length = (int) pg_prng_uint64_range(random, SHORTEST_WORD, LONGEST_WORD);

	for (int i = 0; i < length; i++)
		word[i] = (char) ('a' + pg_prng_uint32(random) % 26);
	ExecClearTuple(slot);
	slot->tts_values[0] = Int32GetDatum(id);
	slot->tts_values[1] = Int32GetDatum((int32) (pg_prng_uint32(random) % rows));
	slot->tts_values[2] = Int32GetDatum((int32) (pg_prng_uint32(random) % KINDS));
	slot->tts_values[3] = NumericGetDatum(int64_div_fast_to_numeric(pg_prng_uint32(random) % MOST_CENTS, 2));
	slot->tts_values[4] = PointerGetDatum(cstring_to_text_with_len(word, length));
	memset(slot->tts_isnull, 0, slot->tts_tupleDescriptor->natts * sizeof(bool));
	ExecStoreVirtualTuple(slot);
}

static void
fill_table(Relation relation, int rows)
{
	MemoryContext batch =
		AllocSetContextCreate(CurrentMemoryContext, "gpuext trial rows", ALLOCSET_DEFAULT_SIZES);
	BulkInsertState state = GetBulkInsertState();
	TupleDesc columns = CreateTupleDescCopy(RelationGetDescr(relation));
	TupleTableSlot *slots[BATCH_ROWS];
	pg_prng_state random;

	pg_prng_seed(&random, rows);
	for (int first = 0; first < rows; first += BATCH_ROWS)
	{
		int count = Min(BATCH_ROWS, rows - first);
		MemoryContext caller = MemoryContextSwitchTo(batch);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < count; i++)
		{
			slots[i] = MakeSingleTupleTableSlot(columns, &TTSOpsHeapTuple);
			fill_row(slots[i], first + i, rows, &random);
		}
		table_multi_insert(relation, slots, count, GetCurrentCommandId(true),
						   TABLE_INSERT_FROZEN | TABLE_INSERT_SKIP_FSM, state);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(batch);
	}
	FreeBulkInsertState(state);
	MemoryContextDelete(batch);
}

void
make_trial_table(Oid schema, const char *name, int rows)
{
	const char *full_name = quote_qualified_identifier(get_namespace_name(schema), name);
	Relation relation;

	run_command(psprintf("CREATE UNLOGGED TABLE %s (id int, ref int, kind int, amount numeric(8,2), word "
						 "pg_catalog.text COLLATE pg_catalog.\"C\") USING heap",
						 full_name));
	relation = table_open(get_relname_relid(name, schema), NoLock);
	fill_table(relation, rows);
	table_close(relation, NoLock);
	run_command(psprintf("ANALYZE %s", full_name));
}
