/*
 * cache_list.c
 *		What gpuext_cache shows.
 */
#include "service/cache/cache.h"
#include "service/cache/cache_store.h"

static bool
is_newest(const Segment *segment, const SegmentColumn *column)
{
	const Segment *newer = *cache_bucket(&segment->relation, segment->range);

	while (newer != segment && !(segment_is_of(newer, &segment->relation, segment->range) &&
								 newer->layer == segment->layer && column_like(newer, column)))
		newer = newer->next;
	return newer == segment;
}

static void
add_bytes(CacheEntry *entry, const SegmentColumn *column)
{
	entry->host_bytes += column_host_bytes(column) + column->copies[TIER_CPU].bytes +
						 column->copies[TIER_MAPPED].bytes + index_bytes(column, DEVICE_CPU);
	entry->gpu_bytes += column->copies[TIER_GPU].bytes + index_bytes(column, DEVICE_CUDA);
}

/* Sums segments by table and column.  Row ids count with a segment's first column. */
uint32_t
cache_list(uint32_t database, CacheEntry *entries, uint32_t capacity)
{
	uint32_t count = 0;

	cache_lock();
	foreach_segment()
	{
		for (int i = 0; i < segment->ncolumns && segment->relation.database == database; i++)
		{
			const SegmentColumn *column = listed_column(segment, i);
			CacheEntry *entry = entries;

			while (entry < entries + count && (entry->relation != segment->relation.relation ||
											   strcmp(entry->key.text, column->key.text) != 0))
				entry++;
			if (entry == entries + capacity)
				continue;
			if (entry == entries + count)
				entries[count++] = (CacheEntry){
					.relation = segment->relation.relation, .key = column->key, .label = column->label};
			add_bytes(entry, column);
			if (i == 0)
				add_bytes(entry, segment->row_ids);
			if (is_newest(segment, column))
			{
				entry->rows += segment_rows(segment, &segment->proof.intact, 0, RANGE_BLOCKS);
				entry->blocks += block_set_size(&segment->proof.intact);
			}
		}
	}
	cache_unlock();
	return count;
}
