// A pass takes each row through filters and joins and into its group.  Its Shape is
// all that a generated kernel is specialised for, and its PassArgs are the rest.
//
// A shape consists of bytes alone: opcodes, types and indexes.  Generated source is
// this folder's text and those bytes as numbers, so nothing else can get into it.
#pragma once

#include "expr/expression.hpp"
#include "expr/fixed_point.hpp"
#include "expr/views.hpp"
#include "fused/join_table.hpp"

namespace GPUEXT_DEVICE {

// Work that passes one of these limits is not fused, or is grouped by sorting.
constexpr int kMaxKernelInputs = 16;
constexpr int kMaxFusedOperators = 24;
constexpr int kMaxGroupKeys = 12;
constexpr int kMaxFormats = 16;
constexpr int kMaxCode = 160;
constexpr int kMaxPassFields = 64;
constexpr int kMaxPassScalars = 64;
constexpr int kMaxPassJoins = 6;
constexpr int kMaxProbeKeys = 4;
constexpr int kMaxCells = 80;

// Operations besides EngineOp's.
enum PassOp : uint8_t {
    kProbe = ENGINE_OP_COUNT, // a join's number; its conditions follow
    kSettle,                  // a join's number; ends its conditions
    kStepDone,
    kRequire, // a key or an argument, which the pass must be able to use
    kDigits   // a numeric, and the scale to bring it to or kNoArg
};

struct Instruction {
    Operation node;  // a scalar's second argument is 1 if it is known to be present
    uint8_t given;   // the type of the first argument
    uint8_t guarded; // a condition of a join that keeps rows without a match
    uint8_t scale;   // of every value of a numeric, or kNoArg
};

struct FieldShape {
    uint8_t input;
    uint8_t type;
    uint8_t has_states;
    uint8_t may_lack_row;
};

struct JoinShape {
    uint8_t kind; // EngineJoinKind
    uint8_t dense;

    uint8_t exact;     // equal hashes mean equal keys
    uint8_t any_match; // it does not matter which right row matches, or how many do
    uint8_t has_dead_rows;
    uint8_t labels_are_positions; // or else they number the right side's rows
    uint8_t nkeys;
    uint8_t left_keys[kMaxProbeKeys]; // fields
    uint8_t right_keys[kMaxProbeKeys];
    uint8_t ninputs;
    uint8_t inputs[kMaxKernelInputs];
};

// A word that a group's rows are folded into.  A 64-bit number is summed in two halves, so no cell carries.
// A sum of floats, or of their squares, has a cell for each of its fixed-point digits, in order.
enum CellKind : uint8_t { kCount, kSum, kSumLow, kSumHigh, kSumDigit, kSquareDigit, kMax, kMin, kMaxScale };

struct Cell {
    uint8_t kind;
    uint8_t node;   // kNoArg counts rows
    uint8_t format; // the number of a digit's format
    uint8_t digit;
};

struct Shape {
    uint8_t utf8;
    uint8_t ninputs; // a kernel has its own numbers for the inputs that it uses
    uint8_t scanned; // an input; kNoArg if other operators give the rows
    uint8_t has_dead_rows;
    uint8_t nsteps;

    // A group's slot is a header, its keys, the positions of one of its rows in pairs, and its cells.
    uint8_t nkeys;
    uint8_t nkept;
    uint8_t ncells;
    uint8_t keys[kMaxGroupKeys];
    uint8_t kept[kMaxKernelInputs]; // the inputs that are read afterwards
    Cell cells[kMaxCells];
    uint8_t format_digits[kMaxFormats];

    uint8_t nfields;
    FieldShape fields[kMaxPassFields];
    JoinShape joins[kMaxPassJoins];
    uint8_t ncode;
    uint8_t screen; // the instructions up to the end of the first step that is likely to drop rows, or 0
    Instruction code[kMaxCode];

    // A kernel gets more registers if fewer blocks must fit on a multiprocessor.
    GPUEXT_SHARED constexpr int blocks_at_once() const {
        const int words = nfields + slot_words();
        return words <= 12 ? 6 : words <= 20 ? 4 : words <= 32 ? 3 : 2;
    }

    GPUEXT_SHARED constexpr int first_position() const { return 1 + nkeys; }
    GPUEXT_SHARED constexpr int first_cell() const { return first_position() + (nkept + 1) / 2; }
    GPUEXT_SHARED constexpr int slot_words() const { return first_cell() + ncells; }
};

static_assert(alignof(Shape) == 1, "a shape must consist of bytes");

struct JoinArgs {
    DenseTableView dense;

    HashTableView parts[2];
    uint32_t nparts;
    InputView input; // if it has dead rows
};

// What a pass reports.
struct KernelStats {
    uint64_t groups;
    uint64_t rows[kMaxFusedOperators]; // that got through each of its steps
    uint8_t has_deferred;
    uint8_t is_full;
    uint8_t needs_sort; // some value is undecided, or its result would depend on the order of rows
    uint8_t has_misfit;
    BitRange misfits[kMaxFormats]; // for each format, the floats that did not fit it
};

struct PassArgs {
    uint32_t first; // row
    uint32_t count;
    InputView scanned;
    uint32_t npieces;
    uint8_t *deferred; // a flag for each row that is left to the other operators

    uint64_t *table;
    uint32_t slots;
    uint32_t *used;  // the slots that have a group
    uint32_t copies; // of each group in a block's own table; a power of two
    uint32_t spared; // words at the end of that table, which the block does not have
    KernelStats *stats;

    const uint32_t *positions[kMaxKernelInputs]; // by row or by label
    const ValuesView *fields[kMaxPassFields];
    Value scalars[kMaxPassScalars];
    JoinArgs joins[kMaxPassJoins];
    int format_exponents[kMaxFormats];
};

// A format's size is part of the shape and its place is an argument, so that one kernel serves data of any magnitude.
GPUEXT_INLINE FixedFormat format_of(const Shape &shape, const PassArgs &args, int number) {
    return {args.format_exponents[number], shape.format_digits[number]};
}

// The code of a pass reads its shape through one of these two.  each() calls a
// function for the indexes below one of the shape's counts, until it returns false.
struct Interpreted {

    const Shape *stored;

    GPUEXT_INLINE const Shape &shape() const { return *stored; }
    template <typename Row> GPUEXT_INLINE bool execute(Row &row, int i) const {
        return row.template execute<kAnyOp>(i, stored->code[i]);
    }

    template <uint8_t Shape::*kLimit, typename Function> GPUEXT_INLINE bool each(const Function &function) const {
        for (int i = 0; i < stored->*kLimit; ++i)
            if (!function(i))
                return false;
        return true;
    }
};

template <int kIndex> struct Index {
    GPUEXT_SHARED constexpr operator int() const { return kIndex; }
};

// With the loops unrolled, the compiler folds the shape away and keeps values in registers.
template <const Shape &kShape> struct Specialised {

    GPUEXT_INLINE static const Shape &shape() { return kShape; }

    template <typename Row, int kIndex> GPUEXT_INLINE static bool execute(Row &row, Index<kIndex> /* i */) {
        constexpr Instruction kInstruction = kShape.code[kIndex];
        return row.template execute<kInstruction.node.op>(kIndex, kInstruction);
    }

    template <uint8_t Shape::*kLimit, typename Function> GPUEXT_INLINE static bool each(const Function &function) {
        return unrolled<0, kShape.*kLimit>(function);
    }

    template <int kFirst, int kEnd, typename Function> GPUEXT_INLINE static bool unrolled(const Function &function) {
        if constexpr (kEnd - kFirst > 1)
            return unrolled<kFirst, (kFirst + kEnd) / 2>(function) && unrolled<(kFirst + kEnd) / 2, kEnd>(function);
        else if constexpr (kEnd > kFirst)
            return function(Index<kFirst>{});
        else
            return true;
    }
};

} // namespace GPUEXT_DEVICE
