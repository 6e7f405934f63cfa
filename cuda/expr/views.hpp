// How a kernel finds a row, and reads its columns.
#pragma once

#include "expr/value.hpp"

namespace GPUEXT_DEVICE {

// Integers as codes of up to 32 bits, which follow one another from the lowest bit of the first word on.
// A code is the distance from a base, without one run of bits that all the integers share.
struct alignas(16) PackedView {
    const uint32_t *words; // one more follows the last code
    int64_t base;
    uint32_t bits;
    uint32_t mask;
    uint32_t low_bits; // below the run
    uint32_t step;     // what the run adds to each unit above it

    GPUEXT_SHARED uint32_t code(uint32_t row) const {
        const uint32_t *word = words + row * bits / 32;
        return static_cast<uint32_t>((uint64_t{word[1]} << 32 | word[0]) >> row * bits % 32) & mask;
    }

    GPUEXT_SHARED int64_t integer(uint32_t row) const {
        const uint32_t own = code(row);
        return static_cast<int64_t>(base + (uint64_t{own >> low_bits} * step + own));
    }
};

struct ValuesView {
    const uint8_t *states;
    const void *values;
    const uint8_t *text;
    PackedView packed{}; // if it has words: the integers, or each row's entry in a dictionary of "values" and "text"

    template <typename T> GPUEXT_SHARED T at(uint32_t row) const { return static_cast<const T *>(values)[row]; }
    GPUEXT_SHARED uint32_t state(uint32_t row) const { return states ? states[row] : uint32_t{ENGINE_PRESENT}; }

    GPUEXT_SHARED Value load(uint32_t row, uint8_t type) const {
        return state(row) == ENGINE_PRESENT ? stored(row, type) : Value::absent(state(row));
    }

    // A numeric that is undecided here, as its bytes.  Those are none unless it is wide.
    GPUEXT_SHARED Value wide(uint32_t row) const {
        const auto word = at<uint64_t>(row);
        return Value::of_text(text + static_cast<uint32_t>(word), word >> 32);
    }

    // Whatever the row's state.
    GPUEXT_SHARED Value stored(uint32_t row, uint8_t type) const {
        if (!is_string(type) && !is_real(type) && packed.words)
            return Value::of_integer(packed.integer(row));
        switch (static_cast<EngineType>(type)) {
        case ENGINE_BOOL:
            return Value::of_integer(at<uint8_t>(row));
        case ENGINE_INT16:
            return Value::of_integer(at<int16_t>(row));
        case ENGINE_INT32:
            return Value::of_integer(at<int32_t>(row));
        case ENGINE_FLOAT32:
            return Value::of_real(at<float>(row));
        case ENGINE_TEXT:
        case ENGINE_BYTES: {
            const uint32_t entry = packed.words ? packed.code(row) : row;
            const uint32_t begin = entry ? at<uint32_t>(entry - 1) : 0;
            return Value::of_text(text + begin, at<uint32_t>(entry) - begin);
        }
        case ENGINE_INT64:
        case ENGINE_FLOAT64:
        case ENGINE_NUMERIC:
            break;
        }
        return Value::of_integer(at<int64_t>(row));
    }
};

// The position of a row that an outer join made up.
constexpr uint32_t kNoPosition = UINT32_MAX;

GPUEXT_SHARED inline uint32_t piece_of(uint32_t position) { return position >> ENGINE_PIECE_BITS; }
GPUEXT_SHARED inline uint32_t row_of(uint32_t position) { return position & ((1U << ENGINE_PIECE_BITS) - 1); }

struct InputPiece {
    uint32_t first; // the input's rows before it
    uint32_t end;
    uint32_t first_block;
    uint32_t table;
    const uint64_t *live;
    const ValuesView *row_ids;
};

struct InputView {
    const InputPiece *pieces;

    // Rows are numbered without gaps, unlike positions.
    GPUEXT_SHARED uint32_t number(uint32_t position) const {
        return pieces[piece_of(position)].first + row_of(position);
    }

    GPUEXT_SHARED bool is_live(uint32_t position) const {
        const InputPiece &piece = pieces[piece_of(position)];
        if (!piece.live)
            return true;
        const uint64_t id = piece.row_ids->stored(row_of(position), ENGINE_INT64).integer;
        const uint64_t block = (id >> ENGINE_LINE_BITS) - piece.first_block;
        return piece.live[block / 64] >> block % 64 & 1;
    }
};

} // namespace GPUEXT_DEVICE
