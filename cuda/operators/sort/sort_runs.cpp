// Sorts runs, and merges them by sorting again.
//
// Keys are normalised afresh for each sort, so those of two runs cannot be compared.  Instead
// the runs are cut into blocks, and the blocks' first rows are sorted.  Blocks are then taken in
// that order, a batch at a time.  What sorts before the first row of the last block taken is
// final, since every other block starts later.  The rest joins the next batch.
#include "operators/sort/sort_runs.hpp"

#include "operators/sort/sort_keys.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint64_t kRowBytes = 48;
constexpr uint64_t kKeyBytes = 16;
constexpr uint64_t kStringBytes = 64;

// A batch has so many blocks for each run, of which one at most is left from the last batch.
constexpr uint32_t kBlocksPerRun = 8;

// The numbers from each "first" up to its "end", one span after another.
class Spans {
  public:
    Spans(Stream &stream, const std::vector<uint32_t> &firsts, const std::vector<uint32_t> &ends) {
        for (size_t i = 0; i < firsts.size(); ++i)
            ends_.push_back((i ? ends_.back() : 0) + ends[i] - firsts[i]);
        lasts_ = {stream, ends.data(), ends.size()};
        device_ends_ = {stream, ends_.data(), ends_.size()};
    }

    // Where a number of a span comes among all.
    uint32_t place(size_t span, uint32_t before_its_end) const { return ends_[span] - before_its_end; }

    Numbers numbers(Stream &stream) const {
        const uint32_t *lasts = lasts_.data();
        const uint32_t *ends = device_ends_.data();
        const uint32_t count = ends_.size();
        return tabulate<uint32_t>(stream, ends_.back(), 8, [=] GPUEXT_SHARED(uint32_t i) {
            const uint32_t span = find_owner([=](uint32_t other) { return ends[other]; }, 0, count, i);
            return lasts[span] - (ends[span] - i);
        });
    }

    // How many of each span come before one of them in an order of all.  Each span is in that order.
    std::vector<uint32_t> count_before(Stream &stream, const Numbers &order, uint32_t mark) const {
        const Numbers ranks(stream, order.size());
        uint32_t *rank = ranks.data();
        const uint32_t *ordered = order.data();
        const uint32_t *ends = device_ends_.data();
        for_each_index(stream, order.size(), 4, [=] GPUEXT_SHARED(uint32_t i) { rank[ordered[i]] = i; });
        const Numbers counts = tabulate<uint32_t>(stream, ends_.size(), 64, [=] GPUEXT_SHARED(uint32_t span) {
            const uint32_t first = span ? ends[span - 1] : 0;
            return find_owner([=](uint32_t i) { return rank[i] + 1; }, first, ends[span], rank[mark]) - first;
        });
        std::vector<uint32_t> result(counts.size());
        stream.to_host(result.data(), counts.data(), counts.bytes());
        return result;
    }

  private:
    std::vector<uint32_t> ends_;
    Numbers lasts_;
    Numbers device_ends_;
};

class RunSorter {
  public:
    RunSorter(Context &context, int index, const Rows &rows, uint32_t most)
        : context_(context), stream_(context.stream), index_(index), rows_(rows), nruns_(divide_up(rows.count, most)),
          block_rows_(max(most / nruns_ / kBlocksPerRun, 1U)), run_rows_(divide_up(most, block_rows_) * block_rows_),
          runs_(stream_, rows.count, Lifetime::Bulk) {}

    Numbers run() {
        for (uint64_t first = 0; first < rows_.count; first += run_rows_) {
            const Numbers run = Spans(stream_, {uint32_t(first)}, {end_of(first, run_rows_)}).numbers(stream_);
            paste(stream_, runs_, first, gather(stream_, run, order_of(run)).data(), run.size());
            given_.push_back(first);
        }
        context_.counters[index_].parts += given_.size();
        taken_ = given_;
        return merge();
    }

  private:
    uint32_t end_of(uint64_t first, uint32_t size) const { return min<uint64_t>(first + size, rows_.count); }

    Numbers order_of(const Numbers &which) const {
        return sorted_order(stream_, all_key_parts(context_, index_, rows_.take(stream_, which)).parts, which.size());
    }

    std::vector<uint32_t> blocks_in_order() const {
        std::vector<uint32_t> blocks;
        for (uint64_t first = 0; first < rows_.count; first += block_rows_)
            blocks.push_back(first);
        const Numbers firsts(stream_, blocks.data(), blocks.size());
        stream_.to_host(blocks.data(), gather(stream_, firsts, order_of(gather(stream_, runs_, firsts))).data(),
                        firsts.bytes());
        return blocks;
    }

    // A batch has the runs in their order, so ties stay as they came.
    Numbers merge() {
        const std::vector<uint32_t> blocks = blocks_in_order();
        Numbers merged(stream_, rows_.count, Lifetime::Bulk);
        for (size_t next = 0, done = 0; next < blocks.size();) {
            for (const size_t end = min(next + size_t{nruns_} * (kBlocksPerRun - 1), blocks.size()); next < end; ++next)
                taken_[blocks[next] / run_rows_] = end_of(blocks[next], block_rows_);
            const Spans spans(stream_, given_, taken_);
            const Numbers batch = gather(stream_, runs_, spans.numbers(stream_));
            Numbers order = order_of(batch);
            if (next < blocks.size())
                order.shorten(give_before(blocks[next - 1], spans, order));
            paste(stream_, merged, done, gather(stream_, batch, order).data(), order.size());
            done += order.size();
        }
        return merged;
    }

    // Returns the number of rows that sort before a block's first.
    uint32_t give_before(uint32_t block, const Spans &spans, const Numbers &order) {
        const uint32_t run = block / run_rows_;
        const std::vector<uint32_t> counts = spans.count_before(stream_, order, spans.place(run, taken_[run] - block));
        uint32_t total = 0;
        for (size_t i = 0; i < counts.size(); ++i) {
            given_[i] += counts[i];
            total += counts[i];
        }
        return total;
    }

    Context &context_;
    Stream &stream_;
    const int index_;
    const Rows &rows_;
    const uint32_t nruns_; // at most
    const uint32_t block_rows_;
    const uint32_t run_rows_;
    Numbers runs_; // the rows' numbers, each run in order

    // By run, places in runs_.
    std::vector<uint32_t> given_;
    std::vector<uint32_t> taken_;
};

} // namespace

uint32_t sortable_rows(const Context &context, int index, const Rows &rows) {
    const EngineOperator &op = context.op(index);
    const bool has_string = std::any_of(op.program.nodes, op.program.nodes + op.program.nnodes,
                                        [](const EngineNode &node) { return is_string(node.type); });
    return Scratch::rows_that_fit(kRowBytes + op.order.nkeys * kKeyBytes + has_string * kStringBytes +
                                  rows.row_bytes());
}

Numbers order_by_keys(Context &context, int index, const Rows &rows) {
    const uint32_t most = sortable_rows(context, index, rows);
    // For a top-k the host collates only the first strings, so runs would not be in order to their ends.
    const EngineOperator &op = context.op(index);
    if (rows.count <= most || (top_of(op) > 0 && op.order.keys[0].collation))
        return sorted_order(context.stream, all_key_parts(context, index, rows).parts, rows.count);
    return RunSorter(context, index, rows, most).run();
}

} // namespace GPUEXT_DEVICE
