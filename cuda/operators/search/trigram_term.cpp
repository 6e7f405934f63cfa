// Most rows are ruled out by their signatures.  The others have their common trigrams counted.
#include "operators/search/trigram_term.hpp"

#include "operators/search/measure.hpp"
#include "plan/interval.hpp"
#include "plan/routine.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr size_t kMostScores = 8;
constexpr size_t kRowWeight = 32;

// A sample has one place in so many, within these bounds.
constexpr uint32_t kSampleStep = 128;
constexpr uint32_t kFewestSamples = 256;
constexpr uint32_t kMostSamples = 1U << 13;

// So that the bet is seldom lost by chance.
constexpr uint32_t kSpareSamples = 2;

// Consecutive places, which are in one tile.
constexpr uint32_t kPlacesPerThread = kSharesHostMemory ? 256 : 1;

struct Scores {
    TilesView tiles;
    TrigramTerm::Score scores[kMostScores];
    uint32_t count;
    int limit;

    GPUEXT_INLINE uint8_t code_at(const TiledPiece &piece, uint32_t row) const {
        int least = limit + 1;
        for (uint32_t i = 0; i < count && row >= piece.first_row && row < piece.end_row; ++i) {
            const TrigramTerm::Score &score = scores[i];
            const Value value = score.column[tiles.number_of(piece)].load(row, ENGINE_BYTES);
            if (!value.present())
                continue;
            const Trigrams own(value);
            const int most = most_common(score.signature, score.size, own.signature(), own.size());
            if (TrigramLimit(score.kind, score.size, limit).admits(own.size(), most))
                least = min(least, trigram_distance(score.kind, score.size, own.size(),
                                                    count_common(Trigrams(score.scalar), own)));
        }
        return least <= limit ? code_of(least) : kCodeDropped;
    }
};

GPUEXT_WIDEST GPUEXT_SHARED void measure_places(const Scores &scores, uint32_t first, uint8_t *codes) {
    const TiledPiece &piece = scores.tiles.piece_at(first);
    const ValuesView &column = scores.scores[0].column[scores.tiles.number_of(piece)];
    for (uint32_t place = first; place < first + kPlacesPerThread; ++place) {
        const uint32_t row = piece.row_at(place);
        if (kSharesHostMemory && row + kPrefetchAhead < piece.end_row) {
            const uint8_t *header = column.stored(row + kPrefetchAhead, ENGINE_BYTES).bytes;
            prefetch(header);
            prefetch(header + sizeof(TrigramSignature));
        }
        codes[place] = scores.code_at(piece, row);
    }
}

GPUEXT_WIDEST GPUEXT_SHARED uint8_t measure_place(const Scores &scores, uint32_t place) {
    const TiledPiece &piece = scores.tiles.piece_at(place);
    return scores.code_at(piece, piece.row_at(place));
}

void measure_all(Stream &stream, const Scores &scores, size_t weight, uint8_t *codes) {
    for_each_sliced(stream, scores.tiles.places / kPlacesPerThread, weight * kPlacesPerThread,
                    [=] GPUEXT_SHARED(uint32_t i) { measure_places(scores, i * kPlacesPerThread, codes); });
}

// The distance within which so many rows are likely to be.
int sample_cut(Stream &stream, const Scores &scores, size_t weight, uint32_t want) {
    const uint32_t samples = std::clamp(scores.tiles.places / kSampleStep, kFewestSamples, kMostSamples);
    const Flags codes = tabulate<uint8_t>(stream, samples, weight, [=] GPUEXT_SHARED(uint32_t i) {
        return measure_place(scores, static_cast<uint32_t>(uint64_t{i} * scores.tiles.places / samples));
    });
    std::vector<uint8_t> sampled(samples);
    stream.to_host(sampled.data(), codes.data(), samples);
    uint32_t histogram[kCodeDropped] = {};
    for (const uint8_t code : sampled)
        ++histogram[code - code_of(0)];
    return cut_for(histogram, divide_up<uint64_t>(uint64_t{want} * samples, scores.tiles.places) + kSpareSamples);
}

} // namespace

TrigramTerm::TrigramTerm(const EngineOperator &op, const Bound &scalars, std::vector<Found> found)
    : program_(&op.program), scalars_(&scalars), top_(op), found_(std::move(found)) {
    std::vector<int> roots = filters_of(op.program);
    if (top_.count > 0 && !nodes_under(op.program, roots)[top_.keys[0].node])
        roots.push_back(top_.keys[0].node);
    statements_ = schedule(op.program, roots);
}

std::vector<TrigramTerm> TrigramTerm::find_all(const EngineOperator &op, const Bound &scalars, const Input &input) {
    const EngineNode *nodes = op.program.nodes;
    std::vector<Found> all;
    for (uint16_t i = 0; i < op.program.nnodes && all.size() < kMostScores; ++i) {
        if (!engine_op_is(nodes[i].op, ENGINE_BY_TRIGRAMS))
            continue;
        const bool is_reversed = nodes[nodes[i].args[0]].op == ENGINE_OP_COLUMN;
        const EngineNode &scalar = nodes[nodes[i].args[is_reversed]];
        const EngineNode &column = nodes[nodes[i].args[!is_reversed]];
        if (scalar.op != ENGINE_OP_SCALAR || column.op != ENGINE_OP_COLUMN || !scalars.scalar(scalar).present())
            continue;
        const Trigrams known(scalars.scalar_on_host(scalar));
        const DistanceKind kind = traits_of_measure(nodes[i].op).distance;
        const uint32_t number = op.program.columns[column.args[0]].column;
        all.push_back({i,
                       number,
                       {input.column(number), scalars.scalar(scalar), known.signature(), known.size(),
                        is_reversed ? reversed(kind) : kind}});
    }
    std::vector<TrigramTerm> terms;
    terms.reserve(all.size() + 1);
    for (const Found &found : all)
        terms.push_back({op, scalars, {found}});
    if (all.size() > 1)
        terms.push_back({op, scalars, all});
    return terms;
}

std::vector<uint32_t> TrigramTerm::columns() const {
    std::vector<uint32_t> columns(found_.size());
    std::transform(found_.begin(), found_.end(), columns.begin(), [](const Found &found) { return found.column; });
    return columns;
}

// The least badness of the first key, if all of these scores are so far apart.  NaN if no such row passes.
double TrigramTerm::prospect(int distance, bool with_nulls) const {
    Interval known[kRegisters];
    double best = -kEndless;
    for (const Scheduled &next : statements_) {
        const EngineNode &node = program_->nodes[next.node];
        const bool is_ours =
            std::any_of(found_.begin(), found_.end(), [&](const Found &found) { return found.node == next.node; });
        Interval value = Interval::any();
        if (node.op == ENGINE_OP_SCALAR && !scalars_->is_wide(node)) {
            value = Interval::of(scalars_->scalar_on_host(node), node.type);
        } else if (node.op == ENGINE_OP_FILTER) {
            if (!known[next.operation.args[0]].may_hold())
                return std::nan("");
        } else if (engine_op_is(node.op, ENGINE_BY_TRIGRAMS)) {
            const ResultRange range = bound_measure(next.operation, known, {is_ours ? distance : 0, -1, -1, 0});
            value = Interval::of(range.lowest, range.highest, node.type, false)
                        .only_if(!is_ours || distance <= kTrigramSteps)
                        .with_null(!is_ours || with_nulls);
        } else if (!engine_op_is(node.op, ENGINE_LEAF) && !engine_op_is(node.op, ENGINE_MEASURE)) {
            value = apply(next.operation, known);
        }
        known[next.target] = value;
        if (top_.count > 0 && next.node == top_.keys[0].node)
            best = badness(value, top_.keys[0]).lowest;
    }
    return best;
}

double TrigramTerm::badness_of(const SortKey &threshold) const {
    if (!threshold.decided || is_string(top_.types[0]))
        return kEndless;
    const EngineKey &key = top_.keys[0];
    const Value value = threshold.bands[0] != 1
                            ? Value::null()
                            : from_sortable(threshold.values[0] ^ (key.descending ? ~uint64_t{0} : 0), top_.types[0]);
    return badness(Interval::of(value, top_.types[0]), key).highest;
}

bool TrigramTerm::orders_rows() const {
    return top_.count > 0 && prospect(0, false) < prospect(max(widest_for(kEndless), 0), false);
}

int TrigramTerm::widest_for(double badness) const {
    int widest = -1;
    for (int step = 1 << bit_width(kTrigramSteps); step > 0; step /= 2)
        if (widest + step <= kTrigramSteps && prospect(widest + step, false) <= badness)
            widest += step;
    return widest;
}

TrigramTerm::Limits TrigramTerm::limits(const Stream & /* stream */, const SortKey &threshold) const {
    const double badness = badness_of(threshold);
    const int widest = widest_for(badness);
    return {widest, widest < kTrigramSteps, prospect(widest + 1, true) <= badness};
}

int TrigramTerm::measure(Stream &stream, const TilesView &tiles, const Limits &limits, uint32_t want,
                         uint8_t *codes) const {
    Scores scores{tiles, {}, 0, limits.widest};
    size_t weight = 0;
    for (const Found &found : found_) {
        scores.scores[scores.count++] = found.score;
        weight += kRowWeight + found.score.size;
    }
    const int cut = want > 0 ? sample_cut(stream, scores, weight, want) : kUnlimited;
    scores.limit = min(scores.limit, cut);
    measure_all(stream, scores, weight, codes);
    return cut;
}

} // namespace GPUEXT_DEVICE
