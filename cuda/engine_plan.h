/*
 * engine_plan.h
 *		The format of a device plan.  Part of engine.h.
 *
 * A plan is an array of operators over some inputs.  An operator's sources come before it, and the
 * last one gives the result.  Operators pass on only the positions of rows in the inputs, and read
 * columns where they need them.
 *
 * Each operator is the source of one other.  To be read several times, or together with others, it
 * ends in a projection: that leaves a table on the device, and any number of inputs may be made of it.
 */
#ifndef GPUEXT_ENGINE_PLAN_H
#define GPUEXT_ENGINE_PLAN_H

#include <stdint.h>

#include "engine_tables.h"

#define ENGINE_MAX_OPERATORS 1000
#define ENGINE_MAX_INPUTS 250
#define ENGINE_MAX_COLUMNS 256 /* of an input that the host supplies */
#define ENGINE_MAX_FIELDS 4096 /* of a record or a program, and columns of an input that an operator makes */
#define ENGINE_MAX_NODES 4096  /* of one operator's program */
#define ENGINE_MAX_KEYS 32
#define ENGINE_MAX_RANGES 8
#define ENGINE_MAX_ARGS 6
#define ENGINE_MAX_TOP 65536
#define ENGINE_SEARCH_KEYS 4 /* that a search compares rows by; it takes those that agree in them for ties */

/* In place of the number of a node or an operator. */
#define ENGINE_NONE 0xFFFF

/* In place of a column's number.  The second is read only if an earlier field is undecided. */
#define ENGINE_ROW_ID 0xFFFE
#define ENGINE_ROW_ID_IF_UNDECIDED 0xFFFF

/* In place of an input's number, in the result's record.  The column is then a node of the result's program. */
#define ENGINE_COMPUTED 0xFFFF

typedef struct EngineField {
    uint16_t input;
    uint16_t column;
} EngineField;

/* Positions of the arguments of ENGINE_OP_DISTANCE. */
enum {
    ENGINE_ARG_SOURCE,
    ENGINE_ARG_TARGET,
    ENGINE_ARG_INSERT,
    ENGINE_ARG_DELETE,
    ENGINE_ARG_SUBSTITUTE,
    ENGINE_ARG_BOUND
};

/* The arguments are earlier nodes, or ENGINE_NONE.  A leaf's first is the number of its column or scalar. */
typedef struct EngineNode {
    uint8_t op;   /* EngineOp */
    uint8_t type; /* EngineType of the result */
    uint16_t args[ENGINE_MAX_ARGS];
} EngineNode;

/* A scalar that the plan computes unless the host has: a stored input's one row, or null without any. */
typedef struct EngineSubquery {
    uint16_t scalar;
    EngineField field;
} EngineSubquery;

/* Typed expressions in evaluation order, with common parts shared. */
typedef struct EngineProgram {
    EngineNode *nodes;
    EngineField *columns;
    EngineSubquery *subqueries;
    uint16_t nnodes;
    uint16_t ncolumns;
    uint16_t nsubqueries;
    uint8_t utf8; /* otherwise a character is a byte */
} EngineProgram;

/* A numeric that has a size is wide.  If it is present too, the word in its bytes serves beside narrow values. */
typedef struct EngineScalar {
    int64_t bits;  /* an int64, a double's bits, or an offset into the text that is a multiple of 8 */
    uint32_t size; /* bytes of text */
    uint32_t state;
} EngineScalar;

/* The values of a program's scalars.  They may change from one run to the next, and when the host has rechecked rows.
 */
typedef struct EngineBindings {
    EngineScalar *scalars;
    uint8_t *text;
    uint32_t nscalars;
    uint32_t text_size;
} EngineBindings;

/*
 * The columns of a record.  A record has two bits of EngineState for each field, in as many words
 * as those take, and then a word for each field: a value as in expressions, or a string's size above
 * its offset from the first record.  A string starts on a multiple of eight, after four unused bytes.
 * A wide numeric that a device has made is undecided, and has its bytes as a string does.
 */
typedef struct EngineRecord {
    EngineField *fields;
    uint16_t nfields;
} EngineRecord;

#define ENGINE_STRING_GAP 4
#define ENGINE_STATES_PER_WORD 32

ENGINE_INLINE uint32_t engine_state_words(uint32_t nfields) {
    return (nfields + ENGINE_STATES_PER_WORD - 1) / ENGINE_STATES_PER_WORD;
}

typedef struct EngineKey {
    uint32_t collation; /* if not 0, the node is a column that the host collates */
    uint16_t node;
    uint8_t descending;
    uint8_t nulls_first;
} EngineKey;

/* The keys by which an operator sorts, groups or picks rows. */
typedef struct EngineOrder {
    EngineKey *keys;
    uint16_t nkeys;
    uint16_t group_keys; /* rows that agree in the first so many are a group */
} EngineOrder;

typedef struct EngineScan {
    uint16_t input;
} EngineScan;

/*
 * A search is a filter whose source scans a supplied input, and whose conditions or first key have
 * an edit distance between a column and a scalar.  It measures whole columns to find its candidates.
 *
 * An ordered search is a plan's only operator beside its scan and the result.  The host supplies one
 * table in the order of its row ids, and gets the rows back in that order.  None is rechecked, so that
 * the host meets each error at its own row: the record of an undecided row has its id with that state.
 */
typedef struct EngineSearch {
    uint32_t top; /* if not 0, rows may be dropped that sort after the first so many, and do not tie with those */
    uint8_t is_ordered;
} EngineSearch;

typedef enum EngineJoinMethod {
    ENGINE_METHOD_AUTO,
    ENGINE_METHOD_HASH,
    ENGINE_METHOD_PARTITIONED,
    ENGINE_METHOD_SPARSE,
    ENGINE_METHOD_RANGE,

    /* A fuzzy join has one of these, or a range. */
    ENGINE_METHOD_SWEEP,
    ENGINE_METHOD_SEGMENTS,
    ENGINE_METHOD_PREFIXES,
    ENGINE_METHOD_EVERY_PAIR,
    ENGINE_METHOD_COUNT
} EngineJoinMethod;

/*
 * A fuzzy join finds its pairs by the distances in its conditions, and needs no keys.  It is
 * inner, left, semi or anti, and keeps the order of its left rows.
 *
 * If it has a "nearest", only so many pairs of each left row are wanted: the first in the operator's
 * order, none of whose keys is a string.  It then declines if one of those is undecided.
 */
typedef struct EngineFuzzy {
    uint8_t enabled;
    uint8_t keeps_ties; /* with the last pair that is wanted */
    uint8_t overall;    /* no more than that many of all pairs of an inner join are wanted, either */
    uint8_t cautious;   /* it declines if a string is too long, as PostgreSQL might stop before that raises an error */
    uint8_t may_raise;  /* its conditions, for some other reason */
    uint32_t fanout;    /* an estimate of the right rows with a left row's keys */
    uint32_t nearest;
} EngineFuzzy;

/*
 * Nodes of a join's program that bound its pairs: right_low <= left_high and left_low <= right_high.
 * Any may be ENGINE_NONE.  A null is in no pair.  Strings can only be equal, so each side has one node.
 */
typedef struct EngineRange {
    uint16_t left_low;
    uint16_t left_high;
    uint16_t right_low;
    uint16_t right_high;
} EngineRange;

/* The operator's source is the join's left side.  With neither keys nor ranges, it tries every pair. */
typedef struct EngineJoin {
    EngineField *left_keys;
    EngineField *right_keys;
    EngineRange *ranges; /* if there are any, each pair that meets the conditions is within one of them */
    uint16_t nkeys;
    uint16_t nranges;
    uint16_t right;      /* an operator */
    uint8_t kind;        /* EngineJoinKind */
    uint8_t method;      /* EngineJoinMethod */
    uint8_t indexed;     /* the right side scans a supplied input, or filters one, and its hash table may be cached */
    uint8_t harmless;    /* the right side raises no error, so it may be run before there is a left row */
    uint8_t right_first; /* it must be, as PostgreSQL is spared the left side's errors if the right one is empty */
    EngineFuzzy fuzzy;
} EngineJoin;

/*
 * A sort is stable.  Without keys it orders the rows as nested
 * loops over its inputs would, the first input outermost and each table in the order of its row ids.
 */
typedef struct EngineSort {
    uint64_t top; /* rows that sort after the first so many may be dropped; 0 keeps all */

    /* Unless per_group is 0, the rows of a group are kept only up to that rank. */
    uint64_t per_group;
    uint16_t rank_keys; /* rows that agree in so many share a rank; 0 numbers them */

    /* The source is a fuzzy join, and the number of its left row is a further key before all others. */
    uint8_t by_left_row;
} EngineSort;

/* A sum of integers or numerics is high * ENGINE_SUM_UNIT + low, both numerics with the sum's scale. */
#define ENGINE_SUM_UNIT INT64_C(100000000000000000)

typedef struct EngineAggregate {
    uint32_t collation; /* as in a key */
    uint16_t node;      /* ENGINE_NONE counts rows */
    uint16_t parameter; /* a second node, or ENGINE_NONE */
    uint16_t first_key; /* of an ordered aggregate, among its grouping's keys for those */
    uint8_t nkeys;
    uint8_t kind;        /* EngineAggregateKind */
    uint8_t is_distinct; /* a grouping's sum or concatenation takes only the first of equal values */
} EngineAggregate;

/*
 * A grouping gives one row of each group.  The aggregates become the columns of an input that it
 * makes, in which the row has a position too.
 */
typedef struct EngineGroup {
    EngineAggregate *aggregates;
    EngineKey *keys; /* of the ordered aggregates */
    uint16_t naggregates;
    uint16_t nkeys;
    uint16_t input;
    uint8_t sorted;    /* the groups must come in the order of their keys */
    uint8_t first_row; /* the row must be the first in the order of all keys, even where those look alike */
    uint32_t estimate; /* of the groups */
} EngineGroup;

/*
 * A projection takes all rows of its source, and computes some nodes for them.  The values become the
 * columns of an input that it makes, in which each row gains a position.
 *
 * One whose table is stored may take its leftmost input in waves.  It and its sources then run once for each
 * wave, as if the input had no other rows, and the table has the rows of all runs.
 */
typedef struct EngineProject {
    uint16_t *nodes;
    uint16_t nnodes;
    uint16_t input;
    uint16_t wave_pieces; /* 0 takes the input whole */
} EngineProject;

/*
 * An unnesting repeats each row for the elements of an array, which a node gives as PostgreSQL's text for it.
 * It makes an input of the elements, which are text or integers, and of their numbers from 1 as int64s.
 */
typedef struct EngineUnnest {
    uint16_t node;
    uint16_t input;
    uint8_t keeps_empty; /* a row without elements comes once, with nulls */
} EngineUnnest;

typedef enum EngineFrameMode { ENGINE_BY_ROWS, ENGINE_BY_RANGE, ENGINE_BY_GROUPS, ENGINE_MODE_COUNT } EngineFrameMode;

typedef enum EngineBoundKind {
    ENGINE_UNBOUNDED,
    ENGINE_CURRENT_ROW,
    ENGINE_PRECEDING,
    ENGINE_FOLLOWING,
    ENGINE_BOUND_KIND_COUNT
} EngineBoundKind;

typedef enum EngineExclusion {
    ENGINE_EXCLUDE_NOTHING,
    ENGINE_EXCLUDE_ROW,
    ENGINE_EXCLUDE_GROUP,
    ENGINE_EXCLUDE_TIES,
    ENGINE_EXCLUSION_COUNT
} EngineExclusion;

/* If it precedes or follows, the node is a scalar offset.  In a range it is the last measure within the frame. */
typedef struct EngineBound {
    uint16_t node;
    uint8_t kind; /* EngineBoundKind */
} EngineBound;

static inline bool engine_has_offset(EngineBound bound) {
    return bound.kind == ENGINE_PRECEDING || bound.kind == ENGINE_FOLLOWING;
}

typedef struct EngineFrame {
    EngineBound start;
    EngineBound end;
    uint16_t measure;  /* of a range with an offset: the first key after the partition's, with the bounds' type */
    uint16_t is_valid; /* a scalar condition, or ENGINE_NONE; the window declines unless it is true */
    uint8_t mode;      /* EngineFrameMode */
    uint8_t exclusion; /* EngineExclusion */
} EngineFrame;

/*
 * A window takes rows that are in the order of its keys, of which the group's are the partition's.  It keeps that
 * order.  Its functions become the columns of an input that it makes, in which each row gains a position.
 */
typedef struct EngineWindow {
    EngineAggregate *functions;
    uint16_t nfunctions;
    uint16_t input;
    EngineFrame frame;
    uint8_t refuses_peers; /* it declines if two rows agree in its keys, as only PostgreSQL knows their order */
} EngineWindow;

/*
 * The operator's two keys are the ends of edges, and a row with a null is none.  It gives just an input that it
 * makes: each vertex, in the order of their bytes, and the least one in its connected component.
 */
typedef struct EngineComponents {
    uint16_t input;
} EngineComponents;

typedef struct EngineLimit {
    uint64_t offset;
    uint64_t count;
} EngineLimit;

typedef struct EngineOperator {
    /* Its conditions, and what it computes. */
    EngineProgram program;
    EngineBindings bindings;
    EngineOrder order;

    EngineRecord record; /* what the host gets of a row to recheck or evaluate, or of the result's */

    /* The host rechecks the rows that are undecided, and if it has conditions of its own, all that pass. */
    uint8_t host_conditions;
    uint8_t declines; /* instead: the host might raise an error for a row that it would not have reached */

    /* The host evaluates a breaker's keys and arguments where they are undecided.  Otherwise that declines. */
    uint8_t host_values;

    uint8_t kind;    /* EngineOperatorKind */
    uint16_t source; /* ENGINE_NONE in a scan */

    union {
        EngineScan scan;
        EngineSearch search;
        EngineJoin join;
        EngineSort sort;
        EngineGroup group;
        EngineProject project;
        EngineUnnest unnest;
        EngineWindow window;
        EngineComponents components;
        EngineLimit limit;
    };
} EngineOperator;

/* Only a supplied input has row ids. */
typedef enum EngineInputKind {
    ENGINE_INPUT_SUPPLIED, /* by the host */
    ENGINE_INPUT_MADE,     /* by the operator that names it, and never scanned */
    ENGINE_INPUT_STORED,   /* the tables of some projections, one after another; each is run only once */
    ENGINE_INPUT_KIND_COUNT
} EngineInputKind;

typedef struct EngineInput {
    uint8_t *column_types;
    uint16_t *projections; /* of a stored input: operators that are no other's source, and have its column types */
    uint16_t ncolumns;
    uint16_t nprojections;
    uint8_t kind; /* EngineInputKind */
} EngineInput;

/* Whether a fused kernel is generated for its plan. */
typedef enum EngineCompile {
    ENGINE_COMPILE_OFF,
    ENGINE_COMPILE_AUTO, /* in the background, if there are enough rows */
    ENGINE_COMPILE_WAIT,
    ENGINE_COMPILE_VERIFY, /* the cpu device too waits for one, which it cannot run */
    ENGINE_COMPILE_COUNT
} EngineCompile;

/* Whether the processor helps a GPU with the pieces that it has no room for. */
typedef enum EngineSharing {
    ENGINE_SHARING_OFF,
    ENGINE_SHARING_AUTO,
    ENGINE_SHARING_FORCED, /* for tests: with any cached piece, and the cpu device too */
    ENGINE_SHARING_COUNT
} EngineSharing;

typedef struct EnginePlan {
    EngineInput *inputs;
    EngineOperator *operators;
    uint16_t ninputs;
    uint16_t noperators;
    uint8_t timed;
    uint8_t compile;     /* EngineCompile */
    uint8_t sharing;     /* EngineSharing */
    uint8_t least_share; /* in percent: a processor that does less of those pieces stops helping */
    uint64_t room;       /* if not 0, operators split their work as if EngineLimits.room were no more */
} EnginePlan;

/* The scan from which an operator's sources start. */
static inline int engine_leftmost_scan(const EnginePlan *plan, int index) {
    while (plan->operators[index].kind != ENGINE_OPERATOR_SCAN)
        index = plan->operators[index].source;
    return index;
}

static inline bool engine_is_fuzzy_join(const EngineOperator *op) {
    return op->kind == ENGINE_OPERATOR_JOIN && op->join.fuzzy.enabled;
}

static inline bool engine_is_ordered_search(const EngineOperator *op) {
    return op->kind == ENGINE_OPERATOR_SEARCH && op->search.is_ordered;
}

static inline bool engine_plan_is_ordered(const EnginePlan *plan) {
    return plan->noperators == 3 && engine_is_ordered_search(&plan->operators[1]);
}

/* True if the node's value is as a rule a wide numeric. */
static inline bool engine_is_wide(const EngineNode *node) {
    return node->type == ENGINE_NUMERIC && (node->op == ENGINE_OP_DIVIDE || node->op == ENGINE_OP_SQRT);
}

/* False if a grouping is sure to sort. */
static inline bool engine_may_hash(const EnginePlan *plan, const EngineOperator *op) {
    const EngineInput *made = &plan->inputs[op->group.input];
    for (int i = 0; i < made->ncolumns; i++)
        if (!engine_aggregate_is(op->group.aggregates[i].kind, ENGINE_HASHABLE) ||
            op->group.aggregates[i].is_distinct || engine_is_string(made->column_types[i]))
            return false;
    for (int i = 0; i < op->program.nnodes; i++)
        if (engine_is_wide(&op->program.nodes[i]))
            return false;
    return !op->group.first_row && op->order.nkeys == op->order.group_keys;
}

#endif /* GPUEXT_ENGINE_PLAN_H */
