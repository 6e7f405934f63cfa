// The hash join.
//
// Each chunk of left rows finds its pairs by hash, a bounded number at a time.
// The keys and the conditions judge them.  What then leaves the operator, the pairs or
// the rows with or without one, is all that the kinds of join differ in.
#include "operators/join/join_side.hpp"
#include "operators/join/key_product.hpp"
#include "plan/evaluate.hpp"
#include "plan/operators.hpp"
#include "primitives/product.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

Numbers sorted_distinct(Stream &stream, const Numbers &numbers) {
    const uint32_t *from = numbers.data();
    Words words = tabulate<uint64_t>(stream, numbers.size(), 1, [=] GPUEXT_SHARED(uint32_t i) { return from[i]; });
    radix_sort(stream, words, nullptr, 0, 32);
    words = without_repeats(stream, words, 0);
    const uint64_t *sorted = words.data();
    return tabulate<uint32_t>(stream, words.size(), 1,
                              [=] GPUEXT_SHARED(uint32_t i) { return static_cast<uint32_t>(sorted[i]); });
}

class Join final : public Operator {
  public:
    Join(Context &context, int index, bool whole)
        : Operator(context, index, whole), kind_(op_.join.kind),
          left_source_(make_operator(context, op_.source, whole)) {}

    std::optional<Rows> produce() override {
        if (is_in_chunk()) {
            std::optional<Rows> pairs =
                product_ ? product_->next(next_chunk_rows())
                         : probe_->next(next_chunk_rows(), wants_one_match() ? matched_.data() : nullptr);
            return pairs ? use_pairs(std::move(*pairs)) : finish_chunk();
        }
        if (left_source_)
            return start_chunk();
        return is(ENGINE_JOIN_RIGHT_SEMI) ? matched_right_rows()
               : keeps_right()            ? right_->next_unmarked()
                                          : std::nullopt;
    }

    bool is_drained() const override { return !is_in_chunk() && !left_source_ && !keeps_right() && found_.empty(); }

  private:
    bool is(EngineJoinKind kind) const { return kind_ == kind; }
    bool is_in_chunk() const { return probe_ || product_; }
    bool keeps_left() const { return engine_join_is(kind_, ENGINE_KEEPS_LEFT); }
    bool keeps_right() const { return engine_join_is(kind_, ENGINE_KEEPS_RIGHT); }
    bool wants_one_match() const { return !engine_join_is(kind_, ENGINE_GIVES_RIGHT); }
    KeysView left_keys(const Rows &rows) const { return {context_, rows, op_.join.left_keys, op_.join.nkeys}; }

    // False if nothing can come of the left rows.
    bool build() {
        right_ = &side_of(context_, index_);
        right_->forget_marks();
        nulls_match_ = is(ENGINE_JOIN_NOT_IN) && right_->has_rows();
        return (keeps_left() || !right_->parts().empty()) && !(nulls_match_ && right_->has_null_key());
    }

    Probe::Order choose_order() {
        if (is(ENGINE_JOIN_RIGHT_SEMI) && !has_conditions(op_))
            return Probe::Order::Distinct;

        // Partitioning gains at most a tenth, and scatters the reading of the left columns: docs/benchmarks.md.
        const bool partitioned = op_.join.method == ENGINE_METHOD_PARTITIONED;
        counters_.methods |= unsigned{partitioned} << ENGINE_METHOD_PARTITIONED;
        return partitioned ? Probe::Order::Partitioned : Probe::Order::AsGiven;
    }

    // A product has all of a row's pairs, where some kinds of join stop at the first.
    bool multiplies() {
        if (op_.join.method != ENGINE_METHOD_SPARSE || !engine_join_gives_pairs(kind_) || !can_multiply(stream_))
            return false;
        counters_.methods |= 1U << ENGINE_METHOD_SPARSE;
        return true;
    }

    // As in core, the right side is not read unless there is a left row or it is needed anyway.
    Rows start_chunk() {
        bool useless = !right_ && op_.join.right_first && !is(ENGINE_JOIN_NOT_IN) &&
                       !(build() && (keeps_left() || right_->has_rows()));
        std::optional<Rows> rows = useless ? std::nullopt : left_source_->next();
        useless = !right_ && (rows || keeps_right()) && !build();
        if (!rows || useless) {
            left_source_.reset();
            return {};
        }
        left_ = std::move(*rows);
        const KeysView keys = left_keys(left_);
        if (multiplies())
            product_ = std::make_unique<KeyProduct>(stream_, keys, left_.count, right_->parts());
        else
            probe_ = std::make_unique<Probe>(stream_, keys, left_.count, choose_order(), right_->parts());
        if (nulls_match_)
            matched_ = find_null_keys(stream_, keys, left_.count);
        else if (keeps_left() || wants_one_match())
            matched_ = filled(stream_, left_.count, 0);
        return {};
    }

    Rows use_pairs(Rows pairs) {
        pairs.take_from(stream_, left_, pairs.slots[Rows::kLeft].data());
        right_->complete(pairs);
        if (std::optional<Flags> verdicts = right_->screen(pairs)) {
            if (right_->leaves_open(pairs))
                judge(context_, index_, pairs, *verdicts);
            pairs.keep(stream_, *verdicts, kPassed);
        }
        if (matched_.size() > 0)
            raise_flags(stream_, pairs.slots[Rows::kLeft], matched_.data());
        if (keeps_right())
            right_->mark(pairs);
        if (is(ENGINE_JOIN_RIGHT_SEMI) && pairs.count > 0) {
            Rows &found = found_.emplace_back();
            found.count = pairs.count;
            found.slots[Rows::kRight] = std::move(pairs.slots[Rows::kRight]);
        }
        if (!engine_join_gives_pairs(kind_))
            return {};
        pairs.slots[Rows::kLeft] = {};
        pairs.slots[Rows::kRight] = {};
        return pairs;
    }

    Rows finish_chunk() {
        probe_.reset();
        product_.reset();
        Rows rows = std::exchange(left_, {});
        if (matched_.size() == 0)
            return {};
        rows.keep(stream_, matched_, is(ENGINE_JOIN_SEMI));
        return rows;
    }

    std::optional<Rows> matched_right_rows() {
        if (found_.empty())
            return std::nullopt;
        Rows rows = concatenate(stream_, std::exchange(found_, {}));
        rows.slots[Rows::kRight] = sorted_distinct(stream_, rows.slots[Rows::kRight]);
        rows.count = rows.slots[Rows::kRight].size();
        right_->complete(rows);
        rows.slots[Rows::kRight] = {};
        return rows;
    }

    const uint8_t kind_;
    std::unique_ptr<Operator> left_source_; // until it has ended
    JoinSide *right_ = nullptr;
    bool nulls_match_ = false;

    Rows left_;
    Flags matched_;
    std::unique_ptr<Probe> probe_;
    std::unique_ptr<KeyProduct> product_;
    std::vector<Rows> found_;
};

} // namespace

std::unique_ptr<Operator> make_fuzzy_join(Context &context, int index);

std::unique_ptr<Operator> make_join(Context &context, int index, bool whole) {
    if (context.op(index).join.fuzzy.enabled)
        return make_fuzzy_join(context, index);
    return std::make_unique<Join>(context, index, whole);
}

} // namespace GPUEXT_DEVICE
