// Gathers the pairs of all comparisons, and sorts them to drop those that were found twice.
#include "operators/fuzzy_join/pair_source.hpp"

#include "plan/evaluate.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A pair takes about so much working memory until it leaves the join.
constexpr uint64_t kPairBytes = 256;
constexpr uint64_t kLeastCapacity = 1U << 12;
constexpr uint32_t kMostProbes = kSharesHostMemory ? 1U << 13 : 1U << 18;
constexpr uint32_t kGrowth = 8;

// The pairs that the first round looks for to find a match, and how many times more the second.
constexpr uint32_t kWantedForMatch = 4;
constexpr uint32_t kWidening = 32;

// Evaluating more pairs takes longer than a search.
constexpr uint32_t kLongestPrefix = 32;

uint64_t most_pairs() {
    return std::clamp<uint64_t>(Scratch::room() / kPairBytes, kLeastCapacity,
                                uint64_t{kChunkRows} * (kSharesHostMemory ? 4 : 2));
}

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

// Rows without a string are many, and all tie.  If the nearest are wanted, they wait until it is known that they count.
Buffer<int> first_cuts(Stream &stream, Buffer<Need> &needs, const double *thresholds, const Round &round) {
    Need *need = needs.data();
    return tabulate<int>(stream, needs.size(), 1, [=] GPUEXT_SHARED(uint32_t i) {
        need[i].nulls &= round.is_last || !thresholds || thresholds[i] < kEndless;
        return round.is_capped ? min<int>(need[i].limit, Finder::kFirstCap) : need[i].limit;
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

Words product(Stream &stream, const Numbers &probes, const Numbers &labels, int label_bits) {
    const uint32_t *probe = probes.data();
    const uint32_t *label = labels.data();
    const uint32_t width = labels.size();
    return tabulate<uint64_t>(stream, probes.size() * width, 2, [=] GPUEXT_SHARED(uint32_t i) {
        return pair_word(probe[i / width], label_bits, label[i % width], 0);
    });
}

Words as_words(Stream &stream, const Rows &pairs, const Numbers &probes, int label_bits) {
    const uint32_t *probe = probes.data();
    const uint32_t *left = pairs.slots[Rows::kLeft].data();
    const uint32_t *right = pairs.slots[Rows::kRight].data();
    return tabulate<uint64_t>(stream, pairs.count, 2, [=] GPUEXT_SHARED(uint32_t i) {
        return pair_word(probe[left[i]], label_bits, right[i], 0);
    });
}

// NOLINTBEGIN(clang-analyzer-core.NullDereference): only an empty buffer has no address
Rows as_rows(Stream &stream, const Words &words, int label_bits) {
    const uint64_t *word = words.data();
    Rows pairs;
    pairs.count = words.size();
    uint32_t *right = (pairs.slots[Rows::kRight] = {stream, pairs.count}).data();
    pairs.slots[Rows::kLeft] = tabulate<uint32_t>(stream, pairs.count, 2, [=] GPUEXT_SHARED(uint32_t i) {
        right[i] = word[i] >> kApartBits & ((uint64_t{1} << label_bits) - 1);
        return static_cast<uint32_t>(word[i] >> (kApartBits + label_bits));
    });
    return pairs;
}
// NOLINTEND(clang-analyzer-core.NullDereference)

Words joined(Stream &stream, std::vector<Words> parts) {
    if (parts.size() == 1)
        return std::move(parts.front());
    size_t total = 0;
    for (const Words &part : parts)
        total += part.size();
    Words all(stream, total);
    uint64_t *next = all.data();
    for (const Words &part : parts) {
        stream.copy(next, part.data(), part.bytes());
        next += part.size();
    }
    return all;
}

} // namespace

struct PairSource::Attempt {
    const Rows &probes;
    const double *thresholds;
    const Round &round;

    std::vector<Words> parts{};
    Buffer<Need> covered{};
    uint64_t pairs = 0; // also those that were dropped, or that there was no room for

    // False if they are too many.
    bool count(uint64_t more) {
        pairs += more;
        if (pairs > INT32_MAX && probes.count == 1)
            throw Failure(ENGINE_DECLINED, "a row has more than 2^31 pairs");
        return pairs <= most_pairs() || probes.count == 1;
    }

    void add(Words words) {
        if (words.size() > 0)
            parts.push_back(std::move(words));
    }
};

PairSource::PairSource(Context &context, int index, JoinSide &right, const Rows &left)
    : context_(context), stream_(context.stream), index_(index), op_(context.op(index)), right_(right) {
    ColumnSet measured = measured_columns(op_.program);
    for (const Comparison &comparison : choose_comparisons(context, index)) {
        if (comparison.by_hash) {
            const EngineField key = op_.program.columns[comparison.right];
            equalities_.push_back({op_.program.columns[comparison.left], right.hash_tables(&key, 1)});
            continue;
        }
        finders_.emplace_back(context, index, right, left, comparison);
        measured[comparison.left] = measured[comparison.right] = true;
    }
    if (takes_every_pair())
        context.counters[index].methods |= 1U << ENGINE_METHOD_EVERY_PAIR;

    const ColumnSet is_left = left_columns_of(context.plan, index);
    std::vector<EngineField> undecided_right;
    for (int i = 0; i < op_.program.ncolumns; ++i)
        if (measured[i] && context.may_be_undecided(op_.program.columns[i]))
            (is_left[i] ? undecided_left_ : undecided_right).push_back(op_.program.columns[i]);
    if (undecided_left_.size() + undecided_right.size() > 0 && op_.join.fuzzy.cautious)
        throw Failure(ENGINE_DECLINED, "a string is too long for a device, and only some rows may be read");
    if (!undecided_right.empty() && !takes_every_pair()) {
        const Rows all = right.rows_of(right.whole());
        undecided_labels_ = gather(stream_, all.slots[Rows::kRight],
                                   select(stream_, find_state(context, all, undecided_right, ENGINE_UNDECIDED), 1));
    }
    plan_rounds();
}

// Where a row needs only one match, or its first pairs, the early rounds bet that a few pairs will do.
// If a condition may raise an error, they must be those that core would have tried first.
void PairSource::plan_rounds() {
    const bool has_one = finders_.size() == 1 && equalities_.empty();
    const bool wants_match = !engine_join_gives_pairs(op_.join.kind);
    uint64_t want = 0;
    if (wants_match && has_one && undecided_labels_.size() == 0 && !op_.join.fuzzy.may_raise) {
        want = kWantedForMatch;
    } else if (wants_match) {
        const uint64_t rows = op_.join.nkeys > 0 ? op_.join.fuzzy.fanout : right_.whole().end;
        for (uint64_t prefix = kWantedForMatch;
             prefix <= rows / kGrowth && (takes_every_pair() || prefix <= kLongestPrefix); prefix *= kGrowth)
            rounds_.push_back({0, false, false, static_cast<uint32_t>(prefix)});
    } else if (has_one && finders_.front().bounder().orders_pairs()) {
        const bool all_count = !has_conditions(op_) && right_.has_only_live_rows() &&
                               finders_.front().bounder().comparison().distance_kind == DistanceKind::Edits;
        want = min<uint64_t>(op_.join.fuzzy.nearest, ENGINE_MAX_TOP);
        want = all_count ? want : 2 * want + 1;
        if (finders_.front().has_capped_index())
            rounds_.push_back({static_cast<uint32_t>(want), true, false});
    }
    for (const uint64_t widened : {want, want * kWidening})
        if (widened > 0 && widened < right_.whole().end)
            rounds_.push_back({static_cast<uint32_t>(widened), false, false});
    rounds_.push_back({0, false, true});
}

Buffer<Need> PairSource::needs(Finder &finder, const Rows &probes, const double *thresholds) {
    const Flags undecided =
        !undecided_left_.empty() ? find_state(context_, probes, undecided_left_, ENGINE_UNDECIDED) : Flags();
    return finder.needs(probes, thresholds, undecided.data());
}

bool PairSource::add_product(Attempt &attempt, const Numbers &probes, const Numbers &labels) {
    if (!attempt.count(probes.size() * labels.size()))
        return false;
    attempt.add(product(stream_, probes, labels, right_.label_bits()));
    return true;
}

// Adds every pair of the probes that has equal keys.
bool PairSource::add_every_pair(Attempt &attempt, const Numbers &probes) {
    if (probes.size() == 0)
        return true;
    if (op_.join.nkeys > 0)
        return add_equal(attempt, probes, op_.join.left_keys, op_.join.nkeys, right_.parts());
    if (const uint32_t prefix = attempt.round.prefix)
        return add_product(attempt, probes, right_.rows_of({0, prefix, false}).slots[Rows::kRight]);
    if (!all_labels_)
        all_labels_ = std::move(right_.rows_of(right_.whole()).slots[Rows::kRight]);
    return add_product(attempt, probes, *all_labels_);
}

bool PairSource::add_equal(Attempt &attempt, const Numbers &probes, const EngineField *keys, uint32_t nkeys,
                           const std::vector<const Derived *> &tables) {
    const Rows rows = attempt.probes.take(stream_, probes);
    Probe probe(stream_, {context_, rows, keys, nkeys}, rows.count, Probe::Order::AsGiven, tables);
    if (attempt.round.prefix)
        probe.limit_runs(attempt.round.prefix);
    while (const std::optional<Rows> pairs = probe.next(chunk_rows(), nullptr)) {
        if (!attempt.count(pairs->count))
            return false;
        attempt.add(as_words(stream_, *pairs, probes, right_.label_bits()));
    }
    return true;
}

bool PairSource::search(Attempt &attempt, Finder &finder) {
    const Rows &probes = attempt.probes;
    Buffer<Need> &needs = attempt.covered = this->needs(finder, probes, attempt.thresholds);
    Buffer<int> cuts;
    PairSpace space;
    capacity_ =
        std::clamp<uint64_t>(max(capacity_, uint64_t{probes.count} * right_.whole().end), kLeastCapacity, most_pairs());
    for (;; capacity_ *= kGrowth) {
        cuts = first_cuts(stream_, needs, attempt.thresholds, attempt.round);
        space = {{stream_, capacity_}};
        const double done = finder.search(probes, cuts.data(), attempt.round.want, attempt.round.is_capped, space);
        if (done >= 1)
            break;
        if (capacity_ >= most_pairs() &&
            !attempt.count(probes.count > 1 ? static_cast<uint64_t>(static_cast<double>(space.used) / done) : 0))
            return false;
    }
    space.pairs.shorten(space.used);
    attempt.add(attempt.round.want && engine_join_gives_pairs(op_.join.kind)
                    ? within_cuts(stream_, space.pairs, cuts.data(), right_.label_bits())
                    : std::move(space.pairs));
    if (!attempt.count(space.used))
        return false;

    const Flags special = note_cuts(stream_, needs, cuts.data());
    if (finder.null_labels().size() > 0 && !add_product(attempt, select(stream_, special, 1), finder.null_labels()))
        return false;
    const EngineField text = op_.program.columns[finder.bounder().comparison().left];
    return (undecided_left_.empty() && !context_.may_be_null(text)) ||
           add_every_pair(attempt, select(stream_, special, 2));
}

bool PairSource::add_found(Attempt &attempt, const Numbers &probes) {
    bool fits = add_product(attempt, probes, undecided_labels_);
    if (!undecided_left_.empty() && finders_.empty())
        fits = fits && add_every_pair(
                           attempt,
                           select(stream_, find_state(context_, attempt.probes, undecided_left_, ENGINE_UNDECIDED), 1));
    for (const Equality &equality : equalities_)
        fits = fits && add_equal(attempt, probes, &equality.left, 1, equality.tables);
    for (Finder &finder : finders_)
        fits = fits && search(attempt, finder);
    return fits;
}

std::optional<CandidatePairs> PairSource::find(const Rows &probes, const double *thresholds, const Round &round,
                                               uint32_t &fitting) {
    Attempt attempt{probes, thresholds, round};
    const Numbers all = sequence(stream_, probes.count);
    const bool fits = takes_every_pair() || round.prefix ? add_every_pair(attempt, all) : add_found(attempt, all);
    fitting = std::clamp<uint64_t>(probes.count * (most_pairs() / 2) / (attempt.pairs + 1), 1,
                                   min(kGrowth * probes.count, kMostProbes));
    if (!fits)
        return std::nullopt;

    Words words = joined(stream_, std::move(attempt.parts));
    if (!takes_every_pair() || op_.join.nkeys > 0) {
        radix_sort(stream_, words, nullptr, kApartBits, kApartBits + right_.label_bits() + bit_width(probes.count - 1));
        words = without_repeats(stream_, words, kApartBits);
    }
    context_.counters[index_].candidates += words.size();
    return CandidatePairs{as_rows(stream_, words, right_.label_bits()), std::move(attempt.covered)};
}

} // namespace GPUEXT_DEVICE
