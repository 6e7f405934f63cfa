// The host packs, so that only the codes cross the bus.
#include "column/packing.hpp"

#include <limits>

namespace GPUEXT_DEVICE {
namespace {

constexpr int kMostBits = 32;

// Calls the function with the values as an array of their type.
template <typename Function> auto with_integers(const EngineColumnData &data, const Function &function) {
    switch (engine_type_width(data.type)) {
    case sizeof(uint8_t):
        return function(static_cast<const uint8_t *>(data.values));
    case sizeof(int16_t):
        return function(static_cast<const int16_t *>(data.values));
    case sizeof(int32_t):
        return function(static_cast<const int32_t *>(data.values));
    default:
        return function(static_cast<const int64_t *>(data.values));
    }
}

template <typename T> GPUEXT_WIDEST Spread spread_of(const T *values, const uint8_t *states, uint32_t rows) {
    T lowest = std::numeric_limits<T>::max();
    T highest = std::numeric_limits<T>::min();
    T in_some = 0;
    T in_all = static_cast<T>(-1);
    for (uint32_t row = 0; row < rows; ++row) {
        if (states && states[row] != ENGINE_PRESENT)
            continue;
        lowest = min(lowest, values[row]);
        highest = max(highest, values[row]);
        in_some |= values[row];
        in_all &= values[row];
    }
    return lowest <= highest ? Spread{lowest, highest, static_cast<uint64_t>(int64_t{in_some} ^ in_all)} : Spread{};
}

// The bits from "low" up to "high" are left out, and are the same in all values.
std::optional<PackedView> without_run(const Spread &spread, int low, int high) {
    const int bits = low + bit_width(static_cast<uint64_t>(spread.highest >> high) - (spread.lowest >> high));
    if (bits > kMostBits)
        return std::nullopt;
    PackedView packing = plain_codes(bits);
    packing.base = spread.lowest & -(int64_t{1} << low);
    packing.low_bits = low;
    packing.step = (1U << high) - (1U << low);
    return packing;
}

} // namespace

Spread spread_of(const EngineColumnData &data) {
    if (is_string(data.type) || is_real(data.type))
        return {};
    return with_integers(data, [&](const auto *values) { return spread_of(values, data.states, data.rows); });
}

// A numeric's scale is such a run, and so are the bits between a row id's line and its block.
std::optional<PackedView> choose_packing(const EngineColumnData &data, const Spread &spread) {
    if (is_string(data.type) || is_real(data.type))
        return std::nullopt;
    if (spread.lowest >= spread.highest) {
        PackedView constant = plain_codes(0);
        constant.base = spread.lowest;
        return constant;
    }
    std::optional<PackedView> best = without_run(spread, 0, 0);
    for (int low = 0, high = 1; high < kMostBits; ++high) {
        if (spread.varying >> (high - 1) & 1)
            low = high;
        else if (const auto other = without_run(spread, low, high); other && (!best || other->bits < best->bits))
            best = other;
    }
    return best && best->bits <= 7 * engine_type_width(data.type) ? best : std::nullopt;
}

std::vector<uint32_t> pack_integers(const EngineColumnData &data, const PackedView &packing) {
    std::vector<uint32_t> words(packed_words(data.rows, packing.bits));
    with_integers(data, [&, packing, states = data.states, rows = data.rows](const auto *values) {
        const uint32_t low_mask = (1U << packing.low_bits) - 1;
        const int high = bit_width(packing.step + low_mask);
        uint32_t *next = words.data();
        uint64_t waiting = 0;
        uint32_t count = 0;
        for (uint32_t row = 0; row < rows; ++row) {
            const uint64_t distance =
                states && states[row] != ENGINE_PRESENT ? 0 : static_cast<uint64_t>(values[row]) - packing.base;
            waiting |= (distance >> high << packing.low_bits | (distance & low_mask)) << count;
            count += packing.bits;
            *next = waiting;
            next += count / 32;
            waiting >>= count & 32;
            count %= 32;
        }
        *next = waiting;
    });
    return words;
}

} // namespace GPUEXT_DEVICE
