// A column on the device.
//
// Values lie in row order.  Text has a second, search layout: the rows of each
// tile are sorted by length into slots, 32 slots make a group, and a group's
// symbols are interleaved.  So a warp or a SIMD register reads one position of
// 32 strings of nearly one length from consecutive addresses.
#pragma once

#include "operators/expression.hpp"

namespace GPUEXT_DEVICE {

constexpr uint32_t kTileRows = 4096;
constexpr uint32_t kGroupRows = 32;

// Symbols of one string that lie together: a GPU thread loads four at once.
constexpr uint32_t kPack = kSharesHostMemory ? 1 : 4;
constexpr uint32_t kStepBytes = kPack * kGroupRows;

// In place of a row number: padding, a null or an undecided value.
constexpr uint16_t kEmptySlot = 0xFFFF;

struct Group {
    uint32_t first_step;
    uint8_t shortest;
    uint8_t longest;
};

struct SearchLayout {
    const Group *groups;
    const uint16_t *rows;    // by slot: the row's number in its tile
    const uint8_t *lengths;  // by slot
    const uint32_t *letters; // by slot: the set of letter_bit() of its symbols
    const uint8_t *symbols;  // in steps of kStepBytes
    uint32_t slots;
};

GPUEXT_SHARED inline uint32_t letter_bit(uint8_t symbol) { return 1U << (symbol & 31); }

struct ValuesView {
    const uint8_t *states;
    const void *values;
    const uint8_t *text;

    template <typename T> GPUEXT_SHARED T at(uint32_t row) const { return static_cast<const T *>(values)[row]; }
    GPUEXT_SHARED uint32_t state(uint32_t row) const { return states ? states[row] : uint32_t{ENGINE_PRESENT}; }

    GPUEXT_SHARED Value load(uint32_t row, uint8_t type) const {
        return state(row) == ENGINE_PRESENT ? stored(row, type) : Value::absent(state(row));
    }

    // Whatever the row's state.
    GPUEXT_SHARED Value stored(uint32_t row, uint8_t type) const {
        switch (type) {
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
            const uint32_t begin = row ? at<uint32_t>(row - 1) : 0;
            return Value::of_text(text + begin, at<uint32_t>(row) - begin);
        }
        default:
            return Value::of_integer(at<int64_t>(row));
        }
    }
};

struct ColumnView : ValuesView {
    SearchLayout search;
};

struct Column {
    Column(Stream &stream, const EngineColumnData &data, Lifetime lifetime);
    size_t bytes() const;

    ColumnView view{};
    uint32_t rows;
    uint32_t longest = 0; // no text has more characters
    bool has_nulls;
    bool has_undecided;

    Buffer<uint8_t> states, values, text;
    Buffer<Group> groups;
    Buffer<uint16_t> slot_rows;
    Buffer<uint8_t> lengths, symbols;
    Buffer<uint32_t> letters;
};

inline const Column &unwrap(const EngineColumn *column) { return *reinterpret_cast<const Column *>(column); }

} // namespace GPUEXT_DEVICE
