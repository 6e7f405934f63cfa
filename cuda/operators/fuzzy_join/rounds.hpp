// What the sources of a fuzzy join share: batches, rounds and best matches.
//
// A batch is sized so that its candidates fit.  Where a row needs only one match, or its first pairs, the early rounds
// bet that a few candidates will do.  A row is settled once nothing beyond the pairs that were looked at could come
// before those that it has.  The others go to the next round.
#pragma once

#include "operators/fuzzy_join/candidates.hpp"
#include "operators/fuzzy_join/nearest.hpp"
#include "operators/fuzzy_join/repeats.hpp"

namespace GPUEXT_DEVICE {

// One attempt at some left rows.  Only the last is sure to give all that they need.
struct Round {
    uint32_t want; // as in IndexQuery
    bool is_capped;
    bool is_last;
    uint32_t prefix = 0; // if not 0, it does not search, and takes so many of the first right rows with equal keys
};

constexpr Round kLastRound{0, false, true};

// The pairs that the first round looks for to find a match.
constexpr uint32_t kWantedForMatch = 4;

class PairsInRounds : public PairSource {
  public:
    std::optional<Rows> next(uint32_t most, const uint8_t *matched) final;
    void review(Rows &pairs, const uint8_t *matched) final;
    bool has_given_matches() const final { return is_giving_; }
    bool reviews_labels() const final { return repeats_ && !is_giving_; }
    uint32_t batch_end() const final { return repeats_ ? repeats_->given() : end_; }

  protected:
    explicit PairsInRounds(const JoinTask &task) : PairSource(task), nearest_(task_), end_(task.first) {}

    // A constructor adds the rounds in order.
    void add_round(const Round &round);

    // Adds rounds that try the pairs which PostgreSQL would try first, up to so many of each row.
    void add_prefix_rounds(uint32_t longest);

    // Has only the first of each kind of left rows go through the rounds, if many are alike.
    void search_once_for_repeats();

    // Adds the candidates of all probes, unless they are too many.  The thresholds may be null.
    virtual bool find(CandidateSet &set, const double *thresholds, const Round &round) = 0;

    // Flags the probes that need nothing beyond what the last find() has looked at, given their new thresholds.
    virtual void settle(const Rows & /* probes */, const double * /* thresholds */, Flags & /* settled */) {}

    // True if find() adds each pair once, and in order.
    virtual bool finds_in_order() const { return false; }

  private:
    // Some probes that have been through a round, and those of them that are left for the next.
    struct Attempt {
        Probes probes;
        Numbers unsettled{};
        uint32_t passed_on = 0; // of the unsettled ones
    };

    Probes next_probes() const;
    std::optional<Rows> attempt(Probes probes);
    std::optional<Rows> next_searched();
    void review_searched(Rows &pairs, const uint8_t *matched);

    NearestPairs nearest_;
    std::vector<Round> rounds_;
    std::vector<uint32_t> batches_; // probes, for each round
    std::vector<Attempt> attempts_; // by round, up to the current one
    Rows probe_rows_;               // of the last attempt
    uint32_t end_;                  // of the probes so far, among the left rows or the first ones of their kinds
    std::optional<RepeatedRows> repeats_;
    bool is_giving_ = false; // the last pairs were kept ones
};

// Every pair with equal keys is a candidate.
std::unique_ptr<PairSource> make_all_pairs(const JoinTask &task);

// Every pair with equal keys that is within a range is one.  The first counts those.
bool ranges_beat_search(const JoinTask &task);
std::unique_ptr<PairSource> make_pairs_in_range(const JoinTask &task);

} // namespace GPUEXT_DEVICE
