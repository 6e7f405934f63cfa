// Finds the pairs of an equi-join as a product of key matrices.
//
// The left matrix has a row for each left row, with a one in the column of its key.  The right one has
// a row for each key, with ones in the columns of the right rows that have it.  Their product has a one for each pair.
//
// Keys are numbered by their place in the right side's hash table, whose sorted entries are then the right matrix
// as they stand.  Left rows are multiplied in blocks of a bounded number of pairs.
#include "operators/join/pair_source.hpp"
#include "primitives/product.hpp"

namespace GPUEXT_DEVICE {
namespace {

// The working memory that a pair takes, most of which is cuSPARSE's.
constexpr uint64_t kPairBytes = 256;

// Consecutive left rows, with all their pairs.  Or else one row, with those from "skipped" on that fit.
struct Block {
    uint32_t first_row;
    uint32_t rows;
    uint32_t pairs;
    uint32_t skipped;
    bool is_partial;
};

Numbers find_key_starts(Stream &stream, const Words &entries) {
    const uint64_t *entry = entries.data();
    const uint32_t count = entries.size();
    const Flags heads = tabulate<uint8_t>(stream, size_t{count} + 1, 2, [=] GPUEXT_SHARED(uint32_t i) {
        return i == 0 || i == count || hash_in(entry[i]) != hash_in(entry[i - 1]);
    });
    return select(stream, heads, 1);
}

// kNoLabel where the table does not have the key.
Numbers number_keys(Stream &stream, const DeviceIndex &part, const Numbers &key_starts, const Words &probes) {
    const Numbers keys_by_entry(stream, part.entries.size());
    uint32_t *key_at = keys_by_entry.data();
    const uint32_t *starts = key_starts.data();
    for_each_index(stream, key_starts.size() - 1, 2, [=] GPUEXT_SHARED(uint32_t key) { key_at[starts[key]] = key; });

    const HashTableView table = view_of(part);
    const uint64_t *probe = probes.data();
    return tabulate<uint32_t>(stream, probes.size(), 32, [=] GPUEXT_SHARED(uint32_t i) {
        const EntryRun run = table.find(hash_in(probe[i]));
        return run.size > 0 ? key_at[run.first] : kNoLabel;
    });
}

Numbers rows_with_key(Stream &stream, const Numbers &keys) {
    const uint32_t *key = keys.data();
    return select(
        stream, tabulate<uint8_t>(stream, keys.size(), 1, [=] GPUEXT_SHARED(uint32_t i) { return key[i] != kNoLabel; }),
        1);
}

Numbers labels_of(Stream &stream, const Words &entries, const Numbers &which) {
    const uint64_t *entry = entries.data();
    const uint32_t *number = which.data();
    return tabulate<uint32_t>(stream, which.size(), 4,
                              [=] GPUEXT_SHARED(uint32_t i) { return label_in(entry[number[i]]); });
}

Words count_pairs(Stream &stream, const Numbers &keys, const Numbers &key_starts) {
    const uint32_t *key = keys.data();
    const uint32_t *starts = key_starts.data();
    Words ends = tabulate<uint64_t>(stream, keys.size(), 4,
                                    [=] GPUEXT_SHARED(uint32_t i) { return starts[key[i] + 1] - starts[key[i]]; });
    running_sum(stream, ends);
    return ends;
}

Block find_block(Stream &stream, const Words &ends, uint64_t given, uint32_t most) {
    const uint64_t *end = ends.data();
    const uint32_t rows = ends.size();
    const Buffer<Block> block = tabulate<Block>(stream, 1, 1, [=] GPUEXT_SHARED(uint32_t) {
        const auto end_of = [=](uint32_t row) { return end[row]; };
        const uint32_t first = find_owner(end_of, 0, rows, given);
        const auto skipped = static_cast<uint32_t>(given - (first ? end[first - 1] : 0));
        const uint32_t last = find_owner(end_of, first, rows, given + most);
        if (skipped > 0 || last == first)
            return Block{first, 1, static_cast<uint32_t>(min<uint64_t>(end[first] - given, most)), skipped, true};
        return Block{first, last - first, static_cast<uint32_t>(end[last - 1] - given), 0, false};
    });
    return read_back(stream, block.data());
}

Numbers labels_by_pair(Stream &stream, const SparseMatrix &product, const uint32_t *labels) {
    Numbers by_pair(stream, product.indexes.size());
    uint32_t *label = by_pair.data();
    const uint32_t *starts = product.starts.data();
    for_each_owned(
        stream, [=] GPUEXT_SHARED(uint32_t row) { return starts[row + 1]; }, product.starts.size() - 1, 0,
        by_pair.size(), [=] GPUEXT_SHARED(uint32_t i, uint32_t row) { label[i] = labels[row]; });
    return by_pair;
}

class ProductPairs final : public PairSource {
  public:
    explicit ProductPairs(const JoinTask &task)
        : PairSource(task), parts_(task.right.parts()),
          probes_(hash_rows(stream_, task.left_keys(task.left), task.left.count, nullptr)) {
        task.note(ENGINE_METHOD_SPARSE);
    }

    std::optional<Rows> next(uint32_t most, const uint8_t *matched) override;

  private:
    bool start_part();

    const std::vector<const DeviceIndex *> &parts_;
    size_t next_part_ = 0;
    Words probes_;

    // Where each key's entries start in the current part, and the number of each entry.
    Numbers key_starts_;
    Numbers entry_numbers_;

    // The left rows whose key is in that part: their labels, their keys, and the pairs up to each.
    Numbers labels_;
    Numbers keys_;
    Words ends_;

    uint64_t pairs_ = 0;
    uint64_t given_ = 0;
};

bool ProductPairs::start_part() {
    if (next_part_ == parts_.size() || probes_.size() == 0)
        return false;
    const DeviceIndex &part = *parts_[next_part_++];
    pairs_ = given_ = 0;
    if (part.entries.size() == 0)
        return true;
    key_starts_ = find_key_starts(stream_, part.entries);
    const Numbers keys = number_keys(stream_, part, key_starts_, probes_);
    const Numbers found = rows_with_key(stream_, keys);
    if (found.size() == 0)
        return true;
    entry_numbers_ = sequence(stream_, part.entries.size());
    labels_ = labels_of(stream_, probes_, found);
    keys_ = gather(stream_, keys, found);
    ends_ = count_pairs(stream_, keys_, key_starts_);
    pairs_ = read_back(stream_, ends_.end() - 1);
    return true;
}

std::optional<Rows> ProductPairs::next(uint32_t most, const uint8_t * /* matched */) {
    while (given_ == pairs_)
        if (!start_part())
            return std::nullopt;
    const Block block = find_block(stream_, ends_, given_, min(most, Scratch::rows_that_fit(kPairBytes)));
    const Numbers one_a_row = sequence(stream_, block.rows + 1);
    const auto nkeys = static_cast<uint32_t>(key_starts_.size() - 1);
    const auto nentries = static_cast<uint32_t>(entry_numbers_.size());
    SparseView left{block.rows, nkeys, block.rows, one_a_row.data(), keys_.data() + block.first_row};
    SparseView right{nkeys, nentries, nentries, key_starts_.data(), entry_numbers_.data()};

    // Both matrices are then cut to the one key.
    const uint32_t bounds[] = {0, block.pairs};
    const Numbers slice(stream_, bounds, block.is_partial ? 2 : 0);
    if (block.is_partial) {
        const uint32_t first =
            read_back(stream_, key_starts_.data() + read_back(stream_, left.indexes)) + block.skipped;
        left = {1, 1, 1, one_a_row.data(), one_a_row.data()};
        right = {1, nentries, block.pairs, slice.data(), entry_numbers_.data() + first};
    }

    const SparseMatrix product = multiply(stream_, left, right, block.pairs);
    given_ += block.pairs;
    Rows pairs;
    pairs.count = block.pairs;
    pairs.slots[Rows::kLeft] = labels_by_pair(stream_, product, labels_.data() + block.first_row);
    pairs.slots[Rows::kRight] = labels_of(stream_, parts_[next_part_ - 1]->entries, product.indexes);
    return pairs;
}

// A product has all of a row's pairs, where some kinds of join stop at the first.
bool multiplies(Stream &stream, const EngineOperator &op) {
    return op.join.method == ENGINE_METHOD_SPARSE && engine_join_gives_pairs(op.join.kind) && can_multiply(stream);
}

} // namespace

PairMethod product_method() { return {multiplies, make_source<ProductPairs>, false, false}; }

} // namespace GPUEXT_DEVICE
