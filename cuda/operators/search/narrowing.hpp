// Finds a search's candidates among some pieces of its input, and the best keys among those.
#pragma once

#include "operators/search/screen.hpp"
#include "operators/search/term.hpp"
#include "operators/search/trigram_term.hpp"

namespace GPUEXT_DEVICE {

class Narrowing {
  public:
    // Adds the candidates' keys to "best".  If it narrows, it leaves out the places before "first_place".
    Narrowing(Context &context, int index, PieceSpan span, uint32_t first_place, BestKeys &best);

    const Candidates &candidates() const { return candidates_; }
    CandidateSlice slice(uint32_t first, uint32_t most) const {
        return {tiles(), candidates_.view(), first, min(most, candidates_.count() - first)};
    }

  private:
    const TilesView &tiles() const { return counted_.empty() ? plain_tiles_->view() : counted_.front()->tiles.view(); }
    CountedEdits &begin_count(const Term &term);
    CountedEdits &begin_count(const TrigramTerm &term);

    // These take either kind of term.
    template <typename Measured> bool narrow_by_any(const std::vector<Measured> &terms, BestKeys &best);
    template <typename Measured> void narrow(const Measured &term, typename Measured::Limits limits, BestKeys &best);
    template <typename Measured> bool needs_nulls(const Measured &term, const typename Measured::Limits &limits) const;

    void count_other_terms();
    BestKeys with_candidates(BestKeys best) const;

    Context &context_;
    Stream &stream_;
    int index_;
    Input &input_;
    PieceSpan span_;
    uint32_t first_place_;
    std::vector<Term> terms_;
    std::vector<std::shared_ptr<CountedEdits>> counted_;
    std::optional<Tiles> plain_tiles_; // if no column is measured
    Candidates candidates_{0};
};

} // namespace GPUEXT_DEVICE
