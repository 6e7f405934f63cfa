/*
 * engine_tables.h
 *		The types, operations, operators, joins and aggregates that a device has.  Part of engine.h.
 *
 * Each table makes an enum and the functions that tell a member's properties.  The order of the
 * rows means nothing: code asks for a trait, or has a switch without a default.
 *
 * A test of a trait compiles to comparisons with the members that have it, so kernels use it too.
 */
#ifndef GPUEXT_ENGINE_TABLES_H
#define GPUEXT_ENGINE_TABLES_H

#include <stdbool.h>
#include <stddef.h>

#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
#define ENGINE_INLINE __host__ __device__ static inline __attribute__((always_inline))
#else
#define ENGINE_INLINE static inline __attribute__((always_inline))
#endif

/* clang-format off */

typedef enum EngineTypeTrait {
    ENGINE_INTEGRAL = 1 << 0, /* widens to an int64 in expressions */
    ENGINE_FLOATING = 1 << 1, /* widens to a double */
    ENGINE_STRING   = 1 << 2  /* compares byte by byte; a column has the offset at which each row ends */
} EngineTypeTrait;

/* How values are stored: name, traits, and the bytes that a row takes in EngineColumnData.values. */
#define ENGINE_TYPES(ROW) \
    ROW(BOOL,    ENGINE_INTEGRAL, 1) \
    ROW(INT16,   ENGINE_INTEGRAL, 2) \
    ROW(INT32,   ENGINE_INTEGRAL, 4) \
    ROW(INT64,   ENGINE_INTEGRAL, 8) \
    ROW(FLOAT32, ENGINE_FLOATING, 4) \
    ROW(FLOAT64, ENGINE_FLOATING, 8) \
    ROW(NUMERIC, 0,               8) \
    ROW(TEXT,    ENGINE_STRING,   4) \
    ROW(BYTES,   ENGINE_STRING,   4)

typedef enum EngineOpTrait {
    ENGINE_LEAF       = 1 << 0, /* its argument is the number of a column or a scalar, not of an earlier node */
    ENGINE_STRICT     = 1 << 1, /* the result is null exactly if an argument is */
    ENGINE_TOTAL      = 1 << 2, /* the result is undecided only if an argument is */
    ENGINE_ARITHMETIC = 1 << 3,
    ENGINE_COMPARISON = 1 << 4,
    ENGINE_ROUNDING   = 1 << 5, /* of a float; or of a numeric, with its new scale and optionally its most digits */
    ENGINE_MEASURE    = 1 << 6, /* says how alike its first two arguments are */
    ENGINE_BY_TRIGRAMS = 1 << 7 /* a measure whose arguments are as engine_trigrams.h has them, and not text */
} EngineOpTrait;

/*
 * The operations of an expression: name, traits, signature, weight, and the PostgreSQL functions that are
 * this operation of their own arguments.  src/expr/ makes the other uses of an operation.
 *
 * A signature has a letter for each argument, by which the service checks requests: 't' is text, 'y' bytes, 'b' a
 * scalar of bytes, 'n' any type but a string, 's' like the result, '=' like the first.  Capitals may be left out.
 *
 * The weight is the rough number of instructions for one row.  It keeps each launch short.
 */
#define ENGINE_OPS(ROW) \
    ROW(COLUMN,           ENGINE_LEAF,                                      "",       8) \
    ROW(SCALAR,           ENGINE_LEAF,                                      "",       8) \
    /* Drops the row unless its argument is true.  It has no value. */ \
    ROW(FILTER,           ENGINE_TOTAL,                                     "n",      8) \
    \
    /* Source, target; optionally the costs of insertion, deletion and substitution; optionally a bound. */ \
    ROW(DISTANCE,         ENGINE_STRICT | ENGINE_MEASURE,                   "ttNNNN", 2048) \
    /* The same without costs, for longer strings too. */ \
    ROW(LONG_DISTANCE,    ENGINE_STRICT | ENGINE_MEASURE,                   "tt",     2048) \
    ROW(DAMERAU,          ENGINE_STRICT | ENGINE_MEASURE,                   "tt",     2048) \
    ROW(JARO_WINKLER,     ENGINE_STRICT | ENGINE_MEASURE,                   "tt",     2048) \
    ROW(JARO,             ENGINE_STRICT | ENGINE_MEASURE,                   "tt",     2048) \
    ROW(JACCARD,          ENGINE_STRICT | ENGINE_MEASURE,                   "tt",     2048) \
    /* pg_trgm's scores.  In the last two, the second argument needs its sequence. */ \
    ROW(SIMILARITY,        ENGINE_STRICT | ENGINE_MEASURE | ENGINE_BY_TRIGRAMS, "yy",   256) \
    ROW(WORD_SIMILARITY,   ENGINE_STRICT | ENGINE_MEASURE | ENGINE_BY_TRIGRAMS, "yy",   1024) \
    ROW(STRICT_SIMILARITY, ENGINE_STRICT | ENGINE_MEASURE | ENGINE_BY_TRIGRAMS, "yy",   1024) \
    ROW(LENGTH,           ENGINE_STRICT,                                    "t",      8, \
        F_LENGTH_TEXT, F_TEXTLEN, F_CHAR_LENGTH_TEXT, F_CHARACTER_LENGTH_TEXT) \
    ROW(LIKE,             ENGINE_STRICT,                                    "tt",     128) \
    /* Then an EngineAutomaton. */ \
    ROW(MATCH,            ENGINE_STRICT,                                    "tb",     256) \
    \
    /* Then an EngineSet.  The first is = ANY.  The second is undecided for a value that is no member. */ \
    ROW(IN_SET,           0,                                                "=b",     64) \
    ROW(RANK,             ENGINE_STRICT,                                    "=b",     32) \
    \
    /* From one type of number to another. */ \
    ROW(CAST,             ENGINE_STRICT,                                    "n",      8) \
    ROW(NEGATE,           ENGINE_STRICT,                                    "n",      8) \
    ROW(ABS,              ENGINE_STRICT,                                    "n",      8, \
        F_ABS_INT2, F_ABS_INT4, F_ABS_INT8, F_ABS_FLOAT4, F_ABS_FLOAT8, F_ABS_NUMERIC) \
    /* With a second argument, a numeric keeps its scale. */ \
    ROW(SQRT,             ENGINE_STRICT,                                    "nN",     8, F_SQRT_FLOAT8, F_SQRT_NUMERIC) \
    /* A float, which is undecided unless its size is above the second argument. */ \
    ROW(UNLESS_NEAR_ZERO, ENGINE_STRICT,                                    "nn",     8) \
    ROW(ROUND,            ENGINE_STRICT | ENGINE_ROUNDING,                  "nNN",    8) \
    ROW(TRUNCATE,         ENGINE_STRICT | ENGINE_ROUNDING,                  "nN",     8) \
    ROW(FLOOR,            ENGINE_STRICT | ENGINE_ROUNDING,                  "nN",     8) \
    ROW(CEILING,          ENGINE_STRICT | ENGINE_ROUNDING,                  "nN",     8) \
    ROW(ADD,              ENGINE_STRICT | ENGINE_ARITHMETIC,                "nn",     8) \
    ROW(SUBTRACT,         ENGINE_STRICT | ENGINE_ARITHMETIC,                "nn",     8) \
    ROW(MULTIPLY,         ENGINE_STRICT | ENGINE_ARITHMETIC,                "nn",     8) \
    ROW(DIVIDE,           ENGINE_STRICT | ENGINE_ARITHMETIC,                "nn",     8) \
    ROW(MODULO,           ENGINE_STRICT | ENGINE_ARITHMETIC,                "nn",     8, \
        F_MOD_INT2_INT2, F_MOD_INT4_INT4, F_MOD_INT8_INT8, F_MOD_NUMERIC_NUMERIC) \
    \
    /* The first argument of these is a date. */ \
    ROW(ADD_DAYS,         ENGINE_STRICT,                                    "nn",     8) \
    ROW(SUBTRACT_DAYS,    ENGINE_STRICT,                                    "nn",     8) \
    ROW(MIDNIGHT,         ENGINE_STRICT,                                    "n",      8) \
    \
    /* The first argument of these is a timestamp.  Spans are in microseconds. */ \
    ROW(ADD_TIME,         ENGINE_STRICT,                                    "nn",     8) \
    ROW(ADD_MONTHS,       ENGINE_STRICT,                                    "nn",     8) \
    /* Then the bins' stride, and an origin. */ \
    ROW(BIN,              ENGINE_STRICT,                                    "nnn",    8) \
    /* Then the months in a bin, which divide a year. */ \
    ROW(BIN_MONTHS,       ENGINE_STRICT,                                    "nn",     8) \
    /* Then an EngineTimeField. */ \
    ROW(FIELD,            ENGINE_STRICT,                                    "nn",     8) \
    ROW(TO_LOCAL,         ENGINE_STRICT,                                    "nb",     8) \
    ROW(FROM_LOCAL,       ENGINE_STRICT,                                    "nb",     8) \
    \
    ROW(EQUAL,            ENGINE_STRICT | ENGINE_TOTAL | ENGINE_COMPARISON, "==",     8) \
    ROW(NOT_EQUAL,        ENGINE_STRICT | ENGINE_TOTAL | ENGINE_COMPARISON, "==",     8) \
    ROW(LESS,             ENGINE_STRICT | ENGINE_TOTAL | ENGINE_COMPARISON, "==",     8) \
    ROW(LESS_EQUAL,       ENGINE_STRICT | ENGINE_TOTAL | ENGINE_COMPARISON, "==",     8) \
    ROW(GREATER,          ENGINE_STRICT | ENGINE_TOTAL | ENGINE_COMPARISON, "==",     8) \
    ROW(GREATER_EQUAL,    ENGINE_STRICT | ENGINE_TOTAL | ENGINE_COMPARISON, "==",     8) \
    ROW(NOT,              ENGINE_STRICT | ENGINE_TOTAL,                     "n",      8) \
    ROW(AND,              ENGINE_TOTAL,                                     "nn",     8) \
    ROW(OR,               ENGINE_TOTAL,                                     "nn",     8) \
    ROW(GREATEST,         ENGINE_TOTAL,                                     "ss",     8) \
    ROW(LEAST,            ENGINE_TOTAL,                                     "ss",     8) \
    ROW(IS_NULL,          ENGINE_TOTAL,                                     "=",      8) \
    ROW(COALESCE,         ENGINE_TOTAL,                                     "ss",     8) \
    /* Condition, then, and optionally else. */ \
    ROW(IF,               ENGINE_TOTAL,                                     "nsS",    8)

typedef enum EngineJoinTrait {
    ENGINE_GIVES_LEFT  = 1 << 0, /* the result has the left side's columns */
    ENGINE_GIVES_RIGHT = 1 << 1,
    ENGINE_KEEPS_LEFT  = 1 << 2, /* the result has the left rows without a match */
    ENGINE_KEEPS_RIGHT = 1 << 3,
    ENGINE_BY_LEFT_ROW = 1 << 4  /* a left row's own matches settle its part of the result */
} EngineJoinTrait;

/* The kinds of join: name and traits.  The left side probes a hash table of the right side. */
#define ENGINE_JOINS(ROW) \
    ROW(INNER,      ENGINE_GIVES_LEFT | ENGINE_GIVES_RIGHT | ENGINE_BY_LEFT_ROW) \
    ROW(LEFT,       ENGINE_GIVES_LEFT | ENGINE_GIVES_RIGHT | ENGINE_KEEPS_LEFT | ENGINE_BY_LEFT_ROW) \
    ROW(RIGHT,      ENGINE_GIVES_LEFT | ENGINE_GIVES_RIGHT | ENGINE_KEEPS_RIGHT) \
    ROW(FULL,       ENGINE_GIVES_LEFT | ENGINE_GIVES_RIGHT | ENGINE_KEEPS_LEFT | ENGINE_KEEPS_RIGHT) \
    ROW(SEMI,       ENGINE_GIVES_LEFT | ENGINE_BY_LEFT_ROW) \
    ROW(ANTI,       ENGINE_GIVES_LEFT | ENGINE_KEEPS_LEFT | ENGINE_BY_LEFT_ROW) \
    /* An anti join in which a null key might equal any. */ \
    ROW(NOT_IN,     ENGINE_GIVES_LEFT | ENGINE_KEEPS_LEFT) \
    /* The right rows that have a match, in their order. */ \
    ROW(RIGHT_SEMI, ENGINE_GIVES_RIGHT)

typedef enum EngineAggregateTrait {
    ENGINE_COUNTING   = 1 << 0, /* takes any type, and gives 0 for no rows */
    ENGINE_SUMMING    = 1 << 1,
    ENGINE_EXTREME    = 1 << 2, /* gives one of its values, and of equal ones the last */
    ENGINE_HASHABLE   = 1 << 3, /* hash tables can compute it, unless it gives a string */
    ENGINE_BITWISE    = 1 << 4,
    ENGINE_ORDERED    = 1 << 5, /* takes a group's rows in the order of its own keys; no window has it */
    ENGINE_RANKING    = 1 << 6, /* only a window has it, and it has no argument */
    ENGINE_NAVIGATING = 1 << 7, /* only a window has it; gives another row's argument, which is true if there is none */
    ENGINE_FRAMELESS  = 1 << 8  /* reads the partition, whatever the frame */
} EngineAggregateTrait;

/* The aggregates and window functions: name and traits.  The planner makes PostgreSQL's other ones of these. */
#define ENGINE_AGGREGATES(ROW) \
    ROW(COUNT,          ENGINE_COUNTING | ENGINE_HASHABLE) \
    ROW(COUNT_DISTINCT, ENGINE_COUNTING | ENGINE_HASHABLE) \
    /* Sums floats, or integers of up to 32 bits.  A window's sums numerics and int64s too. */ \
    ROW(SUM,            ENGINE_SUMMING | ENGINE_HASHABLE) \
    /* The two parts of a sum of int64s or numerics: see ENGINE_SUM_UNIT. */ \
    ROW(SUM_HIGH,       ENGINE_SUMMING | ENGINE_HASHABLE) \
    ROW(SUM_LOW,        ENGINE_SUMMING | ENGINE_HASHABLE) \
    /* Sums the squared distances of floats from their mean. */ \
    ROW(SQUARES,        ENGINE_SUMMING | ENGINE_HASHABLE) \
    ROW(MIN,            ENGINE_EXTREME | ENGINE_HASHABLE) \
    ROW(MAX,            ENGINE_EXTREME | ENGINE_HASHABLE) \
    ROW(BIT_AND,        ENGINE_BITWISE) \
    ROW(BIT_OR,         ENGINE_BITWISE) \
    /* Sums the products of two floats' distances from their means.  The second is its parameter. */ \
    ROW(PRODUCTS,       0) \
    \
    /* The key of these three is their argument, with nulls last.  The parameter of a percentile is a scalar fraction. */ \
    ROW(PERCENTILE_DISC, ENGINE_ORDERED) \
    ROW(PERCENTILE_CONT, ENGINE_ORDERED) \
    ROW(MODE,           ENGINE_ORDERED) \
    /* Its parameter is the delimiter. */ \
    ROW(CONCATENATION,  ENGINE_ORDERED) \
    \
    ROW(ROW_NUMBER,     ENGINE_RANKING | ENGINE_FRAMELESS) \
    ROW(RANK,           ENGINE_RANKING | ENGINE_FRAMELESS) \
    ROW(DENSE_RANK,     ENGINE_RANKING | ENGINE_FRAMELESS) \
    ROW(PERCENT_RANK,   ENGINE_RANKING | ENGINE_FRAMELESS) \
    ROW(CUME_DIST,      ENGINE_RANKING | ENGINE_FRAMELESS) \
    /* Its parameter is a scalar. */ \
    ROW(NTILE,          ENGINE_RANKING | ENGINE_FRAMELESS) \
    /* The parameter of these three counts rows, and is 1 if there is none. */ \
    ROW(LAG,            ENGINE_NAVIGATING | ENGINE_FRAMELESS) \
    ROW(LEAD,           ENGINE_NAVIGATING | ENGINE_FRAMELESS) \
    ROW(NTH_VALUE,      ENGINE_NAVIGATING) \
    ROW(LAST_VALUE,     ENGINE_NAVIGATING)

typedef enum EngineOperatorTrait {
    ENGINE_BREAKER = 1 << 0, /* takes all of its source's rows before it gives any */
    ENGINE_HAS_CONDITIONS  = 1 << 1  /* has conditions, and may ask the host about a row */
} EngineOperatorTrait;

/* The operators of a plan: name, traits, and what a profiler calls it.  engine_plan.h describes each. */
#define ENGINE_OPERATORS(ROW) \
    ROW(SCAN,    0,              "scan") \
    ROW(FILTER,  ENGINE_HAS_CONDITIONS,  "filter") \
    ROW(SEARCH,  ENGINE_HAS_CONDITIONS,  "search") \
    ROW(JOIN,    ENGINE_HAS_CONDITIONS,  "join") \
    ROW(SORT,    ENGINE_BREAKER, "sort") \
    ROW(GROUP,   ENGINE_BREAKER, "aggregate") \
    ROW(PROJECT, ENGINE_BREAKER, "project") \
    ROW(UNNEST,  ENGINE_BREAKER, "unnest") \
    ROW(WINDOW,  ENGINE_BREAKER, "window") \
    ROW(COMPONENTS, ENGINE_BREAKER, "components") \
    ROW(LIMIT,   0,              "limit") \
    ROW(RESULT,  0,              "result")

/* clang-format on */

#define ENGINE_ROW(name, ...) ENGINE_##name,
typedef enum EngineType { ENGINE_TYPES(ENGINE_ROW) } EngineType;
#undef ENGINE_ROW
#define ENGINE_ROW(name, ...) ENGINE_OP_##name,
typedef enum EngineOp { ENGINE_OPS(ENGINE_ROW) } EngineOp;
#undef ENGINE_ROW
#define ENGINE_ROW(name, ...) ENGINE_JOIN_##name,
typedef enum EngineJoinKind { ENGINE_JOINS(ENGINE_ROW) } EngineJoinKind;
#undef ENGINE_ROW
#define ENGINE_ROW(name, ...) ENGINE_AGGREGATE_##name,
typedef enum EngineAggregateKind { ENGINE_AGGREGATES(ENGINE_ROW) } EngineAggregateKind;
#undef ENGINE_ROW
#define ENGINE_ROW(name, ...) ENGINE_OPERATOR_##name,
typedef enum EngineOperatorKind { ENGINE_OPERATORS(ENGINE_ROW) } EngineOperatorKind;
#undef ENGINE_ROW

/* The counts are no members, so that a switch needs no case for them. */
#define ENGINE_ONE_MORE(...) +1 /* NOLINT(bugprone-macro-parentheses) */
#define ENGINE_TYPE_COUNT (0 ENGINE_TYPES(ENGINE_ONE_MORE))
#define ENGINE_OP_COUNT (0 ENGINE_OPS(ENGINE_ONE_MORE))
#define ENGINE_JOIN_KIND_COUNT (0 ENGINE_JOINS(ENGINE_ONE_MORE))
#define ENGINE_AGGREGATE_KIND_COUNT (0 ENGINE_AGGREGATES(ENGINE_ONE_MORE))
#define ENGINE_OPERATOR_KIND_COUNT (0 ENGINE_OPERATORS(ENGINE_ONE_MORE))

/* These five are false for a number that is no member. */
#define ENGINE_OR_HAS(member, traits) || (((traits)&trait) != 0 && given == (member))

ENGINE_INLINE bool engine_type_is(unsigned given, EngineTypeTrait trait) {
#define ENGINE_ROW(name, traits, ...) ENGINE_OR_HAS(ENGINE_##name, traits)
    return false ENGINE_TYPES(ENGINE_ROW);
#undef ENGINE_ROW
}

ENGINE_INLINE bool engine_op_is(unsigned given, EngineOpTrait trait) {
#define ENGINE_ROW(name, traits, ...) ENGINE_OR_HAS(ENGINE_OP_##name, traits)
    return false ENGINE_OPS(ENGINE_ROW);
#undef ENGINE_ROW
}

ENGINE_INLINE bool engine_join_is(unsigned given, EngineJoinTrait trait) {
#define ENGINE_ROW(name, traits) ENGINE_OR_HAS(ENGINE_JOIN_##name, traits)
    return false ENGINE_JOINS(ENGINE_ROW);
#undef ENGINE_ROW
}

ENGINE_INLINE bool engine_aggregate_is(unsigned given, EngineAggregateTrait trait) {
#define ENGINE_ROW(name, traits) ENGINE_OR_HAS(ENGINE_AGGREGATE_##name, traits)
    return false ENGINE_AGGREGATES(ENGINE_ROW);
#undef ENGINE_ROW
}

ENGINE_INLINE bool engine_operator_is(unsigned given, EngineOperatorTrait trait) {
#define ENGINE_ROW(name, traits, ...) ENGINE_OR_HAS(ENGINE_OPERATOR_##name, traits)
    return false ENGINE_OPERATORS(ENGINE_ROW);
#undef ENGINE_ROW
}

ENGINE_INLINE size_t engine_type_width(unsigned type) {
#define ENGINE_ROW(name, traits, width) type == ENGINE_##name ? (width):
    return ENGINE_TYPES(ENGINE_ROW) 0;
#undef ENGINE_ROW
}

ENGINE_INLINE size_t engine_op_weight(unsigned op) {
#define ENGINE_ROW(name, traits, signature, weight, ...) op == ENGINE_OP_##name ? (weight):
    return ENGINE_OPS(ENGINE_ROW) 0;
#undef ENGINE_ROW
}

ENGINE_INLINE bool engine_is_string(unsigned type) { return engine_type_is(type, ENGINE_STRING); }

/* False for the joins that only ask whether a row has a match. */
ENGINE_INLINE bool engine_join_gives_pairs(unsigned kind) {
    return engine_join_is(kind, ENGINE_GIVES_LEFT) && engine_join_is(kind, ENGINE_GIVES_RIGHT);
}

#endif /* GPUEXT_ENGINE_TABLES_H */
