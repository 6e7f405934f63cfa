// The pairs of a fuzzy join whose ranges leave fewer than a search would have to look at.
#include "operators/fuzzy_join/rounds.hpp"
#include "operators/join/range_index.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Fewer left rows pass over all strings sooner than those are sorted.
constexpr uint32_t kFewestProbes = 16;

// Evaluating one pair takes as long as a search takes to pass over so many: for the nearest, and within a threshold.
constexpr double kNearestPairs = 10;
constexpr double kThresholdPairs = 200;

// Or as looking a string up in a segment index takes for this part of it.
constexpr double kPairsPerLookup = 50;

class PairsInRange final : public PairsInRounds {
  public:
    explicit PairsInRange(const JoinTask &task) : PairsInRounds(task) {
        task.note(ENGINE_METHOD_RANGE);
        add_round(kLastRound);
    }

  private:
    bool find(CandidateSet &set, const double * /* thresholds */, const Round & /* round */) override {
        return set.add_in_range();
    }
};

} // namespace

bool ranges_beat_search(const JoinTask &task) {
    const EngineJoin &join = task.op().join;
    if (join.nranges == 0 || task.left.count < kFewestProbes)
        return false;
    const double searched = join.nkeys > 0 ? join.fuzzy.fanout : task.right.whole().end;
    const double affordable = kPairsPerLookup + searched / (join.fuzzy.nearest > 0 ? kNearestPairs : kThresholdPairs);
    return static_cast<double>(RangeProbe(task, task.left).count_all()) <= affordable * task.left.count;
}

std::unique_ptr<PairSource> make_pairs_in_range(const JoinTask &task) { return std::make_unique<PairsInRange>(task); }

} // namespace GPUEXT_DEVICE
