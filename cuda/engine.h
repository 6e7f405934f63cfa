/*
 * engine.h
 *		The C interface to the devices.
 *
 * The operators behind this header are compiled twice, for the cuda and the
 * cpu device, and each build fills in one EngineDevice.  No exception leaves
 * it: a call returns a status, and last_error() has the text.
 *
 * The device narrows and core finishes.  Whatever a device cannot decide
 * exactly, including anything on which PostgreSQL would raise an error, is
 * "undecided", and such a row goes back flagged for core to evaluate.
 */
#ifndef GPUEXT_ENGINE_H
#define GPUEXT_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ENGINE_MAX_NODES 64
#define ENGINE_MAX_ARGS 6
#define ENGINE_MAX_COLUMNS 16
#define ENGINE_MAX_SCALARS 32
#define ENGINE_MAX_OUTPUTS 15
#define ENGINE_MAX_KEYS 4
#define ENGINE_MAX_TOP 65536

/* Longer text is not shipped: it is undecided. */
#define ENGINE_MAX_CHARS 255
#define ENGINE_MAX_TEXT_BYTES 1020

#define ENGINE_NO_ARG 0xFF

typedef enum EngineStatus {
    ENGINE_OK,
    ENGINE_NO_MEMORY,
    ENGINE_CANCELLED,
    ENGINE_BROKEN /* the device is unusable in this process */
} EngineStatus;

/* How values are stored.  In expressions they widen to int64 or double. */
typedef enum EngineType {
    ENGINE_BOOL,
    ENGINE_INT16,
    ENGINE_INT32,
    ENGINE_INT64,
    ENGINE_FLOAT32,
    ENGINE_FLOAT64,
    ENGINE_TEXT,
    ENGINE_TYPE_COUNT
} EngineType;

typedef enum EngineState { ENGINE_PRESENT, ENGINE_NULL, ENGINE_UNDECIDED } EngineState;

/* Arguments are numbers of earlier nodes, except where noted. */
typedef enum EngineOp {
    ENGINE_OP_COLUMN,   /* column number */
    ENGINE_OP_SCALAR,   /* scalar number */
    ENGINE_OP_FILTER,   /* drops the row unless its argument is true */
    ENGINE_OP_DISTANCE, /* source, target; optional insert, delete, substitute; optional bound */
    ENGINE_OP_LENGTH,
    ENGINE_OP_TO_FLOAT,
    ENGINE_OP_ADD,
    ENGINE_OP_SUBTRACT,
    ENGINE_OP_MULTIPLY,
    ENGINE_OP_DIVIDE,
    ENGINE_OP_EQUAL,
    ENGINE_OP_NOT_EQUAL,
    ENGINE_OP_LESS,
    ENGINE_OP_LESS_EQUAL,
    ENGINE_OP_GREATER,
    ENGINE_OP_GREATER_EQUAL,
    ENGINE_OP_GREATEST,
    ENGINE_OP_LEAST,
    ENGINE_OP_AND,
    ENGINE_OP_OR,
    ENGINE_OP_NOT,
    ENGINE_OP_IS_NULL,
    ENGINE_OP_COALESCE,
    ENGINE_OP_IF, /* condition, then, optional else */
    ENGINE_OP_COUNT
} EngineOp;

/* Positions of the arguments of ENGINE_OP_DISTANCE. */
enum {
    ENGINE_ARG_SOURCE,
    ENGINE_ARG_TARGET,
    ENGINE_ARG_INSERT,
    ENGINE_ARG_DELETE,
    ENGINE_ARG_SUBSTITUTE,
    ENGINE_ARG_BOUND
};

typedef struct EngineNode {
    uint8_t op;   /* EngineOp */
    uint8_t type; /* EngineType of the result */
    uint8_t args[ENGINE_MAX_ARGS];
} EngineNode;

/* Text sorts by its first eight bytes, so it can only be the last key. */
typedef struct EngineKey {
    uint8_t node;
    uint8_t descending;
    uint8_t nulls_first;
} EngineKey;

/* A typed expression tree in evaluation order, with common parts shared. */
typedef struct EngineProgram {
    EngineNode nodes[ENGINE_MAX_NODES];
    EngineKey keys[ENGINE_MAX_KEYS];
    uint8_t outputs[ENGINE_MAX_OUTPUTS]; /* nodes of any type but text */
    uint8_t column_types[ENGINE_MAX_COLUMNS];
    uint8_t nnodes;
    uint8_t nkeys;
    uint8_t noutputs;
    uint8_t ncolumns;
    uint8_t nscalars;
    uint8_t utf8; /* otherwise a character is a byte */
} EngineProgram;

typedef struct EngineScalar {
    int64_t bits;  /* an int64, a double's bits, or an offset into the text */
    uint32_t size; /* bytes of text */
    uint32_t state;
} EngineScalar;

/* What may change between two scans with one program. */
typedef struct EngineBindings {
    EngineScalar scalars[ENGINE_MAX_SCALARS];
    uint32_t top; /* rows that sort after the first so many may be dropped; 0 keeps all */
    uint32_t text_size;
    uint8_t text[ENGINE_MAX_SCALARS * ENGINE_MAX_TEXT_BYTES];
} EngineBindings;

/* A column in host memory. */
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
typedef struct EngineScan EngineScan;
typedef struct EngineRun EngineRun;

/* A row id is a heap block number and the line number in it. */
#define ENGINE_LINE_BITS 16

/* Consecutive rows of some columns, in row id order. */
typedef struct EnginePiece {
    const EngineColumn *row_ids;
    const EngineColumn *columns[ENGINE_MAX_COLUMNS];
    uint32_t first_row;
    uint32_t end_row;
    const uint64_t *live; /* if set, only rows of these blocks count; bit 0 is first_block */
    uint32_t live_words;
    uint32_t first_block;
} EnginePiece;

/*
 * A result row is a head word and then a word for each output.  The head has
 * the row id above ENGINE_HEAD_BITS, so heads sort as row ids do.  Bit i below
 * says that output i is null.  A flagged row's outputs mean nothing.
 */
#define ENGINE_HEAD_BITS 16
#define ENGINE_HEAD_FLAGGED 0x8000

typedef struct EngineInfo {
    char model[128];
    uint64_t memory; /* bytes of the device's own; 0 for the cpu device */
    uint32_t units;  /* multiprocessors or threads */
} EngineInfo;

/* Polled between slices of work; true abandons the call. */
typedef bool (*EngineInterrupt)(void *arg);

typedef struct EngineDevice {
    /* Once per process.  "threads" is for the cpu device; 0 means all cores. */
    EngineStatus (*start)(int threads, EngineInfo *info);
    const char *(*last_error)(void);

    /* One thread's queue of work.  Pins "buffer" until the stream is destroyed. */
    EngineStatus (*stream_create)(void *buffer, size_t size, EngineInterrupt interrupt, void *arg,
                                  EngineStream **stream);
    void (*stream_rest)(EngineStream *stream); /* gives up what an idle thread need not hold */
    void (*stream_destroy)(EngineStream *stream);

    /*
     * Copies a column to the device and builds its search layout.  A resident
     * column can be used by any stream, and "data" must outlive it.  Any other
     * belongs to the stream that made it.
     */
    EngineStatus (*column_create)(EngineStream *stream, const EngineColumnData *data, bool resident,
                                  EngineColumn **column);
    size_t (*column_size)(const EngineColumn *column);
    void (*column_destroy)(EngineColumn *column);

    /* A scan remembers the best keys that its runs have seen. */
    EngineStatus (*scan_create)(EngineStream *stream, const EngineProgram *program, const EngineBindings *bindings,
                                EngineScan **scan);
    void (*scan_destroy)(EngineScan *scan);

    /*
     * A run covers fewer than 2^31 rows and returns them in the order of its
     * pieces.  With a top it keeps every row that ties with the last one kept.
     */
    EngineStatus (*run_create)(EngineScan *scan, const EnginePiece *pieces, uint32_t npieces, EngineRun **run);
    EngineStatus (*run_fetch)(EngineRun *run, uint64_t *rows, uint32_t capacity, uint32_t *nrows, bool *done);
    void (*run_destroy)(EngineRun *run);
} EngineDevice;

extern const EngineDevice engine_cpu;
extern const EngineDevice engine_cuda; /* only in a build with nvcc */

/* Bytes a row takes in EngineColumnData.values. */
static inline size_t engine_type_width(EngineType type) {
    switch (type) {
    case ENGINE_BOOL:
        return 1;
    case ENGINE_INT16:
        return 2;
    case ENGINE_INT64:
    case ENGINE_FLOAT64:
        return 8;
    default:
        return 4;
    }
}

static inline size_t engine_data_size(const EngineColumnData *data) {
    return data->rows * (engine_type_width(data->type) + (data->states ? 1 : 0)) + data->text_size;
}

#ifdef __cplusplus
}
#endif

#endif /* GPUEXT_ENGINE_H */
