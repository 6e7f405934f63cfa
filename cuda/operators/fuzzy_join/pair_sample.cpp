// Draws the pairs, and counts them by their strings' lengths and distance.
#include "operators/fuzzy_join/pair_sample.hpp"

#include "operators/fuzzy_join/measure_index.hpp"
#include "operators/fuzzy_join/signature.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint64_t kFewestSampled = 1 << 9;
constexpr uint64_t kMostSampled = 1 << 14;

// A pair counts less by this factor for each step that it is beyond its limit, up to so many.
constexpr double kNearMiss = 0.2;
constexpr int kNearSteps = 3;

constexpr uint64_t kUnmeasured = 1U << 24;

Numbers draw(Stream &stream, uint32_t count, uint32_t among, uint32_t seed) {
    return tabulate<uint32_t>(stream, count, 4,
                              [=] GPUEXT_SHARED(uint32_t i) { return scramble(scramble(i) + seed) % among; });
}

// As an index counts it.
GPUEXT_SHARED int distance_between(DistanceKind kind, const Value &a, const Value &b, int gap, bool utf8) {
    if (is_by_trigrams(kind))
        return trigram_distance(kind, Trigrams(a).size(), Trigrams(b).size(), count_common(Trigrams(a), Trigrams(b)));
    const int letters = (count_bits(signature_of(a.text(utf8)) ^ signature_of(b.text(utf8))) + gap) / 2;
    if (kind == DistanceKind::Letters)
        return letters;
    const int edits = count_edits(a.text(utf8), b.text(utf8));
    return kind == DistanceKind::Edits ? edits : max(letters, (edits + 1) / 2);
}

// A word has a byte for each length, and one for the distance.
Words measure_pairs(Stream &stream, uint32_t count, const FieldView &left, const FieldView &right, DistanceKind kind,
                    bool utf8) {
    return tabulate<uint64_t>(stream, count, 256, [=] GPUEXT_SHARED(uint32_t i) -> uint64_t {
        const Value a = left.load(i);
        const Value b = right.load(i);
        if (!a.present() || !b.present())
            return kUnmeasured;
        const int first = length_of(left, a, utf8);
        const int second = length_of(right, b, utf8);
        return first << 16 | second << 8 | distance_between(kind, a, b, max(first, second) - min(first, second), utf8);
    });
}

Flags find_equal(Stream &stream, uint32_t count, const KeysView &left, const KeysView &right) {
    return tabulate<uint8_t>(stream, count, 32,
                             [=] GPUEXT_SHARED(uint32_t i) { return left.match(i, right, i) == KeyMatch::Equal; });
}

} // namespace

uint32_t PairSample::size_for(const JoinTask &task) {
    const uint64_t left = task.left.count;
    const uint64_t right = task.right.whole().end;
    const uint64_t size = std::min({kMostSampled, left * right / 256, left / 4 + min(right / 64, 16 * left)});
    return size < kFewestSampled ? 0 : size;
}

PairSample::PairSample(const JoinTask &task) : task_(task) {
    Stream &stream = task.context.stream;
    const uint32_t count = size_for(task);
    left_ = task.left.take(stream, draw(stream, count, task.left.count, 1));
    right_ = task.right.rows_of(
        gather(stream, task.right.labels_of(task.right.whole()), draw(stream, count, task.right.whole().end, 2)));
}

std::vector<PairSample::Tally> PairSample::measure(const Compared &columns) const {
    Context &context = task_.context;
    const EngineProgram &program = task_.op().program;
    Words words =
        measure_pairs(context.stream, left_.count, context.measured_view(left_, program.columns[columns.left]),
                      context.measured_view(right_, program.columns[columns.right]), columns.distance(), program.utf8);
    radix_sort(context.stream, words, nullptr, 0, bit_width(kUnmeasured));
    std::vector<uint64_t> sorted(words.size());
    context.stream.to_host(sorted.data(), words.data(), words.bytes());

    std::vector<Tally> tallies;
    for (size_t i = 0; i < sorted.size() && sorted[i] != kUnmeasured; ++i) {
        const int word = static_cast<int>(sorted[i]);
        if (i == 0 || sorted[i] != sorted[i - 1])
            tallies.push_back({{word >> 16, word >> 8 & 0xFF}, word & 0xFF, 0});
        ++tallies.back().count;
    }
    return tallies;
}

double PairSample::share_within(const DistanceLimits &limits, double guess) {
    const Comparison &columns = limits.comparison();
    const auto [known, is_new] = tallies_.try_emplace({columns.left, columns.right, columns.distance()});
    if (is_new)
        known->second = measure(columns);

    const LimitsView view = limits.on_host();
    const int step = columns.limit_at(1) - columns.limit_at(0);
    double found = guess;
    int limit = -1;
    const LimitsView::Pair *last = nullptr;
    for (const auto &[pair, apart, count] : known->second) {
        if (!last || last->left_length != pair.left_length || last->right_length != pair.right_length)
            limit = view.limit(pair);
        last = &pair;
        if (const int beyond = divide_up(max(apart - limit, 0), step); limit >= 0 && beyond <= kNearSteps)
            found += count * std::pow(kNearMiss, beyond);
    }
    return found / (left_.count + 1);
}

double PairSample::share_equal(EngineField left, EngineField right) const {
    Context &context = task_.context;
    const Flags equal =
        find_equal(context.stream, left_.count, {context, left_, &left, 1}, {context, right_, &right, 1});
    return static_cast<double>(select(context.stream, equal, 1).size() + 1) / (left_.count + 1);
}

} // namespace GPUEXT_DEVICE
