// Hashes keys, builds tables, and finds the runs in them.
#include "operators/join/hash_table.hpp"

#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr int kPartitionBits = 8;

// Sorting an entry takes two of them, and its row's number.
constexpr uint64_t kSortedEntryBytes = 20;
constexpr uint8_t kNoPartition = UINT8_MAX;

// Hashes the keys of the rows in "which", or else of the first "count" rows.
Words hash_some(Stream &stream, const KeysView &keys, const uint32_t *which, uint32_t count, const uint32_t *labels) {
    return tabulate<uint64_t>(stream, count, size_t{16} * keys.count, [=] GPUEXT_SHARED(uint32_t i) {
        const uint32_t row = which ? which[i] : i;
        return uint64_t{keys.hash(row)} << kHashShift | (labels ? labels[row] : row);
    });
}

// A partition has the entries whose hashes start alike, so in their order they make up the whole table.
Words sort_in_partitions(Stream &stream, const KeysView &keys, uint32_t rows, const uint32_t *labels) {
    const uint32_t partitions = table_partitions(rows);
    const Flags owners = tabulate<uint8_t>(stream, rows, size_t{16} * keys.count, [=] GPUEXT_SHARED(uint32_t row) {
        return keys.may_be_null && keys.has_null(row)
                   ? uint8_t{kNoPartition}
                   : static_cast<uint8_t>(uint64_t{keys.hash(row)} * partitions >> 32);
    });
    Words sorted(stream, rows, Lifetime::Bulk);
    uint32_t done = 0;
    for (uint32_t partition = 0; partition < partitions; ++partition) {
        const Numbers which = select_few(stream, owners, partition);
        Words part = hash_some(stream, keys, which.data(), which.size(), labels);
        radix_sort(stream, part, nullptr, kHashShift, 64);
        paste(stream, sorted, std::exchange(done, done + part.size()), part.data(), part.size());
    }
    sorted.shorten(done);
    return sorted;
}

// Between one and two entries a bucket, on average.
int bucket_bits(size_t entries) { return max(bit_width(entries) - 1, 1); }

void fill_directory(Stream &stream, DeviceIndex &table) {
    table.numbers = {stream, (size_t{1} << bucket_bits(table.entries.size())) + 1, Lifetime::Bulk};
    const HashTableView view = view_of(table);
    uint32_t *directory = table.numbers.data();
    for_each_owned(
        stream, [=] GPUEXT_SHARED(uint32_t i) { return (view.entries[i] >> view.shift) + 1; }, table.entries.size(), 0,
        table.numbers.size(), [=] GPUEXT_SHARED(uint32_t bucket, uint32_t first) { directory[bucket] = first; });
}

void find_hashes(Stream &stream, const HashTableView &table, const Words &probes, uint32_t *firsts, uint32_t *sizes) {
    const uint64_t *entries = probes.data();
    const uint32_t count = probes.size();
    for_each_index(stream, count, 32, [=] GPUEXT_SHARED(uint32_t i) {
        if (kSharesHostMemory && i + 2 * kPrefetchAhead < count) {
            prefetch(table.directory + (entries[i + 2 * kPrefetchAhead] >> table.shift));
            prefetch(table.entries + table.directory[entries[i + kPrefetchAhead] >> table.shift]);
        }
        const EntryRun run = table.find(hash_in(entries[i]));
        firsts[i] = run.size == 1 ? label_in(table.entries[run.first]) : run.first;
        sizes[i] = run.size;
    });
}

GPUEXT_SHARED bool claim_label(uint32_t *cell, uint32_t label) {
#ifdef __CUDA_ARCH__
    return *cell == kNoLabel && atomicCAS(cell, kNoLabel, label) == kNoLabel;
#else
    uint32_t expected = kNoLabel;
    return __atomic_compare_exchange_n(cell, &expected, label, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
#endif
}

Words drop_repeats(Stream &stream, const KeysView &keys, const Words &sorted) {
    const uint64_t *entries = sorted.data();
    const Flags repeats = tabulate<uint8_t>(stream, sorted.size(), 8, [=] GPUEXT_SHARED(uint32_t i) {
        return i > 0 && hash_in(entries[i]) == hash_in(entries[i - 1]) &&
               keys.match(label_in(entries[i]), keys, label_in(entries[i - 1])) == KeyMatch::Equal;
    });
    return gather(stream, sorted, select(stream, repeats, 0));
}

} // namespace

HashTableView view_of(const DeviceIndex &table) {
    return {table.entries.data(), table.numbers.data(), 64 - bucket_bits(table.entries.size())};
}

KeysView::KeysView(const Context &context, const Rows &rows, const EngineField *keys, uint32_t count)
    : fields{}, count(count), may_be_null(false) {
    for (uint32_t i = 0; i < count; ++i) {
        fields[i] = context.view(rows, keys[i]);
        may_be_null |= context.may_be_null(keys[i]);
    }
}

Flags find_null_keys(Stream &stream, const KeysView &keys, uint32_t rows) {
    return tabulate<uint8_t>(stream, rows, size_t{4} * keys.count,
                             [=] GPUEXT_SHARED(uint32_t row) { return keys.has_null(row); });
}

Words hash_rows(Stream &stream, const KeysView &keys, uint32_t rows, const uint32_t *labels) {
    const Numbers complete = keys.may_be_null ? select(stream, find_null_keys(stream, keys, rows), 0) : Numbers();
    return hash_some(stream, keys, complete.data(), keys.may_be_null ? complete.size() : rows, labels);
}

uint32_t table_partitions(uint32_t rows) {
    return min<uint32_t>(divide_up(rows, Scratch::rows_that_fit(kSortedEntryBytes)), kNoPartition);
}

DeviceIndex build_hash_table(Stream &stream, const KeysView &keys, uint32_t rows, const uint32_t *labels) {
    if (table_partitions(rows) < 2)
        return table_of(stream, hash_rows(stream, keys, rows, labels));
    DeviceIndex table{sort_in_partitions(stream, keys, rows, labels), {}};
    fill_directory(stream, table);
    return table;
}

DeviceIndex table_of(Stream &stream, Words entries) {
    DeviceIndex table{std::move(entries), {}};
    radix_sort(stream, table.entries, nullptr, kHashShift, 64);
    fill_directory(stream, table);
    return table;
}

DeviceIndex build_dense_table(Stream &stream, const FieldView &key, uint32_t rows, const uint32_t *labels,
                              const ValueRange &range) {
    DeviceIndex table{{}, {stream, range.span()}};
    uint32_t *cells = table.numbers.data();
    const uint64_t lowest = range.lowest;
    stream.fill(cells, 0xFF, table.numbers.bytes());
    for_each_index(stream, rows, 16, [=] GPUEXT_SHARED(uint32_t row) {
        const Value value = key.load(row);
        if (value.present() && !claim_label(cells + (value.integer - lowest), labels ? labels[row] : row))
            cells[value.integer - lowest] = kManyLabels;
    });
    return table;
}

HashProbe::HashProbe(Stream &stream, const KeysView &keys, uint32_t rows, Order order,
                     const std::vector<const DeviceIndex *> &parts)
    : RunProbe(stream, hash_rows(stream, keys, rows, nullptr), parts.size()), parts_(parts) {
    if (order != Order::AsGiven)
        radix_sort(stream, probes_, nullptr, order == Order::Distinct ? kHashShift : 64 - kPartitionBits, 64);
    if (order == Order::Distinct)
        probes_ = drop_repeats(stream, keys, probes_);
}

const uint64_t *HashProbe::find_runs(size_t part, uint32_t *firsts, uint32_t *sizes) {
    find_hashes(stream_, view_of(*parts_[part]), probes_, firsts, sizes);
    return parts_[part]->entries.data();
}

} // namespace GPUEXT_DEVICE
