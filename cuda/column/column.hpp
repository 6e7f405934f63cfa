// A column on the device.
//
// Values lie in row order.  Text that is searched has a second layout: the rows of each
// tile are sorted by length into slots, 32 slots make a group, and a group's
// symbols are interleaved.  So a warp or a SIMD register reads one position of
// 32 strings of nearly one length from consecutive addresses.
#pragma once

#include <cstring>
#include <optional>

#include "expr/expression.hpp"
#include "expr/views.hpp"
#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {

constexpr uint32_t kTileRows = 4096;
constexpr uint32_t kGroupRows = 32;

// Symbols of one string that lie together: a GPU thread loads four at once.
constexpr uint32_t kPack = kSharesHostMemory ? 1 : 4;
constexpr uint32_t kStepBytes = kPack * kGroupRows;

// In place of a row number: padding, a null, or an undecided or overlong value.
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

struct ColumnView : ValuesView {
    SearchLayout search;
};

// The range of a column's integers, or of its numerics' scales.  It starts empty.
struct ValueRange {
    int64_t lowest = INT64_MAX;
    int64_t highest = INT64_MIN;

    void include(const ValueRange &other) { *this = {min(lowest, other.lowest), max(highest, other.highest)}; }
    bool empty() const { return lowest > highest; }

    // The number of values, or 0 if that is none or all.
    uint64_t span() const { return empty() ? 0 : static_cast<uint64_t>(highest) - lowest + 1; }
};

// The states of some text as a search or an index has them, in which an overlong string is undecided.
Buffer<uint8_t> states_as_measured(Stream &stream, const ValuesView &text, uint32_t rows, bool utf8, Lifetime lifetime);

struct Column {
    Column(Stream &stream, const EngineColumnData &data, Lifetime lifetime, bool packs);
    size_t bytes() const;
    bool has_overlong() const { return measured_states.size() > 0; }
    ValuesView as_measured() const {
        return {has_overlong() ? measured_states.data() : view.states, view.values, view.text, view.packed};
    }

    ColumnView view{};
    std::optional<ValuesView> on_host; // the cache's own, unless this is working memory
    uint32_t rows;
    uint32_t longest = 0; // no string has more bytes
    uint32_t text_size;
    bool has_nulls;
    bool has_undecided;
    bool is_mapped;
    ValueRange range;
    ValueRange extremes; // of its integers, or of its numerics' words

    Buffer<uint8_t> states, values, text;
    Buffer<uint32_t> codes;          // of packed integers, or of a dictionary
    Buffer<uint8_t> measured_states; // only if some text is overlong
    Buffer<Group> groups;
    Buffer<uint16_t> slot_rows;
    Buffer<uint8_t> lengths, symbols;
    Buffer<uint32_t> letters;
};

inline const Column &unwrap(const EngineColumn *column) { return *reinterpret_cast<const Column *>(column); }

} // namespace GPUEXT_DEVICE
