// Finds the pairs of a join that has ranges, or no keys, in the right side's range index.
#include "operators/join/range_index.hpp"

namespace GPUEXT_DEVICE {
namespace {

void shift(Stream &stream, Numbers &numbers, uint32_t by) {
    uint32_t *number = numbers.data();
    for_each_index(stream, by > 0 ? numbers.size() : 0, 1, [=] GPUEXT_SHARED(uint32_t i) { number[i] += by; });
}

class RangePairs final : public PairSource {
  public:
    explicit RangePairs(const JoinTask &task) : PairSource(task), end_(task.first) {
        task.note(op_.join.nranges > 0 ? ENGINE_METHOD_RANGE : ENGINE_METHOD_EVERY_PAIR);
    }

    std::optional<Rows> next(uint32_t most, const uint8_t *matched) override {
        if (!probe_)
            start_batch();
        std::optional<Rows> pairs = probe_->next_distinct(most, matched ? matched + first_ : nullptr);
        if (pairs)
            shift(stream_, pairs->slots[Rows::kLeft], first_);
        else
            probe_.reset();
        return pairs;
    }

    uint32_t batch_end() const override { return end_; }

  private:
    // A bound is the widest while PostgreSQL has yet to compute a scalar of it, so batches then start small.
    void start_batch() {
        const bool is_waiting = task_.context.programs[task_.index].undecided_scalars() > 0;
        first_ = end_;
        end_ = is_waiting ? min<uint64_t>(uint64_t{2} * first_ + 1, task_.left.count) : task_.left.count;
        probe_.emplace(task_, task_.left.take(stream_, sequence(stream_, first_, end_ - first_)));
    }

    uint32_t first_ = 0;
    uint32_t end_;
    std::optional<RangeProbe> probe_;
};

bool has_ranges_or_no_keys(Stream & /* stream */, const EngineOperator &op) {
    return op.join.nranges > 0 || op.join.nkeys == 0;
}

} // namespace

PairMethod range_method() { return {has_ranges_or_no_keys, make_source<RangePairs>, false, false}; }

} // namespace GPUEXT_DEVICE
