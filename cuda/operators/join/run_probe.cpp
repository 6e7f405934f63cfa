// Counts the pairs of each probe, scans the counts, and expands them.
#include "operators/join/run_probe.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint64_t kRoundGrowth = 8;

Words count_pairs(Stream &stream, const Words &probes, const uint32_t *sizes, uint64_t skipped, uint64_t taken,
                  const uint8_t *settled) {
    const uint64_t *entries = probes.data();
    Words ends = tabulate<uint64_t>(stream, probes.size(), 2, [=] GPUEXT_SHARED(uint32_t i) -> uint64_t {
        return sizes[i] <= skipped || (settled && settled[label_in(entries[i])]) ? 0 : min(sizes[i] - skipped, taken);
    });
    running_sum(stream, ends);
    return ends;
}

struct Expansion {
    const uint64_t *probes;
    const uint64_t *ends;
    const uint32_t *firsts;
    const uint32_t *sizes;
    const uint64_t *entries; // past those skipped
};

Rows expand(Stream &stream, const Expansion &from, uint32_t nprobes, uint64_t first, uint32_t count) {
    Rows pairs;
    pairs.count = count;
    uint32_t *left = (pairs.slots[Rows::kLeft] = {stream, count}).data();
    uint32_t *right = (pairs.slots[Rows::kRight] = {stream, count}).data();
    for_each_owned(
        stream, [=] GPUEXT_SHARED(uint32_t probe) { return from.ends[probe]; }, nprobes, first, count,
        [=] GPUEXT_SHARED(uint32_t i, uint32_t probe) {
            left[i] = label_in(from.probes[probe]);
            const uint32_t run = from.firsts[probe];
            right[i] = from.sizes[probe] == 1
                           ? run
                           : label_in(from.entries[run + (first + i - (probe ? from.ends[probe - 1] : 0))]);
        });
    return pairs;
}

} // namespace

void RunProbe::enter_part(size_t part) {
    if (run_sizes_.size() == 0) {
        run_firsts_ = {stream_, probes_.size()};
        run_sizes_ = {stream_, probes_.size()};
    }
    entries_ = find_runs(part, run_firsts_.data(), run_sizes_.data());
}

uint64_t RunProbe::count_all() {
    uint64_t pairs = 0;
    for (size_t part = 0; part < nparts_ && probes_.size() > 0; ++part) {
        enter_part(part);
        pairs +=
            read_back(stream_, count_pairs(stream_, probes_, run_sizes_.data(), 0, longest_run_, nullptr).end() - 1);
    }
    return pairs;
}

bool RunProbe::start_round(const uint8_t *settled) {
    skipped_ += taken_;
    if (pairs_ > 0 && skipped_ < longest_run_) {
        taken_ *= kRoundGrowth;
    } else if (next_part_ < nparts_ && probes_.size() > 0) {
        enter_part(next_part_++);
        skipped_ = 0;
        taken_ = settled ? 1 : longest_run_;
    } else {
        pairs_ = given_ = 0;
        return false;
    }
    ends_ = count_pairs(stream_, probes_, run_sizes_.data(), skipped_, taken_, settled);
    pairs_ = read_back(stream_, ends_.end() - 1);
    given_ = 0;
    return true;
}

std::optional<Rows> RunProbe::next(uint32_t most, const uint8_t *settled) {
    while (given_ == pairs_)
        if (!start_round(settled))
            return std::nullopt;
    const uint32_t count = min<uint64_t>(most, pairs_ - given_);
    const Expansion from{probes_.data(), ends_.data(), run_firsts_.data(), run_sizes_.data(), entries_ + skipped_};
    return expand(stream_, from, probes_.size(), std::exchange(given_, given_ + count), count);
}

} // namespace GPUEXT_DEVICE
