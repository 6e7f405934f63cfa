// The operators that scan an input and that filter rows.
#include "plan/evaluate.hpp"
#include "plan/operators.hpp"
#include "plan/skipping.hpp"

namespace GPUEXT_DEVICE {
namespace {

class ScanInput final : public Operator {
  public:
    ScanInput(Context &context, int index, bool whole) : Operator(context, index, whole), whole_(whole) {}

    std::optional<Rows> produce() override {
        const Input &input = context_.inputs[op_.scan.input];
        if (!std::exchange(has_started_, true))
            spans_ = spans_to_scan(context_, index_);
        while (spans_.empty()) {
            if (input.ended)
                return std::nullopt;
            context_.supply(op_.scan.input, whole_);
            spans_ = spans_to_scan(context_, index_);
        }
        RowSpan &span = spans_.front();
        Rows rows = input.rows_from(stream_, span.first, min(next_chunk_rows(), span.size()));
        if ((span.first += rows.count) == span.end)
            spans_.pop_front();
        if (input.has_dead_rows)
            rows.keep(stream_, outcomes_of_live(stream_, input, rows.slots[op_.scan.input], kPassed), kPassed);
        return rows;
    }

  private:
    bool whole_;
    bool has_started_ = false;
    std::deque<RowSpan> spans_; // that are left of the supply
};

class ScanDeferred final : public Operator {
  public:
    ScanDeferred(Context &context, int index)
        : Operator(context, index, true), rows_(std::exchange(context.deferred, {})) {}

    std::optional<Rows> produce() override { return std::exchange(rows_, {}); }

  private:
    std::optional<Rows> rows_;
};

class Filter final : public Operator {
  public:
    Filter(Context &context, int index, bool whole)
        : Operator(context, index, whole), source_(make_operator(context, op_.source, whole)) {}

    std::optional<Rows> produce() override {
        std::optional<Rows> rows = source_->next();
        if (rows) {
            Flags outcomes = filled(stream_, rows->count, kOpen);
            apply_conditions(context_, index_, *rows, outcomes);
            rows->keep(stream_, outcomes, kPassed);
        }
        return rows;
    }

    bool is_drained() const override { return source_->is_drained(); }

  private:
    std::unique_ptr<Operator> source_;
};

} // namespace

Flags outcomes_of_live(Stream &stream, const Input &input, const Numbers &positions, uint8_t outcome) {
    if (!input.has_dead_rows)
        return filled(stream, positions.size(), outcome);
    const InputView view = input.view();
    const uint32_t *at = positions.data();
    return tabulate<uint8_t>(stream, positions.size(), 8, [=] GPUEXT_SHARED(uint32_t i) {
        return view.is_live(at[i]) ? outcome : uint8_t{kRejected};
    });
}

std::unique_ptr<Operator> make_scan(Context &context, int index, bool whole) {
    if (context.deferred)
        return std::make_unique<ScanDeferred>(context, index);
    return std::make_unique<ScanInput>(context, index, whole);
}

std::unique_ptr<Operator> make_filter(Context &context, int index, bool whole) {
    return std::make_unique<Filter>(context, index, whole);
}

} // namespace GPUEXT_DEVICE
