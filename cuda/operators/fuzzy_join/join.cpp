// The fuzzy join.
//
// It holds both sides whole, and takes the left rows a batch at a time, sized so that their candidate
// pairs fit.  The conditions judge those.  If only a row's first pairs are wanted, it is settled once
// nothing beyond the pairs that were looked at could come before them.  The others go to the next round.
#include "operators/fuzzy_join/pair_source.hpp"
#include "operators/sort/sort_keys.hpp"
#include "plan/evaluate.hpp"
#include "plan/operators.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kFirstBatch = kSharesHostMemory ? 256 : 8192;

// Some left rows.
struct Probes {
    Numbers numbers;
    Buffer<double> thresholds; // if the nearest are wanted: the badness that a first key must not exceed
};

Numbers numbers_from(Stream &stream, uint32_t first, uint32_t count) {
    return tabulate<uint32_t>(stream, count, 1, [=] GPUEXT_SHARED(uint32_t i) { return first + i; });
}

Buffer<double> repeated(Stream &stream, double value, uint32_t count) {
    return tabulate<double>(stream, count, 1, [=] GPUEXT_SHARED(uint32_t) { return value; });
}

Buffer<double> badness_of(Stream &stream, const Buffer<Value> &keys, uint8_t type, EngineKey order) {
    const Value *key = keys.data();
    return tabulate<double>(stream, keys.size(), 8, [=] GPUEXT_SHARED(uint32_t i) {
        return badness(Interval::of(key[i], type), order).highest;
    });
}

// The pairs are sorted by probe and then by key.
void lower_thresholds(Stream &stream, const Rows &pairs, const double *badness, uint32_t wanted, double *thresholds) {
    const uint32_t *probe = pairs.slots[Rows::kLeft].data();
    for_each_index(stream, pairs.count, 4, [=] GPUEXT_SHARED(uint32_t i) {
        if (i + 1 >= wanted && probe[i + 1 - wanted] == probe[i] && (i < wanted || probe[i - wanted] != probe[i]))
            thresholds[probe[i]] = min(thresholds[probe[i]], badness[i]);
    });
}

double nth_lowest(Stream &stream, const Buffer<double> &numbers, uint32_t place) {
    const double *number = numbers.data();
    Words words = tabulate<uint64_t>(stream, numbers.size(), 1, [=] GPUEXT_SHARED(uint32_t i) {
        return sortable(Value::of_real(number[i]), ENGINE_FLOAT64);
    });
    radix_sort(stream, words, nullptr, 0, kWordBits);
    return from_sortable(read_back(stream, words.data() + place), ENGINE_FLOAT64).real;
}

void settle_covered(Stream &stream, const Buffer<Need> &covers, const Buffer<Need> &needs, Flags &flags) {
    const Need *covered = covers.data();
    const Need *need = needs.data();
    uint8_t *settled = flags.data();
    for_each_index(stream, needs.size(), 1,
                   [=] GPUEXT_SHARED(uint32_t i) { settled[i] |= covered[i].covers(need[i]); });
}

// Core stops at a row's first match, and so meets no error in a later pair.
void spare_matched(Stream &stream, const Rows &pairs, uint32_t probes, Flags &flags) {
    const Flags found = filled(stream, probes, 0);
    const uint32_t *probe = pairs.slots[Rows::kLeft].data();
    uint8_t *matched = found.data();
    uint8_t *verdicts = flags.data();
    for_each_index(stream, pairs.count, 2, [=] GPUEXT_SHARED(uint32_t i) {
        if (verdicts[i] == kPassed)
            raise_flag(matched + probe[i]);
    });
    for_each_index(stream, pairs.count, 2, [=] GPUEXT_SHARED(uint32_t i) {
        if (verdicts[i] >= kOpen && matched[probe[i]])
            verdicts[i] = kRejected;
    });
}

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

bool is_sorted_by_left_row(const EnginePlan &plan, int index) {
    return std::any_of(plan.operators + index, plan.operators + plan.noperators, [&](const EngineOperator &op) {
        return op.kind == ENGINE_OPERATOR_SORT && op.source == index && op.sort.by_left_row;
    });
}

class FuzzyJoin final : public Operator {
  public:
    FuzzyJoin(Context &context, int index)
        : Operator(context, index, true), kind_(op_.join.kind), wanted_(op_.join.fuzzy.nearest) {}

    std::optional<Rows> produce() override {
        if (!std::exchange(has_started_, true))
            start();
        if (done_ == left_.count)
            return std::nullopt;
        prepare_source();
        std::vector<Rows> found;
        const uint32_t first = done_;
        done_ += source_ ? join_next_batch(found) : left_.count;
        for (const Rows &pairs : found)
            pairs_ += pairs.count;
        report();
        return result(first, std::move(found));
    }

    bool is_drained() const override { return has_started_ && done_ == left_.count; }

  private:
    bool wants_one_match() const { return !engine_join_gives_pairs(kind_); }

    void report() const {
        const EngineProgress progress{done_, left_.count, pairs_};
        context_.host.report(context_.host.arg, &progress);
    }

    // As in PostgreSQL, a side that could raise an error is not read if the other one is empty.
    void start() {
        const bool keeps_left = engine_join_is(kind_, ENGINE_KEEPS_LEFT);
        if (op_.join.right_first && !keeps_left && !side_of(context_, index_).has_rows())
            return;
        left_ = make_operator(context_, op_.source, true)->all();
        if (left_.count == 0)
            return;
        report();
        right_ = &side_of(context_, index_);
        if (kind_ != ENGINE_JOIN_INNER)
            matched_ = filled(stream_, left_.count, 0);
    }

    // A scalar that core has yet to compute bounds nothing.  So the first batches are single rows, whose pairs have it
    // do that.
    void prepare_source() {
        const int undecided = context_.programs[index_].undecided_scalars();
        if (right_->whole().end == 0 || (source_ && undecided == undecided_scalars_))
            return;
        undecided_scalars_ = undecided;
        counters_.methods = 0;
        source_.reset();
        source_ = std::make_unique<PairSource>(context_, index_, *right_, left_);
        batches_.assign(source_->rounds().size(), undecided > 0             ? 1
                                                  : op_.join.fuzzy.cautious ? kFirstBatch / 64
                                                                            : kFirstBatch);
    }

    uint32_t join_next_batch(std::vector<Rows> &found) {
        for (;;) {
            const uint32_t count = min(batches_.front(), left_.count - done_);
            if (join({numbers_from(stream_, done_, count),
                      wanted_ ? repeated(stream_, threshold_, count) : Buffer<double>()},
                     0, found))
                return count;
        }
    }

    void join_all(const Probes &probes, const Numbers &which, size_t round, std::vector<Rows> &found) {
        for (uint32_t first = 0; first < which.size();) {
            const uint32_t count = min<size_t>(batches_[round], which.size() - first);
            const uint32_t *taken = which.data() + first;
            if (join({gather(stream_, probes.numbers.data(), taken, count),
                      gather(stream_, probes.thresholds.data(), taken, wanted_ ? count : 0)},
                     round, found))
                first += count;
        }
    }

    // False if the probes have too many pairs, and the round's batches have been made smaller.
    bool join(const Probes &probes, size_t round, std::vector<Rows> &found) {
        check_interrupt(stream_);
        const Rows rows = left_.take(stream_, probes.numbers);
        const bool is_last = source_->rounds()[round].is_last;
        uint32_t fitting = 0;
        std::optional<CandidatePairs> candidates =
            source_->find(rows, probes.thresholds.data(), source_->rounds()[round], fitting);
        batches_[round] = fitting < rows.count || rows.count == batches_[round] ? fitting : batches_[round];
        if (!candidates)
            return false;
        Rows pairs = std::move(candidates->pairs);
        judge_pairs(rows, pairs);
        if (wanted_ && pairs.count > 0)
            keep_nearest(pairs, probes);
        if (matched_.size() > 0)
            raise_flags(stream_, gather(stream_, probes.numbers, pairs.slots[Rows::kLeft]), matched_.data());

        Numbers unsettled;
        if (!is_last) {
            Flags settled =
                wants_one_match() ? gather(stream_, matched_, probes.numbers) : filled(stream_, rows.count, 0);
            if (candidates->covered.size() > 0)
                settle_covered(stream_, candidates->covered, source_->needs(rows, probes.thresholds.data()), settled);
            unsettled = select(stream_, settled, 0);
            if (unsettled.size() > 0)
                pairs.keep(stream_, gather(stream_, settled, pairs.slots[Rows::kLeft]), 1);
        }
        if (pairs.count > 0 && !wants_one_match()) {
            pairs.slots[Rows::kLeft] = gather(stream_, probes.numbers, pairs.slots[Rows::kLeft]);
            found.push_back(std::move(pairs));
        }
        join_all(probes, unsettled, round + 1, found);
        return true;
    }

    void judge_pairs(const Rows &probes, Rows &pairs) {
        if (pairs.count == 0)
            return;
        pairs.take_from(stream_, probes, pairs.slots[Rows::kLeft].data());
        right_->complete(pairs);
        pairs.slots[Rows::kRight] = {};
        std::optional<Flags> verdicts = right_->screen(pairs);
        if (!verdicts)
            return;
        if (wants_one_match() && right_->leaves_open(pairs)) {
            judge_on_device(context_, index_, pairs, *verdicts);
            spare_matched(stream_, pairs, probes.count, *verdicts);
        }
        if (right_->leaves_open(pairs))
            judge(context_, index_, pairs, *verdicts);
        pairs.keep(stream_, *verdicts, kPassed);
    }

    void keep_nearest(Rows &pairs, const Probes &probes) {
        const EngineFuzzy &fuzzy = op_.join.fuzzy;
        const KeyParts keys = all_key_parts(context_, index_, pairs);
        const Numbers order = sorted_order(stream_, keys.parts, pairs.count);
        pairs = pairs.take(stream_,
                           first_of_groups(stream_, keys, order, 0, fuzzy.keeps_ties ? op_.order.nkeys : 0, wanted_));

        const EngineKey &key = op_.order.keys[0];
        const Buffer<double> badness = badness_of(stream_, evaluate_node(context_, index_, pairs, key.node),
                                                  op_.program.nodes[key.node].type, key);
        lower_thresholds(stream_, pairs, badness.data(), wanted_, probes.thresholds.data());
        if (fuzzy.overall && pairs.count >= wanted_)
            threshold_ = min(threshold_, nth_lowest(stream_, badness, wanted_ - 1));
    }

    // The join's result for the left rows from "first" up to those that are done.
    Rows result(uint32_t first, std::vector<Rows> found) {
        if (kind_ != ENGINE_JOIN_INNER) {
            const Numbers batch = numbers_from(stream_, first, done_ - first);
            Numbers alone =
                gather(stream_, batch, select(stream_, gather(stream_, matched_, batch), kind_ == ENGINE_JOIN_SEMI));
            if (alone.size() > 0)
                found.emplace_back(left_.take(stream_, alone)).slots[Rows::kLeft] = std::move(alone);
        }
        Rows rows = by_left_row(stream_, std::move(found), left_.count);
        if (!is_sorted_by_left_row(context_.plan, index_))
            rows.slots[Rows::kLeft] = {};
        return rows;
    }

    const uint8_t kind_;
    const uint32_t wanted_; // pairs of each left row; 0 for all
    bool has_started_ = false;
    Rows left_;
    JoinSide *right_ = nullptr;
    std::unique_ptr<PairSource> source_; // unless the right side is empty
    int undecided_scalars_ = 0;

    std::vector<uint32_t> batches_; // probes, for each round
    uint32_t done_ = 0;
    uint64_t pairs_ = 0;
    Flags matched_;
    double threshold_ = kEndless;
};

} // namespace

std::unique_ptr<Operator> make_fuzzy_join(Context &context, int index) {
    return std::make_unique<FuzzyJoin>(context, index);
}

} // namespace GPUEXT_DEVICE
