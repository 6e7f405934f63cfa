// The pairs of a fuzzy join whose conditions limit some distances.
//
// The candidates are what its comparisons find, and all pairs of the rows that those cannot search by.
// A string that is too long for a device is one of these, so PostgreSQL gets to raise its error.
#include "operators/fuzzy_join/comparisons.hpp"
#include "operators/fuzzy_join/rounds.hpp"
#include "operators/fuzzy_join/searcher.hpp"

namespace GPUEXT_DEVICE {
namespace {

// The second round looks for so many times more pairs than the first.
constexpr uint32_t kWidening = 32;

// Evaluating more pairs takes longer than a search.
constexpr uint32_t kLongestPrefix = 32;

constexpr uint32_t kSpaceGrowth = 8;

ColumnSet measured_columns(const EngineProgram &program) {
    std::vector<int> measures;
    for (int i = 0; i < program.nnodes; ++i)
        if (engine_op_is(program.nodes[i].op, ENGINE_MEASURE))
            measures.push_back(i);
    const NodeSet nodes = nodes_under(program, measures);
    ColumnSet columns(program.ncolumns);
    for (int i = 0; i < program.nnodes; ++i)
        if (nodes[i] && program.nodes[i].op == ENGINE_OP_COLUMN)
            columns[program.nodes[i].args[0]] = true;
    return columns;
}

// The columns that are measured or searched, and may have a string that is too long.
struct UndecidedColumns {
    std::vector<EngineField> left;
    std::vector<EngineField> right;
};

UndecidedColumns find_undecided(const JoinTask &task, const std::vector<Comparison> &comparisons) {
    const EngineProgram &program = task.op().program;
    ColumnSet measured = measured_columns(program);
    for (const Comparison &comparison : comparisons)
        if (!comparison.by_hash)
            measured[comparison.left] = measured[comparison.right] = true;
    const ColumnSet is_left = left_columns_of(task.context.plan, task.index);
    UndecidedColumns undecided;
    for (int i = 0; i < program.ncolumns; ++i)
        if (measured[i] && task.context.may_be_unmeasured(program.columns[i]))
            (is_left[i] ? undecided.left : undecided.right).push_back(program.columns[i]);
    return undecided;
}

// Rows without a string are many, and all tie.  If the nearest are wanted, they wait until it is known that they count.
Buffer<int> first_cuts(Stream &stream, Buffer<Need> &needs, const double *thresholds, const Round &round, int cap) {
    Need *need = needs.data();
    return tabulate<int>(stream, needs.size(), 1, [=] GPUEXT_SHARED(uint32_t i) {
        need[i].nulls &= round.is_last || !thresholds || thresholds[i] < kEndless;
        return min<int>(need[i].limit, cap);
    });
}

// 1 for a probe that needs the rows without a string, and 2 for one that needs all.
Flags note_cuts(Stream &stream, Buffer<Need> &needs, const int *cuts) {
    Need *need = needs.data();
    return tabulate<uint8_t>(stream, needs.size(), 1, [=] GPUEXT_SHARED(uint32_t i) {
        need[i].limit = static_cast<int16_t>(cuts[i]);
        return need[i].everything ? 2 : need[i].nulls;
    });
}

Words within_cuts(Stream &stream, const Words &pairs, const int *cuts, int label_bits) {
    const uint64_t *pair = pairs.data();
    const Flags within = tabulate<uint8_t>(stream, pairs.size(), 2, [=] GPUEXT_SHARED(uint32_t i) {
        return static_cast<uint8_t>(pair[i]) <= cuts[pair[i] >> (kApartBits + label_bits)];
    });
    return gather(stream, pairs, select(stream, within, 1));
}

void settle_covered(Stream &stream, const Buffer<Need> &covers, const Buffer<Need> &needs, Flags &flags) {
    const Need *covered = covers.data();
    const Need *need = needs.data();
    uint8_t *settled = flags.data();
    for_each_index(stream, needs.size(), 1,
                   [=] GPUEXT_SHARED(uint32_t i) { settled[i] |= covered[i].covers(need[i]); });
}

class SimilarPairs final : public PairsInRounds {
  public:
    SimilarPairs(const JoinTask &task, const std::vector<Comparison> &comparisons, const UndecidedColumns &undecided)
        : PairsInRounds(task), undecided_left_(undecided.left) {
        for (const Comparison &comparison : comparisons) {
            const EngineField *columns = op_.program.columns;
            if (comparison.by_hash)
                equalities_.push_back(
                    {columns[comparison.left], task.right.hash_tables(columns + comparison.right, 1)});
            else
                searchers_.emplace_back(task_, comparison);
        }
        if (!undecided.right.empty())
            undecided_labels_ = labels_with_state(task, undecided.right, ENGINE_UNDECIDED);
        plan_rounds();

        // A self-join that orders its pairs does so by a unique column, and then no rows are alike.
        if (std::none_of(searchers_.begin(), searchers_.end(), std::mem_fn(&Searcher::has_order)))
            search_once_for_repeats();
    }

  private:
    // An operand of an OR.
    struct Equality {
        EngineField left;
        std::vector<const DeviceIndex *> tables;
    };

    // If a condition may raise an error, the early rounds must have the pairs that PostgreSQL would have tried first.
    void plan_rounds() {
        const bool has_one = searchers_.size() == 1 && equalities_.empty();
        const bool wants_match = !engine_join_gives_pairs(op_.join.kind);
        uint64_t want = 0;
        if (wants_match && has_one && undecided_labels_.size() == 0 && !op_.join.fuzzy.may_raise) {
            want = kWantedForMatch;
        } else if (wants_match) {
            add_prefix_rounds(kLongestPrefix);
        } else if (has_one && searchers_.front().orders_pairs()) {
            const MeasureIndex &index = searchers_.front().index();
            const bool all_count = !has_conditions(op_) && task_.right.has_only_live_rows() && index.counts_exactly();
            want = min<uint64_t>(op_.join.fuzzy.nearest, ENGINE_MAX_TOP);
            want = all_count ? want : 2 * want + 1;
            if (index.cap() < kMostDistance)
                add_round({static_cast<uint32_t>(want), true, false});
        }
        for (const uint64_t widened : {want, want * kWidening})
            if (widened > 0 && widened < task_.right.whole().end)
                add_round({static_cast<uint32_t>(widened), false, false});
        add_round(kLastRound);
    }

    Flags find_undecided_probes(const Rows &probes) const {
        return undecided_left_.empty() ? Flags() : find_state(task_.context, probes, undecided_left_, ENGINE_UNDECIDED);
    }

    bool find(CandidateSet &set, const double *thresholds, const Round &round) override {
        covered_ = {};
        const Numbers all = sequence(stream_, set.probes().count);
        if (round.prefix)
            return set.add_every_pair(all);
        bool fits = set.add_product(all, undecided_labels_);
        if (!undecided_left_.empty() && searchers_.empty())
            fits = fits && set.add_every_pair(select(stream_, find_undecided_probes(set.probes()), 1));
        for (const Equality &equality : equalities_)
            fits = fits && set.add_equal(all, &equality.left, 1, equality.tables);
        for (Searcher &searcher : searchers_)
            fits = fits && search(set, searcher, thresholds, round) && add_unsearched(set, searcher);
        return fits;
    }

    // Leaves in covered_ what each probe has been given.
    bool search(CandidateSet &set, Searcher &searcher, const double *thresholds, const Round &round) {
        const Rows &probes = set.probes();
        MeasureIndex &index = searcher.index();
        covered_ = searcher.needs(probes, thresholds, find_undecided_probes(probes).data());
        PairSpace space;
        capacity_ = std::clamp<uint64_t>(max(capacity_, uint64_t{probes.count} * task_.right.whole().end), kFewestPairs,
                                         most_pairs());
        for (;; capacity_ *= kSpaceGrowth) {
            cuts_ = first_cuts(stream_, covered_, thresholds, round, round.is_capped ? index.cap() : kMostDistance);
            space = {{stream_, capacity_}};
            const double done = index.search({probes, cuts_.data(), round.want, round.is_capped}, space);
            if (done >= 1)
                break;
            if (capacity_ >= most_pairs() &&
                !set.count(probes.count > 1 ? static_cast<uint64_t>(static_cast<double>(space.used) / done) : 0))
                return false;
        }
        space.pairs.shorten(space.used);
        set.add(round.want && engine_join_gives_pairs(op_.join.kind)
                    ? within_cuts(stream_, space.pairs, cuts_.data(), task_.right.label_bits())
                    : std::move(space.pairs));
        return set.count(space.used);
    }

    // Adds the pairs that the last search needed, and in which a string is null or too long.
    bool add_unsearched(CandidateSet &set, const Searcher &searcher) {
        const Flags special = note_cuts(stream_, covered_, cuts_.data());
        if (searcher.null_labels().size() > 0 && !set.add_product(select(stream_, special, 1), searcher.null_labels()))
            return false;
        const bool all_have_strings = undecided_left_.empty() && !task_.context.may_be_null(searcher.left_text());
        return all_have_strings || set.add_every_pair(select(stream_, special, 2));
    }

    // Only a join with one searcher searches before its last round.
    void settle(const Rows &probes, const double *thresholds, Flags &settled) override {
        if (covered_.size() > 0)
            settle_covered(stream_, covered_,
                           searchers_.front().needs(probes, thresholds, find_undecided_probes(probes).data()), settled);
    }

    std::list<Searcher> searchers_;
    std::vector<Equality> equalities_;
    const std::vector<EngineField> undecided_left_;
    Numbers undecided_labels_;

    // These describe the last search.
    uint64_t capacity_ = 0;
    Buffer<int> cuts_;
    Buffer<Need> covered_;
};

std::unique_ptr<PairSource> make_fuzzy_pairs(const JoinTask &task) {
    const std::vector<Comparison> comparisons = choose_comparisons(task);
    const UndecidedColumns undecided = find_undecided(task, comparisons);
    if (task.op().join.fuzzy.cautious && undecided.left.size() + undecided.right.size() > 0)
        throw Failure(ENGINE_DECLINED, "a string is too long for a device, and only some rows may be read");

    // EXPLAIN names the methods of the last source.
    task.context.counters[task.index].methods = 0;
    if (comparisons.empty() ? task.op().join.nranges > 0 : ranges_beat_search(task))
        return make_pairs_in_range(task);
    return comparisons.empty() ? make_all_pairs(task) : std::make_unique<SimilarPairs>(task, comparisons, undecided);
}

bool is_fuzzy(Stream & /* stream */, const EngineOperator &op) { return engine_is_fuzzy_join(&op); }

} // namespace

PairMethod fuzzy_method() { return {is_fuzzy, make_fuzzy_pairs, true, true}; }

} // namespace GPUEXT_DEVICE
