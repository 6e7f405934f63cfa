// The window.  If memory is short it takes some whole partitions at a time, and makes a table for each such slice.
#include "operators/window/functions.hpp"
#include "plan/operators.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A row's runs, its frame, an argument and the running sums of that.
constexpr uint64_t kRowBytes = 160;
constexpr uint32_t kMostSlices = 256;

// The cpu device's scans cannot be cancelled, and small slices stay in its caches.
constexpr uint32_t kLargestSlice = kSharesHostMemory ? kChunkRows : INT32_MAX;

class Window final : public Operator {
  public:
    Window(Context &context, int index) : Operator(context, index, true) {}

    std::optional<Rows> produce() override {
        if (std::exchange(has_run_, true))
            return std::nullopt;
        check_frame(context_, index_);
        Rows rows = make_operator(context_, op_.source, true)->all();
        const uint32_t most = max(min(Scratch::rows_that_fit(kRowBytes + rows.row_bytes()), kLargestSlice),
                                  divide_up(rows.count, kMostSlices));
        MadeTables tables;
        for (uint32_t first = 0; first < rows.count; first += tables.back()->rows)
            tables.push_back(std::make_shared<const MadeTable>(next_slice(rows, first, most)));
        counters_.parts += most < kLargestSlice && tables.size() > 1 ? tables.size() : 0;

        const uint16_t input = op_.window.input;
        context_.inputs[input] = {stream_, input, context_.plan.inputs[input], std::move(tables)};
        rows.slots[input] = std::move(context_.inputs[input].rows_from(stream_, 0, rows.count).slots[input]);
        return rows;
    }

    bool is_drained() const override { return has_run_; }

  private:
    // A partition is never split, so a slice grows until it has one.
    MadeTable next_slice(const Rows &rows, uint32_t first, uint64_t most) {
        if (first == 0 && (rows.count <= most || op_.order.group_keys == 0))
            return compute(rows, find_partitions(context_, index_, rows));
        for (;; most *= 2) {
            Rows slice = rows.take(stream_, sequence(stream_, first, min<uint64_t>(most, rows.count - first)));
            Flags heads = find_partitions(context_, index_, slice);
            if (first + slice.count < rows.count)
                slice.count = read_back(stream_, select(stream_, heads, 1).end() - 1);
            if (slice.count == 0)
                continue;
            heads.shorten(slice.count);
            for (auto &[slot, positions] : slice.slots)
                positions.shorten(min<size_t>(positions.size(), slice.count));
            return compute(slice, std::move(heads));
        }
    }

    MadeTable compute(const Rows &rows, Flags heads) {
        Partitions partitions(context_, index_, rows, std::move(heads));
        if (op_.window.refuses_peers && partitions.peers().runs < rows.count)
            throw Failure(ENGINE_DECLINED, "the result depends on the order of rows that tie in a window");
        MadeTable table{rows.count, {}};
        for (int column = 0; column < op_.window.nfunctions; ++column) {
            check_interrupt(stream_);
            table.columns.push_back(compute_function(context_, index_, rows, partitions, column));
        }
        return table;
    }

    bool has_run_ = false;
};

} // namespace

std::unique_ptr<Operator> make_window(Context &context, int index) { return std::make_unique<Window>(context, index); }

} // namespace GPUEXT_DEVICE
