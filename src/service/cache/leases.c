/*
 * leases.c
 *		The device copies that a group of pieces uses.
 */
#include <stdlib.h>

#include "service/cache/leases.h"

static bool
begin_piece(Leases *leases, int ncolumns, EnginePiece *piece)
{
	PieceColumns *added = allocate(sizeof(PieceColumns) + ncolumns * sizeof(EngineColumn *));

	if (!added)
		return false;
	added->next = leases->pieces;
	leases->pieces = added;
	piece->columns = added->columns;
	return grow((void **) &leases->items, &leases->capacity, leases->count + ncolumns + 1, sizeof(Lease));
}

/* Column -1 is the row ids. */
static SegmentColumn *
column_of(const Pin *pin, int i)
{
	return i < 0 ? pin->segment->row_ids : pin->columns[i];
}

static void
add(Leases *leases, const DeviceStream *stream, Lease lease, EnginePiece *piece, int i)
{
	leases->items[leases->count++] = lease;
	*(i < 0 ? &piece->row_ids : &piece->columns[i]) = lease.column;
	if (!lease.source)
		leases->own_bytes += stream->engine->column_size(lease.column);
}

/* Gives the piece the cache's copies of the pinned columns. */
bool
leases_take(Leases *leases, const DeviceStream *stream, const Pin *pin, uint64_t since, EnginePiece *piece,
			Reply *reply)
{
	bool is_mapped = false;

	if (!begin_piece(leases, pin->ncolumns, piece))
		return false;
	for (int i = -1; i < pin->ncolumns; i++)
	{
		Lease lease;

		if (!cache_lease(stream, pin->segment, column_of(pin, i), since, &lease, &reply->bytes_to_device))
			return false;
		add(leases, stream, lease, piece, i);
		is_mapped |= i >= 0 && lease.tier == TIER_MAPPED;
	}
	reply->rows_mapped += is_mapped ? piece->end_row - piece->first_row : 0;
	return true;
}

/* Gives it copies in working memory, which have a search layout only if it is asked for. */
bool
leases_copy(Leases *leases, const DeviceStream *stream, const BatchData *rows, int ncolumns, bool is_searched,
			EnginePiece *piece, uint64_t *bytes_moved)
{
	if (!begin_piece(leases, ncolumns, piece))
		return false;
	for (int i = -1; i < ncolumns; i++)
	{
		EngineColumnData data = i < 0 ? rows->row_ids : rows->columns[i];
		Lease lease = {.tier = NO_TIER};

		data.type = data.type == ENGINE_TEXT && !is_searched ? ENGINE_BYTES : data.type;
		if (!engine_ok(stream->engine,
					   stream->engine->column_create(stream->handle, &data, ENGINE_IN_WORK, &lease.column)))
			return false;
		*bytes_moved += engine_data_size(&data);
		add(leases, stream, lease, piece, i);
	}
	return true;
}

void
leases_return(Leases *leases, const DeviceStream *stream)
{
	cache_return(stream, leases->items, leases->count);
	leases_free(leases);
}

/* They have ended. */
void
leases_free(Leases *leases)
{
	for (PieceColumns *piece = leases->pieces, *next; piece; piece = next)
	{
		next = piece->next;
		free(piece);
	}
	free(leases->items);
	*leases = (Leases){0};
}
