// The join.
//
// A source gives candidate pairs for each batch of left rows.  The keys and the conditions filter them.  What then
// leaves the operator, the pairs or the rows with or without one, is all that the kinds of join differ in.
#include "operators/join/pair_source.hpp"
#include "plan/evaluate.hpp"
#include "plan/operators.hpp"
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

// PostgreSQL stops at a row's first match, and so meets no error in a later pair.
void spare_matched(Stream &stream, const Rows &pairs, uint8_t *matched, Flags &flags) {
    const uint32_t *left = pairs.slots[Rows::kLeft].data();
    uint8_t *outcomes = flags.data();
    for_each_index(stream, pairs.count, 2, [=] GPUEXT_SHARED(uint32_t i) {
        if (outcomes[i] == kPassed)
            raise_flag(matched + left[i]);
    });
    for_each_index(stream, pairs.count, 2, [=] GPUEXT_SHARED(uint32_t i) {
        if (outcomes[i] >= kOpen && matched[left[i]])
            outcomes[i] = kRejected;
    });
}

// The indexes from "first" up to "end" that have a flag.
Numbers select_between(Stream &stream, const Flags &flags, uint32_t first, uint32_t end, uint8_t flag) {
    if (end - first == flags.size())
        return select(stream, flags, flag);
    const Numbers batch = sequence(stream, first, end - first);
    return gather(stream, batch, select(stream, gather(stream, flags, batch), flag));
}

bool is_sorted_by_left_row(const EnginePlan &plan, int index) {
    return std::any_of(plan.operators + index, plan.operators + plan.noperators, [&](const EngineOperator &op) {
        return op.kind == ENGINE_OPERATOR_SORT && op.source == index && op.sort.by_left_row;
    });
}

class Join final : public Operator {
  public:
    Join(Context &context, int index, bool whole)
        : Operator(context, index, whole), kind_(op_.join.kind), method_(choose_pair_method(stream_, op_)),
          left_source_(make_operator(context, op_.source, whole || method_.takes_all_left_rows)) {}

    std::optional<Rows> produce() override {
        if (is_in_chunk())
            return continue_chunk();
        if (left_source_)
            return start_chunk();
        return is(ENGINE_JOIN_RIGHT_SEMI) ? matched_right_rows()
               : keeps_right()            ? right_->next_unmarked()
                                          : std::nullopt;
    }

    bool is_drained() const override { return !is_in_chunk() && !left_source_ && !keeps_right() && held_.empty(); }

  private:
    bool is(EngineJoinKind kind) const { return kind_ == kind; }
    bool is_in_chunk() const { return done_ < left_.count; }
    bool keeps_left() const { return engine_join_is(kind_, ENGINE_KEEPS_LEFT); }
    bool keeps_right() const { return engine_join_is(kind_, ENGINE_KEEPS_RIGHT); }
    bool wants_one_match() const { return !engine_join_is(kind_, ENGINE_GIVES_RIGHT); }
    bool is_right_empty() const { return right_->whole().end == 0; }
    const uint8_t *settled_rows() const { return wants_one_match() ? matched_.data() : nullptr; }

    // False if nothing can come of the left rows.
    bool open_right() {
        right_ = &side_of(context_, index_);
        right_->forget_marks();
        nulls_match_ = is(ENGINE_JOIN_NOT_IN) && right_->has_rows();
        return (keeps_left() || !is_right_empty()) && !(nulls_match_ && right_->has_null_key());
    }

    std::optional<Rows> take_left() {
        if (!method_.takes_all_left_rows)
            return left_source_->next();
        Rows rows = std::exchange(left_source_, nullptr)->all();
        if (rows.count == 0)
            return std::nullopt;
        report(rows.count);
        return rows;
    }

    // As in PostgreSQL, a side that could raise an error is not read if the other one is empty, unless it is needed
    // anyway.
    Rows start_chunk() {
        bool useless = !right_ && op_.join.right_first && !keeps_left() && !(open_right() && right_->has_keyed_row());
        std::optional<Rows> rows = useless ? std::nullopt : take_left();
        useless = !right_ && (rows || keeps_right()) && !open_right();
        if (!rows || useless) {
            left_source_.reset();
            return {};
        }
        left_ = std::move(*rows);
        if (nulls_match_)
            matched_ = find_null_keys(stream_, {context_, left_, op_.join.left_keys, op_.join.nkeys}, left_.count);
        else if (keeps_left() || wants_one_match())
            matched_ = filled(stream_, left_.count, 0);
        return {};
    }

    Rows continue_chunk() {
        if (is_right_empty())
            return finish_batch(left_.count);
        if (!std::exchange(is_in_batch_, true))
            prepare_source();
        if (std::optional<Rows> pairs = source_->next(next_chunk_rows(), settled_rows()))
            return use_pairs(std::move(*pairs));
        is_in_batch_ = false;
        return finish_batch(source_->batch_end());
    }

    // A source may depend on the scalars, so it is made again once PostgreSQL has computed more of them.
    void prepare_source() {
        const int undecided = context_.programs[index_].undecided_scalars();
        if (source_ && undecided == undecided_scalars_)
            return;
        undecided_scalars_ = undecided;
        source_.reset();
        source_ = method_.make({context_, index_, left_, done_, *right_});
    }

    void filter_pairs(Rows &pairs) {
        pairs.take_from(stream_, left_, pairs.slots[Rows::kLeft].data());
        right_->complete(pairs);
        if (!keeps_right() && !is(ENGINE_JOIN_RIGHT_SEMI) && !source_->reviews_labels())
            pairs.slots[Rows::kRight] = {};
        std::optional<Flags> outcomes = source_->has_given_matches() ? std::nullopt : right_->screen(pairs);
        if (!outcomes)
            return;
        if (right_->leaves_open(pairs)) {
            if (method_.acts_as_loop && wants_one_match()) {
                apply_device_conditions(context_, index_, pairs, *outcomes);
                spare_matched(stream_, pairs, matched_.data(), *outcomes);
            }
            apply_conditions(context_, index_, pairs, *outcomes);
        }
        pairs.keep(stream_, *outcomes, kPassed);
    }

    Rows use_pairs(Rows pairs) {
        if (pairs.count > 0)
            filter_pairs(pairs);
        if (matched_.size() > 0)
            raise_flags(stream_, pairs.slots[Rows::kLeft], matched_.data());
        source_->review(pairs, settled_rows());
        if (pairs.count == 0 || wants_one_match())
            return {};
        pairs_ += pairs.count;
        if (keeps_right())
            right_->mark(pairs);

        if (is(ENGINE_JOIN_RIGHT_SEMI)) {
            Rows &found = held_.emplace_back();
            found.count = pairs.count;
            found.slots[Rows::kRight] = std::move(pairs.slots[Rows::kRight]);
            return {};
        }
        pairs.slots[Rows::kRight] = {};
        if (method_.acts_as_loop) {
            held_.push_back(std::move(pairs));
            return {};
        }
        pairs.slots[Rows::kLeft] = {};
        return pairs;
    }

    // The rows of a batch that the join gives without a right row.
    Rows lone_rows(uint32_t first, uint32_t end) {
        if (matched_.size() == 0)
            return {};
        Numbers numbers = select_between(stream_, matched_, first, end, is(ENGINE_JOIN_SEMI));
        Rows rows = numbers.size() == left_.count ? std::move(left_) : left_.take(stream_, numbers);
        if (method_.acts_as_loop)
            rows.slots[Rows::kLeft] = std::move(numbers);
        return rows;
    }

    Rows finish_batch(uint32_t end) {
        const uint32_t count = left_.count;
        const uint32_t first = std::exchange(done_, end);
        if (method_.takes_all_left_rows)
            report(count);
        if (end == count)
            source_.reset();
        Rows rows = lone_rows(first, end);
        if (end == count) {
            left_ = {};
            done_ = 0;
        }
        return method_.acts_as_loop ? with_held_pairs(std::move(rows), count) : std::move(rows);
    }

    Rows with_held_pairs(Rows lone, uint32_t left_rows) {
        GPUEXT_ASSERT(engine_join_is(kind_, ENGINE_BY_LEFT_ROW));
        if (lone.count > 0)
            held_.push_back(std::move(lone));
        Rows rows = by_left_row(stream_, std::exchange(held_, {}), left_rows);
        if (!is_sorted_by_left_row(context_.plan, index_))
            rows.slots[Rows::kLeft] = {};
        return rows;
    }

    void report(uint32_t left_rows) const {
        const EngineProgress progress{done_, left_rows, pairs_};
        context_.host.report(context_.host.arg, &progress);
    }

    std::optional<Rows> matched_right_rows() {
        if (held_.empty())
            return std::nullopt;
        Rows rows = concatenate(stream_, std::exchange(held_, {}));
        rows.slots[Rows::kRight] = sorted_distinct(stream_, rows.slots[Rows::kRight]);
        rows.count = rows.slots[Rows::kRight].size();
        right_->complete(rows);
        rows.slots[Rows::kRight] = {};
        return rows;
    }

    const uint8_t kind_;
    const PairMethod method_;
    std::unique_ptr<Operator> left_source_; // until it has ended
    JoinSide *right_ = nullptr;
    bool nulls_match_ = false;
    uint64_t pairs_ = 0;

    // The current chunk.
    Rows left_;
    uint32_t done_ = 0;
    Flags matched_;
    std::unique_ptr<PairSource> source_;
    int undecided_scalars_ = 0; // when the source was made
    bool is_in_batch_ = false;

    // A loop's pairs until their batch ends, or all right rows that a right semi join has found.
    std::vector<Rows> held_;
};

} // namespace

Rows by_left_row(Stream &stream, std::vector<Rows> parts, uint32_t left_rows) {
    const bool is_sorted = parts.size() <= 1;
    Rows rows = concatenate(stream, std::move(parts));
    if (is_sorted)
        return rows;
    const uint32_t *left = rows.slots[Rows::kLeft].data();
    Words words = tabulate<uint64_t>(stream, rows.count, 1, [=] GPUEXT_SHARED(uint32_t i) { return left[i]; });
    Numbers order = sequence(stream, rows.count);
    radix_sort(stream, words, &order, 0, bit_width(left_rows));
    return rows.take(stream, order);
}

std::unique_ptr<Operator> make_join(Context &context, int index, bool whole) {
    return std::make_unique<Join>(context, index, whole);
}

} // namespace GPUEXT_DEVICE
