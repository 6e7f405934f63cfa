// The sort, with its shortcuts for a top-k and for the first rows of each group.
#include "kernels/radix.hpp"
#include "pipeline/sort_keys.hpp"
#include "pipeline/steps.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kSampleRows = 1U << 12;

// Narrowing pays for a top of at most this share of the rows.
constexpr uint32_t kNarrowedShare = 8;

// Keeps the rows whose first key is no worse than that of some row, which a sample
// suggests.  That is safe if at least "top" remain.
void narrow_to_top(Stream &stream, const std::vector<KeyPart> &first_key, uint32_t top, Rows &rows) {
    const PartsView view(first_key, 0, first_key.size());
    const uint32_t samples = lesser(rows.count, kSampleRows);
    const uint32_t count = rows.count;
    Words sample = tabulate<uint64_t>(
        stream, samples, 4, [=] GPUEXT_SHARED(uint32_t i) { return view.packed(uint64_t{i} * count / samples); });
    radix_sort(stream, sample, nullptr, 0, kWordBits);

    for (uint64_t place = uint64_t{top} * samples * 2 / count + 2; place < samples; place *= 4) {
        const uint64_t *limit = sample.data() + place;
        const Flags within =
            tabulate<uint8_t>(stream, count, 2, [=] GPUEXT_SHARED(uint32_t i) { return view.packed(i) <= *limit; });
        if (const Numbers kept = select(stream, within, 1); kept.size() >= top) {
            rows = rows.take(stream, kept);
            return;
        }
    }
}

// For each place in the order, the first place with the same parts.
Numbers run_starts(Stream &stream, const PartsView &view, const Numbers &order) {
    const uint32_t *rows = order.data();
    Numbers starts = tabulate<uint32_t>(stream, order.size(), size_t{8} * view.count, [=] GPUEXT_SHARED(uint32_t i) {
        return i > 0 && view.differ(rows[i - 1], rows[i]) ? i : 0;
    });
    running_max(stream, starts);
    return starts;
}

Flags within_rank(Stream &stream, const Numbers &group_starts, const Numbers &rank_starts, uint64_t per_group) {
    const uint32_t *group = group_starts.data();
    const uint32_t *rank = rank_starts.data();
    return tabulate<uint8_t>(stream, group_starts.size(), 1,
                             [=] GPUEXT_SHARED(uint32_t i) { return (rank ? rank[i] : i) - group[i] < per_group; });
}

class Sort final : public Operator {
  public:
    Sort(Context &context, int step) : Operator(context, step, true) {}

    std::optional<Rows> produce() override {
        if (std::exchange(sorted_, true))
            return std::nullopt;
        Rows rows = make_operator(context_, step_.source, true)->all();
        if (rows.count == 0)
            return rows;
        const EngineSort &sort = step_.sort;
        if (sort.top > 0 && sort.top <= rows.count / kNarrowedShare)
            narrow_to_top(stream_, key_parts(context_, index_, 0, rows), sort.top, rows);

        const KeyParts keys = all_key_parts(context_, index_, rows);
        Numbers order = sorted_order(stream_, keys.parts, rows.count);

        if (sort.per_group > 0) {
            const auto starts = [&](int count) { return run_starts(stream_, keys.leading(count), order); };
            const Flags kept = within_rank(stream_, starts(sort.group_keys),
                                           sort.rank_keys ? starts(sort.rank_keys) : Numbers(), sort.per_group);
            order = gather(stream_, order, select(stream_, kept, 1));
        }
        return rows.take(stream_, order);
    }

    bool is_drained() const override { return sorted_; }

  private:
    bool sorted_ = false;
};

} // namespace

std::unique_ptr<Operator> make_sort(Context &context, int step) { return std::make_unique<Sort>(context, step); }

} // namespace GPUEXT_DEVICE
