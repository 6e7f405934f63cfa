// The search: a filter on a scan, which measures whole columns to find the rows worth evaluating.
//
// It takes its input's pieces a span at a time, narrows each span to candidates, and then evaluates
// those a chunk at a time.  The scan that is its source is never run.
#include "operators/search/narrowing.hpp"
#include "plan/evaluate.hpp"
#include "plan/operators.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

// These bound the working memory of a span.
constexpr uint32_t kSpanPlaces = 1U << 26;
constexpr uint64_t kPlaceBytes = 2;

// While a scalar is pending a chunk is short, since the host's answer may let the search narrow the rest.
constexpr uint32_t kPendingChunk = 2 * kTileRows;

// A narrowing has a trial copy of the best keys, which is twice their size while more are merged into it.
constexpr size_t kBestCopies = 5;

Words load_row_ids(Stream &stream, const FieldView &ids, uint32_t count) {
    return tabulate<uint64_t>(stream, count, 8, [=] GPUEXT_SHARED(uint32_t i) { return ids.load(i).integer; });
}

class Search final : public Operator {
  public:
    Search(Context &context, int index, bool whole)
        : Operator(context, index, whole), whole_(whole), number_(searched_input(context, index)),
          input_(context.inputs[number_]), best_(TopKeys(op_).count > 0 ? op_.search.top : 0),
          best_copies_(kBestCopies * best_.capacity() * sizeof(SortKey)) {}

    std::optional<Rows> produce() override {
        while (!has_candidates())
            if (!start_span())
                return std::nullopt;
        const int pending = context_.programs[index_].undecided_scalars();
        const CandidateSlice slice = narrowing_->slice(next_, next_slice_size(pending > 0));
        Screened screened = screen_candidates(context_, index_, slice, best_.threshold());
        next_ += slice.count;
        if (is_ordered())
            return in_row_id_order(mark_open_rows(stream_, screened, number_));

        apply_conditions(context_, index_, screened.rows, screened.outcomes);
        screened.rows.keep(stream_, screened.outcomes, kPassed);
        if (context_.programs[index_].undecided_scalars() < pending)
            narrow_again();
        return std::move(screened.rows);
    }

    bool is_drained() const override { return !has_candidates() && end_piece_ == input_.pieces() && input_.ended; }

  private:
    bool is_ordered() const { return op_.search.is_ordered; }
    bool has_candidates() const { return narrowing_ && next_ < narrowing_->candidates().count(); }
    PieceSpan span() const { return {input_.sources.data(), first_piece_, end_piece_}; }

    // False once the input has ended.
    bool start_span() {
        narrowing_.reset();
        while (end_piece_ == input_.pieces()) {
            if (input_.ended)
                return false;
            input_.edits.clear();
            context_.supply(number_, whole_);
            end_piece_ = 0;
        }
        const uint32_t most = min(kSpanPlaces, Scratch::rows_that_fit(kPlaceBytes));
        first_piece_ = end_piece_;
        interleaves_ = false;
        for (uint32_t places = 0; end_piece_ < input_.pieces(); ++end_piece_) {
            const EnginePiece &piece = input_.sources[end_piece_];
            if (places >= most && !piece.interleaves)
                break;
            places += places_in(piece);
            interleaves_ |= piece.interleaves;
            context_.counters[op_.source].rows += piece.end_row - piece.first_row - piece.dead_rows;
        }
        narrowing_.emplace(context_, index_, span(), 0, best_);
        next_ = 0;
        breaks_.clear();
        return true;
    }

    // The host has computed a scalar.  So far every place was a candidate, and the span's keys have been counted.
    void narrow_again() {
        if (!has_candidates() || narrowing_->candidates().are_narrowed())
            return;
        best_ = BestKeys(best_.capacity());
        narrowing_.emplace(context_, index_, span(), next_, best_);
        next_ = narrowing_->candidates().are_narrowed() ? 0 : next_;
    }

    uint32_t next_slice_size(bool has_pending) {
        const Candidates &candidates = narrowing_->candidates();
        const bool awaits_host = has_pending && next_ == 0 && !is_ordered() && !candidates.are_narrowed();
        const uint32_t size = awaits_host ? min(kPendingChunk, chunk_rows()) : next_chunk_rows();
        if (!interleaves_ || size >= candidates.count() - next_)
            return size;
        if (breaks_.empty())
            breaks_ = candidates.count_before(stream_, places_between_runs());
        return *std::lower_bound(breaks_.begin(), breaks_.end(), next_ + size) - next_;
    }

    // Every row before such a place has a lower id than all after it.  The last is the span's end.
    std::vector<uint32_t> places_between_runs() const {
        std::vector<uint32_t> places;
        uint32_t end = 0;
        for (uint32_t piece = first_piece_; piece < end_piece_; ++piece) {
            end += places_in(input_.sources[piece]);
            if (piece + 1 == end_piece_ || !input_.sources[piece + 1].interleaves)
                places.push_back(end);
        }
        return places;
    }

    Rows in_row_id_order(Rows rows) const {
        if (!interleaves_ || rows.count < 2)
            return rows;
        const FieldView ids = context_.view(rows, {static_cast<uint16_t>(number_), ENGINE_ROW_ID});
        Words keys = load_row_ids(stream_, ids, rows.count);
        Numbers order = sequence(stream_, rows.count);
        radix_sort(stream_, keys, &order, 0, ENGINE_TABLE_SHIFT);
        return rows.take(stream_, order);
    }

    bool whole_;
    uint16_t number_; // of the input
    Input &input_;
    BestKeys best_;
    Reservation best_copies_;

    // The span, and the next of its candidates.
    uint32_t first_piece_ = 0;
    uint32_t end_piece_ = 0;
    bool interleaves_ = false;
    std::optional<Narrowing> narrowing_;
    uint32_t next_ = 0;
    std::vector<uint32_t> breaks_; // the candidates at which a chunk may end, if pieces interleave
};

} // namespace

std::unique_ptr<Operator> make_search(Context &context, int index, bool whole) {
    // The rows that a fused kernel has deferred are few and scattered.
    if (context.deferred)
        return make_filter(context, index, whole);
    return std::make_unique<Search>(context, index, whole);
}

} // namespace GPUEXT_DEVICE
