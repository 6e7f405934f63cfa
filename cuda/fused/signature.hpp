// A fused kernel takes each row through filters and joins, and then into its group or out to the next operator.
// Its Signature is all that a generated kernel is specialised for, and its KernelArgs are the rest.
//
// A signature consists of bytes alone: opcodes, types and indexes.  Generated source is
// this folder's text and those bytes as numbers, so nothing else can get into it.
#pragma once

#include "expr/expression.hpp"
#include "expr/fixed_point.hpp"
#include "fused/fields.hpp"

namespace GPUEXT_DEVICE {

// Work that passes one of a kernel's limits is split among several, not fused, or grouped by sorting.
constexpr int kMaxFusedOperators = 24;
constexpr int kMaxGroupKeys = 12;
constexpr int kMaxFormats = 16;
constexpr int kMaxCode = 160;
constexpr int kMaxKernelFields = 64;
constexpr int kMaxKernelScalars = 64;
constexpr int kMaxKernelJoins = 8;
constexpr int kMaxCells = 80;

// Operations besides EngineOp's.
enum KernelOp : uint8_t {
    kProbe = ENGINE_OP_COUNT, // a join's number; its conditions follow
    kSettle,                  // a join's number; ends its conditions
    kKeyFilter,               // a later join's number; drops a row whose keys that join does not have
    kOperatorDone,
    kRequire,   // a key or an argument, which the kernel must be able to use
    kCanonical, // a numeric or a float, to be given the one word that all values equal to it get
    kDigits     // a numeric, and the scale to bring it to or kNoArg
};

struct Instruction {
    Operation node;  // a scalar's second argument is 1 if it is known to be present
    uint8_t given;   // the type of the first argument
    uint8_t guarded; // a condition of a join that keeps rows without a match
    uint8_t scale;   // of every value of a numeric, or kNoArg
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

struct Signature {
    uint8_t groups; // otherwise the kernel only selects rows
    uint8_t utf8;
    uint8_t ninputs;                     // a kernel has its own numbers for the inputs that it uses
    uint8_t is_joined[kMaxKernelInputs]; // a join in the kernel finds the input's row
    uint8_t scanned;                     // an input; kNoArg if another operator gives the rows
    uint8_t has_dead_rows;
    uint8_t noperators;

    // A group's slot is a header, its keys, the positions of one of its rows in pairs, and its cells.
    uint8_t is_dense; // a group's keys make the number of its slot, which need not hold them
    uint8_t nkeys;
    uint8_t nkept;
    uint8_t ncells;
    uint8_t keys[kMaxGroupKeys];
    uint8_t kept[kMaxKernelInputs]; // the inputs that are read afterwards
    Cell cells[kMaxCells];
    uint8_t format_digits[kMaxFormats];

    uint8_t nfields;
    FieldSignature fields[kMaxKernelFields];
    JoinSignature joins[kMaxKernelJoins];
    uint8_t ncode;
    uint8_t screen; // the instructions up to the end of the first operator that is likely to drop rows, or 0
    Instruction code[kMaxCode];

    // A kernel gets more registers if fewer blocks must fit on a multiprocessor.
    GPUEXT_SHARED constexpr int blocks_at_once() const {
        const int words = nfields + slot_words();
        return words <= 12 ? 6 : words <= 20 ? 4 : words <= 32 ? 3 : 2;
    }

    GPUEXT_SHARED constexpr int first_position() const { return 1 + (is_dense ? 0 : nkeys); }
    GPUEXT_SHARED constexpr int first_cell() const { return first_position() + (nkept + 1) / 2; }
    GPUEXT_SHARED constexpr int slot_words() const { return first_cell() + ncells; }
};

static_assert(alignof(Signature) == 1, "a signature must consist of bytes");

// What a kernel reports.
struct KernelStats {
    uint64_t groups;                   // in the slots that a hashed table counts
    uint64_t rows[kMaxFusedOperators]; // that got through each of its operators
    uint64_t operators_left;           // the most that a deferred row still had to get through
    uint8_t has_deferred;
    uint8_t is_full;
    uint8_t needs_sort; // some value is undecided, or its result would depend on the order of rows
    uint8_t has_misfit;
    BitRange misfits[kMaxFormats]; // for each format, the floats that did not fit it
};

// The values that a key of a dense table can have.  Null comes after them.
struct KeyRange {
    int64_t lowest;
    uint32_t values;
    uint32_t with_null;
};

// The flags of a kernel that selects rows.  A padded row is one for which a left join has no match.
constexpr uint8_t kSelected = 1;
constexpr uint8_t kSelectedPadded = 2;

struct KernelArgs {
    uint32_t first; // row
    uint32_t count;
    InputView scanned;
    uint32_t npieces;
    uint8_t *flags;                    // from the first row on: a grouping defers it, or a selection keeps it
    uint32_t *found[kMaxKernelInputs]; // from the first row on: a selected row's position in each kept input

    uint64_t *table;
    uint32_t slots;
    uint32_t copies; // of each group in a block's own table; a power of two
    uint32_t spared; // words at the end of that table, which the block does not have
    KeyRange key_ranges[kMaxGroupKeys];
    KernelStats *stats;

    const uint32_t *positions[kMaxKernelInputs]; // by row or by label
    const ValuesView *fields[kMaxKernelFields];
    Value scalars[kMaxKernelScalars];
    JoinArgs joins[kMaxKernelJoins];
    int format_exponents[kMaxFormats];
};

// A format's size is part of the signature and its place is an argument, so that one kernel serves data of any
// magnitude.
GPUEXT_INLINE FixedFormat format_of(const Signature &signature, const KernelArgs &args, int number) {
    return {args.format_exponents[number], signature.format_digits[number]};
}

// A kernel's code reads its signature through one of these two.  each() calls a
// function for the indexes below one of the signature's counts, until it returns false.
struct Interpreted {

    const Signature *stored;

    GPUEXT_INLINE const Signature &signature() const { return *stored; }
    template <typename Row> GPUEXT_INLINE bool execute(Row &row, int i) const {
        return row.template execute<kAnyOp>(i, stored->code[i]);
    }

    template <uint8_t Signature::*kLimit, typename Function> GPUEXT_INLINE bool each(const Function &function) const {
        for (int i = 0; i < stored->*kLimit; ++i)
            if (!function(i))
                return false;
        return true;
    }
};

template <int kIndex> struct Index {
    GPUEXT_SHARED constexpr operator int() const { return kIndex; }
};

// With the loops unrolled, the compiler folds the signature away and keeps values in registers.
template <const Signature &kSignature> struct Specialised {

    GPUEXT_INLINE static const Signature &signature() { return kSignature; }

    template <typename Row, int kIndex> GPUEXT_INLINE static bool execute(Row &row, Index<kIndex> /* i */) {
        constexpr Instruction kInstruction = kSignature.code[kIndex];
        return row.template execute<kInstruction.node.op>(kIndex, kInstruction);
    }

    template <uint8_t Signature::*kLimit, typename Function> GPUEXT_INLINE static bool each(const Function &function) {
        return unrolled<0, kSignature.*kLimit>(function);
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
