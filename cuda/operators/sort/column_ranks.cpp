// Rows that were written since the ranks were made are placed among them by a search.
// In each round the host collates just those rows and a few pivots for each.
#include "operators/sort/column_ranks.hpp"

#include "operators/sort/sort_keys.hpp"
#include "operators/sort/string_ranks.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Ranks are kept for a whole column once a sort needs this share of it.
constexpr uint32_t kRankedShare = 2;

// If a larger share of the rows is new, a search collates more strings than there are.
constexpr uint32_t kNewShare = 32;

// A round cuts a row's range into at least so many parts, and into more while it has fewer pivots than this in all.
constexpr uint32_t kFewestParts = 4;
constexpr uint32_t kMostParts = 64;
constexpr uint32_t kRoundPivots = 4096;

// The ranks that are below a string number from "low" to "high".
struct RankRange {
    uint32_t low;
    uint32_t high;

    GPUEXT_SHARED uint32_t pivot(uint32_t part, uint32_t parts, uint32_t ranks) const {
        return min<uint32_t>(low + uint64_t{high - low} * part / parts, ranks - 1);
    }
};

// For each rank, the value of some row that has it.
Numbers by_rank(Stream &stream, const Numbers &ranks, const Numbers &values) {
    Numbers highest = copy_of(stream, ranks.data(), ranks.size(), Lifetime::Scratch);
    running_max(stream, highest);
    Numbers result(stream, read_back(stream, highest.end() - 1) + 1);
    const uint32_t *rank = ranks.data();
    const uint32_t *value = values.data();
    uint32_t *target = result.data();
    for_each_index(stream, ranks.size(), 2, [=] GPUEXT_SHARED(uint32_t i) { store_any(target + rank[i], value[i]); });
    return result;
}

// The new rows, then their first pivots, and so on.
Numbers with_pivots(Stream &stream, const Numbers &news, const RankRange *ranges, const Numbers &holders,
                    uint32_t parts) {
    const uint32_t count = news.size();
    const uint32_t ranks = holders.size();
    const uint32_t *own = news.data();
    const uint32_t *holder = holders.data();
    return tabulate<uint32_t>(stream, size_t{count} * parts, 4, [=] GPUEXT_SHARED(uint32_t i) {
        return i < count ? own[i] : holder[ranges[i % count].pivot(i / count, parts, ranks)];
    });
}

void narrow(Stream &stream, Buffer<RankRange> &all, const uint32_t *order, uint32_t parts, uint32_t ranks) {
    const uint32_t count = all.size();
    RankRange *ranges = all.data();
    for_each_index(stream, count, parts, [=] GPUEXT_SHARED(uint32_t i) {
        const RankRange before = ranges[i];
        for (uint32_t part = 1; part < parts; ++part) {
            const uint32_t pivot = before.pivot(part, parts, ranks);
            if (order[part * count + i] < order[i])
                ranges[i].low = max(ranges[i].low, pivot + 1);
            else
                ranges[i].high = min(ranges[i].high, pivot);
        }
    });
}

// Old ranks move up, to make room for the distinct new strings.
struct Renumbering {
    const uint32_t *places; // of each of those, in order: how many old ranks are below it
    uint32_t count;

    GPUEXT_SHARED uint32_t operator()(uint32_t rank) const {
        return rank + find_owner([this](uint32_t i) { return places[i]; }, 0, count, rank);
    }
};

struct Placed {
    Numbers places;
    Numbers numbers; // by new row

    Renumbering renumbering() const { return {places.data(), static_cast<uint32_t>(places.size())}; }
};

Placed number_new_rows(Stream &stream, const Buffer<RankRange> &found, const Numbers &order, const FieldView &own,
                       const FieldView &holders, uint32_t ranks) {
    const RankRange *ranges = found.data();
    Placed placed;
    placed.places =
        by_rank(stream, order,
                tabulate<uint32_t>(stream, found.size(), 1, [=] GPUEXT_SHARED(uint32_t i) { return ranges[i].low; }));
    const Renumbering renumber = placed.renumbering();
    const uint32_t *own_ranks = order.data();
    placed.numbers = tabulate<uint32_t>(stream, found.size(), 16, [=] GPUEXT_SHARED(uint32_t i) {
        const uint32_t rank = ranges[i].low;
        const bool is_known = rank < ranks && compare(own.load(i), holders.load(rank), ENGINE_BYTES) == 0;
        return is_known ? renumber(rank) : rank + own_ranks[i];
    });
    return placed;
}

Buffer<RankRange> whole_ranges(Stream &stream, uint32_t count, uint32_t ranks) {
    return tabulate<RankRange>(stream, count, 1, [=] GPUEXT_SHARED(uint32_t) { return RankRange{0, ranks}; });
}

Placed place_new_rows(Context &context, int index, EngineField field, uint32_t collation, const Numbers &ranks) {
    Stream &stream = context.stream;
    const Input &input = context.inputs[field.input];
    const auto rows_at = [&](Numbers positions) {
        Rows rows;
        rows.count = positions.size();
        rows.slots[field.input] = std::move(positions);
        return rows;
    };
    const Rows news = input.rows_from(stream, input.cached_rows, input.rows - input.cached_rows);
    const Rows holders =
        rows_at(by_rank(stream, ranks, input.rows_from(stream, 0, input.cached_rows).slots[field.input]));
    const uint32_t parts = std::clamp(kRoundPivots / news.count, kFewestParts, kMostParts);

    Buffer<RankRange> ranges = whole_ranges(stream, news.count, holders.count);
    for (uint32_t widest = holders.count; widest > 0; widest /= parts) {
        const Rows asked =
            rows_at(with_pivots(stream, news.slots[field.input], ranges.data(), holders.slots[field.input], parts));
        narrow(stream, ranges, rank_by_host(context, index, asked, field, {collation, 0, 0}).data(), parts,
               holders.count);
    }
    return number_new_rows(stream, ranges, rank_by_host(context, index, news, field, {collation, 0, 0}),
                           context.view(news, field), context.view(holders, field), holders.count);
}

const DeviceIndex *ranks_of_bases(Context &context, int index, EngineField field, uint32_t collation, uint32_t rows) {
    const Input &input = context.inputs[field.input];
    const EngineRecipe recipe{ENGINE_RANKS, collation, 1, {field.column}};
    const uint32_t news = input.rows - input.cached_rows;
    if (input.cached_rows == 0 || news > min(input.cached_rows, rows) / kNewShare || context.may_be_undecided(field))
        return nullptr;
    if (const DeviceIndex *ranks = context.recall(field.input, recipe)) {
        context.counters[index].recalled++;
        return ranks;
    }
    if (top_of(context.op(index)) > 0 || rows < input.rows / kRankedShare)
        return nullptr;
    context.counters[index].built++;
    const Rows all = input.rows_from(context.stream, 0, input.cached_rows);
    return context.remember(field.input, recipe, {{}, rank_by_host(context, index, all, field, {collation, 0, 0})});
}

void replace(Stream &stream, Buffer<Value> &strings, const uint32_t *positions, InputView input, const Numbers &ranks,
             const Placed &placed) {
    Value *values = strings.data();
    const uint32_t *rank = ranks.data();
    const uint32_t *number = placed.numbers.data();
    const uint32_t ranked = ranks.size();
    const Renumbering renumber = placed.renumbering();
    for_each_index(stream, strings.size(), 4, [=] GPUEXT_SHARED(uint32_t i) {
        if (!values[i].present())
            return;
        const uint32_t row = input.number(positions[i]);
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): without new rows, all are ranked
        values[i] = Value::of_integer(row < ranked ? renumber(rank[row]) : number[row - ranked]);
    });
}

} // namespace

bool rank_by_column(Context &context, int index, EngineField field, uint32_t collation, const Rows &rows,
                    Buffer<Value> &strings) {
    const Input &input = context.inputs[field.input];
    const DeviceIndex *ranks = ranks_of_bases(context, index, field, collation, rows.count);
    if (!ranks)
        return false;
    replace(context.stream, strings, rows.slots[field.input].data(), input.view(), ranks->numbers,
            input.rows > input.cached_rows ? place_new_rows(context, index, field, collation, ranks->numbers)
                                           : Placed());
    return true;
}

} // namespace GPUEXT_DEVICE
