// The pairs of a fuzzy join whose conditions limit no distance.
#include "operators/fuzzy_join/rounds.hpp"

namespace GPUEXT_DEVICE {
namespace {

class AllPairs final : public PairsInRounds {
  public:
    explicit AllPairs(const JoinTask &task) : PairsInRounds(task) {
        task.note(ENGINE_METHOD_EVERY_PAIR);
        if (!engine_join_gives_pairs(op_.join.kind))
            add_prefix_rounds(UINT32_MAX);
        add_round(kLastRound);
    }

  private:
    bool find(CandidateSet &set, const double * /* thresholds */, const Round & /* round */) override {
        return set.add_every_pair(sequence(stream_, set.probes().count));
    }

    bool finds_in_order() const override { return op_.join.nkeys == 0; }
};

} // namespace

std::unique_ptr<PairSource> make_all_pairs(const JoinTask &task) { return std::make_unique<AllPairs>(task); }

} // namespace GPUEXT_DEVICE
