/*
 * cached_index.c
 *		Hash tables and ranks that a device built from cached columns.
 *
 * Such a thing is known by the very columns that it was built from, which never
 * change, and goes when one of them does.  So it is valid for whoever has pinned
 * them.  It covers all their rows, whatever any query filters or may see.
 */
#include <stdlib.h>
#include <string.h>

#include "service/cache/cached_index.h"

static CachedIndex *all;

/* The result has one user. */
CachedIndex *
index_add(const IndexKey *key, EngineIndex *object, MemoryTier tier, size_t bytes, uint64_t tick)
{
	size_t size = key->count * sizeof(SegmentColumn *);
	CachedIndex *cached = allocate(sizeof(CachedIndex) + size);

	if (!cached)
		return NULL;
	*cached = (CachedIndex){.key = *key,
							.object = object,
							.tier = tier,
							.bytes = bytes,
							.users = 1,
							.last_used = tick,
							.next = all};
	cached->key.columns = memcpy(cached + 1, key->columns, size);
	for (uint32_t i = 0; i < key->count; i++)
		key->columns[i]->nindexes++;
	all = cached;
	return cached;
}

void
index_free(CachedIndex *cached)
{
	CachedIndex **link = &all;

	while (*link != cached)
		link = &(*link)->next;
	*link = cached->next;
	for (uint32_t i = 0; i < cached->key.count; i++)
		cached->key.columns[i]->nindexes--;
	free(cached);
}

/* Are both the same thing, perhaps of other segments? */
static bool
are_alike(const IndexKey *a, const IndexKey *b)
{
	bool alike = a->device == b->device && a->kind == b->kind && a->variant == b->variant &&
				 a->width == b->width && memcmp(&a->relation, &b->relation, sizeof(RelationKey)) == 0;

	for (uint32_t i = 0; alike && i < a->width; i++)
		alike = strcmp(a->columns[i]->key.text, b->columns[i]->key.text) == 0;
	return alike;
}

CachedIndex *
index_find(const IndexKey *key)
{
	CachedIndex *cached = all;

	while (cached && !(cached->key.count == key->count && are_alike(&cached->key, key) &&
					   memcmp(cached->key.columns, key->columns, key->count * sizeof(SegmentColumn *)) == 0))
		cached = cached->next;
	return cached;
}

CachedIndex *
index_using(const SegmentColumn *column)
{
	for (CachedIndex *cached = column->nindexes > 0 ? all : NULL; cached; cached = cached->next)
		for (uint32_t i = 0; i < cached->key.count; i++)
			if (cached->key.columns[i] == column)
				return cached;
	return NULL;
}

CachedIndex *
index_outdated_by(const IndexKey *key)
{
	CachedIndex *cached = all;

	while (cached && (cached->users > 0 || !are_alike(&cached->key, key)))
		cached = cached->next;
	return cached;
}

CachedIndex *
index_of_device(DeviceKind device)
{
	CachedIndex *cached = all;

	while (cached && cached->key.device != device)
		cached = cached->next;
	return cached;
}

/* The oldest that has no users, and was last used before a tick. */
CachedIndex *
index_oldest(DeviceKind budget, uint64_t before)
{
	CachedIndex *oldest = NULL;

	for (CachedIndex *cached = all; cached; cached = cached->next)
		if (tier_budget(cached->tier) == budget && cached->users == 0 &&
			cached->last_used < (oldest ? oldest->last_used : before))
			oldest = cached;
	return oldest;
}

/* Each counts with its first column. */
size_t
index_bytes(const SegmentColumn *column, DeviceKind budget)
{
	size_t bytes = 0;

	for (const CachedIndex *cached = column->nindexes > 0 ? all : NULL; cached; cached = cached->next)
		if (tier_budget(cached->tier) == budget && cached->key.columns[0] == column)
			bytes += cached->bytes;
	return bytes;
}
