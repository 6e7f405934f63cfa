// Takes a batch through its rounds depth first, so that few pairs are held at once.
#include "operators/fuzzy_join/rounds.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kFirstBatch = kSharesHostMemory ? 256 : 8192;
constexpr uint32_t kMostProbes = kSharesHostMemory ? 1U << 13 : 1U << 20;
constexpr uint32_t kGrowth = 8;

// A probe's symbols and histogram take up to so much.
constexpr uint64_t kProbeBytes = 1536;

// For each pair, the flag of its probe.
Flags flags_by_pair(Stream &stream, const Rows &pairs, const Probes &probes, const Flags &flags) {
    const uint32_t *left = pairs.slots[Rows::kLeft].data();
    const ProbeNumbers numbers = probes.view();
    const uint8_t *flag = flags.data();
    return tabulate<uint8_t>(stream, pairs.count, 16,
                             [=] GPUEXT_SHARED(uint32_t i) { return flag[numbers.probe_of(left[i])]; });
}

} // namespace

// A scalar that PostgreSQL has yet to compute limits nothing.  So the first batches are then single rows, whose pairs
// have it do that.
void PairsInRounds::add_round(const Round &round) {
    const bool awaits_scalars = task_.context.programs[task_.index].undecided_scalars() > 0;
    rounds_.push_back(round);
    batches_.push_back(awaits_scalars ? 1 : op_.join.fuzzy.cautious ? kFirstBatch / 64 : kFirstBatch);
}

void PairsInRounds::add_prefix_rounds(uint32_t longest) {
    const uint64_t rows = op_.join.nkeys > 0 ? op_.join.fuzzy.fanout : task_.right.whole().end;
    for (uint64_t prefix = kWantedForMatch; prefix <= rows / kGrowth && prefix <= longest; prefix *= kGrowth)
        add_round({0, false, false, static_cast<uint32_t>(prefix)});
}

void PairsInRounds::search_once_for_repeats() {
    if (task_.context.programs[task_.index].undecided_scalars() > 0)
        return;
    if (std::optional<RepeatedRows> repeats = RepeatedRows::find(task_)) {
        repeats_.emplace(std::move(*repeats));
        end_ = 0;
    }
}

Probes PairsInRounds::next_probes() const {
    const uint32_t most = batches_[attempts_.size()];
    if (attempts_.empty() && repeats_) {
        const uint32_t count = min<size_t>(most, repeats_->firsts().size() - end_);
        return {gather(stream_, repeats_->firsts(), sequence(stream_, end_, count)), nearest_.first_thresholds(count)};
    }
    if (attempts_.empty()) {
        const uint32_t count = min(most, task_.left.count - end_);
        return {sequence(stream_, end_, count), nearest_.first_thresholds(count)};
    }
    const auto &[probes, unsettled, passed_on] = attempts_.back();
    const uint32_t count = min<size_t>(most, unsettled.size() - passed_on);
    const uint32_t *which = unsettled.data() + passed_on;
    return {gather(stream_, probes.numbers.data(), which, count),
            gather(stream_, probes.thresholds.data(), which, probes.thresholds.size() > 0 ? count : 0)};
}

// Nothing if the probes have too many pairs, and the round's batches have been made smaller.
std::optional<Rows> PairsInRounds::attempt(Probes probes) {
    const Round &round = rounds_[attempts_.size()];
    uint32_t &batch = batches_[attempts_.size()];
    const uint32_t count = probes.numbers.size();
    probe_rows_ = task_.left.take(stream_, probes.numbers);
    CandidateSet set(task_, probe_rows_, round.prefix);
    const bool fits = find(set, probes.thresholds.data(), round);

    const uint32_t most = std::clamp(Scratch::rows_that_fit(kProbeBytes), kFirstBatch, kMostProbes);
    const uint32_t fitting =
        std::clamp<uint64_t>(count * (most_pairs() / 2) / (set.counted() + 1), 1, min(kGrowth * count, most));
    if (fitting < count || count == batch)
        batch = fitting;
    if (!fits)
        return std::nullopt;
    Rows pairs = set.finish(probes.numbers, finds_in_order());
    (attempts_.empty() ? end_ : attempts_.back().passed_on) += count;
    attempts_.push_back({std::move(probes)});
    return pairs;
}

std::optional<Rows> PairsInRounds::next_searched() {
    GPUEXT_ASSERT(rounds_.back().is_last);
    while (!attempts_.empty() && attempts_.back().passed_on == attempts_.back().unsettled.size()) {
        attempts_.pop_back();
        if (attempts_.empty())
            return std::nullopt;
    }
    for (;; check_interrupt(stream_))
        if (std::optional<Rows> pairs = attempt(next_probes()))
            return pairs;
}

// With repeats, what the rounds find is kept from the join, and a batch ends with one lot of kept pairs.
std::optional<Rows> PairsInRounds::next(uint32_t /* most */, const uint8_t *matched) {
    if (std::exchange(is_giving_, false))
        return std::nullopt;
    if (repeats_ && !repeats_->has_rows_ready() && attempts_.empty() && repeats_->is_full()) {
        end_ = repeats_->given();
        repeats_.reset();
    }
    if (!repeats_)
        return next_searched();
    if (!repeats_->has_rows_ready()) {
        if (std::optional<Rows> pairs = next_searched())
            return pairs;
        repeats_->close(end_);
    }
    is_giving_ = true;
    return repeats_->give(matched != nullptr);
}

void PairsInRounds::review(Rows &pairs, const uint8_t *matched) {
    if (is_giving_)
        return;
    review_searched(pairs, matched);
    if (repeats_)
        repeats_->keep(std::exchange(pairs, {}));
}

void PairsInRounds::review_searched(Rows &pairs, const uint8_t *matched) {
    Attempt &last = attempts_.back();
    const Probes &probes = last.probes;
    nearest_.keep(pairs, probes);
    if (rounds_[attempts_.size() - 1].is_last)
        return;

    const uint32_t count = probe_rows_.count;
    Flags settled = matched ? gather(stream_, matched, probes.numbers.data(), count) : filled(stream_, count, 0);
    settle(probe_rows_, probes.thresholds.data(), settled);
    last.unsettled = select(stream_, settled, 0);
    if (last.unsettled.size() > 0 && !matched)
        pairs.keep(stream_, flags_by_pair(stream_, pairs, probes, settled), 1);
}

} // namespace GPUEXT_DEVICE
