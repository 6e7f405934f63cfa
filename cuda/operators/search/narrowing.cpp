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
      span_(span), first_place_(first_place),
      terms_(Term::find_all(context.op(index), context.programs[index], input_)) {
    input_.edits.clear();
    if (narrow_by_any(terms_, best) ||
        narrow_by_any(TrigramTerm::find_all(context.op(index), context.programs[index], input_), best))
        return;
    count_other_terms();
    if (counted_.empty())
        plain_tiles_.emplace(stream_, span, 0);
    candidates_ = Candidates(tiles().places);
    best = with_candidates(best);
}

template <typename Measured> bool Narrowing::narrow_by_any(const std::vector<Measured> &terms, BestKeys &best) {
    for (const Measured &term : terms) {
        const typename Measured::Limits limits = term.limits(stream_, best.threshold());
        if (limits.narrows || term.orders_rows()) {
            narrow(term, limits, best);
            return true;
        }
    }
    return false;
}

template <typename Measured>
bool Narrowing::needs_nulls(const Measured &term, const typename Measured::Limits &limits) const {
    const std::vector<uint32_t> columns = term.columns();
    return limits.keeps_nulls &&
           std::any_of(columns.begin(), columns.end(), [&](uint32_t column) { return input_.facts[column].has_nulls; });
}

CountedEdits &Narrowing::begin_count(const TrigramTerm &term) {
    return *counted_.emplace_back(
        std::make_shared<CountedEdits>(stream_, span_, term.columns().front(), Value::of_text(nullptr, 0)));
}

CountedEdits &Narrowing::begin_count(const Term &term) {
    counted_.push_back(std::make_shared<CountedEdits>(stream_, span_, term.column(), term.string()));
    if (term.exact())
        input_.edits.push_back(counted_.back());
    return *counted_.back();
}

// With a top this first bets that the answer is among the nearest rows.  The bet
// is won if the threshold that they give rules out every row that was cut.
template <typename Measured>
void Narrowing::narrow(const Measured &term, typename Measured::Limits limits, BestKeys &best) {
    const EngineProgram &program = context_.op(index_).program;
    const Buffer<uint8_t> &codes = begin_count(term).codes;

    for (uint64_t want = term.orders_rows() ? uint64_t{2} * best.capacity() : 0;;) {
        const int cut = term.measure(stream_, tiles(), limits, want < tiles().places ? want : 0, codes.data());
        const bool betting = cut < limits.widest;
        for (const int node : undecided_measured_columns(context_, index_))
            force_candidates(stream_, tiles(),
                             context_.measured_view({}, program.columns[program.nodes[node].args[0]]).pieces,
                             ENGINE_UNDECIDED, codes.data());
        if (!betting && needs_nulls(term, limits))
            for (const uint32_t column : term.columns())
                force_candidates(stream_, tiles(), input_.column(column), ENGINE_NULL, codes.data());
        candidates_ = Candidates(stream_, codes, cut, first_place_);
        if (candidates_.count() >= tiles().places / kDenseShare)
            count_other_terms();

        BestKeys trial = with_candidates(best);
        if (betting && !trial.threshold().decided) {
            want *= kWidening;
            continue;
        }
        if (betting)
            limits = term.limits(stream_, trial.threshold());
        if (!betting || (limits.widest <= cut && !needs_nulls(term, limits))) {
            best = std::move(trial);
            return;
        }
        want = 0;
    }
}

void Narrowing::count_other_terms() {
    for (const Term &term : terms_) {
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
