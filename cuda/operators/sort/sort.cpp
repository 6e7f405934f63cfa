// The sort, with its shortcuts for a top-k and for the first rows of each group.
#include "operators/sort/sort_keys.hpp"
#include "operators/sort/sort_runs.hpp"
#include "plan/operators.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kSampleRows = 1U << 12;

// A top-k is cut down once it has so many rows, or fewer if each cannot have so much working memory.
constexpr uint64_t kHeldRows = uint64_t{4} * kChunkRows;
constexpr uint64_t kHeldRowBytes = 256;

// Narrowing pays for a top of at most this share of the rows.
constexpr uint32_t kNarrowedShare = 8;

// So many rows are sorted sooner than narrowed by a further key.
constexpr uint32_t kFewTies = 1024;

enum Standing : uint8_t { kBefore, kTied, kAfter };

// How each row's key stands to that of some row, which a sample suggests, so that at least "top" are not after it.
// It is empty if no sample will do.
Flags stand_to_limit(Stream &stream, const std::vector<KeyPart> &key, uint32_t count, uint32_t top, Numbers &kept) {
    const PartsView view(key, 0, key.size());
    const uint32_t samples = min(count, kSampleRows);
    Words sample = tabulate<uint64_t>(
        stream, samples, 4, [=] GPUEXT_SHARED(uint32_t i) { return view.packed(uint64_t{i} * count / samples); });
    radix_sort(stream, sample, nullptr, 0, kWordBits);

    for (uint64_t place = uint64_t{top} * samples * 2 / count + 2; place < samples; place *= 4) {
        const uint64_t *limit = sample.data() + place;
        Flags standings = tabulate<uint8_t>(stream, count, 2, [=] GPUEXT_SHARED(uint32_t i) -> uint8_t {
            const uint64_t word = view.packed(i);
            return word < *limit ? kBefore : word == *limit ? kTied : kAfter;
        });
        kept = select(stream, standings, kBefore, kTied);
        if (kept.size() >= top)
            return standings;
    }
    kept = sequence(stream, count);
    return {};
}

// The ascending numbers of some rows that have the first "top", by the keys from "key" on, and all that tie with those.
Numbers narrow_to_top(Context &context, int index, int key, uint32_t top, const Rows &rows) {
    Stream &stream = context.stream;
    const std::vector<KeyPart> parts = key_parts(context, index, context.op(index).order.keys[key], rows, top);
    Numbers kept;
    Flags standings = stand_to_limit(stream, parts, rows.count, top, kept);
    int bits = 0;
    for (const KeyPart &part : parts)
        bits += part.bits;
    if (standings.size() == 0 || kept.size() <= max<uint64_t>(uint64_t{top} * kNarrowedShare, kFewTies))
        return kept;

    Numbers before = select(stream, standings, kBefore);
    if (before.size() >= top)
        return before;
    if (bits > kWordBits || key + 1 == context.op(index).order.nkeys)
        return kept;
    const Numbers tied = select(stream, standings, kTied);
    const Numbers best = narrow_to_top(context, index, key + 1, top - before.size(), rows.take(stream, tied));
    standings = filled(stream, rows.count, 0);
    raise_flags(stream, before, standings.data());
    raise_flags(stream, gather(stream, tied, best), standings.data());
    return select(stream, standings, 1);
}

// An input that is no table has row ids that never fall, or none, so its positions settle their ties.
Numbers order_by_inputs(Context &context, const Rows &rows) {
    Stream &stream = context.stream;
    Numbers order = sequence(stream, rows.count);
    for (int input = context.plan.ninputs - 1; input >= 0; --input) {
        if (rows.slots[input].size() == 0)
            continue;
        const bool has_ids = context.plan.inputs[input].kind == ENGINE_INPUT_SUPPLIED;
        const FieldView ids = has_ids ? context.view(rows, {static_cast<uint16_t>(input), ENGINE_ROW_ID})
                                      : FieldView{rows.slots[input].data(), nullptr, nullptr, ENGINE_INT64};
        for (int by_id = 0; by_id <= int{has_ids}; ++by_id) {
            const uint32_t *row = order.data();
            Words keys = tabulate<uint64_t>(stream, rows.count, 8, [=] GPUEXT_SHARED(uint32_t i) -> uint64_t {
                return by_id ? ids.load(row[i]).integer : ids.position(row[i]);
            });
            radix_sort(stream, keys, &order, 0, by_id ? kWordBits : 32);
        }
    }
    return order;
}

class Sort final : public Operator {
  public:
    Sort(Context &context, int index) : Operator(context, index, true) {}

    std::optional<Rows> produce() override {
        if (std::exchange(sorted_, true))
            return std::nullopt;
        Rows rows = take_source();
        if (rows.count > 0)
            rows = in_order(std::move(rows), false);
        rows.slots[Rows::kLeft] = {};
        return rows;
    }

    bool is_drained() const override { return sorted_; }

  private:
    // A top-k holds a bounded number of rows, however many a join makes.
    Rows take_source() {
        const std::unique_ptr<Operator> source = make_operator(context_, op_.source, true);
        std::vector<Rows> chunks;
        uint64_t held = 0;
        uint64_t most = max<uint64_t>(min(kHeldRows, Scratch::room() / kHeldRowBytes),
                                      min<uint64_t>(op_.sort.top, INT32_MAX) * kNarrowedShare);
        while (std::optional<Rows> rows = source->next()) {
            rows->park(stream_);
            held += chunks.emplace_back(std::move(*rows)).count;
            if (op_.sort.top == 0 || held <= most)
                continue;
            Rows kept = in_order(concatenate(stream_, std::exchange(chunks, {})), true);
            held = chunks.emplace_back(std::move(kept)).count;
            most = max(most, 2 * held);
        }
        return concatenate(stream_, std::move(chunks));
    }

    Rows in_order(Rows rows, bool only_top) {
        const EngineSort &sort = op_.sort;
        if (op_.order.nkeys == 0)
            return rows.take(stream_, order_by_inputs(context_, rows));
        if (sort.top > 0 && sort.top <= rows.count / kNarrowedShare)
            rows = rows.take(stream_, narrow_to_top(context_, index_, 0, sort.top, rows));
        if (!only_top && sort.per_group == 0 && !sort.by_left_row)
            return rows.take(stream_, order_by_keys(context_, index_, rows));
        const KeyParts keys = all_key_parts(context_, index_, rows);
        Numbers order = sorted_order(stream_, keys.parts, rows.count);
        if (only_top)
            order = first_of_groups(stream_, keys, order, 0, op_.order.nkeys, sort.top);
        else if (sort.per_group > 0)
            order = first_of_groups(stream_, keys, order, op_.order.group_keys, sort.rank_keys, sort.per_group);
        return rows.take(stream_, order);
    }

    bool sorted_ = false;
};

} // namespace

std::unique_ptr<Operator> make_sort(Context &context, int index) { return std::make_unique<Sort>(context, index); }

} // namespace GPUEXT_DEVICE
