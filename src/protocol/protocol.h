/*
 * protocol.h
 *		What backends and the service say to each other.
 *
 * A backend opens a channel for each plan that it has in progress: a packet
 * socket and a shared buffer of three slots.  The service greets it with a
 * Hello and the descriptors of that buffer and of the Board.  A Request on the
 * socket names the slot that holds its body; the Reply's body is in the third.
 * One request is outstanding at most, and meanwhile the backend fills the other
 * slot, which is how packing overlaps with copying and computing.  Closing the
 * socket cancels the work and frees all that the channel held.
 *
 * The service pulls a plan's inputs, so a reply may be a Question instead of rows:
 *
 *	PLAN	starts a device plan, and fetches the first rows.
 *	PULL	fetches further rows.  They are written to the request's slot.
 *	ANSWER	answers the last Question, and gets the reply that it put off.
 *	CLOSE	ends the plan.  It alone has no reply.
 *
 * Before the answer to a question for an input, these send its rows:
 *
 *	OPEN	begins a table, of which an input may have several.  It carries the columns,
 *			the log's position and a copy of the visibility map.  The service pins the
 *			segments that may serve it.  Unless they serve every block, the reply has a
 *			RangeAnswer for each range.
 *	VERIFY	sends page LSNs of the blocks that are in doubt, or else
 *	RESOLVE	names those that the log shows to be written.  It ends all doubt, and
 *			gets new answers.
 *	LOAD	adds rows to the segment being built, and COMMIT publishes it.
 *	REPIN	takes what other processes have loaded since, and answers as OPEN does.
 *	STEP	sends a batch of streamed rows.  An ordered input has then come as far as
 *			the batch's end_block.
 *
 * A PLAN may carry the OPEN of its only table, so that a cached one takes a single round trip.
 * An OPEN outside any plan only loads a table, and a STEP then brings all of it to the device.
 *
 * Both sides come from one build, and nothing here is ever stored.
 */
#ifndef GPUEXT_PROTOCOL_H
#define GPUEXT_PROTOCOL_H

#include <stdatomic.h>
#include <time.h>

#include "engine.h"

#define PROTOCOL_VERSION 13

/* Under the data directory, in a folder that base backups leave out. */
#define PROTOCOL_SOCKET "pg_stat_tmp/gpuext.sock"

/* The supervisor writes this to the service's standard input after each reload. */
typedef struct ServiceSettings
{
	int64_t host_memory; /* bytes; negative picks a share of what there is */
	int64_t gpu_memory;
	int64_t work_memory;
	int64_t cpu_threads;
	int64_t gpu_idle_seconds;
} ServiceSettings;

/* Once it listens, the service writes this line to its log so often, as a sign of life. */
#define PROTOCOL_READY_LINE "ready"
#define PULSE_MS 500

/* This begins the line with which it exits after a device has failed. */
#define PROTOCOL_FAILURE_LINE "exiting, as "

/* Its exit statuses, beside 0 and 1. */
#define EXIT_GPU_FAILED 3
#define EXIT_TO_TRY_GPU 4 /* it was to do without for a time, which has passed */

#define SLOT_SIZE ((size_t) 1 << 20)
#define REQUEST_SLOTS 2
#define REPLY_OFFSET (REQUEST_SLOTS * SLOT_SIZE)
#define ROWS_MADE_OFFSET (REPLY_OFFSET + SLOT_SIZE)	 /* see EngineHost.rows_made */
#define RANGE_LISTS_OFFSET (ROWS_MADE_OFFSET + 4096) /* a GPU pins all before this */
#define CHANNEL_BUFFER_SIZE (RANGE_LISTS_OFFSET + sizeof(RangeLists))

/* A busy service sends REPLY_WORKING this often. */
#define HEARTBEAT_MS 1000

#define MESSAGE_SIZE 200

static inline uint64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t) now.tv_sec * 1000000000 + now.tv_nsec;
}

typedef enum DeviceKind
{
	DEVICE_CPU,
	DEVICE_CUDA,
	DEVICE_COUNT
} DeviceKind;

/* A range is a sixteenth of the heap blocks of one visibility map page. */
#define RANGE_BLOCKS 2042
#define RANGE_WORDS 32

/* Blocks beyond so many ranges, 1 TB, are always streamed. */
#define MAX_RANGES 65535

/* Host memory that a cached byte takes, with the search layout or a hash table. */
#define CACHE_OVERHEAD 2

typedef struct BlockSet
{
	uint64_t words[RANGE_WORDS];
} BlockSet;

static inline bool
block_set_has(const BlockSet *set, uint32_t block)
{
	return (set->words[block / 64] >> (block % 64)) & 1;
}

static inline void
block_set_add(BlockSet *set, uint32_t block)
{
	set->words[block / 64] |= (uint64_t) 1 << (block % 64);
}

static inline void
block_set_remove(BlockSet *set, uint32_t block)
{
	set->words[block / 64] &= ~((uint64_t) 1 << (block % 64));
}

static inline uint32_t
block_set_size(const BlockSet *set)
{
	uint32_t size = 0;

	/* Most words are full or empty, and counting bits is a call unless the build is for one processor. */
	for (int i = 0; i < RANGE_WORDS; i++)
		if (set->words[i] != 0)
			size += set->words[i] == UINT64_MAX ? 64 : __builtin_popcountll(set->words[i]);
	return size;
}

static inline BlockSet
block_set_union(BlockSet a, const BlockSet *b)
{
	for (int i = 0; i < RANGE_WORDS; i++)
		a.words[i] |= b->words[i];
	return a;
}

static inline BlockSet
block_set_common(BlockSet a, const BlockSet *b)
{
	for (int i = 0; i < RANGE_WORDS; i++)
		a.words[i] &= b->words[i];
	return a;
}

static inline BlockSet
block_set_without(BlockSet a, const BlockSet *b)
{
	for (int i = 0; i < RANGE_WORDS; i++)
		a.words[i] &= ~b->words[i];
	return a;
}

static inline bool
block_set_is_empty(const BlockSet *set)
{
	uint64_t any = 0;

	for (int i = 0; i < RANGE_WORDS; i++)
		any |= set->words[i];
	return any == 0;
}

/* The blocks that a table of so many has in one of its ranges. */
static inline uint32_t
range_size(uint32_t range, uint32_t nblocks)
{
	uint32_t rest = nblocks - range * RANGE_BLOCKS;

	return rest < RANGE_BLOCKS ? rest : RANGE_BLOCKS;
}

static inline BlockSet
block_set_of_range(uint32_t range, uint32_t nblocks)
{
	uint32_t count = range_size(range, nblocks);
	BlockSet set = {0};

	for (uint32_t i = 0; i * 64 < count; i++)
		set.words[i] = count - i * 64 < 64 ? ((uint64_t) 1 << (count % 64)) - 1 : UINT64_MAX;
	return set;
}

typedef struct RelationKey
{
	uint32_t database;
	uint32_t relation;
	uint32_t tablespace;
	uint32_t file;
} RelationKey;

/* Spells out everything that a column's values depend on but the heap. */
typedef struct ColumnKey
{
	char text[256];
} ColumnKey;

/* How gpuext_cache names a column. */
typedef struct ColumnLabel
{
	char text[128];
} ColumnLabel;

/*
 * Blocks cached of each column, by hash, for the planner to read without
 * asking.  A collision only skews an estimate.
 */
#define BOARD_CELLS 8192

typedef struct BoardCell
{
	_Atomic uint32_t blocks;
	_Atomic uint32_t unmapped;			   /* those of them that were not all-visible when last checked */
	_Atomic uint32_t copied[DEVICE_COUNT]; /* that a device has a copy of */
	_Atomic uint64_t mapped_bytes;		   /* of the GPU's copies that are in host memory */
	_Atomic bool is_searched;			   /* so its copies get a search layout */
} BoardCell;

typedef enum GpuState
{
	GPU_AWAKE,
	GPU_ASLEEP, /* the service has released it */
	GPU_TAKEN	/* the same, and waking it has just failed */
} GpuState;

/* A device's limits as the last reload has left them. */
typedef struct BoardLimits
{
	_Atomic uint64_t cache;
	_Atomic uint64_t work;
	_Atomic uint64_t room; /* as in EngineLimits */
} BoardLimits;

typedef struct Board
{
	_Atomic uint32_t gpu_state;
	_Atomic uint32_t cpu_threads;
	BoardLimits limits[DEVICE_COUNT];
	BoardCell cells[BOARD_CELLS];
} Board;

static inline uint32_t
column_hash(const RelationKey *relation, const ColumnKey *column)
{
	const uint32_t prime = 16777619;
	uint32_t hash = (relation->database * prime ^ relation->file) * prime;

	for (const char *c = column->text; *c; c++)
		hash = (hash ^ (uint8_t) *c) * prime;
	return hash ^ hash >> 16;
}

static inline uint32_t
board_cell(const RelationKey *relation, const ColumnKey *column)
{
	return column_hash(relation, column) % BOARD_CELLS;
}

/* A backend fills in the limits, and the cpu device's units, from the Board. */
typedef struct DeviceInfo
{
	bool available;
	EngineInfo engine;
	uint64_t cache_limit;
	uint64_t work_limit;
	uint64_t work_room;			/* as in EngineLimits */
	char problem[MESSAGE_SIZE]; /* why it is not available */
} DeviceInfo;

typedef struct Hello
{
	uint32_t version;
	uint32_t pid;
	uint64_t instance; /* as the supervisor numbered this run of the service */
	uint32_t cores;
	DeviceInfo devices[DEVICE_COUNT];
} Hello;

typedef enum RequestKind
{
	REQUEST_OPEN,	/* OpenRequest */
	REQUEST_VERIFY, /* VerifyRequest */
	REQUEST_RESOLVE,
	REQUEST_LOAD,	/* Batch */
	REQUEST_COMMIT, /* CommitRequest */
	REQUEST_REPIN,
	REQUEST_STEP,	/* Batch */
	REQUEST_PLAN,	/* PlanRequest, in slot 0; the rows come in slot 1 */
	REQUEST_PULL,	/* EngineFetch */
	REQUEST_ANSWER, /* Answer */
	REQUEST_CLOSE,
	REQUEST_EVICT,		/* RelationKey; the reply's count is of blocks */
	REQUEST_LIST_CACHE, /* RelationKey, for its database; the reply has CacheEntry */
	REQUEST_COUNTERS,	/* the reply has DeviceCounters for each device */
	REQUEST_PROGRESS,	/* the reply has ProgressEntry */
	REQUEST_METERS,		/* the reply has a Meter for each device; the processor's is up to a second old */
	REQUEST_EXACT_METERS,
	REQUEST_WAKE,
	REQUEST_SLEEP /* releases the GPU now; the reply's count is 0 if that is in use */
} RequestKind;

typedef struct Request
{
	uint32_t kind;
	uint32_t slot;
} Request;

typedef enum ReplyStatus
{
	REPLY_OK,
	REPLY_WORKING,
	REPLY_BAD_REQUEST,
	REPLY_NO_MEMORY,
	REPLY_CANCELLED,
	REPLY_DECLINED, /* nothing is wrong, but the work is for PostgreSQL */
	REPLY_DEVICE_FAILED
} ReplyStatus;

typedef enum QuestionKind
{
	QUESTION_NONE, /* a device plan's reply has rows, and its body a PipelineReport */
	QUESTION_INPUT,
	QUESTION_RECHECK,	  /* the body has records; the answer a byte for each */
	QUESTION_EVALUATE,	  /* the body has records; the answer's bindings a value for each of the first */
	QUESTION_COLLATE_PUT, /* the body has records of one string */
	QUESTION_COLLATE_GET  /* the answer has the next strings' numbers */
} QuestionKind;

typedef struct Question
{
	uint32_t kind;
	uint32_t subject; /* the input or the operator */
	uint32_t node;	  /* that is to be evaluated */
	bool whole;		  /* all of the input is wanted now */
	bool is_opened;	  /* the reply is also that to the OPEN which the PLAN carried */
	EngineCollation collation;
} Question;

typedef struct Reply
{
	uint32_t status;
	Question question;
	uint32_t count; /* items in the body */
	bool complete;	/* OPEN: the cache serves every block */
	bool has_room;	/* with answers: the cache could take some more of the table */
	bool more;		/* PULL has further rows */
	bool is_full;	/* the input should send no more before its answer */
	bool is_kept;	/* with rows: the service still has all that the ordered input has sent */
	uint64_t rows_scanned;
	uint64_t rows_cached;	/* those of them that the cache had before this scan */
	uint64_t rows_kept;		/* that were streamed for an earlier run */
	uint64_t rows_mapped;	/* that a GPU read from host memory */
	uint64_t rows_stored;	/* COMMIT and REPIN: rows that went into the cache */
	uint64_t rows_unstored; /* COMMIT: rows that it had no room for */
	uint64_t bytes_to_device;
	uint64_t bytes_from_device; /* of a device plan's rows */
	uint64_t device_ns;
	char message[MESSAGE_SIZE];
} Reply;

typedef struct RangeVisibility
{
	uint64_t map_lsn;
	BlockSet all_visible;
} RangeVisibility;

/* Which of the blocks that the cache lacks are loaded. */
typedef enum LoadPolicy
{
	LOAD_WORTHWHILE, /* for a query, which streams a few rather than wait */
	LOAD_CHANGES,	 /* all, but only in ranges that are cached */
	LOAD_ALL,
	LOAD_COMPACT, /* all, and patches are merged however small they are */
	LOAD_POLICY_COUNT
} LoadPolicy;

/* Where work is to run. */
typedef struct Destination
{
	uint32_t device;
	uint32_t forgone_us; /* by how much a GPU that is asleep would have done better */
	uint32_t fault;		 /* an EngineFault, for tests */
} Destination;

/* The arrays are set only as far as they are used. */
typedef struct OpenRequest
{
	Destination destination;
	uint32_t nblocks;
	uint32_t nranges; /* 0 if the cache must not be used */
	uint32_t policy;
	uint32_t strict;   /* only its page may vouch for a block */
	uint64_t position; /* of the log, after the snapshot was taken */
	RelationKey relation;
	uint16_t ncolumns;
	uint8_t utf8;
	uint8_t types[ENGINE_MAX_COLUMNS];
	ColumnKey columns[ENGINE_MAX_COLUMNS];
} OpenRequest;

typedef enum RangeState
{
	RANGE_READY,  /* the answer's blocks come from the cache, and the others are streamed */
	RANGE_STALE,  /* its blocks are in doubt: they may have been written after its position */
	RANGE_ABSENT, /* all but its blocks are to be loaded, as far as they are settled */
} RangeState;

typedef struct RangeAnswer
{
	uint32_t state;
	uint64_t position;
	BlockSet blocks;
} RangeAnswer;

/* What grows with a table is outside the slots.  Only as much of it as is used takes memory. */
typedef struct RangeLists
{
	RangeVisibility seen[MAX_RANGES]; /* with OPEN */
	BlockSet written[MAX_RANGES];	  /* with RESOLVE */
	RangeAnswer answers[MAX_RANGES];  /* with their replies, and that to REPIN */
} RangeLists;

static inline RangeLists *
range_lists(char *buffer)
{
	return (RangeLists *) (buffer + RANGE_LISTS_OFFSET);
}

#define VERIFY_BLOCKS 65536

typedef struct VerifyRequest
{
	uint32_t count;
	uint32_t blocks[VERIFY_BLOCKS];
	uint64_t page_lsns[VERIFY_BLOCKS];
} VerifyRequest;

/* Where a range starts.  The path is from the data directory. */
typedef struct FileSpot
{
	char path[96];
	uint64_t offset;
} FileSpot;

typedef struct CommitRequest
{
	uint32_t range;
	uint8_t is_abandoned; /* the rows are dropped, and will be streamed */
	FileSpot spot;
	BlockSet loaded;
	uint64_t page_lsns[RANGE_BLOCKS];
	ColumnLabel labels[ENGINE_MAX_COLUMNS];
} CommitRequest;

/* The arrays of an EngineColumnData, as offsets from the Batch; multiples of 8. */
typedef struct BatchColumn
{
	uint32_t states; /* 0 if all rows are present */
	uint32_t values;
	uint32_t text;
	uint32_t text_size;
} BatchColumn;

typedef struct Batch
{
	uint32_t end_block;	   /* for STEP */
	uint32_t blocks_done;  /* for LOAD: how many of the range's have been read, */
	uint32_t blocks_to_do; /* and how many may follow */
	uint32_t rows;
	BatchColumn row_ids;
	BatchColumn columns[];
} Batch;

/* Whose plan it is. */
typedef struct Requester
{
	uint32_t pid;
	uint32_t role;
	uint32_t hides_rows; /* not even that role may see its counts */
} Requester;

typedef struct ProgressEntry
{
	Requester requester;
	uint32_t device;
	EngineProgress join;
} ProgressEntry;

/* What the service has at the start of a plan.  Unless that is nothing, the plan reads just one table. */
typedef enum PlanStart
{
	START_EMPTY,
	START_OPENED, /* the table's OpenRequest is in slot 1 */
	START_KEPT	  /* the ordered input of the channel's last plan */
} PlanStart;

typedef struct PlanRequest
{
	Requester requester;
	Destination destination;
	uint32_t utf8;
	uint32_t start;		  /* PlanStart */
	uint32_t keeps_input; /* an ordered one, for a later plan */
	uint64_t work_bytes;  /* that it is predicted to need */
	uint64_t predicted_ns;
	EngineFetch fetch;
	EnginePlan plan;
	uint32_t size; /* of the plan's arrays; see plan_format.h */
	_Alignas(8) char arrays[SLOT_SIZE - 256];
} PlanRequest;

#define ANSWER_NUMBERS 65536

typedef struct Answer
{
	bool ended;	  /* the input */
	bool rebound; /* the operator has new bindings */
	uint32_t count;
	EngineBindings bindings;
	union
	{
		uint8_t outcomes[ANSWER_NUMBERS * sizeof(uint32_t)];
		uint32_t numbers[ANSWER_NUMBERS];
	};
	_Alignas(8) char arrays[SLOT_SIZE - ANSWER_NUMBERS * sizeof(uint32_t) - 256]; /* of the bindings */
} Answer;

typedef struct InputCounters
{
	uint64_t rows;
	uint64_t rows_cached;
	uint64_t rows_mapped;
	uint64_t bytes_to_device;
	uint32_t ntables; /* that have been opened */
} InputCounters;

/* The inputs of a plan have so many tables at most. */
#define MAX_PLAN_TABLES 65536

/* The body of a device plan's reply with rows.  Only as much of each array is written as the plan needs. */
typedef struct PlanReport
{
	uint64_t waited_ns; /* for admission */
	InputCounters inputs[ENGINE_MAX_INPUTS];
	EngineCounters operators[ENGINE_MAX_OPERATORS];
	uint64_t rows_read[MAX_PLAN_TABLES]; /* by table, one input after another */
} PlanReport;

typedef struct CacheEntry
{
	uint32_t relation;
	ColumnKey key;
	ColumnLabel label;
	uint64_t rows;
	uint64_t blocks;
	uint64_t host_bytes;
	uint64_t gpu_bytes;
} CacheEntry;

typedef struct DeviceCounters
{
	uint64_t scans;
	uint64_t pipelines;
	uint64_t rows_cached;
	uint64_t rows_streamed;
	uint64_t bytes_to_device;
	uint64_t device_ns;
	uint64_t failures;
	uint64_t evictions;
	uint64_t cache_bytes;
	uint64_t in_progress; /* scans and device plans */
} DeviceCounters;

/* A figure that no counter gives is negative. */
typedef struct Meter
{
	double joules; /* since the service started */
	double watts;
	double memory; /* bytes in use, by any program for a GPU, and by the service for the cpu device */
	uint64_t read_ns;
	uint64_t wakes;
} Meter;

_Static_assert(sizeof(OpenRequest) <= SLOT_SIZE && sizeof(PlanRequest) <= SLOT_SIZE &&
				   sizeof(Answer) <= SLOT_SIZE && sizeof(VerifyRequest) <= SLOT_SIZE &&
				   sizeof(PlanReport) <= SLOT_SIZE,
			   "a slot is too small");

#endif /* GPUEXT_PROTOCOL_H */
