// Turns bounds into words, sorts the right side's, and searches those.
#include "operators/join/range_index.hpp"

#include "plan/evaluate.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Equal numerics of two scales may round to floats that are up to so many apart.
constexpr uint64_t kNumericSlack = 8;

std::vector<EngineRange> ranges_of(const EngineJoin &join) {
    if (join.nranges == 0)
        return {{ENGINE_NONE, ENGINE_NONE, ENGINE_NONE, ENGINE_NONE}};
    return {join.ranges, join.ranges + join.nranges};
}

GPUEXT_SHARED uint64_t bound_word(const Value &value, uint8_t type, bool is_high) {
    if (type != ENGINE_NUMERIC)
        return is_string(type) ? hash_bytes(value) : sortable(value, type);
    const Numeric number = Numeric::unpack(value.integer);
    double unit = 1;
    for (int i = 0; i < number.scale; ++i)
        unit *= 10;
    const auto digits = static_cast<double>(static_cast<int64_t>(number.digits));
    const uint64_t word = sortable(Value::of_real(digits / unit), ENGINE_FLOAT64);
    return is_high ? word + kNumericSlack : word - kNumericSlack;
}

Words bound_words(const JoinTask &task, const Rows &rows, int node, bool is_high, uint8_t *states) {
    Stream &stream = task.context.stream;
    const uint64_t widest = is_high ? UINT64_MAX : 0;
    const Buffer<Value> computed =
        node == ENGINE_NONE ? Buffer<Value>() : evaluate_node(task.context, task.index, rows, node);
    const Value *values = computed.data();
    const uint8_t type = node == ENGINE_NONE ? 0 : task.op().program.nodes[node].type;
    return tabulate<uint64_t>(stream, rows.count, 8, [=] GPUEXT_SHARED(uint32_t i) {
        if (values && !values[i].present() && states[i] != ENGINE_NULL)
            states[i] = values[i].state;
        return values && values[i].present() ? bound_word(values[i], type, is_high) : widest;
    });
}

RowBounds bounds_of(const JoinTask &task, const Rows &rows, int low, int high) {
    Flags states = filled(task.context.stream, rows.count, ENGINE_PRESENT);
    Words lows = bound_words(task, rows, low, false, states.data());
    Words highs = bound_words(task, rows, high, true, states.data());
    return {std::move(lows), std::move(highs), std::move(states)};
}

Words entries_in_state(Stream &stream, const Words &entries, const Flags &states, uint8_t state) {
    const uint64_t *entry = entries.data();
    const uint8_t *of_row = states.data();
    const Flags flags = tabulate<uint8_t>(stream, entries.size(), 2,
                                          [=] GPUEXT_SHARED(uint32_t i) { return of_row[label_in(entry[i])]; });
    return gather(stream, entries, select(stream, flags, state));
}

Words by_entry(Stream &stream, const Words &by_row, const Words &entries) {
    const uint64_t *word = by_row.data();
    const uint64_t *entry = entries.data();
    return tabulate<uint64_t>(stream, entries.size(), 4,
                              [=] GPUEXT_SHARED(uint32_t i) { return word[label_in(entry[i])]; });
}

Numbers hashes_in(Stream &stream, const Words &entries) {
    const uint64_t *entry = entries.data();
    return tabulate<uint32_t>(stream, entries.size(), 1, [=] GPUEXT_SHARED(uint32_t i) { return hash_in(entry[i]); });
}

Words sorted_by_low(Stream &stream, const Words &entries, const RowBounds &bounds) {
    Words lows = by_entry(stream, bounds.lows, entries);
    Numbers order = sequence(stream, entries.size());
    radix_sort(stream, lows, &order, 0, 64);
    return gather(stream, entries, order);
}

struct BoundsView {
    explicit BoundsView(const RowBounds &bounds)
        : lows(bounds.lows.data()), highs(bounds.highs.data()), states(bounds.states.data()) {}

    GPUEXT_SHARED bool meets(uint32_t row, const BoundsView &other, uint32_t other_row) const {
        return states[row] != ENGINE_NULL && other.states[other_row] != ENGINE_NULL &&
               lows[row] <= other.highs[other_row] && other.lows[other_row] <= highs[row];
    }

    const uint64_t *lows;
    const uint64_t *highs;
    const uint8_t *states;
};

void search_table(Stream &stream, const RangeIndex::Table &table, const Words &probes, const BoundsView &left,
                  uint32_t *firsts, uint32_t *sizes) {
    const uint64_t *probe = probes.data();
    const uint64_t *entries = table.entries.data();
    const uint64_t *lows = table.lows.data();
    const uint64_t *highest = table.highest.data();
    const uint32_t count = table.entries.size();
    for_each_index(stream, probes.size(), 128, [=] GPUEXT_SHARED(uint32_t i) {
        const uint32_t row = label_in(probe[i]);
        const uint32_t hash = hash_in(probe[i]);
        const uint64_t low = left.lows[row];
        const uint64_t high = left.highs[row];
        const auto is_reached = [=](uint32_t at) {
            return hash_in(entries[at]) != hash ? hash_in(entries[at]) > hash : highest[at] >= low;
        };
        const auto is_past = [=](uint32_t at) { return hash_in(entries[at]) != hash || lows[at] > high; };
        const uint32_t first = left.states[row] == ENGINE_NULL ? count : find_owner(is_reached, 0, count, false);
        sizes[i] = find_owner(is_past, first, count, false) - first;
        firsts[i] = sizes[i] == 1 ? label_in(entries[first]) : first;
    });
}

// Clears the flags of the pairs that are within a range, or else of those that are not.
void drop_pairs(Stream &stream, const Rows &pairs, const BoundsView &left, const BoundsView &right, bool within,
                uint8_t *kept) {
    const uint32_t *left_rows = pairs.slots[Rows::kLeft].data();
    const uint32_t *right_rows = pairs.slots[Rows::kRight].data();
    for_each_index(stream, pairs.count, 8, [=] GPUEXT_SHARED(uint32_t i) {
        if (left.meets(left_rows[i], right, right_rows[i]) == within)
            kept[i] = 0;
    });
}

const RangeIndex &index_of(const JoinTask &task) {
    if (!task.right.range_index)
        task.right.range_index = std::make_shared<RangeIndex>(task);
    return *task.right.range_index;
}

} // namespace

RangeIndex::RangeIndex(const JoinTask &task) {
    Stream &stream = task.context.stream;
    const EngineJoin &join = task.op().join;
    const Rows rows = task.right.rows_of(task.right.whole());
    const Words all = hash_rows(stream, {task.context, rows, join.right_keys, join.nkeys}, rows.count, nullptr);

    for (const EngineRange &range : ranges_of(join)) {
        const RowBounds &own = bounds.emplace_back(bounds_of(task, rows, range.right_low, range.right_high));
        for (const uint8_t state : {ENGINE_PRESENT, ENGINE_UNDECIDED}) {
            check_interrupt(stream);
            Words entries = entries_in_state(stream, all, own.states, state);
            if (entries.size() == 0)
                continue;
            if (range.right_low != ENGINE_NONE)
                entries = sorted_by_low(stream, entries, own);
            if (join.nkeys > 0)
                radix_sort(stream, entries, nullptr, kHashShift, 64);
            Words lows = by_entry(stream, own.lows, entries);
            Words highest = by_entry(stream, own.highs, entries);
            running_max(stream, hashes_in(stream, entries), highest);
            tables.push_back({bounds.size() - 1, std::move(entries), std::move(lows), std::move(highest)});
        }
    }
}

RangeProbe::RangeProbe(const JoinTask &task, const Rows &rows)
    : RunProbe(task.context.stream, hash_rows(task.context.stream, task.left_keys(rows), rows.count, nullptr),
               index_of(task).tables.size()),
      right_(task.right), index_(index_of(task)) {
    for (const EngineRange &range : ranges_of(task.op().join))
        bounds_.push_back(bounds_of(task, rows, range.left_low, range.left_high));
}

const uint64_t *RangeProbe::find_runs(size_t part, uint32_t *firsts, uint32_t *sizes) {
    const RangeIndex::Table &table = index_.tables[part];
    search_table(stream_, table, probes_, BoundsView(bounds_[table.range]), firsts, sizes);
    return table.entries.data();
}

// A pair belongs to the first range that it is within.
std::optional<Rows> RangeProbe::next_distinct(uint32_t most, const uint8_t *settled) {
    std::optional<Rows> pairs = next(most, settled);
    if (!pairs)
        return pairs;
    if (bounds_.size() > 1) {
        const size_t own = index_.tables[part()].range;
        const Flags kept = filled(stream_, pairs->count, 1);
        for (size_t range = 0; range <= own; ++range)
            drop_pairs(stream_, *pairs, BoundsView(bounds_[range]), BoundsView(index_.bounds[range]), range < own,
                       kept.data());
        pairs->keep(stream_, kept, 1);
    }
    pairs->slots[Rows::kRight] = gather(stream_, right_.all_labels(), pairs->slots[Rows::kRight]);
    return pairs;
}

} // namespace GPUEXT_DEVICE
