// Copies a column to the device and builds its search layout.
#include "column/column.hpp"

#include <functional>
#include <numeric>

#include <thrust/scan.h>
#include <thrust/sort.h>

#include "column/dictionary.hpp"
#include "column/packing.hpp"
#include "runtime/policy.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A slot while it is being sorted: tile, then length, then row in the tile.
// Eleven bits are left for the tile, so a column has at most eight million rows.
constexpr int kRowBits = 13;
constexpr int kTileShift = kRowBits + 8;
constexpr uint32_t kNoRow = (1U << kRowBits) - 1;
constexpr uint32_t kMaxRows = kTileRows << (32 - kTileShift);

GPUEXT_SHARED uint8_t length_in(uint32_t key) { return key >> kRowBits & 0xFF; }

Buffer<uint32_t> sort_by_length(Stream &stream, const ValuesView &view, uint32_t rows, uint32_t slots, bool utf8) {
    Buffer<uint32_t> sorted(stream, slots);
    uint32_t *keys = sorted.data();
    for_each_index(stream, slots, 16, [=] GPUEXT_SHARED(uint32_t row) {
        uint32_t key = kNoRow;
        if (row < rows && view.state(row) == ENGINE_PRESENT)
            key = view.load(row, ENGINE_TEXT).text(utf8).length() << kRowBits | row % kTileRows;
        keys[row] = row / kTileRows << kTileShift | key;
    });
    const Reservation temporaries(sorted.bytes());
    thrust::sort(policy(stream, size_t{slots} * 8), keys, keys + slots);
    return sorted;
}

// Returns where each group's steps end.
Buffer<uint32_t> place_groups(Stream &stream, const uint32_t *keys, uint32_t count) {
    Buffer<uint32_t> placed(stream, count);
    uint32_t *ends = placed.data();
    for_each_index(stream, count, 1, [=] GPUEXT_SHARED(uint32_t group) {
        ends[group] = divide_up<uint32_t>(length_in(keys[(group + 1) * kGroupRows - 1]), kPack);
    });
    thrust::inclusive_scan(policy(stream, count), ends, ends + count, ends);
    return placed;
}

void build_search_layout(Stream &stream, Column &column, bool utf8, Lifetime lifetime) {
    if (column.rows > kMaxRows)
        throw Failure(ENGINE_NO_MEMORY, "too many rows in one column");
    const ValuesView view = column.as_measured();
    const uint32_t count = divide_up(column.rows, kGroupRows);
    const uint32_t slots = count * kGroupRows;
    if (slots == 0)
        return;
    const Buffer<uint32_t> sorted = sort_by_length(stream, view, column.rows, slots, utf8);
    const Buffer<uint32_t> placed = place_groups(stream, sorted.data(), count);

    column.groups = {stream, count, lifetime};
    column.slot_rows = {stream, slots, lifetime};
    column.lengths = {stream, slots, lifetime};
    column.letters = {stream, slots, lifetime};
    column.symbols = {stream, size_t{read_back(stream, placed.end() - 1) + 1} * kStepBytes, lifetime};
    stream.fill(column.symbols.data(), 0, column.symbols.bytes());

    const uint32_t *keys = sorted.data();
    const uint32_t *ends = placed.data();
    Group *groups = column.groups.data();
    uint16_t *rows = column.slot_rows.data();
    uint8_t *lengths = column.lengths.data();
    uint32_t *letters = column.letters.data();
    uint8_t *symbols = column.symbols.data();
    for_each_index(stream, slots, 32, [=] GPUEXT_SHARED(uint32_t slot) {
        const uint32_t group = slot / kGroupRows;
        const uint32_t lane = slot % kGroupRows;
        const uint32_t first_step = group ? ends[group - 1] : 0;
        const uint32_t row = keys[slot] & kNoRow;
        if (lane == 0)
            groups[group] = {first_step, length_in(keys[slot]), length_in(keys[slot + kGroupRows - 1])};

        uint32_t seen = 0;
        if (row != kNoRow) {
            Text rest = view.load(slot - slot % kTileRows + row, ENGINE_TEXT).text(utf8);
            uint8_t *target = symbols + size_t{first_step} * kStepBytes + size_t{lane} * kPack;
            for (uint32_t i = 0; !rest.empty(); ++i) {
                const uint8_t symbol = rest.next_symbol();
                target[i / kPack * kStepBytes + i % kPack] = symbol;
                seen |= letter_bit(symbol);
            }
        }
        rows[slot] = row == kNoRow ? kEmptySlot : row;
        lengths[slot] = length_in(keys[slot]);
        letters[slot] = seen;
    });
    column.view.search = {groups, rows, lengths, letters, symbols, slots};
}

uint32_t longest_text(const EngineColumnData &data) {
    const auto *ends = static_cast<const uint32_t *>(data.values);
    uint32_t longest = data.rows > 0 ? ends[0] : 0;
    for (uint32_t row = 1; row < data.rows; ++row)
        longest = max(longest, ends[row] - ends[row - 1]);
    return longest;
}

bool has_overlong_text(const EngineColumnData &data) {
    const ValuesView text{data.states, data.values, data.text};
    for (uint32_t row = 0; row < data.rows; ++row)
        if (text.load(row, ENGINE_TEXT).text(data.utf8).is_overlong())
            return true;
    return false;
}

// ASCII need not be decoded.
bool has_multibyte(const EngineColumnData &data) {
    return data.utf8 &&
           std::accumulate(data.text, data.text + data.text_size, uint8_t{0}, std::bit_or<uint8_t>()) >= 0x80;
}

bool holds(const EngineColumnData &data, EngineState state) {
    return data.states && std::memchr(data.states, state, data.rows);
}

ValueRange scales_of(const EngineColumnData &data, const Spread &spread) {
    constexpr int64_t kScale = (1 << ENGINE_SCALE_BITS) - 1;
    if (spread.lowest <= spread.highest && (spread.varying & kScale) == 0)
        return {spread.lowest & kScale, spread.lowest & kScale};
    ValueRange scales;
    for (uint32_t row = 0; row < data.rows; ++row)
        if (const int64_t scale = static_cast<const int64_t *>(data.values)[row] & kScale;
            !data.states || data.states[row] == ENGINE_PRESENT)
            scales.include({scale, scale});
    return scales;
}

} // namespace

Buffer<uint8_t> states_as_measured(Stream &stream, const ValuesView &text, uint32_t rows, bool utf8,
                                   Lifetime lifetime) {
    Buffer<uint8_t> result(stream, rows, lifetime);
    uint8_t *states = result.data();
    for_each_index(stream, rows, 16, [=] GPUEXT_SHARED(uint32_t row) {
        states[row] =
            text.load(row, ENGINE_TEXT).text(utf8).is_overlong() ? uint32_t{ENGINE_UNDECIDED} : text.state(row);
    });
    return result;
}

Column::Column(Stream &stream, const EngineColumnData &data, Lifetime lifetime, bool packs)
    : rows(data.rows), text_size(data.text_size), has_nulls(holds(data, ENGINE_NULL)),
      has_undecided(holds(data, ENGINE_UNDECIDED)), is_mapped(lifetime == Lifetime::Mapped) {
    check_interrupt(stream);
    const Spread spread = spread_of(data);
    extremes = {spread.lowest, spread.highest};
    range = data.type == ENGINE_NUMERIC ? scales_of(data, spread) : data.type == ENGINE_BOOL ? ValueRange{} : extremes;
    if (!is_work(lifetime))
        on_host = ValuesView{data.states, data.values, data.text};
    const auto bring = [&](Buffer<uint8_t> &buffer, const void *host, size_t size) {
        const auto *bytes = static_cast<const uint8_t *>(host);
        if (kSharesHostMemory && !is_work(lifetime))
            return bytes;
        buffer = {stream, bytes, size, lifetime};
        return static_cast<const uint8_t *>(buffer.data());
    };
    view.states = bring(states, data.states, data.states ? rows : 0);

    // An undecided numeric's word says where its bytes are.
    packs &= rows <= 1U << ENGINE_PIECE_BITS && !(data.type == ENGINE_NUMERIC && has_undecided);
    if (const auto packing = packs ? choose_packing(data, spread) : std::nullopt) {
        const std::vector<uint32_t> words = pack_integers(data, *packing);
        view.packed = *packing;
        view.packed.words = (codes = {stream, words.data(), words.size(), lifetime}).data();
        return;
    }
    view.values = bring(values, data.values, rows * engine_type_width(data.type));
    view.text = bring(text, data.text, data.text_size);
    longest = engine_is_string(data.type) ? longest_text(data) : 0;
    if (engine_is_string(data.type) && !is_work(lifetime))
        encode_dictionary(stream, *this, lifetime);

    // Text that no search reads comes as bytes, and a join may still measure it.
    if (longest > ENGINE_MAX_CHARS && has_overlong_text(data))
        measured_states = states_as_measured(stream, view, rows, data.utf8, lifetime);
    if (data.type == ENGINE_TEXT && view.values)
        build_search_layout(stream, *this, has_multibyte(data), lifetime);
}

size_t Column::bytes() const {
    return states.bytes() + measured_states.bytes() + values.bytes() + text.bytes() + codes.bytes() + groups.bytes() +
           slot_rows.bytes() + lengths.bytes() + symbols.bytes() + letters.bytes();
}

} // namespace GPUEXT_DEVICE
