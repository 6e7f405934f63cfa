// The limit: skips the first rows of its source, and stops after so many more.
#include "plan/operators.hpp"

namespace GPUEXT_DEVICE {
namespace {

class Limit final : public Operator {
  public:
    Limit(Context &context, int index, bool whole)
        : Operator(context, index, whole), source_(make_operator(context, op_.source, whole)),
          to_skip_(op_.limit.offset), to_give_(op_.limit.count) {}

    std::optional<Rows> produce() override {
        std::optional<Rows> rows = to_give_ > 0 ? source_->next() : std::nullopt;
        if (!rows)
            return rows;
        const uint32_t first = min<uint64_t>(to_skip_, rows->count);
        const uint32_t count = min<uint64_t>(to_give_, rows->count - first);
        to_skip_ -= first;
        to_give_ -= count;
        if (count == rows->count)
            return rows;
        return rows->take(stream_, sequence(stream_, first, count));
    }

    bool is_drained() const override { return to_give_ == 0 || source_->is_drained(); }

  private:
    std::unique_ptr<Operator> source_;
    uint64_t to_skip_;
    uint64_t to_give_;
};

} // namespace

std::unique_ptr<Operator> make_limit(Context &context, int index, bool whole) {
    return std::make_unique<Limit>(context, index, whole);
}

} // namespace GPUEXT_DEVICE
