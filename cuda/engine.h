/*
 * engine.h
 *		The C interface to the devices.
 *
 * The operators behind this header are compiled twice, for the cuda and the
 * cpu device, and each build fills in one EngineDevice.  No exception leaves
 * it: a call returns a status, and last_error() has the text.
 *
 * The device narrows and PostgreSQL finishes.  Whatever a device cannot decide
 * exactly, including anything on which PostgreSQL would raise an error, is
 * "undecided", and such a row goes back for PostgreSQL to evaluate.
 */
#ifndef GPUEXT_ENGINE_H
#define GPUEXT_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine_plan.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A longer string is not shipped, nor is malformed text: it is undecided. */
#define ENGINE_MAX_STRING_BYTES (256 << 10)

/* Strings up to this size always fit, however many a row has.  Longer ones share ENGINE_MAX_STRING_BYTES in a batch. */
#define ENGINE_SHORT_STRING_BYTES 1020

/* Searches and indexes measure no longer text. */
#define ENGINE_MAX_CHARS 255

ENGINE_INLINE uint32_t engine_load_half(const uint8_t *bytes) {
    return (uint32_t)bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/*
 * The first eight of one or more bytes, the first lowest and with zeros for any that are missing.
 * A GPU reads the aligned words that they lie in, so its allocations are whole words.
 */
ENGINE_INLINE uint64_t engine_load_word(const uint8_t *bytes, uint32_t size) {
#ifdef __CUDA_ARCH__
    const uint32_t skipped = (uint32_t)((uint64_t)bytes & 7);
    const uint64_t *aligned = (const uint64_t *)(bytes - skipped);
    uint64_t word = aligned[0] >> 8 * skipped;
    if (skipped > 0 && skipped + size > 8)
        word |= aligned[1] << 8 * (8 - skipped);
    return size < 8 ? word & (((uint64_t)1 << 8 * size) - 1) : word;
#else
    if (size >= 8)
        return engine_load_half(bytes) | (uint64_t)engine_load_half(bytes + 4) << 32;
    if (size >= 4)
        return engine_load_half(bytes) | (uint64_t)engine_load_half(bytes + size - 4) << 8 * (size - 4);
    return bytes[0] | (uint32_t)bytes[size / 2] << 8 * (size / 2) | (uint32_t)bytes[size - 1] << 8 * (size - 1);
#endif
}

ENGINE_INLINE uint64_t engine_hash_bytes(const uint8_t *bytes, uint32_t size) {
    uint64_t hash = size * 0xD6E8FEB86659FD93;
    for (uint32_t i = 0; i < size; i += 8) {
        hash = (hash ^ engine_load_word(bytes + i, size - i)) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 32;
    }
    return hash;
}

typedef enum EngineStatus {
    ENGINE_OK,
    ENGINE_NO_MEMORY,
    ENGINE_CANCELLED,
    ENGINE_DECLINED,    /* the device is sound, but this work is for PostgreSQL */
    ENGINE_HOST_FAILED, /* a function of EngineHost returned false */
    ENGINE_BROKEN       /* the device is unusable in this process */
} EngineStatus;

/*
 * A numeric is an int64: its digits as a whole number, times 32, plus its display
 * scale.  Any other, NaN included, is wide.  It is undecided, except to the slower code that reads its bytes.
 */
#define ENGINE_SCALE_BITS 5
#define ENGINE_MAX_SCALE 20
#define ENGINE_MAX_DIGITS ((INT64_C(1) << (63 - ENGINE_SCALE_BITS)) - 1)

/* engine_wide.h has the format of a wide numeric. */
#define ENGINE_WIDE_ORDER_AT 10
#define ENGINE_MAX_WIDE_BYTES 256

ENGINE_INLINE int64_t engine_wide_word(const uint8_t *bytes) { return (int64_t)engine_load_word(bytes, 8); }

/* These are ranks: a strict operation has the greatest of its arguments' states. */
typedef enum EngineState { ENGINE_PRESENT = 0, ENGINE_NULL = 1, ENGINE_UNDECIDED = 2 } EngineState;

typedef enum EngineTimeField {
    ENGINE_FIELD_DATE,
    ENGINE_FIELD_TIME,
    ENGINE_FIELD_HOUR,
    ENGINE_FIELD_MINUTE,
    ENGINE_FIELD_MICROSECONDS, /* of the minute */
    ENGINE_FIELD_WEEKDAY,
    ENGINE_FIELD_ISO_WEEKDAY,
    ENGINE_FIELD_DAY,
    ENGINE_FIELD_DAY_OF_YEAR,
    ENGINE_FIELD_ISO_WEEK,
    ENGINE_FIELD_MONTH,
    ENGINE_FIELD_QUARTER,
    ENGINE_FIELD_YEAR,
    ENGINE_FIELD_ISO_YEAR
} EngineTimeField;

/*
 * A zone is a scalar of bytes: an int64 for each period with one offset from UTC, in
 * order.  It has the second at which the period starts, above the offset in seconds
 * less ENGINE_OFFSET_UNKNOWN.  Times in a period with that offset are undecided.
 */
#define ENGINE_OFFSET_BITS 18
#define ENGINE_OFFSET_UNKNOWN (-(1 << (ENGINE_OFFSET_BITS - 1)))

/* A set is a scalar of bytes.  Its members follow this header in the order of their values, and then their strings. */
typedef struct EngineSet {
    uint32_t count;
    uint32_t otherwise; /* the EngineState of = ANY for a value that is no member */
} EngineSet;

typedef struct EngineMember {
    int64_t bits; /* as in a scalar, with a string's offset from the header */
    uint32_t size;
    int32_t rank;
} EngineMember;

/*
 * An automaton is a scalar of bytes.  It is deterministic, and reads the colour of each character.
 * Its ranges follow this header, and then a uint16 for each state and colour with the next state.  A state's
 * number is the place of its first entry, plus ENGINE_FIRST_STATE.  Lower numbers end the match.
 */
#define ENGINE_LOW_CHARACTERS 2048
enum { ENGINE_MATCH_FAILED, ENGINE_MATCH_FOUND, ENGINE_MATCH_UNDECIDED, ENGINE_FIRST_STATE };

typedef struct EngineAutomaton {
    uint16_t start;
    uint16_t end_color; /* is read after the last character */
    uint32_t nranges;
    uint8_t colors[ENGINE_LOW_CHARACTERS]; /* by code point */
} EngineAutomaton;

/* The other characters, from "first" up to the next range.  That has a character's bytes as one number. */
typedef struct EngineColorRange {
    uint32_t first;
    uint32_t color;
} EngineColorRange;

/*
 * A column in host memory.  In place of an undecided string it has a uint64 that is the same for equal
 * ones, so that joins can hash it.  That is its engine_hash_bytes() if an equal string could be present.
 * An undecided numeric's word has the size of its bytes, if it is wide, above their offset in the text.
 */
typedef struct EngineColumnData {
    EngineType type;
    bool utf8;
    uint32_t rows;
    const uint8_t *states; /* an EngineState a row, or NULL if all are present */
    const void *values;    /* for text, the uint32 offset at which each row ends */
    const uint8_t *text;
    uint32_t text_size;
} EngineColumnData;

typedef struct EngineStream EngineStream;
typedef struct EngineColumn EngineColumn;
typedef struct EngineExecution EngineExecution;
typedef struct EngineIndex EngineIndex;
typedef struct EngineDescription EngineDescription;

/* Where a column, or what is derived from some, is put. */
typedef enum EnginePlace {
    ENGINE_IN_WORK,   /* working memory, which belongs to one stream */
    ENGINE_ON_DEVICE, /* the device's own, which for the cpu device is the host's */
    ENGINE_ON_HOST    /* pinned memory, which a GPU reads over the bus */
} EnginePlace;

/* A row id is a heap block number and the line number in it. */
#define ENGINE_LINE_BITS 16

/* Consecutive rows of some columns, in row id order. */
typedef struct EnginePiece {
    const EngineColumn *row_ids;
    const EngineColumn **columns;
    uint32_t first_row; /* 0 unless the input is ordered */
    uint32_t end_row;
    const uint64_t *live; /* if set, only rows of these blocks count; bit 0 is first_block */
    uint32_t live_words;
    uint32_t first_block;
    uint32_t dead_rows;
    uint32_t table;   /* among those of a plan's input */
    bool interleaves; /* of an ordered input: its row ids are not all above those of the piece before */
} EnginePiece;

/* A position is the number of a piece, and of a row in it. */
#define ENGINE_PIECE_BITS 20
#define ENGINE_MAX_PIECES 4095

/* So many pieces, and those that interleave with the last, have fewer than 2^31 rows. */
#define ENGINE_WAVE_PIECES 2000

/* In place of the number of pieces that are wanted of an input. */
#define ENGINE_PIECES_AT_HAND 0
#define ENGINE_ALL_PIECES 0xFFFF

/* An input may be several tables.  In a record, a row id has its table's number above the block. */
#define ENGINE_MAX_TABLES 1024
#define ENGINE_TABLE_SHIFT 48

/* What a grouping ran: a generated kernel, or why not. */
typedef enum EngineKernel {
    ENGINE_KERNEL_NONE,
    ENGINE_KERNEL_SORTED,
    ENGINE_KERNEL_OFF,
    ENGINE_KERNEL_NO_GPU,
    ENGINE_KERNEL_FEW_ROWS,
    ENGINE_KERNEL_NO_NVRTC,
    ENGINE_KERNEL_FAILED,
    ENGINE_KERNEL_PENDING,
    ENGINE_KERNEL_VERIFIED,
    ENGINE_KERNEL_COMPILED,
    ENGINE_KERNEL_COUNT
} EngineKernel;

/* Whole pieces of an input.  They last until the input's next supply. */
typedef struct EngineSupply {
    const EnginePiece *pieces;
    uint32_t npieces;
    uint32_t ncached; /* the first so many come from the cache */
    bool ended;

    /* If set, the device may leave here what it has worked out, and gets that back with the same pieces. */
    EngineDescription **description;
} EngineSupply;

typedef enum EngineIndexKind {
    ENGINE_HASH_TABLE,
    ENGINE_DENSE_TABLE,
    ENGINE_RANKS,
    ENGINE_STRING_INDEX,
    ENGINE_SEGMENT_INDEX,
    ENGINE_SECOND_FIELD,
    ENGINE_TRIGRAM_ROWS,
    ENGINE_TRIGRAM_PREFIXES
} EngineIndexKind;

/* What is derived from the cached pieces of an input. */
typedef struct EngineRecipe {
    EngineIndexKind kind;
    uint32_t variant; /* tells apart those of one kind, such as by collation */
    uint8_t ncolumns;
    uint16_t columns[ENGINE_MAX_KEYS];
} EngineRecipe;

/* How strings are to be ordered. */
typedef struct EngineCollation {
    uint32_t collation;
    uint32_t descending;
    uint32_t top; /* if not 0, only the first so many are wanted */
} EngineCollation;

/* How far a fuzzy join has got. */
typedef struct EngineProgress {
    uint64_t rows_done; /* of its left side */
    uint64_t rows;
    uint64_t pairs;
} EngineProgress;

/* What a running plan asks of its caller.  An answer lasts until the next call. */
typedef struct EngineHost {
    void *arg;
    void *questions; /* where records are put before a call */
    size_t questions_size;

    /* About so many pieces, or fewer if the host is short of memory.  ENGINE_ALL_PIECES are never fewer. */
    bool (*supply)(void *arg, uint32_t input, uint32_t pieces, EngineSupply *supply);

    /* A byte for each record: 1 passes.  Sets *bindings if the operator's have changed. */
    bool (*recheck)(void *arg, uint32_t op, uint32_t records, const uint8_t **outcomes,
                    const EngineBindings **bindings);

    /* A node's values for the first one or more of the records.  A wide numeric is present here. */
    bool (*evaluate)(void *arg, uint32_t op, uint32_t node, uint32_t records, const EngineBindings **values);

    /* Takes distinct strings, and then gives their numbers in order, until it has none left. */
    bool (*collate_put)(void *arg, const EngineCollation *collation, uint32_t records);
    bool (*collate_get)(void *arg, const uint32_t **numbers, uint32_t *count);

    /* After a whole supply.  The host keeps what it takes, or recalls, until the device plan is destroyed. */
    const EngineIndex *(*recall)(void *arg, uint32_t input, const EngineRecipe *recipe);
    EnginePlace (*make_room)(void *arg, uint32_t input, const EngineRecipe *recipe, size_t bytes);
    bool (*remember)(void *arg, uint32_t input, const EngineRecipe *recipe, EngineIndex *structure, size_t bytes,
                     EnginePlace place);

    void (*report)(void *arg, const EngineProgress *progress);

    /* Kept at the rows that all operators but scans have given so far. */
    volatile uint64_t *rows_made;
} EngineHost;

typedef struct EngineFetch {
    uint64_t first;   /* must follow the last fetch, unless the result is sorted */
    uint32_t most;    /* records, unless they are empty */
    bool may_decline; /* even after the first rows, as PostgreSQL can take over at any */

    /* Set by the device. */
    uint32_t records;
    uint32_t bytes;
    bool more;
} EngineFetch;

typedef struct EngineCounters {
    uint64_t rows;
    uint64_t rechecked;   /* by the host */
    uint64_t skipped;     /* rows that a scan has ruled out by their pieces' least and greatest values */
    uint64_t time_ns;     /* without other operators and the host, in a timed plan */
    uint64_t candidates;  /* pairs that a fuzzy join evaluated */
    uint64_t spilled;     /* bytes of working memory that a GPU took from the host */
    uint64_t device_rows; /* of a shared pass: what the device scanned, and what the processor did */
    uint64_t helper_rows;
    uint32_t parts; /* runs, partitions or waves, if the work was split */
    uint32_t built; /* hash tables, string indexes or ranks */
    uint32_t recalled;
    uint16_t methods;   /* a bit for each EngineJoinMethod that was used */
    uint8_t kernel;     /* EngineKernel */
    uint8_t key_filter; /* a join's keys were tested before the joins below it */
    uint8_t fused;      /* the operator ran within a fused kernel */
} EngineCounters;

typedef struct EngineInfo {
    char model[128];
    char bus_id[16];  /* of a GPU */
    uint64_t memory;  /* bytes of the device's own; 0 for the cpu device */
    bool integrated;  /* a GPU whose memory is part of the host's */
    uint32_t units;   /* multiprocessors or threads */
    char remedy[128]; /* if it could not start, and there is one */
} EngineInfo;

/* Bounds on the working memory of all streams together, and on the cpu device's threads. */
typedef struct EngineLimits {
    uint64_t total; /* work that would take more is declined */
    uint64_t room;  /* operators split their work to stay within this, and beyond it a GPU takes host memory */
    uint32_t threads;
    void (*shed)(void); /* frees what it can, after an allocation has failed */
} EngineLimits;

/* Polled between slices of work; true abandons the call. */
typedef bool (*EngineInterrupt)(void *arg);

/* What a test can make a stream do. */
typedef enum EngineFault {
    ENGINE_FAULT_NONE,
    ENGINE_FAULT_TRAP,      /* a kernel fails, which spoils a GPU's context */
    ENGINE_FAULT_NO_MEMORY, /* the next allocation fails */
    ENGINE_FAULT_HANG       /* the thread never returns */
} EngineFault;

typedef struct EngineDevice {
    EngineStatus (*start)(EngineInfo *info);
    void (*warm)(void); /* does what the first queries after a restart would wait for.  They may run meanwhile */
    void (*stop)(void); /* once all that it made is destroyed; it may then be started again */
    const char *(*last_error)(void);

    /* Limits hold for the calling thread.  They must not change while it has a device plan. */
    void (*set_limits)(const EngineLimits *limits);

    /* Counts the caller's own memory as working memory.  False if that would pass the limit, unless "force". */
    bool (*work_take)(size_t bytes, bool force);
    void (*work_give)(size_t bytes);
    uint64_t (*work_peak)(void); /* the most working memory in use since the last call */

    /* Gives back freed working memory: a GPU's own beyond so many bytes, and pinned memory that has lain idle. */
    void (*trim)(uint64_t kept);

    /* One thread's queue of work.  Pins "buffer" until the stream is destroyed. */
    EngineStatus (*stream_create)(void *buffer, size_t size, EngineInterrupt interrupt, void *arg,
                                  EngineStream **stream);
    void (*stream_rest)(EngineStream *stream);                     /* gives up what an idle thread need not hold */
    void (*stream_set_urgent)(EngineStream *stream, bool urgent);  /* also from within its interrupt */
    void (*stream_spoil)(EngineStream *stream, EngineFault fault); /* NULL unless built for tests */
    void (*stream_destroy)(EngineStream *stream);

    /*
     * Copies a column to the device and builds its search layout.  Unless it is in
     * working memory, any stream can use it, and "data" must outlive it.
     */
    EngineStatus (*column_create)(EngineStream *stream, const EngineColumnData *data, EnginePlace place,
                                  EngineColumn **column);
    size_t (*column_size)(const EngineColumn *column);
    void (*column_destroy)(EngineColumn *column);

    /* The plan must outlive the device plan.  There are counters for each operator. */
    EngineStatus (*execution_create)(EngineStream *stream, const EnginePlan *plan, const EngineHost *host,
                                     EngineExecution **execution);
    EngineStatus (*execution_fetch)(EngineExecution *execution, void *records, size_t size, EngineFetch *fetch);
    const EngineCounters *(*execution_counters)(const EngineExecution *execution);
    void (*execution_destroy)(EngineExecution *execution);
    void (*index_destroy)(EngineIndex *structure);

    /* Leaves in a supply what the first plan that takes it would. */
    EngineStatus (*description_create)(const EngineInput *schema, const EngineSupply *supply);
    void (*description_destroy)(EngineDescription *description); /* takes NULL too, and uses no device */
} EngineDevice;

extern const EngineDevice engine_cpu;
extern const EngineDevice engine_cuda; /* only in a build with nvcc */

static inline size_t engine_data_size(const EngineColumnData *data) {
    return data->rows * (engine_type_width(data->type) + (data->states ? 1 : 0)) + data->text_size;
}

#ifdef __cplusplus
}
#endif

#endif /* GPUEXT_ENGINE_H */
