// Sorts pairs by left row and key, and reads the thresholds off those that are kept.
#include "operators/fuzzy_join/nearest.hpp"

#include "operators/sort/sort_keys.hpp"
#include "plan/evaluate.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

Buffer<double> repeated(Stream &stream, double value, uint32_t count) {
    return tabulate<double>(stream, count, 1, [=] GPUEXT_SHARED(uint32_t) { return value; });
}

Buffer<double> badness_of(Stream &stream, const Buffer<Value> &keys, uint8_t type, EngineKey order) {
    const Value *key = keys.data();
    return tabulate<double>(stream, keys.size(), 8, [=] GPUEXT_SHARED(uint32_t i) {
        return badness(Interval::of(key[i], type), order).highest;
    });
}

// The pairs are sorted by left row and then by key.
void lower_thresholds(Stream &stream, const Rows &pairs, const double *badness, uint32_t wanted, const Probes &probes) {
    const uint32_t *left = pairs.slots[Rows::kLeft].data();
    const ProbeNumbers numbers = probes.view();
    double *thresholds = probes.thresholds.data();
    for_each_index(stream, pairs.count, 4, [=] GPUEXT_SHARED(uint32_t i) {
        if (i + 1 >= wanted && left[i + 1 - wanted] == left[i] && (i < wanted || left[i - wanted] != left[i])) {
            double &threshold = thresholds[numbers.probe_of(left[i])];
            threshold = min(threshold, badness[i]);
        }
    });
}

double nth_lowest(Stream &stream, const Buffer<double> &numbers, uint32_t place) {
    const double *number = numbers.data();
    Words words = tabulate<uint64_t>(stream, numbers.size(), 1, [=] GPUEXT_SHARED(uint32_t i) {
        return sortable(Value::of_real(number[i]), ENGINE_FLOAT64);
    });
    radix_sort(stream, words, nullptr, 0, kWordBits);
    return from_sortable(read_back(stream, words.data() + place), ENGINE_FLOAT64).real;
}

} // namespace

Buffer<double> NearestPairs::first_thresholds(uint32_t count) const {
    return repeated(task_.context.stream, threshold_, wanted_ ? count : 0);
}

void NearestPairs::keep(Rows &pairs, const Probes &probes) {
    if (wanted_ == 0 || pairs.count == 0)
        return;
    Stream &stream = task_.context.stream;
    const EngineOperator &op = task_.op();
    const KeyParts keys = all_key_parts(task_.context, task_.index, pairs);
    const Numbers order = sorted_order(stream, keys.parts, pairs.count);
    const int rank_keys = op.join.fuzzy.keeps_ties ? op.order.nkeys : 0;
    pairs = pairs.take(stream, first_of_groups(stream, keys, order, 0, rank_keys, wanted_));

    const EngineKey &key = op.order.keys[0];
    const Buffer<double> badness = badness_of(stream, evaluate_node(task_.context, task_.index, pairs, key.node),
                                              op.program.nodes[key.node].type, key);
    lower_thresholds(stream, pairs, badness.data(), wanted_, probes);
    if (op.join.fuzzy.overall && pairs.count >= wanted_)
        threshold_ = min(threshold_, nth_lowest(stream, badness, wanted_ - 1));
}

} // namespace GPUEXT_DEVICE
