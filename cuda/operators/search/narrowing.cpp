// Decides which columns a search measures, and within what limits.
#include "operators/search/narrowing.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Slices start small, so that a threshold is soon known.
constexpr uint32_t kFirstSlice = kSliceRows / 64;
constexpr uint64_t kSliceGrowth = 8;

// Measuring a whole column beats evaluating more than this share of it row by row.
constexpr uint32_t kDenseShare = 16;

// Each takes a byte for every row.
constexpr size_t kMostCounts = 4;

// How much further to look when too few of the nearest rows passed the filters.
constexpr uint64_t kWidening = 32;

} // namespace

Narrowing::Narrowing(Context &context, int index, PieceSpan span, uint32_t first_place, BestKeys &best)
    : context_(context), stream_(context.stream), index_(index), input_(context.inputs[searched_input(context, index)]),
      span_(span), first_place_(first_place) {
    input_.edits.clear();
    const std::vector<Term> terms = Term::find_all(context.op(index), context.programs[index]);
    for (const Term &term : terms) {
        const Limits limits = limits_of(term, best);
        if (limits.narrows || term.orders_rows()) {
            narrow(terms, term, limits, best);
            return;
        }
    }
    count_other_terms(terms);
    if (counted_.empty())
        plain_tiles_.emplace(stream_, span, 0);
    candidates_ = Candidates(tiles().places);
    best = with_candidates(best);
}

Limits Narrowing::limits_of(const Term &term, const BestKeys &best) const {
    return term.limits(stream_, min<uint32_t>(input_.facts[term.column()].longest, ENGINE_MAX_CHARS), best.threshold());
}

bool Narrowing::needs_nulls(const Term &term, const Limits &limits) const {
    return limits.keeps_nulls && input_.facts[term.column()].has_nulls;
}

CountedEdits &Narrowing::begin_count(const Term &term) {
    counted_.push_back(std::make_shared<CountedEdits>(stream_, span_, term.column(), term.string()));
    if (term.exact())
        input_.edits.push_back(counted_.back());
    return *counted_.back();
}

// With a top this first bets that the answer is among the nearest rows.  The bet
// is won if the threshold that they give rules out every row that was cut.
void Narrowing::narrow(const std::vector<Term> &terms, const Term &term, Limits limits, BestKeys &best) {
    const EngineProgram &program = context_.op(index_).program;
    const Buffer<uint8_t> &codes = begin_count(term).codes;

    for (uint64_t want = term.orders_rows() ? uint64_t{2} * best.capacity() : 0;;) {
        limits.probe.want = want < tiles().places ? want : 0;
        const int cut = measure(stream_, tiles(), limits.probe, codes.data());
        const bool betting = cut < limits.widest;
        for (const int node : undecided_measured_columns(context_, index_))
            force_candidates(stream_, tiles(),
                             input_.measured_column(program.columns[program.nodes[node].args[0]].column),
                             ENGINE_UNDECIDED, codes.data());
        if (!betting && needs_nulls(term, limits))
            force_candidates(stream_, tiles(), input_.column(term.column()), ENGINE_NULL, codes.data());
        candidates_ = Candidates(stream_, codes, cut, first_place_);
        if (candidates_.count() >= tiles().places / kDenseShare)
            count_other_terms(terms);

        BestKeys trial = with_candidates(best);
        if (betting && !trial.threshold().decided) {
            want *= kWidening;
            continue;
        }
        if (betting)
            limits = limits_of(term, trial);
        if (!betting || (limits.widest <= cut && !needs_nulls(term, limits))) {
            best = std::move(trial);
            return;
        }
        want = 0;
    }
}

void Narrowing::count_other_terms(const std::vector<Term> &terms) {
    for (const Term &term : terms) {
        if (!term.exact() || counted_.size() == kMostCounts || input_.find_edits(term.column(), term.string()))
            continue;
        const CountedEdits &edits = begin_count(term);
        measure(stream_, edits.tiles.view(), term.unlimited(), edits.codes.data());
    }
}

BestKeys Narrowing::with_candidates(BestKeys best) const {
    const uint32_t most = min(kSliceRows, Scratch::rows_that_fit(4 * sizeof(SortKey)));
    for (uint32_t first = 0; best.capacity() > 0 && first < candidates_.count();) {
        const CandidateSlice next = slice(first, min<uint64_t>(max<uint64_t>(kFirstSlice, first * kSliceGrowth), most));
        check_interrupt(stream_);
        rank_candidates(context_, index_, next, best);
        first += next.count;
    }
    return best;
}

} // namespace GPUEXT_DEVICE
