// Keeps pairs as words, and sorts those to drop the pairs that were found twice.
#include "operators/fuzzy_join/candidates.hpp"

#include "operators/join/range_index.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A pair takes about so much working memory until it leaves the join.
constexpr uint64_t kPairBytes = 256;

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

Rows as_rows(Stream &stream, const Words &words, const Numbers &numbers, int label_bits) {
    const uint32_t *number = numbers.data();
    const uint64_t *word = words.data();
    Rows pairs;
    pairs.count = words.size();
    uint32_t *right = (pairs.slots[Rows::kRight] = {stream, pairs.count}).data();
    pairs.slots[Rows::kLeft] = tabulate<uint32_t>(stream, pairs.count, 2, [=] GPUEXT_SHARED(uint32_t i) {
        right[i] = word[i] >> kApartBits & ((uint64_t{1} << label_bits) - 1);
        return number[word[i] >> (kApartBits + label_bits)];
    });
    return pairs;
}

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

uint64_t most_pairs() {
    return std::clamp<uint64_t>(Scratch::room() / kPairBytes, kFewestPairs,
                                uint64_t{kChunkRows} * (kSharesHostMemory ? 4 : 2));
}

bool CandidateSet::count(uint64_t more) {
    counted_ += more;
    if (counted_ > INT32_MAX && probes_.count == 1)
        throw Failure(ENGINE_DECLINED, "a row has more than 2^31 pairs");
    return counted_ <= most_pairs() || probes_.count == 1;
}

void CandidateSet::add(Words pairs) {
    if (pairs.size() > 0)
        parts_.push_back(std::move(pairs));
}

bool CandidateSet::add_product(const Numbers &probes, const Numbers &labels) {
    if (!count(probes.size() * labels.size()))
        return false;
    add(product(stream_, probes, labels, task_.right.label_bits()));
    return true;
}

bool CandidateSet::add_equal(const Numbers &probes, const EngineField *keys, uint32_t nkeys,
                             const std::vector<const DeviceIndex *> &tables) {
    const Rows rows = probes_.take(stream_, probes);
    HashProbe probe(stream_, {task_.context, rows, keys, nkeys}, rows.count, HashProbe::Order::AsGiven, tables);
    if (prefix_)
        probe.limit_runs(prefix_);
    while (const std::optional<Rows> pairs = probe.next(chunk_rows(), nullptr)) {
        if (!count(pairs->count))
            return false;
        add(as_words(stream_, *pairs, probes, task_.right.label_bits()));
    }
    return true;
}

bool CandidateSet::add_in_range() {
    const Numbers all = sequence(stream_, probes_.count);
    RangeProbe probe(task_, probes_);
    while (const std::optional<Rows> pairs = probe.next_distinct(chunk_rows(), nullptr)) {
        if (!count(pairs->count))
            return false;
        add(as_words(stream_, *pairs, all, task_.right.label_bits()));
    }
    return true;
}

bool CandidateSet::add_every_pair(const Numbers &probes) {
    const EngineJoin &join = task_.op().join;
    if (probes.size() == 0)
        return true;
    if (join.nkeys > 0)
        return add_equal(probes, join.left_keys, join.nkeys, task_.right.parts());
    if (prefix_)
        return add_product(probes, task_.right.labels_of({0, prefix_, false}));
    return add_product(probes, task_.right.all_labels());
}

Rows CandidateSet::finish(const Numbers &numbers, bool is_in_order) {
    const int label_bits = task_.right.label_bits();
    Words words = joined(stream_, std::move(parts_));
    if (!is_in_order) {
        radix_sort(stream_, words, nullptr, kApartBits, kApartBits + label_bits + bit_width(probes_.count - 1));
        words = without_repeats(stream_, words, kApartBits);
    }
    task_.context.counters[task_.index].candidates += words.size();
    return as_rows(stream_, words, numbers, label_bits);
}

} // namespace GPUEXT_DEVICE
