/*
 * readings.c
 *		Readings of whole tables that have ended, and that the next one may take over.
 *
 * Pinning and leasing take microseconds for each range, which adds up to more than a GPU needs for the
 * rows.  So a reading that had all of its table from the cache is parked with its pins and leases.  It
 * serves the next one by the first two rules of cache/visibility.c.
 *
 * A parked reading keeps nothing from being evicted, since it is ended first.
 */
#include <stdlib.h>

#include "service/cache/cache_store.h"
#include "service/cache/readings.h"

#define MOST_PARKED 128
#define FEWEST_RANGES 4

/* What a device's description of a piece's column takes, with its lease and its pin. */
#define COLUMN_BYTES 256

typedef struct Parked
{
	Reading reading;
	uint64_t last_used;
} Parked;

/* These are under the cache's lock.  The oldest comes first. */
static Parked parked[MOST_PARKED];
static int nparked;

/* Changes whenever a reading that is under way may have something that a new one would not get. */
static _Atomic uint64_t generation;

uint64_t
readings_generation(void)
{
	return generation;
}

static size_t
reading_bytes(const Reading *reading)
{
	return reading->table.nranges * (sizeof(Range) + sizeof(RangeVisibility) + sizeof(EnginePiece) +
									 (reading->table.row_type.ncolumns + (size_t) 1) * COLUMN_BYTES);
}

/* The cache learns only now of the uses and the proofs of all that took the reading over. */
static void
end_reading(Reading *reading, uint64_t last_used)
{
	Table *table = &reading->table;
	Leases *leases = &reading->group.leases;

	for (const Lease *lease = leases->items; lease < leases->items + leases->count; lease++)
	{
		lease->source->last_used = max(lease->source->last_used, last_used);
		cache_end_lease(lease);
	}
	for (Range *range = table->ranges; range < table->ranges + table->nranges; range++)
	{
		Layer *base = &range->layers[LAYER_BASE];
		Proof proof = range_proof(table, range, &base->served);

		add_proof(base->pin.segment, &proof);
		unpin(&base->pin);
	}
	leases_free(leases);
	device_engine(reading->device)->description_destroy(reading->group.description);
	free(reading->group.pieces);
	free(reading->group.pins);
	free(table->ranges);
	free(table->keys);
	free(reading->seen);
}

static Parked
unpark(int place)
{
	Parked taken = parked[place];

	memmove(parked + place, parked + place + 1, (--nparked - place) * sizeof(Parked));
	cache.used[DEVICE_CPU] -= reading_bytes(&taken.reading);
	return taken;
}

static void
end_parked(int place)
{
	Parked taken = unpark(place);

	end_reading(&taken.reading, taken.last_used);
}

void
readings_end(const RelationKey *relation)
{
	generation++;
	for (int i = nparked - 1; i >= 0; i--)
		if (!relation || memcmp(&parked[i].reading.table.relation, relation, sizeof(*relation)) == 0)
			end_parked(i);
}

static bool
has_only_bases(const Reading *reading)
{
	const Table *table = &reading->table;
	const PieceGroup *group = &reading->group;
	uint32_t blocks = 0;

	for (const Lease *lease = group->leases.items; lease < group->leases.items + group->leases.count; lease++)
		if (!lease->source || lease->tier == TIER_MAPPED)
			return false;
	for (uint32_t i = 0; i < table->nranges; i++)
	{
		const Layer *layers = table->ranges[i].layers;
		const EnginePiece *piece = &group->pieces[i];

		if (!layers[LAYER_BASE].pin.segment || layers[LAYER_PATCH].pin.segment || piece->live ||
			piece->first_row > 0 || piece->end_row < layers[LAYER_BASE].pin.segment->row_ids->data.rows)
			return false;
		blocks += block_set_size(&layers[LAYER_BASE].served);
	}
	return blocks == table->nblocks;
}

/*
 * Takes a reading with its table, to which the cache served every block, and its last group.  Fills in the
 * rest, if it is fit to be parked.
 */
bool
reading_make(Reading *reading)
{
	Table *table = &reading->table;
	PieceGroup *group = &reading->group;

	if (table->nranges < FEWEST_RANGES || table->strict || group->npieces != table->nranges ||
		!has_only_bases(reading) ||
		!grow((void **) &group->pins, &group->pins_capacity, group->npieces, sizeof(Pin *)) ||
		!(reading->seen = allocate(table->nranges * sizeof(RangeVisibility))))
		return false;
	reading->rows = 0;
	reading->is_all_visible = true;
	for (uint32_t i = 0; i < table->nranges; i++)
	{
		Range *range = &table->ranges[i];
		BlockSet unmapped = block_set_without(range->layers[LAYER_BASE].served, &range->seen.all_visible);

		reading->rows += group->pieces[i].end_row;
		reading->is_all_visible &= block_set_is_empty(&unmapped);
		reading->seen[i] = range->seen;
		group->pins[i] = &range->layers[LAYER_BASE].pin;
		range->given[LAYER_BASE] = false;
	}
	return true;
}

/* Takes all that the reading has.  The generation is that at which it began. */
void
reading_park(const Reading *reading, uint64_t since)
{
	Parked ended = {.reading = *reading};
	size_t bytes = reading_bytes(reading);

	cache_lock();
	ended.last_used = cache.ticks;
	if (nparked == MOST_PARKED)
		end_parked(0);
	if (since == generation && cache.used[DEVICE_CPU] + bytes <= device_limits(DEVICE_CPU)->cache)
	{
		cache.used[DEVICE_CPU] += bytes;
		parked[nparked++] = ended;
	}
	else
		end_reading(&ended.reading, ended.last_used);
	cache_unlock();
}

static bool
reads_same(const Reading *a, const Reading *b)
{
	const RowType *row_type = &a->table.row_type;
	bool same = a->device == b->device && row_type->ncolumns == b->table.row_type.ncolumns &&
				row_type->utf8 == b->table.row_type.utf8 &&
				memcmp(&a->table.relation, &b->table.relation, sizeof(RelationKey)) == 0 &&
				memcmp(row_type->types, b->table.row_type.types, row_type->ncolumns) == 0;

	for (int i = 0; same && i < row_type->ncolumns; i++)
		same = strcmp(a->table.keys[i].text, b->table.keys[i].text) == 0;
	return same;
}

static bool
is_unwritten(const Reading *old, const Table *table, const RangeVisibility *seen)
{
	return old->table.nblocks == table->nblocks && old->table.nranges == table->nranges &&
		   (old->table.position >= table->position ||
			(old->is_all_visible && memcmp(old->seen, seen, table->nranges * sizeof(*seen)) == 0));
}

/* Takes a reading with its device, and a table that has no ranges yet.  True if it has become a parked one.
 */
bool
reading_take(Reading *reading, const RangeVisibility *seen)
{
	Table wanted = reading->table;
	Parked taken = {0};

	if (wanted.nranges < FEWEST_RANGES || wanted.strict)
		return false;
	cache_lock();
	for (int i = nparked - 1; i >= 0 && !taken.reading.seen; i--)
		if (reads_same(&parked[i].reading, reading))
			taken = unpark(i);
	cache_unlock();
	if (!taken.reading.seen)
		return false;
	if (!is_unwritten(&taken.reading, &wanted, seen))
	{
		cache_lock();
		end_reading(&taken.reading, taken.last_used);
		cache_unlock();
		return false;
	}
	*reading = taken.reading;
	reading->table.position = max(reading->table.position, wanted.position);
	reading->table.rows_read = 0;
	free(wanted.keys);
	return true;
}
