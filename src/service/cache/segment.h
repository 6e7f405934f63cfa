/*
 * segment.h
 *		Columns of a range of heap blocks, in host memory.
 */
#ifndef GPUEXT_SEGMENT_H
#define GPUEXT_SEGMENT_H

#include "service/cache/charge.h"
#include "service/validate/decode.h"

typedef struct Segment Segment;

/* Where copies and indexes are kept.  The first two are numbered as their devices. */
typedef enum MemoryTier
{
	TIER_CPU,
	TIER_GPU,
	TIER_MAPPED, /* the GPU's, but in host memory */
	TIER_COUNT,
	NO_TIER = TIER_COUNT
} MemoryTier;

/* A column as one device has it. */
typedef struct DeviceCopy
{
	EngineColumn *column;
	size_t bytes;
	int users;
	bool has_layout; /* for a search */
	BoardCell *cell; /* that counts it, if any does */
	uint32_t blocks;
} DeviceCopy;

static inline DeviceKind
tier_device(MemoryTier tier)
{
	return tier == TIER_CPU ? DEVICE_CPU : DEVICE_CUDA;
}

/* The device whose memory limit a tier counts against. */
static inline DeviceKind
tier_budget(MemoryTier tier)
{
	return tier == TIER_GPU ? DEVICE_CUDA : DEVICE_CPU;
}

/* A query visits thousands of these and of segments, so what it needs of each comes first. */
typedef struct SegmentColumn
{
	/* These are under the cache's lock. */
	bool listed;
	int pins;
	int nindexes; /* that are built from it */
	uint64_t last_used;
	DeviceCopy copies[TIER_COUNT];

	_Atomic bool *is_searched; /* on the board, for text that is listed */
	DeviceCopy replaced;	   /* by one with a search layout, until its users are done */

	EngineColumnData data;
	ColumnKey key;
	ColumnLabel label;
	size_t row_capacity;
	size_t text_capacity;
	size_t reserved; /* bytes of the arrays, as its segment was charged for them */
} SegmentColumn;

/* By the hash of its key, a segment's column is found without a visit to the others. */
typedef struct ListedColumn
{
	uint32_t hash;
	SegmentColumn *column;
} ListedColumn;

/* What is known of a segment's blocks.  cache/visibility.c says how it comes to be. */
typedef struct Proof
{
	BlockSet intact; /* not written up to this position of the log */
	uint64_t position;
	RangeVisibility map; /* at this LSN of the map page, a set bit proves one of these unwritten too */
} Proof;

/* A patch has the few blocks that were loaded after its range's base, which so stays as it is. */
typedef enum LayerKind
{
	LAYER_BASE,
	LAYER_PATCH,
	LAYER_COUNT
} LayerKind;

/*
 * The rows that some settled blocks had at certain page LSNs.  Those never
 * change; only columns of the same rows are added and dropped.
 */
struct Segment
{
	RelationKey relation;
	uint32_t range;
	LayerKind layer;
	SegmentColumn *row_ids;

	/* These are under the cache's lock. */
	ListedColumn *columns;
	int ncolumns;
	uint32_t columns_capacity;
	Segment *next;
	bool listed;
	bool charged; /* counts as the cache's; otherwise it is one scan's own */
	int pins;
	Proof proof;

	Charge own; /* until the cache takes it */
	BlockSet blocks;
	uint32_t first_rows[RANGE_BLOCKS + 1];
	uint64_t page_lsns[RANGE_BLOCKS];
	FileSpot spot;
};

/* A segment and the columns of it that one scan uses. */
typedef struct Pin
{
	Segment *segment;
	int ncolumns;
	SegmentColumn **columns; /* the pin owns the array */
} Pin;

/* Some blocks of a pinned segment. */
typedef struct Layer
{
	Pin pin;
	BlockSet served;
} Layer;

extern bool segment_begin(Pin *pin, const RowType *row_type, const ColumnKey *keys);
extern bool segment_append(Pin *pin, const BatchData *batch);
extern bool segment_finish(Pin *pin, const CommitRequest *commit);
extern bool segment_merge(Pin *pin, const CommitRequest *commit, const Layer *layers, int nlayers);
extern uint64_t segment_rows(const Segment *segment, const BlockSet *blocks, uint32_t first, uint32_t end);
extern size_t pin_bytes(const Pin *pin);
extern size_t column_host_bytes(const SegmentColumn *column);
extern void column_free(SegmentColumn *column);

#endif /* GPUEXT_SEGMENT_H */
